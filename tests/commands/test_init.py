import json
import os
import shutil

import pytest
import yaml

from gate.commands.project.propose import as_yaml, missing_installs, propose
from tests.support.cli import wait_for
from tests.support.programs import install
from tests.support.scenes import BROKEN, FIX, FIXED, SUITE, TEST


def package(**scripts):
    scripts = {name.replace("_", ":"): line for name, line in scripts.items()}
    return {"package.json": json.dumps({"scripts": scripts})}


UV = '[project]\nname = "my-shop"\n[project.optional-dependencies]\ntest = ["PyTest>=8"]\n[tool.mypy]\n[tool.ruff]\n'
FOUND = [
    (package(test="jest", lint="eslint .", typecheck="tsc"), ["npm test", "npm run lint", "npm run typecheck"]),
    (package(test="vitest") | {"pnpm-lock.yaml": ""}, ["pnpm test --run"]),
    (package(test="react-scripts test"), ["npm test -- --watchAll=false"]),
    (package(test="jest --watchAll=false test/server.test.js"), ["npm test"]),
    (package(test="NODE_ENV=test mocha test/server"), ["npm test"]),
    (package(test="jest --watch", test_ci="jest"), ["npm run test:ci"]),
    (package(test="mocha test -w"), []),
    (package(test="jest --watchAll"), []),
    (package(test="jest", posttest="npm run ship", ship="npm publish"), []),
    (package(test="run-p test:*", test_e2e="vite preview"), []),
    (package(test="node scripts/deploy.js"), []),
    (package(test="node server.js & mocha"), []),
    (package(test="./scripts/deploy-staging && jest"), []),
    (package(test="chokidar src -c jest"), []),
    (package(test="sh ci.sh") | {"ci.sh": "jest\nvercel --prod\n"}, []),
    (package(test="make ci") | {"Makefile": "include *.mk\nci: ship\n", "a.mk": "ship:\n\tkubectl apply\n"}, []),
    (package(all="jest --watch") | {"Makefile": "test:\n\tnpm run all\n"}, []),
    (package(test="npm test --workspaces") | {"a/package.json": package(test="jest --watch")["package.json"]}, []),
    (package(test="jest") | {"a/package.json": package(test="jest --watch")["package.json"]}, ["npm test"]),
    (package(test="NODE_ENV=dev karma start --single-run", lint="eslint src server"), ["npm test", "npm run lint"]),
    ({"Makefile": 'test:\n\t@echo "start"\n\t./t\nlint:\n\t./manage.py runserver\n'}, ["make test"]),
    (package(lint="eslint --fix ."), []),
    (package(test="npm run tidy && ava", tidy="prettier -w ."), []),
    (package(test='echo "Error: no test specified" && exit 1', dev="vite"), []),
    ({"package.json": '\ufeff{"scripts":\r\n {"test": "ava", "lint": 3}}'}, ["npm test"]),
    (
        {"pyproject.toml": UV + '[dependency-groups]\ndev = ["mypy"]\n', "uv.lock": "", "my_shop/a.py": ""},
        ["uv run --frozen --extra test pytest", "uv run --frozen --extra test mypy my_shop"],
    ),
    ({"pyproject.toml": '[tool.poetry.group.dev.dependencies]\npytest = "*"\n'}, ["poetry run pytest"]),
    ({"setup.py": "", "tests/test_a.py": ""}, ["python3 -m unittest discover -s tests"]),
    ({"go.mod": "", "Makefile": "test:\n\tgo test\n"}, ["go test ./...", "go vet ./..."]),
    ({"Cargo.toml": ""}, ["cargo test --workspace"]),
    (
        {"Makefile": "test: build # no deploy\r\n\t./t\r\nbuild:\r\n\tcc a.c\r\ndeploy:\r\n\tscp a b:\r\n"},
        ["make test"],
    ),
    (
        {"Makefile": "UP := docker compose up\ntest: db\n\t./t\ndb:\n\t$(UP)\nlint:\n\t$(MAKE) fmt\nfmt:\n\tblack .\n"},
        [],
    ),
]


@pytest.fixture
def project(gate, monkeypatch):
    for program in ("npm", "pnpm", "uv", "poetry", "python3", "go", "cargo", "make"):
        install(gate, program, "exit 0")
    (gate.root / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(gate.root / "bin"))

    def holding(files):
        for name, text in files.items():
            gate.write(name, text)
        if any("/package.json" in name for name in files):
            gate.commit()
        return propose(gate.project)[0]

    return holding


@pytest.mark.parametrize(("files", "probes"), FOUND)
def test_it_proposes_only_commands_that_end_and_leave_the_checkout_alone(project, files, probes):
    assert [each.probe for each in project(files).values()] == probes


def test_a_uv_project_that_was_installed_with_pip_is_watched_through_its_venv(gate, project):
    (gate.root / "bin/uv").unlink()
    for program in ("python", "pytest"):
        gate.write(f".venv/bin/{program}").chmod(0o755)
    found = project({"pyproject.toml": UV, "uv.lock": ""})["test"]
    assert (found.probe, found.setup) == (".venv/bin/pytest", None)


def test_what_the_checks_share_is_said_once(project):
    scripts = {"test": "jest", "lint": "eslint .", "format:check": "prettier -c .", "format": "prettier --write ."}
    files = {
        "package.json": json.dumps({"scripts": scripts, "devDependencies": {"jest": "*"}}),
        "package-lock.json": "",
    }
    file = yaml.safe_load(as_yaml("shop", project(files)))
    assert file["defaults"] == {"every": "30m", "if_changed": True, "setup": "npm install --no-save --no-audit"}
    assert [each.get("fix") for each in file["checks"]] == [None, "npm run lint -- --fix", "npm run format"]


def test_a_member_of_a_workspace_uses_its_manager_and_its_install(gate, project):
    project({"pnpm-workspace.yaml": "", "pnpm-lock.yaml": "", "a/package.json": package(test="jest")["package.json"]})
    assert propose(gate.project / "a")[0]["test"].probe == "pnpm test"
    assert missing_installs(gate.project / "a") == ["pnpm install --frozen-lockfile"]
    (gate.project / "node_modules").mkdir()
    assert missing_installs(gate.project / "a") == []


def test_check_files_that_are_refused_lead_to_no_hook(gate):
    gate.write("checks.d/a.yaml", "probe: [")
    gate.commit()
    gate("init", "--yes", code=2)
    assert not (gate.project / ".git/hooks/post-commit").exists()


def test_a_pasted_no_break_space_is_refused_unless_it_is_quoted(gate):
    for probe in (["ls\xa0-l"], ["ls", "-l\xa0."]):
        assert "no-break space" in gate("new", "1h", "--", *probe, code=2).stderr
    gate.write("checks.d/c.yaml", "every: 1h\nprobe: echo 'a\xa0b'")
    assert "warning" not in gate.json("add", "--dry-run")[0]


def test_from_init_to_a_verified_patch_with_no_option(gate):
    gate.write("calc.py", FIXED)
    gate.write("test_calc.py", TEST)
    gate.write("Makefile", f"test:\n\t{SUITE}\n")
    gate.commit()
    gate.agents(f"default:\n  command: {json.dumps(FIX)}\n")
    assert "--yes" in gate("init", code=2).stderr
    gate("init", stdin="n\n", code=0)
    assert sorted(os.listdir(gate.project)) == [".git", "Makefile", "calc.py", "test_calc.py"]
    gate("init", "--yes", code=0)
    gate("init", "--yes", code=0)
    gate("set", "--confirm-delay", "0", "--notify-cmd", "true", code=0)
    wait_for(lambda: gate.history("project-test"))
    gate.write("calc.py", BROKEN)
    gate.git("commit", "-qam", "Tidy the sums")
    wait_for(lambda: gate.status("project-test")["state"] == "patch-waiting")
    assert gate.json("diff")["state"] == "verified"


def test_a_missing_option_is_known_before_the_first_failure(gate):
    outside = gate.write("../user/data/prices.txt", "1").resolve()
    gate.commit()
    gate.new("1h", f"cat {outside}", agent="true")
    wait_for(lambda: gate.notices)
    assert f"--read {outside.parent}" in gate.told.text
    assert (f"--read {outside.parent}" in gate.status()["note"], len(gate.runs)) == (True, 0)
    gate("set", "c", "--read", outside.parent, code=0)
    assert gate.status()["note"] == ""
