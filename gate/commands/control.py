"""What a person can do with a check. Each action returns a sentence that says what it did."""

import shutil
import time
from pathlib import Path

from gate import GateError
from gate.checks import store
from gate.commands.secret_offers import offer_to_daemon, offers
from gate.ledger import budget, checks, incidents, patches, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause
from gate.scheduler import client, lifecycle, roster
from gate.system.locks import is_held, lock_of
from gate.system.waiting import wait_for
from gate.wording import spoken
from gate.workspace.checkout import Checkout

PATIENCE = 15  # Seconds to wait for a stopped check's work to end.


def stop(db: Database, name: str, pause: float | None = None) -> str:
    """With a `pause`, the check comes back by itself after that many seconds."""
    if pause is None:
        checks.switch_off(db, name, "stopped")
    elif not checks.pause(db, name, time.time() + pause):
        return f"{name} is switched off already, and stays so until `gate resume {name}`."
    client.nudge(db.home)
    still = "" if _wait_until_idle(db, name) else " Its running work has been told to end, and has not yet."
    then = f"Nothing runs until `gate resume {name}`." if pause is None else f"It starts again in {spoken(pause)}."
    return f"Stopped {name}.{still} {then}"


def resume(db: Database, name: str) -> str:
    """Switches the check on, and renews its incident's attempts. The agent's daily budget is never renewed."""
    saved = checks.saved_here(db, name)
    check = saved.check() if saved else None
    now = time.time()
    with checks.locked(db, name):
        check_state = checks.get(db, name)
        if check_state.off:
            checks.switch_on(db, name, now, check.for_ if check else None)
            if check:
                roster.start(db, check, now)
            elif check_state.schedule:  # Another host has the check, and its next tick restores the rhythm.
                checks.schedule(db, name, check_state.schedule, check_state.period, now if check_state.period else None)
        checks.hold(db, name, None)
        checks.note_remedies(db, name, ())
        incidents.start_round(db, name)
        budget.cut_backoffs_short(db)
        if check_state.schedule and not check_state.off and incidents.current(db, name):
            wakeups.add(db, name, Cause.TIMER, now)  # Or the new attempts would wait for the schedule.
    if saved and check_state.schedule:
        # After `gate shutdown`, cron may be keeping the time.
        if not client.pid(db.home) and not lifecycle.was_shut_down(db.home):
            lifecycle.start(db.home, offers(db.home, store.names(db.home)))
        offer_to_daemon(db.home, name)
    runs = f"of {check.max_runs} agent runs " if check else ""
    return f"Resumed {name}, with a fresh budget {runs}for its incident. The agent's daily limits stand."


def remove(db: Database, name: str) -> str:
    _refuse_to_lose_work(db, name)
    checks.switch_off(db, name, "stopped")
    _wait_until_idle(db, name)
    with db.transaction():
        checks.remove(db, name)
        store.path_of(db.home, name).unlink(missing_ok=True)
    for kept in ("revisions", "checkouts"):
        shutil.rmtree(db.home.state / kept / name, ignore_errors=True)
    client.set_secrets(db.home, {name: {}})
    return f"Removed {name}, with its history and its patches."


def wake(db: Database, name: str, cause: Cause) -> str:
    """The wakeup is stored before this returns, so it outlasts a crash."""
    checks.end_pauses(db, time.time())
    if checks.get(db, name).off:
        raise GateError(f"{name} is switched off. Run `gate resume {name}` first.")
    saved = checks.saved_here(db, name)
    # A person's shell may have the secrets that a reboot took from the daemon.
    if saved and cause is Cause.PERSON:
        offer_to_daemon(db.home, name)
    wakeups.add(db, name, cause, time.time())
    if saved:
        client.see_to_wakeups(db.home, name)
    return f"Woke {name}. See how it went with `gate why {name}`."


def _refuse_to_lose_work(db: Database, name: str) -> None:
    """Until the owner's next commit shows that they have moved on, the patch may be wanted for `gate undo`."""
    from gate.incidents.patch_state import content
    from gate.repair.guard.unsaved import LOSES_WORK

    for record in patches.of_check(db, name):
        if record.in_tree and (record.suspicion or "").startswith(LOSES_WORK):
            base = content(db, record).base
            if base and base == Checkout(Path(checks.get(db, name).folder)).head():
                raise GateError(
                    f"patch {record.id} holds the only copy of work that it deleted, so {name} was not removed. "
                    f"Get that back with `gate undo {name}`, or commit first if you can do without it."
                )


def _wait_until_idle(db: Database, name: str) -> bool:
    return wait_for(lambda: not is_held(lock_of(db.home, name)), PATIENCE)
