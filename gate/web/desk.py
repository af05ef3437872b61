"""Runs a request's blocking work on a thread, with a ledger connection of its own."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.system.home import Home

T = TypeVar("T")

AT_ONCE = 32


def unavailable(why: str) -> HTTPException:
    """Never 429: Alertmanager tries again only after a 5xx."""
    return HTTPException(503, f"{why} Try again shortly.", {"Retry-After": "5"})


class Desk:
    """A fresh connection each time outlives a ledger that was down, and keeps a slow apply from holding up a wake."""

    def __init__(self, home: Home) -> None:
        self.home, self._busy = home, 0

    async def __call__(self, work: Callable[[Database], T]) -> T:
        if self._busy >= AT_ONCE:
            raise unavailable("gate is busy.")
        self._busy += 1
        try:
            return await run_in_threadpool(self._run, work)
        finally:
            self._busy -= 1

    def _run(self, work: Callable[[Database], T]) -> T:
        with closing(connect(self.home)) as db:
            return work(db)
