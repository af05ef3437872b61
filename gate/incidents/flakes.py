"""What is remembered of failures that went away by themselves, and when a person hears of them."""

from collections.abc import Iterable

from gate.ledger.records import ProbeHistory
from gate.wording import DAY

DOUBTFUL_RUNS = 5  # Runs in a row that it takes to believe a known flake, whether it fails or passes.
FLAKY_FOR = 30 * DAY
MOST_FLAKES = 200
BLIPS_TO_TELL = 5  # In a day.


def with_flakes(history: ProbeHistory, failures: Iterable[str], now: float) -> ProbeHistory:
    """Adds tests that failed and then passed, and forgets the old ones."""
    flaky = {**history.flaky, **dict.fromkeys(failures, now)}
    newest = sorted(flaky, key=flaky.__getitem__, reverse=True)[:MOST_FLAKES]
    return history._replace(flaky={each: flaky[each] for each in newest if now - flaky[each] < FLAKY_FOR})


def with_blip(history: ProbeHistory, now: float) -> ProbeHistory:
    """A blip is a failure that names no test, such as a service's, and was gone at the next run."""
    today = [each for each in history.blips if now - each < DAY]
    return history._replace(blips=(*today, now)[-BLIPS_TO_TELL:])


def should_tell_of_flakes(history: ProbeHistory, now: float, *, in_code: bool) -> bool:
    """Once a month at most: at the first flaky test, or when a service keeps having blips."""
    if history.flaky_told and now - history.flaky_told < FLAKY_FOR:
        return False
    return in_code or len(history.blips) >= BLIPS_TO_TELL
