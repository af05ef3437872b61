"""Which files of a checkout are uncommitted, and how long ago they were edited."""

import os
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gate.system.git import ask, git, names
from gate.workspace import sources
from gate.workspace.checkout import Checkout, settings_of

_FIELDS_BEFORE_PATH = {"?": 1, "1": 8, "u": 10}  # In the status of a new file, a changed one, and one in conflict.
_MOST_RECENT = 20
_MOST_PATHSPECS = 500  # Past this, it is quicker to let git look everywhere.


class Uncommitted(NamedTuple):
    branch: str | None
    commits: dict[str, str]  # Of the checkout, under "", and of each repository inside it, under "folder/".
    paths: list[str]  # Those that may differ from the commits.
    ignored: Sequence[str] = ()  # The files and folders that git ignores, if they were asked for.
    named: Sequence[str] = ()  # What `git status` named, which is only the folder if all of that is new.


def edits(checkout: Checkout) -> dict[str, float]:
    """When each uncommitted edit was made, by its path from the top. A deletion has its folder's time."""
    return times(checkout.root, uncommitted(checkout.root).paths)


def times(top: Path, paths: Iterable[str]) -> dict[str, float]:
    found = {path: _nearest_stat(top, path) for path in paths}
    # A time in the future would otherwise never settle.
    return {path: min(about.st_mtime, about.st_ctime) for path, about in found.items()}


def recent(checkout: Checkout) -> list[str]:
    """The files that changed last, newest first: uncommitted edits, then those of the latest commits."""
    edited = edits(checkout)
    options = ("-3", "-z", "--name-only", "--format=", "--no-renames", "--no-show-signature")
    log = ask(checkout.root, "log", *options) if checkout.head() else None
    committed = sources.only_sources(checkout.root, [path for path in (log or "").split("\0") if path])
    return list(dict.fromkeys([*sorted(edited, key=edited.__getitem__, reverse=True), *committed]))[:_MOST_RECENT]


def uncommitted(
    top: Path, most: int = sources.MOST_FILES, *, with_ignored: bool = False, new_among: Collection[str] | None = None
) -> Uncommitted:
    """Without git, every source file is uncommitted, and the list ends once it is longer than `most`.

    `new_among` are paths outside which the caller knows of no new file. That spares git most of its work.
    """
    if not os.path.lexists(f"{top}/.git") or not (os.path.exists(top / ".git/HEAD") or sources.is_repository(top)):
        return Uncommitted(None, {}, list(islice(sources.walk(top), most + 1)))
    status = _status(top, with_new=new_among is None, with_ignored=with_ignored)
    commits, named = status.commits, sources.only_sources(top, status.paths)
    found = [path for path in named if not path.endswith("/")]
    # git only names a new folder. It says nothing of one that has taken the place of a file.
    if places := _outermost([*(path for path in named if os.path.isdir(top / path)), *(new_among or ())]):
        pathspecs = [f":(literal){path}" for path in places] if len(places) <= _MOST_PATHSPECS else []
        found += sources.ls_files(top, "--others", *pathspecs)
    if (top / ".gitmodules").exists():
        found += [path for path in sources.ls_files(top, "--stage") if path.endswith("/")]
    paths = []
    for path in sources.only_sources(top, dict.fromkeys(found)):
        if path.endswith("/"):
            inner = uncommitted(top / path, most)
            commits |= {path + prefix: each for prefix, each in inner.commits.items()}
            paths += [path + each for each in inner.paths]
        else:
            paths.append(path)
    return status._replace(commits=commits, paths=paths, named=status.paths)


def _status(top: Path, *, with_new: bool, with_ignored: bool) -> Uncommitted:
    """What `git status` says of this one repository. None of the owner's filters is run."""
    filters = (key for key in settings_of(top) if key.startswith("filter."))
    config = {key: "false" if key.endswith(".required") else "" for key in filters}
    options = ("--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=all")
    # To list every new file, git would walk all of a node_modules that nobody has ignored.
    new = "--untracked-files=normal" if with_new else "--untracked-files=no"
    listing = "--ignored=matching" if with_ignored else "--ignored=no"
    headers, paths, ignored = {}, [], []
    for entry in names(git(top, "status", "--porcelain=v2", "-z", *options, new, listing, config=config)):
        if entry.startswith("#"):
            _, key, value = entry.split(" ", 2)
            headers[key] = value
        elif entry.startswith("!"):
            ignored.append(entry[2:])
        else:
            paths.append(entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1])
    branch, commit = headers["branch.head"], headers["branch.oid"]
    commits = {} if commit == "(initial)" else {"": commit}
    return Uncommitted(None if branch == "(detached)" else branch, commits, paths, ignored)


def _outermost(paths: Iterable[str]) -> list[str]:
    """Leaves out those that lie in another. git passes over an inner repository if it is asked about a path in it."""
    found: list[str] = []
    for folder in sorted(os.path.join(path, "") for path in paths):
        if not (found and folder.startswith(found[-1])):
            found.append(folder)
    return [folder.removesuffix("/") for folder in found]


def _nearest_stat(top: Path, path: str) -> os.stat_result:
    """The state of the file, or of the closest folder above it that is still there."""
    place = top / path
    while True:
        try:
            return place.lstat()
        except OSError:
            place = place.parent
