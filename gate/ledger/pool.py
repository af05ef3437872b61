"""Connections for the board and the server, which stay up for weeks while the ledger may come and go."""

from collections.abc import Iterator
from contextlib import contextmanager

from gate.ledger.connect import connect
from gate.ledger.database import Database
from gate.system.home import Home


class Pool:
    """A shared ledger's connections are kept: they are dear to open, and mend themselves.

    The embedded one is opened each time, so that nothing is written to a file that has been replaced.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self._idle: list[Database] = []

    @contextmanager
    def borrow(self) -> Iterator[Database]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = connect(self.home)
        try:
            yield db
        finally:
            if db.shared:
                self._idle.append(db)
            else:
                db.close()
