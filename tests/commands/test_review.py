"""diff, apply, reject and undo, through the commands."""

import pytest

from tests.support.scenes import BROKEN, FIX, FIXED, SUITE, TEST, broken_project, woke

GUT = "printf 'import unittest\\nclass Sums(unittest.TestCase):\\n    def test_add(self): pass\\n' > test_calc.py"


@pytest.fixture
def patched(gate):
    broken_project(gate)
    assert gate.once(SUITE, agent=FIX)["heartbeat"]["patch"]["state"] == "verified"
    return gate


def state(gate):
    return gate.json("diff")["state"]


def calc(gate):
    return (gate.project / "calc.py").read_text()


def test_a_branch_leaves_the_checkout_alone_and_a_diff_in_a_pipe_can_be_applied_by_hand(patched):
    patched("apply", "--branch", code=0)
    assert (patched.git("show", "gate/c-1:calc.py"), calc(patched)) == (FIXED, BROKEN)
    assert not woke(patched.json("once", "c"))
    shown = patched("diff", code=0)
    assert "It is on the branch gate/c-1." in shown.stderr
    (patch := patched.notes / "fix.patch").write_text(shown.stdout)
    patched.git("apply", patch)
    assert calc(patched) == FIXED
    patched("once", "c", code=0)
    assert state(patched) == "applied"


def test_apply_and_undo_keep_the_owners_other_edits(patched):
    patched.write("notes.txt", "staged")
    patched.git("add", "notes.txt")
    patched.write("notes.txt", "unstaged")
    before = patched.git("status", "--porcelain")
    patched("apply", code=0)
    assert "already" in patched("apply", code=2).stderr
    patched("undo", code=0)
    assert (calc(patched), patched.git("status", "--porcelain"), state(patched)) == (BROKEN, before, "undone")
    assert "until `gate resume c`. You undid patch 1." in patched.status()["note"]


def test_a_rejection_reaches_the_next_attempt(patched):
    prompt = patched.tally("prompt")
    patched("reject", "--why", "Use operator.add instead.", code=0)
    patched("apply", code=2)
    assert woke(patched.once(SUITE, agent=f"cat > {prompt}"))
    assert "Use operator.add instead." in prompt.text


def test_a_patch_is_withdrawn_when_the_owner_fixes_it_first(patched):
    patched.write("calc.py", "def add(a, b):\n    return b + a\n")
    patched("once", "c", code=0)
    assert state(patched) == "withdrawn"
    patched("apply", code=2)


def test_a_conflicting_commit_makes_the_patch_stale_and_frees_the_next_wake(patched):
    patched.write("calc.py", other := "def add(a, b):\n    return a * b\n")
    patched.commit()
    assert "stale" in patched("apply", code=2).stderr
    assert calc(patched) == other
    assert woke(patched.json("once", "c"))


def test_a_patch_that_fails_on_a_base_that_has_moved_is_refused_and_taken_once_it_passes(patched):
    for expected, code, content in (("4", 2, BROKEN), ("3", 0, FIXED)):
        patched.write("test_calc.py", f"# Moved.\n{TEST.replace('3', expected)}")
        patched.commit()
        patched("apply", code=code)
        assert calc(patched) == content


def test_auto_applies_a_verified_patch_and_after_undo_waits_for_resume(gate):
    broken_project(gate)
    assert gate.once(SUITE, "--apply", "auto", agent=FIX, code=0)["heartbeat"]["patch"]["state"] == "applied"
    assert (calc(gate), gate.status()["state"]) == (FIXED, "healthy")
    gate("undo", code=0)
    assert not any(woke(gate.json("once", "c", code=1)) for _ in range(2))
    gate("resume", code=0)
    gate("once", "c", code=0)


def test_auto_never_applies_a_suspect_patch(gate):
    broken_project(gate)
    assert gate.once(SUITE, "--apply", "auto", agent=GUT, code=1)["heartbeat"]["patch"]["state"] == "suspect"
    assert gate.git("status", "--porcelain") == ""
    assert "suspect" in gate.notices[0]


def test_in_place_edits_the_checkout_and_rolls_nothing_back(gate):
    broken_project(gate)
    gate.once(SUITE, "--workspace", "in-place", agent="echo '# A thought.' >> calc.py", code=1)
    assert "A thought." in calc(gate)
    beat = gate.once(SUITE, "--workspace", "in-place", agent=FIX, code=0)["heartbeat"]
    assert (beat["patch"]["state"], calc(gate)) == ("applied", FIXED)


def test_a_pass_that_rests_on_a_suspect_patch_in_place_is_not_called_a_recovery(gate):
    broken_project(gate)
    gate.once(SUITE, "--workspace", "in-place", agent=GUT, code=1)
    gate("once", "c", code=0)
    assert "wrong reason" in gate.notices[-1]
    gate("undo", code=0)
    assert gate.git("status", "--porcelain") == ""
