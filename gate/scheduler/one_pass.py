"""`gate tick`: every due check, then at most one heartbeat for each agent, with no daemon."""

import time
from functools import partial

from gate.checks import store
from gate.ledger import ticks
from gate.ledger.database import Database
from gate.ledger.records import Tick
from gate.scheduler import client, roster, turn
from gate.scheduler.scheduler import Scheduler
from gate.scheduler.timekeeper import Turn
from gate.system import signals
from gate.system.progress import Progress
from gate.system.waiting import wait_for

AT_ONCE = 32


def one_pass(db: Database, progress: Progress) -> tuple[list[Tick], list[str]]:
    """Returns the ticks that were made, and a sentence for each check or agent that could not be run."""
    scheduler = Scheduler(db, client.borrow_secrets(db.home, store.names(db.home)))
    now = time.time()
    client.note_pass(db.home)
    roster.adopt_strays(db)
    scheduler.tidy(now)
    for name in store.names(db.home):  # A damaged file is named now, not when it next falls due.
        scheduler.saved(name)
    made: list[Tick] = []

    def take(its_turn: Turn) -> None:
        if (loaded := scheduler.load(its_turn.name)) and (record := scheduler.tick(loaded, its_turn)):
            made.append(record)
            if turn.asked_for(db, record):  # That a service is down must not wait for any diagnosis.
                turn.send_notices(db, loaded)

    progress("probing the checks that are due")
    for each in scheduler.timekeeper.turns(time.time(), last_call=True):
        scheduler.spawn(each.name, partial(take, each))
        wait_for(lambda: len(scheduler.workers.jobs) < AT_ONCE, 1, pause=0.01)  # Hung probes must not hold up the rest.
        if signals.caught():
            break
    scheduler.workers.join()
    progress("repairing")
    scheduler.start_agents(drain=False)
    scheduler.workers.join()
    progress("sending notices")
    for record in made:
        scheduler.wind_up(record.check)
    scheduler.start_chores(time.time())
    scheduler.workers.join()
    problems = [*scheduler.broken.values(), *(each.problem for each in scheduler.faults.values())]
    return [ticks.get(db, record.id) or record for record in sorted(made)], problems
