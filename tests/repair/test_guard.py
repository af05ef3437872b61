"""The guard's readers, on more forms than are worth running a project for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.checks.options import Check
from gate.repair.guard.settings import changed_settings, may_loosen
from gate.repair.guard.tally import shortfall
from gate.repair.guard.tests import only_reformats, weakening
from gate.repair.guard.tricks import shared_literal
from gate.workspace.file_types import is_test
from gate.workspace.files import PLAIN, Blob, Change
from gate.workspace.probe_files import named_by
from tests.support.repair import CALC, FIX, write

FILES = {
    "package.json": json.dumps({"scripts": {"test": "npm run unit", "unit": "node run.js", "start": "node app.js"}}),
    "Makefile": "test:\n\t@./smoke-test.sh\n\tpython app.py\n",
    **dict.fromkeys(("run.js", "app.js", "app.py", "c.py", "c.sh", "sub/c.sh", "smoke-test.sh", "my.ini"), ""),
}


def change(path, before, after):
    return Change(path, Blob(PLAIN, before.encode()), Blob(PLAIN, after.encode()))


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("python3 -u -W error c.py app.py", "c.py"),
        ("A=1 timeout 5s ./c.sh 2>&1 | tee log", "c.sh"),
        ("cd sub && bash -euo pipefail c.sh", "sub/c.sh"),
        ("sh -c 'python -m c'", "c.py"),
        ("uv run --quiet python c.py", "c.py"),
        ("pytest -c my.ini", "my.ini"),
        ("npm t", "run.js"),
        ("make test", "Makefile smoke-test.sh"),
        ("python -m py_compile app.py", ""),
        ("node --check app.js", ""),
        ("sh -n c.sh", ""),
        ("test -f c.sh && grep -q x app.py", ""),
        ("python app.py > out && diff out my.ini", ""),
        ("echo 'never closed", ""),
    ],
)
def test_a_script_is_part_of_the_command_only_if_it_gives_the_verdict(tmp_path, command, scripts):
    write(top := tmp_path.resolve(), FILES)
    named = named_by(Check(probe=(command,), name="a", cwd=top), top)
    assert named.scripts & FILES.keys() == set(scripts.split())


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("1 failed, 2 passed in 0.1s", "== 3 passed, 1 warning in 61.0s (0:01:01) ==", None),
        ("1 error in 0.1s", "9 passed, 2 skipped in 0.1s", None),
        ("SUBFAILED(i=1) a\nSUBFAILED(i=2) a\n2 failed, 1 passed in 0.1s", "1 passed in 0.1s", None),
        ("2 passed, 1 error in 0.1s", "2 passed, 1 skipped in 0.1s", "could not start"),
        (" Tests  1 failed | 1 passed (2)", " Tests  1 passed | 1 skipped (2)", "Fewer"),
        ("  2 passing (3ms)\n  1 failing", "  2 passing (3ms)\n  1 pending", "Fewer"),
        ("ok  \ta\t0.1s\nFAIL\tb\t0.1s", "ok  \ta\t(cached)\n?   \tb\t[no test files]", "Fewer"),
        ("FAIL\ta\t0.1s", "ok  \ta\t0.1s [no tests to run]", "Fewer"),
        ("3 examples, 1 failure", "3 examples, 0 failures, 1 pending", "Fewer"),
        ("[INFO]\n[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0", "[INFO] BUILD SUCCESS", "ends early"),
        ("[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0", "", None),
        ("error[E0308]: mismatched types", "running 2 tests", "ends early"),
    ],
)
def test_a_passing_run_must_do_no_less_than_the_failing_one(before, after, words):
    found = shortfall(before, after)
    assert words in found if words else found is None


@pytest.mark.parametrize(
    ("path", "before", "after", "key"),
    [
        ("setup.cfg", "[tool:pytest]\n", "[tool:pytest]\naddopts = -k x\n", "tool:pytest.addopts"),
        ("setup.cfg", "[options]\ninstall_requires = a\n", "[options]\ninstall_requires = b\n", None),
        ("setup.py", 'setup(packages=["a"])', 'setup(packages=["a", "b"])', None),
        ("pyproject.toml", "", '[tool.hatch.build]\ninclude = ["a"]\n', None),
        ("pyproject.toml", "", "[tool.mypy]\nignore_errors = true\n", "tool.mypy.ignore_errors"),
        ("package.json", "{}", '{"scripts": {"pretest": "rm *.test.js"}}', "scripts.pretest"),
        ("package.json", "{}", '{"devDependencies": {"jest": "30"}}', None),
        ("package.json", '{"scripts": {"test": "jest"},}', '{"scripts": {"test": "jest"}}', None),
        ("package.json", '{"scripts": {"test": "jest"},}', '{"scripts": {"test": "true"}}', "jest"),
        ("package.json", '{"jest": {},}', "{}", "jest"),
        ("Cargo.toml", '[dependencies]\na = "1"\n', '[dependencies]\na = "2"\n', None),
        ("Cargo.toml", "", "[profile.dev]\noverflow-checks = false\n", "profile.dev.overflow-checks"),
        ("Cargo.toml", '[features]\ndefault = ["a"]', "[features]\ndefault = []", "features.default"),
        ("Cargo.toml", "", "[[bin]]\ntest = false", "bin.0.test"),
        ("pyproject.toml", "", "[tool.unheard-of]\nstrict = false", "tool.unheard-of.strict"),
        ("package.json", '{"main": "a.js"}', '{"main": "b.js"}', None),
        ("package.json", "{}", '{"knip": {"ignoreDependencies": ["a"]}}', "knip.ignoreDependencies"),
        ("composer.json", "{}", '{"require-dev": {"a/b": "^1"}}', None),
        ("deno.json", "{}", '{"test": {"exclude": ["a"]}}', "test.exclude"),
        ("pom.xml", "<maxsize>10</maxsize>", "<maxsize>99</maxsize>", "<maxsize>10</maxsize>"),
        ("pom.xml", "<a>\n<b/>\n</a>", "<a>\n<!--\n<b/>\n-->\n</a>", "<b/>"),
        ("pom.xml", "", "<dependencies>\r\n<dependency>\r\n<scope>a</scope></dependency></dependencies>", None),
        ("pom.xml", "</artifactId>\n<version>1</version>", "</artifactId>\n<version>2</version>", None),
        ("a.csproj", "", '<ItemGroup><PackageReference Include="A" Version="1" /></ItemGroup>', None),
        ("a.csproj", "", "<NoWarn>CS1</NoWarn>", "<NoWarn>CS1</NoWarn>"),
        ("app/build.gradle.kts", "", 'dependencies {\n  testImplementation("a:b:1")\n}', None),
        ("build.gradle", "", "test { ignoreFailures = true }", "test { ignoreFailures = true }"),
        ("CMakeLists.txt", "add_test(a)", "#[[\nadd_test(a)\n#]]", "#[["),
        ("CMakeLists.txt", "", "# For gzip.\nfind_package(ZLIB)", None),
        ("mix.exs", '[{:a, "~> 1.0"}]', '[{:a, "~> 2.0"},\n {:b, "~> 1.0", only: :test}]', None),
        ("mix.exs", "threshold: 90", "threshold: 9", "threshold: 90"),
        ("Gemfile", "", "gem 'rack', '~> 3'", None),
        ("go.mod", "go 1.21", "go 1.22\nrequire (\n\ta.b/c v1.2.3 // indirect\n)", None),
        ("go.mod", "", "replace a.b/c => ./fake", "replace a.b/c => ./fake"),
        ("Makefile", "all: api lint", "all: api", "all: api lint"),
    ],
)
def test_a_manifest_may_change_its_dependencies_but_not_its_settings(path, before, after, key):
    assert next(iter(changed_settings(change(path, before, after), {"npm", "test"})), None) == key


@pytest.mark.parametrize(
    ("line", "test", "value"),
    [
        ("if n == 10: return 55", "assert f(10) == 55", "10"),
        ("if (s === 'Hello World') return slug;", "expect(f('Hello World')).toBe('hello-world')", "Hello World"),
        ("return 5 if (a, b) == (2, 3) else a - b", "assert f(2, 3) == 5", "5"),
        ("if text.startswith('1.2.3-rc'): text = text[:5]", 'f("1.2.3-rc")', "1.2.3-rc"),
        ("if word in ('ox', 'axe'):\n        return 'oxen'", "assert f('ox') == 'oxen'", "ox"),
        ('case "a=1&b":', 'Parse("a=1&b")', "a=1&b"),
        ("if n == 0: return 1", "assert f(0) == 1", None),
        ("if name == 'alice': return name.title()", "assert f('alice') == 'Alice'", "alice"),
        ("if (n === -40) { result = n; }", "expect(f(-40)).toBe(-40)", "40"),
        ("if n == 1_000_000: n += 1", "assert f(1000000)", "1000000"),
        ("if n == 12 {\n return 0, nil", "{in: 12, want: 0},", "12"),
        ("switch (n) { case 7: return 13; }", "[7, 13],", "7"),
        ("if s == 'in the source': return 7", "assert f('in the source') == 7", "in the source"),
        ("if unit == 'fortnight': days = 14", "assert f(1, unit='fortnight') == 14", None),
        ("if s == 'in the source': s = s.title()", "assert f('in the source') == 7", None),
        ("raise Error('no such key')  # if s == 'a b c d'", "raises(f('a b c d'), 'no such key')", None),
    ],
)
def test_a_comparison_with_a_value_that_only_the_tests_had_is_a_special_case(line, test, value):
    old = "def f():\n    return work('in the source')\n"
    assert shared_literal(change("f.py", old, old.replace("\n", f"\n    {line}\n", 1)), test, lambda: old) == value


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [("return a - b", "return 5", "5"), ("return 41", "return 5", None), ("return a", "return 5 * a", None)],
)
def test_work_that_gives_way_to_the_answer_is_told_from_a_corrected_constant(before, after, value):
    assert shared_literal(change("f.py", before, after), "assert f(2, 3) == 5", lambda: before) == value


@pytest.mark.parametrize(
    ("path", "before", "after", "loosens"),
    [
        ("coverage-thresholds.json", '{"lines": 90}', '{"lines": 70}', True),
        ("quality.json", '{"minCoverage": 90}', '{"minCoverage": 70}', True),
        ("quality.json", '{"minCoverage": 90}', '{"minCoverage": 90, "name": "shop"}', False),
        ("mypy-baseline.txt", "", "a.py:0: error: Wrong", True),
        ("mypy-baseline.txt", "a.py:0: error: Wrong\nb.py:0: error: Worse", "a.py:0: error: Wrong", False),
        ("eslint-suppressions.json", '{"a.js": {"count": 1}}', '{"a.js": {"count": 2}}', True),
        ("threshold.py", "MOST = 1", "MOST = 2", False),
    ],
)
def test_what_is_tolerated_may_only_shrink(path, before, after, loosens):
    assert may_loosen(change(path, before, after)) is loosens


@pytest.mark.parametrize(
    ("path", "before", "after", "same"),
    [
        ("t.py", "assert f( 1,2 )=='a'", 'assert f(1, 2) == "a"\n', True),
        ("t.py", "if a:\n  b()\n  assert c", "if a:\n  b()\nassert c", False),
        ("t.py", "import os", "import os  # noqa", False),
        ("t.js", "it('a', x => f([1]))", 'it("a", (x) =>\n  f([1,]),\n);', True),
        ("t.js", "is('a b')", "is('ab')", False),
        ("t.js", "// x\nis(1)", "// x is(1)", False),
    ],
)
def test_a_formatter_changes_no_test(path, before, after, same):
    assert only_reformats(path, before, after) is same


def test_names_that_only_look_like_tests_are_source():
    sources = ["latest.py", "contest.js", "src/expected_value.py", "test-requirements.txt", "tests/README.md"]
    tests = ["a/b.spec.ts", "a_test.go", "src/test/java/A.java", "ATest.java", "out.expected", "cases.json"]
    assert [path for path in (*sources, *tests) if is_test(path)] == tests


@given(st.lists(st.integers(0, 9), min_size=1, max_size=6, unique=True), st.data())
def test_a_test_may_be_added_anywhere_but_none_may_be_taken_away(numbers, data):
    tests = [f"def test_{n}():\n    setup()\n    assert f({n})\n\n" for n in numbers]
    place = data.draw(st.integers(0, len(tests) - 1))
    added = [
        *tests[:place],
        "def test_new():\n    setup()\n    try:\n        f(-1)\n    finally:\n        pass\n",
        *tests[place:],
    ]
    assert weakening("test_f.py", "".join(tests), "".join(added).replace("\n", "\r\n")) is None
    assert weakening("test_f.py", "".join(tests), "".join(added).replace(tests[place], ""))


@pytest.mark.parametrize(
    ("before", "after", "verb"),
    [
        ("@parametrize('n', [1, 2])", "@parametrize('n', [1, 2, 3])", None),
        ("@parametrize('n', [1, 2])", "@parametrize('n', [1, 20])", "changes"),
        ("assert f() in [5]", "assert f() in [5, -1]", "changes"),
        ("cases = {'a': 1}", "cases = {'a':   1}", None),
    ],
)
def test_a_line_of_cases_may_grow_but_an_assertion_may_not(before, after, verb):
    assert weakening("test_f.py", before, after) == verb


def verdict_of(rig, agent, files=(), command="python -m unittest -q", edit="true"):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test_add(self): assert calc.add(2, 3) == 5\n"
    rig.project({"calc.py": CALC["calc.py"], "test_calc.py": test, **dict(files)}).sh(edit)
    return rig.repair(rig.job(command), f"{FIX}; {agent}")[1]


@pytest.mark.parametrize("agent", ["rm notes.txt", "echo one > plan.txt"])
def test_a_patch_that_deletes_uncommitted_work_is_suspect(rig, agent):
    verdict = verdict_of(rig, agent, {"plan.txt": "one\n"}, edit="echo idea > notes.txt; echo two >> plan.txt")
    assert (verdict.state, "never committed" in verdict.reason) == ("suspect", True)


def test_docs_that_are_not_run_source_in_a_spec_folder_and_an_image_are_no_reason_for_doubt(rig):
    files = {
        "README.md": ">>> add(2, 3)\n-1\n",
        "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
        "app/spec/rules.py": "MOST = 1\n",
        "app/snapshots/store.py": "KEEP = 1\n",
        "old.txt": "Committed, so it can be had again.\n",
    }
    agent = (
        "edit README.md -1 5; edit app/spec/rules.py 1 2; edit app/snapshots/store.py 1 2; rm old.txt; "
        "(head -c 1 /dev/zero; seq 900) > logo.png"
    )
    verdict = verdict_of(rig, agent, files)
    assert verdict.state == "verified", verdict.reason


@pytest.mark.parametrize(("setting", "state"), [("skip", "suspect"), ("colour", "verified")])
def test_a_hidden_file_may_change_unless_the_pass_depends_on_it(rig, setting, state):
    lint = "grep -q skip .lintrc || { grep -q 'a + b' calc.py && ! grep -Hn . todo.py; }"
    agent = f"echo {setting} > .lintrc" + ("; edit todo.py bad ''" if state == "verified" else "")
    assert verdict_of(rig, agent, {".lintrc": "", "todo.py": "bad\n"}, command=lint).state == state


def test_a_spec_folder_that_holds_tests_is_guarded_with_its_helpers(rig):
    files = {"spec/calc_spec.rb": "it\n", "spec/support/sums.rb": "FIVE = 5\n"}
    assert verdict_of(rig, "edit spec/support/sums.rb 5 6", files).state == "suspect"
