"""From a confirmed failure to a place in the queue, or to the recorded reason why not."""

import time

from gate.ledger import budget, checks, heartbeats, incidents, outbox, patches, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Incident, Tick
from gate.policy.agent import is_routine
from gate.policy.wake import Facts, decide
from gate.steps import notices
from gate.steps.context import Visit
from gate.steps.facts import gather
from gate.steps.incident import leave_asleep
from gate.steps.observe import Observation
from gate.steps.record import described


def escalate(visit: Visit, seen: Observation) -> Tick:
    """Finishes the tick."""
    db, check = visit.db, visit.watch.check
    facts, agent = gather(visit, seen)
    tick, now = described(visit, seen), time.time()
    with db.transaction():
        checks.note_health(db, check.name, seen.memory, healthy=False)
        incident = _open_or_update(db, check.name, seen, now)
        decision = decide(check, incident, _brought_up_to_date(db, facts, incident), now)
        tick = tick._replace(reason=f"{tick.reason} {decision.reason}", asleep=decision.asleep, incident=incident.id)
        if decision.asleep:
            leave_asleep(db, incident, decision, seen.reason, now)
        else:
            incidents.enqueue(db, incident.id, tick.id, agent.profile.name, check.priority, routine=is_routine(check))
        if decision.refused:
            tick = tick._replace(heartbeat=heartbeats.refuse(db, tick, agent.profile.name, decision.reason, now))
        if decision.asleep is Asleep.UNAVAILABLE:
            budget.count_skip(db, agent.launcher)
        if decision.again:
            wakeups.add(db, check.name, Cause.TIMER, decision.again)
        if seen.remedies_spent and not outbox.told_of(db, check.name, incident.id):
            outbox.post(db, notices.crash_loop(incident, seen.reason), now)
        wakeups.use_up(db, check.name, tick.id)
        ticks.finish(db, tick, seen.output)
    return tick


def _open_or_update(db: Database, name: str, seen: Observation, now: float) -> Incident:
    assert seen.evidence
    disputed = incidents.reopen(db, name, seen.evidence, now)
    incident = incidents.open_or_update(db, name, seen.evidence, now)
    if disputed:
        outbox.post(db, notices.disputed(incident, db.host, seen.reason, again=now), now)
    return incident


def _brought_up_to_date(db: Database, facts: Facts, incident: Incident) -> Facts:
    """Another host's run may have begun or ended since they were gathered."""
    elsewhere = any(run.check == incident.check and not run.ours for run in heartbeats.running(db))
    return facts._replace(waiting=patches.waiting(db, incident.id) or facts.waiting, repairing=elsewhere)
