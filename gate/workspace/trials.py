"""Runs the probe on other trees than the checkout's, in one copy whose source files are swapped between runs."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gate.checks.options import shell
from gate.evidence.record import Evidence, Kind
from gate.ledger import stored
from gate.probe.run import ProbeResult
from gate.system.digest import digest_of
from gate.system.git import GitFailed
from gate.system.home import write_private
from gate.system.waiting import CancelToken
from gate.workspace import files, machine, sources, tracker, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.loaded import LoadedCheck
from gate.workspace.passes import Passes
from gate.workspace.revision import Tree, differing
from gate.workspace.workspace import Workspace

REMEMBERED_FOR = 3600  # Seconds for which a repair need not show again that a copy of the same tree fails.
_LFS_POINTER = b"version https://git-lfs."


class Trial(NamedTuple):
    result: ProbeResult
    set_up: bool  # Whether the check has a --setup, and it worked.
    written: tuple[str, ...] = ()  # The files that the probe wrote. Known only for the current tree.


class _Remembered(NamedTuple):
    conditions: str  # A digest of the machine and the check's options.
    checkout_id: str  # The workspace's. If a later workspace has the same, git need not be asked for the tree.
    tree: str  # A digest of the tree, with its secret files.
    when: float
    root: str  # Of the copy, which the output may name.
    trial: Trial


class Trials:
    """No tree is probed twice. No agent ever sees this copy."""

    def __init__(self, space: Workspace, current: Tree) -> None:
        self.space, self.current, self._passes = space, current, Passes(space.loaded)
        self._as_copied = current.listing(space.origin)
        self._held = self._as_copied  # The tree that the copy holds now.
        self._displaced: dict[str, files.Blob | None] = {}  # The copy's own version of each file that was swapped.
        self._done: dict[str, Trial] = {}

    def run(self, tree: Tree, doing: str) -> Trial | None:
        """None if the tree can no longer be put together."""
        if tree.id not in self._done:
            if not self.turn_into(tree):
                return None
            self.space.loaded.progress(doing)
            was_set_up = set_up(self.space)
            result, written = self._probe_and_watch() if tree is self.current else (self.space.probe(), ())
            self._done[tree.id] = Trial(result, was_set_up, written)
        return self._done[tree.id]

    def turn_into(self, tree: Tree) -> bool:
        """False if the tree can no longer be put together.

        Swapped files get the time of now, or a build tool would go on running what it made from the others.
        """
        space = self.space
        try:
            listing = tree.listing(space.origin)
            paths = differing(self._held, listing)
            wanted = {path: listing[path] for path in paths if path in listing}
            to_fetch = {path: entry for path, entry in wanted.items() if entry != self._as_copied.get(path)}
            found = self._passes.contents(tree, to_fetch)
            if len(found) < len(to_fetch) or any(blob.data.startswith(_LFS_POINTER) for blob in found.values()):
                return False
            self._displaced |= {path: files.read(space.root, path) for path in paths if path not in self._displaced}
            content = {path: self._displaced[path] if path in wanted else None for path in paths}
            content |= space.for_copy({path: self._withheld(path, blob) for path, blob in found.items()})
            files.write(space.root, content)
        except (GitFailed, OSError):
            return False
        for folder in {(space.root / path).parent for path in paths if path.endswith(".py")}:
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        self._held = listing
        return True

    def touch(self, paths: list[str]) -> None:
        """Has build tools make afresh what comes from these files, whatever times the checkout gave them."""
        for path in paths:
            with suppress(OSError):
                if not path.endswith(".py") and (self.space.root / path).resolve().is_relative_to(self.space.root):
                    os.utime(self.space.root / path)

    def remember(self) -> None:
        """Leaves the current tree's failure for the repair and its verification."""
        trial, space = self._done.get(self.current.id), self.space
        if trial and trial.result.evidence:
            tree = _digest(self.current.id, self.current.secret)
            record = _Remembered(
                _conditions(space.loaded), space.checkout_id, tree, time.time(), str(space.root), trial
            )
            write_private(tracker.folder_of(space.loaded) / "failure.json", stored.dump(record))

    def _probe_and_watch(self) -> tuple[ProbeResult, tuple[str, ...]]:
        """Also returns the files that the probe wrote."""
        scanner = self.space.scanner
        scanner.update()
        result = self.space.probe()
        return result, tuple(sources.own_writes(scanner, scanner.update()))

    def _withheld(self, path: str, blob: files.Blob) -> files.Blob | None:
        data = self.space.secrets.content(self.space.origin, path, blob.data)
        return None if data is None else blob._replace(data=data)


@contextmanager
def in_a_copy(loaded: LoadedCheck, current: Tree, cancel: CancelToken) -> Iterator[Trials]:
    """Raises `NoCopy` where no copy can be made."""
    with workspace.copied(loaded, cancel) as space:
        try:
            trials = Trials(space, current)
        except GitFailed as error:
            raise NoCopy(f"The checkout could not be read: {error}") from None
        yield trials


def probe_confined(loaded: LoadedCheck, cancel: CancelToken) -> ProbeResult:
    """One run in a fresh copy. Where no copy can be made, the fault is the machine's."""
    try:
        with workspace.copied(loaded, cancel) as space:
            set_up(space)
            return space.probe()
    except NoCopy as obstacle:
        reason = loaded.redact(str(obstacle))
        return ProbeResult(1, reason, Evidence(Kind.ENVIRONMENT, "no-folder", "", reason, "copy", ("copy",), reason))


def set_up(space: Workspace) -> bool:
    """Runs the check's --setup, in a copy only, and says whether it worked. If not, the probe will show the effect."""
    check = space.loaded.check
    if not check.setup or space.root == space.origin:
        return False
    space.loaded.progress("running --setup in a copy")
    ran = space.run(shell(check.setup), timeout=check.timeout, network=True)
    return not (ran.code or ran.timed_out)


def remembered(space: Workspace) -> Trial | None:
    """How a copy of this very tree has just failed, on this machine and with these options."""
    loaded = space.loaded
    try:
        known = stored.load(_Remembered, (tracker.folder_of(loaded) / "failure.json").read_text())
    except (OSError, ValueError, TypeError):
        return None
    is_fresh = space.root != space.origin and 0 <= time.time() - known.when < REMEMBERED_FOR
    if not is_fresh or known.conditions != _conditions(loaded):
        return None
    if known.checkout_id != space.checkout_id:
        tree = tracker.current(loaded)
        if not tree or known.tree != _digest(tree.id, tree.secret):
            return None
    result = known.trial.result
    return known.trial._replace(result=result._replace(output=result.output.replace(known.root, str(space.root))))


def _conditions(loaded: LoadedCheck) -> str:
    return _digest(machine.fingerprint(loaded, None), loaded.saved.options)


def _digest(*parts: object) -> str:
    return digest_of(json.dumps(parts, sort_keys=True).encode())
