"""Tells a project's own files from its dependencies and caches, with git or without."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from gate.system.git import SUBMODULE, GitFailed, git, git_folder, lineage, names
from gate.system.home import find_home
from gate.workspace.file_types import MARKERS, NEVER_SOURCE, is_generated
from gate.workspace.scanner import Filter, Scanner, Writes

MOST_FILES, MOST_BYTES = 300_000, 10 << 30  # In a checkout that gate will copy.
_MARKER_NAMES = tuple(MARKERS)


def is_repository(folder: Path) -> bool:
    return git_folder(folder) is not None


def walk(top: Path) -> Iterator[str]:
    """Every file and link outside dependencies and caches, whether git ignores it or not."""
    wanted, waiting = own_names(top), [""]
    while waiting:
        prefix = waiting.pop()
        with suppress(OSError):
            entries = {each.name: each for each in os.scandir(f"{top}/{prefix}")}
            for name in wanted(prefix, entries):
                if entries[name].is_dir(follow_symlinks=False):
                    waiting.append(f"{prefix}{name}/")
                elif entries[name].is_file(follow_symlinks=False) or entries[name].is_symlink():
                    yield prefix + name


def own_names(top: Path) -> Filter:
    """Keeps a walk out of dependencies, caches and homes."""
    homes = {f"{each.relative_to(top)}/" for each in homes_in(top)}

    def wanted(prefix: str, names: Collection[str]) -> list[str]:
        is_foreign = prefix in homes or (prefix and not MARKERS.isdisjoint(names))
        return [] if is_foreign else [name for name in names if not is_generated(name)]

    return wanted


def own_writes(scanner: Scanner, written: Writes) -> Writes:
    """Leaves out what was written among dependencies and in caches, and all but files and links."""
    markers = [path for path in (*scanner.files, *scanner.folders) if path.endswith(_MARKER_NAMES)] if written else []
    own = {path: written[path] for path in only_sources(scanner.top, [*written, *markers]) if path in written}
    return {path: marks for path, marks in own.items() if any(each and _is_file_or_link(each[0]) for each in marks)}


def _is_file_or_link(mode: int) -> bool:
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def listed(top: Path) -> list[str]:
    """The source files, those of nested repositories included. Some may have been deleted."""
    if not is_repository(top):
        return list(islice(walk(top), MOST_FILES + 1))  # Enough to know that there are too many.
    files = []
    for path in only_sources(top, dict.fromkeys(ls_files(top, "--others", "--stage"))):
        if path.endswith("/"):
            files += [path + inner for inner in listed(top / path)]
        else:
            files.append(path)
    return files


def ls_files(top: Path, *kinds: str) -> list[str]:
    """The new files with "--others", and the tracked ones with "--stage". A nested repository ends in a slash."""
    skipped = ["--exclude-standard", *(f"--exclude={name}" for name in NEVER_SOURCE)] if "--others" in kinds else []
    paths = []
    for entry in names(git(top, "ls-files", "-z", "-t", *kinds, *skipped)):
        if entry[0] == "?":
            paths.append(entry[2:])
        else:  # It is "TAG MODE ID STAGE\tPATH".
            path = entry.partition("\t")[2]
            paths.append(f"{path}/" if entry.startswith(SUBMODULE, 2) else path)
    return paths


def only_sources(top: Path, paths: Collection[str]) -> list[str]:
    """Leaves out the paths that lie among dependencies, in a cache or in a home."""
    foreign = {str(each.relative_to(top)) for each in homes_in(top)}
    foreign |= {os.path.dirname(path) for path in paths if os.path.basename(path) in MARKERS}

    def is_source(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return path not in foreign and not is_generated(name) and (not folder or is_source_folder(folder))

    is_source_folder = cache(is_source)  # Many files share a folder.
    return list(filter(is_source, paths))


def ignored(top: Path, paths: Iterable[str]) -> set[str]:
    """The paths that the checkout's ignore rules match. They need not exist."""
    # git refuses the whole question if one path leads through a link.
    asked = [path for path in paths if (top / path).parent.resolve() == (top / path).parent]
    if not asked or not is_repository(top):
        return set()
    question = b"".join(b"./" + os.fsencode(path) + b"\0" for path in asked)
    try:
        answer = git(top, "check-ignore", "-z", "--no-index", "--stdin", stdin=question)
    except GitFailed:  # It exits 1 when nothing matches.
        return set()
    return {path.removeprefix("./") for path in names(answer)}


def homes_in(top: Path) -> list[Path]:
    """The user's home and gate's are no part of a checkout that they happen to lie in."""
    homes = _homes(*map(os.environ.get, ("HOME", "GATE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")))
    return [folder for folder in homes if str(top) in lineage(str(folder)) and folder != top]


@cache
def _homes(*_variables: str | None) -> tuple[Path, ...]:
    """Each tick asks, so they are found only once for the variables that choose them."""
    return (Path.home().resolve(), *find_home())
