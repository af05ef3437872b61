"""Finds each separate failing test, compile error or lint finding, and gives it a name that lasts."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gate.evidence.lines import Line, Role
from gate.evidence.rulebook import Pattern, book
from gate.evidence.stable import stable_message, stable_name

_LOOK_BELOW = 4
_CAN_NAME_A_FAILURE = (Role.STATEMENT, Role.RECOVERED, Role.TITLE, Role.VALUE, Role.CHATTER)


@dataclass(frozen=True)
class Failure:
    rule: Pattern
    id: str  # Empty where another line of the log names this failure better.
    message: str


def find_failures(lines: list[Line], project: Path | None = None) -> dict[int, Failure]:
    """The failures, by the index of the line that announces each."""
    candidates = cache(lambda like: [rule for rule in book("failures") if rule.search(like)])
    headings = _Headings(lines)
    hits: dict[int, tuple[Pattern, dict[str, str]]] = {}
    for index, line in enumerate(lines):
        for rule in candidates(line.like) if line.role in _CAN_NAME_A_FAILURE else ():
            found, below = rule.search(line.body), _below(rule, lines, index)
            if found and below is not None:
                hits[index] = rule, headings.above(rule, index) | below | found.groupdict("")
                break
    matched = {rule.name for rule, _ in hits.values()}
    outranked = {rule.name for rule in book("failures") if _is_outranked(rule, matched)}
    name, message = cache(stable_name), cache(stable_message)

    def failure(rule: Pattern, groups: dict[str, str]) -> Failure:
        stable = {
            key: (message if key in ("message", "label") else name)(text, project) for key, text in groups.items()
        }
        named = " ".join(rule.id.format_map(defaultdict(str, stable)).strip(": ").split()) or rule.name
        return Failure(rule, "" if rule.name in outranked else named, groups.get("message", ""))

    failures = {index: failure(*hit) for index, hit in hits.items()}
    # Go fails a test along with its subtest. Two different flaky subtests must not share that name.
    parents = {each.id.rpartition("/")[0] for each in failures.values() if each.rule.name == "go-test"}
    return {index: replace(each, id="") if each.id in parents else each for index, each in failures.items()}


def _is_outranked(rule: Pattern, matched: set[str]) -> bool:
    return bool(matched - {rule.name} if "*" in rule.unless else matched.intersection(rule.unless))


def _below(rule: Pattern, lines: list[Line], index: int) -> dict[str, str] | None:
    if rule.below is None:
        return {}
    for line in lines[index + 1 : index + 1 + _LOOK_BELOW]:
        if line.role is Role.BLANK or rule.search(line.body):
            break
        if found := rule.below.search(line.body):
            return found.groupdict("")
    return None


class _Headings:
    """The nearest line above that a rule asks for. No line is read twice for one rule."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self._last: dict[Pattern, tuple[int, dict[str, str]]] = {}

    def above(self, rule: Pattern, index: int) -> dict[str, str]:
        if rule.above is None:
            return {}
        start, groups = self._last.get(rule, (0, {}))
        for line in reversed(self._lines[start:index]):
            if found := rule.above.search(line.body):
                groups = found.groupdict("")
                break
        self._last[rule] = index, groups
        return groups
