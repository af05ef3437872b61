"""What the steps of one tick, or of one heartbeat, all work on."""

from typing import TYPE_CHECKING, NamedTuple

from gate.ledger.database import Database
from gate.ledger.records import Cause, Heartbeat, Incident, Standing, Tick
from gate.system.process import Leash
from gate.watch import Watch

if TYPE_CHECKING:
    from gate.steps.facts import Agent


class Visit(NamedTuple):
    """A tick that has begun. It holds the check's lock."""

    db: Database
    watch: Watch
    tick: Tick
    causes: set[Cause]
    standing: Standing
    incident: Incident | None  # The one that was open as it began.
    leash: Leash


class Run(NamedTuple):
    """A heartbeat that has claimed its item and reserved its budget."""

    db: Database
    watch: Watch
    beat: Heartbeat
    agent: "Agent"
    incident: Incident
    claimed: float  # The monotonic time just before the claim: this host may have been paused since.
