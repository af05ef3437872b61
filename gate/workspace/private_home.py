"""Furnishes the empty home of a confined command: the tools' settings, and links to what the sandbox leaves open."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from gate.system.sandbox import LINK, READ, WRITE, Rule
from gate.workspace import toolchains
from gate.workspace.access import SandboxPlan
from gate.workspace.folders import Folders, paths_in, real_paths

_SETTINGS = """
    .gitconfig .config/git/config .config/git/ignore .config/git/attributes .gitignore_global .npmrc .yarnrc .yarnrc.yml
    .config/pnpm/rc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .condarc
    .config/go/env .tool-versions .python-version .config/mise/config.toml .gradle/gradle.properties .bundle/config
"""
_SETTINGS_VARIABLES = ("GIT_CONFIG_GLOBAL", "NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE")
# A line of settings that may hold a credential, or that asks for one.
_CREDENTIAL = rb"(?i)auth(?!or)|token|passw|secret|key|sign|extraheader|://[^/\s]*@|\$\{|^BUNDLE_\w+__"


def furnish(plan: SandboxPlan, env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that lead the command to its private folders."""
    links = {link for path in set(plan.spelled) for link in _links_on_the_way(path)}
    links = {link for link in links if plan.is_closed(link) and link not in plan.rules}
    if plan.mounts:
        plan.rules |= {link: Rule(LINK, link, link.readlink()) for link in links}
        variables = {"TMPDIR": "/tmp"}
    else:
        variables = {"TMPDIR": str(plan.boundary.made(plan.role, "tmp")), **_move_home(plan, links, env)}
    if plan.home in plan.replaced:
        variables |= _copy_settings(plan, env)
    return variables


def _move_home(plan: SandboxPlan, links: set[Path], env: Mapping[str, str]) -> dict[str, str]:
    """Without mounts, variables name private twins of the home and the caches. Links there lead to what is open."""
    home = plan.boundary.home
    cache = (paths_in(env.get("XDG_CACHE_HOME", "")) or [home / ".cache"])[0]
    moved = {name: path.resolve() for name, path in {"XDG_CACHE_HOME": cache, **toolchains.named_caches(env)}.items()}
    if plan.home in plan.replaced:
        moved["HOME"] = home
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            if (path := Path(env.get(name, ""))).is_relative_to(home):
                moved[name] = path
    for name, value in env.items():  # Such as CARGO_HOME, whose settings the tool could no longer read.
        if name.endswith("_HOME") and any(Folders(real_paths(paths_in(value))).hold(each) for each in plan.filtered):
            moved.setdefault(name, Path(value).resolve())
    own = Folders([plan.boundary.folder, *(rule.path for rule in plan.boundary.own(plan.role))])
    moved = {name: path for name, path in moved.items() if not (plan.writable.hold(path.resolve()) or own.hold(path))}

    def twin(path: Path) -> Path:
        top = next((each for each in (home, plan.home) if path.is_relative_to(each)), None)
        return plan.private_home / (path.relative_to(top) if top else f".elsewhere{path}")

    twinned = Folders(each.resolve() for each in moved.values())
    shown = {path for path, rule in plan.rules.items() if rule.access in (READ, WRITE)} | links
    # Each folder on the way to filtered settings is made anew, with a link for each of its other entries.
    filtered = {file: copy for file, copy in plan.filtered.items() if twinned.hold(file)}
    remade = {each for file in filtered for each in file.parents if twinned.hold(each) and not plan.is_closed(each)}
    shown |= {each for folder in remade for each in folder.glob("*") if not plan.is_closed(each)}
    for path in sorted(filter(twinned.hold, (shown - remade) | filtered.keys())):
        with suppress(OSError):
            if (link := twin(path)).parent.resolve() == link.parent:  # Or a link further up has shown it already.
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(filtered.get(path, path))
    return {name: str(twin(path)) for name, path in moved.items()}


def _copy_settings(plan: SandboxPlan, env: Mapping[str, str]) -> dict[str, str]:
    """Copies the tools' settings, less credentials. A file that a variable names takes the variable's name."""
    home = plan.boundary.home
    seen_as = home if plan.mounts else plan.private_home
    named = {name: Path(value) for name, value in env.items() if name.upper() in _SETTINGS_VARIABLES}
    variables = {}
    for name, file in ({name: plan.home / name for name in _SETTINGS.split()} | named).items():
        if not (file.is_absolute() and os.path.isfile(file)) or file.resolve() in plan.named:
            continue
        if name in named:
            variables[name] = str(seen_as / name)
        with suppress(OSError):
            lines = file.read_bytes().splitlines(keepends=True)
            text = b"".join(line for line in lines if line.startswith(b"[") or not re.search(_CREDENTIAL, line))
            (plan.private_home / name).parent.mkdir(parents=True, exist_ok=True)
            with (plan.private_home / name).open("xb") as copy:
                copy.write(text.replace(bytes(home) + b"/", bytes(seen_as) + b"/"))
    return variables


def _links_on_the_way(path: Path) -> Iterator[Path]:
    """Each symbolic link that is met in resolving the path, by the real path of its folder."""
    waiting, seen = [path], set()
    while waiting:
        spelled = waiting.pop()
        for each in filter(os.path.islink, (spelled, *spelled.parents)):
            if (link := each.parent.resolve() / each.name) not in seen:
                seen.add(link)
                waiting.append(link.parent / os.readlink(link))
                yield link
