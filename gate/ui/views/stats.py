"""What gate has done since its first tick, or since a given time. These are counts: nothing here is an estimate."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gate.incidents.patch_state import MERGED
from gate.ledger import counts, incidents, patches, retention
from gate.ledger.database import Database
from gate.ledger.records import Incident, Outcome, PatchRecord, PatchState, SkipReason
from gate.ui.views import glance, shapes
from gate.ui.views.status import Report, reports
from gate.ui.views.words import Lines, Sections, when
from gate.wording import counted, listed, spoken

MOST_SHOWN = 20
WHY_ASLEEP = {
    SkipReason.LOCKED: "the check's lock was held",
    SkipReason.OFF: "the check was switched off",
    SkipReason.UNTRUSTED: "the check's file had changed",
    SkipReason.UNCHANGED: "the checkout had not changed",
    SkipReason.FLAKY: "it passed when run again",
    SkipReason.REMEDIED: "a remedy put it right",
    SkipReason.UNCONFIRMED: "the failure was not confirmed",
    SkipReason.ENVIRONMENT: "the environment was at fault",
    SkipReason.UNFINISHED: "it came from your own unfinished work",
    SkipReason.NOT_LISTENING: "a refused connection left nothing to read",
    SkipReason.NO_AGENT: "the check has no agent",
    SkipReason.STOP_HOOK: "it was left to the agent that you were working with",
    SkipReason.PATCH_WAITING: "a patch was waiting for review",
    SkipReason.HELD: "wakes were on hold",
    SkipReason.DEPENDENCY: "a check that it depends on was failing",
    SkipReason.ATTEMPTS: "the incident's agent runs were used up",
    SkipReason.DIAGNOSED: "it had been diagnosed already",
    SkipReason.DECLINED: "the agent had found no honest fix for this code",
    SkipReason.SHARED: "it shared another check's run",
    SkipReason.NEEDS_COMMIT: "generated files only needed committing",
    SkipReason.MISCONFIGURED: "the agent was not set up right",
    SkipReason.WAKEUP_TYPE: "the agent does not take that type of wakeup",
    SkipReason.GIT_OPERATION: "a merge, rebase or the like was under way",
    SkipReason.EDITING: "you were still editing",
    SkipReason.APPROVAL: "it waited for your approval",
    SkipReason.UNAVAILABLE: "the agent was unavailable",
    SkipReason.AGENT_OFF: "the agent was switched off",
    SkipReason.HOURS: "it was outside the agent's hours",
    SkipReason.DAILY_BUDGET: "the day's budget was used up",
    SkipReason.BUSY: "the agent was busy, so it was queued",
}


class Stats(NamedTuple):
    check: str | None  # None for all checks, removed ones included.
    outcomes: dict[str, int]
    asleep: dict[str, int]
    patches: dict[str, int]  # How often a patch has entered each state.
    wakes: int
    diagnoses: int
    reported: float  # Dollars, over the runs that said what they cost.
    unpriced: int  # The runs that did not.
    tokens: int

    def as_json(self) -> shapes.Json:
        return {
            "check": self.check,
            "ticks": sum(self.outcomes.values()),
            "outcomes": self.outcomes,
            "wakes": self.wakes,
            "kept_asleep": sum(self.asleep.values()),
            "asleep": self.asleep,
            "repairs_verified": self.patches.get(PatchState.VERIFIED, 0),
            "patches": self.patches,
            "diagnoses": self.diagnoses,
            "cost": None if self.unpriced else self.reported,
            "reported_cost": self.reported,
            "runs_of_unknown_cost": self.unpriced,
            "tokens": self.tokens,
        }

    def groups(self) -> list[tuple[str, int, list[tuple[str, int]]]]:
        """Each title with its count, and the counts that are shown under it."""
        results = [(f"{'patch' if count == 1 else 'patches'} {state}", count) for state, count in self.patches.items()]
        if self.diagnoses:
            results.append(("diagnosis" if self.diagnoses == 1 else "diagnoses", self.diagnoses))
        reasons = [(WHY_ASLEEP.get(SkipReason(why), why), count) for why, count in self.asleep.items()]
        return [
            ("Ticks", sum(self.outcomes.values()), list(self.outcomes.items())),
            ("Kept asleep", sum(self.asleep.values()), sorted(reasons, key=lambda pair: -pair[1])),
            ("Wakes", self.wakes, results),
        ]

    @property
    def spent(self) -> str:
        tokens = f" ({self.tokens:,} tokens reported)" if self.tokens else ""
        silent = counted(self.unpriced, "run")
        if not self.unpriced:
            return f"${self.reported:,.2f}{tokens}"
        if self.unpriced == self.wakes:
            return f"unknown: {silent} reported no cost{tokens}"
        return f"${self.reported:,.2f}, and {silent} of unknown cost{tokens}"


class Period(NamedTuple):
    """The answer to "what happened overnight?": what broke, what was repaired, and what waits."""

    since: float
    broke: list[Incident]
    repaired: list[PatchRecord]
    waiting: list[Report]
    pruned: list[str]  # The checks whose ticks are no longer all kept for this time.

    def as_json(self) -> shapes.Json:
        return {
            "since": shapes.moment(self.since),
            "broke": [
                {
                    "check": incident.check,
                    "incident": incident.id,
                    "opened": shapes.moment(incident.opened),
                    "closed": shapes.moment(incident.closed),
                    "set_aside": incident.parked is not None,
                    "reason": incident.evidence.reason,
                    "culprit": incident.culprit and incident.culprit._asdict(),
                }
                for incident in self.broke
            ],
            "repaired": [shapes.patch(each) for each in self.repaired],
            "waiting": [{"check": each.name, "state": each.state, "note": each.note} for each in self.waiting],
            "counted_in_part": self.pruned,
        }

    def sections(self) -> Sections:
        """Each title, with a paragraph for each check that it concerns."""
        everything = {
            "broke": [(each.check, _breakage(each)) for each in self.broke],
            "was repaired": [(each.check, _repair(each)) for each in self.repaired],
            "waits for you": [(each.name, each.note or f"It is {each.state}.") for each in self.waiting],
        }
        return [
            (f"What {what}" if lines else f"Nothing {what}.", _shortened(lines)) for what, lines in everything.items()
        ]


def stats(db: Database, name: str | None, since: float | None = None) -> Stats:
    totals = counts.totals(db, name) if since is None else counts.totals_since(db, name, since)
    return Stats(
        name,
        _with_prefix(totals, "tick", Outcome),
        _with_prefix(totals, "asleep", SkipReason),
        _with_prefix(totals, "patch", PatchState),
        wakes=int(totals.get("wakes", 0)),
        diagnoses=int(totals.get("diagnoses", 0)),
        reported=round(totals.get("cost", 0.0), 6),
        unpriced=int(totals.get("unpriced", 0)),
        tokens=int(totals.get("tokens", 0)),
    )


def period(db: Database, name: str | None, start: float, now: float) -> Period:
    broke = incidents.open_since(db, name, start)
    numbers = {each.id for each in broke}
    repaired = [
        patch
        for check in dict.fromkeys(each.check for each in broke)
        for patch in reversed(patches.of_check(db, check))
        if patch.incident in numbers and (patch.state.passes or patch.state is PatchState.APPLIED or _is_merged(patch))
    ]
    waiting = sorted((each for each in reports(db, now, name) if each.state.exit_code), key=glance.urgency)
    return Period(start, broke, repaired, waiting, retention.pruned_since(db, name, start))


def _breakage(incident: Incident) -> str:
    end = "still open"
    if incident.closed:
        end = "set aside" if incident.parked is not None else f"over after {spoken(incident.closed - incident.opened)}"
    cause = incident.culprit.in_words if incident.culprit else incident.finding.reason
    return f"At {when(incident.opened)}, {end}. {incident.evidence.reason} {cause}".strip()


def _is_merged(patch: PatchRecord) -> bool:
    return patch.reason == MERGED


def _repair(patch: PatchRecord) -> str:
    fate = "was merged" if _is_merged(patch) else patch.state.in_words
    said = (patch.summary or "").strip().partition("\n")[0][:200]
    return f"Patch {patch.id} to {listed(patch.files, 5)} {fate}. {said}"


def _shortened(lines: Lines) -> Lines:
    more = len(lines) - MOST_SHOWN
    return [*lines[:MOST_SHOWN], ("", f"And {more} more, which --json lists.")] if more > 0 else lines


def _with_prefix(totals: Mapping[str, float], prefix: str, words: Iterable[str]) -> dict[str, int]:
    return {str(word): int(count) for word in words if (count := totals.get(f"{prefix}:{word}"))}
