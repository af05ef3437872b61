"""Options declared once, as dataclass fields. The CLI, YAML, schema and reference all come from these."""

from collections.abc import Mapping
from dataclasses import field, fields
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from gate import GateError
from gate.checks.values import Raw, Value
from gate.wording import nearest

T = TypeVar("T")

# What people guess a key is called, where its spelling would suggest the wrong one.
GUESSES = {
    "probe": ("command", "cmd", "run", "script"),
    "every": ("schedule", "interval", "cron"),
    "cwd": ("dir", "directory", "folder", "workdir"),
    "remedy": ("remedies",),
    "after": ("depends_on", "needs"),
}


class Option(NamedTuple):
    key: str  # As in a YAML file.
    attribute: str
    value: Value
    help: str
    default: str | None  # As a person would type it.
    required: bool

    @property
    def repeats(self) -> bool:
        return self.value.repeats


class BadOption(GateError):
    """Carries its key, so that the caller can point at the flag or at the line of the file."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.problem = key, problem


def option(value: Value, meaning: str, default: str | None = None, *, required: bool = False) -> Any:
    """A dataclass field. Its `default` is written as a person would type it."""
    about = {"value": value, "help": meaning, "default": default, "required": required}
    if required:
        return field(metadata=about)
    unset = () if value.repeats else None
    return field(default=unset if default is None else value.read(default), metadata=about)


@cache
def options_of(record: type) -> dict[str, Option]:
    """By key. A trailing underscore, as in `for_`, only keeps an attribute clear of Python's keywords."""
    found = [Option(each.name.rstrip("_"), each.name, **each.metadata) for each in fields(record)]
    return {each.key: each for each in found}


def read(record: type, key: str, raw: Raw) -> Any:
    known = options_of(record)
    if key not in known:
        meant = next((each for each in known if key in GUESSES.get(each, ())), key)
        raise BadOption(key, f"there is no such key. {nearest(meant, known)}")
    try:
        return known[key].value.read(raw)
    except GateError as error:
        raise BadOption(key, str(error)) from None


def build(record: type[T], raw: Mapping[str, Raw]) -> T:
    known = options_of(cast(type, record))
    values = {key: read(record, key, given) for key, given in raw.items()}
    for each in known.values():
        if each.required and each.key not in raw:
            raise BadOption(each.key, f"this key is missing. {each.help}")
    return record(**{known[key].attribute: value for key, value in values.items()})


def schema_of(record: type) -> dict[str, Any]:
    known = options_of(record).values()
    return {
        "type": "object",
        "properties": {each.key: {"description": each.help, **each.value.schema} for each in known},
        "required": [each.key for each in known if each.required],
        "additionalProperties": False,
    }
