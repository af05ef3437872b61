"""Reads the value that follows a name, and decides whether it is what the name promises."""

from collections.abc import Iterator
from typing import NamedTuple

from gate.evidence.redact import looks
from gate.evidence.redact.names import Label, label_of
from gate.evidence.redact.text import Span, Text, regex

# A value is judged by its start, so that a line of nothing but names still takes linear time.
_GLANCE = 256

# What languages print in front of a string: b'', Some(""), [""], string(8) "" and the like.
_OPENING = (
    r"(?:(?:Some|Ok|String|Secret\w{0,6}|Optional|Text|Buffer\.from|\[\]byte|\[\]string)[(\[{]"
    r"|string\(\d+\) |\(string\) (?:\(len=\d+\) )?|[\[(] ?|[bur@$]|NS?)?"
    r"(?P<quote>\\{0,7}[\"'`]|&quot;|&#39;|%22)"
)
# A bare value ends at a space, an escaped newline, a closing quote or tag, or the next field.
_BARE = (
    r"(?:[^\s\"'`\\<,;&]++|\\(?![nr\"']|$)|[\"'`](?=\w)|<(?!/)"
    r"|[,&](?![a-z_][a-z_.\[\]-]{0,30}(?:[A-Z][a-z]+){0,3}[=:]|[A-Z_]{3,30}=|[\"'])|;(?![A-Za-z][A-Za-z _]{1,30}=))++"
)
_SCHEME = (
    r"\[?(?:(?i:bearer|basic|token|bot|negotiate|ntlm|digest|oauth|key|[\w-]{2,16}(?:key|token))(?: +|%20)"
    r"|[A-Z][A-Za-z0-9-]{1,19} (?=[\w+/=:.-]{20}|\w+=)|sha\d{1,3}=)"
)
# What source code takes a secret from, when the expression does not name it.
_RECEIVERS = "self this process os env config cfg conf settings options opts args params req request ctx var"


class Value(NamedTuple):
    start: int
    end: int
    quoted: bool


def read(text: Text, position: int, bare: str = _BARE, limit: int = _GLANCE) -> Value | None:
    """The quoted or bare value at `position`, which ends with its line at the latest."""
    raw, stop = text.raw, position + limit
    if opening := regex(_OPENING).match(raw, position, stop):
        body = regex(_inside(opening["quote"])).match(raw, opening.end(), stop)
        return Value(*body.span(), quoted=True) if body else None
    if not (run := regex(bare).match(raw, position, stop)):
        return None
    return Value(position, position + len(run[0].rstrip(",;:.)]}>")), quoted=False)


def secrets_at(text: Text, position: int, name: str, label: Label, bare: str = _BARE) -> Iterator[Span]:
    """The secret in the value at `position`, if it holds one."""
    value = read(text, position, bare)
    if value is None:
        return
    if label.kind in ("card", "account", "id", "phone"):
        yield from _number(text, value.start, label)
        return
    if label.kind == "cookie" and "=" in text.raw[value.start : value.end].rstrip("="):
        yield from cookies(text, value.start)
        return
    scheme = regex(_SCHEME).match(text.raw, value.start) if _takes_scheme(name, label) else None
    if scheme:
        if regex(r"[A-Za-z_]{2,24}=[^=\s]").match(text.raw, scheme.end()):
            return  # A list of parameters, each of which is judged by its own name.
        position, label = scheme.end(), Label("token", "likely")
        value = read(text, position, bare)
    if value and is_secret_value(text.raw[value.start : value.end], name, label, quoted=value.quoted):
        if value.end > position + _GLANCE - 16:
            value = read(text, position, bare, len(text.raw)) or value
        yield Span(value.start, value.end, label.kind)


def cookies(text: Text, position: int) -> Iterator[Span]:
    """The values in a `name=value; name=value` list, less attributes and short preferences."""
    while cookie := regex(r" ?(?:([\w.%$-]++)=\"?([^\s;,\"'\\\]]*+)\"?[^;\n\"']{0,32}|\w++)(;)?").match(
        text.raw, position
    ):
        name, value = (cookie[1] or "").lower(), cookie[2] or ""
        private = len(value) >= 8 and name not in ("path", "domain", "expires", "max-age")
        if private and not looks.is_absent(value) and (label_of(name) or not looks.is_wordy(value)):
            yield Span(*cookie.span(2), "cookie")
        if not cookie[3]:
            return
        position = cookie.end()


def is_secret_value(value: str, name: str, label: Label, *, quoted: bool) -> bool:
    if len(value) < 3 or looks.is_absent(value) or _is_outside_quotes(value):
        return False
    if value.startswith(("AKIA", "ASIA")) and value[20:].startswith(("/", "%2F")):
        return False  # The key's id is found by its prefix, and the scope after it is worth keeping.
    if label.strength == "hint":
        return looks.is_generated(value) or (looks.is_hex(value) and _may_be_hex(name, value))
    if (
        looks.is_prose(value)
        or looks.is_path(value)
        or regex(r"[a-z+]{2,12}://|[~^]?v?\d+\.\d+\.\d").match(value)
    ):
        return False
    if _names_a_secret(value, name, quoted=quoted) or (not quoted and _is_code(value)):
        return False
    if label.strength == "certain":
        return quoted or len(value) >= (4 if label.kind == "password" else 6)
    if value.isdigit():
        return len(value) >= (4 if label.kind == "password" else 12) and name != "pass"
    if label.kind == "password" and quoted:
        return True
    return len(value) >= 6 and (not looks.is_wordy(value) or _is_setting(name, value))


def _takes_scheme(name: str, label: Label) -> bool:
    return label.kind == "token" or name.lower().endswith("auth")


def _inside(quote: str) -> str:
    """The pattern for a string's body. Inside JSON inside JSON, its quotes carry backslashes."""
    if len(quote) == 1:
        return rf"(?:[^\\\n{quote}]++|\\.|{quote}{quote}(?=\w)|'\\''|'\"'\"'|{quote}(?=\w++[^\s=:]*+{quote}(?!\w)))++"
    escaped = quote.replace("\\", r"\\")
    return rf"(?:\\{{{2 * len(quote) - 1}}}.|(?!{escaped}).)++"


def _is_outside_quotes(value: str) -> bool:
    """In `print("password: " + x + "!")`, what seems a quoted value is the code between two strings."""
    return (
        value[0] == " "
        or (value[0] in ",;)]}+." and value[1] in " ,;)]}")
        or value.startswith((".format(", ".to"))
    )


def _is_code(value: str) -> bool:
    """Whether this is a call, an index or an attribute."""
    code = regex(
        r"(?:[&*!@$]|\[\])?([A-Za-z_]\w*+(?:(?:\??\.|->|::)[A-Za-z_]\w*+)*+)(?:(!?[(\[<{])|[!?]?$)"
    ).match(value)
    if not code:
        return False
    parts = regex(r"\w+").findall(code[1])
    if not looks.is_wordy(" ".join(parts)):
        return False
    is_attribute = len(parts) > 1 or value[0] in "&*@"
    return bool(code[2]) or (is_attribute and (parts[0] in _RECEIVERS.split() or any(map(label_of, parts))))


def _names_a_secret(value: str, name: str, *, quoted: bool) -> bool:
    """Whether the value is only another name, as in `password=db_password` or `secret: "API_TOKEN"`."""
    if not value.isidentifier() or not value.replace("_", "").isalpha() or looks.is_random(value):
        return False
    if value.isupper() and "_" in value:
        return True
    if value.lower() == name.lower():
        return not quoted or not value.islower()
    several_words = "_" in value or not value.islower()
    return not quoted and not name.isupper() and several_words and looks.is_wordy(value)


def _may_be_hex(name: str, value: str) -> bool:
    """A bare `key` or `session` with a hash or a UUID is nearly always a cache key or an id."""
    if name.lower() in ("key", "keys") or value.isdigit():
        return False
    return "-" not in value or name.isupper() or name.lower().endswith("key")


def _is_setting(name: str, value: str) -> bool:
    """Whether a wordy value is a token all the same, as in `API_TOKEN=letmein` or `token=abc-12345`."""
    return (name.isupper() and "_" in name) or (
        len(value) >= 8 and value[-1].isdigit() and value[0].islower()
    )


def _number(text: Text, position: int, label: Label) -> Iterator[Span]:
    number = regex(
        r"(?:[A-Z]{1,5}[ -]?|\+|\(\+?)?\d(?:[\dA-Z]|[ ./()-]{1,2}(?=\d|[A-Z\d]{4} \d|[A-D]\b)){2,40}+(?![\w:])"
    )
    if found := number.match(text.raw, position):
        digits = sum(map(str.isdigit, found[0]))
        if digits >= (3 if label.kind == "card" else 6) and not regex(r"\d{1,3}\.\d\.|\d\.\d+$").match(
            found[0]
        ):
            yield Span(*found.span(), label.kind)
