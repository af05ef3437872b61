"""Runs every finder that needs nothing but the text."""

from bisect import bisect_right

from gate.evidence.redact import armour, commands, pairs, personal, urls, words
from gate.evidence.redact.text import Span, Text


def find(text: Text) -> list[Span]:
    """Where two finders report the same span, the earlier one names its kind."""
    private, public = armour.find(text)
    spans = [*private, *urls.find(text), *commands.find(text), *pairs.find(text), *personal.find(text)]
    public.sort()
    for span in words.find(text, holds_secret):
        # The lines of a certificate are random, and public.
        index = bisect_right(public, span.start, key=lambda line: line.start)
        if not index or public[index - 1].end <= span.start:
            spans.append(span)
    return spans


def holds_secret(raw: str) -> bool:
    return bool(find(Text(raw)))
