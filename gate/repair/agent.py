"""The agent that a check may wake, the one that reviews its patches, and whose limits each spends from."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gate import GateError
from gate.agents.choose import choose
from gate.agents.record import Choice
from gate.checks.profiles import Profile, load_profiles, profile_for
from gate.repair.limits import time_limit
from gate.system import sandbox
from gate.system.digest import digest_of
from gate.workspace.loaded import LoadedCheck

HOST = Choice(use="host", label="The host's own agent", credential="")  # For `gate precheck`. gate launches nothing.


class Agent(NamedTuple):
    profile: Profile  # Whose limits it spends from.
    choice: Choice | None  # What is launched. None means that gate only watches.

    @property
    def launcher(self) -> str:
        """Names what is launched, for the record of its refusals: one CLI may be logged out, and another not."""
        target = self.choice and (self.choice.use, self.choice.command, self.choice.base_url)
        return f"{self.profile.name}:{digest_of(ascii(target).encode())[:12]}"


def agent_for(loaded: LoadedCheck) -> Agent:
    """Raises GateError if the check cannot have the agent that it names."""
    check = loaded.check
    profile = profile_for(check, load_profiles(loaded.home))
    choice = HOST if loaded.precheck else choose(check, profile, loaded.env, loaded.saved.detected)
    if choice and not profile.covers(replace(check, cwd=loaded.owners.folder)):
        advice = "See `checks` and `folders` in agents.yaml."
        raise GateError(f"{check.name} is outside the scope of agent {profile.name}. {advice}")
    if choice and not time_limit(check, profile):
        raise GateError("an agent needs a time limit. Set --agent-timeout, or `timeout` in agents.yaml.")
    if choice and choice is not HOST and check.max_runs and (refusal := sandbox.refusal(loaded.home)):
        raise GateError(refusal)
    return Agent(profile, choice)


def reviewer_for(loaded: LoadedCheck) -> Agent | None:
    """None if no second opinion is wanted. Raises GateError if the reviewer that is named may not give one."""
    check, named = loaded.check, loaded.check.reviewer
    if named == "none":
        return None
    if named == "auto" or check.reviewer_cmd:  # Under the limits of the check's own agent.
        profile = profile_for(check, load_profiles(loaded.home))
        if check.reviewer_cmd:
            choice = choose(replace(check, agent="auto", agent_cmd=check.reviewer_cmd), profile, loaded.env, None)
            return Agent(profile, choice and replace(choice, label="The reviewer command"))
        choice = choose(check, profile, loaded.env, loaded.saved.detected)
        # A shell line that was written to repair may do anything with another prompt.
        return Agent(profile, choice) if choice and choice.use != "command" else None
    model = check.model if named == check.agent else None  # The check's --model is for its own agent.
    check = replace(check, agent=named, agent_cmd=None, model=model, cwd=loaded.owners.folder)
    profile = profile_for(check, load_profiles(loaded.home))
    choice = choose(check, profile, loaded.env, loaded.saved.detected)
    if not (choice and profile.enabled and profile.covers(check)):
        raise GateError(f"agent {named} names no CLI, is switched off, or may not see {check.name}. See agents.yaml.")
    return Agent(profile, choice)


def unreviewed_warning(loaded: LoadedCheck) -> str:
    """For set-up: a line to show if an agent's patches would be applied with no one having read them."""
    with suppress(GateError):  # No patch is applied automatically then.
        if loaded.check.apply == "auto" and agent_for(loaded).choice and not reviewer_for(loaded):
            return "Patches are applied with no review, so a fake fix that passes the probe can go in. Give --reviewer."
    return ""
