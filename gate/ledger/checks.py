"""Each check's switch, its next due time and what its ticks have seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gate.checks import store
from gate.ledger import stored
from gate.ledger.database import Database, LedgerError, private
from gate.ledger.records import CheckState, ProbeHistory

SELECT = (
    "SELECT name, folder, command, schedule, period, due, since, ends, off, hold, probed, streak, memory FROM checks"
)
ON_OR_PAUSED = "(off IS NULL OR due IS NOT NULL)"
STOPPED = "The check was stopped or removed."
OWN_ROWS = ("ticks", "outputs", "wakeups", "incidents", "patches", "outbox", "troubles", "shared_runs")
# Notes that the check's health is known as of its newest tick. Later ticks are those that `ticks.unanswered` counts.
ANSWERED = "answered = (SELECT coalesce(max(id), 0) FROM ticks WHERE check_name = name)"


def _only(names: Sequence[str] | None) -> str:
    """A condition for these names, if any are given. The NULL is there because PostgreSQL refuses an empty list."""
    return "" if names is None else f"AND name IN ({', '.join(['NULL', *('?' for _ in names)])})"


def find(db: Database, name: str) -> CheckState | None:
    return db.record(CheckState, f"{SELECT} WHERE name = ?", name)


def get(db: Database, name: str) -> CheckState:
    if check_state := find(db, name):
        return check_state
    raise LedgerError(f"the check {name} has been removed.")


def every(db: Database) -> list[CheckState]:
    return db.records(CheckState, f"{SELECT} ORDER BY name")


def names(db: Database) -> list[str]:
    return db.column("SELECT name FROM checks ORDER BY name")


def named_for(db: Database, identity: str) -> list[str]:
    return db.column("SELECT name FROM checks WHERE identity = ? ORDER BY since", identity)


def register(db: Database, name: str, identity: str, folder: str, command: str, now: float) -> None:
    """An existing check keeps its switch, its history and its budget."""
    db.change(
        "INSERT INTO checks (name, identity, folder, command, since) VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) "
        "DO UPDATE SET identity = excluded.identity, folder = excluded.folder, command = excluded.command",
        *(name, identity, private(folder), private(command), now),
    )
    if db.shared:
        db.change("DELETE FROM removed_checks WHERE name = ?", name)


@contextmanager
def locked(db: Database, name: str, *, durable: bool = False) -> Iterator[bool]:
    """A transaction that begins with `lock`. It gives False if there is no such check."""
    with db.transaction(durable=durable):
        yield lock(db, name)


def lock(db: Database, name: str) -> bool:
    """Starts each transaction that changes a check's incident, so that hosts take their turns in one order.

    False if there is no such check.
    """
    known = "SELECT 1 FROM checks WHERE name = ? UNION SELECT 1 FROM removed_checks WHERE name = ?"
    while not db.change("UPDATE checks SET probed = probed WHERE name = ?", name):
        # A removed check has no row, so its row in `removed_checks` is locked instead. If neither could be
        # locked though one exists, another host has just removed or added the check: try again.
        removed = db.change("UPDATE removed_checks SET name = name WHERE name = ?", name)
        if removed or not db.row(known, name, name):
            return False
    return True


def schedule(db: Database, name: str, words: str | None, period: float | None, due: float | None) -> None:
    """A check that is off keeps its due time, which is the end of its pause if it has one."""
    db.change(
        "UPDATE checks SET schedule = ?, period = ?, "
        "due = CASE WHEN off IS NULL THEN CAST(? AS DOUBLE PRECISION) ELSE due END WHERE name = ?",
        *(words, period, due, name),
    )


def switch_on(db: Database, name: str, now: float, lifetime: float | None) -> None:
    ends = now + lifetime if lifetime else None
    db.change(
        f"UPDATE checks SET off = NULL, due = CASE WHEN off IS NULL THEN due END, since = ?, ends = ?, "
        f"probed = 0, {ANSWERED} WHERE name = ?",
        *(now, ends, name),
    )


def set_lifetime(db: Database, name: str, lifetime: float | None) -> None:
    query = "UPDATE checks SET ends = since + CAST(? AS DOUBLE PRECISION) WHERE name = ? AND off IS NULL"
    db.change(query, lifetime or None, name)


def switch_off(db: Database, name: str, how: str) -> bool:
    """False if it was off already."""
    with locked(db, name):
        _drop_requests(db, name)
        return db.won(
            f"UPDATE checks SET off = ?, due = NULL, ends = NULL WHERE name = ? AND {ON_OR_PAUSED}", how, name
        )


def pause(db: Database, name: str, until: float) -> bool:
    """A paused check is a stopped one that has a due time. False if it is off for good, and so stays off."""
    with locked(db, name):
        _drop_requests(db, name)
        return db.won(f"UPDATE checks SET off = 'stopped', due = ? WHERE name = ? AND {ON_OR_PAUSED}", until, name)


def end_pauses(db: Database, now: float) -> None:
    over = "WHERE due <= ? AND off IS NOT NULL"
    if db.row(f"SELECT 1 FROM checks {over}", now):  # Asked first, as a write would wait for other writers.
        db.change(f"UPDATE checks SET off = NULL, due = CASE WHEN period IS NOT NULL THEN due END {over}", now)


def _drop_requests(db: Database, name: str) -> None:
    db.change("DELETE FROM wakeups WHERE check_name = ?", name)
    db.change("UPDATE incidents SET queued = NULL WHERE check_name = ? AND closed IS NULL", name)


def is_here(db: Database, name: str) -> bool:
    """With a shared ledger, a check that has no file here is another host's."""
    return not db.shared or store.path_of(db.home, name).exists()


def saved_here(db: Database, name: str) -> store.Saved | None:
    """The check's file, or None if the check is another host's. It raises if the file has been lost."""
    return store.load(db.home, name) if is_here(db, name) else None


def is_on(db: Database, name: str) -> bool:
    return bool(db.row("SELECT 1 FROM checks WHERE name = ? AND off IS NULL", name))


def has_loose_ends(db: Database, name: str) -> bool:
    """Whether a new tick has anything to take over: unfinished work, unanswered ticks, wakeups or an incident."""
    query = (
        "SELECT 1 FROM ticks WHERE check_name = ? AND finished IS NULL "
        "UNION ALL SELECT 1 FROM heartbeats WHERE check_name = ? AND finished IS NULL "
        "UNION ALL SELECT 1 FROM ticks WHERE check_name = ? AND id > (SELECT answered FROM checks WHERE name = ?) "
        "UNION ALL SELECT 1 FROM wakeups WHERE check_name = ? "
        "UNION ALL SELECT 1 FROM incidents WHERE check_name = ? AND closed IS NULL LIMIT 1"
    )
    return bool(db.row(query, *[name] * query.count("?")))


def hold(db: Database, name: str, reason: str | None) -> None:
    db.change("UPDATE checks SET hold = ? WHERE name = ?", private(reason), name)


def note_remedies(db: Database, name: str, moments: tuple[float, ...]) -> None:
    with locked(db, name):
        history = get(db, name).history._replace(remedies=moments)
        db.change("UPDATE checks SET memory = ? WHERE name = ?", private(history), name)


def note_health(db: Database, name: str, history: ProbeHistory, *, healthy: bool, probed: int = 1) -> None:
    """The remedies stay as stored: `gate resume` may have cleared them since the tick read its history."""
    step = 1 if healthy else -1
    with db.transaction():
        row = db.row(
            f"UPDATE checks SET probed = probed + ?, {ANSWERED}, "
            "streak = ? + CASE WHEN streak * ? > 0 THEN streak ELSE 0 END WHERE name = ? RETURNING memory",
            *(probed, step, step, name),
        )
        if not row:  # The check was removed meanwhile, so that update locked nothing.
            lock(db, name)
            return
        before = stored.load(ProbeHistory, row[0])
        if (history := history._replace(remedies=before.remedies)) != before:
            db.change("UPDATE checks SET memory = ? WHERE name = ?", private(history), name)


def due_by(db: Database, moment: float) -> list[tuple[str, float]]:
    return db.rows("SELECT name, due FROM checks WHERE due <= ? AND off IS NULL ORDER BY due", moment)


def next_due(db: Database, after: float, among: Sequence[str] | None = None, *, slack: float = 0) -> float | None:
    """The next due time, or the last of those that follow it within `slack`."""
    first = f"SELECT min(due) FROM checks WHERE due > ? {_only(among)}"
    moment: float | None = db.value(
        f"SELECT max(due) FROM checks WHERE due > ? AND due <= ({first}) + ? {_only(among)}",
        *(after, after, *(among or ()), slack, *(among or ())),
    )
    return moment


def expired_by(db: Database, moment: float) -> list[str]:
    return db.column("SELECT name FROM checks WHERE ends <= ?", moment)


def claim_slot(db: Database, name: str, due: float, following: float | None) -> bool:
    """Only one scheduler, on one host, gets each slot. A host that has no schedule for it leaves it to the rest."""
    if db.shared and following is None:
        return False
    return db.won("UPDATE checks SET due = ? WHERE name = ? AND due = ?", following, name, due)


def far_ahead(db: Database, now: float, among: Sequence[str] | None = None) -> list[tuple[str, float]]:
    """Checks due more than a period from now: the clock was set back, or their cron schedule has gaps."""
    query = f"SELECT name, due FROM checks WHERE due > ? + period + 60 AND off IS NULL {_only(among)}"
    return db.rows(query, now, *(among or ()))


def remove(db: Database, name: str) -> None:
    """What the check spent stays on the agent's account."""
    with locked(db, name):
        db.change("DELETE FROM checks WHERE name = ?", name)
        db.change("DELETE FROM heartbeats WHERE check_name = ? AND finished IS NOT NULL", name)
        for table in OWN_ROWS:
            db.change(f"DELETE FROM {table} WHERE check_name = ?", name)
        if db.shared:
            db.change("INSERT INTO removed_checks VALUES (?) ON CONFLICT DO NOTHING", name)


def was_removed(db: Database, name: str) -> bool:
    """Other hosts still have the file of a removed check, and must not register it as a new one."""
    return db.shared and bool(db.row("SELECT 1 FROM removed_checks WHERE name = ?", name))
