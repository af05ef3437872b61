"""Finds the values under a sensitive column in CSV, a database client's table or an SQL INSERT."""

from collections.abc import Iterator

from gate.evidence.redact import values
from gate.evidence.redact.names import Label
from gate.evidence.redact.text import Span, Text, regex

_WIDEST_ROW = 2000
_DELIMITERS = ("|", "│", ",", "\t")


def column(text: Text, start: int, end: int, name: str, label: Label) -> Iterator[Span]:
    """The secrets below the name from `start` to `end`, if it is the heading of a column."""
    raw = text.raw
    after = raw[end : end + 40].lstrip(' "`')[:1]
    if label.strength == "hint" or not (after in _DELIMITERS or after in ("\n", ")")):
        return
    left = text.before(start, 400)
    if "insert into" in left:
        yield from _inserted(text, end, left.rpartition("(")[2].count(","), name, label)
        return
    line_end = text.line_end(end, 400)
    header = raw[start - len(left) : line_end]
    delimiter = next((each for each in _DELIMITERS if each in header), None)
    if delimiter and regex(r"(?:[ \"|│,\t]++|[A-Za-z_][\w-]*+)++").fullmatch(header):
        index = header.count(delimiter, 0, len(left))
        yield from _rows(text, line_end, header, delimiter, index, name, label)


def _rows(
    text: Text, end: int, header: str, delimiter: str, index: int, name: str, label: Label
) -> Iterator[Span]:
    cell = rf"\"[^\"\n]*+\"|[^\s{delimiter}]++(?: [^\s{delimiter}]++)*+"
    while text.raw[end : end + 1] == "\n":
        start, end = end + 1, text.line_end(end + 1, _WIDEST_ROW)
        row = text.raw[start:end]
        if row and not row.strip("-+=| ─━┼╇├┤┡┩│"):
            continue
        cells = regex(rf"(?:^|(?<=[{delimiter}]))(?:\"[^\"]*+\"|[^{delimiter}])*+").finditer(row)
        spans = [each.span() for each in cells]
        # A row that names the column again is a header, and its own search goes on from there.
        if len(spans) != header.count(delimiter) + 1 or regex(rf"(?:^|[^\w@.-]){name}(?![\w@.-])").search(
            row
        ):
            return
        content = row[slice(*spans[index])]
        yield from values.secrets_at(text, start + spans[index][1] - len(content.lstrip()), name, label, cell)


def _inserted(text: Text, end: int, index: int, name: str, label: Label) -> Iterator[Span]:
    item = r"\s*+(?:'(?:[^'\n]|'')*+'|\"[^\"\n]*+\"|\w*+\([^()\n]{0,200}\)|[^,()'\"\n]++)\s*+"
    row = regex(r"(?i)[^()]{0,400}\)\s*+values\s*+\(").match(text.raw, end)
    while row:
        position = row.end()
        if skipped := regex(rf"(?:{item},){{{index}}}\s*+").match(text.raw, position, position + _WIDEST_ROW):
            yield from values.secrets_at(text, skipped.end(), name, label, r"\d++")
        row = regex(rf"(?:{item},)*+{item}\),\s*+\(").match(text.raw, position, position + _WIDEST_ROW)
