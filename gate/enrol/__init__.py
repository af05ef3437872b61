"""Turns options and a shell's environment into a saved check. Changing options never resets a budget."""

import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from gate.checks import store
from gate.checks.fields import read
from gate.checks.options import Check
from gate.checks.store import Saved
from gate.checks.values import Raw
from gate.enrol.naming import name_for
from gate.errors import GateError
from gate.ledger import checks, outbox
from gate.ledger.database import Database
from gate.system import environment
from gate.system.locks import wait_for_lock
from gate.watch import Watch

LOST_LEDGER = "The ledger that knew its budget is gone."


class Draft(NamedTuple):
    watch: Watch
    existing: Saved | None  # The check that it would replace.


def one_at_a_time(db: Database) -> AbstractContextManager[int]:
    """Held from drafting a check until it is saved, so that two commands cannot both make it."""
    return wait_for_lock(db.home.folder("locks") / ".enrol")


def draft(
    db: Database, options: Mapping[str, Raw], base: Path, *, source: str | None = None, digest: str | None = None
) -> Draft:
    """Saves nothing. Relative paths start at `base`, and the environment is this process's."""
    env, secrets = environment.split(os.environ)
    options = anchored({"cwd": ".", **options}, base)
    if "probe" in options:
        options["probe"] = list(read(Check, "probe", options["probe"]))
    options = store.without_secrets(options, secrets)
    saved = Saved({"name": "unnamed", **options}, env, sorted(secrets), None, source, digest)
    name = saved.check().name if "name" in options else name_for(db, saved)
    saved = saved._replace(options={**options, "name": name})
    existing = None if checks.was_removed(db, name) else store.find(db.home, name)
    return Draft(Watch(db.home, saved, secrets), existing)


def anchored(options: Mapping[str, Raw], base: Path) -> dict[str, Raw]:
    """With absolute paths, so that they mean the same wherever the check is ticked from."""
    fixed = dict(options)
    for key in ("cwd", "lock"):
        if key in options:
            fixed[key] = str((base / os.path.expanduser(read(Check, key, options[key]))).resolve())
    return fixed


def is_unchanged(db: Database, new: Draft) -> bool:
    """Whether it is on its schedule already, with these very options."""
    standing = checks.find(db, new.watch.name)
    return bool(standing and standing.schedule and new.existing and new.existing.options == _lasting(new))


def joins(db: Database, new: Draft) -> bool:
    """Whether another host, or an earlier pod, has put the check on a schedule that this home knows nothing of."""
    if not db.shared or (new.existing and new.existing.check().every):
        return False
    standing = checks.find(db, new.watch.name)
    return bool(standing and standing.schedule)


def pin_agent(new: Draft) -> None:
    """Settles what `auto` stands for."""
    watch, check = new.watch, new.watch.check
    if check.agent.lower() != "none" and not check.agent_cmd:
        from gate.agents.choose import detect

        watch.saved = watch.saved._replace(
            detected=(new.existing and new.existing.detected) or detect(watch.env, check.withhold)
        )


def save(db: Database, new: Draft) -> bool:
    """Stores the check, and leaves its schedule as it is. False if nothing has changed."""
    watch, check = new.watch, new.watch.check
    pin_agent(new)
    watch.saved = watch.saved._replace(options=_lasting(new))
    if watch.saved == new.existing and checks.find(db, check.name):
        return False
    with db.transaction():
        register(db, watch, known_before=new.existing is not None)
        if check.every or not joins(db, new):
            checks.set_lifetime(db, check.name, check.for_)
        store.save(db.home, watch.saved)
    return True


def register(db: Database, watch: Watch, *, known_before: bool) -> None:
    """A saved check that this home's own ledger lacks has lost its budget, which must not count as a fresh one."""
    check = watch.check
    with db.transaction():
        lost = known_before and not db.shared and not checks.find(db, check.name)
        checks.register(db, check.name, watch.saved.identity, str(check.cwd), watch.redact(check.command), time.time())
        outbox.note_channels(db, check.name, chosen=bool(check.notify or check.notify_cmd))
        if lost:
            checks.hold(db, check.name, LOST_LEDGER)


def adopt_strays(db: Database) -> None:
    """Enters the saved checks that the ledger lacks, as after it was replaced, so that none goes unwatched."""
    for name in set(store.names(db.home)) - set(checks.names(db)):
        if checks.was_removed(db, name):
            store.path_of(db.home, name).unlink(missing_ok=True)
            continue
        with suppress(GateError):  # `status` names a damaged file.
            watch = Watch(db.home, store.load(db.home, name), os.environ)
            with db.transaction():
                register(db, watch, known_before=True)
                if not checks.get(db, name).schedule:  # Or another host has just done this.
                    checks.set_lifetime(db, name, watch.check.for_)
                    start(db, watch.check, time.time())


def start(db: Database, check: Check, now: float) -> None:
    """Puts the check on its schedule, if it has one."""
    if every := check.every:
        checks.schedule(db, check.name, str(every), every.period(now, check.timezone), every.first(now, check.timezone))


def _lasting(new: Draft) -> dict[str, Raw]:
    """--now is about one tick, not about the check."""
    return {key: raw for key, raw in new.watch.saved.options.items() if key != "now"}
