"""From a confirmed failure to a place in the queue, or to the recorded reason why not."""

import time

from gate import GateError
from gate.checks.profiles import Profile
from gate.evidence.record import IN_CODE, Evidence
from gate.incidents import life, notices, patch_state
from gate.incidents.decision import Decision
from gate.ledger import budget, checks, heartbeats, incidents, outbox, patches, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Blame, Cause, Incident, PatchRecord, SkipReason, Tick
from gate.repair import fixers, sharing
from gate.repair.agent import Agent, agent_for
from gate.repair.clean_tree import uncommitted_output
from gate.tick.admission import TickContext
from gate.tick.confirm import Observation
from gate.tick.decide import Facts, calls_for_fixers, decide, goes_ahead
from gate.tick.record import described
from gate.workspace.apply import Fit, fit_of

_FIXED = Decision(SkipReason.PATCH_WAITING, "--fix mends it.")


def escalate(context: TickContext, seen: Observation) -> Tick:
    """Finishes the tick. All that is slow comes before the transaction."""
    db, check, failure = context.db, context.loaded.check, seen.evidence
    assert failure
    try:
        agent, problem = agent_for(context.loaded), None
    except GateError as error:
        agent, problem = Agent(Profile(), None), context.loaded.redact(str(error))
    facts = _facts(context, seen, failure, agent)._replace(misconfigured=problem)
    fix = _try_fixers(context, seen, failure, facts, agent)
    if fix and not fix.patch:
        seen = seen._replace(reason=f"{seen.reason} {fix.account}")
    tick, now = described(context, seen), time.time()
    with db.transaction():
        checks.note_health(db, check.name, seen.history, healthy=False)
        incident = _open_or_update(db, check.name, seen, failure, now)
        if fixers_run := fix and fixers.claim(db, context.loaded, incident, tick, agent, fix):
            decision = _FIXED
        else:
            incident, shared = sharing.follow(db, incident)
            decision = shared or decide(check, incident, _brought_up_to_date(db, facts, incident, agent), now)
        life.tell_of_outage(db, incident, decision.asleep, seen.reason, now)
        tick = _carry_out(context, decision, tick, incident, agent, seen.reason, now)
        # `gate resume` may have allowed the remedies again while the probe ran.
        keeps_crashing = seen.remedies_spent and len(checks.get(db, check.name).history.remedies) >= check.max_remedies
        if keeps_crashing and not outbox.latest(db, check.name, incident=incident.id):
            outbox.post(db, notices.crash_loop(incident, seen.reason), now)
        wakeups.use_up(db, check.name, tick.id)
        ticks.finish(db, tick, seen.output)
    return tick._replace(heartbeat=fixers.offer(fixers_run, fix, context.cancel)) if fixers_run and fix else tick


def _facts(context: TickContext, seen: Observation, failure: Evidence, agent: Agent) -> Facts:
    """What a person or another host can change at any moment is read later, in the decision's own transaction."""
    loaded = context.loaded
    waiting, is_stashed = _review_patches(context, seen, failure)
    is_shown = seen.finding.blame is Blame.MACHINE and not seen.remedies_spent  # A crash loop has its own notice.
    facts = Facts(
        causes=context.causes,
        has_agent=agent.choice is not None,
        accepted=any(agent.profile.accepts(cause.trigger) for cause in context.causes),
        waiting=waiting,
        is_stashed=is_stashed,
        blockers=seen.blockers,
        blind=seen.history.blind,
        is_certain=failure.rule in ("missing-secret", "watch-mode") or is_shown,
        failing_ticks=1 - min(context.check_state.streak, 0),
    )
    if failure.kind not in IN_CODE:
        return facts
    return facts._replace(
        operation=loaded.checkout.operation(),
        edit=(loaded.redact(seen.edit[0]), seen.edit[1]) if seen.edit else None,
        to_commit=tuple(map(loaded.redact, uncommitted_output(loaded, failure, seen.history.failing_since or 0))),
    )


def _review_patches(context: TickContext, seen: Observation, failure: Evidence) -> tuple[PatchRecord | None, bool]:
    """Brings the states of the check's patches up to date with the checkout.

    Gives an applied patch for this failure that has yet to arrive here, and whether that is because it is stashed.
    """
    db, loaded, incident = context.db, context.loaded, context.incident
    stashed = patch_state.note_discarded(db, loaded.name, loaded.owners)
    # The owner's half-written work may hide the failure that a patch is for.
    is_unfinished = seen.finding.blame in (Blame.UNFINISHED, Blame.UNSETTLED)
    is_hidden = is_unfinished and not goes_ahead(loaded.check, context.causes)
    if incident and not is_hidden and (waiting := patches.waiting(db, incident.id)):
        patch_state.reconcile(db, waiting, loaded.checkout, failure)
    if stashed and failure.overlaps(stashed.failures):
        return stashed, True
    applied = incident and patches.applied_elsewhere(db, incident.id, on_any_host=bool(loaded.check.ref))
    if applied and failure.overlaps(applied.failures):
        fits = fit_of(patch_state.content(db, applied), loaded.checkout) in (Fit.UNCHANGED, Fit.MOVED)
        return (applied if fits else None), False
    return None, False


def _try_fixers(
    context: TickContext, seen: Observation, failure: Evidence, facts: Facts, agent: Agent
) -> fixers.Fix | None:
    """Runs before the failure is recorded, so that nobody is told of a failure that is mended a moment later."""
    db, loaded, now = context.db, context.loaded, time.time()
    if not loaded.check.fix or Cause.STOP_HOOK in context.causes:
        return None
    incident = incidents.current(db, loaded.name) or Incident(0, loaded.name, now, failure)
    incident = incident._replace(evidence=failure, revision=seen.revision, finding=seen.finding)
    is_shared = sharing.waits_for_a_patch(db, incident)
    if is_shared or not calls_for_fixers(loaded.check, incident, _brought_up_to_date(db, facts, incident, agent), now):
        return None
    return fixers.try_fixers(db, loaded, incident, context.cancel)


def _open_or_update(db: Database, name: str, seen: Observation, failure: Evidence, now: float) -> Incident:
    disputed = incidents.reopen_disputed(db, name, failure, now)
    life.reopen_if_flapping(db, name, failure, now)
    incident = incidents.open_or_update(db, name, failure, now, seen.revision, seen.finding)
    if disputed:
        outbox.post(db, notices.disputed(incident, db.host, seen.reason, again=now), now)
    return incident


def _brought_up_to_date(db: Database, facts: Facts, incident: Incident, agent: Agent) -> Facts:
    """With what `gate resume`, a review or another host's run may have changed while the probe ran."""
    return facts._replace(
        hold=checks.get(db, incident.check).hold,
        backoff=budget.backoff(db, agent.launcher),
        waiting=patches.waiting(db, incident.id) or facts.waiting,
        repairing=any(run.check == incident.check and not run.ours for run in heartbeats.running(db)),
    )


def _carry_out(
    context: TickContext, decision: Decision, tick: Tick, incident: Incident, agent: Agent, reason: str, now: float
) -> Tick:
    """Queues the incident or leaves it asleep. Gives the tick with the decision in it."""
    db, check = context.db, context.loaded.check
    tick = tick._replace(reason=f"{tick.reason} {decision.reason}", asleep=decision.asleep, incident=incident.id)
    if decision.asleep:
        life.leave_asleep(db, incident, decision, reason, now)
    else:
        is_routine = bool(check.task) and check.priority < 0
        incidents.enqueue(db, incident.id, tick.id, agent.profile.name, check.priority, routine=is_routine)
    if decision.refused and decision is not _FIXED:
        tick = tick._replace(heartbeat=heartbeats.refuse(db, tick, agent.profile.name, decision.reason, now))
    if decision.asleep is SkipReason.UNAVAILABLE:
        budget.count_skip(db, agent.launcher)
    if decision.again:
        wakeups.add(db, check.name, Cause.TIMER, decision.again)
    return tick
