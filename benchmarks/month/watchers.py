"""What one watcher does in a world, and the three that gate is compared with."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.month.world import (
    AGENT_TAKES,
    INTERVAL,
    PROBE_TAKES,
    START,
    Run,
    Spell,
    Trouble,
    World,
    during,
)

INSTRUCTION = "The tests are failing. Read the log, find the cause and fix it.\n"
ATTEMPTS = 3  # On one defect. Any further wake for it is wasted.


class Wake(NamedTuple):
    moment: float
    sent: int  # Bytes.
    run: Run  # The last run of the probe before it.
    attempt: int  # On that run's defect, from 1.

    @property
    def waste(self) -> str | None:
        if self.run.trouble is not Trouble.DEFECT:
            return self.run.trouble
        return "repeat" if self.attempt > ATTEMPTS else None


class Month:
    """The world as one watcher's repairs leave it, and that watcher's clock."""

    def __init__(self, world: World) -> None:
        self.world, self.now = world, float(START)
        self.wakes: list[Wake] = []
        self.repaired: set[Spell] = set()

    @property
    def defect(self) -> Spell | None:
        found = during(self.world.defects, self.now)
        return None if found in self.repaired else found

    @property
    def save(self) -> Spell | None:
        return during(self.world.saves, self.now)

    def ticks(self) -> Iterator[None]:
        for slot in range(START, self.world.end, INTERVAL):
            self.now = slot
            yield

    def probe(self) -> Run:
        run = self.world.run(self.now, self.defect, self.save)
        self.now += PROBE_TAKES
        return run

    def wake(self, run: Run, prompt: str) -> Spell | None:
        """Gives the defect that the agent has found a fix for, if any."""
        attempt = 1 + sum(each.run.defect is run.defect for each in self.wakes)
        self.wakes.append(Wake(self.now, len(prompt.encode()), run, attempt))
        self.now += AGENT_TAKES
        return run.defect if run.defect and attempt >= run.defect.attempts else None

    def wake_in_place(self, run: Run, output: str) -> None:
        if fixed := self.wake(run, INSTRUCTION + output):
            self.repaired.add(fixed)


def agent_heartbeat(month: Month) -> None:
    """The agent is woken at every tick, and runs the probe itself."""
    for _ in month.ticks():
        run = month.world.run(month.now, month.defect, month.save)
        month.wake_in_place(run, run.log.text)


def usual_wrapper(month: Month) -> None:
    """Any failure wakes the agent. It is charged for only the newest output, though its log holds them all."""
    for _ in month.ticks():
        if (run := month.probe()).log.code:
            month.wake_in_place(run, run.log.text)


def careful_wrapper(month: Month) -> None:
    """One rerun, at most three wakes until the next pass, and `tail -n 60`."""
    wakes = 0
    for _ in month.ticks():
        if not month.probe().log.code or not (run := month.probe()).log.code:
            wakes = 0
        elif wakes < ATTEMPTS:
            wakes += 1
            month.wake_in_place(run, "\n".join(run.log.text.split("\n")[-61:]))
