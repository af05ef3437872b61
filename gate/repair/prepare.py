"""Makes the place in which an agent works, and takes its edits from there as a patch."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from stat import S_IMODE, S_ISREG

from gate.evidence.record import Evidence, Kind
from gate.repair import lacking, rerun
from gate.repair.faithful import shows_its_errors, shows_the_failure, why_unfaithful
from gate.system.locks import try_lock
from gate.system.waiting import CancelToken
from gate.workspace import changes, trials, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.edits import by_products, edited_dependencies, edits
from gate.workspace.loaded import LoadedCheck
from gate.workspace.patch import Patch
from gate.workspace.scanner import Writes
from gate.workspace.snapshot import taken
from gate.workspace.workspace import Workspace

_OUTAGE = "The failure is in a service, which a change to the code cannot be shown to fix."


class Busy(Exception):
    """Someone else is writing to the checkout. Nothing was spent."""


class Baseline:
    """A workspace as it was before an agent or a fixer edited it."""

    def __init__(self, space: Workspace, stack: ExitStack) -> None:
        self.space = space
        self.snapshot = stack.enter_context(taken(space.scanner, space.sources))
        self.commit = space.repository.head if space.repository else None
        self.branch = space.repository.branch_name if space.repository else None
        self.by_products: Collection[str] = ()  # Files that the probe writes, which belong in no patch.

    def patch(self, probe_runs: Iterable[Writes] = (), since: int = 0) -> tuple[Patch | None, tuple[str, ...]]:
        """The edits as a patch, and a sentence for each edit that a patch may not hold.

        Edits to installed dependencies are looked for only with `since`, the ctime at which the editing began.
        """
        space, snapshot = self.space, self.snapshot
        written = snapshot.written(despite=probe_runs)
        made, unfit = edits(space, snapshot, {path: written[path] for path in written.keys() - self.by_products})
        installed = edited_dependencies(space, since) if since else ()
        left_out = tuple(map(space.loaded.redact, [*installed, *unfit][:5]))
        if not made:
            return None, left_out
        patch = replace(Patch.of(made, self.commit, left_out), branch=self.branch)
        if not space.git:  # In place the edits are already applied, so undo needs the permissions from before them.
            modes = (snapshot.marks.get(path, (0,))[0] for path in patch.files)
            patch = replace(patch, permissions=tuple(S_IMODE(mode) if S_ISREG(mode) else None for mode in modes))
        return patch, left_out


class AgentWorkspace:
    """For a repair it has a `baseline`. For a diagnosis it has none, and `why_read_only` gives the reason."""

    def __init__(self, space: Workspace, baseline: Baseline | None = None, why_read_only: str = "") -> None:
        self.space, self.baseline, self.why_read_only = space, baseline, space.loaded.redact(why_read_only)
        self.reproduced: bool | None = None  # Whether the probe shows the failure here. None if it was not run.
        self.find_needs: Callable[[], str] = lambda: ""  # Names the options with which the probe would show it.
        self.left_out: tuple[str, ...] = ()  # Set by `patch`: a sentence for each edit that it could not take.
        self.extra_env = rerun.enable(space)
        self._opened = space.scratch.stat().st_ctime_ns  # Now, by the file system's clock: `enable` wrote there.
        self._probe_runs: list[Writes] = []  # What each `gate probe` wrote.
        self._folder = space.loaded.checkout.folder.resolve()

    def attended(self) -> AbstractContextManager[None]:
        """`gate probe` is answered within this block, which is where the agent runs."""
        return rerun.serving(self.space, self._probe_runs)

    def with_relative_paths(self, evidence: Evidence) -> Evidence:
        """The agent must not be sent to the original, so paths go from the folder in which it starts."""
        text, line = evidence.excerpt, evidence.line
        for folder in (self._folder, self.space.origin) if self.space.sources else ():
            relative = f"{os.path.relpath(folder, self._folder)}/".removeprefix("./")
            text, line = text.replace(f"{folder}/", relative), line.replace(f"{folder}/", relative)
        return replace(evidence, excerpt=text, line=line)

    def recently_changed(self) -> list[str]:
        space = self.space
        recent = changes.recent(space.loaded.checkout) if space.sources else ()
        return [os.path.relpath(space.origin / each, self._folder) for each in recent if each not in space.altered]

    def patch(self) -> Patch | None:
        """The agent's edits alone."""
        if not self.baseline:
            return None
        patch, self.left_out = self.baseline.patch(self._probe_runs, self._opened)
        return patch


@contextmanager
def prepare(
    loaded: LoadedCheck, evidence: Evidence, cancel: CancelToken, outer: ExitStack | None = None
) -> Iterator[AgentWorkspace]:
    """Raises `Busy` if the agent must work in place and someone else is doing so.

    A repair's baseline can be read until `outer` is closed, even if the workspace has gone.
    """
    with ExitStack() as stack:
        try:
            if evidence.is_out_of_bounds:
                place = _for_diagnosis(loaded, cancel, stack, _OUTAGE)
            elif evidence.kind is Kind.SERVICE:
                place = _for_outage(loaded, cancel, stack)
            else:
                place = _for_repair(loaded, evidence, cancel, stack, outer or stack)
        except NoCopy as obstacle:
            stack.close()
            place = AgentWorkspace(stack.enter_context(workspace.empty(loaded, cancel)), why_read_only=str(obstacle))
        yield place


def _for_repair(
    loaded: LoadedCheck, evidence: Evidence, cancel: CancelToken, stack: ExitStack, outer: ExitStack
) -> AgentWorkspace:
    """The agent may edit only a workspace in which the probe fails as it does in the checkout."""
    make = workspace.copied if loaded.check.workspace == "copy" else _in_place
    space = stack.enter_context(make(loaded, cancel))
    setup_failed = not trials.set_up(space) and loaded.check.setup and space.git
    baseline = Baseline(space, outer)
    known = trials.remembered(space)
    if known and any(path in space.sources for path in known.written):
        known = None  # The probe rewrites sources. Only a run here keeps that from being taken for the agent's work.
    result = known.result if known else space.probe()
    why, reproduced = why_unfaithful(space, evidence, result), shows_the_failure(space, evidence, result)
    if why and setup_failed:
        why = f"Its --setup, `{loaded.check.setup}`, failed in the copy. {why}"

    @cache
    def find_needs() -> str:
        shows = shows_its_errors if reproduced else shows_the_failure
        advice = lacking.advice(space, result, lambda other, seen: shows(other, evidence, seen))
        return loaded.redact(f"The probe does not show its failure when it is confined. {advice}") if advice else ""

    if not why and (shows_its_errors(space, evidence, result) or not find_needs()):
        if space.git:
            space.git.give_agent(space.root, baseline.snapshot)
        baseline.by_products = known.written if known else by_products(baseline.snapshot)
        place = AgentWorkspace(space, baseline)
        place.reproduced = True
    elif space.git:
        place = AgentWorkspace(space, why_read_only=why or find_needs())
        place.reproduced = reproduced and bool(why)
    else:  # The experiments need the checkout's lock, but a diagnosis never runs in the checkout.
        why = find_needs() or why
        stack.close()
        place = _for_diagnosis(loaded, cancel, stack, why)
        place.reproduced = False
    place.find_needs = find_needs
    return place


def _for_outage(loaded: LoadedCheck, cancel: CancelToken, stack: ExitStack) -> AgentWorkspace:
    """Always a copy, as the service may run the checkout's own files. The probe is not run, as no copy can show it."""
    space = stack.enter_context(workspace.copied(loaded, cancel))
    baseline = Baseline(space, stack)
    assert space.git
    space.git.give_agent(space.root, baseline.snapshot)
    return AgentWorkspace(space, baseline)


def _for_diagnosis(loaded: LoadedCheck, cancel: CancelToken, stack: ExitStack, why: str) -> AgentWorkspace:
    try:
        space = stack.enter_context(workspace.copied(loaded, cancel))
    except NoCopy:
        space = stack.enter_context(workspace.empty(loaded, cancel))
    return AgentWorkspace(space, why_read_only=why)


@contextmanager
def _in_place(loaded: LoadedCheck, cancel: CancelToken) -> Iterator[Workspace]:
    with try_lock(loaded.checkout.lock(loaded.home)) as lock:
        if lock is None:
            raise Busy(f"Another run is writing to {loaded.checkout.root}.")
        with workspace.in_place(loaded, cancel.holding(lock)) as space:
            yield space
