"""Patches, and where each stands in review."""

import json
from collections.abc import Sequence

from gate.ledger import counts
from gate.ledger.database import Database, Row, private
from gate.ledger.records import Heartbeat, PatchState, Proposal

SELECT = (
    "SELECT p.id, p.check_name, p.incident, p.state, p.in_tree, p.reason, p.note, p.files, p.failures, h.summary, "
    "h.host FROM patches p JOIN heartbeats h ON h.id = p.heartbeat WHERE h.finished IS NOT NULL"
)
UNVERIFIED = "gate stopped before it could verify the patch. `gate apply` verifies it first."


def _proposal(row: Row) -> Proposal:
    return Proposal._make(row)._replace(
        state=PatchState(row[3]),
        in_tree=bool(row[4]),
        files=tuple(json.loads(row[7])),
        failures=tuple(json.loads(row[8])),
    )


def add(
    db: Database, beat: Heartbeat, body: str, files: Sequence[str], failures: Sequence[str], *, in_tree: bool
) -> int:
    """It is stored before it is verified, and is stale until then."""
    number: int = db.value(
        "INSERT INTO patches (check_name, incident, heartbeat, state, in_tree, reason, files, failures, body) "
        "VALUES (?, ?, ?, 'stale', ?, ?, ?, ?, ?) RETURNING id",
        *(beat.check, beat.incident, beat.id, int(in_tree), private(UNVERIFIED)),
        *(private(json.dumps(list(files))), private(json.dumps(list(failures))), private(body)),
    )
    return number


def move(
    db: Database,
    number: int,
    old: PatchState,
    new: PatchState,
    reason: str,
    *,
    in_tree: bool | None = None,
    note: str | None = None,
) -> bool:
    """False if someone else has moved it first."""
    with db.transaction():
        name = db.value(
            "UPDATE patches SET state = ?, reason = ?, in_tree = coalesce(?, in_tree), note = coalesce(?, note), "
            "moved_by = ? WHERE id = ? AND state = ? RETURNING check_name",
            *(
                new.value,
                private(reason),
                None if in_tree is None else int(in_tree),
                private(note),
                db.owner,
                number,
                old.value,
            ),
        )
        if name and new is not old:
            counts.add(db, name, f"patch:{new}")
    return bool(name)


def get(db: Database, number: int) -> Proposal | None:
    row = db.row(f"{SELECT} AND p.id = ?", number)
    return _proposal(row) if row else None


def of_check(db: Database, name: str) -> list[Proposal]:
    """Newest first."""
    return [_proposal(row) for row in db.rows(f"{SELECT} AND p.check_name = ? ORDER BY p.id DESC", name)]


def waiting(db: Database, incident: int) -> Proposal | None:
    row = db.row(f"{SELECT} AND p.incident = ? AND p.state IN ('verified', 'suspect') AND p.in_tree = 0", incident)
    return _proposal(row) if row else None


def applied_elsewhere(db: Database, incident: int) -> Proposal | None:
    """The newest that is in another host's checkout, and so may not be in this one's."""
    row = db.row(
        f"{SELECT} AND p.incident = ? AND p.state = 'applied' AND p.moved_by <> ? ORDER BY p.id DESC LIMIT 1",
        *(incident, db.owner),
    )
    return _proposal(row) if row else None


def body(db: Database, number: int) -> str:
    text: str = db.value("SELECT body FROM patches WHERE id = ?", number)
    return text
