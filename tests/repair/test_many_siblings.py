"""A checkout may have a thousand checks, and the daemon that repairs one of them must stay small."""

import sys

from tests.support.sums import FIX, sums

PROBE = "grep -q 'a + b' calc.py || { echo 'AssertionError: -1 != 5'; exit 1; }"
# gate, printing how many siblings are in memory whenever it loads one.
COUNTING = """
import sys, weakref
from gate.cli.main import main
from gate.workspace.loaded import LoadedCheck
in_memory, another = weakref.WeakSet(), LoadedCheck.another
def counted(self, saved):
    in_memory.add(sibling := another(self, saved))
    print(len(in_memory), file=sys.stderr)
    return sibling
LoadedCheck.another = counted
main()
"""


def test_siblings_are_loaded_one_at_a_time_and_only_ten_are_named(gate):
    sums(gate, "a - b")
    for number in range(12):
        gate.write(
            f"../others/other-{number:02}.yaml", f"probe: 'true'\ncwd: {gate.project}\nagent: none\nevery: manual\n"
        )
    gate("add", "--no-daemon", gate.root / "others", code=0)
    gate.program = [sys.executable, "-c", COUNTING]
    done = gate("once", "--json", *gate.options(agent=FIX), "--", PROBE)
    assert "other-09 and 2 more." in done.stdout
    assert max(map(int, done.stderr.split())) <= 2  # The next is made while the last is still in hand.
