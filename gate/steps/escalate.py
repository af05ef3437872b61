"""From a confirmed failure to a place in the queue, or to the recorded reason why not."""

import time
from collections.abc import Collection

from gate.ledger import budget, checks, heartbeats, incidents, outbox, patches, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Incident, Tick
from gate.policy.agent import is_routine
from gate.policy.wake import decide
from gate.steps import notices
from gate.steps.facts import gather
from gate.steps.incident import leave_asleep
from gate.steps.observe import Observation
from gate.system.process import Leash
from gate.watch import Watch


def escalate(
    db: Database,
    watch: Watch,
    tick: Tick,
    seen: Observation,
    known: Incident | None,
    causes: Collection[Cause],
    leash: Leash,
) -> Tick:
    """Finishes the tick."""
    assert seen.evidence
    check = watch.check
    facts, agent = gather(db, watch, seen, known, causes, leash)
    now = time.time()
    with db.transaction():
        checks.note_health(db, check.name, seen.memory, healthy=False)
        disputed = incidents.reopen(db, check.name, seen.evidence, now)
        incident = incidents.open_or_update(db, check.name, seen.evidence, now)
        if disputed:
            outbox.post(db, notices.disputed(incident, db.host, seen.reason, again=now), now)
        facts = facts._replace(  # Another host's run may have begun or ended since they were gathered.
            waiting=patches.waiting(db, incident.id) or facts.waiting,
            repairing=any(run.check == check.name and not run.ours for run in heartbeats.running(db)),
        )
        decision = decide(check, incident, facts, now)
        tick = tick._replace(
            finished=now,
            reason=f"{tick.reason} {decision.reason}",
            asleep=decision.asleep,
            incident=incident.id,
        )
        if decision.asleep:
            leave_asleep(db, incident, decision, seen.reason, now)
        else:
            incidents.enqueue(
                db, incident.id, tick.id, agent.profile.name, check.priority, routine=is_routine(check)
            )
        if decision.refused:
            tick = tick._replace(
                heartbeat=heartbeats.refuse(db, tick, agent.profile.name, decision.reason, now)
            )
        if decision.asleep is Asleep.UNAVAILABLE:
            budget.count_skip(db, agent.launcher)
        if decision.again:
            wakeups.add(db, check.name, Cause.TIMER, decision.again)
        if seen.remedies_spent and not outbox.told_of(db, check.name, incident.id):
            advice = f"Find out why it keeps failing. `gate resume {check.name}` allows the remedies again."
            outbox.post(
                db,
                notices.about(
                    incident, "remedies", "keeps failing", seen.reason, notices.evidence(incident), advice
                ),
                now,
            )
        wakeups.use_up(db, check.name, tick.id)
        ticks.finish(db, tick, seen.output)
    return tick
