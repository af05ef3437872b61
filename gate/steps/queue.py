"""An agent's queue: whether it may start, which item it claims, and the record of those that must wait."""

import time
from collections.abc import Callable
from contextlib import suppress

from gate.checks.agentsfile import load_profiles
from gate.checks.options import Check
from gate.errors import GateError
from gate.ledger import budget, checks, counts, heartbeats, incidents, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Incident, Tick
from gate.policy import agent as policy
from gate.policy import timing
from gate.policy.repeats import IN_CODE
from gate.policy.wake import Decision, is_eager
from gate.steps import recovery
from gate.steps.context import Run
from gate.steps.facts import Agent, agent_for
from gate.steps.incident import leave_asleep
from gate.steps.lease import lease_seconds
from gate.system import tree
from gate.watch import Watch

FRESH = 5  # Seconds for which a tick's view of the owner's edits is trusted.
BEHIND = Decision(Asleep.BUSY, "Another run went first. This is queued.")


def items(db: Database, agent: str, find: Callable[[str], Watch | None]) -> list[tuple[Incident, Watch]]:
    queued = sorted(incidents.queued(db, agent), key=policy.place_in_queue)
    return [(incident, watch) for incident in queued if (watch := find(incident.check))]


def why_not_start(db: Database, agent: str) -> Decision | None:
    now = time.time()
    if not (profile := load_profiles(db.home).get(agent)):
        return Decision(Asleep.MISCONFIGURED, f"Agent {agent} is no longer in agents.yaml.")
    busy_with = next((run.check for run in recovery.live_runs(db, now) if run.agent == agent), None)
    spent = budget.spent(db, agent, budget.day(db, profile, now))
    return policy.why_not_start(profile, spent, now, stopped=budget.is_stopped(db, agent), busy_with=busy_with)


def claim(db: Database, watch: Watch, incident: Incident) -> Run | None:
    """For the holder of the check's lock. None if the item is no longer good, or another run got it first."""
    tick = ticks.get(db, incident.queued or 0)
    agent = tick and _agent_if_current(db, watch, incident, tick)
    if not (tick and agent and agent.choice):
        return None
    _let_burst_pass(db, tick)
    now = time.time()
    terms = policy.terms(agent.profile, now, reports_cost=agent.choice.reports_cost)
    terms, asked = terms._replace(day=budget.day(db, agent.profile, now)), time.monotonic()
    beat = heartbeats.claim(db, incident, tick, terms, watch.check.max_runs, lease_seconds(), now)
    return Run(db, watch, beat, agent, incident, asked) if beat else None


def pass_over(db: Database, waiting: list[tuple[Incident, Watch]], why: Decision) -> None:
    """Each tick that asked for a run and is still waiting gets a skipped record. Its item keeps its place."""
    now = time.time()
    for name in (item.check for item, _ in waiting if not item.asleep):  # The rest have had theirs.
        with db.transaction():
            incident = incidents.current(db, name) if checks.lock(db, name) else None
            tick = incident and ticks.get(db, incident.queued or 0)
            if incident and tick and not ticks.is_answered(db, tick.id):
                heartbeats.refuse(db, tick, incident.agent or "", why.reason, now)
                counts.add(db, name, f"asleep:{why.asleep}")
                leave_asleep(db, incident, why, incident.evidence.reason, now, keep_place=True)


def _agent_if_current(db: Database, watch: Watch, incident: Incident, tick: Tick) -> Agent | None:
    """An item may have waited long in the queue. If what its tick saw no longer holds, it needs a new tick."""
    moved = incident.evidence.kind in IN_CODE and _has_moved_on(watch.check, tick)
    with suppress(GateError):  # The new tick says what is wrong.
        agent = agent_for(watch)
        if agent.choice and agent.profile.name == incident.agent and not moved and not watch.saved.distrust():
            return agent
    with db.transaction():
        checks.lock(db, watch.name)
        incidents.put_to_sleep(db, incident.id, Asleep.EDITING if moved else None)
        wakeups.add(db, watch.name, Cause.TIMER, time.time())
    return None


def _has_moved_on(check: Check, tick: Tick) -> bool:
    now, seen = time.time(), tick.finished or tick.started
    if now - seen <= FRESH:
        return False
    waits = check.settle and not is_eager([tick.cause])
    return bool(tree.operation(check.cwd) or (waits and tree.changed_between(check.cwd, seen, now)))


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
