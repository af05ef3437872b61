"""What goes into one agent run, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gate.system.sandbox import Rule
    from gate.workspace.workspace import Workspace

COMMANDS = ("gate probe", "git log", "git show")  # The shell commands that a CLI is allowed, each with any arguments.
# In a review this replaces a CLI's own system prompt, which is many times the size of the question.
REVIEWER = "You review code. You have no tools: answer from the message alone, in the form that it asks for."


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The agent that a check may wake."""

    use: str  # claude, codex, gemini, opencode, model or command.
    label: str
    credential: str  # In words, never a value.
    reports_cost: bool = False
    command: str = ""
    model: str = ""
    base_url: str = ""
    key_env: str = ""
    max_turns: int = 30
    withhold: tuple[str, ...] = ()


class Job(Enum):
    REPAIR = auto()
    DIAGNOSE = auto()  # It may only read.
    REVIEW = auto()  # One call, with no tools and nothing but the prompt.


class Launch(NamedTuple):
    """What one agent is to do in a workspace, and its limits."""

    space: "Workspace"
    job: Job
    prompt: str
    timeout: float
    max_cost: float
    extra_env: Mapping[str, str]  # What it gets beyond the ordinary variables: for `gate probe`, and --pass-env.
    excerpt: str = ""  # The redacted failure, for a model that cannot look for itself.
    sandbox_rules: Sequence["Rule"] = ()  # Filled in by `run`, for a CLI that has a sandbox of its own.

    @property
    def read_only(self) -> bool:
        return self.job is not Job.REPAIR

    @property
    def root(self) -> Path:
        """The top of the workspace, at the path where the confined agent sees it."""
        return self.space.boundary.seen(self.space.root)

    @property
    def folder(self) -> Path:
        """The check's folder, in which the agent starts, at the path where it sees that."""
        return self.space.boundary.seen(self.space.check.cwd)


class Ending(StrEnum):
    FINISHED = "finished"
    LIMIT = "limit"  # Of turns or spend.
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    DENIED = "denied"  # It was refused its tools.
    UNAVAILABLE = "unavailable"  # Not installed, logged out, rate-limited or out of quota.


@dataclass(frozen=True)
class Reply:
    """Its text is the agent's own: redacted, but still only data."""

    ending: Ending
    summary: str = ""
    cause: str = ""  # For any ending but FINISHED: a sentence that names the cause and the fix.
    cost: float | None = None  # Dollars. None is unknown, not zero.
    tokens: int | None = None
    estimate: float = 0  # What its tokens may have cost, for an agent that names no price.
    unmetered: bool = False  # It is a shell line that named no cost, so gate cannot tell what it spent.

    @property
    def billed(self) -> bool:
        """Whether it has cost something, or may have."""
        return bool(self.cost or self.tokens or self.unmetered)
