"""Whether a failure is the code's, the machine's or unfinished work, through the real command."""

import json
import os
import socket
import sys
import time
from functools import partial

import pytest

from tests.support.programs import time_out_on
from tests.support.scenes import BROKEN, FAILS, FIX, FIXED, OFFLINE, SUITE, TEST, made_up_secret
from tests.tick.asking import ask, would_wake

RED_TEST = TEST + "    def test_more(self):\n        self.assertEqual(add(1, 1), 3)\n"
# It judges the same files as SUITE, with no Python to start.
SUMS = (
    "! { grep -q 'a - b' calc.py && echo 'FAILED test_calc.py::test_add - assert 0'"
    " || { grep -q test_more test_calc.py && echo 'FAILED test_calc.py::test_more - assert 0'; }; }"
)


def commit(gate, subject="Change", **files):
    for name, text in files.items():
        gate.write(name.replace("_py", ".py"), text)
    gate.git("add", "-A")
    gate.git("commit", "-q", "--allow-empty", "-m", subject)
    return gate.git("rev-parse", "HEAD").strip()


def healthy(gate, probe=SUMS, *options, agent=None):
    """A project that has passed once. Gives its tick, which with no `agent` stops short of a repair."""
    gate.write("calc.py", FIXED)
    gate.write("test_calc.py", TEST)
    gate.commit()
    tick = partial(gate.once, probe, *options, agent=agent) if agent else partial(ask, gate, probe, *options)
    tick(code=0)
    return tick


@pytest.mark.parametrize(("apply", "state"), [("auto", "applied"), ("review", "verified")])
def test_a_repair_beside_uncommitted_edits_costs_at_most_six_probe_runs(gate, apply, state):
    probes = gate.tally("probes")
    tick = healthy(gate, f"{probes.add}; {SUMS}", "--apply", apply, agent=FIX.replace("a + b", "b + a"))
    broken = commit(gate, "Subtract", calc_py=BROKEN)
    gate.write("notes.txt", "half a thought")
    repaired = tick()
    assert repaired["revision"] == {"commit": broken, "branch": "main", "dirty": True}
    assert repaired["culprit"] == {"commit": broken, "subject": "Subtract"}
    assert repaired["heartbeat"]["patch"]["state"] == state
    assert len(probes) - 1 <= 6


def test_the_prompt_has_the_commit_that_broke_it_and_none_of_its_secrets(gate):
    prompt, secret = gate.tally("prompt"), made_up_secret()
    tick = healthy(gate, agent=f"cat > {prompt}")
    for number in range(7):
        gate.write(f"note{number}.txt", "innocent\n")
        if number == 2:
            gate.write("credentials.json", json.dumps({"anything": secret}))
            culprit = commit(gate, "Speed up sums\n\nIt saves a cycle.", calc_py=BROKEN)
        commit(gate)
    assert tick()["culprit"] == {"commit": culprit, "subject": "Speed up sums"}
    assert "It saves a cycle." in prompt.text
    assert "+    return a - b" in prompt.text
    assert "note3" not in prompt.text
    assert secret not in prompt.text


def test_a_commit_that_is_amended_is_found_again_at_no_cost(gate):
    tick = healthy(gate, agent=FIX)
    commit(gate, "Subtract", calc_py=BROKEN)
    tick()
    gate.git("commit", "--amend", "-qm", "Take away")
    assert tick()["culprit"] == {"commit": gate.git("rev-parse", "HEAD").strip(), "subject": "Take away"}
    assert len(gate.runs) == 1


def test_the_agent_can_read_the_history_and_run_one_test(gate):
    said = gate.tally("said")
    one = "gate probe -- -k test_add; gate probe test_calc.Sums.test_more; gate probe '; touch meddled'; ls"
    tick = healthy(gate, SUITE, agent=f"{{ git log --format=%s; {one}; }} > {said} 2>&1")
    commit(gate, "Ask for more", test_calc_py=RED_TEST)
    tick()
    assert "Ask for more" in said.lines
    assert "It passes with those arguments." in said.text
    assert "FAIL: test_more" in said.text
    assert "meddled" not in said.lines


@pytest.mark.parametrize("script", [OFFLINE, "ture", "LOST RUN BIT"])
def test_a_commit_that_breaks_the_build_wakes_whatever_it_prints(gate, script):
    gate.write("check", "#!/bin/sh\ntrue\n").chmod(0o755)
    tick = healthy(gate, "./check")
    gate.write("check", f"#!/bin/sh\n{script}\n").chmod(0o644 if script.isupper() else 0o755)
    commit(gate)
    assert would_wake(tick())


@pytest.mark.parametrize("with_a_commit", [False, True])
def test_a_broken_dependency_is_told_at_once_whatever_it_prints(gate, with_a_commit):
    gate.write(".gitignore", "node_modules\n")
    library = gate.write("node_modules/left/lib/pad.sh", "true\n")
    tick = healthy(gate, ". node_modules/left/lib/pad.sh")
    library.write_text(FAILS)
    if with_a_commit:
        commit(gate, notes_py="")
    assert [tick()["asleep"] for _ in range(2)] == ["environment"] * 2
    assert gate.notices == ["gate: c is blind (incident 1)"]
    assert "node_modules/left/lib/pad.sh has changed" in gate.told.text


def test_a_generated_file_that_was_cleaned_away_is_named(gate):
    gate.write(".gitignore", "version.txt\n")
    generated = gate.write("version.txt")
    tick = healthy(gate, f"[ -e version.txt ] || {{ {FAILS}; }}")
    generated.unlink()
    assert "version.txt is gone" in tick()["reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows which ports listen")
def test_a_service_that_has_stopped_is_named_whatever_the_tests_print(gate):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as server, socket.socket() as holder:
        port = server.getsockname()[1]
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", port))  # So that nothing else can take the port once the server has stopped.
        gate.write("ask.py", f"import socket\nassert not socket.socket().connect_ex(('127.0.0.1', {port}))\n")
        tick = healthy(gate, f"{sys.executable} -S ask.py")
        server.close()
        assert tick()["asleep"] == "environment"
    assert f"nothing listens on port {port} any more" in gate.told.text


def test_a_dependency_list_that_a_commit_broke_is_a_defect(gate):
    gate.write("package.json", "{}")
    tick = healthy(gate, "! grep , package.json # npm")
    commit(gate, **{"package.json": "{,}"})
    assert would_wake(tick())


def test_a_date_that_passes_wakes_after_three_ticks_though_a_commit_came_with_it(gate):
    expired = gate.notes / "expired"
    gate.write(".gitignore", "node_modules\n")
    gate.write("node_modules/left/pad.py")
    tick = healthy(gate, f"[ ! -e {expired} ] || {{ {FAILS}; }}")
    expired.touch()
    gate.write("node_modules/left/__pycache__/pad.pyc")  # A cache is no change to the machine.
    commit(gate, notes_py="")
    assert [would_wake(tick()) for _ in range(3)] == [False, False, True]


def test_an_ignored_link_that_leads_nowhere_is_a_change_to_the_machine_whatever_its_name(gate):
    gate.write(".gitignore", "tmp\n")
    gate.write("tmp/keep")
    tick = healthy(gate, f"[ ! -L tmp/access.log ] || {{ {FAILS}; }}")
    time.sleep(0.02)  # File times come from a coarser clock than the pass's.
    (gate.project / "tmp/access.log").symlink_to("/nowhere/access.log")
    assert "tmp/access.log has changed" in tick()["reason"]


def test_a_dependency_that_is_not_installed_is_named_and_setup_looks_past_it(gate):
    gate.write(".gitignore", "node_modules\n")
    gate.write("node_modules/left/package.json", '{"version": "1.0.0"}')
    gate.write("check")
    tick = healthy(gate, f"{SUMS} && sh check # npm")
    gate.write("package-lock.json", json.dumps({"packages": {"node_modules/left": {"version": "2.0.0"}}}))
    gate.write("check", f"grep -q 2.0.0 node_modules/left/package.json || {{ {FAILS}; }}")
    changed = commit(gate)
    assert (
        f"`package-lock.json` changed in {changed[:7]}, and has not been installed. Run `npm ci`." in tick()["reason"]
    )
    setup = ("--setup", """echo '{"version": "2.0.0"}' > node_modules/left/package.json""")
    assert "passes in a copy" in tick(*setup)["reason"]
    commit(gate, calc_py=BROKEN)
    assert would_wake(tick(*setup))
    assert "1.0.0" in (gate.project / "node_modules/left/package.json").read_text()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({".python-version": "2.7\n", "calc.py": "print 'a'"}, "It asks for python 2.7, and this machine has 3."),
        ({"calc.py": "import os\nos.environ['REGION']\n"}, "needs the variable REGION"),
        ({"calc.py": "import subprocess\nsubprocess.run(['frobnicate'])\n"}, "needs the program frobnicate"),
    ],
)
def test_what_a_commit_needs_of_the_machine_is_asked_of_the_owner(gate, files, said):
    tick = healthy(gate, f"{sys.executable} -BS calc.py")
    commit(gate, **files)
    assert tick()["asleep"] == "environment"
    assert said in gate.told.text


def test_a_package_that_a_subfolder_newly_lists_is_named(gate):
    gate.write("web/check")
    tick = healthy(gate, "cd web && sh check")
    gate.write("web/check", """echo "Error: Cannot find module 'lodash'"; exit 1""")
    commit(gate, **{"web/package.json": '{"dependencies": {"lodash": "^4"}}'})
    assert tick()["asleep"] == "environment"
    assert "`web/package.json` changed" in gate.told.text


def test_a_pin_of_another_language_hides_no_defect(gate):
    gate.write("bin/node", "#!/bin/sh\necho v20.0.0\n").chmod(0o755)
    tick = healthy(gate, f"{SUMS} # pytest")
    commit(gate, calc_py=BROKEN, **{".nvmrc": "99\n"})
    assert would_wake(tick(env={"PATH": f"{gate.project}/bin:{gate.env['PATH']}"}))


def test_a_stale_build_is_told_with_the_command_that_renews_it(gate):
    gate.write(".gitignore", "built\n")
    gate.write("built", FIXED)
    tick = healthy(gate, "cmp calc.py built", "--setup", "cp calc.py built")
    commit(gate, calc_py=f"{FIXED}# Sums.\n")
    assert tick()["asleep"] == "environment"
    assert "Run `cp calc.py built`." in gate.told.text


@pytest.mark.parametrize("how", ["uncommitted", "WIP: sums", "old commit"])
def test_unfinished_work_is_left_alone_until_its_owner_asks(gate, how):
    tick = healthy(gate)
    gate.write("test_calc.py", RED_TEST)
    if how != "uncommitted":
        old = commit(gate, how)
    if how == "old commit":
        commit(gate, test_calc_py=TEST)
        gate.git("checkout", "--detach", old)
    assert tick(code=1)["asleep"] == "unfinished-work"
    assert "`gate wake c`" in gate.status()["note"]
    assert not gate.notices
    assert would_wake(tick("--now") if how == "uncommitted" else tick("--uncommitted", "repair"))


def test_work_is_unfinished_until_it_is_committed_even_if_the_check_has_never_passed(gate):
    gate.write("calc.py", FIXED)
    gate.write("test_calc.py", TEST)
    gate.commit()
    gate.write("test_calc.py", RED_TEST)
    assert ask(gate, SUMS)["asleep"] == "unfinished-work"
    commit(gate)
    assert would_wake(ask(gate, SUMS))


def test_work_in_progress_under_a_finished_commit_is_unfinished_unless_it_is_pushed_or_more_fails(gate):
    tick = healthy(gate, "! { grep -l 'a - b' *.py | sed 's/.*/FAILED &::test_add - assert 0/' | grep .; }")
    commit(gate, "WIP", calc_py=BROKEN)
    commit(gate, "fixup! WIP", more_py=BROKEN)
    commit(gate, notes_py="")
    assert (tick()["asleep"], gate.notices) == ("unfinished-work", [])
    commit(gate, other_py=BROKEN)
    assert would_wake(tick())
    gate.git("update-ref", "refs/remotes/origin/main", commit(gate, other_py=FIXED))
    assert would_wake(tick())


def test_a_file_that_cannot_be_read_is_no_unfinished_work(gate):
    tick = healthy(gate, "cat calc.py")
    gate.write("calc.py", FIXED).chmod(0)
    os.utime(gate.project / "calc.py", (1, 1))  # git may not look again at a file whose times match to the second.
    gate.program = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0) + gate.program
    assert tick()["asleep"] == "environment"
    assert "`calc.py` can no longer be read" in gate.told.text


def test_a_broken_commit_under_broken_edits_is_told(gate):
    tick = healthy(gate, SUITE)
    commit(gate, calc_py=BROKEN)
    gate.write("test_calc.py", "def half(")
    assert tick()["asleep"] == "unfinished-work"
    assert "fails too" in gate.told.text


def on_main_with_a_patch_for_feature(gate):
    tick = healthy(gate, agent=FIX)
    gate.git("switch", "-c", "feature")
    commit(gate, calc_py=BROKEN)
    tick()
    gate.git("switch", "main")
    tick(code=0)
    return tick


def test_a_patch_waits_on_its_branch(gate):
    tick = on_main_with_a_patch_for_feature(gate)
    assert "feature" in gate("apply", code=2).stderr
    gate.git("switch", "feature")
    assert tick()["asleep"] == "patch-waiting"
    gate.git("switch", "main")
    tick(code=0)
    gate.git("switch", "feature")
    gate("apply", code=0)
    tick(code=0)
    gate.git("stash")
    assert "is in your stash" in tick()["reason"]
    assert len(gate.runs) == len(gate.notices) == 1


@pytest.mark.parametrize("how", ["deleted", "kept", "squashed"])
def test_a_branch_that_is_merged_brings_its_patch_along(gate, how):
    tick = on_main_with_a_patch_for_feature(gate)
    if how == "squashed":
        gate.write("test_calc.py", RED_TEST)  # Main has an incident of its own when the merge arrives.
        tick(code=1)
        gate.git("checkout", ".")
    gate.git("merge", "--squash" if how == "squashed" else "--no-ff", "--no-commit", "feature")
    commit(gate, "Merge")
    if how == "deleted":
        gate.git("branch", "-d", "feature")
    assert (tick()["asleep"], len(gate.runs)) == ("patch-waiting", 1)
    gate("apply", code=0)


def test_a_stash_is_no_recovery(gate):
    tick = healthy(gate, SUMS, "--uncommitted", "repair", agent=FIX)
    gate.write("calc.py", BROKEN)
    incident = tick()["incident"]
    gate.git("stash")
    tick(code=0)
    gate.git("stash", "pop")
    assert (tick()["incident"], len(gate.runs), len(gate.notices)) == (incident, 1, 1)
    gate("apply", code=0)


def test_a_pull_during_a_probe_is_no_flake(gate):
    pull = f"[ ! -e {gate.notes}/pull ] || {{ rm {gate.notes}/pull; git merge -q broken; }}"
    tick = healthy(gate, f"{pull}; {SUMS}")
    gate.git("switch", "-c", "broken")
    commit(gate, calc_py=BROKEN)
    gate.git("switch", "main")
    (gate.notes / "pull").touch()
    assert would_wake(tick())


def test_a_pull_that_brings_the_fix_during_a_probe_is_a_pass(gate):
    tick = healthy(gate, f"{SUMS} || {{ git merge -q mended; false; }}")
    commit(gate, calc_py=BROKEN)
    gate.git("switch", "-c", "mended")
    mended = commit(gate, calc_py=FIXED)
    gate.git("switch", "main")
    ticked = tick(code=0)
    assert (ticked["outcome"], ticked["revision"]["commit"]) == ("passed", mended)


@pytest.mark.parametrize("meanwhile", ["", "echo more > notes.txt; git add -A;"])
def test_a_commit_made_during_the_first_probe_leaves_a_pass_to_compare_with(gate, meanwhile):
    committing = (
        f"[ -e {gate.notes}/done ] || {{ touch {gate.notes}/done; {meanwhile} git commit --allow-empty -qm A; }}"
    )
    tick = healthy(gate, f"{committing}; {SUMS}")
    broken = commit(gate, calc_py=BROKEN)
    assert tick()["culprit"]["commit"] == broken


def test_reports_under_new_names_are_no_edits(gate):
    tick = healthy(gate, f"echo $$ > junit.xml; echo $$ > run-$$.log; {SUMS}", "--if-changed", "--settle", "1h")
    assert [tick()["outcome"] for _ in range(2)] == ["passed", "skipped"]
    gate.write("calc.py", BROKEN)
    gate.git("commit", "-qam", "Subtract")
    assert would_wake(tick())


def test_if_changed_skips_any_tree_that_has_passed_on_this_machine_as_it_is(gate):
    tick = healthy(gate, SUMS, "--if-changed")
    gate.write("notes.txt")
    outcomes = [tick()["outcome"]]
    commit(gate)
    outcomes.append(tick()["outcome"])
    gate.git("checkout", "HEAD~")
    outcomes += [tick()["outcome"], tick(env={"TZ": "Asia/Tokyo"})["outcome"]]
    gate.write("calc.py", BROKEN)
    outcomes += [tick()["outcome"] for _ in range(2)]
    assert outcomes == ["passed", "skipped", "skipped", "passed", "failing", "failing"]


def test_if_changed_probes_again_when_an_ignored_file_changes_or_the_pass_is_old(gate):
    gate.write(".gitignore", "local.*\n")
    tick = healthy(gate, f"date > local.report; {SUMS}", "--if-changed")
    local = gate.project / "local.ini"
    for change in (local.touch, partial(local.write_text, "debug = 1"), local.unlink):
        change()
        assert [tick()["outcome"] for _ in range(2)] == ["passed", "skipped"]
    (gate.project / "local.report").unlink()
    tick = healthy(gate, SUMS, "--if-changed")
    assert tick()["outcome"] == "skipped"
    for file in gate.home.glob("revisions/c/pass-*"):
        os.utime(file, (time.time() - 90_000,) * 2)
    assert tick()["outcome"] == "passed"


def test_a_suite_that_passes_and_sits_in_watch_mode_wakes_nothing(gate):
    time_out_on(gate, "Waiting")
    gate.write("check")
    tick = healthy(gate, "sh check")
    gate.write("check", "echo 'Tests: 3 passed, 3 total'; echo 'Waiting for file changes...'; sleep 600")
    commit(gate)
    assert tick()["asleep"] == "environment"
    assert "sat in watch mode" in gate.told.text


def test_a_health_check_never_calls_git(gate):
    gate.commit()
    calls = gate.tally("calls")
    gate.once("true || curl localhost", code=0)
    gate.write("../bin/git", f"#!/bin/sh\n{calls.add}\n").chmod(0o755)
    tick = gate.json("once", "c", env={"PATH": f"{gate.root}/bin:{sys.prefix}/bin:/usr/bin:/bin"})
    assert (tick["revision"], len(calls)) == (None, 0)
