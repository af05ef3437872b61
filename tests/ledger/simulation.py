"""The real tick, heartbeat, recovery and ledger, with a made-up probe, agent and clock.

Each process is a thread, and only one moves at a time. It can be held between any two transactions and
killed before any statement, so a seed decides the whole interleaving.
"""

import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

from benchmarks.fleet.host import nowhere
from gate.agents.record import Ending, Reply
from gate.ledger import ticks
from gate.probe.run import ProbeResult
from gate.repair import lease
from gate.system.waiting import Interrupted
from gate.workspace import changes
from gate.workspace.checkout import Checkout
from tests.ledger.rows import EVIDENCE

LEASE = 3600  # So long that the real time which a test takes is nothing beside it.
STRIDE = LEASE / 10


class Killed(BaseException):
    """No handler in gate catches it. Locks are freed and transactions rolled back, as after `kill -9`."""


class Process(threading.Thread):
    def __init__(self, work):
        super().__init__(daemon=True)
        self.work, self.error, self.done = work, None, False
        self.go, self.held = threading.Semaphore(0), threading.Semaphore(0)
        self.steps, self.fuse = 0, float("inf")
        self.paused_for = None  # Seconds, while it is stopped as by SIGSTOP.
        self.renew = None
        self.tick = None  # The number of the last one that it began.
        self.start()

    def run(self):
        self.go.acquire()
        try:
            self.work()
        except Killed:
            pass
        except BaseException as error:  # noqa: BLE001  # It is raised again in the test's own thread.
            self.error = error
        self.done = True
        self.held.release()

    def advance(self, steps=float("inf")):
        self.steps, self.paused_for = steps, None
        self.go.release()
        self.held.acquire()
        if self.error:
            raise self.error

    def kill(self, after_statements=0):
        self.fuse = after_statements
        while not self.done:
            self.advance()

    def may_wait(self, *, always=False):
        self.steps -= 1
        if always or self.steps < 0:
            self.held.release()
            self.go.acquire()

    def may_die(self):
        self.fuse -= 1
        if self.fuse < 0:
            raise Killed


@dataclass
class Run:
    """One launch of the agent, as seen from outside gate."""

    check: str
    process: Process
    launch: object
    began: float
    reply: Reply
    alive: bool = True
    stopped: bool = False


class Simulation:
    def __init__(self, monkeypatch, ledgers):
        self.ledgers = ledgers
        self.reset()
        clock = SimpleNamespace(**vars(time))
        clock.time, clock.monotonic, clock.sleep = lambda: self.wall, lambda: self.elapsed + self.slept, self._sleep
        for name, module in list(sys.modules.items()):
            if name.startswith("gate.") and not name.startswith("gate.ledger") and vars(module).get("time") is time:
                monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(ticks, "begin", partial(_begin_tick, ticks.begin))
        monkeypatch.setenv("GATE_LEASE", f"{LEASE}s")
        monkeypatch.setattr(lease, "threading", SimpleNamespace(Event=_OneRound, Thread=_Renewer))
        monkeypatch.setattr("gate.workspace.loaded.probe", self._probe)
        monkeypatch.setattr("gate.repair.run.prepare", self._prepare)
        monkeypatch.setattr("gate.repair.wake.run_agent", self._agent)
        monkeypatch.setattr(changes, "edits", lambda _: {})
        monkeypatch.setattr("gate.workspace.tracker.Tracker.scan", lambda *_: None)
        monkeypatch.setattr(Checkout, "operation", lambda _: None)
        for db in ledgers:
            self._interleave(db)
            db.agreed_time = lambda now: self.wall

    def reset(self):
        self.wall, self.elapsed, self.slept = 1_800_000_000.0, 0.0, 0.0
        self.processes, self.runs, self.failing = [], [], set()
        self.reply = Reply(Ending.FINISHED, cost=0.5)
        self.on_probe = self.on_launch = lambda check: None

    @property
    def live(self):
        return [each for each in self.processes if not each.done]

    def runs_agent(self, process):
        return any(run.process is process for run in self.runs)

    def spawn(self, work):
        self.processes.append(process := Process(work))
        return process

    def wait(self, strides):
        """Time passes. Processes that are not paused renew their leases, and keepers end what they must."""
        for _ in range(strides):
            self.wall, self.elapsed = self.wall + STRIDE, self.elapsed + STRIDE
            for table in ("heartbeats", "ticks"):
                self.ledgers[0].change(f"UPDATE {table} SET lease = lease - ? WHERE finished IS NULL", STRIDE)
            for process in self.live:
                if process.paused_for is not None:
                    process.paused_for += STRIDE
                elif process.renew:
                    process.renew()
            for run in (each for each in self.runs if each.alive):
                cancel, silent = run.launch.space.cancel, run.process.paused_for
                run.stopped = bool(cancel.reason_to_stop() if silent is None else silent >= cancel.lease)
                if self.elapsed - run.began >= run.launch.timeout:
                    run.reply = Reply(Ending.TIMEOUT, cause="It timed out.")
                run.alive = not run.stopped and run.reply.ending is not Ending.TIMEOUT

    def _sleep(self, seconds):
        self.wall, self.slept = self.wall + seconds, self.slept + seconds

    def _probe(self, check, **_):
        self.on_probe(check.name)
        failing = check.name in self.failing
        _checkpoint()
        return ProbeResult(1, "1 != 2", EVIDENCE) if failing else ProbeResult(0, "", None)

    @contextmanager
    def _prepare(self, loaded, _evidence, cancel, _outer):
        _checkpoint()
        yield nowhere(loaded, cancel)

    def _agent(self, _choice, launch):
        process = threading.current_thread()
        self.runs.append(run := Run(launch.folder, process, launch, self.elapsed, self.reply))
        process.steps = float("inf")  # Nothing comes between the launch and the test's look at it.
        try:
            self.on_launch(run)
            process.may_wait(always=True)
            process.may_die()
        finally:
            run.alive = False
        if run.stopped:
            raise Interrupted("It was stopped.")
        return run.reply

    def _interleave(self, db):
        execute, transaction = db._execute, db.transaction

        def waiting_first(method):
            def call(*arguments, **settings):
                if not db._writer and isinstance(process := threading.current_thread(), Process):
                    process.may_wait()
                return method(*arguments, **settings)

            return call

        def mortal(*arguments):
            if isinstance(process := threading.current_thread(), Process):
                process.may_die()
            return execute(*arguments)

        db.rows, db.change, db.transaction = map(waiting_first, (db.rows, db.change, transaction))
        db._execute = mortal


def _begin_tick(begin, *arguments):
    tick = begin(*arguments)
    threading.current_thread().tick = tick.id
    return tick


def _checkpoint():
    threading.current_thread().may_wait()
    threading.current_thread().may_die()


class _Renewer:
    """In place of the thread that renews a lease: `wait` calls its loop as time passes."""

    def __init__(self, target, daemon):
        self.target = target

    def start(self):
        threading.current_thread().renew = self.target


class _OneRound:
    """In place of that loop's event, so that each call goes round once."""

    def __init__(self):
        self.done, self.due = False, False

    def set(self):
        self.done = True

    def wait(self, _seconds):
        self.due = not self.due
        return self.done or not self.due
