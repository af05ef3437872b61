"""Runs a check's probe for `gate doctor`: in the checkout, and then where an agent would work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from gate.agents.checkup import Finding
from gate.evidence.record import Evidence, Kind
from gate.ledger.database import Database
from gate.policy.repeats import IN_CODE
from gate.probe import Look
from gate.repair import workspace
from gate.repair.copy import NoCopy
from gate.repair.faithful import doubt, way_back
from gate.repair.job import Job
from gate.steps.admission import further_lock, leash_for
from gate.system.locks import try_lock
from gate.system.process import Interrupted, Leash
from gate.watch import Watch

GOOD, PROBLEM, NOTE = True, False, None
PATIENCE = 20  # For a tick that is under way, as the first one is just after `gate new`.
NO_FAILURE = Evidence(Kind.UNKNOWN, "", "", "", "", ("",), "")


def rehearse(db: Database, watch: Watch, *, repairs: bool) -> Iterator[tuple[str, Finding]]:
    check = watch.check
    if not check.cwd.is_dir():
        yield ("probe", (PROBLEM, f"The folder {check.cwd} does not exist. Restore it, or run `gate rm {check.name}`."))
        return
    try:
        with _in_place_of_a_tick(db, watch) as leash:
            look = watch.probe(leash)
            yield "probe", _judged(watch, look)
            if repairs and (not look.evidence or look.evidence.kind in IN_CODE):
                yield "copy", _workspace(watch, look.evidence, leash)
    except Interrupted as why:
        yield "probe", (NOTE, f"It was not tried. {why}")


@contextmanager
def _in_place_of_a_tick(db: Database, watch: Watch) -> Iterator[Leash]:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with try_lock(watch.lock) as lock:
            if lock is not None:
                with further_lock(watch, leash_for(db, watch, lock)) as leash:
                    if leash is None:
                        raise Interrupted(f"Another program holds {watch.check.lock}. Try again later.")
                    yield leash
                    return
        time.sleep(0.05)
    raise Interrupted("A tick or its agent is still running. Try again later.")


def _judged(watch: Watch, look: Look) -> Finding:
    """A probe that finds a fault is working. One that cannot look is not."""
    if not (evidence := look.evidence):
        return GOOD, "It runs, and passes."
    if look.timed_out:
        return PROBLEM, f"{evidence.reason} Make it end by itself, or raise --timeout."
    if evidence.kind is Kind.ENVIRONMENT:
        return PROBLEM, f"It cannot do its job. {evidence.reason} The check is blind until that is put right."
    if watch.missing:
        return (PROBLEM, f"It fails, and lacks {', '.join(watch.missing)}. Export each, then run `gate restart`.")
    return NOTE, f"It runs, and fails now. {evidence.reason}"


def _workspace(watch: Watch, failure: Evidence | None, leash: Leash) -> Finding:
    job = Job(watch.check, watch.env, watch.redact, failure or NO_FAILURE, watch.home, leash)
    copied = watch.check.workspace == "copy"
    where = "in a copy" if copied else "with your secrets withheld"
    try:
        with (workspace.copied if copied else workspace.in_place)(job) as space:
            look = space.probe()
            why = doubt(space, look)[0] if failure else way_back(space, look)
            if look.evidence and not (failure or why):
                fix = space.secrets.advice(look.output)
                fix += " If it depends on where it runs, give --workspace in-place." * copied
                why = f"The probe passes here, but fails {where}: {look.evidence.reason} {fix.strip()}".strip()
    except NoCopy as obstacle:  # While it passes, it may be a health check, which needs no copy.
        return PROBLEM if failure else NOTE, f"An agent could only diagnose. {obstacle}"
    if why:
        return PROBLEM, f"An agent could only diagnose. {why}"
    return GOOD, f"The probe {'fails the same way' if failure else 'passes'} {where}."
