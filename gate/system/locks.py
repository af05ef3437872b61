"""Locks that the kernel frees when their holder dies, so none ever needs a manual unlock.

These are flock(2) locks, the same as flock(1) and filelock take.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate.errors import GateError


@contextmanager
def try_lock(path: Path) -> Iterator[int | None]:
    """Gives the open lock file, which a keeper can share, or None if someone else holds it."""
    try:
        file = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o600)
    except OSError as error:
        raise GateError(
            f"cannot open the lock {path}: {error.strerror}. Choose a path you can write to."
        ) from None
    try:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield file if held else None
    finally:
        os.close(file)


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with try_lock(path) as file:
        return file is None
