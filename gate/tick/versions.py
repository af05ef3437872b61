"""Reads the versions that a project asks for, of its toolchain and of its dependencies."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gate.system.document import Node

_EXACT = r"(?m)^\s*(?:v|ruby-)?(\d[\d.]*)\s*$"
_MANAGED = r"""(?m)^{}\s[\s="']*(\d[\d.]*)"""
_BY_MANAGER = {"node": "node(?:js)?", "python": "python", "go": "go(?:lang)?", "rustc": "rust", "ruby": "ruby"}
# The file, the program that it pins, where the version stands, and how to compare with it.
_PINS = (
    (r"\.nvmrc|\.node-version", "node", _EXACT, ""),
    (r"\.python-version", "python", _EXACT, ""),
    (r"\.ruby-version", "ruby", _EXACT, ""),
    (r"\.go-version", "go", _EXACT, ""),
    (r"rust-toolchain(?:\.toml)?", "rustc", r"""(?m)^(?:channel\s*=\s*["'])?(\d[\d.]*)""", ""),
    (r"Cargo\.toml", "rustc", r"""(?m)^rust-version\s*=\s*["']([\d.]+)""", ">="),
    (r"go\.mod", "go", r"(?m)^go\s+([\d.]+)", ">="),
    (r"pyproject\.toml", "python", r"""(?m)^(?:requires-)?python\s*=\s*["']([^"']+)""", ""),
    (r"package\.json", "node", r'"engines"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)', ""),
    *((r"\.tool-versions|\.?mise\.toml", each, _MANAGED.format(name), "") for each, name in _BY_MANAGER.items()),
)
_NPM_LISTS = ("dependencies", "devDependencies")
_IN_SETUP_CFG = r"(?m)^install_requires\s*=(.*(?:\n[ \t].*)*)"  # The value goes on over indented lines.
_IN_SETUP_PY = r"""(?i)install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^]"'])*)"""  # A quoted `]` does not end the list.


class Requirement(NamedTuple):
    package: str
    allowed: str
    extra: str = ""  # The extra, or the dependency group, that lists it.
    group: str = ""


def pins(name: str, text: str) -> dict[str, str]:
    """The versions that a file of this name allows, by program."""
    return {
        program: operator + found[1]
        for file, program, where, operator in _PINS
        if re.fullmatch(file, name) and (found := re.search(where, text))
    }


def meets(version: str, allowed: str) -> bool | None:
    """For the ranges of npm and of pip. None where `allowed` is no range, such as a URL or `lts/*`."""
    numbers = re.match(r"\d+(?:\.\d+)*", version)
    if not numbers or not re.match(r"\s*[\^~<>=!]*\s*v?\d", allowed) or " - " in allowed:
        return None
    for alternative in allowed.split("||"):
        bounds = re.findall(r"([\^~<>=!]*)\s*v?(\d+(?:\.\d+)*)[\w.*+-]*", alternative)
        if all(_holds(_parts(numbers[0]), sign, _parts(bound)) for sign, bound in bounds):
            return True
    return False


def dependencies(name: str, text: str) -> dict[str, str] | None:
    """The versions allowed of each package that a file lists. None for a format that is not read here."""
    with suppress(ValueError, TypeError, AttributeError, KeyError, RecursionError):
        if name == "package.json":
            listed = json.loads(text)
            return {package: str(allowed) for key in _NPM_LISTS for package, allowed in listed.get(key, {}).items()}
        if name == "package-lock.json":
            return {
                path.removeprefix("node_modules/"): about["version"]
                for path, about in json.loads(text)["packages"].items()
                if path.startswith("node_modules/") and "version" in about and not about.get("optional")
            } or None
        if name in ("uv.lock", "poetry.lock"):
            locked = (each for each in tomllib.loads(text)["package"] if "." not in each.get("source", {}).values())
            return {python_name(each["name"]): each.get("version", "") for each in locked}
        if name == "pyproject.toml":
            return {each.package: each.allowed for each in in_pyproject(Node(tomllib.loads(text)))}
        if name == "setup.cfg":
            return dict(_requirements("\n".join(re.findall(_IN_SETUP_CFG, text)).splitlines()))
        if name == "setup.py":
            quoted = re.findall(r"""(["'])(.*?)\1""", "\n".join(re.findall(_IN_SETUP_PY, text)))
            return dict(_requirements([requirement for _, requirement in quoted]))
        if name == "go.mod":
            return dict(re.findall(r"(?m)^\s*(?:require\s+)?(\S+\.\S+)\s+(v\d\S*)", text))
        if name.endswith(".txt"):
            return dict(_requirements(text.splitlines()))
    return None


def python_name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def in_pyproject(project: Node) -> Iterator[Requirement]:
    standard, poetry = project["project"], project["tool"]["poetry"]
    lists = [(standard["dependencies"], "", ""), (project["tool"]["uv"]["dev-dependencies"], "", "")]
    lists += [(listed, extra, "") for extra, listed in standard["optional-dependencies"].items()]
    lists += [(listed, "", group) for group, listed in project["dependency-groups"].items()]
    for listed, extra, group in lists:
        for package, allowed in _requirements([each.text for each in listed]):
            yield Requirement(package, allowed, extra, group)
    for table in (poetry["dev-dependencies"], *(each["dependencies"] for each in (poetry, *poetry["group"]))):
        for package, about in table.items():
            if package != "python":
                yield Requirement(python_name(package), about.text or about["version"].text)


def _requirements(lines: list[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        if found := re.match(r"\s*(\w[\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([^;#\\)]*)", line):
            yield python_name(found[1]), found[2].partition("--")[0].strip()


def _parts(version: str) -> tuple[int, ...]:
    return tuple(int(each[:18]) for each in version.split("."))


def _holds(version: tuple[int, ...], sign: str, bound: tuple[int, ...]) -> bool:
    """A bound with fewer parts stands for every version that begins with it."""
    version = (*version, *[0] * len(bound))[: len(bound)]
    first_nonzero = next((place for place, part in enumerate(bound) if part), len(bound))
    if fixed := {"^": first_nonzero + 1, "~": 2, "~=": len(bound) - 1}.get(sign):
        return version >= bound and version[:fixed] == bound[:fixed]
    if version == bound:
        return sign != "!=" and "=" in (sign or "=")
    return sign == "!=" or ("<" if version < bound else ">") in sign
