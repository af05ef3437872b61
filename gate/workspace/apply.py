"""The only code that writes to the owner's checkout. It never touches their index or their branch.

Its one caller is `incidents/patch_state.py`, which records each write before it begins.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from gate import GateError
from gate.system.git import SUBMODULE, contents, git, list_tree
from gate.system.home import Home
from gate.system.locks import try_lock
from gate.wording import listed
from gate.workspace import files
from gate.workspace.checkout import Checkout
from gate.workspace.files import Blob, Change, Files, identity
from gate.workspace.patch import Patch

PATIENCE = 3  # Seconds to wait for the lock: enough for another apply, and not for an agent.


class Fit(StrEnum):
    UNCHANGED = "unchanged"  # Its files are as they were when it was made.
    MOVED = "moved"  # Its files have changed, but it still applies cleanly.
    STALE = "stale"  # It no longer applies.
    PRESENT = "present"  # Its lines are in the checkout already.


class Plan(NamedTuple):
    """A write that has been worked out, and not begun."""

    exact: Patch  # From the files as they are to the files as they will be. Undo and recovery go by this.
    old: Files
    new: Files
    permissions: dict[str, int | None]


def fit_of(patch: Patch, checkout: Checkout) -> Fit:
    try:
        current = patch.read(checkout.root)
    except PermissionError:
        return Fit.STALE
    if patch.starts_from(current):
        return Fit.UNCHANGED
    if patch.is_in(current):
        return Fit.PRESENT
    return Fit.MOVED if patch.onto(current) else Fit.STALE


def is_committed(patch: Patch, checkout: Checkout) -> bool:
    return any(map(patch.is_in, committed_forms(patch, checkout)))


def committed_forms(patch: Patch, checkout: Checkout) -> Iterator[Files]:
    """The patch's files at HEAD: as git stores them, then as it would write them to disk."""
    top = checkout.root
    if not (head := checkout.head()):
        return
    listing = list_tree(top, head, *patch.files)
    blobs = [(path, int(mode, 8), id_) for path, mode, id_ in listing if mode != SUBMODULE and path in patch.files]
    stored = zip(blobs, contents(top, [id_ for _, _, id_ in blobs]), strict=True)
    absent = dict.fromkeys(patch.files)
    yield absent | {path: Blob(mode, data) for (path, mode, _), data in stored if data is not None}
    yield absent | {path: Blob(mode, git(top, "cat-file", "--filters", f"{head}:{path}")) for path, mode, _ in blobs}


@contextmanager
def locked(checkout: Checkout, home: Home) -> Iterator[None]:
    with try_lock(checkout.lock(home), PATIENCE) as lock:
        if lock is None:
            raise GateError(f"an agent or an apply is at work in {checkout.root}. Wait for it, or run `gate stop`.")
        yield


def plan(patch: Patch, checkout: Checkout) -> Plan:
    """Raises GateError, with the reason, if the patch cannot go in. A reversed patch is an undo."""
    refuse_midway(checkout)
    with _explained(checkout):
        old = patch.read(checkout.root)
    new = _undone(patch, old, checkout) if patch.backwards else _applied(patch, old)
    exact = Patch.of([Change(path, old[path], new[path]) for path in old if old[path] != new[path]], checkout.head())
    permissions = tuple(files.permissions_of(checkout.root, path) for path in exact.files)
    exact = replace(exact, branch=checkout.branch(), permissions=permissions)
    return Plan(exact, old, new, _permissions(patch, patch, checkout))


def _applied(patch: Patch, old: Files) -> Files:
    if patch.is_in(old):
        raise GateError("the patch is already in the checkout. Nothing was changed.")
    if not (new := patch.onto(old)):
        raise GateError(
            f"the patch no longer fits {listed(patch.files)}. Nothing was changed. See it with `gate diff`."
        )
    return new


def _undone(undo: Patch, old: Files, checkout: Checkout) -> Files:
    if undo.is_in(old):
        raise GateError("the patch is not in the checkout, so there is nothing to undo.")
    if not (new := undo.onto(old)):
        raise GateError(
            f"later edits to {listed(undo.files)} overlap the patch, or repeat its lines. Nothing was changed. "
            "Undo it by hand."
        )
    if not _is_where_it_was(undo, checkout) and is_committed(undo.reverse(), checkout):
        place = f"on {undo.branch}" if undo.branch not in (None, checkout.branch()) else "to another commit"
        raise GateError(
            f"the patch was applied {place}. Here its lines are committed, and may never have come from it. "
            "Nothing was changed. Go back there to undo it, or use `git revert`."
        )
    return new


def write(planned: Plan, checkout: Checkout) -> None:
    """All or nothing, unless gate is killed."""
    with _explained(checkout):
        if any(files.read(checkout.root, path) != blob for path, blob in planned.old.items()):
            raise GateError("a file was saved just as the patch was applied. Nothing was changed. Try again.")
        files.write(checkout.root, planned.new, permissions=planned.permissions, durable=True)


def finish_or_roll_back(exact: Patch, checkout: Checkout) -> bool:
    """For a write that was cut short. True if all of it is now in the checkout, and false if none is."""
    top = checkout.root
    files.discard_drafts(top, exact.files)
    current = exact.read(top)
    goals = dict(zip(exact.files, exact.after, strict=True))
    begun, unfinished = list[Patch](), list[Patch]()
    for part in exact.parts():
        # A rename can be in both lists: its new name has been written, and its old one not yet removed.
        is_in = part.is_in(current)
        if is_in or any(identity(current[path]) == goals[path] for path in part.files):
            begun.append(part)
        if not is_in or any(current[path] and not goals[path] for path in part.files):
            unfinished.append(part)
    has_not_moved = _is_where_it_was(exact, checkout)
    finishes = bool(begun) and has_not_moved and all(part.onto(part.read(top)) for part in unfinished)
    # On another branch, lines that are committed there may be that branch's own.
    to_undo = [part.reverse() for part in begun if has_not_moved or not is_committed(part, checkout)]
    for part in unfinished if finishes else to_undo:
        if result := part.onto(part.read(top)):
            files.write(top, result, permissions=_permissions(part, exact, checkout), durable=True)
    return finishes


def refuse_midway(checkout: Checkout) -> None:
    if operation := checkout.operation():
        raise GateError(f"{checkout.root} is in the middle of a {operation}. Finish or abort that first.")


def _is_where_it_was(patch: Patch, checkout: Checkout) -> bool:
    """Whether the checkout is on the patch's branch, at its commit or a later one."""
    return patch.branch in (None, checkout.branch()) and (not patch.base or checkout.descends_from(patch.base))


def _permissions(part: Patch, whole: Patch, checkout: Checkout) -> dict[str, int | None]:
    """A file that an undo brings back has the permissions that it had, and a renamed file takes its own along."""
    renamed = {new: files.permissions_of(checkout.root, old) for new, old in part.renames().items()}
    earlier = zip(whole.files, whole.permissions if part.backwards else (), strict=False)
    return dict(earlier) | {path: kept for path, kept in renamed.items() if kept}


@contextmanager
def _explained(checkout: Checkout) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename2 or error.filename or checkout.root
        raise GateError(f"cannot change {place}: {error.strerror}. Nothing was changed.") from None
