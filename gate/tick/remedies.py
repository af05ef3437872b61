"""Fixed shell responses, tried before any model. They have their own limit, so a crash loop reaches a person."""

import re
import time
from typing import NamedTuple

from gate.checks.options import Remedy, shell
from gate.incidents import notices
from gate.ledger import checks, outbox, troubles
from gate.ledger.troubles import Topic
from gate.probe.run import ProbeResult
from gate.system import process
from gate.tick import stall
from gate.tick.runs import Runs
from gate.wording import DAY, counted, moment, one_line, spoken

SHORTEST_LIMIT = 600  # A probe's short --timeout must not end a restart half way.
ERROR_LINES = 3


class Tried(NamedTuple):
    reason: str = ""
    worked: bool = False
    spent: bool = False  # The limit kept them from running.


def _applies(remedy: Remedy, result: ProbeResult) -> bool:
    of_kind = not remedy.kind or (result.evidence is not None and result.evidence.kind in remedy.kind)
    return of_kind and (not remedy.match or bool(re.search(remedy.match, result.output, re.MULTILINE)))


def try_remedies(runs: Runs) -> Tried:
    db, check, now = runs.context.db, runs.loaded.check, time.time()
    if not (remedies := [remedy for remedy in check.remedy if _applies(remedy, runs.results[-1])]):
        return Tried()
    if runs.blockers:
        return Tried(f"No remedy while {' and '.join(runs.blockers)} fails.")
    recent = tuple(moment for moment in checks.get(db, check.name).history.remedies if abs(now - moment) < DAY)
    if len(recent) >= check.max_remedies:
        limit = f"Its remedies have reached their limit of {check.max_remedies} in 24 hours."
        last = troubles.by_check(db, Topic.REMEDY).get(check.name)
        return Tried(f"{limit} {last.detail}" if last else limit, spent=True)
    checks.note_remedies(db, check.name, (*recent, now))  # Counted before they run, like an agent's attempt.
    troubles.clear(db, check.name, Topic.REMEDY)
    tried: list[str] = []
    for remedy in remedies:
        tried.append(_run(runs, remedy))
        runs.again(check.remedy_wait if remedy.wait is None else remedy.wait)
        if runs.passed:
            reason = f"It passed after the remedy {', then '.join(tried)}."
            _mention(runs, reason, used=len(recent) + 1)
            return Tried(reason, worked=True)
    reason = f"It still failed after the remedy {', then '.join(tried)}."
    troubles.note(db, check.name, Topic.REMEDY, reason, time.time())
    return Tried(reason)


def _run(runs: Runs, remedy: Remedy) -> str:
    """Runs the remedy, and returns the words that name it, with its error if it failed."""
    loaded = runs.loaded
    shown = loaded.redact(remedy.run)
    limit = loaded.check.timeout and max(loaded.check.timeout, SHORTEST_LIMIT)
    loaded.progress(f"trying the remedy {shown}")
    cancel = stall.token_for_remedy(runs.context, shown)
    ran = process.run(
        shell(remedy.run), cwd=loaded.owners.folder, env=loaded.env, timeout=limit, cancel=cancel, linger=True
    )
    if not (ran.code or ran.timed_out):
        return f"`{shown}`"
    how = f"ended after {spoken(limit)}" if ran.timed_out else f"exit {ran.code}"
    error = one_line(" ".join(loaded.redact(ran.output).strip().splitlines()[-ERROR_LINES:]))
    return f"`{shown}` ({how}: {error})" if error else f"`{shown}` ({how})"


def _mention(runs: Runs, reason: str, *, used: int) -> None:
    """Tells a person that a remedy worked, once a day at most. The end of an incident has a notice of its own."""
    db, check, now = runs.context.db, runs.loaded.check, time.time()
    last = outbox.latest(db, check.name, topic="remedied")
    if runs.context.incident or (last and abs(now - last.created) < DAY):
        return
    failure, left = runs.seen[0], check.max_remedies - used
    title, gist = "was put right by a remedy", notices.gist_of(failure)
    what = f"It failed at {moment(now)}. {failure.reason} {reason}"
    advice = f"There is nothing to do. Remedies may be used {counted(left, 'more time')} in 24 hours."
    outbox.post(db, notices.about_check(check.name, "remedied", title, what, advice, again=now, gist=gist), now)
