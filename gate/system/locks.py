"""Locks that the kernel frees when their holder dies, so none ever needs a manual unlock.

These are flock(2) locks, the same as flock(1) and filelock take. They are taken here directly because
a keeper must share the open file: unlocking it, as filelock does, would free the keeper's hold too.

A holder takes its lock exclusively. The only way to see whether a lock is held is to take it for a moment, so an
onlooker takes it shared. That tells the two apart, and a look is never mistaken for work under way.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate import GateError
from gate.system.home import Home
from gate.system.stamps import stat_of
from gate.system.waiting import NEVER_CANCELLED, CancelToken, wait_for

LONGEST_LOOK = 10  # Seconds. An onlooker that takes longer has been suspended, and counts as a holder.

_queues: dict[Path, list[object]] = {}  # A ticket for each thread that wants the lock, oldest first.
_queue_moved = threading.Condition()


@contextmanager
def try_lock(path: Path, patience: float = 0, cancel: CancelToken = NEVER_CANCELLED) -> Iterator[int | None]:
    """Gives the open lock file, or None if someone else still holds it after `patience` seconds."""
    with _opened(path) as file:
        yield file if wait_for(lambda: _take_after_onlookers(file), patience, cancel=cancel) else None


@contextmanager
def wait_for_lock(path: Path) -> Iterator[int]:
    with _opened(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with _opened(path) as file:
        return _has_holder(file)


def wait_until_free(path: Path) -> None:
    with _opened(path) as file:
        fcntl.flock(file, fcntl.LOCK_SH)


@contextmanager
def shared_lock(path: Path | None, cancel: CancelToken, patience: float) -> Iterator[CancelToken | None]:
    """Adds a check's `--lock` to the token, or gives None if another program keeps it for `patience` seconds."""
    about = path and stat_of(str(path))
    if not path or (about and any(os.path.samestat(os.fstat(each), about) for each in cancel.locks)):
        yield cancel
        return
    # This lock is the owner's. A program that has it shared is no onlooker, and may keep it for long.
    with _in_turn(path, cancel), _opened(path) as file:
        yield cancel.holding(file) if wait_for(lambda: _take(file), patience, cancel=cancel) else None


@contextmanager
def _in_turn(path: Path, cancel: CancelToken) -> Iterator[None]:
    """Lines this process's threads up for a lock. flock alone lets one contender starve the rest."""
    ticket = object()
    with _queue_moved:
        queue = _queues.setdefault(path, [])
        queue.append(ticket)

    def is_first() -> bool:
        with _queue_moved:
            return _queue_moved.wait_for(lambda: queue[0] is ticket, timeout=0.25)

    try:
        if queue[0] is not ticket:
            wait_for(is_first, pause=0, cancel=cancel)
        yield
    finally:
        with _queue_moved:
            queue.remove(ticket)
            _queue_moved.notify_all()


def _take_after_onlookers(file: int) -> bool:
    deadline = time.monotonic() + LONGEST_LOOK
    while not _take(file):
        if _has_holder(file) or time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def _has_holder(file: int) -> bool:
    if not _take(file, fcntl.LOCK_SH):
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


def _take(file: int, how: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    try:
        try:
            file = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        except IsADirectoryError:
            file = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise GateError(f"cannot open the lock {path}: {error.strerror}. Choose a path you can write to.") from None
    try:
        yield file
    finally:
        os.close(file)


def lock_of(home: Home, name: str) -> Path:
    """The file that a tick or an agent's run holds for its check."""
    return home.file("locks", f"{name}.lock")


def verification_lock(home: Home, name: str) -> Path:
    """The file that `apply` holds while it verifies a patch again, for others to see. It is touched at the start."""
    return home.file("locks", f"{name}.verifying")
