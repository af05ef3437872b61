"""How long work looks while it runs, and a tick when it is done."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from gate.cli import screen
from gate.ledger.records import Notice, Outcome, SkipReason, Status, Tick
from gate.redact.clean import plain
from gate.system import signals
from gate.system.progress import Progress
from gate.wording import spoken

SHOW_AFTER = 0.5  # A quick tick shows no spinner, and never loads rich.


@contextmanager
def progress(name: str, doing: Progress) -> Iterator[None]:
    if not _is_watched():
        yield
        return
    started, done = time.monotonic(), threading.Event()

    def spin() -> None:
        if done.wait(SHOW_AFTER):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            while not done.is_set():
                took = spoken(int(time.monotonic() - started))
                status.update(Text(plain(f"{name}: {doing.step or 'starting'} ({took})")))
                done.wait(0.2)

    spinner = threading.Thread(target=spin, daemon=True)
    with signals.held_back():  # The thread keeps them held back, or it would let one in during a write.
        spinner.start()
    try:
        yield
    finally:
        done.set()
        spinner.join()


def waiting(name: str, step: str) -> AbstractContextManager[None]:
    """For work that has only one step."""
    doing = Progress()
    doing(step)
    return progress(name, doing)


def validating(name: str) -> AbstractContextManager[None]:
    """For checking a check's options, which takes long only when a remote is asked about a --ref."""
    return waiting(name, "checking the branch and the other options")


def rest(seconds: float, due: float | None) -> None:
    """Sleeps, under a countdown to the next tick that leaves no trace."""
    if not _is_watched():
        return time.sleep(seconds)
    waiting = f"next tick in {spoken(max(round(due - time.time()), 1))}" if due else "waiting for `gate wake`"
    print(f"{waiting} (Ctrl-C to stop)", end="", file=sys.stderr, flush=True)
    time.sleep(seconds)
    print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def show(record: Tick, *, quiet: bool, notices: Sequence[Notice] = ()) -> None:
    """A `quiet` pass prints nothing, so cron sends no mail."""
    if quiet and (record.outcome is Outcome.PASSED or record.asleep is SkipReason.UNCHANGED):
        return
    seconds = (record.finished or record.started) - record.started
    took = spoken(seconds) if seconds >= 1 else f"{seconds * 1000:.0f}ms"
    screen.headline(
        time.strftime("%H:%M:%S", time.localtime(record.started)), record.check, record.outcome, f"in {took}"
    )
    beat = record.heartbeat
    if record.outcome is not Outcome.PASSED:
        screen.say(record.reason, indent="  ")
    if beat and not (beat.status is Status.SKIPPED and beat.reason in record.reason):
        screen.say(beat.reason, indent="  ")
    if beat and (said := beat.findings if beat.patch else beat.findings or beat.summary):
        screen.verbatim(said, "    ")
    for notice in notices:
        if notice.topic == "ended":
            screen.say(notice.body.replace("\n\n", " "), indent="  ")
        elif notice.topic not in ("recovered", "untrusted"):
            screen.say(notice.body.rpartition("\n\n")[2], indent="  ")


def _is_watched() -> bool:
    """A job in the background must not draw over the prompt."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return False
    with suppress(OSError):  # A terminal that is not this session's has no background.
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    return True
