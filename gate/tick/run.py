"""One look at a check: switched on? → lock → probe → classify → confirm → remedies → cause → incident → decide."""

from gate.incidents.ping import pinging
from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Cause, Outcome, Tick
from gate.system.waiting import Interrupted
from gate.tick import edited, record, stall
from gate.tick.admission import TickContext, admit
from gate.tick.confirm import observe
from gate.workspace.loaded import LoadedCheck


def tick(
    db: Database, loaded: LoadedCheck, cause: Cause | None, due: float | None = None, max_ticks: int | None = None
) -> Tick | None:
    """With no `cause`, the tick is only for pending wakeups. It is then None if there are none, or they must wait.

    It is also None if the check has had `max_ticks` already.
    """
    with admit(db, loaded, cause, due, max_ticks) as context:
        if not isinstance(context, TickContext):
            return context  # It was skipped.
        ping = pinging(db, loaded)
        try:
            waiting_since = stall.look_back(context)
            edited.tell(db, loaded)
            seen = observe(context)
            context = context._replace(incident=seen.incident)
            if seen.outcome is Outcome.FAILING and not seen.asleep:
                from gate.tick.escalate import escalate  # Too much to load for a passing tick.

                finished = escalate(context, seen)
            else:
                finished = record.conclude(context, seen)
        except (Interrupted, Unreachable) as why:
            return record.abandon(context, str(why))
        except Exception as error:  # noqa: BLE001  # One broken check never stops the others, and never goes quiet.
            return record.break_down(context, error)
        if finished.outcome.healthy:
            stall.tell_of_pass(context, waiting_since)
        ping(finished)
        return finished
