"""Refuses, when a check is set up, what would otherwise fail unseen at some later tick."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from gate import GateError
from gate.checks import store
from gate.checks.fields import BadOption
from gate.checks.options import Check
from gate.ledger import checks
from gate.ledger.database import Database
from gate.system import process
from gate.system.git import for_remote, has_ref
from gate.wording import nearest
from gate.workspace.loaded import LoadedCheck

REMOTE_TIMEOUT = 20
PLAIN_WORDS = r"[\w./+-]+( +[\w./+:=@,%-]+)*"
QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
BUILT_IN = r"\.|cd|command|eval|exec|exit|export|kill|read|set|source|time|type|ulimit|umask|wait"


def validate(db: Database, loaded: LoadedCheck, *, beside: Mapping[str, Check] | None = None) -> None:
    """Refuses what could never run. `beside` holds the checks that are being added with this one."""
    check, beside = loaded.check, beside or {}
    if not loaded.owners.folder.is_dir():
        raise BadOption("cwd", f"the folder {loaded.owners.folder} does not exist.")
    if check.ref:
        try:
            _validate_ref(db, loaded, check.ref)
        except GateError as error:
            raise BadOption("ref", str(error)) from None
    if check.lock and not check.lock.parent.is_dir():
        raise BadOption("lock", f"the folder {check.lock.parent} does not exist.")
    for name in check.after:
        if name not in beside and not checks.find(db, name):
            raise BadOption("after", f"there is no check {name}. Set that one up first.")
        if check.name in _waits_for(db, name, beside):
            raise BadOption("after", f"{name} waits for {check.name}, so neither could ever wake. Remove one.")
    if check.ref or check.fix or check.agent_cmd or check.agent != "none":
        from gate.system import sandbox

        sandbox.first_enforcement(db.home)  # Recorded now, so that a later tick can tell if it has gone.
    if check.notify:
        _validate_urls(db, check)
    for key, name in (("agent", check.agent), ("reviewer", check.reviewer)):
        if name not in ("auto", "none"):
            from gate.checks.profiles import load_profiles, profile_for

            try:
                profile_for(replace(check, agent=name), load_profiles(db.home))
            except BadOption as error:
                raise BadOption(key, error.problem) from None


def _validate_ref(db: Database, loaded: LoadedCheck, ref: str) -> None:
    """A remote is asked only about a new --ref that was never fetched. If it does not answer, a tick will say so."""
    from gate.workspace.guarded import source_of

    remote, branch = source_of(loaded.owners, ref)
    top, saved = loaded.owners.root, store.find(db.home, loaded.name)
    if not remote or (saved and saved.check().ref == ref):
        return
    if has_ref(top, f"refs/remotes/{remote}/{branch}"):
        return
    env = for_remote(loaded.env)
    listed = process.run(["git", "ls-remote", "--heads", "--", remote], cwd=top, env=env, timeout=REMOTE_TIMEOUT)
    branches = [f"{remote}/{each}" for each in re.findall(r"\trefs/heads/(.+)", listed.output)]
    if branches and not listed.code and f"{remote}/{branch}" not in branches:
        raise GateError(f"{remote} has no branch {branch}. {nearest(f'{remote}/{branch}', branches)}")


def _validate_urls(db: Database, check: Check) -> None:
    """A mistyped URL would otherwise show only when a notice failed to arrive. Saved URLs are not checked again."""
    from gate.system.notify import is_known

    saved = store.find(db.home, check.name)
    for url in set(check.notify) - set(saved.check().notify if saved else ()):
        if not is_known(url):
            scheme = f"the {url.partition('://')[0]}://" if "://" in url else "the"
            advice = "Write it like ntfy://my-topic, or json://host/path for a plain webhook."
            raise BadOption("notify", f"Apprise cannot use {scheme} URL as it is written. {advice}")


def require_program(loaded: LoadedCheck) -> None:
    """A shell line is judged only if it is plain words: anything more may set up its own PATH."""
    import shutil  # `gate once` has no use for it.

    check = loaded.check
    is_shell_line = len(check.probe) == 1
    typed = re.sub(QUOTED, "", check.probe[0]) if is_shell_line else " ".join(check.probe)
    if "\N{NO-BREAK SPACE}" in typed:
        advice = "Type a plain space there. If it is meant, give the command as one string, with that part in quotes."
        raise BadOption("probe", f"it holds a no-break space, as text from a web page may. {advice}")
    program = check.probe[0].split()[0] if is_shell_line else check.probe[0]
    if is_shell_line and (re.fullmatch(BUILT_IN, program) or not re.fullmatch(PLAIN_WORDS, check.command.strip())):
        return
    if check.ref and "/" in program:  # It is on the branch, or --setup makes it.
        return
    path = os.pathsep.join(str(check.cwd / each) for each in loaded.env.get("PATH", os.defpath).split(os.pathsep))
    if not shutil.which(check.cwd / program if "/" in program else program, path=path):
        problem = "is not an executable file" if "/" in program else "is not on PATH"
        raise BadOption("probe", f"{loaded.redact(program)} {problem}. Check its spelling, or install it.")


def _waits_for(db: Database, name: str, beside: Mapping[str, Check]) -> set[str]:
    """The checks that this one waits for, directly or through others."""
    found: set[str] = set()
    todo = [name]
    while todo:
        name = todo.pop()
        saved = None if name in beside else store.find(db.home, name)
        check = saved.check() if saved else beside.get(name)
        more = set(check.after) - found if check else set()
        found |= more
        todo += more
    return found
