"""`gate status` and `gate board`: what is true now."""

import os
import sys
import time
from pathlib import Path

import click

from gate.checks import store
from gate.cli import example, json_option, screen
from gate.cli.ledger import all_names, home_to_change, name_argument, open_ledger, resolve
from gate.commands.here import checks_here
from gate.ledger.database import Database
from gate.ledger.records import Tick
from gate.ui.views import glance
from gate.ui.views.status import Report, State, lacks_daemon, reports, reports_on


@click.command(epilog=example('gate status || echo "something needs me"'))
@name_argument
@click.option("--here", is_flag=True, help="Only this checkout's checks.")
@click.option("--short", is_flag=True, help="One line, for a shell prompt or a status bar. None if there is no check.")
@json_option
def status(name: str | None, *, here: bool, short: bool, as_json: bool) -> None:
    """Show each check's state, and what waits for an agent.

    Exits 1 if a check is failing, overdue or needs a person.
    """
    db, now = open_ledger(), time.time()
    unreadable = [] if name or here else sorted(set(store.names(db.home)) - set(all_names(db)))
    if here and not name:
        found = reports_on(db, now, checks_here(db, Path.cwd()))
    else:
        found = reports(db, now, name and resolve(db, name))
    if as_json:
        screen.emit([each.as_json() for each in found])
    elif short:
        if found:
            screen.verbatim(_in_short(found))
    elif found:
        _show(db, found, now, detail=bool(name))
    else:
        screen.say(f"There are no checks {'here' if here else 'yet'}. Run `gate init`, or `gate new 30m -- npm test`.")
    for stray in unreadable:
        store.load(db.home, stray)  # Raises, and names the file.
    for each in found:
        if as_json and each.state is State.BROKEN:
            screen.say(f"gate: {each.note}", err=True)
    sys.exit(max((each.state.exit_code for each in found), default=0))


def code_and_host(db: Database, tick: Tick | None) -> tuple[str | None, str | None]:
    """Two cells of a table. The first is only for a git checkout, and the second only for a shared ledger."""
    code = tick.revision.brief if tick and tick.revision and tick.revision.commit else None
    return code, tick.host if tick and db.shared else None


def _in_short(found: list[Report]) -> str:
    """Such as `tests failing, 2 healthy`: a check is named if it is the only one in a state that needs a look."""
    by_state: dict[State, list[str]] = {}
    for each in sorted(found, key=glance.urgency):
        by_state.setdefault(each.state, []).append(each.name)
    return ", ".join(
        f"{names[0] if state.exit_code and len(names) == 1 else len(names)} {state}"
        for state, names in by_state.items()
    )


def _show(db: Database, found: list[Report], now: float, *, detail: bool) -> None:
    rows = (
        (
            each.name,
            screen.coloured(glance.badge(each)),
            *glance.cells(each, now),
            glance.sparkline(each.recent[-12:]),
            *code_and_host(db, each.last),
        )
        for each in found
    )
    titles, *lines = screen.table((*glance.TITLES, "CODE", "HOST"), rows, spare="LAST")
    click.echo(titles)
    for each, line in zip(found, lines, strict=True):
        click.echo(line)
        if each.step:
            screen.say(glance.doing(*each.step), indent="  ")
        for note in glance.notes(each):
            screen.say(note, indent="  ")
    if queued := glance.queue(found):
        click.echo()
        places = ((agent, str(place), name, group) for agent, place, name, group in queued)
        click.echo("\n".join(screen.table(("QUEUE", "PLACE", "CHECK", "AS"), places)))
    if detail:
        state, seen = found[0].check_state, str((found[0].last and found[0].last.revision) or "")
        click.echo()
        schedule = state.schedule or "none"
        screen.labelled([("Probe", state.command), ("Folder", state.folder), ("Code", seen), ("Schedule", schedule)])
    if lacks_daemon(db, [each.check_state for each in found], now):
        screen.say("\nThe daemon is not running here. `gate restart` starts it.")


def can_open_board() -> bool:
    return screen.on_terminal() and sys.stdin.isatty() and os.environ.get("TERM") != "dumb"


@click.command(epilog=example("gate board"))
@json_option
@click.pass_context
def board(context: click.Context, *, as_json: bool) -> None:
    """Every check, live, with keys to see why, read logs and review a patch.

    In a pipe, or with --json, it is `gate status`.
    """
    if as_json or not can_open_board():
        context.invoke(status, as_json=as_json)
        return
    from gate.ui.board.app import Board

    app = Board(home_to_change())
    app.run()
    sys.exit(app.return_code)
