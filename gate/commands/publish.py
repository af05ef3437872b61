"""Puts a patch on a branch of its own, and from there in a pull request. The owner's checkout stays as it is."""

import os
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.commands import review
from gate.commands.commit_message import Message, message_for
from gate.incidents import patch_state
from gate.ledger import incidents, patches
from gate.ledger.database import Database
from gate.ledger.records import PatchRecord
from gate.redact import Redactor
from gate.scheduler.client import load_with_secrets
from gate.system import process
from gate.system.git import GitFailed, ask, detached, git, has_ref
from gate.system.progress import Progress
from gate.system.waiting import NEVER_CANCELLED
from gate.wording import listed
from gate.workspace.branch import apply_to_branch, commit_of
from gate.workspace.checkout import Checkout
from gate.workspace.files import Files
from gate.workspace.guarded import source_of
from gate.workspace.loaded import LoadedCheck

GH_TIMEOUT = 120


class Target(NamedTuple):
    remote: str  # To push to.
    base: str | None  # The branch there that the pull request is for. None leaves that to gh.
    has_parent_commit: bool  # The patch was made on a fetched branch, so no commit of the owner's is pushed with it.


def to_branch(db: Database, record: PatchRecord, branch: str, progress: Progress, *, pull_request: bool) -> str:
    """Commits, and with `pull_request` pushes and opens one. After a failure, a second call skips the steps done."""
    if pull_request and record.pull_request:
        return f"Patch {record.id} is in the pull request {record.pull_request} already."
    patch = patch_state.content(db, record)
    loaded = load_with_secrets(db.home, record.check) if store.find(db.home, record.check) else None
    made_for, _ = review.ready(db, record, patch)
    owners = loaded.owners if loaded else made_for
    target = _target(owners, loaded.check.ref if loaded else None) if pull_request else None
    commit = commit_of(patch, owners, branch) if pull_request else None
    caveat = ""
    if not commit:
        if not record.in_tree and review.needs_verifying(record, patch, made_for):
            if loaded or not record.state.passes:
                record = review.verified_again(db, record, patch, made_for, progress)
            else:
                caveat = " It was made for another commit, and this host lacks the check that could verify it again."
        message = "\n\n".join(message_for(db, record, loaded))
        approve = partial(_require_pass_alone, loaded, progress)
        commit = apply_to_branch(patch, made_for, branch, message, owners=owners, approve=approve)
        # Its state stays. The checkout still fails, so the patch goes on holding wakes back until it is merged.
        patches.note_published(db, record.id, branch)
    said = f"Patch {record.id} is commit {commit[:10]} on the new branch {branch}.{review.warning(record)}{caveat}"
    if not target:
        return f"{said} Your checkout is as it was."
    if not target.has_parent_commit:
        _refuse_to_publish_other_work(db, record, owners.root, branch, target.remote)
    redact = loaded.redact if loaded else Redactor()
    progress(f"pushing {branch} to {target.remote}")
    _push(owners.root, branch, target.remote, redact)
    said += f" Pushed it to {target.remote}"
    if not shutil.which("gh"):
        return f"{said}. gh is not installed, so open the pull request yourself."
    progress("opening a pull request")
    where = _open_pull_request(owners.root, branch, target, message_for(db, record, loaded), redact)
    patches.note_published(db, record.id, branch, where)
    return f"{said}, and it is in the pull request {where}"


def _target(owners: Checkout, ref: str | None) -> Target:
    """The remote is the one that `git push` would choose for the branch that the patch repairs."""
    top = owners.root
    fetched_from, base = source_of(owners, ref) if ref else (None, owners.branch())
    remotes = (ask(top, "remote") or "").split()
    preferred = (
        ask(top, "config", f"branch.{base}.pushRemote"),
        ask(top, "config", "remote.pushDefault"),
        fetched_from,
        ask(top, "config", f"branch.{base}.remote"),
        remotes[0] if len(remotes) == 1 else "origin",
    )
    if not (remote := next((each for each in preferred if each in remotes), None)):
        raise GateError(f"{top} has no remote to push to. Add one called origin, or use --branch.")
    has_base = fetched_from or has_ref(top, f"refs/remotes/{remote}/{base}")
    return Target(remote, base if has_base else None, has_parent_commit=bool(fetched_from))


def _refuse_to_publish_other_work(db: Database, record: PatchRecord, top: Path, branch: str, remote: str) -> None:
    """A push cannot be taken back. Of the owner's own commits, it takes only the one that the patch repairs."""
    incident = incidents.get(db, record.incident)
    culprit = incident and incident.culprit and incident.culprit.commit

    def unpushed(*tips: str) -> list[str]:
        asked = ("--ignore-missing", "--stdin", f"refs/heads/{branch}^", "--not", "--remotes")
        found = git(top, "rev-list", *asked, stdin="".join(f"^{tip}\n" for tip in tips).encode())
        return [commit[:7] for commit in found.decode().split() if commit != culprit]

    if others := unpushed():
        with suppress(GitFailed):  # The remote may have more than was last fetched from it.
            url = ask(top, "remote", "get-url", "--push", remote) or remote
            heads = git(top, "ls-remote", "--heads", "--", url, as_owner=True)
            others = unpushed(*os.fsdecode(heads).split()[::2])
    if others:
        raise GateError(
            f"the branch {branch} is made, but not pushed, as it holds commits that you have not pushed: "
            f"{listed(others)}. If they may go, run `git push {remote} {branch}`, then this command again."
        )


def _push(top: Path, branch: str, remote: str, redact: Redactor) -> None:
    try:
        git(top, "push", "--no-follow-tags", "--", remote, f"refs/heads/{branch}:refs/heads/{branch}", as_owner=True)
    except GitFailed as error:
        raise GateError(f"{redact(str(error))}\nThe branch {branch} is made. The same command tries again.") from None


def _open_pull_request(top: Path, branch: str, target: Target, message: Message, redact: Redactor) -> str:
    """Returns its URL, or words that stand for it if gh gave none."""
    argv = ["gh", "pr", "create", f"--head={branch}", f"--title={message.title}", "--body-file=-"]
    if target.base:
        argv.append(f"--base={target.base}")
    env = {**detached(os.environ), "GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
    ran = process.run(argv, cwd=top, env=env, timeout=GH_TIMEOUT, stdin=message.body)
    output = redact(ran.output).strip()
    if (ran.code or ran.timed_out) and "already exists" not in output:
        problem = "it timed out." if ran.timed_out else output[-500:] or f"it exited with {ran.code}."
        raise GateError(f"gh opened no pull request: {problem}\nPushed it to {target.remote}, as {branch}.")
    urls: list[str] = re.findall(r"https?://\S+/pull/\d+", output)
    return urls[-1] if urls else f"for {branch}"


def _require_pass_alone(loaded: LoadedCheck | None, progress: Progress, content: Files) -> None:
    """A patch is verified among the owner's uncommitted files, and the branch will have none of them."""
    from gate.workspace import tracker, trials
    from gate.workspace.copy import NoCopy
    from gate.workspace.revision import tree_of

    if not loaded or not (now := tracker.current(loaded)) or not now.edits:
        return
    loaded.progress = progress
    progress("trying the patch without your uncommitted files")
    try:
        with trials.in_a_copy(loaded, now, NEVER_CANCELLED) as copy:
            if not copy.turn_into(tree_of(loaded.checkout.root, now.commits, {})):
                raise NoCopy("The last commit could not be put together.")
            copy.space.write(content)
            trials.set_up(copy.space)
            failure = copy.space.probe().evidence
    except NoCopy as obstacle:
        problem = f"the patch could not be tried on the last commit. {obstacle}"
        raise GateError(f"{problem} Commit or stash your edits.") from None
    if failure:
        raise GateError(
            f"without your uncommitted files, the probe fails with the patch: {'; '.join(failure.failures[:2])}. "
            "Commit what it needs first, or apply the patch to the checkout."
        )
