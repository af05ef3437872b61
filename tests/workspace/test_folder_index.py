"""A search that starts from an index, and a look that asks git only about what has arrived, miss nothing."""

import os
import random

import pytest

from gate.checks.options import Check
from gate.system import stamps
from gate.tick.trees import Trees
from gate.workspace import folder_index, tracker
from tests.support.cli import wait_for
from tests.support.repair import loaded_check, write
from tests.support.scenes import made_up_secret

FILES = {"a/b/one.py": "1\n", "a/two.py": "2\n", "c/d/.env": "", "c/e/three.py": "3\n", ".gitignore": "*.log\n"}


@pytest.fixture(autouse=True)
def every_project_is_large(monkeypatch):
    monkeypatch.setattr(folder_index, "LARGE", 1)


def test_a_stored_index_lists_only_what_changed_and_finds_what_a_first_search_would(rig, monkeypatch):
    top = rig.project(FILES).folder
    monkeypatch.setattr(stamps, "RACY", -(10**9))
    folder_index.of_project(top, rig.home)
    # These change the inodes of the folders concerned, so nothing rests on how fine the file system's clock is.
    rig.sh("mv a ../old; cp -R ../old a; touch a/b/id_rsa")
    folder_index._list.cache_clear()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert sorted(folder_index.of_project(top, rig.home).secret_files()) == ["a/b/id_rsa", "c/d/.env"]
    assert not [each for each in listed if str(each).startswith(f"{top}/c")]

    (stored,) = (rig.home.state / "folders").iterdir()
    stored.write_bytes(stored.read_bytes()[:50])
    assert len(folder_index.of_project(top, rig.home).secret_files()) == 2


def a_new_ctime(file):
    """Later than that of anything written so far."""
    file.touch()
    before = file.stat().st_ctime_ns
    wait_for(lambda: file.touch() or file.stat().st_ctime_ns > before)
    return file.stat().st_ctime_ns


def test_the_look_after_a_run_sees_what_a_whole_look_does(rig):
    steps = [
        "touch a/b/new.py a/b/new.log 'c/[x]*.py'",
        "mkdir -p f/g; touch f/g/new.py",
        "echo 4 >> a/two.py",
        "rm -rf c/e; touch c/e",
        "git add a",
        "git reset -q",
        "git add a; git commit -qm step",
        "git reset -q HEAD~",
        "git rm -q --cached .gitignore",
        "git init -q inner; touch inner/new.py",
        "mkdir env; touch env/pyvenv.cfg env/lib.py",
        "rm -rf f",
        "mv a/b c/moved",
    ]
    loaded = loaded_check(Check(probe=("true",), name="c", cwd=rig.project(FILES).folder), rig.home, rig.env)
    for step in steps + random.Random(0).sample(steps, len(steps)):
        trees = Trees(loaded := loaded_check(loaded.check, rig.home, rig.env))
        trees._scanned_ns = a_new_ctime(rig.base / "clock") + stamps.STEP_NS  # No earlier step counts as recent.
        rig.sh(step, check=False)
        trees.after_run(passed=False)
        assert trees.now == tracker.current(loaded), step


def test_a_health_check_of_a_large_project_drops_output_that_it_has_not_searched_for(gate):
    secret = made_up_secret()
    write(gate.project, {f"folder{number}/a": "" for number in range(200)})
    gate.write("curl", "#!/bin/sh\ncat printed\n").chmod(0o755)

    def logs_after(printed, code=0):
        gate.write("printed", f"{printed}\n")
        gate.once("./curl -fsS http://localhost:1/health && grep -qv down printed", "--max-runs", "0", code=code)
        return gate("logs")

    assert logs_after("up 1").stdout == "up 1\n"
    gate.write("folder7/.env", f"API_KEY={secret}\n")
    shown = logs_after(f"up {secret}")
    assert (shown.stdout, "from tick 1" in shown.stderr) == ("up 1\n", True)
    assert logs_after(f"down {secret}", code=1).stdout == "down [redacted:secret-1]\n"
    assert logs_after(f"again {secret}").stdout == "again [redacted:secret-1]\n"
