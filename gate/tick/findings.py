"""The findings that are the same whether or not a check has passed before."""

from gate.checks.options import Check
from gate.evidence.record import Evidence
from gate.ledger.records import Blame, Finding
from gate.probe.run import ProbeResult
from gate.tick.experiments import Experiments
from gate.workspace.revision import Tree

BY_RULES = Finding(Blame.RULES)


def unfinished_if_the_commit_passes(copy: Experiments) -> Finding | None:
    """For when there is no pass to compare with: only the owner's finished work can show that the rest is at fault."""
    if not copy.finished or copy.finished.id == copy.tree.id:
        return None
    then = copy.run(copy.finished, "your finished work")
    now = copy.run(copy.tree, "this code") if then and not then.result.evidence else None
    return unfinished_work(copy, "passes in a copy") if now and now.result.evidence else None


def unfinished_work(copy: Experiments, commit_fares: str) -> Finding:
    assert copy.finished
    copy.keep_for_the_repair()
    work = "uncommitted edits" if copy.finished.commit == copy.tree.commit else "work in progress"
    return Finding(Blame.UNFINISHED, f"It comes from your {work}: commit {short(copy.finished)} {commit_fares}.")


def skipped_in_a_copy(copy: Experiments, failure: Evidence, passed: ProbeResult) -> Finding | None:
    """A copy also passes if it skips the failing test, for want of a secret or a service."""
    if "skip" in passed.output.lower() and (lack := copy.what_the_copy_lacks(failure, passed)):
        advice = f"Add that with `gate set {copy.loaded.name}`."
        return Finding(Blame.MACHINE, f"A copy skips what fails. {lack}", advice)
    return None


def passes_in_a_copy(check: Check) -> str:
    how = f"after `{check.setup}`, " if check.setup else ""
    apart = "" if check.network else ", no network, its own ports"
    return f"The same code passes in a copy, {how}with fresh caches{apart}, no secrets and an empty home."


def short(tree: Tree) -> str:
    return (tree.commit or "")[:7]
