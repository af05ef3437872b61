"""The record of ticks, and of what their probes printed."""

import os
from typing import NamedTuple

from gate.ledger import counts, heartbeats, retention, stored
from gate.ledger.database import Database, matching, private
from gate.ledger.records import Cause, Outcome, Tick

SELECT = (
    "SELECT heartbeat, id, check_name, cause, due, started, finished, outcome, reason, kind, fingerprint, rule, line, "
    "probes, asleep, incident, host, revision, culprit FROM ticks"
)
LEASE = 120  # Seconds of silence after which other hosts take a tick for dead. Its own host has surer signs.


class Unfinished(NamedTuple):
    """A tick that is under way, or whose process died."""

    id: int
    check: str
    ours: bool  # Started from this home.
    expired: bool  # Its lease has run out.
    pid: int

    @property
    def is_alive(self) -> bool:
        if not self.ours:
            return not self.expired
        try:
            os.kill(self.pid, 0)
        except OSError:
            return False
        return True


class Unanswered(NamedTuple):
    """The ticks since a check's health was last known."""

    ticks: int
    started: float  # When the first of them began.
    due: float  # When that one was due.
    cut_short: int  # How many of them were interrupted.


def _select(db: Database, condition: str, *parameters: object, limit: int = 1) -> list[Tick]:
    """Newest first, each with its heartbeat if that has finished."""
    return [
        stored.from_row(Tick, row)._replace(heartbeat=beat and heartbeats.finished(db, beat))
        for beat, *row in db.rows(f"{SELECT} WHERE {condition} ORDER BY id DESC LIMIT ?", *parameters, limit)
    ]


def begin(db: Database, name: str, cause: Cause, due: float | None, now: float) -> Tick:
    """The row starts out as interrupted, which stays true if gate never comes back to it."""
    tick = Tick(0, name, cause, due, now, host=db.host)
    number = db.value(
        "INSERT INTO ticks (check_name, cause, due, started, outcome, reason, host, owner, pid, lease) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, {clock} + ?) RETURNING id",
        *(name, cause, due, now, tick.outcome, private(tick.reason), db.host, db.owner, os.getpid(), LEASE),
    )
    return tick._replace(id=number)


def renew(db: Database, name: str) -> None:
    """Extends the lease of this home's tick of the check. Only the holder of the check's lock may call this."""
    db.change(
        "UPDATE ticks SET lease = {clock} + ? WHERE check_name = ? AND owner = ? AND finished IS NULL",
        *(LEASE, name, db.owner),
    )


def set_cause(db: Database, tick: Tick, cause: Cause) -> Tick:
    if cause is tick.cause:
        return tick
    db.change("UPDATE ticks SET cause = ? WHERE id = ?", cause, tick.id)
    return tick._replace(cause=cause)


def finish(db: Database, tick: Tick, output: str | None = None) -> None:
    with db.transaction():
        recorded = db.value("UPDATE checks SET recorded = recorded + 1 WHERE name = ? RETURNING recorded", tick.check)
        if recorded is None:  # The check was removed meanwhile.
            db.change("DELETE FROM ticks WHERE id = ?", tick.id)
            return
        db.change(
            "UPDATE ticks SET cause = ?, finished = ?, outcome = ?, reason = ?, kind = ?, fingerprint = ?, rule = ?, "
            "line = ?, probes = ?, asleep = ?, incident = ?, revision = ?, culprit = ? WHERE id = ?",
            *(tick.cause, tick.finished, tick.outcome, private(tick.reason), tick.kind),
            *(tick.fingerprint, private(tick.rule), private(tick.line), tick.probes, tick.asleep),
            *(tick.incident, private(tick.revision), private(tick.culprit), tick.id),
        )
        counts.add(db, tick.check, f"tick:{tick.outcome}")
        if tick.asleep and tick.outcome is not Outcome.SKIPPED:
            counts.add(db, tick.check, f"asleep:{tick.asleep}")
        if output is not None:
            # Slot 0 has the last pass, and failures take turns in the rest.
            slot = 0 if tick.outcome is Outcome.PASSED else 1 + recorded % retention.OUTPUTS
            db.change(
                "INSERT INTO outputs VALUES (?, ?, ?, ?) "
                "ON CONFLICT (check_name, slot) DO UPDATE SET tick = excluded.tick, output = excluded.output",
                *(tick.check, slot, tick.id, private(retention.shorten(output, failed=slot > 0))),
            )
        if recorded % retention.EVERY == 0:
            retention.prune(db, tick.check)


def close_dead(db: Database, name: str, number: int) -> bool:
    if closed := db.won("UPDATE ticks SET finished = started WHERE id = ? AND finished IS NULL", number):
        counts.add(db, name, f"tick:{Outcome.INTERRUPTED}")
    return closed


def unfinished(db: Database) -> list[Unfinished]:
    query = "SELECT id, check_name, owner = ?, lease < {clock}, pid FROM ticks WHERE finished IS NULL"
    return db.records(Unfinished, query, db.owner)


def probing(db: Database) -> set[str]:
    """The checks that have a tick under way, on any host."""
    return {each.check for each in unfinished(db) if each.is_alive}


def get(db: Database, number: int) -> Tick | None:
    return next(iter(_select(db, "id = ?", number)), None)


def has_heartbeat(db: Database, number: int) -> bool:
    """Whether a heartbeat has been started or refused for the tick."""
    return bool(db.value("SELECT heartbeat FROM ticks WHERE id = ?", number))


def history(db: Database, name: str | None, limit: int, since: float = 0) -> list[Tick]:
    """Newest first, without ticks that are still under way."""
    dead = ", ".join(str(each.id) for each in unfinished(db) if not each.is_alive) or "NULL"
    of_check, values = matching(check_name=name)
    is_over = f"(finished IS NOT NULL OR id IN ({dead}))"
    return _select(db, f"{is_over} AND {of_check} AND coalesce(finished, started) >= ?", *values, since, limit=limit)


def latest(db: Database, name: str, *, probed: bool = False) -> Tick | None:
    """The last tick to finish, or the last that ran its probe or failed to fetch the code for it."""
    only = f"AND (probes > 0 OR outcome = '{Outcome.FAILING}')" if probed else ""
    return next(iter(_select(db, f"check_name = ? AND finished IS NOT NULL {only}", name)), None)


def recent_outcomes(db: Database, name: str, limit: int) -> list[Outcome]:
    """Oldest first."""
    query = "SELECT outcome FROM ticks WHERE check_name = ? AND finished IS NOT NULL ORDER BY id DESC LIMIT ?"
    return [Outcome(outcome) for outcome in reversed(db.column(query, name, limit))]


def unanswered(db: Database, name: str) -> Unanswered | None:
    found = db.record(
        Unanswered,
        "SELECT count(*), min(started), min(coalesce(due, started)), "
        "count(CASE WHEN outcome = 'interrupted' THEN finished END) FROM ticks "
        "WHERE check_name = ? AND id > (SELECT answered FROM checks WHERE name = ?)",
        *(name, name),
    )
    return found if found and found.ticks else None


def usual_seconds(db: Database, name: str) -> float | None:
    """The median length of the last passes."""
    query = "SELECT finished - started FROM ticks WHERE check_name = ? AND outcome = 'passed' ORDER BY id DESC LIMIT 21"
    lengths = sorted(db.column(query, name))
    return lengths[len(lengths) // 2] if lengths else None


def longest_gap(db: Database, name: str) -> float:
    """The most seconds between the starts of two ticks in a row, among those that are kept."""
    gaps = "SELECT started - lag(started) OVER (ORDER BY id) AS gap FROM ticks WHERE check_name = ?"
    return float(db.value(f"SELECT max(gap) FROM ({gaps}) AS gaps", name) or 0)


def last_started(db: Database, name: str) -> float | None:
    started: float | None = db.value("SELECT started FROM ticks WHERE check_name = ? ORDER BY id DESC LIMIT 1", name)
    return started


def last_pass_printed(db: Database, name: str, text: str) -> bool:
    """Compared here, as a shared ledger cannot read what it holds."""
    return bool(db.value("SELECT output FROM outputs WHERE check_name = ? AND slot = 0", name) == text)


def output(db: Database, name: str, *, tick: int | None = None, failed: bool = False) -> tuple[int, str] | None:
    """A tick's number and its output: that of `tick`, or else the latest."""
    return db.row(
        "SELECT tick, output FROM outputs WHERE check_name = ? AND slot >= ? AND tick BETWEEN ? AND ? "
        "ORDER BY tick DESC LIMIT 1",
        *(name, int(failed), tick or 0, tick or 2**62),
    )
