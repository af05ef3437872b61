"""Runs a check's probe for `gate doctor`: in the checkout, and then where an agent would work."""

from collections.abc import Iterator
from contextlib import contextmanager

from gate.agents.checkup import GOOD, NOTE, PROBLEM, Remark
from gate.evidence.record import IN_CODE, Kind
from gate.ledger import troubles
from gate.ledger.database import Database
from gate.probe.run import ProbeResult
from gate.repair.rehearsal import try_workspace
from gate.system.git import GitFailed
from gate.system.locks import shared_lock, try_lock
from gate.system.waiting import CancelToken, Interrupted
from gate.tick.admission import cancel_token
from gate.workspace import guarded
from gate.workspace.loaded import LoadedCheck

PATIENCE = 20  # Seconds to wait for a running tick, such as the first one after `gate new`.


def rehearse(db: Database, loaded: LoadedCheck, *, repairs: bool) -> Iterator[tuple[str, Remark]]:
    check = loaded.check
    if not loaded.owners.folder.is_dir():
        fix = f"Restore it, or run `gate rm {check.name}`."
        yield "probe", (PROBLEM, f"The folder {loaded.owners.folder} does not exist. {fix}")
        return
    loaded.progress("waiting for its tick to end")
    try:
        with _in_place_of_a_tick(db, loaded) as cancel:
            if check.ref:
                guarded.update(loaded, cancel)
            loaded.progress("probing")
            result = loaded.probe(cancel)
            yield "probe", _judged(loaded, result)
            if repairs and (not result.evidence or result.evidence.kind in IN_CODE):
                loaded.progress("probing where an agent would work")
                ok, message = try_workspace(loaded, result.evidence, cancel)
                if ok is GOOD:
                    troubles.clear(db, check.name, troubles.Topic.COPY)
                yield "copy", (ok, message)
    except GitFailed as error:
        yield "probe", (PROBLEM, loaded.redact(f"{check.ref} could not be fetched: {error}"))
    except Interrupted as why:
        yield "probe", (NOTE, f"It was not tried. {why}")


@contextmanager
def _in_place_of_a_tick(db: Database, loaded: LoadedCheck) -> Iterator[CancelToken]:
    with try_lock(loaded.lock, PATIENCE) as lock:
        if lock is None:
            raise Interrupted("A tick or its agent is still running. Try again later.")
        with shared_lock(loaded.check.lock, cancel_token(db, loaded, lock), 0) as cancel:
            if cancel is None:
                raise Interrupted(f"Another program holds {loaded.check.lock}. Try again later.")
            yield cancel


def _judged(loaded: LoadedCheck, result: ProbeResult) -> Remark:
    """A probe that fails on a defect is doing its job. It has a problem only if it cannot test anything."""
    if not (evidence := result.evidence):
        return GOOD, "It runs, and passes."
    if result.timed_out:
        return PROBLEM, f"{evidence.reason} Make it end by itself, or raise --timeout."
    if evidence.kind is Kind.ENVIRONMENT:
        return PROBLEM, f"It cannot do its job. {evidence.reason} The check is blind until that is put right."
    if loaded.missing:
        return (PROBLEM, f"It fails, and lacks {', '.join(loaded.missing)}. Export each, then run `gate restart`.")
    return NOTE, f"It runs, and fails now. {evidence.reason}"
