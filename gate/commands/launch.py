"""Saves new or changed checks, and hands them to the daemon. Neither resets a history or a budget."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gate import GateError
from gate.checks import store
from gate.checks.fields import BadOption
from gate.checks.values import Raw
from gate.commands import register
from gate.commands.validation import require_program, validate
from gate.ledger import checks, troubles, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Cause
from gate.repair.agent import agent_for
from gate.scheduler import client, lifecycle, roster
from gate.system import environment
from gate.workspace.loaded import LoadedCheck

SPACING = 0.25  # Seconds between the first ticks of checks that are added together. They keep that distance.
# After a change to one of these options, the probe is tried in a copy again.
COPY_OPTIONS = {"probe", "cwd", "agent", "agent_cmd", "workspace", "setup"}
COPY_OPTIONS |= {"read", "write", "network", "pass_env", "pass_file"}


def launch(
    db: Database,
    drafts: Sequence[register.Draft],
    *,
    switch_on: bool,
    daemon: bool = True,
    try_copy: bool = False,
    first_ticks: Mapping[str, float] = {},
) -> None:
    """Without `switch_on`, a stopped check stays stopped. `first_ticks` gives some checks a later start, by name."""
    if daemon:
        lifecycle.start(db.home)
    client.set_secrets(db.home, {each.loaded.name: each.loaded.secrets for each in drafts})
    with db.transaction():
        unchanged = {each.loaded.name for each in drafts if not switch_on and register.is_unchanged(db, each)}
        failed_in_a_copy = troubles.by_check(db, troubles.Topic.COPY)
        for each in sorted(drafts, key=lambda each: each.loaded.name):  # Hosts lock their rows in one order.
            if register.save(db, each) and (try_copy or each.loaded.name in failed_in_a_copy):
                _try_copy_again(db, each.loaded)
        now = time.time()
        for place, each in enumerate(drafts):
            check = each.loaded.check
            joining = register.joins(db, each)
            on_schedule = joining and checks.get(db, check.name).schedule == str(check.every)
            if check.name in unchanged or (on_schedule and not switch_on):
                continue
            if switch_on and not joining:
                checks.switch_on(db, check.name, now, check.for_)
            interval = check.every.seconds if check.every else None
            first = now + place * min(SPACING, (interval or 0) / len(drafts))
            if not on_schedule:
                roster.start(db, check, first_ticks.get(check.name, first))
            if check.now and checks.is_on(db, check.name):
                wakeups.add(db, check.name, Cause.NOW, first)
    client.nudge(db.home)


def change(db: Database, old: LoadedCheck, given: Mapping[str, Raw], unset: list[str]) -> LoadedCheck:
    """Changes only these options. The check keeps the rest, and the environment that it was set up with."""
    if "name" in given:
        raise BadOption("name", "a check keeps its name, by which its history and its budget are known.")
    for key in unset:
        if key in ("probe", "every", "cwd", "name"):
            raise BadOption(key, "every check has this, so it cannot be unset. Give another value.")
    new = _with_options(old, register.anchored(given, Path.cwd()), unset)
    validate(db, new)
    if "probe" in given:
        require_program(new)
    client.set_secrets(db.home, {new.name: new.secrets})
    with db.transaction():
        register.save(db, register.Draft(new, old.saved))
        if (new.check.every, new.check.timezone) != (old.check.every, old.check.timezone):
            roster.start(db, new.check, time.time())
        if new.check.now:
            wakeups.add(db, new.name, Cause.NOW, time.time())
        elif checks.get(db, new.name).streak < 0 or new.name in troubles.by_check(db, troubles.Topic.COPY):
            wakeups.add(db, new.name, Cause.TIMER, time.time())  # The option may be just what it lacked.
        if COPY_OPTIONS & {*given, *unset}:
            _try_copy_again(db, new)
    if new.check.every and not old.check.every:
        lifecycle.start(db.home, {new.name: new.secrets})
    client.nudge(db.home)
    return new


def _try_copy_again(db: Database, loaded: LoadedCheck) -> None:
    """Forgets what a rehearsal of the check's copy has found, and asks for another if it may ever need a copy."""
    troubles.clear(db, loaded.name, troubles.Topic.COPY)
    with suppress(GateError):  # Its agent is not set up right, which a tick would say.
        if loaded.check.max_runs and agent_for(loaded).choice:
            client.ask_for_rehearsal(db.home, loaded.name)


def _with_options(old: LoadedCheck, given: Mapping[str, Raw], unset: list[str]) -> LoadedCheck:
    """The changed check. It gains only those of this shell's variables whose name or value is in the new options."""
    ordinary, secret = environment.split(os.environ)
    typed = str(given)
    taken = {
        name: value
        for name, value in secret.items()
        if name in typed or (len(value) >= store.SHORTEST_SECRET and value in typed)
    }
    secrets = old.secrets | taken
    changed: dict[str, Raw | None] = {**dict.fromkeys(unset), **store.without_secrets(given, secrets)}
    saved = old.saved._replace(
        options=store.overlaid(old.saved.options, changed),
        env=old.saved.env | {name: ordinary[name] for name in given.get("pass_env", ()) if name in ordinary},
        secrets=sorted({*old.saved.secrets, *taken}),
        local={**old.saved.local, **register.lasting(changed)} if old.saved.source else {},
    )
    return LoadedCheck(old.home, saved.owning(taken), secrets)
