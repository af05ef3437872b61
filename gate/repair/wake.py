"""Gathers what the agent is to be told and launches it, unless a last look shows that there is no need."""

import time
from dataclasses import replace

from gate.agents.record import Job, Launch, Reply
from gate.agents.run import run as run_agent
from gate.checks.options import shell
from gate.evidence.excerpt import excerpt_of
from gate.incidents import notices
from gate.ledger import checks, heartbeats, outbox, ticks, troubles
from gate.ledger.troubles import Topic
from gate.repair import sharing
from gate.repair.context import Run
from gate.repair.lease import still_ours
from gate.repair.limits import run_cost, time_limit
from gate.repair.outcome import End, RunOutcome
from gate.repair.prepare import AgentWorkspace
from gate.repair.prompt import compose
from gate.system import git, process, sandbox
from gate.wording import moment, one_line, spoken
from gate.workspace import changes, tracker

LONGEST_SUMMARY = 4000
SECOND_LOOKS = 3  # Runs in the checkout, when a copy does not show the failure.
CONTEXT_BYTES, CONTEXT_TIMEOUT = 2400, 60  # The bytes are shared by all of a check's --context commands.
TICKS_TOLD, CHECKS_TOLD = 5, 10  # In the account of an outage.


def context_for(run: Run) -> str:
    """What the probe's output cannot tell the agent: what gate has seen, and the output of --context. Redacted."""
    loaded, commands = run.loaded, run.loaded.check.context
    seen = _remedies_tried(run) + (_course_of_outage(run) if run.is_outage else [])
    parts = [loaded.redact(line) for line in seen]
    for command in commands:
        ran = process.run(
            shell(command), cwd=loaded.owners.folder, env=loaded.env, timeout=CONTEXT_TIMEOUT, cancel=run.cancel
        )
        output = excerpt_of(loaded.redact(ran.output), CONTEXT_BYTES // len(commands))
        parts.append(f"$ {loaded.redact(command)}\n{output}")
    return "\n".join(parts)


def _remedies_tried(run: Run) -> list[str]:
    if not (remedy := troubles.by_check(run.db, Topic.REMEDY).get(run.loaded.name)):
        return []
    last = ticks.latest(run.db, run.loaded.name, probed=True)
    is_for_this_failure = remedy.since >= run.incident.opened or (last and remedy.detail in last.reason)
    return [one_line(remedy.detail, 700)] if is_for_this_failure else []


def _course_of_outage(run: Run) -> list[str]:
    db, name, opened = run.db, run.loaded.name, run.incident.opened
    recent = [each for each in ticks.history(db, name, 10 * TICKS_TOLD) if each.probes][:TICKS_TOLD]
    failing = [each.name for each in checks.every(db) if each.streak < 0 and not each.off and each.name != name]
    commit = git.ask(run.loaded.checkout.folder, "log", "-1", "--no-show-signature", "--format=%h, %cr: %s")
    return [
        f"The failure began at {moment(opened)}, {spoken(max(round(time.time() - opened), 0))} ago.",
        f"Other checks that are failing: {', '.join(failing[:CHECKS_TOLD]) or 'none'}.",
        *([f"The last commit: {one_line(run.loaded.redact(commit), 150)}"] if commit else []),
        "The last ticks, newest first:",
        *(f"  {moment(each.started)}, {each.outcome}: {one_line(each.line or each.reason, 90)}" for each in recent),
    ]


def why_needless(run: Run, place: AgentWorkspace, copied: float) -> RunOutcome | None:
    """Probing the copy takes as long as the tests do, and the owner may have gone back to work since `copied`."""
    loaded, check = run.loaded, run.loaded.check
    waits_for_quiet = check.settle and check.workspace == "copy" and not (run.is_outage or run.beat.cause.eager)
    if waits_for_quiet and any(copied < edited <= time.time() for edited in changes.edits(loaded.checkout).values()):
        return RunOutcome(End.POSTPONED, "The checkout was edited before the agent started.")
    # Either the copy lacks something, or the failure has gone. Only the checkout can say which.
    if place.reproduced is False:
        for _ in range(SECOND_LOOKS):
            if not (seen := loaded.probe(run.cancel).evidence):
                return RunOutcome(End.WENT_AWAY, "The failure went away by itself before the agent started.")
        is_another = seen and set(seen.failures).isdisjoint(run.evidence.failures)
        if is_another and (tree := tracker.current(loaded)) and tree.revision != run.incident.revision:
            return RunOutcome(End.POSTPONED, "An edit changed the failure before the agent started.")
        loaded.progress("finding what the probe lacks when it is confined")
        if needs := place.find_needs():
            return RunOutcome(End.LACKS_ACCESS, needs)
    if place.why_read_only and run.incident.diagnosed:
        return RunOutcome(End.ALREADY_DIAGNOSED, f"It has had its one diagnosis. {place.why_read_only}")
    return None


def launch(run: Run, place: AgentWorkspace, context: str) -> Reply:
    """The attempt is on disk before the agent starts, and its cost as soon as it ends."""
    db, loaded = run.db, run.loaded
    profile, choice = run.agent
    timeout = time_limit(loaded.check, profile)
    assert choice
    assert timeout
    evidence = place.with_relative_paths(run.evidence)
    prompt = compose(
        loaded,
        evidence,
        purpose=profile.purpose,
        context=context,
        earlier=heartbeats.attempts(db, run.incident),
        culprit=run.incident.culprit,
        changed=() if run.incident.culprit else place.recently_changed(),
        others=[
            (other.redact(other.check.command), place.with_relative_paths(failure).excerpt)
            for other, failure in run.siblings.failures()
        ],
        why_read_only=place.why_read_only,
    )
    job = Job.DIAGNOSE if place.why_read_only else Job.REPAIR
    _tell_if_sandbox_is_weaker(run)
    run.cancel.check()
    still_ours(heartbeats.launch(db, run.beat.id, run.evidence, prompt))
    if job is Job.REPAIR:
        sharing.lead(run)
    loaded.progress(f"{choice.label} is {'diagnosing' if place.why_read_only or run.is_outage else 'repairing'}")
    order = Launch(place.space, job, prompt, timeout, run_cost(profile), place.extra_env, evidence.excerpt)
    with place.attended():
        run.cancel.check()  # A process that has stalled past its lease since the launch may have been written off.
        reply = run_agent(choice, order)
    reply = replace(reply, summary=excerpt_of(reply.summary, LONGEST_SUMMARY).strip())
    still_ours(heartbeats.report(db, run.beat.id, reply.summary, reply.cost, reply.tokens))
    run.charge_if_unpriced(choice, reply)
    return reply


def _tell_if_sandbox_is_weaker(run: Run) -> None:
    """As when a system's upgrade forbids namespaces. Landlock still guards the owner's files, so the run goes on."""
    if sandbox.first_enforcement(run.loaded.home) == sandbox.NAMESPACE and (holes := sandbox.left_open()):
        what = f"Namespaces worked when gate was set up, and no longer do. {holes}"
        advice = "Repairs go on. To close that again, let gate's user make user namespaces."
        notice = notices.about_check(run.loaded.name, "sandbox", "has a weaker sandbox", what, advice, again="")
        with run.db.transaction():
            outbox.post(run.db, notice, time.time())


def hand_over(run: Run) -> RunOutcome:
    """For `gate precheck`. The wake counts as an attempt, and waits in the ledger until the host collects it."""
    still_ours(heartbeats.launch(run.db, run.beat.id, run.evidence, prompt=""))
    heartbeats.hand_over(run.db, run.beat.id)
    return RunOutcome(End.HANDED_OVER, "It was handed to the agent of the host that calls `gate precheck`.")
