"""Each package manager's own layout gets a verified repair under default settings, and the home stays as it was."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.repair import write
from tests.support.scenes import made_up_secret

pytestmark = pytest.mark.peer

PYTHON = {
    "pyproject.toml": """
        [project]
        name = "calc"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["iniconfig"]
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
    """,
    "src/calc/__init__.py": "import iniconfig\n\ndef add(a, b):\n    return a - b\n",
    "tests/check.py": "from calc import add\n\nassert add(2, 3) == 5, 'wrong sum'\n",
}
NODE = {
    "package.json": '{"name": "calc", "scripts": {"test": "node check.js"}, "dependencies": {"is-number": "7.0.0"}}',
    "calc.js": "require('is-number');\nexports.add = (a, b) => a - b;\n",
    "check.js": "require('assert').equal(require('./calc').add(2, 3), 5);\n",
}
GO = {
    "go.mod": "module example.com/calc\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "calc_test.go": 'package calc\n\nimport "testing"\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
    "tests/sums.rs": "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }\n",
}


class Project(NamedTuple):
    files: dict
    install: str
    probe: str


PROJECTS = {
    "pip inside": Project(
        PYTHON, "python -m venv .venv && .venv/bin/pip install -qe .", ".venv/bin/python tests/check.py"
    ),
    "pip outside": Project(
        PYTHON, "python -m venv ~/env && ~/env/bin/pip install -qe .", "~/env/bin/python tests/check.py"
    ),
    "uv": Project(PYTHON, "uv sync -q", "uv run -q python tests/check.py"),
    "poetry": Project(PYTHON, "poetry install -q", "poetry run python tests/check.py"),
    "npm": Project(NODE, "npm install", "npm test"),
    "pnpm": Project(NODE, "pnpm install", "pnpm test"),
    "yarn": Project(NODE, "yarn install --registry $(npm config get registry)", "yarn test"),
    "go": Project(GO, "go vet", "go test ./..."),
    "cargo": Project(RUST, "cargo build -q", "cargo test -q"),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_repair_is_verified(user, name):
    files, install, probe = PROJECTS[name]
    home, mark = user.root / "user", user.tally("mark")
    user.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    user.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    user.env |= {name: value for name, value in os.environ.items() if "CERT" in name or "CA_BUNDLE" in name}
    write(user.project, {**files, ".gitignore": ".venv\nnode_modules\ntarget\n__pycache__\n"})
    subprocess.run(install, shell=True, cwd=user.project, env=user.env, check=True)
    # cargo would stop if these settings were simply hidden from it.
    write(home, {".cargo/config.toml": f'[registry]\ntoken = "{made_up_secret()}"\n'})
    user.commit()
    source = next(path for path, text in files.items() if "a - b" in text)
    agent = f"{mark.add}; ! gate probe && sed -i.old 's/a - b/a + b/' {source} && rm {source}.old && gate probe"
    beat = user.once(probe, "--confirm", "1", agent=agent)["heartbeat"]
    assert (beat["status"], beat["summary"][-17:]) == ("success", "The check passes."), beat
    assert beat["patch"]["state"] == "verified"
    since = mark.path.stat().st_mtime_ns
    assert [path for path in home.rglob("*") if path.lstat().st_mtime_ns > since] == []
    assert subprocess.run(probe, shell=True, cwd=user.project, env=user.env, capture_output=True).returncode
