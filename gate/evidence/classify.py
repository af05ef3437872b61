"""Decides the kind of a failure, and names the rule and the line that decided it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from gate.errors import GateError
from gate.evidence.causes import Cause, Log, outside_cause
from gate.evidence.lines import WIDTH, Role, clip
from gate.evidence.record import Kind, Rule
from gate.evidence.rulebook import book, first_match, sign

# A hang is blamed on the environment only by one of the last lines before it.
_LAST_WORDS = 3


@dataclass(frozen=True)
class Run:
    command: str
    exit_code: int
    timed_out: bool


@dataclass(frozen=True)
class Verdict:
    cause: Cause
    index: int | None = None  # Of the line that decided it.
    refused: bool = False


def classify(log: Log, run: Run, rules: Sequence[Rule]) -> Verdict:
    if own := _by_own_rule(log, rules):
        return own
    if is_health_probe(run.command):
        return _of_health_probe(log, run)
    causes = standing_causes(log)
    return (
        _certain_defect(log, causes)
        or _reported_unhealthy(log)
        or _unexplained_error(log, causes)
        or _environment(log, causes, run)
        or _failed_test(log, causes)
        or _by_exit_status(log, run)
    )


def is_health_probe(command: str) -> bool:
    command = clip(command, 4 * WIDTH)
    return bool(sign("health-command").search(command)) and not sign("work-command").search(command)


def standing_causes(log: Log) -> dict[int, Cause]:
    """The causes, less those that the run got past: after them a test passed, and later something else failed."""
    last_trouble = max((*log.failures, *log.complaints, *log.causes), default=-1)
    standing: dict[int, Cause] = {}
    pending: dict[int, Cause] = {}
    in_failure = False
    for index, line in enumerate(log.lines):
        if index in log.failures:
            standing |= pending
            pending, in_failure = {}, True
        elif line.role is Role.RECOVERED or (line.role is Role.PASSED and not in_failure):
            got_past = index < last_trouble or line.role is Role.RECOVERED
            standing |= {i: cause for i, cause in pending.items() if not got_past or _outlasts(cause, line.role)}
            pending = {}
        elif line.role is Role.PASSED:
            standing |= pending
            pending, in_failure = {}, False
        if index in log.causes:
            pending[index] = log.causes[index]
    return dict(sorted((standing | pending).items()))


def _outlasts(cause: Cause, role: Role) -> bool:
    return cause.certain or (cause.kind is not Kind.ENVIRONMENT and role is Role.RECOVERED)


def _by_own_rule(log: Log, rules: Sequence[Rule]) -> Verdict | None:
    for rule in rules:
        try:
            pattern = re.compile(rule.match)
        except re.error as error:
            raise GateError(f"The rule {rule.match!r} is not a regular expression: {error}.") from error
        for index, line in enumerate(log.lines):
            if pattern.search(line.text):
                return Verdict(Cause(rule.kind, f"own:{rule.match}", "One of the check's own rules matched"), index)
    return None


def _of_health_probe(log: Log, run: Run) -> Verdict:
    for index, cause in log.causes.items():
        is_response = log.lines[index].body.startswith(("{", '"', "<"))
        if (cause.local or cause.rule == "syntax-error") and not is_response:
            return Verdict(cause, index)
    if not run.timed_out and (status := _exit_rule(run)) and status.local:
        return Verdict(status)
    if reported := _reported_unhealthy(log):
        return reported
    refusals = [index for index, line in enumerate(log.lines) if sign("refusal").search(line.like)]
    if refusals or sign("silent-refusal").search(f"{run.exit_code} {clip(run.command, WIDTH)}"):
        cause = Cause(Kind.SERVICE, "service-refused", "The service refused the connection")
        return Verdict(cause, refusals[0] if refusals else None, refused=not run.timed_out)
    says = "The service did not answer in time" if run.timed_out else "A health probe failed"
    return Verdict(Cause(Kind.SERVICE, "health-probe", says), min(log.causes or log.complaints, default=None))


def _certain_defect(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    certain = (i for i, cause in causes.items() if cause.certain and log.lines[i].role is not Role.LOGGED)
    return next((Verdict(causes[index], index) for index in certain), None)


def _reported_unhealthy(log: Log) -> Verdict | None:
    if any(failure.rule.name not in ("marked-failed", "crossed-out") for failure in log.failures.values()):
        return None
    for index, line in enumerate(log.lines):
        if line.role in (Role.STATEMENT, Role.LOGGED) and line.body == line.like:
            if rule := first_match(book("service"), line.body):
                return Verdict(Cause.of(Kind.SERVICE, rule), index, refused=bool(sign("refusal").search(line.body)))
    return None


def _unexplained_error(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    """An error for which the report of the same failure gives no cause in the environment."""
    stated = {index: cause for index, cause in causes.items() if log.lines[index].role is not Role.LOGGED}
    report = list(accumulate(index in log.failures for index in range(len(log.lines))))
    last_outside = {report[i]: i for i, cause in stated.items() if cause.kind is Kind.ENVIRONMENT}
    chained = {report[i] for i, line in enumerate(log.lines) if sign("chained").search(line.like)}
    errors = {index: _error_name(log, index) for index, cause in stated.items() if cause.kind is not Kind.ENVIRONMENT}
    # A summary repeats an error without its cause, so one explanation serves for all of that name.
    explained = {
        name
        for index, name in errors.items()
        if report[index] in last_outside and (last_outside[report[index]] > index or report[index] in chained)
    }
    explained |= {_error_name(log, i) for i, cause in stated.items() if cause.kind is Kind.ENVIRONMENT and _is_specific(log, i)}
    return next((Verdict(stated[index], index) for index, name in errors.items() if name not in explained), None)


def _is_specific(log: Log, index: int) -> bool:
    return _error_name(log, index) not in ("OSError", "RuntimeError", "ValueError", "RuntimeException")


def _error_name(log: Log, index: int) -> str:
    found = sign("error-type").search(log.lines[index].body)
    return found[0] if found else log.lines[index].like


def _environment(log: Log, causes: dict[int, Cause], run: Run) -> Verdict | None:
    spoken = [index for index, line in enumerate(log.lines) if line.role is not Role.BLANK]
    start = min(spoken[-_LAST_WORDS:], default=0) if run.timed_out else 0
    outside = [i for i, cause in causes.items() if cause.kind is Kind.ENVIRONMENT and i >= start]
    if outside:
        index = min(outside, key=lambda i: (log.lines[i].role is Role.LOGGED, causes[i].rule in ("unreachable", "registry")))
        return Verdict(causes[index], index)
    # A program that gives up after its retries may have nothing more to say than its last warning.
    for index in reversed(spoken[-2:]):
        if log.lines[index].role is Role.CHATTER and not log.failures:
            is_last_word = index == spoken[-1] or sign("gave-up").search(log.lines[spoken[-1]].body)
            if is_last_word and (cause := outside_cause(log.lines[index].body)):
                return Verdict(cause, index)
    return None


def _failed_test(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    if log.failures:
        return Verdict(Cause(Kind.DEFECT, "failed-test", "A test failed"), min(log.failures))
    for index in sorted(log.complaints):
        if log.lines[index].role is Role.STATEMENT and sign("failure-count").search(log.lines[index].like):
            return Verdict(Cause(Kind.DEFECT, "failure-count", "The tool counted failures"), index)
    return next((Verdict(cause, index) for index, cause in causes.items() if cause.certain), None)


def _by_exit_status(log: Log, run: Run) -> Verdict:
    if run.timed_out:
        return Verdict(Cause(Kind.UNKNOWN, "timeout", "The probe ran past its time limit, and its output gives no cause"))
    says = f"The probe exited with {run.exit_code}, and no rule knows its output"
    return Verdict(_exit_rule(run) or Cause(Kind.UNKNOWN, "no-rule", says))


def _exit_rule(run: Run) -> Cause | None:
    rule = first_match(book("exits"), f"{run.exit_code} {clip(run.command, WIDTH)}")
    return Cause.of(rule.usually, rule) if rule else None
