"""Chooses the lines of a log that a repairer needs.

Each line that reports a failure warms the lines round it, and the warmest lines that fit are kept, in their order.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from gate.evidence.causes import Log
from gate.evidence.lines import Role, clip
from gate.evidence.rulebook import sign

P = dict(decisive=20, failure=9, cause=9, verdict=6, complaint=3, end=4, logged=0.5, after=0.94, before=0.85, share=0.7, early=0.5, repeat=0.5, same=1.0, width=400, passed=0.2, chatter=0.5, library=0.1, place=1.3, stop=0.5, later=0.1, long=200, reach=150)


def excerpt_of(text: str, max_bytes: int = 4000) -> str:
    """At most `max_bytes` of UTF-8 from any text that is already plain and redacted."""
    return excerpt(Log(text), max_bytes)


def excerpt(log: Log, max_bytes: int, decisive: int | None = None) -> str:
    """`decisive` is the index of a line to keep before all others."""
    if _size(log.text) <= max_bytes:
        return log.text
    worth = _worth(log, decisive)
    ranked = sorted(worth, key=lambda index: (-worth[index], -index))[: max_bytes // 2 + 1]
    width = min(max(int(P["width"]), max_bytes // max(len(worth), 1) - 40), max_bytes // 2)
    shown = cache(lambda index: _fitted(log.lines[index].text.rstrip(), width))

    def render(count: int) -> str:
        return "\n".join(_with_cuts(log, {index: shown(index) for index in sorted(ranked[:count])}))

    count = bisect_right(range(1, len(ranked) + 1), max_bytes, key=lambda count: _size(render(count)))
    if count == 0 and ranked:
        return _fitted(log.lines[ranked[0]].text.strip(), max_bytes)
    return render(count) if ranked else ""


def _worth(log: Log, decisive: int | None) -> dict[int, float]:
    indexes = [index for index, line in enumerate(log.lines) if line.role is not Role.BLANK]
    novelty = list(_novelty(log, indexes))
    heat = [own * new for own, new in zip(_heat(log, indexes, decisive), novelty, strict=True)]
    roles = [log.lines[index].role for index in indexes]
    after = _spread(zip(heat, roles, strict=True), P["after"])
    before = reversed(list(_spread(zip(reversed(heat), reversed(roles), strict=True), P["before"])))
    factor = {Role.PASSED: P["passed"], Role.CHATTER: P["chatter"], Role.LIBRARY: P["library"], Role.PLACE: P["place"], Role.LOGGED: P["chatter"]}
    worth = {}
    for index, own, new, role, *warmth in zip(indexes, heat, novelty, roles, after, before, strict=True):
        worth[index] = max(own, max(warmth) * P["share"] * factor.get(role, 1) * new**P.get("ctx",0.5)) / max(1, len(log.lines[index].body) / P["long"]) ** 0.5
    if decisive in worth:
        worth[decisive] = P["decisive"]
    return worth


def _heat(log: Log, indexes: list[int], decisive: int | None) -> Iterator[float]:
    is_verdict = cache(sign("verdict").search)
    seen = 0
    for index in indexes:
        line = log.lines[index]
        if index in log.failures or index in log.causes or index == decisive:
            seen += index in log.failures
            heat = (P["failure"] if index in log.failures else P["cause"]) * (1 + P["later"] * 3 / (seen + 2))
        elif index in log.complaints:
            heat = P["verdict"] if is_verdict(line.like) else P["complaint"]
        else:
            heat = 0
        heat *= P["logged"] if line.role is Role.LOGGED else 1
        heat *= P["early"] + (1 - P["early"]) * P["reach"] / (P["reach"] + len(log.lines) - index)
        yield max(heat, P["end"]) if index == indexes[-1] else heat


def _novelty(log: Log, indexes: list[int]) -> Iterator[float]:
    """Less for each line that has been seen before, word for word or but for its numbers."""
    alike: Counter[str] = Counter()
    same: Counter[str] = Counter()
    for index in indexes:
        line = log.lines[index]
        yield 1 / (1 + P["repeat"] * alike[line.like] / 5 + P["same"] * same[line.body] / 5)
        alike[line.like] += 1
        same[line.body] += 1


def _spread(lines: Iterable[tuple[float, Role]], decay: float) -> Iterator[float]:
    warmth = 0.0
    for heat, role in lines:
        # A deep stack does not put the project's frame further from its error. A passed test ends a report.
        warmth = max(heat, warmth * {Role.LIBRARY: 0.995, Role.PASSED: P["stop"]}.get(role, decay))
        yield warmth


def _with_cuts(log: Log, kept: dict[int, str]) -> Iterator[str]:
    start = 0
    for index in (*kept, len(log.lines)):
        yield from _cut(log, start, index)
        if index in kept:
            yield kept[index]
        start = index + 1


def _cut(log: Log, start: int, end: int) -> list[str]:
    """A mark for these lines, or the lines themselves where they are no longer than it."""
    if start == end:
        return []
    count = end - start
    repeats = start > 0 and all(log.lines[index].like == log.lines[start - 1].like for index in range(start, end))
    mark = f"[... {count:,} more like this]" if repeats else f"[... {count:,} line{'s' * (count > 1)} cut]"
    texts = [line.text.rstrip() for line in log.lines[start : min(end, start + len(mark) + 2)]]
    return texts if _size("\n".join(texts)) <= len(mark) else [mark]


def _fitted(text: str, max_bytes: int) -> str:
    width = max_bytes
    while width > 0 and _size(short := clip(text, width)) > max_bytes:
        width = min(width - 1, width * max_bytes // _size(short))
    return clip(text, width) if width > 0 else ""


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
