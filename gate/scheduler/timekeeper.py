"""Says which checks should tick now. The daemon, `gate tick`, `gate run` and a lone `gate wake` all ask here.

A check ticks for a slot, which is one moment of its schedule, or for a wakeup, which is a request such as `gate wake`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gate.checks.options import Check
from gate.ledger import checks, ticks, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause, CheckState
from gate.wording import counted, spoken

TOGETHER = 0.15  # Ticks this close start together: much of a tick's cost is in waking a processor that was idle.
WAKEUP_POLL = 0.2
# Cron starts `gate tick` a moment before or after a slot. Without some allowance, every other slot would be late.
EARLIEST, EARLY_SHARE = 2.0, 0.05
SKEW = 60  # Between the clocks of hosts that share a ledger.


class Turn(NamedTuple):
    name: str
    cause: Cause | None  # None if only its wakeups call for it.
    due: float | None


class Timekeeper:
    """Keeps the schedules that are in the ledger.

    `find` gives a check that is this keeper's to tick, or else None. `ours` names those checks, or is None for all.
    """

    answers_every_wakeup = False  # Otherwise it leaves some to whichever process keeps their check's time.

    def __init__(
        self, db: Database, find: Callable[[str], Check | None], ours: Callable[[], Sequence[str] | None]
    ) -> None:
        self.db, self.find, self.ours = db, find, ours
        self._rightly_ahead: set[tuple[str, float]] = set()  # Such as Monday's slot, on a Saturday.
        self._last_corrected = 0.0

    def turns(self, now: float, *, last_call: bool = False) -> Iterator[Turn]:
        """Claims each slot as it yields it. With `last_call`, nobody will ask again soon, so no wakeup must wait."""
        checks.end_pauses(self.db, now)
        ticking = set()
        for turn in self._take_slots(now, now + EARLIEST if last_call else now):
            ticking.add(turn.name)
            yield turn
        for each in self.woken(now):
            if each.check not in ticking and (last_call or self._answered_at(each) <= now):
                yield Turn(each.check, None, None)

    def take_slot(self, check: Check, due: float, now: float) -> bool:
        """False if another timekeeper got there first."""
        return checks.claim_slot(self.db, check.name, due, _slot_after(check, due, now))

    def woken(self, now: float) -> list[wakeups.Pending]:
        pending = [each for each in wakeups.pending(self.db, now) if each.wanted or self.answers_every_wakeup]
        ours = self.ours() if pending else None
        return [each for each in pending if ours is None or each.check in ours]

    def next_look(self, now: float) -> float | None:
        coming = (self._next_slot(now), wakeups.next_due(self.db, now), now + WAKEUP_POLL if self.woken(now) else None)
        return min(filter(None, coming), default=None)

    def correct_clock(self, now: float) -> None:
        """A clock that was set back leaves due times far ahead, and the checks silent until then."""
        self._correct_slots(now)
        for name in wakeups.far_ahead(self.db, now):
            if check := self.find(name):
                with checks.locked(self.db, name):
                    wakeups.bring_forward(self.db, name, now, check.settle)

    def _answered_at(self, pending: wakeups.Pending) -> float:
        """The first wakeup in a while ticks at once. Those that follow it closely share one more tick."""
        last = ticks.last_started(self.db, pending.check)
        return pending.oldest if last is None or pending.oldest - last > 2 * wakeups.QUIET else pending.burst_ends

    def _take_slots(self, now: float, up_to: float) -> Iterator[Turn]:
        for name, due in checks.due_by(self.db, up_to):
            check = self.find(name)
            interval = check and check.every and check.every.seconds
            if check and due - now <= EARLY_SHARE * (interval or 0) and self.take_slot(check, due, now):
                yield Turn(name, Cause.TIMER, due)

    def _next_slot(self, now: float) -> float | None:
        return checks.next_due(self.db, now, self.ours(), slack=TOGETHER)

    def _correct_slots(self, now: float) -> None:
        ahead = set(checks.far_ahead(self.db, now, self.ours()))
        in_doubt = ahead if now < self._last_corrected else ahead - self._rightly_ahead
        for name, due in in_doubt:
            if (check := self.find(name)) and is_too_far_ahead(check, due, now):
                checks.claim_slot(self.db, name, due, now)
        self._rightly_ahead, self._last_corrected = ahead, now


class PrivateTimekeeper(Timekeeper):
    """For `gate run`, whose schedule ends with its process. The ledger has none, so the daemon leaves it alone."""

    answers_every_wakeup = True

    def __init__(self, db: Database, check: Check, now: float) -> None:
        super().__init__(db, {check.name: check}.get, lambda: [check.name])
        self.check = check
        self.due = check.every.first(now, check.timezone) if check.every else None

    def drop_missed(self, now: float) -> None:
        """Skips the slots that came while a tick was running, as the daemon does."""
        if self.due and self.due <= now:
            self.due = _slot_after(self.check, self.due, now)

    def _take_slots(self, now: float, up_to: float) -> Iterator[Turn]:
        if (due := self.due) and due <= up_to:
            self.due = _slot_after(self.check, due, now)
            yield Turn(self.check.name, Cause.TIMER, due)

    def _next_slot(self, now: float) -> float | None:
        return self.due

    def _correct_slots(self, now: float) -> None:
        if self.due and is_too_far_ahead(self.check, self.due, now):
            self.due = now


def _slot_after(check: Check, due: float, now: float) -> float | None:
    return check.every.after(due, max(now, due), check.timezone) if check.every else None


def why_over(check: Check, ticks_made: int, since: float, now: float) -> str | None:
    """A sentence once the check's --max-ticks or --for is used up."""
    if check.max_ticks and ticks_made >= check.max_ticks:
        return f"The watch has ended: it has had its {counted(check.max_ticks, 'tick')}."
    if check.for_ and now >= since + check.for_:
        return f"The watch has ended: its {spoken(check.for_)} is up."
    return None


def is_too_far_ahead(check: Check, due: float, now: float) -> bool:
    """Whether the schedule has a slot before `due` that no one has taken."""
    if not (every := check.every):
        return False
    if every.seconds:
        return due > now + 2 * every.seconds + SKEW
    return due > (every.first(now + SKEW, check.timezone) or due)


def is_overdue(check_state: CheckState, now: float) -> bool:
    """The grace lets `gate tick` in a crontab be a little late."""
    if check_state.due is None:
        return False
    return now - check_state.due > min(max(1.5 * (check_state.period or 0), 1.5), 3600)
