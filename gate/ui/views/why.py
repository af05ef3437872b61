"""Why the model woke or slept, and the incident run by run. Every reason here was stored when its decision was made."""

import time
from typing import NamedTuple

from gate.checks import store
from gate.checks.profiles import load_profiles
from gate.commands import pending
from gate.commands.pending import PendingPatch
from gate.ledger import heartbeats, incidents, patches, ticks
from gate.ledger.database import Database
from gate.ledger.records import Attempt, Heartbeat, Incident, Status, Tick
from gate.ui.views import glance, shapes
from gate.ui.views import patch as patch_view
from gate.ui.views.agents import today
from gate.ui.views.status import Report, State, reports
from gate.ui.views.words import Lines, Sections, cost, filled, when
from gate.wording import counted, size_of


class AgentRun(NamedTuple):
    title: str
    beat: Heartbeat
    patch: PendingPatch | None
    host: str  # Empty unless the ledger is shared.

    def lines(self, *, brief: bool = False) -> Lines:
        """`brief` is for a screen that tells of the patch elsewhere."""
        beat = self.beat
        ending = filled(("Cost", cost(beat.cost, beat.tokens) if beat.finished else ""), ("Host", self.host))
        if not self.patch:
            result = "It is running now." if beat.status is Status.RUNNING else beat.reason
            return filled(("Result", result), ("Diagnosis" if beat.findings else "It said", beat.summary), *ending)
        details = [] if brief else [line for line in patch_view.lines(self.patch) if line[0] != "Made"]
        # The run's own result matters only where it has more to say than the patch's verdict.
        verdicts = (self.patch.record.reason, self.patch.record.account)
        is_repeat = beat.reason.startswith(f"Patch {beat.patch} ") and beat.reason.endswith(verdicts)
        at_first = "" if is_repeat else beat.reason
        return filled(("Patch", f"{patch_view.title(self.patch)}."), *details, ("At first", at_first), *ending)


class Story(NamedTuple):
    incident: Incident
    title: str
    lines: Lines
    runs: list[AgentRun]  # Oldest first.


class Why(NamedTuple):
    now: Report
    skipped: Tick | None  # The last tick, if it was skipped or interrupted.
    probed: Tick | None  # The last tick that ran the probe.
    budget: str
    attempts: list[Attempt]
    wake: heartbeats.Wake | None  # The last run that reached a model.
    story: Story | None  # Of the open incident, or else of the last that an agent worked on.
    shared: bool  # Whether it matters which host did what.

    def as_json(self) -> shapes.Json:
        tick, wake = self.probed or self.skipped, self.wake
        return {
            "check": self.now.name,
            "reason": tick and tick.reason,
            "tick": tick and shapes.tick(tick),
            "skipped_since": self.skipped and self.probed and shapes.tick(self.skipped),
            "excerpt": self.now.incident and self.now.incident.evidence.excerpt,
            "budget": self.budget,
            "attempts": [each._asdict() for each in self.attempts],
            "wake": wake
            and {
                "grounds": wake.grounds,
                "rule": wake.evidence.rule,
                "line": wake.evidence.line,
                "prompt": wake.prompt,
                "heartbeat": shapes.heartbeat(wake.heartbeat),
            },
        }

    def sections(self) -> Sections:
        now, wake = self.now, self.wake
        found: Sections = []
        if now.state is State.OVERDUE or now.undelivered or (now.state.exit_code and now.check_state.streak >= 0):
            found.append((f"Now: {now.state}", [("Reason", " ".join(glance.notes(now)))]))  # No tick records these.
        for tick in filter(None, (self.skipped, self.probed)):
            kind = f", {tick.kind}" if tick.kind and tick is self.probed else ""
            found.append((f"Tick {tick.id}, {when(tick.started)}: {tick.outcome}{kind}", self.tick_lines(tick)))
        if now.incident and not (wake and wake.evidence == now.incident.evidence):
            found.append(("Evidence", [("", now.incident.evidence.excerpt)]))
        if self.story:
            found.append((self.story.title, self.story.lines))
            found += [(run.title, run.lines()) for run in self.story.runs]
        if wake and not (self.probed and self.probed.reason == wake.grounds):
            title = f"The agent last woke {when(wake.heartbeat.started)}, for incident {wake.heartbeat.incident}"
            grounds = filled(("Reason", wake.grounds), ("Rule", wake.evidence.rule), ("Line", wake.evidence.line))
            found.append((title, grounds))
        if wake and wake.prompt:  # A wake that was handed to a host's own agent has none.
            found.append((f"Its exact prompt, {size_of(wake.prompt):,} bytes", [("", wake.prompt)]))
        return found

    def tick_lines(self, tick: Tick) -> Lines:
        host = tick.host if self.shared else ""
        if tick is self.skipped:
            return filled(("Reason", tick.reason), ("Host", host))
        if tick.heartbeat and tick.heartbeat.reason in tick.reason:  # The reason above says why.
            agent = "Not woken."
        elif self.wake and self.wake.heartbeat.started >= tick.started:
            agent = "Woken."
        else:
            agent = f"Not woken. {tick.heartbeat.reason}" if tick.heartbeat else "Not woken."
        return filled(
            ("Reason", tick.reason),
            ("Code", str(tick.revision or "")),
            ("Rule", tick.rule),
            ("Line", tick.line),
            ("Repeats", f"The probe ran {counted(tick.probes, 'time')}."),
            ("Agent", agent),
            ("Budget", self.budget),
            ("Host", host),
        )


def explain(db: Database, name: str) -> Why:
    [now] = reports(db, time.time(), name)
    probed = ticks.latest(db, name, probed=True)
    incident, wake = now.incident, heartbeats.last_wake(db, name)
    subject = incident or (incidents.get(db, wake.heartbeat.incident) if wake and wake.heartbeat.incident else None)
    return Why(
        now,
        skipped=None if now.last == probed else now.last,
        probed=probed,
        budget=_budget(db, incident) if incident else "",
        attempts=heartbeats.attempts(db, incident) if incident else [],
        wake=wake,
        story=subject and _story(db, subject),
        shared=db.shared,
    )


def _story(db: Database, incident: Incident) -> Story:
    made = {each.id: each for each in patches.of_check(db, incident.check)}
    runs = []
    for number, beat in enumerate(heartbeats.of_incident(db, incident), 1):
        patch = pending.patch(db, made[beat.patch]) if beat.patch in made else None
        runs.append(AgentRun(f"Run {number}, {when(beat.started)}", beat, patch, beat.host if db.shared else ""))
    culprit, is_parked = incident.culprit, incident.parked is not None
    lines = filled(
        ("Began", when(incident.opened)),
        ("Ended", when(incident.closed) if incident.closed and not is_parked else ""),
        ("Waiting", "It goes on when the checkout comes back to that code." if is_parked else ""),
        ("Code", str(incident.revision or "")),
        ("Since", f"Commit {culprit.commit[:7]}: {culprit.subject}" if culprit else ""),
        ("Failure", incident.evidence.reason),
    )
    stage = "over" if incident.closed else "open"
    return Story(incident, f"Incident {incident.id}, {'set aside' if is_parked else stage}", lines, runs)


def _budget(db: Database, incident: Incident) -> str:
    saved = store.find(db.home, incident.check)
    runs = f"{incident.runs} of {saved.check().max_runs}" if saved else incident.runs
    used = f"{runs} agent runs used for incident {incident.id}."
    profile = load_profiles(db.home).get(incident.agent) if saved and incident.agent else None
    return f"{used} Today: {today(db, profile, time.time())}." if profile else used
