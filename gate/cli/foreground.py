"""What `gate once` and `gate run` share: a check that is set up on the spot, and ticked with no daemon."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import click

from gate import enrol, turn
from gate.checks import store
from gate.checks.values import Raw
from gate.cli import live, screen
from gate.enrol.validation import validate
from gate.ledger import checks
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Outcome, Tick
from gate.report import shapes
from gate.watch import Watch

DID_NOT_PROBE = 75


def by_command(
    db: Database, options: dict[str, Raw], passing: tuple[str, ...] = (), *, announce: bool = False
) -> Watch:
    """Options named in `passing` are not saved."""
    with enrol.one_at_a_time(db):
        draft = enrol.draft(db, options, Path.cwd())
        watch, existing = draft.watch, draft.existing
        if existing and existing.check().every:
            given = {key: raw for key, raw in watch.saved.options.items() if key in options}
            return by_name(db, watch.name, given)
        validate(db, watch)
        watch.saved = watch.saved._replace(
            options={key: raw for key, raw in watch.saved.options.items() if key not in passing}
        )
        enrol.save(db, draft)
    if announce or (sys.stderr.isatty() and (not existing or existing.options != watch.saved.options)):
        from gate.report.plan import plan

        screen.heading(f"Check {watch.name}{f', {watch.check.every}' if watch.check.every else ''}", err=not announce)
        screen.labelled(plan(watch), err=not announce)
    return watch


def by_name(db: Database, name: str, given: Mapping[str, Raw]) -> Watch:
    """The options hold for this tick only."""
    saved, offered = store.load(db.home, name), dict(os.environ)
    if saved.secrets and saved.check().every:
        from gate.daemon.client import borrow_secrets

        offered |= borrow_secrets(db.home, [name]).get(name, {})
    watch = Watch(db.home, saved, offered, {**enrol.anchored(given, Path.cwd()), "name": name})
    if not checks.find(db, name):
        enrol.adopt_strays(db)
    if given:
        validate(db, watch)
    return watch


def take_turn(
    db: Database, watch: Watch, cause: Cause | None, due: float | None, *, as_json: bool, quiet: bool
) -> Tick | None:
    with live.progress(watch):
        record = turn.take_turn(db, watch, cause, due)
        sent = turn.send_notices(db, watch)
    if record and as_json:
        click.echo(json.dumps(shapes.tick(record)))
    elif record:
        live.show(record, quiet=quiet, notices=sent)
    return record


def exit_code(db: Database, record: Tick | None) -> int:
    if not record or (record.outcome is Outcome.SKIPPED and record.asleep is not Asleep.UNCHANGED):
        return DID_NOT_PROBE
    if record.outcome is Outcome.INTERRUPTED:
        return 1 if checks.is_on(db, record.check) else DID_NOT_PROBE
    if record.outcome is not Outcome.FAILING:
        return 0
    standing = record.heartbeat and checks.find(db, record.check)
    return 0 if standing and standing.streak > 0 else 1
