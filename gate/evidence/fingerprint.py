"""Names a failure so that a repeat of it has the same name, and a different failure has another."""

import hashlib
from collections.abc import Iterable

from gate.evidence.causes import Log, LogCause
from gate.evidence.classify import FailedRun
from gate.evidence.lines import Role, clip
from gate.evidence.record import Kind
from gate.evidence.rulebook import sign
from gate.evidence.stable import stable_message

_ID_WIDTH = 200
MOST_IDS = 200
_PLACES = 6
# Output of no known form and with no word of complaint is told apart by this many of its last lines.
_LAST_LINES = 20


def identify(log: Log, run: FailedRun, causes: Iterable[int], decided: LogCause) -> tuple[tuple[str, ...], str]:
    """The ids of the separate failures, up to a limit, and one fingerprint for them all.

    The ids are sorted before the limit applies, so that the order in which the tests ran does not choose what is kept.
    """
    ids, details = _describe(log, run, causes, decided)
    return tuple(sorted(set(map(_shortened, ids)))[:MOST_IDS]), _digest({*ids, *details})[:16]


def _describe(log: Log, run: FailedRun, causes: Iterable[int], decided: LogCause) -> tuple[set[str], set[str]]:
    """The ids, and further details that count only in the fingerprint."""
    # An outage, or a fault of the machine, is one failure, whichever tests it takes down and however it shows.
    if decided.kind is Kind.SERVICE:
        return {"service down or unhealthy"}, {decided.rule, str(run.exit_code)}
    if decided.kind is Kind.ENVIRONMENT:
        return {f"environment: {decided.rule}"}, set()
    named = {failure.id for failure in log.failures.values() if failure.id}
    if run.timed_out:
        return named | {"timed out"}, set()
    errors = [index for index in causes if log.lines[index].role is Role.STATEMENT]
    if not named:
        return {_generic_id(log, run, errors)}, _places(log) if errors else set()
    # A test's message may hold random values, so only the type of its error counts.
    reported = [index for index in errors if log.reports[index] not in (-1, index)]
    types = (sign("error-type").search(log.lines[index].like) for index in reported)
    details = {found[0] for found in types if found}
    details |= {log.causes[index].rule for index in reported if log.causes[index].kind is not Kind.ENVIRONMENT}
    messages = {failure.message for failure in log.failures.values() if failure.rule.error}
    return named, details | {stable_message(message, log.project) for message in messages}


def _places(log: Log) -> set[str]:
    """Two bare `AssertionError`s differ only in where they were raised."""
    places = [line.body for line in log.lines if line.role in (Role.PLACE, Role.SOURCE) and line.body.strip("^~ ")]
    return {stable_message(place, log.project) for place in places[:_PLACES]}


def _generic_id(log: Log, run: FailedRun, errors: list[int]) -> str:
    """One id for output of no known form, made from the lines that best say what is wrong."""
    stated = [index for index, line in enumerate(log.lines) if line.role in (Role.STATEMENT, Role.VALUE)]
    logged = [index for index, line in enumerate(log.lines) if line.role is not Role.BLANK]
    defects = [index for index in errors if log.causes[index].kind is not Kind.ENVIRONMENT]
    complaints = sorted(log.complaints.intersection(stated))
    # A bare count, such as "2 errors", or the head of a diff leaves it to other lines to say what is wrong.
    telling = [index for index in complaints if not sign("summary").search(log.lines[index].like)]
    last = sorted({*log.complaints, *stated[-_LAST_LINES:]}) or logged[-1:]
    chosen = [i for i in defects if log.causes[i].rule != "difference"] or telling or last
    texts = sorted({stable_message(body, log.project) for body in {log.lines[index].body for index in chosen}})
    if not texts:
        return f"exit {run.exit_code}: {stable_message(clip(run.command.line, _ID_WIDTH * 3), log.project)}".rstrip(
            ": "
        )
    return texts[0] if len(texts) == 1 else f"{texts[0][: _ID_WIDTH // 2]} (and more, {_digest(texts)[:8]})"


def _shortened(name: str) -> str:
    return name if len(name) <= _ID_WIDTH else f"{name[: _ID_WIDTH - 20]}... ({_digest([name])[:8]})"


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(parts)).encode(errors="replace")).hexdigest()
