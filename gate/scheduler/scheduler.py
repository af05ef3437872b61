"""Gives each turn, agent run and chore a thread, for the daemon and `gate tick`. All state is in the ledger."""

import os
import time
from collections import ChainMap
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.incidents import recovery
from gate.ledger import checks, incidents, outbox, ticks
from gate.ledger.database import Database
from gate.ledger.records import Cause, SkipReason, Tick
from gate.probe.subject import subject_of
from gate.scheduler import client, turn
from gate.scheduler.timekeeper import Timekeeper, Turn
from gate.scheduler.workers import Job, Workers
from gate.system.log import describe, log_failure
from gate.tick.run import tick
from gate.workspace.loaded import LoadedCheck
from gate.workspace.reuse import Kept, keeping_copies
from gate.workspace.yielding import work_yields

# All in seconds. After sleep or a reboot, the ticks that are late are spread out, so as not to swamp the machine.
LATE, STAGGER, WHOLE_STAGGER = 5.0, 0.5, 10.0
# Ticks that are due together each get a moment alone. Quick ones then share one keeper, and need not fork one each.
HEAD_START, ALL_HEAD_STARTS = 0.02, 0.25


class Fault(NamedTuple):
    problem: str
    since: float
    lasted: float  # From the first failure in a row to the latest. A single one may only be a check being removed.


class Scheduler:
    def __init__(self, db: Database, secrets: client.Secrets) -> None:
        self.db, self.secrets = db, secrets
        self.workers = Workers()  # Each job is labelled with its check, or with "agent NAME".
        self.broken: dict[str, str] = {}  # Checks that cannot be read, and why.
        self.faults: dict[str, Fault] = {}  # Work that could not even record its failure, by label.
        self.retiring = False
        self.last_agent_run: float | None = None  # When the last run ended, by the monotonic clock.
        self.timekeeper = Timekeeper(db, lambda name: (saved := self.saved(name)) and saved.check(), self.ours)

    def saved(self, name: str) -> store.Saved | None:
        """None if the check is another host's, or cannot be read."""
        try:
            saved = checks.saved_here(self.db, name)
        except GateError as error:
            if checks.find(self.db, name):  # It was not simply removed.
                self.broken[name] = str(error)
            return None
        self.broken.pop(name, None)
        return saved

    def ours(self) -> list[str] | None:
        """The checks that this host ticks. None stands for all, as the ledger is not shared."""
        return store.names(self.db.home) if self.db.shared else None

    def start(self, turns: list[Turn], now: float) -> None:
        late = sum(now - (each.due or now) > LATE for each in turns)
        for place, each in enumerate(turns):  # The longest overdue come first.
            if not each.cause and self.workers.is_working_on(each.name):
                continue
            if place < late:
                self.spawn(each.name, partial(self._take_turn, each, place * min(STAGGER, WHOLE_STAGGER / late)))
            else:
                job = self.spawn(each.name, partial(self._take_turn, each, 0))
                job.wait(min(HEAD_START, ALL_HEAD_STARTS / len(turns)))

    def tidy(self, now: float) -> None:
        self.timekeeper.correct_clock(now)
        recovery.finish_applies(self.db)
        recovery.redo_lost_ticks(self.db, now)
        recovery.write_off_dead_runs(self.db, now)

    def start_agents(self, *, drain: bool) -> None:
        """Starts each agent that has a queue. With `drain` it works through the queue, and otherwise makes one run."""
        for agent in {incident.agent for incident in incidents.queued(self.db) if incident.agent}:
            if not self.workers.is_working_on(f"agent {agent}"):
                self.spawn(f"agent {agent}", partial(self._run_agent, agent, drain=drain))

    def start_chores(self, now: float) -> None:
        """Ends the watches whose time is up, and tries again the notices that failed."""
        for name in {*checks.expired_by(self.db, now), *outbox.checks_to_retry(self.db, now)}:
            if checks.is_here(self.db, name) and not self.workers.is_working_on(name):
                self.spawn(name, partial(self.wind_up, name))

    def spawn(self, label: str, work: Callable[[], object]) -> Job:
        def guarded() -> None:
            try:
                work()
                self.faults.pop(label, None)
            except Exception as error:  # noqa: BLE001  # One broken check never stops the others.
                log_failure(self.db.home, label, error)
                now = time.monotonic()
                since = earlier.since if (earlier := self.faults.get(label)) else now
                self.faults[label] = Fault(describe(error), since, now - since)

        return self.workers.start(label, guarded)

    def load(self, name: str) -> LoadedCheck | None:
        saved = self.saved(name)
        return saved and LoadedCheck(self.db.home, saved, ChainMap(dict(self.secrets.get(name, {})), os.environ))

    def tick(self, loaded: LoadedCheck, its_turn: Turn) -> Tick | None:
        loaded.is_scheduled = True
        if turn.end_if_over(self.db, loaded):
            return None
        return tick(self.db, loaded, its_turn.cause, its_turn.due, loaded.check.max_ticks)

    def wind_up(self, name: str, loaded: LoadedCheck | None = None) -> None:
        """What follows any work for a check: its watch may be over, and it may have notices to send."""
        if loaded := loaded or self.load(name):
            turn.end_if_over(self.db, loaded)
            turn.send_notices(self.db, loaded)

    def _take_turn(self, its_turn: Turn, delay: float) -> None:
        if delay:
            time.sleep(delay)
        if not (loaded := self.load(its_turn.name)):
            return
        with keeping_copies() as kept:
            record = self.tick(loaded, its_turn)
            if record and (agent := turn.asked_for(self.db, record)):
                turn.send_notices(self.db, loaded)  # That a service is down must not wait for its diagnosis.
                # On a thread of its own: the queue may hold other checks' work, which must not keep this one waiting.
                self.spawn(f"agent {agent}", partial(self._answer, agent, loaded, kept.hand_over()))
                return
        if record and (record.outcome.healthy or record.asleep is SkipReason.UNCHANGED):
            client.see_to_rehearsal(self.db.home, loaded.name)
        self.wind_up(loaded.name, loaded)

    def _answer(self, agent: str, asking: LoadedCheck, copies: Kept) -> None:
        with keeping_copies(copies):
            self._run_agent(agent, drain=True)
        self.wind_up(asking.name)

    def _run_agent(self, agent: str, *, drain: bool) -> None:
        while beat := turn.run_agent(self.db, agent, self._find_queued):
            self.last_agent_run = time.monotonic()
            self.wind_up(beat.check)
            if not drain or self.retiring:
                break

    def _find_queued(self, name: str) -> LoadedCheck | None:
        """A check with no schedule is left to its own `once`, unless someone has woken it."""
        check_state, incident = checks.find(self.db, name), incidents.current(self.db, name)
        asking = incident and ticks.get(self.db, incident.queued or 0)
        woken = asking and asking.cause not in (Cause.TIMER, Cause.NOW)
        if not (check_state and (check_state.schedule or woken) and (loaded := self.load(name))):
            return None
        if incident and asking:
            subject = subject_of(loaded.check, check_state.history.subject, incident.evidence.kind)
            loaded.yields = work_yields(subject, [asking.cause], is_scheduled=True)
        return loaded
