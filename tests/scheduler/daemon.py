"""A daemon that does not keep its tests waiting, and a cheap look at what it has done."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from gate.scheduler import supervisor

QUICK_SCHEDULER = (
    "import gate.scheduler.loop as loop, gate.incidents.deliver as deliver; "
    "loop.LONGEST_SLEEP = deliver.FIRST_RETRY = 0.1; loop.main()"
)
SHORTER_WAITS = {
    '"-m", "gate.scheduler.loop"': f'"-c", "{QUICK_SCHEDULER}"',
    "sleep 5": "sleep 0.1",
    "sleep $pause": "sleep 0.1",
    "self.wait(5 if": "self.wait(0.1 if",
}


def shorten_waits(gate, edits=None, python=sys.executable):
    """Has gate's commands start a copy of the supervisor, in which what takes seconds takes a tenth of one."""
    source = Path(supervisor.__file__).read_text()
    for old, new in (SHORTER_WAITS | (edits or {})).items():
        assert old in source
        source = source.replace(old, new)
    copy = gate.write("../supervisor.py", source)
    start = f"import gate.scheduler.lifecycle as c, gate.cli.main as m; c.__file__ = {str(copy)!r}; m.main()"
    gate.program = [str(python), "-c", start]


def stored(gate, query):
    """One column from the ledger. Polling through `gate history` would start a process for each look."""
    with closing(sqlite3.connect(gate.home / "ledger.db", timeout=30)) as db:
        return [value for (value,) in db.execute(query)]


def outcomes(gate, name="c"):
    return stored(gate, f"SELECT outcome FROM ticks WHERE check_name = '{name}' AND finished IS NOT NULL ORDER BY id")
