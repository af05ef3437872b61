"""What a check is about: the checkout's code, a routine job or a running service."""

from enum import StrEnum

from gate.checks.options import Check
from gate.evidence.record import Kind
from gate.system.digest import digest_of_options


class Subject(StrEnum):
    CODE = "code"  # Tests, a linter or a build. Only here does a failure suggest that the code is broken.
    JOB = "job"  # It has a --task. Its agent edits the code, but a failure only says that there is work to do.
    SERVICE = "service"  # A health probe, or a number with a bound.


def subject_of(check: Check, note: str = "", failed_as: Kind | None = None) -> Subject:
    """`note` is from `note_of`, and spares loading the rules, which is too slow for a passing tick.

    `failed_as` is the kind of the check's latest failure, which may show that a plain script probes a service.
    """
    noted, _, digest = note.partition(":")
    if digest == _digest(check) and failed_as is not Kind.SERVICE:
        return Subject(noted)
    if check.is_bounded:
        return Subject.SERVICE

    from gate.evidence.command import is_health_command, is_work_command

    if is_health_command(check.command) or (failed_as is Kind.SERVICE and not is_work_command(check.command)):
        return Subject.SERVICE
    return Subject.JOB if check.task else Subject.CODE


def note_of(check: Check, subject: Subject) -> str:
    """The subject as the ledger stores it. `subject_of` ignores the note once the check has been changed."""
    return f"{subject}:{_digest(check)}"


def _digest(check: Check) -> str:
    return digest_of_options(check.command, check.is_bounded, bool(check.task))[:8]
