"""Splits a log into lines, and says what each is: quoted source, a stack frame, chatter or a real statement."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache

from gate.evidence.rulebook import Pattern, book, first_match, sign

# Rules see this many characters of a line, which bounds the time that any of them can take.
WIDTH = 600
_MANY_LINES, _MANY_COPIES = 30_000, 500

_Forms = tuple[str, str, str]  # The text, body and like of a `Line`.


class Role(StrEnum):
    BLANK = "blank"
    PASSED = "passed"  # A test that passed or was skipped.
    TITLE = "title"  # Names a test or a step, and says nothing of its result.
    LIBRARY = "library"  # A stack frame outside the project.
    PLACE = "place"  # Any other stack frame, or a file and line.
    SOURCE = "source"  # Quoted code.
    VALUE = "value"  # One side of a comparison.
    CHATTER = "chatter"  # A warning, or a log record below the level of an error.
    RECOVERED = "recovered"  # Says that the program got past its trouble.
    LOGGED = "logged"  # What the program under test printed on its way.
    STATEMENT = "statement"  # Anything else: the tool's own words.


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    body: str  # Without indentation and the prefix of a task runner, and no longer than WIDTH.
    like: str  # The body of the first line that differs from this one only in numbers that no rule reads.
    role: Role


def read(text: str) -> list[Line]:
    text = text.rstrip()
    parsed = list(_thinned(_parsed(text), text.count("\n") + 1))
    roles = _roles([like for _, _, like in parsed])
    return [Line(*forms, role) for forms, role in zip(parsed, roles, strict=True)]


def clip(text: str, width: int) -> str:
    """At most `width` characters of a line: its ends, or else the error in its middle."""
    if len(text) <= width:
        return text
    room = max(width - 14, 0)
    head = room * 2 // 3
    found = sign("focus").search(text)
    if found and head - 20 < found.start() < len(text) - (room - head) and room > 60:
        start = max(found.start() - 20, 0)
        return f"[...] {text[start : start + room]} [...]"
    return f"{text[:head]} [...] {text[len(text) - (room - head) :]}"[:width]


def _parsed(text: str) -> Iterator[_Forms]:
    number = re.compile(r"\b(?!(?:[09]|137|[45]\d\d)\b)[a-f]{0,8}\d[\da-f]*\b|(?<=[a-z_])\d{3,}")
    firsts: dict[str, str] = {}

    @lru_cache(maxsize=1000)
    def parse(line: str) -> _Forms:
        prefix = sign("prefix").search(line)
        body = clip(line[prefix.end() if prefix else 0 :].rstrip(), WIDTH)
        return line, body, firsts.setdefault(number.sub("1", body), body)

    return (parse(found[0]) for found in re.finditer(r"(?m)^.*", text))


def _thinned(lines: Iterator[_Forms], total: int) -> Iterator[_Forms]:
    """Of a very long log, leaves out the further copies of a line that has come up very often."""
    if total <= _MANY_LINES:
        yield from lines
        return
    seen: Counter[str] = Counter()
    held: list[_Forms] = []
    dropped = 0
    for index, line in enumerate(lines):
        seen[line[2]] += 1
        if seen[line[2]] > _MANY_COPIES and index < total - _MANY_COPIES:
            dropped += 1
            held = [line]
            continue
        yield from held if dropped < 2 else [(f"[... {dropped:,} repeated lines cut]", "", "")]
        held, dropped = [], 0
        yield line


def _roles(bodies: list[str]) -> Iterator[Role]:
    @cache
    def alone(body: str) -> tuple[Role, Pattern | None]:
        rule = first_match(book("lines"), body)
        role = Role(rule.role) if rule else Role.STATEMENT
        return role if body else Role.BLANK, first_match(book("regions"), body)

    region, start = None, 0
    for index, body in enumerate(bodies):
        role, opened = alone(body)
        if region and (opened is region or _ends(region, body, index - start)):
            region = None
        if region is None:
            region, start = opened, index
        elif role in (Role.STATEMENT, Role.RECOVERED, Role.PASSED) and not _spares(region, body):
            role = Role(region.role)
        yield role


def _ends(region: Pattern, body: str, length: int) -> bool:
    return bool(region.until and region.until.search(body)) or length > (region.lines or length)


def _spares(region: Pattern, body: str) -> bool:
    return bool(region.sparing and region.sparing.search(body))
