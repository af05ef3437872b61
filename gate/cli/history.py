"""`gate history`, `logs`, `why` and `stats`: what happened."""

import time

import click

from gate import GateError
from gate.cli import example, json_option, screen
from gate.cli.ledger import in_seconds, name_argument, open_ledger, resolve
from gate.cli.status import code_and_host
from gate.ledger import retention, ticks
from gate.ledger.records import Outcome, Status, Tick
from gate.ui.views import shapes
from gate.ui.views import stats as report
from gate.ui.views.why import explain
from gate.ui.views.words import Sections, cost, when

SHOWN = 20


def _positive(text: str) -> int:
    """As an option's own type, the range would be printed in its help."""
    return int(click.IntRange(1, 2**62)(text))


@click.command(epilog=example("gate history tests --limit 50"))
@name_argument
@click.option(
    "--limit",
    "-n",
    type=_positive,
    metavar="N",
    help=f"Ticks to show.  [default: {SHOWN}; {retention.TICKS} with --json; all with --since]",
)
@click.option("--since", metavar="DURATION", callback=in_seconds, help="Only this far back.")
@json_option
def history(name: str | None, limit: int | None, since: float | None, *, as_json: bool) -> None:
    """List past ticks, newest first, with what each agent run did."""
    db = open_ledger()
    usual = retention.TICKS if as_json else SHOWN
    start = 0 if since is None else time.time() - since
    records = ticks.history(db, name and resolve(db, name), limit or (10**9 if start else usual), start)
    if as_json:
        return screen.emit([shapes.tick(each) for each in records])
    if not records:
        return screen.say(f"No tick has finished {'in that time' if start else 'yet'}.")
    rows = []
    for each in records:
        check, (code, host) = None if name else each.check, code_and_host(db, each)
        rows.append((str(each.id), when(each.started), check, host, code, screen.coloured(each.outcome), _story(each)))
    titles = ("TICK", "STARTED", "CHECK", "HOST", "CODE", "OUTCOME", "WHAT HAPPENED")
    click.echo("\n".join(screen.table(titles, rows)))


@click.command(epilog=example("gate logs tests --failed | less"))
@name_argument
@click.option("--failed", is_flag=True, help="The last output that was not a pass.")
@click.option("--tick", "number", type=_positive, metavar="N", help="The output of this tick.")
@json_option
def logs(name: str | None, number: int | None, *, failed: bool, as_json: bool) -> None:
    """Show what the probe last printed, without its secrets."""
    db = open_ledger()
    name = resolve(db, name, prefer_failing=True)
    found = ticks.output(db, name, tick=number, failed=failed)
    if not found and number:
        raise GateError(
            f"the output of tick {number} is not kept. gate keeps a check's last pass and up to "
            f"{retention.OUTPUTS} failures."
        )
    if as_json:
        screen.emit({"check": name, "tick": found and found[0], "output": found[1] if found else ""})
    elif found and found[1]:
        screen.verbatim(found[1])
    else:
        said = f"The probe printed nothing in tick {found[0]}." if found else f"{name} has no such output yet."
        screen.say(said, err=True)
    last = None if failed or number else ticks.latest(db, name, probed=True)
    if found and last and last.id > found[0] and last.outcome is Outcome.PASSED:
        why = "In a large project, the output of a passing health check is kept once an hour"
        screen.say(f"That is from tick {found[0]}. {why}, and after `gate wake {name}`.", err=True)


@click.command(epilog=example("gate why tests"))
@name_argument
@json_option
def why(name: str | None, *, as_json: bool) -> None:
    """Say why the agent was woken, or why not.

    It shows the rule, the line, the repeats, the budget and the exact prompt.
    """
    db = open_ledger()
    found = explain(db, resolve(db, name, prefer_failing=True))
    if as_json:
        return screen.emit(found.as_json())
    if not (found.probed or found.skipped):
        screen.say(f"{found.now.name} has not finished a tick yet. `gate status` shows whether one is running.")
    _show_sections(found.sections())


@click.command(epilog=example("gate stats --since 12h", when="for what happened overnight"))
@name_argument
@click.option(
    "--since",
    metavar="DURATION",
    callback=in_seconds,
    help="Only this far back, with what broke, what was repaired and what waits.",
)
@json_option
def stats(name: str | None, since: float | None, *, as_json: bool) -> None:
    """Show what happened, and what it cost.

    It counts ticks, failures that woke no agent, agent runs, patches and money. With no name it counts every
    check. Without --since, that includes removed ones.
    """
    db, now = open_ledger(), time.time()
    name = resolve(db, name) if name else None
    story = None if since is None else report.period(db, name, now - since, now)
    found = report.stats(db, name, story.since if story else None)
    if as_json:
        return screen.emit(found.as_json() | (story.as_json() if story else {}))
    if story and (sections := story.sections()):
        _show_sections(sections)
        click.echo()
    groups = found.groups()
    room = max(len(f"{count:,}") for _, total, parts in groups for _, count in [("", total), *parts])
    for title, total, parts in groups:
        screen.heading(f"{title:13}{total:>{room},}")
        for words, count in parts:
            screen.headline(f"{'':13}{count:>{room},}", words)
    screen.heading(f"{'Spent':13}{found.spent}")
    if story and story.pruned:
        screen.say(f"\nThe counts are too low for {', '.join(story.pruned)}: gate no longer has all of that time.")


def _story(record: Tick) -> str:
    beat = record.heartbeat
    if not beat:
        return record.reason
    if beat.status is Status.SKIPPED or beat.is_by_fixer or (beat.patch and not beat.counted):
        return f"No wake. {beat.reason}"
    return f"Agent ran (cost {cost(beat.cost, beat.tokens)}). {beat.reason}"


def _show_sections(sections: Sections) -> None:
    for number, (title, lines) in enumerate(sections):
        screen.heading(f"\n{title}" if number else title)
        screen.labelled(lines)
