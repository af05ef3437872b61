"""Decides which work leaves the processor to the owner's programs, by running at a low priority."""

from collections.abc import Collection

from gate.ledger.records import Cause
from gate.probe.subject import Subject

_AWAITED = frozenset({Cause.PERSON, Cause.APPROVAL, Cause.STOP_HOOK})


def work_yields(subject: Subject, causes: Collection[Cause], *, is_scheduled: bool) -> bool:
    """For a tick and its repair. A health probe may be measuring time, and a person may be waiting."""
    return is_scheduled and subject is not Subject.SERVICE and _AWAITED.isdisjoint(causes)
