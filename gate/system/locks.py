"""Locks that the kernel frees when their holder dies, so none ever needs a manual unlock.

These are flock(2) locks, the same as flock(1) and filelock take. They are taken here directly because
a keeper must share the open file: unlocking it, as filelock does, would free the keeper's hold too.
"""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.errors import GateError

_lines: dict[Path, list[object]] = {}
_moved = threading.Condition()


@contextmanager
def try_lock(path: Path) -> Iterator[int | None]:
    """Gives the open lock file, or None if someone else holds it."""
    with _opened(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield file if held else None


@contextmanager
def wait_for_lock(path: Path) -> Iterator[int]:
    with _opened(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with try_lock(path) as file:
        return file is None


@contextmanager
def in_turn(path: Path, while_waiting: Callable[[], None]) -> Iterator[None]:
    """Lines this process's threads up for a lock. flock alone lets one contender starve the rest."""
    ticket = object()
    with _moved:
        line = _lines.setdefault(path, [])
        line.append(ticket)
    try:
        while True:
            with _moved:
                if _moved.wait_for(lambda: line[0] is ticket, timeout=0.25):
                    break
            while_waiting()
        yield
    finally:
        with _moved:
            line.remove(ticket)
            _moved.notify_all()


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    try:
        file = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o600)
    except OSError as error:
        raise GateError(f"cannot open the lock {path}: {error.strerror}. Choose a path you can write to.") from None
    try:
        yield file
    finally:
        os.close(file)
