"""Running totals, which outlast the rows that they count."""

from gate.ledger.database import Database


def add(db: Database, name: str, what: str, amount: float = 1) -> None:
    db.change(
        "INSERT INTO counts VALUES (?, ?, ?) "
        "ON CONFLICT (check_name, what) DO UPDATE SET amount = counts.amount + excluded.amount",
        *(name, what, amount),
    )


def totals(db: Database, name: str | None = None) -> dict[str, float]:
    """Keys are `tick:OUTCOME`, `asleep:WHY`, `patch:STATE`, `wakes`, `diagnoses`, `cost`, `unpriced` and `tokens`."""
    where, parameters = ("WHERE check_name = ?", [name]) if name else ("", [])
    return dict(db.rows(f"SELECT what, sum(amount) FROM counts {where} GROUP BY what", *parameters))
