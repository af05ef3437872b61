"""What each watcher's months add up to."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.month import gated, watchers
from benchmarks.month.watchers import Month
from benchmarks.month.world import Mix, World

CAREFUL, GATE = "Careful wrapper", "gate"
WATCHERS: dict[str, Callable[[Month], None]] = {
    "Agent heartbeat": watchers.agent_heartbeat,
    "Usual wrapper": watchers.usual_wrapper,
    CAREFUL: watchers.careful_wrapper,
    GATE: gated.gate,
}


@dataclass
class Score:
    months: int = 0
    wakes: int = 0
    waste: Counter[str] = field(default_factory=Counter)
    sent: int = 0
    lasting: int = 0
    missed: int = 0
    delays: list[float] = field(default_factory=list)  # From each lasting defect to the first wake for it.

    @property
    def wasted(self) -> int:
        return self.waste.total()

    def add(self, month: Month) -> None:
        self.months += 1
        self.wakes += len(month.wakes)
        self.waste.update(each.waste for each in month.wakes if each.waste)
        self.sent += sum(each.sent for each in month.wakes)
        for defect in filter(month.world.is_lasting, month.world.defects):
            self.lasting += 1
            if first := next((each for each in month.wakes if each.run.defect is defect), None):
                self.delays.append(first.moment - defect.start)
            else:
                self.missed += 1


def play(mix: Mix, seeds: range, days: int) -> dict[str, Score]:
    scores = {name: Score() for name in WATCHERS}
    for seed in seeds:
        world = World(mix, seed, days)
        for name, watch in WATCHERS.items():
            watch(month := Month(world))
            scores[name].add(month)
    return scores
