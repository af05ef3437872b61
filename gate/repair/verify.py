"""Decides whether a patch fixes the failure, trusting nothing that the agent said or left behind."""

from gate.evidence.record import Evidence, Kind
from gate.probe import Look
from gate.repair import files, workspace
from gate.repair.copy import NoCopy
from gate.repair.faithful import shows_the_failure
from gate.repair.files import Change, Files
from gate.repair.guard import Guard
from gate.repair.job import Job, State, Verdict
from gate.repair.patch import Patch
from gate.repair.workspace import Workspace
from gate.system import tree

_MISFIT = Verdict(State.STALE, "The patch no longer fits the checkout.")
_NOT_THE_CAUSE = "A copy passes without the patch, so something else made the difference."
_NOT_APART = "With no faithful copy, the fix could not be tried apart from the agent's other edits."


def verify(job: Job, patch: Patch) -> Verdict:
    """Runs the probe on a fresh copy of the checkout as it is now: without the patch, then with it.

    A patch that was made in place is first taken out of the copy.
    """
    made_in_place = job.check.workspace == "in-place" and patch.is_in(patch.read(tree.root(job.check.cwd)))
    try:
        with workspace.copied(job) as space:
            verdict = _in_copy(space, patch, made_in_place=made_in_place)
    except NoCopy as obstacle:
        verdict = _in_place(job, patch) if made_in_place else Verdict(State.FAILED, str(obstacle))
    except (FileExistsError, IsADirectoryError, NotADirectoryError):  # Something is where a new file must go.
        verdict = _MISFIT
    notes = patch.left_out[:2] if verdict.state is not State.VERIFIED else ()
    return Verdict(verdict.state, job.redact(" ".join((verdict.reason, *notes))))


def _in_copy(space: Workspace, patch: Patch, *, made_in_place: bool) -> Verdict:
    current = {path: space.scripts.for_owner(path, blob) for path, blob in patch.read(space.root).items()}
    old = patch.reverse().onto(current) if made_in_place else current
    if not old or not (new := patch.onto(old)):
        return _MISFIT
    before = _run(space, old)
    if not shows_the_failure(space, before):
        if made_in_place:
            return _in_place(space.job, patch, None if before.evidence else _NOT_THE_CAUSE)
        if not before.evidence:
            return Verdict(State.STALE, "The probe passes without the patch.")
        if before.evidence.kind in (Kind.ENVIRONMENT, Kind.SERVICE):
            return Verdict(State.STALE, f"The failure does not show without the patch: {before.evidence.reason}")

    guard = Guard(space.check, space.root, _changes(old, new), before.output)
    objection, needs_its_tests = guard.objection_to_changes(), False
    # New tests can do anything to the old ones, so the rest of the patch must be enough without them.
    if not objection and (rest := guard.without_tests()) != new:
        needs_its_tests = rest == old or _run(space, rest).evidence is not None
    after = _run(space, new, times=space.job.passes)
    if after.evidence:
        return _failed(after.evidence, same=shows_the_failure(space, after))
    objection = objection or guard.objection_to_run(after.output, needs_its_tests=needs_its_tests)
    return _passed(space.job, objection, "A fresh copy fails without the patch and passes with it")


def _in_place(job: Job, patch: Patch, doubt: str | None = None) -> Verdict:
    """Where no copy will serve, nothing can be taken out to compare. What cannot be shown is suspect."""
    with workspace.in_place(job) as space:
        new = patch.read(space.root)
        if not (old := patch.reverse().onto(new)):
            return _MISFIT
        after = _run(space, {}, times=job.passes)
    if after.evidence:
        return _failed(after.evidence, same=shows_the_failure(space, after))
    guard = Guard(space.check, space.root, _changes(old, new), job.evidence.excerpt)
    objection = guard.objection_to_changes() or guard.objection_to_run(after.output) or doubt
    if not objection and (patch.left_out or guard.without_tests() != new):
        objection = _NOT_APART
    return _passed(job, objection, "The probe failed in the checkout before the patch and passes with it")


def _changes(old: Files, new: Files) -> list[Change]:
    return [Change(path, old[path], new[path]) for path in old]


def _run(space: Workspace, content: Files, *, times: int = 1) -> Look:
    """The first run that fails, or else the last."""
    files.write(space.root, space.scripts.for_copy(content))
    while not (look := space.probe()).evidence and times > 1:
        times -= 1
    return look


def _failed(evidence: Evidence, *, same: bool) -> Verdict:
    how, failures = "in the same way" if same else "differently", "; ".join(evidence.failures[:2])
    return Verdict(State.FAILED, f"With the patch, the probe fails {how}: {failures.rstrip('.')}.")


def _passed(job: Job, objection: str | None, proof: str) -> Verdict:
    if objection:
        return Verdict(State.SUSPECT, objection)
    return Verdict(State.VERIFIED, proof + (f", {job.passes} times in a row." if job.passes > 1 else "."))
