"""Break a real project in one way after another, and count what wakes an agent.

    python -m benchmarks.faults PROJECT CASES.json [PROJECT CASES.json ...]

The project is changed in place: each case ends with `git reset --hard` and `git clean`.
docs/evidence.md gives the format of the cases.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.markdown import table

GATE = str(Path(sys.executable).with_name("gate"))
TICKS = 4  # One more than gate's longest confirmation.
AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "owner"), ("EMAIL", "owner@example.com"))
}


class Result(NamedTuple):
    project: str
    case: str
    kind: str
    outcome: str  # "woken", "told", "silent", or "invalid" for a case that did not pass and then fail.
    ticks: int
    reason: str


class Stage:
    """One case, with a new gate home and the real command."""

    def __init__(self, project: Path, suite: dict[str, Any], folder: Path, given: argparse.Namespace) -> None:
        self.project, self.suite, self.given, self.groups = project, suite, given, list[int]()
        self.scratch, self.home, self.notes = folder / "scratch", folder / "gate", folder / "notes"
        for each in (self.scratch / "bin", self.scratch / "home", self.notes):
            each.mkdir(parents=True)

    def environment(self, changed: dict[str, str | None]) -> dict[str, str]:
        env = {"HOME": "$SCRATCH/home", "SCRATCH": "$SCRATCH", **AUTHOR, **self.suite["env"]}
        env["PATH"] = f"$SCRATCH/bin:{env['PATH']}"
        return {
            name: value.replace("$SCRATCH", str(self.scratch))
            for name, value in (env | changed).items()
            if value is not None
        }

    def shell(self, line: str | None) -> None:
        """What it leaves running lasts until the case is over."""
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        started = subprocess.Popen(
            ["/bin/sh", "-c", line or ":"], cwd=self.project, env=self.environment({}), start_new_session=True, **quiet
        )
        self.groups.append(started.pid)
        started.wait()

    def tick(self, changed: dict[str, str | None]) -> dict[str, Any]:
        notes, setup = shlex.quote(str(self.notes)), None if self.given.no_setup else self.suite["setup"]
        options = ["--name", "tests", "--confirm-delay", "0", "--settle", "0", "--timeout", self.given.timeout]
        options += ["--write", str(self.notes), "--agent-cmd", f"echo woken >> {notes}/woken"]
        options += ["--notify-cmd", f"echo told >> {notes}/told"]
        options += ["--setup", setup] if setup else []
        options += shlex.split(self.given.options)
        ran = subprocess.run(
            [self.given.gate, "once", "--json", *options, "--", self.suite["probe"]],
            cwd=self.project,
            env={**self.environment(changed), "GATE_HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return json.loads(ran.stdout) if ran.stdout else {"outcome": "refused", "reason": ran.stderr.strip()}

    def play(self, case: dict[str, Any]) -> tuple[str, int, str]:
        self.shell(case.get("prepare"))
        if (tick := self.tick({}))["outcome"] != "passed":
            return "invalid", 0, f"It did not pass at first. {tick['reason']}"
        if self.given.never_passed:
            shutil.rmtree(self.home)
        time.sleep(1)  # Python misses an edit of the same size that is made within a second.
        self.shell(case["break"])
        for count in range(1, TICKS + 1):
            tick = self.tick(case.get("env") or {})
            beat = tick.get("heartbeat") or {}
            reason = f"{tick['reason']} {beat.get('reason', '')}".strip()
            if (self.notes / "woken").exists():
                return "woken", count, reason
            if tick["outcome"] == "passed" and count == 1:
                return "invalid", count, "It did not fail."
        return "told" if (self.notes / "told").exists() else "silent", TICKS, reason

    def restore(self, case: dict[str, Any], branch: str, commit: str) -> None:
        self.shell(case.get("restore"))
        self.shell(f"git checkout -qf {shlex.quote(branch)}; git reset -q --hard {commit}; git clean -qfd")
        for group in self.groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)


def score(project: Path, cases: Path, given: argparse.Namespace) -> list[Result]:
    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=project, capture_output=True, text=True, check=True).stdout.strip()

    if git("status", "--porcelain"):
        sys.exit(f"{project} has uncommitted work, which the cases would erase. Give a clean checkout.")
    suite, branch, commit = json.loads(cases.read_text()), git("branch", "--show-current"), git("rev-parse", "HEAD")
    results = []
    for case in (each for each in suite["cases"] if not given.only or each["id"] in given.only):
        with tempfile.TemporaryDirectory(prefix="faults-") as folder:
            stage = Stage(project, suite, Path(folder), given)
            try:
                results.append(Result(cases.parent.name, case["id"], case["kind"], *stage.play(case)))
            finally:
                stage.restore(case, branch or commit, commit)
        print(json.dumps(results[-1]._asdict()), file=sys.stderr, flush=True)
    return results


def summary(results: list[Result]) -> str:
    def row(project: str, kind: str) -> tuple[object, ...]:
        seen = Counter(each.outcome for each in results if each.kind == kind and project in (each.project, "All"))
        return project, kind, seen.total(), *(seen[each] for each in ("woken", "told", "silent", "invalid"))

    projects = (*dict.fromkeys(each.project for each in results), "All")
    titles = ("Project", "Kind", "Cases", "Woken", "Asleep, owner told", "Asleep, nobody told", "Invalid")
    return table(titles, (row(project, kind) for project in projects for kind in ("machine", "defect")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PROJECT CASES")
    parser.add_argument("--gate", default=GATE, help="the command to score")
    parser.add_argument("--no-setup", action="store_true", help="do not give gate the project's install command")
    parser.add_argument("--never-passed", action="store_true", help="have gate forget the passing tick of each case")
    parser.add_argument("--options", default="", help="more options for the check, as in --options=--network")
    parser.add_argument("--timeout", default="60s", help="for each run of the probe")
    parser.add_argument("--only", action="append", help="the id of a case to run")
    given = parser.parse_args()
    if len(given.paths) % 2:
        parser.error("give a file of cases after each project")
    pairs = zip(given.paths[::2], given.paths[1::2], strict=True)
    print(summary([each for project, cases in pairs for each in score(project.resolve(), cases.resolve(), given)]))


if __name__ == "__main__":
    main()
