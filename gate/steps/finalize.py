"""The end of every heartbeat: release, settle the cost, write the record, and store the notice."""

import time

from gate.agents.record import Ending
from gate.ledger import budget, checks, heartbeats, incidents, outbox, wakeups
from gate.ledger.records import Asleep, Cause, Heartbeat, Notice, PatchState, Status
from gate.policy import repeats, wake
from gate.policy.agent import back_off
from gate.steps import notices
from gate.steps.context import Run
from gate.steps.incident import close, leave_asleep
from gate.steps.lease import LOST
from gate.steps.result import Result
from gate.system.log import describe, log_failure, log_path

SOON = 30


def finalize(run: Run, result: Result) -> Heartbeat:
    """Never raises. If it fails, the run stays claimed until the next tick writes it off, with its attempt counted."""
    db, name, beat, now = run.db, run.watch.name, run.beat, time.time()
    failed = beat._replace(finished=now, status=Status.FAILED)
    found = result.reply.summary if result.reply and result.diagnosis and result.status is Status.SUCCESS else None
    try:
        with db.transaction():
            exists = checks.lock(db, name)
            if result.interrupted:
                heartbeats.hand_back(db, beat.id, now)
            if not heartbeats.finish(
                db, beat.id, result.status, result.reason, now, findings=found, refund=result.refund
            ):
                return failed._replace(reason=LOST)
            if exists:
                _note_outage(run, result, now)
                _follow_up(run._replace(incident=incidents.current(db, name) or run.incident), result, now)
            return heartbeats.finished(db, beat.id) or beat
    except Exception as error:  # noqa: BLE001
        log_failure(run.watch.home, f"finalizing run {beat.id} of {name}", error)
        return failed._replace(reason=f"The run could not be recorded: {describe(error)}")


def _note_outage(run: Run, result: Result, now: float) -> None:
    db, launcher = run.db, run.agent.launcher
    if result.reply and result.reply.ending is Ending.UNAVAILABLE:
        budget.note_outage(db, launcher, back_off(budget.outage(db, launcher), result.reply.cause, now))
    elif result.reply:
        budget.end_outage(db, launcher)


def _follow_up(run: Run, result: Result, now: float) -> None:
    db, check, incident, reply = run.db, run.watch.check, run.incident, result.reply
    if result.again:
        wakeups.add(db, check.name, Cause.TIMER, now + SOON)
    if result.healthy:
        _recovered(run, result, now)
    elif result.diagnosis:
        incidents.note_diagnosis(db, incident.id, incident.evidence.fingerprint)
        incidents.put_to_sleep(db, incident.id, Asleep.DIAGNOSED)
    elif result.state in (PatchState.VERIFIED, PatchState.SUSPECT):
        incidents.put_to_sleep(db, incident.id, Asleep.PATCH_WAITING if check.workspace == "copy" else None)
    elif result.refund:
        incidents.put_to_sleep(db, incident.id, Asleep.UNAVAILABLE)
    elif reply and reply.ending is Ending.DENIED and not result.patch:
        incidents.hold(db, incident.id, reply.cause)
        return leave_asleep(db, incident, wake.held(check, reply.cause), incident.evidence.reason, now)
    elif reply and incident.runs >= check.max_runs and result.state is not PatchState.APPLIED:
        return leave_asleep(db, incident, wake.attempts_spent(check), incident.evidence.reason, now)
    if notice := _notice(run, result):
        outbox.post(db, notice, now)


def _recovered(run: Run, result: Result, now: float) -> None:
    db, watch, incident = run.db, run.watch, run.incident
    memory = checks.get(db, watch.name).memory._replace(began=None, looked=now, unchanged=True)
    if result.patch:  # The notice of the repair is the notice of recovery.
        incidents.close(db, incident.id, now)
    else:
        memory = repeats.with_flakes(memory, incident.evidence.failures, now)
        close(db, watch, incident, result.reason, now)
    checks.note_health(db, watch.name, memory, healthy=True, probed=0)


def _notice(run: Run, result: Result) -> Notice | None:
    incident, reply, launcher = run.incident, result.reply, run.agent.launcher
    what = f"{incident.evidence.reason} {result.reason}"
    if result.fault:
        return notices.broken_run(incident, what, log_path(run.watch.home))
    if not reply:
        return None
    if result.state in (PatchState.VERIFIED, PatchState.SUSPECT, PatchState.APPLIED):
        in_place = run.watch.check.workspace == "in-place"
        return notices.patch(incident, result.state, what, reply.summary, result.files, result.patch, in_place=in_place)
    if result.diagnosis:
        return notices.diagnosis(incident, what, reply.summary)
    if reply.ending is Ending.UNAVAILABLE and (outage := budget.outage(run.db, launcher)):
        return notices.unavailable(incident, what, f"{launcher}:{outage.since}")
    return notices.timed_out(incident, what) if reply.ending is Ending.TIMEOUT else None
