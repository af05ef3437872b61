"""Runs each `gate` command in the README and the guides, in a small project with stand-ins for other programs."""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from gate.ledger.records import Outcome, SkipReason, Status
from tests.support.cli import PATIENCE, Gate

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RESULT = json.dumps({"type": "result", "is_error": False, "result": "Mended it.", "total_cost_usd": 0.01})
STAND_INS = {
    "npm": "grep -q mended app.py || { echo 'AssertionError: not mended'; exit 1; }",
    "claude": f"""[ "$1" = -p ] || exit 0; echo '# mended' > app.py; echo '{RESULT}'""",
    "loop-task": 'while [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done; shift; "$@"',
    **dict.fromkeys(("pytest", "python", "curl", "docker", "redis-cli", "kubectl"), "echo 0"),
    **dict.fromkeys(("systemctl", "launchctl"), "exit 0"),
}
# These report on the project or the stand-ins, and may find fault with them.
MAY_EXIT_1 = r"gate (status|doctor|service status)"
# These need what only their own tests set up: a real export, PostgreSQL, a service manager, other shells, answers,
# a remote.
ELSEWHERE = r"gate import|GATE_DB|gate service install$|gate completion|gate init$|gate apply --pr"
NEEDS_A_SHELL = r"^(?!gate )|[^\w ,.:/=@+-]"  # Anything but plain words after `gate`.


def commands():
    for page in PAGES:
        for language, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", page.read_text()):
            for line in block.replace("\\\n", " ").splitlines():
                if language == "sh" or line.startswith("$ "):
                    line = re.sub(r"\s+# .*", "", line.removeprefix("$ ").removeprefix("* * * * * "))
                    if re.search(r"(^|[ (])gate( |$)|/path/to/", line) and not re.search(ELSEWHERE, line):
                        yield line


def scene_for(line):
    """How far the project's story has gone when someone types this line."""
    if "--name api" in line:
        return "project"
    if "gate new" in line:
        return "watching api"
    if line.startswith("gate undo"):
        return "patch applied"
    return "patch waiting" if re.match(r"gate (why|diff|apply|reject|approve)", line) else "watching tests"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Plays the story once, and keeps a copy of every file at each scene. Gives its driver and the copies' folder."""
    gate, kept = Gate(tmp_path_factory.mktemp("stage")), tmp_path_factory.mktemp("scenes")

    def keep(scene):
        shutil.copytree(gate.root, kept / scene, symlinks=True)

    for name, script in STAND_INS.items():
        gate.write(f"../bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    gate.env |= {"PATH": f"{gate.root}/bin:{gate.env['PATH']}", "ANTHROPIC_API_KEY": "made-up"}
    for log in ("fetch.log", "failure.log"):
        gate.write(log, "fatal: unable to access: Could not resolve host: git.example\n")
    gate.write("checks.d/lint.yaml", "probe: pytest\nevery: 1h\n")
    gate.write("app.py", "# mended\n")
    gate.commit()
    (gate.root / "user/cart").symlink_to(gate.project)
    keep("project")
    gate("once", "--name", "api", "--cwd", gate.notes, "--", "true", code=0)
    keep("watching api")
    gate("once", "--name", "tests", "--confirm-delay", "0", "--", "npm", "test", code=0)
    keep("watching tests")
    gate.write("app.py", "# broken\n")
    gate.commit()
    gate("once", "tests", code=1)
    keep("patch waiting")
    gate("apply", code=0)
    keep("patch applied")
    return gate, kept


@pytest.fixture
def gate(scenes, line):
    gate, kept = scenes
    gate.root.rename(tempfile.mkdtemp(dir=kept))  # Removing it could race with what the last command left running.
    shutil.copytree(kept / scene_for(line), gate.root, symlinks=True)
    yield gate
    gate.close()


LINES = sorted(set(commands()))
# One example of each command starts the installed gate, which shows that the command imports all that it needs.
STARTED_AFRESH = {tuple(line.split()[:2]): line for line in LINES}.values()


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:60])
def test_a_documented_command_works(gate, line):
    if re.match(r"gate (run|serve(?! --urls))", line):  # These go on until they are stopped.
        running = gate.start(*shlex.split(line)[1:], *["--port", "0"] * ("serve" in line))
        assert running.stdout.readline().startswith(("Check", "Review page", "Wake URL", "http"))
        return
    if line in STARTED_AFRESH or re.search(NEEDS_A_SHELL, re.sub("'[^']*'", "", line)):
        done = subprocess.run(
            ["sh", "-c", line.replace("/path/to", str(ROOT / "wrappers"))],
            cwd=gate.project,
            env=gate.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    else:
        done = gate(*shlex.split(line)[1:])
    assert done.returncode in ((0, 1) if re.match(MAY_EXIT_1, line) else (0,)), done.stdout + done.stderr
    assert "gate: " not in done.stderr


@pytest.mark.parametrize("line", ["gate why --json"])
def test_the_page_on_json_names_just_the_fields_that_are_printed(gate, line):
    sections = dict(re.findall(r"(?ms)^## (\w+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/json.md").read_text()))
    status, why = gate.status("tests"), gate.json("why", "tests")
    tick = why["tick"]
    printed = {"Status": status, "Tick": tick, "Run": tick["heartbeat"], "Patch": status["patch"], "Why": why}
    assert gate.json("once", "tests").keys() == tick.keys()
    for title, fields in printed.items():
        rows = re.findall(r"(?m)^\| `(.*?)` \| (.*)", sections[title])
        assert sorted(name for names, _ in rows for name in names.split("`, `")) == sorted(fields)
        for name, meaning in rows:
            if (inner := re.search(r"`\{(.*?)\}`", meaning)) and (value := fields[name]):
                assert inner[1].split(", ") == list(value[0] if isinstance(value, list) else value)
    for title, words in (("Asleep", SkipReason), ("Tick", Outcome), ("Run", Status)):
        assert [each for each in words if f"`{each}`" not in sections[title]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    assert page == PAGES[0] or f"({page.relative_to(ROOT)}" in PAGES[0].read_text()
