"""The words and rows that the ledger keeps. Every text in them is redacted."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from gate.evidence.record import Evidence, Kind

FIXER = "fix:"  # With the check's name, this stands in for the agent of a run that `--fix` made.


class Cause(StrEnum):
    """What called for a tick. When several did, the first of these names it."""

    STOP_HOOK = "stop-hook"  # The agent that the owner is working with wants to stop.
    APPROVAL = "approval"
    PERSON = "person"
    EVENT = "event"
    NOW = "now"  # A timer that does not wait for edits to settle.
    TIMER = "timer"

    @property
    def eager(self) -> bool:
        """Whether the tick goes ahead without waiting for the owner's edits to settle."""
        return self in (Cause.PERSON, Cause.NOW, Cause.APPROVAL, Cause.STOP_HOOK)

    @property
    def trigger(self) -> str:
        """The cause as users see it. NOW and STOP_HOOK are internal kinds of timer and event."""
        return {Cause.NOW: "timer", Cause.STOP_HOOK: "event"}.get(self, self.value)


class Outcome(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    REMEDIED = "remedied"
    FAILING = "failing"
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"

    @property
    def healthy(self) -> bool:
        return self in (Outcome.PASSED, Outcome.FLAKY, Outcome.REMEDIED)


class Status(StrEnum):
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"


class PatchState(StrEnum):
    VERIFIED = "verified"
    SUSPECT = "suspect"
    FAILED = "failed"
    STALE = "stale"
    APPLIED = "applied"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    UNDONE = "undone"

    @property
    def in_words(self) -> str:
        """What follows `Patch 3` in a sentence."""
        return "has failed" if self is PatchState.FAILED else f"is {self}"

    @property
    def passes(self) -> bool:
        """The probe passed with the patch, which no one has yet applied or turned down."""
        return self in (PatchState.VERIFIED, PatchState.SUSPECT)


class Opinion(StrEnum):
    SOUND = "sound"
    DOUBTFUL = "doubtful"
    UNAVAILABLE = "unavailable"  # A reviewer was wanted, and gave no answer.


class Review(NamedTuple):
    """A second opinion on a patch."""

    verdict: Opinion
    reason: str

    @property
    def sentence(self) -> str:
        """The reviewer's words are quoted, so that they cannot pass for gate's."""
        if self.verdict is Opinion.UNAVAILABLE:
            return f"It was not reviewed. {self.reason}"
        found = f"The reviewer found it {self.verdict}"
        return f'{found}: "{self.reason}"' if self.reason else f"{found}."


class SkipReason(StrEnum):
    """Why a tick probed nothing, or why a failure woke no agent."""

    LOCKED = "locked"
    OFF = "switched-off"
    UNTRUSTED = "untrusted"
    UNCHANGED = "unchanged"

    FLAKY = "flaky"
    REMEDIED = "remedied"
    UNCONFIRMED = "unconfirmed"
    ENVIRONMENT = "environment"
    UNFINISHED = "unfinished-work"
    NOT_LISTENING = "not-listening"
    NO_AGENT = "no-agent"
    STOP_HOOK = "stop-hook"

    PATCH_WAITING = "patch-waiting"
    HELD = "held"
    DEPENDENCY = "dependency"
    ATTEMPTS = "attempts-spent"
    DIAGNOSED = "diagnosed"
    DECLINED = "declined"
    SHARED = "shared-run"
    NEEDS_COMMIT = "needs-commit"
    MISCONFIGURED = "misconfigured"
    WAKEUP_TYPE = "wakeup-type"
    GIT_OPERATION = "git-operation"
    EDITING = "editing"
    APPROVAL = "awaiting-approval"
    UNAVAILABLE = "agent-unavailable"

    AGENT_OFF = "agent-off"
    HOURS = "outside-hours"
    DAILY_BUDGET = "daily-budget"
    BUSY = "agent-busy"


class Revision(NamedTuple):
    """The code that a tick saw."""

    commit: str | None  # None without git.
    branch: str | None
    dirty: bool
    tree: str  # The same for the same files, committed or not.

    @property
    def brief(self) -> str:
        """For a column of a table. A star marks uncommitted edits."""
        star = "*" if self.dirty else ""
        return f"{(self.branch or '')[:20]}@{self.commit[:7]}{star}" if self.commit else "-"

    def __str__(self) -> str:
        """Empty without git."""
        edits = ", with uncommitted edits" if self.dirty else ""
        return f"{self.branch or 'no branch'} at {self.commit[:7]}{edits}" if self.commit else ""


class Culprit(NamedTuple):
    """The commit that brought a failure in."""

    commit: str
    subject: str

    @property
    def in_words(self) -> str:
        return f'It began with {self.commit[:7]}, "{self.subject}".'


class Blame(StrEnum):
    CODE = "code"
    TIME = "time"  # Neither the code nor the machine has changed: a date has passed, or data has.
    UNFINISHED = "unfinished"  # The owner's uncommitted edits, work in progress, or visit to an old commit.
    MACHINE = "machine"
    UNSETTLED = "unsettled"  # The owner is at work, so it is too soon to say.
    RULES = "rules"  # No experiment could say, so the failure's text decides.


class Finding(NamedTuple):
    """What experiments have shown of a confirmed failure."""

    blame: Blame = Blame.RULES
    reason: str = ""
    advice: str = ""
    culprit: Culprit | None = None
    key: str = ""  # A digest of the code, the machine, the options and the failure that it holds for.
    when: float = 0

    @property
    def in_tree(self) -> bool:
        """Whether the tree has been shown to be at fault, its uncommitted edits included."""
        return self.blame in (Blame.CODE, Blame.TIME, Blame.UNFINISHED)


class ProbeHistory(NamedTuple):
    """What earlier ticks saw, by which the next tells a flake from a failure."""

    subject: str = ""  # What the check is about, as `gate.probe.subject.note_of` gives it.
    failed_on: str = ""  # The host, code and machine of the last tick, if it failed.
    failing_since: float | None = None
    passed_without: tuple[str, ...] = ()  # Secrets that the last pass did not need.
    doubts: int = 0  # Ticks in a row that failed throughout, yet could be a flake.
    doubted: tuple[str, ...] = ()  # The failures of those ticks.
    blind: int = 0  # Ticks in a row lost to the environment.
    flaky: Mapping[str, float] = MappingProxyType({})  # Failures that came and went, and when they last did.
    blips: tuple[float, ...] = ()  # When a service or the environment failed and came straight back.
    flaky_told: float | None = None  # When a person was last told of flakes.
    remedies: tuple[float, ...] = ()  # When remedies ran.


class CheckState(NamedTuple):
    """A check as the ledger knows it. Its definition stays on the host that runs it."""

    name: str
    folder: str
    command: str
    schedule: str | None  # None for a check that only `once` and `run` tick.
    period: float | None
    due: float | None
    since: float
    ends: float | None
    off: str | None  # "stopped" or "ended".
    hold: str | None  # Why wakes wait for `resume`.
    probed: int  # Ticks since it was started or resumed.
    streak: int  # Healthy ticks in a row, or failing ones as a negative number.
    history: ProbeHistory


class Heartbeat(NamedTuple):
    """One run of an agent or of `--fix`, or the record that one was refused."""

    id: int
    check: str
    incident: int
    agent: str
    cause: Cause
    started: float
    finished: float | None
    status: Status
    reason: str
    summary: str | None = None
    findings: str | None = None
    cost: float | None = None
    tokens: int | None = None
    host: str = ""
    patch: int | None = None
    patch_state: PatchState | None = None
    review: Review | None = None  # Of its patch.
    reverts: Culprit | None = None
    counted: bool = False  # Whether it called a model, and so used up an attempt.

    @property
    def is_by_fixer(self) -> bool:
        return self.agent.startswith(FIXER)


class Tick(NamedTuple):
    id: int
    check: str
    cause: Cause
    due: float | None
    started: float
    finished: float | None = None
    outcome: Outcome = Outcome.INTERRUPTED
    reason: str = "gate was killed, or the machine stopped, before this tick finished."
    kind: Kind | None = None
    fingerprint: str | None = None
    rule: str | None = None
    line: str | None = None
    probes: int = 0
    asleep: SkipReason | None = None
    incident: int | None = None
    host: str = ""
    revision: Revision | None = None
    culprit: Culprit | None = None
    heartbeat: Heartbeat | None = None


class Incident(NamedTuple):
    """One unbroken spell of failure, however the failure changes."""

    id: int
    check: str
    opened: float
    evidence: Evidence
    runs: int = 0
    round: int = 0  # Each `resume` starts a round, with a fresh attempt budget.
    diagnosed: str | None = None  # The fingerprint that a diagnosis was made for.
    approved: bool = False  # A person has allowed its next wake.
    sent_back: bool = False  # A person has rejected its last patch with a note.
    asleep: SkipReason | None = None  # Why its last failing tick woke no agent.
    queued: int | None = None  # The tick that asks for an agent. A claim uses it up.
    agent: str | None = None
    priority: int = 0
    routine: bool = False
    hold: str | None = None  # Why its wakes wait for `resume`.
    declined: str | None = None  # The tree for which an agent said that there is no honest fix.
    fix_tried: str | None = None  # The tree on which --fix was last tried.
    lacking: str | None = None  # What its probe needs and a copy denies it.
    lacking_under: str | None = None  # A digest of the failure and the options with which that was found.
    revision: Revision | None = None  # At its last failing tick.
    finding: Finding = Finding()
    closed: float | None = None
    parked: str | None = None  # While it waits for its branch to come back: the stash that holds its edits, or "".

    @property
    def culprit(self) -> Culprit | None:
        return self.finding.culprit

    @property
    def tree(self) -> str:
        """Code that has no revision counts as never changing."""
        return self.revision.tree if self.revision else "unknown"


class PatchRecord(NamedTuple):
    """A patch, less its body."""

    id: int
    check: str
    incident: int
    state: PatchState
    in_tree: bool  # Whether gate or an in-place agent has written it to the checkout.
    reason: str
    note: str | None
    files: tuple[str, ...]
    failures: tuple[str, ...]
    summary: str | None
    host: str = ""  # Where it was made.
    review: Review | None = None
    reverts: Culprit | None = None  # The commit whose whole change to the source it takes back.
    made: float = 0
    doubt: str | None = None  # Why it was suspect, if it has since moved on without being verified.
    branch: str | None = None  # Where `apply --branch` or `--pr` has committed it.
    pull_request: str | None = None  # Its URL, or `for BRANCH` if gh gave none.

    @property
    def place(self) -> str | None:
        """A sentence on where the patch has been published, if it has."""
        if self.pull_request:
            return f"It is in the pull request {self.pull_request}."
        return self.branch and f"It is on the branch {self.branch}."

    @property
    def account(self) -> str:
        """The sentences that every view shows: where the patch is, why it has its state, and its review."""
        reverts = self.reverts and f'It takes back commit {self.reverts.commit[:7]}, "{self.reverts.subject}".'
        review = self.review.sentence if self.review else "It was not reviewed."
        return " ".join(filter(None, (self.place, self.reason, reverts, None if review in self.reason else review)))

    @property
    def suspicion(self) -> str | None:
        return self.reason if self.state is PatchState.SUSPECT else self.doubt


class Attempt(NamedTuple):
    """One counted agent run, as the next run and the person are told of it."""

    summary: str
    outcome: str
    files: tuple[str, ...]
    note: str | None
    went_stale: bool = False  # The code moved on under its patch, which may well have been right.


class Spent(NamedTuple):
    runs: int = 0
    unpriced: int = 0  # Runs whose cost is unknown.
    cost: float = 0
    set_aside: float = 0  # For the run under way, and for runs that ended before they reported their cost.


class Backoff(NamedTuple):
    """How launches are held back while an agent is unavailable."""

    since: float
    failures: int
    skips: int  # Ticks still to pass over before the next launch.
    retry: float  # When to launch anyway.
    cause: str


class Notice(NamedTuple):
    check: str
    subject: str  # A notice with the same subject is never sent again.
    topic: str
    incident: int | None
    title: str
    body: str
