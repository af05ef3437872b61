"""Kill gate at random moments, then audit what is left: python -m benchmarks.soak"""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path

from benchmarks.markdown import table
from benchmarks.soak.audit import AUDITS, audit
from benchmarks.soak.bout import PHASES, Stuck, bout
from benchmarks.soak.stage import Stage, Victim

BOUT = 20  # Kills on one ledger: few enough for it to keep the record of every run.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gate", type=Path, default=Path(sys.executable).with_name("gate"))
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--victim", type=Victim, choices=Victim, action="append", help="by default, all")
    given = parser.parse_args()

    hits: dict[Victim, Counter[str]] = {victim: Counter() for victim in given.victim or Victim}
    faults: Counter[str] = Counter()
    agents = 0
    for done, victim in zip(range(0, given.kills, BOUT), cycle(hits)):
        stage = Stage(given.gate.absolute(), Path(tempfile.mkdtemp(prefix="soak-")))
        try:
            stage.set_up()
            dice = random.Random(f"{given.seed}:{done}")
            hits[victim] += bout(stage, victim, min(BOUT, given.kills - done), dice)
            found = audit(stage)
        except Stuck as why:
            found = [("stuck lock", str(why))]
        finally:
            stage.clear()
        agents += sum(entry.word == "agent" for entry in stage.journal())
        faults.update(kind for kind, _ in found)
        for kind, fault in found:
            print(f"{victim}, kept in {stage.folder}: {kind}: {fault}", file=sys.stderr)
        if not found:
            shutil.rmtree(stage.folder)

    print(table(("Killed", *PHASES), ((victim, *(hit[each] for each in PHASES)) for victim, hit in hits.items())))
    print(f"\n{sum(hit.total() for hit in hits.values())} kills, {agents} agent runs.\n")
    print(table(("Fault", "Found"), ((kind, faults[kind]) for kind in AUDITS)))
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
