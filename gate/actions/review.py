"""What a person can do with a patch. Each action is all or nothing, and returns a sentence that says what it did."""

import time
from pathlib import Path

from gate.checks import store
from gate.errors import GateError
from gate.evidence.redact import Redactor
from gate.ledger import checks, incidents, patches, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, PatchState, Proposal
from gate.repair import apply as checkout
from gate.repair.apply import Standing
from gate.repair.patch import Patch
from gate.system import tree
from gate.system.process import LOOSE
from gate.watch import load

WAITING = (PatchState.VERIFIED, PatchState.SUSPECT)
LOOK_AGAIN = 10  # Seconds until the daemon sees what a review has changed.
LONGEST_NOTE = 1000


def latest(db: Database, name: str, number: int | None = None) -> Proposal:
    """With `number`, it must still be that patch: a person acts on the one that they have read."""
    if not (found := patches.of_check(db, name)):
        raise GateError(f"{name} has no patch. `gate why {name}` says what it is waiting for.")
    if number is not None and number != found[0].id:
        raise GateError(f"patch {number} has been followed by patch {found[0].id}. Read that with `gate diff {name}`.")
    return found[0]


def content(db: Database, proposal: Proposal) -> Patch:
    return Patch.load(patches.body(db, proposal.id))


def apply(db: Database, proposal: Proposal, branch: str | None = None) -> str:
    name, patch = proposal.check, content(db, proposal)
    elsewhere = patches.applied_elsewhere(db, proposal.incident) == proposal
    if proposal.in_tree and not elsewhere:
        raise GateError(f"patch {proposal.id} is in the checkout already. `gate undo {name}` takes it back.")
    if proposal.state not in (*WAITING, PatchState.STALE) and not elsewhere:
        raise GateError(f"patch {proposal.id} is {proposal.state}, and no other is waiting. {proposal.reason}")
    folder = _folder(db, name, patch)
    if branch:
        commit = checkout.apply_to_branch(patch, folder, branch, f"Repair {name}\n\n{proposal.summary or ''}".strip())
        # The checkout still fails, so the patch goes on holding wakes back until the branch is merged.
        patches.move(
            db, proposal.id, proposal.state, proposal.state, f"It is on the branch {branch}. {proposal.reason}"
        )
        return f"Patch {proposal.id} is commit {commit[:10]} on the new branch {branch}. Your checkout is as it was."
    if not elsewhere:
        proposal = _verified_for_today(db, proposal, patch, folder)
    checkout.apply(patch, folder, db.home)
    with db.transaction():
        checks.lock(db, name)
        patches.move(db, proposal.id, proposal.state, PatchState.APPLIED, "A person applied it.", in_tree=True)
        incidents.put_to_sleep(db, proposal.incident, None)
        _look_again(db, name)
    warning = f" It was suspect: {proposal.reason}" if proposal.state is PatchState.SUSPECT else ""
    return f"Applied patch {proposal.id} to {', '.join(proposal.files)}.{warning} `gate undo {name}` takes it back."


def reject(db: Database, proposal: Proposal, why: str | None) -> str:
    name = proposal.check
    if proposal.in_tree:
        raise GateError(f"patch {proposal.id} is in the checkout. Take it back with `gate undo {name}`.")
    redact = load(db.home, name).redact if store.find(db.home, name) else Redactor()
    note = redact(why)[:LONGEST_NOTE] if why else None
    with db.transaction():
        checks.lock(db, name)
        open_to_review = proposal.state in (*WAITING, PatchState.STALE, PatchState.FAILED)
        if not (
            open_to_review
            and patches.move(db, proposal.id, proposal.state, PatchState.REJECTED, "A person rejected it.", note=note)
        ):
            raise GateError(f"patch {proposal.id} is no longer waiting. {proposal.reason}")
        incidents.send_back(db, proposal.incident)
        _look_again(db, name)
    return f"Rejected patch {proposal.id}. If the budget allows another attempt, it is told {'why' if note else 'so'}."


def undo(db: Database, name: str) -> str:
    if not (proposal := next((each for each in patches.of_check(db, name) if each.in_tree), None)):
        raise GateError(f"no patch of {name} is in the checkout, so there is nothing to undo.")
    patch = content(db, proposal)
    checkout.undo(patch, _folder(db, name, patch), db.home)
    with db.transaction():
        checks.hold(db, name, f"You undid patch {proposal.id}.")  # Or `--apply auto` would put it straight back.
        patches.move(
            db, proposal.id, proposal.state, PatchState.UNDONE, "A person applied it, then undid it.", in_tree=False
        )
    return f"Undid patch {proposal.id}. No agent wakes for {name} until you run `gate resume {name}`."


def approve(db: Database, name: str, number: int | None = None) -> str:
    """Releases a wake that waits for a person, or else applies the waiting patch."""
    incident = incidents.current(db, name)
    if number is not None or (incident and patches.waiting(db, incident.id)):
        return apply(db, latest(db, name, number))
    if not incident or not (
        incident.approved or incident.asleep in (Asleep.APPROVAL, Asleep.EDITING, Asleep.GIT_OPERATION)
    ):
        raise GateError(f"{name} has nothing that waits for approval. See `gate why {name}`.")
    with db.transaction():
        checks.lock(db, name)
        incidents.approve(db, incident.id)
        wakeups.add(db, name, Cause.APPROVAL, time.time())
    return f"Approved one agent run for {name}. It starts at the next tick, if the probe still fails."


def _verified_for_today(db: Database, proposal: Proposal, patch: Patch, folder: Path) -> Proposal:
    """A patch whose base has moved is verified again or marked stale. It is never forced."""
    name, fit = proposal.check, checkout.standing(patch, folder)
    if fit is Standing.PRESENT or tree.operation(folder):
        return proposal  # Applying it refuses, and says why.
    if fit is Standing.UNCHANGED and proposal.state in WAITING and tree.head(folder) == patch.base:
        return proposal
    state, reason = PatchState.STALE, "Its files have changed, and it no longer applies."
    if fit is not Standing.STALE:
        state, reason = _verify_again(db, proposal, patch)
    patches.move(db, proposal.id, proposal.state, state, reason)
    if state is PatchState.STALE:
        _look_again(db, name)
        raise GateError(
            f"patch {proposal.id} is stale, and nothing was changed. {reason} See it with `gate diff {name}`."
        )
    if state is PatchState.SUSPECT and proposal.state is not PatchState.SUSPECT:
        raise GateError(
            f"patch {proposal.id} is suspect, and nothing was changed. {reason} To take it anyway, apply it again."
        )
    return proposal._replace(state=state, reason=reason)


def _verify_again(db: Database, proposal: Proposal, patch: Patch) -> tuple[PatchState, str]:
    from gate.repair.verify import verify
    from gate.steps.job import job_for

    if not store.find(db.home, proposal.check):
        raise GateError(
            f"the base of patch {proposal.id} has moved, and this host lacks the check that "
            "could verify it again. Use --branch."
        )
    incident = incidents.current(db, proposal.check)
    if not incident or incident.id != proposal.incident:
        return PatchState.STALE, "The incident that it was made for is over."
    watch = load(db.home, proposal.check)
    if distrust := watch.saved.distrust():
        raise GateError(distrust)
    verdict = verify(job_for(db, watch, incident, LOOSE), patch)
    return PatchState(verdict.state) if PatchState(verdict.state) in WAITING else PatchState.STALE, watch.redact(
        verdict.reason
    )


def _folder(db: Database, name: str, patch: Patch) -> Path:
    saved = store.on_this_host(db.home, name, shared=db.shared)
    folder = saved.check().cwd if saved else _visited_folder(db, name, patch)
    if not folder.is_dir():
        raise GateError(f"the folder {folder} is gone.")
    return folder


def _visited_folder(db: Database, name: str, patch: Patch) -> Path:
    """On a host that lacks the check: the checkout that the person stands in, or else the check's own.

    A misfit here says nothing of the patch, so it must not mark it stale.
    """
    here, recorded = Path.cwd(), Path(checks.get(db, name).folder)
    for folder in (here,) if tree.head(here) else (here, recorded):
        if folder.is_dir() and checkout.standing(patch, folder) is not Standing.STALE:
            return folder
    raise GateError(
        f"the patch does not fit {here}, and nothing was changed. {name} is set up on another host, in "
        f"{recorded}. Run this in a checkout of that project."
    )


def _look_again(db: Database, name: str) -> None:
    if checks.get(db, name).schedule:
        wakeups.add(db, name, Cause.TIMER, time.time() + LOOK_AGAIN)
