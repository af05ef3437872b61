"""Saved checks: one private JSON file each, holding the options as they were typed.

A secret is saved by its name, and its value comes from the environment again. Only those that a notice needs are kept.
"""

import json
import re
import shlex
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks.fields import BadOption, build
from gate.checks.options import Check
from gate.checks.values import Raw
from gate.system.digest import digest_of, digest_of_options
from gate.system.environment import OWN_SECRETS
from gate.system.home import Home, write_private
from gate.system.stamps import content_of, until_changed

FORMAT = 1
LARGEST = 256_000  # Bytes in a YAML file.
# Notice channels are not among these: they must still work when a secret has been lost, in order to say so.
COMMANDS = ("probe", "remedy", "context", "task", "agent_cmd", "reviewer_cmd", "fix", "setup")
# Version 0.1.0 saved this as the agent of a check that `gate precheck` had made.
OLD_PRECHECK_AGENT = "echo Handed to the agent of the host that calls gate precheck."
SHORTEST_SECRET = 8  # A shorter value could be in a command by chance.
MOST_REMEMBERED = 2048  # Checks whose files the daemon reads only when they change.


class _Fields(NamedTuple):
    options: dict[str, Raw]
    env: dict[str, str]  # The variables of the shell that set it up, less the secret ones.
    secrets: list[str]  # The names of its secret variables.
    detected: str | None = None  # What `auto` meant when the check was set up. It never drifts to another provider.
    source: str | None = None  # The YAML file that it came from.
    digest: str | None = None  # Of the content of that file that was trusted.
    marks: Mapping[str, str] = {}  # A short digest of each secret's value, by name. Version 0.1.0 saved none.
    for_notices: Mapping[str, str] = {}  # The secrets that `notify_cmd` names. A notice must get out without a shell.
    local: Mapping[str, Raw | None] = {}  # What `gate set` has put over its file's options. None takes one away.
    suffix: str = ""  # What follows the name that its file gives it, if it is in a second clone of its project.


class Saved(_Fields):
    """A subclass, as a NamedTuple itself cannot remember what it has worked out. Its options must not be altered."""

    def own(self, offered: Mapping[str, str]) -> dict[str, str]:
        """The check's secrets among these variables. Another value under the same name may be another project's."""
        marks = self._marks_of(offered)
        found = {name: offered[name] for name, mark in marks.items() if self.marks.get(name, mark) == mark}
        return {**found, **self.for_notices}

    def owning(self, offered: Mapping[str, str]) -> "Saved":
        """The same check, with these as the values of its secrets."""
        marks = self._marks_of(offered)
        values = {**self.for_notices, **{name: offered[name] for name in marks}}
        named = re.findall(r"\$\{?(\w+)", str(self.options.get("notify_cmd", "")))
        for_notices = {name: values[name] for name in named if name in values and name not in OWN_SECRETS}
        return self._replace(marks={**self.marks, **marks}, for_notices=for_notices)

    def _marks_of(self, offered: Mapping[str, str]) -> dict[str, str]:
        return {name: _mark(name, offered[name]) for name in self.secrets if name in offered}

    def check(self, secrets: Mapping[str, str] | None = None, given: Mapping[str, Raw] | None = None) -> Check:
        """With the values of `secrets` put back in its commands, and `given` over its own options."""
        if not (secrets or given):
            return self._as_saved
        options = {**self.options, **(given or {})}
        if secrets:
            options = _swapped(options, {_reference(name): value for name, value in secrets.items()})
        return build(Check, options) if given else _built(json.dumps(options))

    @cached_property
    def _as_saved(self) -> Check:
        return _built(json.dumps(self.options))

    @cached_property
    def identity(self) -> str:
        """The same for the same folder, command and --ref."""
        check = self.check()
        return digest_of_options(str(check.cwd), check.command, *filter(None, [check.ref]))

    def drift(self) -> str | None:
        """How the YAML file differs from what was trusted. Anyone who can commit can change it, so it is not reread."""
        if not self.source:
            return None
        goes_on = "The check goes on as it was trusted."
        try:
            if self.digest in _digests_of_source(self.source):
                return None
        except (GateError, OSError):
            return f"{self.source} is gone. {goes_on} `gate rm {self.options['name']}` removes it."
        advice = f"To take the change, read it, then run `gate add {shlex.quote(self.source)}`."
        return f"{self.source} has changed. {goes_on} {advice}"


def overlaid(options: Mapping[str, Raw], changes: Mapping[str, Raw | None]) -> dict[str, Raw]:
    return {key: raw for key, raw in {**options, **changes}.items() if raw is not None}


def without_secrets(options: Mapping[str, Raw], secrets: Mapping[str, str]) -> dict[str, Raw]:
    """Where the shell expanded a secret into a command, the file keeps only the variable's name."""
    references = {value: _reference(name) for name, value in secrets.items() if len(value) >= SHORTEST_SECRET}
    return _swapped(options, references)


def read_source(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise GateError(f"{path} is not a file.")
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise GateError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST:
        raise GateError(f"{path} is over {LARGEST // 1000} KB. Split it into several files.")
    return content


def path_of(home: Home, name: str) -> Path:
    return Path(_file(home, name))


def names(home: Home) -> list[str]:
    return sorted(path.stem for path in (home.state / "checks").glob("[!.]*.json"))


def find(home: Home, name: str) -> Saved | None:
    path = _file(home, name)
    try:
        return _read(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise GateError(f"cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, AttributeError, BadOption):
        raise GateError(
            f"the check file {path} is damaged. It has been left as it is. Restore it, or move it aside and set "
            f"the check up again with --name {name}, which keeps its history and its budget."
        ) from None


def load(home: Home, name: str) -> Saved:
    if saved := find(home, name):
        return saved
    raise GateError(f"the check file {path_of(home, name)} is missing. Set the check up here with --name {name}.")


def save(home: Home, saved: Saved) -> None:
    home.folder("checks")
    content = json.dumps({"format": FORMAT, **saved._asdict()}, indent=1)
    write_private(path_of(home, str(saved.options["name"])), content)


def _file(home: Home, name: str) -> str:
    return f"{home.state}/checks/{name}.json"


@until_changed(MOST_REMEMBERED)
def _read(path: str) -> Saved:
    stored = json.loads(content_of(path))
    if stored.pop("format") > FORMAT:
        raise GateError(f"{path} was written by a newer gate. Upgrade gate to use it.")
    saved = Saved(**{key: value for key, value in stored.items() if key in Saved._fields})
    if saved.options.get("agent_cmd") == OLD_PRECHECK_AGENT:
        del saved.options["agent_cmd"]
        if saved.options.get("agent", "auto") == "auto":
            saved.options["agent"] = "none"
    is_well_formed = isinstance(saved.marks, dict) and isinstance(saved.secrets, list)
    if not (is_well_formed and path.endswith(f"/{saved.check().name}.json")):
        raise ValueError
    return saved._replace(env=_shared(tuple(saved.env.items())))


@lru_cache(maxsize=32)
def _shared(env: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """The variables are most of a saved check, and checks that were set up from one shell have the same."""
    return dict(env)


@until_changed(MOST_REMEMBERED)
def _digests_of_source(path: str) -> set[str]:
    """Of the file as it is, and with either line ending and with or without a BOM, which git or an editor may alter."""
    content = read_source(Path(path))
    plain = content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    others = (mark + plain.replace(b"\n", end) for mark in (b"", BOM_UTF8) for end in (b"\n", b"\r\n"))
    return set(map(digest_of, (content, *others)))


@lru_cache(maxsize=MOST_REMEMBERED)
def _built(options: str) -> Check:
    """Every tick asks several times, and parsing the options is slow."""
    return build(Check, json.loads(options))


def _mark(name: str, value: str) -> str:
    """So short that one guess in 65,536 fits it, which tells two values apart and cannot confirm a password.

    It has no random salt, as two checks with the same secret would then give away twice as much of it.
    """
    return digest_of(f"{name}={value}".encode(errors="surrogateescape"))[:4]


def _reference(name: str) -> str:
    return f"\N{MATHEMATICAL LEFT WHITE SQUARE BRACKET}{name}\N{MATHEMATICAL RIGHT WHITE SQUARE BRACKET}"


def _swapped(options: Mapping[str, Raw], replacements: Mapping[str, str]) -> dict[str, Raw]:
    """Replaces text in the commands. It makes one pass, as one secret's value can be part of another's name."""

    def swap(raw: Raw) -> Raw:
        if isinstance(raw, str):
            present = sorted((each for each in replacements if each in raw), key=len, reverse=True)
            pattern = "|".join(map(re.escape, present))
            return re.sub(pattern, lambda found: replacements[found[0]], raw) if present else raw
        return {key: swap(each) for key, each in raw.items()} if isinstance(raw, dict) else list(map(swap, raw))

    return {key: swap(raw) if key in COMMANDS else raw for key, raw in options.items()}
