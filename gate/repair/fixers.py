"""Failures that `--fix` mends, with no model."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from gate.checks.options import shell
from gate.ledger import heartbeats, incidents
from gate.ledger.database import Database
from gate.ledger.records import Heartbeat, Incident, Tick
from gate.repair import outcome, siblings
from gate.repair.agent import Agent
from gate.repair.context import Run
from gate.repair.lease import lease_seconds
from gate.repair.prepare import Baseline
from gate.repair.run import carry_out
from gate.repair.verify import Verification, standard_for, verify
from gate.system.waiting import CancelToken
from gate.workspace import trials, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.loaded import LoadedCheck
from gate.workspace.patch import Patch
from gate.workspace.workspace import Workspace


class Fix(NamedTuple):
    """What came of the check's fixers. `patch` and `found` are set only if the probe passes with their edits."""

    account: str  # Redacted.
    patch: Patch | None = None
    found: Verification | None = None


def try_fixers(db: Database, loaded: LoadedCheck, incident: Incident, cancel: CancelToken) -> Fix:
    try:
        with workspace.copied(loaded, cancel) as space, ExitStack() as stack:
            trials.set_up(space)
            baseline = Baseline(space, stack)
            commands = ", then ".join(_run_fixer(space, command) for command in loaded.check.fix)
            patch, _ = baseline.patch()
    except NoCopy as obstacle:
        return Fix(loaded.redact(f"--fix could not be tried. {obstacle}"))
    if not patch:
        return Fix(f"{commands} changed nothing.")
    found = verify(loaded, incident.evidence, patch, cancel, standard_for(db, incident, siblings.of(db, loaded)))
    if not found.state.passes:
        return Fix(f"{commands} did not fix it. {found.reason}")
    return Fix(f"{commands} fixed it, with no model.", patch, found)


def _run_fixer(space: Workspace, command: str) -> str:
    """Returns the words that name the command. Its exit code decides nothing: many fixers exit 1 after an edit."""
    shown = space.loaded.redact(command)
    space.loaded.progress(f"trying {shown} in a copy")
    ran = space.run(shell(command), timeout=space.loaded.check.timeout)
    if ran.timed_out:
        return f"`{shown}` (timed out)"
    return f"`{shown}` (exit {ran.code})" if ran.code else f"`{shown}`"


def claim(db: Database, loaded: LoadedCheck, incident: Incident, tick: Tick, agent: Agent, fix: Fix) -> Run | None:
    """Starts a free run for the fixers' patch, within the tick's transaction. None if there is no patch to offer."""
    incidents.note_fix_tried(db, incident.id, incident.tree)
    asked = time.monotonic()
    beat = fix.patch and heartbeats.claim_unpaid(db, incident, tick, lease_seconds(), time.time())
    return Run(db, loaded, beat, agent, incident, asked) if beat else None


def offer(run: Run, fix: Fix, held: CancelToken) -> Heartbeat:
    """Stores the fixers' patch, and perhaps applies it, like any other. No reviewer is asked, as no model wrote it."""

    def settle(run: Run) -> outcome.RunOutcome:
        assert fix.patch
        assert fix.found
        record = outcome.store(run, fix.patch, in_tree=False)
        ended = outcome.with_patch(run, record, fix.patch, fix.found, opinion=None, reply=None)
        return ended._replace(reason=f"{fix.account} {ended.reason}")

    return carry_out(run, held.locks, settle)
