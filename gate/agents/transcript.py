"""Follows an agent's output as it arrives, and turns it into a reply."""

import re
from pathlib import Path

from gate.agents.record import Choice, Ending, Job, Launch, Reply
from gate.agents.unavailable import Unavailable, closing_refusal, from_error
from gate.redact.clean import plain
from gate.system.document import Node, parse
from gate.system.process import Finished
from gate.wording import spoken

LONGEST_SUMMARY, LONGEST_CAUSE = 16_000, 600
LONGEST_LINE = 2 << 20
# Dollars for a million tokens, set high. They stand in for the bill of an agent that names no price.
FRESH, CACHED, WRITTEN = 5.0, 0.5, 25.0


class Transcript:
    """Each adapter fills in these fields from its own events. What they add up to is decided here."""

    def __init__(self, choice: Choice, launch: Launch) -> None:
        self.choice, self.launch = choice, launch
        self.summary = ""
        self.cost: float | None = None
        self.tokens: int | None = None
        self.estimate = 0.0  # Dollars, from the tokens.
        self.turns = 0  # Answers that the model is known to have given.
        self.denied: set[str] = set()
        self.limit = ""  # The limit that ended the run.
        self.error, self.status = "", 0  # What the CLI said went wrong, and the HTTP status.
        self.unavailable: Unavailable | None = None
        self.session: Path | None = None  # The file in which the CLI records its calls, once that has been found.
        self._lines, self._session_lines = _Lines(), _Lines()
        self._redact = launch.space.loaded.redact

    def take(self, event: Node) -> None:
        raise NotImplementedError

    def read_session(self) -> None:
        """Reads whatever the CLI records outside its output."""

    def new_in_session(self) -> list[Node]:
        return self._session_lines.follow(self.session) if self.session else []

    def close(self, ran: Finished) -> None:
        """Draws on the exit code and the plain text, once the events are in."""

    def feed(self, chunk: bytes) -> bool:
        """Always False, which tells `process.run` to go on reading."""
        for event in self._lines.feed(chunk):
            self.take(event)
        return False

    def overrun(self) -> str:
        """The limit that the agent has passed, if any."""
        self.read_session()
        if (self.cost or self.estimate) > self.launch.max_cost:
            self.limit = self.spend_limit
        elif self.turns > self.choice.max_turns:
            self.limit = self.turn_limit
        return self.limit

    def add_usage(self, *, fresh: int, cached: int, written: int) -> None:
        self.tokens = (self.tokens or 0) + fresh + cached + written
        self.estimate += (max(fresh, 0) * FRESH + cached * CACHED + written * WRITTEN) / 1e6

    def note_refusal(self, text: str) -> None:
        """A provider's refusal can come as plain words, and with exit code 0."""
        if refusal := closing_refusal(text, prompt=self.launch.prompt):
            self.error, self.summary = refusal, ""

    @property
    def spent(self) -> bool:
        return bool(self.turns or self.cost or self.tokens)

    @property
    def turn_limit(self) -> str:
        return f"its limit of {self.choice.max_turns} turns. To allow more, raise max_turns in agents.yaml"

    @property
    def spend_limit(self) -> str:
        return f"its limit of ${self.launch.max_cost:.2f}. To allow more, raise cost_per_run in agents.yaml"

    def reply(self, ran: Finished | None) -> Reply:
        """`ran` is None if gate stopped the agent at a limit."""
        self.feed(b"\n")
        self.read_session()
        if ran:
            self.close(ran)
        if ran and not (self.error or self.spent):
            self.note_refusal(self.summary or plain(ran.output))
        ending, cause = self._ending(ran)
        summary = self._redact(self.summary).strip()
        # A review begins with its verdict. Any other run ends with its account.
        summary = summary[:LONGEST_SUMMARY] if self.launch.job is Job.REVIEW else summary[-LONGEST_SUMMARY:]
        return Reply(ending, summary, cause, self.cost, self.tokens, self.estimate)

    def _ending(self, ran: Finished | None) -> tuple[Ending, str]:
        who = self.choice.label
        if ran and ran.timed_out:
            limit = spoken(self.launch.timeout)
            return Ending.TIMEOUT, f"{who} timed out after {limit}. To allow more, raise --agent-timeout."
        if not ran or self.limit:
            return Ending.LIMIT, f"{who} stopped at {self.limit}."
        if self.error or ran.code:
            return self._failure(ran)
        if self.denied and not (self.launch.read_only and self.summary):
            tools = self._redact(", ".join(sorted(self.denied)))[:LONGEST_CAUSE]
            return Ending.DENIED, f"{who} was denied permission to use {tools}. Check what it is allowed."
        return Ending.FINISHED, ""

    def _failure(self, ran: Finished) -> tuple[Ending, str]:
        lines = self._redact(self.error or ran.output).splitlines()
        if not self.error:
            lines = [line for line in lines if not re.match(r"\s*$|\{|WARNING", line)][-3:]
        said = " ".join(" ".join(lines).split())[:LONGEST_CAUSE].rstrip(".!")
        said = said or f"it exited with code {ran.code}"
        unavailable = self.unavailable or from_error(said if self.error else "", self.status) or self.fallback(said)
        if not unavailable:
            return Ending.CRASHED, f"{self.choice.label} failed: {said}."
        # Work with no known bill must count as an attempt, or it could be bought again without end.
        ending = Ending.CRASHED if self.turns and not (self.cost or self.tokens) else Ending.UNAVAILABLE
        problem, advice = unavailable.value
        return ending, f"{self.choice.label} {problem}: {said}. {advice}"

    def fallback(self, said: str) -> Unavailable | None:
        """What an unexplained failure means. A CLI that gave up before any answer is wrongly set up."""
        return None if self.spent else from_error(said) or Unavailable.SETUP


class _Lines:
    """Cuts a stream into JSON lines, and passes over any line too long to hold."""

    def __init__(self) -> None:
        self._rest = b""
        self._offset = 0

    def feed(self, chunk: bytes) -> list[Node]:
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest if len(rest) <= LONGEST_LINE else b"?"
        return [parse(line) for line in lines if line.startswith(b"{")]

    def follow(self, path: Path) -> list[Node]:
        """What a file has gained since the last call."""
        try:
            with path.open("rb") as file:
                file.seek(self._offset)
                chunk = file.read(8 * LONGEST_LINE)
        except OSError:
            return []
        self._offset += len(chunk)
        return self.feed(chunk)
