import json
import random

import pytest

from tests.support.cli import Gate

FAILURE = "FAILED tests/test_cart.py::test_total - assert 350 == 600\n"


@pytest.fixture
def explain(tmp_path):
    gate = Gate(tmp_path)
    (tmp_path / ".git").write_text("gitdir: elsewhere")  # So that no secret file above this folder counts.
    return lambda *arguments, stdin="", **env: gate("explain", *arguments, cwd=tmp_path, stdin=stdin, env=env)


def test_each_file_gets_one_line_of_json_however_it_was_saved(explain, tmp_path):
    (tmp_path / "unix.log").write_text(FAILURE)
    (tmp_path / "windows.log").write_text(f"\x1b[31m{FAILURE}", encoding="utf-16", newline="\r\n")
    unix, windows = map(json.loads, explain("--json", "unix.log", "windows.log").stdout.splitlines())
    assert unix == windows | {"file": "unix.log"}
    assert (unix["kind"], unix["excerpt"]) == ("defect", FAILURE)
    assert unix["failures"] == ["tests/test_cart.py::test_total"]


def test_a_person_is_told_the_kind_the_rule_and_the_line(explain):
    out = explain("--command", "git fetch", "--exit", "128", "-", stdin="fatal: Could not resolve host: a\n").stdout
    assert "environment (wakes no agent, unless an experiment" in out
    assert "rule         dns" in out
    assert "line         fatal: Could not resolve host: a" in out


def test_exit_0_is_a_pass_whatever_was_printed(explain):
    answer = json.loads(explain("--json", "--exit", "0", "-", stdin=FAILURE).stdout)
    assert (answer["kind"], answer["fingerprint"]) == (None, None)


def test_the_command_is_not_run(explain, tmp_path):
    assert explain("--command", "touch ran", "-", stdin="").returncode == 0
    assert not (tmp_path / "ran").exists()


def test_a_secret_is_redacted_before_its_line_is_shortened(explain):
    value = random.Random(0).randbytes(200).hex()
    log = f"AssertionError: {value} is wrong\n" * 99
    out = explain("--json", "--max-bytes", "120", "-", stdin=log, SHOP_API_KEY=value).stdout
    assert value[:10] not in out
    assert value[-10:] not in out
    assert len(json.loads(out)["excerpt"].encode()) <= 120


def test_a_rule_can_be_tried_before_a_check_has_it(explain):
    out = explain("--json", "--rule", "environment: 350", "-", stdin=FAILURE).stdout
    assert json.loads(out)["kind"] == "environment"


@pytest.mark.parametrize(
    "arguments", [["missing.log"], ["."], ["--max-bytes", "0", "-"], ["--rule", "defect:(", "-"], []]
)
def test_bad_input_exits_2_without_a_traceback(explain, arguments):
    done = explain(*arguments, stdin="")
    assert done.returncode == 2
    assert done.stderr
    assert "Traceback" not in done.stderr
