"""What becomes of a patch. Any patch is verified, however the run ended, and only a verified one is applied."""

from gate.agents.record import Reply
from gate.errors import GateError
from gate.ledger import heartbeats, patches
from gate.ledger.records import PatchState, Status
from gate.repair.apply import Standing, apply, standing
from gate.repair.job import Job
from gate.repair.patch import Patch
from gate.repair.verify import verify
from gate.steps.context import Run
from gate.steps.lease import still_ours
from gate.steps.result import Result
from gate.system.process import Leash


def judge(run: Run, job: Job, patch: Patch, reply: Reply) -> Result:
    db, watch, in_place = run.db, run.watch, run.watch.check.workspace == "in-place"
    with db.transaction():  # Stored first, so that a crash during verification loses nothing that was paid for.
        still_ours(heartbeats.holds(db, run.beat.id))
        number = patches.add(db, run.beat, patch.dump(), patch.files, job.evidence.failures, in_tree=in_place)
    watch.progress("verifying the patch")
    verdict = verify(job, patch)
    state = PatchState(verdict.state)
    with db.transaction():
        still_ours(heartbeats.holds(db, run.beat.id))
        patches.move(db, number, PatchState.STALE, state, verdict.reason)

    status = Status.SUCCESS if state is PatchState.VERIFIED else Status.FAILED
    result = Result(status, reply.cause, reply, number, state, tuple(map(watch.redact, patch.files)))
    result = result.saying(f"Patch {number} {'has' if state is PatchState.FAILED else 'is'} {state}. {verdict.reason}")
    if state is not PatchState.VERIFIED:
        return result
    if in_place:
        return _applied(run, result)._replace(healthy=True)
    return _apply_if_unchanged(run, patch, result, job.leash) if watch.check.apply == "auto" else result


def _apply_if_unchanged(run: Run, patch: Patch, result: Result, leash: Leash) -> Result:
    watch = run.watch
    leash.check()
    if standing(patch, watch.check.cwd) is not Standing.UNCHANGED:
        return result.saying("It was not applied, as its files changed meanwhile.")
    try:
        apply(patch, watch.check.cwd, watch.home)
    except GateError as error:
        return result.saying(f"It was not applied: {error}")
    result = _applied(run, result)
    if watch.probe(leash).evidence:
        return result._replace(status=Status.FAILED).saying("But the checkout still fails.")
    return result._replace(healthy=True)


def _applied(run: Run, result: Result) -> Result:
    assert result.patch
    reason = "It was verified and applied."
    patches.move(run.db, result.patch, PatchState.VERIFIED, PatchState.APPLIED, reason, in_tree=True)
    return result._replace(state=PatchState.APPLIED).saying("It is in the checkout.")
