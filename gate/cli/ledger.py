"""How commands reach the ledger, and find the check that a person means."""

import sys
import time
from pathlib import Path

import click

from gate import GateError
from gate.checks import store
from gate.checks.values import duration
from gate.incidents.recovery import finish_applies
from gate.ledger import checks, incidents, outbox, patches
from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.system.home import Home, find_home
from gate.wording import counted, nearest

MOST_UNSEEN = 10  # Notices that a command shows, the newest.


def complete_name(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in store.names(find_home()) if name.startswith(typed)]


name_argument = click.argument("name", required=False, shell_complete=complete_name)
names_argument = click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=complete_name)


def in_seconds(_context: click.Context, option: click.Parameter, typed: str | None) -> float | None:
    """The callback of an option that takes a duration."""
    try:
        return None if typed is None else duration(typed)
    except GateError as error:
        raise GateError(f"{option.opts[0]}: {error}") from None


def home_to_change() -> Home:
    home = find_home()
    if home.surrounds_us:
        raise GateError("a probe, remedy or agent cannot change the gate that started it. Only a person can.")
    return home


def open_ledger(*, to_change: bool = False) -> Database:
    home = home_to_change() if to_change else find_home()
    if home.surrounds_an_agent:
        raise GateError(
            "gate's records are hidden from the agent that it has woken. Rerun the check with `gate probe`."
        )
    db = connect(home)
    click.get_current_context().call_on_close(db.close)
    if not home.surrounds_us:
        finish_applies(db)
        checks.end_pauses(db, time.time())
        if sys.stdout.isatty() and sys.stderr.isatty():
            _show_unseen_notices(db)
    return db


def _show_unseen_notices(db: Database) -> None:
    """On a machine with no desktop and no channel, the next command that a person types is the only way to them."""
    if unseen := outbox.take_unseen(db):
        from gate.cli import screen

        screen.heading(f"{counted(len(unseen), 'notice')} reached nobody:", err=True)
        for notice in unseen[-MOST_UNSEEN:]:
            screen.say(notice.title, err=True, indent="  ")
        screen.say("To be told at once, give `gate set NAME` a --notify or a --notify-cmd.\n", err=True)


def resolve(db: Database, name: str | None, *, prefer_failing: bool = False) -> str:
    """With no name, the one check of the current folder, or of the nearest folder above that has any.

    With `prefer_failing`, one of several will do if it alone has a patch waiting, or else if it alone is failing.
    """
    if name and name.isprintable() and checks.find(db, name):  # The ledger takes only valid UTF-8.
        return name
    known = all_names(db)
    if not known:
        raise GateError("there are no checks yet. Run `gate init` in a project, or `gate new 30m -- npm test`.")
    if name:
        if len(alike := [each for each in known if each.lower() == name.lower()]) == 1:
            return alike[0]
        raise GateError(f"there is no check {name}. {nearest(name, known)}")
    everything = checks.every(db)
    for folder in (Path.cwd(), *Path.cwd().parents):
        if found := [each.name for each in everything if each.folder == str(folder)]:
            break
    if len(found) > 1 and prefer_failing:
        failing = [incident for each in found if (incident := incidents.current(db, each))]
        likeliest = [each for each in failing if patches.waiting(db, each.id)] or failing
        if len(likeliest) == 1:
            return likeliest[0].check
    if len(found) == 1:
        return found[0]
    raise GateError(f"this folder has {len(found) or 'no'} checks. Name one of: {', '.join((found or known)[:50])}.")


def all_names(db: Database) -> list[str]:
    """A saved check that the ledger lacks, as after the ledger was replaced, is entered in it first."""
    known = checks.names(db)
    if set(store.names(db.home)) <= set(known) or db.home.surrounds_us:
        return known
    from gate.scheduler.roster import adopt_strays

    adopt_strays(db)
    return checks.names(db)
