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


def test_a_patch_that_could_not_be_verified_is_tried_again_before_another_is_paid_for(gate):
    gate.write(".gitignore", "tool\n")
    (tool := gate.write("tool", f"#!/bin/sh\n{SUITE}\n")).chmod(0o755)
    broken_project(gate)
    reviews = gate.tally("reviews")
    reviewer = ("--reviewer-cmd", f"{reviews.add}; echo sound")
    options = gate.options(*reviewer, "--read", gate.notes, agent=f"{until_released(gate)}; {FIX}; echo Fixed the sign")
    repair = gate.start("once", *options, "--", "./tool")
    wait_for(lambda: gate.runs)
    away = tool.rename(gate.root / "tool")  # As an install would, for a while.
    release(gate)
    repair.wait()
    assert gate.history()[0]["heartbeat"]["patch"]["state"] == "stale"
    away.rename(tool)
    assert gate.json("once", "c")["heartbeat"]["patch"]["state"] == "verified"
    assert (len(gate.runs), len(reviews), gate.status()["state"]) == (1, 1, "patch-waiting")
    assert "2 of 3" in gate("why").stdout, "the review is a call to a model"
    assert "Fixed the sign" in gate.told.text
    gate("apply", code=0)


def test_so_is_one_whose_lines_were_edited_for_a_while_and_its_review_still_stands(gate):
    broken_project(gate)
    reviews = gate.tally("reviews")
    gate.once(SUITE, "--reviewer-cmd", f"{reviews.add}; echo doubtful: it is too neat", "--max-runs", "2", agent=FIX)
    gate.write("calc.py", BROKEN.replace("a - b", "b - a"))
    assert "stale" in gate("apply", code=2).stderr
    gate.write("calc.py", BROKEN)
    assert gate.json("once", "c")["heartbeat"]["patch"]["state"] == "suspect"
    assert (len(gate.runs), len(reviews)) == (1, 1)
    gate("reject", code=0)
    gate("once", "c")
    assert len(gate.runs) == 2, "trying it again took no attempt"
    assert "No wake. The change in patch 1" in gate("history", "c").stdout
    assert gate.history()[1]["heartbeat"]["cost"] == 0


def test_a_patch_that_is_rejected_while_it_is_tried_again_is_not_applied(gate):
    broken_project(gate)
    reviews = gate.tally("reviews")
    reviewer = f"{reviews.add}; [ $(wc -l < {reviews}) = 1 ] && exit; {until_released(gate)}; echo sound"
    gate.once(SUITE, "--reviewer-cmd", reviewer, "--apply", "auto", agent=FIX)
    gate.write("calc.py", BROKEN.replace("a - b", "b - a"))
    gate("apply", code=2)
    gate.write("calc.py", BROKEN)
    again = gate.start("once", "c")
    wait_for(lambda: len(reviews) == 2)
    gate("reject", code=0)
    release(gate)
    again.wait()
    assert (gate.project / "calc.py").read_text() == BROKEN
    assert "Patch 1 became rejected" in gate.history()[0]["heartbeat"]["reason"]
