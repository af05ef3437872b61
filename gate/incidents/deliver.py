"""Sends a check's notices from the outbox. Each channel gets each notice once and in order, with retries."""

import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from gate import GateError
from gate.checks import store
from gate.checks.options import Check
from gate.incidents import notices
from gate.ledger import outbox
from gate.ledger.database import Database
from gate.ledger.records import Notice
from gate.system import address, notify
from gate.system.digest import digest_of
from gate.system.home import INSIDE, Home
from gate.system.notify import DESKTOP, Channel, Message, Route
from gate.wording import DAY, HOUR, one_line
from gate.workspace.loaded import LoadedCheck

EAGER_ATTEMPTS = 5  # A notice is tried at every tick for this many attempts, and then backs off.
FIRST_RETRY, LONGEST_RETRY = 5, HOUR
GIVE_UP = 7 * DAY
TELL_OTHERS_EVERY = 24  # Attempts, or about a day, between warnings on other checks' channels. Those can fail too.
STAND_IN = HOUR  # After this long, a desktop stands in for another host's channels.


def channels(check: Check, env: Mapping[str, str]) -> list[Channel]:
    """Empty only when the check names no channel, and this machine has no program for desktop notices."""
    return chosen(check) or ([DESKTOP] if notify.has_desktop_program(env) else [])


def alarm_routes(home: Home, secrets: Mapping[str, Mapping[str, str]]) -> tuple[dict[Channel, Route], set[str]]:
    """Every check's channels, for news of gate itself, and the checks whose files could be read. It needs no ledger."""
    routes: dict[Channel, Route] = {}
    readable = set()
    for name in store.names(home):
        with suppress(GateError):
            saved = store.load(home, name)
            check = saved.check()
            env = {**saved.env, **saved.for_notices, **secrets.get(name, {}), INSIDE: str(home.state)}
            env |= _variables("", "alarm", None)
            routes |= {channel: Route(channel, check.cwd, env) for channel in chosen(check) or [DESKTOP]}
            readable.add(name)
    return routes, readable


def send(loaded: LoadedCheck, channel: Channel, notice: Notice) -> str | None:
    """None once it is delivered, or else what went wrong."""
    env = {**loaded.env, **_variables(notice.check, notice.topic, notice.incident)}
    message = Message(notice.title, notice.body, notices.type_of(notice.topic))
    problem = notify.send(Route(channel, loaded.owners.folder, env), message)
    hint = ""
    if channel.kind == "command" and (missing := ", ".join(loaded.missing)):
        hint = f" (it ran without {missing}; gate keeps a secret only if --notify-cmd itself names it)"
    return f"{channel.kind}: {loaded.redact(problem)[:300]}{hint}" if problem else None


def deliver(db: Database, loaded: LoadedCheck) -> list[Notice]:
    """Sends what is due, and returns the notices that this call was the first to try.

    A sender never overtakes another. It leaves its notices to the one ahead, which looks again when it has finished.
    """
    tried: dict[int, outbox.Unsent] = {}
    failed: dict[Channel, str] = {}  # Once a channel fails, its later notices wait too, and so keep their order.
    while unsent := outbox.unsent(db, loaded.name):
        tried_before = len(tried)
        for item in _to_try(_ours_to_send(db, loaded, unsent), time.time()):
            if item.id in tried:
                continue
            if not outbox.claim(db, item, time.time()):
                break
            tried[item.id] = item
            _try(db, loaded, item, unsent, failed)
        if len(tried) == tried_before:
            break
    return [item.notice for item in tried.values() if not item.attempts]


def _try(
    db: Database, loaded: LoadedCheck, item: outbox.Unsent, unsent: list[outbox.Unsent], failed: dict[Channel, str]
) -> None:
    """Sends a claimed notice on each channel that lacks it, and gives the claim back."""
    reached, problem = set(item.reached), None
    for channel in channels(loaded.check, loaded.env):
        if (mark := mark_of(channel)) in reached:
            continue
        if trouble := failed.get(channel) or send(loaded, channel, _with_link(loaded, item.notice)):
            problem = failed[channel] = trouble
        else:
            reached.add(mark)
    now = time.time()
    # The newest is never given up, so that `status` goes on saying that the channel is broken.
    again = problem and (now - item.created < GIVE_UP or item is unsent[-1])
    outbox.release(db, item.id, reached, problem, now + retry_pause(item.attempts) if again else None)
    if problem and not reached:
        _try_other_ways(loaded, item, problem, is_oldest=item is unsent[0])


def mark_of(channel: Channel) -> str:
    """Stands for the channel in a record, as the channel itself may hold a secret."""
    return digest_of(repr(channel).encode())[:8]


def retry_pause(earlier_attempts: int) -> float:
    return float(min(FIRST_RETRY * 2 ** min(earlier_attempts, 20), LONGEST_RETRY))


def chosen(check: Check) -> list[Channel]:
    command = [Channel("command", check.notify_cmd)] if check.notify_cmd else []
    return [*(Channel("url", url) for url in check.notify), *command]


def _ours_to_send(db: Database, loaded: LoadedCheck, unsent: list[outbox.Unsent]) -> list[outbox.Unsent]:
    """A host that names no channel must not use up the notices that another can deliver."""
    if chosen(loaded.check) or not outbox.has_channels_elsewhere(db, loaded.name):
        return unsent
    return [item for item in unsent if time.time() - item.created > STAND_IN and channels(loaded.check, loaded.env)]


def _to_try(unsent: list[outbox.Unsent], now: float) -> list[outbox.Unsent]:
    """If a notice is due, those that failed earlier go with it. Otherwise "is down" could follow "has recovered"."""
    if not any(_is_due(item, now) for item in unsent):
        return []
    return [item for item in unsent if item.attempts or _is_due(item, now)]


def _is_due(item: outbox.Unsent, now: float) -> bool:
    """A notice that was made or tried while the clock was ahead does not wait for the clock to catch up."""
    if not item.attempts:
        return not item.created <= now < item.retry
    return item.attempts < EAGER_ATTEMPTS or not 0 < item.retry - now <= LONGEST_RETRY


def _try_other_ways(loaded: LoadedCheck, item: outbox.Unsent, problem: str, *, is_oldest: bool) -> None:
    """The desktop gets the notice. Other checks' channels may have other readers, who hear only that it is stuck."""
    own = channels(loaded.check, loaded.env)
    if not item.attempts:
        print(f"A notice was not delivered ({one_line(problem)}). {item.notice.title}", file=sys.stderr)
        if DESKTOP not in own:
            body = f"{item.notice.body}\n\nThis could not be sent as you asked ({problem})."
            send(loaded, DESKTOP, item.notice._replace(body=body))
    if is_oldest and (item.attempts + 1) % TELL_OTHERS_EVERY == outbox.STUCK:
        routes, _ = alarm_routes(loaded.home, {})
        title = notices.headline(f"{loaded.name} cannot deliver its notices")
        for channel in routes.keys() - {*own, DESKTOP}:
            notify.send(routes[channel], Message(title, f"See `gate status {loaded.name}`.", "failure"))


def _variables(check: str, topic: str, incident: int | None) -> dict[str, str]:
    return {"GATE_CHECK": check, "GATE_TOPIC": topic, "GATE_INCIDENT": str(incident or "")}


def _with_link(loaded: LoadedCheck, notice: Notice) -> Notice:
    """The link holds no token: a chat's other members, and the robot that previews it, see only a sign-in."""
    if not notice.incident or notice.topic == "recovered":
        return notice
    base = loaded.env.get(address.VARIABLE) or address.live(loaded.home)
    return notice._replace(body=f"{notice.body}\nIn a browser: {address.page(base, notice.check)}") if base else notice
