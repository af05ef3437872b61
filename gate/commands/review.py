"""What a person can do with a patch. Each action is all or nothing, and returns a sentence that says what it did."""

import time
from pathlib import Path

from gate import GateError
from gate.checks import store
from gate.commands.secret_offers import offer_to_daemon
from gate.incidents import patch_state
from gate.incidents.branches import waiting_on, why_not_here
from gate.incidents.patch_state import content
from gate.ledger import checks, incidents, patches, shared_runs, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, Incident, PatchRecord, PatchState, SkipReason
from gate.redact import Redactor
from gate.repair.notes import checked_note
from gate.scheduler import client
from gate.system.locks import try_lock, verification_lock
from gate.system.progress import Progress
from gate.system.waiting import NEVER_CANCELLED
from gate.wording import listed
from gate.workspace import guarded
from gate.workspace.apply import Fit, fit_of, refuse_midway
from gate.workspace.checkout import Checkout
from gate.workspace.patch import Patch

TICK_DELAY = 10  # Seconds until the daemon sees what a review has changed.
RELEASED_BY_APPROVAL = (SkipReason.APPROVAL, SkipReason.EDITING, SkipReason.GIT_OPERATION)
INCIDENT_OVER = "The incident that it was made for is over."


def latest(db: Database, name: str) -> PatchRecord:
    """The patch that a person means: the newest, unless an older one waits for the branch that is checked out."""
    if (leader := shared_runs.leader_of(db, name)) and patches.waiting(db, leader.id):
        name = leader.check
    if not (found := patches.own_and_shared(db, name)):
        raise GateError(f"{name} has no patch. `gate why {name}` says what it is waiting for.")
    newest, *older = found
    waiting = [each for each in older if each.state.passes and not each.in_tree]
    if not waiting or not (saved := store.find(db.home, name)):
        return newest
    branch = saved.check().ref or Checkout(saved.check().cwd).branch()
    made_here = (each for each in (newest, *waiting) if content(db, each).branch == branch)
    return waiting_on(db, name, branch) or next(made_here, newest)


def ready(db: Database, record: PatchRecord, patch: Patch) -> tuple[Checkout, Fit]:
    """The checkout that the patch is for, and how it fits there. Raises if it cannot be taken now."""
    name = record.check
    if not (record.state.passes or record.state is PatchState.STALE or record.in_tree):
        raise GateError(f"patch {record.id} {record.state.in_words}, and no other is waiting. {record.reason}")
    checkout = checkout_of(db, name, patch)
    refuse_midway(checkout)
    if store.find(db.home, name) and (waits := why_not_here(db, record, patch, checkout)):
        raise GateError(f"patch {record.id} is not for the code that is checked out, and nothing was changed. {waits}")
    fit = fit_of(patch, checkout)
    # A patch that was applied can go in again on another host, or after the owner has thrown it away.
    if record.in_tree and (record.state is not PatchState.APPLIED or fit in (Fit.PRESENT, Fit.STALE)):
        raise GateError(f"patch {record.id} is in the checkout already. `gate undo {name}` takes it back.")
    return checkout, fit


def apply(db: Database, record: PatchRecord, *, progress: Progress | None = None) -> str:
    name, patch = record.check, content(db, record)
    progress = progress or Progress()
    checkout, fit = ready(db, record, patch)
    owners = checkout_of(db, name, patch, written_to=True)
    if owners.folder != checkout.folder and not owners.descends_from(checkout.head() or ""):
        raise GateError(
            f"patch {record.id} is for {checkout.branch()}, whose last commit your checkout lacks. Pull it first, "
            "or use --branch or --pr. Nothing was changed."
        )
    if fit is Fit.PRESENT:
        if record.state.passes:
            record = patch_state.reconcile(db, record, checkout)
            _tick_soon(db, name)
        raise GateError(
            f"the change is already in the checkout, so patch {record.id} {record.state.in_words}. Nothing was changed."
        )
    if not record.in_tree and (fit is not Fit.UNCHANGED or needs_verifying(record, patch, checkout)):
        record = verified_again(db, record, patch, checkout, progress)
    progress("writing to the checkout")
    patch_state.put_in(db, record, owners, "A person applied it.")
    with checks.locked(db, name):
        incidents.put_to_sleep(db, record.incident, None)
        _tick_soon(db, name)
    return applied(record)


def applied(record: PatchRecord) -> str:
    files = listed(record.files)
    return f"Applied patch {record.id} to {files}.{warning(record)} `gate undo {record.check}` takes it back."


def reject(db: Database, record: PatchRecord, why: str | None) -> str:
    name = record.check
    if record.in_tree:
        raise GateError(f"patch {record.id} is in the checkout. Take it back with `gate undo {name}`.")
    note = note_from(db, name, why)
    with db.transaction():
        patch_state.move(db, record, PatchState.REJECTED, "A person rejected it.", note=note)
        incidents.send_back(db, record.incident)
        _tick_soon(db, name)
    return rejected(record._replace(note=note))


def rejected(record: PatchRecord) -> str:
    told = "why" if record.note else "so"
    return f"Rejected patch {record.id}. If the agent has attempts left, it tries again and is told {told}."


def note_from(db: Database, name: str, why: str | None) -> str | None:
    """The redacted note to store. A note that the next prompt could not hold whole is refused."""
    if not (why := (why or "").strip()):
        return None
    redact = client.load_with_secrets(db.home, name).redact if store.find(db.home, name) else Redactor()
    return checked_note(why, redact)


def last_put_in(db: Database, name: str) -> PatchRecord | None:
    return next((each for each in patches.own_and_shared(db, name) if each.in_tree), None)


def undo(db: Database, name: str) -> str:
    if not (record := last_put_in(db, name)):
        raise GateError(f"no patch of {name} is in the checkout, so there is nothing to undo.")
    patch_state.take_out(db, record, checkout_of(db, record.check, content(db, record), written_to=True))
    return undone(db, record)


def undone(db: Database, record: PatchRecord) -> str:
    held = patch_state.made_for(db, record)
    resume = f"gate resume {' '.join(held)}"
    return f"Undid patch {record.id}. No agent wakes for {' or '.join(held)} until you run `{resume}`."


def approve(db: Database, name: str, *, progress: Progress | None = None) -> str:
    """Releases a wake that waits for a person, or else applies the waiting patch."""
    offer_to_daemon(db.home, name)
    incident = incidents.current(db, name)
    leader = shared_runs.leader_of(db, name) if incident and incident.asleep is SkipReason.SHARED else incident
    if leader and patches.waiting(db, leader.id):
        return apply(db, latest(db, name), progress=progress)
    if not incident or not (incident.approved or incident.asleep in RELEASED_BY_APPROVAL):
        raise GateError(f"{name} has nothing that waits for approval. See `gate why {name}`.")
    release_wake(db, incident)
    return start_approved(db, name)


def release_wake(db: Database, incident: Incident) -> None:
    name = incident.check
    with checks.locked(db, name):
        if not checks.is_on(db, name):
            raise GateError(f"{name} is switched off, so nothing ticks it. Run `gate resume {name}` first.")
        incidents.approve(db, incident.id)
        wakeups.add(db, name, Cause.APPROVAL, time.time())


def start_approved(db: Database, name: str) -> str:
    """Starts the tick for an approved wake, unless cron or another host is to do that. It says which."""
    approved = f"Approved one agent run for {name}."
    if not store.find(db.home, name):
        return f"{approved} It starts when the host that has the check next ticks it, if the probe still fails."
    # Whoever else ticks the check does so in an environment of their choosing, which this process may lack.
    scheduled = checks.get(db, name).schedule
    by_cron = client.is_ticked_by_cron(db.home, time.time())
    if (by_cron or not scheduled) and not client.pid(db.home):
        command = "tick" if scheduled else f"once {name}"
        return (
            f"{approved} No daemon is running, so nothing ticks it until the next `gate {command}`. "
            f"`gate wake {name}` starts it now."
        )
    client.see_to_wakeups(db.home, name)
    return f"{approved} A tick starts now, and wakes the agent if the probe still fails."


def unresolved_incident(db: Database, record: PatchRecord) -> Incident | None:
    """The incident that the patch was made for, if that is open, or waits for its branch or stash to come back."""
    incident = incidents.get(db, record.incident)
    return incident if incident and (incident.closed is None or incident.parked is not None) else None


def needs_verifying(record: PatchRecord, patch: Patch, checkout: Checkout) -> bool:
    return not record.state.passes or checkout.head() != patch.base


def warning(record: PatchRecord) -> str:
    return f" It was suspect: {record.suspicion}" if record.suspicion else ""


def verified_again(
    db: Database, record: PatchRecord, patch: Patch, checkout: Checkout, progress: Progress
) -> PatchRecord:
    """A patch whose base has moved is verified again or marked stale. It is never forced."""
    name, was = record.check, record.state
    if fit_of(patch, checkout) is Fit.STALE:
        record = patch_state.move(db, record, PatchState.STALE, patch_state.MISFIT)
    else:
        record = patch_state.move(db, record, *_verify(db, record, patch, progress))
    refusal = f"patch {record.id} {record.state.in_words}, and nothing was changed. {record.reason}"
    if record.state is PatchState.STALE:
        _tick_soon(db, name)
        raise GateError(f"{refusal} See it with `gate diff {name}`.")
    if record.state is PatchState.SUSPECT and was is not PatchState.SUSPECT:
        raise GateError(f"{refusal} To take it anyway, apply it again.")
    return record


def _verify(db: Database, record: PatchRecord, patch: Patch, progress: Progress) -> tuple[PatchState, str]:
    from gate.repair import siblings
    from gate.repair.verify import standard_for, verify

    if not store.find(db.home, record.check):
        advice = "Use --branch." if record.state.passes else "Apply it on the host that has."
        raise GateError(f"patch {record.id} must be verified again, and this host lacks the check. {advice}")
    if not (incident := unresolved_incident(db, record)):
        return PatchState.STALE, INCIDENT_OVER
    loaded = client.load_with_secrets(db.home, record.check)
    loaded.progress = progress
    progress("verifying the patch again, as the checkout has changed")
    standard = standard_for(db, incident, siblings.of(db, loaded))
    lock = verification_lock(db.home, record.check)
    lock.touch(0o600)  # `status` shows the time since then.
    with try_lock(lock):
        found = verify(loaded, incident.evidence, patch, NEVER_CANCELLED, standard)
    return found.state if found.state.passes else PatchState.STALE, found.reason


def checkout_of(db: Database, name: str, patch: Patch, *, written_to: bool = False) -> Checkout:
    """The checkout that the patch was made for. With --ref that is gate's own, and `written_to` gives the owner's."""
    saved = checks.saved_here(db, name)
    checkout = Checkout(saved.check().cwd) if saved else _visited_checkout(db, name, patch)
    if saved and saved.check().ref and not written_to:
        checkout = guarded.Guarded(db.home, name, checkout.folder)
    if not checkout.folder.is_dir():
        raise GateError(f"the folder {checkout.folder} is gone.")
    return checkout


def _visited_checkout(db: Database, name: str, patch: Patch) -> Checkout:
    """On a host that lacks the check: the checkout that the person stands in, or else the check's own.

    If the patch fits neither, the person may only be in the wrong folder. So this raises, and marks nothing stale.
    """
    here, recorded = Checkout(Path.cwd()), Checkout(Path(checks.get(db, name).folder))
    for checkout in (here,) if here.head() else (here, recorded):
        if checkout.folder.is_dir() and fit_of(patch, checkout) is not Fit.STALE:
            return checkout
    raise GateError(
        f"the patch does not fit {here.folder}, and nothing was changed. {name} is set up on another host, in "
        f"{recorded.folder}. Run this in a checkout of that project."
    )


def _tick_soon(db: Database, name: str) -> None:
    if checks.get(db, name).schedule:
        wakeups.add(db, name, Cause.TIMER, time.time() + TICK_DELAY)
