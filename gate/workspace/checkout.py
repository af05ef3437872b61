"""The owner's checkout: where to probe, what to copy and where to apply. It need not have git."""

import os
import re
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from pathlib import Path

from gate.system.digest import digest_of
from gate.system.git import ask, common_folder, git_folder, lineage, list_settings, top_of
from gate.system.home import Home
from gate.workspace import reuse

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "git am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick",
    "BISECT_LOG": "bisect",
}

_SHARED = ("/tmp", "/home", "/Users")
_IN_PROGRESS = r"(?i:^\W*wip\b|\Wwip\W*$|^work in progress\b)|^(?:fixup|squash|amend)! "
MOST_IN_PROGRESS = 50  # Commits that are searched for such a mark.


class Checkout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # Where the probe and the check's other commands run.

    @cached_property
    def root(self) -> Path:
        """What is copied, and where a patch is applied: the top of the repository, or else the folder itself.

        A folder that the repository around it ignores, as one of dotfiles would, is its own checkout.
        """
        folder = _resolved(self.folder)
        if not (nearest := top_of(folder)) or (nearest == folder and not top_of(folder.parent)):
            return folder  # No repository lies around it, so a passing tick need not ask git.
        top = Path(ask(folder, "rev-parse", "--show-toplevel") or folder)
        if top not in folder.parents or ask(top, "check-ignore", f"./{folder.relative_to(top)}"):
            return folder
        return top

    @cached_property
    def is_wide(self) -> bool:
        """Whether it is a home, or a folder that many share, and so is no project."""
        return self.root in _wide_folders(os.environ.get("HOME"))

    def head(self) -> str | None:
        return self._ask("rev-parse", "--quiet", "--verify", "HEAD")

    def branch(self) -> str | None:
        found = self._ask("symbolic-ref", "--quiet", "HEAD")
        return found.removeprefix("refs/heads/") if found else None

    def has_branch(self, name: str) -> bool:
        return self._ask("show-ref", "--verify", f"refs/heads/{name}") is not None

    def descends_from(self, commit: str) -> bool:
        return self._ask("merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD") is not None

    def last_finished(self, commit: str) -> str | None:
        """This commit, or else the nearest before it that is not marked as work in progress."""
        return next((each for each, is_marked in self._latest_commits(commit) if not is_marked), None)

    def end_of_work_in_progress(self, commit: str) -> str | None:
        """The last in the row of marked commits that holds this one. None if it is unmarked, or has been pushed."""
        end = None
        for each, is_marked in self._latest_commits("HEAD", "--not", "--remotes"):
            end = (end or each) if is_marked else None
            if each == commit:
                return end
        return None

    def is_behind(self) -> bool:
        """Whether HEAD is part of a branch's past, and is the tip of none. CI checks out a tip with no branch."""
        tips = self._ask("for-each-ref", "--contains=HEAD", "--format=%(objectname)", "refs/heads", "refs/remotes")
        return bool(tips and self.head() not in tips.split())

    def stashes(self) -> dict[str, tuple[str, int]]:
        """By the id of each stash, the commit that it was made on, and when. Newest first."""
        found = self._ask("log", "--walk-reflogs", "--no-show-signature", "--format=%H %ct %P", "refs/stash", "--")
        return {stash: (base, int(made)) for stash, made, base, *_ in map(str.split, (found or "").splitlines())}

    def has_stashed(self, paths: Collection[str], since: float) -> bool:
        """Whether a stash that was made on HEAD after that time changes one of these files."""
        head = self.head()
        newer = (stash for stash, (base, made) in self.stashes().items() if base == head and made >= int(since))
        compare = ("--literal-pathspecs", "diff-tree", "-r")
        return any(self._ask(*compare, f"{stash}^", stash, "--", *paths) for stash in newer)

    def git_folder(self) -> Path | None:
        return git_folder(self.root)

    def operation(self) -> str | None:
        """The git operation that the owner is in the middle of."""
        if not (folder := self.git_folder()):
            return None
        for marker, name in _OPERATIONS.items():
            if (folder / marker).exists():
                return name
        # A conflict from `git stash pop` or `git merge --squash` leaves no marker.
        return "merge" if self._ask("ls-files", "--unmerged") else None

    def lock(self, home: Home) -> Path:
        """Held by whoever writes to the checkout: an apply, an undo, or an agent that works in place."""
        return home.folder("locks") / f"checkout-{digest_of(bytes(self.root))[:16]}"

    def _latest_commits(self, *which: str) -> list[tuple[str, bool]]:
        """Newest first, each with whether it is marked as work in progress."""
        options = (f"-{MOST_IN_PROGRESS}", "--first-parent", "--no-show-signature", "--format=%H %s")
        commits = (line.partition(" ") for line in (self._ask("log", *options, *which, "--") or "").split("\n"))
        return [(each, bool(re.search(_IN_PROGRESS, subject))) for each, _, subject in commits if each]

    def _ask(self, *question: str) -> str | None:
        return ask(self.root, *question) if os.path.lexists(self.root / ".git") else None


def settings_of(top: Path) -> Mapping[str, str]:
    """All of git's settings for a repository, by their keys in lower case."""
    own = git_folder(top) or top
    files = (common_folder(own) / "config", own / "config.worktree")
    text = b"".join(each.read_bytes() for each in files if each.exists())
    # An agent that works in place may write to the repository's own settings, or to a file that they include.
    if b"include" in text.lower():
        return dict(list_settings(top))
    return reuse.listing((top, text), lambda: dict(list_settings(top)))


def _resolved(folder: Path) -> Path:
    """Most folders are given by their real path, and it is several times as quick to see that as to resolve one."""
    place = str(folder)
    is_real = place.startswith("/") and ".." not in place and not any(map(os.path.islink, lineage(place)))
    return folder if is_real else Path(os.path.realpath(place))


@cache
def _wide_folders(_home_variable: str | None) -> set[Path]:
    """Each tick asks, so they are found only once for the variable that chooses the home."""
    shared = [Path(each).resolve() for each in _SHARED]
    return {Path.home().resolve(), *shared, *(parent for each in shared for parent in each.parents)}
