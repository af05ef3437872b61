"""One agent run on one item of work.

on? budget? no other run? time limit? → claim wakeups → pick and claim one item → reserve the budget
→ copy → evidence → agent → verify → finalize
"""

from collections.abc import Callable

from gate.ledger.database import Database, Unreachable
from gate.ledger.records import Heartbeat, Status
from gate.steps import queue
from gate.steps.attempt import attempt
from gate.steps.context import Run
from gate.steps.finalize import finalize
from gate.steps.lease import renewing
from gate.steps.ping import ping_recovery
from gate.steps.result import Result
from gate.system import signals
from gate.system.locks import try_lock
from gate.system.log import describe, log_failure
from gate.system.process import Interrupted
from gate.watch import Watch


def heartbeat(db: Database, agent: str, find: Callable[[str], Watch | None]) -> Heartbeat | None:
    """None if no run started. `find` gives the checks that this process may work on, and None for the rest."""
    if not (items := queue.items(db, agent, find)) or signals.caught():
        return None
    if not queue.why_not_start(db, agent):
        for incident, watch in items:
            with try_lock(watch.lock) as lock:
                if lock is not None and (run := queue.claim(db, watch, incident)):
                    beat = finalize(run, result := _work(run, lock))
                    if result.healthy:
                        ping_recovery(watch.check.ping, result.reason)
                    queue.pass_over(db, [item for item in items if item[0] is not incident], queue.BEHIND)
                    return beat
    # Asked again, as a run elsewhere may have taken the slot or the last of the budget since.
    queue.pass_over(db, items, queue.why_not_start(db, agent) or queue.BEHIND)
    return None


def _work(run: Run, lock: int) -> Result:
    """Never raises: whatever goes wrong, the run is finalized."""
    try:
        with renewing(run, lock) as leash:
            return attempt(run, leash)
    except (Interrupted, Unreachable) as why:
        return Result(Status.FAILED, str(why), interrupted=True)
    except Exception as error:  # noqa: BLE001
        log_failure(run.watch.home, f"run {run.beat.id} of {run.watch.name}", error)
        return Result(Status.FAILED, run.watch.redact(f"gate could not finish the run: {describe(error)}"), fault=True)
