"""A host is a process with a home of its own. It runs gate's code, with stand-ins for the probe and the agent."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path

from gate.checks.store import Saved
from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.system.home import Home

PROCESSES = multiprocessing.get_context("spawn")


def start(work: Callable[..., None], *arguments: object) -> BaseProcess:
    process = PROCESSES.Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def ledger(folder: Path) -> Database:
    return connect(Home(folder, folder))


def saved(name: str, **options: str) -> Saved:
    usual = {"name": name, "probe": ["probe"], "cwd": "/", "every": "1m", "confirm": "1"}
    return Saved({**usual, **options}, {}, [])
