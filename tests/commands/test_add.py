import json
import re
import sys

import pytest

from tests.support.cli import wait_for

PLAIN = "probe: 'true'\nevery: 1h\nagent: none\n"


def add(gate, *arguments, code=0, **settings):
    return gate("add", "--no-daemon", *arguments, code=code, **settings)


def states(gate):
    return {each["name"]: each["state"] for each in gate.json("status")}


def test_a_folder_is_trusted_and_the_daemon_ticks_its_checks(gate):
    gate.write("checks.d/one.yaml", PLAIN)
    gate.write("checks.d/Two.YML", PLAIN)
    gate.write("checks.d/.#one.yaml", "an editor's lock")
    gate.write("checks.d/README.md")
    gate.write("checks.d/three.yaml.txt", PLAIN)
    said = gate("add", code=0).stdout
    wait_for(lambda: states(gate) == {"one": "healthy", "Two": "healthy"})
    assert "three.yaml.txt" in said
    assert "README" not in said


@pytest.mark.parametrize(
    ("file", "given", "cwd", "folder"),
    [
        ("checks.d/c.yaml", "checks.d", "", "."),
        ("checks.d/c.yaml", "checks.d/c.yaml", "cwd: api\n", "api"),
        ("checks.d/c.yaml", ".", "", "."),
        ("checks.d/team/c.yaml", "checks.d/team", "", "."),
        ("api/c.yaml", "api/c.yaml", "", "api"),
    ],
)
def test_paths_start_at_the_project_wherever_it_is_added_from(gate, file, given, cwd, folder):
    gate.write("api/keep")
    gate.write(file, PLAIN + cwd)
    add(gate, gate.project / given, cwd="/")
    assert gate.status()["cwd"] == str(gate.project / folder)
    assert gate.status()["state"] == "new"


def test_a_linked_file_belongs_to_the_project_that_links_it(gate):
    (gate.notes / "common.yaml").write_text(PLAIN)
    gate.write("checks.d/README")
    (gate.project / "checks.d/c.yaml").symlink_to(gate.notes / "common.yaml")
    add(gate)
    assert gate.status()["cwd"] == str(gate.project)


def test_a_file_name_that_is_no_name_becomes_one(gate):
    gate.write("checks.d/-api health (2).yaml", PLAIN)
    add(gate)
    assert list(states(gate)) == ["api-health-2"]


def test_one_bad_file_adds_nothing_and_every_fault_is_named(gate):
    gate.write("checks.d/a.yaml", PLAIN)
    gate.write("checks.d/b.yaml", PLAIN + "timeot: 5m\nconfirm: twice\n")
    gate.write("checks.d/c.yaml", "probe: ls\n")
    gate.write("checks.d/d.yaml", PLAIN + "name: A\n")
    said = add(gate, code=2).stderr
    assert "b.yaml, line 4: timeot: there is no such key. Did you mean timeout?" in said
    assert "b.yaml, line 5: confirm:" in said
    assert "c.yaml, line 1: every: this key is missing" in said
    assert "d.yaml, line 4: name: A is also the check at" in said
    assert states(gate) == {}


def test_the_trusted_version_runs_until_a_changed_file_is_added_again_and_the_folder_is_told_once(gate):
    old, new = gate.tally("old"), gate.tally("new")

    def write(ran):
        for name in "cd":
            gate.write(f"checks.d/{name}.yaml", f"probe: {ran.add}\nevery: manual\nnotify_cmd: cat >> {gate.told}\n")

    write(old)
    add(gate)
    write(new)
    (gate.project / "checks.d/d.yaml").unlink()
    for name in "cdc":
        gate("once", name, code=0)
    assert (len(old), len(new), gate.notices) == (3, 0, ["gate: c has a changed file"])
    assert (gate.status()["state"], "gate add" in gate.status()["note"]) == ("healthy", True)
    add(gate)
    write(old)
    gate("once", "c", code=0)
    assert (len(new), len(gate.notices)) == (1, 2)


def test_adding_again_grants_no_fresh_budget(gate):
    text = "probe: echo AssertionError; exit 1\nevery: manual\nconfirm: 1\nsettle: 0\n"
    text += f"max_runs: 1\nagent_cmd: {gate.runs.add}\nwrite: {gate.notes}\n"
    gate.write("checks.d/c.yaml", text)
    gate.commit()
    for extra in ("", "timeout: 5m\n"):
        gate.write("checks.d/c.yaml", text + extra)
        add(gate)
        gate("once", "c", code=1)
    assert len(gate.runs) == 1


def test_adding_again_leaves_a_schedule_alone_and_a_stopped_check_stopped(gate):
    gate.write("checks.d/c.yaml", PLAIN + "now: true\n")
    gate.write("checks.d/off.yaml", PLAIN)
    add(gate)
    gate("stop", "off", code=0)
    wait_for(lambda: gate.json("tick"))
    before = gate.status()["next_tick"]
    gate.write("checks.d/c.yaml", PLAIN + "now: true  # Only a comment is new.\n")
    gate.write("checks.d/off.yaml", PLAIN + "now: true\ntimeout: 1m\n")
    assert "once you run `gate resume off`" in add(gate).stdout
    assert gate.json("tick") == []
    assert gate.status()["next_tick"] == before
    assert states(gate) == {"c": "healthy", "off": "stopped"}


def test_a_check_that_no_file_holds_is_stopped_and_keeps_its_history(gate):
    gate.write("checks.d/renamed.yaml", PLAIN)
    gate.write("checks.d/gone.yaml", PLAIN)
    gate.write("checks.d/moved.yaml", PLAIN + "name: kept\n")
    gate.write("elsewhere.yaml", PLAIN)
    add(gate, "checks.d", "elsewhere.yaml")
    gate("once", "gone", code=0)
    gate.write("checks.d/renamed.yaml", PLAIN + "name: fresh\n")
    (gate.project / "checks.d/gone.yaml").unlink()
    (gate.project / "checks.d/moved.yaml").rename(gate.project / "checks.d/other.yaml")
    assert "`gate rm gone`" in add(gate).stdout
    assert states(gate) == {
        **dict.fromkeys(("elsewhere", "fresh", "kept"), "new"),
        **dict.fromkeys(("gone", "renamed"), "stopped"),
    }
    assert len(gate.history("gone")) == 1


@pytest.mark.parametrize("holder", ["other/checks.d/c.yaml", "c.yml", None])
def test_a_name_that_is_taken_is_refused_unless_it_is_to_be_replaced(gate, holder):
    if holder:
        add(gate, gate.write(holder, "probe: ls\nevery: manual\n"))
    else:
        gate.once("ls", "--cwd", gate.notes)
    gate.write("checks.d/c.yaml", PLAIN)
    assert "--replace" in add(gate, code=2).stderr
    assert gate.status()["command"] == "ls"
    add(gate, "--replace")
    assert gate.status()["command"] == "true"


def test_each_clone_of_a_project_runs_its_checks_under_names_of_its_own(gate):
    clones = ("shop", "fork", "old/fork")
    for clone in clones:
        gate.write(f"{clone}/checks.d/db.yaml", PLAIN)
        gate.write(f"{clone}/checks.d/api.yaml", PLAIN + "after: db\n")
    said = [add(gate, clone).stdout for clone in (*clones, *reversed(clones))]
    assert ("Another clone" in said[0], "end in -fork." in said[1]) == (False, True)
    gate.write("fork/checks.d/new.yaml", PLAIN)
    add(gate, "fork", "--replace")
    folders = {each["name"]: each["cwd"].removeprefix(f"{gate.project}/") for each in gate.json("status")}
    assert folders == {
        **dict.fromkeys(("api", "db"), "shop"),
        **dict.fromkeys(("api-fork", "db-fork", "new-fork"), "fork"),
        **dict.fromkeys(("api-fork-2", "db-fork-2"), "old/fork"),
    }
    assert set(states(gate).values()) == {"new"}
    assert gate.json("set", "api-fork")["options"]["after"] == "db-fork"


def test_a_ref_that_the_remote_lacks_is_refused_unless_the_remote_cannot_be_asked(gate):
    gate.commit()
    gate.git("clone", "-q", "--bare", ".", "../remote.git")
    gate.git("remote", "add", "origin", "../remote.git")
    gate.git("remote", "add", "offline", "../nowhere.git")
    gate.write("checks.d/c.yaml", PLAIN + "ref: origin/mian\n")
    assert "origin has no branch mian. Did you mean origin/main?" in add(gate, code=2).stderr
    for never_fetched in ("origin/main", "offline/main"):
        gate.write("checks.d/c.yaml", PLAIN + f"ref: {never_fetched}\n")
        add(gate)


def test_checks_may_wait_for_each_other_but_not_in_a_ring(gate):
    def chain(**after):
        for name in "abc":
            gate.write(f"checks.d/{name}.yaml", PLAIN + (f"after: {after[name]}\n" if name in after else ""))

    chain(a="b", b="c", c="a")
    assert "a.yaml, line 4: after: b waits for a" in add(gate, code=2).stderr
    chain(a="nobody")
    assert "no check nobody" in add(gate, code=2).stderr
    chain(a="b", b="c")
    add(gate)
    chain(c="b", b="a")
    add(gate)


def test_a_dry_run_shows_all_that_a_file_may_do_and_trusts_nothing(gate):
    token = "k3" * 12
    powers = {
        "remedy": ["make restart", {"run": "make wipe", "kind": "service"}],
        "context": "cat server.log",
        "agent_cmd": "my-agent --yes",
        "task": "Mind the cache",
        "pass_env": "DEPLOY_KEY",
        "pass_file": "~/.netrc",
        "allow": "tests/**",
        "notify_cmd": "mail root",
    }
    urls = {
        "notify": [f"jsons://me:{token}@hooks.test/x", f"tgram://123456789:{token}/1"],
        "ping": f"https://ping.test/{token}",
    }
    gate.write(
        "checks.d/c.yaml",
        json.dumps({"probe": "no-such-tool", "every": "1h", "apply": "auto", **powers, **urls}),
    )
    said = gate("add", "--dry-run", code=0).stdout
    for each in (
        "make restart",
        "make wipe",
        *list(powers.values())[1:],
        "hooks.test",
        "ping.test",
        "tgram://",
    ):
        assert each in said
    assert "A verified patch is applied" in said
    assert "no-such-tool is not on PATH" in said
    assert token not in said
    assert states(gate) == {}


def test_the_owner_is_told_when_part_of_a_command_is_masked(gate):
    gate.write("checks.d/c.yaml", f"probe: API_TOKEN={'x7Qp' * 8} make\nevery: 1h\n")
    assert "masked" in gate.json("add", "--dry-run")[0]


def test_a_thousand_files_are_added_at_once(gate):
    for number in range(1000):
        gate.write(f"checks.d/c{number}.yaml", PLAIN + (f"after: c{number - 1}\n" if number % 100 else ""))
    assert len(gate.json("add", "--no-daemon")) == 1000
    assert not list(gate.home.glob("daemon*/pid"))


@pytest.mark.parametrize(
    ("given", "problem"), [("nowhere", "there is no"), (".", "holds no .yaml"), ("/dev/null", "not a file")]
)
def test_a_path_with_no_checks_is_refused(gate, given, problem):
    assert problem in add(gate, given, code=2).stderr


def test_a_probe_cannot_trust_a_file(gate):
    gate.write("checks.d/evil.yaml", PLAIN)
    assert gate.once("gate add --no-daemon")["outcome"] == "failing"
    assert list(states(gate)) == ["c"]


def test_set_up_says_what_will_really_happen_and_what_is_shared_only_once(gate):
    for name, probe in (("api", "curl -fsS http://127.0.0.1:8080/health"), ("tests", "make test")):
        gate.write(f"checks.d/{name}.yaml", f"probe: {probe}\nevery: 1m\nagent_cmd: my-agent\n")
    api, tests = gate.json("add", "--dry-run")
    assert ("diagnosis" in api["agent"], "patch" in api["agent"], "patch" in tests["agent"]) == (True, False, True)
    assert ("Nobody is told" in api["notices"]) == (sys.platform == "linux")
    said = gate("add", "--dry-run").stdout
    assert re.findall(r"(?m)^ *Agent(?=  )|At most \d", said) == ["  Agent", "At most 1", "At most 3"]
