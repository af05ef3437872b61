"""Runs the probe on several trees in one copy of the checkout, and compares how they fail."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gate.evidence.record import Evidence
from gate.probe.run import ProbeResult
from gate.repair import lacking
from gate.repair.faithful import shows_its_errors, way_back
from gate.system import process
from gate.system.stamps import stat_of
from gate.system.waiting import CancelToken
from gate.workspace import files, tracker, trials
from gate.workspace.copy import NoCopy
from gate.workspace.loaded import LoadedCheck
from gate.workspace.passes import Passes
from gate.workspace.revision import GONE, Tree, submodule_at, tree_of
from gate.workspace.sweep import remove
from gate.workspace.trials import Trial, Trials


class CheckoutChanged(Exception):
    """The copy is of another tree than the one that failed."""


class Experiments(ExitStack):
    """The copy is made when it is first needed, and given up when the `with` block ends. No tree is run twice."""

    def __init__(self, loaded: LoadedCheck, tree: Tree, last: Tree | None, cancel: CancelToken) -> None:
        """`tree` is the one that fails, and `last` the last that passed."""
        super().__init__()
        self.loaded, self.tree, self.last, self.cancel = loaded, tree, last, cancel
        self.top = loaded.checkout.root
        self.failures: dict[str, tuple[str, ...]] = {}  # Those that each tree has shown in the copy, by its id.

    def run(self, tree: Tree, called: str) -> Trial | None:
        """None if the tree cannot be run, or if the probe ran the checkout's own code and so proves nothing."""
        if not self._copy:
            return None
        trial = self._copy.run(tree, f"probing {called} in a copy")
        if trial and trial.result.evidence:
            self.failures[tree.id] = trial.result.evidence.failures
        return trial if trial and not way_back(self._copy.space, trial.result) else None

    def run_commit(self, commit: str) -> Trial | None:
        return self.run(self.at_commit(commit), f"commit {commit[:7]}")

    def run_without(self, paths: Collection[str]) -> ProbeResult | None:
        """Sets these files or folders aside for one run of the failing tree. None if it cannot be run."""
        if not (self._copy and self._copy.turn_into(self.tree)):
            return None
        space = self._copy.space
        self.loaded.progress(f"probing a copy without {self.loaded.redact(min(paths))}")
        there = [space.root / path for path in paths if os.path.lexists(space.root / path)]
        aside = {place: space.scratch / f"aside-{number}" for number, place in enumerate(there)}
        try:
            for place, kept in aside.items():
                _move(place, kept)
            trials.set_up(space)
            result = space.probe()
            for place, kept in aside.items():
                _move(kept, place)
        except OSError:
            self._copy = None  # It may now lack some files, so no later run in it would prove anything.
            return None
        # A build tool may have made something without these sources, and must make it again with them.
        self._copy.touch(list(self.tree.listing(self.top).keys() & paths))
        return result

    def run_tool(self, argv: Sequence[str]) -> process.Finished | None:
        """A quick command, where the probe runs. With --ref that is a copy: the branch can choose what a name runs."""
        loaded = self.loaded
        if not loaded.check.ref:
            return process.run(argv, cwd=loaded.checkout.folder, env=loaded.env, timeout=30, cancel=self.cancel)
        return self._copy.space.run(argv, timeout=30) if self._copy and self._copy.turn_into(self.tree) else None

    def left_alone(self, path: str) -> bool:
        """Whether the copy has this ignored file as the owner does, so that no run there has built it again."""
        here = self._copy and stat_of(f"{self._copy.space.root}/{path}")
        owners = stat_of(f"{self.top}/{path}")
        return bool(here and owners and here.st_mtime_ns <= owners.st_mtime_ns)

    def touch(self, paths: list[str]) -> None:
        if self._copy:
            self._copy.touch(paths)

    def shows(self, failure: Evidence, result: ProbeResult) -> bool:
        return bool(self._copy and shows_its_errors(self._copy.space, failure, result))

    def what_the_copy_lacks(self, failure: Evidence, result: ProbeResult) -> str | None:
        """Advice on the option with which a copy would show the failure, if there is one."""
        if not self._copy:
            return None
        return lacking.advice(self._copy.space, result, lambda space, seen: shows_its_errors(space, failure, seen))

    def keep_for_the_repair(self) -> None:
        """The repair and its verification then need not show again that a copy fails."""
        if self.tree.id in self.failures and self._copy:
            self._copy.remember()

    @cached_property
    def finished(self) -> Tree | None:
        """The checkout without its owner's uncommitted edits, and without commits marked as work in progress."""
        commit = self.tree.commit and self.loaded.checkout.last_finished(self.tree.commit)
        return self.at_commit(commit) if commit else None

    def at_commit(self, commit: str) -> Tree:
        """Edits that were there at the last pass stay in. They are not the cause, and the tests may need them."""
        last = self.last or Tree("", {}, {})
        edits = dict(self.tree.edits.items() & last.edits.items())
        commits = {"": commit}  # By the prefix of each submodule, and "" for the checkout itself.
        for prefix in self.tree.commits.keys() - {""}:
            is_as_it_passed = self.tree.commits[prefix] == last.commits.get(prefix)
            inner = last.commits[prefix] if is_as_it_passed else submodule_at(self.top, commit, prefix)
            if inner:
                commits[prefix] = inner
        known = (each for each in (self.tree, last) if (each.commits, each.edits) == (commits, edits))
        return next(known, None) or tree_of(self.top, commits, edits)

    def as_it_passed(self, last: Tree) -> Tree:
        """An uncommitted file that was not kept, for its size or for a secret in it, is as its commit has it."""
        now = self.tree.listing(self.top)
        wanted = {path: entry for path, entry in last.edits.items() if entry not in (GONE, now.get(path))}
        lost = wanted.keys() - Passes(self.loaded).contents(last, wanted).keys()
        if not (lost and self.tree.commit):  # With no commit to fall back on, it cannot be run.
            return last
        return tree_of(self.top, last.commits, {path: entry for path, entry in last.edits.items() if path not in lost})

    @cached_property
    def _copy(self) -> Trials | None:
        self.loaded.progress("copying the checkout, to find the cause")
        try:
            copy = self.enter_context(trials.in_a_copy(self.loaded, self.tree, self.cancel))
        except NoCopy:
            return None
        now = tracker.current(self.loaded)
        if not now or now.id != self.tree.id:
            raise CheckoutChanged
        return copy


class Comparison(NamedTuple):
    then: ProbeResult  # Of the tree that last passed.
    now: ProbeResult  # Of the tree that fails.

    @property
    def share_a_failure(self) -> bool:
        return _is_same_error(self.then, self.now) or bool(_failures(self.then) & _failures(self.now))

    def fail_alike(self, added: str) -> bool:
        """Whether the old tree shows every failure of the new, but for new tests, which `added` names."""
        if _is_same_error(self.then, self.now):
            return True
        further = _failures(self.now) - _failures(self.then)
        return self.share_a_failure and all(_last_word(each) in added for each in further)

    def is_new_in(self, other: ProbeResult) -> bool | None:
        """Whether a third tree has a failure that came since the pass. None if it fails in some other way."""
        if not (new := _failures(other) - _failures(self.then)):
            return False
        return True if new & _failures(self.now) or _is_same_error(other, self.now) else None


def is_same_outcome(one: ProbeResult, other: ProbeResult) -> bool:
    """Whether both runs pass, or both fail with the same tests and the same types of error."""
    first, second = (each.evidence and each.evidence.fingerprint for each in (one, other))
    return first == second


def _move(source: Path, target: Path) -> None:
    """Replaces the target. A link that the probe has made could lead out of the copy, so none is followed."""
    if files.is_behind_a_link(source) or files.is_behind_a_link(target):
        raise NotADirectoryError(target)
    if os.path.lexists(target):
        remove(target)
    shutil.move(source, target)


def _failures(result: ProbeResult) -> set[str]:
    return set(result.evidence.failures if result.evidence else ())


def _is_same_error(one: ProbeResult, other: ProbeResult) -> bool:
    """Output that names no test gets an id from many of its lines, which any commit can change. Its main line stays."""
    if not (one.evidence and other.evidence and one.evidence.line):
        return False
    both = (one.evidence, other.evidence)
    names_no_test = all(len(each.failures) == 1 and "(and more, " in each.failures[0] for each in both)
    return names_no_test and one.evidence.line == other.evidence.line


def _last_word(failure: str) -> str:
    """Of a test's name, or of its file's. Runners put a class or a suite before it, and parameters after."""
    words = re.findall(r"\w+", re.sub(r"\[.*|\.[a-z]{1,3}$", "", failure))
    return words[-1] if words else failure
