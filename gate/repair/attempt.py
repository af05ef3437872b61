"""One attempt at a repair: a workspace for the agent, its prompt, and the patch that it leaves."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from gate.repair import history, rerun, workspace
from gate.repair.apply import checkout_lock
from gate.repair.copy import NoCopy
from gate.repair.edits import by_products, edited_dependencies, edits
from gate.repair.faithful import doubt
from gate.repair.job import Busy, Earlier, Job, State, Verdict
from gate.repair.patch import Patch
from gate.repair.prompt import compose
from gate.repair.snapshot import Snapshot, taken
from gate.repair.verify import verify
from gate.repair.workspace import Workspace
from gate.system import tree
from gate.system.locks import try_lock

__all__ = ["Bench", "Busy", "Earlier", "Job", "Patch", "State", "Verdict", "prepare", "verify"]

_OUTAGE = "The failure is in a service, which a change to the code cannot be shown to fix."


class Bench:
    """All that an agent needs. `reproduced` is None where the probe was not run to find out."""

    def __init__(self, space: Workspace, why_read_only: str = "", *, reproduced: bool | None = None) -> None:
        job, self._space = space.job, space
        self.folder, self.root, self.scratch = space.check.cwd, space.root, space.scratch
        self.hidden, self.frozen = space.hidden, space.frozen
        self.leash = job.leash  # In place, it also holds the checkout's lock.
        self.read_only, self.why_read_only = bool(why_read_only), job.redact(why_read_only)
        self.reproduced = reproduced
        self.grant = rerun.offer(space)
        self.left_out: tuple[str, ...] = ()  # After `patch`: a sentence for each edit that it could not take.

        # The agent must not be sent to the original, so paths go from where it starts.
        cwd = job.check.cwd.resolve()
        self.excerpt = job.evidence.excerpt
        for folder in (cwd, space.origin) if space.sources else ():
            self.excerpt = self.excerpt.replace(f"{folder}/", f"{os.path.relpath(folder, cwd)}/".removeprefix("./"))
        recent = (each for each in tree.recent(cwd) if each not in space.altered) if space.sources else ()
        self.prompt = compose(
            replace(job, evidence=replace(job.evidence, excerpt=self.excerpt)),
            changed=[os.path.relpath(space.origin / each, cwd) for each in recent],
            why_read_only=self.why_read_only,
        )

    def patch(self) -> Patch | None:
        """The agent's edits alone."""
        return None


class _Writable(Bench):
    def __init__(self, space: Workspace, snapshot: Snapshot, base: str | None) -> None:
        self._snapshot, self._base, self._by_products = snapshot, base, by_products(snapshot)
        super().__init__(space, reproduced=True)
        self._started = space.scratch.stat().st_ctime_ns  # Just now, by the file system's own clock.

    def patch(self) -> Patch | None:
        written = self._snapshot.written(despite=rerun.probes_writes(self.scratch))
        own = {path: marks for path, marks in written.items() if path not in self._by_products}
        changes, left_out = edits(self._space, self._snapshot, own)
        left_out = [*edited_dependencies(self.root, self._started), *left_out]
        self.left_out = tuple(map(self._space.job.redact, left_out[:5]))
        return Patch.of(changes, self._base, self.left_out) if changes else None


@contextmanager
def prepare(job: Job) -> Iterator[Bench]:
    """Raises `Busy` if the agent must work in place and someone else is doing so."""
    with ExitStack() as stack:
        try:
            bench = _for_diagnosis(job, stack, _OUTAGE) if job.diagnose else _for_repair(job, stack)
        except NoCopy as obstacle:
            stack.close()
            bench = Bench(stack.enter_context(workspace.empty(job)), str(obstacle))
        yield bench


def _for_repair(job: Job, stack: ExitStack) -> Bench:
    base = tree.head(job.check.cwd)
    space = stack.enter_context(workspace.copied(job) if job.check.workspace == "copy" else _locked(job))
    snapshot = stack.enter_context(taken(space.root, space.sources))
    with ThreadPoolExecutor(1) as meanwhile:
        links = meanwhile.submit(history.for_agent, space.git, space.root, snapshot)
        why, reproduced = doubt(space, space.probe())
    if not why:
        history.point(links.result())
        return _Writable(space, snapshot, base)
    if space.move:
        return Bench(space, why, reproduced=reproduced)
    stack.close()  # A diagnosis never runs in the checkout.
    return _for_diagnosis(job, stack, why, reproduced=reproduced)


def _for_diagnosis(job: Job, stack: ExitStack, why: str, *, reproduced: bool | None = None) -> Bench:
    try:
        space = stack.enter_context(workspace.copied(job))
    except NoCopy:
        space = stack.enter_context(workspace.empty(job))
    return Bench(space, why, reproduced=reproduced)


@contextmanager
def _locked(job: Job) -> Iterator[Workspace]:
    top = tree.root(job.check.cwd)
    with try_lock(checkout_lock(top, job.home)) as lock:
        if lock is None:
            raise Busy(f"Another run is writing to {top}.")
        leash = job.leash._replace(locks=(*job.leash.locks, lock))
        with workspace.in_place(replace(job, leash=leash)) as space:
            yield space
