"""A project's folders and the secret files in each, found without listing a folder that has not changed.

A folder's ctime moves whenever it gains or loses an entry, and no program can set it back. So one `stat` shows whether
an earlier listing still holds, and a search that starts from an index finds just what a first one would.
"""

import marshal
import os
import sys
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.system.digest import digest_of
from gate.system.git import lineage, top_of
from gate.system.home import Home, write_private
from gate.system.stamps import is_settled, may_be_after
from gate.wording import DAY
from gate.workspace import secret_paths
from gate.workspace.file_types import MARKERS, NEVER_SOURCE

MOST_FOLDERS = 50_000  # In a repository. The nearest to its top come first.
MOST_FOLDERS_ELSEWHERE = 2000
LARGE = 200  # From this many folders on, the index is kept in a file, for the next process.
KEPT_FOR = 30 * DAY  # After its last change, such a file is removed.

# A folder's inode (0 if it may be changing still), its ctime, the folders in it and its secret files.
# It is a plain tuple, as a large project has tens of thousands.
Listing = tuple[int, int, tuple[str, ...], tuple[str, ...]]


class FolderIndex(NamedTuple):
    """Dependencies and caches are left out."""

    top: Path
    listings: dict[str, Listing]  # By a prefix such as "" or "src/", the nearest first.
    is_whole: bool

    def secret_files(self) -> list[str]:
        return [path for _, _, _, files in self.listings.values() for path in files]

    def arrivals(self, since_ns: int) -> list[str]:
        """Paths that take in every file and folder that was made, or moved here, after that time."""
        found = []
        for prefix, (_, changed, _, _) in self.listings.items():
            if may_be_after(changed, since_ns):
                with suppress(OSError):
                    paths = (prefix + name for name in os.listdir(self.top / prefix) if name not in NEVER_SOURCE)
                    found += [path for path in paths if may_be_after(_ctime(f"{self.top}/{path}"), since_ns)]
        return found


def of_project(folder: Path, home: Home | None = None) -> FolderIndex:
    """The repository around a folder, or else the folder itself. The index of a large one is kept in `home`."""
    repository = top_of(folder)
    if not (top := _project(folder, repository)):
        return FolderIndex(folder, {}, is_whole=False)
    known = _load(_file(home, top)) if home else {}
    index = search(top, MOST_FOLDERS if repository else MOST_FOLDERS_ELSEWHERE, known)
    if home and (known or len(index.listings) >= LARGE) and index.listings != known:
        with suppress(OSError, GateError):  # The next search only takes longer.
            _store(home, index)
    return index


def is_large(folder: Path, home: Home) -> bool:
    """Whether the project around a folder has been found to be large."""
    return bool((top := _project(folder, top_of(folder))) and os.access(_file(home, top), os.F_OK))


def search(top: Path, most: int, known: dict[str, Listing] | None = None) -> FolderIndex:
    listings, prefixes, known = {}, [""], known or {}
    root = str(top)
    for prefix in prefixes:  # The list grows as it is read.
        try:
            about = os.stat(f"{root}/{prefix}")
            inode, changed = about.st_ino, about.st_ctime_ns
            if not (listing := known.get(prefix)) or listing[0] != inode or listing[1] != changed:
                listing = (
                    _list(root, prefix, inode, changed)
                    if is_settled(about)
                    else _list.__wrapped__(root, prefix, 0, changed)
                )
        except OSError:
            continue
        listings[prefix] = listing
        prefixes += listing[2]
        if len(listings) == most:
            break
    return FolderIndex(top, listings, is_whole=len(listings) < most)


@lru_cache(maxsize=4096)
def _list(top: str, prefix: str, inode: int, changed: int) -> Listing:
    """Remembered, so that the daemon does not list a small project again either."""
    entries = list(os.scandir(f"{top}/{prefix}"))
    names = [entry.name for entry in entries]
    if prefix and not MARKERS.isdisjoint(names):
        return inode, changed, (), ()
    folders = (each.name for each in entries if each.is_dir(follow_symlinks=False) and each.name not in NEVER_SOURCE)
    files = sorted(prefix + name for name in names) if secret_paths.may_hold_any(prefix + "/".join(names)) else []
    return inode, changed, tuple(f"{prefix}{name}/" for name in folders), tuple(filter(secret_paths.holds, files))


def _project(folder: Path, repository: Path | None) -> Path | None:
    """A home is no project, even if it is a repository of dotfiles."""
    home_and_above = lineage(os.path.expanduser("~"))
    return next((each for each in (repository, folder) if each and str(each) not in home_and_above), None)


@lru_cache
def _file(home: Home, top: Path) -> str:
    return f"{home.state}/folders/{digest_of(bytes(top))[:16]}"


def _load(file: str) -> dict[str, Listing]:
    with suppress(OSError, EOFError, ValueError, TypeError), open(file, "rb") as stream:
        written_by, listings = marshal.loads(stream.read())
        return dict(listings) if written_by == _installation() else {}
    return {}


def _store(home: Home, index: FolderIndex) -> None:
    for each in home.folder("folders").iterdir():
        if each.stat().st_mtime < time.time() - KEPT_FOR:
            each.unlink()
    write_private(Path(_file(home, index.top)), marshal.dumps((_installation(), index.listings)))


@lru_cache
def _installation() -> tuple[str, int]:
    """Another version of gate may take other files for secret."""
    return sys.version, _ctime(secret_paths.__file__)


def _ctime(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0
