"""Looks at one folder tree again and again, as a repair must, to see what has been written.

Listing a folder costs several times as much as asking for the state of its files. So a folder is listed again only if
something in it has changed. It changes itself whenever it gains or loses an entry.
"""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path

Mark = tuple[int, ...]  # A file's mode, size, mtime, ctime and inode. Empty for no file.
Writes = dict[str, tuple[Mark, Mark]]  # Of each file that was made, changed or removed, before and after.
# Given a folder as a prefix, such as "" or "src/", and the names in it, returns the names that are wanted.
Filter = Callable[[str, Collection[str]], Iterable[str]]

# No program can set a ctime, so none can hide a write from a mark.
_mark_of: Callable[[os.stat_result], Mark] = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
_SECOND = 10**9


class Scanner:
    """It follows no link, and leaves out what it cannot read. It knows nothing until the first `update`."""

    def __init__(self, top: Path, wanted: Filter = lambda prefix, names: names) -> None:
        self.top, self._wanted = top, wanted
        self.files: dict[str, Mark] = {}  # All that is not a folder, by its path from the top.
        self.folders: dict[str, Mark] = {}  # The top itself is "".
        self._last_look = 0

    def update(self) -> Writes:
        """Looks again, and returns what has been written since the last look."""
        old, started = dict(self.files), time.time_ns()
        self.folders.setdefault("", ())
        folders, files = self._changed(self.folders), self._changed(self.files)
        self.folders |= folders
        self.forget([*files, *(path for path, now in folders.items() if not (now and stat.S_ISDIR(now[0])))])
        self._list({*folders, *map(os.path.dirname, files), *self._too_new()} & self.folders.keys())
        self._last_look = started
        return writes(old, self.files) if old != self.files else {}

    def note(self, paths: Collection[str]) -> None:
        """Spares the next `update` a listing of new folders. The paths must be all that was made since the last."""
        self._last_look = time.time_ns()
        self._record(paths)

    def forget(self, paths: Iterable[str]) -> None:
        """Also forgets all below them, which may seem to be there still if a link has taken a folder's place."""
        gone = set(paths)
        if not gone.isdisjoint(self.folders):
            for path in sorted([*self.folders, *self.files]):  # A folder sorts before what it holds.
                if path.rpartition("/")[0] in gone:
                    gone.add(path)
        for path in gone:
            self.files.pop(path, None)
            self.folders.pop(path, None)

    def _changed(self, known: Mapping[str, Mark]) -> dict[str, Mark]:
        marks = self._read_marks(known)
        return {path: now for (path, before), now in zip(known.items(), marks, strict=True) if now != before}

    def _read_marks(self, paths: Collection[str]) -> list[Mark]:
        """Most of a large repair's time goes here. From an open folder, the kernel has less of each path to look up."""
        try:
            top = os.open(self.top, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return [()] * len(paths)
        marks: list[Mark] = []
        try:
            for path in paths:
                try:
                    marks.append(_mark_of(os.lstat(path or ".", dir_fd=top)))
                except OSError:
                    marks.append(())
        finally:
            os.close(top)
        return marks

    def _record(self, paths: Collection[str]) -> None:
        for path, mark in zip(paths, self._read_marks(paths), strict=True):
            if mark:
                (self.folders if stat.S_ISDIR(mark[0]) else self.files)[path] = mark

    def _too_new(self) -> Iterator[str]:
        """A folder that had only just changed can change again within the same step of the file system's clock."""
        for path, (_, _, _, changed, _) in self.folders.items():
            step = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
            if changed + step >= self._last_look:
                yield path

    def _list(self, folders: Collection[str]) -> None:
        """Reads these folders, and then any new ones below them, a level at a time."""
        while folders:
            new = [path for folder in folders for path in self._paths_in(folder) if path not in self.folders]
            self._record(new)
            folders = [path for path in new if path in self.folders]

    def _paths_in(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        try:
            names = os.listdir(f"{self.top}/{prefix}")
        except OSError:
            return []
        return [prefix + name for name in self._wanted(prefix, names)]


def writes(old: Mapping[str, Mark], new: Mapping[str, Mark]) -> Writes:
    paths = [*(path for path, mark in new.items() if old.get(path) != mark), *(old.keys() - new.keys())]
    return {path: (old.get(path, ()), new.get(path, ())) for path in paths}
