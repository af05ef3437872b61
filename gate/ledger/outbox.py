"""Notices are stored with the change that they announce, and sent afterwards. A crash loses none."""

from collections.abc import Collection
from typing import NamedTuple

from gate.ledger.database import Database, matching, private
from gate.ledger.records import Notice

CLAIM = 120  # Seconds for which a sender has a notice to itself.
STUCK = 3  # Failed attempts after which a person is sought in other ways.


class Unsent(NamedTuple):
    id: int
    notice: Notice
    created: float
    attempts: int
    reached: frozenset[str]  # The channels that have it already.
    problem: str | None
    retry: float

    @property
    def is_stuck(self) -> bool:
        return self.attempts >= STUCK and bool(self.problem) and not self.reached


class Posted(NamedTuple):
    topic: str
    created: float


def post(db: Database, notice: Notice, now: float, *, wait: float = 0) -> None:
    """With `wait`, the notice is held back for that many seconds, and can be withdrawn meanwhile."""
    db.change(
        "INSERT INTO outbox (check_name, subject, topic, incident, title, body, created, retry) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        *(notice.check, notice.subject, notice.topic, notice.incident),
        *(private(notice.title), private(notice.body), now, now + wait),
    )


def withdraw_held(db: Database, name: str, now: float) -> None:
    db.change("DELETE FROM outbox WHERE check_name = ? AND attempts = 0 AND retry > created AND retry > ?", name, now)


def forget(db: Database, subject: str) -> None:
    db.change("DELETE FROM outbox WHERE subject = ?", subject)


def latest(db: Database, name: str, *, topic: str | None = None, incident: int | None = None) -> Posted | None:
    wanted, values = matching(check_name=name, topic=topic, incident=incident)
    return db.record(Posted, f"SELECT topic, created FROM outbox WHERE {wanted} ORDER BY id DESC LIMIT 1", *values)


def unsent(db: Database, name: str | None = None) -> list[Unsent]:
    """Oldest first."""
    of_check, values = matching(check_name=name)
    rows = db.rows(
        "SELECT id, created, attempts, reached, problem, retry, check_name, subject, topic, incident, title, body "
        f"FROM outbox WHERE retry IS NOT NULL AND {of_check}",
        *values,
    )
    return [
        Unsent(number, Notice(*notice), created, attempts, frozenset(reached.split()), problem, retry)
        for number, created, attempts, reached, problem, retry, *notice in sorted(rows)
    ]


def take_unseen(db: Database) -> list[Notice]:
    """The notices that were done with although they reached nobody, oldest first. They now count as seen."""
    unseen = "FROM outbox WHERE retry IS NULL AND reached = ''"
    rows = sorted(db.rows(f"SELECT id, check_name, subject, topic, incident, title, body {unseen}"))
    if rows:
        db.change(f"UPDATE outbox SET reached = 'terminal' WHERE id IN (SELECT id {unseen} AND id <= ?)", rows[-1][0])
    return [Notice(*notice) for _, *notice in rows]


def checks_to_retry(db: Database, now: float) -> list[str]:
    return db.column("SELECT DISTINCT check_name FROM outbox WHERE retry <= ?", now)


def note_channels(db: Database, name: str, *, chosen: bool) -> None:
    """`chosen` is whether this home's copy of the check says where its notices go."""
    if chosen:
        db.change("UPDATE checks SET messenger = ? WHERE name = ?", db.owner, name)
    else:
        db.change("UPDATE checks SET messenger = NULL WHERE name = ? AND messenger = ?", name, db.owner)


def has_channels_elsewhere(db: Database, name: str) -> bool:
    return bool(db.row("SELECT 1 FROM checks WHERE name = ? AND messenger <> ?", name, db.owner))


def claim(db: Database, item: Unsent, now: float) -> bool:
    """Only one sender gets each attempt. A dead sender's claim runs out, even if the clock has been set back."""
    now = db.agreed_time(now)
    return db.won(
        "UPDATE outbox SET attempts = attempts + 1, claimed = ? "
        "WHERE id = ? AND attempts = ? AND retry IS NOT NULL AND claimed NOT BETWEEN ? AND ?",
        *(now, item.id, item.attempts, now - CLAIM, now + CLAIM),
    )


def release(db: Database, number: int, reached: Collection[str], problem: str | None, retry: float | None) -> None:
    """With no `retry`, the notice is done with."""
    db.change(
        "UPDATE outbox SET claimed = 0, reached = ?, problem = ?, retry = ? WHERE id = ?",
        *(" ".join(reached), private(problem), retry, number),
    )
