"""Answers one check's wakeups when no daemon is running, then exits."""

import sys
import time

from gate import turn
from gate.daemon.client import waker_lock
from gate.ledger import wakeups
from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.policy import timing
from gate.system import signals
from gate.system.home import find_home
from gate.system.locks import try_lock
from gate.system.log import log_failure
from gate.watch import load


def answer(db: Database, name: str) -> None:
    # Looked at again once the lock is free: a wakeup that found it held has left no process of its own.
    while _pending(db, name):
        with try_lock(waker_lock(db.home, name)) as lock:
            if lock is None:
                return
            while pending := _pending(db, name):
                if timing.burst_ends(pending.oldest, pending.newest) <= time.time():
                    watch = load(db.home, name)
                    turn.take_turn(db, watch, None)
                    turn.send_notices(db, watch)
                time.sleep(0.1)


def _pending(db: Database, name: str) -> wakeups.Pending | None:
    pending = wakeups.waiting_for(db, name, time.time())
    return pending if pending and pending.wanted and not signals.caught() else None


if __name__ == "__main__":
    signals.catch()
    home = find_home()
    try:
        answer(connect(home), sys.argv[1])
    except Exception as error:  # noqa: BLE001
        log_failure(home, f"waking {sys.argv[1]}", error)
