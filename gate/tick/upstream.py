"""Which of the checks in `--after` are failing now. What they showed at their last tick may be long out of date."""

import time

from gate.checks import store
from gate.ledger import checks, heartbeats, ticks, wakeups
from gate.ledger.records import Cause, CheckState, Outcome, Tick
from gate.system.locks import is_held, try_lock
from gate.system.waiting import wait_for
from gate.tick.admission import TickContext

PATIENCE = 120  # Seconds to wait for a tick of that check which is under way.
INTERVALS, SHORTEST = 3, 600  # For so long, a failure that cannot be probed from here is believed.
# A probe that fails by one of these rules could not ask. That must not hide the outage of a check that waits for it.
COULD_NOT_ASK = ("missing-program", "missing-secret", "no-folder")


def failing(context: TickContext) -> tuple[str, ...]:
    return tuple(name for name in context.loaded.check.after if _is_failing(context, name))


def _is_failing(context: TickContext, name: str) -> bool:
    db, loaded = context.db, context.loaded
    if not (stored := checks.find(db, name)) or stored.off:
        return False

    def just_seen() -> Tick | None:
        last = ticks.latest(db, name, probed=True)
        return last if last and (last.finished or 0) >= context.tick.started else None

    if not (saved := store.find(loaded.home, name)):
        return _failed_lately(context, stored)
    upstream = loaded.another(saved)
    wait_for(
        lambda: just_seen() or heartbeats.is_running(db, name) or not is_held(upstream.lock),
        PATIENCE,
        cancel=context.cancel,
    )
    if fresh := just_seen():
        return _found_failure(fresh)
    with try_lock(upstream.lock, 1, context.cancel) as lock:
        if lock is None:
            return _failed_lately(context, stored)
        evidence = upstream.probe(context.cancel.holding(lock)).evidence
    if evidence and upstream.missing:
        from gate.tick.lost_secrets import blamed

        if blamed(upstream, upstream.missing, evidence) is not evidence:
            return _failed_lately(context, stored)
    if (evidence is not None) != (stored.streak < 0):  # It has yet to see this for itself.
        wakeups.add(db, name, Cause.TIMER, time.time())
    return evidence is not None and evidence.rule not in COULD_NOT_ASK


def _failed_lately(context: TickContext, stored: CheckState) -> bool:
    last = ticks.latest(context.db, stored.name, probed=True)
    age = time.time() - (last.finished or last.started) if last else float("inf")
    return bool(last and _found_failure(last)) and age < max(SHORTEST, INTERVALS * (stored.period or 0))


def _found_failure(tick: Tick) -> bool:
    return tick.outcome is Outcome.FAILING and tick.rule not in COULD_NOT_ASK
