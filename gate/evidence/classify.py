"""Decides the kind of a failure, and names the rule and the line that decided it."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gate.evidence.causes import Log, LogCause, outside_cause
from gate.evidence.command import Command
from gate.evidence.lines import SAID, Role
from gate.evidence.ownership import Ownership
from gate.evidence.record import Kind, Rule
from gate.evidence.root_causes import unexplained_errors
from gate.evidence.rulebook import book, first_match, sign

# A hang, or a failure that no rule knows, is explained only by one of its last lines.
_LAST_LINES = 3
_RUN_ONCE = "run once, as with CI=true"
_BUGS = ("syntax-error", "undefined-name", "programming-error")


class FailedRun(NamedTuple):
    command: Command
    exit_code: int
    timed_out: bool

    @property
    def status(self) -> str:
        """What the rules about exit statuses are matched against."""
        return "" if self.timed_out else f"{self.exit_code} {self.command.text}"


class Classification(NamedTuple):
    cause: LogCause
    line: int | None = None  # The index of the line that decided it.
    refused: bool = False


def classify(log: Log, run: FailedRun, causes: dict[int, LogCause], rules: Sequence[Rule]) -> Classification:
    """The first step that applies decides. `causes` are the log's root causes, and `rules` are the check's own."""
    stated = {index: cause for index, cause in causes.items() if log.lines[index].role is not Role.LOGGED}
    return (
        _by_own_rule(log, rules)
        or _of_health_probe(log, run)
        or _never_ended(log, run)
        or _broken_tool(log, stated)
        or _certain_defect(stated)
        or _reported_unhealthy(log)
        or _unexplained_error(log, causes, run)
        or _environment(log, causes, run)
        or _last_warning(log)
        or _failed_test(log)
        or _certain_defect(causes)
        or _by_exit_status(run)
        or _by_last_lines(log, run)
    )


def _by_own_rule(log: Log, rules: Sequence[Rule]) -> Classification | None:
    for rule in rules:
        pattern = re.compile(rule.match)
        for index, line in enumerate(log.lines):
            if pattern.search(line.text):
                cause = LogCause(rule.kind, f"own:{rule.match}", "A rule of the check's own matched")
                return Classification(cause, index)
    return None


def _of_health_probe(log: Log, run: FailedRun) -> Classification | None:
    """A failed health probe blames its service, unless this machine or the probe's own script is at fault."""
    if not _is_health_probe(log, run):
        return None
    for index, cause in log.causes.items():
        is_response = log.lines[index].body.startswith(("{", '"', "<"))
        if (cause.local or cause.rule in ("syntax-error", "undefined-name")) and not is_response:
            return Classification(cause, index)
    if (status := _by_exit_status(run)) and status.cause.local:
        return status
    return _reported_unhealthy(log) or _refusal(log, run) or _bad_answer(log, run)


def _is_health_probe(log: Log, run: FailedRun) -> bool:
    if run.command.has("work-command") or log.has_test_report:
        return False
    if run.command.has("health-command"):
        return True
    failed_request = any(cause.remote for cause in log.causes.values())
    if run.command.is_monitor or run.command.has("monitor-command"):
        return failed_request or bool(_hint(log, log.last_lines(_LAST_LINES), may_be=[Kind.SERVICE]))
    # A script that ends with its request's own status, and has no other job, is there to make that request.
    endings = (run.status, log.lines[-1].body)
    return failed_request and not run.command.is_job and any(map(sign("request-status").search, endings))


def _refusal(log: Log, run: FailedRun) -> Classification | None:
    refusals = log.lines_with("refusal")
    # An answer that quotes a refusal comes from a service that is up and cannot reach its own database.
    if not (refusals or sign("silent-refusal").search(run.status)) or log.lines_with("server-answered"):
        return None
    cause = LogCause(Kind.SERVICE, "service-refused", "The service refused the connection")
    return Classification(cause, min(refusals, default=None), refused=True)


def _bad_answer(log: Log, run: FailedRun) -> Classification:
    says = "The service did not answer in time" if run.timed_out else "A health probe failed"
    return Classification(LogCause(Kind.SERVICE, "health-probe", says), min(log.causes or log.complaints, default=None))


def _never_ended(log: Log, run: FailedRun) -> Classification | None:
    """A suite that ran out of time with nothing left to do, as one in watch mode does."""
    if not run.timed_out or log.failures or any(cause.kind is Kind.DEFECT for cause in log.causes.values()):
        return None
    last, first = log.last_lines(12), range(min(len(log.lines), 5))
    watching = [index for index in (*last, *first) if sign("watch-mode").search(log.lines[index].body)]
    passed = [index for index in last[:6] if sign("all-passed").search(log.lines[index].body)]
    if (watching or run.command.has("watch-mode")) and (passed or set(watching) & set(last[:_LAST_LINES])):
        says = f"Nothing failed, but the suite then sat in watch mode. Have it {_RUN_ONCE}"
        return Classification(LogCause(Kind.ENVIRONMENT, "watch-mode", says), (watching or passed)[0])
    says = f"The tests passed, but the probe never ended. If it is in watch mode, have it {_RUN_ONCE}"
    return Classification(LogCause(Kind.ENVIRONMENT, "never-ended", says), passed[0]) if passed else None


def _broken_tool(log: Log, causes: dict[int, LogCause]) -> Classification | None:
    """A bug that no test met and no file of the project's had a part in. No patch can reach an installed package."""
    if log.failures or not causes or any(cause.rule not in _BUGS for cause in causes.values()):
        return None
    # What `JSON.parse` refuses may be a file of the project's, which its error does not name.
    if "JSON.parse" in log.text or not Ownership(log.text, log.project).is_all_installed(log.lines):
        return None
    says = "A tool crashed inside its own installed files"
    return Classification(LogCause(Kind.ENVIRONMENT, "broken-tool", says, local=True), min(causes))


def _certain_defect(causes: dict[int, LogCause]) -> Classification | None:
    return next((Classification(cause, index) for index, cause in causes.items() if cause.certain), None)


def _reported_unhealthy(log: Log) -> Classification | None:
    if log.has_test_report:
        return None
    rule_for = cache(lambda like: first_match(book("service"), like))
    for index, line in enumerate(log.lines):
        if line.role in SAID and (rule := rule_for(line.like)):
            refused = sign("refusal").search(line.body) and not sign("server-answered").search(line.body)
            return Classification(LogCause.of(Kind.SERVICE, rule), index, refused=bool(refused))
    return None


def _unexplained_error(log: Log, causes: dict[int, LogCause], run: FailedRun) -> Classification | None:
    if not (errors := unexplained_errors(log, causes)):
        return None
    # With no test and no stack, "Error: ..." is only how a tool starts its message.
    is_message = not log.failures and not any(line.role in (Role.PLACE, Role.LIBRARY) for line in log.lines)
    hint = _hint(log, errors, may_be=_outside_kinds(run)) if is_message else None
    return hint or Classification(causes[errors[0]], errors[0])


def _environment(log: Log, causes: dict[int, LogCause], run: FailedRun) -> Classification | None:
    start = min(log.last_lines(_LAST_LINES), default=0) if run.timed_out else 0
    outside = [index for index, cause in causes.items() if cause.kind is Kind.ENVIRONMENT and index >= start]
    if not outside:
        return None
    # The order of the rules chooses among them, because the order of the lines may differ from run to run.
    rank = {rule.name: place for place, rule in enumerate(book("environment"))}
    index = min(outside, key=lambda i: (log.lines[i].role is Role.LOGGED, rank.get(causes[i].rule, -1)))
    return Classification(causes[index], index)


def _last_warning(log: Log) -> Classification | None:
    """A program that gives up after its retries may have no more to say than its last warning."""
    last = log.last_lines(2)
    if log.failures or not last:
        return None
    for index in last if sign("gave-up").search(log.lines[last[0]].body) else last[:1]:
        if log.lines[index].role is Role.CHATTER and (cause := outside_cause(log.lines[index].body)):
            return Classification(cause, index)
    return None


def _failed_test(log: Log) -> Classification | None:
    if log.failures:
        return Classification(LogCause(Kind.DEFECT, "failed-test", "A test failed"), min(log.failures))
    for index in sorted(log.complaints):
        if log.lines[index].role is Role.STATEMENT and sign("failure-count").search(log.lines[index].like):
            return Classification(LogCause(Kind.DEFECT, "failure-count", "The tool counted failures"), index)
    return None


def _by_exit_status(run: FailedRun) -> Classification | None:
    rule = first_match(book("exits"), run.status)
    return Classification(LogCause.of(rule.usually, rule)) if rule else None


def _by_last_lines(log: Log, run: FailedRun) -> Classification:
    if run.timed_out:
        says = "The probe ran out of time, and its output gives no cause"
        return Classification(LogCause(Kind.UNKNOWN, "timeout", says))
    if run.command.is_monitor:
        return _bad_answer(log, run)
    unknown = LogCause(Kind.UNKNOWN, "no-rule", f"The probe exited with {run.exit_code}, and no rule knows why")
    return _hint(log, log.last_lines(_LAST_LINES), may_be=_outside_kinds(run)) or Classification(unknown)


def _hint(log: Log, indexes: list[int], *, may_be: list[Kind]) -> Classification | None:
    """Classifies by the first of these lines whose wording, such as "session has expired", hints at a given kind."""
    rules = [rule for rule in book("hints") if rule.usually in may_be]
    for index in indexes:
        if log.lines[index].role in SAID and (rule := first_match(rules, log.lines[index].body)):
            return Classification(LogCause.of(rule.usually, rule), index)
    return None


def _outside_kinds(run: FailedRun) -> list[Kind]:
    """A service that is down is a job's environment, and not what the job watches."""
    return [Kind.ENVIRONMENT] if run.command.is_job else [Kind.ENVIRONMENT, Kind.SERVICE]
