"""The end of every heartbeat: release, settle the cost, write the record, and store the notice."""

import time

from gate.agents.record import Ending
from gate.ledger import budget, checks, heartbeats, incidents, outbox, wakeups
from gate.ledger.database import Database
from gate.ledger.records import Asleep, Cause, Heartbeat, Incident, Notice, PatchState, Status
from gate.policy import repeats, wake
from gate.policy.agent import back_off
from gate.steps import notices
from gate.steps.attempt import Result
from gate.steps.facts import Agent
from gate.steps.incident import close, leave_asleep
from gate.steps.lease import LOST
from gate.system.log import describe, log_failure, log_path
from gate.watch import Watch

SOON = 30


def finalize(
    db: Database, watch: Watch, agent: Agent, incident: Incident, beat: Heartbeat, result: Result
) -> Heartbeat:
    """Never raises. If it fails, the run stays claimed until the next tick writes it off, with its attempt counted."""
    now = time.time()
    findings = (
        result.reply.summary
        if result.reply and result.diagnosis and result.status is Status.SUCCESS
        else None
    )
    try:
        with db.transaction():
            exists = checks.lock(db, watch.name)
            if result.interrupted:
                heartbeats.hand_back(db, beat.id, now)
            if not heartbeats.finish(
                db, beat.id, result.status, result.reason, now, findings=findings, refund=result.refund
            ):
                return beat._replace(finished=now, status=Status.FAILED, reason=LOST)
            if exists:
                _note_outage(db, agent, result, now)
                _follow_up(db, watch, agent, incidents.current(db, watch.name) or incident, result, now)
            return heartbeats.finished(db, beat.id) or beat
    except Exception as error:  # noqa: BLE001
        log_failure(watch.home, f"finalizing run {beat.id} of {watch.name}", error)
        return beat._replace(
            finished=now, status=Status.FAILED, reason=f"The run could not be recorded: {describe(error)}"
        )


def _note_outage(db: Database, agent: Agent, result: Result, now: float) -> None:
    if result.reply and result.reply.ending is Ending.UNAVAILABLE:
        budget.note_outage(
            db, agent.launcher, back_off(budget.outage(db, agent.launcher), result.reply.cause, now)
        )
    elif result.reply:
        budget.end_outage(db, agent.launcher)


def _follow_up(
    db: Database, watch: Watch, agent: Agent, incident: Incident, result: Result, now: float
) -> None:
    check, reply = watch.check, result.reply
    if result.again:
        wakeups.add(db, check.name, Cause.TIMER, now + SOON)
    if result.healthy:
        _recovered(db, watch, incident, result, now)
    elif result.diagnosis:
        incidents.note_diagnosis(db, incident.id, incident.evidence.fingerprint)
        incidents.put_to_sleep(db, incident.id, Asleep.DIAGNOSED)
    elif result.state in (PatchState.VERIFIED, PatchState.SUSPECT):
        incidents.put_to_sleep(db, incident.id, Asleep.PATCH_WAITING)
    elif result.refund:
        incidents.put_to_sleep(db, incident.id, Asleep.UNAVAILABLE)
    elif reply and reply.ending is Ending.DENIED and not result.patch:
        incidents.hold(db, incident.id, reply.cause)
        return leave_asleep(db, incident, wake.held(check, reply.cause), incident.evidence.reason, now)
    elif reply and incident.runs >= check.max_runs and result.state is not PatchState.APPLIED:
        return leave_asleep(db, incident, wake.attempts_spent(check), incident.evidence.reason, now)
    if notice := _notice(db, watch, agent, incident, result):
        outbox.post(db, notice, now)


def _recovered(db: Database, watch: Watch, incident: Incident, result: Result, now: float) -> None:
    memory = checks.get(db, watch.name).memory._replace(looked=now, unchanged=True)
    if result.patch:  # The notice of the repair is the notice of recovery.
        incidents.close(db, incident.id, now)
    else:
        memory = repeats.with_flakes(memory, incident.evidence.failures, now)
        close(db, watch, incident, result.reason, now)
    checks.note_health(db, watch.name, memory, healthy=True, probed=0)


def _notice(db: Database, watch: Watch, agent: Agent, incident: Incident, result: Result) -> Notice | None:
    name, reply = watch.name, result.reply
    what = f"{incident.evidence.reason} {result.reason}"
    if result.fault:
        return notices.about(
            incident, "fault", "needs you", what, f"The details are in {log_path(watch.home)}."
        )
    if not reply:
        return None
    if result.state in (PatchState.VERIFIED, PatchState.SUSPECT, PatchState.APPLIED):
        return notices.patch(
            incident,
            result.state,
            what,
            reply.summary,
            result.files,
            result.patch,
            in_place=watch.check.workspace == "in-place",
        )
    if result.diagnosis:
        advice = f"No further run is spent on this. For another, run `gate resume {name}`."
        return notices.about(
            incident,
            "diagnosed",
            "has a diagnosis",
            what,
            notices.evidence(incident),
            notices.quoted(reply.summary),
            advice,
        )
    if reply.ending is Ending.UNAVAILABLE and (outage := budget.outage(db, agent.launcher)):
        advice = f"Probing goes on, and launches back off until it recovers. To try at once, run `gate resume {name}`."
        notice = notices.about(incident, "agent-unavailable", "cannot use its agent", what, advice)
        return notice._replace(subject=f"outage:{agent.launcher}:{outage.since}")
    if reply.ending is Ending.TIMEOUT:
        advice = f"gate tries again at the next tick. To end that, run `gate stop {name}`."
        return notices.about(incident, "agent-timeout", "stopped its agent at the time limit", what, advice)
    return None
