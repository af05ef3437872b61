"""What gate concludes about one failed run of a probe."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    DEFECT = "defect"
    ENVIRONMENT = "environment"
    SERVICE = "service"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Rule:
    """A check's own rule: a line that matches `match` makes the failure one of `kind`."""

    kind: Kind
    match: str


@dataclass(frozen=True)
class Evidence:
    """Every text in it is redacted."""

    kind: Kind
    rule: str  # The name of the rule that decided the kind.
    line: str  # The line that the rule matched; empty where the command or the exit status decided.
    reason: str  # One sentence for a person.
    fingerprint: str
    failures: tuple[str, ...]  # Stable, readable ids of the separate failures: sorted, and 1 to 200 of them.
    excerpt: str
    refused: bool = False  # A service failure that is nothing more than a refused connection.

    @property
    def is_out_of_bounds(self) -> bool:
        """Whether the probe printed a number beyond --min-value or --max-value."""
        return self.rule in ("max-value", "min-value")

    def overlaps(self, failures: Iterable[str]) -> bool:
        return not tests_of(self.failures).isdisjoint(tests_of(failures))


def test_of(failure: str) -> str:
    """A failure's id without parameters, as in `test_add[2-3]` or `Add(a: 2)`. Those may differ from run to run."""
    found = re.match(r"[\w./:$+-]+(?=\[|\(.*\)(?:\[|$)|/\d+$| with data set )", failure)
    return found[0] if found else failure


def tests_of(failures: Iterable[str]) -> set[str]:
    return set(map(test_of, failures))


IN_CODE = (Kind.DEFECT, Kind.UNKNOWN)  # The kinds that a change to the code might repair.
