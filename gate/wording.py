"""How durations, counts and lists are put in the sentences that every package writes."""

import time
from collections.abc import Iterable

MINUTE, HOUR, DAY = 60, 3600, 86400


def spoken(seconds: float) -> str:
    """A duration in its two largest units, such as `1h30m`."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    left = round(seconds)
    parts: list[str] = []
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1)):
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return "".join(parts[:2])


def moment(seconds: float) -> str:
    """Local time with the day and the zone, for a text that may be read later and elsewhere."""
    return time.strftime("%b %d %H:%M:%S %Z", time.localtime(seconds))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Iterable[str], most: int = 10) -> str:
    """Such as `a, b and c`. Past `most` items, the rest are only counted: `a, b and 7 more`."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def sentences(*parts: str | None) -> str:
    """Joins those of the sentences that are not empty."""
    return " ".join(filter(None, parts))


def one_line(text: str, width: int = 400) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[:width]}..."


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests what was meant, or lists the choices."""
    import difflib

    choices = sorted(known)
    swapped = [each for each in choices if sorted(each) == sorted(word)]  # difflib takes `stauts` for `stats`.
    if close := swapped or difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices[:50])}."


def size_of(text: str) -> int:
    """In bytes."""
    return len(text.encode(errors="replace"))
