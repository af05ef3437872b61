"""Finds each separate failing test, compile error or lint finding, and gives it a name that is the same in each run."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.evidence.lines import Line, Role
from gate.evidence.rulebook import Pattern, book
from gate.evidence.stable import stable_message, stable_name

_LOOK_BELOW = 4
_CAN_NAME_A_FAILURE = (Role.STATEMENT, Role.RECOVERED, Role.TITLE, Role.VALUE, Role.CHATTER)

Groups = dict[str, str]


class Failure(NamedTuple):
    rule: Pattern
    id: str  # Empty where another line of the log names this failure better.
    message: str


def find_failures(lines: list[Line], project: Path | None) -> dict[int, Failure]:
    """The failures, by the index of the line that announces each."""
    matches = dict(_matches(lines))
    matched = {rule.name for rule, _ in matches.values()}
    name, message = cache(stable_name), cache(stable_message)
    failures = {}
    for index, (rule, groups) in matches.items():
        parts: defaultdict[str, str] = defaultdict(str)
        for key, text in groups.items():
            parts[key] = message(text, project) if key in ("message", "label") else name(text, project)
        named = " ".join(rule.id.format_map(parts).strip(": ").split()) or rule.name
        failures[index] = Failure(rule, "" if _is_outranked(rule, matched) else named, groups.get("message", ""))
    # Go fails a test along with its subtest. Two different flaky subtests must not share that name.
    parents = {each.id.rpartition("/")[0] for each in failures.values() if each.rule.name == "go-test"}
    return {index: each._replace(id="") if each.id in parents else each for index, each in failures.items()}


def _matches(lines: list[Line]) -> Iterator[tuple[int, tuple[Pattern, Groups]]]:
    """Each line that a rule matches, with that rule and what its patterns captured."""
    candidates = cache(lambda like: [rule for rule in book("failures") if rule.search(like)])
    # For each rule, the last line that it matched and the heading above that, so that no line is searched twice.
    headings: dict[str, tuple[int, Groups]] = {}
    for index, line in enumerate(lines):
        for rule in candidates(line.like) if line.role in _CAN_NAME_A_FAILURE else ():
            found, below = rule.search(line.body), _below(rule, lines, index)
            if found and below is not None:
                start, heading = headings.get(rule.name, (0, {}))
                heading = _above(rule, lines[start:index]) or heading
                headings[rule.name] = index, heading
                yield index, (rule, heading | below | found.groupdict(""))
                break


def _is_outranked(rule: Pattern, matched: set[str]) -> bool:
    return bool(matched - {rule.name} if "*" in rule.unless else matched.intersection(rule.unless))


def _below(rule: Pattern, lines: list[Line], index: int) -> Groups | None:
    if rule.below is None:
        return {}
    for line in lines[index + 1 : index + 1 + _LOOK_BELOW]:
        if line.role is Role.BLANK or rule.search(line.body):
            break
        if found := rule.below.search(line.body):
            return found.groupdict("")
    return None


def _above(rule: Pattern, lines: list[Line]) -> Groups:
    for line in reversed(lines):
        if rule.above and (found := rule.above.search(line.body)):
            return found.groupdict("")
    return {}
