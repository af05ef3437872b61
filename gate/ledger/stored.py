"""Turns records into what a column holds, and back. A record is a NamedTuple or a dataclass.

The type of each field says how it is read. Enums and booleans are rebuilt, and a tuple or an inner record is JSON.
Where a field cannot be None, NULL is read as empty.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from enum import EnumType
from functools import cache, lru_cache, partial
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

R = TypeVar("R")

_SHORT = 500  # Characters.
_ENCODER = json.JSONEncoder(default=dict)


def dump(value: object) -> str:
    return _ENCODER.encode(_as_json(value))


def load(record: type[R], stored: str | Mapping[str, Any] | None) -> R:
    """Reads what `dump` wrote. A key that this version of gate does not know is passed over."""
    is_short = isinstance(stored, str) and len(stored) < _SHORT
    return cast(R, (_load if is_short else _load.__wrapped__)(cast(type, record), stored))


def from_row(record: type[R], row: Iterable[Any]) -> R:
    """The columns must be in the order of the record's fields. Fields after the last column keep their defaults."""
    readers = _readers(cast(type, record)).values()
    return record(*[value if read is _as_it_is else read(value) for read, value in zip(readers, row, strict=False)])


@lru_cache(maxsize=1024)
def _load(record: type, stored: Any) -> Any:
    """Remembered, as every tick reads its check's history twice, and a pass seldom changes it."""
    values = _parsed(stored) or {}
    return record(**{name: read(values[name]) for name, read in _readers(record).items() if name in values})


@cache
def _readers(record: type) -> dict[str, Callable[[Any], Any]]:
    return {name: _reader(kind) for name, kind in record.__annotations__.items()}


def _reader(kind: Any) -> Callable[[Any], Any]:
    if isinstance(kind, UnionType):  # Always `X | None`.
        read = _reader(get_args(kind)[0])
        if get_args(kind)[0] is str or read is _as_it_is:
            return _as_it_is
        return lambda stored: None if stored is None else read(stored)
    if kind is bool or isinstance(kind, EnumType):
        return kind
    if get_origin(kind) is tuple:
        return lambda stored: tuple(_parsed(stored) or ())
    if _is_record(kind):
        return partial(load, kind)
    return (lambda stored: stored or "") if kind is str else _as_it_is


def _as_it_is(stored: Any) -> Any:
    return stored


def _is_record(kind: Any) -> bool:
    return hasattr(kind, "_fields") or is_dataclass(kind)


def _as_json(value: object) -> object:
    if _is_record(type(value)):
        return {name: _as_json(getattr(value, name)) for name in type(value).__annotations__}
    return value


def _parsed(stored: Any) -> Any:
    """A column holds JSON as text. A value inside that JSON has been parsed already."""
    return json.loads(stored) if isinstance(stored, str) else stored
