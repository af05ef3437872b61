"""A check in one row, as `gate status`, the board and the page show it."""

import time
from collections.abc import Iterable

from gate.ledger.records import Outcome, SkipReason
from gate.ui.views.status import Queued, Report, State
from gate.wording import counted, spoken

QUOTED = 300  # Characters of what an agent said. `gate why` has the rest.
TITLES = ("CHECK", "STATE", "STREAK", "LAST", "NEXT", "RECENT")
MARKS = {
    Outcome.PASSED: "▁",
    Outcome.FLAKY: "▄",
    Outcome.REMEDIED: "▄",
    Outcome.FAILING: "▇",
    Outcome.SKIPPED: "·",
    Outcome.INTERRUPTED: "·",
}


def cells(report: Report, now: float) -> tuple[str, str, str]:
    """The check's streak, its last tick and its next."""
    count = report.check_state.streak
    streak = f"{abs(count)} {'ok' if count > 0 else 'bad'}" if count else "-"
    last = f"{spoken(max(round(now - report.last.started), 0))} ago" if report.last else "-"
    return streak, last, _next_tick(report, now)


def sparkline(outcomes: list[Outcome]) -> str:
    return "".join(MARKS[each] for each in outcomes)


def doing(words: str, started: float) -> str:
    """A step of some long work, with how long that work has run."""
    return f"{words[:1].upper()}{words[1:]} ({spoken(max(int(time.time() - started), 0))})"


def asks(report: Report) -> bool:
    """Whether the check's next agent run waits for approval."""
    return bool(report.incident and report.incident.asleep is SkipReason.APPROVAL)


def badge(report: Report) -> str:
    """The check's state, or else the state of a suspect or stale patch that makes the check look well."""
    if not (patch := report.patch) or report.state not in (State.HEALTHY, State.IDLE, State.REVIEW):
        return report.state
    from gate.ui.views.patch import state_now

    return report.state if state_now(patch) == "verified" else f"{state_now(patch)}-patch"


def warning(report: Report) -> str:
    """What a person must know about the check's patch, if anything."""
    if not (patch := report.patch):
        return ""
    from gate.ui.views import patch as view

    words = view.warning(patch) or patch.record.suspicion
    return f"{view.title(patch)}. {words}" if words else ""


def notes(report: Report, advice: str | None = None) -> list[str]:
    """The lines under a check's row. A screen with keys or buttons gives its own `advice` in place of a command."""
    patch, said = report.patch, " ".join(report.said.split())
    cannot_apply = report.state is State.REVIEW and patch and patch.can_reject and patch.obstacle
    note = report.note if advice is None else advice
    found = [each for each in ("" if cannot_apply else note, warning(report)) if each]
    if said and not any(said[:QUOTED] in each for each in found):
        found.append(f"Its agent said: {said if len(said) <= QUOTED else said[:QUOTED] + '…'}")
    if unsent := report.undelivered:
        found.append(f"{counted(len(unsent), 'notice')} not delivered yet: {unsent[-1].problem}")
    return found


def queue(reports: Iterable[Report]) -> list[Queued]:
    return sorted(each.queue for each in reports if each.queue)


def urgency(report: Report) -> tuple[int, str]:
    """A sort key: what waits for a person, then what is wrong, then what is well, then what is off."""
    if report.state in (State.REVIEW, State.NEEDS_PERSON) or badge(report) != report.state:
        return 0, report.name
    if report.state.exit_code:
        return 1, report.name
    return (3 if report.check_state.off else 2), report.name


def _next_tick(report: Report, now: float) -> str:
    check_state = report.check_state
    if report.probing:
        return "probing"
    if check_state.due is None:
        return "manual" if check_state.schedule and not check_state.off else "-"
    left = check_state.due - now
    if -2 < left < 1:
        return "now"
    return f"in {spoken(round(left))}" if left > 0 else f"{spoken(round(-left))} late"
