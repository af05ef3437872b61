"""Measure gate beside loop-task, on Linux: python -m benchmarks.waiting --gate PATH --loop-task PATH"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.markdown import table
from benchmarks.waiting.rows import ROWS

UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gate", type=Path, required=True, help="the command of an installed, byte-compiled gate")
    parser.add_argument("--loop-task", type=Path, help="its dist/entry.js; without it, gate alone is measured")
    parser.add_argument("--row", choices=ROWS, action="append", help="by default, all")
    given = parser.parse_args()

    load, rows = os.getloadavg()[0], []
    for key in given.row or ROWS:
        theirs = "" if ROWS[key].gate_only or not given.loop_task else cell(key, "loop-task", given.loop_task)
        rows.append((ROWS[key].title, theirs, cell(key, "gate", given.gate)))
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print(table(("Measure", "loop-task", "gate"), rows))
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"\n{machine}; load average {load:.1f} at the start.")


def cell(row: str, tool: str, path: Path) -> str:
    with tempfile.TemporaryDirectory(prefix="waiting-") as folder:
        command = [sys.executable, "-m", "benchmarks.waiting.cell", row, tool, str(path.absolute()), folder]
        done = subprocess.run([*UNSHARE, *command], stdout=subprocess.PIPE, text=True)
    return "the measure failed" if done.returncode else done.stdout.strip()


if __name__ == "__main__":
    main()
