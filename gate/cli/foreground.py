"""`gate once`, `gate run` and `gate tick`: ticks with no daemon."""

import json
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click

from gate import enrol, turn
from gate.checks import store
from gate.checks.options import shell
from gate.checks.values import Raw
from gate.cli import live, screen
from gate.cli.ledger import complete_name, json_option, open_ledger, resolve
from gate.cli.options import CheckCommand, blaming_flags, scheduled
from gate.errors import GateError
from gate.ledger import checks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Outcome, Tick
from gate.policy import timing
from gate.report import shapes
from gate.system import process, signals
from gate.system.home import find_home
from gate.watch import Watch

DID_NOT_PROBE = 75


@click.command(cls=CheckCommand, options_metavar="[OPTIONS] (-- COMMAND... | NAME)")
@click.argument("words", nargs=-1, shell_complete=complete_name)
@json_option
def once(
    words: tuple[str, ...], command: list[str] | None, given: Mapping[str, Raw], *, as_json: bool
) -> None:
    """One tick and no daemon, for cron and other schedulers.

    Exits 0 if the check is healthy at the end, 1 if it still fails, and 75 if it was locked or switched off.

    \b
    Example:
      gate once --max-runs 2 -- npm test
    """
    if len(words) > (command is None) or command == []:
        raise GateError("give a check's name, or a command after --, as in `gate once -- npm test`.")
    if find_home().surrounds_us:
        _only_run(command, words, given)
    process.warm_up()
    db = open_ledger(to_change=True)
    with blaming_flags():
        watch = (
            _by_command(db, {**given, "probe": list(command)})
            if command
            else _by_name(db, resolve(db, next(iter(words), None)), given)
        )
    signals.catch()
    _take_slot(db, watch)
    record = _turn(
        db,
        watch,
        Cause.NOW if watch.check.now else Cause.TIMER,
        None,
        as_json=as_json,
        quiet=not screen.on_terminal(),
    )
    sys.exit(128 + number if (number := signals.caught()) else _exit_code(db, record))


@click.command(cls=CheckCommand, options_metavar="[OPTIONS] SCHEDULE -- COMMAND...")
@click.argument("schedule", nargs=-1)
@json_option
def run(
    schedule: tuple[str, ...], command: list[str] | None, given: Mapping[str, Raw], *, as_json: bool
) -> None:
    """Watch a command in the foreground, until Ctrl-C or its end rule.

    Exits as its last tick did. With --json, it prints one line for each tick.

    \b
    Example:
      gate run --for 2h 5m -- pytest -x
    """
    options = scheduled("run", schedule, command, given)
    db = open_ledger(to_change=True)
    with blaming_flags():
        watch = _by_command(db, options, passing=("every", "max_ticks", "for"), announce=not as_json)
    # The schedule and the end rules belong to this process. The saved check has none, so the daemon leaves it alone.
    check, watch.check = watch.check, replace(watch.check, max_ticks=None, for_=None)
    assert check.every
    signals.catch()
    since, probed, code = time.time(), 0, 0
    due, eager = check.every.first(since, check.timezone), check.now
    while not signals.caught():
        now = time.time()
        if over := timing.why_over(check, probed, since, now) or (
            not checks.is_on(db, check.name) and "The check is switched off."
        ):
            screen.say(over, err=as_json)
            sys.exit(code if probed or checks.is_on(db, check.name) else DID_NOT_PROBE)
        if due and check.every.seconds and due - now > check.every.seconds:  # The clock was set back.
            due = now
        slot = due if due and due <= now else None
        if not (slot or eager or wakeups.waiting_for(db, check.name, now)):
            live.rest(min(due - now if due else 1, 0.25), due)
            continue
        record = _turn(
            db,
            watch,
            Cause.NOW if eager else Cause.TIMER if slot else None,
            slot,
            as_json=as_json,
            quiet=False,
        )
        due, eager = check.every.after(slot, time.time(), check.timezone) if slot else due, False
        if not record:
            time.sleep(0.25)
        elif record.outcome is not Outcome.INTERRUPTED:
            probed, code = probed + 1, _exit_code(db, record)
        elif not probed:
            code = 128 + number if (number := signals.caught()) else DID_NOT_PROBE
    sys.exit(code)


@click.command()
@json_option
def tick(*, as_json: bool) -> None:
    """One pass with no daemon: every due check, then at most one run for each agent.

    It prints only what did not pass, and exits 0 unless a check or the ledger cannot be read.

    \b
    Example, as a crontab line:
      * * * * * gate tick
    """
    from gate.daemon.onepass import one_pass

    db = open_ledger(to_change=True)
    signals.catch()
    records, problems = one_pass(db)
    if as_json:
        screen.emit([shapes.tick(record) for record in records])
    for record in () if as_json else records:
        live.show(record, quiet=not screen.on_terminal())
    if problems:
        raise GateError("\n".join(dict.fromkeys(problems)))


def _by_command(
    db: Database, options: dict[str, Raw], passing: tuple[str, ...] = (), *, announce: bool = False
) -> Watch:
    """Options named in `passing` are not saved."""
    with enrol.one_at_a_time(db):
        draft = enrol.draft(db, options, Path.cwd())
        watch, existing = draft.watch, draft.existing
        if existing and existing.check().every:
            given = {key: raw for key, raw in watch.saved.options.items() if key in options}
            return _by_name(db, watch.name, given)
        enrol.validate(db, watch)
        watch.saved = watch.saved._replace(
            options={key: raw for key, raw in watch.saved.options.items() if key not in passing}
        )
        enrol.save(db, draft)
    if announce or (sys.stderr.isatty() and (not existing or existing.options != watch.saved.options)):
        from gate.report.plan import plan

        screen.heading(
            f"Check {watch.name}{f', {watch.check.every}' if watch.check.every else ''}", err=not announce
        )
        screen.labelled(plan(watch), err=not announce)
    return watch


def _by_name(db: Database, name: str, given: Mapping[str, Raw]) -> Watch:
    """The options hold for this tick only."""
    watch = Watch(
        db.home, store.load(db.home, name), os.environ, {**enrol.anchored(given, Path.cwd()), "name": name}
    )
    if not checks.find(db, name):
        enrol.adopt_strays(db)
    if given:
        enrol.validate(db, watch)
    return watch


def _take_slot(db: Database, watch: Watch) -> None:
    """This tick stands in for one that was due."""
    standing, check, now = checks.get(db, watch.name), watch.check, time.time()
    if check.every and standing.due and standing.due <= now:
        checks.claim_slot(db, watch.name, standing.due, check.every.after(standing.due, now, check.timezone))


def _turn(
    db: Database, watch: Watch, cause: Cause | None, due: float | None, *, as_json: bool, quiet: bool
) -> Tick | None:
    with live.progress(watch):
        record = turn.take_turn(db, watch, cause, due)
        sent = turn.send_notices(db, watch)
    if record and as_json:
        click.echo(json.dumps(shapes.tick(record)))
    elif record:
        live.show(record, quiet=quiet, notices=sent)
    return record


def _exit_code(db: Database, record: Tick | None) -> int:
    if not record or (record.outcome is Outcome.SKIPPED and record.asleep is not Asleep.UNCHANGED):
        return DID_NOT_PROBE
    if record.outcome is Outcome.INTERRUPTED:
        return 1 if checks.is_on(db, record.check) else DID_NOT_PROBE
    if record.outcome is not Outcome.FAILING:
        return 0
    standing = record.heartbeat and checks.find(db, record.check)
    return 0 if standing and standing.streak > 0 else 1


def _only_run(command: list[str] | None, words: tuple[str, ...], given: Mapping[str, Raw]) -> NoReturn:
    """Inside gate's own probe, remedy or agent, a second gate would take the same lock or wake a second agent."""
    if command:
        argv, folder = shell(command[0]) if len(command) == 1 else command, str(given.get("cwd", "."))
    else:
        db = open_ledger()
        check = store.load(db.home, resolve(db, next(iter(words), None))).check(os.environ)
        argv, folder = check.argv, str(check.cwd)
    try:
        os.chdir(folder)
        os.execvp(argv[0], list(argv))
    except OSError as error:
        screen.say(f"gate: {error.filename or argv[0]}: {error.strerror}", err=True)
        sys.exit(127)
