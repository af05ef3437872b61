"""The one place where git is called.

The owner's repository is read with their configuration, less every part that runs a program or writes.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO

from gate import GateError

TIMEOUT = 300
SUBMODULE = "160000"  # The mode of a submodule, in a tree or in the index.
UNCONFIGURED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}  # Reads no global or system config.

# Every other GIT_ variable could point git at another repository, as it does inside a hook.
_KEPT = (
    "GIT_AUTHOR_",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMITTER_",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SSL_",
)
_QUIET = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "core.splitIndex": "false", "gc.auto": "0"}
IDENTITY = {
    "GIT_AUTHOR_NAME": "gate",
    "GIT_AUTHOR_EMAIL": "gate@localhost",
    "GIT_COMMITTER_NAME": "gate",
    "GIT_COMMITTER_EMAIL": "gate@localhost",
}


class GitFailed(GateError):
    pass


def git(
    folder: Path,
    *args: str,
    stdin: bytes | IO[bytes] = b"",
    env: Mapping[str, str] = {},
    config: Mapping[str, str] = {},
    as_owner: bool = False,
) -> bytes:
    """`as_owner` is for what a person has asked for, such as a push: their hooks run, as if they had typed it."""
    import subprocess  # A passing tick has no use for it.

    settings = {**config} if as_owner else {**_QUIET, **config}
    variables = {**detached(os.environ), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    if as_owner:
        variables |= _credentials_of(os.environ)
    variables |= configured(list(settings.items()))
    try:
        ran = subprocess.run(
            ["git", *args],
            cwd=folder,
            env={**variables, **env},
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            timeout=TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(f"cannot run git in {folder}: {error}. Is git installed?") from None
    if ran.returncode:
        raise GitFailed(f"git {args[0]} failed in {folder}: {ran.stderr.decode(errors='replace').strip()}")
    return ran.stdout


def ask(folder: Path, *args: str) -> str | None:
    """git's output as text, or None if it fails."""
    try:
        return os.fsdecode(git(folder, *args)).removesuffix("\n")
    except GitFailed:
        return None


def names(output: bytes) -> list[str]:
    """The entries of a command run with -z."""
    return os.fsdecode(output).split("\0")[:-1]


def ask_names(folder: Path, *args: str) -> list[str]:
    """The same, or none if the command fails."""
    return (ask(folder, *args) or "").split("\0")[:-1]


def has_ref(top: Path, ref: str) -> bool:
    return ask(top, "show-ref", "--verify", ref) is not None


def list_settings(top: Path, *options: str) -> list[tuple[str, str]]:
    """Each key, in lower case, with its value. A key may come more than once."""
    entries = (each.partition("\n") for each in names(git(top, "config", "-z", *options, "--list")))
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def list_tree(top: Path, commit: str, *paths: str) -> Iterator[tuple[str, str, str]]:
    """The path, the mode and the id of each file and submodule in a commit, or only of those at `paths`."""
    for entry in names(git(top, "ls-tree", "-rz", commit, "--", *paths, env={"GIT_LITERAL_PATHSPECS": "1"})):
        about, _, path = entry.partition("\t")
        mode, _, object_id = about.split()
        yield path, mode, object_id


def contents(folder: Path, objects: Sequence[str], *, env: Mapping[str, str] = {}) -> list[bytes | None]:
    """Reads any number of objects with one process. Each is named by its id, or as `COMMIT:PATH`.

    None stands for one that git does not have.
    """
    # Names go one to a line, so a path with a newline in it cannot be asked for.
    question = "".join("\n" if "\n" in name else f"{name}\n" for name in objects)
    answer = git(folder, "cat-file", "--batch", "--buffer", stdin=os.fsencode(question), env=env) if objects else b""
    found: list[bytes | None] = []
    position = 0
    for _ in objects:
        start = answer.index(b"\n", position) + 1
        size = answer[position:start].split()[-1]  # The header is "ID TYPE SIZE", or "NAME missing".
        if size.isdigit():
            found.append(answer[start : start + int(size)])
            position = start + int(size) + 1
        else:
            found.append(None)
            position = start
    return found


def detached(env: Mapping[str, str]) -> dict[str, str]:
    """The environment without whatever ties git to one repository."""
    return {name: value for name, value in env.items() if not name.startswith("GIT_") or name.startswith(_KEPT)}


def for_remote(env: Mapping[str, str]) -> dict[str, str]:
    """The environment in which git reaches a remote with the owner's login, and never asks for a password."""
    return {**detached(env), **_credentials_of(env), "GIT_TERMINAL_PROMPT": "0"}


def configured(settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The variables that give git these settings."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def top_of(folder: Path) -> Path | None:
    """The top of the checkout around a folder, found without starting git."""
    for place, top in lineage(str(folder)).items():
        if os.access(f"{place}/.git", os.F_OK):
            return top
    return None


@lru_cache
def lineage(folder: str) -> dict[str, Path]:
    """A folder and those above it, nearest first, each by its text. Every tick asks, and a `Path` is slow to build."""
    return {str(each): each for each in (Path(folder), *Path(folder).parents)}


def git_folder(top: Path) -> Path | None:
    """None unless this is the top of a repository. The usual case is answered without starting git."""
    usual = top / ".git"
    if not os.path.lexists(usual):
        return None
    # git decides whether to trust a repository that belongs to someone else.
    is_whole = all(os.path.exists(usual / name) for name in ("HEAD", "objects", "refs"))
    if is_whole and usual.stat().st_uid == top.stat().st_uid == os.geteuid():
        return usual.resolve()
    prefix, _, folder = (ask(top, "rev-parse", "--show-prefix", "--absolute-git-dir") or "").partition("\n")
    return Path(folder) if folder and not prefix else None


def common_folder(own: Path) -> Path:
    """For the git folder of a linked worktree, the main one that it shares. For any other, that folder itself."""
    pointer = own / "commondir"
    return (own / os.fsdecode(pointer.read_bytes()).rstrip("\r\n")).resolve() if pointer.exists() else own


def _credentials_of(env: Mapping[str, str]) -> dict[str, str]:
    """The variables by which git logs in to a remote."""
    return {name: value for name, value in env.items() if name.startswith(("GIT_SSH", "GIT_ASKPASS", "SSH_"))}
