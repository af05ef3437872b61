"""How much each line of a log is worth to a repairer.

A line that reports a failure has heat, and warms the lines round it. The weights were fitted to real logs.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from gate.evidence.causes import Log
from gate.evidence.lines import Line, Role
from gate.evidence.rulebook import Pattern, sign

_FAILURE, _CERTAIN_CAUSE, _CAUSE, _FATAL_WARNING, _VERDICT, _COMPLAINT = 30, 9, 7, 5, 4, 2.5
_ENDING, _CLEAN_UP, _ANY_LINE = 9, 1.5, 0.3
_DECISIVE_REPORT = 5  # One whole report is of more use than the titles of many.

# The share of warmth that passes to the next line: after an error, before one, and before the end of a step.
_AFTER, _BEFORE, _LEAD_UP = 0.94, 0.85, 0.96
# A deep stack puts the project's frame no further from its error, and the next test ends a report.
_PASSES_ON = {Role.LIBRARY: 0.995, Role.SOURCE: 0.98, Role.PASSED: 0.5, Role.TITLE: 0.5}
_TAKES_UP = {
    **dict.fromkeys((Role.PLACE, Role.VALUE), 1.3),
    **dict.fromkeys((Role.CHATTER, Role.LOGGED), 0.5),
    **dict.fromkeys((Role.PASSED, Role.TITLE, Role.LIBRARY), 0.15),
}
_NEAR_THE_END = 150  # Lines.
_LONG_LINE = 125  # Characters.


@dataclass(frozen=True, slots=True)
class _Rated:
    index: int
    line: Line
    novelty: float
    heat: float
    ending: float


def worth_of_lines(log: Log, decisive: int | None) -> dict[int, float]:
    """By index, for all but the blank lines. `decisive` is the line that decided the failure's kind."""
    rated = list(_rate(log, decisive))
    after = _spread(((each.heat, each) for each in rated), _AFTER)
    before = _spread(((each.heat * 0.6, each) for each in reversed(rated)), _BEFORE)[::-1]
    lead_up = _spread(((each.ending, each) for each in reversed(rated)), _LEAD_UP)[::-1]
    worth: dict[int, float] = {}
    depth = 0
    for each, *warmth in zip(rated, after, before, lead_up, strict=True):
        role = each.line.role
        depth = depth + (role is Role.PLACE) if role in (Role.PLACE, Role.LIBRARY) else 0
        as_context = max(*warmth, _ANY_LINE * each.novelty) * _TAKES_UP.get(role, 1) * each.novelty**0.4
        value = max(each.heat, as_context / (1 + 0.2 * max(depth - 2, 0))) + 0.1 * warmth[-1]
        worth[each.index] = value / max(len(each.line.body) / _LONG_LINE, 1) ** 0.5
    if decisive is not None:
        worth[decisive] = float("inf")
    return worth


def _rate(log: Log, decisive: int | None) -> Iterator[_Rated]:
    decisive_report = -1 if decisive is None else log.reports[decisive]
    place_in_turn = _turns(log)
    is_ending = cache(sign("ending").search)
    has_ended = False
    for (index, novelty), heat in zip(_novelty(log), _own_heat(log), strict=True):
        line, report = log.lines[index], log.reports[index]
        weight = novelty * (1 + _NEAR_THE_END / (_NEAR_THE_END + len(log.lines) - index)) / 2
        weight *= _DECISIVE_REPORT if report == decisive_report >= 0 else 1
        if index == len(log.lines) - 1 and index not in log.failures:
            yield _Rated(index, line, novelty, heat, _CLEAN_UP if has_ended else _ENDING)
        elif line.role is Role.STATEMENT and index not in log.failures and is_ending(line.like):
            has_ended = True
            yield _Rated(index, line, novelty, 0, _ENDING * weight)
        else:
            weight *= 0.4 + 0.6 / (1 + 0.3 * place_in_turn.get(report, 0))
            yield _Rated(index, line, novelty, heat * weight * (0.5 if line.role is Role.LOGGED else 1), 0)


def _own_heat(log: Log) -> Iterator[float]:
    is_verdict = cache(sign("verdict").search)
    warnings_are_fatal = any(sign("fatal-warnings").search(line.body) for line in log.lines[-300:])
    for index, line in enumerate(log.lines):
        if line.role is Role.BLANK:
            continue
        if index in log.failures:
            yield _FAILURE
        elif index in log.causes:
            yield _CERTAIN_CAUSE if log.causes[index].certain else _CAUSE
        elif index in log.complaints:
            yield _VERDICT if is_verdict(line.like) else _COMPLAINT
        elif warnings_are_fatal and line.role is Role.CHATTER and "warning" in line.like.lower():
            yield _FATAL_WARNING
        else:
            yield 0


def _turns(log: Log) -> dict[int, int]:
    """For each failure, how many came before it in the same form. Later ones are often the same fault again."""
    counts: Counter[Pattern] = Counter()
    turns = {}
    for index, failure in log.failures.items():
        turns[index] = counts[failure.rule]
        counts[failure.rule] += 1
    return turns


def _novelty(log: Log) -> Iterator[tuple[int, float]]:
    """Less for a line that was seen before: word for word, but for its numbers, or but for its names."""
    plain_word = re.compile(r"(?<![\w/.:-])[A-Za-z]+(?=[:,]?(?: |$))")
    wording = cache(lambda like: " ".join(plain_word.findall(like)) or like)
    same: Counter[str] = Counter()
    alike: Counter[str] = Counter()
    worded: Counter[str] = Counter()
    for index, line in enumerate(log.lines):
        if line.role is not Role.BLANK:
            words = wording(line.like)
            yield index, 1 / (1 + same[line.body] / 5 + alike[line.like] / 10 + min(worded[words] / 20, 1))
            same[line.body] += 1
            alike[line.like] += 1
            worded[words] += 1


def _spread(sources: Iterable[tuple[float, _Rated]], share: float) -> list[float]:
    warmth = [0.0]
    for heat, each in sources:
        warmth.append(max(heat, warmth[-1] * _PASSES_ON.get(each.line.role, share)))
    return warmth[1:]
