"""What gate needs to know of a CLI."""

from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gate.agents.record import Choice, Launch
from gate.agents.transcript import Transcript
from gate.system.document import Node

Env = Mapping[str, str]


class Login(NamedTuple):
    """How a CLI would reach its model, as far as variables and files show."""

    words: str | None  # The credential as a person is told of it. None if none was found.
    variables: Env
    files: tuple[Path, ...] = ()  # Credential stores that it may read and refresh.
    settings: Node = Node()  # The owner's own settings for the CLI, which it is told to ignore.
    model: str = ""
    problem: str = ""  # Why the CLI must not be started: it might send the prompt to the wrong provider.

    @property
    def model_option(self) -> list[str]:
        return [f"--model={self.model}"] if self.model else []


class Invocation(NamedTuple):
    argv: Sequence[str]
    env: Env
    transcript: Transcript
    confines_itself: bool = False  # Its own sandbox cannot start inside gate's, so it runs outside that.


class Cli(NamedTuple):
    label: str
    tested: str  # The version that gate is tested with.
    log_in: str  # What a person does to log in.
    find_login: Callable[[Env, Collection[str], str], Login]  # From variables, withheld names and a model.
    invoke: Callable[[Choice, Launch, Login], Invocation]
    reports_cost: bool = False
    status: tuple[str, ...] = ()  # Arguments with which it tests its login, free of charge.


def cli(use: str) -> Cli:
    found: Cli = import_module(f"gate.agents.{use}").CLI
    return found


def home(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home())


def pick(source: Mapping[str, object], patterns: Collection[str], withhold: Collection[str]) -> dict[str, str]:
    """The variables that are set and match a pattern, less those that the owner withholds."""
    return {
        name: str(value)
        for name, value in source.items()
        if value and name not in withhold and any(fnmatchcase(name, each) for each in patterns)
    }


def billed(variables: Env, *names: str) -> str | None:
    """The first of these keys that is set, as a person is told of it."""
    return next((f"{name} (billed to the API)" for name in names if name in variables), None)
