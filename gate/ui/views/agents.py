"""Each agent's limits, beside what it has used and the most that the schedule could spend."""

import math
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.checks.profiles import Profile, load_profiles, profile_for
from gate.incidents.recovery import is_dead
from gate.ledger import budget, checks, heartbeats
from gate.ledger.database import Database
from gate.ledger.records import Spent
from gate.repair.limits import run_cost
from gate.ui.views import shapes
from gate.wording import DAY


class AgentReport(NamedTuple):
    profile: Profile
    state: str  # on, off, outside hours, or running.
    spent: Spent
    checks: list[str]
    most_runs: int  # The most that its checks' schedules could ask for in a day.

    @property
    def most_cost(self) -> float:
        return min(self.most_runs * run_cost(self.profile), self.profile.cost_per_day)

    @property
    def hours(self) -> str | None:
        span = self.profile.hours
        return span and "-".join(f"{each // 60:02}:{each % 60:02}" for each in span)

    def as_json(self) -> shapes.Json:
        profile = self.profile
        return {
            "name": profile.name,
            "purpose": profile.purpose,
            "state": self.state,
            "enabled": self.state != "off",
            "use": "command" if profile.command else profile.use,
            "scope": {"checks": profile.checks, "folders": [str(each) for each in profile.folders]},
            "hours": self.hours,
            "timezone": profile.timezone and str(profile.timezone),
            "wakeups": profile.wakeups,
            "timeout": profile.timeout,
            "runs_per_day": profile.runs_per_day,
            "cost_per_run": profile.cost_per_run,
            "cost_per_day": profile.cost_per_day,
            "today": {key: round(value, 6) for key, value in self.spent._asdict().items()},
            "checks": self.checks,
            "most_runs_per_day": self.most_runs,
            "most_cost_per_day": self.most_cost,
        }


def agent_reports(db: Database, now: float) -> list[AgentReport]:
    profiles = load_profiles(db.home)
    ticks_a_day: dict[str, dict[str, float]] = {name: {} for name in profiles}
    for check_state in checks.every(db):
        try:
            check = store.load(db.home, check_state.name).check()
            served = ticks_a_day[profile_for(check, profiles).name]
        except GateError:
            continue
        if not check_state.off and check.agent != "none" and check.max_runs:
            # With no schedule of its own, nothing limits how often it is ticked.
            served[check.name] = math.ceil(DAY / check_state.period) if check_state.period else math.inf
    running = {run.agent for run in heartbeats.running(db) if not is_dead(db, run)}
    return [
        AgentReport(
            profile,
            "running" if name in running else _state(db, profile, now),
            budget.spent_today(db, profile, now),
            list(ticks_a_day[name]),
            int(min(sum(ticks_a_day[name].values()), profile.runs_per_day)),
        )
        for name, profile in profiles.items()
    ]


def today(db: Database, profile: Profile, now: float) -> str:
    spent = budget.spent_today(db, profile, now)
    words = f"{spent.runs} of {profile.runs_per_day} runs, ${spent.cost:.2f} of ${profile.cost_per_day:.2f}"
    aside = f", ${spent.set_aside:.2f} set aside" if spent.set_aside >= 0.005 else ""
    return words + aside + (f", {spent.unpriced} of unknown cost" if spent.unpriced else "")


def _state(db: Database, profile: Profile, now: float) -> str:
    if not profile.enabled or budget.is_stopped(db, profile.name):
        return "off"
    return "on" if profile.awake(now) else "outside hours"
