"""Whether an incident gets an agent, and the refusals that both a tick and the end of a run can give."""

from typing import NamedTuple

from gate.checks.options import Check
from gate.ledger.records import Incident, SkipReason
from gate.system.digest import digest_of
from gate.wording import counted


class Decision(NamedTuple):
    asleep: SkipReason | None  # None asks for an agent.
    reason: str
    advice: str | None = None  # What a person should do. They get a notice only if this is set.
    again: float | None = None  # When to look again, whatever the schedule says.

    @property
    def refused(self) -> bool:
        """Whether the failure called for an agent and did not get one."""
        not_the_code = (SkipReason.ENVIRONMENT, SkipReason.NOT_LISTENING, SkipReason.UNFINISHED, SkipReason.UNCONFIRMED)
        return self.asleep not in (None, SkipReason.NO_AGENT, *not_the_code)


def attempts_spent(check: Check) -> Decision:
    if not check.max_runs:
        advice = f"See the output with `gate logs {check.name}`."
        return Decision(SkipReason.ATTEMPTS, "The check allows no agent runs.", advice)
    advice = f"Probing goes on. Fix it yourself, or allow {check.max_runs} more with `gate resume {check.name}`."
    runs = counted(check.max_runs, "agent run")
    return Decision(SkipReason.ATTEMPTS, f"The budget of {runs} for this incident is spent.", advice)


def held(check: Check, why: str) -> Decision:
    advice = f"To allow them again, run `gate resume {check.name}`."
    return Decision(SkipReason.HELD, f"Wakes are on hold. {why}", advice)


def lacks_access(check: Check, finding: str) -> Decision:
    """For a probe that needs something which a copy denies it, such as the network. `finding` says what."""
    advice = f"To allow that, add the option with `gate set {check.name}`. Then the repair goes ahead."
    return Decision(SkipReason.MISCONFIGURED, finding, advice)


def still_lacks_access(check: Check, incident: Incident) -> Decision | None:
    """An earlier finding holds until the failure changes, or the check's access options do."""
    if incident.lacking and incident.lacking_under == access_key(check, incident):
        return lacks_access(check, incident.lacking)
    return None


def access_key(check: Check, incident: Incident) -> str:
    allowed = (check.network, check.read, check.write, check.pass_env, check.pass_file, check.workspace)
    return digest_of(ascii((incident.evidence.fingerprint, check.probe, allowed)).encode())[:16]
