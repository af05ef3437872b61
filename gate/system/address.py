"""Where `gate serve` can be reached, so that notices can link to its page.

Each server holds a locked file with its address. The lock goes with the server, however that ends, so no notice links
to a dead one.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from urllib.parse import quote

from gate.system.home import Home, write_private
from gate.system.locks import is_held, wait_for_lock

VARIABLE = "GATE_SERVE_URL"
_LAST_ADDRESS = "serve.url"  # In the state folder.


@contextmanager
def announced(home: Home, base: str) -> Iterator[None]:
    """Makes a server's address known for the length of the block."""
    with ExitStack() as serving:
        with _directory_lock(home):
            if not _oldest(home):
                write_private(home.state / _LAST_ADDRESS, base)
            own = home.folder("servers") / f"{time.time_ns()}.url"
            write_private(own, base)
            serving.enter_context(wait_for_lock(own))
        yield


def live(home: Home) -> str | None:
    """The address of the server that has run for longest, so that another can come and go unnoticed."""
    with _directory_lock(home):
        return _oldest(home)


def last(home: Home) -> str | None:
    """The address of a running server, or else of the last one that started with none running."""
    with suppress(OSError, ValueError):
        return live(home) or (home.state / _LAST_ADDRESS).read_text(encoding="utf-8")
    return None


def page(base: str, name: str = "") -> str:
    return f"{base.rstrip('/')}/review/{quote(name)}"


def _oldest(home: Home) -> str | None:
    for path in sorted((home.state / "servers").glob("*.url")):
        if is_held(path):
            return path.read_text(encoding="utf-8")
        path.unlink()
    return None


def _directory_lock(home: Home) -> AbstractContextManager[int]:
    """A server writes its file before it locks it. In between, the file would be removed as a dead server's."""
    return wait_for_lock(home.folder("locks") / ".servers")
