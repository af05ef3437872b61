"""A check: a probe with its schedule and rules. This is the one definition of its options."""

import shlex
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from pathlib import Path

from gate import GateError
from gate.checks import values
from gate.checks.fields import BadOption, build, option, schema_of
from gate.checks.schedule import Schedule, schedule
from gate.checks.values import COMMAND, DURATION, FLAG, NAME, NUMBER, REGEX, Raw, Value, many, one_of, string, whole
from gate.evidence.record import Kind, Rule
from gate.wording import size_of

KIND = one_of(*(kind.value for kind in Kind))
AGENT = string("NAME", lambda raw: values.name(raw).lower())
PATH = string("PATH", lambda raw: Path(values.text(raw)))


@dataclass(frozen=True, kw_only=True, repr=False)
class Remedy:
    """A shell line that may put a failure right, with no model."""

    run: str = option(COMMAND, "The shell line to run.", required=True)
    kind: tuple[str, ...] = option(many(KIND), "Only for a failure of this kind.")
    match: str | None = option(REGEX, "Only when the probe's output matches this.")
    wait: float | None = option(DURATION, "How long to wait before probing again, in place of remedy_wait.")


def _remedy(raw: Raw) -> Remedy:
    return build(Remedy, raw if isinstance(raw, dict) else {"run": raw})


def _rule(raw: Raw) -> Rule:
    kind: Raw
    match: Raw
    if isinstance(raw, str) and ":" in raw:
        kind, match = map(str.strip, raw.split(":", 1))
    elif isinstance(raw, dict) and raw.keys() == {"kind", "match"}:
        kind, match = raw["kind"], raw["match"]
    elif isinstance(raw, dict) and len(raw) == 1:  # What YAML makes of the first form, if it has no quotes.
        ((kind, match),) = raw.items()
    else:
        raise GateError("a rule is a kind and a pattern, such as 'environment: VPN is down'.")
    return Rule(Kind(KIND.read(kind)), values.regex(match))


def _probe(raw: Raw) -> tuple[str, ...]:
    """A shell line, or a program and its arguments. Only an argument may be blank."""
    program, *arguments = raw if isinstance(raw, list) and raw else [raw or ""]
    rest = (each if isinstance(each, str) and not each.strip() else values.text(each) for each in arguments)
    return (values.text(program), *rest)


PROBE = Value(_probe, "COMMAND", {"type": ["string", "boolean", "array"]})
REMEDY = Value(_remedy, "COMMAND", {"anyOf": [COMMAND.schema, schema_of(Remedy)]})
RULE = Value(_rule, "KIND:REGEX", {"type": ["string", "object"]})


@dataclass(frozen=True, kw_only=True, repr=False, slots=True)
class Check:
    """It has no repr, which would show the secrets in its commands."""

    probe: tuple[str, ...] = option(PROBE, "The command to watch: a shell line, or a list of arguments.", required=True)
    every: Schedule | None = option(string("SCHEDULE", schedule), "An interval, a cron expression, or manual.")
    name: str = option(NAME, "What to call the check. By default, from its folder and command.", required=True)
    cwd: Path = option(PATH, "The folder that the probe runs in. By default, this one.", required=True)
    ref: str | None = option(string("REF"), "Watch this branch, such as origin/main, in a checkout of gate's own.")
    now: bool = option(FLAG, "Tick at once, and repair on that tick even if you are still editing.", "off")
    timezone: tzinfo | None = option(values.ZONE, "The time zone of a cron schedule. By default, this machine's.")
    max_ticks: int | None = option(whole(1), "End the watch after this many ticks.")
    for_: float | None = option(DURATION, "End the watch after this long.")

    lock: Path | None = option(PATH, "A further lock to hold while probing, shared with other checks and flock(1).")
    if_changed: bool = option(FLAG, "Skip the probe for code that has passed on this machine as it is now.", "off")
    timeout: float = option(DURATION, "Longest a probe may run; 0 for no limit.", "30m")
    expect: str | None = option(REGEX, "The output must match this. A group in it picks out the number to judge.")
    max_value: float | None = option(NUMBER, "The number that the probe prints must be at most this.")
    min_value: float | None = option(NUMBER, "The number that the probe prints must be at least this.")
    confirm: int = option(whole(1, 100), "Times the same failure must be seen, by rerunning within the tick.", "2")
    confirm_delay: float = option(DURATION, "The wait before each rerun.", "5s")
    rule: tuple[Rule, ...] = option(many(RULE), "Matching output is a defect, environment, service or unknown failure.")
    excerpt_bytes: int = option(whole(200, 5000), "The most output that an agent is shown.", "4000")

    remedy: tuple[Remedy, ...] = option(many(REMEDY), "A shell line, such as a restart, to try before any agent.")
    remedy_wait: float = option(DURATION, "The wait between a remedy and the next probe.", "2s")
    max_remedies: int = option(whole(0), "The most ticks that may use remedies in 24 hours. Then you are told.", "3")
    fix: tuple[str, ...] = option(many(COMMAND), "A formatter or generator, tried in a copy before any model.")
    context: tuple[str, ...] = option(many(COMMAND), "A shell line whose redacted output the agent also gets.")
    settle: float = option(DURATION, "No repair while an uncommitted edit is younger than this.", "5m")
    uncommitted: str = option(one_of("wait", "repair"), "Whether to repair a failure of your unfinished work.", "wait")
    setup: str | None = option(COMMAND, "A shell line that installs dependencies in gate's copies, with the network.")
    after: tuple[str, ...] = option(many(NAME), "While that check fails, this one runs no remedy and wakes no agent.")
    priority: int = option(whole(-1000, 1000), "Checks with a higher number go first in the agent's queue.", "0")
    ask: bool = option(FLAG, "Wait for `gate approve` before each agent run.", "off")

    agent: str = option(AGENT, "claude, codex, gemini, opencode, an agent in agents.yaml, none, or auto.", "auto")
    agent_cmd: str | None = option(COMMAND, "A shell line to use as the agent. It gets the prompt on its input.")
    model: str | None = option(string("MODEL"), "The model that the agent should use.")
    task: str | None = option(string("TEXT"), "Your own instruction to the agent, ahead of the evidence.")
    agent_timeout: float = option(DURATION, "Longest an agent may run.", "15m")
    max_runs: int = option(whole(0), "The most agent runs for one incident. Then you are told.", "3")
    reviewer: str = option(AGENT, "Who gives a second opinion on a patch: an agent, none, or auto for its own.", "auto")
    reviewer_cmd: str | None = option(COMMAND, "A shell line as the reviewer. It says `sound` or `doubtful`, and why.")
    workspace: str = option(one_of("copy", "in-place"), "Whether the agent edits a copy or your checkout.", "copy")
    apply: str = option(one_of("review", "auto"), "With auto, gate applies a verified patch for you.", "review")
    write: tuple[Path, ...] = option(many(PATH), "Let the agent, and probes in a copy, read and write here.")
    read: tuple[Path, ...] = option(many(PATH), "Let the agent, and probes in a copy, read here.")
    network: bool = option(FLAG, "Let probes in a copy use the network and this machine's running services.", "off")
    pass_env: tuple[str, ...] = option(many(NAME), "Let this variable reach the copy and the agent.")
    pass_file: tuple[Path, ...] = option(many(PATH), "Let this secret file into the copy. The agent can read it.")
    withhold: tuple[str, ...] = option(many(NAME), "Keep this API key from the agent, so that its login is used.")
    protect: tuple[str, ...] = option(
        many(string("GLOB")), "A change here makes a patch suspect, as one to tests does."
    )
    allow: tuple[str, ...] = option(many(string("GLOB")), "A change here does not make a patch suspect.")

    notify: tuple[str, ...] = option(many(string("URL")), "Send notices to this Apprise URL instead of the desktop.")
    notify_cmd: str | None = option(COMMAND, "A shell line that gets each notice on its input, instead of the desktop.")
    ping: str | None = option(string("URL"), "A Healthchecks-style monitor to ping at each tick.")

    def __post_init__(self) -> None:
        if self.min_value is not None and self.max_value is not None and self.min_value > self.max_value:
            raise BadOption("min_value", "it is above the largest value allowed, so the check could never pass.")
        if self.ref and (self.apply == "auto" or self.workspace == "in-place"):
            raise BadOption("ref", "it leaves your checkout alone, so it goes with neither --apply auto nor in-place.")
        if self.name in self.after:
            raise BadOption("after", "a check cannot wait for itself. Name another one.")
        if self.task and size_of(self.task) > 2000:
            raise BadOption("task", "it is over 2,000 bytes. Put the detail in a file of the project, and name that.")
        if self.ping and not self.ping.lower().startswith(("http://", "https://")):
            raise BadOption("ping", "give a URL that starts with https:// or http://.")

    @property
    def is_bounded(self) -> bool:
        """Whether it judges a number that the probe prints."""
        return self.min_value is not None or self.max_value is not None

    @property
    def argv(self) -> tuple[str, ...]:
        return shell(self.probe[0]) if len(self.probe) == 1 else self.probe

    @property
    def command(self) -> str:
        """The probe as one shell line. It may hold secrets: redact it before it is shown."""
        return command_line(self.probe)


def shell(line: str) -> tuple[str, ...]:
    return ("/bin/sh", "-c", line)


@lru_cache(maxsize=2048)
def command_line(probe: tuple[str, ...]) -> str:
    return probe[0] if len(probe) == 1 else shlex.join(probe)
