"""The work of one heartbeat: copy → evidence → agent → verify."""

import time
from dataclasses import replace

from gate.agents.record import Ending, Launch, Reply
from gate.agents.run import run as run_agent
from gate.evidence.excerpt import excerpt_of
from gate.ledger import checks, heartbeats
from gate.ledger.records import Status
from gate.policy.agent import run_cost, time_limit
from gate.policy.wake import is_eager
from gate.repair.attempt import Bench, prepare
from gate.repair.job import Busy, Job
from gate.steps.context import Run
from gate.steps.job import context_for, job_for
from gate.steps.lease import still_ours
from gate.steps.result import Result
from gate.steps.verdict import judge
from gate.system import tree
from gate.system.process import Leash

LONGEST_SUMMARY = 4000
SECOND_LOOKS = 3


def attempt(run: Run, leash: Leash) -> Result:
    db, watch, number = run.db, run.watch, run.beat.id
    watch.progress("preparing the workspace")
    job = job_for(db, watch, run.incident, leash)
    job, copied = replace(job, context=context_for(watch, leash), purpose=run.agent.profile.purpose), time.time()
    try:
        with prepare(job) as bench:
            if needless := _why_overtaken(run, job, copied) or _why_needless(run, bench):
                return needless
            leash.check()
            still_ours(heartbeats.launch(db, number, job.evidence, bench.prompt))
            reply = _wake(run, bench)
            still_ours(heartbeats.report(db, number, reply.summary, reply.cost, reply.tokens))
            patch = None if bench.read_only else bench.patch()
    except Busy as why:
        return Result(Status.SKIPPED, str(why), again=True)
    return judge(run, job, patch, reply) if patch else _without_patch(reply, bench)


def _why_overtaken(run: Run, job: Job, copied: float) -> Result | None:
    """Probing the copy takes as long as the tests do, and the owner may have gone back to work meanwhile."""
    check = job.check
    waits = check.settle and check.workspace == "copy" and not (job.diagnose or is_eager([run.beat.cause]))
    if waits and any(copied < moment <= time.time() for moment in tree.edits(check.cwd).values()):
        return Result(Status.SKIPPED, "The checkout was edited before the agent started.", again=True)
    return None


def _why_needless(run: Run, bench: Bench) -> Result | None:
    """A copy that does not show the failure is unfaithful, or the failure has gone. Only the checkout can say which."""
    if bench.reproduced is False:
        for _ in range(SECOND_LOOKS):
            if not (seen := run.watch.probe(bench.leash).evidence):
                return Result(Status.SKIPPED, "The failure went away by itself before the agent started.", healthy=True)
        memory = checks.get(run.db, run.watch.name).memory
        is_another = seen and not set(seen.failures) & set(run.incident.evidence.failures)
        if is_another and tree.written_between(run.watch.check.cwd, memory.began or 0, time.time(), memory.by_probe):
            return Result(Status.SKIPPED, "An edit changed the failure before the agent started.", again=True)
    if bench.read_only and run.incident.diagnosed:
        return Result(Status.SKIPPED, f"It has had its one diagnosis. {bench.why_read_only}", diagnosis=True)
    return None


def _wake(run: Run, bench: Bench) -> Reply:
    watch, (profile, choice) = run.watch, run.agent
    timeout = time_limit(watch.check, profile)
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
        max_cost=run_cost(profile),
        leash=bench.leash,
        excerpt=bench.excerpt,
        redact=watch.redact,
    )
    reply = run_agent(choice, launch)
    summary, cause = (excerpt_of(watch.redact(text), LONGEST_SUMMARY).strip() for text in (reply.summary, reply.cause))
    return replace(reply, summary=summary, cause=cause)


def _without_patch(reply: Reply, bench: Bench) -> Result:
    failed = Result(Status.FAILED, reply.cause, reply)
    if reply.ending is Ending.UNAVAILABLE:
        return failed._replace(reason=f"Agent unavailable. {reply.cause}", refund=not reply.billed)
    if not bench.read_only:
        return failed.saying(" ".join(("Not fixed: the agent made no patch.", *bench.left_out[:2])))
    if reply.summary and reply.ending in (Ending.FINISHED, Ending.LIMIT):
        return Result(Status.SUCCESS, f"Diagnosed, read-only. {bench.why_read_only}", reply, diagnosis=True)
    return failed._replace(diagnosis=True).saying(f"The diagnosis found nothing. {bench.why_read_only}")
