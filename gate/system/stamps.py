"""Tells by one `stat` whether a file or a folder has changed, so that the daemon need not read it at every tick."""

import os
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

RACY = 2  # Seconds in which a file or a folder can be written twice and keep its times.
STEP_NS = 50 * 10**6  # The same, on a local file system whose times have fractions of a second.


def stamp_of(about: os.stat_result | None) -> str:
    """A text that differs after any write to the file."""
    return f"{about.st_ino}:{about.st_size}:{about.st_mtime_ns}:{about.st_ctime_ns}" if about else ""


def stat_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def is_settled(about: os.stat_result) -> bool:
    """Whether any write from now on must change the ctime. Only then may what is read next be remembered by it.

    Asking again costs only one more read, so this always allows for the coarsest clock.
    """
    return about.st_ctime < time.time() - RACY


def may_be_after(ctime_ns: int, moment_ns: int) -> bool:
    """Whether a write after that moment could have left this ctime, as a file system's clock moves in steps."""
    return ctime_ns + (STEP_NS if ctime_ns % 10**9 else RACY * 10**9) >= moment_ns


def until_changed(most: int) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Remembers what a function makes of a file's content, or of the names in a folder, for the last `most` paths.

    The function raises `OSError` if the path cannot be reached. Its callers share each result, and must not alter it.
    """

    def decorate(read: Callable[[str], T]) -> Callable[[str], T]:
        @lru_cache(most)
        def memory_of(path: str) -> list[tuple[int, int, T]]:
            """Only the latest result, after the inode and the ctime that it is for."""
            return []

        def read_if_changed(path: str) -> T:
            about, memory = os.stat(path), memory_of(path)
            for inode, ctime, result in memory:
                if inode == about.st_ino and ctime == about.st_ctime_ns:
                    return result
            may_remember = is_settled(about)
            result = read(path)
            memory[:] = [(about.st_ino, about.st_ctime_ns, result)] if may_remember else []
            return result

        return read_if_changed

    return decorate


def content_of(path: str) -> bytes:
    """Quicker than `Path.read_bytes`, for the small files that every tick reads."""
    with open(path, "rb", buffering=0) as file:
        return file.readall()
