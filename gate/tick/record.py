"""A tick's row in the ledger, for each way that the tick can end. For a confirmed failure, see escalate.py."""

import time

from gate.incidents import life, notices
from gate.ledger import checks, incidents, outbox, ticks, wakeups
from gate.ledger.records import Cause, Outcome, SkipReason, Tick
from gate.system.log import describe, log_failure, log_path
from gate.tick.admission import TickContext
from gate.tick.confirm import Observation
from gate.tick.repeats import SECOND_OPINION
from gate.wording import DAY, counted, spoken


def described(context: TickContext, seen: Observation) -> Tick:
    """The tick's record, filled in with what it saw."""
    tick, evidence = context.tick, seen.evidence
    reason = f"{seen.reason} {_gap(tick.due, context.check_state.period, tick.started)}".strip()
    tick = tick._replace(
        finished=time.time(),
        outcome=seen.outcome,
        reason=reason,
        asleep=seen.asleep,
        probes=seen.probes,
        incident=context.incident and context.incident.id,
        revision=seen.revision,
        culprit=seen.finding.culprit,
    )
    if not evidence:
        return tick
    return tick._replace(kind=evidence.kind, fingerprint=evidence.fingerprint, rule=evidence.rule, line=evidence.line)


def conclude(context: TickContext, seen: Observation) -> Tick:
    """For a tick that has confirmed no failure."""
    db, name, tick, now = context.db, context.loaded.name, described(context, seen), time.time()
    if context.incident and seen.outcome.healthy:
        life.close(db, context.loaded, context.incident, tick.reason, now)
    with db.transaction():
        healthy = seen.outcome is not Outcome.FAILING
        if healthy and db.shared and checks.lock(db, name) and incidents.current(db, name):  # It has stayed open.
            healthy, tick = False, tick._replace(reason=f"{tick.reason} It fails on another host.")
        checks.note_health(db, name, seen.history, healthy=healthy)
        if seen.flakes is not None:
            what = "It fails and then passes, with no change to the code. No agent is woken for that."
            what += "".join(f"\n  {each}" for each in seen.flakes[:10]).rstrip()
            advice = f"See `gate logs {name} --failed`."
            outbox.post(db, notices.about_check(name, "flaky", "is flaky", what, advice, again=now), now)
        if seen.asleep is SkipReason.UNCONFIRMED:  # Three ticks of a daily check need not take three days.
            wakeups.add(db, name, Cause.TIMER, now + SECOND_OPINION)
        if not context.is_routine:
            wakeups.use_up(db, name, tick.id)
        ticks.finish(db, tick, seen.output)
    return tick


def abandon(context: TickContext, reason: str) -> Tick:
    db, tick = context.db, context.tick._replace(finished=time.time(), reason=reason)
    with db.transaction():
        ticks.finish(db, tick)
        wakeups.hand_back(db, tick.id)
    return tick


def break_down(context: TickContext, error: Exception) -> Tick:
    db, loaded, name = context.db, context.loaded, context.loaded.name
    log_failure(loaded.home, f"tick of {name}", error)
    now, reason = time.time(), loaded.redact(f"gate could not finish the tick: {describe(error)}")
    details = f"The details are in {log_path(loaded.home)}."
    with checks.locked(db, name):
        wakeups.use_up(db, name, context.tick.id)  # Handed back, they would only bring the same fault again at once.
        checks.note_health(db, name, checks.get(db, name).history, healthy=False)
        outbox.post(db, notices.about_check(name, "fault", "is blind", reason, details, again=now // DAY), now)
        return abandon(context, reason)


def _gap(due: float | None, period: float | None, now: float) -> str:
    """A sentence for a tick that stands in for several."""
    if due is None or not period or now - due < period:
        return ""
    missed = int((now - due) // period)
    return f"It caught up after a gap of {spoken(now - due)}, with {counted(missed, 'tick')} missed."
