"""Tries a new check in a copy once it has passed, so that a missing option is known before its first failure.

It has a process of its own, which keeps all that a copy needs out of the daemon's memory.
"""

import os
import sys
import time
from contextlib import suppress

from gate.agents.checkup import PROBLEM
from gate.incidents import notices
from gate.ledger import checks, outbox, troubles
from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.probe.subject import Subject, subject_of
from gate.repair.rehearsal import try_workspace
from gate.scheduler import client, turn
from gate.system.digest import digest_of
from gate.system.home import find_home
from gate.system.locks import try_lock
from gate.system.log import log_failure
from gate.system.waiting import CancelToken, Interrupted
from gate.workspace import tracker
from gate.workspace.passes import Passes

PATIENCE = 3600  # For the rehearsals of other checks, which take turns.


def try_copy(db: Database, name: str) -> None:
    loaded = client.load_with_secrets(db.home, name)
    if loaded.check.ref or subject_of(loaded.check) is Subject.SERVICE:
        return
    loaded.yields = True
    cancel = CancelToken(lambda: None if checks.is_on(db, name) and client.pid(db.home) else checks.STOPPED, ())
    with try_lock(db.home.folder("locks") / ".rehearsal", PATIENCE, cancel) as lock:
        if lock is None:
            return
        passes = Passes(loaded)
        if not (passes.last() and (tree := tracker.current(loaded))):
            return
        if not passes.of(tree):  # The code has changed since it passed, so a failure might be its own.
            client.ask_for_rehearsal(db.home, name)
            return
        finding, problem = try_workspace(loaded, None, cancel)
    if finding is not PROBLEM:
        return
    if not (tree := tracker.current(loaded)) or not passes.of(tree):  # It has changed during the rehearsal.
        client.ask_for_rehearsal(db.home, name)
        return
    advice = f"`gate set {name}` changes an option, and tries again."
    key = digest_of(problem.encode())[:8]
    notice = notices.about_check(name, "copy", "passes, but not in a copy", problem, advice, again=key)
    with checks.locked(db, name):
        troubles.note(db, name, troubles.Topic.COPY, problem, time.time())
        outbox.post(db, notice, time.time())
    turn.send_notices(db, loaded)


if __name__ == "__main__":
    os.nice(10)
    home = find_home()
    try:
        with suppress(Interrupted):
            try_copy(connect(home), sys.argv[1])
    except Exception as error:  # noqa: BLE001
        log_failure(home, f"trying {sys.argv[1]} in a copy", error)
