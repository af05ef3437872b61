"""`set`, `stop --for`, several names at once, and the answers to "how are things?" and "what happened?"."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.cli import wait_for
from tests.support.scenes import FAILS, FIX, SUITE, broken_project, made_up_secret, priced, release, until_released


def test_set_changes_only_what_it_is_given_and_replace_lists_what_it_drops(gate):
    ticks, secret = gate.tally("ticks"), made_up_secret()
    probe = f"echo $COLOUR $API_TOKEN >> {ticks}"
    gate.new("1h", probe, "--ask", "--max-runs", "1", env={"COLOUR": "teal", "API_TOKEN": secret})
    wait_for(lambda: gate.history())
    said = gate.json("set", "c", "--every", "10m", "--context", f"echo {secret}", env={"API_TOKEN": secret})
    assert [each["option"] for each in said["changes"]] == ["every", "context"]
    assert [said["options"][key] for key in ("every", "ask", "max_runs")] == ["10m", "on", "1"]
    assert secret not in json.dumps(said) + (gate.home / "checks/c.json").read_text()
    assert wait_for(lambda: ticks.lines[1:]) == [f"teal {secret}"]
    assert "ask" not in gate.json("set", "c", "--unset", "ask")["options"]
    assert "--timeout" in gate("set", "c", "--timeout", "soon", code=2).stderr
    assert "3, where it was 1" in gate.new("10m", probe, "--replace").stdout


def test_set_takes_several_checks(gate):
    gate.write("checks.d/both.yaml", "- {name: a, probe: ls, every: 1h}\n- {name: b, probe: ls, every: 1h}\n")
    gate("add", "--no-daemon", code=0)
    assert "no check" in gate("set", "a", "typo", "--ask", code=2).stderr
    assert "--every: " in gate("set", "a", "--every", "10", code=2).stderr
    assert "one check at a time" in gate("set", "a", "b", "--", "true", code=2).stderr
    assert [len(each["changes"]) for each in gate.json("set", "--all", "--ask")] == [1, 1]


def test_status_says_what_comes_after_a_run_that_fixed_nothing_and_after_resume(gate):
    gate.commit()
    gate.once(FAILS, "--max-runs", "2", agent="true")
    assert gate.status()["note"].endswith(
        "made no patch. gate tries again at the next tick, or now with `gate wake c`."
    )
    gate("once", "c")
    assert gate.json("once", "c")["asleep"] == "attempts-spent"
    gate("resume", code=0)
    assert gate.status()["note"].startswith("gate tries again")


def test_resume_does_not_leave_the_new_attempts_to_the_schedule(gate):
    gate.commit()
    gate.new("1h", FAILS, "--max-runs", "1", agent="true")
    wait_for(lambda: gate.status()["state"] == "needs-person")
    gate("resume", code=0)
    wait_for(lambda: len(gate.runs) == 2)


def test_what_is_set_over_a_file_outlasts_add_until_it_is_replaced(gate):
    text = "defaults:\n  every: 1h\n  ask: true\nchecks:\n- {name: a, probe: ls}\n- {name: b, probe: ls, every: 2h}\n"
    file = gate.write("checks.d/both.yaml", text)
    gate("add", "--no-daemon", code=0)
    gate("set", "a", "--network", "--unset", "ask", code=0)
    assert "--network" in gate("add", "--no-daemon", code=0).stdout
    a, b = (json.loads(gate("set", "--json", name).stdout)["options"] for name in "ab")
    assert (a["every"], a["network"], "ask" in a, b["every"], b["ask"]) == ("1h", "on", False, "2h", "on")
    gate("add", "--no-daemon", "--replace", code=0)
    assert ("network" in gate.json("set", "a")["options"], file.read_text()) == (False, text)


def test_a_window_ends_by_itself_with_no_fresh_budget_and_starts_nothing_that_was_stopped(gate):
    gate.commit()
    gate.new("1h", FAILS, "--max-runs", "1", agent="true")
    gate.new("1h", "true", name="idle")
    wait_for(lambda: gate.status()["state"] == "needs-person")
    assert "no check" in gate("stop", "idle", "typo", code=2).stderr
    assert gate.status("idle")["state"] != "stopped"
    gate("stop", "idle", code=0)
    assert [each["name"] for each in gate.json("stop", "--all", "--for", "1h")] == ["c", "idle"]
    assert (gate.status()["state"], gate("wake", "c").returncode) == ("stopped", 2)
    ticked = len(gate.history())
    gate("stop", "c", "idle", "--for", "0.5s", code=0)
    wait_for(lambda: len(gate.history()) > ticked)
    assert (gate.history()[0]["asleep"], len(gate.runs)) == ("attempts-spent", 1)
    assert "stays so" in gate("wake", "--all", code=0).stdout
    assert gate.status("idle")["state"] == "stopped"


def test_a_prompt_gets_one_line_for_this_checkout_alone(gate):
    gate.commit()
    gate.git("worktree", "add", "-q", "inner")
    gate.write("sub/file")
    gate.once("true", "--cwd", "sub", name="fine")
    gate.once(FAILS, "--cwd", "inner", name="red")
    assert gate("status", "--here", "--short", code=0).stdout == "1 healthy\n"
    assert gate("status", "--here", "--short", cwd=gate.project / "inner", code=1).stdout == "red failing\n"
    assert gate("status", "--short", code=1).stdout == "red failing, 1 healthy\n"
    assert gate("status", "--here", "--short", cwd=gate.notes, code=0).stdout == ""


def test_since_tells_what_broke_what_was_repaired_what_it_cost_and_what_waits(gate):
    broken_project(gate)
    gate.once(SUITE, agent=f"{FIX}; {priced(0.25)}")
    night = gate.json("stats", "--since", "12 h")
    assert ([each["check"] for each in night["broke"]], night["cost"], night["repairs_verified"]) == (["c"], 0.25, 1)
    assert (night["repaired"][0]["files"], night["waiting"][0]["state"]) == (["calc.py"], "patch-waiting")
    assert "gate apply c" in gate("stats", "--since", "12h").stdout
    gate.once("true", name="other")
    gate("apply", code=0)
    gate("once", "c", code=0)
    assert gate.json("stats", "--since", "12h")["repairs_verified"] == 1
    quiet = gate.json("stats", "--since", "1ms")
    assert [quiet[key] for key in ("ticks", "cost", "broke", "repaired", "waiting")] == [0, 0, [], [], []]
    assert [len(gate.json("history", "c", "--since", since)) for since in ("1ms", "1h")] == [0, 2]
    assert "--since" in gate("stats", "--since", "12", code=2).stderr


@pytest.mark.parametrize("command", [["new", "manual"], ["once"]], ids=["new", "once"])
def test_a_slow_remote_shows_progress_on_a_terminal(gate, command):
    gate.commit()
    gate.git("remote", "add", "origin", "nowhere:project")
    env = gate.env | {"TERM": "xterm", "GIT_SSH_COMMAND": f"{until_released(gate)}; false"}
    ours, theirs = pty.openpty()
    argv = [*gate.program, *command, *gate.options("--ref", "origin/main"), "--", "true"]
    with subprocess.Popen(argv, cwd=gate.project, env=env, stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            shown = b""
            while b"checking the branch" not in shown and (more := terminal.read(4096)):
                shown += more
            release(gate)
            with suppress(OSError):  # Linux ends a terminal's output with an error.
                terminal.read()
    assert b"checking the branch" in shown


def test_a_file_has_not_changed_if_only_its_line_endings_or_its_mark_have(gate):
    text = "name: a\nprobe: ls\nevery: 1h\n"
    file = gate.write("checks.d/a.yaml", text)
    gate("add", "--no-daemon", code=0)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "has changed" not in gate("status").stdout
    file.write_text(text.replace("1h", "2h"))
    assert "has changed" in gate("status").stdout
