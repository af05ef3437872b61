"""The entry point: finds the command, and turns errors into exit codes."""

import gc
import sys
from importlib import import_module

import click

from gate import GateError
from gate.cli import example

SECTIONS = {
    "Every day": ("init", "status", "why", "diff", "apply", "stats", "set", "stop", "resume"),
    "Set up": ("new", "import", "add", "hook", "doctor", "service", "completion"),
    "Look": ("board", "history", "logs", "serve"),
    "Review": ("reject", "undo", "approve"),
    "Control": ("wake", "rm", "restart", "shutdown", "daemon", "agent"),
    "Without the daemon": ("run", "once", "tick", "precheck"),
    "Read logs": ("explain", "redact", "probe"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]
# Only the module of the command that is called gets imported. A command that is not listed has a module of its name.
MODULES = {
    "control": ("stop", "resume", "wake", "rm"),
    "daemon": ("daemon", "restart", "shutdown", "service"),
    "filters": ("explain", "redact"),
    "foreground": ("run", "once", "tick"),
    "history": ("history", "logs", "why", "stats"),
    "importing": ("import",),
    "main": ("completion",),
    "review": ("diff", "apply", "reject", "undo", "approve"),
    "setup": ("new", "set"),
    "status": ("status", "board"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing or cmd_name.startswith("-"):  # A shell is completing it, or click will refuse it.
                return None
            from gate.wording import nearest

            ctx.fail(f"There is no command {cmd_name!r}. {nearest(cmd_name, COMMANDS)}")
        module = next((module for module, names in MODULES.items() if cmd_name in names), cmd_name)
        members = vars(import_module(f"gate.cli.{module}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [each for name in names if (each := self.get_command(ctx, name)) and not each.hidden]
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:8}", each.get_short_help_str(200)) for each in commands])


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="trigger-gate", message="gate %(version)s")
@click.pass_context
def gate(context: click.Context) -> None:
    """Let the shell do the watching, and wake a coding agent only for a confirmed failure.

    Start with `gate init` in a project. With no command, gate shows a live board of your checks.

    A check runs a command, its probe, on a schedule, and each turn is a tick. A failure that repeats is an
    incident. If the code is at fault, an agent works in a copy of your checkout, and you get a patch to review.
    """
    if context.invoked_subcommand:
        return
    from gate.cli.status import board, can_open_board

    if can_open_board():
        context.invoke(board, as_json=False)
    else:
        click.echo(context.get_help())


@click.command(
    epilog=example(
        'eval "$(gate completion bash)"',
        'eval "$(gate completion zsh)"',
        "gate completion fish | source",
        when="as a line of ~/.bashrc, ~/.zshrc (after compinit) or config.fish",
    )
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print a script that completes commands, options and check names."""
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    completer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(completer(gate, {}, "gate", "_GATE_COMPLETE").source())


def main() -> None:
    try:
        gate(prog_name="gate")
    except Exception as error:  # noqa: BLE001  # People get a sentence. The traceback goes to the log.
        from gate.cli.screen import say
        from gate.system.home import find_home
        from gate.system.log import describe, log_failure, log_path

        sentence = f"gate: {describe(error)}"
        if not isinstance(error, GateError | OSError):
            log_failure(home := find_home(), "a command", error)
            sentence += f" The details are in {log_path(home)}."
        say(sentence, err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # Python's last sweep for garbage would take a sixth of a short command's time.
