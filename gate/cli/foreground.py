"""`gate once`, `run` and `tick`: ticks in this process, with no daemon."""

import json
import math
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

import click

from gate import GateError
from gate.checks import store
from gate.checks.options import shell
from gate.cli import example, json_option, live, screen
from gate.cli.ledger import names_argument, open_ledger, resolve
from gate.cli.options import CheckCommand, Given, name_unless_command, with_schedule
from gate.commands import register
from gate.commands.validation import validate
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ledger.records import Cause, Outcome, SkipReason, Tick
from gate.scheduler import roster, turn
from gate.scheduler.timekeeper import PrivateTimekeeper, Timekeeper, Turn, why_over
from gate.system import process, signals
from gate.system.home import find_home
from gate.system.progress import Progress
from gate.ui.views import shapes
from gate.workspace.loaded import LoadedCheck

DID_NOT_PROBE = 75
ONLY_FOR_THIS_RUN = ("every", "max_ticks", "for")  # If `gate run` saved these, a daemon would take the check over.


@click.command(
    cls=CheckCommand,
    options_metavar="[OPTIONS] (-- COMMAND... | NAME)",
    epilog=example("gate once --max-runs 2 -- npm test"),
)
@names_argument
@click.option("--for-precheck", is_flag=True, hidden=True)
@json_option
def once(names: tuple[str, ...], given: Given, *, for_precheck: bool, as_json: bool) -> None:
    """Run one tick without the daemon, for cron and other schedulers.

    Exits 0 if the check is healthy at the end, 1 if it still fails, and 75 if it was locked or switched off.
    """
    name = name_unless_command("once", names, given)
    if find_home().surrounds_us:
        _become_the_probe(name, given)
    process.warm_up()
    db = open_ledger(to_change=True)
    loaded = _set_up(db, given, watch_only=for_precheck) if "probe" in given else _load(db, resolve(db, name), given)
    if for_precheck:
        loaded.precheck = loaded.overridden = True
    signals.catch()
    check, due, now = loaded.check, checks.get(db, loaded.name).due, time.time()
    if check.every and due and due <= now:  # This tick stands in for the one that was due.
        Timekeeper(db, lambda _: check, lambda: [check.name]).take_slot(check, due, now)
    cause = Cause.NOW if check.now else Cause.TIMER
    record = _take_turn(db, loaded, cause, None, as_json=as_json, quiet=not screen.on_terminal())
    sys.exit(128 + number if (number := signals.caught()) else _exit_code(db, record))


@click.command(
    cls=CheckCommand,
    options_metavar="[OPTIONS] SCHEDULE -- COMMAND...",
    epilog=example("gate run --for 2h 5m -- pytest -x"),
)
@click.argument("schedule", nargs=-1)
@json_option
def run(schedule: tuple[str, ...], given: Given, *, as_json: bool) -> None:
    """Watch a command in the foreground, until Ctrl-C, --for or --max-ticks ends it.

    Exits as its last tick did. With --json, it prints one line for each tick.
    """
    given = with_schedule("run", schedule, given)
    db = open_ledger(to_change=True)
    loaded = _set_up(db, given, announce=not as_json)
    signals.catch()
    sys.exit(_keep_time(db, loaded, as_json=as_json))


@click.command(epilog=example("* * * * * gate tick", when="as a crontab line"))
@json_option
def tick(*, as_json: bool) -> None:
    """Tick every check that is due without the daemon, then give each agent at most one run.

    It prints only what did not pass, and exits 0 unless a check or the ledger cannot be read.
    """
    from gate.scheduler.one_pass import one_pass

    db = open_ledger(to_change=True)
    signals.catch()
    with live.progress("tick", progress := Progress()):
        records, problems = one_pass(db, progress)
    if as_json:
        screen.emit([shapes.tick(record) for record in records])
    else:
        for record in records:
            live.show(record, quiet=not screen.on_terminal())
    if problems:
        raise GateError("\n".join(dict.fromkeys(problems)))


def _set_up(db: Database, given: Given, *, watch_only: bool = False, announce: bool = False) -> LoadedCheck:
    """Saves the check of this folder and command, unless it has a schedule: that one keeps its saved options.

    With `watch_only`, a check that names no agent is saved with none.
    """
    with register.one_at_a_time(db):
        draft = register.draft(db, {"agent": "none", **given} if watch_only else given, Path.cwd())
        loaded, existing, options = draft.loaded, draft.existing, draft.loaded.saved.options
        if draft.is_scheduled_already:
            return _load(db, loaded.name, {key: options[key] for key in given})
        with live.validating(loaded.name):
            validate(db, loaded)
        if "every" in given:
            lasting = {key: raw for key, raw in options.items() if key not in ONLY_FOR_THIS_RUN}
            loaded.saved = loaded.saved._replace(options=lasting)
        register.save(db, draft)
    is_news = not existing or existing.options != loaded.saved.options
    if announce or (is_news and sys.stderr.isatty()):
        from gate.ui.views.plan import plan

        schedule = f", {loaded.check.every}" if loaded.check.every else ""
        screen.heading(f"Check {loaded.name}{schedule}", err=not announce)
        screen.labelled(plan(loaded), err=not announce)
    return loaded


def _load(db: Database, name: str, given: Given) -> LoadedCheck:
    """The given options, and new values of its secrets that this shell has, hold for this tick only."""
    saved, offered = store.load(db.home, name), dict(os.environ)
    if saved.secrets and saved.check().every:
        from gate.scheduler.client import borrow_secrets

        offered |= borrow_secrets(db.home, [name]).get(name, {})
    overrides = {**register.anchored(given, Path.cwd()), "name": name}
    loaded = LoadedCheck(db.home, saved.owning(offered), offered, overrides)
    if not checks.find(db, name):
        roster.adopt_strays(db)
    if given:
        with live.validating(loaded.name):
            validate(db, loaded)
    return loaded


def _take_turn(
    db: Database, loaded: LoadedCheck, cause: Cause | None, due: float | None, *, as_json: bool, quiet: bool
) -> Tick | None:
    with live.progress(loaded.name, loaded.progress):
        record = turn.take_turn(db, loaded, cause, due)
        sent = turn.send_notices(db, loaded)
    if record and as_json:
        click.echo(json.dumps(shapes.tick(record)))
    elif record:
        live.show(record, quiet=quiet, notices=sent)
    return record


def _keep_time(db: Database, loaded: LoadedCheck, *, as_json: bool) -> int:
    """The loop of `gate run`. It returns the exit code."""
    check, since, ticks_done, code = loaded.check, time.time(), 0, 0
    loaded.is_scheduled = True
    keeper, starts_now = PrivateTimekeeper(db, check, since), check.now
    while not signals.caught():
        now = time.time()
        if not checks.is_on(db, check.name):
            screen.say("The check is switched off.", err=as_json)
            return code if ticks_done else DID_NOT_PROBE
        if over := why_over(check, ticks_done, since, now):
            screen.say(over, err=as_json)
            break
        keeper.correct_clock(now)
        slot = next(keeper.turns(now), None)
        if starts_now:
            slot, starts_now = Turn(check.name, Cause.NOW, slot and slot.due), False
        record = slot and _take_turn(db, loaded, slot.cause, slot.due, as_json=as_json, quiet=False)
        if not slot or not record:
            live.rest(min((keeper.next_look(now) or math.inf) - now, 0.25), keeper.due)
            continue
        if slot.due:
            keeper.drop_missed(time.time())
        if record.outcome is not Outcome.INTERRUPTED:
            ticks_done, code = ticks_done + 1, _exit_code(db, record)
        elif not ticks_done:
            code = 128 + number if (number := signals.caught()) else DID_NOT_PROBE
    return code


def _exit_code(db: Database, record: Tick | None) -> int:
    if not record or (record.outcome is Outcome.SKIPPED and record.asleep is not SkipReason.UNCHANGED):
        return DID_NOT_PROBE
    if record.outcome is Outcome.INTERRUPTED:
        return 1 if checks.is_on(db, record.check) else DID_NOT_PROBE
    if record.outcome is not Outcome.FAILING:
        return 0
    after_repair = record.heartbeat and checks.find(db, record.check)
    return 0 if after_repair and after_repair.streak > 0 else 1


def _become_the_probe(name: str | None, given: Given) -> NoReturn:
    """Inside gate's own probe, remedy or agent, a second gate would take the same lock or wake a second agent."""
    if words := [str(word) for word in given.get("probe", ())]:
        argv, folder = shell(words[0]) if len(words) == 1 else words, str(given.get("cwd", "."))
    elif find_home().surrounds_an_agent:  # Its own check is the only one that it can know of.
        argv, folder = ("gate", "probe"), "."
    else:
        db = open_ledger()
        check = store.load(db.home, resolve(db, name)).check(os.environ)
        argv, folder = check.argv, str(check.cwd)
    try:
        os.chdir(folder)
        os.execvp(argv[0], list(argv))
    except OSError as error:
        screen.say(f"gate: {error.filename or argv[0]}: {error.strerror}", err=True)
        sys.exit(127)
