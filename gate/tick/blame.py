"""When a tick asks for the cause of a failure by experiment, and when an earlier answer or the rules will do."""

import json
import time
from dataclasses import replace

from gate.evidence.record import IN_CODE, Evidence, Kind
from gate.ledger.records import Blame, Cause, Culprit, Finding
from gate.probe.subject import Subject, subject_of
from gate.repair.clean_tree import uncommitted_output
from gate.system.digest import digest_of
from gate.system.git import GitFailed
from gate.tick.cause import Inquiry, lost_read_permission, may_be_the_date
from gate.tick.decide import PATIENCE, goes_ahead, is_settling
from gate.tick.experiments import CheckoutChanged, Experiments
from gate.tick.findings import BY_RULES
from gate.tick.first_failure import without_a_pass
from gate.tick.machine_changes import MachineChanges
from gate.tick.runs import Runs
from gate.workspace.revision import Tree

# Failures whose cause gate has seen for itself, and has not read from their text.
_OBSERVED = ("missing-secret", "no-folder", "slept", "watch-mode")


class CauseFinder:
    """For one tick. It works nothing out twice for the same failure of the same code on the same machine."""

    def __init__(self, runs: Runs) -> None:
        self.runs, self.loaded, self.wake_causes = runs, runs.loaded, runs.context.causes
        self._failing_since = runs.history.failing_since or runs.started
        self._machine_changes: dict[str, MachineChanges] = {}
        self._findings: dict[str, Finding] = {}
        self._failed_in_a_copy: list[tuple[str, ...]] = []  # The failures of each tree that failed there.

    def confirms_in_a_copy(self) -> bool:
        """Whether experiments, made after the first run, have shown the failure twice more and blamed the code.

        A flake must fail three times to get as far as an agent: twice in the checkout, and once in a copy. Beside
        uncommitted edits a copy runs the commit as well, and that run can stand in for the second in the checkout.
        """
        runs, tree, failure = self.runs, self.runs.tree, self.runs.seen[-1]
        check, is_new = self.loaded.check, runs.trees and tree and not runs.trees.passes.of(tree)
        is_ordinary = check.confirm == 2 and not check.remedy and not runs.context.incident and runs.steady
        if not (is_new and tree and tree.commit and tree.edits and is_ordinary) or failure.overlaps(runs.history.flaky):
            return False
        blames_code = self.finding_for(failure).blame is Blame.CODE
        return blames_code and sum(map(failure.overlaps, self._failed_in_a_copy)) > 1

    def is_unprovoked(self) -> bool:
        """Whether this code has passed, and nothing that gate can see accounts for its failing now."""
        failure, trees, tree = self.runs.seen[-1], self.runs.trees, self.runs.tree
        if not (trees and tree and trees.passes.of(tree)) or failure.kind not in IN_CODE or self.loaded.check.task:
            return False
        machine = self._changes_since_the_pass(tree, failure)
        return not self._is_about_the_tree(failure) or bool(machine and may_be_the_date(failure, machine))

    def finding_for(self, failure: Evidence) -> Finding:
        runs, tree, now = self.runs, self.runs.tree, time.time()
        check, checkout = self.loaded.check, self.loaded.checkout
        if not (runs.trees and tree and self._is_about_the_tree(failure)):
            return BY_RULES
        if not tree.branch and not goes_ahead(check, self.wake_causes) and checkout.is_behind():
            return Finding(Blame.UNFINISHED, "You have an old commit checked out, on no branch.")
        key = self._key(tree, failure)
        if known := self._findings.get(key) or self._earlier_finding(tree, failure, key):
            return known
        if runs.blockers or not ((failure.kind in IN_CODE and tree.commit) or runs.trees.passes.last()):
            return BY_RULES
        incident = runs.context.incident
        first_asked = (incident.finding.when or incident.opened) if incident else now
        # A tree that never settles is looked into all the same, or a broken commit under it would go untold.
        is_editing = now - first_asked < PATIENCE and is_settling(check, runs.last_edit(), self.wake_causes, now)
        if not runs.trees.passes.of(tree) and (is_editing or checkout.operation()):
            return Finding(Blame.UNSETTLED, when=first_asked)
        self._findings[key] = self._experiment(tree, failure)._replace(key=key, when=now)
        return self._findings[key]

    def _earlier_finding(self, tree: Tree, failure: Evidence, key: str) -> Finding | None:
        """The open incident's finding, if it still holds."""
        if not (incident := self.runs.context.incident):
            return None
        known = incident.finding
        if known.blame is Blame.MACHINE:  # A machine can be put right in ways that gate does not see.
            is_fresh = 0 <= time.time() - known.when < PATIENCE and Cause.PERSON not in self.wake_causes
            return known if known.key == key and is_fresh else None
        # Edits on top of a broken commit do not change whose fault it is.
        is_same_commit = tree.commit and incident.revision and incident.revision.commit == tree.commit
        return known if known.key == key or (is_same_commit and self._known_defect(failure)) else None

    def _experiment(self, tree: Tree, failure: Evidence) -> Finding:
        loaded, machine = self.loaded, self._changes_since_the_pass(tree, failure)
        try:
            with Experiments(loaded, tree, machine.last.tree if machine else None, self.runs.cancel) as copy:
                if unreadable := lost_read_permission(copy):
                    found = unreadable
                elif machine:
                    found = Inquiry(copy, failure, machine).decide(self._known_culprit(failure))
                else:
                    found = without_a_pass(copy, failure, is_overruled=self._is_overruled())
                self._failed_in_a_copy = list(copy.failures.values())
        except CheckoutChanged:
            return Finding(Blame.UNSETTLED, "The checkout changed while gate was looking.")
        except GitFailed:  # git has pruned the commit that passed.
            return BY_RULES
        is_outside = found.blame in (Blame.TIME, Blame.MACHINE) and not found.advice and failure.kind in IN_CODE
        if is_outside and uncommitted_output(loaded, failure, self._failing_since):
            return BY_RULES  # To a probe that asks git what has changed, any older tree fails in a copy.
        return found._replace(reason=loaded.redact(found.reason), advice=loaded.redact(found.advice))

    def _is_overruled(self) -> bool:
        """Whether the owner asks for a repair with `gate wake`, or an agent has been at work on the incident."""
        incident = self.runs.context.incident
        return bool(incident and (incident.runs or Cause.PERSON in self.wake_causes))

    def _changes_since_the_pass(self, tree: Tree, failure: Evidence) -> MachineChanges | None:
        """Counted from this tree's own pass, or else from the check's last. None if the check has never passed."""
        trees, key = self.runs.trees, self._key(tree, failure)
        if key not in self._machine_changes and trees and (last := trees.passes.of(tree) or trees.passes.last()):
            changes = MachineChanges(self.loaded, last, trees.fingerprint, failure.excerpt, self._failing_since)
            self._machine_changes[key] = changes
        return self._machine_changes.get(key)

    def _key(self, tree: Tree, failure: Evidence) -> str:
        parts = [self.runs.trees and self.runs.trees.state(), tree.commit, failure.failures, self.loaded.saved.options]
        return digest_of(json.dumps(parts).encode())[:32]

    def _is_about_the_tree(self, failure: Evidence) -> bool:
        if failure.rule.startswith("own:") or failure.rule in _OBSERVED:
            return False
        return subject_of(self.loaded.check, self.runs.history.subject, failure.kind) is Subject.CODE

    def _known_defect(self, failure: Evidence) -> Finding | None:
        """The open incident's finding, if that blames the code for these same failures."""
        incident = self.runs.context.incident
        is_same = incident and incident.finding.blame is Blame.CODE and incident.evidence.failures == failure.failures
        return incident.finding if incident and is_same else None

    def _known_culprit(self, failure: Evidence) -> Culprit | None:
        """The commit that was blamed before, unless an amend or a rebase has taken it out of the branch."""
        culprit = known.culprit if (known := self._known_defect(failure)) else None
        return culprit if culprit and self.loaded.checkout.descends_from(culprit.commit) else None


def as_found(failure: Evidence, finding: Finding) -> Evidence:
    """What an experiment has shown outweighs what the text suggests."""
    if finding.blame is Blame.MACHINE:
        return replace(failure, kind=Kind.ENVIRONMENT, refused=False)
    if finding.blame is Blame.RULES or failure.kind in IN_CODE:
        return failure
    return replace(failure, kind=Kind.DEFECT if finding.in_tree else Kind.UNKNOWN, refused=False)
