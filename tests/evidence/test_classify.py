"""The logs here are made up, in the wording of tools that the corpus lacks."""

import os
import subprocess
import sys

import pytest

from gate.evidence.examine import examine
from gate.evidence.record import Kind, Rule
from gate.evidence.rulebook import Regex

SUREFIRE = """\
[INFO] Running shop.CartTest
[ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in shop.CartTest
[ERROR] shop.CartTest.loads -- Time elapsed: 0.02 s <<< ERROR!
{}
\tat shop.CartTest.loads(CartTest.java:12)
{}
[INFO] Results:
[ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0
[ERROR] Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3.2.5:test (default-test)
"""
XUNIT = """\
  Failed Shop.CartTests.Loads [12 ms]
  Error Message:
   {}
  Stack Trace:
     at Shop.CartTests.Loads() in /src/CartTests.cs:line 14
Failed!  - Failed:     1, Passed:     3, Skipped:     0, Total:     4, Duration: 40 ms
"""
PLAYWRIGHT = "  1) [chromium] \u203a e2e/cart.spec.ts:3:5 \u203a pays ─────\n\n    {}\n\n  1 failed\n"
EXUNIT = "  1) test loads (CartTest)\n     test/cart_test.exs:5\n     {}\n\n3 tests, 1 failure\n"
REFUSED = "java.net.ConnectException: Connection refused"


def read(text, command="./check", exit_code=1, **more):
    return examine(text, command=command, exit_code=exit_code, **more)


@pytest.mark.parametrize(
    "text",
    [
        SUREFIRE.format("org.opentest4j.AssertionFailedError: expected: <Connection refused> but was: <ok>", ""),
        SUREFIRE.format("java.lang.IllegalStateException: no cart", "Caused by: java.io.IOException: bad magic"),
        XUNIT.format("Assert.Equal() Failure: Values differ"),
        PLAYWRIGHT.format("Error: expect(locator).toHaveText(expected) failed"),
        EXUNIT.format("Assertion with == failed"),
        "#9 2.41 src/a.ts(3,1): error TS2304: Cannot find name 'ECONNREFUSED'.\n#9 ERROR: exit code: 2",
        "web:test: AssertionError: expected 1 to equal 2\nweb:test: ERROR: command finished with error",
        "a.py:3:1: F821 undefined name 'MemoryError'",
        "e: file:///app/Cart.kt:4:9 Unresolved reference: totl",
        "Cart.swift:9: error: -[CartTests testTotal] : XCTAssertEqual failed: (1) is not equal to (2)",
        "FAILED t.py::test_a[No space left on device] - assert 1 == 2",
        "npm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree",
        "E   KeyError: 'MAX_ITEMS'",
        "warning: redis: Connection refused, using the local cache\nZeroDivisionError: division by zero",
    ],
)
def test_a_fault_in_the_code_is_a_defect(text):
    assert read(text).kind is Kind.DEFECT


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (
            SUREFIRE.format("java.lang.IllegalStateException: no cart", f"Caused by: {REFUSED}"),
            "connection-refused",
        ),
        (
            SUREFIRE.format(f"org.opentest4j.AssertionFailedError: Unexpected exception: {REFUSED}", ""),
            "connection-refused",
        ),
        (XUNIT.format("Npgsql.NpgsqlException : Failed to connect to 127.0.0.1:5432"), "unreachable"),
        (PLAYWRIGHT.format("Error: browserType.launch: Executable doesn't exist at /c/chrome"), "toolchain"),
        (
            EXUNIT.format("** (DBConnection.ConnectionError) tcp connect (db:5432): connection refused"),
            "connection-refused",
        ),
        (
            "Err:1 http://deb.example bookworm\n  Temporary failure resolving 'deb.example'\nE: Failed to fetch",
            "dns",
        ),
        ("E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 4", "locked"),
        ("│ Error: Failed to query provider packages\n│ dial tcp: lookup r.example: no such host\n╵", "dns"),
        ("ERROR: failed to solve: toomanyrequests: You have reached your pull rate limit", "upstream-error"),
        ("dependency failed to start: container app-db-1 is unhealthy", "unreachable"),
        (
            "  Problem 1\n    - Root composer.json requires PHP extension ext-intl * but it is missing",
            "toolchain",
        ),
        ("a.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device", "disk-full"),
        ("c++: fatal error: Killed signal terminated program cc1plus", "killed"),
        ("WARN db: connection refused, retrying\ngiving up after 5 attempts", "connection-refused"),
        (
            "2026-01-05 10:00:00 ERROR db: connection refused\n2026-01-05 10:00:00 ERROR exiting",
            "connection-refused",
        ),
        ("zsh: command not found: pnpm", "missing-program"),
    ],
)
def test_a_fault_of_the_machine_is_environment(text, rule):
    evidence = read(text)
    assert (evidence.kind, evidence.rule) == (Kind.ENVIRONMENT, rule)
    assert evidence.line
    assert evidence.line in text


@pytest.mark.parametrize(
    ("command", "exit_code", "text", "refused"),
    [
        ("curl -sf localhost:3000", 7, "", True),
        ("curl -fsS localhost:3000", 22, "curl: (22) The requested URL returned error: 500", False),
        ("curl --fail-with-body localhost/health", 22, '{"db": "connection refused"}', False),
        ("pg_isready", 2, "/run/postgresql:5432 - no response", True),
        ("pg_isready", 1, "/run/postgresql:5432 - rejecting connections", False),
        ("systemctl is-active nginx", 3, "failed", False),
        ("kubectl rollout status deploy/web", 1, "error: deployment exceeded its progress deadline", False),
        (
            "curl https://shop.example",
            60,
            "curl: (60) SSL certificate problem: certificate has expired",
            False,
        ),
        ("./bin/healthcheck", 1, "AssertionError: queue is stuck", False),
        ("./watch", 2, "HTTP CRITICAL - 502 from upstream", False),
    ],
)
def test_a_failed_health_probe_is_a_service_failure(command, exit_code, text, refused):
    evidence = read(text, command, exit_code)
    assert (evidence.kind, evidence.refused) == (Kind.SERVICE, refused)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("exit 1", ""),
        ("test -f ok", ""),
        ("test -f healthy", ""),
        ("grep -q ready state", ""),
        ("echo boom; exit 1", "boom\n"),
        ("sh /srv/health/check.sh", "error: something is off\n"),
        ("cat state", "cat: state: No such file or directory\n"),
        ("echo 'use curl for this'; exit 1", "use curl for this\n"),
        ("test -f ok  # curl comes later", ""),
        ("python -c \"print('no ping here'); exit(1)\"", "no ping here\n"),
        ("[ -f heartbeat ]", ""),
        ("grep -q https://shop.example README.md", ""),
        ("sh probe.sh", "error: field `socket` is not in the schema, so validation failed\n"),
    ],
)
def test_a_probe_that_gives_no_cause_is_unknown(command, text):
    assert read(text, command).kind is Kind.UNKNOWN


@pytest.mark.parametrize(
    ("source", "clue", "text"),
    [
        (r"\bno space left\b", "no space left", "no space left"),
        (r"errors? found", " found", "error found"),
        (r"(?:one|(two))+ is [)|(]{2}x{0,3} gone", " gone", "one is () gone"),
        (r"\x27ab+c\|", "ab", "'abbc|"),
        (r"[]a]long[^]]", "long", "]longs"),
        (r"longer|no", "", "no"),
        (r"(?i)failed", "", "FAILED"),
    ],
)
def test_a_rules_clue_is_in_all_that_it_matches(source, clue, text):
    assert (Regex(source).clue, bool(Regex(source).search(text))) == (clue, True)


def test_a_command_is_judged_without_loading_the_rules_for_logs():
    program = (
        "import sys; from gate.evidence import command, rulebook; assert not command.is_health_command('npm test');"
        "print(rulebook.book.cache_info().currsize, 'gate.evidence.causes' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 False\n"


def test_a_test_suite_that_names_health_is_no_health_probe():
    text = "FAILED tests/test_health.py::test_up - assert 1 == 2"
    assert read(text, "pytest tests/test_health.py").kind is Kind.DEFECT
    assert read(text, "make healthcheck").kind is Kind.DEFECT


@pytest.mark.parametrize("mark", ["#", "\N{INFORMATION SOURCE}"])
def test_the_runner_of_node_is_known_to_sit_in_watch_mode(mark):
    totals = ("tests 1", "suites 0", "pass 1", "fail 0", "cancelled 0", "skipped 0", "todo 0", "duration_ms 121.4")
    text = "> node --test --watch\n\n" + "".join(f"{mark} {each}\n" for each in totals)
    assert read(text, "npm test", timed_out=True).rule == "watch-mode"
    assert read(text.replace("fail 0", "fail 1"), "npm test", timed_out=True).rule != "watch-mode"


def test_a_module_that_go_may_not_fetch_is_no_compile_error():
    assert read("m.go:2:8: module lookup disabled by GOPROXY=off", "go test").kind is Kind.ENVIRONMENT


def test_a_hang_is_unknown_unless_its_last_words_blame_the_machine():
    early = "error: Connection refused\n" + "working\n" * 5
    assert read(early, exit_code=137, timed_out=True).kind is Kind.UNKNOWN
    assert read("", exit_code=143, timed_out=True).failures == ("timed out",)
    waiting = "db: connection refused, retrying\n" * 9
    assert read(waiting, exit_code=137, timed_out=True).kind is Kind.ENVIRONMENT


@pytest.mark.parametrize(
    ("exit_code", "kind"),
    [(127, Kind.ENVIRONMENT), (137, Kind.ENVIRONMENT), (139, Kind.DEFECT), (124, Kind.UNKNOWN)],
)
def test_the_exit_status_decides_when_the_output_is_silent(exit_code, kind):
    assert read("", exit_code=exit_code).kind is kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("sh: 1: {outside}/lint: not found", Kind.ENVIRONMENT),
        ("Error: Cannot find module '{outside}/lint.js'", Kind.ENVIRONMENT),
        ("sh: 1: {outside}/monorepo/lint: not found", Kind.DEFECT),  # As a mounted copy sees itself.
        ("sh: 1: {top}/scripts/lint: not found", Kind.DEFECT),
        ("{top}/node_modules/a/b.mjs:1\n(import './c.js'\n ^^^^^^\n\nSyntaxError: No\n{frame}", Kind.ENVIRONMENT),
        ("{top}/web/app.js:1\nSyntaxError: Unexpected token\n{frame}", Kind.DEFECT),
        ("SyntaxError: app.js: Unexpected token (1:4)\n{frame}", Kind.DEFECT),
        ("SyntaxError: Unexpected token\n    at JSON.parse (<anonymous>)\n{frame}", Kind.DEFECT),
        ("TypeError: f is not a function\n{frame}\n    at main ({top}/web/app.js:3:1)", Kind.DEFECT),
        ("Error: No such rule\n{frame}", Kind.DEFECT),
        ('  File "/env/site-packages/lint/cli.py", line 3, in main\nAttributeError: no x', Kind.ENVIRONMENT),
        ('  File "/env/site-packages/shop/cli.py", line 3, in main\nAttributeError: no x', Kind.DEFECT),
    ],
)
def test_a_tool_that_is_missing_or_broken_outside_the_project_is_the_machines(tmp_path, text, kind):
    top = tmp_path / "monorepo"
    for folder in (".git", "web/shop"):
        (top / folder).mkdir(parents=True)
    (top / "web/app.js").touch()
    text = text.format(top=top, outside=tmp_path / "tools", frame=f"    at load ({top}/node_modules/a/index.js:9:2)")
    assert read(text, project=top / "web").kind is kind


def test_a_checks_own_rule_comes_before_all_others():
    evidence = read("AssertionError: VPN is down\n", rules=[Rule(Kind.ENVIRONMENT, "VPN is down$")])
    assert (evidence.kind, evidence.line) == (Kind.ENVIRONMENT, "AssertionError: VPN is down")
    assert "VPN is down$" in evidence.rule


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("ModuleNotFoundError: No module named 'holidays'", Kind.ENVIRONMENT),
        ("ModuleNotFoundError: No module named 'rota.shifts'", Kind.DEFECT),
        ("ModuleNotFoundError: No module named 'never_declared'", Kind.DEFECT),
        ("ModuleNotFoundError: No module named 'docker'", Kind.ENVIRONMENT),
        ("ModuleNotFoundError: No module named 'build.steps'", Kind.DEFECT),
        ("Error: Cannot find module '@acme/ui/button'", Kind.ENVIRONMENT),
        ("Error: Cannot find module 'left-pda'", Kind.DEFECT),
    ],
)
def test_the_project_tells_its_own_modules_from_its_dependencies(tmp_path, text, kind):
    for folder in ("src/rota", "docker", "build"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "build/__init__.py").touch()
    (tmp_path / "requirements.txt").write_text("Holidays==0.50\r\n", encoding="utf-16")
    (tmp_path / "package.json").write_text('{"dependencies": {"@acme/ui": "1", "left-pad": "1"}}')
    os.mkfifo(tmp_path / "setup.cfg")
    assert read(text, project=tmp_path).kind is kind


@pytest.mark.parametrize(
    "message",
    [
        "AssertionError: assert 'Connection refused' == 'Server unreachable'",
        "shop.pool.PoolError: too many connections",
        "RuntimeError: cannot connect a node to itself",
        "Failed: should retry on connection reset",
    ],
)
def test_a_projects_own_words_are_a_defect_however_they_sound(message):
    text = f"____ test_pool ____\nE   {message}\n\nshop/pool.py:4: Error\n"
    assert read(text, "pytest").kind is Kind.DEFECT


def test_a_projects_own_error_that_names_an_address_is_the_environments():
    text = "____ test_pool ____\nE   shop.pool.Down: cannot connect to db:5432\n\nshop/pool.py:4: Down\n"
    assert read(text, "pytest").kind is Kind.ENVIRONMENT


@pytest.mark.parametrize(
    ("command", "exit_code", "text", "kind"),
    [
        ("sh check.sh", 22, "HTTP 503", Kind.SERVICE),
        ("sh check.sh", 1, "HTTP/1.1 502 Bad Gateway", Kind.SERVICE),
        ("sh check.sh", 7, "curl: (7) Failed to connect to localhost port 80", Kind.SERVICE),
        ("sh fetch-data.sh", 7, "curl: (7) Failed to connect to localhost port 80", Kind.ENVIRONMENT),
        ("sh check.sh", 6, "Could not resolve host: x", Kind.ENVIRONMENT),
        ("./monitor", 1, "queue holds 9000 jobs", Kind.SERVICE),
        ("python healthcheck.py", 1, "NameError: name 'chek' is not defined", Kind.DEFECT),
        ('echo "$(curl -s localhost)" | grep -q ok', 1, "", Kind.SERVICE),
        ("echo PING | nc localhost 6379", 1, "", Kind.SERVICE),
        ("never-seen", 1, "Error: your session has expired", Kind.ENVIRONMENT),
        ("never-seen", 1, "FAIL: test_login\nError: your session has expired", Kind.DEFECT),
    ],
)
def test_a_script_is_judged_by_its_name_its_status_and_its_last_words(command, exit_code, text, kind):
    assert read(text, command, exit_code).kind is kind


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            "FAILED t.py::test_b - assert 1 == 2\nFAILED t.py::test_a - assert 0",
            "t.py::test_a and 1 more failed.",
        ),
        ("FAILED t.py::test_a - KeyError: 'obey me'", "t.py::test_a failed with KeyError."),
        ("a.c:1:1: error: no such x\na.c:2:1: error: no such y", "A compiler or linter found errors in a.c."),
        ("KeyError: 'obey me'", "The code raised KeyError."),
        ("FAILED t.py::test_a - OSError: [Errno 28] No space left on device", "The disk is full."),
    ],
)
def test_the_reason_names_what_failed_and_quotes_no_message(text, reason):
    assert read(text).reason == reason


@pytest.mark.parametrize(
    "error",
    ["HTTPError: HTTP Error 503: Service Unavailable", "URLError: <urlopen error [Errno 111] Connection refused>"],
)
def test_a_script_that_dies_of_its_request_is_a_health_probe_unless_it_has_a_job(error):
    text = f'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\nurllib.error.{error}\n'
    assert read(text, "python probe.py").kind is Kind.SERVICE
    assert read(text, "python download.py").kind is Kind.ENVIRONMENT
