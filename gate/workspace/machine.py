"""What a probe depends on outside the tree: programs, installed dependencies, variables and local settings.

Each pass takes this fingerprint, so it is worked out with plain strings and few system calls.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path

from gate.system.digest import digest_of
from gate.system.stamps import stamp_of, stat_of, until_changed
from gate.workspace.file_types import CACHES
from gate.workspace.loaded import LoadedCheck
from gate.workspace.revision import Tree

Fingerprint = Mapping[str, str]  # A stamp or a digest of each part, by the words that name it to a person.
INSTALLED = "what is installed in "

_TOOLCHAINS = ("python", "python3", "node", "go", "cargo", "rustc", "java", "ruby", "php", "cc", "make", "git")
# These differ from one shell, service or CI job to the next, and mean nothing to a test.
OF_THE_SESSION = (
    r"(?:GATE|SSH|XDG_SESSION|TERM|TMUX|ITERM|KITTY|VSCODE|GITHUB|RUNNER|DBUS|SYSTEMD|JOURNAL|CLAUDE|CODEX)(?:_.*)?"
    r"|.*(?:_ID|_PID|_TTY)|WINDOWID|COLUMNS|LINES|DISPLAY|HOSTNAME|STY"
)


def fingerprint(loaded: LoadedCheck, tree: Tree | None) -> Fingerprint:
    """Nothing in it comes from a secret's value."""
    programs = _programs(loaded)
    top = f"{loaded.checkout.root}/"
    parts = {f"the program {name}": stamp for name, (_, stamp) in programs.items()}
    for folder in _dependency_folders(loaded, programs):
        parts[INSTALLED + folder.removeprefix(top)] = _digest_of_packages(folder)
    for folder in _project_folders(loaded):
        for file in _paths_in(folder, ".env"):
            parts[file.removeprefix(top)] = stamp_of(stat_of(file))
    parts |= tree.secret if tree else {}
    parts["the time zone"] = stamp_of(stat_of("/etc/localtime"))
    return parts | _variables(tuple((loaded.env | dict.fromkeys(loaded.secrets, "")).items()))


def dependency_folders(loaded: LoadedCheck) -> list[str]:
    """The folders of installed packages, of the project and of the Python environments that the probe may use."""
    return _dependency_folders(loaded, _programs(loaded))


def find_program(loaded: LoadedCheck, name: str) -> str | None:
    """The path that the probe's shell would find."""
    return next((path for path, _ in _find_programs(loaded, (name,)).values()), None)


def listening() -> list[int]:
    """The TCP ports on which something listens. Only Linux shows them to an ordinary user."""
    ports: set[str] = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            ports.update(re.findall(r":(\w{4}) 0+:0000 0A ", Path("/proc/net", table).read_text()))
    return sorted(int(port, 16) for port in ports)


def is_cache(name: str) -> bool:
    """Whether a file or folder of this name is written by merely running or editing the code."""
    return name in CACHES or name.startswith((".vite", ".tmp", ".idea", ".vscode")) or name.endswith((".log", ".swp"))


def _programs(loaded: LoadedCheck) -> dict[str, tuple[str, str]]:
    """The programs that the command names, and the usual toolchains."""
    return _find_programs(loaded, (*_programs_named_in(loaded.check.command), *_TOOLCHAINS))


@lru_cache(maxsize=1024)
def _programs_named_in(command: str) -> list[str]:
    """The project's own scripts are part of its tree, and are left out."""
    words = re.findall(r"(?<![^\s;&|(])[\w./+-]+", command)[:20]
    return [word for word in words if not word.isdigit() and re.search(r"^\w[^/]*$|^/|env\w*/bin/|\.bin/", word)]


def _find_programs(loaded: LoadedCheck, names: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """The path and the stamp of each program that is there, by its name."""
    here = str(loaded.checkout.folder)
    places = [(name, os.path.normpath(os.path.join(here, name))) for name in names if "/" in name]
    for folder in dict.fromkeys(loaded.env.get("PATH", os.defpath).split(os.pathsep)):
        try:
            search = _searcher(folder if folder.startswith("/") else f"{here}/{folder}")
        except OSError:
            continue
        places += filter(None, map(search, names))
    found = {}
    for name, path in places:
        if name not in found and (about := stat_of(path)) and stat.S_ISREG(about.st_mode) and about.st_mode & 0o111:
            found[name] = (path, stamp_of(about))
    return found


@until_changed(256)
def _searcher(folder: str) -> Callable[[str], tuple[str, str] | None]:
    """It remembers name by name, so that checks with different commands share what they have in common."""
    return cache(partial(_search, folder))


def _search(folder: str, name: str) -> tuple[str, str] | None:
    """The name and its path, if this folder of PATH has it."""
    path = os.path.normpath(f"{folder}/{name}")
    return (name, path) if "/" not in name and os.path.lexists(path) else None


def _dependency_folders(loaded: LoadedCheck, programs: Mapping[str, tuple[str, str]]) -> list[str]:
    folders, prefixes = [], []
    for each in _project_folders(loaded):
        folders += [f"{each}/node_modules", f"{each}/vendor"]
        prefixes += [f"{each}/.venv", f"{each}/venv"]
    prefixes += [path.rsplit("/", 2)[0] for path, _ in programs.values()]  # A program is at PREFIX/bin/NAME.
    prefixes += filter(None, map(loaded.env.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for prefix in dict.fromkeys(prefixes):
        if _exists(f"{prefix}/pyvenv.cfg") or _exists(f"{prefix}/conda-meta"):
            folders += [f"{each}/site-packages" for each in _paths_in(f"{prefix}/lib", "python")]
    for variable in ("PYTHONPATH", "NODE_PATH"):
        named = filter(os.path.isabs, loaded.env.get(variable, "").split(os.pathsep))
        folders += [each for each in named if not Path(each).is_relative_to(loaded.checkout.root)]
    return list(dict.fromkeys(os.path.realpath(each) for each in folders if _exists(f"{each}/")))


def _project_folders(loaded: LoadedCheck) -> Iterable[str]:
    return dict.fromkeys((str(loaded.checkout.folder), str(loaded.checkout.root)))


def _digest_of_packages(folder: str) -> str:
    """An install replaces a package's folder. That folder's time is no guide, as running it writes caches there."""
    with suppress(OSError):
        entries, files = _packages_in(folder)
        return _digest(f"{entries} {[os.lstat(each).st_mtime_ns for each in files]}")
    return ""


@until_changed(256)
def _packages_in(folder: str) -> tuple[str, list[str]]:
    """A digest of a folder's entries, and the plain files among them, which can be written without changing it."""
    entries = sorted((each for each in os.scandir(folder) if not is_cache(each.name)), key=lambda each: each.name)
    files = [each.path for each in entries if each.is_file(follow_symlinks=False)]
    return _digest("\n".join(f"{each.name} {each.inode()}" for each in entries)), files


@lru_cache(maxsize=8)
def _variables(env: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {f"the variable {name}": _digest(value) for name, value in env if not re.fullmatch(OF_THE_SESSION, name)}


def _digest(text: str) -> str:
    return digest_of(os.fsencode(text))[:8]


def _exists(path: str) -> bool:
    """Several times as quick as `os.path.exists`, for a path that is not there."""
    return os.access(path, os.F_OK)


def _paths_in(folder: str, start: str) -> list[str]:
    """Of a folder's entries, those whose names start in this way."""
    with suppress(OSError):
        return [f"{folder}/{name}" for name in _names_in(folder) if name.startswith(start)]
    return []


@until_changed(256)
def _names_in(folder: str) -> list[str]:
    return sorted(os.listdir(folder))
