"""What the queries need from a database. They are written once, with `?` for each parameter."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gate.errors import GateError
from gate.system.home import Home

Row = tuple[Any, ...]


class LedgerError(GateError):
    """The ledger cannot be read or written. Nothing may be spent until it can."""


class Private(str):
    """A parameter for a `{private}` column. A shared ledger encrypts it before it leaves the host."""

    __slots__ = ()


def private(text: str | None) -> Private | None:
    return None if text is None else Private(text.encode(errors="replace").decode())


class Database(ABC):
    """One connection, which threads take turns to use."""

    shared: bool  # Whether other hosts may use it too.
    words: dict[str, str]  # The SQL for {serial}, {private} and {clock}, where the dialects differ.

    def __init__(self, home: Home) -> None:
        self.home = home
        self.host = os.uname().nodename
        # Whose locks vouch for a row. A laptop's host name changes with the network, so it counts only if shared.
        self.owner = f"{self.host}:{home.state}" if self.shared else ""
        self._turn = threading.RLock()
        self._depth = 0

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._turn:
            return self._execute(sql, parameters)[0]

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        return (self.row(sql, *parameters) or (None,))[0]

    def change(self, sql: str, *parameters: object) -> int:
        """The number of rows changed, which is how a conditional update says whether it won."""
        with self._turn:
            return self._execute(sql, parameters)[1]

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Joins the one already open, if any. A `durable` one survives a power cut once it returns."""
        with self._turn:
            self._depth += 1
            try:
                if self._depth > 1:
                    yield
                else:
                    with self._transaction(durable=durable):
                        yield
            finally:
                self._depth -= 1

    @abstractmethod
    def _execute(self, sql: str, parameters: Sequence[object]) -> tuple[list[Row], int]: ...

    @abstractmethod
    @contextmanager
    def _transaction(self, *, durable: bool) -> Iterator[None]: ...

    @abstractmethod
    def close(self) -> None: ...
