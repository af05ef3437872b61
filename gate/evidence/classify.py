"""Decides the kind of a failure, and names the rule and the line that decided it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from gate.errors import GateError
from gate.evidence.causes import Cause, Log, outside_cause
from gate.evidence.lines import WIDTH, Role, clip
from gate.evidence.record import Kind, Rule
from gate.evidence.rulebook import book, first_match, sign
from gate.evidence.standing import standing_causes, unexplained_errors

# A hang is blamed on the environment only by one of the last lines before it.
_LAST_WORDS = 3


@dataclass(frozen=True)
class Run:
    command: str
    exit_code: int
    timed_out: bool

    @property
    def short_command(self) -> str:
        return clip(self.command.strip(), WIDTH)

    @property
    def status(self) -> str:
        """What the rules about exit statuses are matched against."""
        return "" if self.timed_out else f"{self.exit_code} {self.short_command}"


@dataclass(frozen=True)
class Verdict:
    cause: Cause
    index: int | None = None  # Of the line that decided it.
    refused: bool = False


def classify(log: Log, run: Run, rules: Sequence[Rule]) -> Verdict:
    causes = standing_causes(log)
    return (
        _by_own_rule(log, rules)
        or _of_health_probe(log, run)
        or _certain_defect(log, causes)
        or _reported_unhealthy(log)
        or _unexplained_error(log, causes)
        or _environment(log, causes, run)
        or _last_warning(log)
        or _failed_test(log, causes)
        or _by_exit_status(run)
        or _unknown(run)
    )


def _by_own_rule(log: Log, rules: Sequence[Rule]) -> Verdict | None:
    for rule in rules:
        try:
            pattern = re.compile(rule.match)
        except re.error as error:
            raise GateError(f"The rule {rule.match!r} is not a regular expression: {error}.") from error
        for index, line in enumerate(log.lines):
            if pattern.search(line.text):
                return Verdict(
                    Cause(rule.kind, f"own:{rule.match}", "A rule of the check's own matched"), index
                )
    return None


def _of_health_probe(log: Log, run: Run) -> Verdict | None:
    if sign("work-command").search(run.short_command) or _has_test_report(log):
        return None
    failed_request = any(cause.remote for cause in log.causes.values())
    is_monitor = failed_request and sign("monitor-command").search(run.short_command)
    if not (is_monitor or sign("health-command").search(run.short_command)):
        return None
    for index, cause in log.causes.items():
        is_response = log.lines[index].body.startswith(("{", '"', "<"))
        if (cause.local or cause.rule == "syntax-error") and not is_response:
            return Verdict(cause, index)
    if (status := _by_exit_status(run)) and status.cause.local:
        return status
    return _reported_unhealthy(log) or _refusal(log, run) or _bad_answer(log, run)


def _has_test_report(log: Log) -> bool:
    return any(not failure.rule.loose for failure in log.failures.values())


def _refusal(log: Log, run: Run) -> Verdict | None:
    refusals = [index for index, line in enumerate(log.lines) if sign("refusal").search(line.like)]
    if not refusals and not sign("silent-refusal").search(run.status):
        return None
    # An answer that quotes a refusal comes from a service that is up and cannot reach its own database.
    if any(sign("server-answered").search(line.like) for line in log.lines):
        return None
    cause = Cause(Kind.SERVICE, "service-refused", "The service refused the connection")
    return Verdict(cause, min(refusals, default=None), refused=True)


def _bad_answer(log: Log, run: Run) -> Verdict:
    says = "The service did not answer in time" if run.timed_out else "A health probe failed"
    return Verdict(Cause(Kind.SERVICE, "health-probe", says), min(log.causes or log.complaints, default=None))


def _certain_defect(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    for index, cause in causes.items():
        if cause.certain and log.lines[index].role is not Role.LOGGED:
            return Verdict(cause, index)
    return None


def _reported_unhealthy(log: Log) -> Verdict | None:
    if _has_test_report(log):
        return None
    rule_for = cache(lambda like: first_match(book("service"), like))
    for index, line in enumerate(log.lines):
        if line.role in (Role.STATEMENT, Role.LOGGED) and (rule := rule_for(line.like)):
            refused = sign("refusal").search(line.body) and not sign("server-answered").search(line.body)
            return Verdict(Cause.of(Kind.SERVICE, rule), index, refused=bool(refused))
    return None


def _unexplained_error(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    return next((Verdict(causes[index], index) for index in unexplained_errors(log, causes)), None)


def _environment(log: Log, causes: dict[int, Cause], run: Run) -> Verdict | None:
    start = min(_last_lines(log, _LAST_WORDS), default=0) if run.timed_out else 0
    outside = [index for index, cause in causes.items() if cause.kind is Kind.ENVIRONMENT and index >= start]
    if not outside:
        return None
    # The order of the rules, not of the lines, which may differ from run to run.
    rank = {rule.name: place for place, rule in enumerate(book("environment"))}
    index = min(outside, key=lambda i: (log.lines[i].role is Role.LOGGED, rank.get(causes[i].rule, -1)))
    return Verdict(causes[index], index)


def _last_warning(log: Log) -> Verdict | None:
    """A program that gives up after its retries may have no more to say than its last warning."""
    last = _last_lines(log, 2)
    if log.failures or not last:
        return None
    for index in last if sign("gave-up").search(log.lines[last[0]].body) else last[:1]:
        if log.lines[index].role is Role.CHATTER and (cause := outside_cause(log.lines[index].body)):
            return Verdict(cause, index)
    return None


def _last_lines(log: Log, count: int) -> list[int]:
    return [index for index, line in enumerate(log.lines) if line.role is not Role.BLANK][: -count - 1 : -1]


def _failed_test(log: Log, causes: dict[int, Cause]) -> Verdict | None:
    if log.failures:
        return Verdict(Cause(Kind.DEFECT, "failed-test", "A test failed"), min(log.failures))
    for index in sorted(log.complaints):
        if log.lines[index].role is Role.STATEMENT and sign("failure-count").search(log.lines[index].like):
            return Verdict(Cause(Kind.DEFECT, "failure-count", "The tool counted failures"), index)
    return next((Verdict(cause, index) for index, cause in causes.items() if cause.certain), None)


def _by_exit_status(run: Run) -> Verdict | None:
    rule = first_match(book("exits"), run.status)
    return Verdict(Cause.of(rule.usually, rule)) if rule else None


def _unknown(run: Run) -> Verdict:
    if run.timed_out:
        return Verdict(
            Cause(Kind.UNKNOWN, "timeout", "The probe ran out of time, and its output gives no cause")
        )
    return Verdict(
        Cause(Kind.UNKNOWN, "no-rule", f"The probe exited with {run.exit_code}, and no rule knows why")
    )
