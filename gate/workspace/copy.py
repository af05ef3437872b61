"""Copies a checkout, less its secrets and its git folders, and brings a used copy back into line with it."""

import os
import shutil
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gate.system.waiting import CancelToken
from gate.workspace.copier import INSPECTED_BYTES, Copier
from gate.workspace.file_types import TOOL_CACHE
from gate.workspace.history import History, Repository
from gate.workspace.relocate import Move
from gate.workspace.scanner import Mark, Scanner
from gate.workspace.secret_paths import may_be_secret
from gate.workspace.secrets import Withholder
from gate.workspace.sources import MOST_BYTES, MOST_FILES, listed, walk
from gate.workspace.survey import Survey, TooBig
from gate.workspace.sweep import remove


class NoCopy(Exception):
    """Its message is a sentence that says why."""


class Copied(NamedTuple):
    histories: list[History]  # Of the checkout's repository, and of those inside it.
    altered: set[str]  # Files that are not as the owner has them.
    dependencies: list[Path]  # The owner's folders of installed packages, with those that links lead to.


class Copy:
    """One copy can serve one workspace after another: whatever has changed, on either side, is copied again."""

    def __init__(self, survey: Survey, folder: Path) -> None:
        self.survey, self.folder = survey, folder  # The survey stays the same for as long as the checkout does.
        self.root = folder / "work" / survey.top.name  # Tools take this name for the name of the project.
        self.root.parent.mkdir(0o777)
        self._umask = 0o7777 & ~self.root.parent.stat().st_mode  # `os.umask` cannot be read safely among threads.
        self.scanner = Scanner(self.root)
        self._files: dict[str, tuple[Mark, Mark]] = {}  # Each as the owner had it, and as it was written here.
        self._files_made_for: object = None
        self._histories: list[History] = []
        self._histories_made_for: object = None

    def refresh(self, move: Move, secrets: Withholder, cancel: CancelToken) -> Copied:
        """Makes the copy hold what its survey found."""
        survey, check = self.survey, secrets.loaded.check
        conditions = (survey.mounted, move.names, secrets.values, check.pass_env, check.pass_file)
        if conditions != self._files_made_for:
            self._files, self._files_made_for = {}, conditions
        self._remove_outdated(survey.found)
        wanted = survey.found.folders | survey.found.files
        absent = wanted.keys() - self.scanner.folders.keys() - self.scanner.files.keys()
        missing = {path: wanted[path] for path in sorted(absent)}  # A folder sorts before what it holds.
        copier = Copier(move, secrets, survey, self._umask)
        self._add(missing, copier, cancel)
        self._refresh_histories(survey.repositories, secrets)
        return Copied(self._histories, copier.altered, [*sorted(survey.dependencies), *copier.linked_dependencies])

    def _remove_outdated(self, wanted: Scanner) -> None:
        """All that it leaves is still right."""
        self.root.mkdir(parents=True, exist_ok=True)
        self.root.chmod(0o700)
        self.scanner.update()
        left, outdated = {""}, []
        for path, (mode, *_) in sorted(self.scanner.folders.items()):
            if path and path.rpartition("/")[0] in left:
                if path in wanted.folders and mode == wanted.folders[path][0] | 0o700:
                    left.add(path)
                else:
                    outdated.append(path)
        for path, mark in self.scanner.files.items():
            if self._files.get(path) != (wanted.files.get(path), mark) and path.rpartition("/")[0] in left:
                outdated.append(path)
        for path in outdated:
            remove(self.root / path)
        self.scanner.forget(outdated)

    def _add(self, missing: dict[str, Mark], copier: Copier, cancel: CancelToken) -> None:
        if sum(mark[1] for mark in missing.values()) * 1.2 > shutil.disk_usage(self.root).free:
            raise NoCopy(f"There is no room for a copy in {self.folder.parent}. Set TMPDIR to a larger disk.")
        for number, (path, mark) in enumerate(missing.items()):
            if number % 1000 == 0:
                cancel.check()
            self._files.pop(path, None)
            try:
                copier.add(path, mark)
            except OSError as error:
                raise NoCopy(f"The checkout could not be copied: {path}: {error.strerror}.") from None
        self.scanner.note(missing)
        # A link or an altered file is made anew each time, as that is how the copier and the withholder learn of it.
        for path, mark in missing.items():
            if stat.S_ISREG(mark[0]) and path not in copier.altered:
                self._files[path] = (mark, self.scanner.files[path])

    def _refresh_histories(self, originals: list[Repository], secrets: Withholder) -> None:
        conditions = (originals, set(secrets.files), self._files_made_for)
        if conditions != self._histories_made_for:
            self._histories_made_for = None  # In case git fails halfway.
            folder = self.folder / "histories"
            remove(folder)
            self._histories = [History(each, folder / str(number), secrets) for number, each in enumerate(originals)]
            self._histories_made_for = conditions


def up_to_date(
    last: Survey | None, origin: Path, skipped: list[Path], can_mount: Callable[[Collection[str]], bool]
) -> Survey:
    """The last survey if nothing has changed since, or else a new one.

    `can_mount` says, given the source files, whether the copy will be mounted at the checkout's path.
    """
    try:
        # The last survey may have been for another check, which could not be mounted.
        if last and last.mounted == can_mount(last.sources) and last.is_current():
            return last
        sources = set(listed(origin))
        return Survey(origin, sources, skipped, mounted=can_mount(sources))
    except TooBig:
        raise NoCopy(
            f"The checkout is too big to copy: the limit is {MOST_FILES:,} files and "
            f"{MOST_BYTES >> 30} GB. --workspace in-place would allow a repair."
        ) from None


def mask_dependencies(dependencies: Path, layer: Path, top: Path, secrets: Withholder) -> None:
    """Prepares the layer over a folder of dependencies, so that its caches and its secrets do not show through."""
    covered = secrets.in_packages(dependencies)
    for original in (*dependencies.glob("*"), *dependencies.glob("bin/*activate*")):
        if TOOL_CACHE.fullmatch(original.name):
            covered[original] = None
            continue
        with suppress(OSError):
            if stat.S_ISREG((about := original.lstat()).st_mode) and about.st_size <= INSPECTED_BYTES:
                data = original.read_bytes()
                if (safe := secrets.content(top, os.path.relpath(original, top), data)) != data:
                    covered[original] = safe
    for original, safe in covered.items():
        cover = layer / original.relative_to(dependencies)
        cover.parent.mkdir(parents=True, exist_ok=True)
        if safe is None:
            os.mknod(cover, stat.S_IFCHR)  # How an overlay records that a file has been removed.
        else:
            cover.write_bytes(safe)


def find_secret_files(top: Path, secrets: Withholder) -> None:
    """For work in place: has the withholder look at each file, as copying would."""
    for path in islice(walk(top), MOST_FILES):
        with suppress(OSError):
            file = top / path
            if file.is_file() and (may_be_secret(path) or file.stat().st_size <= INSPECTED_BYTES):
                secrets.content(top, path, file.read_bytes())
            elif file.is_file():
                secrets.taints(file)
