"""One attempt at a repair: a workspace for the agent, its prompt, and the patch that it leaves."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from gate.repair import history, rerun, workspace
from gate.repair.apply import checkout_lock
from gate.repair.copy import NoCopy
from gate.repair.edits import by_products, edited_dependencies, edits
from gate.repair.faithful import shows_the_failure, way_back
from gate.repair.job import Busy, Earlier, Job, State, Verdict
from gate.repair.patch import Patch
from gate.repair.prompt import compose
from gate.repair.snapshot import Snapshot
from gate.repair.verify import verify
from gate.repair.workspace import Workspace
from gate.system import tree
from gate.system.locks import try_lock

__all__ = ["Bench", "Busy", "Earlier", "Job", "Patch", "State", "Verdict", "prepare", "verify"]

_OUTAGE = "The failure is in a service, which a change to the code cannot be shown to fix."


class Bench:
    """All that an agent needs. `reproduced` is None where the probe was not run to find out."""

    def __init__(self, space: Workspace, why_read_only: str = "", *, reproduced: bool | None = None) -> None:
        self._space = space
        self.folder, self.root, self.scratch = space.check.cwd, space.root, space.scratch
        self.hidden = (*space.secrets.hidden(), *space.private)
        self.frozen = space.frozen
        self.leash = space.job.leash  # In place, it also holds the checkout's lock.
        self.why_read_only, self.reproduced = space.job.redact(why_read_only), reproduced
        self.read_only = bool(why_read_only)
        self.grant = rerun.offer(space, self._git_for_agent())
        changed = [
            os.path.relpath(space.origin / each, space.job.check.cwd.resolve()) for each in space.recent()
        ]
        self.prompt = compose(space.job, changed=changed, why_read_only=self.why_read_only)
        self.left_out: tuple[str, ...] = ()  # After `patch`: a sentence for each edit that it could not take.

    def patch(self) -> Patch | None:
        """The agent's edits alone."""
        return None

    def _git_for_agent(self) -> Mapping[str, str | None]:
        return self._space.git_links


class _Writable(Bench):
    def __init__(self, space: Workspace, snapshot: Snapshot, base: str | None) -> None:
        self._snapshot, self._base = snapshot, base
        self._by_products = by_products(snapshot)
        super().__init__(space, reproduced=True)
        self._started = (space.scratch / "bin").stat().st_ctime_ns  # By the file system's own clock.

    def patch(self) -> Patch | None:
        written = self._snapshot.written(despite=rerun.probes_writes(self.scratch))
        own = {path: marks for path, marks in written.items() if path not in self._by_products}
        changes, left_out = edits(self._space, self._snapshot, own)
        left_out = [*edited_dependencies(self.root, self._started), *left_out]
        self.left_out = tuple(map(self._space.job.redact, left_out[:5]))
        return Patch.of(changes, self._base, self.left_out) if changes else None

    def _git_for_agent(self) -> Mapping[str, str | None]:
        links: dict[str, str | None] = dict.fromkeys(self._space.git_links)
        if (top := str(self.root / ".git")) in links:
            history.single_commit(self.scratch / "git/agent", self._snapshot)
            links[top] = str(self.scratch / "git/agent")
        history.point(links)
        return links


@contextmanager
def prepare(job: Job) -> Iterator[Bench]:
    """Raises `Busy` if the agent must work in place and someone else is doing so."""
    why, reproduced = _OUTAGE, None
    with ExitStack() as stack:
        try:
            if not job.diagnose:
                base = tree.head(job.check.cwd)
                space = stack.enter_context(_for_repair(job))
                snapshot = Snapshot(space.root, space.sources, stack.enter_context(tempfile.TemporaryFile()))
                why, reproduced = _doubt(space)
            if why and (job.diagnose or not space.move):
                stack.close()
                space = stack.enter_context(workspace.copied(job))
        except NoCopy as obstacle:
            why, space = (
                why if job.diagnose or reproduced is not None else str(obstacle),
                stack.enter_context(workspace.empty(job)),
            )
        yield Bench(space, why, reproduced=reproduced) if why else _Writable(space, snapshot, base)


@contextmanager
def _for_repair(job: Job) -> Iterator[Workspace]:
    if job.check.workspace == "copy":
        with workspace.copied(job) as space:
            yield space
        return
    top: Path = tree.root(job.check.cwd)
    with try_lock(checkout_lock(top, job.home)) as lock:
        if lock is None:
            raise Busy(f"Another run is writing to {top}.")
        with workspace.in_place(
            replace(job, leash=job.leash._replace(locks=(*job.leash.locks, lock)))
        ) as space:
            yield space


def _doubt(space: Workspace) -> tuple[str, bool | None]:
    """Why the workspace will not do for a repair, if so, and whether it showed the failure."""
    look = space.probe()
    reproduced = shows_the_failure(space, look)
    if leak := way_back(space, look):
        return leak, reproduced
    if reproduced:
        return "", True
    where = "in a copy of the checkout" if space.move else "when confined"
    how = f"fails differently {where}: {look.evidence.reason}" if look.evidence else f"passes {where}."
    advice = space.secrets.advice(look.output) or " --workspace in-place may allow a repair." * bool(
        space.move
    )
    return f"The probe {how}{advice}", False
