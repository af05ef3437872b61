"""A command that a project has for checking itself, and what every reader of a manifest needs."""

from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.system.git import top_of

LARGEST = 2_000_000  # Bytes in a manifest.


class Found(NamedTuple):
    role: str  # test, lint, types or format.
    probe: str
    setup: str | None = None
    fix: str | None = None
    unfit: str | None = None  # Why it only looks right, and is passed over.


def text_of(path: Path) -> str:
    if not path.is_file():
        return ""
    if path.stat().st_size > LARGEST:
        raise GateError(f"{path} is over {LARGEST // 10**6} MB. Set its checks up with `gate new`.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def within_checkout(folder: Path) -> list[Path]:
    """The folder, and those around it up to the top of its checkout."""
    top = top_of(folder) or folder
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def has(folder: Path, *names: str) -> bool:
    return any((folder / name).exists() for name in names)
