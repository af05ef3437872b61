"""The checks of a Python project, from its pyproject.toml or the files that came before that."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.commands.project.found import Found, has, text_of
from gate.system.document import Node
from gate.tick import versions

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini")


class Tool(NamedTuple):
    role: str
    name: str
    files: tuple[str, ...]  # Its own settings files.
    probe: str
    fix: str | None = None


# Each role goes to the first of its tools that the project uses.
TOOLS = (
    Tool("test", "pytest", ("pytest.ini", "conftest.py", "tests/conftest.py"), "pytest"),
    Tool("lint", "ruff", ("ruff.toml", ".ruff.toml"), "ruff check --no-fix", "ruff check --fix"),
    Tool("lint", "flake8", (".flake8",), "flake8 --extend-exclude=.venv,venv"),
    Tool("types", "mypy", ("mypy.ini", ".mypy.ini"), "mypy"),
    Tool("types", "pyright", ("pyrightconfig.json",), "pyright"),
    Tool("format", "black", (), "black --check .", "black ."),
)


def find(folder: Path) -> Iterator[Found]:
    if not has(folder, *MANIFESTS):
        return
    try:
        project = Node(tomllib.loads(text_of(folder / "pyproject.toml")))
    except (ValueError, RecursionError) as error:
        raise GateError(f"{folder / 'pyproject.toml'} is not valid TOML: {error}.") from None
    older = "\n".join(map(text_of, [folder / "setup.cfg", folder / "tox.ini", *folder.glob("*requirements*.txt")]))
    dependencies = _dependencies(project)
    chosen: dict[str, Tool] = {}
    for tool in TOOLS:
        is_set_up = tool.name in project["tool"] or has(folder, *tool.files)
        is_used = is_set_up or tool.name in dependencies or re.search(rf"(?m)^\[?(tool:)?{tool.name}\b", older)
        if is_used and tool.role not in chosen:
            chosen[tool.role] = tool._replace(probe=_mypy_probe(folder, project)) if tool.name == "mypy" else tool
    if "test" not in chosen and (tests := _unittest(folder)):
        chosen = {"test": Tool("test", "python", (), tests), **chosen}
    prefix, setup = _runner(folder, project, [dependencies.get(tool.name, "") for tool in chosen.values()])
    for tool in chosen.values():
        if setup and tool.name not in (*dependencies, "python"):
            yield Found(tool.role, tool.probe, unfit=f"{tool.name} is not among the project's dependencies")
        else:
            yield Found(tool.role, prefix + tool.probe, setup, tool.fix and prefix + tool.fix)


def _dependencies(project: Node) -> dict[str, str]:
    """Each dependency's name, with the uv option that installs it, or "" if it is installed by default."""
    chosen = project["tool"]["uv"]["default-groups"]
    default_groups = ["dev"] if chosen.value is None else [each.text for each in chosen]
    found: dict[str, str] = {}
    for each in versions.in_pyproject(project):
        option = f"--extra {each.extra}" if each.extra else ""
        if each.group and each.group not in default_groups and chosen.text != "all":
            option = f"--group {each.group}"
        name = "pytest" if each.package.startswith("pytest-") else each.package
        if found.get(name) != "" and re.fullmatch(r"(--\w+ [\w.-]+)?", option):  # It goes into a shell line.
            found[name] = option
    return found


def _runner(folder: Path, project: Node, options: list[str]) -> tuple[str, str | None]:
    """What goes before a tool's name, and what installs the tools."""
    tools = project["tool"]
    wanted = "".join(f" {each}" for each in dict.fromkeys(options) if each)
    venv = next((f"{name}/bin/" for name in (".venv", "venv") if has(folder, f"{name}/bin/python")), "")
    is_poetry = has(folder, "poetry.lock") or ("poetry" in tools and not has(folder, "uv.lock"))
    if (venv or os.environ.get("VIRTUAL_ENV")) and not shutil.which("poetry" if is_poetry else "uv"):
        return venv, None  # Whatever its authors use, this owner has installed the project with pip.
    if is_poetry:
        return "poetry run ", f"poetry install{wanted.replace('--extra', '--extras').replace('--group', '--with')}"
    if has(folder, "uv.lock") or "uv" in tools:
        frozen = " --frozen" if has(folder, "uv.lock") else ""  # Otherwise a tick might rewrite the lock file.
        return f"uv run{frozen}{wanted} ", f"uv sync{frozen}{wanted}"
    return venv, None


def _mypy_probe(folder: Path, project: Node) -> str:
    """mypy must be told what to check, unless its settings say so."""
    settings = "\n".join(text_of(folder / name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    in_pyproject = {"files", "packages", "modules"} & project["tool"]["mypy"].table.keys()
    if in_pyproject or re.search(r"(?m)^files *=", settings):
        return "mypy"
    package = project["project"]["name"].text.lower().replace("-", "_")
    return "mypy " + next((each for each in ("src", package) if each.isidentifier() and (folder / each).is_dir()), ".")


def _unittest(folder: Path) -> str | None:
    if any(folder.glob("test*.py")) or any(folder.glob("test*/__init__.py")):
        return "python3 -m unittest"
    inner = next((name for name in ("tests", "test") if any(folder.glob(f"{name}/test*.py"))), None)
    return inner and f"python3 -m unittest discover -s {inner}"
