"""Turns options and a shell's environment into a saved check. Changing options never resets a budget."""

import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, TypeVar

from gate.checks import store
from gate.checks.fields import read
from gate.checks.options import Check
from gate.checks.store import Saved
from gate.checks.values import Raw
from gate.ledger import checks
from gate.ledger.database import Database
from gate.redact import Redactor
from gate.scheduler import roster
from gate.system import environment
from gate.system.locks import wait_for_lock
from gate.workspace.loaded import LoadedCheck

T = TypeVar("T")


class Draft(NamedTuple):
    loaded: LoadedCheck
    existing: Saved | None  # The check that it would replace.

    @property
    def is_scheduled_already(self) -> bool:
        return bool(self.existing and self.existing.check().every)


def one_at_a_time(db: Database) -> AbstractContextManager[int]:
    """Held from drafting a check until it is saved, so that two commands cannot both make it."""
    return wait_for_lock(db.home.folder("locks") / ".register")


def draft(db: Database, options: Mapping[str, Raw], base: Path) -> Draft:
    """Saves nothing. Relative paths start at `base`, and the environment is this process's."""
    env, secrets = environment.split(os.environ)
    options = anchored({"cwd": ".", **options}, base)
    if "probe" in options:
        options["probe"] = list(read(Check, "probe", options["probe"]))
    options = store.without_secrets(options, secrets)
    saved = Saved({"name": "unnamed", **options}, env, sorted(secrets)).owning(secrets)
    name = saved.check().name if "name" in options else _name_for(db, saved)
    saved = saved._replace(options={**options, "name": name})
    existing = None if checks.was_removed(db, name) else store.find(db.home, name)
    return Draft(LoadedCheck(db.home, saved, secrets), existing)


def anchored(options: Mapping[str, Raw], base: Path) -> dict[str, Raw]:
    """The options with absolute paths, so that they mean the same wherever the check is ticked from."""
    fixed = dict(options)
    for key in ("cwd", "lock"):
        if key in options:
            fixed[key] = str((base / os.path.expanduser(read(Check, key, options[key]))).resolve())
    return fixed


def is_unchanged(db: Database, new: Draft) -> bool:
    """Whether the check is on its schedule already, with these very options."""
    check_state = checks.find(db, new.loaded.name)
    is_same = new.existing and new.existing.options == lasting(new.loaded.saved.options)
    return bool(is_same and check_state and check_state.schedule)


def joins(db: Database, new: Draft) -> bool:
    """Whether another host, or an earlier pod, has put the check on a schedule that this home knows nothing of."""
    if not db.shared or new.is_scheduled_already:
        return False
    check_state = checks.find(db, new.loaded.name)
    return bool(check_state and check_state.schedule)


def pin_agent(new: Draft) -> None:
    """Saves which agent `auto` stands for now, so that the check never drifts to another provider."""
    loaded, check = new.loaded, new.loaded.check
    if check.agent != "none" and not check.agent_cmd:
        from gate.agents.choose import detect

        loaded.saved = loaded.saved._replace(
            detected=(new.existing and new.existing.detected) or detect(loaded.env, check.withhold)
        )


def save(db: Database, new: Draft) -> bool:
    """Stores the check, and leaves its schedule as it is. False if nothing has changed."""
    loaded, check = new.loaded, new.loaded.check
    pin_agent(new)
    loaded.saved = loaded.saved._replace(options=lasting(loaded.saved.options))
    if loaded.saved == new.existing and checks.find(db, check.name):
        return False
    with db.transaction():
        roster.enter(db, loaded, known_before=new.existing is not None)
        if check.every or not joins(db, new):
            checks.set_lifetime(db, check.name, check.for_)
        store.save(db.home, loaded.saved)
    return True


def slug(text: str, longest: int) -> str:
    """The words of a text, as part of a name."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:longest].strip("-")


def lasting(options: Mapping[str, T]) -> dict[str, T]:
    """The options to save. --now is about one tick, not about the check."""
    return {key: raw for key, raw in options.items() if key != "now"}


def _name_for(db: Database, saved: Saved) -> str:
    """With no name given, the same folder and command are the same check."""
    command = Redactor()(saved.check().command)
    plain = _name_from_command(saved.check().cwd, command)
    marked = f"{plain}-{saved.identity[:4]}"
    known = checks.named_for(db, saved.identity)
    for name in (*known, marked, plain):
        if (other := store.find(db.home, name)) and other.identity == saved.identity:
            return name
    if known:
        return known[0]
    # On a shared ledger, the same command in another host's checkout is the same check.
    holder = checks.find(db, plain)
    joined = db.shared and holder and holder.command == command
    taken = store.find(db.home, plain) or (holder and not joined)
    return marked if taken else plain


def _name_from_command(folder: Path, command: str) -> str:
    """Such as `shop-npm-test`."""
    program, *arguments = command.lower().split()
    without_flags = " ".join([program.rpartition("/")[2], *(each for each in arguments if not each.startswith("-"))])
    words = re.findall(r"[^\W_]+", re.sub(r"\w+://", "", without_flags))
    place = "-".join(re.findall(r"[^\W_]+", folder.name.lower()))[:16]
    name = "-".join(filter(None, (place, *words[:3])))[:30].strip("-")
    return name.encode()[:90].decode(errors="ignore") or "check"
