"""gate itself, with its default options, in a simulated month.

Four things are stood in for: the clock, the probe's process, the owner and the agent. The git repository, the
revisions, the ledger, the evidence, the experiments, bisection, the copy, the patch and its verification are all real.
"""

import os
import sys
import tempfile
import time as real_time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from benchmarks.month.watchers import Month
from benchmarks.month.world import HOUR, INTERVAL, PROBE_TAKES, START, Run, during
from gate import GateError
from gate.agents.record import Choice, Ending, Launch, Reply
from gate.checks.store import Saved
from gate.commands import register, review
from gate.incidents import patch_state
from gate.ledger import wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause
from gate.ledger.sqlite import Sqlite
from gate.probe.run import ProbeResult, probe
from gate.scheduler import roster, turn
from gate.system.git import IDENTITY, git
from gate.system.home import Home
from gate.system.log import log_path
from gate.system.process import Finished, unstarved
from gate.workspace.apply import Fit, fit_of
from gate.workspace.changes import Uncommitted, uncommitted
from gate.workspace.loaded import LoadedCheck
from gate.workspace.workspace import Workspace

REVIEW_TAKES = HOUR  # From a patch to its owner applying it.
LOADED_LATE = ("gate.repair.run", "gate.tick.escalate", "gate.tick.blame", "gate.tick.trees", "gate.tick.upstream")
ON_REAL_TIME = (
    "gate.repair.lease",
    "gate.ledger.sqlite",
    "gate.workspace.copy",
    "gate.system.stamps",
    "gate.workspace.secret_values",
    "gate.workspace.tracker",
)  # Leases, and real files' times.


class Clock:
    """Takes the place of the `time` module."""

    def __init__(self, month: Month) -> None:
        self.month = month

    def time(self) -> float:
        return self.month.now

    monotonic = time

    def sleep(self, seconds: float) -> None:
        self.month.now += seconds

    def __getattr__(self, name: str) -> object:
        return getattr(real_time, name)


class Project:
    """A real repository, whose files name what its code holds. Copies and old commits keep theirs.

    `cart.txt` names the last defect that was committed or fixed. `draft.txt` names an uncommitted save.
    """

    last: Run  # Of the code that is in the checkout.

    def __init__(self, month: Month, folder: Path) -> None:
        self.month, self.folder, world = month, folder, month.world
        self.names = {each: str(number) for number, each in enumerate((*world.defects, *world.saves))}
        self.spells = {name: each for each, name in self.names.items()}
        self.files, self.committed, self.status = dict[str, str](), dict[str, str](), None
        folder.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        self.refresh()

    def git(self, *words: str) -> None:
        git(self.folder, *words, env=IDENTITY, config={"commit.gpgSign": "false", "core.fsync": "none"})

    def refresh(self) -> None:
        """Does what the owner has done by now."""
        month, world = self.month, self.month.world
        begun = [each for each in world.defects if each.start <= month.now]
        # A defect that comes with no change leaves the code as the one before it did.
        in_code = begun[:-1] if month.defect in world.unprovoked else begun
        cart = "" if not in_code else f"{'broke' if month.defect is in_code[-1] else 'fixed'} {self.names[in_code[-1]]}"
        finished = {"cart.txt": cart, "work.txt": str(bisect_right(world.commits, month.now)), "draft.txt": ""}
        if finished != self.committed:
            self.write(finished, month.now)
            self.git("add", "--all")
            self.git("commit", "--quiet", "--message=Work on the cart")
            self.committed, self.status = finished, None
        save = month.save
        self.write({"draft.txt": self.names[save] if save else ""}, save.start if save else month.now)

    def write(self, files: dict[str, str], moment: float) -> None:
        for name, text in files.items() - self.files.items():
            (self.folder / name).write_text(f"{text}\n")
            os.utime(self.folder / name, (moment, moment))
            self.files[name], self.status = text, None

    def uncommitted(self, top: Path, *limit: int, **options: Any) -> Uncommitted:
        """git's own answer, asked for again only after a change: most of a month's 1,440 ticks find none."""
        if top != self.folder:
            return uncommitted(top, *limit, **options)
        self.status = self.status or uncommitted(top, *limit)
        return self.status

    def run(self, argv: Sequence[str], *, cwd: Path, **_: object) -> Finished:
        self.refresh()
        world, now = self.month.world, self.month.now
        cart, draft = ((cwd / name).read_text().strip() for name in ("cart.txt", "draft.txt"))
        defect = during(world.defects, now)
        if defect not in world.unprovoked or cart == f"fixed {self.names[defect]}":
            defect = self.spells[cart.removeprefix("broke ")] if cart.startswith("broke") else None
        run = world.run(now, defect, self.spells.get(draft))
        if (cart, draft) == (self.files["cart.txt"], self.files["draft.txt"]):
            self.last = run
        self.month.now += PROBE_TAKES
        self.refresh()
        return Finished(run.log.code, run.log.text, timed_out=False)

    def agent(self, _: Choice, launch: Launch) -> Reply:
        fixed = self.month.wake(self.last, launch.prompt)
        if launch.read_only:  # A diagnosis costs a wake, and repairs nothing.
            reply = "The cause is in the total."
        elif fixed:
            (launch.space.root / "cart.txt").write_text(f"fixed {self.names[fixed]}\n")
            reply = "I corrected the total."
        else:
            reply = "I found no honest fix."
        self.refresh()
        return Reply(Ending.FINISHED, reply)


def gate(month: Month) -> None:
    with tempfile.TemporaryDirectory(prefix="month-") as name:
        top = Path(name).resolve()
        home, checkout = Home(top / "home", top / "home"), Project(month, top / "project")
        options = {
            "name": "tests",
            "probe": "./check.sh",
            "cwd": str(checkout.folder),
            "every": f"{INTERVAL}s",
        }
        loaded = LoadedCheck(home, Saved({**options, "agent_cmd": "agent"}, {}, []), {})
        with _standing_in(checkout), closing(Sqlite(home)) as db:
            register.save(db, register.Draft(loaded, None))
            roster.start(db, loaded.check, START)
            _keep_time(db, loaded, checkout)
        if log_path(home).exists():  # gate survives its own faults, which here would pass for savings.
            raise RuntimeError(log_path(home).read_text())


def _keep_time(db: Database, loaded: LoadedCheck, checkout: Project) -> None:
    """The daemon's part, and the owner's review."""
    month, every = checkout.month, loaded.check.every
    assert every
    due: float = START
    reviews: list[float] = []
    while month.now < month.world.end:
        month.now = max(month.now, min(due, wakeups.next_due(db, 0) or due, *reviews))
        checkout.refresh()
        if reviews and reviews[0] <= month.now:
            reviews.pop(0)
            _review(db, loaded, checkout)
            continue
        slot = due if due <= month.now else None
        record = turn.take_turn(db, loaded, Cause.TIMER if slot else None, slot)
        if record and record.heartbeat and (state := record.heartbeat.patch_state) and state.passes:
            reviews.append(month.now + REVIEW_TAKES)
        if slot:  # A slot that comes while the check is locked is skipped.
            due = every.after(slot, month.now, None) or due


def _review(db: Database, loaded: LoadedCheck, checkout: Project) -> None:
    month, record = checkout.month, review.latest(db, loaded.name)
    fits = fit_of(patch_state.content(db, record), loaded.checkout) is Fit.UNCHANGED
    if fits and record.state.passes and (defect := month.defect):
        with suppress(GateError):  # Verified again after a commit, it may meet a broken save, and go stale.
            review.apply(db, record)
            month.repaired.add(defect)
        checkout.refresh()  # The owner commits it.


def _probe_unconfined(space: Workspace) -> ProbeResult:
    """No process is started, so there is none to confine."""
    return probe(space.check, cwd=space.root, env={}, redact=space.loaded.redact)


@contextmanager
def _standing_in(checkout: Project) -> Iterator[None]:
    for name in LOADED_LATE:
        import_module(name)
    clock = Clock(checkout.month)
    stand_ins = {
        **{
            f"{name}.time": clock
            for name, module in sys.modules.items()
            if name.startswith("gate.") and hasattr(module, "time") and name not in ON_REAL_TIME
        },
        "gate.probe.run.process": SimpleNamespace(run=checkout.run, unstarved=unstarved),
        "gate.workspace.workspace.Workspace.probe": _probe_unconfined,
        "gate.workspace.changes.uncommitted": checkout.uncommitted,
        "gate.workspace.checkout.Checkout.operation": lambda _: None,
        "gate.repair.wake.run_agent": checkout.agent,
    }
    with ExitStack() as stack:
        for target, stand_in in stand_ins.items():
            stack.enter_context(patch(target, stand_in))
        yield
