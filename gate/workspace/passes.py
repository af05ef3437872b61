"""The trees on which a check has passed on this machine, each with the machine as it then was.

git has their committed files. Uncommitted ones are kept here, unless they hold a secret.
"""

import json
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gate.redact import PLACEHOLDER
from gate.system import git
from gate.system.digest import digest_of_options
from gate.system.home import private_folder, write_private
from gate.system.stamps import content_of, stat_of
from gate.workspace import files
from gate.workspace.file_types import is_generated
from gate.workspace.files import Blob, Change
from gate.workspace.loaded import LoadedCheck
from gate.workspace.machine import Fingerprint, is_cache, listening
from gate.workspace.revision import GONE, Listing, Tree, differing, entry_of, mode_and_id, repository_of
from gate.workspace.tracker import folder_of, place_of

# For each check. The oldest go first. The bytes are those of the passes, and as many again of their files.
MOST_PASSES, MOST_FILES, MOST_BYTES = 50, 10_000, 32 << 20
PASS_FILES, PASS_BYTES, FILE_BYTES = 1000, 4 << 20, 1 << 20  # Of the uncommitted files that one pass adds.
MOST_IGNORED = 1000


class Pass(NamedTuple):
    tree: Tree
    when: float  # Of the latest pass. It is the file's time, so a tick that passes again writes nothing.
    machine: Fingerprint
    ports: Collection[int]  # The ports that were listening when the tree first passed on that machine.
    ignored: Collection[str]  # The ignored files that were there at that time.
    is_certain: bool  # False if the code changed during the run, which may have seen some of the change.
    failed_since: bool = False


class Passes:
    """Only the holder of the check's lock adds to it."""

    def __init__(self, loaded: LoadedCheck) -> None:
        self.loaded, self._top = loaded, loaded.checkout.root
        # A pass says nothing of another command, or of other expectations.
        asked = (loaded.saved.identity, loaded.check.expect, loaded.check.min_value, loaded.check.max_value)
        self._prefix = f"pass-{digest_of_options(*asked)[:8]}-"

    @cached_property
    def _folder(self) -> Path:
        return folder_of(self.loaded)

    def of(self, tree: Tree) -> Pass | None:
        found = _load(self._file(tree))
        return found if found and found.is_certain else None

    def holds(self, tree: Tree, machine: Fingerprint, ignored: Sequence[str] = (), since: float = 0) -> bool:
        """Whether the tree has passed on this machine as it is now, after `since`, and has not failed again.

        A probe may read what git ignores. `ignored` is the present list of that, in which there may be new files.
        """
        found = self.of(tree)
        if not found or found.machine != machine or found.failed_since or found.when < since:
            return False
        for path in {*found.ignored, *self._lasting(ignored)}:
            # Builds and other checks write to ignored folders all day, so only a folder's loss counts.
            is_output = path.endswith("/") or is_generated(path)
            if not (about := stat_of(f"{self._top}/{path}")) or (about.st_ctime > found.when and not is_output):
                return False
        return True

    def newest_first(self) -> Iterator[Pass]:
        return filter(None, map(_load, _newest_first(self._folder, f"{self._prefix}*")))

    def last(self) -> Pass | None:
        return next(self.newest_first(), None)

    def renew(self, tree: Tree, machine: Fingerprint, ignored: Sequence[str]) -> bool:
        """Notes the time, if all else about this pass is on record already."""
        known = self.of(tree)
        if not known or (known.tree, known.machine, known.ignored) != (tree, machine, self._lasting(ignored)):
            return False
        if known.failed_since:
            self._store(known._replace(failed_since=False))
        now = time.time()
        os.utime(self._file(tree), (now, now))
        return True

    def add(self, tree: Tree, machine: Fingerprint, ignored: Sequence[str] = (), *, is_certain: bool = True) -> None:
        """A pass that is not certain is kept only for want of a better one to compare a failure with."""
        if not is_certain and any(each.is_certain for each in self.newest_first()):
            return
        self._store(Pass(tree, time.time(), machine, listening(), self._lasting(ignored), is_certain))
        if not self.loaded.checkout.is_wide:
            self._keep_edits(tree)
        _prune(self._folder, "pass-*", MOST_PASSES)

    def note_failure(self, tree: Tree) -> None:
        if (known := self.of(tree)) and not known.failed_since:
            self._store(known._replace(failed_since=True))

    def contents(self, tree: Tree, wanted: Listing) -> dict[str, Blob]:
        """Those of a tree's files that can still be had."""
        return {path: blob for (path, _), blob in self._blobs([tree], wanted.items()).items()}

    def diff(self, old: Tree, new: Tree, only: Collection[str] | None = None) -> list[Change]:
        """Not redacted. It leaves out a file of which one side can no longer be had. Raises `GitFailed`."""
        before, after = old.listing(self._top), new.listing(self._top)
        paths = [path for path in differing(before, after) if only is None or path in only]
        wanted = {(path, side[path]) for path in paths for side in (before, after) if path in side}
        blobs = self._blobs([old, new], wanted)
        lost = {path for path, _ in wanted - blobs.keys()}
        return [
            Change(path, blobs.get((path, before.get(path, GONE))), blobs.get((path, after.get(path, GONE))))
            for path in paths
            if path not in lost
        ]

    def _lasting(self, ignored: Iterable[str]) -> list[str]:
        """Those of the ignored paths that are there, and are no caches."""
        no_caches = (path for path in ignored if not any(map(is_cache, path.split("/"))))
        return list(islice((path for path in no_caches if os.path.exists(f"{self._top}/{path}")), MOST_IGNORED))

    def _blobs(self, trees: Sequence[Tree], wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], Blob]:
        """By path and entry. Each comes from this store, from the checkout, or else from git."""
        found = {}
        for tree in trees:
            for path, entry in tree.edits.items() & wanted:
                if blob := self._uncommitted_blob(path, entry, tree.commit):
                    found[path, entry] = blob
        repositories = {prefix for tree in trees for prefix in tree.commits}
        for prefix in repositories:
            asked = {
                (path, entry): mode_and_id(entry)
                for path, entry in wanted
                if (path, entry) not in found and repository_of(path, repositories) == prefix
            }
            answers = git.contents(self._top / prefix, [id_ for _, id_ in asked.values()])
            for (key, (mode, _)), data in zip(asked.items(), answers, strict=True):
                if data is not None:
                    found[key] = Blob(mode, data)
        return found

    def _uncommitted_blob(self, path: str, entry: str, commit: str | None) -> Blob | None:
        kept = self._kept_file(entry)
        mode, _ = mode_and_id(entry)
        with suppress(OSError):
            blob = Blob(mode, kept.read_bytes()) if kept.exists() else files.read(self._top, path)
            return blob if blob and entry_of(blob, commit) == entry else None
        return None

    def _file(self, tree: Tree) -> str:
        return f"{place_of(self.loaded)}/{self._prefix}{tree.id}"

    def _kept_file(self, entry: str) -> Path:
        _, id_ = mode_and_id(entry)
        return self._folder / "files" / id_

    def _store(self, made: Pass) -> None:
        tree, when, *rest = made
        write_private(self._folder / os.path.basename(self._file(tree)), json.dumps([tree, *rest]))
        os.utime(self._file(tree), (when, when))

    def _keep_edits(self, tree: Tree) -> None:
        room, added = PASS_BYTES, 0
        for path, entry in tree.edits.items():
            if entry == GONE:
                continue
            kept = self._kept_file(entry)
            with suppress(OSError):
                if kept.exists():
                    kept.touch()
                elif added < PASS_FILES and (size := (self._top / path).lstat().st_size) <= min(room, FILE_BYTES):
                    room -= size
                    added += 1
                    blob = self._uncommitted_blob(path, entry, tree.commit)
                    if blob and not self._may_hold_a_secret(blob):
                        private_folder(kept.parent)
                        kept.write_bytes(blob.data)
        if added:
            _prune(self._folder / "files", "*", MOST_FILES)

    def _may_hold_a_secret(self, blob: Blob) -> bool:
        """A binary file cannot be searched, so it may. An email address or a phone number is no secret."""
        if b"\0" in blob.data:
            return True
        placeholders = re.finditer(PLACEHOLDER, self.loaded.redact(blob.text))
        return any(not re.search("email|phone", each[0]) for each in placeholders)


def _load(file: str | Path) -> Pass | None:
    with suppress(OSError, ValueError, TypeError):
        tree, *rest = json.loads(content_of(str(file)))
        return Pass(Tree(*tree), os.stat(file).st_mtime, *rest)
    return None


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    times = {}
    for file in folder.glob(pattern):
        with suppress(OSError):
            times[file] = file.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _prune(folder: Path, pattern: str, most: int) -> None:
    total = 0
    for number, file in enumerate(_newest_first(folder, pattern)):
        total += file.stat().st_size
        if number >= most or total > MOST_BYTES:
            file.unlink()
