"""`gate probe`: the agent's way to rerun the check."""

import sys

import click

from gate.repair.rerun import rerun


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def probe(*, as_json: bool) -> None:
    """For an agent: rerun the check in its workspace, and print the redacted excerpt.

    Exits 0 if the check passes and 1 if it fails. It works only inside a run that gate has started.

    \b
    Example:
      gate once --agent-cmd 'ruff check --fix . && gate probe' -- ruff check .
    """
    evidence = rerun().evidence
    if as_json:
        import json

        fields = {name: getattr(evidence, name, None) for name in ("kind", "reason", "fingerprint", "excerpt")}
        click.echo(json.dumps({"passed": not evidence, **fields}))
    elif evidence:
        click.echo(f"The check fails. {evidence.reason}\n\n{evidence.excerpt}".rstrip())
    else:
        click.echo("The check passes.")
    sys.exit(1 if evidence else 0)
