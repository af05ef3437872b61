import fcntl
import json

import pytest

from tests.support.cli import wait_for
from tests.support.programs import install, login_shell

SECRET = "v9Lq" * 6


def findings(gate, *arguments, code, **settings):
    found = {}
    for each in gate.json("doctor", *arguments, code=code, **settings):
        found[each["topic"]] = f"{found.get(each['topic'], '')}{each['ok']}: {each['message']}\n"
    return found


def saved(gate, probe, **options):
    """With no daemon, and no tick yet."""
    usual = {"every": "manual", "notify_cmd": f"cat >> {gate.told}", "write": str(gate.notes)}
    gate.write("checks.d/c.yaml", json.dumps({"probe": probe, **usual, **options}))
    gate.write("a.txt", "a")
    gate.commit()
    gate("add", "--no-daemon", code=0)


def test_a_sound_set_up_passes_with_no_tick_and_no_agent_run(gate):
    ran = gate.tally("ran")
    saved(gate, f"{ran.add}; cat a.txt", agent_cmd=gate.runs.add)
    found = findings(gate, code=0)
    assert found["probe"] == "True: It runs, and passes.\n"
    assert found["copy"] == "True: The probe passes in a copy.\n"
    assert (len(ran), len(gate.runs), gate.history()) == (2, 0, [])
    assert gate.notices == ["gate: a test notice"]
    assert gate("doctor", "c", code=0).stdout.endswith("No problems found.\n")


def test_it_names_the_agent_and_the_credential_that_would_be_billed(gate):
    asked = gate.tally("asked")
    install(gate, "claude", f"echo \"$*\" >> {asked}; echo '2.0.1 (Claude Code)'")
    found = findings(gate, code=0, env={"ANTHROPIC_API_KEY": SECRET})
    assert "2.0.1" in found["agent"]
    assert "ANTHROPIC_API_KEY (billed" in found["agent"]
    assert SECRET not in str(found)
    assert asked.lines == ["--version"]


def test_it_says_how_to_take_up_an_agent_that_came_after_the_check(gate):
    saved(gate, "true")
    install(gate, "claude", "echo '2.0.1 (Claude Code)'")
    key = {"ANTHROPIC_API_KEY": SECRET}
    assert "this shell has claude. To use that, run `gate add` again." in findings(gate, code=0, env=key)["agent"]
    gate("add", "--no-daemon", code=0, env=key)
    assert "ANTHROPIC_API_KEY (billed" in findings(gate, code=0, env=key)["agent"]


def test_a_probe_that_finds_a_fault_is_not_a_fault_of_the_set_up(gate):
    saved(gate, "echo AssertionError; exit 1", agent_cmd=gate.runs.add)
    assert "fails the same way in a copy" in findings(gate, code=0)["copy"]


@pytest.mark.parametrize(
    ("probe", "options", "topic", "fix"),
    [
        ("true; no-such-tool", {}, "probe", "blind"),
        ("sleep 60", {"timeout": "0.2s"}, "probe", "--timeout"),
        ("true", {"notify_cmd": "echo no route; exit 3"}, "notices", "no route"),
        ("true", {"agent_cmd": "no-such-agent"}, "agent", "no-such-agent was not found"),
        ('test -n "$DEPLOY_TOKEN"', {"agent_cmd": "true"}, "copy", "--pass-env DEPLOY_TOKEN"),
        ('test -z "$DEPLOY_TOKEN"', {"agent_cmd": "true"}, "copy", "passes in a copy"),
    ],
)
def test_a_problem_comes_with_its_fix(gate, probe, options, topic, fix):
    gate.env["DEPLOY_TOKEN"] = SECRET
    saved(gate, probe, **options)
    found = findings(gate, code=1)
    assert [name for name, text in found.items() if "False: " in text] == [topic]
    assert fix in found[topic]


def test_what_a_probe_lacks_in_a_copy_is_found_while_it_passes(gate):
    (data := gate.root / "user/data").mkdir()
    saved(gate, f"ls {data}", agent_cmd=gate.runs.add)
    assert f"`--read {data}`" in findings(gate, code=1)["copy"]


def test_it_names_the_secrets_that_a_reboot_would_lose(gate):
    login_shell(gate, KEPT_TOKEN=SECRET)
    gate.env |= {"KEPT_TOKEN": SECRET, "LOST_TOKEN": SECRET[::-1]}
    saved(gate, 'test -n "$LOST_TOKEN"')
    assert "does not set LOST_TOKEN. " in findings(gate, code=0)["secrets"]
    del gate.env["LOST_TOKEN"]
    assert "lacks LOST_TOKEN" in findings(gate, code=1)["probe"]


def test_it_tries_the_probe_with_the_secrets_that_the_daemon_holds(gate):
    gate.new("1h", 'test -n "$HELD_TOKEN"', env={"HELD_TOKEN": SECRET})
    wait_for(gate.history)
    assert "lacks" not in findings(gate, code=0)["probe"]


def test_a_schedule_needs_the_daemon_or_cron(gate):
    gate.new("1h", "true")
    wait_for(gate.history)
    assert "gate service install" in findings(gate, code=0)["reboot"]
    gate("shutdown", code=0)
    assert "gate restart" in findings(gate, code=1)["daemon"]
    gate("tick", code=0)
    assert "`gate tick` ran" in findings(gate, code=0)["daemon"]


def test_it_runs_nothing_of_a_changed_file_or_a_stopped_check(gate):
    ran = gate.tally("ran")
    text = "every: manual\nprobe: {0}\nnotify_cmd: {0}\n"
    gate.write("checks.d/changed.yaml", text.format("true"))
    gate.write("checks.d/stopped.yaml", text.format(ran.add))
    gate("add", "--no-daemon", code=0)
    gate("stop", "stopped", code=0)
    gate.write("checks.d/changed.yaml", text.format(ran.add))
    assert "gate add" in gate("doctor", "changed", code=0).stdout
    gate("doctor", "stopped", code=0)
    assert len(ran) == 0


def test_it_probes_only_under_the_locks_of_a_tick(gate):
    saved(gate, "env -u GATE_INSIDE gate once c; test $? = 75", lock="../lock")
    assert findings(gate, code=0)["probe"].startswith("True")
    with (gate.root / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "not tried" in findings(gate, code=0)["probe"]


@pytest.mark.parametrize(("file", "topic"), [("agents.yaml", "agents"), ("checks/c.json", "check"), ("*.db", "ledger")])
def test_a_damaged_file_is_named_and_left_as_it_is(gate, file, topic):
    gate.agents("default: {}")
    saved(gate, "true")
    (path,) = gate.home.glob(file)
    path.write_text("{damaged" * 200)
    assert str(path) in findings(gate, code=1)[topic]
    assert path.read_text() == "{damaged" * 200


def test_a_probe_cannot_call_the_doctor(gate):
    gate.once("gate doctor")
    assert "Only a person can" in gate("logs", "c").stdout
