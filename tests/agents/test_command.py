"""`--agent-cmd`, with real shell lines, and what it makes of their output."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from gate.agents.command import Command
from gate.agents.record import Choice, Ending
from gate.agents.run import run
from gate.system import sandbox
from gate.system.process import Finished
from gate.system.waiting import NEVER_CANCELLED, CancelToken, Interrupted
from gate.workspace import workspace


def sh(launch, line, **options):
    return run(Choice(use="command", label="It", credential="", command=line, **options), launch)


def says(launch, text, code=0):
    """What gate makes of a line that prints this text and exits."""
    transcript = Command(Choice(use="command", label="It", credential=""), launch)
    transcript.feed(text.encode())
    return transcript.reply(Finished(code, text, timed_out=False))


def result(**fields):
    return json.dumps({"type": "result", "subtype": "success", "is_error": False, **fields})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("API Error: Rate limit reached", "rate-limited"),
        ("Error: rate limit exceeded. Please try again later.", "rate-limited"),
        ("Starting the repair...\nHTTP 429 Too Many Requests", "rate-limited"),
        ('API Error: 429 {"type":"error","error":{"type":"rate_limit_error"}}', "rate-limited"),
        ('{"type":"error","error":{"type":"rate_limit_error","message":"Slow down"}}', "rate-limited"),
        ("Claude AI usage limit reached|1760000000", "quota"),
        ("You've hit your limit · resets 3pm", "quota"),
        ("You exceeded your current quota, please check your plan and billing details.", "quota"),
        ("Credit balance is too low", "quota"),
        ("\x1b[31mError: quota exhausted\x1b[0m", "quota"),
        ("Invalid API key · Please run /login", "not logged in"),
        ("Invalid API key · Fix external API key", "not logged in"),
        ("401 Unauthorized", "not logged in"),
        ("API Error: 529 Overloaded", "cannot reach"),
        (result(is_error=True, result="API Error: Rate limit reached", total_cost_usd=0), "rate-limited"),
        (result(is_error=True, result="Refused", api_error_status=401), "not logged in"),
        (result(is_error=True, result="Rate limit"), "rate-limited"),
        (result(result="API Error: Rate limit reached"), "rate-limited"),
    ],
)
def test_a_providers_refusal_means_unavailable_and_is_free_only_if_it_says_so(launch, text, cause):
    for code in (0, 1):
        reply = says(launch, text, code)
        assert (reply.ending, reply.billed) == (Ending.UNAVAILABLE, "total_cost_usd" not in text)
        assert cause in reply.cause


@pytest.mark.parametrize(
    "text",
    [
        "Fixed the error in the rate limit handler.",
        "I could not find why the client gets 401 Unauthorized.",
        "The rate limit exceeded error comes from limiter.py.",
        "Rate limit exceeded\n\nThat is what the server says. I changed nothing.",
        "AssertionError: expected 200, got 429 Too Many Requests",
        "The queue is growing because the payment service is rate limited by its upstream.",
        "Root cause: the API returns HTTP 401 for expired sessions.",
        "Error: 403 Unauthorized, from the project's own log",
        "error: no rate limit was involved",
        result(result="Fixed: an error path ignored the rate limit.", total_cost_usd=0.1),
        "Orders are slow since a burst of them left the worker rate limited.",
    ],
)
def test_a_summary_that_only_mentions_errors_is_a_finished_run(launch, text):
    assert says(launch, text).ending == Ending.FINISHED


def test_a_missing_program_is_unavailable(launch):
    reply = sh(launch, "no-such-agent -p")
    assert (reply.ending, reply.billed) == (Ending.UNAVAILABLE, True)  # The line may have paid for something first.
    assert "no-such-agent" in reply.cause


@pytest.mark.parametrize("line", ["exit 1", "seq 10; no-such-formatter", "kill -9 $$"])
def test_a_script_that_fails_is_not_given_its_attempt_back(launch, line):
    assert sh(launch, line).ending == Ending.CRASHED


def test_a_timeout_is_never_a_rate_limit(launch):
    assert sh(launch._replace(timeout=0.3), "echo Rate limit reached; sleep 60").ending == Ending.TIMEOUT


@pytest.mark.parametrize("shape", [json.dumps, lambda e: json.dumps(e, indent=2), lambda e: json.dumps([{}, e])])
def test_a_result_in_json_is_read(launch, shape):
    usage = {"input_tokens": 10, "output_tokens": 5}
    reply = says(launch, "warming up\n" + shape({"result": "Done.", "total_cost_usd": 0.4, "usage": usage}))
    assert (reply.ending, reply.summary, reply.cost, reply.tokens) == (Ending.FINISHED, "Done.", 0.4, 15)


def test_a_denial_is_named(launch):
    reply = says(launch, result(permission_denials=[{"tool_name": "Edit"}]))
    assert reply.ending == Ending.DENIED
    assert "Edit" in reply.cause


@pytest.mark.parametrize("text", ["Done.", result(), result(total_cost_usd=-5), result(total_cost_usd="1")])
def test_a_cost_that_is_not_given_is_unknown(launch, text):
    assert says(launch, text).cost is None


def test_it_gets_the_prompt_in_the_workspace(launch):
    sh(launch, "cat > prompt")
    assert (launch.folder / "prompt").read_text() == launch.prompt


def test_its_environment_is_an_allow_list(launch):
    kept = {"CARGO_HOME": "/c", "OPENAI_API_BASE": "http://localhost", "LC_ALL": "C"}
    dropped = dict.fromkeys(
        [
            "OPENAI_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_CUSTOM_HEADERS",
            "MISE_GITHUB_TOKEN",
            "CUSTOMER",
        ],
        "f00d" * 6,
    )
    launch.space.loaded.env |= kept | dropped
    launch = launch._replace(extra_env={"DB_PASSWORD": "x", "KEPT_BACK": "x"})
    seen = dict(line.split("=", 1) for line in sh(launch, "env", withhold=("KEPT_BACK",)).summary.splitlines())
    assert seen.items() >= {**kept, "DB_PASSWORD": "x"}.items()
    assert seen.keys().isdisjoint([*dropped, "KEPT_BACK"])


@pytest.mark.skipif(not sandbox.enforcement(), reason="this machine offers no sandbox")
def test_the_owners_files_are_hidden_unless_passed_in(launch, tmp_path):
    for name in (".ssh/id", ".aws/credentials", ".aws/config", ".zshrc", ".claude/login", ".codex/login", "notes"):
        (tmp_path / "owner" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "owner" / name).write_text(f"{name}\n")
    line = "cd; cat .ssh/id .aws/credentials .aws/config .zshrc .c*/login notes 2> /dev/null; : claude"
    loaded = launch.space.loaded
    loaded.check = replace(loaded.check, pass_file=(Path("~/.aws/config"),))
    with workspace.empty(loaded, NEVER_CANCELLED) as space:
        reply = sh(launch._replace(space=space), line)
    assert reply.summary.split() == [".aws/config", ".claude/login"]


def test_a_cancelled_run_is_not_a_reply(launch):
    cancel = CancelToken(lambda: "Stopped." if (launch.folder / "started").exists() else None)
    with pytest.raises(Interrupted, match="Stopped"):
        sh(launch._replace(space=replace(launch.space, cancel=cancel)), "touch started; sleep 60")
