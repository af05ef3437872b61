"""What a check will do and the most that it can cost, in plain words."""

import re
import sys
from collections.abc import Iterable

from gate import GateError
from gate.agents.choose import choose
from gate.agents.record import Choice
from gate.checks.options import Check
from gate.checks.profiles import Profile, load_profiles, profile_for
from gate.incidents import deliver
from gate.probe.subject import Subject, subject_of
from gate.repair.agent import reviewer_for, unreviewed_warning
from gate.repair.limits import run_cost, time_limit
from gate.system import notify, sandbox
from gate.ui.views.words import Lines, filled
from gate.wording import counted, listed, spoken
from gate.workspace.loaded import LoadedCheck

# Many services put their token where the host would be, so only what is plainly a host is shown.
HOST = r"(?i)[\w+-]+://(?:[^/?#]*@)?((?:[\w-]+\.)+[a-z]{2,}|localhost|[\d.]+|\[[\da-f:]+\])(?::\d+)?(?:[/?#]|$)"


def plan(loaded: LoadedCheck) -> Lines:
    check = loaded.check
    profile = profile_for(check, load_profiles(loaded.home))
    choice = choose(check, profile, loaded.env, loaded.saved.detected)
    lines = [("Probe", f"`{loaded.redact(check.command)}` in {loaded.owners.folder}")]
    if check.ref:
        bare = "" if check.setup else " That has none of your installed dependencies: give --setup if it needs any."
        lines.append(("Branch", f"It runs on {check.ref}, in a checkout of gate's own.{bare}"))
    if not choice or not check.max_runs:
        none_found = check.agent == "auto" and not choice
        none = "None is installed and logged in, so gate" if none_found else "None: gate"
        lines += [("Agent", f"{none} watches and reports."), ("Cost", "Nothing.")]
    else:
        lines += [
            ("Agent", f"{choice.label}, with {choice.credential}."),
            ("Wakes", _job(check)),
            ("Review", "" if check.is_bounded else _review(loaded)),  # A number out of bounds gets no patch.
            ("Cost", _cost(check, profile, choice)),
        ]
    if check.ref or check.fix or (choice and check.max_runs):
        lines.append(("Sandbox", sandbox.refusal(loaded.home) or sandbox.left_open()))
    return filled(*lines, ("Notices", _notices(loaded)))


def powers(loaded: LoadedCheck) -> Lines:
    """What a check may run, read and reach beyond its probe. It is shown before a check file is trusted."""
    check = loaded.check
    everything: dict[str, Iterable[object]] = {
        "Remedy": (f"`{each.run}`" for each in check.remedy),
        "Context": (f"`{each}`" for each in check.context),
        "Agent runs": [check.agent_cmd and f"`{check.agent_cmd}`"],
        "Review runs": [check.reviewer_cmd and f"`{check.reviewer_cmd}`"],
        "Setup runs": [check.setup and f"`{check.setup}`, in a copy, with the network"],
        "Fix runs": (f"`{each}`" for each in check.fix),
        "Model": [check.model],
        "Task": [check.task],
        "Agent reads": [*(f"${name}" for name in check.pass_env), *check.pass_file, *check.read],
        "Agent writes": check.write,
        "Network": [check.network and "Probes in a copy reach the network and this machine's running services."],
        "Unguarded": check.allow,
        "Lock": [check.lock],
        "Notice runs": [check.notify_cmd and f"`{check.notify_cmd}`"],
        "Notifies": map(_destination, check.notify),
        "Pings": [check.ping and _destination(check.ping)],
    }
    raw = [(label, str(each)) for label, items in everything.items() for each in items if each]
    shown = [(label, loaded.redact(text)) for label, text in raw]
    if shown != raw or loaded.redact(check.command) != check.command:
        shown.append(("Masked", "Part of this looks like a secret, and is not shown. Read it in the file."))
    return shown


def _job(check: Check) -> str:
    seen = {1: "once", 2: "twice"}.get(check.confirm, f"{check.confirm} times")
    wakes = f"It wakes for a failure seen {seen}{', once you approve' if check.ask else ''}"
    if subject_of(check) is Subject.SERVICE:
        refused = "" if check.context or check.task else " A refused connection gets only a notice."
        uncured = " If no remedy cures it, the" if check.remedy else " The"
        edits = "nothing is edited" if check.is_bounded else "any edit that comes of it waits for you"
        return f"{wakes}.{uncured} outage gets one diagnosis, and {edits}.{refused}"
    if check.workspace == "in-place":
        return f"{wakes}, and edits your checkout itself."
    then = "A verified patch is applied." if check.apply == "auto" else "You review its patch."
    return f"{wakes}, and works in a copy. {then}"


def _review(loaded: LoadedCheck) -> str:
    try:
        reviewer = reviewer_for(loaded)
    except GateError as error:
        return f"None can be had, so no patch is applied automatically: {error}"
    if not (reviewer and reviewer.choice):
        return unreviewed_warning(loaded) or "No second opinion on a patch. For one, give --reviewer."
    return f"{reviewer.choice.label} gives a second opinion on each patch, within the cost of its run."


def _cost(check: Check, profile: Profile, choice: Choice) -> str:
    most = 1 if subject_of(check) is Subject.SERVICE else check.max_runs  # An outage gets one diagnosis.
    runs, duration = counted(most, "run"), spoken(time_limit(check, profile) or 0)
    in_all = f" (${most * run_cost(profile):.2f})" if most > 1 else ""
    limits = (
        f"Nothing while it passes. At most {runs} of {duration} and ${run_cost(profile):.2f} for "
        f"an incident{in_all}, and "
        f"{profile.runs_per_day} runs or ${profile.cost_per_day:.2f} a day over all checks of agent {profile.name}."
    )
    if choice.use in ("command", "model"):
        return f"{limits} Unless it reports its cost, only runs and time can be limited."
    return limits if choice.reports_cost else f"{limits} Its cost is estimated from its tokens."


def _notices(loaded: LoadedCheck) -> str:
    if chosen := [each.in_words for each in deliver.chosen(loaded.check)]:
        kept = ", ".join(f"${name}" for name in loaded.saved.for_notices)
        note = f" The value of {kept} is kept in the check's private file, for cron and reboots." if kept else ""
        return f"To {listed(chosen)}.{note}"
    if why := notify.why_no_desktop(loaded.env):
        return f"Nobody is told until you next type a gate command, as {why}. Give --notify or --notify-cmd."
    return f"On the desktop. {notify.MAC_CAVEAT}" if sys.platform == "darwin" else "On the desktop."


def _destination(url: str) -> str:
    host = re.match(HOST, url.strip())
    return f"{url.partition(':')[0]}://{host[1] if host else ''}"
