"""Commits a patch on a new branch, and leaves the owner's files, index and branch as they are."""

import os
from collections.abc import Callable
from pathlib import Path

from gate import GateError
from gate.system.digest import digest_of
from gate.system.git import IDENTITY, ask, git, has_ref
from gate.system.scratch import brief
from gate.workspace.apply import committed_forms, refuse_midway
from gate.workspace.checkout import Checkout
from gate.workspace.files import LINK, Files
from gate.workspace.patch import Patch


def apply_to_branch(
    patch: Patch,
    checkout: Checkout,
    branch: str,
    message: str,
    *,
    owners: Checkout | None = None,
    approve: Callable[[Files], None] = lambda _: None,
) -> str:
    """Commits the patch alone, on a new branch from the checkout's HEAD, and returns the commit.

    The branch is made in `owners`, where that is another repository. `approve` sees the files first, and may raise.
    """
    top = (owners or checkout).root
    if not (parent := checkout.head()):
        raise GateError(f"{top} has no git commit to branch from. Apply the patch without --branch.")
    refuse_midway(checkout)
    if ask(top, "check-ref-format", "--branch", branch) != branch:
        raise GateError(f"{branch!r} is not a name that git allows for a branch. Choose another.")
    if has_ref(top, f"refs/heads/{branch}"):
        raise GateError(f"the branch {branch} already exists. Choose another name.")
    for path in patch.files:
        if inner := next((each for each in Path(path).parents[:-1] if (top / each / ".git").exists()), None):
            raise GateError(f"{path} belongs to the repository in {inner}. Apply the patch without --branch.")
    if not (result := next(filter(None, map(patch.onto, committed_forms(patch, checkout))), None)):
        raise GateError(
            "the patch does not fit the last commit: it builds on uncommitted work, or its files have "
            "changed. Commit that work first, or apply the patch without --branch."
        )
    approve(result)
    if top != checkout.root:
        only_the_commits = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        git(top, "fetch", "--quiet", *only_the_commits, str(checkout.root), "HEAD")
    made = _commit(top, parent, result, f"{message}\n\n{_trailer(patch)}\n")
    git(top, "update-ref", "-m", "gate apply", f"refs/heads/{branch}", made, "")
    return made


def commit_of(patch: Patch, checkout: Checkout, branch: str) -> str | None:
    """The id of the branch's last commit, if that commit is this patch."""
    found = ask(checkout.root, "log", "-1", "--no-show-signature", "--format=%H %B", f"refs/heads/{branch}", "--") or ""
    return found.split()[0] if found.rstrip().endswith(_trailer(patch)) else None


def _trailer(patch: Patch) -> str:
    return f"Gate-Patch: {digest_of(patch.diff)[:12]}"


def _commit(top: Path, parent: str, content: Files, message: str) -> str:
    entries = b""
    for path, blob in content.items():
        name = "0" * len(parent)  # With a mode of 0, this removes the file.
        if blob:
            # The owner's filters do run here, or git-crypt's files would be committed in the clear.
            conversion = "--no-filters" if blob.mode == LINK else f"--path={path}"
            name = git(top, "hash-object", "-w", "--stdin", conversion, stdin=blob.data).decode().strip()
        entries += os.fsencode(f"{blob.mode if blob else 0:o} {name}\t{path}\0")
    with brief() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(top, "read-tree", parent, env=index)
        git(top, "update-index", "-z", "--index-info", stdin=entries, env=index)
        made = git(top, "write-tree", env=index).decode().strip()
    # commit-tree takes no notice of commit.gpgSign. If signing fails, so does the commit.
    signs = ask(top, "config", "--type=bool", "commit.gpgSign") == "true"
    is_known = ask(top, "var", "GIT_AUTHOR_IDENT") and ask(top, "var", "GIT_COMMITTER_IDENT")
    command = ("commit-tree", "--gpg-sign" if signs else "--no-gpg-sign", "-p", parent, made)
    return git(top, *command, stdin=message.encode(), env={} if is_known else IDENTITY).decode().strip()
