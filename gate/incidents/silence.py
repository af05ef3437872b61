"""Ticks that bring no answer: a probe that hangs, a lock that is never let go, ticks that are killed."""

from typing import NamedTuple

from gate.incidents import notices
from gate.ledger import checks, heartbeats, outbox, ticks
from gate.ledger.database import Database
from gate.ledger.records import CheckState
from gate.wording import DAY, HOUR, spoken

# A silence is too long once it is past all of: ten times the usual probe, three intervals, and ten seconds.
TIMES_USUAL, INTERVALS, SHORTEST = 10, 3, 10
UNTIMED = 6  # Seconds that a probe is taken to need, until it has passed once.
UNSCHEDULED = 60  # The interval taken for a check that someone else's timer ticks.


class Silence(NamedTuple):
    seconds: float
    usual: float | None

    def __str__(self) -> str:
        usual = f", and usually takes {spoken(max(self.usual, 0.1))}" if self.usual is not None else ""
        return f"It has given no answer for {spoken(round(self.seconds))}{usual}."


def too_long(db: Database, name: str, period: float | None, seconds: float) -> Silence | None:
    if seconds <= max(SHORTEST, INTERVALS * (period or UNSCHEDULED)):
        return None
    usual = ticks.usual_seconds(db, name)
    return Silence(seconds, usual) if seconds > TIMES_USUAL * (UNTIMED if usual is None else usual) else None


def lasting(db: Database, check_state: CheckState, now: float, *, probing: bool) -> Silence | None:
    """The check's present silence, if it is too long. With no schedule, a single cancelled tick is no silence."""
    waiting = ticks.unanswered(db, check_state.name)
    if not waiting or not (probing or check_state.period or waiting.ticks > 1):
        return None
    if probing and (told := outbox.latest(db, check_state.name, topic="stalled")) and told.created > waiting.started:
        return Silence(now - waiting.started, ticks.usual_seconds(db, check_state.name))
    return too_long(db, check_state.name, check_state.period, now - (waiting.started if probing else waiting.due))


def idle_for(db: Database, check_state: CheckState, now: float) -> float | None:
    """For a check with no schedule: the seconds since it last ticked, if that is too long ago to call it healthy.

    Someone else's timer may tick it, so the limit is twice its longest gap so far. It always allows for a daily
    timer, and never for more than a monthly one.
    """
    if check_state.period or not (last := ticks.last_started(db, check_state.name)) or now - last <= DAY + HOUR:
        return None
    return now - last if now - last > min(2 * ticks.longest_gap(db, check_state.name), 32 * DAY) else None


def after_skip(db: Database, name: str, reason: str, now: float) -> None:
    """For a tick that found a lock held. A tick that holds the lock has an hour to report its own hang."""
    waiting = ticks.unanswered(db, name)
    if not waiting or not (silence := too_long(db, name, checks.get(db, name).period, now - waiting.started)):
        return
    is_probing = name in ticks.probing(db)
    if not (is_probing and silence.seconds < HOUR) and not heartbeats.is_running(db, name):
        tell(db, name, f"{silence} {reason}", "Nothing is probed until the lock is free.", now)


def tell(db: Database, name: str, what: str, advice: str, now: float) -> None:
    """Posts a notice: once a day for one silence, and once an hour for a check that keeps falling silent."""
    told, waiting = outbox.latest(db, name, topic="stalled"), ticks.unanswered(db, name)
    is_same_silence = told and waiting and told.created > waiting.started
    if not told or abs(now - told.created) >= (DAY if is_same_silence else HOUR):
        outbox.post(db, notices.about_check(name, "stalled", "gives no answer", what, advice, again=now), now)
