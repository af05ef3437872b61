"""When a watch is over, when a check is late, and when wakeups are ready for their tick."""

from gate.checks.options import Check
from gate.checks.values import spoken
from gate.ledger.records import Standing

QUIET, LONGEST_WAIT = (1.0, 5.0)  # A burst of wakeups has ended after the first, and is not waited out past the second.


def why_over(check: Check, ticks: int, since: float, now: float) -> str | None:
    if check.max_ticks and ticks >= check.max_ticks:
        return f"The watch has ended: it has had its {check.max_ticks} tick{'s' * (check.max_ticks > 1)}."
    if check.for_ and now >= since + check.for_:
        return f"The watch has ended: its {spoken(check.for_)} is up."
    return None


def is_overdue(standing: Standing, now: float) -> bool:
    """The grace lets `gate tick` in a crontab be a little late."""
    if standing.due is None:
        return False
    return now - standing.due > min(max(1.5 * (standing.period or 0), 1.5), 3600)


def gap(due: float | None, period: float | None, now: float) -> str:
    """A sentence for a tick that stands in for several."""
    if due is None or not period or now - due < period:
        return ""
    missed = int((now - due) // period)
    return f"It caught up after a gap of {spoken(now - due)}, with {missed} tick{'s' * (missed > 1)} missed."


def burst_ends(oldest: float, newest: float) -> float:
    return min(newest + QUIET, oldest + LONGEST_WAIT)


def wakeups_ripen(oldest: float, newest: float, last_tick: float | None) -> float:
    """The first wakeup in a while ticks at once. Those that follow it closely share one more tick."""
    return oldest if last_tick is None or oldest - last_tick > 2 * QUIET else burst_ends(oldest, newest)
