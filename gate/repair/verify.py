"""Decides whether a patch fixes the failure, trusting nothing that the agent said or left behind."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gate.evidence.record import Evidence, Kind
from gate.incidents.flakes import DOUBTFUL_RUNS
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ledger.records import Blame, Incident, PatchState
from gate.probe.run import ProbeResult
from gate.repair.faithful import never_shown, shows_the_failure
from gate.repair.guard import Guard
from gate.repair.prepare import Baseline
from gate.repair.siblings import Effect, Effects, Siblings, try_patch
from gate.system.waiting import CancelToken
from gate.wording import listed, sentences
from gate.workspace import files, trials, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.files import Change, Files
from gate.workspace.loaded import LoadedCheck
from gate.workspace.patch import Patch
from gate.workspace.workspace import Workspace


class Standard(NamedTuple):
    """What a patch is held to, beyond making the probe pass once."""

    passes: int = 1  # In a row.
    siblings: Siblings = Siblings()
    commit: str = ""  # The commit that broke the check, as a person would name it.
    blame: Blame = Blame.RULES  # What experiments put the failure down to.

    def proof(self, shown: str) -> str:
        return f"{shown}, {self.passes} times in a row." if self.passes > 1 else f"{shown}."


class Verification(NamedTuple):
    state: PatchState  # Verified, suspect, failed or stale.
    reason: str  # Redacted.
    changes: Sequence[Change] = ()  # Of a patch that passes, as they were tried.
    updates_tests: bool = False  # Whether all that it does is bring tests up to date with the commit.
    is_rewound: bool = False  # Whether it was tried on the code that the agent was given, which the checkout has left.
    is_hidden: bool = False  # Whether it is stale only because another failure hides its own.


_MISFIT = Verification(PatchState.STALE, "The patch no longer fits the checkout.")
_REWOUND = "It was tried on the code that the agent was given, as the checkout changed during the run."


def standard_for(db: Database, incident: Incident, siblings: Siblings) -> Standard:
    is_flaky = incident.evidence.overlaps(checks.get(db, incident.check).history.flaky)  # A flake looks like a fix.
    culprit = incident.culprit
    commit = f'{culprit.commit[:7]}, "{culprit.subject}",' if culprit else ""
    return Standard(DOUBTFUL_RUNS if is_flaky else 1, siblings, commit, incident.finding.blame)


def verify(
    loaded: LoadedCheck, failure: Evidence, patch: Patch, cancel: CancelToken, standard: Standard
) -> Verification:
    """Runs the probe on a fresh copy of the checkout as it is now: without the patch, then with it.

    A patch that was made in place is first taken out of the copy.
    """
    made_in_place = loaded.check.workspace == "in-place" and patch.is_in(patch.read(loaded.checkout.root))
    try:
        with workspace.copied(loaded, cancel) as space:
            found = _in_copy(space, failure, patch, standard, made_in_place=made_in_place)
    except NoCopy as obstacle:
        found = Verification(PatchState.FAILED, str(obstacle))
        if made_in_place:
            found = _in_place(loaded, cancel, failure, patch, standard)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):  # Something is where a new file must go.
        found = _MISFIT
    return _worded(found, loaded, patch)


def verify_as_given(given: Baseline, failure: Evidence, patch: Patch, standard: Standard) -> Verification | None:
    """Tries the patch on a fresh copy whose sources are put back as the agent got them.

    None if they have not changed since, or if such a copy does not show the failure.
    """
    then, loaded = given.space, given.space.loaded
    with suppress(NoCopy, OSError), workspace.copied(loaded, then.cancel) as space:
        if space.checkout_id == then.checkout_id:
            return None
        changed: Files = {path: blob for path, blob in given.snapshot if files.read(space.root, path) != blob}
        if not (content := {**changed, **dict.fromkeys(set(space.sources).difference(then.sources))}):
            return None
        files.write(space.root, content)
        space = replace(space, sources=then.sources)
        new = patch.onto(old := space.read(patch.files))
        if new and shows_the_failure(space, failure, before := _probe_with(space, old)):
            changes = _changes(old, new)
            guard = Guard(space.check, space.root, changes, before.output, space.sources, saved_in=then.repository)
            found = _against(before, space, failure, changes, guard, standard)
            return _worded(found._replace(reason=sentences(found.reason, _REWOUND), is_rewound=True), loaded, patch)
    return None


def _worded(found: Verification, loaded: LoadedCheck, patch: Patch) -> Verification:
    left_out = () if found.state is PatchState.VERIFIED else patch.left_out[:2]
    return found._replace(reason=loaded.redact(sentences(found.reason, *left_out)))


def _in_copy(
    space: Workspace, failure: Evidence, patch: Patch, standard: Standard, *, made_in_place: bool
) -> Verification:
    current = space.read(patch.files)
    old = patch.reverse().onto(current) if made_in_place else current
    if not old or not (new := patch.onto(old)):
        return _MISFIT
    if failure.kind is Kind.SERVICE:
        return _behind_a_service(space, failure, old, new, standard.siblings)

    # An earlier run of this tree will do only if the failure comes from the code alone. A failure from the clock
    # or from outside the copy may have ended since, and then any patch would seem to fix it.
    check = space.loaded.check
    may_have_ended = standard.blame is Blame.TIME or check.network or check.read
    known = None if may_have_ended or made_in_place else trials.remembered(space)
    before = known.result if known else _probe_with(space, old)
    if not shows_the_failure(space, failure, before):
        if made_in_place:
            doubt = "" if before.evidence else "A copy passes without the patch, so something else made the difference."
            return _in_place(space.loaded, space.cancel, failure, patch, standard, doubt)
        if not before.evidence:
            return Verification(PatchState.STALE, "The probe passes without the patch.")
        if before.evidence.kind in (Kind.ENVIRONMENT, Kind.SERVICE):
            return _hidden_by(before.evidence)
    changes = _changes(old, new)
    guard = Guard(check, space.origin, changes, before.output, space.sources)
    return _against(before, space, failure, changes, guard, standard)


def _against(
    before: ProbeResult, space: Workspace, failure: Evidence, changes: list[Change], guard: Guard, standard: Standard
) -> Verification:
    """Runs the probe with the patch, and compares that with `before`, the run in which it failed without it."""
    old, new = {each.path: each.old for each in changes}, {each.path: each.new for each in changes}
    siblings = standard.siblings
    objection, needs_its_tests = guard.objection_to_changes(), False
    # New tests can do anything to the old ones, so the rest of the patch must be enough without them.
    if not objection and (rest := guard.without_tests()) != new:
        needs_its_tests = rest == old or _probe_with(space, rest).evidence is not None
    after = _probe_with(space, new, times=standard.passes)
    if after.evidence:
        is_as_before = before.evidence and before.evidence.fingerprint == after.evidence.fingerprint
        if is_as_before and not (failure.overlaps(after.evidence.failures) or shows_the_failure(space, failure, after)):
            return _hidden_by(after.evidence)
        fixed = [other.name for other, _ in siblings.failures() if not space.probe(other).evidence]
        return _failed(after.evidence, fixed, is_same=shows_the_failure(space, failure, after))

    effects = try_patch(space, siblings, take_out=lambda: _put(space, old))
    doubt = guard.objection_to_run(after.output, needs_its_tests=needs_its_tests)
    if not doubt and (untried := never_shown(space, failure, before)):
        doubt = f"The failure of {listed(untried, 1)} never ran in the copy, so nothing shows that it is fixed."
    updated = guard.updated_tests() if standard.commit and not doubt else []
    if updated:
        objection = f"The patch updates a test that commit {standard.commit} left behind: {', '.join(updated)}."
    objection = objection or doubt or _objection_of_siblings(space, changes, siblings, effects)
    proof = standard.proof("A fresh copy fails without the patch and passes with it")
    return _passed(changes, effects, objection, proof)._replace(updates_tests=bool(updated))


def _objection_of_siblings(space: Workspace, changes: list[Change], siblings: Siblings, effects: Effects) -> str | None:
    """A check that the patch claims to fix judges it by its own rules too. To a linter, `# noqa` is a trick."""
    for other, before in siblings.failing.items():
        if effects.found.get(other.name) is Effect.FIXED:
            guard = Guard(other.check, space.origin, changes, before.output, space.sources)
            after = effects.results[other.name]
            if objection := guard.objection_to_changes() or guard.objection_to_run(after.output):
                return objection
    return None


def _behind_a_service(space: Workspace, failure: Evidence, old: Files, new: Files, siblings: Siblings) -> Verification:
    """The service goes on running the old code, so only the checkout's other checks can speak for the patch."""
    _put(space, new)
    changes = _changes(old, new)
    effects = try_patch(space, siblings, take_out=lambda: _put(space, old))
    objection = sentences(
        "The probe asks a running service, so it cannot show that the patch works.",
        Guard(space.loaded.check, space.origin, changes, failure.excerpt, space.sources).objection_to_changes(),
        "" if effects.account() else "The checkout has no other check to try it on.",
    )
    return _passed(changes, effects, objection, proof="")


def _in_place(
    loaded: LoadedCheck, cancel: CancelToken, failure: Evidence, patch: Patch, standard: Standard, doubt: str = ""
) -> Verification:
    """With no copy that shows the failure, nothing can be tried without the patch. What would need that is suspect."""
    with workspace.in_place(loaded, cancel) as space:
        new = patch.read(space.root)
        if not (old := patch.reverse().onto(new)):
            return _MISFIT
        if (after := _probe_with(space, {}, times=standard.passes)).evidence:
            return _failed(after.evidence, (), is_same=shows_the_failure(space, failure, after))
        effects = try_patch(space, standard.siblings, take_out=None)
    changes = _changes(old, new)
    guard = Guard(loaded.check, space.origin, changes, failure.excerpt, space.sources)
    objection = guard.objection_to_changes() or guard.objection_to_run(after.output) or doubt
    if not objection and (patch.left_out or guard.without_tests() != new):
        objection = "With no faithful copy, the fix could not be tried apart from the agent's other edits."
    if not objection and effects.names(Effect.FAILS_ANYWAY):
        objection = "Another check fails, and with no faithful copy it could not be tried without the patch."
    proof = standard.proof("The probe failed in the checkout before the patch and passes with it")
    return _passed(changes, effects, objection, proof)


def _changes(old: Files, new: Files) -> list[Change]:
    return [Change(path, old[path], new[path]) for path in old]


def _put(space: Workspace, content: Files) -> None:
    space.write(content)
    trials.set_up(space)  # The patch may change a dependency, or what a generator reads.


def _probe_with(space: Workspace, content: Files, *, times: int = 1) -> ProbeResult:
    """Writes these files and runs the probe. Of several runs, it returns the first that fails, or else the last."""
    _put(space, content)
    while not (result := space.probe()).evidence and times > 1:
        times -= 1
    return result


def _hidden_by(other: Evidence) -> Verification:
    """Another failure comes first, so the runs say nothing about the patch."""
    reason = f"The failure does not show without the patch: {other.reason}"
    return Verification(PatchState.STALE, reason, is_hidden=True)


def _failed(evidence: Evidence, siblings_fixed: Sequence[str], *, is_same: bool) -> Verification:
    how = "in the same way" if is_same else "differently"
    reason = f"With the patch, the probe fails {how}: {'; '.join(evidence.failures[:2]).rstrip('.')}."
    if siblings_fixed:
        reason += f" It fixes only {' and '.join(siblings_fixed)}."
    # gate does not find out by experiment, as that would give unreviewed code the access.
    if not is_same and evidence.kind in (Kind.ENVIRONMENT, Kind.SERVICE):
        reason += " It ran confined, and may have gone on to need --network, --read or --write."
    return Verification(PatchState.FAILED, reason)


def _passed(changes: list[Change], effects: Effects, objection: str | None, proof: str) -> Verification:
    """For a patch with which the check's own probe passes."""
    if breakage := effects.breakage():
        return Verification(PatchState.FAILED, breakage)
    state = PatchState.SUSPECT if objection else PatchState.VERIFIED
    return Verification(state, sentences(objection or proof, effects.account()), changes)
