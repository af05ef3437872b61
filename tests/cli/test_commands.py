"""Usage, names, exit codes and damaged files."""

import json
import signal

import pytest

from gate.cli import main
from tests.support.cli import GATE, PATIENCE, wait_for
from tests.support.scenes import FAILS, IDLE, woke


@pytest.mark.parametrize("command", main.COMMANDS)
def test_each_help_has_an_example(gate, command):
    assert "Example" in gate(command, "--help", code=0).stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["new", "30m"], "after --"),
        (["new", "30m", "npm", "test"], "after --"),
        (["new", "--", "true"], "schedule is missing"),
        (["new", "30", "--", "true"], "30m"),
        (["new", "61 * * * *", "--", "true"], "cron"),
        (["new", "30m", "--", "no-such-program", "test"], "not on PATH"),
        (["new", "30m", "--", "no-such-program test"], "not on PATH"),
        (["new", "--cwd", "nowhere", "30m", "--", "true"], "does not exist"),
        (["new", "--timeout", "5", "30m", "--", "true"], "--timeout"),
        (["new", "--name", "../x", "30m", "--", "true"], "not a name"),
        (["new", "--agent", "CLUADE", "30m", "--", "true"], "Did you mean claude"),
        (["new", "--after", "db", "30m", "--", "true"], "no check db"),
        (["new", "--expect", "(", "30m", "--", "true"], "regular expression"),
        (["once", "--"], "after --"),
        (["stauts"], "Did you mean status"),
        (["once", "npm", "test"], "after --"),
        (["why"], "no checks yet"),
        (["histroy"], "Did you mean history"),
    ],
)
def test_bad_usage_names_the_cause_and_saves_nothing(gate, arguments, complaint):
    assert complaint in gate(*arguments, code=2).stderr
    assert gate.json("status", code=0) == []


def test_new_refuses_a_duplicate_unless_told_to_replace_it(gate):
    gate("new", "--agent", "none", "2", "hours", "--", "true", code=0)
    assert "already exists" in gate("new", "1h", "--", "true", code=2).stderr
    gate("new", "--replace", "--agent", "none", "1h", "--", "true", code=0)
    assert [each["schedule"] for each in gate.json("status")] == ["every 1h"]


def test_the_same_folder_and_command_are_the_same_check(gate):
    gate("once", "--name", "mine", "--", "true", code=0)
    assert gate.json("once", "--", "true")["check"] == "mine"
    names = {gate.json("once", "--", "echo", "a", "b", word)["check"] for word in ("c", "d", "c", "d")}
    assert len(names) == 2


def test_options_given_to_once_on_a_scheduled_check_hold_for_that_tick_only(gate):
    gate.new("manual", "echo hello")
    assert gate.json("once", "--expect", "goodbye", "c", code=1)["outcome"] == "failing"
    assert gate.json("once", "c", code=0)["outcome"] == "passed"


def test_the_command_runs_exactly_as_given(gate):
    words = ["two words", "", "$HOME", "--json", "--", "*", "é"]
    gate("once", "--name", "c", "--", "printf", "[%s]", *words, code=0)
    assert gate.json("logs")["output"] == "".join(f"[{word}]" for word in words)


def test_what_is_typed_need_not_be_utf8(gate):
    assert gate.once("false", "--task", "Mend the caf\udce9.", agent="cat")["heartbeat"]
    assert "there is no check" in gate("why", "caf\udce9", code=2).stderr


def test_a_check_keeps_the_environment_of_the_shell_that_made_it(gate):
    for name in ("one", "two"):
        gate.new("1h", "echo $FLAVOUR", name=name, env={"FLAVOUR": name})
    for name in ("one", "two"):
        wait_for(lambda name=name: gate.history(name))
        assert gate("logs", name).stdout == f"{name}\n"


def test_cron_sees_the_checks_made_in_a_shell_with_its_own_folders(gate):
    del gate.env["GATE_HOME"]
    shell = {"XDG_STATE_HOME": str(gate.root / "state"), "XDG_CONFIG_HOME": str(gate.root / "config")}
    gate("once", "--name", "c", "--", "pwd", env=shell, code=0)
    gate("once", "c", cwd="/", env={"PATH": "/usr/bin"}, code=0)
    assert len(gate.json("history", "c", env=shell)) == 2
    assert gate("logs", "c", cwd="/").stdout == f"{gate.project}\n"


def test_inside_a_probe_once_only_runs_its_command_and_changes_are_refused(gate):
    gate.once(f"{GATE} once -- echo inner && ! {GATE} stop c && ! {GATE} wake c", code=0)
    assert gate("logs").stdout.startswith("inner\n")
    assert len(gate.json("history")) == 1


def test_run_ends_by_its_rule_and_exits_as_its_last_tick_did(gate):
    done = gate("run", "--json", *gate.options("--max-ticks", "3"), "0.1s", "--", FAILS, code=1)
    assert [json.loads(line)["outcome"] for line in done.stdout.splitlines()] == ["failing"] * 3
    assert "ended" in done.stderr
    assert gate.status()["next_tick"] is None


def test_ctrl_c_ends_run(gate):
    running = gate.start("run", *gate.options(), "1h", "--", "true")
    wait_for(lambda: gate.json("history"))
    running.send_signal(signal.SIGINT)
    assert running.wait(PATIENCE) == 0


@pytest.mark.parametrize("path", ["ledger.db", "checks/c.json"])
def test_a_cut_file_is_named_and_kept_and_resets_no_budget(gate, path):
    gate.once(FAILS, "--max-runs", "1", agent=IDLE)
    file = gate.home / path
    whole = file.read_bytes()
    for cut in (b"", whole[: len(whole) // 2]):
        file.write_bytes(cut)
        for command in (["status"], ["tick"], ["once", "c"], ["once", *gate.options(agent=IDLE), "--", FAILS]):
            done = gate(*command, code=2)
            assert str(file) in done.stdout + done.stderr
        assert file.read_bytes() == cut
    file.write_bytes(whole)
    assert not woke(gate.json("once", "c", code=1))


def test_a_ledger_that_was_moved_aside_holds_wakes_until_a_person_resumes(gate):
    gate.once(FAILS, "--max-runs", "1", agent=IDLE)
    (gate.home / "ledger.db").unlink()
    assert not woke(gate.json("once", "c", code=1))
    gate("resume", "c", code=0)
    assert woke(gate.json("once", "c", code=1))


def test_one_damaged_check_does_not_stop_the_others(gate):
    for name in ("bad", "good"):
        gate.new("0.3s", "true", name=name)
    (gate.home / "checks/bad.json").write_text("{")
    seen = len(gate.history("good"))
    wait_for(lambda: len(gate.history("good")) > seen + 2)
    wait_for(lambda: gate.notices)
    assert "bad.json" in gate.told.text
    gate("rm", "bad", code=0)
    assert [each["name"] for each in gate.json("status")] == ["good"]


def test_a_folder_that_has_gone_is_reported_and_wakes_nothing(gate):
    (folder := gate.project / "sub").mkdir()
    gate.once("true", "--cwd", folder, agent=IDLE)
    folder.rmdir()
    tick = gate.json("once", "c", code=1)
    assert tick["kind"] == "environment"
    assert str(folder) in tick["reason"]
