"""When a check is due. Times are UTC seconds, and `now` is always given."""

import math
import re
from datetime import datetime, tzinfo
from typing import NamedTuple

from gate import GateError
from gate.checks import values
from gate.wording import spoken

SHORTEST = 0.1
# Five words or more, of which the first two are no amount and unit, as they are in `1 hour and 30 minutes`.
CRON_SHAPE = r"\S*[*0-9] [*0-9]\S*( \S+){3,}"
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(NamedTuple):
    """An interval, a cron expression, or neither: manual."""

    seconds: float | None = None
    cron: str | None = None

    def __str__(self) -> str:
        if self.seconds:
            return f"every {spoken(self.seconds)}"
        return f"at {self.cron}" if self.cron else "manual"

    def first(self, now: float, zone: tzinfo | None) -> float | None:
        return now if self.seconds else self.after(now, now, zone)

    def after(self, due: float, now: float, zone: tzinfo | None) -> float | None:
        """The first slot later than `now`. Slots count from `due`, so they never drift and missed ones drop."""
        if self.seconds:
            slot = due + self.seconds * (math.floor((now - due) / self.seconds) + 1)
            return slot if slot > now else slot + self.seconds  # Rounding can land on `now` itself.
        return _next_match(self.cron, now, zone) if self.cron else None

    def period(self, now: float, zone: tzinfo | None) -> float | None:
        """The time from the next slot to the one after it."""
        if self.seconds or not self.cron:
            return self.seconds
        first = _next_match(self.cron, now, zone)
        return _next_match(self.cron, first, zone) - first


def schedule(raw: values.Raw) -> Schedule:
    given = " ".join(values.word(raw).split()).removeprefix("every ")
    given = NICKNAMES.get(given, given)
    if given == "manual":
        return Schedule()
    if re.fullmatch(CRON_SHAPE, given):
        _check_cron(given)
        return Schedule(cron=given)
    if "*" in given:
        raise GateError(f"{given[:40]!r} is not a cron expression. Give five fields, like '0 9 * * 1-5'.")
    seconds = values.duration(given)
    if seconds < SHORTEST:
        raise GateError(f"{given} is too short an interval. Use {SHORTEST}s or more, or `manual`.")
    return Schedule(seconds=seconds)


def local_zone() -> tzinfo:
    from tzlocal import get_localzone

    return get_localzone()


def _check_cron(expression: str) -> None:
    from cronsim import CronSim, CronSimError

    try:
        next(CronSim(expression, datetime.fromisoformat("2000-01-01")))
    except (CronSimError, ValueError) as error:
        advice = "Write it like '0 9 * * 1-5'."
        raise GateError(f"{expression[:60]!r} is not a cron expression: {error}. {advice}") from None
    except StopIteration:
        raise GateError(f"{expression!r} never comes round. Check its day and month.") from None


def _next_match(expression: str, now: float, zone: tzinfo | None) -> float:
    from cronsim import CronSim

    # In the repeated hour of autumn, the next match on the wall can be a moment that has already passed.
    matches = (each.timestamp() for each in CronSim(expression, datetime.fromtimestamp(now, zone or local_zone())))
    return next(each for each in matches if each > now)
