"""Gathers what a repair is told: the evidence, its context, and the attempts before it."""

from gate.checks.options import shell
from gate.evidence.excerpt import excerpt_of
from gate.evidence.record import Kind
from gate.ledger import checks, heartbeats
from gate.ledger.database import Database
from gate.ledger.records import Incident
from gate.policy.repeats import DOUBTFUL_RUNS
from gate.repair.job import Earlier, Job
from gate.system import process
from gate.system.process import Leash
from gate.watch import Watch

CONTEXT_BYTES, CONTEXT_TIMEOUT = 2400, 60


def job_for(db: Database, watch: Watch, incident: Incident, leash: Leash) -> Job:
    evidence, attempts = incident.evidence, heartbeats.attempts(db, incident)
    flaky = checks.get(db, watch.name).memory.flaky.keys() & evidence.failures
    return Job(
        check=watch.check,
        env=watch.env,
        redact=watch.redact,
        evidence=evidence,
        home=watch.home,
        leash=leash,
        diagnose=evidence.kind is Kind.SERVICE,
        earlier=tuple(Earlier(each.summary, each.files, each.outcome, each.note) for each in attempts),
        passes=DOUBTFUL_RUNS if flaky else 1,  # A flake looks like a fix.
    )


def context_for(watch: Watch, leash: Leash) -> str:
    """The redacted output of the check's --context commands, which share one allowance."""
    check, parts = watch.check, []
    for line in check.context:
        ran = process.run(shell(line), cwd=check.cwd, env=watch.env, timeout=CONTEXT_TIMEOUT, leash=leash)
        output = excerpt_of(watch.redact(ran.output), CONTEXT_BYTES // len(check.context))
        parts.append(f"$ {watch.redact(line)}\n{output}")
    return "\n".join(parts)
