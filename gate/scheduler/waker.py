"""Answers one check's wakeups when no daemon is running, then exits."""

import sys
import time

from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.scheduler import turn
from gate.scheduler.client import load_with_secrets, waker_lock
from gate.scheduler.timekeeper import Timekeeper
from gate.system import signals
from gate.system.home import find_home
from gate.system.locks import try_lock
from gate.system.log import log_failure
from gate.system.waiting import wait_for


def answer(db: Database, name: str) -> None:
    timekeeper = Timekeeper(db, lambda _: None, lambda: [name])  # With no check to find, it yields only wakeups.

    def is_done() -> bool:
        for _ in timekeeper.turns(time.time()):
            loaded = load_with_secrets(db.home, name)
            turn.take_turn(db, loaded, None)
            turn.send_notices(db, loaded)
        return bool(signals.caught() or not timekeeper.woken(time.time()))

    # Asked again once the lock is free, as a wakeup that found the lock held has started no process of its own.
    while timekeeper.woken(time.time()) and not signals.caught():
        with try_lock(waker_lock(db.home, name)) as lock:
            if lock is None:
                return
            wait_for(is_done, pause=0.1)


if __name__ == "__main__":
    signals.catch()
    home = find_home()
    try:
        answer(connect(home), sys.argv[1])
    except Exception as error:  # noqa: BLE001
        log_failure(home, f"waking {sys.argv[1]}", error)
