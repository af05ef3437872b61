"""From the output of a failed probe to what gate concludes about it."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from gate.evidence.excerpt import excerpt_of
from gate.evidence.record import Evidence, Kind, Rule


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
    """`text` and `command` are already plain and redacted. `exit_code` is 128+N for signal N."""
    kind, name, line = Kind.UNKNOWN, "no-rule", ""
    for rule in [*rules, Rule(Kind.DEFECT, "AssertionError"), Rule(Kind.ENVIRONMENT, "not resolve host")]:
        if found := next((each for each in text.splitlines() if re.search(rule.match, each)), None):
            kind, name, line = rule.kind, rule.match, found
            break
    fingerprint = hashlib.sha256(re.sub(r"/\S+|\d+", "", text).encode()).hexdigest()[:16]
    reason = f"The probe exited with {exit_code}."
    return Evidence(kind, name, line, reason, fingerprint, (fingerprint,), excerpt_of(text, max_bytes))
