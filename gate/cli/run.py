"""`gate run`."""

import sys
import time
from collections.abc import Mapping

import click

from gate.checks.values import Raw
from gate.cli import foreground, live, screen
from gate.cli.foreground import DID_NOT_PROBE, exit_code
from gate.cli.ledger import json_option, open_ledger
from gate.cli.options import CheckCommand, blaming_flags, scheduled
from gate.ledger import checks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, Outcome
from gate.policy import timing
from gate.system import signals
from gate.watch import Watch


@click.command(cls=CheckCommand, options_metavar="[OPTIONS] SCHEDULE -- COMMAND...")
@click.argument("schedule", nargs=-1)
@json_option
def run(schedule: tuple[str, ...], command: list[str] | None, given: Mapping[str, Raw], *, as_json: bool) -> None:
    """Watch a command in the foreground, until Ctrl-C or its end rule.

    Exits as its last tick did. With --json, it prints one line for each tick.

    \b
    Example:
      gate run --for 2h 5m -- pytest -x
    """
    options = scheduled("run", schedule, command, given)
    db = open_ledger(to_change=True)
    with blaming_flags():
        watch = foreground.by_command(db, options, passing=("every", "max_ticks", "for"), announce=not as_json)
    signals.catch()
    sys.exit(_keep_time(db, watch, as_json=as_json))


def _keep_time(db: Database, watch: Watch, *, as_json: bool) -> int:
    """The schedule and the end rules belong to this process. The saved check has none, so the daemon leaves it."""
    check = watch.check
    assert check.every
    since, probed, code = time.time(), 0, 0
    due, eager = check.every.first(since, check.timezone), check.now
    while not signals.caught():
        now = time.time()
        if not checks.is_on(db, check.name):
            screen.say("The check is switched off.", err=as_json)
            return code if probed else DID_NOT_PROBE
        if over := timing.why_over(check, probed, since, now):
            screen.say(over, err=as_json)
            break
        if due and check.every.seconds and due - now > check.every.seconds:  # The clock was set back.
            due = now
        slot = due if due and due <= now else None
        cause = Cause.NOW if eager else Cause.TIMER if slot else None
        wanted = cause or wakeups.waiting_for(db, check.name, now)
        if not (wanted and (record := foreground.take_turn(db, watch, cause, slot, as_json=as_json, quiet=False))):
            live.rest(min(due - now if due else 1, 0.25), due)
            continue
        due, eager = check.every.after(slot, time.time(), check.timezone) if slot else due, False
        if record.outcome is not Outcome.INTERRUPTED:
            probed, code = probed + 1, exit_code(db, record)
        elif not probed:
            code = 128 + number if (number := signals.caught()) else DID_NOT_PROBE
    return code
