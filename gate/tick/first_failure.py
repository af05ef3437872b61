"""The cause of a failure in a check that has never passed.

The rules have read the failure as the code's. These experiments can clear the code, or name the commit at fault.
Where they show nothing, the rules stand. That old commits fail too shows nothing: a defect can be of any age.
"""

import os
import re
from pathlib import Path

from gate.evidence.record import IN_CODE, Evidence
from gate.ledger.records import Blame, Finding
from gate.probe.run import ProbeResult
from gate.system.git import ask, ask_names
from gate.tick import findings
from gate.tick.bisect import culprit_since
from gate.tick.builds import Builds
from gate.tick.experiments import Comparison, Experiments
from gate.tick.findings import BY_RULES
from gate.tick.needs import Difference
from gate.wording import DAY

OLD_AFTER_COMMITS, OLD_AFTER_SECONDS = 10, 7 * DAY  # How far back gate looks for a commit that passes.


def without_a_pass(copy: Experiments, failure: Evidence, *, is_overruled: bool) -> Finding:
    """`is_overruled` says that the owner has asked for a repair, whatever these experiments have shown."""
    if failure.kind not in IN_CODE or not (copy.finished and (head := copy.finished.commit)):
        return BY_RULES
    if unfinished := findings.unfinished_if_the_commit_passes(copy):
        return unfinished
    if is_overruled:
        return BY_RULES
    check, old = copy.loaded.check, _old_commit(copy.top, head)
    ignored = ask_names(copy.top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    builds = Builds(copy, ignored)
    is_worth_a_copy = check.workspace == "copy" and (old or check.setup or builds.suspects)
    if not (is_worth_a_copy and (now := copy.run(copy.tree, "this code"))):
        return BY_RULES
    if not now.result.evidence:
        return _passes_in_a_copy(copy, failure, now.result) if old or check.setup else BY_RULES
    if not copy.shows(failure, now.result):
        return BY_RULES
    copy.keep_for_the_repair()
    stale = builds.run_in_place_of_sources(now.result)
    return stale or (_from_history(copy, failure, now.result, head, old) if old else BY_RULES)


def _passes_in_a_copy(copy: Experiments, failure: Evidence, result: ProbeResult) -> Finding:
    setup = copy.loaded.check.setup
    said = f"{findings.passes_in_a_copy(copy.loaded.check)} So the cause is outside the code."
    found = Finding(Blame.MACHINE, said, f"Run `{setup}`." if setup else "")
    return findings.skipped_in_a_copy(copy, failure, result) or found


def _from_history(copy: Experiments, failure: Evidence, now: ProbeResult, head: str, old: str) -> Finding:
    """The commit before this one is tried first, as it usually passes and then leaves nothing to bisect."""
    for commit in (ask(copy.top, "rev-parse", f"{head}~") or old, old):
        if not (then := copy.run_commit(commit)):
            return BY_RULES
        compared = Comparison(then.result, now)
        if not then.result.evidence:
            return _since_a_commit_that_passes(copy, failure, compared, commit)
        if not compared.share_a_failure:
            return BY_RULES
    if not _is_all_in_a_tool(copy, failure):
        return BY_RULES
    said = f"The failure is all in an installed tool, and commit {old[:7]}, over a week older, has it too in a copy."
    return Finding(Blame.MACHINE, said, f"If the code is at fault, `gate wake {copy.loaded.name}` has it repaired.")


def _since_a_commit_that_passes(copy: Experiments, failure: Evidence, compared: Comparison, passing: str) -> Finding:
    said = f"In a copy, this code fails and commit {passing[:7]} passes."
    if not (culprit := culprit_since(copy, compared, [passing])):
        return Finding(Blame.CODE, said)
    before = ask(copy.top, "rev-parse", f"{culprit.commit}~") or passing
    change = Difference(copy, copy.at_commit(before), copy.at_commit(culprit.commit))
    needs = change.unmet_pin(failure.excerpt) or change.missing_variable(failure.excerpt)
    return needs or Finding(Blame.CODE, f"{said} {culprit.in_words}", culprit=culprit)


def _is_all_in_a_tool(copy: Experiments, failure: Evidence) -> bool:
    """Whether the output names installed code and none of the project's."""
    own, installed = re.subn(r"\S*(?:node_modules/|site-packages/|node:internal/)\S*", "", failure.excerpt)
    names = {os.path.basename(path) for path in copy.tree.listing(copy.top)}
    return bool(installed) and names.isdisjoint(re.findall(r"[\w.-]*\w", own))


def _old_commit(top: Path, head: str) -> str | None:
    """The newest commit that is far enough behind `head`, both in commits and in time."""
    made = ask(top, "log", "-1", "--no-show-signature", "--format=%ct", head, "--")
    before = f"--min-age={int(made or 0) - OLD_AFTER_SECONDS}"
    return ask(top, "rev-list", "-1", "--first-parent", before, f"{head}~{OLD_AFTER_COMMITS}", "--") or None
