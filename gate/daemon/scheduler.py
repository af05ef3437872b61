"""Finds what is due and gives each piece of work a thread. It only keeps time: all state is in the ledger."""

import os
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from gate import turn
from gate.checks import store
from gate.errors import GateError
from gate.ledger import checks, incidents, outbox, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, Tick
from gate.policy import timing
from gate.steps import recovery
from gate.system.log import describe, log_failure
from gate.tick import tick
from gate.watch import Watch

LATE = 5.0  # Ticks that are this far behind, as after sleep or a reboot, are started one by one,
STAGGER, WHOLE_STAGGER = 0.5, 10.0  # this far apart, and all within this long.


class Fault(NamedTuple):
    problem: str
    since: float
    lasted: float  # From the first failure in a row to the latest. One alone may be a passing lock, or a removal.


class Scheduler:
    def __init__(self, db: Database, secrets: Mapping[str, Mapping[str, str]]) -> None:
        self.db, self.secrets = db, secrets
        self.threads: dict[threading.Thread, str] = {}
        self.broken: dict[str, str] = {}  # Checks that cannot be read, and why.
        self.faults: dict[str, Fault] = {}  # Work that could not even record its failure, by label.
        self.retiring = False

    def saved(self, name: str) -> store.Saved | None:
        """None if the check is another host's, or cannot be read."""
        try:
            saved = store.on_this_host(self.db.home, name, shared=self.db.shared)
        except GateError as error:
            if checks.find(self.db, name):  # It was not simply removed.
                self.broken[name] = str(error)
            return None
        self.broken.pop(name, None)
        return saved

    def is_ours(self, name: str) -> bool:
        return not self.db.shared or store.path_of(self.db.home, name).exists()

    def ours(self) -> list[str] | None:
        """None stands for all. In a fleet, some other host's check is always due."""
        return store.names(self.db.home) if self.db.shared else None

    def claim(self, name: str, due: float, now: float) -> store.Saved | None:
        """Takes a due check's slot. None if another scheduler got there first."""
        if not (saved := self.saved(name)):
            return None
        check = saved.check()
        following = check.every.after(due, max(now, due), check.timezone) if check.every else None
        return saved if checks.claim_slot(self.db, name, due, following) else None

    def start_due(self, due: list[tuple[str, float]], now: float) -> None:
        late = sum(now - moment > LATE for _, moment in due)
        for place, (name, moment) in enumerate(due):
            if saved := self.claim(name, moment, now):
                delay = place * min(STAGGER, WHOLE_STAGGER / late) if place < late else 0
                self.spawn(name, partial(self._take_turn, saved, Cause.TIMER, moment, delay))

    def start_woken(self, pending: list[wakeups.Pending], now: float) -> None:
        for each in pending:
            ripe = timing.wakeups_ripen(each.oldest, each.newest, ticks.last_started(self.db, each.check)) <= now
            if ripe and not self.is_working_on(each.check) and (saved := self.saved(each.check)):
                self.spawn(each.check, partial(self._take_turn, saved, None, None, 0))

    def woken(self, now: float) -> list[wakeups.Pending]:
        return [each for each in wakeups.pending(self.db, now) if each.wanted and self.is_ours(each.check)]

    def tidy(self, now: float) -> None:
        for name, due in checks.far_ahead(self.db, now, self.ours()):
            checks.claim_slot(self.db, name, due, now)
        for name in wakeups.far_ahead(self.db, now):
            if saved := self.saved(name):
                with self.db.transaction():
                    checks.lock(self.db, name)
                    wakeups.bring_forward(self.db, name, now, saved.check().settle)
        recovery.redo_lost_ticks(self.db, now)
        recovery.live_runs(self.db, now)

    def start_agents(self, *, drain: bool) -> None:
        for agent in {incident.agent for incident in incidents.queued(self.db) if incident.agent}:
            if not self.is_working_on(f"agent {agent}"):
                self.spawn(f"agent {agent}", partial(self._run_agent, agent, drain=drain))

    def start_chores(self, now: float) -> None:
        """Ends the watches whose time is up, and tries again the notices that failed."""
        for name in {*checks.expired_by(self.db, now), *outbox.checks_to_retry(self.db, now)}:
            if self.is_ours(name) and not self.is_working_on(name):
                self.spawn(name, partial(self.wind_up, name))

    def spawn(self, label: str, work: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                work()
                self.faults.pop(label, None)
            except Exception as error:  # noqa: BLE001  # One broken check never stops the others.
                log_failure(self.db.home, label, error)
                now = time.monotonic()
                since = self.faults[label].since if label in self.faults else now
                self.faults[label] = Fault(describe(error), since, now - since)
            finally:
                del self.threads[thread]

        thread = threading.Thread(target=guarded, daemon=True)
        self.threads[thread] = label
        thread.start()

    def is_working_on(self, label: str) -> bool:
        return label in list(self.threads.values())

    def join(self) -> None:
        for thread in list(self.threads):
            thread.join()

    def watch(self, saved: store.Saved) -> Watch:
        return Watch(self.db.home, saved, ChainMap(dict(self.secrets.get(str(saved.options["name"]), {})), os.environ))

    def look(self, saved: store.Saved, cause: Cause | None, due: float | None) -> tuple[Watch, Tick | None]:
        watch = self.watch(saved)
        return watch, None if turn.end_if_over(self.db, watch) else tick(self.db, watch, cause, due)

    def wind_up(self, name: str, watch: Watch | None = None) -> None:
        if watch := watch or self._find(name):
            turn.end_if_over(self.db, watch)
            turn.send_notices(self.db, watch)

    def _take_turn(self, saved: store.Saved, cause: Cause | None, due: float | None, delay: float) -> None:
        if delay:
            time.sleep(delay)
        watch, record = self.look(saved, cause, due)
        if record and (agent := turn.asked_for(self.db, record)):
            # On a thread of its own: the queue may hold other checks' work, which must not keep this one waiting.
            self.spawn(f"agent {agent}", lambda: self._answer(agent, watch))
        else:
            self.wind_up(watch.name, watch)

    def _answer(self, agent: str, asking: Watch) -> None:
        self._run_agent(agent, drain=True)
        self.wind_up(asking.name)

    def _run_agent(self, agent: str, *, drain: bool) -> None:
        while beat := turn.run_agent(self.db, agent, self._find_queued):
            self.wind_up(beat.check)
            if not drain or self.retiring:
                break

    def _find_queued(self, name: str) -> Watch | None:
        """A check with no schedule is left to its own `once`, unless someone has woken it."""
        standing, incident = checks.find(self.db, name), incidents.current(self.db, name)
        asking = incident and ticks.get(self.db, incident.queued or 0)
        woken = asking and asking.cause not in (Cause.TIMER, Cause.NOW)
        return self._find(name) if standing and (standing.schedule or woken) else None

    def _find(self, name: str) -> Watch | None:
        return self.watch(saved) if (saved := self.saved(name)) else None
