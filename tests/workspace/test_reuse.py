"""What a repair learns of a checkout is asked for once, and never outlives a change."""

import shutil
import sys

import pytest

from gate.system import sandbox
from gate.system.git import contents
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import reuse, workspace
from gate.workspace.secrets import STAND_IN
from tests.support import systems
from tests.support.scenes import made_up_secret

PROBE = "grep -q fixed state || { echo 'AssertionError: it is broken'; exit 1; }"


def test_a_whole_repair_starts_git_under_fifty_times_and_copies_dependencies_at_most_once(gate, means):
    calls = gate.root / "calls"
    gate.write("../shim/git", f'#!/bin/sh\necho "$1" >> {calls}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    gate.launcher = tuple(systems.before_command(means))
    gate.env["PATH"] = f"{gate.root}/shim:{gate.env['PATH']}"
    gate.git("init", "-q")
    gate.write("node_modules/library.js", "")
    copies, ctime = gate.tally("copies"), "stat -f %Fc" if sys.platform == "darwin" else "stat -c %z"
    for state in ("fixed", "broken"):
        gate.write("state", state)
        gate.git("add", "state")
        gate.git("commit", "-qm", state)
        calls.write_text("")
        seen = gate.once(f"{ctime} node_modules/library.js >> {copies}; {PROBE}", agent="echo fixed > state")
    assert (seen["heartbeat"]["patch"]["state"], seen["culprit"]["subject"]) == ("verified", "broken")
    assert 10 < len(calls.read_text().split()) < 50
    assert len(set(copies.lines)) == (1 if means == systems.NAMESPACE else 2)  # The owner's file, and one copy of it.


@pytest.mark.parametrize("change", ["touch new", "git add -f a.log", "echo > .gitignore"])
def test_the_sources_are_listed_again_after_any_change(rig, change):
    loaded = rig.project({".gitignore": "*.log\n", "a.log": ""}).job("exit 1").loaded

    def look():
        with workspace.copied(loaded, NEVER_CANCELLED) as space:
            return space.checkout_id, len(space.sources)

    with reuse.keeping_copies():
        first = look()
        assert look() == first
        rig.sh(change)
        checkout_id, sources = look()
    assert (checkout_id != first[0], first[1], sources) == (True, 1, 2)


def test_objects_are_read_in_one_call_and_a_missing_one_shifts_no_other(rig):
    rig.project({"a b": b"1 2\n3", "empty": b""})
    asked = ["HEAD:a b", "HEAD:gone 7", "HEAD:two\nlines", "HEAD:empty", "HEAD:a b"]
    assert contents(rig.folder, asked) == [b"1 2\n3", None, None, b"", b"1 2\n3"]


def test_a_tiny_node_modules_in_a_subfolder_is_copied_less_its_caches_and_secrets(rig):
    if not sandbox.can_overlay():
        pytest.skip("this machine has no overlays")
    token = made_up_secret()
    files = {".env": f"API_TOKEN={token}\n", "node_modules/top/index.js": "", "big/node_modules/a/data": "x" * 2**20}
    files |= {"tiny/node_modules/a/index.js": f"use('{token}')", "tiny/node_modules/.cache/built": ""}
    with workspace.copied(rig.project(files).job("exit 1").loaded, NEVER_CANCELLED) as space:
        assert space.boundary.overlaid == [space.origin / "big/node_modules", space.origin / "node_modules"]
        assert (space.root / "tiny/node_modules/a/index.js").read_text() == f"use('{STAND_IN}')"
        assert not (space.root / "tiny/node_modules/.cache").exists()
