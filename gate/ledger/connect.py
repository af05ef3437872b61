"""Opens the ledger that the environment names. Neither database's driver is loaded for the other."""

import os

from gate.ledger.database import Database, LedgerError
from gate.system.home import Home


def connect(home: Home) -> Database:
    if not (url := os.environ.get("GATE_DB", "").strip()):
        from gate.ledger.sqlite import Sqlite

        return Sqlite(home)
    try:
        from gate.ledger.postgres import Postgres
    except ImportError as error:
        raise LedgerError(
            f"GATE_DB needs the postgres extra, and {error.name or 'psycopg'} cannot be loaded. "
            "In gate's source folder, run `pip install '.[postgres]'`."
        ) from None
    return Postgres(home, url, os.environ.get("GATE_KEY", ""))
