"""A repair shares its time with other checks' ticks, and with the owner's work."""

import pytest

from tests.support.cli import wait_for
from tests.support.scenes import BROKEN, FIX, FIXED, SUITE, TEST, broken_project, release, until_released


def repair_during(gate, owners_work, agent=FIX):
    """Returns the run. The branch `good` lacks the failure, and its test."""
    gate.write("calc.py", FIXED)
    gate.write("test_other.py", TEST.replace("1, 2", "3, 0"))
    gate.commit()
    gate.git("branch", "good")
    broken_project(gate)
    options = gate.options("--apply", "auto", agent=f"{until_released(gate)}; {agent}")
    repair = gate.start("once", *options, "--", SUITE)
    wait_for(lambda: gate.runs)
    owners_work()
    release(gate)
    repair.wait()
    return gate.history()[0]["heartbeat"]


def test_a_switch_of_branch_during_the_run_does_not_waste_it(gate):
    run = repair_during(gate, lambda: gate.git("switch", "-q", "good"))
    assert (run["patch"]["state"], "It takes back commit" in run["reason"]) == ("verified", True)
    gate("once", "c", code=0)
    gate.git("switch", "-q", "-")
    gate("once", "c")
    assert (gate.status()["state"], len(gate.runs)) == ("patch-waiting", 1)
    gate("apply", code=0)


def test_nor_does_a_half_written_edit_but_the_patch_is_left_to_the_owner(gate):
    run = repair_during(gate, lambda: gate.write("test_new.py", "def half("), FIX.replace("a + b", "b + a"))
    assert (run["patch"]["state"], "the code that the agent was given" in run["reason"]) == ("verified", True)
    assert (gate.project / "calc.py").read_text() == BROKEN


@pytest.mark.parametrize(("body", "state"), [("a * b", "failed"), ("3", "suspect")])
def test_a_bad_patch_gains_nothing_from_a_switch_of_branch(gate, body, state):
    agent = f"echo 'def add(a, b): return {body}' > calc.py"
    assert repair_during(gate, lambda: gate.git("switch", "-q", "good"), agent)["patch"]["state"] == state


def test_a_siblings_probe_waits_for_its_tick(gate):
    broken_project(gate)
    hold, starts = gate.notes / "hold", gate.tally("starts")
    gate.once(f"{starts.add}; [ ! -e {hold} ] || {until_released(gate)}", name="lint", code=0)
    hold.touch()
    tick = gate.start("once", "lint")
    wait_for(lambda: len(starts) == 2)
    repair = gate.start("once", *gate.options(agent=FIX), "--", SUITE)
    wait_for(lambda: gate.runs and "on lint" in gate("status", "c").stdout)
    gate("agent", code=0)  # Time in which it could start.
    assert len(starts) == 2
    release(gate)
    assert (tick.wait(), repair.wait(), len(starts)) == (0, 1, 3)
