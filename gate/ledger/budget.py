"""Each agent's switch, its spending by day, and the backoff of its launches while it is unavailable.

Backoffs are kept in the table `outages`, whose name stays so that an older daemon can go on using it.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from gate.ledger.database import Database, private
from gate.ledger.records import Backoff, Spent
from gate.wording import HOUR

if TYPE_CHECKING:  # A passing tick does not load profiles.
    from gate.checks.profiles import Profile

SHORTEST_DAY, LONGEST_DAY = 23 * HOUR, 25 * HOUR  # As when the clocks change.
CRUMB = 1e-9  # Sums of prices in floating point are off by less than this.


class Day(NamedTuple):
    name: str  # Its date, as 2027-01-15.
    ends: float
    overlaps: str = ""  # Another day that may not have ended yet, and so counts against this one's budget.


class Terms(NamedTuple):
    """What one run asks of its agent's day."""

    agent: str
    day: Day
    runs_per_day: int
    cost_per_day: float
    reserve: float  # The most that the run may cost.
    presume: float  # What stays set aside if it ends without reporting its cost.


def today(db: Database, profile: "Profile", now: float) -> Day:
    """A day in which something was spent lasts until the end stored with it, whatever zone a later command is in.

    Hosts that share a budget must agree on the day, whatever their own clocks and zones say.
    """
    if db.shared and not profile.timezone:
        profile = replace(profile, timezone=UTC)
    now = db.agreed_time(now)
    overlaps = "" if profile.timezone else _day_of_unknown_zone(db, profile.name, now)
    query = "SELECT day, ends FROM spending WHERE agent = ? AND ends BETWEEN ? AND ? ORDER BY ends DESC"
    recent = db.records(Day, query, profile.name, now - 3 * LONGEST_DAY, now + LONGEST_DAY)
    if recent and recent[0].ends > now:
        name, ends = recent[0].name, recent[0].ends
    else:
        date = profile.date_at(now)
        ends = max(profile.end_of(date), recent[0].ends + SHORTEST_DAY if recent else now)
        while any(each.name == date.isoformat() for each in recent):  # The zone has moved west.
            date += timedelta(1)
        name = date.isoformat()
    return Day(name, ends, "" if overlaps == name else overlaps)


def _day_of_unknown_zone(db: Database, agent: str, now: float) -> str:
    """Version 0.1.0 stored a day's date and not its end. This is the last such day, unless it has surely ended.

    A day has surely ended if its date is over in every time zone, or if its first run was 24 hours ago.
    """
    west, east = (datetime.fromtimestamp(now + hours * HOUR, UTC).date().isoformat() for hours in (-12, 14))
    query = "SELECT max(day) FROM spending WHERE agent = ? AND ends IS NULL AND day BETWEEN ? AND ?"
    day: str = db.value(query, agent, west, east) or ""
    first_run = day and db.value("SELECT min(started) FROM heartbeats WHERE agent = ? AND day = ?", agent, day)
    return "" if first_run and first_run <= now - 24 * HOUR else day


def spent(db: Database, agent: str, *days: str) -> Spent:
    query = "SELECT runs, unpriced, cost, set_aside FROM spending WHERE agent = ? AND day = ?"
    rows = [row for day in days for row in db.rows(query, agent, day)]
    return Spent(*(sum(column) for column in zip(*rows, strict=True)))


def spent_today(db: Database, profile: "Profile", now: float) -> Spent:
    day = today(db, profile, now)
    return spent(db, profile.name, day.name, day.overlaps)


def reserve(db: Database, terms: Terms) -> bool:
    """Counts a run and sets its greatest cost aside. False if either does not fit, or the agent is stopped."""
    agent, day = terms.agent, terms.day
    other = spent(db, agent, day.overlaps)
    most_runs = terms.runs_per_day - other.runs
    most_cost = terms.cost_per_day - other.cost - other.set_aside
    db.change(
        "INSERT INTO spending (agent, day, ends) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", agent, day.name, day.ends
    )
    return db.won(
        "UPDATE spending SET runs = runs + 1, set_aside = set_aside + ? WHERE agent = ? AND day = ? AND runs < ? "
        "AND cost + set_aside + ? <= ? AND agent NOT IN (SELECT agent FROM stopped_agents)",
        *(terms.reserve, agent, day.name, most_runs, terms.reserve, most_cost + CRUMB),
    )


def settle(
    db: Database, agent: str, day: str, *, reserved: float, presumed: float, cost: float | None, counted: bool
) -> None:
    """Puts a run's real cost in place of what it reserved. A run that is not `counted` is given back."""
    unpriced = counted and cost is None
    db.change(
        "UPDATE spending SET runs = runs - ?, unpriced = unpriced + ?, cost = cost + ?, set_aside = set_aside - ? "
        "WHERE agent = ? AND day = ?",
        *(not counted, unpriced, cost or 0.0, reserved - presumed if unpriced else reserved, agent, day),
    )


def is_stopped(db: Database, agent: str) -> bool:
    return bool(db.row("SELECT 1 FROM stopped_agents WHERE agent = ?", agent))


def stop(db: Database, agent: str) -> None:
    db.change("INSERT INTO stopped_agents VALUES (?) ON CONFLICT DO NOTHING", agent)


def resume(db: Database, agent: str) -> None:
    db.change("DELETE FROM stopped_agents WHERE agent = ?", agent)


def backoff(db: Database, launcher: str) -> Backoff | None:
    return db.record(Backoff, "SELECT since, failures, skips, retry, cause FROM outages WHERE launcher = ?", launcher)


def note_backoff(db: Database, launcher: str, backoff: Backoff) -> None:
    """A backoff that is under way keeps its start."""
    db.change(
        "INSERT INTO outages VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (launcher) DO UPDATE SET "
        "failures = excluded.failures, skips = excluded.skips, retry = excluded.retry, cause = excluded.cause",
        *(launcher, backoff.since, backoff.failures, backoff.skips, backoff.retry, private(backoff.cause)),
    )


def count_skip(db: Database, launcher: str) -> None:
    db.change("UPDATE outages SET skips = skips - 1 WHERE launcher = ?", launcher)


def end_backoff(db: Database, launcher: str) -> None:
    db.change("DELETE FROM outages WHERE launcher = ?", launcher)


def cut_backoffs_short(db: Database) -> None:
    db.change("UPDATE outages SET skips = 0")
