"""Probe, classify, confirm, try remedies, find the cause: everything that a tick learns by running commands."""

import time
from dataclasses import replace
from typing import NamedTuple

from gate import GateError
from gate.evidence.record import IN_CODE, Evidence, Kind
from gate.incidents.flakes import should_tell_of_flakes, with_blip, with_flakes
from gate.ledger.records import Blame, Cause, Finding, Incident, Outcome, ProbeHistory, Revision, SkipReason
from gate.probe.expectations import value_shown
from gate.tick import repeats
from gate.tick.admission import TickContext
from gate.tick.remedies import Tried, try_remedies
from gate.tick.runs import Runs
from gate.wording import DAY, sentences


class Observation(NamedTuple):
    outcome: Outcome
    reason: str
    history: ProbeHistory
    asleep: SkipReason | None = None  # Set for a failure that went away or is not confirmed.
    evidence: Evidence | None = None
    output: str | None = None
    probes: int = 0
    revision: Revision | None = None
    incident: Incident | None = None  # The one that is open where the checkout now is.
    flakes: tuple[str, ...] | None = None  # Set if the person should now be told that the check is flaky.
    # The rest are for a confirmed failure.
    finding: Finding = Finding()
    edit: tuple[str, float] | None = None  # The owner's newest uncommitted edit, and its time.
    remedies_spent: bool = False
    blockers: tuple[str, ...] = ()  # The checks in `after` that are failing.


def observe(context: TickContext) -> Observation:
    if context.loaded.check.ref and (failure := _fetch(context)):
        return failure
    runs = Runs(context)
    may_skip = context.loaded.check.if_changed and not runs.context.incident and Cause.PERSON not in context.causes
    # A date, a service or a file that gate does not watch can break the same code, so no pass is trusted for good.
    trusted_for = max(DAY, 10 * (context.check_state.period or 0))
    if may_skip and runs.trees and runs.trees.has_passed_as_it_is(since=time.time() - trusted_for):
        reason = "The checkout is unchanged since it passed, and so is the machine."
        seen = Observation(Outcome.SKIPPED, reason, runs.history, SkipReason.UNCHANGED)
    else:
        runs.first()
        seen = _passed(runs) if runs.passed else _confirm(runs)
    return seen._replace(probes=len(runs.results), revision=runs.revision, incident=runs.context.incident)


def _fetch(context: TickContext) -> Observation | None:
    """Brings a --ref up to date. If that fails, the fault is the machine's and not the code's."""
    from gate.workspace import guarded

    loaded, history, incident = context.loaded, context.check_state.history, context.incident
    try:
        guarded.update(loaded, context.cancel)
    except (GateError, OSError) as error:
        reason = loaded.redact(f"{loaded.check.ref} could not be fetched: {error}")
        return Observation(
            Outcome.FAILING,
            reason,
            history._replace(blind=history.blind + 1),
            evidence=Evidence(Kind.ENVIRONMENT, "fetch", "", reason, "fetch", ("fetch",), reason),
            output=reason,
            revision=incident and incident.revision,
            incident=incident,
            finding=Finding(culprit=incident and incident.culprit),
        )
    return None


def _confirm(runs: Runs) -> Observation:
    """The first run has failed. Each step here may run the probe again, and a pass at any point ends the matter."""
    from gate.tick.blame import CauseFinder, as_found  # Too much to load for a passing tick.

    finder = CauseFinder(runs)
    if finder.confirms_in_a_copy():
        runs.confirm = 1
    runs.again_until(lambda: repeats.repeated(runs.seen, runs.confirm) and runs.steady)
    remedy = Tried() if runs.passed else try_remedies(runs)
    if runs.passed:
        return _went_away(runs, remedy)

    runs.follow_checkout(runs.seen[-1].failures)
    incident = runs.context.incident
    doubt = repeats.doubt(runs.history, incident, runs.started, unprovoked=finder.is_unprovoked())
    runs.again_until(lambda: repeats.believed(runs.seen, runs.confirm, doubt))
    if runs.passed:
        return _went_away(runs, remedy)

    confirmed, how = repeats.confirmation_of(runs.seen, runs.confirm, doubt, runs.history.doubts + 1)
    evidence, output = _clearest(runs, confirmed)
    history = _after_failure(runs, evidence, confirmed)
    finding = finder.finding_for(evidence) if confirmed else Finding()
    is_news = not incident or incident.finding.key != finding.key
    if finding.blame is Blame.MACHINE and is_news and not finding.advice and evidence.kind in IN_CODE:
        runs.again_until(lambda: False)  # Run it as often as allowed: a flake that failed twice looks the same.
    if runs.passed:
        return _went_away(runs, remedy)

    reason = sentences(evidence.reason, how, remedy.reason, finding.reason)
    evidence = as_found(evidence, finding)
    history = history._replace(blind=history.blind + 1 if evidence.kind is Kind.ENVIRONMENT else 0)
    seen = Observation(Outcome.FAILING, reason, history, evidence=evidence, output=output)
    if not confirmed:
        return seen._replace(asleep=SkipReason.UNCONFIRMED)
    return seen._replace(finding=finding, edit=runs.last_edit(), remedies_spent=remedy.spent, blockers=runs.blockers)


def _clearest(runs: Runs, confirmed: frozenset[str]) -> tuple[Evidence, str]:
    """Of the runs that show the confirmed failures, the latest with the fewest failures: its evidence and output."""
    failed = [(result.evidence, result.output) for result in reversed(runs.results) if result.evidence]
    showing = [(evidence, output) for evidence, output in failed if confirmed.intersection(repeats.marks(evidence))]
    evidence, output = min(showing or failed, key=lambda run: len(run[0].failures))
    if evidence.kind in IN_CODE and (steady := confirmed.intersection(evidence.failures)):
        evidence = replace(evidence, failures=tuple(sorted(steady)))
    return evidence, output


def _after_failure(runs: Runs, evidence: Evidence, confirmed: frozenset[str]) -> ProbeHistory:
    history = runs.history
    # Beside a test that failed each time, those that came and went are flaky.
    each_run = [set(each.failures) for each in runs.seen if each.kind in IN_CODE]
    if confirmed and evidence.kind in IN_CODE and (each_time := set.intersection(*each_run)):
        history = with_flakes(history, set.union(*each_run) - each_time - set(evidence.failures), time.time())
    return history._replace(
        failed_on=runs.state(),
        failing_since=history.failing_since or runs.started,
        doubts=0 if confirmed else history.doubts + 1,
        doubted=() if confirmed else evidence.failures,
    )


def _passed(runs: Runs) -> Observation:
    """A failure that an earlier tick saw, and that left with no change to the code, was a flake too."""
    history, incident, flakes = runs.history, runs.context.incident, None
    earlier = history.doubted
    if not earlier and incident and incident.evidence.kind in IN_CODE:
        earlier = incident.evidence.failures
    if earlier and history.failed_on and history.failed_on == runs.state():
        history = with_flakes(history, earlier, runs.started)
        flakes = earlier if not incident and should_tell_of_flakes(history, runs.started, in_code=True) else None
    output = runs.results[0].output
    reason = f"The probe passed{value_shown(runs.loaded.check, output)}."
    kept = None if runs.pass_output.is_dropped else output
    return Observation(Outcome.PASSED, reason, _after_pass(runs, history, flakes), output=kept, flakes=flakes)


def _went_away(runs: Runs, remedy: Tried) -> Observation:
    evidence, history, flakes = runs.seen[0], runs.history, None
    outcome, asleep = Outcome.FLAKY, SkipReason.FLAKY
    if remedy.worked:
        outcome, asleep, how = Outcome.REMEDIED, SkipReason.REMEDIED, remedy.reason
    elif runs.trees and runs.trees.has_new_commit():
        reason = f"The probe passed on run {len(runs.results)}, after the checkout moved to another commit."
        return Observation(Outcome.PASSED, reason, _after_pass(runs, history, None), output=runs.results[-1].output)
    elif evidence.kind in IN_CODE and runs.trees and runs.trees.has_changed():
        how = f"It passed on run {len(runs.results)}, after an edit to the checkout."
    else:
        how = f"It passed on run {len(runs.results)}, so it is flaky."
        tests = tuple(sorted({each for seen in runs.seen if seen.kind in IN_CODE for each in seen.failures}))
        history = with_flakes(history, tests, runs.started) if tests else with_blip(history, runs.started)
        flakes = tests if should_tell_of_flakes(history, runs.started, in_code=bool(tests)) else None
    history, output = _after_pass(runs, history, flakes), runs.results[0].output
    return Observation(outcome, f"{evidence.reason} {how}", history, asleep, evidence, output, flakes=flakes)


def _after_pass(runs: Runs, history: ProbeHistory, flakes: tuple[str, ...] | None) -> ProbeHistory:
    history = history._replace(failed_on="", failing_since=None, doubts=0, doubted=(), blind=0)
    told = history.flaky_told if flakes is None else time.time()
    return history._replace(passed_without=runs.loaded.missing, flaky_told=told)
