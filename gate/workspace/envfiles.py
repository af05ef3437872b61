"""Reads the secrets in a `.env` file, and writes it again without."""

import io
import json
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gate.redact import PLACEHOLDER, Redactor, value_shapes
from gate.redact.names import label_of
from gate.redact.variables import is_secret, secret_parts

# A setting that dotenv passes over: commented out, quoted wrongly, or in another dialect.
_LOOSE_SETTING = r"(\s*[#\s]*(?:export\s+|set\s+|declare -x\s+)?([A-Za-z_][\w.-]*)\s*[=:][ \t]*)(\S.*?)(\s*)"
# Node's dotenv has a third kind of quote, which may span lines.
_IN_BACKTICKS = r"(\s*(?:export\s+)?([\w.-]+)[ \t]*=)[ \t]*`((?>\\`|[^`])*+)`[ \t]*(?:#.*)?(\n|\Z)"


class _Entry(NamedTuple):
    """A stretch of the file. A setting's `text` is its `lead`, its value as written, and its `ending`."""

    text: str
    name: str = ""
    value: str = ""
    lead: str = ""
    ending: str = ""

    @property
    def key(self) -> str:
        """Its name for `--pass-env`. A setting that is commented out is often production's, so it gets another."""
        return f"#{self.name}" if "#" in self.lead else self.name

    @property
    def is_secret(self) -> bool:
        is_reference = re.fullmatch(r"\$\{\w+\}|\$[A-Z_]+", self.value)
        return not is_reference and is_secret(self.name, self.value)


def secrets_of(text: str) -> list[tuple[str, str]]:
    return [(entry.key, entry.value) for entry in _entries(text) if entry.is_secret]


def with_stand_ins(text: str, passed: Collection[str] = ()) -> str:
    """The same file, in which each secret that is not `passed` has become a harmless value of the same shape."""
    newline = "\r\n" if "\r\n" in text else "\n"
    entries = list(_entries(text))
    redactor = Redactor(*(each.value for each in entries if each.is_secret))
    return "".join(_rewritten(entry, redactor, passed) for entry in entries).replace("\n", newline)


def _entries(text: str) -> Iterator[_Entry]:
    if not text:
        return
    from dotenv.parser import parse_stream

    # Zero bytes are what is left of UTF-16 that was read as UTF-8.
    text = text.replace("\0", "").lstrip("\ufeff\ufffd").replace("\r\n", "\n").replace("\r", "\n")
    bindings = parse_stream(io.StringIO(text))
    start = 0
    while binding := next(bindings, None):
        original = binding.original.string
        if quoted := re.compile(_IN_BACKTICKS).match(text, start):
            original = quoted[0]
            bindings = parse_stream(io.StringIO(text[quoted.end() :]))
            lead, name, value, ending = quoted.groups()
            yield _Entry(original, name, value, lead, ending)
        elif binding.key and binding.value is not None:
            lead = original[: original.index("=") + 1]
            yield _Entry(original, binding.key, binding.value, lead, original[len(original.rstrip()) :])
        else:
            yield from map(_loose_entry, original.splitlines(keepends=True))
        start += len(original)


def _loose_entry(line: str) -> _Entry:
    if loose := re.fullmatch(_LOOSE_SETTING, line):
        lead, name, value, ending = loose.groups()
        return _Entry(line, name, value.split(" #")[0].strip("\"' "), lead, ending)
    return _Entry(line)


def _rewritten(entry: _Entry, redactor: Redactor, passed: Collection[str]) -> str:
    if entry.key in passed:
        return entry.text
    if entry.is_secret:
        return entry.lead + _quoted_like(entry, _stand_in(entry.name, entry.value)) + entry.ending
    # A comment or a line of shell may hold a secret, and an ordinary setting may repeat one.
    redacted = redactor(entry.text)
    if not re.search(r"\[redacted:(?!email|phone)", redacted):
        return entry.text
    return re.sub(PLACEHOLDER, "xxxxxxxx", redacted)


def _quoted_like(entry: _Entry, value: str) -> str:
    """Docker takes quotes as part of a value, so none are added where there were none."""
    quote = entry.text[len(entry.lead) :].lstrip()[:1]
    if quote == '"':
        return json.dumps(value, ensure_ascii=False)
    return quote + value + quote if quote in ("'", "`") else value


def _stand_in(name: str, value: str) -> str:
    label = label_of(name)
    is_all_secret = label and (label.strength == "certain" or "://" not in value[:40])
    parts = [] if is_all_secret else secret_parts(value)
    for start, end, *_ in reversed(parts):
        value = value[:start] + _blank(value[start:end]) + value[end:]
    if parts:
        return value
    if value.startswith("{") and value.endswith("}"):
        return "{}"
    return "https://stand-in.invalid/" if value.startswith(("http://", "https://")) else _blank(value)


def _blank(secret: str) -> str:
    """Libraries check a key's prefix, length and alphabet before they use it."""
    if value_shapes.is_hex(secret) or secret.isdigit():
        return re.sub(r"[0-9a-fA-F]", "0", secret)
    prefix = re.match(r"base64:|[a-z]{2,5}[_-](?:(?:live|test|ant|proj)[_-])?(?=[\w-]{20})", secret)
    kept = prefix[0] if prefix and not value_shapes.is_wordy(secret) else ""
    body = secret.removeprefix(kept).rstrip("=")
    padding = secret[len(kept) + len(body) :]
    return kept + ("A" if padding else "x") * len(body) + padding
