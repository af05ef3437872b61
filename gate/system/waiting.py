"""How gate waits for a condition, and how work under way is called off."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

LOST_LEASE = "The run lost its lease."


class Interrupted(Exception):
    """The work was called off from outside. Nothing that it started is still running."""


class CancelToken(NamedTuple):
    """Tells a piece of work when to stop, and names the locks that its commands must keep holding."""

    reason_to_stop: Callable[[], str | None] = lambda: None  # Asked several times a second.
    locks: tuple[int, ...] = ()  # Open lock files, held until a command's last descendant is gone.
    lease: float = 0  # If set, a command is ended once gate has been silent for this long.

    def check(self) -> None:
        if reason := self.reason_to_stop():
            raise Interrupted(reason)

    def holding(self, lock: int) -> "CancelToken":
        return self._replace(locks=(*self.locks, lock))

    def sleep(self, seconds: float) -> None:
        wait_for(lambda: False, seconds, pause=0.25, cancel=self)


NEVER_CANCELLED = CancelToken()


def wait_for(
    condition: Callable[[], T],
    patience: float = math.inf,
    *,
    pause: float = 0.05,
    cancel: CancelToken = NEVER_CANCELLED,
) -> T:
    """The condition's first true value, or its last one when `patience` seconds have passed."""
    deadline = time.monotonic() + patience
    while not (found := condition()) and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, pause))
        cancel.check()
    return found
