"""Begins a tick, if its check is switched on and its locks are free. Otherwise it records why it was skipped."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gate.incidents import recovery, silence
from gate.ledger import checks, incidents, steps, ticks, wakeups
from gate.ledger.checks import STOPPED
from gate.ledger.database import Database, LedgerError
from gate.ledger.records import Cause, CheckState, Incident, Outcome, SkipReason, Tick
from gate.system import signals
from gate.system.locks import shared_lock, try_lock
from gate.system.waiting import CancelToken
from gate.workspace.loaded import LoadedCheck

ASK_EVERY = 0.5  # Seconds between a running tick's questions to the ledger.


class TickContext(NamedTuple):
    """A tick that has begun. It holds the check's lock."""

    db: Database
    loaded: LoadedCheck
    tick: Tick
    causes: set[Cause]
    check_state: CheckState
    incident: Incident | None  # The one that is open.
    cancel: CancelToken
    is_routine: bool = False  # Whether it found nothing to take over, as `checks.has_loose_ends` tells.


@contextmanager
def admit(
    db: Database, loaded: LoadedCheck, cause: Cause | None, due: float | None, max_ticks: int | None
) -> Iterator[TickContext | Tick | None]:
    """Gives the tick that has begun, or the record of one that was skipped. Wakeups alone leave no such record."""

    def skip(why: SkipReason, reason: str) -> Tick | None:
        return _skip(db, loaded.name, cause, due, why, reason) if cause else None

    with try_lock(loaded.lock) as lock:
        check_state = checks.get(db, loaded.name)
        if check_state.off:
            yield skip(SkipReason.OFF, f"The check is switched off. `gate resume {loaded.name}` starts it.")
        elif lock is None:
            yield skip(SkipReason.LOCKED, "The check's lock is held: an earlier tick or its agent is still running.")
        elif max_ticks and check_state.probed >= max_ticks:  # Its last tick has ended since the caller counted.
            yield None
        else:
            with shared_lock(loaded.check.lock, cancel_token(db, loaded, lock), 0) as cancel:
                if cancel:
                    yield _begin(db, loaded, cause, due, check_state, cancel)
                else:
                    yield skip(SkipReason.LOCKED, f"The lock {loaded.check.lock} is held by another program.")


def cancel_token(db: Database, loaded: LoadedCheck, lock: int) -> CancelToken:
    """Cancels the work when the check is stopped. Asking the token also reports progress and renews the lease."""
    asked = renewed = time.monotonic()

    def reason_to_stop() -> str | None:
        nonlocal asked, renewed
        if time.monotonic() - asked >= ASK_EVERY:
            asked = time.monotonic()
            with suppress(LedgerError):  # The probe may finish: it costs nothing.
                if not checks.is_on(db, loaded.name):
                    return STOPPED
                if step := loaded.progress.news():
                    steps.note(db, loaded.name, step)
                if db.shared and asked - renewed >= ticks.LEASE / 12:
                    ticks.renew(db, loaded.name)
                    renewed = asked
        return signals.reason_to_stop()

    return CancelToken(reason_to_stop, (lock,))


def _begin(
    db: Database, loaded: LoadedCheck, cause: Cause | None, due: float | None, state: CheckState, cancel: CancelToken
) -> TickContext | None:
    """Begins the tick and claims the check's wakeups. None if it was only for wakeups, and they are gone."""
    name, begun = loaded.name, None
    if cause and not checks.has_loose_ends(db, name):  # That is so for most ticks, which then need no transaction.
        tick = ticks.begin(db, name, cause, due, time.time())
        return TickContext(db, loaded, tick, {cause}, state, None, cancel, is_routine=True)
    with db.transaction():
        now = time.time()
        left_copies = recovery.after_crash(db, name, now)
        if cause or wakeups.waiting_for(db, name, now):
            tick = ticks.begin(db, name, cause or Cause.TIMER, due, now)
            causes = wakeups.claim(db, name, tick.id) | ({cause} if cause else set())
            tick = ticks.set_cause(db, tick, next((each for each in Cause if each in causes), tick.cause))
            begun = TickContext(db, loaded, tick, causes, state, incidents.current(db, name), cancel)
    if left_copies:
        recovery.remove_copies(db)
    return begun


def _skip(db: Database, name: str, cause: Cause, due: float | None, why: SkipReason, reason: str) -> Tick:
    now = time.time()
    with db.transaction():
        tick = ticks.begin(db, name, cause, due, now)
        tick = tick._replace(finished=now, outcome=Outcome.SKIPPED, reason=reason, asleep=why)
        ticks.finish(db, tick)
        if why is SkipReason.LOCKED:
            silence.after_skip(db, name, reason, now)
    return tick
