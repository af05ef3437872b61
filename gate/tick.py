"""One look at a check: switched on? → lock → probe → classify → confirm → remedies → open or update the incident."""

from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Cause, Outcome, Tick
from gate.steps import admission, record
from gate.steps.observe import observe
from gate.steps.ping import pinging
from gate.system.process import Interrupted
from gate.watch import Watch


def tick(db: Database, watch: Watch, cause: Cause | None, due: float | None = None) -> Tick | None:
    """With no `cause`, the tick is only for pending wakeups. It is then None if there are none, or they must wait."""
    with admission.admit(db, watch) as entry:
        if isinstance(entry, admission.Refusal):
            return record.skip(db, watch, cause, due, entry)
        if not (visit := record.begin(db, watch, cause, due, entry)):
            return None
        ping = pinging(watch.check.ping)
        try:
            seen = observe(visit)
            if seen.outcome is Outcome.FAILING and not seen.asleep:
                from gate.steps.escalate import escalate  # Too much to load for a passing tick.

                finished = escalate(visit, seen)
            else:
                finished = record.conclude(visit, seen)
        except (Interrupted, Unreachable) as why:
            return record.abandon(visit, str(why))
        except Exception as error:  # noqa: BLE001  # One broken check never stops the others, and never goes quiet.
            return record.break_down(visit, error)
        ping(finished)
        return finished
