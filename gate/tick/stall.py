"""Tells a person, from inside a tick, of a probe or remedy that hangs and of earlier ticks that never finished."""

import math
import time
from contextlib import suppress
from functools import lru_cache

from gate.incidents import notices, silence
from gate.ledger import outbox, ticks
from gate.ledger.database import LedgerError
from gate.system.waiting import CancelToken
from gate.tick.admission import TickContext
from gate.wording import spoken

LOOK_EVERY, REMEDY_GRACE = 1, 60  # Seconds.
CUT_SHORT = 3  # Ticks in a row. Fewer may be a reboot, or Ctrl-C.


def look_back(context: TickContext) -> float:
    """Tells of ticks that were cut short before this one can be too. Returns when the wait for an answer began."""
    if context.is_routine or not (waiting := ticks.unanswered(context.db, context.loaded.name)):
        return context.tick.started
    if waiting.cut_short >= CUT_SHORT:
        advice = "Look for what ends them, such as a lack of memory or a time limit on the job that runs gate."
        _tell_if_too_long(context, time.time() - waiting.due, f"{waiting.cut_short} ticks were cut short.", advice)
    return waiting.started


def tell_of_pass(context: TickContext, waiting_since: float) -> None:
    """Tells a person of a pass, if their last news of the check was that it gives no answer."""
    db, name, now = context.db, context.loaded.name, time.time()
    if (last := outbox.latest(db, name)) and last.topic == "stalled":
        took = max(round(now - min(waiting_since, last.created)), 1)
        said = (f"It has passed, after {spoken(took)} without a pass.", "There is nothing to do.")
        outbox.post(db, notices.about_check(name, "answered", "answers again", *said, again=now), now)


def token_for_probe(context: TickContext) -> CancelToken:
    if context.incident:  # The person knows of it already.
        return context.cancel
    advice = _advice_on_timeout(context.loaded.check.timeout)
    return _telling_of_a_hang(context, "Its probe is still running.", advice, silence.SHORTEST)


@lru_cache
def _advice_on_timeout(limit: float) -> str:
    ends = f"It is ended after {spoken(limit)}" if limit else "It has no time limit"
    return f"{ends}. To have a hang count as a failure sooner, give the check a shorter --timeout."


def token_for_remedy(context: TickContext, shown: str) -> CancelToken:
    what = f"Its probe failed, and the remedy `{shown}` is still running."
    advice = "A remedy must end by itself: start a server in the background, with `&`."
    return _telling_of_a_hang(context, what, advice, REMEDY_GRACE)


def _telling_of_a_hang(context: TickContext, what: str, advice: str, grace: float) -> CancelToken:
    """A token is asked often while a command runs. This one uses that to watch the time, and tells a person once."""
    started = time.monotonic()  # Time that the machine spends asleep is no hang.
    next_look = started + grace

    def reason_to_stop() -> str | None:
        nonlocal next_look
        if (now := time.monotonic()) >= next_look:
            next_look = now + LOOK_EVERY
            with suppress(LedgerError):
                if _tell_if_too_long(context, now - started, what, advice):
                    next_look = math.inf
        return context.cancel.reason_to_stop()

    return context.cancel._replace(reason_to_stop=reason_to_stop)


def _tell_if_too_long(context: TickContext, seconds: float, what: str, advice: str) -> bool:
    db, loaded, every = context.db, context.loaded, context.loaded.check.every
    if found := silence.too_long(db, loaded.name, (every and every.seconds) or context.check_state.period, seconds):
        from gate.incidents.deliver import deliver

        silence.tell(db, loaded.name, f"{what} {found}", advice, time.time())
        deliver(db, loaded)
    return bool(found)
