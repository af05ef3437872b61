"""The readers, on what the real CLIs printed and on damaged forms of it."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gate.agents.claude import Claude
from gate.agents.codex import Codex
from gate.agents.command import Command
from gate.agents.gemini import Gemini
from gate.agents.opencode import Opencode
from gate.agents.record import Choice, Ending, Job
from gate.agents.transcript import LONGEST_LINE
from gate.system.process import Finished

RECORDED = Path(__file__).parent / "recorded"
READERS = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": Opencode, "aider": Command}
CHOICE = Choice(use="", label="It", credential="")
FUZZ = settings(
    derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck), database=None
)

# recording, exit code, ending, words of the cause, cost, tokens
CASES = [
    ("claude/success", 0, "finished", "", 0.01, 4200),
    ("claude/401", 1, "unavailable", "not logged in", 0, None),
    ("claude/429", 1, "unavailable", "rate-limited", 0, None),
    ("claude/500", 1, "unavailable", "cannot reach", 0, None),
    ("claude/no-key", 1, "unavailable", "not logged in", 0, None),
    ("claude/no-credit", 1, "unavailable", "quota or credit", 0, None),
    ("claude/json-unreachable", 1, "unavailable", "cannot reach", 0, None),
    ("claude/json-denied", 0, "denied", "Bash, Edit", 0.02, 4200),
    ("claude/max-turns", 1, "limit", "max_turns", 0.0075, 3150),
    ("claude/max-budget", 1, "limit", "cost_per_run", 1.23, 603_000),
    ("claude/sigterm", 143, "crashed", "143", None, 3000),
    ("codex/success", 0, "finished", "", None, 3150),
    ("codex/401", 1, "unavailable", "not logged in", None, None),
    ("codex/429", 1, "unavailable", "rate-limited", None, None),
    ("codex/500", 1, "unavailable", "cannot reach", None, None),
    ("codex/quota", 1, "unavailable", "quota or credit", None, None),
    ("codex/usage-limit", 1, "unavailable", "quota or credit", None, None),
    ("codex/unreachable", 1, "unavailable", "cannot reach", None, None),
    ("codex/no-userns", 1, "unavailable", "new namespace failed", None, None),
    ("codex/sigterm", 1, "crashed", "code 1", None, None),
    ("gemini/success", 0, "finished", "", None, 3150),
    ("gemini/401", 145, "unavailable", "not logged in", None, None),
    ("gemini/429", 173, "unavailable", "rate-limited", None, None),
    ("gemini/529", 17, "unavailable", "cannot reach", None, None),
    ("gemini/no-key", 41, "unavailable", "GEMINI_API_KEY", None, None),
    ("gemini/denied", 0, "denied", "replace, run_shell_command", None, 3150),
    ("gemini/loop-detected", 0, "limit", "loop", None, 4200),
    ("gemini/max-turns", 53, "limit", "max_turns", None, 3150),
    ("opencode/success", 0, "finished", "", 0.015, 4200),
    ("opencode/401", 1, "unavailable", "not logged in", None, None),
    ("opencode/429", 1, "unavailable", "rate-limited", None, None),
    ("opencode/500", 1, "unavailable", "cannot reach", None, None),
    ("opencode/no-key", 1, "unavailable", "not logged in", None, None),
    ("opencode/bad-model", 1, "unavailable", "could not start", None, None),
    ("opencode/denied", 0, "denied", "bash, read", 0.01125, 3150),
    ("opencode/auto-rejected", 0, "denied", "read", 0.0075, 2100),
    ("aider/success", 0, "finished", "", 0.003, None),
    ("aider/reflection-limit", 0, "finished", "", 0.01, None),
    ("aider/401", 0, "unavailable", "not logged in", None, None),
    ("aider/no-key", 0, "unavailable", "not logged in", None, None),
    ("aider/429", 0, "unavailable", "rate-limited", None, None),
    ("aider/500", 0, "unavailable", "cannot reach", None, None),
]


def recording(name):
    return (RECORDED / f"{name}.txt").read_bytes()


def read(launch, cli, output, code=0, *, step=1 << 20):
    transcript = READERS[cli](CHOICE, launch)
    for at in range(0, len(output), step):
        transcript.feed(output[at : at + step])
    return transcript.reply(Finished(code, output.decode(errors="replace"), timed_out=False))


@pytest.mark.parametrize(("name", "code", "ending", "words", "cost", "tokens"), CASES)
def test_real_output_is_understood_however_it_is_cut_up(launch, name, code, ending, words, cost, tokens):
    cli = name.partition("/")[0]
    reply = read(launch, cli, recording(name), code)
    assert (reply.ending, reply.cost, reply.tokens) == (ending, pytest.approx(cost), tokens)
    assert words in reply.cause
    assert read(launch, cli, recording(name), code, step=7) == reply


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini", "opencode"])
def test_the_summary_is_the_last_thing_said(launch, cli):
    assert read(launch, cli, recording(f"{cli}/success")).summary == "Fixed app.txt; the test passes."


def test_a_refusal_after_work_with_no_known_bill_is_not_given_back(launch):
    reply = read(launch, "codex", recording("codex/sigterm") + recording("codex/429"), 1)
    assert reply.ending == Ending.CRASHED
    assert "rate-limited" in reply.cause


@pytest.mark.parametrize("cli", READERS)
def test_a_refusal_in_plain_words_with_exit_0_is_unavailable(launch, cli):
    assert read(launch, cli, b"You've hit your usage limit.\n").ending == Ending.UNAVAILABLE


def test_a_diagnosis_stands_though_a_tool_was_denied(launch):
    assert read(launch._replace(job=Job.DIAGNOSE), "gemini", recording("gemini/denied")).ending == Ending.FINISHED


def test_an_endless_line_is_passed_over(launch):
    flood = b'{"type": "' + b"x" * (3 * LONGEST_LINE) + b'"}\n'
    assert read(launch, "claude", flood + recording("claude/success")).cost == pytest.approx(0.01)


def assert_sound(reply):
    assert reply.cost is None or (math.isfinite(reply.cost) and reply.cost >= 0)
    assert reply.tokens is None or reply.tokens >= 0
    assert bool(reply.cause) == (reply.ending != Ending.FINISHED)
    assert len((reply.summary + reply.cause).encode()) < 150_000


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["\ud800", 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def mutated(node, random, junk):
    if random.random() < 0.08:
        return random.choice(junk)
    if isinstance(node, dict):
        return {key: mutated(each, random, junk) for key, each in node.items()}
    return [mutated(each, random, junk) for each in node] if isinstance(node, list) else node


@pytest.mark.parametrize("cli", READERS)
@FUZZ
@given(st.randoms(use_true_random=True), st.lists(ANY_JSON, min_size=1, max_size=4), st.integers(0, 255))
def test_events_of_any_shape_give_a_sound_reply(launch, cli, random, junk, code):
    name = random.choice([name for name, *_ in CASES if name.startswith(cli.replace("aider", "claude"))])
    events = [json.loads(line) for line in recording(name).splitlines() if line.startswith(b"{")]
    output = "\n".join(json.dumps(mutated(event, random, junk)) for event in events)
    assert_sound(read(launch, cli, output.encode(), code))


@pytest.mark.parametrize("cli", READERS)
@FUZZ
@given(
    st.binary() | st.sampled_from([b'{"a":' * 50_000, b"[" * 50_000, b'{"type":' + b"9" * 9000]),
    st.booleans(),
)
def test_any_bytes_give_a_sound_reply(launch, cli, output, failed):
    assert_sound(read(launch, cli, output, int(failed)))
