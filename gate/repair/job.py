"""What goes into a repair, and what verification makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from gate.checks.options import Check
from gate.evidence.record import Evidence
from gate.evidence.redact import Redactor
from gate.system.home import Home
from gate.system.process import LOOSE, Leash


@dataclass(frozen=True)
class Earlier:
    """An attempt at the same incident."""

    summary: str
    files: tuple[str, ...]
    outcome: str
    note: str | None = None  # What the person said on rejecting it.


@dataclass(frozen=True)
class Job:
    check: Check
    env: Mapping[str, str]  # The check's whole environment, secrets included.
    redact: Redactor
    evidence: Evidence
    home: Home
    leash: Leash = LOOSE
    diagnose: bool = False
    context: str = ""  # The redacted output of the check's context commands.
    earlier: tuple[Earlier, ...] = ()
    purpose: str | None = None
    passes: int = 1  # Passes in a row that verification requires: more for a known flake.


class State(StrEnum):
    VERIFIED = "verified"
    SUSPECT = "suspect"  # The probe passes, perhaps for the wrong reason.
    FAILED = "failed"
    STALE = "stale"  # The patch no longer fits, or the failure no longer shows without it.


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: str  # Redacted.


class Busy(Exception):
    """Someone else is writing to the checkout. Nothing was spent."""

    @property
    def reason(self) -> str:
        return str(self)
