"""The words and colours that the command line, the board and the page share."""

import time

Lines = list[tuple[str, str]]  # Paragraphs, each after its label. One with no label is verbatim text.
Sections = list[tuple[str, Lines]]  # Each heading, with its paragraphs.

NO_TICK_YET = "It has not finished a tick yet."
COLOURS = {
    "green": ("healthy", "passed", "verified", "applied", "success", "on"),
    "yellow": (
        *("flaky", "remedied", "blind", "interrupted", "outside hours"),
        *("patch-waiting", "suspect", "suspect-patch", "stale", "stale-patch"),
    ),
    "cyan": ("repairing", "running"),
    "red": ("failing", "failed", "needs-person", "overdue", "broken", "off"),
}
DIFF = {"file": "bold", "header": "dim", "hunk": "cyan", "added": "green", "removed": "red"}


def colour_of(word: str) -> str:
    return next((colour for colour, words in COLOURS.items() if word in words), "")


def when(seconds: float) -> str:
    """Local time, with the date only if it is not today."""
    local = time.localtime(seconds)
    return time.strftime("%H:%M:%S" if local[:3] == time.localtime()[:3] else "%b %d %H:%M", local)


def cost(dollars: float | None, tokens: int | None) -> str:
    money = "unknown" if dollars is None else f"${dollars:.2f}"
    return f"{money}, {tokens:,} tokens" if tokens else money


def filled(*lines: tuple[str, str | None]) -> Lines:
    """Those of the paragraphs that have any text."""
    return [(label, text) for label, text in lines if text]
