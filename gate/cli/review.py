"""Commands that review a patch."""

import sys
from collections.abc import Callable
from itertools import islice

import click

from gate.cli import example, json_option, live, screen
from gate.cli.ledger import name_argument, open_ledger, resolve
from gate.commands import pending, publish, review
from gate.incidents import patch_state
from gate.ledger import checks, patches
from gate.ledger.database import Database
from gate.system import signals
from gate.system.progress import Progress
from gate.ui.views import patch as patch_view
from gate.ui.views import shapes
from gate.ui.views.diff import marked
from gate.ui.views.words import DIFF


@click.command(epilog=example("gate diff tests"))
@name_argument
@json_option
def diff(name: str | None, *, as_json: bool) -> None:
    """Show the latest patch. It is highlighted on a terminal, and a plain patch in a pipe."""
    db = open_ledger()
    record = review.latest(db, resolve(db, name, prefer_failing=True))
    waiting, patch = pending.patch(db, record), patch_state.content(db, record)
    if as_json:
        text, warning = patch.diff.decode(errors="replace"), patch_view.warning(waiting)
        return screen.emit({**shapes.patch(record), "base": patch.base, "diff": text, "warning": warning})
    screen.heading(f"{patch_view.title(waiting)}.", err=not screen.on_terminal())
    screen.labelled(patch_view.lines(waiting), err=not screen.on_terminal())
    if not screen.on_terminal():
        sys.stdout.buffer.write(patch_state.export(db, record))
        return None
    click.echo()
    # The terminal wraps long lines itself, so that they can be copied whole.
    styles = {part: screen.in_style("{}", style) for part, style in DIFF.items()}
    lines = (styles.get(part, "{}").format(line) for part, line in marked(patch.diff))
    while some := list(islice(lines, 1000)):
        print("\n".join(some))
    return None


@click.command(epilog=example("gate apply tests"))
@name_argument
@click.option(
    "--branch",
    is_flag=False,
    flag_value="",
    metavar="[BRANCH]",
    help="Commit it on a new branch instead, and leave the checkout alone.  [default: gate/NAME-PATCH]",
)
@click.option("--pr", is_flag=True, help="Also push that branch, and open a pull request with gh.")
@json_option
def apply(name: str | None, branch: str | None, *, pr: bool, as_json: bool) -> None:
    """Take the patch: into your files, a branch or a pull request.

    Your other edits stay as they are.
    """
    db = open_ledger(to_change=True)
    if branch and not name and branch in checks.names(db):  # `gate apply --branch NAME`
        name, branch = branch, ""
    record = review.latest(db, resolve(db, name, prefer_failing=True))

    def act(progress: Progress) -> str:
        if branch is None and not pr:
            return review.apply(db, record, progress=progress)
        return publish.to_branch(db, record, branch or f"gate/{record.check}-{record.id}", progress, pull_request=pr)

    _carry_out(db, record.check, act, as_json=as_json)


@click.command(epilog=example('gate reject tests --why "fix the parser, not the caller"'))
@name_argument
@click.option("--why", metavar="TEXT", help="What is wrong with it. The next attempt is told.")
@json_option
def reject(name: str | None, why: str | None, *, as_json: bool) -> None:
    """Send the waiting patch back."""
    db = open_ledger(to_change=True)
    record = review.latest(db, resolve(db, name, prefer_failing=True))
    _carry_out(db, record.check, lambda _: review.reject(db, record, why), as_json=as_json)


@click.command(epilog=example("gate undo tests"))
@name_argument
@json_option
def undo(name: str | None, *, as_json: bool) -> None:
    """Take the last applied patch out again. Wakes then wait for `gate resume`."""
    db = open_ledger(to_change=True)
    name = resolve(db, name)
    _carry_out(db, name, lambda _: review.undo(db, name), as_json=as_json)


@click.command(epilog=example("gate approve tests"))
@name_argument
@json_option
def approve(name: str | None, *, as_json: bool) -> None:
    """Let the agent of an --ask check start, or apply the waiting patch."""
    db = open_ledger(to_change=True)
    name = resolve(db, name)
    _carry_out(db, name, lambda progress: review.approve(db, name, progress=progress), as_json=as_json)


def _carry_out(db: Database, name: str, action: Callable[[Progress], str], *, as_json: bool) -> None:
    """Ctrl-C stops the action until it begins to write. From then on it finishes, and says so."""
    progress = Progress()
    try:
        with live.progress(name, progress), signals.finishing_once_begun():
            sentence = action(progress)
    except KeyboardInterrupt:
        screen.say("\nStopped by Ctrl-C. Your checkout is as it was.", err=True)
        sys.exit(1)
    if signals.caught():
        sentence = f"It was too late to stop. {sentence}"
    newest = next(iter(patches.own_and_shared(db, name)), None)
    screen.done(sentence, as_json=as_json, name=name, patch=newest and shapes.patch(newest))
