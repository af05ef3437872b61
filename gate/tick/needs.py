"""What a change to the code asks of the machine, and whether this one has it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path, PurePosixPath
from string import digits
from typing import NamedTuple

from gate.evidence.rulebook import book
from gate.ledger.records import Blame, Finding
from gate.system.git import ask
from gate.tick import versions
from gate.tick.experiments import Experiments
from gate.workspace import machine
from gate.workspace.files import Change
from gate.workspace.passes import Passes
from gate.workspace.revision import Tree, differing, submodule_at
from gate.workspace.secret_paths import is_env_file, is_sample

MOST_FILES = 500  # Of the changed files, besides pins and dependency lists, that are searched for a name.
_NODE, _PYTHON = "npm|npx|node|yarn|pnpm|jest|vitest|mocha|tsc|eslint", r"python[\d.]*|pytest|uv|poetry|pipenv|tox|mypy"
# For each list of dependencies, the tools that use it and the command that installs it. Lock files come first, as they
# say most exactly what to run.
_INSTALLERS = {
    "package-lock.json": (_NODE, "npm ci"),
    "pnpm-lock.yaml": (_NODE, "pnpm install"),
    "yarn.lock": (_NODE, "yarn install"),
    "uv.lock": (_PYTHON, "uv sync"),
    "poetry.lock": (_PYTHON, "poetry install"),
    "Pipfile.lock": (_PYTHON, "pipenv sync"),
    "package.json": (_NODE, "npm install"),
    "requirements.txt": (_PYTHON, "pip install -r {}"),
    "pyproject.toml": (_PYTHON, "pip install -e ."),
    "setup.cfg": (_PYTHON, "pip install -e ."),
    "setup.py": (_PYTHON, "pip install -e ."),
}
_TOOLS_OF = {"node": _NODE, "python": _PYTHON, "go": "go", "rustc": "cargo", "ruby": "ruby|bundle|rake|rspec"}
# These tools fetch what they lack, or say in so many words that they cannot.
_SELF_CHECKING = {"go.mod": "go mod download", "Cargo.lock": "cargo fetch", "Gemfile.lock": "bundle install"}
# Such as `os.environ["NAME"]`, `process.env.NAME`, `env::var("NAME")` or `$NAME`.
_READS_VARIABLE = (
    r"""(?:(?i:env(?:iron)?(?:\.get|\.fetch|::var(?:_os)?)?)\s*[.\[(!]\(?\s*["']?|\$\{?)([A-Z][A-Z\d_]{2,})\b"""
)
_IS_MISSING = r"(?i)not set|missing|required|KeyError"


class _ChangedList(NamedTuple):
    """A lock file or dependency list that asks for something new."""

    path: str
    tools: str
    asked: dict[str, str] | None  # The versions that it newly asks for. None where its format is not read here.
    before: dict[str, str]  # The versions that it used to ask for.


class Difference:
    """From the last tree that passed to the one that fails. Raises `GitFailed`."""

    def __init__(self, copy: Experiments, old: Tree, new: Tree) -> None:
        loaded, self.copy = copy.loaded, copy
        self.loaded, self.old, self.new, self.top = loaded, old, new, loaded.checkout.root
        self.paths = differing(old.listing(self.top), new.listing(self.top))
        # The check's tools look for their settings in its folder or above it, and in a `requirements` folder there.
        here = loaded.checkout.folder.resolve()
        folders = {path: path.rpartition("/")[0].removesuffix("requirements") for path in self.paths}
        settings = {path for path, folder in folders.items() if here.is_relative_to(self.top / folder)}
        self._changes = Passes(loaded).diff(old, new, settings.union(self.paths[:MOST_FILES]))
        self._settings = [each for each in self._changes if each.path in settings]
        self.added = "\n".join(line for each in self._changes for line in _only_in(each.after, each.before))

    @property
    def new_names(self) -> str:
        """A text that has the name of every test that the change adds."""
        return " ".join((self.added, *self.paths))

    def unmet_pin(self, output: str) -> Finding | None:
        """A pin of a language that the probe does not use, and that its failure does not name, is no cause."""
        for change in self._settings:
            name = os.path.basename(change.path)
            new_pins = versions.pins(name, change.after).items() - versions.pins(name, change.before).items()
            for program, allowed in sorted(new_pins):
                is_used = self._may_use(_TOOLS_OF[program]) or re.search(rf"(?i)\b{program}\b", output)
                found = self._version_of(program) if is_used else None
                if found is not None and versions.meets(found or "0", allowed) is False:
                    has = f"has {found}" if found else "cannot run it"
                    what = f"{self._changed(change.path)}. It asks for {program} {allowed}, and this machine {has}."
                    return Finding(Blame.MACHINE, what, f"Install {program} {allowed}.")
        return None

    def stale_submodule(self) -> Finding | None:
        """A submodule that is still where it was at the pass, though the checkout's commit has moved it on."""
        if not (self.old.commit and self.new.commit):
            return None
        for prefix, commit in sorted(self.new.commits.items() & self.old.commits.items()):
            was_in_step = prefix and submodule_at(self.top, self.old.commit, prefix) == commit
            if was_in_step and submodule_at(self.top, self.new.commit, prefix) not in (None, commit):
                return self._install(prefix.removesuffix("/"), "git submodule update")
        return None

    @cached_property
    def changed_lists(self) -> list[_ChangedList]:
        found = []
        for name, (tools, _) in _INSTALLERS.items():
            for change in (each for each in self._settings if _list_name(each.path) == name and each.new):
                asked, before = _newly_asked(name, change), versions.dependencies(name, change.before)
                # Installing would not mend a list that the change has made unreadable.
                is_broken = asked is None and before is not None
                if asked != {} and not is_broken and self._may_use(tools):
                    found.append(_ChangedList(change.path, tools, asked, before or {}))
        return found

    def not_installed(self, *, blames_machine: bool) -> Finding | None:
        """For when nothing has been installed since the pass. `blames_machine` is what the failure suggests."""
        for path, tools, asked, _ in self.changed_lists:
            if asked is None or not all(self._has(tools, package, allowed) for package, allowed in asked.items()):
                return self._install(path, self._installer(path, tools))
        for change in self._settings:
            name = os.path.basename(change.path)
            if blames_machine and name in _SELF_CHECKING and _newly_asked(name, change) != {}:
                return self._install(change.path, _SELF_CHECKING[name])
        return None

    def not_upgraded(self) -> Finding | None:
        """For when something has been installed since the pass, but a package is still at the version it had."""
        for path, tools, asked, before in self.changed_lists:
            for package, allowed in (asked or {}).items():
                is_as_before = package in before and self._has(tools, package, before[package])
                if is_as_before and not self._has(tools, package, allowed):
                    return self._install(path, self._installer(path, tools))
        return None

    def missing_package(self, reason: str) -> Finding | None:
        """A package that the failure's `reason` calls missing, and that a list in any folder newly asks for."""
        missing = re.findall(r"`([^`]+)` is missing from this machine", reason)
        for change in self._changes:
            if (name := _list_name(change.path)) in _INSTALLERS:
                old, new = (versions.dependencies(name, text) or {} for text in (change.before, change.after))
                if any(package in new and package not in old for package in missing):
                    return self._install(change.path, self._installer(change.path, _INSTALLERS[name][0]))
        return None

    def missing_variable(self, output: str) -> Finding | None:
        """A variable that the new lines read, that the failure complains of, and that the check does not have."""
        if found := self._missing_from_env_file(output):
            return found
        for name in sorted(set(re.findall(_READS_VARIABLE, self.added))):
            is_set = name in self.loaded.env or re.search(rf"""\b{name}["']?\]?\s*=(?!=)""", self.added)
            if not is_set and _complains_of(name, output) and not self._is_typo(name):
                what = f"The change needs the variable {name}, which the check does not have."
                command = f"gate new --replace --name {self.loaded.name}"
                advice = f"Set it, and save the check again from that shell with `{command}`."
                return Finding(Blame.MACHINE, what, advice)
        return None

    def missing_program(self, output: str) -> Finding | None:
        """A program that the failure could not find, that the new lines name, and that is not on PATH."""
        new_words = set(re.findall(r"(?<![\w./-])[\w+-]+(?![\w./-])", self.added))
        rule = next(each for each in book("missing") if each.name == "program")
        for name in sorted({found[1] for line in output.splitlines() if (found := rule.search(line.strip()[:600]))}):
            if name in new_words and not machine.find_program(self.loaded, name) and not self._is_typo(name):
                what = f"The change needs the program {name}, which is not on the check's PATH."
                return Finding(Blame.MACHINE, what, "Install it.")
        return None

    def _missing_from_env_file(self, output: str) -> Finding | None:
        """A variable that is new in a file such as `.env.example`, and that the owner's own files beside it lack."""
        complaints = "\n".join(line for line in output.splitlines() if re.search(_IS_MISSING, line))
        for change in (each for each in self._changes if is_env_file(each.path) and is_sample(each.path)):
            folder = (self.top / change.path).parent
            own = (each for each in folder.glob(".env*") if each.is_file() and not is_sample(each.name))
            had = {*self.loaded.env, *_variables_in(change.before)}
            had.update(*(_variables_in(each.read_text(errors="replace")) for each in own if os.access(each, os.R_OK)))
            for name in sorted(_variables_in(change.after) - had):
                if re.search(rf"\b{name}\b", complaints):
                    what = f"{self._changed(change.path)}. It adds the variable {name}, which the check does not have."
                    return Finding(Blame.MACHINE, what, "Add it to your `.env`.")
        return None

    def _is_typo(self, name: str) -> bool:
        """Whether the name has replaced a word that is nearly the same. `python3.13` for `python3` is no typo."""
        removed = "\n".join(line for each in self._changes for line in _only_in(each.before, each.after))
        words = (word for word in set(re.findall(r"[\w+-]+", removed)) if word.rstrip(digits) != name.rstrip(digits))
        return bool(get_close_matches(name, words, n=1, cutoff=0.75))

    def _install(self, path: str, command: str) -> Finding:
        return Finding(Blame.MACHINE, f"{self._changed(path)}, and has not been installed.", f"Run `{command}`.")

    def _changed(self, path: str) -> str:
        if path in self.new.edits or not self.new.commit:
            return f"`{path}` has changed"
        commit = ask(self.top, "--literal-pathspecs", "rev-list", "-1", self.new.commit, "--", path)
        return f"`{path}` changed in {(commit or self.new.commit)[:7]}"

    def _installer(self, path: str, tools: str) -> str:
        """A list beside a lock file is installed by that lock file's tool."""
        name, folder = _list_name(path), (self.top / path).parent
        beside = (each for each, (its, _) in _INSTALLERS.items() if its == tools and "lock" in each)
        if name in ("package.json", "pyproject.toml"):
            name = next((each for each in beside if each != "package-lock.json" and (folder / each).exists()), name)
        return _INSTALLERS[name][1].format(path)

    def _may_use(self, tools: str) -> bool:
        """False if nothing is installed for these tools, and the probe names only those of another language."""
        named = re.findall(rf"\b(?:{'|'.join(_TOOLS_OF.values())})\b", self.loaded.check.command)
        return not named or any(re.fullmatch(tools, each) for each in named) or bool(self._installed_in(tools))

    def _installed_in(self, tools: str) -> list[Path]:
        folders = map(Path, machine.dependency_folders(self.loaded))
        if tools == _PYTHON:  # A folder of PYTHONPATH may have any name.
            return [each for each in folders if each.name not in ("node_modules", "vendor")]
        return [each for each in folders if tools == _NODE and each.name == "node_modules"]

    def _has(self, tools: str, package: str, allowed: str) -> bool:
        found = (each for folder in self._installed_in(tools) for each in _versions_in(folder, package))
        return any(versions.meets(each, allowed) is not False for each in found)

    def _version_of(self, program: str) -> str | None:
        """Empty if the program cannot be run. None if it cannot be asked, or is not here and so was not needed."""
        loaded, names = self.loaded, [program]
        if program == "python":
            names = [*re.findall(r"\S*python[\d.]*(?!\S)", loaded.check.command), ".venv/bin/python", "python3"]
        if not (path := next(filter(None, (machine.find_program(loaded, name) for name in names)), None)):
            return None
        if not (ran := self.copy.run_tool((path, "version" if program == "go" else "--version"))):
            return None
        return found[0] if not ran.code and (found := re.search(r"\d+\.\d+(?:\.\d+)?", ran.output)) else ""


def _newly_asked(name: str, change: Change) -> dict[str, str] | None:
    """The versions that a changed list asks for, and did not before. None if the new list cannot be read."""
    old, new = versions.dependencies(name, change.before), versions.dependencies(name, change.after)
    return None if new is None else dict(new.items() - (old or {}).items())


def _variables_in(env_file: str) -> set[str]:
    return set(re.findall(r"(?m)^\W*?(?:export\s+)?(\w+)\s*=", re.sub(r"#.*", "", env_file)))


def _only_in(text: str, other: str) -> list[str]:
    known = set(other.splitlines())
    return [line for line in text.splitlines() if line not in known]


def _list_name(path: str) -> str:
    is_requirements = re.search(r"requirements[^/]*(?:/[^/]+)?\.txt$", path) and "doc" not in path
    return "requirements.txt" if is_requirements else PurePosixPath(path).name


def _versions_in(folder: Path, package: str) -> Iterator[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if folder.name == "node_modules":
            yield str(json.loads((folder / package / "package.json").read_bytes())["version"])
        else:
            for each in folder.glob("*.dist-info"):
                name, _, version = each.stem.rpartition("-")
                if versions.python_name(name) == package:
                    yield version


def _complains_of(name: str, output: str) -> bool:
    """A traceback may only quote the line that reads the variable."""
    lines = (line for line in output.splitlines() if re.search(rf"\b{name}\b", line))
    return any(not re.search(_READS_VARIABLE, line) or re.search(_IS_MISSING, line) for line in lines)
