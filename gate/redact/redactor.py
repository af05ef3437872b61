"""Replaces each secret with its placeholder. `known` finds secrets by their value, and `rules` by how they appear."""

import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from gate.redact import known, value_shapes
from gate.redact.clean import plain
from gate.redact.text import PLACEHOLDER, Kind, Span, Text, merged, regex

# Taking a secret out can reveal another that it touched. Only text built for the purpose needs a third pass.
_PASSES = 6
# In a text of this size, the second pass first reads only what is near each placeholder. That nearly halves the time.
_LARGE = 1 << 16
_NEAR = 200
# A secret that was found by its name is looked for again where nothing marks it. This many are remembered.
_REMEMBERED = 24
_CREDENTIALS = ("password", "secret", "token", "cookie")


class Redactor:
    """Call it with text. It may be shared by threads, and a secret keeps its placeholder across calls.

    `values` are known to be secret, and are found where nothing marks them. The result is plain (see
    `clean.plain`), has as many lines as the text, and is not changed by being redacted again.
    """

    def __init__(self, *values: str) -> None:
        self._values = values
        self._lock = threading.Lock()
        self._placeholders: dict[str, str] = {}
        self._taken: set[str] = set()
        self._number = 0
        self._recent: list[str] = []

    def __call__(self, text: str) -> str:
        text = plain(text)
        with self._lock:
            spans = self._find(text)
            for _ in range(_PASSES):
                if not spans:
                    break
                text, near_changes = self._replace(text, spans)
                is_done = len(text) > _LARGE and not self._find(near_changes)
                spans = [] if is_done else self._find(text)
        return text

    def again(self, text: str) -> str:
        """For a text that has been redacted before, in which only a value learnt since can still be found."""
        return self(text) if self._values and any(self._known.find(Text(text))) else text

    def learn(self, values: Iterable[str]) -> None:
        """Adds secret values to look for."""
        with self._lock:
            if (more := tuple(dict.fromkeys((*self._values, *values)))) != self._values:
                self._values = more
                self.__dict__.pop("_known", None)

    @cached_property
    def _known(self) -> known.Known:
        return known.Known(part for value in self._values for part in _secrets_of(plain(value).strip()))

    def _find(self, raw: str) -> list[Span]:
        from gate.redact import rules  # A command that redacts nothing need not load the finders.

        text = Text(raw)
        spans = rules.find(text)
        self._remember(raw[start:end] for start, end, kind, _ in spans if kind in _CREDENTIALS)
        spans += self._known.find(text)
        for secret in self._recent:
            spans += known.whole(text, secret)
        if not spans and "[redacted:" not in raw:
            return []
        existing = list(regex(PLACEHOLDER).finditer(raw))
        self._taken.update(found[0] for found in existing)
        return list(_outside(merged(spans), [found.span() for found in existing]))

    def _remember(self, secrets: Iterable[str]) -> None:
        fresh: list[str] = []
        for secret in secrets:
            if len(fresh) == _REMEMBERED:
                break
            is_new = secret not in fresh and secret not in self._recent and "[redacted:" not in secret
            if len(secret) >= 8 and is_new and not value_shapes.is_wordy(secret):
                fresh.append(secret)
        self._recent = (fresh + self._recent)[:_REMEMBERED]

    def _replace(self, raw: str, spans: list[Span]) -> tuple[str, str]:
        """The text with placeholders put in, and a short version of it that holds only what is near them."""
        pieces: list[str] = []
        done = 0
        for start, end, kind, source in spans:
            secret = raw[start:end]
            placeholder = self._placeholder(source or secret, kind)
            if "\n" in secret:
                placeholder = "\n".join(line and placeholder for line in secret.split("\n"))
            pieces += (raw[done:start], placeholder)
            done = end
        pieces.append(raw[done:])
        return "".join(pieces), "".join(_without_middle(piece) for piece in pieces)

    def _placeholder(self, secret: str, kind: Kind) -> str:
        while secret not in self._placeholders:
            self._number += 1
            if (placeholder := f"[redacted:{kind}-{self._number}]") not in self._taken:
                self._placeholders[secret] = placeholder
        return self._placeholders[secret]


def _secrets_of(value: str) -> list[str]:
    """What to look for, given a secret variable's value: its secret parts, or else the whole and each line."""
    from gate.redact.variables import secret_parts

    if parts := secret_parts(value):
        return [value[part.start : part.end] for part in parts]
    return [value, *(line.strip() for line in value.split("\n") if len(line.strip()) >= 8)]


def _outside(spans: list[Span], placeholders: list[tuple[int, int]]) -> Iterator[Span]:
    """The parts of the spans that are not already placeholders."""
    for span in spans:
        index = bisect_right(placeholders, span.start, key=lambda place: place[1])
        while index < len(placeholders) and placeholders[index][0] < span.end:
            start, end = placeholders[index]
            if start > span.start:
                yield span._replace(end=start)
            span, index = span._replace(start=end), index + 1
        if span.start < span.end:
            yield span


def _without_middle(piece: str) -> str:
    """The two ends of the text between two placeholders. Only there can a replacement have revealed a secret."""
    if len(piece) <= 2 * _NEAR:
        return piece
    return piece[:_NEAR].rpartition(" ")[0] + "\n\n" + piece[-_NEAR:].partition(" ")[2]
