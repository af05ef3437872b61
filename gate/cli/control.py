"""`gate stop`, `resume`, `wake` and `rm`."""

from collections.abc import Callable

import click

from gate import GateError
from gate.cli import example, json_option, live, screen
from gate.cli.ledger import all_names, in_seconds, name_argument, names_argument, open_ledger, resolve
from gate.commands import control, secret_offers
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ledger.records import Cause

ENDING = "waiting for its running work to end"

all_option = click.option("--all", "everything", is_flag=True, help="Every check of this machine.")


@click.command(epilog=example("gate stop --all --for 1h"))
@names_argument
@all_option
@click.option(
    "--for",
    "pause",
    metavar="DURATION",
    callback=in_seconds,
    help="Start again by itself after this long, with the budget as it was.",
)
@json_option
def stop(names: tuple[str, ...], pause: float | None, *, everything: bool, as_json: bool) -> None:
    """End a check's running work, and switch it off."""

    def stop_one(db: Database, name: str) -> str:
        with live.waiting(name, ENDING):
            return control.stop(db, name, pause)

    _for_each(names, stop_one, everything=everything, as_json=as_json)


@click.command(epilog=example("gate resume tests"))
@names_argument
@all_option
@json_option
def resume(names: tuple[str, ...], *, everything: bool, as_json: bool) -> None:
    """Switch a check on, with a fresh attempt budget. Never a fresh daily one."""

    def resume_one(db: Database, name: str) -> str:
        renewed = "" if everything else secret_offers.renew(db, name)
        return control.resume(db, name) + renewed

    _for_each(names, resume_one, everything=everything, as_json=as_json)


@click.command(epilog=example("gate wake tests"))
@names_argument
@all_option
@click.option("--event", is_flag=True, help="For hooks and scripts: no agent starts while you are still editing.")
@json_option
def wake(names: tuple[str, ...], *, everything: bool, event: bool, as_json: bool) -> None:
    """Tick a check now. It obeys the same confirmation and budget, and returns at once."""

    def wake_one(db: Database, name: str) -> str:
        if everything and not checks.is_on(db, name):
            return f"{name} is switched off, and stays so."
        renewed = "" if everything or event else secret_offers.renew(db, name)
        return control.wake(db, name, Cause.EVENT if event else Cause.PERSON) + renewed

    _for_each(names, wake_one, everything=everything, as_json=as_json)


@click.command(epilog=example("gate rm tests"))
@name_argument
@json_option
def rm(name: str | None, *, as_json: bool) -> None:
    """Stop a check and remove it, with its history and its patches."""
    db = open_ledger(to_change=True)
    name = resolve(db, name)
    with live.waiting(name, ENDING):
        said = control.remove(db, name)
    screen.done(said, as_json=as_json, name=name)


def resolve_each(db: Database, names: tuple[str, ...], *, everything: bool) -> list[str]:
    """For a command that takes several names or --all. A mistyped name raises before any check is touched."""
    if everything and names:
        raise GateError("give names or --all, not both.")
    if everything:
        return [name for name in all_names(db) if checks.is_here(db, name)]
    return list(dict.fromkeys(resolve(db, name) for name in names or [""]))


def _for_each(names: tuple[str, ...], act: Callable[[Database, str], str], *, everything: bool, as_json: bool) -> None:
    """A check that refuses does not keep the rest from their turn."""
    db = open_ledger(to_change=True)
    chosen = resolve_each(db, names, everything=everything)
    done, problems = [], []
    for name in chosen:
        try:
            done.append({"name": name, "message": act(db, name)})
        except GateError as error:
            problems.append(str(error))
    if as_json and (everything or len(names) > 1):
        screen.emit(done)
    elif done:
        screen.done("\n".join(each["message"] for each in done), as_json=as_json, name=chosen[0])
    elif not problems:
        screen.say("There are no checks yet.")
    if problems:
        raise GateError("\n".join(problems))
