"""Runs one agent, confined and within its limits."""

import re
from collections.abc import Sequence
from pathlib import Path

from gate import GateError
from gate.agents import command, model
from gate.agents.adapter import Env, Invocation, cli, home
from gate.agents.choose import installed
from gate.agents.environment import ordinary
from gate.agents.record import Choice, Ending, Job, Launch, Reply
from gate.system import process
from gate.system.waiting import Interrupted
from gate.workspace.boundary import AGENT, Confinement


def run(choice: Choice, launch: Launch) -> Reply:
    """Raises `Interrupted` if it is cancelled. Every other ending is a reply."""
    loaded = launch.space.loaded
    try:
        if choice.use == "model":
            return model.run(choice, launch)
        if choice.use == "command":
            logins = launch.space.boundary.logins_for(choice.command)
            confined = _confined(launch, command.settings(loaded.env), logins, choice.command)
            return _follow(command.invoke(choice, launch), confined)
        if not installed(choice.use, loaded.env):
            option = "--reviewer" if launch.job is Job.REVIEW else "--agent"
            raise GateError(f"{choice.use} was not found on the check's PATH. Install it, or choose another {option}.")
        adapter = cli(choice.use)
        login = adapter.find_login(loaded.env, choice.withhold, choice.model)
        if login.problem:
            raise GateError(login.problem)
        confined = _confined(launch, login.variables, login.files, choice.use)
        return _follow(adapter.invoke(choice, launch._replace(sandbox_rules=confined.rules), login), confined)
    except GateError as error:
        return Reply(Ending.UNAVAILABLE, cause=loaded.redact(f"{choice.label} could not start: {error}"))


def _confined(launch: Launch, variables: Env, logins: Sequence[Path], line: str) -> Confinement:
    loaded = launch.space.loaded
    env = {**ordinary(loaded.env), **variables, **launch.extra_env}
    # A login may be in the macOS keychain, or in a desktop's keyring, which is asked over the session's bus.
    bus = re.findall(r"unix:path=([^,;]+)", variables.get("DBUS_SESSION_BUS_ADDRESS", ""))
    logins = [*logins, home(loaded.env) / "Library/Keychains", *map(Path, bus)]
    return launch.space.boundary.confine(AGENT, env, network=loaded.check.network, logins=logins, line=line)


def _follow(invocation: Invocation, confined: Confinement) -> Reply:
    transcript = invocation.transcript
    choice, launch, cancel = transcript.choice, transcript.launch, transcript.launch.space.cancel
    env = {**confined.env, **invocation.env}
    prefix = [] if invocation.confines_itself else confined.prefix
    try:
        ran = process.run(
            [*prefix, *invocation.argv],
            cwd=launch.folder,
            env={name: value for name, value in env.items() if name not in choice.withhold},
            timeout=launch.timeout,
            # Limits are checked by the cancel token, because an agent can spend without printing anything.
            cancel=cancel._replace(reason_to_stop=lambda: cancel.reason_to_stop() or transcript.overrun()),
            stdin=launch.prompt,
            enough=transcript.feed,
            yields=launch.space.loaded.yields,
        )
    except Interrupted as reason:
        if str(reason) != transcript.limit:
            raise
        ran = None
    return transcript.reply(ran)
