"""The daemon's inner process, which the warden starts: it sleeps until something is due."""

import os
import resource
import signal
import sys
import time

from gate import enrol
from gate.daemon import client
from gate.daemon.lines import Lines
from gate.daemon.scheduler import Scheduler
from gate.ledger import checks, wakeups
from gate.ledger.connect import connect
from gate.ledger.database import LedgerError
from gate.system import signals
from gate.system.home import Home, find_home
from gate.system.log import log_failure

LONGEST_SLEEP = 5.0  # Short, as the machine may sleep meanwhile, or its clock be set.
TOGETHER = 0.15  # Ticks this close start together: much of a tick's cost is in waking a processor that was idle.
WAKEUP_POLL = 0.2
BLIND_FOR = 60  # A person is told after this long without a ledger.
GRACE = 8
OPEN_FILES = 8192


class Loop:
    def __init__(self, home: Home, lines: Lines) -> None:
        self.home, self.lines = home, lines
        self.scheduler: Scheduler | None = None
        self.retiring = False
        self.tidied = 0.0
        self.blind_since: float | None = None
        self.told: set[str] = set()

    def run(self) -> None:
        signals.catch()
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "retiring", True))
        client.note_scheduler(self.home)
        while not (self.retiring or signals.caught()):
            try:
                pause = self.step()
                self.blind_since = None
                self.told.discard("ledger")
            except LedgerError as error:
                pause = self.do_without_ledger(error)
            self.lines.sleep(pause)
        self.finish()

    def step(self) -> float:
        """Starts whatever is due, and says how long to sleep."""
        if not self.scheduler:
            db = connect(self.home)
            enrol.adopt_strays(db)
            self.scheduler = Scheduler(db, self.lines.secrets)
        scheduler, db, now = self.scheduler, self.scheduler.db, time.time()
        tidying = time.monotonic() - self.tidied >= LONGEST_SLEEP
        if tidying:
            self.tidied = time.monotonic()
            self.lines.say()
            scheduler.tidy(now)
        due, woken = checks.due_by(db, now), scheduler.woken(now)
        self.lines.read_inbox()  # After the ledger: a client sends a check's secrets before it makes it due.
        scheduler.start_due(due, now)
        scheduler.start_woken(woken, now)
        if tidying:
            scheduler.start_agents(drain=True)
            scheduler.start_chores(now)
            for name, problem in list(scheduler.broken.items()):
                self.tell(name, problem)
            for label, fault in list(scheduler.faults.items()):
                if fault.lasted >= BLIND_FOR:
                    self.tell(label, f"{label}: {fault.problem}")
        coming = (
            checks.next_due(db, now, scheduler.ours(), slack=TOGETHER),
            wakeups.next_due(db, now),
            now + WAKEUP_POLL if woken else None,
        )
        return min([self.tidied + LONGEST_SLEEP - time.monotonic(), *(each - time.time() for each in coming if each)])

    def do_without_ledger(self, error: LedgerError) -> float:
        self.lines.say()
        self.lines.read_inbox()
        if self.scheduler and not self.scheduler.threads:  # What comes back may be a new ledger.
            self.scheduler.db.close()
            self.scheduler = None
        if self.blind_since is None:
            self.blind_since = time.monotonic()
            log_failure(self.home, "the daemon", error)
        if time.monotonic() - self.blind_since >= BLIND_FOR:
            self.tell("ledger", str(error))
        return 1

    def tell(self, subject: str, problem: str) -> None:
        if subject not in self.told:
            from gate.daemon.alarm import raise_in_background

            self.told.add(subject)
            raise_in_background(self.home, problem)

    def finish(self) -> None:
        """After a handover, work under way runs to its end. After a signal, it is stopped and recorded."""
        if self.retiring:
            self.lines.say("-")
        os.close(self.lines.inbox)
        if scheduler := self.scheduler:
            scheduler.retiring = True
            while scheduler.threads and not signals.caught():
                self.lines.sleep(0.2, listening=False)
            deadline = time.monotonic() + GRACE
            while scheduler.threads and time.monotonic() < deadline:
                time.sleep(0.02)
        if self.lines.orphaned and not self.retiring:
            from gate.daemon.alarm import unless_restarted

            unless_restarted(self.home)


def main() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    home = find_home()
    try:
        Loop(home, Lines(home, int(sys.argv[1]))).run()
    except Exception as error:  # noqa: BLE001  # The warden starts another.
        log_failure(home, "the daemon", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
