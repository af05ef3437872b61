"""From the output of a failed probe to what gate concludes about it."""

from collections.abc import Sequence
from pathlib import Path

from gate.evidence.causes import Log
from gate.evidence.classify import Classification, FailedRun, classify
from gate.evidence.command import Command
from gate.evidence.excerpt import excerpt
from gate.evidence.fingerprint import identify
from gate.evidence.lines import clip
from gate.evidence.record import Evidence, Kind, Rule
from gate.evidence.root_causes import root_causes
from gate.evidence.rulebook import sign
from gate.wording import listed

_NAME_WIDTH = 100


def examine(
    text: str,
    *,
    command: str,
    exit_code: int,
    timed_out: bool = False,
    project: Path | None = None,
    rules: Sequence[Rule] = (),
    max_bytes: int = 4000,
) -> Evidence:
    """`text` and `command` are already plain and redacted. `exit_code` is 128+N for signal N.

    `project` is the folder that the probe ran in. Only its file names and its manifests are read.
    """
    log, run = Log(text, project), FailedRun(Command(command), exit_code, timed_out)
    causes = root_causes(log)
    verdict = classify(log, run, causes, rules)
    failures, fingerprint = identify(log, run, causes, verdict.cause)
    return Evidence(
        kind=verdict.cause.kind,
        rule=verdict.cause.rule,
        line="" if verdict.line is None else log.lines[verdict.line].body,
        reason=_reason(log, verdict),
        fingerprint=fingerprint,
        failures=failures,
        excerpt=excerpt(log, max_bytes, verdict.line),
        refused=verdict.refused,
    )


def _reason(log: Log, verdict: Classification) -> str:
    """The sentence that heads a notice. It names what failed, and quotes no message, as that could say anything."""
    says = verdict.cause.says
    if verdict.cause.kind is not Kind.DEFECT or verdict.cause.rule.startswith(("own:", "missing-")):
        return f"{says}."
    named = [failure for failure in log.failures.values() if failure.id]
    tests = [clip(name, _NAME_WIDTH) for name in sorted({each.id for each in named if not each.rule.error})]
    files = sorted({clip(each.id.partition(": ")[0], _NAME_WIDTH) for each in named if each.rule.error})
    error = verdict.line is not None and sign("error-type").search(log.lines[verdict.line].body)
    raised = error[0] if error and verdict.cause.rule != "assertion" else None
    if tests:
        return f"{listed(tests, 1)} failed{f' with {raised}' if raised and len(tests) == 1 else ''}."
    if files:
        return f"A compiler or linter found errors in {listed(files, 1)}."
    return f"The code raised {raised}." if raised else f"{says}."
