"""--ref: a branch that other people push to, while the owner does something else."""

import shutil

import pytest

from gate import GateError
from gate.checks.options import Check
from gate.system.git import git
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import guarded
from tests.support.repair import loaded_check
from tests.support.scenes import BROKEN, FIX, FIXED, SUITE, TEST


def push(gate, files, *options, subject="Change"):
    for name, text in files.items():
        gate.write(f"../theirs/{name}", text)
    gate.git("-C", "../theirs", "add", "-A")
    gate.git("-C", "../theirs", "commit", "-qm", subject, *options)
    gate.git("-C", "../theirs", "push", "-qf", "../remote.git", "main")
    return gate.git("-C", "../theirs", "rev-parse", "HEAD").strip()


@pytest.fixture
def team(gate):
    gate.git("init", "-q", "--bare", "-b", "main", "../remote.git")
    gate.git("init", "-q", "-b", "main", "../theirs")
    push(gate, {"app/calc.py": FIXED, "app/test_calc.py": TEST})
    gate.git("clone", "-q", "../remote.git", ".")
    return gate


def files_of(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def tick(gate, probe=SUITE, *options):
    return gate.once(probe, "--ref", "origin/main", "--cwd", "app", *options, agent=FIX)


def test_a_pushed_commit_is_repaired_and_offered_whatever_the_owner_is_doing(team):
    team.git("checkout", "-qb", "mine")
    team.write("app/calc.py", "half written(")
    before = files_of(team.project)
    assert tick(team)["outcome"] == "passed"
    bad = push(team, {"app/calc.py": BROKEN}, subject="WIP sums")
    seen = tick(team)
    assert (seen["revision"]["commit"], seen["culprit"]["commit"]) == (bad, bad)
    assert (seen["heartbeat"]["patch"]["state"], files_of(team.project)) == ("verified", before)
    assert "--branch" in team("apply", "c", code=2).stderr
    team("apply", "c", "--branch", "fix", code=0)
    assert (team.git("rev-parse", "fix^").strip(), team.git("show", "fix:app/calc.py")) == (bad, FIXED)
    team.git("checkout", "-qf", "main")
    team.git("pull", "-q")
    team("apply", "c", code=0)
    assert (team.project / "app/calc.py").read_text() == FIXED
    assert (tick(team)["asleep"], len(team.runs)) == ("patch-waiting", 1)
    team("undo", "c", code=0)
    assert (team.project / "app/calc.py").read_text() == BROKEN


def test_their_code_runs_confined_and_a_remedy_never_runs_it(user, team):
    mine, where = team.write("private.txt", "the owner's"), team.tally("where")
    push(team, {"app/t.sh": f"echo It ran; cat {mine}; echo x > $HOME/x; echo x > {team.root}/x; exit 1"})
    tick(team, "sh t.sh", "--remedy", f"pwd >> {where}", "--remedy-wait", "0", "--max-runs", "0", "--read", team.root)
    assert [part in team("logs", "c").stdout for part in ("It ran", "the owner's")] == [True, False]
    assert (list(team.root.glob("x")) + list(team.root.glob("user/x")), where.lines) == ([], [f"{team.project}/app"])


def test_a_pushed_interpreter_is_asked_for_its_version_in_the_sandbox(team):
    probe = "test ! -e .python-version"
    tick(team, probe)
    team.write("../theirs/app/.venv/bin/python", f"#!/bin/sh\ntouch {team.root}/x; echo Python 3.1.0").chmod(0o755)
    push(team, {"app/.python-version": "3.99"})
    assert ("has 3.1.0" in tick(team, probe)["reason"], (team.root / "x").exists()) == (True, False)


def test_a_failed_fetch_is_the_machines_and_force_pushes_leave_one_checkout(team):
    tick(team)
    shutil.move(team.root / "remote.git", team.root / "away")
    assert [tick(team)[key] for key in ("kind", "asleep")] == ["environment", "environment"]
    assert "could not be fetched" in team.status()["note"]
    assert "could not be fetched" in team.json("why", "c")["reason"]
    shutil.move(team.root / "away", team.root / "remote.git")
    (team.home / "checkouts/c/project/.git/index.lock").touch()
    for number in range(2):
        tip = push(team, {"notes.txt": str(number)}, "--amend")
        seen = tick(team)
        assert (seen["outcome"], seen["revision"]["commit"]) == ("passed", tip)
    team("rm", "c", code=0)
    assert (list((team.home / "checkouts").iterdir()), len(team.runs)) == ([], 0)


@pytest.mark.parametrize("options", [("--ref", "orign/main"), ("--ref", "--all"), ("--ref", "main", "--apply", "auto")])
def test_a_ref_that_cannot_work_is_refused_at_once(team, options):
    assert "--ref" in team("new", *options, "1h", "--", "true", code=2).stderr


def test_a_commit_of_ten_million_files_is_never_checked_out(team):
    top = team.project
    entry = b"100644 blob " + git(top, "hash-object", "-w", "--stdin").strip()
    for _ in range(7):
        entry = (
            b"040000 tree " + git(top, "mktree", stdin=b"".join(b"%s\t%d\n" % (entry, n) for n in range(10))).strip()
        )
    team.git("update-ref", guarded.TIP, team.git("commit-tree", "-m", "Many", entry.split()[-1].decode()).strip())
    with pytest.raises(GateError, match="300,000 files"):
        guarded.refuse_if_huge(top)


def test_ten_times_as_many_force_pushes_as_the_checkout_keeps_packs_do_not_pile_up(rig, monkeypatch):
    monkeypatch.setattr(guarded, "_TIDY", guarded._TIDY | {"gc.autoPackLimit": "1", "fetch.unpackLimit": "1"})
    loaded = loaded_check(Check(probe=("true",), name="c", cwd=rig.project().folder, ref="main"), rig.home, rig.env)
    loaded.use_checkout_of("c")
    for number in range(10):
        rig.sh(f"echo {number} > calc.py; git commit -qa --amend --no-edit")
        guarded.update(loaded, NEVER_CANCELLED)
    assert (loaded.checkout.root / "calc.py").read_text() == "9\n"
    assert len(list(loaded.checkout.root.glob(".git/objects/pack/*.pack"))) <= 3
