"""`gate completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS), case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, options and check names.

    \b
    Example, as a line of ~/.bashrc, ~/.zshrc (after compinit) or config.fish:
      eval "$(gate completion bash)"
      eval "$(gate completion zsh)"
      gate completion fish | source
    """
    click.echo(SHELLS[shell](context.find_root().command, {}, "gate", "_GATE_COMPLETE").source())
