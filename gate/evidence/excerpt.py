"""Cuts a log down to the lines that a repairer needs, and marks each cut."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby, islice, takewhile

from gate.evidence.causes import Log
from gate.evidence.line_scores import score_lines
from gate.evidence.lines import Role, clip
from gate.evidence.rulebook import sign
from gate.wording import size_of

_LINE_BYTES = 700  # A longer line is shortened, unless the log has so few lines that there is room.
_MARK_BYTES = 28  # Enough for the mark of a cut, and the ends of two lines.
_REPEATS = 5  # Of lines that differ only in their numbers and report no failure, this many are shown.
_SOURCE_HEAD, _SOURCE_TAIL = 2, 10  # The lines kept at each end of a listing of source.


def excerpt_of(text: str, max_bytes: int = 4000, line: str = "") -> str:
    """At most `max_bytes` of UTF-8 from any text that is already plain and redacted.

    To shorten a failure's excerpt again, give the `line` that decided its kind. A long line is found by its start.
    """
    log = Log(text)
    lines = list(enumerate(log.lines)) if line else []
    found = [i for i, each in lines if each.body == line] or [i for i, each in lines if line[:80] in each.text]
    return excerpt(log, max_bytes, min(found, default=None))


def excerpt(log: Log, max_bytes: int, decisive: int | None) -> str:
    """`decisive` is the index of a line to keep before all others."""
    if size_of(log.text) <= max_bytes:
        return log.text
    scores = score_lines(log, decisive)
    vital = [] if decisive is None else list(dict.fromkeys([decisive, *_own_message(log, decisive)]))
    others = sorted(scores.keys() - {*vital, *_middles_of_source(log)}, key=lambda index: (-scores[index], -index))
    # A line takes two bytes at least, so no more than these can fit.
    ranked = list(_without_repeated_noise(log, vital + others))[: max_bytes // 2 + 1]
    if not ranked:
        return ""
    width = min(max(_LINE_BYTES, max_bytes // len(ranked) - 40), max_bytes * 9 // 10)
    if len(vital) > 1:  # No vital line may push another out. Short lines stay whole, and long ones share the rest.
        sizes = sorted(size_of(log.lines[index].text) for index in vital)
        room = max_bytes - _MARK_BYTES * (len(vital) + 1)
        shares = ((room - sum(sizes[:whole])) // (len(vital) - whole) for whole in range(len(vital)))
        width = min(width, max(_MARK_BYTES, *shares))
    shown = cache(lambda index: _clip_bytes(log.lines[index].text.rstrip(), width))
    cut = cache(lambda start, end: _cut(log, start, end))

    def render(count: int) -> str:
        parts: list[str] = []
        done = 0
        for index in sorted(ranked[:count]):
            parts += [*cut(done, index), shown(index)]
            done = index + 1
        return "\n".join(parts + cut(done, len(log.lines)))

    count = bisect_right(range(1, len(ranked) + 1), max_bytes, key=lambda count: size_of(render(count)))
    return render(count) if count else _clip_bytes(log.lines[ranked[0]].text.strip(), max_bytes)


def _own_message(log: Log, decisive: int) -> Iterator[int]:
    """The lines in which the failure says in its own words what went wrong. No rule need know those words."""
    lines, report = log.lines, log.reports[decisive]
    later = [i for i in range(decisive + 1, len(lines)) if log.reports[i] == report and lines[i].role is not Role.BLANK]
    later = [i for i in later if not lines[i].text.startswith("[... ")]  # These are the marks of an earlier cut.
    is_title = report == decisive and not log.failures[report].message
    is_go = report >= 0 and log.failures[report].rule.name == "go-test"  # Go prints all that a test logged.
    if is_title or is_go:
        yield from list(takewhile(lambda i: lines[i].text[0].isspace(), later))[-1:]
    if is_title and later:
        yield log.messages.get(report, later[0])
    # The last error of a chain is the one that ended the test.
    chained = [i for i in later if sign("chained").search(lines[i].body)]
    if chained and lines[decisive].text[0] != "E":
        yield from islice((i for i in later if i > chained[-1] + 2 and not lines[i].text[0].isspace()), 1)


def _middles_of_source(log: Log) -> Iterator[int]:
    """The middle of each long listing of source. The failing line is at its end, and a repairer can read the file."""
    filled = (index for index, line in enumerate(log.lines) if line.role is not Role.BLANK)
    for role, indexes in groupby(filled, key=lambda index: log.lines[index].role):
        if role is Role.SOURCE:
            yield from list(indexes)[_SOURCE_HEAD:-_SOURCE_TAIL]


def _without_repeated_noise(log: Log, ranked: list[int]) -> Iterator[int]:
    """Such lines are left out even where there is room for them."""
    copies = Counter(line.like for line in log.lines)
    shown: Counter[str] = Counter()
    for index in ranked:
        line = log.lines[index]
        shown[line.like] += 1
        is_noise = copies[line.like] > 10 * _REPEATS and index not in log.failures and line.role is not Role.PLACE
        if shown[line.like] <= _REPEATS or not is_noise:
            yield index


def _cut(log: Log, start: int, end: int) -> list[str]:
    """A mark for these lines, or the lines themselves where they take no more room than it."""
    count = end - start
    if start > 0 and all(log.lines[index].like == log.lines[start - 1].like for index in range(start, end)):
        mark = f"[... {count:,} more like this]"
    else:
        mark = f"[... {count:,} {'line' if count == 1 else 'lines'} cut]"
    texts = [line.text.rstrip() for line in log.lines[start : min(end, start + len(mark) + 2)]]
    return texts if size_of("\n".join(texts)) <= len(mark) else [mark]


def _clip_bytes(text: str, max_bytes: int) -> str:
    width = max_bytes
    while width > 0 and (size := size_of(clip(text, width))) > max_bytes:
        width = min(width - 1, width * max_bytes // size)
    return clip(text, width) if width > 0 else ""
