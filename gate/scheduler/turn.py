"""A check's turn, whoever keeps the time: a tick, the agent run that it asks for, its notices and its watch's end."""

import time
from collections.abc import Callable

from gate.incidents import notices
from gate.ledger import checks, incidents, outbox, ticks
from gate.ledger.database import Database
from gate.ledger.records import Cause, Heartbeat, Notice, Outcome, Tick
from gate.scheduler import timekeeper
from gate.system.locks import try_lock
from gate.tick.run import tick
from gate.workspace.loaded import LoadedCheck
from gate.workspace.reuse import keeping_copies


def take_turn(db: Database, loaded: LoadedCheck, cause: Cause | None, due: float | None = None) -> Tick | None:
    """One tick and at most one heartbeat, both for this check alone."""
    end_if_over(db, loaded)
    with keeping_copies():
        record = tick(db, loaded, cause, due)
        if record and (agent := asked_for(db, record)):
            send_notices(db, loaded)  # That a service is down must not wait for its diagnosis.
            beat = run_agent(db, agent, {loaded.name: loaded}.get)
            record = record._replace(heartbeat=beat) if beat else (ticks.get(db, record.id) or record)
            if loaded.overridden and record.incident:  # Left in the queue, it would be run with the saved options.
                incidents.leave_queue(db, record.incident, record.id)
    end_if_over(db, loaded)
    return record


def asked_for(db: Database, record: Tick) -> str | None:
    """The agent in whose queue the tick has put its incident."""
    incident = record.outcome is Outcome.FAILING and not record.asleep and incidents.current(db, record.check)
    return incident.agent if incident and incident.queued else None


def run_agent(db: Database, agent: str, find: Callable[[str], LoadedCheck | None]) -> Heartbeat | None:
    from gate.repair.run import heartbeat  # With all that it needs, too much to load for a passing tick.

    return heartbeat(db, agent, find)


def end_if_over(db: Database, loaded: LoadedCheck) -> bool:
    """Whether the watch is over. It is switched off only once the work of its last tick is done."""
    check = loaded.saved.check()  # An option that holds for one tick, or for one `gate run`, ends nothing.
    if not (check.max_ticks or check.for_) or not (check_state := checks.find(db, loaded.name)):
        return False
    now = time.time()
    if not (reason := timekeeper.why_over(check, check_state.probed, check_state.since, now)):
        return False
    with try_lock(loaded.lock) as lock, db.transaction():
        incident = incidents.current(db, loaded.name)
        about_to_run = incident and incident.queued and not incident.asleep
        resumed = checks.lock(db, loaded.name) and checks.get(db, loaded.name).since != check_state.since
        if lock is not None and not (about_to_run or resumed) and checks.switch_off(db, loaded.name, "ended"):
            what = f"{reason} It was failing at its last tick." if check_state.streak < 0 else reason
            advice = f"To watch it again, run `gate resume {loaded.name}`."
            outbox.post(db, notices.about_check(loaded.name, "ended", "has ended", what, advice, again=now), now)
    return True


def send_notices(db: Database, loaded: LoadedCheck) -> list[Notice]:
    if not outbox.unsent(db, loaded.name):
        return []
    from gate.incidents.deliver import deliver  # A passing `gate once` does without it.

    return deliver(db, loaded)
