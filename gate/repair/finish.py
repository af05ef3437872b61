"""The end of every heartbeat: release, settle the cost, write the record, and store the notice."""

import time

from gate.agents.record import Ending
from gate.incidents import notices
from gate.incidents.decision import access_key, attempts_spent, held, lacks_access
from gate.incidents.flakes import with_flakes
from gate.incidents.life import close, leave_asleep
from gate.ledger import budget, checks, heartbeats, incidents, outbox, wakeups
from gate.ledger.records import Cause, Heartbeat, Notice, PatchState, SkipReason, Status
from gate.repair.context import Run
from gate.repair.limits import back_off
from gate.repair.outcome import End, RunOutcome
from gate.system.log import describe, log_failure, log_path
from gate.system.waiting import LOST_LEASE

SOON = 30  # Seconds until the tick that follows a postponed run.


def finish(run: Run, outcome: RunOutcome) -> Heartbeat:
    """Never raises. If the record cannot be stored, the next tick writes the run off, and its attempt counts."""
    db, name, beat, now = run.db, run.loaded.name, run.beat, time.time()
    failed = beat._replace(finished=now, status=Status.FAILED)
    is_diagnosis = outcome.end is End.DIAGNOSED or (outcome.patch and run.is_outage)
    findings = outcome.reply.summary if outcome.reply and is_diagnosis else None
    status, refund = outcome.status, outcome.end is End.TURNED_AWAY
    try:
        with checks.locked(db, name) as exists:
            if outcome.end is End.INTERRUPTED:
                heartbeats.hand_back(db, beat.id, now)
            if not heartbeats.finish(db, beat.id, status, outcome.reason, now, findings=findings, refund=refund):
                return failed._replace(reason=LOST_LEASE)
            if exists:
                _note_availability(run, outcome, now)
                _follow_up(run._replace(incident=incidents.current(db, name) or run.incident), outcome, now)
            return heartbeats.finished(db, beat.id) or beat
    except Exception as error:  # noqa: BLE001
        log_failure(run.loaded.home, f"finishing run {beat.id} of {name}", error)
        return failed._replace(reason=f"The run could not be recorded: {describe(error)}")


def _note_availability(run: Run, outcome: RunOutcome, now: float) -> None:
    """Backs off from an agent that its provider turned away, until it next answers."""
    db, launcher = run.db, run.agent.launcher
    if outcome.reply and outcome.reply.ending is Ending.UNAVAILABLE:
        budget.note_backoff(db, launcher, back_off(budget.backoff(db, launcher), outcome.reply.cause, now))
    elif outcome.reply:
        budget.end_backoff(db, launcher)


def _follow_up(run: Run, outcome: RunOutcome, now: float) -> None:
    """Says what the incident now waits for, and tells the owner."""
    db, check, incident = run.db, run.loaded.check, run.incident
    end, _, reply, patch = outcome
    if notice := _notice(run, outcome):
        outbox.post(db, notice, now)
    is_diagnosed = end in (End.DIAGNOSED, End.NOT_DIAGNOSED, End.ALREADY_DIAGNOSED)
    is_diagnosed = is_diagnosed or (end is End.HANDED_OVER and run.is_outage)
    if is_diagnosed or (patch and run.is_outage):  # An outage gets one run, whatever becomes of its patch.
        incidents.note_diagnosis(db, incident.id, run.evidence.fingerprint)

    if end is End.POSTPONED:
        wakeups.add(db, check.name, Cause.TIMER, now + SOON)
    elif outcome.healthy:
        _recovered(run, outcome, now)
    elif end is End.LACKS_ACCESS:
        incidents.note_lacking(db, incident.id, outcome.reason, access_key(check, incident))
        leave_asleep(db, incident, lacks_access(check, outcome.reason), run.evidence.reason, now)
    elif is_diagnosed:
        incidents.put_to_sleep(db, incident.id, SkipReason.DIAGNOSED)
    elif patch and (patch.state.passes or patch.state is PatchState.APPLIED):
        incidents.put_to_sleep(db, incident.id, None if patch.in_tree else SkipReason.PATCH_WAITING)
    elif reply and reply.ending is Ending.DENIED and not patch:
        incidents.hold(db, incident.id, reply.cause)
        leave_asleep(db, incident, held(check, reply.cause), run.evidence.reason, now)
    elif (reply or end is End.HANDED_OVER) and incident.runs >= check.max_runs:
        leave_asleep(db, incident, attempts_spent(check), run.evidence.reason, now)
    elif end is End.DECLINED:
        incidents.note_declined(db, incident.id, run.incident.tree)
        incidents.put_to_sleep(db, incident.id, SkipReason.DECLINED)
    elif reply and reply.ending is Ending.UNAVAILABLE:
        incidents.put_to_sleep(db, incident.id, SkipReason.UNAVAILABLE)


def _recovered(run: Run, outcome: RunOutcome, now: float) -> None:
    db, loaded = run.db, run.loaded
    history = checks.get(db, loaded.name).history._replace(failed_on="", failing_since=None)
    if outcome.patch:  # The notice of the repair is the notice of recovery.
        incidents.close(db, run.incident.id, now)
    else:
        history = with_flakes(history, run.evidence.failures, now)
        close(db, loaded, run.incident, outcome.reason, now)
    checks.note_health(db, loaded.name, history, healthy=True, probed=0)


def _notice(run: Run, outcome: RunOutcome) -> Notice | None:
    incident, launcher = run.incident, run.agent.launcher
    end, reason, reply, patch = outcome
    what = f"{run.evidence.reason} {reason}"
    if end is End.FAULT:
        return notices.about(incident, "fault", "needs you", what, f"The details are in {log_path(run.loaded.home)}.")
    if patch and (patch.state.passes or patch.in_tree):
        files = tuple(map(run.loaded.redact, patch.files))
        return notices.patch(incident, patch, what, patch.summary or "", files)
    if not reply:
        return None
    if end in (End.DIAGNOSED, End.NOT_DIAGNOSED):
        return notices.diagnosis(incident, what, reply.summary, found=end is End.DIAGNOSED)
    if incident.runs >= run.loaded.check.max_runs:  # The notice that the budget is spent tells of this attempt too.
        return None
    if end is End.DECLINED:
        return notices.declined(incident, what, reply.summary)
    if reply.ending is Ending.UNAVAILABLE and (backoff := budget.backoff(run.db, launcher)):
        return notices.unavailable(incident, what, f"{launcher}:{backoff.since}")
    return notices.timed_out(incident, what) if reply.ending is Ending.TIMEOUT else None
