"""The command line says what the page and the board do."""

import random
import signal
import sys

import pytest

from gate.ui.views import diff
from gate.workspace.files import PLAIN, Blob, Change
from gate.workspace.patch import Patch
from tests.incidents.test_patch_state import SIGNALLED
from tests.support.cli import wait_for
from tests.ui.board import scenes


def test_a_patch_is_stale_under_an_edit_of_its_line_and_only_waits_on_another_branch(gate):
    scenes.with_patch(gate)
    gate.write("app.txt", "mine\n")
    status = gate("status").stdout
    assert ("stale-patch" in status, "gate apply" in status) == (True, False)
    for said in (status, gate("why").stdout, gate("diff").stderr):
        assert "Patch 1 is stale" in said
        assert "no longer applies" in said
    assert scenes.patch_state(gate) == "verified"

    gate.git("switch", "-qc", "other")
    gate.write("app.txt", "fixed here\n")
    gate.commit()
    assert "Patch 1 is verified. It was made on the branch main" in gate("status").stdout
    gate("once", "c", code=0)
    why = gate("why").stdout
    assert ("Incident 1, set aside" in why, "other at " in why, "main at " in gate("diff").stderr) == (True,) * 3


def test_a_patch_is_offered_after_its_branch_has_been_renamed(gate):
    scenes.with_patch(gate)
    gate.git("branch", "-m", "trunk")
    gate.commit()
    assert "gate apply" in gate("status").stdout
    gate("apply", code=0)


@pytest.mark.parametrize("options", [(), ("--workspace", "in-place")])
def test_a_suspect_patch_in_the_checkout_is_warned_of_until_it_is_committed(gate, options):
    scenes.with_suspect_patch(gate, *options)
    gate("apply")
    gate("once", "c", code=0)
    assert "Patch 1 is suspect, and is in the checkout" in gate("status", code=0).stdout
    assert "gate undo c" in gate("why").stdout
    gate.commit()
    assert "suspect" not in gate("status", code=0).stdout


def test_why_tells_each_run_with_its_note(gate):
    scenes.with_patch(gate)
    gate("reject", "--why", "Too loud", code=0)
    (gate.notes / "fix").write_text("broken\n")
    gate("once", "c")
    story = gate("why").stdout.partition("Its exact prompt")[0]
    assert story.index("Patch 1 is rejected") < story.index("Too loud") < story.index("Run 2")
    assert f"Its agent said: {scenes.SUMMARY}" in gate("status").stdout


def test_status_says_what_a_repair_is_doing_and_ctrl_c_stops_a_second_verification(gate):
    scenes.broken(gate)
    hold = gate.notes / "hold"
    probe = f"while [ -e {hold} ]; do {gate.tally('held').add}; sleep 0.1; done; {scenes.PROBE}"
    tick = gate.start("once", *gate.options(agent=f"echo fixed > app.txt; touch {hold}"), "--", probe)
    wait_for(hold.exists)
    wait_for(lambda: "Verifying the patch" in gate("status").stdout)
    hold.unlink()
    tick.wait()
    gate.commit()
    gate.tally("held").path.unlink(missing_ok=True)
    hold.touch()
    apply = gate.start("apply")
    wait_for(lambda: gate.tally("held").lines)
    apply.send_signal(signal.SIGINT)
    assert ("Your checkout is as it was" in apply.stdout.read(), apply.wait()) == (True, 1)
    assert (scenes.app_text(gate), gate.status()["doing"]) == ("broken\n", None)


def test_files_are_listed_by_their_real_names_and_a_binary_one_by_its_size():
    def blob(data):
        return data and Blob(PLAIN, data)

    edits = {"a b/é\n.txt": (b"-- x\n", b"++ y\nz\n"), "logo.png": (None, b"\0" * 5000), "gone": (b"x\n", None)}
    edits |= {"old": (b"same\n" * 9, None), "new": (None, b"same\n" * 9)}
    patch = Patch.of([Change(name, blob(old), blob(new)) for name, (old, new) in edits.items()], None)
    assert {each.name: each.change for each in diff.files(patch.diff)} == {
        "a b/é\\n.txt": "+2 -1",
        "gone": "deleted, -1",
        "logo.png": "new, binary, 5,000 bytes",
        "old → new": "",
    }
    assert not [line for _, line in diff.marked(patch.diff) if line.startswith("literal")]


@pytest.mark.parametrize("seed", range(5))
def test_reading_in_pieces_loses_no_line(seed):
    kinds = ["+a", "-é", " ", "+GIT binary patch", "--- a/x", "+diff --git a b", "+" + "x" * 40_000]
    lines = random.Random(seed).choices(kinds, k=seed * 10)
    whole = ["diff --git a/x b/x", "--- a/x", "+++ b/x", "@@ -1 +1 @@", *lines] * 2
    assert [line for _, line in diff.marked("".join(f"{each}\n" for each in whole).encode())] == whole


def test_a_changed_line_cannot_pass_for_a_header():
    patch = b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- a/x\n+++ b/x\r+more\n"
    assert [part for part, _ in diff.marked(patch)] == ["file", "header", "header", "hunk", "removed", "added"]


def test_ctrl_c_after_the_write_has_begun_says_that_it_finished(gate):
    scenes.with_patch(gate)
    gate.program = [sys.executable, "-c", SIGNALLED, str(gate.project), str(int(signal.SIGINT)), "1"]
    assert gate("apply", code=0).stdout.startswith("It was too late to stop. Applied patch 1")
    assert gate("undo", code=0).stdout.startswith("It was too late to stop. Undid patch 1")
    assert scenes.app_text(gate) == "broken\n"
