"""Finds credentials in URLs: before the host, and as a part of the path. A query is read as pairs."""

from collections.abc import Iterator

from gate.evidence.redact import looks
from gate.evidence.redact.text import Span, Text, regex, scan

# People leave @, / and # unescaped in a password, so it runs to the last @ before the host.
_USER = (
    r"(?P<user>[^\s/:\"'<>\\\[?#]{0,256}+)"
    r"(?::(?!\d{1,5}[/?,\"'])(?P<password>[^\s\"@]{0,512}+(?:@[^\s\"'/@,?]{0,128}+(?=@))*+)@(?=[\w\[/$%{]))?"
)
_ENCODED_USER = r"[\w.-]{0,64}+%3a((?:(?!%40)[^\s&\"'/]){3,256}+)%40"
# URLs in which knowing the path is the whole credential.
_CAPABILITY = (
    r"hook|[/.-]ping|hc-|nosnch|cronitor|heartbeat|/push/|/reset|/verify|/invit|/confirm|/magic|/unsubscribe"
    r"|token|secret|/(?:api[_-]?)?keys?/|infura|alchemy|quiknode|ntfy"
)
_PATH = r"[\w.:-]{1,200}+/[^\s\"'<>?#\\]{16,600}+"


def find(text: Text) -> Iterator[Span]:
    if "@" in text.raw:
        for slashes in ("://", r":\/\/"):
            for found in scan(text.raw, slashes, r"(?=[^\s@]{0,800}+@)" + _USER):
                user, at, _ = found["user"].partition("@")
                if (at or found["password"] is not None) and looks.is_opaque(user):
                    yield Span(found.start("user"), found.start("user") + len(user), "token")
                password = found["password"]
                if password and password != "x-oauth-basic" and not looks.is_absent(password):
                    yield Span(*found.span("password"), "password")
    for found in scan(text.lower, "%3a%2f%2f", _ENCODED_USER):
        if not looks.is_absent(found[1]):
            yield Span(*found.span(1), "password")
    for found in scan(text.lower, "://", _PATH):
        if mark := regex(_CAPABILITY).search(found[0]):
            start = found.start() + max(3, mark.start())
            for part in regex(r"(?<=[/@])[\w-]{16,}+(?!\.\w)").finditer(text.raw, start, found.end()):
                if looks.is_opaque(part[0]):
                    yield Span(*part.span(), "token")
