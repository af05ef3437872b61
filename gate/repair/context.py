"""What every step of one agent run works on."""

from typing import NamedTuple

from gate.agents.record import Choice, Reply
from gate.evidence.record import Evidence, Kind
from gate.ledger import heartbeats
from gate.ledger.database import Database
from gate.ledger.records import Heartbeat, Incident
from gate.repair.agent import Agent
from gate.repair.siblings import Siblings
from gate.system.waiting import NEVER_CANCELLED, CancelToken
from gate.workspace.loaded import LoadedCheck


class Run(NamedTuple):
    """A heartbeat that has claimed its incident and reserved its budget."""

    db: Database
    loaded: LoadedCheck
    beat: Heartbeat
    agent: Agent
    incident: Incident
    claimed: float  # The monotonic time just before the claim: this host may have been paused since.
    cancel: CancelToken = NEVER_CANCELLED  # Set once its lease is being renewed.
    siblings: Siblings = Siblings()

    @property
    def evidence(self) -> Evidence:
        return self.incident.evidence

    @property
    def is_outage(self) -> bool:
        """Whether the failure is in a running service, so that no probe of a copy can show it."""
        return self.evidence.kind is Kind.SERVICE

    def charge_if_unpriced(self, called: Choice, reply: Reply) -> None:
        """An agent that reports tokens and never a price is charged what those tokens may have cost."""
        if reply.cost is None and not called.reports_cost:
            heartbeats.charge_estimate(self.db, self.beat.id, reply.estimate)
