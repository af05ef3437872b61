"""Agent runs. A run is claimed under a lease, and its writes are refused once it has lost the lease."""

from typing import NamedTuple

from gate.evidence.record import Evidence
from gate.ledger import budget, checks, counts, incidents, stored, wakeups
from gate.ledger.database import Database, private
from gate.ledger.records import FIXER, Attempt, Cause, Heartbeat, Incident, Status, Tick

WITH_PATCH = "FROM heartbeats h LEFT JOIN patches p ON p.heartbeat = h.id"
SELECT = (
    "SELECT h.id, h.check_name, h.incident, h.agent, h.cause, h.started, h.finished, h.status, h.reason, h.summary, "
    f"h.findings, h.cost, h.tokens, h.host, p.id, p.state, p.review, p.reverts, h.counted {WITH_PATCH}"
)
RETRY = 30  # Seconds, so that whatever killed a run cannot do so in a tight loop.
LIVE = "id = ? AND finished IS NULL"
LEASED = f"{LIVE} AND lease >= {{clock}}"  # Once a lease has run out it is lost, whether or not anyone noticed.


class Running(NamedTuple):
    id: int
    check: str
    agent: str
    ours: bool  # Started from this home, so its check's lock tells whether it is alive.
    expired: bool


class Wake(NamedTuple):
    """A run that reached the model, and exactly what it was given."""

    heartbeat: Heartbeat
    grounds: str  # Why its tick asked for a run.
    evidence: Evidence
    prompt: str


class _Lost(Exception):
    """Rolls back a claim that lost one of its races."""


def claim(
    db: Database, incident: Incident, tick: Tick, terms: budget.Terms, max_runs: int, lease: float, now: float
) -> Heartbeat | None:
    """Takes the agent's one slot, the incident's next attempt and the day's budget: all three, or none.

    It must not be called within a transaction, which would keep the part of a lost claim that was won.
    """
    try:
        with checks.locked(db, incident.check):
            beat = _start(db, incident, tick, terms.agent, lease, now)
            if not (beat and incidents.claim(db, incident, max_runs) and budget.reserve(db, terms)):
                raise _Lost
            query = "UPDATE heartbeats SET day = ?, reserved = ?, presumed = ?, grounds = reason WHERE id = ?"
            db.change(query, terms.day.name, terms.reserve, terms.presume, beat.id)
            wakeups.absorb(db, incident.check, now)
    except _Lost:
        return None
    return beat


def claim_unpaid(db: Database, incident: Incident, tick: Tick, lease: float, now: float) -> Heartbeat | None:
    """A run for `--fix`, which takes no agent's slot and no budget. None if another host is at work on the check."""
    if beat := _start(db, incident, tick, FIXER + incident.check, lease, now):
        db.change("UPDATE heartbeats SET cost = 0 WHERE id = ?", beat.id)
        db.change("UPDATE incidents SET runs = runs + 1 WHERE id = ?", incident.id)  # `finish` gives it back.
    return beat


def _start(db: Database, incident: Incident, tick: Tick, agent: str, lease: float, now: float) -> Heartbeat | None:
    """None if the agent or the check has a run under way, as a unique index then refuses the row."""
    number = db.value(
        "INSERT INTO heartbeats (check_name, incident, round, agent, cause, started, status, reason, host, owner, "
        "lease) VALUES (?, ?, ?, ?, ?, ?, 'running', ?, ?, ?, {clock} + ?) ON CONFLICT DO NOTHING RETURNING id",
        *(incident.check, incident.id, incident.round, agent, tick.cause, now),
        *(private(tick.reason), db.host, db.owner, lease),
    )
    if not number:
        return None
    db.change("UPDATE ticks SET heartbeat = ? WHERE id = ?", number, tick.id)
    return _get(db, number)


def refuse(db: Database, tick: Tick, agent: str, reason: str, now: float) -> Heartbeat:
    """Records a wake that was asked for and did not happen."""
    with db.transaction():
        number = db.value(
            "INSERT INTO heartbeats (check_name, incident, agent, cause, started, finished, status, reason, host, "
            "owner) VALUES (?, ?, ?, ?, ?, ?, 'skipped', ?, ?, ?) RETURNING id",
            *(tick.check, tick.incident or 0, agent, tick.cause, now, now, private(reason), db.host, db.owner),
        )
        db.change("UPDATE ticks SET heartbeat = ? WHERE id = ? AND heartbeat IS NULL", number, tick.id)
        return _get(db, number)


def holds(db: Database, number: int) -> bool:
    """Whether the run still has its lease. If so, no one can take the lease before the open transaction ends."""
    return db.won(f"UPDATE heartbeats SET lease = lease WHERE {LEASED}", number)


def renew(db: Database, number: int, lease: float) -> bool:
    return db.won(f"UPDATE heartbeats SET lease = {{clock}} + ? WHERE {LEASED}", lease, number)


def launch(db: Database, number: int, evidence: Evidence, prompt: str) -> bool:
    """A model may be called only if this returns true: from here the attempt counts, even through a power cut.

    The prompt that is kept is that of the run's first call.
    """
    query = f"UPDATE heartbeats SET counted = 1, evidence = ?, prompt = coalesce(prompt, ?) WHERE {LEASED}"
    with db.transaction(durable=True):
        return db.won(query, private(evidence), private(prompt), number)


def report(db: Database, number: int, summary: str, cost: float | None, tokens: int | None) -> bool:
    """Written as soon as the agent ends, so that a crash during verification loses nothing that was paid for."""
    query = f"UPDATE heartbeats SET summary = ?, cost = ?, tokens = ? WHERE {LIVE}"
    return db.won(query, private(summary), cost, tokens, number)


def charge_estimate(db: Database, number: int, dollars: float) -> None:
    """Sets an estimate aside from the budget of the run's day, for an agent that reports tokens and no price."""
    of_run = "(agent, day) = (SELECT agent, day FROM heartbeats WHERE id = ?)"
    db.change(f"UPDATE spending SET set_aside = set_aside + ? WHERE {of_run}", dollars, number)


def hand_back(db: Database, number: int, now: float) -> None:
    """If the run was cut short before its launch, asks for a new tick in place of the wakeup that it used up."""
    query = f"UPDATE heartbeats SET lease = lease WHERE {LIVE} AND counted = 0 RETURNING check_name, cause"
    for name, cause in db.rows(query, number):
        wakeups.add(db, name, Cause(Cause(cause).trigger), now + RETRY)


def finish(
    db: Database,
    number: int,
    status: Status,
    reason: str,
    now: float,
    *,
    findings: str | None = None,
    refund: bool = False,
) -> bool:
    """Releases the slot and settles the cost. An attempt that never launched is given back, as is a `refund`."""
    with db.transaction():
        row = db.row(
            "UPDATE heartbeats SET finished = ?, status = ?, reason = ?, findings = ?, counted = counted * ? "
            f"WHERE {LIVE} RETURNING check_name, incident, round, counted, agent, day, reserved, "
            "presumed, cost, tokens",
            *(now, status, private(reason), private(findings), not refund, number),
        )
        if not row:
            return False
        name, incident, round_, counted, agent, day, reserved, presumed, cost, tokens = row
        budget.settle(db, agent, day, reserved=reserved, presumed=presumed, cost=cost, counted=counted)
        if not counted:
            db.change("UPDATE incidents SET runs = runs - 1 WHERE id = ? AND round = ?", incident, round_)
            return True
        # An approval is for one wake, and a tick that queued during this run knew nothing of its result.
        db.change("UPDATE incidents SET approved = 0, sent_back = 0, queued = NULL WHERE id = ?", incident)
        totals = {"wakes": 1, "cost": cost, "unpriced": cost is None, "tokens": tokens, "diagnoses": bool(findings)}
        for what, amount in totals.items():
            if amount:
                counts.add(db, name, what, float(amount))
    return True


def hand_over(db: Database, number: int) -> None:
    """Marks the run as a wake for the program that calls `gate precheck`, which has yet to collect it."""
    db.change("UPDATE heartbeats SET uncollected = 1 WHERE id = ?", number)


def collect(db: Database, number: int) -> bool:
    """True once for a run that was handed over, and only in the home that made it."""
    return db.won(
        "UPDATE heartbeats SET uncollected = 0 WHERE id = ? AND uncollected = 1 AND owner = ?", number, db.owner
    )


def running(db: Database) -> list[Running]:
    query = "SELECT id, check_name, agent, owner = ?, lease < {clock} FROM heartbeats WHERE finished IS NULL"
    return db.records(Running, query, db.owner)


def is_running(db: Database, name: str) -> bool:
    """Whether the check has an unfinished run, on any host."""
    return any(run.check == name for run in running(db))


def _get(db: Database, number: int) -> Heartbeat:
    return db.records(Heartbeat, f"{SELECT} WHERE h.id = ?", number)[0]


def finished(db: Database, number: int) -> Heartbeat | None:
    return db.record(Heartbeat, f"{SELECT} WHERE h.id = ? AND h.finished IS NOT NULL", number)


def last_wake(db: Database, name: str) -> Wake | None:
    query = "SELECT id, grounds, evidence, prompt FROM heartbeats WHERE check_name = ? AND counted = 1"
    if not (row := db.row(f"{query} ORDER BY id DESC LIMIT 1", name)):
        return None
    number, grounds, evidence, prompt = row
    return Wake(_get(db, number), grounds, stored.load(Evidence, evidence), prompt)


def of_incident(db: Database, incident: Incident) -> list[Heartbeat]:
    """The runs that reached a model or made a patch, oldest first, with any that is still under way."""
    query = f"{SELECT} WHERE h.check_name = ? AND h.incident = ? AND (h.counted = 1 OR p.id IS NOT NULL) ORDER BY h.id"
    return db.records(Heartbeat, query, incident.check, incident.id)


def attempts(db: Database, incident: Incident) -> list[Attempt]:
    """The finished runs on an incident, oldest first. If a patch has moved on since its run, that is the outcome."""
    return db.records(
        Attempt,
        "SELECT h.summary, "
        "CASE WHEN p.state NOT IN ('verified', 'suspect', 'failed') THEN p.reason ELSE h.reason END, "
        f"p.files, p.note, p.state IN ('stale', 'withdrawn', 'applied') {WITH_PATCH} "
        "WHERE h.check_name = ? AND h.incident = ? AND h.finished IS NOT NULL "
        "AND (h.counted = 1 OR p.note IS NOT NULL) ORDER BY h.id",
        *(incident.check, incident.id),
    )
