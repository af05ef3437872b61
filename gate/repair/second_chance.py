"""Before another patch is paid for, the last one is tried again if it only went stale.

That happens when gate is stopped during verification, when the machine breaks just then, as during an install, or when
the owner edits the patch's lines and then takes the edit back.
"""

from gate.agents.record import Ending, Reply
from gate.incidents import patch_state
from gate.ledger import heartbeats, patches
from gate.ledger.records import Opinion, PatchRecord, PatchState
from gate.repair import outcome, sharing
from gate.repair.context import Run
from gate.repair.lease import still_ours
from gate.repair.outcome import End, RunOutcome
from gate.repair.review import review
from gate.repair.verify import standard_for, verify
from gate.workspace.apply import Fit, fit_of


def try_last_patch(run: Run) -> RunOutcome | None:
    """None if another patch is needed. The run counts as an attempt only if it has to call the reviewer."""
    db, loaded = run.db, run.loaded
    if not (last := _stale_patch(run)):
        return None
    patch = patch_state.content(db, last)
    if fit_of(patch, loaded.checkout) not in (Fit.UNCHANGED, Fit.MOVED):
        return None
    loaded.progress(f"verifying patch {last.id} again")
    found = verify(loaded, run.evidence, patch, run.cancel, standard_for(db, run.incident, run.siblings))
    if not found.state.passes:
        return None
    if change := _change_to(run, last):
        return RunOutcome(End.POSTPONED, change)

    assert run.agent.choice
    author = Reply(Ending.FINISHED, last.summary or "", cost=0 if run.agent.choice.reports_cost else None)
    still_ours(heartbeats.report(db, run.beat.id, author.summary, cost=0, tokens=None))  # A review adds its own.
    sharing.lead(run)
    is_reviewed = last.review and last.review.verdict is not Opinion.UNAVAILABLE
    opinion = last.review if is_reviewed else review(run, found, author)
    if change := _change_to(run, last):
        return RunOutcome(End.NO_PATCH, change)
    record = outcome.store(run, patch, in_tree=False)
    ended = outcome.with_patch(run, record, patch, found, opinion, reply=None)
    return ended._replace(reason=f"The change in patch {last.id} works now, so no other was asked for. {ended.reason}")


def _change_to(run: Run, last: PatchRecord) -> str | None:
    """The owner can still reject or apply the stale patch, and has the last word."""
    now = patches.get(run.db, last.id) or last
    return None if now.state is last.state else f"Patch {last.id} became {now.state} while it was being tried again."


def _stale_patch(run: Run) -> PatchRecord | None:
    last = next((each for each in patches.of_check(run.db, run.loaded.name) if each.incident == run.incident.id), None)
    if not last or last.state is not PatchState.STALE or last.in_tree or run.is_outage:
        return None
    return last if run.evidence.overlaps(last.failures) else None
