"""What the steps of one tick and its repair share: a single copy of the checkout, and a few of git's answers.

None of it is kept for longer, so that an idle daemon stays small.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gate.workspace.copy import Copy

_MOST_LISTINGS = 6


class Kept(NamedTuple):
    cleanup: ExitStack  # It removes the copies.
    idle: list["Copy"]
    listings: dict[Hashable, Mapping[str, str]]  # The last used is at the end.

    def hand_over(self) -> "Kept":
        """For another thread, which must pass it to `keeping_copies`."""
        return Kept(self.cleanup.pop_all(), self.idle, {})


_kept: ContextVar[Kept | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_copies(handed: Kept | None = None) -> Iterator[Kept]:
    """Copies that are made inside are removed only when the outermost of these blocks ends."""
    if outer := _kept.get():
        yield outer
        return
    kept = handed or Kept(ExitStack(), [], {})
    token = _kept.set(kept)
    try:
        with kept.cleanup:
            yield kept
    finally:
        _kept.reset(token)


def listing(key: Hashable, read: Callable[[], Mapping[str, str]]) -> Mapping[str, str]:
    """Calls `read` unless it has just been called for the same key, as for the files of one commit."""
    known = kept.listings if (kept := _kept.get()) else {}
    known[key] = known.pop(key) if key in known else read()  # Either way, the key moves to the end.
    if len(known) > _MOST_LISTINGS:
        del known[next(iter(known))]
    return known[key]


@contextmanager
def lent(origin: Path, choose: Callable[["Copy | None", ExitStack], "Copy"]) -> Iterator["Copy"]:
    """`choose` is offered an idle copy of the checkout. It takes that, or makes one that the stack will remove."""
    with ExitStack() as own_cleanup:
        kept = _kept.get() or Kept(own_cleanup, [], {})
        if idle := next((each for each in kept.idle if each.survey.top == origin), None):
            kept.idle.remove(idle)
        copy = choose(idle, kept.cleanup)
        try:
            yield copy
        finally:
            kept.idle.append(copy)
