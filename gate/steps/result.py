"""How the work of a heartbeat ended."""

from typing import NamedTuple

from gate.agents.record import Reply
from gate.ledger.records import PatchState, Status


class Result(NamedTuple):
    status: Status
    reason: str
    reply: Reply | None = None  # Redacted.
    patch: int | None = None
    state: PatchState | None = None
    files: tuple[str, ...] = ()
    diagnosis: bool = False
    refund: bool = False  # The agent was launched, and cost nothing.
    healthy: bool = False  # The checkout itself has just passed.
    fault: bool = False  # gate could not do its part.
    again: bool = False  # Worth another tick soon.
    interrupted: bool = False

    def saying(self, more: str) -> "Result":
        return self._replace(reason=f"{self.reason} {more}".strip())
