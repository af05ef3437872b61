"""`gate add`."""

from pathlib import Path

import click

from gate.checks import checkfile
from gate.checks.fields import BadOption
from gate.cli import example, json_option, live, screen
from gate.cli.ledger import open_ledger
from gate.cli.options import flag
from gate.cli.setup import announce, no_daemon_option
from gate.commands import register, trust
from gate.commands.launch import launch
from gate.commands.validation import require_program
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ui.views.plan import plan, powers
from gate.ui.views.words import Lines
from gate.workspace.loaded import LoadedCheck


@click.command(epilog=example("gate add checks.d"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Show what the checks would do, and trust nothing.")
@click.option("--replace", is_flag=True, help="Take over checks of the same name, and drop what `gate set` changed.")
@no_daemon_option
@json_option
def add(paths: tuple[Path, ...], *, dry_run: bool, replace: bool, no_daemon: bool, as_json: bool) -> None:
    """Trust and start the checks in a YAML file or a checks.d folder.

    PATH is ./checks.d by default. If a file changes afterwards, its check goes on as it was until you add the
    file again. That keeps the check's history and budget, and leaves a stopped check stopped.
    """
    places = [checkfile.locate(path) for path in paths or [Path(checkfile.FOLDER)]]
    db = open_ledger(to_change=not dry_run)
    add_all(db, places, dry_run=dry_run, replace=replace, daemon=not no_daemon, as_json=as_json)


def add_all(
    db: Database,
    places: list[Path],
    *,
    as_json: bool,
    dry_run: bool = False,
    replace: bool = False,
    daemon: bool = True,
    try_copy: bool = False,
) -> None:
    with register.one_at_a_time(db):
        with live.validating("add"):
            batch = trust.consider(db, places, replace=replace)
        if dry_run:
            for draft in batch.drafts:
                register.pin_agent(draft)
        else:
            launch(db, batch.drafts, switch_on=False, daemon=daemon, try_copy=try_copy)
            for name in batch.orphans:
                checks.switch_off(db, name, "stopped")
    loaded_checks = [each.loaded for each in batch.drafts]
    described = announce(db, loaded_checks, _in_full, as_json=as_json, dry_run=dry_run, daemon=daemon)
    if as_json:
        screen.emit(described)
    for note in batch.notes:
        screen.say(note, err=as_json)
    for name in batch.orphans:
        did = "Would stop" if dry_run else "Stopped"
        screen.say(f"{did} {name}, as no file holds it now. `gate rm {name}` removes it.", err=as_json)


def _in_full(loaded: LoadedCheck) -> Lines:
    """All that a person trusts by adding the file."""
    lines = [("File", str(loaded.saved.source)), *plan(loaded), *powers(loaded)]
    if loaded.saved.local:
        kept = ", ".join(map(flag, loaded.saved.local))
        lines.append(("Set here", f"`gate set` has changed {kept}. `gate add --replace` goes back to the file."))
    try:
        require_program(loaded)
    except BadOption as error:  # Not a refusal: a team's files may hold a check for a tool that this machine lacks.
        lines.append(("Warning", error.problem))
    return lines
