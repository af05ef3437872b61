"""When a failure has repeated often enough to be believed, and what to remember of those that did not.

An ordinary failure is confirmed once it has been seen `confirm` times. A doubtful one, on code that has
passed unchanged or of a test known to be flaky, must fail 5 runs in each of 3 ticks in a row. A test that
fails 40% of the time does that about once in a million tries.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gate.checks.options import Check
from gate.evidence.record import Evidence, Kind
from gate.ledger.records import Incident, Memory

DOUBTFUL_RUNS, DOUBTFUL_TICKS = 5, 3
FLAKY_FOR = 30 * 86400
MOST_FLAKES = 200
BLIPS_TO_TELL = 5  # In a day.
IN_CODE = (Kind.DEFECT, Kind.UNKNOWN)


class Doubt(NamedTuple):
    """What makes a failure in the code hard to believe."""

    unchanged: bool  # This very code has passed.
    flaky: Collection[str]
    believed: Collection[str]  # The failures of the open incident, which were confirmed before.

    def falls_on(self, failure: str) -> bool:
        return failure not in self.believed and (self.unchanged or failure in self.flaky)


class Verdict(NamedTuple):
    confirmed: frozenset[str]  # The failures that are believed. Empty if none is yet.
    reason: str


def doubt(check: Check, memory: Memory, incident: Incident | None, now: float, *, changed: bool) -> Doubt:
    believed = incident.evidence.failures if incident and incident.evidence.kind in IN_CODE else ()
    flaky = {failure for failure, seen in memory.flaky.items() if now - seen < FLAKY_FOR}
    # A routine job, such as `npm outdated`, is meant to fail on code that has not changed.
    return Doubt(memory.unchanged and not changed and not believed and not check.task, flaky, believed)


def marks(evidence: Evidence) -> tuple[str, ...]:
    """What must repeat. An outage is the same outage whatever error it gives each time."""
    return evidence.failures if evidence.kind in IN_CODE else (evidence.kind,)


def repeated(check: Check, seen: Sequence[Evidence]) -> frozenset[str]:
    times = Counter(mark for evidence in seen for mark in marks(evidence))
    return frozenset(mark for mark, count in times.items() if count >= check.confirm)


def believed(check: Check, seen: Sequence[Evidence], doubts: Doubt) -> frozenset[str]:
    outages = (Kind.SERVICE, Kind.ENVIRONMENT)
    return frozenset(mark for mark in repeated(check, seen) if mark in outages or not doubts.falls_on(mark))


def most_runs(check: Check, *, timed_out: bool) -> int:
    """A hang is too dear to repeat more often than asked."""
    return check.confirm if timed_out else max(DOUBTFUL_RUNS, check.confirm + 1)


def judge(check: Check, seen: Sequence[Evidence], doubts: Doubt, memory: Memory) -> Verdict:
    """For a tick in which every run failed."""
    runs = f"{len(seen)} runs" if len(seen) > 1 else "1 run"
    if sure := believed(check, seen, doubts):
        return Verdict(sure, f"The same failure showed in {runs}." if len(seen) > 1 else "")
    last = frozenset(marks(seen[-1]))
    steady = last.intersection(*map(marks, seen))
    doubtful = any(doubts.falls_on(mark) for evidence in seen for mark in marks(evidence))
    if doubts.believed and not doubtful:
        return Verdict(last, f"It failed in each of {runs}, differently each time.")
    # Several flaky tests can take turns to fail a suite, so that takes twice as long to believe.
    ticks, needed = memory.doubts + 1, DOUBTFUL_TICKS * (2 if doubtful and not steady else 1)
    if ticks >= needed:
        return Verdict(steady or last, f"It failed in every run of {ticks} ticks in a row.")
    why = (
        "this code has passed before" if doubts.unchanged else "it has been flaky" if doubtful else "never the same way"
    )
    return Verdict(frozenset(), f"It failed {runs}, but {why}: this is tick {ticks} of the {needed} that confirm it.")


def with_flakes(memory: Memory, failures: Iterable[str], now: float) -> Memory:
    flaky = {**memory.flaky, **dict.fromkeys(failures, now)}
    newest = sorted((pair for pair in flaky.items() if now - pair[1] < FLAKY_FOR), key=lambda pair: -pair[1])
    return memory._replace(flaky=dict(newest[:MOST_FLAKES]))


def with_blip(memory: Memory, now: float) -> Memory:
    return memory._replace(blips=(*(each for each in memory.blips if now - each < 86400), now)[-BLIPS_TO_TELL:])


def should_tell_of_flakes(memory: Memory, now: float, *, in_code: bool) -> bool:
    """Once a month at most: at the first flaky test, or when a service keeps blinking."""
    if memory.flaky_told and now - memory.flaky_told < FLAKY_FOR:
        return False
    return in_code or len(memory.blips) >= BLIPS_TO_TELL
