"""The daemon's scheduler process, which the supervisor starts. It sleeps until something is due."""

import json
import os
import resource
import signal
import sys
import time

import gate
from gate.ledger import checks
from gate.ledger.connect import connect
from gate.ledger.database import LedgerError
from gate.scheduler import client, roster
from gate.scheduler.alarm import Alarm
from gate.scheduler.pipes import Pipes
from gate.scheduler.scheduler import Scheduler
from gate.system import signals
from gate.system.home import Home, find_home
from gate.system.log import log_failure, log_path
from gate.system.stamps import stat_of
from gate.system.waiting import wait_for
from gate.wording import listed

LONGEST_SLEEP = 5.0  # Short, as the machine may sleep meanwhile, or its clock be set.
TELL_AFTER = 60  # Seconds that a fault must last before a person is told of it.
GRACE = 8  # Seconds that stopped work has to record itself. The supervisor allows 10.
RENEW_AFTER = 600  # Seconds after the last agent run at which an idle scheduler makes way for a new one.
OPEN_FILES = 8192


class Loop:
    def __init__(self, home: Home, pipes: Pipes) -> None:
        self.home, self.pipes = home, pipes
        self.folder = client.folder(home)
        self.alarm = Alarm(home, self.folder / "apprise", pipes.alarms_left.get("unsent", []))
        self.scheduler: Scheduler | None = None  # None while the ledger cannot be opened.
        self.installation = _installation()
        self.ledger_file: int | None = None
        self.retiring = False  # Whether another scheduler is to take over.
        self.next_tidy = 0.0
        self.no_ledger_since: float | None = None
        self.told_of_no_ledger = bool(pipes.alarms_left.get("told_of_no_ledger"))
        self.told_of_faults: set[str] = set()

    def run(self) -> None:
        signals.catch()
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "retiring", True))
        client.note_scheduler(self.home)
        while not (self.retiring or signals.caught()):
            try:
                if self.alarm.learn_channels(self.pipes.secrets, self.pipes.updates, self.is_watched):
                    self.pipes.arm_sentry(self.alarm.shell_function())
                pause = self.step()
                self.note_ledger_works()
            except LedgerError as error:
                self.do_without_ledger(error)
                pause = 1
            if not self.retiring:  # The next scheduler is handed the unsent alarms, and would send them twice.
                self.alarm.keep_sending()
            self.pipes.keep_alarms({"unsent": self.alarm.unsent, "told_of_no_ledger": self.told_of_no_ledger})
            self.pipes.sleep(0 if self.retiring else pause)
        self.finish()

    def step(self) -> float:
        """Starts whatever is due, and says how long to sleep."""
        if not self.scheduler:
            db = connect(self.home)
            roster.adopt_strays(db)
            self.scheduler, self.ledger_file = Scheduler(db, self.pipes.secrets), _ledger_file(self.home)
        scheduler, now = self.scheduler, time.time()
        tidying = time.monotonic() >= self.next_tidy
        if tidying:
            self.next_tidy = time.monotonic() + LONGEST_SLEEP
            self.pipes.show_life()
            if self.has_lost_ledger(scheduler) or _installation() != self.installation or self.is_bloated(scheduler):
                self.retiring = True  # The supervisor raises the alarm if no other can start.
                return 0
            scheduler.tidy(now)
        turns = list(scheduler.timekeeper.turns(now))
        self.pipes.read_inbox()  # After the ledger: a client sends a check's secrets before it makes it due.
        scheduler.start(turns, now)
        if tidying:
            scheduler.start_agents(drain=True)
            scheduler.start_chores(now)
            self.tell_of_faults(scheduler)
        longest = self.next_tidy - time.monotonic()
        coming = scheduler.timekeeper.next_look(now)
        return min(longest, coming - time.time()) if coming else longest

    def is_watched(self, name: str) -> bool:
        return not self.scheduler or bool(checks.find(self.scheduler.db, name))

    def has_lost_ledger(self, scheduler: Scheduler) -> bool:
        """A ledger file that is removed while it is open goes on taking records, which no command can see."""
        if scheduler.db.shared or _ledger_file(self.home) == self.ledger_file:
            return False
        if (self.folder / "inbox").exists():  # Otherwise the whole home has gone, and the sentry says so.
            advice = "Probing goes on. If `gate status` shows wakes on hold, `gate resume` allows them again."
            self.alarm.sound("the ledger was removed or replaced", advice, "warning")
        return True

    def is_bloated(self, scheduler: Scheduler) -> bool:
        """A repair doubles this process's memory, and Python does not give it back. A new process starts small."""
        # A new process would tell of the faults again, and would not know the channels of a damaged check.
        if scheduler.last_agent_run is None or self.told_of_faults or self.alarm.unreadable:
            return False
        is_idle = not (scheduler.workers.jobs or self.alarm.senders)
        return is_idle and time.monotonic() - scheduler.last_agent_run >= RENEW_AFTER

    def do_without_ledger(self, error: LedgerError) -> None:
        self.pipes.show_life()
        self.pipes.read_inbox()
        if self.scheduler and not self.scheduler.workers.jobs:  # What comes back may be a new ledger.
            self.scheduler.db.close()
            self.scheduler = None
        if self.no_ledger_since is None:
            self.no_ledger_since = time.monotonic()
            log_failure(self.home, "the daemon", error)
        if time.monotonic() - self.no_ledger_since >= TELL_AFTER and not self.told_of_no_ledger:
            self.told_of_no_ledger = True
            body = (
                f"{error} Every check of this host has stopped, with its remedies, its agent and its pings.\n\n"
                "They go on by themselves when the ledger can be used."
            )
            self.alarm.sound("watching has stopped", body)

    def note_ledger_works(self) -> None:
        if self.told_of_no_ledger:
            self.alarm.sound("watching has resumed", "The ledger can be used again.", "success")
        self.no_ledger_since, self.told_of_no_ledger = None, False

    def tell_of_faults(self, scheduler: Scheduler) -> None:
        """Tells once of each check or agent that cannot be run, for as long as that lasts."""
        lasting = {label: each.problem for label, each in list(scheduler.faults.items()) if each.lasted >= TELL_AFTER}
        problems = lasting | scheduler.broken
        if fresh := sorted(problems.keys() - self.told_of_faults):
            advice = f"Any other check goes on. See `gate status` and {log_path(self.home)}."
            self.alarm.sound(f"{listed(fresh, 1)} cannot be run", f"{problems[fresh[0]]}\n\n{advice}")
        self.told_of_faults = set(problems)

    def finish(self) -> None:
        """After a handover, work under way runs to its end. After a signal, it is stopped and recorded."""
        self.pipes.leave_inbox(handing_over=self.retiring)
        if scheduler := self.scheduler:
            scheduler.retiring = True
            while scheduler.workers.jobs and not signals.caught():
                self.pipes.sleep(0.2)
            wait_for(lambda: not scheduler.workers.jobs, GRACE)


def _installation() -> list[object]:
    """Changes when Python, its standard library or gate is upgraded or removed. Any later import could then fail."""
    found = map(stat_of, (sys.executable, json.__file__, gate.__file__))
    return [each and (each.st_ino, each.st_mtime) for each in found]


def _ledger_file(home: Home) -> int | None:
    found = stat_of(f"{home.state}/ledger.db")
    return found.st_ino if found else None


def main() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    os.environ.pop("MALLOC_ARENA_MAX", None)  # It has done its work here. git and its filters must not inherit it.
    home = find_home()
    try:
        Loop(home, Pipes(home, int(sys.argv[1]))).run()
    except Exception as error:  # noqa: BLE001  # The supervisor starts another.
        log_failure(home, "the daemon", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
