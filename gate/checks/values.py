"""The kinds of value that options take, each read from the text that a person types."""

import math
import re
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, NamedTuple

from gate import GateError

# What a command line or a YAML file gives for one key. Scalars are always text.
Raw = str | list["Raw"] | dict[str, "Raw"]

UNITS = {
    0.001: ("ms", "msec", "millisecond", "milliseconds"),
    1: ("s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("w", "week", "weeks"),
}
SECONDS_IN = {spelling: seconds for seconds, spellings in UNITS.items() for spelling in spellings}
# One amount with its unit, and whatever parts it from the next, as in `1 hour, and 30 min`.
DURATION_PART = r"(\d{1,12}(?:\.\d{1,9})?|\.\d{1,9})\s?([a-z]+)(?:,?\s(?:and\s)?)?"
LONGEST = 10 * 366 * 86400
TRUE, FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class Value(NamedTuple):
    """How to read an option, what to call its value in help, and its JSON Schema."""

    read: Callable[[Raw], Any]
    metavar: str
    schema: dict[str, Any]
    repeats: bool = False


def text(raw: Raw) -> str:
    if not isinstance(raw, str):
        raise GateError("expected one piece of text, not a list or mapping. Put quotes round it.")
    if not raw.strip():
        raise GateError("the value is empty. Give one, or leave the option out.")
    if "\0" in raw:
        raise GateError("the value holds a NUL character. Remove it.")
    return raw


def word(raw: Raw) -> str:
    return text(raw).strip().lower()


def name(raw: Raw) -> str:
    given = text(raw).strip()
    if not re.fullmatch(r"\w[\w.-]*", given) or len(given.encode()) > 100:
        raise GateError(f"{given!r} is not a name. Use up to 100 letters, digits, dots, hyphens and underscores.")
    return given


def flag(raw: Raw) -> bool:
    if word(raw) not in TRUE + FALSE:
        raise GateError(f"{raw!r} is neither true nor false.")
    return word(raw) in TRUE


def duration(raw: Raw) -> float:
    given = " ".join(word(raw).split())
    if given == "0":
        return 0.0
    if re.fullmatch(r"\d+(\.\d+)?", given):
        raise GateError(f"{given} has no unit. Write {given}s, {given}m or {given}h.")
    is_only_parts = len(given) < 100 and re.fullmatch(f"(?:{DURATION_PART})+", given)
    parts = re.findall(DURATION_PART, given) if is_only_parts else []
    if not parts or any(unit not in SECONDS_IN for _, unit in parts):
        raise GateError(f"{given[:40]!r} is not a duration. Write it like 45s, 30m, 1h30m or '2 hours'.")
    seconds = float(sum(float(amount) * SECONDS_IN[unit] for amount, unit in parts))
    if seconds > LONGEST:
        raise GateError(f"{given} is longer than ten years. Choose a shorter time.")
    return seconds


def number(raw: Raw) -> float:
    try:
        value = float(word(raw))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise GateError(f"{raw!r} is not a number. Write it like 1000 or 2.5.")
    return value


def dollars(raw: Raw) -> float:
    amount = number(word(raw).removeprefix("$").removesuffix("usd"))
    if amount < 0:
        raise GateError(f"{raw!r} is below zero.")
    return amount


def regex(raw: Raw) -> str:
    try:
        re.compile(text(raw))
    except (re.error, RecursionError, OverflowError) as error:
        raise GateError(f"{raw!r} is not a regular expression: {error}.") from None
    return text(raw)


def zone(raw: Raw) -> tzinfo:
    import zoneinfo

    given = text(raw).strip()
    try:
        return zoneinfo.ZoneInfo(given)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = {each.lower(): each for each in zoneinfo.available_timezones()}
    if given.lower() not in known:
        raise GateError(f"{given!r} is not a time zone. Name one like Europe/Paris or UTC.")
    return zoneinfo.ZoneInfo(known[given.lower()])


def whole(least: int, most: int = 1_000_000_000) -> Value:
    def read(raw: Raw) -> int:
        if not re.fullmatch(r"[+-]?\d{1,18}", word(raw)) or not least <= int(word(raw)) <= most:
            raise GateError(f"{raw!r} is not a whole number from {least:,} to {most:,}.")
        return int(word(raw))

    return Value(read, "N", {"type": ["integer", "string"], "minimum": least, "maximum": most})


def one_of(*choices: str) -> Value:
    def read(raw: Raw) -> str:
        chosen = word(raw).replace("_", "-")
        if chosen not in choices:
            raise GateError(f"{raw!r} is not one of {', '.join(choices)}.")
        return chosen

    return Value(read, "|".join(choices), {"enum": list(choices)})


def many(each: Value) -> Value:
    """A repeatable option. In YAML it is a list, or one item alone."""

    def read(raw: Raw) -> tuple[Any, ...]:
        return tuple(each.read(item) for item in (raw if isinstance(raw, list) else [raw]))

    return Value(read, each.metavar, {"anyOf": [each.schema, {"type": "array", "items": each.schema}]}, repeats=True)


def string(metavar: str, read: Callable[[Raw], Any] = text) -> Value:
    return Value(read, metavar, {"type": "string"})


FLAG = Value(flag, "", {"type": "boolean"})
DURATION = Value(duration, "DURATION", {"anyOf": [{"type": "string"}, {"const": 0}]})
NUMBER = Value(number, "N", {"type": ["number", "string"]})
DOLLARS = Value(dollars, "DOLLARS", {"type": ["number", "string"]})
# YAML tools read `probe: true` as a boolean. gate reads the text, so the schema allows it.
COMMAND = Value(text, "COMMAND", {"type": ["string", "boolean"]})
NAME = string("NAME", name)
REGEX = string("REGEX", regex)
ZONE = string("ZONE", zone)
