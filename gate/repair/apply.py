"""The only code that writes to the owner's checkout. It never touches their index or their branch."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from gate.errors import GateError
from gate.repair import files
from gate.repair.files import LINK, Blob, Files
from gate.repair.patch import Patch
from gate.system import tree
from gate.system.git import IDENTITY, GitFailed, ask, git, names
from gate.system.home import Home

PATIENCE = 3  # Seconds to wait for the lock: enough for another apply, and not for an agent.


class Standing(StrEnum):
    UNCHANGED = "unchanged"
    MOVED = "moved"  # Its files have changed, but it still applies cleanly.
    STALE = "stale"
    PRESENT = "present"  # It is in the tree already.


def checkout_lock(top: Path, home: Home) -> Path:
    return home.folder("locks") / f"checkout-{hashlib.sha256(bytes(top)).hexdigest()[:16]}"


def standing(patch: Patch, folder: Path) -> Standing:
    try:
        return _standing(patch, patch.read(tree.root(folder)))
    except PermissionError:
        return Standing.STALE


def apply(patch: Patch, folder: Path, home: Home) -> None:
    refusals = {
        Standing.PRESENT: "the patch is already in the checkout. Nothing was changed.",
        Standing.STALE: "the patch no longer fits {files}. Nothing was changed. See it with `gate diff`.",
    }
    _change(patch, folder, home, refusals)


def undo(patch: Patch, folder: Path, home: Home) -> None:
    refusals = {
        Standing.PRESENT: "the patch is not in the checkout, so there is nothing to undo.",
        Standing.STALE: "later edits to {files} overlap the patch. Nothing was changed. Undo it by hand.",
    }
    _change(patch.reverse(), folder, home, refusals)


def apply_to_branch(patch: Patch, folder: Path, branch: str, message: str) -> str:
    """Commits the patch alone, on a new branch from HEAD, and returns the commit."""
    top = tree.root(folder)
    if not (parent := tree.head(top)):
        raise GateError(f"{top} has no git commit to branch from. Apply the patch without --branch.")
    _refuse_midway(top)
    if ask(top, "check-ref-format", "--branch", branch) != branch:
        raise GateError(f"{branch!r} is not a name that git allows for a branch. Choose another.")
    if ask(top, "rev-parse", "--quiet", "--verify", f"refs/heads/{branch}"):
        raise GateError(f"the branch {branch} already exists. Choose another name.")
    for path in patch.files:
        if inner := next((each for each in Path(path).parents[:-1] if (top / each / ".git").exists()), None):
            raise GateError(f"{path} belongs to the repository in {inner}. Apply the patch without --branch.")
    # The patch holds bytes as they were on disk, which git may have converted on their way out.
    forms = (_committed(top, parent, patch, form) for form in ("blob", "--filters"))
    if not (result := next(filter(None, map(patch.onto, forms)), None)):
        raise GateError(
            "the patch does not fit the last commit: it builds on uncommitted work, or its files have "
            "changed. Commit that work first, or apply the patch without --branch."
        )
    made = _commit(top, parent, result, message)
    git(top, "update-ref", "-m", "gate apply", f"refs/heads/{branch}", made, "")
    return made


def _standing(patch: Patch, current: Files) -> Standing:
    if patch.starts_from(current):
        return Standing.UNCHANGED
    if patch.is_in(current):
        return Standing.PRESENT
    return Standing.MOVED if patch.onto(current) else Standing.STALE


def _change(patch: Patch, folder: Path, home: Home, refusals: dict[Standing, str]) -> None:
    top = tree.root(folder)
    with _locked(top, home):
        _refuse_midway(top)
        try:
            current = patch.read(top)
            found = _standing(patch, current)
            if found in refusals or not (result := patch.onto(current)):
                refusal = refusals.get(found, refusals[Standing.STALE])
                raise GateError(refusal.format(files=", ".join(patch.files[:5])))
            if patch.read(top) != current:
                raise GateError("a file was saved just as the patch was applied. Nothing was changed. Try again.")
            files.write(top, result, durable=True)
        except OSError as error:
            place = error.filename2 or error.filename or top
            raise GateError(f"cannot change {place}: {error.strerror}. Nothing was changed.") from None


@contextmanager
def _locked(top: Path, home: Home) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        with FileLock(checkout_lock(top, home), timeout=PATIENCE, mode=0o600):
            yield
    except Timeout:
        raise GateError(f"an agent is working in {top}. Wait for it, or end it with `gate stop`.") from None


def _refuse_midway(top: Path) -> None:
    if operation := tree.operation(top):
        raise GateError(f"{top} is in the middle of a {operation}. Finish or abort that first.")


def _committed(top: Path, parent: str, patch: Patch, form: str) -> Files:
    found: dict[str, Blob | None] = dict.fromkeys(patch.files)
    for entry in names(git(top, "--literal-pathspecs", "ls-tree", "-rz", parent, "--", *patch.files)):
        about, _, path = entry.partition("\t")
        if path in found:
            found[path] = Blob(int(about[:6], 8), git(top, "cat-file", form, f"{parent}:{path}"))
    return found


def _commit(top: Path, parent: str, content: Files, message: str) -> str:
    entries = b""
    for path, blob in content.items():
        name = "0" * len(parent)
        if blob:
            # The owner's filters do run here, or git-crypt's files would be committed in the clear.
            conversion = "--no-filters" if blob.mode == LINK else f"--path={path}"
            name = git(top, "hash-object", "-w", "--stdin", conversion, stdin=blob.data).decode().strip()
        entries += os.fsencode(f"{blob.mode if blob else 0:o} {name}\t{path}\0")
    with tempfile.TemporaryDirectory(prefix="gate-index-") as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(top, "read-tree", parent, env=index)
        git(top, "update-index", "-z", "--index-info", stdin=entries, env=index)
        made = git(top, "write-tree", env=index).decode().strip()
    command = ("commit-tree", "--no-gpg-sign", "-p", parent, made)
    try:
        return git(top, *command, stdin=message.encode()).decode().strip()
    except GitFailed:  # git does not know who the owner is.
        return git(top, *command, stdin=message.encode(), env=IDENTITY).decode().strip()
