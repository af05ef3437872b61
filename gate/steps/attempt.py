"""The work of one heartbeat: copy → evidence → agent → verify."""

import time
from typing import NamedTuple

from gate.agents.record import Ending, Launch, Reply
from gate.agents.run import run as run_agent
from gate.checks.options import shell
from gate.errors import GateError
from gate.evidence.excerpt import excerpt_of
from gate.evidence.record import Kind
from gate.ledger import checks, heartbeats, patches
from gate.ledger.database import Database
from gate.ledger.records import Heartbeat, Incident, PatchState, Status
from gate.policy.agent import run_cost, time_limit
from gate.policy.repeats import DOUBTFUL_RUNS
from gate.policy.wake import is_eager
from gate.probe import probe
from gate.repair.apply import Standing, apply, standing
from gate.repair.attempt import Bench, Busy, Earlier, Job, prepare, verify
from gate.repair.patch import Patch
from gate.steps.facts import Agent
from gate.steps.lease import LOST
from gate.system import process, tree
from gate.system.process import Interrupted, Leash
from gate.watch import Watch

CONTEXT_BYTES, CONTEXT_TIMEOUT = 2400, 60
LONGEST_SUMMARY = 4000
SECOND_LOOKS = 3


class Result(NamedTuple):
    status: Status
    reason: str
    reply: Reply | None = None  # Redacted.
    patch: int | None = None
    state: PatchState | None = None
    files: tuple[str, ...] = ()
    diagnosis: bool = False
    refund: bool = False  # The agent was launched, and cost nothing.
    healthy: bool = False  # The checkout itself has just passed.
    fault: bool = False  # gate could not do its part.
    again: bool = False  # Worth another tick soon.
    interrupted: bool = False


def attempt(
    db: Database, watch: Watch, agent: Agent, incident: Incident, beat: Heartbeat, leash: Leash
) -> Result:
    job = job_for(db, watch, incident, leash, purpose=agent.profile.purpose)
    watch.progress("preparing the workspace")
    copied = time.time()
    try:
        with prepare(job) as bench:
            if needless := _why_overtaken(job, beat, copied) or _why_needless(watch, incident, bench, leash):
                return needless
            leash.check()
            _still_ours(heartbeats.launch(db, beat.id, incident.evidence, bench.prompt))
            reply = _wake(watch, agent, job, bench)
            _still_ours(heartbeats.report(db, beat.id, reply.summary, reply.cost, reply.tokens))
            patch = None if bench.read_only else bench.patch()
    except Busy as why:
        return Result(Status.SKIPPED, str(why), again=True)
    if not patch:
        return _without_patch(reply, bench)
    with db.transaction():
        _still_ours(heartbeats.holds(db, beat.id))
        in_place = watch.check.workspace == "in-place"
        number = patches.add(
            db, beat, patch.dump(), patch.files, incident.evidence.failures, in_tree=in_place
        )
    return _with_patch(
        db,
        watch,
        job,
        patch,
        Result(Status.FAILED, "", reply, number, files=tuple(map(watch.redact, patch.files))),
        beat,
    )


def job_for(
    db: Database,
    watch: Watch,
    incident: Incident,
    leash: Leash,
    *,
    purpose: str | None = None,
    context: bool = True,
) -> Job:
    evidence = incident.evidence
    flaky = checks.get(db, watch.name).memory.flaky.keys() & evidence.failures
    return Job(
        check=watch.check,
        env=watch.env,
        redact=watch.redact,
        evidence=evidence,
        home=watch.home,
        leash=leash,
        diagnose=evidence.kind is Kind.SERVICE,
        context=_context(watch, leash) if context else "",
        earlier=tuple(
            Earlier(each.summary, each.files, each.outcome, each.note)
            for each in heartbeats.attempts(db, incident)
        ),
        purpose=purpose,
        passes=DOUBTFUL_RUNS if flaky else 1,  # A flake looks like a fix.
    )


def _context(watch: Watch, leash: Leash) -> str:
    check, parts = watch.check, []
    for line in check.context:
        ran = process.run(shell(line), cwd=check.cwd, env=watch.env, timeout=CONTEXT_TIMEOUT, leash=leash)
        parts.append(
            f"$ {watch.redact(line)}\n{excerpt_of(watch.redact(ran.output), CONTEXT_BYTES // len(check.context))}"
        )
    return "\n".join(parts)


def _why_overtaken(job: Job, beat: Heartbeat, copied: float) -> Result | None:
    """Probing the copy takes as long as the tests do, and the owner may have gone back to work meanwhile."""
    check = job.check
    waits = check.settle and check.workspace == "copy" and not (job.diagnose or is_eager([beat.cause]))
    if waits and any(copied < moment <= time.time() for moment in tree.edits(check.cwd).values()):
        return Result(Status.SKIPPED, "The checkout was edited before the agent started.", again=True)
    return None


def _why_needless(watch: Watch, incident: Incident, bench: Bench, leash: Leash) -> Result | None:
    """A copy that does not show the failure is unfaithful, or the failure has gone. Only the checkout can say which."""
    if bench.reproduced is False and any(_passes(watch, leash) for _ in range(SECOND_LOOKS)):
        return Result(
            Status.SKIPPED, "The failure went away by itself before the agent started.", healthy=True
        )
    if bench.read_only and incident.diagnosed:
        return Result(Status.SKIPPED, f"It has had its one diagnosis. {bench.why_read_only}", diagnosis=True)
    return None


def _wake(watch: Watch, agent: Agent, job: Job, bench: Bench) -> Reply:
    choice, timeout = agent.choice, time_limit(watch.check, agent.profile)
    assert choice
    assert timeout
    watch.progress(f"{choice.label} is {'diagnosing' if bench.read_only else 'repairing'}")
    launch = Launch(
        prompt=bench.prompt,
        folder=bench.folder,
        root=bench.root,
        scratch=bench.scratch,
        env=watch.env,
        grant=bench.grant,
        hidden=bench.hidden,
        frozen=bench.frozen,
        read_only=bench.read_only,
        timeout=timeout,
        max_cost=run_cost(agent.profile),
        leash=job.leash,
        excerpt=job.evidence.excerpt,
        redact=watch.redact,
    )
    reply = run_agent(choice, launch)
    summary, cause = (
        excerpt_of(watch.redact(text), LONGEST_SUMMARY).strip() for text in (reply.summary, reply.cause)
    )
    return Reply(reply.ending, summary, cause, reply.cost, reply.tokens)


def _without_patch(reply: Reply, bench: Bench) -> Result:
    if reply.ending is Ending.UNAVAILABLE:
        return Result(Status.FAILED, f"Agent unavailable. {reply.cause}", reply, refund=not reply.billed)
    if not bench.read_only:
        return Result(Status.FAILED, f"{reply.cause} Not fixed: the agent changed nothing.".strip(), reply)
    if reply.summary and reply.ending in (Ending.FINISHED, Ending.LIMIT):
        return Result(Status.SUCCESS, f"Diagnosed, read-only. {bench.why_read_only}", reply, diagnosis=True)
    return Result(
        Status.FAILED,
        f"{reply.cause} The diagnosis found nothing. {bench.why_read_only}".strip(),
        reply,
        diagnosis=True,
    )


def _with_patch(
    db: Database, watch: Watch, job: Job, patch: Patch, result: Result, beat: Heartbeat
) -> Result:
    """Any patch is verified, however the run ended."""
    assert result.patch
    assert result.reply
    watch.progress("verifying the patch")
    verdict = verify(job, patch)
    state, reason = PatchState(verdict.state), watch.redact(verdict.reason)
    with db.transaction():
        _still_ours(heartbeats.holds(db, beat.id))
        patches.move(db, result.patch, PatchState.STALE, state, reason)
    result = result._replace(
        state=state, reason=f"{result.reply.cause} Patch {result.patch} is {state}. {reason}".strip()
    )
    if state is not PatchState.VERIFIED:
        return result
    result = result._replace(status=Status.SUCCESS)
    if watch.check.workspace == "in-place":
        return _applied(db, result, healthy=True)
    return _apply_if_unchanged(db, watch, patch, result, job.leash) if watch.check.apply == "auto" else result


def _apply_if_unchanged(db: Database, watch: Watch, patch: Patch, result: Result, leash: Leash) -> Result:
    leash.check()
    if standing(patch, watch.check.cwd) is not Standing.UNCHANGED:
        return result._replace(reason=f"{result.reason} It was not applied, as its files changed meanwhile.")
    try:
        apply(patch, watch.check.cwd, watch.home)
    except GateError as error:
        return result._replace(reason=f"{result.reason} It was not applied: {error}")
    result = _applied(db, result, healthy=False)
    if _passes(watch, leash):
        return result._replace(healthy=True)
    return result._replace(status=Status.FAILED, reason=f"{result.reason} But the checkout still fails.")


def _applied(db: Database, result: Result, *, healthy: bool) -> Result:
    assert result.patch
    patches.move(
        db,
        result.patch,
        PatchState.VERIFIED,
        PatchState.APPLIED,
        "It was verified and applied.",
        in_tree=True,
    )
    return result._replace(
        state=PatchState.APPLIED, reason=f"{result.reason} It is in the checkout.", healthy=healthy
    )


def _passes(watch: Watch, leash: Leash) -> bool:
    return not probe(
        watch.check, cwd=watch.check.cwd, env=watch.env, redact=watch.redact, leash=leash
    ).evidence


def _still_ours(held: object) -> None:
    if not held:
        raise Interrupted(LOST)
