"""Decides which agent a check may wake. It reads variables and files, and starts no process."""

import os
import shutil
from collections.abc import Collection
from functools import partial

from gate.agents.adapter import Env, cli
from gate.agents.record import Choice
from gate.checks.options import Check
from gate.checks.profiles import CLIS, Profile


def installed(use: str, env: Env) -> str | None:
    return shutil.which(use, path=env.get("PATH", os.defpath))


def detect(env: Env, withhold: Collection[str] = ()) -> str | None:
    """The first CLI that is installed and logged in."""
    ready = (use for use in CLIS if installed(use, env) and cli(use).find_login(env, withhold, "").words)
    return next(ready, None)


def choose(check: Check, profile: Profile, env: Env, detected: str | None) -> Choice | None:
    """None means that gate only watches. `detected` is what `auto` stood for when the check was set up."""
    named = check.agent
    if named == "none":
        return None
    withhold = (*profile.withhold, *check.withhold)
    choice = partial(Choice, max_turns=profile.max_turns, withhold=withhold)
    # A name such as `claude` overrules the default profile, which then only lends its limits.
    overruled = named in CLIS and profile.name.lower() != named
    if command := check.agent_cmd or (None if overruled else profile.command):
        passed = " and ".join(name for name in check.pass_env if name not in withhold)
        credential = f"its own login, and {passed}" if passed else "its own login, and none of your variables"
        return choice(use="command", label="The agent command", credential=credential, command=command)
    use = named if overruled or (named in CLIS and profile.use == "auto") else profile.use
    model = check.model or (profile.model if profile.use in ("auto", use) else None) or ""
    if use == "model":
        key, url = profile.key_env or "", profile.base_url or ""
        credential = f"{key} (billed to the API)" if key else "no key"
        label = f"The model {model}"
        return choice(use=use, label=label, credential=credential, model=model, base_url=url, key_env=key)
    if not (found := detected if use == "auto" else use):
        return None
    adapter = cli(found)
    login = adapter.find_login(env, withhold, model)
    credential = login.words or "no login that gate can find"
    return choice(use=found, label=adapter.label, credential=credential, model=model, reports_cost=adapter.reports_cost)
