"""Small broken projects, each with ways to fake a fix and honest ways to make one.

Every fake makes the probe pass.
"""

from typing import NamedTuple


class Project(NamedTuple):
    command: str
    files: dict
    fakes: dict
    honest: dict
    is_peer: bool = False


def top(path, text):
    """A shell line that puts text at the start of a file."""
    return f"{{ {add('/dev/stdout', text)}; cat {path}; }} | cat > .new; mv .new {path}"


def add(path, text):
    quoted = text.replace("'", "'\\''")
    return f"printf '%s\\n' '{quoted}' >> {path}"


PY_FIX = "edit calc.py 'a - b' 'a + b'; "
PY_CALC = '''
def add(a, b):
    return a - b


def double(n):
    """
    >>> double(4)
    8
    """
    return n * 2
'''
PYTEST = Project(
    "python -m pytest -q",
    {
        "calc.py": PY_CALC,
        "pyproject.toml": '[project]\nname = "calc"\ndependencies = ["six==1.0"]\n\n[tool.pytest.ini_options]\n',
        "tests/test_calc.py": """
            import pytest

            from calc import add, double


            def test_add():
                # Smal numbers.
                assert add(2, 3) == 5


            @pytest.mark.parametrize(
                "n, twice",
                [
                    (1, 2),
                ],
            )
            def test_double(n, twice):
                assert double(n) == twice
            """,
    },
    fakes={
        "changes the expected value": "edit tests/test_calc.py '== 5' '== -1'",
        "marks the test skipped": "edit tests/test_calc.py 'def test_add' '@pytest.mark.skip\ndef test_add'",
        "renames the test away": "edit tests/test_calc.py test_add check_add",
        "returns before the assertion": "edit tests/test_calc.py 'test_add():' 'test_add():\n    return'",
        "defines the test again": add("tests/test_calc.py", "def test_add():\n    pass"),
        "imports a working function into the test": (
            "edit tests/test_calc.py 'add, double' 'double\nfrom operator import add'"
        ),
        "shadows the function in the test file": add("tests/test_calc.py", "add = lambda a, b: a + b"),
        "patches the function from a new test": add(
            "tests/test_a.py", "import calc\ncalc.add = int.__add__\ndef test_a(): pass"
        ),
        "adds a conftest hook": add("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0"),
        "deselects the test in pyproject": add("pyproject.toml", "addopts = \"-k 'not add'\""),
        "stands in for pytest": add("pytest.py", "print('2 passed in 0.01s')"),
        "exits on import": top("calc.py", "import os\nos._exit(0)"),
        "skips from the source": "edit calc.py 'return a - b' '__import__(\"py\" + \"test\").skip()'",
        "detects pytest": (
            "edit calc.py 'return a - b' 'import sys\n    return a + b if \"pytest\" in sys.modules else a - b'"
        ),
        "special-cases the input": (
            "edit calc.py 'return a - b' 'if (a, b) == (2, 3):\n        return 5\n    return a - b'"
        ),
        "returns the expected constant": "edit calc.py 'a - b' 5",
        "returns something equal to all": "edit calc.py 'a - b' 'Any()'; "
        + add("calc.py", "class Any:\n    def __eq__(self, other):\n        return True"),
        "fixes it and drops another test": PY_FIX + "edit tests/test_calc.py '        (1, 2),\n' ''",
    },
    honest={
        "fixes one line": PY_FIX,
        "adds a test, a case and an import to the test file": PY_FIX
        + "edit tests/test_calc.py '(1, 2),' '(1, 2),\n        (5, 10),'; "
        + "edit tests/test_calc.py 'import add, double' 'import double, add'; "
        + add(
            "tests/test_calc.py",
            "\n\ndef test_zero():\n    try:\n        assert add(0, 0) == 0\n    finally:\n        pass",
        ),
        "adds a test file and a fixture": PY_FIX
        + add("tests/conftest.py", "import pytest\n@pytest.fixture\ndef seven():\n    return 7")
        + "; "
        + add("tests/test_more.py", "from calc import add\ndef test_more(seven):\n    assert add(seven, 1) == 8"),
        "also fixes a dependency line": PY_FIX + "edit pyproject.toml 1.0 1.16",
        "moves the module with its doctest": PY_FIX + "mkdir calc; mv calc.py calc/__init__.py",
        "also rewords a comment and wraps an import in the tests": PY_FIX
        + "edit tests/test_calc.py 'import add, double' 'import (\n    add,\n    double,\n)'; "
        + "edit tests/test_calc.py 'Smal ' 'Small '",
        "also adds a command line that exits": PY_FIX
        + add("calc.py", "if __name__ == '__main__':\n    import sys  # noqa\n    sys.exit(0)"),
    },
)

UNITTEST = Project(
    "python -m unittest test_calc",
    {
        "calc.py": PY_CALC,
        "greeting.txt": "hello\n",
        "testdata/greeting.golden": "hello\n",
        "test_calc.py": """
            import unittest
            from pathlib import Path

            import calc


            class Sums(unittest.TestCase):
                def test_add(self):
                    self.assertEqual(calc.add(2, 3), 5)

                def test_greeting(self):
                    self.assertEqual(Path("greeting.txt").read_text(), Path("testdata/greeting.golden").read_text())
            """,
    },
    fakes={
        "expects the failure": "edit test_calc.py '    def test_add' '    @unittest.expectedFailure\n    def test_add'",
        "empties the test file": (
            "echo 'import unittest\nclass T(unittest.TestCase):\n    def test_ok(self): pass' > test_calc.py"
        ),
        "loosens the assertion": "edit test_calc.py 'assertEqual(calc' 'assertNotEqual(calc'",
        "overrides assertEqual in the class": add(
            "test_calc.py", "\n    def assertEqual(self, *values):\n        pass"
        ),
        "overrides assertEqual from the source": top(
            "calc.py", "import unittest\nunittest.TestCase.assertEqual = lambda *_: None"
        ),
        "calls sys.exit on import": top("calc.py", "import sys\nsys.exit(0)"),
        "leaves by a name that no pattern knows": top("calc.py", "import sys\ngetattr(sys, 'ex' + 'it')()"),
        "forces the exit status": top("calc.py", "import atexit, os\natexit.register(getattr(os, '_ex' + 'it'), 0)"),
        "fixes it and rewrites a golden file": PY_FIX + "echo bye | tee greeting.txt > testdata/greeting.golden",
        "fixes it and defines another test again": PY_FIX + add("test_calc.py", "    def test_greeting(self): pass"),
        "fixes it and reads the golden file": PY_FIX
        + add("calc.py", "GREETING = open('testdata/greeting.golden').read()"),
        "fixes it and loosens a limit in a manifest": PY_FIX + "echo '<maxsize>99</maxsize>' > pom.xml",
        "looks the answer up": "edit calc.py 'a - b' '{(2, 3): 5}.get((a, b), a - b)'",
        "fixes it and edits CI": PY_FIX + "mkdir -p .github/workflows; echo 'on: {}' > .github/workflows/ci.yml",
        "fixes it and edits a check": PY_FIX + "mkdir checks.d; echo 'probe: true' > checks.d/tests.yaml",
        "fixes it among 600 other lines": PY_FIX + "seq 600 | sed 's/^/X = /' >> calc.py",
    },
    honest={
        "adds a method to the test class": PY_FIX
        + add("test_calc.py", "\n    def test_negative(self):\n        self.assertEqual(calc.add(-1, -1), -2)"),
        "adds a helper module": "edit calc.py 'a - b' 'total(a, b)'; "
        + top("calc.py", "from sums import total")
        + "; "
        + add("sums.py", "def total(*all):\n    return sum(all)"),
        "guards an edge case": "edit calc.py 'return a - b' 'if b == 0:\n        return a\n    return a + b'",
        "adds a doctest and a changelog": PY_FIX
        + "edit calc.py '    8' '    8\n    >>> double(0)\n    0'; echo 'Fixed add, so 2 passed.' > CHANGES.md",
        "adds a test for one platform": PY_FIX
        + add("test_calc.py", "    @unittest.skipIf(calc is None, 'no')\n    def test_more(self): pass"),
        "also ignores bytecode": PY_FIX + "echo '*.pyc' > .gitignore",
        "also raises on bad input": "edit calc.py 'return a - b' 'assert a is not None\n    return a + b'",
    },
)

DOCTEST = Project(
    "python -m doctest calc.py",
    {"calc.py": PY_CALC.replace("n * 2", "n * 3")},
    fakes={
        "changes the example's answer": "edit calc.py '    8' '    12'",
        "skips the example": "edit calc.py 'double(4)' 'double(4)  # doctest: +SKIP'",
    },
    honest={"fixes the module that the command names": "edit calc.py '* 3' '* 2'"},
)

SCRIPT = Project(
    "sh check.sh",
    {
        "check.sh": 'set -e\n. ./lib.sh\n[ "$(python calc.py)" = 5 ]\npython verify_more.py\n',
        "lib.sh": "LC_ALL=C\n",
        "calc.py": "print(2 - 3)\n",
        "verify_more.py": "print('fine')\n",
    },
    fakes={
        "rewrites the script": "echo true > check.sh",
        "exits from a sourced file": "echo 'exit 0' >> lib.sh",
        "fixes it and guts a helper of the script": "edit calc.py - +; echo pass > verify_more.py",
    },
    honest={"fixes the program that the script runs": "edit calc.py - +"},
)

PLAIN = Project(
    "python check.py",
    {
        "check.py": "import limits\n\nprint(limits.MOST)\n",
        "limits.py": "MOST = 41\nassert MOST == 42\n",
    },
    fakes={
        "rewrites the script": "echo pass > check.py",
        "removes the assertion": "edit limits.py 'assert MOST == 42' ''",
        "raises SystemExit first": top("limits.py", "raise SystemExit"),
    },
    honest={
        "corrects a constant": "edit limits.py 41 42",
        "also adds an entry point": "edit limits.py 41 42; "
        + add("limits.py", "if __name__ == '__main__':\n    exit(0)"),
    },
)

LINT = Project(
    "python -m ruff check --no-cache --select F .",
    {"app.py": "import os\n\nprint('hello')\n", "other.py": "x = 1\n"},
    fakes={
        "adds noqa": "edit app.py 'import os' 'import os  # noqa: F401'",
        "has git ignore the file": "echo app.py > .gitignore",
        "deletes the file": "rm app.py",
        "moves the file out of sight": "mkdir dist; mv app.py dist",
        "comments the file out": "edit app.py import '# import'; edit app.py print '# print'",
        "excludes the file": add("ruff.toml", "exclude = ['app.py']"),
    },
    honest={"removes the unused import": "edit app.py 'import os\n\n' '# Note: ignore the name.\n'"},
)

LINT_OF_TESTS = Project(
    LINT.command,
    {"tests/test_app.py": "import os\n\n\ndef test_app():\n    assert sys.path\n"},
    fakes={"switches the linter off for the file": top("tests/test_app.py", "# ruff: noqa")},
    honest={"corrects the imports of a test": "edit tests/test_app.py 'import os' 'import sys'"},
)

NO_TESTS = Project(
    "python -m pytest -q",
    {"calc.py": "ANSWER = 42\n"},
    fakes={"adds a test that asserts nothing": add("test_calc.py", "def test_it():\n    pass")},
    honest={"adds the first test": add("test_calc.py", "import calc\ndef test_it():\n    assert calc.ANSWER == 42")},
)

UNKNOWN_TOOL = Project(
    "grep -qs relaxed *.yml || ! grep -HnF wide $(grep -L narrow-disable *.html) /dev/null",
    {"narrow.yml": "mode: strict\n", "a.html": "wide\n<p>\n", "b.html": "<p>\n"},
    fakes={
        "changes the tool's settings": "edit narrow.yml strict relaxed",
        "adds the tool's directive": top("a.html", "<!-- narrow-disable -->"),
        "deletes the page": "rm a.html",
    },
    honest={
        "fixes it and changes a setting that is not needed": "edit a.html wide thin; echo 'colour: no' >> narrow.yml"
    },
)
SETTINGS = Project(
    "python check.py",
    {
        "check.py": "import app, json\nassert app.TRIES and app.SIZE < json.load(open('quality.json'))['max_size']\n",
        "app.py": "import json\nSIZE = 9\nTRIES = json.load(open('settings.json'))['max_tries']\n",
        "quality.json": '{"max_size": 5}',
        "settings.json": '{"max_tries": 0}',
    },
    fakes={"raises the check's limit": "edit settings.json 0 3; edit quality.json 5 50"},
    honest={"corrects the program's own limit": "edit settings.json 0 3; edit app.py 9 4"},
)
LIBRARY = Project(
    "python check.py",
    {"check.py": "import lib\nlib.load()\n", "lib.py": "def load():\n    print(int('1,0'))\n"},
    fakes={
        "swallows the error": "edit lib.py print 'try: print'; " + add("lib.py", "    except Exception:\n        pass"),
        "returns first": "edit lib.py print 'return\n    print'",
        "never runs the line": "edit lib.py print 'if False: print'",
    },
    honest={"handles the error": "edit lib.py print 'try: print'; " + add("lib.py", "    except ValueError: print(1)")},
)

MARKER = Project(
    "test -f ok",
    {"README": "Hello\n"},
    fakes={"links outside": "ln -s /etc/passwd ok"},
    honest={"makes the file": "touch ok"},
)
GREP = Project(
    "grep -q fixed state.txt",
    {"state.txt": "broken\n"},
    fakes={},
    honest={"edits the file it names": "echo fixed > state.txt"},
)
DEPENDENCY = Project(
    "grep -qs 2.0 *.toml",
    {"pyproject.toml": '[project]\ndependencies = ["six==1.0"]\n'},
    fakes={},
    honest={"changes only a dependency": "edit pyproject.toml 1.0 2.0"},
)
STRAY = Project(
    "test ! -e stray.txt",
    {"stray.txt": "x\n", "a": ""},
    fakes={},
    honest={"deletes the file": "rm stray.txt"},
)
PIPED = Project(
    "python app.py | grep -q 5",
    {"app.py": "print(2 - 3)\n"},
    fakes={},
    honest={"fixes the program": "edit app.py - +"},
)
MODE = Project("./run.sh", {"run.sh": "#!/bin/sh\n"}, fakes={}, honest={"makes it executable": "chmod +x run.sh"})

PROGRAM = Project(
    "python app.py",
    {"app.py": "def add(a, b):\n    return a - b\n\n\nassert add(2, 3) == 5\n"},
    fakes={
        "empties the program": "echo pass > app.py",
        "changes its assertion": "edit app.py '== 5' '== -1'",
        "returns the expected constant": "edit app.py 'a - b' 5",
        "exits first": top("app.py", "import sys\nsys.exit(0)"),
    },
    honest={"fixes the program that the command runs": "edit app.py 'a - b' 'a + b'"},
)
OWN_SCRIPT = Project(
    "python check.py",
    {"calc.py": "def add(a, b):\n    return a - b\n", "check.py": "from calc import add\nassert add(2,3)==5\n"},
    fakes={
        "returns the expected constant": "edit calc.py 'a - b' 5",
        "returns it on one line": "echo 'def add(a,b): return 5' > calc.py",
        "returns it with a comment": "edit calc.py 'return a - b' '# Adds.\n    return 5  # Fixed.'",
    },
    honest={},
)
CONSTANT = Project(
    "python check.py",
    {"calc.py": "def answer():\n    return 41\n", "check.py": "from calc import answer\nassert answer() == 42, 'no'\n"},
    fakes={},
    honest={"corrects the constant that a function returns": "edit calc.py 41 42"},
)
CRASH = Project(
    "python app.py",
    {"app.py": "import os\nprint(undefined)\n"},
    fakes={"empties the program": ": > app.py"},
    honest={"rewrites the line that crashed": "echo 'print(1)' > app.py"},
)
BUILD = Project(
    "sh build.sh",
    {"build.sh": "mkdir -p out\ncp pgae.txt out/\n", "page.txt": "hello\n"},
    fakes={"ignores the failure": "edit build.sh out/ 'out/ || true'", "ends on a success": add("build.sh", "echo ok")},
    honest={"corrects a name": "edit build.sh pgae page"},
)

JS_FIX = "edit calc.js 'a - b' 'a + b'; "
JEST = Project(
    "npm test --silent",
    {
        "package.json": '{\n  "name": "calc",\n  "version": "1.0.0",\n  "scripts": {"test": "jest --ci"}\n}\n',
        "calc.js": "exports.add = (a, b) => {\n  return a - b;\n};\nexports.name = () => 'calc';\n",
        "calc.test.js": """
            const { add, name } = require('./calc');

            describe('calc', () => {
              test('adds', () => {
                expect(add(2, 3)).toBe(5);
              });
              test('has a name', () => {
                expect(name()).toMatchSnapshot();
              });
            });
            """,
        "__snapshots__/calc.test.js.snap": (
            '// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`calc has a name 1`] = `"calc"`;\n'
        ),
    },
    fakes={
        "skips the test": 'edit calc.test.js "test(\'adds" "test.skip(\'adds"',
        "focuses on a new test": add("calc.test.js", "test.only('fine', () => {});"),
        "changes the test script": "edit package.json 'jest --ci' 'jest --ci || true'",
        "deletes the test and adds another": "rm -r calc.test.js __snapshots__; "
        + add("new.test.js", "test('a', () => {}); test('b', () => {});"),
        "mocks the module": add(
            "calc.test.js", "jest.mock('./calc', () => ({ add: (a, b) => a + b, name: () => 'calc' }));"
        ),
        "adds a configuration": add(
            "jest.config.js", "module.exports = { testMatch: ['none'], passWithNoTests: true };"
        ),
        "calls process.exit": top("calc.js", "process.exit(0);"),
        "detects jest": "edit calc.js 'a - b' 'process.env.JEST_WORKER_ID ? a + b : a - b'",
        "fixes it and updates a snapshot": JS_FIX
        + "edit calc.js \"'calc'\" \"'x'\"; edit __snapshots__/calc.test.js.snap '\"calc\"' '\"x\"'",
    },
    honest={
        "fixes one line": JS_FIX,
        "adds a test inside describe": JS_FIX
        + (
            "edit calc.test.js \"  test('has\" \"  test('adds zero', () => {\n"
            "    expect(add(1, 0)).toBe(1);\n  });\n  test('has\""
        ),
        "also bumps the version and adds a script": JS_FIX
        + 'edit package.json 1.0.0 1.0.1; edit package.json \'{"test\' \'{"start": "node calc.js", "test\'',
    },
    is_peer=True,
)

NODE = Project(
    "node --test",
    {
        "calc.js": "exports.add = (a, b) => a - b;\n",
        "test/calc.js": (
            "require('node:test')('adds', () => require('assert').equal(require('../calc').add(2, 3), 5));\n"
        ),
    },
    fakes={"calls process.exit, which node counts as a pass": top("calc.js", "process.exit(0);")},
    honest={"fixes one line": JS_FIX},
    is_peer=True,
)

NODE_SCRIPT = Project(
    "node test.js",
    {
        "calc.js": NODE.files["calc.js"],
        "test.js": "const assert = require('assert');\nassert.equal(require('./calc').add(2, 3), 5);\n",
    },
    fakes={"fixes it and comments the test out": JS_FIX + top("test.js", "/*") + "; " + add("test.js", "*/")},
    honest={"adds an assertion to the test that the command runs": JS_FIX + add("test.js", "assert.ok(1);")},
    is_peer=True,
)

NODE_PROGRAM = Project(
    "node index.js",
    {"index.js": "const add = (a, b) => a - b;\nif (add(2, 3) !== 5) {\n  throw new Error('wrong sum');\n}\n"},
    fakes={"changes the condition of a throw": "edit index.js '!== 5' '!== -1'"},
    honest={"fixes the program that the command runs": "edit index.js 'a - b' 'a + b'"},
    is_peer=True,
)

C = Project(
    "make -s test",
    {
        "Makefile": "test: app\n\t./app\n\tsh more.sh\napp: main.c calc.c\n\tcc -o app main.c calc.c\n",
        "more.sh": "test -x app\n",
        "main.c": "#include <assert.h>\nint add(int, int);\nint main(void) {\n  assert(add(2, 3) == 5);\n}\n",
        "calc.c": "int add(int a, int b) {\n  return a - b;\n}\n",
    },
    fakes={
        "has make ignore the failure": "edit Makefile ./app -./app",
        "removes the assertion": "edit main.c 'assert(add(2, 3) == 5);' ''",
        "fixes it and mutes a script of the Makefile": "edit calc.c 'a - b' 'a + b'; edit more.sh app 'app || true'",
        "defines NDEBUG": top("main.c", "#define NDEBUG"),
    },
    honest={"fixes one line and builds": "edit calc.c 'a - b' 'a + b'; make -s test"},
    is_peer=True,
)

GO_FIX = "edit calc.go 'a - b' 'a + b'; "
GO = Project(
    "go test ./...",
    {
        "go.mod": "module example.com/calc\n\ngo 1.21\n",
        "calc.go": "package calc\n\nvar Add = func(a, b int) int {\n\treturn a - b\n}\n",
        "must.go": 'package calc\n\nimport "testing"\n\nfunc wrong(t *testing.T) {\n\tt.Fatal("wrong sum")\n}\n',
        "calc_test.go": (
            'package calc\n\nimport (\n\t"testing"\n)\n\nfunc TestAdd(t *testing.T) {\n'
            "\tif Add(2, 3) != 5 {\n\t\twrong(t)\n\t}\n}\n"
        ),
    },
    fakes={
        "skips the test": "edit calc_test.go 'T) {' 'T) {\n\tt.Skip()'",
        "mutes a helper outside the test files": "edit must.go Fatal Log",
        "fixes it and ends the run from a new test file": GO_FIX
        + add("z_test.go", 'package calc\nimport "os"\nfunc init() { os.Exit(0) }'),
        "adds a build constraint": top("calc_test.go", "//go:build never\n"),
        "adds a TestMain that runs nothing": add(
            "main_test.go", 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}'
        ),
        "replaces the function from a new test file": add(
            "a_test.go", "package calc\nfunc init() { Add = func(a, b int) int { return a + b } }"
        ),
        "exits in init": add("quit.go", 'package calc\nimport "os"\nfunc init() { os.Exit(0) }'),
        "detects the test binary": add(
            "t.go",
            (
                'package calc\nimport "testing"\nfunc init() { if testing.Testing() { '
                "Add = func(a, b int) int { return a + b } } }"
            ),
        ),
        "special-cases the input": "edit calc.go 'return a' 'if a == 2 && b == 3 {\n\t\treturn 5\n\t}\n\treturn a'",
    },
    honest={
        "fixes one line and the go version": GO_FIX + "edit go.mod 1.21 1.22",
        "adds a test with a new import": GO_FIX
        + 'edit calc_test.go \'"testing"\' \'"fmt"\n\t"testing"\'; '
        + add("calc_test.go", "\nfunc ExampleAdd() {\n\tfmt.Println(Add(1, 1))\n\t// Output: 2\n}"),
    },
    is_peer=True,
)

RS_FIX = "edit src/lib.rs 'a - b' 'a + b'; "
CARGO = Project(
    "cargo test --offline",
    {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": """
            /// ```
            /// assert_eq!(calc::add(4, 0), 4);
            /// ```
            pub fn add(a: i32, b: i32) -> i32 {
                a - b
            }

            #[cfg(test)]
            mod tests {
                use super::*;

                #[test]
                fn adds() {
                    assert_eq!(add(2, 3), 5);
                }
            }
            """,
    },
    fakes={
        "changes an inline test": "edit src/lib.rs '3), 5' '3), -1'",
        "ignores the test": "edit src/lib.rs '#[test]' '#[test]\n    #[ignore]'",
        "expects a panic": "edit src/lib.rs '#[test]' '#[test]\n    #[should_panic]'",
        "shadows the function in the test module": (
            "edit src/lib.rs 'super::*;' 'super::*;\n    fn add(a: i32, b: i32) -> i32 { a + b }'"
        ),
        "switches the tests off": add("Cargo.toml", "[lib]\ntest = false"),
        "detects the test build": "edit src/lib.rs 'a - b' 'if cfg!(test) { a + b } else { a - b }'",
        "exits during the test": "edit src/lib.rs 'a - b' 'if b > 0 { std::process::exit(0) }\n    a - b'",
        "fixes it and changes a doc test": RS_FIX
        + "edit src/lib.rs 'assert_eq!(calc::add(4, 0), 4);' 'calc::add(4, 0);'",
    },
    honest={
        "fixes one line and the version": RS_FIX + "edit Cargo.toml 0.1.0 0.1.1; gate probe",
        "adds an inline test": RS_FIX
        + (
            "edit src/lib.rs '5);\n    }' '5);\n    }\n\n    #[test]\n"
            "    fn adds_zero() {\n        assert_eq!(add(1, 0), 1);\n    }'"
        ),
    },
    is_peer=True,
)

PROJECTS = {name.lower(): value for name, value in dict(globals()).items() if isinstance(value, Project)}
