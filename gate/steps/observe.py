"""Probe, classify, confirm, try remedies: everything that a tick learns by running commands."""

import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from gate.evidence.record import Evidence, Kind
from gate.ledger.records import Asleep, Cause, Incident, Memory, Outcome
from gate.policy import repeats
from gate.policy.repeats import IN_CODE
from gate.steps.context import Visit
from gate.steps.remedies import Tried, try_remedies
from gate.steps.runs import Runs
from gate.watch import Watch

MOST_BY_PROBE = 100


class Observation(NamedTuple):
    outcome: Outcome
    reason: str
    memory: Memory
    asleep: Asleep | None = None  # Set for a failure that went away or is not confirmed.
    evidence: Evidence | None = None
    output: str | None = None
    probes: int = 0
    edit: tuple[str, float] | None = None
    flakes: tuple[str, ...] | None = None  # If the person should now be told that the check is flaky.
    remedies_spent: bool = False


def observe(visit: Visit) -> Observation:
    db, watch, incident = visit.db, visit.watch, visit.incident
    check, memory = watch.check, visit.standing.memory
    if memory.owner != db.owner:  # Whether the code has changed cannot be told from another checkout's times.
        memory = memory._replace(owner=db.owner, looked=None)
    state = _state(watch) if check.if_changed else None
    if state and state == memory.passed_state and Cause.PERSON not in visit.causes:
        return Observation(Outcome.SKIPPED, "The checkout is unchanged since the last pass.", memory, Asleep.UNCHANGED)

    runs = Runs(watch, visit.leash, memory, incident and incident.evidence)
    runs.first()
    if runs.passed:
        return _passed(runs, incident, state)

    changed = _changed(runs)
    doubts = repeats.doubt(check, memory, incident, runs.started, changed=changed)

    def may_rerun() -> bool:
        return not runs.passed and len(runs.seen) < repeats.most_runs(check, timed_out=runs.looks[-1].timed_out)

    while may_rerun() and not repeats.repeated(check, runs.seen):
        runs.again(check.confirm_delay)
    remedy = Tried() if runs.passed else try_remedies(db, runs)
    while may_rerun() and not repeats.believed(check, runs.seen, doubts):
        runs.again(check.confirm_delay)

    if runs.passed:
        return _went_away(runs, remedy, state)
    return _failed(runs, doubts, remedy, changed=changed)


def _passed(runs: Runs, incident: Incident | None, state: str | None) -> Observation:
    """A failure that an earlier tick saw, and that left with no change to the code, was a flake too."""
    memory, started = runs.memory, runs.started
    earlier = memory.doubted or (incident.evidence.failures if incident and incident.evidence.kind in IN_CODE else ())
    flakes = None
    if earlier and not (_changed(runs) or _edited_meanwhile(runs, memory.by_probe)):
        memory = repeats.with_flakes(memory, earlier, started)
        flakes = earlier if not incident and repeats.should_tell_of_flakes(memory, started, in_code=True) else None
    memory = _after_pass(runs, memory, state, flakes)
    return Observation(
        Outcome.PASSED, "The probe passed.", memory, output=runs.looks[0].output, probes=1, flakes=flakes
    )


def _went_away(runs: Runs, remedy: Tried, state: str | None) -> Observation:
    evidence, memory, flakes, started = runs.seen[0], runs.memory, None, runs.started
    if remedy.worked:
        outcome, asleep, reason = Outcome.REMEDIED, Asleep.REMEDIED, remedy.reason
    else:
        outcome, asleep, reason = (Outcome.FLAKY, Asleep.FLAKY, f"It passed on run {len(runs.looks)}, so it is flaky.")
        if evidence.kind in IN_CODE and _edited_meanwhile(runs, runs.written):
            reason = f"It passed on run {len(runs.looks)}, after an edit to the checkout."
        else:
            failures = tuple(sorted({each for seen in runs.seen if seen.kind in IN_CODE for each in seen.failures}))
            memory = repeats.with_flakes(memory, failures, started) if failures else repeats.with_blip(memory, started)
            flakes = failures if repeats.should_tell_of_flakes(memory, started, in_code=bool(failures)) else None
    memory = _after_pass(runs, memory, state, flakes)
    return Observation(
        outcome,
        f"{evidence.reason} {reason}",
        memory,
        asleep,
        evidence,
        runs.looks[0].output,
        len(runs.looks),
        flakes=flakes,
    )


def _failed(runs: Runs, doubts: repeats.Doubt, remedy: Tried, *, changed: bool) -> Observation:
    memory, now = runs.memory, time.time()
    verdict = repeats.judge(runs.watch.check, runs.seen, doubts, memory)
    # The run that shows the believed failure with the least else beside it.
    showing = [(each, look.output) for look in reversed(runs.looks) if (each := look.evidence)]
    evidence, output = min(
        showing, key=lambda pair: (not verdict.confirmed & {*repeats.marks(pair[0])}, len(pair[0].failures))
    )
    if evidence.kind in IN_CODE and (steady := verdict.confirmed.intersection(evidence.failures)):
        in_code = [set(each.failures) for each in runs.seen if each.kind in IN_CODE]
        if set.intersection(*in_code):
            memory = repeats.with_flakes(memory, set.union(*in_code) - set.intersection(*in_code) - steady, now)
        evidence = replace(evidence, failures=tuple(sorted(steady)))
    memory = memory._replace(
        began=runs.started,
        looked=now,
        by_probe=tuple(sorted(runs.written))[:MOST_BY_PROBE],
        unchanged=memory.unchanged and not changed,
        passed_state=None,
        doubts=0 if verdict.confirmed else memory.doubts + 1,
        doubted=() if verdict.confirmed else evidence.failures,
        blind=memory.blind + 1 if evidence.kind is Kind.ENVIRONMENT else 0,
    )
    reason = " ".join(filter(None, (evidence.reason, verdict.reason, remedy.reason)))
    asleep = None if verdict.confirmed else Asleep.UNCONFIRMED
    return Observation(
        Outcome.FAILING,
        reason,
        memory,
        asleep,
        evidence,
        output,
        len(runs.looks),
        runs.youngest_edit(),
        remedies_spent=remedy.spent,
    )


def _after_pass(runs: Runs, memory: Memory, state: str | None, flakes: tuple[str, ...] | None) -> Memory:
    now = time.time()
    memory = memory._replace(
        began=runs.started, looked=now, unchanged=True, passed_state=state, passed_without=runs.watch.missing
    )
    return memory._replace(doubts=0, doubted=(), blind=0, flaky_told=memory.flaky_told if flakes is None else now)


def _changed(runs: Runs) -> bool:
    """Whether the code changed between the start of the last tick and the start of this one.

    What the probe writes each time, it has just written again, so that does not show.
    """
    from gate.system import tree

    cwd, memory = runs.watch.check.cwd, runs.memory
    if memory.looked is None or memory.looked > time.time():
        return True
    during = memory.began and tree.written_between(cwd, memory.began, min(memory.looked, runs.started))
    return bool(during) or tree.changed_between(cwd, memory.looked, runs.started)


def _edited_meanwhile(runs: Runs, by_probe: Collection[str]) -> bool:
    """A failure that goes while its owner is saving files has been fixed, and is no flake."""
    from gate.system import tree

    return tree.written_between(runs.watch.check.cwd, runs.started, time.time(), by_probe)


def _state(watch: Watch) -> str | None:
    from gate.system import tree

    state = tree.state(watch.check.cwd)
    return state and f"{watch.saved.identity[:8]}:{state}"
