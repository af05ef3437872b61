"""Finds values by the name in front of them, in any syntax: settings, headers, flags, dumps and sentences."""

import re
from collections.abc import Iterator

from gate.evidence.redact import looks, tables, values
from gate.evidence.redact.names import STEMS, Label, label_of
from gate.evidence.redact.text import ALNUM, Span, Text, regex, scan

_NAME_CHARACTERS = ALNUM + "_.-"
_LONGEST_NAME = 80

# Most stems are also inside everyday words. Ruling those out in the pattern keeps the search out of Python.
_WORD_END = r"(?=s?(?![a-z]))"
_AFTER_STEM = {
    **dict.fromkeys(("sid", "pin", "pat", "pan", "dob", "cell", "fax"), _WORD_END),
    "pass": "(?!ed|ing|es)",
    "auth": "(?!or(?!i))",
    "sig": "(?!n(?!at))",
    "code": r"(?<![^a-z_.-]code)",
    "cc": r"(?<![a-z]cc)[_-]?n",
    "nin": r"(?<![a-z]nin)(?!j)",
    "nat": "ional[_-]?i",
    "tax": "[_-]?[in]",
    "tel": r"(?:efon|(?![a-z]))",
}
_NAME_END = r"[a-z0-9_.-]*+(?!/)"

_QUOTE = r"(?:\\{0,7}[\"'`]|&quot;|%22)"
_LINK = (
    # name="password" value="..." and its JSON and YAML forms
    rf"(?P<field>{_QUOTE}?,?\s{{1,40}}+{_QUOTE}?|{_QUOTE},{_QUOTE})(?:[Vv]alue|content){_QUOTE}? ?[:=] ?"
    # ('password', '...'), setPassword("...") and "AUTH" "..."
    rf"|(?P<listed>{_QUOTE}(?:,\s{{0,24}}| )|\()(?=b?{_QUOTE})"
    rf"|{_QUOTE}?\]?[ \t]{{0,60}}+(?:(?P<compared>[=!]==?)"
    # A type may stand between a name and its value.
    r"|(?P<assigned>:[ ]?&?[A-Za-z][\w.|\[\] ]{0,24}? = (?=b?[\"'])|=>(?:\n(?= +string\())?|->(?= )|[:?]=|=|:(?!:)|%3[ADad]|\\u003d))[ \t]{0,60}+"
    r"|(?P<tag>(?: [\w:]+=\"[^\"\n]{0,60}\"){0,3}>(?:<!\[CDATA\[)?)"
    rf"|(?P<spoken>{_QUOTE}?[ \t]{{1,60}}+(?:[|│][ \t]{{1,60}}+|\(|(?:is|was|of|to|set to|is now|for (?:user )?\S{{1,40}}(?: is|:)):? )?)"
)
# Names that people write as several words, such as "API key" and "Card number".
_WORDS_BEFORE = r"(?:api|access|secret|private|license|account|signing|encryption|master|auth|refresh|credit|security|verification|recovery|sort|date of|public|cache|unexpected) $"
_WORDS_AFTER = r"(?i)(?: security| insurance)?(?: (?:number|no\.?|id)\b| security| insurance)"


def find(text: Text) -> Iterator[Span]:
    ends = {
        found.end()
        for stem in STEMS
        if stem in text.lower
        for found in scan(text.lower, stem, _AFTER_STEM.get(stem, "") + _NAME_END)
    }
    if not ends:
        return
    names = text.mask(_NAME_CHARACTERS)
    covered = 0
    for end in sorted(ends):
        if end > covered:
            floor = max(0, end - _LONGEST_NAME)
            for span in _after_name(text, max(floor, names.rfind(b" ", floor, end) + 1), end):
                yield span
                # A table's cells lie far below its header, with other names on the way.
                covered = span.end if span.start - end < _LONGEST_NAME else covered


def _after_name(text: Text, start: int, end: int) -> Iterator[Span]:
    raw = text.raw
    lead = raw[start - 1 : start]
    if lead == "\\" or lead == "%":
        start += 1 if lead == "\\" else 2
    name = raw[start:end]
    if lead == " " and name.isalpha() and (words := regex(_WORDS_BEFORE).search(text.before(start, 13))):
        name = words[0] + name
    if raw[end : end + 1] == " " and name.isalpha() and (words := regex(_WORDS_AFTER).match(raw, end)):
        name, end = name + words[0], words.end()
    label = label_of(name)
    if label is None or (lead == ":" and text.lower.endswith("[redacted:", 0, start)):
        return
    yield from tables.column(text, start, end, name, label)
    link = regex(_LINK).match(raw, end)
    if link is None:
        return
    position, is_flag = link.end(), name.startswith("-")
    if is_flag and regex(r"--no-|[\"']?--?[a-z][a-z-]*\b").match(
        name if "-no-" in name else raw[position : position + 9]
    ):
        return
    if link["assigned"]:
        yield from _assigned(text, start, link, name, label)
    elif link["field"] or (is_flag and not link["compared"]):
        yield from values.secrets_at(text, position, name, label)
    elif link["tag"]:
        if lead in "<:":
            yield from values.secrets_at(text, position, name, label, r"[^<\]\n]++(?=</|\]\])")
    else:
        yield from _mentioned(text, position, name, label)


def _assigned(text: Text, start: int, link: re.Match[str], name: str, label: Label) -> Iterator[Span]:
    raw, position = text.raw, link.end()
    lead = raw[start - 1 : start]
    if name == "PASS" and link["assigned"] == ":":
        return
    if lead == "/" and link[0] == ":":
        label = Label(label.kind, "hint")
    if link[0] == "=" and lead in ("?", "&"):
        # In a query, `key` and `sig` are credentials whatever their shape.
        label = Label(label.kind, "likely") if label.strength == "hint" else label
        yield from values.secrets_at(text, position, name, label, r"[^\s&\"'<>\\]++")
    elif link["assigned"].startswith("%"):
        yield from values.secrets_at(text, position, name, label, r"(?:(?!%26)[^\s&\"'<>\\])++")
    elif link[0] == "=" and lead == ";":
        yield from values.secrets_at(
            text, position, name, label, r"\{[^}\n]*+|[^;\n\"']{1,64}+(?=;)|[^\s;\"']++"
        )
    elif label.strength == "hint":
        yield from values.secrets_at(text, position, name, label)
    elif block := regex(r"(?:[|>][+-]?)?\n( {1,60}+)(?:- )?(?=[^\s:]++\n|\"[^\"\n]*+\",?\n)").match(
        raw, position
    ):
        yield from _on_next_lines(text, start, block, name, label)
    else:
        yield from _on_this_line(text, start, link, name, label)


def _on_next_lines(text: Text, start: int, block: re.Match[str], name: str, label: Label) -> Iterator[Span]:
    """A YAML block, or a value that a formatter moved below its name."""
    if len(block[1]) >= len(text.before(start, 60)) + 1:
        yield from _mentioned(text, block.end(), name, label)


def _on_this_line(text: Text, start: int, link: re.Match[str], name: str, label: Label) -> Iterator[Span]:
    raw, position = text.raw, link.end()
    indent = text.before(start, 40)
    rest = raw[position : text.line_end(position, 200)]
    if (
        " =" in link[0]
        and indent
        and not name.isupper()
        and rest.rstrip(";,").isalpha()
        and looks.is_wordy(rest)
    ):
        return  # One variable assigned to another in a line of source.
    if link[0] == ": " and indent.strip(" \t-") and _goes_on_in_words(rest, label):
        return
    alone = not indent.strip(" \t-")
    if alone and label.strength == "certain" and label.kind in ("password", "secret"):
        # On a line of its own, a password runs to the line's end, spaces and commas included.
        if regex(r"[A-Za-z]\w*+(?: \w++){1,23}").fullmatch(rest):
            if not looks.is_prose(rest):
                yield Span(position, position + len(rest), label.kind)
                return
        elif name.isupper() and link[0] == "=":
            yield from values.secrets_at(text, position, name, label, r"\S++")
            return
    yield from values.secrets_at(text, position, name, label)


def _goes_on_in_words(rest: str, label: Label) -> bool:
    """As in "could not read the secret: permission denied". Only a password can be a single word."""
    words = regex(r"([A-Za-z][a-z]++)(?:[.,:;]?$|( (?!\w+[:=])))").match(rest)
    return bool(words and (words[2] or label.kind != "password" or words[1].endswith(("ed", "ing"))))


def _mentioned(text: Text, position: int, name: str, label: Label) -> Iterator[Span]:
    """With no `=` to tie it to the name, the next word must look the part."""
    if label.kind in ("card", "account", "id", "phone"):
        yield from values.secrets_at(text, position, name, label)
        return
    value = values.read(text, position)
    if value is None:
        return
    word = text.raw[value.start : value.end]
    is_password = label.kind == "password" and label.strength == "certain"
    if is_password and value.quoted:
        fits = not looks.is_wordy(word) or name.isupper() or word[-1:].isdigit() or name.startswith("set")
    elif len(word) < 6 or (word.isalpha() and word.islower() and len(word) < 16):
        fits = False
    elif is_password or (label.strength != "hint" and name.isupper() and "_" in name):
        fits = "=" not in word.rstrip("=") or looks.is_random(word)
        fits = fits and (not looks.is_wordy(word) or (word.isalnum() and word[-1].isdigit()))
    else:
        fits = looks.is_opaque(word) or (value.quoted and looks.is_random(word))
        fits = fits and not regex(r"[a-z_]{2,}[=:]").match(word)
    if fits:
        yield from values.secrets_at(text, position, name, label)
