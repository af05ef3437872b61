"""`gate hook`."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import click

from gate import GateError
from gate.cli import example, json_option, screen
from gate.cli.ledger import home_to_change, open_ledger
from gate.redact.clean import plain
from gate.system.home import find_home

LARGEST_EVENT = 16 << 20  # Bytes. An event holds the agent's last message.

hosts_argument = click.argument(
    "hosts", nargs=-1, required=True, type=click.Choice(["git", "claude", "codex"], case_sensitive=False)
)


@click.group(epilog=example("gate hook install git"))
def hook() -> None:
    """Run the checks after each commit, or when your own agent is about to stop."""


@hook.command(epilog=example("gate hook install git claude"))
@hosts_argument
@json_option
def install(hosts: tuple[str, ...], *, as_json: bool) -> None:
    """Add gate's hooks to this checkout, and keep those that are there."""
    from gate.commands.hooks import agents, git

    home, here = home_to_change(), Path.cwd()
    said = [git.install(home, here) if host == "git" else agents.install(home, here, host) for host in hosts]
    screen.done("\n".join(said), as_json=as_json)


@hook.command(epilog=example("gate hook uninstall git"))
@hosts_argument
@json_option
def uninstall(hosts: tuple[str, ...], *, as_json: bool) -> None:
    """Take gate's hooks out again, and leave the rest as they were."""
    from gate.commands.hooks import agents, git

    home_to_change()
    said = [git.uninstall(Path.cwd()) if host == "git" else agents.uninstall(Path.cwd(), host) for host in hosts]
    screen.done("\n".join(said), as_json=as_json)


@hook.command("git", epilog=example("gate hook git"))
def from_git() -> None:
    """What git's hooks call: tick each check of this checkout, in the background."""
    from gate.commands.hooks.git import tick_here

    if not find_home().surrounds_us:  # A probe that commits would otherwise tick itself for ever.
        tick_here(open_ledger(to_change=True), Path.cwd())


@hook.command(epilog=example("echo '{}' | gate hook stop"))
def stop() -> None:
    """The Stop hook of Claude Code or Codex: send a confirmed defect back to the agent that wants to stop.

    It reads the event on standard input, prints JSON, starts no agent, and always exits 0.
    """
    from gate.commands.hooks.stop import Answer, answer

    found = Answer([], [])
    try:
        if not find_home().surrounds_us and (event := _event()).get("permission_mode") != "plan":
            found = answer(open_ledger(to_change=True), Path(str(event.get("cwd") or Path.cwd())))
    except Exception as error:  # noqa: BLE001  # Exit code 2 would hold the agent back for a fault of gate's.
        from gate.system.log import describe

        found.for_person.append(f"The Stop hook checked nothing: {describe(error)}")
    said = {"decision": "block", "reason": "\n\n".join(found.for_agent)} if found.for_agent else {}
    messages = "\n".join(f"gate: {plain(each)}" for each in found.for_person)
    screen.emit(said | ({"systemMessage": messages} if messages else {}))


def _event() -> dict[str, object]:
    content = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(LARGEST_EVENT + 1)
    if len(content) > LARGEST_EVENT:
        raise GateError(f"its event is over {LARGEST_EVENT >> 20} MB.")
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(content.strip() or b"{}"), dict):
            return event
    raise GateError("its event is not a JSON object.")
