"""Finds the commit that brought a failure in."""

import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from gate.ledger.records import Culprit
from gate.system.git import GitFailed, git, names
from gate.tick.experiments import Comparison, Experiments

MOST_RUNS, MOST_SECONDS = 8, 600  # No run starts after that time.
MOST_COMMITS = 2 ** (MOST_RUNS - 1)  # One run is kept for the commit before the one that is found.


class _Commit(NamedTuple):
    parents: list[str]
    subject: str


def culprit_since(copy: Experiments, compared: Comparison, passed: Iterable[str]) -> Culprit | None:
    """Bisects the owner's finished work in the copy. `passed` are the commits that have passed, newest first."""

    def fails(commit: str) -> bool | None:
        trial = copy.run_commit(commit)
        return compared.is_new_in(trial.result) if trial else None

    if not (copy.finished and (head := copy.finished.commit)):
        return None
    try:
        found = first_bad(copy.top, head, dict.fromkeys(passed), fails)
    except GitFailed:
        return None
    return found and found._replace(subject=copy.loaded.redact(found.subject)[:200])


def first_bad(top: Path, bad: str, passed: Collection[str], fails: Callable[[str], bool | None]) -> Culprit | None:
    """`passed` are the commits that have passed, newest first. `fails` returns None for a commit that it cannot judge.

    A commit is named only if it shows the failure and its first parent does not. Its subject is not redacted.
    """
    commits = _since_a_pass(top, bad, [each for each in passed if each != bad])
    if not 0 < len(commits) <= MOST_COMMITS:
        return None
    deadline = time.monotonic() + MOST_SECONDS
    results: dict[str, bool | None] = {}

    def tried(commit: str) -> bool | None:
        if commit not in results:
            has_room = len(results) < MOST_RUNS and time.monotonic() < deadline
            results[commit] = fails(commit) if has_room else None
        return results[commit]

    ancestry: dict[str, set[str]] = {}  # Each commit with those before it.
    for commit in reversed(commits):
        ancestry[commit] = {commit}.union(*(ancestry.get(each, ()) for each in commits[commit].parents))
    suspects = ancestry[bad]
    while len(suspects) > 1:
        if not (untried := [each for each in commits if each in suspects and each != bad and each not in results]):
            return None
        middle = min(untried, key=lambda each: abs(len(ancestry[each] & suspects) - len(suspects) / 2))
        if tried(middle):
            bad, suspects = middle, suspects & ancestry[middle]
        elif results[middle] is False:
            suspects = suspects - ancestry[middle]
    parents, subject = commits[bad]
    return Culprit(bad, subject) if not parents or tried(parents[0]) is False else None


def _since_a_pass(top: Path, bad: str, passed: list[str]) -> dict[str, _Commit]:
    """The commits since a pass, children first. A pass on another branch counts only if this branch has had none."""
    recent = _log(top, bad) if len(passed) > 1 else {}
    good = [each for each in passed if each in recent] or passed[:1]
    return _log(top, "--topo-order", bad, "--not", *good) if good else {}


def _log(top: Path, *which: str) -> dict[str, _Commit]:
    options = (f"--max-count={MOST_COMMITS + 1}", "--no-show-signature", "-z", "--format=%H %P%n%s")
    found = {}
    for entry in names(git(top, "log", *options, *which, "--")):
        ids, _, subject = entry.partition("\n")
        commit, *parents = ids.split()
        found[commit] = _Commit(parents, subject)
    return found
