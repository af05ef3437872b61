"""An agent's queue: whether it may start, which item it claims, and the record of those that must wait."""

import time
from collections.abc import Callable
from contextlib import suppress

from gate import GateError
from gate.checks.profiles import load_profiles
from gate.evidence.record import IN_CODE
from gate.incidents.decision import Decision
from gate.incidents.life import leave_asleep
from gate.ledger import budget, checks, counts, heartbeats, incidents, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, Incident, SkipReason, Tick
from gate.repair import limits
from gate.repair.agent import Agent, agent_for
from gate.repair.context import Run
from gate.repair.lease import lease_seconds
from gate.system.waiting import wait_for
from gate.workspace import tracker
from gate.workspace.loaded import LoadedCheck

FRESH = 5  # Seconds for which a tick's view of the owner's edits is trusted.
BEHIND = Decision(SkipReason.BUSY, "Another run went first. This is queued.")


def items(db: Database, agent: str, find: Callable[[str], LoadedCheck | None]) -> list[tuple[Incident, LoadedCheck]]:
    """The agent's queue, in order, less the checks that `find` does not give."""
    queued = sorted(incidents.queued(db, agent), key=limits.place_in_queue)
    return [(incident, loaded) for incident in queued if (loaded := find(incident.check))]


def why_not_start(db: Database, agent: str) -> Decision | None:
    now = time.time()
    if not (profile := load_profiles(db.home).get(agent)):
        return Decision(SkipReason.MISCONFIGURED, f"Agent {agent} is no longer in agents.yaml.")
    busy_with = next((run.check for run in heartbeats.running(db) if run.agent == agent), None)
    spent = budget.spent_today(db, profile, now)
    return limits.why_not_start(profile, spent, now, stopped=budget.is_stopped(db, agent), busy_with=busy_with)


def claim(db: Database, loaded: LoadedCheck, incident: Incident) -> Run | None:
    """For the holder of the check's lock. None if the item is no longer good, or another run got it first."""
    tick = ticks.get(db, incident.queued or 0)
    agent = tick and _agent_if_current(db, loaded, incident, tick)
    if not (tick and agent and agent.choice):
        return None
    _let_burst_pass(db, tick)
    now, profile = time.time(), agent.profile
    most = limits.run_cost(profile)
    day = budget.today(db, profile, now)
    presumed = most if agent.choice.reports_cost else 0  # An agent that names no price is charged for its tokens.
    terms = budget.Terms(profile.name, day, profile.runs_per_day, profile.cost_per_day, most, presumed)
    asked = time.monotonic()
    beat = heartbeats.claim(db, incident, tick, terms, loaded.check.max_runs, lease_seconds(), now)
    return Run(db, loaded, beat, agent, incident, asked) if beat else None


def pass_over(db: Database, waiting: list[Incident], why: Decision) -> None:
    """Each tick that asked for a run and is still waiting gets a skipped record. Its item keeps its place."""
    now = time.time()
    for name in (item.check for item in waiting if not item.asleep):  # A sleeping item has its record already.
        with checks.locked(db, name) as exists:
            incident = incidents.current(db, name) if exists else None
            tick = incident and ticks.get(db, incident.queued or 0)
            if incident and tick and not ticks.has_heartbeat(db, tick.id):
                heartbeats.refuse(db, tick, incident.agent or "", why.reason, now)
                counts.add(db, name, f"asleep:{why.asleep}")
                leave_asleep(db, incident, why, incident.evidence.reason, now, keep_place=True)


def _agent_if_current(db: Database, loaded: LoadedCheck, incident: Incident, tick: Tick) -> Agent | None:
    """An item may have waited long in the queue. If what its tick saw no longer holds, it needs a new tick."""
    moved = incident.evidence.kind in IN_CODE and _has_moved_on(loaded, tick)
    with suppress(GateError):  # The new tick says what is wrong.
        agent = agent_for(loaded)
        if agent.choice and agent.profile.name == incident.agent and not moved:
            return agent
    with checks.locked(db, loaded.name):
        incidents.put_to_sleep(db, incident.id, SkipReason.EDITING if moved else None)
        wakeups.add(db, loaded.name, Cause.TIMER, time.time())
    return None


def _has_moved_on(loaded: LoadedCheck, tick: Tick) -> bool:
    now, seen = time.time(), tick.finished or tick.started
    if now - seen <= FRESH:
        return False
    tree = tick.revision and tracker.current(loaded)
    return bool(loaded.checkout.operation() or (tree and tree.revision != tick.revision))


def _let_burst_pass(db: Database, tick: Tick) -> None:
    """Wakeups that come in a burst are one run."""

    def has_passed() -> bool:
        pending = wakeups.waiting_for(db, tick.check, time.time())
        burst = wakeups.Pending(tick.check, tick.started, pending.newest if pending else tick.started, wanted=True)
        return burst.burst_ends <= time.time()

    if tick.cause in (Cause.PERSON, Cause.EVENT):
        wait_for(has_passed, wakeups.LONGEST_BURST, pause=0.1)
