"""The entry point: finds the command, and turns errors into exit codes."""

import sys
from importlib import import_module

import click

from gate.errors import GateError

# Each command's module is imported only when it is called, which keeps start-up short.
SECTIONS = {
    "Watch": {"new": "setup", "run": "foreground", "once": "foreground", "tick": "foreground", "add": "setup"},
    "Look": {"status": "status", "history": "history", "logs": "history", "why": "why"},
    "Read logs": {"explain": "explain", "redact": "redact", "probe": "probe"},
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        members = vars(import_module(f"gate.cli.{MODULES[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)


@click.group(cls=Commands)
def gate() -> None:
    """Let the shell do the watching, and wake a coding agent only for a confirmed failure."""


def main() -> None:
    try:
        gate(prog_name="gate")
    except GateError as error:
        click.echo(f"gate: {error}", err=True)
        sys.exit(2)
