"""Decides whether a patch fixes the failure, trusting nothing that the agent said or left behind."""

from gate.evidence.record import Kind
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


def verify(job: Job, patch: Patch) -> Verdict:
    """Runs the probe on a fresh copy of the checkout as it is now: without the patch, then with it.

    A patch that was made in place is first taken out of the copy.
    """
    made_in_place = job.check.workspace == "in-place" and _is_in(patch, patch.read(tree.root(job.check.cwd)))
    try:
        with workspace.copied(job) as space:
            verdict = _in_copy(space, patch, made_in_place=made_in_place)
    except NoCopy as obstacle:
        verdict = _in_place(job, patch) if made_in_place else Verdict(State.FAILED, str(obstacle))
    notes = patch.left_out[:2] if verdict.state is not State.VERIFIED else ()
    return Verdict(verdict.state, job.redact(" ".join((verdict.reason, *notes))))


def _is_in(patch: Patch, current: Files) -> bool:
    return not patch.starts_from(current) and patch.reverse().onto(current) is not None


def _in_copy(space: Workspace, patch: Patch, *, made_in_place: bool) -> Verdict:
    current = patch.read(space.root)
    old = patch.reverse().onto(current) if made_in_place else current
    if not old or not (new := patch.onto(old)):
        return Verdict(State.STALE, "The patch no longer fits the checkout.")
    files.write(space.root, old)
    guard = Guard(space.check, space.root, _changes(old, new))
    before = space.probe()
    if made_in_place and not shows_the_failure(space, before):
        if before.evidence:
            raise NoCopy("The failure does not show in a copy.")
        return _in_place(
            space.job, patch, "A copy passes without the patch, so something else made the difference."
        )
    if not before.evidence:
        return Verdict(State.STALE, "The probe passes without the patch.")
    if before.evidence.kind in (Kind.ENVIRONMENT, Kind.SERVICE) and not shows_the_failure(space, before):
        return Verdict(State.STALE, f"The failure does not show without the patch: {before.evidence.reason}")

    objection = guard.objection_to_changes(before.output)
    # New tests can do anything to the old ones, so the rest of the patch must be enough without them.
    crutch = False
    if not objection and (alone := guard.without_tests()) != new:
        crutch = alone == old or _run(space, alone).evidence is not None
    try:
        after = _passes(space, new)
    except OSError as error:
        return Verdict(State.STALE, f"The patch no longer fits the checkout: {error.strerror}.")
    if after.evidence:
        return _still_failing(space, after)
    objection = objection or guard.objection_to_run(before.output, after.output, needs_its_tests=crutch)
    return _passing(space, objection, "A fresh copy fails without the patch and passes with it")


def _in_place(job: Job, patch: Patch, doubt: str | None = None) -> Verdict:
    """Where no copy will serve, nothing can be taken out to compare. What cannot be shown is suspect."""
    try:
        with workspace.in_place(job) as space:
            new = patch.read(space.root)
            guard = Guard(space.check, space.root, _changes(patch.reverse().onto(new) or new, new))
            after = _passes(space, {})
    except NoCopy as obstacle:
        return Verdict(State.FAILED, str(obstacle))
    if after.evidence:
        return _still_failing(space, after)
    before, with_tests = job.evidence.excerpt, guard.without_tests() != new
    objection = guard.objection_to_changes(before) or guard.objection_to_run(before, after.output) or doubt
    if not objection and (patch.left_out or with_tests):
        objection = "With no faithful copy, the fix could not be tried apart from the agent's other edits."
    return _passing(space, objection, "The probe failed in the checkout before the patch and passes with it")


def _changes(old: Files, new: Files) -> list[Change]:
    return [Change(path, old[path], new[path]) for path in old if old[path] != new[path]]


def _run(space: Workspace, content: Files) -> Look:
    files.write(space.root, content)
    return space.probe()


def _passes(space: Workspace, content: Files) -> Look:
    """The first run that fails, or else the last."""
    look = _run(space, content)
    for _ in range(space.job.passes - 1):
        look = look if look.evidence else space.probe()
    return look


def _still_failing(space: Workspace, look: Look) -> Verdict:
    assert look.evidence
    how = "in the same way" if shows_the_failure(space, look) else "differently"
    failures = "; ".join(look.evidence.failures[:2]).rstrip(".")
    return Verdict(State.FAILED, f"With the patch, the probe fails {how}: {failures}.")


def _passing(space: Workspace, objection: str | None, proof: str) -> Verdict:
    if objection:
        return Verdict(State.SUSPECT, objection)
    return Verdict(
        State.VERIFIED, proof + (f", {space.job.passes} times in a row." if space.job.passes > 1 else ".")
    )
