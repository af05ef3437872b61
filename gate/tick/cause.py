"""Whether a confirmed failure comes from the code, from the machine or from unfinished work, found by experiment.

The rows of `Inquiry.decide` are those of the table in docs/evidence.md. The first that fits decides.
"""

import os
from functools import cached_property

from gate.evidence.causes import outside_cause
from gate.evidence.record import Evidence, Kind
from gate.ledger.records import Blame, Culprit, Finding
from gate.tick import findings
from gate.tick.bisect import culprit_since
from gate.tick.builds import Builds
from gate.tick.experiments import Comparison, Experiments
from gate.tick.findings import BY_RULES, short, unfinished_work
from gate.tick.machine_changes import MachineChanges
from gate.tick.needs import Difference
from gate.wording import listed
from gate.workspace.passes import Passes
from gate.workspace.revision import Tree, tree_of
from gate.workspace.trials import Trial

MOST_NAMED = 4  # Of the changes to the machine.


def may_be_the_date(failure: Evidence, machine: MachineChanges) -> bool:
    """With the code and the machine both as they were, a defect can still surface: a date passes, or data changes."""
    blames_machine = any(map(outside_cause, failure.excerpt.splitlines()))
    return failure.kind is Kind.DEFECT and not blames_machine and not machine.in_words


def lost_read_permission(copy: Experiments) -> Finding | None:
    """git lists a file that it cannot read as edited, though no one is working on it."""
    files = {path: copy.top / path for path in copy.tree.edits}
    closed = [path for path, file in files.items() if os.path.isfile(file) and not os.access(file, os.R_OK)]
    before = (copy.last or copy.finished) if closed else None
    had = before.listing(copy.top) if before else {}
    for path in closed:
        if path in had and had[path] != copy.tree.edits[path]:
            return Finding(Blame.MACHINE, f"`{path}` can no longer be read.", "Put its permissions right.")
    return None


class Inquiry:
    """One failure of a check that has passed before. It writes to no ledger, and runs the probe only in a copy."""

    def __init__(self, copy: Experiments, failure: Evidence, machine: MachineChanges) -> None:
        self.copy, self.failure, self.machine = copy, failure, machine
        self.loaded, self.check, self.last = copy.loaded, copy.loaded.check, machine.last

    def decide(self, culprit: Culprit | None) -> Finding:
        """`culprit` spares the search for a commit that is known already. Raises `GitFailed` and `CheckoutChanged`."""
        return (
            self._has_passed_before()
            or self._difference.unmet_pin(self.failure.excerpt)
            or self._difference.stale_submodule()
            or self._passes_in_a_copy()
            or self._fails_without_the_change()
            or self._not_installed()
            or self._comes_from_unfinished_work()
            or self._difference.missing_variable(self.failure.excerpt)
            or self._difference.missing_program(self.failure.excerpt)
            or self._comes_from_a_build()
            or self._in_the_code(culprit)
        )

    def _has_passed_before(self) -> Finding | None:
        if self.last.tree.id != self.copy.tree.id or not self.last.is_certain:
            return None
        said = "This very code has passed here before."
        if not may_be_the_date(self.failure, self.machine):
            return self._blame_machine(said)
        if self.check.workspace != "copy" or not (now := self.copy.run(self.copy.tree, "this code")):
            return BY_RULES
        if not now.result.evidence:
            return self._blame_checkout(None)
        return self._blame_date(said) if self.copy.shows(self.failure, now.result) else self._blame_machine(said)

    def _passes_in_a_copy(self) -> Finding | None:
        if not self._now or self._now.result.evidence or self.check.workspace != "copy":
            return None
        if skipped := findings.skipped_in_a_copy(self.copy, self.failure, self._now.result):
            return skipped
        return self._blame_checkout(self._missing_dependency(has_failed_setup=False))

    def _fails_without_the_change(self) -> Finding | None:
        compared, machine, difference = self._comparison, self.machine, self._difference
        if not compared or not compared.fail_alike(difference.new_names):
            return None
        # The old code's failure proves nothing if it ran with dependencies that only the new code asks for.
        only_installs = machine.installs == machine.in_fingerprint
        if machine.installs and (only_installs or not self._is_set_up) and difference.changed_lists:
            return None
        if not self.last.is_certain:
            return findings.unfinished_if_the_commit_passes(self.copy) or BY_RULES
        if not self.copy.shows(self.failure, compared.now):
            said = "In a copy, this code and the code that last passed both fail alike."
            return self._blame_machine(said) if machine.in_fingerprint else None
        if not machine.in_fingerprint and (build := self._comes_from_a_build()):
            return build  # The old code has run what the owner built from the new.
        said = f"The code that last passed{_at(self.last.tree)} now fails in the same way, in a copy."
        if may_be_the_date(self.failure, machine):
            return self._blame_date(said)
        if machine.in_words or self.check.network:
            return self._blame_machine(said)
        doubt = "Either the cause is outside the code, or the suite uses a service, which a copy cannot reach."
        return Finding(Blame.MACHINE, f"{said} {doubt} If it does, run `gate set {self.check.name} --network`.")

    def _not_installed(self) -> Finding | None:
        """With a --setup that worked, the copy has what the code asks for, whatever the checkout has."""
        return None if self._is_set_up else self._missing_dependency(has_failed_setup=self._has_failed_setup)

    def _comes_from_unfinished_work(self) -> Finding | None:
        copy, finished, compared = self.copy, self.copy.finished, self._sound_comparison
        if self._comes_from_edits_left_behind():
            return unfinished_work(copy, "passes in a copy")
        if not finished or finished.id == copy.tree.id:
            return None
        if not (compared and (trial := copy.run(finished, "your finished work"))):
            return unfinished_work(copy, "has passed") if Passes(self.loaded).of(finished) else None
        fails = compared.is_new_in(trial.result)
        if fails is None:
            advice = f"gate takes up commit {short(finished)} once your work no longer hides its failure."
            return unfinished_work(copy, "fails too, in another way")._replace(advice=advice)
        fares = "fails no more than the code that last passed" if trial.result.evidence else "passes in a copy"
        return None if fails else unfinished_work(copy, fares)

    def _comes_from_edits_left_behind(self) -> bool:
        """Edits that have passed can fail once a stash or a switch of branch has taken away what they build on."""
        copy, finished, passed = self.copy, self.copy.finished, self.last.tree.commit
        if not (finished and finished.edits and passed and self._sound_comparison):
            return False
        if passed != copy.tree.commit and self.loaded.checkout.descends_from(passed):
            return False  # A new commit has to work with the edits that were there.
        bare = copy.run(tree_of(copy.top, finished.commits, {}), "your last commit")
        return bool(bare and not bare.result.evidence)

    def _comes_from_a_build(self) -> Finding | None:
        if self.check.workspace != "copy" or not (compared := self._sound_comparison):
            return None
        builds = Builds(self.copy, self.last.ignored, self._difference.paths)
        return (
            builds.left_over()
            or builds.installed_in_place_of_sources(compared.now)
            or builds.run_in_place_of_sources(compared.now, old_code_passes=not compared.then.evidence)
        )

    def _in_the_code(self, culprit: Culprit | None) -> Finding:
        if not (compared := self._sound_comparison):
            why = ", as --setup failed there" if self._has_failed_setup else ""
            return Finding(Blame.RULES, f"No copy could compare it with the code that last passed{why}.")
        self.copy.keep_for_the_repair()
        if compared.share_a_failure and self.machine.installs:
            return Finding(Blame.CODE, "It came with new versions of dependencies, which are installed.")
        fares = "does not have this failure" if compared.then.evidence else "still passes"
        said = f"In a copy, this code fails and the code that last passed{_at(self.last.tree)} {fares}."
        passed = (each.tree.commit for each in Passes(self.loaded).newest_first() if each.tree.commit)
        if culprit := culprit or culprit_since(self.copy, compared, passed):
            began = culprit.in_words
            if self._is_all_from_work_in_progress(culprit):
                return Finding(Blame.UNFINISHED, f"It comes from your work in progress. {began}", culprit=culprit)
            said += f" {began}"
        return Finding(Blame.CODE, said, culprit=culprit)

    def _is_all_from_work_in_progress(self, culprit: Culprit) -> bool:
        """Whether the commit is marked so, and the finished commits on top of it have added no failure."""
        copy, end = self.copy, self.loaded.checkout.end_of_work_in_progress(culprit.commit)
        then = copy.run_commit(end) if end else None
        now = copy.run(copy.finished, "your finished work") if then and copy.finished else None
        return bool(then and now and Comparison(then.result, now.result).fail_alike(added=""))

    def _missing_dependency(self, *, has_failed_setup: bool) -> Finding | None:
        if self.machine.installs:
            found = self._difference.not_upgraded()
        else:
            blames_machine = has_failed_setup or self.failure.kind is Kind.ENVIRONMENT
            found = self._difference.not_installed(blames_machine=blames_machine)
        return found or self._difference.missing_package(self.failure.reason)

    def _blame_checkout(self, dependency: Finding | None) -> Finding:
        """For code that fails in the checkout and passes in a copy."""
        setup, said = self.check.setup, findings.passes_in_a_copy(self.check)
        if dependency:
            return self._blame_machine(f"{said} {dependency.reason}", dependency.advice)
        may_be_stale = self.last.tree.id != self.copy.tree.id or self.machine.in_words
        return self._blame_machine(said, f"Run `{setup}`." if setup and may_be_stale else "")

    def _blame_machine(self, said: str, advice: str = "") -> Finding:
        changes = self.machine.in_words
        since = f"Since that pass, {listed(changes, MOST_NAMED)}."
        seen = since if changes else "gate sees no change in its programs or dependencies."
        return Finding(Blame.MACHINE, f"{said} So the cause is outside the code. {seen}", advice)

    def _blame_date(self, said: str) -> Finding:
        self.copy.keep_for_the_repair()
        why = "The machine is unchanged and an isolated copy fails, as when a date passes."
        return Finding(Blame.TIME, f"{said} {why}")

    @cached_property
    def _difference(self) -> Difference:
        return Difference(self.copy, self.last.tree, self.copy.tree)

    @cached_property
    def _now(self) -> Trial | None:
        """The failing tree, in the copy."""
        self.copy.touch(self._difference.paths)
        return self.copy.run(self.copy.tree, "this code")

    @property
    def _is_set_up(self) -> bool:
        return bool(self._now and self._now.set_up)

    @property
    def _has_failed_setup(self) -> bool:
        return bool(self._now and self.check.setup and not self._now.set_up)

    @cached_property
    def _comparison(self) -> Comparison | None:
        """None unless the failing tree fails in the copy too, and the last that passed can be run."""
        if not (self._now and self._now.result.evidence):
            return None
        then = self.copy.run(self.copy.as_it_passed(self.last.tree), "the code that last passed")
        return Comparison(then.result, self._now.result) if then else None

    @cached_property
    def _sound_comparison(self) -> Comparison | None:
        """None if both trees fail in the copy, but not as the checkout does: the copy then has troubles of its own."""
        compared = self._comparison
        if compared and compared.then.evidence and not self.copy.shows(self.failure, compared.now):
            return None
        return compared


def _at(tree: Tree) -> str:
    if not tree.commit:
        return ""
    return f" ({short(tree)}, with edits)" if tree.edits else f" ({short(tree)})"
