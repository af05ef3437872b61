"""A check's siblings are the other checks of its checkout's code. A patch must break none of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.evidence.record import IN_CODE, Evidence, Kind
from gate.ledger import checks, ticks
from gate.ledger.database import Database
from gate.ledger.records import Outcome
from gate.probe.run import ProbeResult
from gate.probe.subject import Subject, subject_of
from gate.repair.clean_tree import wants_a_commit
from gate.wording import listed
from gate.workspace.checkout import Checkout
from gate.workspace.loaded import LoadedCheck
from gate.workspace.workspace import Workspace

SLOW = 300  # Seconds. A probe that takes longer is not tried.
RECENT = 20  # Ticks that are looked through to learn what kind of check it is, and how slow.
MOST_NAMED = 10  # Siblings in one sentence.


class Siblings(NamedTuple):
    """Most are held by name. Only the failing ones are kept loaded, as a checkout may have a thousand checks."""

    quick: tuple[str, ...] = ()
    slow: tuple[str, ...] = ()
    failing: Mapping[LoadedCheck, ProbeResult] = {}  # Those that share this run, as a copy shows them.

    def failures(self) -> list[tuple[LoadedCheck, Evidence]]:
        return [(other, result.evidence) for other, result in self.failing.items() if result.evidence]


class Effect(Enum):
    """What a patch does to a sibling. Each value is the sentence that tells of it."""

    FIXED = "It also fixes {}."
    NOT_FIXED = "It does not fix {}."
    PASSES = "It passes {}."
    FAILS_ANYWAY = "A copy fails {} either way."
    TOO_SLOW = "Too slow to try: {}."
    WANTS_A_COMMIT = "Until it is committed, it cannot be tried on {}."
    BROKEN = "It breaks {}."


class Effects(NamedTuple):
    found: dict[str, Effect]  # By the sibling's name.
    results: dict[str, ProbeResult]  # How their probes ran on the patch, but for those that simply go on passing.

    def names(self, wanted: Effect) -> list[str]:
        return [name for name, effect in self.found.items() if effect is wanted]

    def account(self) -> str:
        return " ".join(
            effect.value.format(listed(names, MOST_NAMED)) for effect in Effect if (names := self.names(effect))
        )

    def breakage(self) -> str:
        return " ".join(
            Effect.BROKEN.value.format(f"{name}: {'; '.join(evidence.failures[:2]).rstrip('.')}")
            for name in self.names(Effect.BROKEN)[:MOST_NAMED]
            if (evidence := self.results[name].evidence)
        )


def of(db: Database, loaded: LoadedCheck) -> Siblings:
    """The siblings on this host that are switched on. Health checks, thresholds and routine jobs are not siblings."""

    @cache
    def is_same_checkout(folder: Path) -> bool:
        return Checkout(folder).root == loaded.owners.root

    quick: list[str] = []
    slow: list[str] = []
    for name in store.names(db.home):
        saved = _saved_beside(loaded, name)
        if not saved or not (state := checks.find(db, name)) or state.off:
            continue
        check, recent = saved.check(), ticks.history(db, name, RECENT)
        failed_as = next((each.kind for each in recent if each.kind), None)
        if subject_of(check, state.history.subject, failed_as) is Subject.CODE and is_same_checkout(check.cwd):
            durations = ((each.finished or 0) - each.started for each in recent if each.outcome is Outcome.PASSED)
            (slow if next(durations, 0) > SLOW else quick).append(name)
    return Siblings(tuple(quick), tuple(slow))


def load_in_turn(loaded: LoadedCheck, names: Iterable[str]) -> Iterator[LoadedCheck]:
    """These siblings of `loaded`, ready to be probed. Any whose file or folder has gone is left out."""
    for name in names:
        if saved := _saved_beside(loaded, name):
            other = loaded.another(saved)
            if other.check.ref:
                other.use_checkout_of(loaded.name)
            other.check = replace(other.check, timeout=min(other.check.timeout or SLOW, SLOW))
            if other.check.cwd.is_dir():
                yield other


def try_patch(space: Workspace, siblings: Siblings, take_out: Callable[[], None] | None) -> Effects:
    """The patch is in the workspace. `take_out` removes it, where that can be done, to see if it is to blame."""
    found = dict.fromkeys(siblings.slow, Effect.TOO_SLOW)
    results = {}
    failing = {other.name for other in siblings.failing}
    for other in load_in_turn(space.loaded, siblings.quick):
        space.loaded.progress(f"trying the patch on {other.name}")
        result, was_failing = space.probe(other), other.name in failing
        if result.evidence and result.evidence.kind in IN_CODE and not (was_failing or result.timed_out):
            result = space.probe(other)  # It may be a flake.
        if not result.evidence:
            effect = Effect.FIXED if was_failing else Effect.PASSES
        elif wants_a_commit(other, result.evidence):
            effect = Effect.WANTS_A_COMMIT
        else:
            effect = Effect.NOT_FIXED if was_failing else Effect.FAILS_ANYWAY
        found[other.name] = effect
        if effect is not Effect.PASSES:
            results[other.name] = result

    newly_failing = [name for name, effect in found.items() if effect is Effect.FAILS_ANYWAY]
    if newly_failing and take_out:
        take_out()
        for other in load_in_turn(space.loaded, newly_failing):
            without = space.probe(other)
            if not without.evidence:
                found[other.name] = Effect.BROKEN
            elif without.timed_out:
                found[other.name] = Effect.TOO_SLOW
            elif without.evidence.kind is Kind.SERVICE:  # It has turned out to be a health check.
                del found[other.name]
    return Effects(found, results)


def _saved_beside(loaded: LoadedCheck, name: str) -> store.Saved | None:
    """The check of that name, if it is another one in the folders of `loaded`, with the same --ref or none."""
    try:
        saved = store.find(loaded.home, name)
    except GateError:  # A damaged file is reported by that check's own ticks.
        return None
    if not saved or name == loaded.name or saved.check().ref != loaded.check.ref:
        return None
    return saved if saved.check().cwd.resolve().is_relative_to(loaded.owners.root) else None
