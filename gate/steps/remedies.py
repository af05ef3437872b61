"""Fixed shell responses, tried before any model. They have their own limit, so a crash loop reaches a person."""

import re
import time
from typing import NamedTuple

from gate.checks.options import Remedy, shell
from gate.ledger import checks
from gate.ledger.database import Database
from gate.probe import Look
from gate.steps.runs import Runs
from gate.system import process

DAY = 86400


class Tried(NamedTuple):
    reason: str = ""
    worked: bool = False
    spent: bool = False  # The limit kept them from running.


def applies(remedy: Remedy, look: Look) -> bool:
    of_kind = not remedy.kind or (look.evidence is not None and look.evidence.kind in remedy.kind)
    return of_kind and (not remedy.match or bool(re.search(remedy.match, look.output, re.MULTILINE)))


def try_remedies(db: Database, runs: Runs) -> Tried:
    watch, check, now = runs.watch, runs.watch.check, time.time()
    if not (remedies := [remedy for remedy in check.remedy if applies(remedy, runs.looks[-1])]):
        return Tried()
    recent = tuple(moment for moment in runs.memory.remedies if now - moment < DAY)
    if len(recent) >= check.max_remedies:
        return Tried(f"Its remedies have reached their limit of {check.max_remedies} in 24 hours.", spent=True)
    runs.memory = runs.memory._replace(remedies=(*recent, now))
    checks.remember(db, check.name, runs.memory)  # Counted before they run, like an agent's attempt.
    tried = []
    for remedy in remedies:
        shown = watch.redact(remedy.run)
        watch.progress(f"trying the remedy {shown}")
        ran = process.run(
            shell(remedy.run), cwd=check.cwd, env=watch.env, timeout=check.timeout, leash=runs.leash, linger=True
        )
        runs.again(check.remedy_wait if remedy.wait is None else remedy.wait)
        if runs.passed:
            return Tried(f"It passed after the remedy `{shown}`.", worked=True)
        tried.append(f"`{shown}`" + (" (timed out)" if ran.timed_out else f" (exit {ran.code})" if ran.code else ""))
    return Tried(f"It still failed after the remedy {', then '.join(tried)}.")
