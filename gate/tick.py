"""One look at a check: switched on? → lock → probe → classify → confirm → remedies → open or update the incident."""

import time
from collections.abc import Collection

from gate.ledger import checks, incidents, outbox, ticks, wakeups
from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Asleep, Cause, Incident, Outcome, Standing, Tick
from gate.policy import timing
from gate.steps import incident as incident_steps
from gate.steps import notices, recovery
from gate.steps.locking import further_lock, leash_for
from gate.steps.observe import Observation, observe
from gate.system.locks import try_lock
from gate.system.log import describe, log_failure, log_path
from gate.system.process import Interrupted, Leash
from gate.watch import Watch


def tick(db: Database, watch: Watch, cause: Cause | None, due: float | None = None) -> Tick | None:
    """With no `cause`, the tick is only for pending wakeups. It is then None if there are none, or they must wait."""
    with try_lock(watch.lock) as lock:
        standing = checks.get(db, watch.name)
        if standing.off:
            return _skip(
                db,
                watch,
                cause,
                due,
                Asleep.OFF,
                f"The check is switched off. `gate resume {watch.name}` starts it.",
            )
        if lock is None:
            return _skip(
                db,
                watch,
                cause,
                due,
                Asleep.LOCKED,
                "The check's lock is held: an earlier tick or its agent is still running.",
            )
        if distrust := watch.saved.distrust():
            return _refuse_untrusted(db, watch, cause, due, distrust)
        with further_lock(watch, leash_for(db, watch, lock)) as leash:
            if leash is None:
                return _skip(
                    db,
                    watch,
                    cause,
                    due,
                    Asleep.LOCKED,
                    f"The lock {watch.check.lock} is held by another program.",
                )
            return _look(db, watch, standing, cause, due, leash)


def _look(
    db: Database, watch: Watch, standing: Standing, cause: Cause | None, due: float | None, leash: Leash
) -> Tick | None:
    with db.transaction():
        recovery.after_crash(db, watch.name, time.time())
        if not (cause or wakeups.waiting_for(db, watch.name, time.time())):
            return None
        record = ticks.begin(db, watch.name, cause or Cause.TIMER, due, time.time())
        causes = wakeups.claim(db, watch.name, record.id) | ({cause} if cause else set())
        record = ticks.attribute(db, record, next((each for each in Cause if each in causes), record.cause))
        incident = incidents.current(db, watch.name)
    run = _ping(watch, "start")
    try:
        seen = observe(db, watch, standing, incident, leash, asked=record.cause is Cause.PERSON)
        record = _conclude(db, watch, _described(record, seen, standing), seen, incident, causes, leash)
    except (Interrupted, Unreachable) as why:
        return _abandon(db, record, str(why))
    except Exception as error:  # noqa: BLE001  # One broken check never stops the others, and never goes quiet.
        return _break_down(db, watch, record, error)
    _ping(watch, "fail" if record.outcome is Outcome.FAILING else "", run, record.reason)
    return record


def _described(record: Tick, seen: Observation, standing: Standing) -> Tick:
    reason = f"{seen.reason} {timing.gap(record.due, standing.period, record.started)}".strip()
    record = record._replace(outcome=seen.outcome, reason=reason, asleep=seen.asleep, probes=seen.probes)
    if evidence := seen.evidence:
        return record._replace(
            kind=evidence.kind, fingerprint=evidence.fingerprint, rule=evidence.rule, line=evidence.line
        )
    return record


def _conclude(
    db: Database,
    watch: Watch,
    record: Tick,
    seen: Observation,
    incident: Incident | None,
    causes: Collection[Cause],
    leash: Leash,
) -> Tick:
    if seen.outcome is Outcome.FAILING and not seen.asleep:
        from gate.steps.escalate import escalate

        return escalate(db, watch, record, seen, incident, causes, leash)
    now = time.time()
    record = record._replace(finished=now, incident=incident.id if incident else None)
    if incident and seen.outcome.healthy:
        incident_steps.close(db, watch, incident, record.reason, now)
    with db.transaction():
        healthy = seen.outcome is not Outcome.FAILING
        if healthy and incident_steps.lasts_elsewhere(db, watch.name):
            healthy, record = False, record._replace(reason=f"{record.reason} It fails on another host.")
        checks.note_health(db, watch.name, seen.memory, healthy=healthy)
        if seen.flakes is not None:
            outbox.post(db, notices.flaky(watch.name, seen.flakes, now), now)
        wakeups.use_up(db, watch.name, record.id)
        ticks.finish(db, record, seen.output)
    return record


def _skip(
    db: Database, watch: Watch, cause: Cause | None, due: float | None, why: Asleep, reason: str
) -> Tick | None:
    if not cause:
        return None
    now = time.time()
    with db.transaction():
        record = ticks.begin(db, watch.name, cause, due, now)
        record = record._replace(finished=now, outcome=Outcome.SKIPPED, reason=reason, asleep=why)
        ticks.finish(db, record)
    return record


def _refuse_untrusted(
    db: Database, watch: Watch, cause: Cause | None, due: float | None, reason: str
) -> Tick | None:
    with db.transaction():
        checks.lock(db, watch.name)
        wakeups.absorb(db, watch.name, time.time())
        outbox.post(
            db,
            notices.about_check(
                watch.name, "untrusted", "is not being run", reason, again=watch.saved.digest
            ),
            time.time(),
        )
        return _skip(db, watch, cause or Cause.PERSON, due, Asleep.UNTRUSTED, reason)


def _abandon(db: Database, record: Tick, reason: str) -> Tick:
    record = record._replace(finished=time.time(), reason=reason)
    with db.transaction():
        ticks.finish(db, record)
        wakeups.hand_back(db, record.id)
    return record


def _break_down(db: Database, watch: Watch, record: Tick, error: Exception) -> Tick:
    log_failure(watch.home, f"tick of {watch.name}", error)
    now, reason = time.time(), watch.redact(f"gate could not finish the tick: {describe(error)}")
    with db.transaction():
        checks.lock(db, watch.name)
        wakeups.use_up(
            db, watch.name, record.id
        )  # Handed back, they would only bring the same fault again at once.
        checks.note_health(db, watch.name, checks.get(db, watch.name).memory, healthy=False)
        advice = f"The details are in {log_path(watch.home)}."
        outbox.post(
            db, notices.about_check(watch.name, "fault", "is blind", reason, advice, again=now // 86400), now
        )
        return _abandon(db, record, reason)


def _ping(watch: Watch, signal: str, run: str = "", body: str = "") -> str:
    if not watch.check.ping:
        return ""
    import uuid

    from gate.system.notify import ping

    run = run or str(uuid.uuid4())
    ping(watch.check.ping, signal, run, body)
    return run
