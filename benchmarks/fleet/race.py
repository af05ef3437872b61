"""Hosts race over a queue of incidents while they are killed, one is paused, and the server crashes.

Each launch of an agent adds a line to a file, so the audit does not rest on the ledger's own word.
"""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.fleet import host
from gate.agents.record import Choice, Ending, Launch, Reply
from gate.evidence.record import Evidence, Kind
from gate.ledger import checks, heartbeats
from gate.ledger.database import Database, LedgerError
from gate.ledger.records import Cause
from gate.probe.run import ProbeResult
from gate.repair.run import heartbeat
from gate.system.waiting import CancelToken
from gate.tick.run import tick
from gate.workspace.loaded import LoadedCheck
from tests.ledger.servers import PostgresServer

HOSTS, KILLS, PRICE = 16, 40, 0.25
AGENTS = [f"agent{number}" for number in range(8)]
CAPPED, CAP = "capped", 40  # One more agent, which is offered twice the runs that its day allows.
PAUSED = "agent0-5"  # The host that takes this incident stops itself in mid-run.
DOWN = Evidence(Kind.SERVICE, "http-5xx", "HTTP 503", "It is down.", "503", ("503",), "HTTP 503")
PATIENCE = 300  # Seconds with no launch, after which the race is stuck.


def run(server: PostgresServer, root: Path, incidents: int) -> tuple[dict[str, object], list[str]]:
    """The figures, and whatever went wrong."""
    names = [f"{AGENTS[number % len(AGENTS)]}-{number // len(AGENTS)}" for number in range(incidents)]
    db = _open(root / "referee")
    with _stand_ins(root):
        for name in (*names, *(f"{CAPPED}-{number}" for number in range(2 * CAP))):
            checks.register(db, name, name, "/", "probe", time.time())
            tick(db, _loaded(db, name), Cause.TIMER)
    began, dice, goal = time.monotonic(), random.Random(0), incidents + CAP
    hosts = [host.start(_work, root, number) for number in range(HOSTS)]
    kills, restarts, woken, progress = 0, 0, False, (0, began)
    try:
        while (counted := db.value("SELECT count(*) FROM heartbeats WHERE counted = 1")) < goal or heartbeats.running(
            db
        ):
            paused = next((int(pid) for name, pid in _launches(root) if name == PAUSED), None)
            if paused and not woken and PAUSED not in (each.check for each in heartbeats.running(db)):
                os.kill(paused, signal.SIGCONT)
                woken = True
            victim = dice.randrange(HOSTS)
            if kills < KILLS * counted // goal and hosts[victim].pid != paused:
                hosts[victim].kill()
                hosts[victim], kills = host.start(_work, root, victim), kills + 1
            if not restarts and counted > goal / 2:
                server.stop()
                server.start()
                restarts += 1
            progress = progress if counted == progress[0] else (counted, time.monotonic())
            if time.monotonic() - progress[1] > PATIENCE:
                break
            time.sleep(0.05)
        took = time.monotonic() - began
        time.sleep(3)  # A run too many would start now.
    finally:
        for each in hosts:
            each.kill()
    figures, faults = _audit(db, root, names)
    if deadlocks := server.log.count("deadlock detected"):
        faults.append(f"{deadlocks} deadlocks")
    upsets = {
        "Hosts": HOSTS,
        "Hosts killed": kills,
        "Paused past the lease": int(woken),
        "Server crashes": restarts,
    }
    return upsets | figures | {"Deadlocks": deadlocks, "Seconds": round(took)}, faults


def _audit(db: Database, root: Path, names: list[str]) -> tuple[dict[str, object], list[str]]:
    launches = Counter(name for name, _ in _launches(root))
    runs = db.rows("SELECT check_name, agent, status, cost FROM heartbeats WHERE counted = 1")
    claims = Counter(name for name, *_ in runs)
    booked = db.rows("SELECT agent, sum(runs), sum(cost), sum(set_aside) FROM spending GROUP BY agent")
    inexact = [
        agent
        for agent, *account in booked
        if account != [len(costs := [cost or 0 for _, each, _, cost in runs if each == agent]), sum(costs), 0]
    ]
    capped = [cost for _, agent, _, cost in runs if agent == CAPPED]
    promises = {
        "an incident was not claimed exactly once": all(claims[name] == 1 for name in names),
        "an agent was launched twice, or uncounted": not launches - claims and max(claims.values()) == 1,
        "a run has a result and no launch": all(launches[name] for name, *_, cost in runs if cost),
        "an account differs from its runs": not inexact,
        "the capped agent missed its cap": len(capped) == CAP,
        "the paused host wrote a result": [run[2:] for run in runs if run[0] == PAUSED] == [("failed", None)],
    }
    figures: dict[str, object] = {
        "Incidents": len(names),
        "Claimed exactly once": sum(claims[name] == 1 for name in names),
        "Launched twice": sum(count > 1 for count in launches.values()),
        "Runs cut short, and still counted": sum(status == "failed" for _, _, status, _ in runs),
        "Accounts that differ from their runs": len(inexact),
        f"Runs of an agent with {2 * CAP} more incidents and a budget of {CAP}": len(capped),
    }
    return figures, [fault for fault, kept in promises.items() if not kept]


def _work(root: Path, number: int) -> None:
    db = None
    with _stand_ins(root):
        while True:
            with suppress(LedgerError):
                db = db or _open(root / f"host-{number}")
                find = lambda name, db=db: _loaded(db, name)  # noqa: E731
                if heartbeat(db, random.choice([*AGENTS, CAPPED]), find):
                    continue
                # As its schedule would, look again at a check whose claim was given back.
                for (name,) in db.rows("SELECT check_name FROM incidents WHERE runs = 0 AND queued IS NULL"):
                    tick(db, _loaded(db, name), Cause.TIMER)
            time.sleep(0.2)


def _open(folder: Path) -> Database:
    db = host.ledger(folder)
    limits = dict.fromkeys(AGENTS, 10**6) | {CAPPED: CAP}
    (folder / "agents.yaml").write_text(
        "".join(f"{agent}: {{runs_per_day: {runs}, cost_per_day: 1000000}}\n" for agent, runs in limits.items())
    )
    return db


@cache
def _loaded(db: Database, name: str) -> LoadedCheck:
    saved = host.saved(name, agent=name.partition("-")[0], agent_cmd="agent", max_runs="1")
    return LoadedCheck(db.home, saved, {})


def _launches(root: Path) -> list[list[str]]:
    path = root / "launches"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


@contextmanager
def _stand_ins(root: Path) -> Iterator[None]:
    @contextmanager
    def prepare(loaded: LoadedCheck, _: object, cancel: CancelToken, __: object) -> Iterator[SimpleNamespace]:
        yield host.nowhere(loaded, cancel, "It is an outage.")

    def agent(_: Choice, launch: Launch) -> Reply:
        with (root / "launches").open("a") as file:
            file.write(f"{launch.folder} {os.getpid()}\n")
        if launch.folder == PAUSED:
            os.kill(os.getpid(), signal.SIGSTOP)
        time.sleep(0.05)
        return Reply(Ending.FINISHED, "The pool is exhausted.", cost=PRICE)

    with (
        patch("gate.workspace.loaded.probe", lambda *_, **__: ProbeResult(1, DOWN.line, DOWN)),
        patch("gate.repair.run.prepare", prepare),
        patch("gate.repair.wake.run_agent", agent),
    ):
        yield
