"""Puts one file, link or folder of the checkout into a copy, less its secrets."""

import fcntl
import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gate.workspace.relocate import Move, records_paths
from gate.workspace.scanner import Mark
from gate.workspace.secret_paths import may_be_secret
from gate.workspace.secrets import Withholder
from gate.workspace.snapshot import read_quickly
from gate.workspace.survey import Survey, holds_dependencies

INSPECTED_BYTES = 8 << 20  # A larger file is never held in memory.
_FICLONE = 0x40049409  # From Linux's headers.


class _Entry(NamedTuple):
    path: str
    permissions: int
    size: int
    modified: int
    installed: bool


class Copier:
    """Paths are plain strings here, as `Path` would cost more than the system calls."""

    def __init__(self, move: Move, secrets: Withholder, survey: Survey, umask: int) -> None:
        self.move, self.secrets, self.survey, self.umask = move, secrets, survey, umask
        self.origin, self.copy = f"{move.origin}/", f"{move.copy}/"
        self.altered: set[str] = set()  # Files that are not as the owner has them.
        self.linked_dependencies: list[Path] = []  # Folders of packages outside the checkout, to which a link leads.
        self.covered: dict[str, bytes | None] = {}  # Installed files that hold a secret, and what takes their place.
        for folder in () if survey.mounted else survey.dependencies:
            self.covered |= {str(file): safe for file, safe in secrets.in_packages(folder).items()}
        self.a_moment_ago = time.time_ns() - 2 * 10**9
        self.can_clone = True

    def add(self, path: str, mark: Mark) -> None:
        mode, size, modified, _, _ = mark
        entry = _Entry(path, stat.S_IMODE(mode), size, modified, self.survey.is_installed(path))
        try:
            if stat.S_ISDIR(mode):
                os.mkdir(self.copy + path)
                os.chmod(self.copy + path, entry.permissions | 0o700)  # It may have inherited a setgid bit.
            elif stat.S_ISREG(mode):
                self.file(entry)
            elif stat.S_ISLNK(mode):
                self.link(entry)
        except (FileNotFoundError, PermissionError):  # Removed meanwhile, or closed to the probe as well.
            self.altered.add(path)

    def file(self, entry: _Entry) -> None:
        path, is_large = entry.path, entry.size > INSPECTED_BYTES
        is_covered = self.origin + path in self.covered
        if entry.installed and not is_covered and (is_large or (self.can_clone and not records_paths(path))):
            self.clone(entry)
        elif not is_large or may_be_secret(path):
            self.rewrite(entry)
        elif self.secrets.taints(self.move.origin / path):
            self.altered.add(path)
        else:
            self.clone(entry)

    def rewrite(self, entry: _Entry) -> None:
        """Reads the file, takes its secrets out, and points its paths at the copy."""
        path = entry.path
        original = read_quickly(self.origin + path, entry.size)
        if entry.installed:
            data = self.covered.get(self.origin + path, original)
        else:
            data = self.secrets.content(self.move.origin, path, original)
        # A source file keeps its paths, so that a patch to it fits the original. No patch holds a stand-in.
        is_masked = data != original and self.move.origin / path not in self.secrets.restorable
        may_move = not self.survey.mounted and (is_masked or (path not in self.survey.sources and records_paths(path)))
        if data and may_move and b"\0" not in data:
            data = os.fsencode(self.move.text(os.fsdecode(data)))
        if data != original:
            self.altered.add(path)
        if data is not None:
            self.write(entry, data)

    def link(self, entry: _Entry) -> None:
        target = os.readlink(self.origin + entry.path)
        moved = self.move.link(entry.path, target)
        leads_out = os.path.isabs(moved) and not Path(moved).is_relative_to(self.move.copy)
        secret_name = next(filter(may_be_secret, (entry.path, moved)), None) if leads_out else None
        if secret_name and os.path.isfile(moved):
            self.altered.add(entry.path)
            if (safe := self.secrets.content(self.move.origin, secret_name, Path(moved).read_bytes())) is not None:
                self.write(entry._replace(permissions=0o600), safe)
            return
        if leads_out and os.path.isdir(moved):
            if not self.survey.mounted and os.path.exists(f"{moved}/.rustc_info.json"):
                return  # cargo makes the copy a target folder of its own.
            if not entry.installed and holds_dependencies(f"{entry.path}/", os.listdir(moved), self.survey.sources):
                self.linked_dependencies.append(Path(moved))
        if moved != target and not self.survey.mounted:
            self.altered.add(entry.path)
        os.symlink(target if self.survey.mounted else moved, self.copy + entry.path)

    def write(self, entry: _Entry, data: bytes) -> None:
        # Build tools go by a file's time. But Python misses an edit of the same size that is made in the same second,
        # so no module may seem brand new.
        modified = min(entry.modified, self.a_moment_ago) if entry.path.endswith(".py") else entry.modified
        file = os.open(self.copy + entry.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.permissions)
        try:
            while data:
                data = data[os.write(file, data) :]
            os.utime(file, ns=(modified, modified))
            if entry.permissions & self.umask:
                os.fchmod(file, entry.permissions)
        finally:
            os.close(file)

    def clone(self, entry: _Entry) -> None:
        source, target = self.origin + entry.path, self.copy + entry.path
        self.can_clone = self.can_clone and _share_blocks(source, target)
        if not self.can_clone:
            shutil.copyfile(source, target)
        os.chmod(target, entry.permissions)
        os.utime(target, ns=(entry.modified, entry.modified))


def _share_blocks(source: str, target: str) -> bool:
    """Copies a file without its data, as APFS, btrfs and XFS can."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0) as new, suppress(OSError):
        fcntl.ioctl(new, _FICLONE, old.fileno())
        return True
    return False
