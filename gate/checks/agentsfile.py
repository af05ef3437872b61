"""Reads `agents.yaml`: a mapping from each agent's name to its settings, under `agents:` or at the top."""

from dataclasses import replace
from pathlib import Path

from gate.checks.profiles import DEFAULT, Profile
from gate.checks.store import read_source
from gate.system.home import Home


def agents_path(home: Home) -> Path:
    return home.config / "agents.yaml"


def load_profiles(home: Home) -> dict[str, Profile]:
    path = agents_path(home)
    return {DEFAULT: Profile(), **(_read(path) if path.exists() else {})}


def _read(path: Path) -> dict[str, Profile]:
    from gate.checks.yamlfile import NULL, Document

    document = Document(path, read_source(path))
    profiles = {}
    for root in document.roots:
        agents = document.pairs(root)
        if list(agents) == ["agents"]:
            agents = {} if agents["agents"][1].tag == NULL else document.pairs(agents["agents"][1])
        for key, settings in agents.values():
            name = key.value.strip().lower()
            if name in profiles or name in ("auto", "none"):
                raise document.error(key, f"the name {name} is taken. Choose another.")
            profile = replace(document.entry(settings).build(Profile, {}), name=name)
            folders = tuple((path.parent / each.expanduser()).resolve() for each in profile.folders)
            profiles[name] = replace(profile, folders=folders)
    return profiles
