"""Remembers a workspace as it was, so that what the agent edited can be told from all else."""

import os
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from gate.workspace import files, sources
from gate.workspace.files import LINK, Blob, mode_of
from gate.workspace.scanner import Scanner, Writes, writes

FILE_BYTES = 8 << 20  # The largest file that a patch can change.
_NO_ACCESS_TIME = getattr(os, "O_NOATIME", 0)  # On Linux. To record a read costs more than the read.


class Snapshot:
    def __init__(self, scanner: Scanner, paths: Collection[str], store: IO[bytes]) -> None:
        self.top, self.store, self._scanner = scanner.top, store, scanner
        scanner.update()
        self.marks = dict(scanner.files)
        self.kept: dict[str, tuple[int, int, int]] = {}  # The mode of each source file, and its place in the store.
        offset = 0
        for path, (st_mode, size, *_) in self.marks.items():
            if path in paths and size <= FILE_BYTES and not stat.S_ISFIFO(st_mode):
                with suppress(OSError):
                    file, mode = f"{self.top}/{path}", mode_of(st_mode)
                    data = os.readlink(os.fsencode(file)) if mode == LINK else read_quickly(file, size)
                    self.kept[path] = (mode, offset, len(data))
                    offset += store.write(data)
        store.flush()

    def __iter__(self) -> Iterator[tuple[str, Blob]]:
        return ((path, blob) for path in self.kept if (blob := self.old(path)))

    def old(self, path: str) -> Blob | None:
        if path not in self.kept:
            return None
        mode, offset, length = self.kept[path]
        return Blob(mode, os.pread(self.store.fileno(), length, offset))

    def new(self, path: str) -> Blob | None:
        return files.read(self.top, path)

    def written(self, *, despite: Iterable[Writes] = ()) -> Writes:
        """What has been written since. A file that only the runs in `despite` have touched is left out."""
        expected = dict(self.marks)
        for run in despite:
            expected |= {path: new for path, (old, new) in run.items() if expected.get(path, ()) == old}
        self._scanner.update()
        written = writes({path: mark for path, mark in expected.items() if mark}, self._scanner.files)
        return sources.own_writes(self._scanner, written)


@contextmanager
def taken(scanner: Scanner, paths: Collection[str]) -> Iterator[Snapshot]:
    """The content goes to an unlinked file, which the agent cannot alter and a crash cannot leave behind."""
    with tempfile.TemporaryFile(buffering=1 << 20) as store:
        yield Snapshot(scanner, paths, store)


def read_quickly(path: str, size: int) -> bytes:
    """Makes half the system calls of `read_bytes`, for a file that has just been seen to have this size."""
    try:
        file = os.open(path, os.O_RDONLY | _NO_ACCESS_TIME)
    except PermissionError:  # Only a file's owner may use that flag.
        file = os.open(path, os.O_RDONLY)
    try:
        data = os.read(file, size + 1)
        return data if len(data) == size else data + b"".join(iter(lambda: os.read(file, 1 << 20), b""))
    finally:
        os.close(file)
