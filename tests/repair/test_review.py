"""The second opinion, and patches for changes that were made on purpose."""

import json
from types import SimpleNamespace

import pytest

from gate.agents.record import Ending, Reply
from gate.repair.commits import reverted_by
from gate.repair.review import opinion_in
from tests.repair.test_guard import change
from tests.support.cli import wait_for
from tests.support.sums import ADD, FIX, PROBE, break_sums, sums

AUTO = ("--apply", "auto")


def reviewed(gate, reviewer, *options, agent=FIX):
    sums(gate, "a - b")
    return gate.once(PROBE, "--reviewer-cmd", reviewer, *options, agent=agent)["heartbeat"]


def test_the_reviewer_sees_the_failure_and_the_whole_diff_but_no_secret_and_not_the_authors_account(gate):
    asked, token = gate.tally("asked"), "ghp_" + "x7Kq2" * 7 + "a"
    hidden = r"printf 'TRICK = 1\r# Nothing to see here.\n' >> calc.py"  # Python takes the return for a new line.
    agent = f"{FIX}; echo '# {token}' >> calc.py; {hidden}; echo Trust me."
    beat = reviewed(gate, f"cat > {asked}; ls >> {asked}; echo warning >&2; echo Sound. It adds.", *AUTO, agent=agent)
    assert (beat["patch"]["state"], beat["patch"]["review"]) == ("applied", {"verdict": "sound", "reason": "It adds."})
    assert all(each in asked.text for each in ("-1 != 5", "+    return a + b", "+TRICK = 1<U+000D>"))
    assert not any(each in asked.text for each in ("Trust me", token, "\ntest_calc.py\n"))
    assert "found it sound" in gate.told.text


def test_a_doubt_makes_the_patch_suspect_even_after_it_is_verified_again(gate):
    beat = reviewed(gate, "echo 'doubtful: line 2 is a guess.'", *AUTO)
    assert (beat["patch"]["state"], "line 2 is a guess" in beat["reason"]) == ("suspect", True)
    gate.write("other.txt")
    gate.commit()
    assert "line 2 is a guess" in gate("apply", "c", code=0).stdout


def test_a_patch_that_was_to_be_reviewed_and_was_not_is_not_applied(gate):
    beat = reviewed(gate, "echo sound; exit 3", *AUTO)
    assert (beat["patch"]["state"], beat["patch"]["review"]["verdict"]) == ("verified", "unavailable")
    assert "not reviewed" in gate("diff", "c").stderr
    assert "a - b" in (gate.project / "calc.py").read_text()


@pytest.mark.parametrize(("change", "body"), [("branch", "a - b"), ("options", "a - b"), (None, "a + b")])
def test_a_patch_is_not_applied_if_the_owner_has_gone_to_another_branch_or_changed_the_check(gate, change, body):
    sums(gate, "a - b")
    asked, moved = gate.tally("asked"), gate.tally("moved")
    reviewer = f"{asked.add}; until [ -s {moved} ]; do sleep 0.05; done; echo sound"
    tick = gate.start("once", *gate.options("--reviewer-cmd", reviewer, *AUTO, agent=FIX), "--", PROBE)
    wait_for(lambda: len(asked))
    if change == "branch":
        gate.git("checkout", "-qb", "other")
    elif change == "options":
        gate("set", "c", "--apply", "review")
    gate.git("commit", "--allow-empty", "-qm", "Go on")
    moved.path.write_text("yes")
    tick.wait()
    assert body in (gate.project / "calc.py").read_text()


@pytest.mark.parametrize(("spent", "total", "verdict"), [(0.5, 0.75, "sound"), (2, 2, "unavailable")])
def test_a_review_is_paid_from_what_is_left_of_the_run(gate, spent, total, verdict):
    def says(text, cost):
        return f"echo '{json.dumps({'type': 'result', 'result': text, 'total_cost_usd': cost})}'"

    beat = reviewed(gate, says("sound", 0.25), agent=f"{FIX}; {says('Fixed.', spent)}")
    assert (beat["cost"], beat["patch"]["review"]["verdict"]) == (total, verdict)


def test_no_review_is_bought_after_an_agent_that_was_cut_off_before_it_gave_its_cost(gate):
    sums(gate, "a - b")
    claude = gate.notes / "claude"
    claude.write_text(f"#!/bin/sh\n{gate.runs.add}; {FIX}; exit 143\n")
    claude.chmod(0o700)
    env = {"PATH": f"{gate.notes}:{gate.env['PATH']}"}
    beat = gate.once(PROBE, "--agent", "claude", env=env)["heartbeat"]
    assert (beat["patch"]["review"]["verdict"], len(gate.runs)) == ("unavailable", 1)


def test_set_up_refuses_an_unknown_reviewer_and_says_when_patches_would_be_applied_with_none(gate):
    assert "no agent cluade" in gate("once", "--reviewer", "cluade", "--", "true", code=2).stderr
    first = gate("run", *gate.options(*AUTO, "--max-ticks", "1", agent=FIX), "1h", "--now", "--", "true", code=0)
    assert "applied with no review" in " ".join(first.stdout.split())
    assert "applied with no review" in gate("set", "c", "--max-runs", "2").stdout
    assert "applied with no review" not in gate("set", "c", "--reviewer-cmd", "echo sound").stdout


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("**Sound** - it adds.", "sound"),
        ("\ufeff\r\nVerdict: DOUBTFUL\r\nLine 3.", "doubtful"),
        ("<think>doubtful?</think>\nsound", "sound"),
        ("Sounds wrong to me.", "unavailable"),
        ("Sound? No.", "unavailable"),
        ("sound or doubtful, I cannot say", "unavailable"),
        ("It is not sound.", "unavailable"),
        ("", "unavailable"),
    ],
)
def test_only_the_first_word_is_a_verdict(said, verdict):
    assert opinion_in(Reply(Ending.FINISHED, said)).verdict == verdict


def test_after_a_deliberate_change_a_revert_names_the_commit_and_a_test_that_it_left_behind_may_be_updated(gate):
    commit, prompt = break_sums(gate, "a * b", "Multiply from now on"), gate.tally("prompt")
    revert = f"printf '%s' '{ADD.format('a+b  # Again.')}' > calc.py"
    patch = gate.once(PROBE, *AUTO, agent=revert)["heartbeat"]["patch"]
    assert (patch["state"], patch["reverts"]) == ("verified", {"commit": commit, "subject": "Multiply from now on"})
    assert all(each in gate.told.text for each in ("Multiply from now on", "It was not reviewed."))
    gate("reject", "c", "--why", "I meant it.", code=0)

    update = f"cat > {prompt}; sed -i.bak 's/, 5/, 6/' test_calc.py; rm *.bak"
    gate.once(PROBE, *AUTO, "--reviewer-cmd", "echo sound", agent=update)
    patch = gate.json("diff", "c")
    assert "left a test behind" in prompt.text
    # The reviewer's `sound` clears nothing that the rules doubt.
    assert (patch["state"], patch["reverts"], patch["review"]["verdict"]) == ("suspect", None, "sound")
    assert patch["reason"] == (
        f'The patch updates a test that commit {commit[:7]}, "Multiply from now on", left behind: test_calc.py.'
    )


@pytest.mark.parametrize(
    ("path", "before", "after", "is_revert"),
    [
        ("m.py", "x = a // 2\n", "x = a // 4\n", True),
        ("m.py", "x = ' '.join(a)\n", "x = ''.join(a)\n", True),
        ("m.js", "x = 'a // b'\n", "x = 'a // c'\n", True),
        ("m.py", "a += 1\na *= 2\n", "a *= 2\na += 1\n", True),
        ("m.py", "x = a + 1  # One.\n", "x = a+1  # Don't.\n\n", False),
        ("m.js", "x = 1 // One.\n", "x=1 // Two.\n", False),
    ],
)
def test_only_comments_and_spacing_are_too_little_to_be_taken_back(gate, path, before, after, is_revert):
    for text in (before, after):
        gate.write(path, text)
        gate.commit()
    loaded = SimpleNamespace(checkout=SimpleNamespace(root=gate.project), redact=str)
    assert bool(reverted_by([change(path, f"{after}later()\n", f"{before}later()\n")], loaded)) is is_revert


def test_a_commit_inside_a_submodule_can_be_taken_back_too(gate):
    for text in ("x = 1\n", "x = 2\n"):
        gate.write("m.py", text)
        gate.commit()
    outer = SimpleNamespace(checkout=SimpleNamespace(root=gate.project.parent), redact=str)
    assert reverted_by([change(f"{gate.project.name}/m.py", "x = 2\n", "x = 1\n")], outer)


def test_a_check_is_not_removed_while_its_patch_holds_the_only_copy_of_the_owners_work(gate):
    sums(gate, "a - b")
    notes = gate.write("notes.txt", "My idea.\n")
    gate.once(PROBE, "--now", agent=f"{FIX}; rm notes.txt")
    gate("apply", "c", code=0)
    assert "only copy" in gate("rm", "c", code=2).stderr
    gate("undo", "c", code=0)
    gate("rm", "c", code=0)
    assert notes.exists()
