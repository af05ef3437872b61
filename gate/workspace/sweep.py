"""Temporary folders that do not outlive their run.

They lie outside gate's home, which the agent may not see. The home keeps a note of each, locked by its run.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gate import GateError
from gate.system.home import Home
from gate.system.locks import try_lock
from gate.system.scratch import BRIEF

PREFIX = "gate-copy-"


@contextmanager
def temporary(
    home: Home, *, outside: Sequence[Path] = (), short: bool = False, preferred: Path | None = None
) -> Iterator[Path]:
    """A `short` folder leaves room for a Unix socket's path, which macOS holds to 104 bytes."""
    folder = _place([*home, *outside], preferred, short=short) / f"{PREFIX}{os.urandom(6).hex()}"
    note = home.folder("copies") / folder.name
    draft = note.with_name(f".{note.name}")
    with try_lock(draft):
        draft.write_bytes(bytes(folder))
        draft.rename(note)  # So a sweep never sees it unlocked.
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            _discard(folder, note)


def sweep(home: Home) -> None:
    """Removes the folders of runs that died."""
    for folder in Path(tempfile.gettempdir()).glob(f"{BRIEF}*"):
        with suppress(OSError):  # Its own process may be removing it.
            if folder.lstat().st_uid == os.getuid():
                _discard_if_free(folder)
    for note in (home.state / "copies").glob(f"{PREFIX}*"):
        with try_lock(note) as held, suppress(FileNotFoundError):
            if held is not None:
                _discard(Path(os.fsdecode(note.read_bytes())), note)


def remove(path: Path) -> None:
    """Removes a file, or a folder however its modes have been set."""
    if path.is_symlink() or not path.is_dir():
        return path.unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_removable(path)
        shutil.rmtree(path, ignore_errors=True)


def _discard_if_free(folder: Path) -> None:
    """Raises OSError if the folder is in use, or has just gone."""
    opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        remove(folder)
    finally:
        os.close(opened)


def _place(taken: Sequence[Path], preferred: Path | None, *, short: bool) -> Path:
    places = [Path(each).resolve() for each in (preferred, tempfile.gettempdir(), "/tmp", "/var/tmp") if each]
    for place in sorted(places, key=lambda each: short and len(bytes(each)) > 24):
        if not any(map(place.is_relative_to, taken)) and os.access(place, os.W_OK):
            return place
    raise GateError("there is no temporary folder outside the checkout and gate's home. Set TMPDIR to one.")


def _discard(folder: Path, note: Path) -> None:
    if folder.name == note.name:  # Whatever else a damaged note names is not ours.
        _remove_in_parallel(folder)
        remove(folder)
        if folder.exists():
            return
    note.unlink(missing_ok=True)


def _remove_in_parallel(folder: Path) -> None:
    """Many parts at once: a disk that trims each freed block spends most of the time waiting.

    Threads would spend it on each other instead, as every call hands over the interpreter's lock.
    """
    parts = [] if folder.is_symlink() else [str(folder)]
    with suppress(OSError):
        for _ in range(4):  # Down to the packages in a project's node_modules.
            parts = [each.path for part in parts for each in os.scandir(part) if each.is_dir(follow_symlinks=False)]
        if len(parts) > 50:
            batches = ["xargs", "-0", "-P", "8", "-n", str(min(len(parts) // 16 + 1, 100)), "rm", "-rf", "--"]
            subprocess.run(batches, input=os.fsencode("\0".join(parts)), env={"PATH": os.defpath}, capture_output=True)


def _make_removable(folder: Path) -> None:
    """Go's module cache makes its folders read-only, and an overlay closes its working folder."""
    with suppress(OSError):
        folder.chmod(0o700)
    for parent, folders, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
