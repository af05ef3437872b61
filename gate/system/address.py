"""Where `gate serve` can be reached, so that notices can link to its page."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from gate.system.home import Home, write_private
from gate.system.locks import is_held, wait_for_lock

VARIABLE = "GATE_SERVE_URL"


@contextmanager
def announced(home: Home, base: str) -> Iterator[None]:
    """The lock goes with the server, however that ends, so no notice links to a dead one."""
    write_private(_path(home), base)
    with wait_for_lock(_path(home)):
        yield


def last(home: Home) -> str | None:
    """The address of the server that was started last, running or not."""
    try:
        return _path(home).read_text(encoding="utf-8")
    except (OSError, ValueError):
        return None


def live(home: Home) -> str | None:
    return last(home) if is_held(_path(home)) else None


def page(base: str, name: str = "") -> str:
    return f"{base.rstrip('/')}/review/{quote(name)}"


def _path(home: Home) -> Path:
    return home.state / "serve.url"
