"""Finds by experiment what a probe lacks in its workspace: the network, a path or a secret.

A trial runs the probe with some options added. The search starts from a set of options that is enough, drops those
that are not needed, and then replaces each folder by the folders in it, for as long as that is enough too.
Only the owner's own code runs, so it may be given what their probe has anyway. No model is involved.
"""

import copy
import os
import re
import shlex
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gate.probe.run import ProbeResult
from gate.workspace import reuse, toolchains, trials, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.credentials import private_paths
from gate.workspace.folders import Folders
from gate.workspace.loaded import LoadedCheck
from gate.workspace.secret_values import secret_files_in
from gate.workspace.sweep import PREFIX
from gate.workspace.workspace import Workspace

MOST_RUNS, MOST_SECONDS = 100, 1200
MOST_ENTRIES = 2000  # A folder with more is not taken apart.
_MOST_PARTS = 3  # A probe that needs more of a folder's subfolders is given the folder.
_MOST_NAMED_PATHS = 20
_DATA_FOLDERS = ("/srv", "/opt", "/var", "/mnt", "/media", "/data", "/Volumes")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/sbin", "/boot", "/etc", "/proc", "/sys", "/dev")
_PATH = r"(?<![\w/.])(?:~|\$HOME|\.\.)?/[^\s'\"`:;,()<>]+"

IsFaithful = Callable[[Workspace, ProbeResult], bool]


class Grant(NamedTuple):
    """One option that opens something to the probe."""

    option: str  # An attribute of a check, such as "read".
    value: str | Path | None = None


def advice(space: Workspace, result: ProbeResult, is_faithful: IsFaithful) -> str:
    """Names the options with which the probe behaves as in the checkout. Empty if none were found."""
    if space.loaded.check.ref:  # That code is other people's, and its probe never had more than it has now.
        return ""

    def trial(grants: Sequence[Grant]) -> bool:
        make = workspace.copied if space.git else workspace.in_place
        with make(_granted(space.loaded, grants), space.cancel) as other:
            # No trial may write to a toolchain, or a --setup could leave the owner's Python pointing at the copy.
            kept = [*other.boundary.dependencies, *other.boundary.installed]
            other = replace(other, boundary=replace(other.boundary, dependencies=kept))
            trials.set_up(other)
            seen = other.probe()
            # A copy that stops failing lacked those options too, and the checkout's failure is another matter.
            return is_faithful(other, seen) or bool(result.evidence and not seen.evidence)

    search = Search(Candidates(space, result.output), trial)
    try:
        with reuse.keeping_copies():
            needs = search.run()
    except NoCopy:
        return ""
    if not needs:
        return ""
    options = " ".join(_spelled(each, space) for each in needs)
    said = f"It needs `{options}`, which a trial on your own code has shown."
    if search.is_cut_short:
        said += " The trials reached their limit, so a folder further in may be enough."
    if any(each.option in ("pass_env", "pass_file") for each in needs):
        said += " The agent could then read that secret."
    return said


class _OutOfTrials(Exception):
    pass


class Search:
    def __init__(self, candidates: "Candidates", trial: Callable[[Sequence[Grant]], bool]) -> None:
        self.candidates, self.trial = candidates, trial
        self.results: dict[frozenset[Grant], bool] = {}
        self.deadline = time.monotonic() + MOST_SECONDS
        self.needs: list[Grant] = []  # The narrowest set so far that is enough.
        self.is_cut_short = False

    def run(self) -> list[Grant]:
        try:
            enough = next(filter(self._suffices, self.candidates.first_guesses()), [])
            self.needs = list(self._needed_of(enough, given=[]))
            for need in list(self.needs):
                self._narrow(need)
        except _OutOfTrials:
            self.is_cut_short = True
        if not self.needs or any(map(self.candidates.is_too_wide, self.needs)):
            return []
        # A flaky probe would make anything seem needed, so the answer must hold twice more, each way.
        holds = all(not self.trial([]) and self.trial(self.needs) for _ in range(2))
        return self.needs if holds else []

    def _narrow(self, need: Grant) -> None:
        """Replaces this grant by narrower grants, if any will do, and then narrows those."""
        others = [each for each in self.needs if each != need]
        most = MOST_ENTRIES if self.candidates.is_too_wide(need) else _MOST_PARTS
        for parts in self.candidates.narrower(need):
            if len(parts) > MOST_ENTRIES:
                self.is_cut_short = True
                continue
            if not (parts and self._suffices([*others, *parts])):
                continue
            needed = list(islice(self._needed_of(parts, given=others), most + 1))
            if len(needed) <= most:
                self.needs = [*others, *needed]
                for part in needed:
                    self._narrow(part)
                return

    def _needed_of(self, enough: list[Grant], given: list[Grant]) -> Iterator[Grant]:
        """The grants of `enough` that are needed beside `given`. Bisection finds the last, and so on backwards."""
        if not enough:
            return
        last = bisect_left(range(1, len(enough)), x=True, key=lambda count: self._suffices([*given, *enough[:count]]))
        yield enough[last]
        given = [*given, enough[last]]
        if not self._suffices(given):
            yield from self._needed_of(enough[:last], given)

    def _suffices(self, grants: Sequence[Grant]) -> bool:
        if not grants:
            return False
        if (key := frozenset(grants)) not in self.results:
            if len(self.results) >= MOST_RUNS or time.monotonic() > self.deadline:
                raise _OutOfTrials
            self.results[key] = self.trial(grants)
        return self.results[key]


class Candidates:
    """The grants that are worth a trial. Each list has the likeliest and least harmful first."""

    def __init__(self, space: Workspace, output: str) -> None:
        self.space, self.boundary = space, space.boundary
        clues = f"{output}\n{space.loaded.check.command}"
        self.clues = clues.replace(str(self.boundary.private_home()), str(self.boundary.home))

    def first_guesses(self) -> Iterator[list[Grant]]:
        """What the probe's output points to, and then everything."""
        withheld, paths = self.space.secrets, self._named_paths()
        secrets = [Grant("pass_env", name) for name in (*withheld.variables, *withheld.keys)]
        secrets += [Grant("pass_file", file) for file in (*withheld.files, *self.boundary.guarded_files)]
        likely = [Grant("read", each) for each in paths]
        likely += [each for each in secrets if self._is_named(each.value)]
        if not self.space.loaded.check.network:
            likely.append(Grant("network"))
        likely += [Grant("write", each) for each in paths]
        yield list(dict.fromkeys(likely))

        # Credentials and other worktrees stay hidden inside an open folder, so they are tried by name.
        worktrees = [each for each in self.boundary.hidden if each.is_dir()]
        hidden = [Grant("read", each) for each in self._usable([*private_paths(self.boundary.env), *worktrees])]
        nearby = [*self._entries(self.space.origin.parent), *self._entries(self.boundary.home)][:MOST_ENTRIES]
        downloads = [each for each in toolchains.downloads(self.boundary.home, self.boundary.env) if each.is_dir()]
        places = downloads + self._usable([*self.boundary.private_places, *map(Path, _DATA_FOLDERS)])
        yield list(dict.fromkeys([*likely, *secrets, *hidden, *(Grant("write", each) for each in nearby + places)]))

    def narrower(self, grant: Grant) -> Iterator[list[Grant]]:
        """Lists of grants that may take the place of this one."""
        if grant.option not in ("read", "write") or not isinstance(path := grant.value, Path):
            return
        if self._holds_the_owners_files(path):
            yield [Grant(grant.option, each) for each in self._entries(path)]
            return
        if not os.path.exists(path / ".git"):  # A project is not taken apart.
            yield [Grant(grant.option, each) for each in self._entries(path) if os.path.isdir(each)]
        if grant.option == "write":
            yield [Grant("read", path)]
            if secret_files := secret_files_in(path):  # These stay hidden in a project that can only be read.
                yield [Grant("read", path), *(Grant("pass_file", each) for each in secret_files)]

    def is_too_wide(self, grant: Grant) -> bool:
        """gate never advises opening a whole home. /tmp is the exception, as some programs insist on it."""
        path = grant.value
        return isinstance(path, Path) and self._holds_the_owners_files(path) and not path.samefile("/tmp")

    def _holds_the_owners_files(self, path: Path) -> bool:
        """Whether the path is, or contains, the checkout, a home or a temporary folder."""
        return Folders((*self.boundary.private_places, self.space.origin)).any_within(Path(os.path.realpath(path)))

    def _named_paths(self) -> list[Path]:
        """The folders of the paths in the clues. A file that lies directly in a home stands for itself."""
        was_refused = "ead-only" in self.clues or "denied" in self.clues
        found = []
        for word in dict.fromkeys(re.findall(_PATH, self.clues)):
            (spelled,) = self.boundary.named([Path(word.replace("$HOME", "~"))])
            path = Path(os.path.normpath(spelled))
            nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
            if was_refused or nearest != path or self.boundary.is_private(nearest):
                stands_alone = nearest.is_dir() or self._holds_the_owners_files(nearest.parent)
                found.append(nearest if stands_alone else nearest.parent)
        return [each for each in self._usable(found) if not self._holds_the_owners_files(each)][:_MOST_NAMED_PATHS]

    def _entries(self, folder: Path) -> list[Path]:
        """A folder's entries, with those that the clues name first. Links that could lead in a circle are left out."""
        entries = []
        with suppress(OSError):
            entries = sorted(folder.iterdir(), key=lambda each: (each.name not in self.clues, each.name))
        links = set(filter(os.path.islink, entries))
        circular = set(filter(self._holds_the_owners_files, links)) if self._holds_the_owners_files(folder) else links
        return self._usable(each for each in entries if each not in circular)

    def _usable(self, paths: Iterable[Path]) -> list[Path]:
        """The paths that exist, less the checkout, gate's own folders, toolchains and the system."""
        boundary, system = self.boundary, map(Path, _SYSTEM_FOLDERS)
        closed = Folders((*boundary.protected, *boundary.environments, *boundary.installed, *system))
        present = {path: path.resolve() for path in paths if os.path.exists(path)}
        return [path for path, real in present.items() if not closed.hold(real) and PREFIX not in str(real)]

    def _is_named(self, secret: str | Path | None) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(Path(secret or '').name)}\b", self.clues))


def _granted(loaded: LoadedCheck, grants: Iterable[Grant]) -> LoadedCheck:
    changes: dict[str, Any] = {}
    for option, value in grants:
        if value is None:
            changes[option] = True
        elif isinstance(value, str) or os.path.exists(value):  # `--write` would make a removed folder again.
            changes[option] = (*changes.get(option, getattr(loaded.check, option)), value)
    granted = copy.copy(loaded)
    granted.check = replace(loaded.check, **changes)
    return granted


def _spelled(grant: Grant, space: Workspace) -> str:
    flag = f"--{grant.option.replace('_', '-')}"
    if grant.value is None:
        return flag
    value = os.path.relpath(grant.value, space.loaded.checkout.folder) if grant.option == "pass_file" else grant.value
    return f"{flag} {shlex.quote(str(value))}"
