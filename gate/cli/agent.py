"""`gate agent`: list, stop and resume agents."""

import time

import click

from gate import GateError
from gate.checks.profiles import DEFAULT, Profile, agents_path, load_profiles
from gate.cli import example, json_option, screen
from gate.cli.ledger import open_ledger
from gate.incidents.recovery import is_dead
from gate.ledger import budget, heartbeats
from gate.ledger.database import Database
from gate.system.waiting import wait_for
from gate.ui.views.agents import AgentReport, agent_reports, today
from gate.wording import nearest, spoken

PATIENCE = 15


@click.command(epilog=example("gate agent stop default"))
@click.argument("action", type=click.Choice(["list", "stop", "resume"]), default="list")
@click.argument("name", required=False)
@json_option
def agent(action: str, name: str | None, *, as_json: bool) -> None:
    """Show each agent's limits beside today's use, or stop or resume one.

    Stopping an agent ends its run. Its checks are still probed.
    """
    db = open_ledger(to_change=action != "list")
    if action != "list":
        profile = _named(db, name or DEFAULT)
        return screen.done((_stop if action == "stop" else _resume)(db, profile), as_json=as_json, name=profile.name)
    found = [each for each in agent_reports(db, time.time()) if not name or each.profile == _named(db, name)]
    if as_json:
        return screen.emit([each.as_json() for each in found])
    for each in found:
        screen.headline(each.profile.name, "is", each.state)
        screen.labelled(_lines(db, each))
    screen.say(f"\nAgents are set up in {agents_path(db.home)}.")


def _named(db: Database, name: str) -> Profile:
    profiles = load_profiles(db.home)
    if name.lower() not in profiles:
        raise GateError(f"there is no agent {name}. {nearest(name, profiles)}")
    return profiles[name.lower()]


def _stop(db: Database, profile: Profile) -> str:
    budget.stop(db, profile.name)
    wait_for(lambda: all(run.agent != profile.name or is_dead(db, run) for run in heartbeats.running(db)), PATIENCE)
    return f"Stopped agent {profile.name}. Probing goes on. `gate agent resume {profile.name}` switches it on."


def _resume(db: Database, profile: Profile) -> str:
    if not profile.enabled:
        raise GateError(f"agent {profile.name} has `enabled: false` in {agents_path(db.home)}. Change it there.")
    budget.resume(db, profile.name)
    budget.cut_backoffs_short(db)
    return f"Resumed agent {profile.name}. What it has spent today still counts."


def _lines(db: Database, report: AgentReport) -> list[tuple[str, str]]:
    profile = report.profile
    longest = spoken(profile.timeout) if profile.timeout else "each check's --agent-timeout"
    return [
        ("Purpose", profile.purpose or ""),
        ("Uses", "its command" if profile.command else " ".join(filter(None, (profile.use, profile.model)))),
        ("Scope", ", ".join([*profile.checks, *map(str, profile.folders)]) or "any check"),
        ("Hours", f"{report.hours} {profile.timezone or 'local time'}" if report.hours else "always"),
        ("Wakeups", ", ".join(profile.wakeups) or "any"),
        ("A run", f"${profile.cost_per_run:.2f}, {profile.max_turns} turns, {longest}"),
        ("Today", today(db, profile, time.time())),
        ("Checks", ", ".join(report.checks) or "none"),
        ("At most", f"{report.most_runs} runs and ${report.most_cost:.2f} a day on their schedules"),
    ]
