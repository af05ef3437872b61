"""Results in the form that the docs hold them."""

from collections.abc import Iterable, Sequence


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join((f"| {' | '.join(titles)} |", "|---" * len(titles) + "|", *lines))
