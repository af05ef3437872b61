"""Which code a checkout holds: its commit, and its uncommitted edits by content. The owner's `.git` is only read.

A tree's id is the one that git would give it, so the same code has the same id, committed or not, with git or without.
Uncommitted files that are kept for secrets are no part of a tree. They count as part of the machine.
"""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from gate.ledger.records import Revision
from gate.system.digest import git_id
from gate.system.git import SUBMODULE, GitFailed, ask, contents, git, list_tree
from gate.workspace import reuse
from gate.workspace.files import Blob
from gate.workspace.secret_paths import may_be_secret

Listing = Mapping[str, str]  # The entry of each file, "MODE ID" as git has them, by its path from the top.
GONE = ""  # The entry of a deleted file.
_FOLDER = "40000"  # The mode of a folder.


class Tree(NamedTuple):
    id: str
    commits: Mapping[str, str]  # Of the checkout, under "", and of each repository inside it, under "folder/".
    edits: Listing  # How the files differ from those commits.
    branch: str | None = None
    secret: Mapping[str, str] = {}  # The size and times of each uncommitted file that is kept for secrets.

    @property
    def commit(self) -> str | None:
        return self.commits.get("")

    @property
    def revision(self) -> Revision:
        return Revision(self.commit, self.branch, bool(self.edits), self.id)

    def listing(self, top: Path) -> Listing:
        """Every file. Raises `GitFailed` if git has pruned one of the commits."""
        committed = reuse.listing((top, *self.commits.items()), lambda: _committed_files(top, self.commits))
        return {path: entry for path, entry in {**committed, **self.edits}.items() if entry != GONE}


def tree_of(top: Path, commits: Mapping[str, str], edits: Listing) -> Tree:
    """Reads only the folders that lead to an edit, so a large checkout costs no more. Raises `GitFailed`."""
    folders = _committed_folders(top, commits, [*edits, *commits])
    real_edits = {}
    for path, entry in edits.items():
        folder, _, name = path.rpartition("/")
        old = folders[folder].get(name, GONE)
        if entry != (GONE if old.startswith(_FOLDER) else old):
            real_edits[path] = folders[folder][name] = entry
    for path in sorted(folders.keys() - {""}, key=len, reverse=True):  # A folder comes before the one that holds it.
        parent, _, name = path.rpartition("/")
        if any(folders[path].values()):
            folders[parent][name] = f"{_FOLDER} {_folder_id(folders[path], commits.get(''))}"
        elif folders[parent].get(name, GONE).startswith(_FOLDER):
            folders[parent][name] = GONE  # git keeps no empty folder.
    return Tree(_folder_id(folders[""], commits.get("")), commits, real_edits)


def entry_of(blob: Blob, commit: str | None) -> str:
    return f"{blob.mode:o} {git_id('blob', blob.data, _algorithm_of(commit))}"


def mode_and_id(entry: str) -> tuple[int, str]:
    mode, id_ = entry.split()
    return int(mode, 8), id_


def differing(old: Listing, new: Listing) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def repository_of(path: str, repositories: Collection[str]) -> str:
    """Of the keys of a tree's `commits`, the innermost repository that holds the path."""
    return max((each for each in repositories if path.startswith(each)), key=len, default="")


def submodule_at(top: Path, commit: str, prefix: str) -> str | None:
    """The commit of the submodule in the folder `prefix`, as `commit` records it."""
    return ask(top, "rev-parse", f"{commit}:{prefix.removesuffix('/')}")


def show(top: Path, commit: str) -> tuple[str, str]:
    """A commit's message, and its diff against its first parent, less files that are kept for secrets. Not redacted."""
    compare = ("diff-tree", "-r", "--root", "--diff-merges=first-parent", commit)
    message, *paths = git(top, *compare, "--always", "--format=%B", "-z", "--name-only").split(b"\0")
    changed = (os.fsdecode(path).removeprefix("\n") for path in paths)  # A newline comes between message and names.
    excluded = (f":(exclude,literal){path}" for path in changed if may_be_secret(path))
    diff = git(top, *compare, "--no-commit-id", "-p", "--find-renames", "--", ".", *excluded)
    return message.decode(errors="replace").strip(), diff.decode(errors="replace")


def _committed_files(top: Path, commits: Mapping[str, str]) -> Listing:
    """A submodule that `commits` does not name is at the commit that its parent records."""
    found, waiting = {}, list(commits.items())
    for prefix, commit in waiting:
        for name, mode, identity in list_tree(top / prefix, commit):
            if mode != SUBMODULE:
                found[prefix + name] = f"{mode} {identity}"
            elif (inner := f"{prefix}{name}/") not in commits and os.path.lexists(top / inner / ".git"):
                waiting.append((inner, identity))
    return found


def _committed_folders(top: Path, commits: Mapping[str, str], paths: list[str]) -> dict[str, dict[str, str]]:
    """The entries, by name, of the top folder and of each folder above one of the paths."""
    folders: dict[str, dict[str, str]] = {"": {}}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in folders:
            folders[path] = {}
    for prefix, commit in commits.items():
        own = [each for each in folders if repository_of(f"{each}/", commits) == prefix]
        # With a slash at its end, a path names nothing unless it is a folder.
        inner = (each[len(prefix) :] for each in own)
        asked = [f"{commit}:{each}/" if each else f"{commit}:" for each in inner]
        for folder, data in zip(own, contents(top / prefix, asked), strict=True):
            if data is None and folder == prefix.removesuffix("/"):
                raise GitFailed(f"git no longer has commit {commit}.")
            for mode, name, identity in re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(commit) // 2), data or b""):
                folders[folder][os.fsdecode(name)] = f"{mode.decode()} {identity.hex()}"
    return folders


def _folder_id(entries: Mapping[str, str], commit: str | None) -> str:
    records = {}
    for name, entry in entries.items():
        if entry != GONE:
            mode, identity = entry.split()
            place = os.fsencode(f"{name}/" if mode == _FOLDER else name)  # That is how git sorts a folder.
            records[place] = os.fsencode(f"{mode} {name}\0") + bytes.fromhex(identity)
    return git_id("tree", b"".join(records[place] for place in sorted(records)), _algorithm_of(commit))


def _algorithm_of(commit: str | None) -> str:
    """The length of a commit's id shows which hash its repository uses."""
    return "sha256" if commit and len(commit) == 64 else "sha1"
