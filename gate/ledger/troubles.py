"""What last went wrong around a check, apart from its probe: a ping, a remedy, or the rehearsal of its copy."""

from enum import StrEnum
from typing import NamedTuple

from gate.ledger.database import Database, private


class Topic(StrEnum):
    PING_MISSED = "ping-missed"  # The network may only be down for a while.
    PING_BROKEN = "ping-broken"
    REMEDY = "remedy"
    COPY = "copy"


class Trouble(NamedTuple):
    since: float
    detail: str


def note(db: Database, name: str, topic: Topic, detail: str, now: float) -> Trouble:
    """A trouble that is known already keeps its start."""
    since = db.value(
        "INSERT INTO troubles VALUES (?, ?, ?, ?) "
        "ON CONFLICT (check_name, topic) DO UPDATE SET detail = excluded.detail RETURNING since",
        *(name, topic, now, private(detail)),
    )
    return Trouble(since, detail)


def clear(db: Database, name: str, *topics: Topic) -> None:
    marks = ", ".join("?" for _ in topics)
    db.change(f"DELETE FROM troubles WHERE check_name = ? AND topic IN ({marks})", name, *topics)


def by_check(db: Database, topic: Topic) -> dict[str, Trouble]:
    rows = db.rows("SELECT check_name, since, detail FROM troubles WHERE topic = ?", topic)
    return {name: Trouble(since, detail) for name, since, detail in rows}
