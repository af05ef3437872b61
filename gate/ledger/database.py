"""What the queries need from a database. They are written once, with `?` for each parameter.

Where the dialects differ, a query says {serial}, {private}, {clock} or {tables}, and each database fills that in.

A shared ledger runs transactions side by side. Each one that touches a check's rows therefore starts by
changing that check's own row, as `checks.lock` does. What it reads of the check is then exact, and no two
wait for each other.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from gate import GateError
from gate.ledger import stored
from gate.ledger.stored import R
from gate.system.digest import digest_of
from gate.system.home import Home, private_folder, write_private
from gate.system.locks import wait_for_lock

Row = tuple[Any, ...]


class LedgerError(GateError):
    """The ledger cannot be read or written. Nothing may be spent until it can."""


class Unreachable(LedgerError):
    """The line to a shared ledger is down, which says nothing against the work that was under way."""


class Private(str):
    """A parameter for a `{private}` column. A shared ledger encrypts it before it leaves the host."""

    __slots__ = ()


def private(value: object) -> Private | None:
    """Text is stored as it is, and anything else as JSON."""
    if value is None:
        return None
    return Private(value.encode(errors="replace").decode() if isinstance(value, str) else stored.dump(value))


def matching(**columns: object) -> tuple[str, list[object]]:
    """A condition and its parameters, for a query with optional filters. A column given None is not filtered on."""
    given = {column: value for column, value in columns.items() if value is not None}
    return " AND ".join(f"{column} = ?" for column in given) or "TRUE", list(given.values())


class Database(ABC):
    """One connection, which threads take turns to use."""

    shared: bool  # Whether other hosts may use it too.

    def __init__(self, home: Home) -> None:
        self.home = home
        self.host = os.uname().nodename
        self.owner = _owner(home, self.host) if self.shared else ""  # Tells this home's rows from other hosts'.
        self._in_use = threading.RLock()
        self._writer: int | None = None  # The thread that has a transaction open.

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._in_use:
            return self._execute(sql, parameters)[0]

    def row(self, sql: str, *parameters: object) -> Row | None:
        return rows[0] if (rows := self.rows(sql, *parameters)) else None

    def value(self, sql: str, *parameters: object) -> Any:
        return rows[0][0] if (rows := self.rows(sql, *parameters)) else None

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.rows(sql, *parameters)]

    def records(self, record: type[R], sql: str, *parameters: object) -> list[R]:
        return [stored.from_row(record, row) for row in self.rows(sql, *parameters)]

    def record(self, record: type[R], sql: str, *parameters: object) -> R | None:
        return stored.from_row(record, rows[0]) if (rows := self.rows(sql, *parameters)) else None

    def change(self, sql: str, *parameters: object) -> int:
        """The number of rows changed."""
        with self._in_use:
            return self._execute(sql, parameters)[1]

    def won(self, sql: str, *parameters: object) -> bool:
        """Makes a conditional update. Of all who race to make the same one, only one changes the row."""
        return self.change(sql, *parameters) > 0

    def has_table(self, name: str) -> bool:
        return bool(self.row("SELECT 1 FROM {tables} WHERE name = ?", name))

    def transaction(self, *, durable: bool = False) -> AbstractContextManager[None]:
        """Joins the open transaction, if there is one. A `durable` transaction survives a power cut once it returns."""
        return nullcontext() if self._writer == threading.get_ident() else self._new_transaction(durable=durable)

    @contextmanager
    def _new_transaction(self, *, durable: bool) -> Iterator[None]:
        with self._in_use:
            try:
                self._writer = threading.get_ident()
                with self._transaction(durable=durable):
                    yield
            finally:
                self._writer = None

    @abstractmethod
    def agreed_time(self, now: float) -> float:
        """The time that all of the ledger's hosts go by, given this one's."""

    @abstractmethod
    def lock_schema(self) -> None:
        """Until the open transaction ends, no one else changes the tables."""

    @abstractmethod
    def _execute(self, sql: str, parameters: Sequence[object]) -> tuple[list[Row], int]: ...

    @abstractmethod
    @contextmanager
    def _transaction(self, *, durable: bool) -> Iterator[None]: ...

    @abstractmethod
    def close(self) -> None: ...


def _owner(home: Home, host: str) -> str:
    """An id for this home. Two containers can share a host name and a path, and a copied home has the same mark."""
    mark = private_folder(home.state) / "mark"
    if not mark.exists():
        with wait_for_lock(home.folder("locks") / ".ledger"):
            if not mark.exists():
                write_private(mark, os.urandom(16).hex())
    return digest_of(os.fsencode(f"{host}:{home.state}:") + mark.read_bytes())[:20]
