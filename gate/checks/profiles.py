"""Agents as `agents.yaml` describes them. The default one needs no file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path

from gate import GateError
from gate.checks import values
from gate.checks.fields import BadOption, option
from gate.checks.options import PATH, Check
from gate.checks.schedule import local_zone
from gate.checks.store import read_source
from gate.checks.values import COMMAND, DOLLARS, DURATION, FLAG, NAME, ZONE, Raw, many, one_of, string, whole
from gate.system.home import Home
from gate.wording import nearest

DEFAULT = "default"
CLIS = ("claude", "codex", "gemini", "opencode")
WAKEUPS = ("timer", "person", "approval", "event")


def _hours(raw: Raw) -> tuple[int, int]:
    """Minutes after midnight, from and until."""
    clock = r"([01]?\d|2[0-4])(?:[:.]([0-5]\d))?"
    if not (found := re.fullmatch(rf"{clock}\s*(?:-|\N{{EN DASH}}|to)\s*{clock}", values.word(raw))):
        raise GateError(f"{raw!r} is not a span of the day. Write it like 09:00-18:00.")
    from_hour, from_minute, until_hour, until_minute = map(int, found.groups("0"))
    start, end = from_hour * 60 + from_minute, until_hour * 60 + until_minute
    if start == end:
        raise GateError("it starts when it ends. Leave it out to allow the whole day.")
    return start, end


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One agent: what runs it, what it may work on and when, and its limits."""

    name: str = option(NAME, "What checks call it in `agent`. `default` serves all that name no other.", DEFAULT)
    purpose: str | None = option(string("TEXT"), "What it is for, in a sentence. The agent is told.")
    use: str = option(one_of("auto", *CLIS, "model"), "Its CLI, or `model` for one direct call.", "auto")
    command: str | None = option(COMMAND, "Any shell line as the agent, in place of `use`.")
    model: str | None = option(string("MODEL"), "The model to ask for.")
    base_url: str | None = option(string("URL"), "For `use: model`: an OpenAI-compatible endpoint.")
    key_env: str | None = option(NAME, "For `use: model`: the variable that holds the API key.")
    withhold: tuple[str, ...] = option(many(NAME), "API keys to keep from it, so that its login is used.")

    enabled: bool = option(FLAG, "The on switch.", "on")
    checks: tuple[str, ...] = option(many(string("GLOB")), "The checks that it may work on. By default, any.")
    folders: tuple[Path, ...] = option(many(PATH), "The folders that it may work in. By default, any.")
    hours: tuple[int, int] | None = option(string("HH:MM-HH:MM", _hours), "When it may start. By default, always.")
    timezone: tzinfo | None = option(ZONE, "The zone of its hours and its day. By default, this machine's.")
    wakeups: tuple[str, ...] = option(many(one_of(*WAKEUPS)), "What may wake it. By default, anything.")

    timeout: float | None = option(DURATION, "Its longest run. A check's agent_timeout can only shorten it.")
    max_turns: int = option(whole(1), "Model calls in one run.", "30")
    runs_per_day: int = option(whole(0), "Runs in a day, over all its checks.", "10")
    cost_per_run: float = option(DOLLARS, "Dollars for one run.", "2")
    cost_per_day: float = option(DOLLARS, "Dollars in a day, over all its checks.", "10")

    def __post_init__(self) -> None:
        if self.use == "model" and not (self.model and self.base_url):
            raise BadOption("use", "a direct call needs both `model` and `base_url`.")

    def covers(self, check: Check) -> bool:
        named = not self.checks or any(fnmatchcase(check.name, glob) for glob in self.checks)
        return named and (not self.folders or any(check.cwd.is_relative_to(each) for each in self.folders))

    def accepts(self, wakeup: str) -> bool:
        return not self.wakeups or wakeup in self.wakeups

    def date_at(self, now: float) -> date:
        return self._local(now).date()

    def end_of(self, day: date) -> float:
        return datetime.combine(day + timedelta(1), datetime.min.time(), self.timezone or local_zone()).timestamp()

    def awake(self, now: float) -> bool:
        if not self.hours:
            return True
        local = self._local(now)
        start, end = self.hours
        minute = local.hour * 60 + local.minute
        return start <= minute < end if start < end else minute >= start or minute < end

    def _local(self, now: float) -> datetime:
        return datetime.fromtimestamp(now, self.timezone or local_zone())


def profile_for(check: Check, profiles: Mapping[str, Profile]) -> Profile:
    """The agent whose limits a check spends from."""
    name = check.agent
    built_in = ("auto", "none", *CLIS)
    if name not in profiles and name not in built_in:
        raise BadOption("agent", f"there is no agent {name}. {nearest(name, {*built_in, *profiles})}")
    return profiles.get(name, profiles[DEFAULT])


def agents_path(home: Home) -> Path:
    """A file saved as .yml must not leave its limits unenforced."""
    usual, short = home.config / "agents.yaml", home.config / "agents.yml"
    return short if short.exists() and not usual.exists() else usual


def load_profiles(home: Home) -> dict[str, Profile]:
    path = agents_path(home)
    return {DEFAULT: Profile(), **(_read(path) if path.exists() or path.is_symlink() else {})}


def _read(path: Path) -> dict[str, Profile]:
    """The file maps each agent's name to its settings, under `agents:` or at the top."""
    from gate.checks.yamlfile import NULL, Document

    document = Document(path, read_source(path))
    profiles = {}
    for root in document.roots:
        agents = document.pairs(root)
        if list(agents) == ["agents"]:
            inner = agents["agents"].value
            agents = {} if inner.tag == NULL else document.pairs(inner)
        for key, settings in agents.values():
            name = key.value.strip().lower()
            if name in profiles or name in ("auto", "none"):
                raise document.error(key, f"the name {name} is taken. Choose another.")
            entry = document.entry(settings)
            profile = entry.build(Profile, {"name": name})
            if profile.name.lower() != name:
                raise entry.blame(BadOption("name", f"this agent is called {name} above. Leave this key out."))
            folders = tuple((path.parent / os.path.expanduser(each)).resolve() for each in profile.folders)
            profiles[name] = replace(profile, name=name, folders=folders)
    return profiles
