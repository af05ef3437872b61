"""Gathers what the decision to wake depends on. Nothing here runs for a passing tick."""

import os
import time
from typing import NamedTuple

from gate.agents.choose import Choice, choose
from gate.checks import store
from gate.checks.agentsfile import load_profiles
from gate.checks.profiles import Profile, profile_for
from gate.errors import GateError
from gate.evidence.record import Evidence
from gate.ledger import budget, checks, patches, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, Incident, PatchState, Proposal
from gate.policy.agent import time_limit
from gate.policy.repeats import IN_CODE
from gate.policy.wake import Facts
from gate.steps.context import Visit
from gate.steps.observe import Observation
from gate.system import tree
from gate.system.locks import try_lock
from gate.system.process import Leash
from gate.watch import Watch

UPSTREAM_PATIENCE = 120


class Agent(NamedTuple):
    profile: Profile  # Whose limits it spends from.
    choice: Choice | None  # What is launched. None means that gate only watches.

    @property
    def launcher(self) -> str:
        """Outages are kept by this: one CLI being logged out says nothing of another."""
        target = self.choice and (self.choice.use, self.choice.command, self.choice.base_url)
        return f"{self.profile.name}:{store.digest_of(ascii(target).encode())[:12]}"


def agent_for(watch: Watch) -> Agent:
    """Raises GateError if the check cannot have the agent that it names."""
    check = watch.check
    profile = profile_for(check, load_profiles(watch.home))
    choice = choose(check, profile, watch.env, watch.saved.detected)
    if choice and not profile.covers(check):
        raise GateError(
            f"{check.name} is outside the scope of agent {profile.name}. See `checks` and `folders` in agents.yaml."
        )
    if choice and not time_limit(check, profile):
        raise GateError("an agent needs a time limit. Set --agent-timeout, or `timeout` in agents.yaml.")
    return Agent(profile, choice)


def gather(visit: Visit, seen: Observation) -> tuple[Facts, Agent]:
    db, watch, causes, incident = visit.db, visit.watch, visit.causes, visit.incident
    assert seen.evidence
    in_code = seen.evidence.kind in IN_CODE
    try:
        agent, problem = agent_for(watch), None
    except GateError as error:
        agent, problem = Agent(Profile(), None), watch.redact(str(error))
    facts = Facts(
        causes=causes,
        has_agent=agent.choice is not None,
        misconfigured=problem,
        accepted=any(agent.profile.accepts(cause.trigger) for cause in causes),
        hold=checks.get(db, watch.name).hold,
        waiting=incident and _still_waiting(db, watch, incident, seen.evidence),
        blockers=tuple(name for name in watch.check.after if _is_failing(db, watch, name, visit.leash)),
        operation=tree.operation(watch.check.cwd) if in_code else None,
        edit=(watch.redact(seen.edit[0]), seen.edit[1]) if seen.edit and in_code else None,
        outage=budget.outage(db, agent.launcher),
        blind=seen.memory.blind,
        missing_secrets=seen.evidence.rule == "missing-secret",
    )
    return facts, agent


def _still_waiting(db: Database, watch: Watch, incident: Incident, evidence: Evidence) -> Proposal | None:
    """A patch holds wakes back only while it still applies and its failure remains."""
    if not (proposal := patches.waiting(db, incident.id) or patches.applied_elsewhere(db, incident.id)):
        return None
    from gate.repair.apply import Standing, standing
    from gate.repair.patch import Patch

    fit = standing(Patch.load(patches.body(db, proposal.id)), watch.check.cwd)
    if proposal.in_tree:  # Applied on another host, it is on its way here.
        fits = fit in (Standing.UNCHANGED, Standing.MOVED)
        return proposal if fits and set(proposal.failures) & set(evidence.failures) else None
    if fit is Standing.PRESENT:
        patches.move(
            db,
            proposal.id,
            proposal.state,
            PatchState.APPLIED,
            "It is in the checkout, which still fails.",
            in_tree=True,
        )
    elif evidence.kind in IN_CODE and not set(proposal.failures) & set(evidence.failures):
        patches.move(
            db, proposal.id, proposal.state, PatchState.WITHDRAWN, "The failure that it was made for has gone."
        )
    elif fit is Standing.STALE:
        patches.move(
            db, proposal.id, proposal.state, PatchState.STALE, "Its files have changed, and it no longer applies."
        )
    else:
        return proposal
    return None


def _is_failing(db: Database, watch: Watch, name: str, leash: Leash) -> bool:
    """A check that was healthy at its last tick is probed now: it may have broken since, and be the cause."""
    deadline = time.monotonic() + UPSTREAM_PATIENCE
    while (standing := checks.find(db, name)) and not standing.off:
        if standing.streak < 0:
            return True
        saved = store.find(watch.home, name)
        if not saved or saved.distrust() or time.monotonic() > deadline:
            break
        upstream = Watch(watch.home, saved, {**os.environ, **watch.secrets})
        with try_lock(upstream.lock) as lock:
            if lock is not None:
                return not upstream.missing and _fails_now(db, upstream, leash._replace(locks=(*leash.locks, lock)))
        leash.sleep(0.1)
    return False


def _fails_now(db: Database, upstream: Watch, leash: Leash) -> bool:
    if failed := upstream.probe(leash).evidence:
        wakeups.add(db, upstream.name, Cause.TIMER, time.time())
    return bool(failed)
