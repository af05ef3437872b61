"""Finds secrets that stand alone as one long word: vendor tokens, base64 around a secret, and random keys."""

import binascii
import re
from collections.abc import Callable, Iterator

from gate.evidence.redact import looks, vendors
from gate.evidence.redact.text import ALNUM, Span, Text, regex

_ALPHABET = ALNUM + "_+/.~-"
_SHORTEST = 16
# Below this length a random word is far more often the id of a request, a user or an order.
_SHORTEST_RANDOM = 30

# A vendor that gate has never heard of still tends to say what its token is.
_SELF_DESCRIBED = (
    r"(?<![^\W_])(?:[a-z]{2,12}[_-])?(?:sk|key|secret|token|tok|pat|api|apikey|live)[_-](?:[a-z0-9]{1,6}[_-])?"
    r"(?P<body>[^\W_]{20,}+)[\w-]*+(?!\.[a-z])"
)
# What is said just before, or at the start of, a random string that is public.
_PUBLIC = (
    r"(?<![a-z])(?:sha|md5|h1:|blake|ssh-|ecdsa-|nonce|pk_|pub|cid\b|ipfs|cursor|commit|rev\b|tx|address)"
    r"|hash|digest|checksum|integrity|etag|fingerprint|base64,|public|(?:next|page|continuation)_?token"
    r"|(?:[^a-z]|request|trace|build|host|ext)id(?:-2)?\W*$"
)


def find(text: Text, holds_secret: Callable[[str], bool]) -> Iterator[Span]:
    mask = text.mask(_ALPHABET)
    if b"x" * _SHORTEST not in mask:
        return
    starts: dict[str, list[int]] = {}
    for found in re.finditer(b"x" * _SHORTEST + b"x*", mask):
        starts.setdefault(text.raw[found.start() : found.end()], []).append(found.start())
    yield from vendors.find(text, "\n".join(starts))
    for word, places in starts.items():
        for start, end, certain in _suspects(word, holds_secret):
            for place in places:
                if certain or not _is_public(text, place + start, place + end):
                    padding = text.raw[place + end : place + end + 2]
                    yield Span(place + start, place + end + len(padding) - len(padding.lstrip("=")), "secret")


def _suspects(word: str, holds_secret: Callable[[str], bool]) -> Iterator[tuple[int, int, bool]]:
    """The parts of a word that look secret, and whether each is so wherever it stands."""
    shape = word.translate(_SHAPES)
    if "0" not in shape and "AA" not in shape and "AaA" not in shape:
        return
    if "_" in word or "-" in word:
        for found in regex(_SELF_DESCRIBED).finditer(word):
            is_file = word.endswith(("/", "-", "_"), 0, found.start())
            if not is_file and (looks.is_hex(found["body"]) or looks.is_random(found["body"])):
                yield *found.span(), False
    if "A" not in shape or "a" not in shape:
        return
    dotted = word.rstrip(".").split(".")
    if len(dotted) > 1 and "/" not in word and _is_key("".join(dotted)) and not any(map(_is_name, dotted)):
        yield 0, len(word.rstrip(".")), False
    for found in regex(r"(?<![\w+/-])[\w+/-]{16,}+").finditer(word):
        piece = regex(r"(?:/[a-z]{3,20}+(?:[A-Z][a-z]{1,20}+){0,4}+){1,8}+/?$").sub("", found[0])
        span = found.start(), found.start() + len(piece)
        if looks.is_path(piece) or not looks.is_random(piece):
            continue
        if (decoded := _decoded(piece)) is not None:
            if holds_secret(decoded) or regex(r"[\w.@-]*:[^\s/:]{6,}\n?").fullmatch(decoded):
                yield *span, True
        elif _is_key(piece) and not regex(r"\.[a-z]{1,5}$").match(word, found.end()):
            if not (word.endswith(".", 0, found.start()) and "/" in piece):
                yield *span, False


_SHAPES = str.maketrans(ALNUM, "a" * 26 + "A" * 26 + "0" * 10)


def _is_name(part: str) -> bool:
    return not looks.is_random(part) if len(part) > 12 else part.isdigit() or part.islower() or not part


def _is_key(piece: str) -> bool:
    body = regex(r"^(?:(?:[A-Za-z][a-z]++|[A-Z]{2,}+)[_/-])++").sub("", piece)
    capitals, small = sum(map(str.isupper, body[:96])), sum(map(str.islower, body[:96]))
    balanced = min(capitals, small) >= max(4, (capitals + small) / 7)
    long_run = regex(r"[^\W_]{12}").search(body)
    return len(body) >= _SHORTEST_RANDOM and balanced and bool(long_run)


def _is_public(text: Text, start: int, end: int) -> bool:
    prefix = regex(r"(?:[a-z0-9]{2,12}[_-])?").match(text.raw, start, end)
    leads = (text.before(start, 48), text.before(prefix.end() if prefix else start, 12))
    # An SSH public key, and a content address.
    return any(map(regex(_PUBLIC).search, leads)) or text.raw.startswith(
        ("AAAAB3", "AAAAC3", "AAAAE2", "Qm"), start
    )


def _decoded(piece: str) -> str | None:
    """The text that this is the base64 of, if it is."""
    standard = piece.replace("-", "+").replace("_", "/")
    data = binascii.a2b_base64(standard[: len(standard) - (len(standard) % 4 == 1)] + "==")
    decoded = data.decode(errors="replace")
    return decoded if data.isascii() and "".join(decoded.split()).replace("\0", "").isprintable() else None
