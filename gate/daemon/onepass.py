"""`gate tick`: every due check, then at most one heartbeat for each agent, with no daemon."""

import time
from functools import partial

from gate import enrol
from gate.checks import store
from gate.daemon import client
from gate.daemon.scheduler import Scheduler
from gate.ledger import checks, ticks
from gate.ledger.database import Database
from gate.ledger.records import Cause, Tick
from gate.system import signals

AT_ONCE = 32
# Cron starts this a moment before or after a slot. Without some allowance, every other slot would be late.
EARLIEST, EARLY_SHARE = 2.0, 0.05


def one_pass(db: Database) -> tuple[list[Tick], list[str]]:
    """The ticks that it made, and what kept it from others."""
    scheduler, now = Scheduler(db, client.borrow_secrets(db.home, store.names(db.home))), time.time()
    client.note_pass(db.home)
    enrol.adopt_strays(db)
    scheduler.tidy(now)
    for name in store.names(db.home):  # A damaged file is named now, not when it next falls due.
        scheduler.saved(name)
    made: list[Tick] = []

    def look(saved: store.Saved, cause: Cause | None, due: float | None) -> None:
        if record := scheduler.look(saved, cause, due)[1]:
            made.append(record)

    now = time.time()
    due = {name: moment for name, moment in checks.due_by(db, now + EARLIEST) if moment - now <= _allowance(db, name)}
    woken = [each.check for each in scheduler.woken(now)]
    for name in dict.fromkeys([*due, *woken]):
        while len(scheduler.threads) >= AT_ONCE and not _all_slow(now):
            time.sleep(0.01)
        if signals.caught():
            break
        if name in due and (saved := scheduler.claim(name, due[name], time.time())):
            scheduler.spawn(name, partial(look, saved, Cause.TIMER, due[name]))
        elif name in woken and (saved := scheduler.saved(name)):
            scheduler.spawn(name, partial(look, saved, None, None))
        now = time.time()
    scheduler.join()
    scheduler.start_agents(drain=False)
    scheduler.join()
    for record in made:
        scheduler.wind_up(record.check)
    scheduler.start_chores(time.time())
    scheduler.join()
    problems = [*scheduler.broken.values(), *(each.problem for each in scheduler.faults.values())]
    return [ticks.get(db, record.id) or record for record in sorted(made)], problems


def _allowance(db: Database, name: str) -> float:
    standing = checks.find(db, name)
    is_interval = standing and standing.schedule and standing.schedule.startswith("every")
    return min(EARLIEST, EARLY_SHARE * (standing.period or 0)) if standing and is_interval else 0


def _all_slow(last_start: float) -> bool:
    """Hung probes must not keep the rest from starting."""
    return time.time() - last_start > 1
