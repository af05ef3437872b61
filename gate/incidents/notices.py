"""The form of every notice, and the words of those about an incident.

A title says what is wrong and where. A body says what happened first, and what to do last.
"""

import os
from collections.abc import Sequence

from gate.evidence.record import IN_CODE, Evidence, Kind
from gate.incidents.decision import Decision
from gate.ledger.records import Attempt, Incident, Notice, PatchRecord, PatchState, SkipReason
from gate.wording import listed, moment, one_line, spoken

EXCERPT, GIST = 1500, 80  # The most of a failure that goes in a body, and in a title.
TITLES = {
    SkipReason.ENVIRONMENT: "is blind",
    SkipReason.ATTEMPTS: "needs you",
    SkipReason.HELD: "needs you",
    SkipReason.NEEDS_COMMIT: "needs you",
    SkipReason.MISCONFIGURED: "needs you",
    SkipReason.APPROVAL: "asks to wake its agent",
}
OUTAGES = {"down", "still-down", "flapping", "not-listening"}
FAILURES = {*OUTAGES, "no-agent", "attempts-spent", "remedies", "disputed", "stalled", "fault", "alarm"}
SUCCESSES = {"recovered", "patch-applied"}
NEWS = {"patch-verified", "diagnosed", "remedied", "answered", "ended", "untrusted", "test"}


def type_of(topic: str) -> str:
    """Apprise's type for a topic, from which a service takes the notice's colour and icon."""
    if topic in FAILURES:
        return "failure"
    if topic in SUCCESSES:
        return "success"
    return "info" if topic in NEWS else "warning"


def headline(what: str, gist: str = "") -> str:
    """Such as `gate: api is down on web-1: HTTP 503`."""
    host = os.uname().nodename.partition(".")[0]
    title = f"gate: {what} on {host}"
    return f"{title}: {one_line(gist, GIST)}".removesuffix(".") if gist else title


def about(
    incident: Incident, topic: str, title: str, *paragraphs: str, again: object = "", gist: str | None = None
) -> Notice:
    """A notice about an incident. Each topic is sent once, and again after `gate resume` or for a new value of `again`.

    The title ends with `gist`, which is the failure unless another is given.
    """
    subject = f"incident:{incident.id}:{incident.round}:{topic}:{again}"
    title = headline(f"{incident.check} {title}", gist_of(incident.evidence) if gist is None else gist)
    revision = str(incident.revision or "")
    where = f"On {revision}." if revision and topic != "recovered" else ""
    body = "\n\n".join(filter(None, (f"{paragraphs[0]} {where}".strip(), *paragraphs[1:])))
    return Notice(incident.check, subject, topic, incident.id, f"{title} (incident {incident.id})", body)


def about_check(name: str, topic: str, title: str, *paragraphs: str, again: object, gist: str = "") -> Notice:
    """A notice that belongs to no incident. Each topic is sent once for each value of `again`."""
    title = headline(f"{name} {title}", gist)
    return Notice(name, f"check:{name}:{topic}:{again}", topic, None, title, "\n\n".join(paragraphs))


def down(incident: Incident, seen: str, *, diagnosing: bool) -> Notice:
    advice = "A diagnosis follows." if diagnosing else f"See `gate why {incident.check}`."
    return about(incident, "down", f"is {_state(incident)}", f"{_since(incident)} {seen}", _excerpt(incident), advice)


def reminder(incident: Incident, seen: str, now: float, *, flaps: bool) -> Notice:
    what = f"It has been failing for {_lasted(incident, now, flaps=flaps)}, since {moment(incident.opened)}. {seen}"
    advice = f"See `gate why {incident.check}`. `gate stop {incident.check}` ends these reminders."
    return about(incident, "still-down", f"is still {_state(incident)}", what, _excerpt(incident), advice, again=now)


def flapping(incident: Incident, seen: str, calm: float, *, again: float) -> Notice:
    what = f"It has been failing on and off since {moment(incident.opened)}. {seen}"
    advice = f"This is still the same incident. You hear of its recovery once it has stayed well for {spoken(calm)}."
    return about(incident, "flapping", f"is {_state(incident)} again", what, _excerpt(incident), advice, again=again)


def refusal(incident: Incident, decision: Decision, seen: str, attempts: Sequence[Attempt]) -> Notice:
    """For a failure that gets no agent, with the last attempts that it has had."""
    assert decision.asleep
    title = TITLES.get(decision.asleep, f"is {_state(incident)}")
    what = f"{_since(incident)} {seen} {decision.reason}"
    tried = [_attempt(number, each) for number, each in enumerate(attempts, 1)]
    paragraphs = (what, _excerpt(incident), *tried[-10:], decision.advice or "")
    again = incident.runs if decision.asleep is SkipReason.APPROVAL else ""  # Each wake needs its own approval.
    return about(incident, decision.asleep.value, title, *paragraphs, again=again)


def patch(incident: Incident, record: PatchRecord, what: str, summary: str, files: Sequence[str]) -> Notice:
    """For a patch that passes, or that is in the checkout whatever its state."""
    name = incident.check
    keep = f"Read it with `gate diff {name}`. `gate undo {name}` takes it back."
    title = f"has a {record.state} patch"
    advice = f"Read it with `gate diff {name}`, then `gate apply {name}` or `gate reject {name} --why ...`."
    if record.state is PatchState.APPLIED:
        title, advice = "has had a patch applied", keep
    elif record.in_tree:
        advice = f"It is in your checkout. {keep}"
    changed = f"Changed: {listed(files)}"
    return about(incident, f"patch-{record.state}", title, what, _quoted(summary), changed, advice, again=record.id)


def recovery(incident: Incident, reason: str, withdrawn: PatchRecord | None, now: float, *, flaps: bool) -> Notice:
    what = f"It was failing for {_lasted(incident, now, flaps=flaps)}, until {moment(now)}. {reason}"
    if withdrawn:
        what += f" Patch {withdrawn.id} is no longer needed and has been withdrawn."
    gist = f"after {_lasted(incident, now)}"
    return about(incident, "recovered", "has recovered", what, "There is nothing to do.", again=now, gist=gist)


def disputed(incident: Incident, host: str, seen: str, *, again: float) -> Notice:
    what = f"It passed on another host, but has gone on failing on {host}. {seen}"
    advice = f"Find what differs on {host}. The incident keeps its budget, and ends when it passes there."
    return about(incident, "disputed", "still fails", what, _excerpt(incident), advice, again=again)


def suspect_pass(incident: Incident, suspect: PatchRecord) -> Notice:
    what = f"The probe passes, but suspect patch {suspect.id} is still in your checkout. {suspect.reason}"
    advice = f"Read it with `gate diff {incident.check}`. `gate undo {incident.check}` takes it back."
    return about(incident, "suspect-pass", "passes, perhaps for the wrong reason", what, advice, gist="")


def crash_loop(incident: Incident, seen: str) -> Notice:
    advice = f"Find out why it keeps failing. `gate resume {incident.check}` allows the remedies again."
    return about(incident, "remedies", "keeps failing", seen, _excerpt(incident), advice)


def diagnosis(incident: Incident, what: str, summary: str, *, found: bool) -> Notice:
    advice = f"No further run is spent on this. For another, run `gate resume {incident.check}`."
    title = "has a diagnosis" if found else "could not be diagnosed"
    return about(incident, "diagnosed", title, what, _quoted(summary), _excerpt(incident), advice)


def declined(incident: Incident, what: str, summary: str) -> Notice:
    advice = f"No agent is asked again until the code changes, or you run `gate resume {incident.check}`."
    said = (what, _excerpt(incident), _quoted(summary), advice)
    return about(incident, SkipReason.DECLINED.value, "needs you", *said, again=incident.runs)


def unavailable(incident: Incident, what: str, backoff: str) -> Notice:
    """Sent once each time that the agent becomes unavailable, however many incidents it holds up."""
    advice = f"Probing goes on, and launches back off. To try again at once, run `gate resume {incident.check}`."
    notice = about(incident, "agent-unavailable", "cannot use its agent", what, advice, gist="")
    return notice._replace(subject=f"outage:{backoff}")  # Ledgers hold this subject, so it cannot be reworded.


def timed_out(incident: Incident, what: str) -> Notice:
    advice = f"gate tries again at the next tick. To end that, run `gate stop {incident.check}`."
    return about(incident, "agent-timeout", "stopped its agent at the time limit", what, advice)


def _excerpt(incident: Incident) -> str:
    return _indented(incident.evidence.excerpt, EXCERPT, incident.evidence.line)


def _quoted(summary: str) -> str:
    """Indented, so that an agent's words cannot pass for gate's."""
    return f"The agent said:\n{_indented(summary, 2 * EXCERPT)}" if summary else ""


def _indented(text: str, max_bytes: int, decisive: str = "") -> str:
    from gate.evidence.excerpt import excerpt_of

    return "\n".join(f"    {line}" for line in excerpt_of(text, max_bytes, decisive).splitlines())


def _lasted(incident: Incident, now: float, *, flaps: bool = False) -> str:
    took = spoken(max(round(now - incident.opened), 1))
    return f"{took}, on and off" if flaps else took


def _attempt(number: int, attempt: Attempt) -> str:
    changed = f"  Changed: {listed(attempt.files)}\n" if attempt.files else ""
    said = one_line(attempt.summary) or "The agent said nothing."
    return f"Attempt {number}: {said}\n{changed}  Result: {one_line(attempt.outcome)}"


def _since(incident: Incident) -> str:
    return f"It has been failing since {moment(incident.opened)}."


def _state(incident: Incident) -> str:
    if incident.evidence.kind is not Kind.SERVICE:
        return "failing"
    return "out of bounds" if incident.evidence.is_out_of_bounds else "down"


def gist_of(failure: Evidence) -> str:
    """The reason names a failed test. For an outage it is general, and the line that decided it says more."""
    return failure.reason if failure.kind in IN_CODE else failure.line or failure.reason
