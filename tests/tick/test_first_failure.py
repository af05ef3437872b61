"""A check that has never passed, in a repository that has a past, through the real command."""

import subprocess

import pytest

from gate.tick.first_failure import OLD_AFTER_COMMITS
from tests.support.cli import wait_for
from tests.support.scenes import BROKEN, FAILS, FIX, FIXED
from tests.tick.asking import ask, would_wake
from tests.tick.test_cause import SUMS, commit


def with_a_past(gate):
    """The first commit has only calc.py. `check` comes with the second."""
    gate.git("init", "-q", "-b", "main")
    stream = ""
    for number in range(OLD_AFTER_COMMITS + 3):
        name, text = {0: ("calc.py", FIXED), 1: ("check", ". ./local\n")}.get(number, ("notes", str(number)))
        stream += f"commit refs/heads/main\ncommitter A <a@example.com> {10**9 + number * 86400} +0000\n"
        stream += f"data 4\nWork\nM 644 inline {name}\ndata {len(text)}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=gate.project, input=stream, text=True, check=True)
    gate.git("reset", "-q", "--hard")
    gate.write(".git/info/exclude", "local\n")


def test_a_defect_that_old_commits_have_too_gets_its_repair(gate):
    with_a_past(gate)
    gate.write("local", FAILS)
    assert would_wake(ask(gate, "sh check"))


def test_a_tool_that_crashes_on_every_commit_waits_for_its_owner(gate):
    with_a_past(gate)
    gate.write("local", "echo 'Error: no options'; echo '    at main (/app/node_modules/runner/cli.js:1:2)'; exit 1")
    assert "`gate wake c` has it repaired" in ask(gate, "sh local")["reason"]
    gate("wake", "c")
    wait_for(lambda: would_wake(gate.history()[0]), "the wake")


def test_code_that_passes_in_a_copy_wakes_nothing(gate):
    with_a_past(gate)
    tick = ask(gate, f'[ -z "$DEPLOY_TOKEN" ] || {{ {FAILS}; }}', env={"DEPLOY_TOKEN": "made-up-value"})
    assert (tick["asleep"], "passes in a copy" in tick["reason"]) == ("environment", True)


@pytest.mark.parametrize("later", [0, 2])
def test_the_commit_that_broke_it_is_found(gate, later):
    with_a_past(gate)
    broken = commit(gate, calc_py=BROKEN)
    for number in range(later):
        commit(gate, notes=f"more {number}")
    assert ask(gate, SUMS)["culprit"]["commit"] == broken


@pytest.mark.parametrize("has_passed", [False, True])
def test_a_patch_that_adds_a_test_beside_uncommitted_edits_costs_at_most_six_probe_runs(gate, has_passed):
    with_a_past(gate)
    probes = gate.tally("probes")
    probe, agent = f"{probes.add}; {SUMS}", FIX.replace("a + b", "b + a") + "; echo 'assert 1 + 1 == 2' > test_new.py"
    if has_passed:
        gate.once(probe, agent=agent, code=0)
    commit(gate, calc_py=BROKEN)
    gate.write("notes", "half a thought")
    patch = gate.once(probe, agent=agent)["heartbeat"]["patch"]
    assert patch["state"] == "verified"
    assert len(probes) - has_passed == 6
