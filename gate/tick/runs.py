"""The runs of the probe in one tick, with the code that each saw and the incident that belongs to that code."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from gate.evidence.record import IN_CODE, Evidence, Kind
from gate.incidents.flakes import DOUBTFUL_RUNS
from gate.ledger.records import Revision
from gate.probe.run import ProbeResult
from gate.probe.subject import Subject, note_of, subject_of
from gate.tick import stall
from gate.tick.admission import TickContext
from gate.tick.pass_output import PassOutput
from gate.workspace.yielding import work_yields

if TYPE_CHECKING:
    from gate.tick.trees import Trees
    from gate.workspace.revision import Tree

# Check files and git hooks, as `gate init` leaves them, are no work on the code.
_BY_INIT = r"(^|/)(checks\.d/|post-(commit|merge|checkout|rewrite|applypatch)$)"
CLOCK_SKEW = 60  # An edit that is dated further ahead than this is passed over.


class Runs:
    def __init__(self, context: TickContext) -> None:
        self.context, self.loaded, self.cancel = context, context.loaded, context.cancel
        check, history = self.loaded.check, context.check_state.history
        subject = subject_of(check, history.subject)
        self.history = history._replace(subject=note_of(check, subject))
        self.loaded.yields = work_yields(subject, context.causes, is_scheduled=self.loaded.is_scheduled)
        self.confirm = check.confirm  # How many runs must show a failure.
        self.started = time.time()
        self.results: list[ProbeResult] = []
        self.pass_output = PassOutput(context, subject)
        self.trees: Trees | None = None
        if check.if_changed or (subject is not Subject.SERVICE and not self.loaded.checkout.is_wide):
            from gate.tick import trees  # A health check loads none of this, and never calls git.

            self.trees = trees.Trees(self.loaded)
            self.follow_checkout()

    @property
    def seen(self) -> list[Evidence]:
        return [result.evidence for result in self.results if result.evidence]

    @property
    def passed(self) -> bool:
        return not self.results[-1].evidence

    @property
    def steady(self) -> bool:
        """Whether the code stayed as it was through the last run."""
        return not self.trees or self.trees.steady

    @property
    def tree(self) -> "Tree | None":
        return self.trees.now if self.trees else None

    @property
    def revision(self) -> Revision | None:
        """The code that passed, or else the code that is there now."""
        tree = self.trees.probed if self.trees and self.results and self.passed else self.tree
        return tree.revision if tree else None

    @cached_property
    def blockers(self) -> tuple[str, ...]:
        """The checks in `after` that are failing."""
        from gate.tick import upstream

        return upstream.failing(self.context)

    def state(self) -> str:
        """The same for the same code on the same machine. Empty where the code is not known."""
        return f"{self.context.db.owner}:{self.trees.state()}" if self.trees and self.tree else ""

    def first(self) -> None:
        self._probe()
        if self.passed and self.context.incident and not self.steady:
            self.results.clear()  # The owner may have switched branch, which is no recovery.
            self.again(0)

    def again(self, delay: float) -> None:
        self.cancel.sleep(delay)
        if self.trees:
            self.trees.before_run()
            self.follow_checkout()
        self._probe()

    def again_until(self, enough: Callable[[], object]) -> None:
        """Runs the probe again until `enough` is true, or it passes, or it has run as often as one tick allows."""
        while not (self.passed or enough()):
            # A hang is too dear to repeat more often than was asked for.
            most = self.confirm if self.results[-1].timed_out else max(DOUBTFUL_RUNS, self.confirm + 1)
            if len(self.seen) >= most:
                break
            self.again(self.loaded.check.confirm_delay)

    def follow_checkout(self, failures: tuple[str, ...] = ()) -> None:
        """Takes up the incident of the branch that is checked out. `failures` can show that a stash is back."""
        if self.tree and self.tree.commit:
            from gate.incidents.branches import follow

            db, loaded = self.context.db, self.loaded
            incident = follow(db, loaded.name, loaded.checkout, self.tree.revision, time.time(), failures)
            self.context = self.context._replace(incident=incident)

    def last_edit(self) -> tuple[str, float] | None:
        """The path and the time of the owner's newest uncommitted edit."""
        edits = self.trees.owners_edits() if self.trees else None
        now = time.time()
        if edits is None and any(each.kind in IN_CODE for each in self.seen):
            from gate.workspace import changes

            # With no revision to go by, whatever was written during this tick is taken for the probe's own.
            edits = {path: then for path, then in changes.edits(self.loaded.checkout).items() if then < self.started}
        for path, then in sorted((edits or {}).items(), key=lambda edit: edit[1], reverse=True):
            if then < now + CLOCK_SKEW and not re.search(_BY_INIT, path):
                return path, min(then, now)
        return None

    def _probe(self) -> None:
        loaded = self.loaded
        loaded.progress(f"probing, run {len(self.results) + 1}" if self.results else "probing")
        result = loaded.probe(stall.token_for_probe(self.context), self.pass_output.redact)
        lost = [name for name in loaded.missing if name not in self.history.passed_without]
        if lost and result.evidence and not self._is_the_incidents(result.evidence):
            from gate.tick.lost_secrets import blamed

            result = result._replace(evidence=blamed(loaded, lost, result.evidence))
        self.results += [result] * result.runs
        if self.trees:
            self.trees.after_run(passed=self.passed)

    def _is_the_incidents(self, evidence: Evidence) -> bool:
        known = self.context.incident and self.context.incident.evidence
        return bool(known and known.kind is not Kind.ENVIRONMENT and set(known.failures) & set(evidence.failures))
