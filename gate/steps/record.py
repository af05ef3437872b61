"""A tick's row in the ledger, from its beginning to each way that it can end. For a failure, see `escalate`."""

import time

from gate.ledger import checks, incidents, outbox, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Outcome, Tick
from gate.policy import timing
from gate.steps import incident, notices, recovery
from gate.steps.admission import Admission, Refusal
from gate.steps.context import Visit
from gate.steps.observe import Observation
from gate.system.log import describe, log_failure, log_path
from gate.watch import Watch

SECOND_OPINION = 300


def begin(db: Database, watch: Watch, cause: Cause | None, due: float | None, entry: Admission) -> Visit | None:
    """Claims all of the check's wakeups in the same step. None if only they called for it, and they are gone."""
    name = watch.name
    with db.transaction():
        now = time.time()
        recovery.after_crash(db, name, now)
        if not (cause or wakeups.waiting_for(db, name, now)):
            return None
        tick = ticks.begin(db, name, cause or Cause.TIMER, due, now)
        causes = wakeups.claim(db, name, tick.id) | ({cause} if cause else set())
        tick = ticks.attribute(db, tick, next((each for each in Cause if each in causes), tick.cause))
        return Visit(db, watch, tick, causes, entry.standing, incidents.current(db, name), entry.leash)


def described(visit: Visit, seen: Observation) -> Tick:
    tick, evidence = visit.tick, seen.evidence
    reason = f"{seen.reason} {timing.gap(tick.due, visit.standing.period, tick.started)}".strip()
    tick = tick._replace(finished=time.time(), outcome=seen.outcome, reason=reason)
    tick = tick._replace(asleep=seen.asleep, probes=seen.probes, incident=visit.incident and visit.incident.id)
    if not evidence:
        return tick
    return tick._replace(kind=evidence.kind, fingerprint=evidence.fingerprint, rule=evidence.rule, line=evidence.line)


def conclude(visit: Visit, seen: Observation) -> Tick:
    """For a tick that has confirmed no failure."""
    db, name, tick, now = visit.db, visit.watch.name, described(visit, seen), time.time()
    if visit.incident and seen.outcome.healthy:
        incident.close(db, visit.watch, visit.incident, tick.reason, now)
    with db.transaction():
        healthy = seen.outcome is not Outcome.FAILING
        if healthy and incident.lasts_elsewhere(db, name):
            healthy, tick = False, tick._replace(reason=f"{tick.reason} It fails on another host.")
        checks.note_health(db, name, seen.memory, healthy=healthy)
        if seen.flakes is not None:
            outbox.post(db, notices.flaky(name, seen.flakes, now), now)
        if seen.asleep is Asleep.UNCONFIRMED:  # Three ticks of a daily check need not take three days.
            wakeups.add(db, name, Cause.TIMER, now + SECOND_OPINION)
        wakeups.use_up(db, name, tick.id)
        ticks.finish(db, tick, seen.output)
    return tick


def skip(db: Database, watch: Watch, cause: Cause | None, due: float | None, refusal: Refusal) -> Tick | None:
    """Wakeups wait for a lock, and leave no record meanwhile."""
    name, now, untrusted = watch.name, time.time(), refusal.why is Asleep.UNTRUSTED
    if not (cause or untrusted):
        return None
    with db.transaction():
        if untrusted:
            checks.lock(db, name)
            wakeups.absorb(db, name, now)
            outbox.post(db, notices.untrusted(name, refusal.reason, watch.saved.digest), now)
        tick = ticks.begin(db, name, cause or Cause.PERSON, due, now)
        tick = tick._replace(finished=now, outcome=Outcome.SKIPPED, reason=refusal.reason, asleep=refusal.why)
        ticks.finish(db, tick)
    return tick


def abandon(visit: Visit, reason: str) -> Tick:
    db, tick = visit.db, visit.tick._replace(finished=time.time(), reason=reason)
    with db.transaction():
        ticks.finish(db, tick)
        wakeups.hand_back(db, tick.id)
    return tick


def break_down(visit: Visit, error: Exception) -> Tick:
    db, watch, name = visit.db, visit.watch, visit.watch.name
    log_failure(watch.home, f"tick of {name}", error)
    now, reason = time.time(), watch.redact(f"gate could not finish the tick: {describe(error)}")
    with db.transaction():
        checks.lock(db, name)
        wakeups.use_up(db, name, visit.tick.id)  # Handed back, they would only bring the same fault again at once.
        checks.note_health(db, name, checks.get(db, name).memory, healthy=False)
        outbox.post(db, notices.broken_tick(name, reason, log_path(watch.home), now), now)
        return abandon(visit, reason)
