"""A series of kills on one ledger. Each successor starts at once, to race whatever the last one left."""

import random
import statistics
import time
from collections import Counter
from itertools import pairwise

from benchmarks.soak.stage import CHECKS, Entry, Stage, Victim

# Each lasts from its word in the journal to the check's next word. `start` is from the launch of gate.
PHASES = ("start", "probe", "copy", "agent", "verify", "finalize")
PATIENCE = 60
USUAL_LENGTH = 0.15  # Of a phase that has not been timed yet.


class Stuck(Exception):
    """gate did not get back to work by itself."""


def bout(stage: Stage, victim: Victim, kills: int, dice: random.Random) -> Counter[str]:
    """Counts the kills by the phase that they hit, which under load may be later than the one aimed at."""
    hits: Counter[str] = Counter()
    while hits.total() < kills:
        aim, share, check = dice.choice(PHASES), dice.random(), dice.choice(CHECKS)
        delay, launched = share**2 * _length(stage, aim), time.time()
        stage.start(victim, check)
        if aim != "start":
            check = _reach(stage, victim, check, aim, launched).check
        time.sleep(delay)
        moment = time.time()
        if stage.kill(victim):
            words = [each.word for each in _since(stage, launched) if each.check == check and each.moment < moment]
            hits[words[-1] if words else "start"] += 1
    _recover(stage, victim)
    return hits


def _recover(stage: Stage, victim: Victim) -> None:
    """Left alone, gate must get through a whole run again. `once` looks after only the check that it names."""
    for check in CHECKS:
        launched = time.time()
        stage.start(victim, check)
        _reach(stage, victim, check, "finalize", launched)
        stage.wind_down()


def _reach(stage: Stage, victim: Victim, check: str, phase: str, launched: float) -> Entry:
    tended = 0.0
    while not (found := [each for each in _since(stage, launched) if each.word == phase]):
        if time.time() > launched + PATIENCE:
            raise Stuck(f"after a kill of {victim}, no run got as far as {phase} in {PATIENCE} seconds")
        if time.time() > tended + 0.1:
            stage.keep_going(victim, check)
            tended = time.time()
        time.sleep(0.003)
    return found[0]


def _since(stage: Stage, moment: float) -> list[Entry]:
    return [each for each in stage.journal() if each.moment > moment and each.word in PHASES]


def _length(stage: Stage, phase: str) -> float:
    following = PHASES[PHASES.index(phase) + 1 :][:1]
    spans = [
        later.moment - earlier.moment
        for check in CHECKS
        for earlier, later in pairwise(each for each in stage.journal() if each.check == check)
        if earlier.word == phase and later.word in following
    ]
    return statistics.median(spans) if spans else USUAL_LENGTH
