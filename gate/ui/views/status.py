"""What is true of each check now."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from gate import GateError
from gate.checks import store
from gate.incidents import silence
from gate.incidents.recovery import is_dead
from gate.ledger import checks, heartbeats, incidents, outbox, patches, shared_runs, steps, ticks, troubles
from gate.ledger.database import Database
from gate.ledger.records import CheckState, Incident, Outcome, PatchRecord, PatchState, SkipReason, Tick
from gate.scheduler import client
from gate.scheduler.timekeeper import is_overdue, is_too_far_ahead
from gate.system.locks import is_held, verification_lock
from gate.system.log import log_path
from gate.ui.views import shapes
from gate.wording import HOUR, spoken

if TYPE_CHECKING:
    from gate.commands.pending import PendingPatch

SPARK = 20  # How many recent outcomes a report holds.


class State(StrEnum):
    NEW = "new"
    HEALTHY = "healthy"
    IDLE = "idle"  # It has no schedule, and its last pass is old.
    FAILING = "failing"
    BLIND = "blind"  # The environment keeps the probe from saying anything.
    REPAIRING = "repairing"
    REVIEW = "patch-waiting"
    NEEDS_PERSON = "needs-person"
    OVERDUE = "overdue"  # Nothing ticks it, or its ticks bring no answer.
    BROKEN = "broken"  # Its file cannot be read.
    STOPPED = "stopped"
    ENDED = "ended"

    @property
    def exit_code(self) -> int:
        if self is State.BROKEN:
            return 2
        return int(self not in (State.NEW, State.HEALTHY, State.IDLE, State.STOPPED, State.ENDED))


UNDELIVERED = "Its notices do not get through. Mend the channel, or choose another with `gate set {name}`."
WAITING_FOR_A_PERSON = {
    SkipReason.ATTEMPTS: "No agent runs are left. See `gate why {name}`.",
    SkipReason.HELD: "Wakes are on hold until `gate resume {name}`.",
    SkipReason.DIAGNOSED: "Its agent has had its one run. See `gate why {name}`.",
    SkipReason.DECLINED: "Its agent changed nothing, and says why in `gate why {name}`.",
    SkipReason.NEEDS_COMMIT: "Files that its probe writes need committing. See `gate why {name}`.",
    SkipReason.APPROVAL: "To wake its agent, run `gate approve {name}`.",
    SkipReason.UNAVAILABLE: "Its agent is unavailable. See `gate why {name}`.",
    SkipReason.MISCONFIGURED: "Its agent is not set up right. See `gate why {name}`.",
    SkipReason.AGENT_OFF: "Its agent is switched off. See `gate agent`.",
}


class Queued(NamedTuple):
    agent: str
    place: int  # In that agent's queue, from 1.
    check: str
    group: str


class Report(NamedTuple):
    check_state: CheckState
    last: Tick | None
    recent: list[Outcome]  # Oldest first.
    probing: bool
    queue: Queued | None
    incident: Incident | None
    undelivered: list[outbox.Unsent]
    step: steps.Step | None  # What its tick, its agent's run or an apply is doing.
    said: str  # The words of an agent that made no patch.
    state: State = State.NEW
    note: str = ""  # What is wrong, or what to do. Empty when all is well.
    patch: "PendingPatch | None" = None  # A suspect patch that is in the checkout, or else the waiting patch.

    @property
    def name(self) -> str:
        return self.check_state.name

    def as_json(self) -> shapes.Json:
        check_state = self.check_state
        return {
            "name": self.name,
            "state": self.state,
            "note": self.note,
            "command": check_state.command,
            "cwd": check_state.folder,
            "schedule": check_state.schedule,
            "streak": check_state.streak,
            "probing": self.probing,
            "doing": self.step and self.step.words,
            "patch": self.patch and shapes.patch(self.patch.record),
            "next_tick": shapes.moment(check_state.due),
            "last_tick": self.last and shapes.tick(self.last),
            "incident": self.incident and self.incident.id,
            "queue": self.queue and {"place": self.queue.place, "group": self.queue.group},
            "undelivered_notices": len(self.undelivered),
        }


def reports(db: Database, now: float, name: str | None = None) -> list[Report]:
    return reports_on(db, now, [checks.get(db, name)] if name else checks.every(db))


def reports_on(db: Database, now: float, check_states: list[CheckState]) -> list[Report]:
    # What can be read for all checks in one query is read first.
    open_incidents, probing, notable = incidents.all_open(db), ticks.probing(db), patches.notable(db)
    repairing = {run.check for run in heartbeats.running(db) if not is_dead(db, run)}
    failed = [item for item in outbox.unsent(db) if item.problem]
    pings, copies = troubles.by_check(db, troubles.Topic.PING_BROKEN), troubles.by_check(db, troubles.Topic.COPY)
    places = _queue_places(open_incidents)
    stopped = client.stopped_at(db.home)
    found = []
    for check_state in check_states:
        name = check_state.name
        incident, is_repairing = open_incidents.get(name), name in repairing
        report = Report(
            check_state,
            last=ticks.latest(db, name),
            recent=ticks.recent_outcomes(db, name, SPARK),
            probing=name in probing,
            queue=places.get(name),
            incident=incident,
            undelivered=[item for item in failed if item.notice.check == name],
            step=steps.current(db, name, repairing=is_repairing) if is_repairing or name in probing else None,
            said=_agents_words(db, incident) if incident and not is_repairing else "",
            patch=_notable_patch(db, [each for each in notable if each.check == name], incident),
        )
        if report.patch and is_held(lock := verification_lock(db.home, name)):
            report = report._replace(step=steps.Step("verifying the patch again", lock.stat().st_mtime))
        try:
            saved = checks.saved_here(db, name)
        except GateError as error:
            found.append(report._replace(state=State.BROKEN, note=str(error)))
            continue
        state, note = _unwatched(db, check_state, saved, stopped, now) or _health(db, report, repairing=is_repairing)
        if state in (State.NEW, State.HEALTHY):
            state, note = _silence(db, report, state, note, now, ping_is_broken=name in pings)
        if not check_state.off:
            details = [known[name].detail for known in (pings, copies) if name in known]
            note = " ".join(filter(None, (note, *details, saved and saved.drift())))
        found.append(report._replace(state=state, note=note))
    return found


def lacks_daemon(db: Database, check_states: list[CheckState], now: float) -> bool:
    """Whether checks are scheduled on this host, and neither the daemon nor cron keeps their time."""
    is_needed = any(each.due and store.path_of(db.home, each.name).exists() for each in check_states)
    return is_needed and not client.is_ticked_by_cron(db.home, now) and not client.pid(db.home)


def _unwatched(
    db: Database, check_state: CheckState, saved: store.Saved | None, stopped: float, now: float
) -> tuple[State, str] | None:
    """Whatever keeps the check from being ticked at all. `stopped` is when the daemon died, if it did."""
    if check_state.off:
        return State(check_state.off), ""
    fix = "Run `gate restart`, or `gate tick` from cron."
    if is_overdue(check_state, now):
        return State.OVERDUE, f"Nothing is ticking it. {fix}"
    due, period = check_state.due or now, check_state.period or 0
    if saved and due > now + period and is_too_far_ahead(saved.check(), due, now):
        return State.OVERDUE, f"Its next tick was set while the clock was ahead. {fix}"
    last = max(ticks.last_started(db, check_state.name) or 0, check_state.since)
    if saved and period and last < stopped:
        return State.OVERDUE, f"The daemon has stopped, and was not shut down. {fix}"
    if saved and period and now - last > period and (every := saved.check().every):
        # A scheduler takes a slot before its tick is recorded, so one that dies in between leaves `due` in order.
        owed = every.after(last, last, saved.check().timezone) or now
        if quiet := silence.too_long(db, check_state.name, period, now - owed):
            return State.OVERDUE, f"{quiet} Its ticks do not begin. See {log_path(db.home)}. {fix}"
    return None


def _health(db: Database, report: Report, *, repairing: bool) -> tuple[State, str]:
    """What the check's ticks have found."""
    name, check_state, incident = report.name, report.check_state, report.incident
    if repairing:
        return State.REPAIRING, ""
    hold = f"Wakes are on hold until `gate resume {name}`. {check_state.hold}" if check_state.hold else ""
    if check_state.streak >= 0:
        return State.HEALTHY if check_state.streak else State.NEW, hold
    if incident and incident.asleep is SkipReason.PATCH_WAITING:
        return State.REVIEW, _how_to_review(name, report.patch.record if report.patch else None)
    if incident and incident.asleep is SkipReason.SHARED and (leader := shared_runs.leader_of(db, name)):
        state = State.REVIEW if leader.asleep is SkipReason.PATCH_WAITING else State.FAILING
        return state, f"It shares a run with {leader.check}. See `gate why {leader.check}`."
    if incident and incident.asleep in WAITING_FOR_A_PERSON:
        return State.NEEDS_PERSON, WAITING_FOR_A_PERSON[incident.asleep].format(name=name)
    last = ticks.latest(db, name, probed=True) or report.last
    state = State.BLIND if incident and incident.asleep is SkipReason.ENVIRONMENT else State.FAILING
    if not last or (hold and state is State.FAILING):
        return state, hold
    beat = last.heartbeat
    patch = patches.get(db, beat.patch) if beat and beat.patch else None
    if beat and patch and patch.reason not in beat.reason:  # It has moved since.
        why = "" if patch.state in (PatchState.APPLIED, PatchState.REJECTED) else f" {patch.reason}"
        return state, f"Patch {patch.id} {patch.state.in_words}.{why}"
    said = beat.reason if beat else last.reason
    if not incident or incident.asleep or incident.queued or not beat:
        return state, said
    again = f"gate tries again at the next tick, or now with `gate wake {name}`."
    return state, again if last.asleep else f"{said} {again}"  # What kept that tick asleep has been lifted.


def _how_to_review(name: str, patch: PatchRecord | None) -> str:
    if patch and patch.place:
        return f"Patch {patch.id} waits to be merged. {patch.place} To drop it, run `gate reject {name}`."
    return f"Read the patch with `gate diff {name}`, then `gate apply {name}`."


def _silence(
    db: Database, report: Report, state: State, note: str, now: float, *, ping_is_broken: bool
) -> tuple[State, str]:
    """A check that looks well may have gone quiet, or have no way to tell anyone if it were not."""
    if quiet := silence.lasting(db, report.check_state, now, probing=report.probing):
        last_reason = report.last.reason if report.last else ""
        return State.OVERDUE, f"{quiet} {'Its tick is still running.' if report.probing else last_reason}"
    if report.undelivered:
        return State.NEEDS_PERSON, f"{note} {UNDELIVERED.format(name=report.name)}".strip()
    if ping_is_broken:
        return State.NEEDS_PERSON, note
    if state is State.HEALTHY and (age := silence.idle_for(db, report.check_state, now)):
        return State.IDLE, f"Its last pass was {spoken(age // HOUR * HOUR)} ago, and it has no schedule. {note}".strip()
    return state, note


def _agents_words(db: Database, incident: Incident) -> str:
    wake = heartbeats.last_wake(db, incident.check)
    if wake and wake.heartbeat.incident == incident.id and not wake.heartbeat.patch:
        return wake.heartbeat.summary or ""
    return ""


def _notable_patch(db: Database, records: list[PatchRecord], incident: Incident | None) -> "PendingPatch | None":
    if not records:
        return None
    from gate.commands import pending  # It is slow to load, and a check that is well has no use for it.

    for record in records:
        if record.in_tree and (patch := pending.patch(db, record)).is_suspect_in_checkout:
            return patch
    waiting = [each for each in records if not each.in_tree and incident and each.incident == incident.id]
    return pending.patch(db, waiting[0]) if waiting else None


def _queue_places(open_incidents: dict[str, Incident]) -> dict[str, Queued]:
    if not (queued := [each for each in open_incidents.values() if each.queued]):
        return {}
    from gate.repair.limits import group, place_in_queue

    places = {}
    lengths = dict.fromkeys((each.agent for each in queued), 0)
    for each in sorted(queued, key=place_in_queue):
        lengths[each.agent] += 1
        places[each.check] = Queued(each.agent or "", lengths[each.agent], each.check, group(each))
    return places
