"""`gate import`."""

import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, NamedTuple

import click

from gate import GateError
from gate.checks import looptask
from gate.checks.looptask import Export, ExportedLoop
from gate.checks.values import Raw
from gate.cli import example, json_option, screen
from gate.cli.ledger import open_ledger
from gate.cli.options import CheckCommand, Given
from gate.cli.setup import no_daemon_option
from gate.commands import register
from gate.commands.launch import launch
from gate.commands.validation import validate
from gate.ledger import checks
from gate.ledger.database import Database, LedgerError
from gate.redact import Redactor
from gate.scheduler import roster
from gate.ui.views.plan import plan
from gate.wording import spoken

SHORTEST_TIMEOUT = 1800
AFTERWARDS = (
    "Run history and the variables in ~/.loop-cli/env are not carried over: the checks have this shell's. "
    "Stop each loop with `loop-task stop ID`, or it runs twice."
)


class ImportedLoop(NamedTuple):
    loop: ExportedLoop
    draft: register.Draft
    state: str  # running, stopped, or present for one that was there already.


@click.command(
    "import", cls=CheckCommand, options_metavar="[OPTIONS] FILE", epilog=example("loop-task export | gate import -")
)
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what would be imported, and save nothing.")
@no_daemon_option
@json_option
def import_(file: BinaryIO, given: Given, *, dry_run: bool, no_daemon: bool, as_json: bool) -> None:
    """Turn the loops of a loop-task export into checks.

    Stopped loops stay stopped, and none gets an agent unless you give --agent or --agent-cmd. Any option of
    a check applies to every loop. Exits 1 if a loop had to be left out.
    """
    if given.keys() & {"name", "probe"}:
        raise GateError("each loop brings its own name and command. Give only options that suit them all.")
    export = Export(file.read(looptask.LARGEST + 1), getattr(file, "name", "the input"))
    db = open_ledger(to_change=not dry_run)
    with register.one_at_a_time(db):
        # A bad option is the person's to correct, and no reason to leave loops out.
        validate(db, register.draft(db, {**given, "probe": "true"}, Path.cwd()).loaded)
        imported, left_out = _convert(db, export, given)
        if not dry_run:
            _save(db, [each for each in imported if each.state != "present"], daemon=not no_daemon)
    if as_json:
        screen.emit({"checks": [_as_json(each) for each in imported], "left_out": left_out})
    else:
        _show(imported, left_out, "Would import" if dry_run else "Imported")
    sys.exit(bool(left_out))


def _convert(db: Database, export: Export, given: Given) -> tuple[list[ImportedLoop], list[str]]:
    imported: dict[str, ImportedLoop] = {}
    left_out = []
    for number, entry in enumerate(export.entries, 1):
        try:
            loop = export.loop(entry)
            draft = _draft(db, loop, {**loop.options, **_job_defaults(loop, given), **given}, imported)
        except LedgerError:
            raise
        except GateError as error:
            label = entry.get("id", number) if isinstance(entry, dict) else number
            left_out.append(Redactor()(f"Loop {label} is left out: {error}"))
            continue
        if not (folder := draft.loaded.check.cwd).is_dir():
            loop.notes.append(f"It is stopped, as the folder {folder} does not exist.")
        register.pin_agent(draft)
        state = "running" if loop.running and folder.is_dir() else "stopped"
        imported[draft.loaded.name.lower()] = ImportedLoop(loop, draft, "present" if draft.existing else state)
    return list(imported.values()), left_out


def _job_defaults(loop: ExportedLoop, given: Given) -> dict[str, Raw]:
    """A loop may be a job and not a test: loop-task never cut it short, nor ran it again because it failed."""
    defaults: dict[str, Raw] = {"timeout": f"{max(loop.seconds, SHORTEST_TIMEOUT):.0f}s"}
    has_agent = "agent_cmd" in given or str(given.get("agent", "none")).lower() != "none"
    return defaults if has_agent else {**defaults, "agent": "none", "confirm": "1"}


def _draft(db: Database, loop: ExportedLoop, options: dict[str, Raw], taken: Collection[str]) -> register.Draft:
    """The same export gets the same names, so importing it again doubles nothing."""
    draft = register.draft(db, options, Path.cwd())
    plain = register.slug(draft.loaded.redact(loop.title), 30) or draft.loaded.name
    for name in (plain, f"{plain[:80]}-{register.slug(loop.id, 30)}"):
        draft = register.draft(db, {**options, "name": name}, Path.cwd())
        old = draft.existing
        is_this_loop = old and old.identity == draft.loaded.saved.identity and draft.is_scheduled_already
        if name.lower() not in taken and (not old or is_this_loop):
            return draft
    raise GateError(f"the name {plain} is taken. Give the loop another description.")


def _save(db: Database, imported: list[ImportedLoop], *, daemon: bool) -> None:
    now = time.time()
    with db.transaction():  # Switched off before they have a schedule, so that none can tick even once.
        for each in imported:
            if each.state == "stopped":
                roster.enter(db, each.draft.loaded, known_before=False)
                checks.switch_off(db, each.draft.loaded.name, "stopped")
    first_ticks = {
        draft.loaded.name: loop.due
        for loop, draft, _ in imported
        if loop.due and now < loop.due <= now + loop.seconds and not draft.loaded.check.now
    }
    if imported:
        launch(db, [each.draft for each in imported], switch_on=False, daemon=daemon, first_ticks=first_ticks)


def _as_json(each: ImportedLoop) -> dict[str, object]:
    loaded = each.draft.loaded
    return {
        "name": loaded.name,
        "loop": each.loop.id,
        "state": each.state,
        "schedule": str(loaded.check.every),
        "notes": [loaded.redact(note) for note in each.loop.notes],
    }


def _show(imported: list[ImportedLoop], left_out: list[str], verb: str) -> None:
    for loop, (loaded, _), state in imported:
        check = loaded.check
        if state == "present":
            screen.heading(f"Loop {loop.id} is here already as {check.name}, which is left as it is.")
            continue
        ends = f", for {check.max_ticks} ticks" if check.max_ticks else ""
        off = f", stopped until `gate resume {check.name}`" if state == "stopped" else ""
        screen.heading(f"{verb} loop {loop.id} as {check.name}, {check.every}{ends}{off}.")
        limit = [("Timeout", spoken(check.timeout))] if check.timeout else []
        screen.labelled([*plan(loaded), *limit, *(("Note", loaded.redact(note)) for note in loop.notes)])
    for problem in left_out:
        screen.say(problem)
    screen.say(AFTERWARDS if imported else "There is no loop to import.")
