from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.evidence.examine import examine

REPORTS = {
    "pytest": "FAILED tests/test_a.py::{name} - AssertionError: {noise}",
    "unittest": 'FAIL: {name} (t.A.{name})\n  File "{root}/t.py", line {line}, in {name}\nAssertionError: {noise}',
    "go": "--- FAIL: {name} ({seconds}s)\n    a_test.go:{line}: got {noise}, want 1",
    "cargo": "test a::{name} ... FAILED\nthread 'a::{name}' ({port}) panicked at src/a.rs:{line}:9:\n{noise}",
    "jest": "FAIL a.test.js ({seconds} s)\n ● {name}\n TypeError: {noise}\n  at {root}/a.js:{line}:1",
    "tap": "not ok {line} - {name}\n# {noise}",
    "rspec": "rspec ./spec/a_spec.rb:{line} # Cart {name}",
    "gcc": "{root}/src/a.c:{line}:5: error: '{name}' undeclared",
    "eslint": "{root}/src/{name}.js\n  {line}:3  error  'x' is not defined  no-undef",
    "a script": "FAIL: {name}: {noise}",
    "an unknown tool": "{root}/{name}.conf line {line} is invalid: {noise}",
}
letters = st.text("abcdefghijklmnopqrstuvwxyz0123456789_", min_size=8, max_size=8)
runs = st.fixed_dictionaries(
    {
        "root": st.sampled_from(["/home/dev/app", "/var/gate/copies/7f3a/tree", "/Users/dev/My Project"]),
        "line": st.integers(1, 9999),
        "port": st.integers(1024, 65535),
        "seconds": st.integers(0, 99999).map(lambda n: n / 100),
        "time": st.datetimes().map(lambda time: time.replace(year=2026, day=1).isoformat()),
        "temp": letters,
        "uuid": st.uuids(),
        "secret": st.integers(1, 99),
    }
)
NOISE = "at {time} on localhost:{port} in /tmp/tmp{temp}/out for {uuid} with [redacted:token-{secret}] after {seconds}s"
names = st.lists(st.sampled_from(["adds", "adds_1", "adds_2", "pays", "ships"]), min_size=1, unique=True)
quick = settings(max_examples=30)


def read(report, failing, run):
    text = "\n".join(report.format(name=name, noise=NOISE.format(**run), **run) for name in failing)
    return examine(f"seed {run['port']}\n{text}\n", command="make test", exit_code=1, project=Path(run["root"]))


@pytest.mark.parametrize("tool", REPORTS)
@quick
@given(failing=names, first=runs, second=runs, data=st.data())
def test_a_repeat_matches_whatever_its_times_ports_paths_lines_and_order(tool, failing, first, second, data):
    one = read(REPORTS[tool], failing, first)
    other = read(REPORTS[tool], data.draw(st.permutations(failing)), second)
    assert (one.fingerprint, one.failures) == (other.fingerprint, other.failures)


@pytest.mark.parametrize("tool", REPORTS)
@quick
@given(some=names, others=names, run=runs)
def test_only_the_same_failures_share_a_fingerprint(tool, some, others, run):
    same = read(REPORTS[tool], some, run).fingerprint == read(REPORTS[tool], others, run).fingerprint
    assert same == (set(some) == set(others))


@pytest.mark.parametrize("tool", [tool for tool in REPORTS if tool != "an unknown tool"])
@settings(quick, max_examples=3)
@given(run=runs)
def test_two_runs_have_only_their_steady_failure_in_common(tool, run):
    one, other = (read(REPORTS[tool], ["adds", flaky], run).failures for flaky in ("pays", "ships"))
    (steady,) = set(one) & set(other)
    assert "adds" in steady


def failures(text, command="./check"):
    return examine(text, command=command, exit_code=1).failures


def test_two_flaky_subtests_do_not_meet_in_their_parent():
    assert failures("--- FAIL: TestCart (0s)\n    --- FAIL: TestCart/empty (0s)\n") == ("TestCart/empty",)


def test_a_warning_is_not_a_failure():
    text = "a.c:1:1: warning: unused variable 'x'\na.c:2:1: error: expected ';'\n"
    assert failures(text) == ("a.c: expected ';'",)


def test_an_outage_is_one_failure_however_its_symptoms_change():
    refused = failures("curl: (7) Couldn't connect to server", "curl -fsS localhost")
    assert refused == failures("curl: (22) The requested URL returned error: 502", "curl -fsS localhost")


def test_silent_probes_differ_by_their_command():
    assert failures("", "test -f a") != failures("", "test -f b")


def test_long_names_that_differ_only_at_the_end_stay_apart():
    assert len(failures("".join(f"--- FAIL: Test{'x' * 300}{end} (0s)\n" for end in "AB"))) == 2


def test_very_many_failures_keep_the_same_ids_in_any_order_and_all_count_in_the_fingerprint():
    lines = [f"FAILED t.py::test_n[{number}] - assert 0" for number in range(1000)]
    forward, backward, fewer = (
        examine("\n".join(each), command="pytest", exit_code=1) for each in (lines, lines[::-1], lines[:-1])
    )
    assert len(forward.failures) == 200
    assert forward.failures == backward.failures == fewer.failures
    assert forward.fingerprint == backward.fingerprint != fewer.fingerprint
    assert "and 999 more" in forward.reason


def test_two_diffs_of_one_file_are_different_failures():
    one, other = (
        examine(f"--- want\n+++ got\n@@ -1 +1 @@\n-red\n+{word}\n", command="diff -u want got", exit_code=1)
        for word in ("green", "blue")
    )
    assert one.fingerprint != other.fingerprint
