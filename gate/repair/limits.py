"""Whether an agent may run at all, which item it takes, and for how long."""

from gate.checks.options import Check
from gate.checks.profiles import Profile
from gate.incidents.decision import Decision
from gate.ledger.budget import CRUMB
from gate.ledger.records import Backoff, Incident, SkipReason, Spent

LONGEST_BACKOFF = 3600
GROUPS = ("in progress", "approved", "sent back", "new incident", "routine job")


def why_not_start(
    profile: Profile, spent: Spent, now: float, *, stopped: bool, busy_with: str | None
) -> Decision | None:
    """The first reason why this agent may start no run now. `busy_with` is the check that it is working on."""
    name = profile.name
    if stopped or not profile.enabled:
        advice = f"To switch it on, run `gate agent resume {name}`." if stopped else "Switch it on in agents.yaml."
        return Decision(SkipReason.AGENT_OFF, f"Agent {name} is switched off.", advice)
    if not profile.awake(now):
        advice = "It takes this up when they begin."
        return Decision(SkipReason.HOURS, f"Agent {name} is outside its active hours.", advice)
    tomorrow = "It goes on tomorrow, or when you raise the limit in agents.yaml. See `gate agent`."
    # A run under way holds its whole reservation, most of which it will give back.
    in_use = spent.cost + (0 if busy_with else spent.set_aside)
    if spent.runs >= profile.runs_per_day:
        reason = f"Agent {name} has used its budget of {profile.runs_per_day} runs today."
        return Decision(SkipReason.DAILY_BUDGET, reason, tomorrow)
    if not run_cost(profile) or in_use + run_cost(profile) > profile.cost_per_day + CRUMB:
        used = f"Agent {name} has used ${in_use:.2f} of its ${profile.cost_per_day:.2f} budget today"
        return Decision(SkipReason.DAILY_BUDGET, f"{used}, and a run may cost ${run_cost(profile):.2f}.", tomorrow)
    if busy_with:
        return Decision(SkipReason.BUSY, f"Agent {name} has another run under way, for {busy_with}. This is queued.")
    return None


def time_limit(check: Check, profile: Profile) -> float | None:
    return min(filter(None, (check.agent_timeout, profile.timeout)), default=None)


def run_cost(profile: Profile) -> float:
    return min(profile.cost_per_run, profile.cost_per_day)


def group(incident: Incident) -> str:
    """The one of `GROUPS` in which a queued incident waits."""
    if incident.runs and not incident.sent_back:
        return "in progress"
    if incident.approved:
        return "approved"
    if incident.sent_back:
        return "sent back"
    return "routine job" if incident.routine else "new incident"


def place_in_queue(incident: Incident) -> tuple[int, int, float, int]:
    return GROUPS.index(group(incident)), -incident.priority, incident.opened, incident.id


def back_off(earlier: Backoff | None, cause: str, now: float) -> Backoff:
    """The next launch is 4, 8, 16... failing ticks away, and an hour at most."""
    failures = earlier.failures + 1 if earlier else 1
    since = earlier.since if earlier else now
    return Backoff(since, failures, 2 ** min(failures + 1, 20), now + LONGEST_BACKOFF, cause)
