"""Incidents, and the queue of those that wait for an agent."""

from itertools import takewhile

from gate.evidence.record import Evidence
from gate.ledger.database import Database, matching, private
from gate.ledger.records import Finding, Incident, Revision, SkipReason
from gate.wording import DAY

COLUMNS = (
    "id, check_name, opened, evidence, runs, round, diagnosed, approved, sent_back, asleep, queued, "
    "agent, priority, routine, hold, declined, fix_tried, lacking, lacking_under, revision, finding, closed, parked"
)
SELECT = f"SELECT {COLUMNS} FROM incidents"
OPEN = "check_name = ? AND closed IS NULL"
FAILURE_HOLDS = DAY  # For how long one host's failure outweighs another's pass.


def current(db: Database, name: str) -> Incident | None:
    return db.record(Incident, f"{SELECT} WHERE {OPEN}", name)


def get(db: Database, number: int) -> Incident | None:
    return db.record(Incident, f"{SELECT} WHERE id = ?", number)


def all_open(db: Database) -> dict[str, Incident]:
    return {each.check: each for each in db.records(Incident, f"{SELECT} WHERE closed IS NULL")}


def open_since(db: Database, name: str | None, since: float) -> list[Incident]:
    """The incidents that have been open at any time since then, oldest first."""
    of_check, values = matching(check_name=name)
    query = f"{SELECT} WHERE (closed IS NULL OR closed >= ?) AND {of_check} ORDER BY id"
    return db.records(Incident, query, since, *values)


def open_or_update(
    db: Database,
    name: str,
    evidence: Evidence,
    now: float,
    revision: Revision | None = None,
    finding: Finding | None = None,
) -> Incident:
    """However the failure changes, it stays one incident, with one budget."""
    seen = private(evidence), private(revision), private(finding)
    update = f"UPDATE incidents SET evidence = ?, revision = ?, finding = ? WHERE {OPEN} RETURNING {COLUMNS}"
    insert = (
        "INSERT INTO incidents (evidence, revision, finding, check_name, opened) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (check_name) WHERE closed IS NULL DO UPDATE SET evidence = excluded.evidence, "
        f"revision = excluded.revision, finding = excluded.finding RETURNING {COLUMNS}"
    )
    with db.transaction():
        # The update is tried first because a refused insert still uses up a number.
        return db.record(Incident, update, *seen, name) or db.records(Incident, insert, *seen, name, now)[0]


def park(db: Database, number: int, stash: str, now: float) -> None:
    """Sets the incident aside while the checkout is on another branch, unless its agent is running.

    It counts as closed until it is unparked, so that a check still has one open incident.
    """
    db.change(
        "UPDATE incidents SET closed = ?, closed_by = NULL, parked = ?, queued = NULL WHERE id = ? AND closed IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM heartbeats h WHERE h.incident = incidents.id AND finished IS NULL)",
        *(now, stash, number),
    )


def unpark(db: Database, number: int) -> None:
    db.change("UPDATE incidents SET closed = NULL, parked = NULL WHERE id = ? AND parked IS NOT NULL", number)


def parked(db: Database, name: str) -> list[Incident]:
    return db.records(Incident, f"{SELECT} WHERE check_name = ? AND parked IS NOT NULL ORDER BY id DESC", name)


def close(db: Database, number: int, now: float) -> bool:
    """One host's pass does not end an incident while another host is repairing it, or is its `witness`."""
    return db.won(
        "UPDATE incidents SET closed = ?, closed_by = ?, queued = NULL WHERE id = ? AND closed IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM heartbeats h WHERE h.check_name = incidents.check_name "
        "AND finished IS NULL AND owner <> ?) "
        "AND (witness IS NULL OR NOT EXISTS (SELECT 1 FROM ticks t WHERE t.check_name = incidents.check_name "
        "AND owner = witness AND owner <> ? AND outcome = 'failing' AND started > ?))",
        *(now, db.owner, number, db.owner, db.owner, now - FAILURE_HOLDS),
    )


def reopen_disputed(db: Database, name: str, evidence: Evidence, now: float) -> bool:
    """If a failure has lasted here through two incidents that other hosts closed, only a pass here ends it.

    Otherwise two hosts that disagree would open a new incident, with a new budget, at every other tick.
    This host is stored as the incident's `witness`, which `close` respects.
    """
    if not db.shared or current(db, name):
        return False
    ticks_here = db.rows(
        "SELECT incident, outcome, fingerprint FROM ticks "
        "WHERE check_name = ? AND owner = ? AND probes > 0 AND started > ? ORDER BY id DESC",
        *(name, db.owner, now - FAILURE_HOLDS),
    )
    unbroken = takewhile(lambda tick: tick[1:] == ("failing", evidence.fingerprint), ticks_here)
    outlasted = {number for number, _, _ in unbroken if number}
    query = "UPDATE incidents SET closed = NULL, witness = ? WHERE id = ? AND closed_by <> ?"
    return len(outlasted) > 1 and db.won(query, db.owner, max(outlasted), db.owner)


def closed_since(db: Database, name: str, moment: float) -> Incident | None:
    """The check's last incident, if this host closed it after `moment`."""
    query = f"{SELECT} WHERE id = (SELECT max(id) FROM incidents WHERE check_name = ?) AND closed > ? AND closed_by = ?"
    return db.record(Incident, query, name, moment, db.owner)


def open_again(db: Database, number: int) -> None:
    db.change("UPDATE incidents SET closed = NULL WHERE id = ?", number)


def enqueue(db: Database, number: int, tick: int, agent: str, priority: int, *, routine: bool) -> None:
    db.change(
        "UPDATE incidents SET queued = ?, agent = ?, priority = ?, routine = ?, asleep = NULL "
        "WHERE id = ? AND closed IS NULL",
        *(tick, agent, priority, routine, number),
    )


def put_to_sleep(db: Database, number: int, why: SkipReason | None, *, keep_place: bool = False) -> None:
    dequeue = "" if keep_place else ", queued = NULL"
    db.change(f"UPDATE incidents SET asleep = ? {dequeue} WHERE id = ?", why, number)


def leave_queue(db: Database, number: int, tick: int) -> None:
    db.change("UPDATE incidents SET queued = NULL WHERE id = ? AND queued = ?", number, tick)


def queued(db: Database, agent: str | None = None) -> list[Incident]:
    of_agent, values = matching(agent=agent)
    return db.records(Incident, f"{SELECT} WHERE queued IS NOT NULL AND closed IS NULL AND {of_agent}", *values)


def claim(db: Database, incident: Incident, max_runs: int) -> bool:
    """Counts the attempt. Its conditions are those that another host or a person can change after the tick."""
    return db.won(
        "UPDATE incidents SET queued = NULL, asleep = NULL, runs = runs + 1 "
        "WHERE id = ? AND closed IS NULL AND queued IS NOT NULL AND hold IS NULL "
        "AND runs = ? AND round = ? AND runs < ? "
        "AND EXISTS (SELECT 1 FROM checks WHERE name = check_name AND off IS NULL AND hold IS NULL) "
        "AND NOT EXISTS (SELECT 1 FROM patches WHERE incident = incidents.id "
        "AND state IN ('verified', 'suspect') AND in_tree = 0)",
        *(incident.id, incident.runs, incident.round, max_runs),
    )


def note_diagnosis(db: Database, number: int, fingerprint: str) -> None:
    db.change("UPDATE incidents SET diagnosed = ? WHERE id = ?", fingerprint, number)


def note_lacking(db: Database, number: int, finding: str, key: str) -> None:
    db.change("UPDATE incidents SET lacking = ?, lacking_under = ? WHERE id = ?", private(finding), key, number)


def note_declined(db: Database, number: int, tree: str) -> None:
    db.change("UPDATE incidents SET declined = ? WHERE id = ?", tree, number)


def note_fix_tried(db: Database, number: int, tree: str) -> None:
    db.change("UPDATE incidents SET fix_tried = ? WHERE id = ?", tree, number)


def set_runs(db: Database, number: int, runs: int) -> None:
    db.change("UPDATE incidents SET runs = ? WHERE id = ?", runs, number)


def hold(db: Database, number: int, reason: str) -> None:
    db.change("UPDATE incidents SET hold = ? WHERE id = ?", private(reason), number)


def approve(db: Database, number: int) -> None:
    db.change("UPDATE incidents SET approved = 1, asleep = NULL WHERE id = ?", number)


def send_back(db: Database, number: int) -> None:
    db.change("UPDATE incidents SET sent_back = 1, asleep = NULL WHERE id = ?", number)


def start_round(db: Database, name: str) -> None:
    """Gives the open incident a fresh attempt budget, and lifts all that held its wakes back."""
    db.change(
        "UPDATE incidents SET runs = 0, round = round + 1, diagnosed = NULL, asleep = NULL, witness = NULL, "
        f"hold = NULL, declined = NULL, fix_tried = NULL, lacking = NULL WHERE {OPEN}",
        name,
    )
    db.change("DELETE FROM shared_runs WHERE check_name = ?", name)  # Or it would take on a spent budget again.


def stop_waiting_for_review(db: Database, number: int) -> None:
    db.change("UPDATE incidents SET asleep = NULL WHERE id = ? AND asleep = ?", number, SkipReason.PATCH_WAITING)
