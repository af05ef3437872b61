"""The text under search, and the spans that finders report in it.

`re` skips to a pattern's literal start at over a gigabyte a second, and crawls at a fiftieth of that when
there is none. So every search here starts with a literal, on a view of the text in which one exists.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple, get_args

Kind = Literal["secret", "password", "token", "key", "cookie", "email", "card", "account", "id", "phone"]

PLACEHOLDER = rf"\[redacted:(?:{'|'.join(get_args(Kind))})-[0-9]{{1,9}}\]"
LOWER = "abcdefghijklmnopqrstuvwxyz"
UPPER = LOWER.upper()
DIGITS = "0123456789"
ALNUM = LOWER + UPPER + DIGITS

_SHAPES = bytes.maketrans(ALNUM.encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    # The secret that this stands for, where the span holds only a part or an encoding of it.
    source: str | None = None


class Text:
    """A string with views of it that have the same offsets."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.ascii = raw.encode("ascii", "replace")
        self.lower = self.ascii.lower().decode()

    @cached_property
    def shape(self) -> str:
        """Each letter as `a` or `A`, and each digit as `0`."""
        return self.ascii.translate(_SHAPES).decode()

    def mask(self, alphabet: str) -> bytes:
        """Each character as `x` if it is in the alphabet, and as a space if not."""
        return self.ascii.translate(_mask_table(alphabet))

    def before(self, position: int, width: int) -> str:
        """Up to `width` characters of the line that leads to `position`, in lower case."""
        return self.lower[max(0, position - width) : position].rpartition("\n")[2]

    def line_end(self, position: int, width: int) -> int:
        """The end of the line, if it is within `width` characters, or else that far."""
        end = self.raw.find("\n", position, position + width)
        return end if end >= 0 else min(len(self.raw), position + width)


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one. Of two equal spans, the first names the kind."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        last = result[-1] if result else None
        if last is None or span.start >= last.end:
            result.append(span)
        elif span.end > last.end:
            result[-1] = Span(last.start, span.end, last.kind)
        elif span.source and not last.source and span[:2] == last[:2]:
            result[-1] = last._replace(source=span.source)
    return result


@cache
def regex(source: str) -> re.Pattern[str]:
    """Compiled on first use, because compiling every rule would take longer than a passing tick."""
    return re.compile(source, re.ASCII)


def scan(view: str, literal: str, rest: str = "") -> Iterator[re.Match[str]]:
    """Each match of `literal` followed by the pattern `rest`."""
    first = view.find(literal)
    return regex(re.escape(literal) + rest).finditer(view, first) if first >= 0 else iter(())


@cache
def _mask_table(alphabet: str) -> bytes:
    table = bytearray(b" " * 256)
    for byte in alphabet.encode():
        table[byte] = ord("x")
    return bytes(table)
