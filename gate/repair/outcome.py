"""What an agent's work comes to, with a patch or without. Only a verified patch is applied."""

from enum import Enum, auto
from typing import NamedTuple

from gate import GateError
from gate.agents.record import Ending, Reply
from gate.checks.store import find
from gate.incidents import patch_state
from gate.ledger import checks, heartbeats, patches
from gate.ledger.database import LedgerError
from gate.ledger.records import Opinion, PatchRecord, PatchState, Review, Status
from gate.repair.commits import reverted_by
from gate.repair.context import Run
from gate.repair.lease import still_ours
from gate.repair.prepare import AgentWorkspace
from gate.repair.verify import Verification
from gate.wording import sentences
from gate.workspace.apply import Fit, fit_of
from gate.workspace.patch import Patch

APPLIED = "It was verified and applied."


class End(Enum):
    # Before any agent was launched.
    POSTPONED = auto()  # The owner or another run is at work. Worth another tick soon.
    WENT_AWAY = auto()
    ALREADY_DIAGNOSED = auto()
    LACKS_ACCESS = auto()  # The probe needs an option before it can run confined.
    HANDED_OVER = auto()  # To the agent of the host that calls `gate precheck`.
    # After the agent's run.
    TURNED_AWAY = auto()  # By its provider, at no cost, so the attempt is given back.
    NO_PATCH = auto()
    DECLINED = auto()  # It finished, changed nothing, and said why.
    DIAGNOSED = auto()
    NOT_DIAGNOSED = auto()
    PATCHED = auto()  # The patch's state says the rest.
    REPAIRED = auto()  # The patch is in the checkout, which passes.
    # At any point.
    INTERRUPTED = auto()
    FAULT = auto()  # gate could not do its part.


class RunOutcome(NamedTuple):
    end: End
    reason: str
    reply: Reply | None = None
    patch: PatchRecord | None = None

    @property
    def status(self) -> Status:
        if self.end in (End.POSTPONED, End.WENT_AWAY, End.ALREADY_DIAGNOSED, End.LACKS_ACCESS):
            return Status.SKIPPED
        if self.end in (End.HANDED_OVER, End.DIAGNOSED, End.REPAIRED):
            return Status.SUCCESS
        return Status.SUCCESS if self.patch and self.patch.state is PatchState.VERIFIED else Status.FAILED

    @property
    def healthy(self) -> bool:
        """Whether the checkout itself has just passed."""
        return self.end in (End.WENT_AWAY, End.REPAIRED)


def without_patch(run: Run, place: AgentWorkspace, reply: Reply) -> RunOutcome:
    left_out = place.left_out[:2]
    if reply.ending is Ending.UNAVAILABLE and not reply.billed:
        end, said = End.TURNED_AWAY, sentences("Agent unavailable.", reply.cause)
    elif reply.ending is Ending.UNAVAILABLE:
        end, said = End.NO_PATCH, f"Agent unavailable. {reply.cause} It may have been billed, so the attempt counts."
    elif not (place.why_read_only or run.is_outage):
        end = End.DECLINED if reply.summary and reply.ending is Ending.FINISHED and not left_out else End.NO_PATCH
        said = sentences(reply.cause, "Not fixed: the agent made no patch.", *left_out)
    elif reply.summary and reply.ending in (Ending.FINISHED, Ending.LIMIT, Ending.DENIED):
        how = f"Diagnosed, read-only. {place.why_read_only}" if place.why_read_only else "Diagnosed, with no patch."
        end, said = End.DIAGNOSED, sentences(how, *left_out)
    else:
        end, said = End.NOT_DIAGNOSED, sentences(reply.cause, "The diagnosis found nothing.", place.why_read_only)
    return RunOutcome(end, said, reply)


def store(run: Run, patch: Patch, *, in_tree: bool) -> PatchRecord:
    """A patch is stored before it is verified, so that a crash during verification loses nothing that was paid for."""
    with run.db.transaction():
        still_ours(heartbeats.holds(run.db, run.beat.id))
        return patch_state.add(run.db, run.beat, patch, run.evidence.failures, in_tree=in_tree)


def with_patch(
    run: Run, record: PatchRecord, patch: Patch, found: Verification, opinion: Review | None, reply: Reply | None
) -> RunOutcome:
    """Records what was found, and applies the patch if the check allows it and nothing speaks against it."""
    db, loaded = run.db, run.loaded
    reverts = reverted_by(found.changes, loaded, patch.base if found.is_rewound else None)
    with checks.locked(db, loaded.name):
        still_ours(heartbeats.holds(db, run.beat.id))
        patches.annotate(db, record.id, opinion, reverts)
        record = patch_state.move(db, record._replace(review=opinion, reverts=reverts), found.state, found.reason)
    said = f"Patch {record.id} {record.state.in_words}. {record.account if record.state.passes else record.reason}"
    is_wanted = record.state is PatchState.VERIFIED and (record.in_tree or loaded.check.apply == "auto")
    lacks_review = opinion and opinion.verdict is Opinion.UNAVAILABLE
    end, sequel = End.PATCHED, ""
    if is_wanted and not (reverts or lacks_review or found.is_rewound):
        end, record, sequel = _apply(run, record, patch)
    elif record.in_tree:
        sequel = f"It is still in the checkout: `gate undo {loaded.name}` takes it back."
    elif is_wanted:
        sequel = "So it is not applied automatically."
    elif run.is_outage and not found.state.passes:  # What the agent said of the outage is still worth having.
        end = End.DIAGNOSED
    return RunOutcome(end, sentences(reply.cause if reply else "", said, sequel), reply, record)


def _apply(run: Run, record: PatchRecord, patch: Patch) -> tuple[End, PatchRecord, str]:
    if record.in_tree:
        return End.REPAIRED, patch_state.move(run.db, record, PatchState.APPLIED, APPLIED), "It is in the checkout."
    run.cancel.check()
    saved = find(run.loaded.home, run.loaded.name)
    if not saved or saved.options != run.loaded.saved.options:  # They may no longer allow it, or may --protect more.
        return End.PATCHED, record, "It was not applied, as the check's options changed meanwhile."
    checkout, base = run.loaded.checkout, patch.base
    if base and base != checkout.head() and not (patch.branch == checkout.branch() and checkout.descends_from(base)):
        return End.PATCHED, record, "It was not applied, as the checkout has left the commit that it was made for."
    if fit_of(patch, checkout) is not Fit.UNCHANGED:
        return End.PATCHED, record, "It was not applied, as its files changed meanwhile."
    try:
        record = patch_state.put_in(run.db, record, checkout, APPLIED)
    except LedgerError:
        raise
    except GateError as error:
        return End.PATCHED, record, f"It was not applied: {error}"
    if run.loaded.probe(run.cancel).evidence:
        return End.PATCHED, record, f"{APPLIED} But the checkout still fails."
    return End.REPAIRED, record, "It is in the checkout."
