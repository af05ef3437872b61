"""Finds the credentials that are written into a project's files, and makes a look-alike for each.

Every file is searched for what is unmistakable and can be found at the speed of copying: tokens, private keys
and passwords in URLs. Settings and logs are few, and are also searched for what only its name gives away.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import shake_256
from pathlib import Path

from gate.redact import pairs, syntax, value_shapes, vendors
from gate.redact.text import ALNUM, DIGITS, LOWER, UPPER, Text, table
from gate.system.git import GitFailed
from gate.workspace import file_types, sources

LARGEST_SETTINGS, LARGEST_LOG = 64 << 10, 1 << 20
LARGEST_TEST, MOST_OF_TESTS = 256 << 10, 64 << 20

_OF_A_TOKEN = f"{ALNUM}_.-"
_AS_MARKS = table(_OF_A_TOKEN, "x" * len(_OF_A_TOKEN))
_SHORTEST = b"x" * 20
_PREFIXES = tuple(each.encode() for each in vendors.UNMISTAKABLE)
_STARTS = frozenset(each[:3] for each in _PREFIXES)
# A token may follow an escape such as \n or %3D, or be a shell's default. So much of the word is then no part of it.
_LEADS = {b"\\n": 1, b"\\t": 1, b":-": 1, b"%2": 2, b"%3": 2}
_KEY_BLOCK = rb"BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----(.{16,20000}?)-----END"
_ESCAPE_OR_TEXT = rb"(\\.|&\w+;|%[\dA-Fa-f]{2})|[^\\&%]+"  # An escape stays, so that the value can still be parsed.
_ALPHABETS = [each.encode() for each in (DIGITS, LOWER[:6], LOWER[6:], UPPER[:6], UPPER[6:])]  # Hex stays hex.
# These rule most files out, at a fraction of the cost of the redactor's finders.
_NAME = re.compile(rb"""(?:pass|pwd|secret|token|key|authorization|cookie)[\w-]*+["'\] \t]*+[=:>,]""")
_LOGIN = re.compile(rb"://[^\s/@]{9,300}+@[\w.-]*")
# What a name such as `password` or `js-cookie` may have for a value, and a program reads: a pattern, or a version.
_NO_SECRET = re.compile(r"\^.*\$|(?:workspace|catalog|npm|file|link):.*|[<>=~^]=?\d++\.[\d.,<>=!*]++")


def look_alikes(path: str, data: bytes, words: list[bytes], is_in_tests: Callable[[bytes], bool]) -> dict[bytes, bytes]:
    """Each secret in a text file, with a made-up one of the same form. One secret always gets the same one.

    `words` are the file's `long_words`. A password that the tests hold stays, as they may compare the two.
    """
    if b"\0" in data:
        return {}
    found = {prefix + rest: prefix + _scrambled(rest) for prefix, rest in _tokens(words)}
    if b"PRIVATE KEY" in data:
        for block in re.findall(_KEY_BLOCK, data, re.DOTALL):
            lines = re.findall(rb"(?<!\\)[A-Za-z0-9+/]{16,}", block)
            found |= {line: _scrambled(line) for line in lines if value_shapes.is_random(line.decode())}
    for value in sorted(_named(path, data), key=len, reverse=True):  # One may hold another.
        if value not in found and not is_in_tests(value):
            found[value] = re.sub(_ESCAPE_OR_TEXT, lambda part: part[1] or _scrambled(part[0]), value)
    return found


def tests_in(top: Path) -> Iterator[tuple[str, str]]:
    """The path and text of each test and fixture, as far as the limits allow."""
    room = MOST_OF_TESTS
    with suppress(GitFailed):
        for path in filter(file_types.is_test, sources.listed(top)):
            with suppress(OSError):
                about = os.lstat(file := f"{top}/{path}")
                if stat.S_ISREG(about.st_mode) and about.st_size <= min(room, LARGEST_TEST):
                    room -= about.st_size
                    with open(file, encoding="latin-1", newline="") as stream:
                        yield path, stream.read()


def long_words(data: bytes) -> list[bytes]:
    """Each word that is long enough for a token, led by the character before it. No regex could find them as fast."""
    marks = data.translate(_AS_MARKS) + b" "
    words, end = [], 0
    while (start := marks.find(_SHORTEST, end)) >= 0:
        end = marks.find(b" ", start)
        words.append(data[start - 1 : end] if start else b" " + data[:end])
    return words


def _tokens(words: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each as its vendor's prefix and the rest."""
    for word in words:
        start = 1 + _LEADS.get(word[:2], 0)
        if word[start : start + 3] in _STARTS and word.startswith(_PREFIXES, start):
            prefix, rest = vendors.split_token(word[start:].decode())
            # The rest of an AWS key is too short to be told from a word. Its manuals' keys end in EXAMPLE.
            if (prefix == "AKIA" or value_shapes.is_opaque(rest)) and not rest.endswith("EXAMPLE"):
                yield prefix.encode(), rest.encode()


def _named(path: str, data: bytes) -> Iterator[bytes]:
    """Passwords in URLs, and in settings and logs any named secret. Those among the tests are taken for made up."""
    most = LARGEST_LOG if path.endswith(".log") else LARGEST_SETTINGS if file_types.is_settings(path) else 0
    logins = _LOGIN.findall(data)
    if not (logins or len(data) < most) or file_types.is_test(path):
        return
    by_name = len(data) < most and not file_types.is_lock_file(path) and _NAME.search(data.lower())
    if not (logins or by_name):
        return
    text = Text((data if by_name else b" ".join(logins)).decode("latin-1"))
    # In code, what follows a name is an expression unless it is in quotes.
    named = (each for each in pairs.find(text) if not file_types.is_code(path) or text.raw[each.start - 1] in "\"'")
    for start, end, kind, _ in (*syntax.in_urls(text), *(named if by_name else ())):
        value = text.raw[start:end]
        is_word = len(value) >= 8 and value.isascii() and kind in ("password", "secret", "token", "cookie")
        is_made_up = is_word and (value_shapes.is_opaque(value) or value_shapes.is_made_up(value))
        if is_made_up and not _NO_SECRET.fullmatch(value):
            yield value.encode()


def _scrambled(secret: bytes) -> bytes:
    def another(character: int, chance: int) -> int:
        alphabet = next((each for each in _ALPHABETS if character in each), bytes([character]))
        return alphabet[chance % len(alphabet)]

    return bytes(map(another, secret, shake_256(secret).digest(len(secret))))
