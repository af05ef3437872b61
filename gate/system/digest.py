"""Digests that do not load OpenSSL, which `hashlib` does: 3.6 MB of an idle daemon, and 2 ms of each command."""

import json
import sys
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

LARGE = 1 << 20  # From this many bytes on, OpenSSL's speed is worth loading it.
# The modules that hashlib itself falls back on. Some distributions build Python without them.
BUILT_IN = {"sha1": "_sha1", "sha256": "_sha2" if sys.version_info >= (3, 12) else "_sha256"}


def digest_of(content: bytes, algorithm: str = "sha256") -> str:
    """In hexadecimal."""
    constructor = _constructor(algorithm, with_openssl=len(content) >= LARGE or "hashlib" in sys.modules)
    return str(constructor(content).hexdigest())


def git_object(kind: str, content: bytes) -> bytes:
    """The bytes that git stores for a blob, a tree, a commit or a tag."""
    return b"%b %d\0%b" % (kind.encode(), len(content), content)


def git_id(kind: str, content: bytes, algorithm: str = "sha1") -> str:
    return digest_of(git_object(kind, content), algorithm)


@lru_cache(maxsize=4096, typed=True)
def digest_of_options(*values: str | float | None) -> str:
    """For a few of a check's options. Remembered, as every tick asks for the same."""
    return digest_of(json.dumps(values).encode())


@cache
def _constructor(algorithm: str, *, with_openssl: bool) -> Any:
    if not with_openssl:
        with suppress(ImportError):
            return getattr(import_module(BUILT_IN[algorithm]), algorithm)
    return getattr(import_module("hashlib"), algorithm)
