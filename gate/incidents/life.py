"""An incident closes, opens again or is left without an agent, and each change stores its notice.

A person hears of a service that is down at once, while it lasts, when it flaps, and when it is over.
"""

from contextlib import suppress

from gate.evidence.record import Evidence, Kind
from gate.incidents import notices
from gate.incidents.decision import Decision
from gate.ledger import checks, heartbeats, incidents, outbox, patches
from gate.ledger.database import Database
from gate.ledger.records import Incident, PatchRecord, PatchState, SkipReason
from gate.wording import DAY, HOUR
from gate.workspace.loaded import LoadedCheck

SAYS_DOWN = ("down", SkipReason.NO_AGENT.value, SkipReason.NOT_LISTENING.value)  # Topics of notices.


def close(db: Database, loaded: LoadedCheck, incident: Incident, reason: str, now: float) -> None:
    from gate.incidents import patch_state  # Too much to load for a tick that had no incident.

    if waiting := patches.waiting(db, incident.id):
        waiting = patch_state.reconcile(db, waiting, loaded.checkout)
    with checks.locked(db, incident.check):
        if not incidents.close(db, incident.id, now):
            return
        if left := patches.waiting(db, incident.id):
            with suppress(patch_state.Overtaken):  # It is being applied, which is why the probe passes.
                waiting = patch_state.move(db, left, PatchState.WITHDRAWN, "The check passes without it.")
        own = [each for each in patches.of_check(db, incident.check) if each.incident == incident.id]
        if suspect := next((each for each in own if each.in_tree and each.state is PatchState.SUSPECT), None):
            outbox.post(db, notices.suspect_pass(incident, suspect), now)
        else:
            withdrawn = waiting if waiting and waiting.state is PatchState.WITHDRAWN else None
            _tell_of_recovery(db, incident, reason, withdrawn, now)


def leave_asleep(
    db: Database, incident: Incident, decision: Decision, seen: str, now: float, *, keep_place: bool = False
) -> None:
    """Records why no agent runs. With `keep_place`, the incident stays in its agent's queue."""
    incidents.put_to_sleep(db, incident.id, decision.asleep, keep_place=keep_place)
    if decision.advice:
        outbox.post(db, notices.refusal(incident, decision, seen, heartbeats.attempts(db, incident)), now)


def _calm(db: Database, name: str) -> float:
    """How long a service must stay up for its next failure to be a new outage."""
    return min(max(HOUR / 2, 3 * (checks.get(db, name).period or 0)), 6 * HOUR)


def is_reminder_due(opened: float, last_told: float, now: float) -> bool:
    """After 1, 2, 4, 8 and 16 hours more, and then daily. A notice from the future was sent by a wrong clock."""
    return abs(now - last_told) >= min(max(last_told - opened, 0) + HOUR, DAY)


def reopen_if_flapping(db: Database, name: str, evidence: Evidence, now: float) -> None:
    """A service that fails again soon after it recovered gets its old incident back, with its diagnosis and budget."""
    outbox.withdraw_held(db, name, now)
    if evidence.kind is not Kind.SERVICE or incidents.current(db, name):
        return
    last = incidents.closed_since(db, name, now - _calm(db, name))
    if last and last.evidence.kind is Kind.SERVICE and outbox.latest(db, name, incident=last.id):
        incidents.open_again(db, last.id)


def tell_of_outage(db: Database, incident: Incident, asleep: SkipReason | None, seen: str, now: float) -> None:
    """Called at each confirmed failure, so that this notice comes ahead of any about the agent."""
    if incident.evidence.kind is not Kind.SERVICE or asleep is SkipReason.DEPENDENCY:
        return
    last = outbox.latest(db, incident.check, incident=incident.id)
    # The incident may have begun as another kind of failure.
    if not (last and any(outbox.latest(db, incident.check, incident=incident.id, topic=each) for each in SAYS_DOWN)):
        if asleep not in SAYS_DOWN:
            outbox.post(db, notices.down(incident, seen, diagnosing=asleep is None), now)
    elif last.topic == "recovered":
        outbox.post(db, notices.flapping(incident, seen, _calm(db, incident.check), again=now), now)
    elif is_reminder_due(incident.opened, last.created, now):
        outbox.post(db, notices.reminder(incident, seen, now, flaps=_flaps(db, incident)), now)


def _tell_of_recovery(db: Database, incident: Incident, reason: str, withdrawn: PatchRecord | None, now: float) -> None:
    """A person is told only if they heard of the failure, and did not end it themselves by applying the patch."""
    if not (last := outbox.latest(db, incident.check, incident=incident.id)):
        return
    newest = next((each for each in patches.of_check(db, incident.check) if each.incident == incident.id), None)
    if newest and newest.state is PatchState.APPLIED and last.topic.startswith("patch-"):
        return
    flaps = _flaps(db, incident)
    wait = _calm(db, incident.check) if flaps else 0
    outbox.post(db, notices.recovery(incident, reason, withdrawn, now, flaps=flaps), now, wait=wait)


def _flaps(db: Database, incident: Incident) -> bool:
    return bool(outbox.latest(db, incident.check, incident=incident.id, topic="flapping"))
