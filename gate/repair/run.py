"""A heartbeat: one agent run on one incident. `_attempt`, at the bottom, is the whole of a repair."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from gate.incidents import recovery
from gate.incidents.ping import ping_recovery
from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Heartbeat, PatchState
from gate.repair import outcome, queue, sharing, wake
from gate.repair.context import Run
from gate.repair.finish import finish
from gate.repair.lease import renewing
from gate.repair.outcome import End, RunOutcome
from gate.repair.prepare import Baseline, Busy, prepare
from gate.repair.review import review
from gate.repair.second_chance import try_last_patch
from gate.repair.verify import Verification, standard_for, verify, verify_as_given
from gate.system import signals
from gate.system.locks import try_lock
from gate.system.log import describe, log_failure
from gate.system.waiting import Interrupted
from gate.workspace.loaded import LoadedCheck
from gate.workspace.patch import Patch
from gate.workspace.reuse import keeping_copies


def heartbeat(db: Database, agent: str, find: Callable[[str], LoadedCheck | None]) -> Heartbeat | None:
    """None if no run started. `find` gives the checks that this process may work on, and None for the rest."""
    if not (items := queue.items(db, agent, find)) or signals.caught():
        return None
    recovery.write_off_dead_runs(db, time.time())
    unclaimed = []
    if not queue.why_not_start(db, agent):
        for incident, loaded in items:
            with try_lock(loaded.lock) as lock:
                if lock is None:  # Its own check is still at work, which is no refusal. It stays in the queue as it is.
                    continue
                if run := queue.claim(db, loaded, incident):
                    beat = carry_out(run, (lock,), _attempt)
                    queue.pass_over(db, [other for other, _ in items if other is not incident], queue.BEHIND)
                    return beat
                unclaimed.append(incident)
    # Asked again, as a run elsewhere may have taken the slot or the last of the budget since.
    if why := queue.why_not_start(db, agent):
        queue.pass_over(db, [incident for incident, _ in items], why)
    else:
        queue.pass_over(db, unclaimed, queue.BEHIND)
    return None


def carry_out(run: Run, locks: tuple[int, ...], work: Callable[[Run], RunOutcome]) -> Heartbeat:
    """Does the work under the run's lease. Whatever goes wrong, the run is recorded."""
    try:
        with renewing(run, locks) as cancel, keeping_copies():
            ended = work(run._replace(cancel=cancel))
    except Busy as why:
        ended = RunOutcome(End.POSTPONED, str(why))
    except (Interrupted, Unreachable) as why:
        ended = RunOutcome(End.INTERRUPTED, str(why))
    except Exception as error:  # noqa: BLE001
        log_failure(run.loaded.home, f"run {run.beat.id} of {run.loaded.name}", error)
        ended = RunOutcome(End.FAULT, run.loaded.redact(f"gate could not finish the run: {describe(error)}"))
    beat = finish(run, ended)
    if ended.healthy:
        ping_recovery(run.loaded.check.ping, ended.reason)
    return beat


def _verified(run: Run, patch: Patch, given: Baseline | None) -> Verification:
    """The owner may have gone elsewhere during the run, or be halfway through an edit. That is no fault of the patch.

    If they have only mended the failure, or rewritten the patch's lines, it is stale.
    """
    standard, checkout = standard_for(run.db, run.incident, run.siblings), run.loaded.checkout
    found = verify(run.loaded, run.evidence, patch, run.cancel, standard)
    if found.state.passes or not (given and given.space.git) or run.is_outage:
        return found
    is_overtaken = found.state is PatchState.STALE and not found.is_hidden
    if is_overtaken and patch.branch == checkout.branch() and not checkout.operation():
        stashed = (made for _, made in checkout.stashes().values())
        if max(stashed, default=0) < int(run.beat.started):
            return found
    return verify_as_given(given, run.evidence, patch, standard) or found


def _attempt(run: Run) -> RunOutcome:
    loaded = run.loaded
    if loaded.precheck:
        return wake.hand_over(run)
    run = run._replace(siblings=sharing.survey(run))
    if reused := try_last_patch(run):
        return reused

    loaded.progress("preparing the workspace")
    context, copied = wake.context_for(run), time.time()
    with ExitStack() as until_verified:
        with prepare(loaded, run.evidence, run.cancel, until_verified) as place:
            if needless := wake.why_needless(run, place, copied):
                return needless
            reply = wake.launch(run, place, context)
            patch = place.patch()
        if not patch:
            return outcome.without_patch(run, place, reply)

        # A patch is verified however the agent's run ended.
        record = outcome.store(run, patch, in_tree=loaded.check.workspace == "in-place" and not run.is_outage)
        loaded.progress("verifying the patch")
        found = _verified(run, patch, place.baseline)
    opinion = review(run, found, reply) if found.state.passes else None
    return outcome.with_patch(run, record, patch, found, opinion, reply)
