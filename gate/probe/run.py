"""One run of a check's probe, and what it showed."""

import math
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gate.checks.options import Check
from gate.evidence.record import Evidence, Kind
from gate.probe.expectations import ExpectedText, complaint_about
from gate.system import process
from gate.system.locks import shared_lock
from gate.system.waiting import NEVER_CANCELLED, CancelToken
from gate.wording import spoken

_OVERFLOWING: set[tuple[str, ...]] = set()  # Probes that this process has seen fill their pipe.
NAP = 30  # Seconds by which the wall clock must outrun the monotonic one to show that the machine slept.
# npm keeps options for itself, unless they follow a `--`.
_NPM_SCRIPT = r"(?:^|[\s;&|(/])npm\s(?:(?!\s--(?:\s|$))[^;&|])*$"


class ProbeResult(NamedTuple):
    code: int
    output: str  # Redacted.
    evidence: Evidence | None  # None for a pass.
    timed_out: bool = False
    runs: int = 1  # How many runs showed this.


def probe(
    check: Check,
    *,
    cwd: Path,
    env: Mapping[str, str],
    redact: Callable[[str], str],
    redact_pass: Callable[[str], str] | None = None,
    cancel: CancelToken = NEVER_CANCELLED,
    prefix: Sequence[str] = (),
    alone: Path | None = None,
    yields: bool = False,
) -> ProbeResult:
    """`cwd` is the check's folder or its twin in a copy. `prefix` goes before the command, to confine it.

    `alone` is a lock that keeps this run apart from the check's others. `yields` is as for `process.unstarved`.
    `redact_pass` takes the place of `redact` for the output of a pass.
    """
    # A tick holds `--lock` already. A probe of a copy waits for it, as it shares whatever the lock guards.
    with shared_lock(check.lock, cancel, math.inf) as outer, shared_lock(alone, outer or cancel, math.inf) as locked:
        assert locked
        skew = time.time() - time.monotonic()
        expected = ExpectedText(check.expect) if check.expect else None
        argv = [*prefix, *check.argv]
        run = partial(process.run, argv, cwd=cwd, env=env, timeout=check.timeout, cancel=locked, enough=expected)
        ran = process.unstarved(check.argv, partial(run, to_file=check.argv in _OVERFLOWING), yields=yields)
        if ran.overflowed:
            _OVERFLOWING.add(check.argv)
            # A verdict on the output alone must not rest on output whose end may be missing.
            if not (ran.code or ran.timed_out) and complaint_about(check, ran.output, expected):
                ran = process.unstarved(check.argv, partial(run, to_file=True), yields=yields)
        slept = time.time() - time.monotonic() - skew > NAP
    failed = ran.code != 0 or ran.timed_out
    complaint = None if failed else complaint_about(check, ran.output, expected)
    if not failed and not complaint:
        return ProbeResult(ran.code, (redact_pass or redact)(ran.output) if ran.output else "", None)

    from gate.evidence.examine import examine

    output = redact(ran.output) if ran.output else ""
    evidence = examine(
        output,
        command=redact(check.command),
        exit_code=ran.code or 1,
        timed_out=ran.timed_out,
        project=cwd,
        rules=check.rule,
        max_bytes=check.excerpt_bytes,
    )
    if complaint:
        # The failure is the broken rule, whatever was printed: a rising queue is one failure.
        evidence = overruled(evidence, complaint.kind or evidence.kind, complaint.rule, redact(complaint.reason))
        evidence = replace(evidence, fingerprint=complaint.rule, failures=(complaint.rule,))
    if ran.timed_out:
        cause = "" if evidence.kind is Kind.UNKNOWN else evidence.reason
        evidence = replace(evidence, reason=f"The probe timed out after {spoken(check.timeout)}. {cause}".strip())
    if not cwd.is_dir():
        evidence = overruled(evidence, Kind.ENVIRONMENT, "no-folder", f"The folder {cwd} is gone.")
    if slept:
        evidence = overruled(evidence, Kind.ENVIRONMENT, "slept", "The machine slept while the probe ran.")
    return ProbeResult(ran.code, output, evidence, ran.timed_out, runs=2 if ran.timed_out_twice else 1)


def narrowed(check: Check, arguments: Sequence[str]) -> Check:
    """Adds arguments to the probe's last command, so that an agent can run one test. That need not meet `--expect`."""
    words = ["--", *arguments] if re.search(_NPM_SCRIPT, check.command) and arguments[0] != "--" else arguments
    is_line = len(check.probe) == 1
    probe = (f"{check.probe[0].rstrip().rstrip(';')} {shlex.join(words)}",) if is_line else (*check.probe, *words)
    return replace(check, probe=probe, expect=None, min_value=None, max_value=None)


def overruled(evidence: Evidence, kind: Kind, rule: str, reason: str) -> Evidence:
    """The same failure, classified by something that its output does not show."""
    return replace(evidence, kind=kind, rule=rule, line="", reason=reason, refused=False)
