"""What a passing tick costs in a large checkout: python -m benchmarks.passing --gate PATH CHECKOUT

It edits and commits in the checkout, so give it a copy.
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.markdown import table
from gate.system.git import IDENTITY
from gate.system.stamps import RACY

ROUNDS = 7
PRINTS = "#!/bin/sh\necho ok, up since $(date +%s.%N)\n"  # Its output differs each time.


class Project:
    """A checkout with a code check and a health check."""

    def __init__(self, folder: Path, gate: Path, scratch: Path) -> None:
        self.folder, self.gate = folder, str(gate.absolute())
        scratch.mkdir()
        for name in ("suite", "curl"):
            (scratch / name).write_text(PRINTS)
            (scratch / name).chmod(0o755)
        self.env = {"PATH": f"{scratch}:{os.defpath}", "HOME": str(scratch), "GATE_HOME": str(scratch / "gate")}
        self.env |= IDENTITY
        self.run("git", "init", "--quiet")
        self.commit()
        self.run(self.gate, "once", "--agent", "none", "--name", "code", "--", "suite")
        self.run(self.gate, "once", "--agent", "none", "--name", "health", "--", "curl", "http://localhost/health")

    def run(self, *command: str) -> float:
        """Its milliseconds of processor time."""
        before = _children()
        subprocess.run(command, cwd=self.folder, env=self.env, stdout=subprocess.DEVNULL, check=True)
        return (_children() - before) * 1000

    def edit(self) -> None:
        (self.folder / "benchmark.py").write_text(f"NOW = {time.time()}\n")

    def commit(self) -> None:
        self.edit()
        self.run("git", "add", "benchmark.py")
        self.run("git", "commit", "--quiet", "--no-verify", "--message=Change the code")


CASES: Sequence[tuple[str, str, Callable[[Project], None]]] = (
    ("A health check", "health", lambda _: None),
    ("A code check, on an edit", "code", Project.edit),
    ("A code check, on a new commit", "code", Project.commit),
    ("A code check, on code that has passed", "code", lambda _: None),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gate", type=Path, required=True, help="the command of an installed, byte-compiled gate")
    parser.add_argument("checkout", type=Path)
    given = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="passing-") as name:
        scratch = Path(name)
        (scratch / "empty").mkdir()
        large = Project(given.checkout.resolve(), given.gate, scratch / "for-large")
        empty = Project(scratch / "empty", given.gate, scratch / "for-empty")
        time.sleep(RACY)
        rows = []
        for title, check, prepare in CASES:
            more, statuses = [], []
            for _ in range(ROUNDS):
                for each in (large, empty):
                    prepare(each)
                statuses.append(large.run("git", "status"))
                more.append(large.run(large.gate, "once", check) - empty.run(empty.gate, "once", check))
            extra, status = statistics.median(more), statistics.median(statuses)
            rows.append((title, f"{extra:.0f} ms", f"{extra / status:.2f}"))
    print(table(("A passing `once`", "More than in an empty repository", "In runs of `git status`"), rows))


def _children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


if __name__ == "__main__":
    main()
