"""The runs of the probe in one tick, and the owner's edits as they look between those runs."""

import time

from gate.evidence.record import Evidence, Kind
from gate.ledger.records import Memory
from gate.policy.repeats import IN_CODE
from gate.probe import Look, overruled
from gate.system.process import Leash
from gate.watch import Watch

COARSE = 0.02  # File times come from a clock that can be this far behind.


class Runs:
    def __init__(self, watch: Watch, leash: Leash, memory: Memory, known: Evidence | None) -> None:
        """`known` is the failure of the open incident."""
        self.watch, self.leash, self.memory, self.known = watch, leash, memory, known
        self.started = time.time() - COARSE  # No file that these runs write seems older than this.
        self.looks: list[Look] = []
        self.edits: dict[str, float] = {}
        self.written: set[str] = set()  # Files written during every run, and at no other time.

    @property
    def seen(self) -> list[Evidence]:
        return [look.evidence for look in self.looks if look.evidence]

    @property
    def passed(self) -> bool:
        return not self.looks[-1].evidence

    def first(self) -> None:
        self._probe()
        self.edits = self._edits()
        self.written = {path for path, moment in self.edits.items() if moment >= self.started}

    def again(self, delay: float) -> None:
        self.leash.sleep(delay)
        before = self._edits()
        self._probe()
        after = self._edits()
        self.written = {path for path in self.written if self.edits.get(path) == before.get(path) != after.get(path)}
        self.edits = after

    def youngest_edit(self) -> tuple[str, float] | None:
        now = time.time()
        owners = [
            (moment, path) for path, moment in self.edits.items() if path not in self.written and moment < now + 60
        ]
        return (max(owners)[1], min(max(owners)[0], now)) if owners else None

    def _edits(self) -> dict[str, float]:
        """A tick that passes at once does no git work."""
        if not any(evidence.kind in IN_CODE for evidence in self.seen):
            return {}
        from gate.system import tree

        return tree.edits(self.watch.check.cwd)

    def _probe(self) -> None:
        watch = self.watch
        watch.progress(f"probing, run {len(self.looks) + 1}" if self.looks else "probing")
        look = watch.probe(self.leash)
        needed = [name for name in watch.missing if name not in self.memory.passed_without]
        if needed and look.evidence and not self._is_known(look.evidence):
            reason = f"It failed without {', '.join(needed)}, whose value gate keeps only in memory and has lost."
            advice = f"Run `gate wake {watch.name}` from a shell that has it."
            look = look._replace(
                evidence=overruled(look.evidence, Kind.ENVIRONMENT, "missing-secret", f"{reason} {advice}")
            )
        self.looks.append(look)

    def _is_known(self, evidence: Evidence) -> bool:
        known = self.known
        return bool(known and known.kind is not Kind.ENVIRONMENT and set(known.failures) & set(evidence.failures))
