"""The direct call, through the real client library, against the scripted model."""

import json
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gate.agents import model, model_call, sources
from gate.agents.record import Choice, Ending, Job
from gate.agents.run import run
from gate.redact import Redactor
from gate.system.process import Finished
from tests.agents.dialects import call
from tests.agents.mock_model import MockModel

SECRET = "f00d" * 6
CALC = f'URL = "https://example.test/{SECRET}"\n\n\ndef add(a, b):\n    return a - b\n'


@pytest.fixture
def launch(launch):
    files = {
        "tests/test_sum.py": "from shop import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
        "shop/__init__.py": "from shop.calc import add\n",
        "shop/calc.py": CALC,
        "shop/unrelated.py": "UNRELATED = 1\n",
    }
    write(launch.root, files)
    launch.space.loaded.env |= {"OPENAI_API_KEY": "not-chosen", "MY_KEY": "chosen"}
    launch.space.loaded.redact = Redactor(SECRET)
    return launch._replace(excerpt="tests/test_sum.py:5: AssertionError")


@pytest.fixture
def in_process(monkeypatch):
    """The call is made here, as loading the client library for each test would cost many times the rest."""

    def run_script(argv, *, stdin, enough, **_):
        answer = json.dumps(model_call.call(json.loads(stdin)))
        enough(answer.encode())
        return Finished(0, answer, timed_out=False)

    monkeypatch.setattr(model, "process", SimpleNamespace(run=run_script))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def ask(launch, *steps, **options):
    """The reply, and the requests that it took."""
    (log := launch.space.scratch / "requests").touch()
    with MockModel(list(steps), log) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        reply = run(Choice(use="model", label="It", credential="", model="m", base_url=url, **options), launch)
        server.shutdown()
    return reply, [json.loads(line) for line in log.read_text().splitlines()]


def edit(old="a - b", new="a + b", path="shop/calc.py"):
    return call("edit", path=path, old=old, new=new, summary="Add.")


def test_one_call_makes_one_edit_and_sends_no_secret(launch):
    reply, (request,) = ask(launch, edit(), key_env="MY_KEY")
    assert (reply.ending, reply.summary, reply.cost, reply.tokens) == (Ending.FINISHED, "Add.", None, 1050)
    assert (launch.root / "shop/calc.py").read_text() == CALC.replace("a - b", "a + b")
    sent = json.dumps(request)
    assert "return a - b" in sent
    assert "Bearer chosen" in sent
    assert not [word for word in (SECRET, "not-chosen", "UNRELATED") if word in sent]


def test_an_edit_keeps_line_ends_and_a_redacted_line_that_it_only_quotes(launch, in_process):
    original = ("\ufeff" + CALC).replace("\n", "\r\n").encode()
    (launch.root / "shop/calc.py").write_bytes(original)
    quoted = CALC.replace(SECRET, "[redacted:secret-1]")
    ask(launch, edit(quoted, quoted.replace("a - b", "a + b")))
    assert (launch.root / "shop/calc.py").read_bytes() == original.replace(b"a - b", b"a + b")


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (edit(new="'[redacted:secret-1]'"), "redacted"),
        (edit(old="a"), "exactly once"),
        (edit(path="../owner/calc.py"), "not shown"),
        (edit(new=None), "no new text"),
    ],
)
def test_a_bad_edit_changes_nothing(launch, in_process, step, why):
    write(launch.root.parent, {"owner/calc.py": CALC})
    reply, _ = ask(launch, step)
    assert (reply.ending, why in reply.cause) == (Ending.LIMIT, True)
    assert {path.read_text() for path in launch.root.parent.rglob("calc.py")} == {CALC}


def test_a_diagnosis_is_offered_no_edit_and_can_make_none(launch, in_process):
    _, (request,) = ask(launch._replace(job=Job.DIAGNOSE), edit())
    assert [tool["function"]["name"] for tool in request["body"]["tools"]] == ["diagnose"]
    assert (launch.root / "shop/calc.py").read_text() == CALC


def test_a_server_that_knows_only_max_tokens_is_asked_again(launch, in_process):
    refusal = {"status": 400, "message": "Unknown field max_completion_tokens"}
    reply, (_, second) = ask(launch, refusal, call("diagnose", findings="The disk is full."))
    assert (reply.summary, second["body"]["max_tokens"]) == ("The disk is full.", 8192)


@pytest.mark.parametrize(("status", "cause"), [(401, "not logged in"), (429, "rate-limited")])
def test_a_refusal_means_unavailable(launch, in_process, status, cause):
    reply, _ = ask(launch, {"status": status, "headers": {"retry-after-ms": "1"}})
    assert (reply.ending, reply.billed) == (Ending.UNAVAILABLE, False)
    assert cause in reply.cause


def test_a_silent_server_is_left_at_the_deadline(launch):
    assert ask(launch._replace(timeout=0.3), {"hang": True})[0].ending == Ending.TIMEOUT


def test_a_missing_extra_is_named(launch, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "`model` extra" in ask(launch, edit())[0].cause


def test_a_missing_key_is_named_before_any_call(launch):
    reply, requests = ask(launch, edit(), key_env="UNSET_KEY")
    assert (reply.ending, requests) == (Ending.UNAVAILABLE, [])
    assert "UNSET_KEY" in reply.cause


@pytest.mark.parametrize(
    ("excerpt", "files"),
    [
        (
            "at Object.<anonymous> (/ci/app/test/a.test.js:3:9)",
            {"test/a.test.js": "require('../b')", "b.js": "1"},
        ),
        ("    sum_test.go:9: got 1", {"pkg/sum_test.go": "package pkg", "pkg/sum.go": "package pkg"}),
        ("panicked at src/lib.rs:4:5", {"src/lib.rs": "pub mod parse;", "src/parse/mod.rs": "fn f() {}"}),
        ('File "/old/place/lib/x.py", line 2, in f', {"lib/x.py": "import y", "lib/y.py": "1"}),
        ("src/a.ts(3,1): error TS2322", {"src/a.ts": "import { b } from './b.js'", "src/b.ts": "1"}),
    ],
)
def test_source_is_found_from_the_log_and_its_imports(launch, excerpt, files):
    write(launch.root, files | {"other/x.py": "1", "other/y.py": "1"})
    assert list(sources.select(launch.space, excerpt, "")) == [launch.root / name for name in files]


def test_links_hidden_files_and_settings_are_not_sent(launch):
    write(launch.root, {"../owner/key.txt": "1", "prod.env": "1", "creds.json": "1"})
    (launch.root / "link.txt").symlink_to("../owner/key.txt")
    excerpt = "link.txt prod.env creds.json ../owner/key.txt"
    boundary = replace(launch.space.boundary, hidden=[launch.root / "creds.json"])
    assert sources.select(replace(launch.space, boundary=boundary), excerpt, "") == {}


def test_of_a_long_file_the_part_that_failed_is_sent(launch):
    write(launch.root, {"long.py": "".join(f"line_{at} = {at}\n" for at in range(1, 20_000))})
    (text,) = sources.select(launch.space, "long.py:9000: oops", "").values()
    assert "line_9000 =" in text
    assert len(text) < sources.BUDGET + 100


@pytest.mark.parametrize("form", ["{}", "I will edit it.\n```json\n{}\n```", "<tool_call>\n{}\n</tool_call>"])
def test_a_call_that_is_written_out_as_json_is_made(launch, in_process, form):
    ask(launch, {"text": form.format(json.dumps({"name": "edit", "arguments": edit()["args"]}))})
    assert "a + b" in (launch.root / "shop/calc.py").read_text()


def test_reasoning_is_switched_off_for_a_model_that_takes_tools_only_so(launch, in_process):
    refusal = {"status": 400, "message": "Function tools with reasoning_effort are not supported for this model."}
    reply, requests = ask(launch, refusal, edit())
    assert [each["body"].get("reasoning_effort") for each in requests] == [None, "none"]
    assert reply.summary == "Add."
