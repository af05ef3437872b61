"""Decides which work leaves the processor to the owner's programs, by running at a low priority."""

from collections.abc import Collection

from gate.checks.options import Check
from gate.ledger.records import Cause
from gate.probe.subject import Subject

_AWAITED = frozenset({Cause.PERSON, Cause.APPROVAL, Cause.STOP_HOOK})


def work_yields(subject: Subject, causes: Collection[Cause], *, is_scheduled: bool) -> bool:
    """For a tick and its repair. A health probe may be measuring time, and a person may be waiting."""
    return is_scheduled and subject is not Subject.SERVICE and _AWAITED.isdisjoint(causes)


def probe_yields(check: Check, *, in_yielding_work: bool) -> bool:
    """A run that yields may be cut short and repeated, which is wrong for a job, or a probe that is never rerun."""
    return in_yielding_work and check.confirm > 1 and not check.task
