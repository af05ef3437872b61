"""One run of a check's probe, and what it showed. Raw output goes no further than this module."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gate.checks.options import Check
from gate.checks.values import spoken
from gate.evidence.clean import plain
from gate.evidence.record import Evidence, Kind
from gate.system import process
from gate.system.locks import in_turn, try_lock

NUMBER = r"(?<![\w.,-])[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?(?![.,]?\d)"
LONGEST_LINE = 1 << 20
NAP = 30  # Seconds by which the wall clock must outrun the monotonic one to show that the machine slept.


class Look(NamedTuple):
    code: int
    output: str  # Redacted.
    evidence: Evidence | None  # None for a pass.
    timed_out: bool = False


def probe(
    check: Check,
    *,
    cwd: Path,
    env: Mapping[str, str],
    redact: Callable[[str], str],
    leash: process.Leash = process.LOOSE,
    prefix: Sequence[str] = (),
) -> Look:
    """`cwd` is the check's folder or its twin in a copy. `prefix` goes before the command, to confine it."""
    with _further_lock(check.lock, leash) as leash:
        skew = time.time() - time.monotonic()
        lookout = _Lookout(check.expect) if check.expect else None
        ran = process.run([*prefix, *check.argv], cwd=cwd, env=env, timeout=check.timeout, leash=leash, enough=lookout)
        slept = time.time() - time.monotonic() - skew > NAP
    failed = ran.code != 0 or ran.timed_out
    complaint = None if failed else _complaint(check, ran.output, lookout.found if lookout else None)
    output = redact(ran.output) if ran.output else ""
    if not failed and not complaint:
        return Look(ran.code, output, None)

    from gate.evidence.examine import examine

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
        rule, kind, reason = complaint
        evidence = replace(
            overruled(evidence, kind or evidence.kind, rule, redact(reason)), fingerprint=rule, failures=(rule,)
        )
    if ran.timed_out:
        cause = "" if evidence.kind is Kind.UNKNOWN else evidence.reason
        evidence = replace(evidence, reason=f"The probe timed out after {spoken(check.timeout)}. {cause}".strip())
    if not cwd.is_dir():
        evidence = overruled(evidence, Kind.ENVIRONMENT, "no-folder", f"The folder {cwd} is gone.")
    if slept:
        evidence = overruled(evidence, Kind.ENVIRONMENT, "slept", "The machine slept while the probe ran.")
    return Look(ran.code, output, evidence, ran.timed_out)


class _Lookout:
    """Watches for `--expect` as the output passes, since the middle of a very long one is not kept."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self.unfinished = re.compile(pattern, re.MULTILINE), b""
        self.found: re.Match[str] | None = None

    def __call__(self, chunk: bytes) -> bool:
        if not self.found:
            lines, ended, self.unfinished = (self.unfinished[-LONGEST_LINE:] + chunk).rpartition(b"\n")
            self.found = self.pattern.search(plain(lines.decode(errors="replace"))) if ended else None
        return False  # The probe runs on to its end.


def overruled(evidence: Evidence, kind: Kind, rule: str, reason: str) -> Evidence:
    """The same failure, classified by something that its output does not show."""
    return replace(evidence, kind=kind, rule=rule, line="", reason=reason, refused=False)


@contextmanager
def _further_lock(path: Path | None, leash: process.Leash) -> Iterator[process.Leash]:
    """A tick has taken `--lock` already. A probe of a copy waits for it here, as it shares what the lock guards."""
    if not path or (path.exists() and any(os.path.samestat(os.fstat(each), path.stat()) for each in leash.locks)):
        yield leash
        return
    with in_turn(path, leash.check):
        while True:
            with try_lock(path) as lock:
                if lock is not None:
                    yield leash._replace(locks=(*leash.locks, lock))
                    return
            leash.sleep(0.1)


def _complaint(check: Check, output: str, sighted: re.Match[str] | None) -> tuple[str, Kind | None, str] | None:
    """What is wrong with the output of a probe that exited 0: a rule, a kind if that is known, and a reason."""
    bounded = check.max_value is not None or check.min_value is not None
    if not bounded and not check.expect:
        return None
    text = plain(output)
    if check.expect:
        if not (found := re.search(check.expect, text, re.MULTILINE) or sighted):
            return "expect", None, f"The probe exited 0, but its output does not match {check.expect}."
        if found.re.groups and found[1]:
            text = found[1]
    if not bounded:
        return None
    if (value := printed_number(text)) is None:
        advice = "Print only the number, or pick it out with a group in --expect."
        return "no-number", Kind.ENVIRONMENT, f"The probe did not print one number. {advice}"
    if check.max_value is not None and value > check.max_value:
        return ("max-value", Kind.SERVICE, f"The value {value:.12g} is above the limit of {check.max_value:.12g}.")
    if check.min_value is not None and value < check.min_value:
        return ("min-value", Kind.SERVICE, f"The value {value:.12g} is below the limit of {check.min_value:.12g}.")
    return None


def printed_number(text: str) -> float | None:
    """The last line that is only a number, or else the only number on the last line that has any."""
    lines = [line.strip().strip('"') for line in reversed(text.splitlines()[-1000:])]
    alone = ([line] for line in lines if re.fullmatch(NUMBER, line))
    among_words = (found for line in lines if (found := re.findall(NUMBER, line)))
    numbers = next(alone, None) or next(among_words, [])
    return float(numbers[0].replace(",", "")) if len(numbers) == 1 else None
