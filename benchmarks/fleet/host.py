"""A host is a process with a home of its own. It runs gate's code, with stand-ins for the probe and the agent."""

import multiprocessing
from collections.abc import Callable
from contextlib import nullcontext
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import SimpleNamespace

from gate.checks.store import Saved
from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.system.home import Home
from gate.system.waiting import CancelToken
from gate.workspace.loaded import LoadedCheck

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


def nowhere(loaded: LoadedCheck, cancel: CancelToken, why_read_only: str = "") -> SimpleNamespace:
    """Stands in for an agent's workspace, where only the ledger is of interest. Its folder is the check's name."""
    space = SimpleNamespace(
        loaded=loaded,
        check=SimpleNamespace(cwd=loaded.name),
        boundary=SimpleNamespace(seen=lambda path: path),
        cancel=cancel,
    )
    return SimpleNamespace(
        space=space,
        why_read_only=why_read_only,
        reproduced=True,
        extra_env={},
        left_out=(),
        with_relative_paths=lambda evidence: evidence,
        recently_changed=list,
        attended=nullcontext,
        patch=lambda: None,
    )
