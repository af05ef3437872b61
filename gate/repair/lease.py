"""Renews a run's lease while it works. A run that cannot renew is stopped before anyone may take its place."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gate import GateError
from gate.checks.values import duration
from gate.ledger import budget, checks, heartbeats, steps
from gate.ledger.checks import STOPPED
from gate.ledger.database import LedgerError
from gate.repair.context import Run
from gate.system import signals
from gate.system.waiting import LOST_LEASE, CancelToken, Interrupted

SAFE_SHARE = 0.6  # Of a lease. The rest is for the agent to be stopped in.


def lease_seconds() -> float:
    try:
        return max(duration(os.environ.get("GATE_LEASE") or "30s"), 2)
    except GateError as error:
        raise GateError(f"GATE_LEASE: {error}") from None


def still_ours(written: object) -> None:
    """Stops the run if a write was refused. The ledger refuses a run's writes once it has lost its lease."""
    if not written:
        raise Interrupted(LOST_LEASE)


@contextmanager
def renewing(run: Run, locks: tuple[int, ...]) -> Iterator[CancelToken]:
    """The token cancels the run's work if it loses its lease, or if its check or its agent is switched off."""
    db, beat, lease = run.db, run.beat, lease_seconds()
    done = threading.Event()
    renewed = run.claimed
    why_stop: str | None = None

    def renew() -> None:
        nonlocal renewed, why_stop
        while not done.wait(min(lease / 10, 0.5)):
            asked = time.monotonic()
            with suppress(LedgerError):
                if not heartbeats.renew(db, beat.id, lease):
                    why_stop = LOST_LEASE
                    return
                renewed = asked
                if step := run.loaded.progress.news():
                    steps.note(db, beat.check, step)
                if not checks.is_on(db, beat.check):
                    why_stop = STOPPED
                elif budget.is_stopped(db, beat.agent):
                    why_stop = "The agent was switched off."

    def reason_to_stop() -> str | None:
        silent = time.monotonic() - renewed > lease * SAFE_SHARE
        return why_stop or (LOST_LEASE if silent else None) or signals.reason_to_stop()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield CancelToken(reason_to_stop, locks, lease * SAFE_SHARE)
    finally:
        done.set()
