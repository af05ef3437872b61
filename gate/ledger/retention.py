"""How much is kept of each check. Running totals and today's spending are never pruned."""

from gate.ledger.database import Database

TICKS, RUNS, INCIDENTS, NOTICES, PATCHES = 1000, 100, 200, 200, 20
OUTPUTS = 10
FAILED_OUTPUT, PASSED_OUTPUT = 256_000, 16_000  # Characters.
EVERY = 50  # Ticks between prunings.


def shorten(output: str, *, failed: bool) -> str:
    limit = FAILED_OUTPUT if failed else PASSED_OUTPUT
    if len(output) <= limit:
        return output
    head, tail = output[: limit // 4], output[-limit * 3 // 4 :]
    return f"{head}\n[... {len(output) - len(head) - len(tail):,} characters not kept ...]\n{tail}"


def prune(db: Database, name: str) -> None:
    still_open = "SELECT id FROM incidents WHERE check_name = {table}.check_name AND closed IS NULL"
    for table, keep, which, spare in (
        ("ticks", TICKS, "", "finished IS NULL"),
        ("heartbeats", TICKS, "AND counted = 0", "finished IS NULL"),
        ("heartbeats", RUNS, "AND counted = 1", "finished IS NULL"),
        ("incidents", INCIDENTS, "", "closed IS NULL"),
        ("patches", PATCHES, "", "1 = 0"),
        ("outbox", NOTICES, "", f"coalesce(incident, 0) IN ({still_open})"),
    ):
        rows = f"FROM {table} WHERE check_name = ? {which}"
        if newest_unwanted := db.value(f"SELECT id {rows} ORDER BY id DESC LIMIT 1 OFFSET ?", name, keep):
            db.change(
                f"DELETE {rows} AND id <= ? AND NOT ({spare.format(table=table)})", name, newest_unwanted
            )
