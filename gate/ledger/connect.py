"""Opens the ledger that the environment names."""

from gate.ledger.database import Database
from gate.system.home import Home


def connect(home: Home) -> Database:
    from gate.ledger.sqlite import Sqlite

    return Sqlite(home)
