"""When a failure has repeated often enough to be believed.

An ordinary failure is confirmed once it has been seen `confirm` times. A doubtful one, on code that has
passed unchanged or of a test known to be flaky, must fail 5 runs in each of 3 ticks in a row. A test that
fails 40% of the time does that about once in a million tries.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gate.evidence.record import IN_CODE, Evidence, Kind, test_of, tests_of
from gate.incidents.flakes import FLAKY_FOR
from gate.ledger.records import Blame, Incident, ProbeHistory
from gate.wording import counted

DOUBTFUL_TICKS = 3
SECOND_OPINION = 300  # Seconds between those ticks, at most.


class Doubt(NamedTuple):
    """What makes a failure in the code hard to believe."""

    unchanged: bool  # This very code has passed, on this very machine.
    flaky: Collection[str]
    believed: Collection[str]  # The failures of the open incident, which were confirmed before.

    def falls_on(self, failure: str) -> bool:
        return test_of(failure) not in self.believed and (self.unchanged or test_of(failure) in self.flaky)


def doubt(history: ProbeHistory, incident: Incident | None, now: float, *, unprovoked: bool) -> Doubt:
    was_confirmed = incident and (incident.evidence.kind in IN_CODE or incident.finding.blame is Blame.MACHINE)
    believed = incident.evidence.failures if incident and was_confirmed else ()
    flaky = {failure for failure, seen in history.flaky.items() if now - seen < FLAKY_FOR}
    return Doubt(unprovoked and not believed, tests_of(flaky), tests_of(believed))


def marks(evidence: Evidence) -> tuple[str, ...]:
    """What must repeat. An outage, or a fault of the machine, is the same one whatever error it gives each time."""
    return evidence.failures if evidence.kind in IN_CODE else (evidence.kind,)


def repeated(seen: Sequence[Evidence], times: int) -> frozenset[str]:
    """The marks that were seen `times` times. A test that fails with other parameters each time has repeated too."""
    counts = Counter(mark for evidence in seen for mark in marks(evidence))
    exact = frozenset(mark for mark, count in counts.items() if count >= times)
    tests = Counter(test for evidence in seen for test in tests_of(marks(evidence)) - tests_of(exact))
    return exact | {mark for mark in counts if tests[test_of(mark)] >= times}


def believed(seen: Sequence[Evidence], times: int, doubt: Doubt) -> frozenset[str]:
    outside_the_code = (Kind.SERVICE, Kind.ENVIRONMENT)
    return frozenset(mark for mark in repeated(seen, times) if mark in outside_the_code or not doubt.falls_on(mark))


def confirmation_of(seen: Sequence[Evidence], times: int, doubt: Doubt, ticks: int) -> tuple[frozenset[str], str]:
    """The confirmed failures, if any, and a sentence on why. Every run has failed, in `ticks` ticks in a row."""
    runs = counted(len(seen), "run")
    if sure := believed(seen, times, doubt):
        return sure, f"The same failure showed in {runs}." if len(seen) > 1 else ""
    last = frozenset(marks(seen[-1]))
    each_time = last.intersection(*map(marks, seen))
    doubtful = any(doubt.falls_on(mark) for evidence in seen for mark in marks(evidence))
    if doubt.believed and not doubtful:
        return last, f"It failed in each of {runs}, differently each time."
    # Several flaky tests can take turns to fail a suite, so that takes twice as long to believe.
    needed = DOUBTFUL_TICKS * (2 if doubtful and not each_time else 1)
    if ticks >= needed:
        return each_time or last, f"It failed in every run of {ticks} ticks in a row."
    if doubt.unchanged:
        why = "this code has passed before"
    else:
        why = "it has been flaky" if doubtful else "never the same way"
    return frozenset(), f"It failed {runs}, but {why}: this is tick {ticks} of the {needed} that confirm it."
