"""What follows a tick, whoever keeps the time: the heartbeat it asked for, the end of a watch, and its notices."""

import time
from collections.abc import Callable

from gate.ledger import checks, incidents, outbox, ticks
from gate.ledger.database import Database
from gate.ledger.records import Cause, Heartbeat, Notice, Outcome, Tick
from gate.policy import timing
from gate.steps import notices
from gate.system.locks import try_lock
from gate.tick import tick
from gate.watch import Watch


def take_turn(db: Database, watch: Watch, cause: Cause | None, due: float | None = None) -> Tick | None:
    """One tick and at most one heartbeat, both for this check alone."""
    end_if_over(db, watch)
    record = tick(db, watch, cause, due)
    if record and (agent := asked_for(db, record)):
        beat = run_agent(db, agent, {watch.name: watch}.get)
        record = record._replace(heartbeat=beat) if beat else ticks.get(db, record.id) or record
        if watch.overridden and record.incident:  # Left in the queue, it would be run with the saved options.
            incidents.leave_queue(db, record.incident, record.id)
    end_if_over(db, watch)
    return record


def asked_for(db: Database, record: Tick) -> str | None:
    """The agent in whose queue the tick has put its incident."""
    incident = record.outcome is Outcome.FAILING and not record.asleep and incidents.current(db, record.check)
    return incident.agent if incident and incident.queued else None


def run_agent(db: Database, agent: str, find: Callable[[str], Watch | None]) -> Heartbeat | None:
    from gate.heartbeat import heartbeat  # With all that it needs, too much to load for a passing tick.

    return heartbeat(db, agent, find)


def end_if_over(db: Database, watch: Watch) -> bool:
    """Whether the watch is over. It is switched off only once the work of its last tick is done."""
    check = watch.saved.check()  # An option that holds for one tick ends nothing.
    if not (check.max_ticks or check.for_) or not (standing := checks.find(db, watch.name)):
        return False
    now = time.time()
    if not (reason := timing.why_over(check, standing.probed, standing.since, now)):
        return False
    with try_lock(watch.lock) as lock, db.transaction():
        incident = incidents.current(db, watch.name)
        about_to_run = incident and incident.queued and not incident.asleep
        if lock is not None and not about_to_run and checks.switch_off(db, watch.name, "ended"):
            outbox.post(db, notices.ended(watch.name, reason, now, failing=standing.streak < 0), now)
    return True


def send_notices(db: Database, watch: Watch) -> list[Notice]:
    if not (unsent := outbox.unsent(db, watch.name)):
        return []
    from gate.steps.deliver import deliver

    return deliver(db, watch, unsent)
