"""The git folders of a copy. They have no remotes, hooks or credentials, and nothing in them reaches the owner's.

A probe sees the owner's commits, branches and index, which it may depend on. The agent sees one commit that
holds everything, so that no reset or checkout of its own can turn the owner's unsaved work into its patch.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gate.repair.files import Blob
from gate.repair.patch import commit
from gate.system.git import Private, ask, git
from gate.system.sources import CACHES, DEPENDENCIES

_SETTINGS = "[core]\nbare = false\ntrustctime = false\ncheckStat = minimal\n[gc]\nauto = 0\n"
_AUTHOR = "[user]\nname = gate\nemail = gate@localhost\n[commit]\ngpgSign = false\n"
_OF_THE_TREE = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|sparsecheckout(cone)?|whitespace)$"


def common_folder(repository: Path) -> Path:
    """The git folder that a repository shares with its linked worktrees."""
    return (repository / (ask(repository, "rev-parse", "--git-common-dir") or ".git")).resolve()


def borrow(original: Path, folder: Path) -> None:
    """Makes a git folder that reads the original's objects, and has its own copy of all else."""
    common, own = common_folder(original), Path(ask(original, "rev-parse", "--absolute-git-dir") or "")
    private = _repository(folder, ask(original, "rev-parse", "--show-object-format") or "sha1")
    (folder / "info/attributes").unlink()
    (folder / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
    shared = [common / name for name in ("shallow", "info/exclude", "info/attributes")]
    for source in (*shared, own / "index", own / "info/sparse-checkout", *own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):  # The index must keep its time, by which git tells a racy entry.
            shutil.copy2(source, folder / source.relative_to(common if source in shared else own))
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    (folder / "packed-refs").write_bytes(
        git(original, "for-each-ref", "--format=%(objectname) %(refname)", *kinds)
    )
    branch = ask(original, "symbolic-ref", "--quiet", "HEAD")
    (folder / "HEAD").write_bytes(
        os.fsencode(f"ref: {branch}\n" if branch else f"{ask(original, 'rev-parse', 'HEAD')}\n")
    )
    for line in (ask(original, "config", "--get-regexp", _OF_THE_TREE) or "").splitlines():
        key, _, value = line.partition(" ")
        private("config", key, value or "true")


def single_commit(folder: Path, content: Iterable[tuple[str, Blob]]) -> None:
    private = _repository(folder, "sha1")
    commit(private, "main", content)
    private("read-tree", "main")
    (folder / "info/exclude").write_text("".join(f"{name}\n" for name in sorted(CACHES | DEPENDENCIES)))


def point(links: Mapping[str, str | None]) -> None:
    """Has each `.git` lead to the git folder given for it, or to none."""
    for link, folder in links.items():
        with suppress(OSError):  # The agent has put its own there, or its sandbox guards the name.
            Path(link).unlink(missing_ok=True)
            if folder:
                os.symlink(folder, link)


def _repository(folder: Path, object_format: str) -> Private:
    private = Private(folder, object_format=object_format)
    with (folder / "config").open("a") as config:
        config.write(_SETTINGS + _AUTHOR)
    private("config", "--replace-all", "core.bare", "false")
    return private
