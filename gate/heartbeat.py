"""One agent run on one item of work.

on? budget? no other run? time limit? → claim wakeups → pick and claim one item → reserve the budget
→ copy → evidence → agent → verify → finalize
"""

import time
from collections.abc import Callable

from gate.checks.agentsfile import load_profiles
from gate.errors import GateError
from gate.ledger import budget, checks, counts, heartbeats, incidents, ticks, wakeups
from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Asleep, Cause, Heartbeat, Incident, Status, Tick
from gate.policy import agent as policy
from gate.policy import timing
from gate.policy.repeats import IN_CODE
from gate.policy.wake import Decision, is_eager
from gate.steps import recovery
from gate.steps.attempt import Result, attempt
from gate.steps.facts import Agent, agent_for
from gate.steps.finalize import finalize
from gate.steps.incident import leave_asleep
from gate.steps.lease import lease_seconds, renewing
from gate.system import signals, tree
from gate.system.locks import try_lock
from gate.system.log import describe, log_failure
from gate.system.process import Interrupted
from gate.watch import Watch

FRESH = 5  # Seconds for which a tick's view of the owner's edits is trusted.


def heartbeat(db: Database, agent: str, find: Callable[[str], Watch | None]) -> Heartbeat | None:
    """None if no run started. `find` gives the checks that this process may work on, and None for the rest."""
    queue = sorted(incidents.queued(db, agent), key=policy.place_in_queue)
    items = [(incident, watch) for incident in queue if (watch := find(incident.check))]
    if not items or signals.caught():
        return None
    refusal, beat = _why_not_start(db, agent), None
    for incident, watch in () if refusal else items:
        with try_lock(watch.lock) as lock:
            if lock is not None and (beat := _work_on(db, watch, incident, lock)):
                break
    behind = Decision(Asleep.BUSY, "Another run went first. This is queued.")
    _pass_over(db, [each for each, _ in items], refusal or (not beat and _why_not_start(db, agent)) or behind)
    return beat


def _why_not_start(db: Database, agent: str) -> Decision | None:
    now = time.time()
    if not (profile := load_profiles(db.home).get(agent)):
        return Decision(Asleep.MISCONFIGURED, f"Agent {agent} is no longer in agents.yaml.")
    busy_with = next((run.check for run in recovery.live_runs(db, now) if run.agent == agent), None)
    spent = budget.spent(db, agent, budget.day(db, profile, now))
    return policy.why_not_start(
        profile, spent, now, stopped=budget.is_stopped(db, agent), busy_with=busy_with
    )


def _work_on(db: Database, watch: Watch, incident: Incident, lock: int) -> Heartbeat | None:
    tick = ticks.get(db, incident.queued or 0)
    agent = tick and _agent_if_current(db, watch, incident, tick)
    if not (tick and agent and agent.choice):
        return None
    _let_burst_pass(db, tick)
    now = time.time()
    terms = policy.terms(agent.profile, now, reports_cost=agent.choice.reports_cost)
    terms, asked = terms._replace(day=budget.day(db, agent.profile, now)), time.monotonic()
    if not (beat := heartbeats.claim(db, incident, tick, terms, watch.check.max_runs, lease_seconds(), now)):
        return None
    try:
        with renewing(db, beat, lock, asked) as leash:
            result = attempt(db, watch, agent, incident, beat, leash)
    except (Interrupted, Unreachable) as why:
        result = Result(Status.FAILED, str(why), interrupted=True)
    except Exception as error:  # noqa: BLE001  # Whatever went wrong, the run is finalized.
        log_failure(watch.home, f"run {beat.id} of {watch.name}", error)
        result = Result(
            Status.FAILED, watch.redact(f"gate could not finish the run: {describe(error)}"), fault=True
        )
    return finalize(db, watch, agent, incident, beat, result)


def _agent_if_current(db: Database, watch: Watch, incident: Incident, tick: Tick) -> Agent | None:
    """An item may have waited long in the queue. If what its tick saw no longer holds, it needs a new tick."""
    check, now, seen = watch.check, time.time(), tick.finished or tick.started
    try:
        agent = agent_for(watch)
    except GateError:
        agent = None
    moved = (
        incident.evidence.kind in IN_CODE
        and now - seen > FRESH
        and (
            tree.operation(check.cwd)
            or (check.settle and not is_eager([tick.cause]) and tree.changed_between(check.cwd, seen, now))
        )
    )
    if (
        agent
        and agent.choice
        and agent.profile.name == incident.agent
        and not moved
        and not watch.saved.distrust()
    ):
        return agent
    with db.transaction():
        checks.lock(db, watch.name)
        incidents.put_to_sleep(db, incident.id, Asleep.EDITING if moved else None)
        wakeups.add(db, watch.name, Cause.TIMER, now)
    return None


def _let_burst_pass(db: Database, tick: Tick) -> None:
    """Wakeups that come in a burst are one run."""
    oldest = newest = tick.started
    deadline = time.monotonic() + timing.LONGEST_WAIT  # The tick's clock may have been ahead of this one.
    while (
        tick.cause in (Cause.PERSON, Cause.EVENT)
        and time.monotonic() < deadline
        and (left := timing.burst_ends(oldest, newest) - time.time()) > 0
    ):
        time.sleep(min(left, timing.QUIET))
        if pending := wakeups.waiting_for(db, tick.check, time.time()):
            newest = pending.newest


def _pass_over(db: Database, items: list[Incident], why: Decision) -> None:
    """Each tick that asked for a run and is still waiting gets a skipped record. Its item keeps its place."""
    now = time.time()
    for item in (each for each in items if not each.asleep):  # The rest have had theirs.
        with db.transaction():
            incident = checks.lock(db, item.check) and incidents.current(db, item.check)
            if (
                incident
                and incident.queued
                and (tick := ticks.get(db, incident.queued))
                and not ticks.is_answered(db, tick.id)
            ):
                heartbeats.refuse(db, tick, incident.agent or "", why.reason, now)
                counts.add(db, item.check, f"asleep:{why.asleep}")
                leave_asleep(db, incident, why, incident.evidence.reason, now, keep_place=True)
