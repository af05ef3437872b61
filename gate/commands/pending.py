"""The patch or wake that waits for a person, and their answer to it from the board or the page.

A screen stays open while things change. So an answer quotes the key of what was shown, and is refused if that no longer
waits. An answer that comes twice, as with a double click, is carried out once and reported twice.
"""

import time
from typing import NamedTuple

from gate import GateError
from gate.commands import review
from gate.commands.secret_offers import offer_to_daemon
from gate.incidents import patch_state
from gate.incidents.branches import why_not_here
from gate.ledger import checks, incidents, patches
from gate.ledger.database import Database, LedgerError
from gate.ledger.records import Incident, PatchRecord, PatchState, Revision, SkipReason
from gate.system.log import describe
from gate.system.progress import Progress
from gate.wording import DAY
from gate.workspace.apply import Fit, fit_of, is_committed
from gate.workspace.checkout import Checkout
from gate.workspace.patch import Patch

APPLICABLE = (PatchState.VERIFIED, PatchState.SUSPECT, PatchState.STALE)
WARN_UNSEEN = 7 * DAY  # For how long a suspect patch is warned of where its checkout cannot be seen.
MISFIT = "Its lines have been edited in the checkout, so it no longer applies. Take those edits back, or reject it."


class PendingPatch(NamedTuple):
    """A patch, and how it fits the checkout at this moment. Its record is only as new as the last tick."""

    record: PatchRecord
    fit: Fit | None = None  # None if it was not compared.
    obstacle: str = ""  # Why it cannot be applied or undone from here now.
    is_suspect_in_checkout: bool = False  # Until the owner takes it out, or makes it their own by committing it.
    revision: Revision | None = None  # The code on which its incident was last seen.

    @property
    def can_reject(self) -> bool:
        return self.record.state in APPLICABLE and not self.record.in_tree

    @property
    def can_apply(self) -> bool:
        return self.can_reject and not self.obstacle

    @property
    def can_undo(self) -> bool:
        return self.record.in_tree and self.fit is Fit.PRESENT and not self.obstacle


def patch(db: Database, record: PatchRecord) -> PendingPatch:
    """Compares the patch with the checkout, and writes nothing."""
    incident = incidents.get(db, record.incident)
    return _compared(db, record)._replace(revision=incident.revision if incident else None)


def _compared(db: Database, record: PatchRecord) -> PendingPatch:
    name = record.check
    command = "undo" if record.in_tree else "apply"
    if not (record.in_tree or record.state in APPLICABLE):
        return PendingPatch(record)
    suspect = bool(record.in_tree and record.suspicion)
    unseen = PendingPatch(record, is_suspect_in_checkout=suspect and time.time() - record.made < WARN_UNSEEN)
    if not checks.is_here(db, name):
        return unseen._replace(obstacle=f"The check is on another host. Run `gate {command} {name}` there.")
    try:
        content = patch_state.content(db, record)
        checkout = review.checkout_of(db, name, content, written_to=record.in_tree)
        fit = fit_of(content, checkout)
        suspect = suspect and _is_still_in(content, checkout, fit)
    except LedgerError:
        raise
    except (GateError, OSError) as error:
        return unseen._replace(obstacle=f"gate cannot {command} it now: {describe(error)}")
    if away := why_not_here(db, record, content, checkout):
        return PendingPatch(record, obstacle=away)
    if operation := checkout.operation():
        return PendingPatch(record, fit, f"The checkout is in the middle of a {operation}. End that first.", suspect)
    return PendingPatch(record, fit, _obstacle(db, record, fit), suspect)


def wake(db: Database, name: str) -> Incident | None:
    """The incident whose next agent run waits for approval."""
    incident = incidents.current(db, name)
    asks = incident and incident.asleep is SkipReason.APPROVAL and not patches.waiting(db, incident.id)
    return incident if asks else None


def key_of(subject: PatchRecord | Incident) -> str:
    """A patch's key has its state too: to accept it as verified is not to accept it once it has turned suspect."""
    if isinstance(subject, PatchRecord):
        return f"patch-{subject.id}-{subject.state}"
    return f"wake-{subject.id}-{subject.round}-{subject.runs}"


def approve(db: Database, name: str, key: str, progress: Progress | None = None) -> str:
    """Applies the patch, or releases the wake, that `key` names."""
    offer_to_daemon(db.home, name)
    if key.startswith("wake-"):
        return _approve_wake(db, name, key)
    record = _patch_with_key(db, name, key)
    if record.state is PatchState.APPLIED:
        return review.applied(record)
    _require_as_shown(record, key)
    _require_here(db, name, "apply")
    if (newest := review.latest(db, name)).id != record.id:
        raise GateError(f"patch {record.id} has been followed by patch {newest.id}. Read that with `gate diff {name}`.")
    return review.apply(db, record, progress=progress)


def reject(db: Database, name: str, key: str, why: str) -> str:
    record = _patch_with_key(db, name, key)
    if record.state is PatchState.REJECTED and review.note_from(db, name, why) in (None, record.note):
        return review.rejected(record)
    _require_as_shown(record, key)
    return review.reject(db, record, why)


def undo(db: Database, name: str, key: str) -> str:
    record = _patch_with_key(db, name, key)
    if record.state is PatchState.UNDONE:
        return review.undone(db, record)
    if (newest := review.last_put_in(db, name)) and newest.id != record.id:
        raise _moved_on(name, f"Patch {newest.id} is the one to undo first.")
    _require_here(db, name, "undo")
    return review.undo(db, name)


def _is_still_in(content: Patch, checkout: Checkout, fit: Fit) -> bool:
    if fit is Fit.STALE:  # Its lines have been edited, and some may be left.
        return checkout.head() == content.base
    return fit is Fit.PRESENT and not is_committed(content, checkout)


def _obstacle(db: Database, record: PatchRecord, fit: Fit) -> str:
    if record.in_tree and fit is Fit.STALE:
        return "Its lines have been edited since, so what is left of it must be taken out by hand."
    if record.in_tree:
        newest = review.last_put_in(db, record.check) or record
        return f"Patch {newest.id} went in after it, and must be undone first." if newest.id != record.id else ""
    if fit is Fit.STALE:
        return MISFIT
    if fit is Fit.PRESENT:
        return "The checkout has this change already, so there is nothing to apply."
    is_over = record.state is PatchState.STALE and not review.unresolved_incident(db, record)
    return review.INCIDENT_OVER if is_over else ""


def _approve_wake(db: Database, name: str, key: str) -> str:
    with checks.locked(db, name):  # So that no other wake can take its place.
        incident = incidents.current(db, name)
        if incident and key == key_of(incident._replace(runs=incident.runs - 1)):  # This answer came before.
            return f"Approved one agent run for {name}, and it has started."
        if not (incident and key == key_of(incident) and (incident.approved or wake(db, name))):
            raise _moved_on(name)
        review.release_wake(db, incident)
    return review.start_approved(db, name)


def _patch_with_key(db: Database, name: str, key: str) -> PatchRecord:
    for record in patches.of_check(db, name):
        if key.startswith(f"patch-{record.id}-"):
            return record
    raise _moved_on(name)


def _require_as_shown(record: PatchRecord, key: str) -> None:
    if key != key_of(record):
        raise _moved_on(record.check, f"Patch {record.id} {record.state.in_words}. {record.reason}")


def _require_here(db: Database, name: str, command: str) -> None:
    if not checks.is_here(db, name):  # `review` would take this process's folder for the checkout.
        raise GateError(f"the checkout is on another host. Run `gate {command} {name}` in it.")


def _moved_on(name: str, how: str = "Read it again.") -> GateError:
    return GateError(f"{name} has moved on since you looked. {how}")
