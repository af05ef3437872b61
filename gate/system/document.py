"""Reads documents that gate did not write, where any part may be missing or of the wrong type."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

_STRING = r'("(?>[^"\\]|\\.)*+")'


class Node:
    """A part of a JSON or TOML document. Asking for what is not there gives an empty answer, never an error."""

    def __init__(self, value: object = None) -> None:
        self.value = value

    def __getitem__(self, key: str) -> "Node":
        return Node(self.table.get(key))

    def __iter__(self) -> Iterator["Node"]:
        """The items of a list, or the values of a table."""
        return map(Node, self.value if isinstance(self.value, list) else self.table.values())

    def __contains__(self, key: str) -> bool:
        return key in self.table

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def table(self) -> dict[str, object]:
        return self.value if isinstance(self.value, dict) else {}

    def items(self) -> list[tuple[str, "Node"]]:
        return [(key, Node(value)) for key, value in self.table.items()]

    @property
    def text(self) -> str:
        # JSON can spell half a surrogate pair, which nothing downstream could store or print.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float | None:
        """A negative or endless number would corrupt a budget, so it is unknown."""
        if isinstance(self.value, int | float) and not isinstance(self.value, bool) and 0 <= self.value < 1e12:
            return float(self.value)
        return None

    def count(self, *keys: str) -> int:
        return sum(int(self[key].amount or 0) for key in keys)


def parse(text: str | bytes) -> Node:
    try:
        return Node(json.loads(text))
    except (ValueError, RecursionError):
        return Node()


def parse_settings(text: str) -> Node:
    """JSON with the comments and trailing commas that the agents' CLIs accept in their settings."""
    text = re.sub(rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/", r"\1", text)
    return parse(re.sub(rf"{_STRING}|,(?=\s*[]}}])", r"\1", text))


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
