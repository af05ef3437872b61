"""What is kept of a passing probe's output. Only `gate logs` and the board show it, and nothing is decided by it.

Output is stored only after the whole project has been searched for secret files. A code check costs as much anyway,
but a health check should cost the same in any project. So in a large one, most of its output is dropped unread.
"""

from gate.ledger import ticks
from gate.ledger.records import Cause, Outcome
from gate.probe.subject import Subject
from gate.tick.admission import TickContext
from gate.wording import HOUR


class PassOutput:
    def __init__(self, context: TickContext, subject: Subject) -> None:
        self._context, self._subject = context, subject
        self.is_dropped = False

    def redact(self, output: str) -> str:
        """Empty if the output is dropped."""
        db, loaded = self._context.db, self._context.loaded
        if ticks.last_pass_printed(db, loaded.name, output):
            return loaded.redact_again(output)
        self.is_dropped = self._may_drop()
        return "" if self.is_dropped else loaded.redact_run(output)

    def _may_drop(self) -> bool:
        context, loaded = self._context, self._context.loaded
        # The history of a check with a bound shows each number that it printed.
        if self._subject is not Subject.SERVICE or loaded.check.is_bounded or Cause.PERSON in context.causes:
            return False
        from gate.workspace.folder_index import is_large

        stored = is_large(loaded.checkout.folder, loaded.home) and ticks.output(context.db, loaded.name)
        last = stored and ticks.get(context.db, stored[0])
        return bool(last and last.outcome is Outcome.PASSED and 0 <= context.tick.started - last.started < HOUR)
