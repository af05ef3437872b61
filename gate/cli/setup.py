"""`gate new` and `gate set`, and how a check that has been set up is described."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from gate import GateError
from gate.checks.fields import options_of
from gate.checks.options import Check
from gate.cli import example, json_option, live, screen
from gate.cli.control import all_option, resolve_each
from gate.cli.ledger import names_argument, open_ledger
from gate.cli.options import CheckCommand, Given, flag, with_schedule
from gate.commands import register
from gate.commands.launch import change, launch
from gate.commands.validation import require_program, validate
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ledger.records import CheckState
from gate.repair.agent import unreviewed_warning
from gate.scheduler import client, service
from gate.ui.views import shapes
from gate.ui.views.plan import plan
from gate.ui.views.settings import Change, changes, settings
from gate.ui.views.words import Lines
from gate.wording import nearest, spoken
from gate.workspace.loaded import LoadedCheck

# Lines with these labels are most often the same for every check of a folder, and are not repeated.
SHARED = ("File", "Agent", "Wakes", "Review", "Cost", "Sandbox", "Notices", "Setup runs")

no_daemon_option = click.option(
    "--no-daemon", is_flag=True, help="Start no daemon, as cron or a container runs `gate tick`."
)


@click.command(
    cls=CheckCommand,
    options_metavar="[OPTIONS] SCHEDULE -- COMMAND...",
    epilog=example("gate new --now 30m -- npm test"),
)
@click.argument("schedule", nargs=-1)
@click.option(
    "--replace", is_flag=True, help="Replace all options of a check that exists. Its history and budget stay."
)
@json_option
def new(schedule: tuple[str, ...], given: Given, *, replace: bool, as_json: bool) -> None:
    """Watch a command on a schedule, in the background.

    SCHEDULE is an interval (30m, 1h30m, "2 hours"), a cron expression, or manual. COMMAND is run exactly
    as given; a single argument is a shell line.
    """
    given = with_schedule("new", schedule, given)
    db = open_ledger(to_change=True)
    with register.one_at_a_time(db):
        draft = register.draft(db, given, Path.cwd())
        name = draft.loaded.name
        if draft.is_scheduled_already and not replace:
            off = f"`gate resume {name}` switches it on. " if (known := checks.find(db, name)) and known.off else ""
            raise GateError(
                f"the check {name} already exists. {off}`gate set {name}` changes an option, and "
                "--replace all of them. For a second one, choose a new --name."
            )
        with live.validating(name):
            validate(db, draft.loaded)
        require_program(draft.loaded)
        changed = changes(client.load_with_secrets(db.home, name), draft.loaded) if draft.existing else []
        launch(db, [draft], switch_on=True, try_copy=True)
    (described,) = announce(db, [draft.loaded], plan, as_json=as_json)
    if as_json:
        screen.emit(described)
    if changed:
        _show_changes(name, changed, err=as_json)
        advice = f"An option that was not given again is back at its default. `gate set {name}` keeps the rest."
        screen.say(advice, err=as_json)


@click.command(
    "set",
    cls=CheckCommand,
    options_metavar="[NAME]... [OPTIONS] [-- COMMAND...]",
    epilog=example("gate set tests --every 10m --max-runs 1 --unset ask"),
)
@names_argument
@all_option
@click.option("--every", metavar="SCHEDULE", help="A new schedule.")
@click.option("--unset", metavar="OPTION", multiple=True, help="Put this option back to its default.  [repeatable]")
@json_option
def set_options(
    names: tuple[str, ...], every: str | None, unset: tuple[str, ...], given: Given, *, everything: bool, as_json: bool
) -> None:
    """Change some of a check's options, and show them all. The rest stay as they are.

    A repeatable option takes the new values in place of the old. For a check from a file, the change holds on
    this machine, and outlasts `gate add`.
    """
    if every is not None:
        given = {**given, "every": every}
    are_several = everything or len(names) > 1
    if are_several and given.keys() & {"probe", "name", "cwd"}:
        raise GateError("a command, --name or --cwd is for one check at a time.")
    unset_keys = [_key_to_unset(each) for each in unset]
    db = open_ledger(to_change=bool(given or unset))
    chosen = resolve_each(db, names, everything=everything)
    described = [_set(db, name, given, unset_keys, as_json=as_json) for name in chosen]
    if as_json:
        screen.emit(described if are_several else described[0])
    elif not chosen:
        screen.say("There are no checks yet.")


def _set(db: Database, name: str, given: Given, unset: list[str], *, as_json: bool) -> shapes.Json:
    """With `as_json` it prints nothing, and the caller prints what it returns."""
    with register.one_at_a_time(db), live.validating(name):
        before = client.load_with_secrets(db.home, name)
        after = change(db, before, given, unset) if given or unset else before
    changed, saved = changes(before, after), after.saved
    if not as_json:
        if given or unset:
            _show_changes(name, changed)
        notes = dict.fromkeys(saved.local, "  (set here, over the file)")
        lines = [(flag(key), text + notes.get(key, "")) for key, text in settings(after).items()]
        screen.heading(f"Options of {name}")
        screen.labelled([*lines, ("From", saved.source or ""), ("Review", unreviewed_warning(after))])
    listed = [each._asdict() for each in changed]
    return {"name": name, "options": settings(after), "changes": listed, "file": saved.source}


def announce(
    db: Database,
    loaded_checks: Sequence[LoadedCheck],
    describe: Callable[[LoadedCheck], Lines],
    *,
    as_json: bool,
    dry_run: bool = False,
    daemon: bool = True,
) -> list[shapes.Json]:
    """Says what each check will do. With `as_json` it prints nothing, and the caller prints what it returns."""
    survives_reboot = service.is_installed(db.home)
    if not daemon:
        closing = "Daemon", "None was started. Run `gate tick` every minute."
    elif survives_reboot:
        closing = "Reboot", "gate starts again at login."
    else:
        closing = "Reboot", "Watching stops at a reboot, unless you run `gate service install`."
    described: list[shapes.Json] = []
    shared: Lines = []
    for loaded in loaded_checks:
        check, lines = loaded.check, describe(loaded)
        fields: shapes.Json = {"name": check.name, "schedule": str(check.every), **_as_fields(lines)}
        title, shown = f"Would watch {check.name}, {check.every}.", [line for line in lines if line not in shared]
        if not dry_run:
            state = checks.get(db, check.name)
            fields.update(schedule=state.schedule, next_tick=shapes.moment(state.due), survives_reboot=survives_reboot)
            title = f"Watching {check.name}, {_timing(check, state)}."
            if loaded is loaded_checks[-1]:
                shown.append(closing)
        if not as_json:
            screen.heading(title)
            screen.labelled(shown)
        described.append(fields)
        shared = [(label, text) for label, text in lines if label in SHARED]
    return described


def _as_fields(lines: Lines) -> dict[str, str]:
    fields: dict[str, list[str]] = {}
    for label, text in lines:
        fields.setdefault("agent" if label == "Wakes" else label.lower().replace(" ", "_"), []).append(text)
    return {key: "\n".join(texts) for key, texts in fields.items()}


def _timing(check: Check, state: CheckState) -> str:
    """Such as `every 30m, starting now, for 2h`."""
    every, now = check.every, time.time()
    said = str(every) if every and (every.seconds or every.cron) else f"on `gate wake {check.name}`"
    if state.off:
        return f"{said}, once you run `gate resume {check.name}`"
    has_just_begun = every and every.seconds and now - state.since < 5  # The daemon may have moved `due` on already.
    if check.now or has_just_begun or (state.due and state.due - now < 1):
        said += ", starting now"
    elif state.due:
        said += f", next in {spoken(state.due - now)}"
    ends = [f"{check.max_ticks} ticks"] if check.max_ticks else []
    if check.for_:
        ends.append(spoken(check.for_))
    return f"{said}, for {' or '.join(ends)}" if ends else said


def _show_changes(name: str, changed: Sequence[Change], *, err: bool = False) -> None:
    screen.heading(f"Changed in {name}" if changed else f"No option of {name} has changed.", err=err)
    screen.labelled([(flag(each.option), f"{each.new}, where it was {each.old}") for each in changed], err=err)


def _key_to_unset(typed: str) -> str:
    key = typed.lower().lstrip("-").replace("-", "_")
    if key not in options_of(Check):
        raise GateError(f"--unset: there is no option {typed}. {nearest(key, options_of(Check))}")
    return key
