"""Turns what was written in a workspace into the changes that a patch may hold."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from gate.redact import PLACEHOLDER
from gate.workspace import sources
from gate.workspace.file_types import CACHES, DEPENDENCIES, is_code
from gate.workspace.files import LINK, Blob, Change
from gate.workspace.scanner import Scanner, Writes
from gate.workspace.secret_paths import is_env_file, is_sample
from gate.workspace.secrets import STAND_IN
from gate.workspace.snapshot import FILE_BYTES, Snapshot
from gate.workspace.sweep import PREFIX
from gate.workspace.workspace import Workspace

MOST_BYTES, MOST_FILES = 32 << 20, 2000  # In one patch.

_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")  # And Mach-O, Java, ar.


def by_products(snapshot: Snapshot) -> set[str]:
    """What a probe has made or rewritten. Code that it only touched, as a formatter does, is not counted."""
    return {
        path
        for path in snapshot.written()
        if not (is_code(path) and path in snapshot.kept and snapshot.old(path) == snapshot.new(path))
    }


def edits(space: Workspace, snapshot: Snapshot, written: Writes) -> tuple[list[Change], list[str]]:
    """The changes, and a sentence for each edit that is left out."""
    ignored = sources.ignored(space.origin, (path for path in written if path not in snapshot.marks))
    inside = set(sources.only_sources(space.origin, written))
    changes: list[Change] = []
    left_out = []
    room = MOST_BYTES

    def was_there(text: bytes) -> bool:
        """Whether any of the edited files held this before. A patch may move a token, or rename its file."""
        old = (space.for_owner(path, snapshot.old(path)) for path in written if path not in space.altered)
        return any(blob and text in blob.data for blob in old)

    # Edits come before new files, so that a flood of those does not crowd out the fix.
    for path in sorted(written, key=lambda path: (path not in snapshot.kept, path)):
        size = max(size for _, size, *_ in filter(None, written[path]))
        if path in space.altered:
            reason = "the workspace holds a stand-in for it"
        elif path not in inside:
            reason = "it is no part of the project"
        elif path in ignored or (path in snapshot.marks and path not in space.sources):
            reason = "git ignores it"
        elif size > min(FILE_BYTES, room) or len(changes) == MOST_FILES:
            reason = "it is too much for a patch"
        elif (change := _change(space, snapshot, path)) is None or _is_mount_point(space, change):
            continue
        elif not (reason := _why_unfit(space, change, was_there)):
            changes.append(change)
            room -= size
            continue
        left_out.append(_sentence(path, reason))
    return sorted(changes), left_out


def edited_dependencies(space: Workspace, since: int) -> Iterator[str]:
    """A sentence for each installed file of code that has been written after `since`, a ctime in nanoseconds."""
    is_mounted = space.git and not space.move  # Its scanner, which the caller has just updated, then skips nothing.
    written = _changed_after(since, space.scanner if is_mounted else _scanned(space.root))
    for folder in space.boundary.overlaid:
        place, layer = folder.relative_to(space.origin), _scanned(space.boundary.layer(folder) / "files")
        written += (f"{place}/{path}" for path in _changed_after(since, layer))
    for path in written:
        folders = path.split("/")[:-1]
        is_cached = any(name in CACHES or name.startswith(".vite") for name in folders)
        if not (is_cached or DEPENDENCIES.isdisjoint(folders)) and (is_code(path) or path.endswith(".pth")):
            yield _sentence(path, "it is an installed dependency")


def _scanned(top: Path) -> Scanner:
    scanner = Scanner(top, lambda _, names: [name for name in names if name not in CACHES])
    scanner.update()
    return scanner


def _changed_after(since: int, scanner: Scanner) -> list[str]:
    return [path for path, (_, _, _, changed, _) in scanner.files.items() if changed > since]


def _sentence(path: str, reason: str) -> str:
    return f"The edit to {path} was left out: {reason}."


def _change(space: Workspace, snapshot: Snapshot, path: str) -> Change | None:
    try:
        old, new = (space.for_owner(path, blob) for blob in (snapshot.old(path), snapshot.new(path)))
    except PermissionError:
        return None
    # A new link that leads into the workspace by an absolute path becomes a relative one.
    top = space.boundary.seen(snapshot.top)
    if new and new != old and new.mode == LINK and Path(target := os.fsdecode(new.data)).is_relative_to(top):
        new = Blob(LINK, os.fsencode(os.path.relpath(target, (top / path).parent)))
    return None if old == new or ".git" in path.lower().split("/") else Change(path, old, new)


def _is_mount_point(space: Workspace, change: Change) -> bool:
    """An agent's own sandbox leaves an empty file wherever it guarded one that was not there, such as `.bashrc`."""
    name = change.path.rpartition("/")[2]
    is_meant = re.fullmatch(r"\.(?:git)?keep|\.nojekyll", name) or name in space.loaded.check.command
    is_hidden = any(part.startswith(".") for part in change.path.split("/"))
    return is_hidden and not (change.old or change.after or is_meant)


def _why_unfit(space: Workspace, change: Change, was_there: Callable[[bytes], bool]) -> str:
    """Why no patch may hold this change. Empty if one may."""
    name = change.path.rpartition("/")[2]
    if not change.old and is_env_file(name) and not is_code(name) and not is_sample(name):
        return "it is a new .env file"
    new = change.new.data if change.new else b""
    if new.startswith(_COMPILED):
        return "it is a compiled program"
    # A look-alike that the agent has split over lines could not be turned back into the real token.
    ends = (piece for each in space.secrets.look_alikes.values() for piece in (each[-16:-8], each[-8:]))
    pieces = (re.escape(piece) for piece in ends if len(piece) == 8)
    unwanted = {
        "it holds redacted text": [PLACEHOLDER.encode(), STAND_IN.encode(), *pieces],
        "it holds a secret": [re.escape(value) for value in (*space.secrets.values, *space.secrets.look_alikes)],
        "it names the temporary copy": [PREFIX.encode() + b"[0-9a-f]{12}"],
    }
    for reason, patterns in unwanted.items():
        if not all(map(was_there, {found[0] for pattern in patterns for found in re.finditer(pattern, new)})):
            return reason
    return ""
