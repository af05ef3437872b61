"""Lists what a copy of a checkout needs, and finds the checkout's repositories and its folders of dependencies."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gate.workspace import history
from gate.workspace.file_types import DEPENDENCIES, MARKERS, REPOSITORIES, TOOL_CACHE
from gate.workspace.history import Repository
from gate.workspace.scanner import Scanner
from gate.workspace.sources import MOST_BYTES, MOST_FILES

# In a folder of dependencies, these are no package's own: people put them there, or edit them by hand.
_LOOSE_FILE = re.compile(r"(?:bin/(?:post)?activate)?[^/]*")
_DEPENDENCIES_IF_IGNORED = frozenset({"vendor", "Pods", ".tox", ".nox", ".terraform", ".pixi", ".pnpm-store"})
_TINY_ENTRIES, _TINY_BYTES = 100, 1 << 20


class TooBig(Exception):
    pass


class Survey:
    """The checkout at one moment. Raises `TooBig` if it is too big to copy."""

    def __init__(self, top: Path, sources: Collection[str], skipped: Iterable[Path], *, mounted: bool) -> None:
        """A copy that will be `mounted` at the checkout's path needs no dependencies and no new paths."""
        self.id = os.urandom(8).hex()
        self.top, self.sources, self.mounted = top, sources, mounted
        self.dependencies: set[Path] = set()  # The folders of installed packages.
        self._skipped = {os.path.relpath(each, top) for each in skipped}
        self._installed_in: dict[str, str] = {}  # For each folder among dependencies, the prefix at which those begin.
        self._repository_tops: set[Path] = set()
        self._room = MOST_FILES
        self.found = Scanner(top, self._wanted)
        self.found.update()
        self.size = sum(mark[1] for mark in self.found.files.values())  # In bytes.
        if self.size > MOST_BYTES:
            raise TooBig
        self.repositories = self._read_repositories()  # The checkout's own, and those inside it.

    def is_current(self) -> bool:
        """Whether nothing in the checkout has changed. If something has, this survey is of no more use."""
        self._room = MOST_FILES
        folders, tops = dict(self.found.folders), set(self._repository_tops)
        is_same = not self.found.update() and (folders, tops) == (self.found.folders, self._repository_tops)
        return is_same and self.repositories == self._read_repositories()

    def is_installed(self, path: str) -> bool:
        """Whether the file belongs to a dependency, so that any key in it is for that package's own tests."""
        within = self._installed_in.get(path.rpartition("/")[0])
        return within is not None and not self.mounted and not _LOOSE_FILE.fullmatch(path, len(within))

    def _wanted(self, prefix: str, names: Collection[str]) -> list[str]:
        folder = prefix[:-1]
        within = self._installed_in.get(folder.rpartition("/")[0])
        if prefix and not within and holds_dependencies(prefix, names, self.sources):
            within = prefix
            if _is_cache(prefix, names):
                return []
            if not (self.mounted and _is_quicker_to_copy(self.top, prefix)):
                self.dependencies.add(self.top / prefix)
                if self.mounted:
                    return []
        if within:
            self._installed_in[folder] = within
        if ".git" in names:
            self._repository_tops.add(self.top / prefix)
        self._room -= len(names)
        if self._room < 0:
            raise TooBig
        kept = (name for name in names if name not in REPOSITORIES and prefix + name not in self._skipped)
        return [name for name in kept if not _is_misleading(prefix, name, installed=bool(within))]

    def _read_repositories(self) -> list[Repository]:
        return list(filter(None, map(history.read, sorted(self._repository_tops))))


def holds_dependencies(prefix: str, names: Iterable[str], sources: Collection[str]) -> bool:
    """Whether the folder with these names in it was made by an installer or a build tool."""
    name = prefix[:-1].rpartition("/")[2]
    if name in DEPENDENCIES:
        return True
    may_be_installed = name in _DEPENDENCIES_IF_IGNORED or not MARKERS.isdisjoint(names)
    return may_be_installed and not any(each.startswith(prefix) for each in sources)


def _is_quicker_to_copy(top: Path, prefix: str) -> bool:
    """A monorepo or a folder of fixtures can have hundreds of tiny `node_modules`, and an overlay for each adds up."""
    if not prefix.endswith("/node_modules/"):
        return False
    found = (f"{parent}/{name}" for parent, folders, files in os.walk(top / prefix) for name in folders + files)
    paths = list(islice(found, _TINY_ENTRIES))
    with suppress(OSError):
        return len(paths) < _TINY_ENTRIES and sum(os.lstat(path).st_size for path in paths) < _TINY_BYTES
    return False


def _is_cache(prefix: str, names: Iterable[str]) -> bool:
    """Whether the folder is a cache, such as .mypy_cache, that can start empty."""
    return prefix.endswith("_cache/") and MARKERS.intersection(names) == {"CACHEDIR.TAG"}


def _is_misleading(prefix: str, name: str, *, installed: bool) -> bool:
    """Caches that remember where the original is or what its secrets are, or that are huge and will not be used."""
    if name == "incremental":
        return prefix.endswith(("target/debug/", "target/release/"))
    if not installed:
        return name == "__pycache__"
    return bool(TOOL_CACHE.fullmatch(name)) or ("-pytest-" in name and name.endswith(".pyc"))
