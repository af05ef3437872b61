"""Keeps the board's picture of the ledger fresh, reading again only the checks that have changed."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from gate import GateError
from gate.checks.profiles import load_profiles
from gate.ledger import checks, heartbeats, incidents, ticks
from gate.ledger.connect import Pool
from gate.ledger.database import Database
from gate.scheduler.timekeeper import is_overdue
from gate.system.log import describe
from gate.ui.views import glance
from gate.ui.views.agents import today
from gate.ui.views.status import Report, lacks_daemon, reports_on

ALWAYS_READ = 10  # Each look reads this many checks in turn, as an edited or damaged file leaves no mark in the ledger.


class Picture(NamedTuple):
    reports: Sequence[Report] = ()  # The most urgent first.
    spending: Sequence[tuple[str, str]] = ()  # Each agent, and what it has used today.
    lacks_daemon: bool = False
    problem: str = ""  # Why the ledger cannot be read. The other fields are then empty, so nothing stale is shown.


class Feed:
    def __init__(self, pool: Pool) -> None:
        self.cpu_seconds = 0.0  # What the last look took.
        self._pool = pool
        self._marks: dict[str, object] = {}  # For each check, values that differ once it has changed.
        self._reports: dict[str, Report] = {}  # In the order in which they were last read.

    def look(self) -> Picture:
        started = time.thread_time()
        try:
            return self._pool.run(self._picture)
        except Exception as error:  # noqa: BLE001  # Whatever is wrong is shown, and the next look starts afresh.
            self._marks, self._reports = {}, {}
            return Picture(problem=describe(error))
        finally:
            self.cpu_seconds = time.thread_time() - started

    def _picture(self, db: Database) -> Picture:
        now, check_states = time.time(), checks.every(db)
        open_incidents, probing = incidents.all_open(db), ticks.probing(db)
        marks: dict[str, object] = {
            each.name: (each, open_incidents.get(each.name), each.name in probing, is_overdue(each, now))
            for each in check_states
        }
        stale = {
            *(name for name, mark in marks.items() if mark != self._marks.get(name)),
            *(name for name, each in self._reports.items() if each.queue or each.patch or each.step),
            *probing,
            *(run.check for run in heartbeats.running(db)),
            *list(self._reports)[:ALWAYS_READ],
        }
        fresh = reports_on(db, now, [each for each in check_states if each.name in stale])
        kept = {name: report for name, report in self._reports.items() if name in marks and name not in stale}
        self._marks, self._reports = marks, kept | {each.name: each for each in fresh}
        return Picture(
            sorted(self._reports.values(), key=glance.urgency),
            _spending(db, now),
            lacks_daemon(db, check_states, now),
        )


def _spending(db: Database, now: float) -> list[tuple[str, str]]:
    try:
        profiles = load_profiles(db.home)
    except GateError as error:
        return [("agents", str(error))]
    return [(name, today(db, profile, now)) for name, profile in profiles.items()]
