"""Whether a confirmed failure may ask for an agent."""

from collections.abc import Collection
from typing import NamedTuple

from gate.checks.options import Check
from gate.evidence.record import IN_CODE, Kind
from gate.incidents.decision import Decision, attempts_spent, held, still_lacks_access
from gate.ledger.records import Backoff, Blame, Cause, Incident, PatchRecord, SkipReason
from gate.tick.repeats import DOUBTFUL_TICKS, SECOND_OPINION
from gate.wording import listed, spoken

BLIND_TICKS = 3  # An environment failure is worth a notice after this many ticks,
PATIENCE = 3600  # and anything else that holds a wake back after this many seconds.
GIT_RECHECK = 60


class Facts(NamedTuple):
    causes: Collection[Cause] = (Cause.TIMER,)
    has_agent: bool = True
    misconfigured: str | None = None
    accepted: bool = True  # Whether the agent takes wakeups of these causes.
    hold: str | None = None
    waiting: PatchRecord | None = None
    is_stashed: bool = False  # That patch was applied, and its owner has stashed it.
    repairing: bool = False  # Another host has a run under way for the check.
    blockers: tuple[str, ...] = ()  # The checks in `after` that are failing.
    operation: str | None = None
    edit: tuple[str, float] | None = None  # The path and the time of the owner's newest uncommitted edit.
    backoff: Backoff | None = None
    blind: int = 0  # Ticks in a row that have failed because of the environment.
    is_certain: bool = False  # The fault has been shown to be the machine's, so its owner is told at once.
    failing_ticks: int = 1  # In a row, this one included.
    to_commit: tuple[str, ...] = ()  # Files that the probe has written, and fails for because they differ from git's.


def decide(check: Check, incident: Incident, facts: Facts, now: float) -> Decision:
    return (
        _not_yet_known(check, incident, facts, now)
        or _for_the_owners_agent(incident, facts)
        or _not_for_a_model(check, incident, facts, now)
        or _with_a_person(check, incident, facts)
        or _not_yet(check, incident, facts, now)
        or Decision(None, f"It calls for {_job(check, incident)}.")
    )


def calls_for_fixers(check: Check, incident: Incident, facts: Facts, now: float) -> bool:
    """`--fix` costs nothing, so it needs no agent, budget or approval. It does leave the owner's work alone."""
    is_held = facts.waiting or facts.repairing or facts.blockers or facts.hold
    is_new = incident.evidence.kind in IN_CODE and incident.fix_tried != incident.tree
    waits = _not_yet_known(check, incident, facts, now) or _owner_at_work(check, incident, facts, now)
    return bool(check.fix and is_new and not is_held and not waits)


def goes_ahead(check: Check, causes: Collection[Cause]) -> bool:
    """Whether the owner wants their unfinished work repaired too."""
    return check.uncommitted == "repair" or any(cause.eager for cause in causes)


def is_settling(check: Check, edit: tuple[str, float] | None, causes: Collection[Cause], now: float) -> bool:
    if not edit or any(cause.eager for cause in causes):
        return False
    _, edited = edit
    return 0 <= now - edited < check.settle


def _not_yet_known(check: Check, incident: Incident, facts: Facts, now: float) -> Decision | None:
    """No one hears of a failure that is, or may yet turn out to be, the owner's own work or a flake."""
    blame = incident.finding.blame
    if facts.waiting or facts.repairing:
        return None
    if blame is Blame.UNFINISHED and not goes_ahead(check, facts.causes):
        reason = f"It is left to you. To repair it anyway, run `gate wake {check.name}`."
        return Decision(SkipReason.UNFINISHED, reason, incident.finding.advice or None)
    if blame is Blame.UNSETTLED:
        moved = Decision(SkipReason.EDITING, "gate looks again in a minute.", again=now + GIT_RECHECK)
        waits = _owner_at_work(check, incident, facts, now) or moved
        return waits if facts.operation else waits._replace(advice=None)
    if blame is Blame.TIME and facts.failing_ticks < DOUBTFUL_TICKS:
        reason = f"This is tick {facts.failing_ticks} of the {DOUBTFUL_TICKS} that confirm it."
        return Decision(SkipReason.UNCONFIRMED, reason, again=now + SECOND_OPINION)
    return None


def _for_the_owners_agent(incident: Incident, facts: Facts) -> Decision | None:
    """A stop hook's tick wakes no agent. Where a later rule gives a more telling reason, that rule answers."""
    has_more = incident.evidence.kind is Kind.ENVIRONMENT or facts.blockers or facts.waiting
    if Cause.STOP_HOOK in facts.causes and not has_more:
        return Decision(SkipReason.STOP_HOOK, "It is left to the agent that you are working with.")
    return None


def _job(check: Check, incident: Incident) -> str:
    if incident.evidence.kind is Kind.SERVICE:
        return "a diagnosis"
    return f"a repair, attempt {incident.runs + 1} of {check.max_runs}"


def _not_for_a_model(check: Check, incident: Incident, facts: Facts, now: float) -> Decision | None:
    name, evidence = check.name, incident.evidence
    if evidence.kind is Kind.ENVIRONMENT:
        lasting = facts.blind >= BLIND_TICKS or (facts.blind > 1 and now - incident.opened >= PATIENCE)
        tell = (lasting or facts.is_certain) and not facts.blockers
        advice = f"The check is blind until this is put right. Then run `gate wake {name}`."
        reason = f"{incident.finding.advice} No model is woken for the environment.".strip()
        return Decision(SkipReason.ENVIRONMENT, reason, advice if tell else None)
    if facts.blockers:
        return Decision(SkipReason.DEPENDENCY, f"No wake while {' and '.join(facts.blockers)} fails.")
    if facts.misconfigured:
        reason = f"No agent can run: {facts.misconfigured}"
        return Decision(SkipReason.MISCONFIGURED, reason, "Correct that, and it goes on.")
    if not facts.has_agent:
        return Decision(SkipReason.NO_AGENT, "This check has no agent.", f"See the output with `gate logs {name}`.")
    if evidence.refused and not (check.context or check.task):
        advice = "Start the service. To have it diagnosed, give the check --context or --task."
        return Decision(SkipReason.NOT_LISTENING, "A refused connection gives a model nothing to read.", advice)
    return None


def _with_a_person(check: Check, incident: Incident, facts: Facts) -> Decision | None:
    name, evidence = check.name, incident.evidence
    if facts.repairing:
        return Decision(SkipReason.BUSY, "Its agent is already running on another host.")
    if facts.waiting and facts.waiting.in_tree and facts.is_stashed:
        return Decision(SkipReason.PATCH_WAITING, f"Patch {facts.waiting.id} repairs it, and is in your stash.")
    if facts.waiting and facts.waiting.in_tree:
        where = "in your checkout" if check.ref else "on another host"
        reason = f"Patch {facts.waiting.id} was applied {where}, and has yet to reach {check.ref or 'this checkout'}."
        return Decision(SkipReason.PATCH_WAITING, reason)
    if facts.waiting:
        return Decision(SkipReason.PATCH_WAITING, f"Patch {facts.waiting.id} is waiting for review.")
    if hold := facts.hold or incident.hold:
        return held(check, hold)
    if lacking := still_lacks_access(check, incident):
        return lacking
    if incident.diagnosed and (evidence.kind is Kind.SERVICE or incident.diagnosed == evidence.fingerprint):
        return Decision(SkipReason.DIAGNOSED, f"It has had its one diagnosis. See `gate why {name}`.")
    if facts.to_commit and not incident.round:
        reason = f"The probe compares {listed(facts.to_commit)} with git, and no patch can commit a file."
        advice = f"Commit what it has written. If that is wrong, `gate resume {name}` wakes the agent."
        return Decision(SkipReason.NEEDS_COMMIT, reason, advice)
    if incident.declined == incident.tree:
        return Decision(SkipReason.DECLINED, f"Its agent has declined to change this code. See `gate why {name}`.")
    if incident.runs >= check.max_runs:
        return attempts_spent(check)
    return None


def _not_yet(check: Check, incident: Incident, facts: Facts, now: float) -> Decision | None:
    name = check.name
    if not facts.accepted:
        advice = f"Look at it yourself with `gate logs {name}`, or change the agent's `wakeups` in agents.yaml."
        return Decision(SkipReason.WAKEUP_TYPE, "Its agent does not accept this type of wakeup.", advice)
    if waits := _owner_at_work(check, incident, facts, now):
        return waits
    if check.ask and not incident.approved:
        reason = f"It waits for your approval before {_job(check, incident)}."
        return Decision(SkipReason.APPROVAL, reason, f"To wake the agent, run `gate approve {name}`.")
    if (backoff := facts.backoff) and backoff.skips > 0 and now < backoff.retry:
        return Decision(SkipReason.UNAVAILABLE, f"Agent unavailable, so launches are backing off. {backoff.cause}")
    return None


def _owner_at_work(check: Check, incident: Incident, facts: Facts, now: float) -> Decision | None:
    has_waited_long = now - incident.opened >= PATIENCE  # Only then is the owner told.
    if facts.operation:
        reason = f"No repair in the middle of a {facts.operation}."
        advice = f"Finish or abort the {facts.operation}, and gate goes on." if has_waited_long else None
        return Decision(SkipReason.GIT_OPERATION, reason, advice, now + GIT_RECHECK)
    if facts.edit and is_settling(check, facts.edit, facts.causes, now):
        path, edited = facts.edit
        reason = f"No repair until you have stopped editing for {spoken(check.settle)}. Your last edit was to {path}."
        advice = f"To go ahead, run `gate wake {check.name}`." if has_waited_long else None
        return Decision(SkipReason.EDITING, reason, advice, edited + check.settle)
    return None
