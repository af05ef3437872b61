"""Redacts text that arrives in pieces, wherever the pieces happen to be cut."""

from collections.abc import Callable, Iterable, Iterator

_BATCH = 1 << 19
# A key block or a wrapped value spans lines, so each batch is read with this much of its neighbours.
_MARGIN = 1 << 13


def redacted(chunks: Iterable[str], redact: Callable[[str], str]) -> Iterator[str]:
    """Yield the text again, in whole lines. An empty chunk marks a pause: all finished lines go out then."""
    above = ""
    waiting: list[str] = []
    size = 0
    has_line = False
    for chunk in chunks:
        waiting.append(chunk)
        size += len(chunk)
        has_line = has_line or "\n" in chunk
        if not has_line or (chunk and size < _BATCH):
            continue
        text = "".join(waiting)
        end = text.rfind("\n") + 1
        cut = (text.rfind("\n", 0, max(0, end - _MARGIN)) + 1) if chunk else end
        if cut:
            yield _lines(redact(above + text[:end]), above.count("\n"), text.count("\n", cut))
            above = _last_lines(above + text[:cut])
        waiting, size, has_line = [text[cut:]], len(text) - cut, False if not cut else "\n" in text[cut:]
    if size:
        yield _lines(redact(above + "".join(waiting)), above.count("\n"), 0)


def _lines(text: str, skip_first: int, skip_last: int) -> str:
    text = text.split("\n", skip_first)[-1]
    return text.rsplit("\n", skip_last + 1)[0] + "\n" if skip_last else text


def _last_lines(text: str) -> str:
    return text if len(text) <= _MARGIN else text[text.index("\n", len(text) - _MARGIN) + 1 :]
