"""The text that is being searched, and the spans that finders report in it.

`re` searches some thirty times faster for a pattern that starts with literal text. So every search here starts with a
literal, and its pattern is compiled only once that literal has been seen.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple, get_args

Kind = Literal["secret", "password", "token", "key", "cookie", "email", "card", "account", "id", "phone"]

PLACEHOLDER = rf"\[redacted:(?:{'|'.join(get_args(Kind))})-[0-9]{{1,9}}\]"
LOWER = "abcdefghijklmnopqrstuvwxyz"
UPPER = LOWER.upper()
DIGITS = "0123456789"
ALNUM = LOWER + UPPER + DIGITS
NAME_CHARACTERS = ALNUM + "_.-"


def table(kept: str, replacements: str) -> bytes:
    """A table for `bytes.translate`, under which every character that is not in `kept` becomes a space."""
    return bytes.maketrans(bytes(range(256)) + kept.encode(), b" " * 256 + replacements.encode())


SHAPES = bytes.maketrans(ALNUM.encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)
_ZEROS = bytes.maketrans(DIGITS.encode(), b"0" * 10)
_LETTERS = table(LOWER + UPPER, LOWER + UPPER)
_WORDS = table(NAME_CHARACTERS, LOWER + UPPER + "0" * 10 + "_.-")


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    # The secret that this stands for, where the span holds only a part or an encoding of it.
    source: str | None = None


class View(str):
    """A string with two short summaries of itself. Most searches are ruled out by looking at those alone."""

    words: str  # Its distinct words, with every digit as 0. For a log, this is a tenth of the size.
    letters: str  # Its distinct runs of letters: a fortieth of the size.

    def may_hold(self, literal: str) -> bool:
        word, letters = _summary(literal)
        return letters in self.letters and word in self.words

    def may_hold_among(self, literals: str) -> list[str]:
        """Of literals with spaces between them, those that pass `may_hold`. It is quicker than asking for each."""
        return [each for each, word, letters in _summaries(literals) if letters in self.letters and word in self.words]

    def scan(self, literal: str, rest: str = "") -> Iterator[re.Match[str]]:
        """Each match of `literal` followed by the pattern `rest`."""
        first = self.find(literal) if self.may_hold(literal) else -1
        return regex(re.escape(literal) + rest).finditer(self, first) if first >= 0 else iter(())


class Text:
    """A string as it is (`raw`), in lower case (`lower`), and with each letter as a or A and each digit as 0 (`shape`).

    An offset means the same place in all three.
    """

    def __init__(self, raw: str) -> None:
        self.ascii = raw.encode("ascii", "replace")
        # Most lines of a log differ from an earlier one only in their numbers.
        lines = b" ".join(set(self.ascii.translate(_ZEROS).split(b"\n")))
        words = _distinct(lines, _WORDS)
        letters = _distinct(words, _LETTERS)
        self.raw = _view(raw, words, letters)
        self.lower = _view(self.ascii.lower().decode(), words.lower(), letters.lower())
        self.shape = _view(self.ascii.translate(SHAPES).decode(), words.translate(SHAPES), letters.translate(SHAPES))

    def before(self, position: int, width: int) -> str:
        """Up to `width` characters of the line that leads to `position`, in lower case."""
        return self.lower[max(0, position - width) : position].rpartition("\n")[2]

    def line_end(self, position: int, width: int) -> int:
        """The end of the line, if it is within `width` characters, or else that far."""
        end = self.raw.find("\n", position, position + width)
        return end if end >= 0 else min(len(self.raw), position + width)


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined. Of two equal spans, the first names the kind."""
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


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


@cache
def regex(source: str) -> re.Pattern[str]:
    """Compiled on first use, because compiling every rule would take longer than a passing tick."""
    return re.compile(source, re.ASCII)


def _view(text: str, words: bytes, letters: bytes) -> View:
    view = View(text)
    view.words, view.letters = words.decode(), letters.decode()
    return view


def _distinct(data: bytes, kept: bytes) -> bytes:
    return b" ".join([b"", *set(data.translate(kept).split()), b""])


@lru_cache(maxsize=2048)
def _summary(literal: str) -> tuple[str, str]:
    return _longest(literal, _WORDS), _longest(literal, _LETTERS)


@cache
def _summaries(literals: str) -> list[tuple[str, str, str]]:
    return [(each, *_summary(each)) for each in literals.split()]


def _longest(literal: str, kept: bytes) -> str:
    """The longest run of a literal, with a space on each side where the literal shows that it ends."""
    runs = literal.encode("ascii", "replace").translate(kept).decode()
    run = max(runs.split(), key=len, default="")
    start = runs.index(run)
    return run and runs[max(0, start - 1) : start + len(run) + 1]
