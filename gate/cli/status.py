"""`gate status`."""

import sys
import time

import click

from gate.checks import store
from gate.checks.values import spoken
from gate.cli import screen
from gate.cli.ledger import all_names, json_option, name_argument, open_ledger, resolve
from gate.ledger.database import Database
from gate.ledger.records import Outcome
from gate.report.status import Report, reports

MARKS = {
    Outcome.PASSED: "▁",
    Outcome.FLAKY: "▄",
    Outcome.REMEDIED: "▄",
    Outcome.FAILING: "█",
    Outcome.SKIPPED: "·",
    Outcome.INTERRUPTED: "·",
}


@click.command()
@name_argument()
@json_option
def status(name: str | None, *, as_json: bool) -> None:
    """What is true now: each check's state, and the queue.

    Exits 1 if a check is failing, overdue or needs a person.

    \b
    Example:
      gate status || echo "something needs me"
    """
    db, now = open_ledger(), time.time()
    unreadable = [] if name else sorted(set(store.names(db.home)) - set(all_names(db)))
    found = reports(db, now, name and resolve(db, name))
    if as_json:
        screen.emit([each.as_json() for each in found])
    elif found:
        _show(db, found, now, detail=bool(name))
    else:
        screen.say("There are no checks yet. Make one with `gate new 30m -- npm test`.")
    for stray in unreadable:
        store.load(db.home, stray)  # Raises, and names the file.
    code = max((each.state.exit_code for each in found), default=0)
    for each in found if as_json and code == 2 else ():
        if each.state.exit_code == 2:
            screen.say(f"gate: {each.note}", err=True)
    sys.exit(code)


def sparkline(outcomes: list[Outcome]) -> str:
    return "".join(MARKS[each] for each in outcomes)


def next_tick(report: Report, now: float) -> str:
    standing = report.standing
    if report.probing:
        return "probing"
    if standing.due is None:
        return "manual" if standing.schedule and not standing.off else "-"
    left = standing.due - now
    return (
        f"in {spoken(round(left))}" if left >= 1 else "now" if left > -2 else f"{spoken(round(-left))} late"
    )


def streak(report: Report) -> str:
    count = report.standing.streak
    return f"{abs(count)} {'ok' if count > 0 else 'bad'}" if count else "-"


def _show(db: Database, found: list[Report], now: float, *, detail: bool) -> None:
    rows = (
        (
            each.name,
            screen.coloured(each.state),
            streak(each),
            f"{spoken(round(now - each.last.started))} ago" if each.last else "-",
            next_tick(each, now),
            sparkline(each.recent[-12:]),
        )
        for each in found
    )
    titles, *lines = screen.table(("CHECK", "STATE", "STREAK", "LAST", "NEXT", "RECENT"), rows)
    click.echo(titles)
    for each, line in zip(found, lines, strict=True):
        click.echo(line)
        if each.note:
            screen.say(each.note, indent="  ")
        if each.undelivered:
            screen.say(
                f"{len(each.undelivered)} notice(s) not delivered yet: {each.undelivered[-1].problem}",
                indent="  ",
            )
    if queued := sorted(
        (each.incident.agent or "", each.queue, each.name) for each in found if each.incident and each.queue
    ):
        click.echo()
        rows_ = ((agent, str(place), name, group) for agent, (place, group), name in queued)
        click.echo("\n".join(screen.table(("QUEUE", "PLACE", "CHECK", "AS"), rows_)))
    if detail:
        standing = found[0].standing
        click.echo()
        screen.labelled(
            [
                ("Probe", standing.command),
                ("Folder", standing.folder),
                ("Schedule", standing.schedule or "none"),
            ]
        )
    if any(each.standing.due for each in found):
        from gate.daemon import client

        if not client.pid(db.home):
            screen.say("\nThe daemon is not running here. `gate restart` starts it.")
