"""Whether a tick may probe: the switch, the locks and trust. With them comes the leash that can end its work."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from gate.ledger import checks, ticks
from gate.ledger.database import Database, LedgerError
from gate.ledger.records import Asleep, Standing
from gate.system import signals
from gate.system.locks import in_turn, try_lock
from gate.system.process import Leash
from gate.watch import Watch

ASK_EVERY = 0.5
STOPPED = "The check was stopped or removed."


class Admission(NamedTuple):
    standing: Standing
    leash: Leash


class Refusal(NamedTuple):
    why: Asleep
    reason: str


@contextmanager
def admit(db: Database, watch: Watch) -> Iterator[Admission | Refusal]:
    with try_lock(watch.lock) as lock:
        standing = checks.get(db, watch.name)
        if standing.off:
            yield Refusal(Asleep.OFF, f"The check is switched off. `gate resume {watch.name}` starts it.")
        elif lock is None:
            yield Refusal(Asleep.LOCKED, "The check's lock is held: an earlier tick or its agent is still running.")
        elif distrust := watch.saved.distrust():
            yield Refusal(Asleep.UNTRUSTED, distrust)
        else:
            with further_lock(watch, leash_for(db, watch, lock)) as leash:
                held = f"The lock {watch.check.lock} is held by another program."
                yield Admission(standing, leash) if leash else Refusal(Asleep.LOCKED, held)


def leash_for(db: Database, watch: Watch, lock: int) -> Leash:
    asked = renewed = time.monotonic()

    def reason_to_stop() -> str | None:
        nonlocal asked, renewed
        if time.monotonic() - asked >= ASK_EVERY:
            asked = time.monotonic()
            with suppress(LedgerError):  # The probe may finish: it costs nothing.
                if not checks.is_on(db, watch.name):
                    return STOPPED
                if db.shared and asked - renewed >= ticks.LEASE / 12:
                    ticks.renew(db, watch.name)
                    renewed = asked
        return signals.reason_to_stop()

    return Leash(reason_to_stop, (lock,))


@contextmanager
def further_lock(watch: Watch, leash: Leash) -> Iterator[Leash | None]:
    """The leash with `--lock` added, or None if another program holds that."""
    if not (path := watch.check.lock):
        yield leash
        return
    with ExitStack() as stack:
        stack.enter_context(in_turn(path, leash.check))
        lock = stack.enter_context(try_lock(path))
        yield None if lock is None else leash._replace(locks=(*leash.locks, lock))
