"""The checks that a package.json offers."""

import re
from collections.abc import Iterator
from pathlib import Path

from gate.commands.project.found import Found, has, within_checkout
from gate.commands.project.scripts import Scripts, package_in

SCRIPTS = {
    "test": ("test", "test:ci", "test:run", "test:unit", "unit", "tests"),
    "lint": ("lint", "lint:check", "lint:ci", "eslint"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "lint:types", "types", "tsc"),
    "format": ("format:check", "fmt:check", "prettier:check", "check-format", "check:format"),
}
FIXERS = {"lint": ("lint:fix", "lint-fix", "fix:lint", "fix"), "format": ("format", "fmt", "format:write", "prettier")}
LOCKS = {"pnpm": ("pnpm-lock.yaml",), "yarn": ("yarn.lock",), "bun": ("bun.lock", "bun.lockb")}
# Test runners that watch for changes by default, each with the flag that makes it run once.
ONE_RUN = {
    r"vitest(?!.*\brun\b)[^&|;]*": "--run",
    r"(?:react-scripts|craco) test[^&|;]*": "--watchAll=false",
    r"ng test[^&|;]*": "--watch=false",
}


def find(folder: Path) -> Iterator[Found]:
    scripts, root = Scripts(folder), workspace_of(folder)
    tool = _manager(root)
    for role, names in SCRIPTS.items():
        for name in names:
            if not (line := scripts.package.get(name)) or "no test specified" in line:
                continue
            if why := scripts.why_unfit(_run(tool, name)):
                yield Found(role, _run(tool, name), unfit=why)
                continue
            flag = next((flag for ends, flag in ONE_RUN.items() if re.search(rf"(^|\s){ends}$", line)), "")
            fix = scripts.fixer(_run(tool, each) for each in FIXERS.get(role, ()))
            if not fix and re.fullmatch(r"(eslint|standard|xo|stylelint|oxlint)( [^&|;]*)?", line):
                fix = _run(tool, name, "--fix")
            yield Found(role, _run(tool, name, flag), _setup(root, tool), fix)
            break


def workspace_of(folder: Path) -> Path:
    """The folder for the package's lock file and dependencies: the top of its workspace, or else its own."""
    locks = ("package-lock.json", "pnpm-workspace.yaml", *(name for names in LOCKS.values() for name in names))
    if not has(folder, "package.json") or has(folder, *locks):
        return folder
    return next(filter(_is_workspace, within_checkout(folder)), folder)


def _is_workspace(folder: Path) -> bool:
    return has(folder, "pnpm-workspace.yaml") or "workspaces" in package_in(folder)


def _manager(folder: Path) -> str:
    declared = package_in(folder)["packageManager"].text
    named = (tool for tool in ("npm", *LOCKS) if declared.startswith(f"{tool}@"))
    return next(named, None) or next((tool for tool, locks in LOCKS.items() if has(folder, *locks)), "npm")


def _run(tool: str, script: str, flag: str = "") -> str:
    line = f"{tool} test" if script == "test" and tool != "bun" else f"{tool} run {script}"  # `bun test` is no script.
    if not flag:
        return line
    return f"{line} -- {flag}" if tool == "npm" else f"{line} {flag}"


def _setup(folder: Path, tool: str) -> str | None:
    package = package_in(folder)
    if not (package["dependencies"] or package["devDependencies"] or _is_workspace(folder)):
        return None
    if tool == "npm":  # It runs before each experiment, and `npm ci` would install everything afresh each time.
        return "npm install --no-save --no-audit"
    frozen = "--immutable" if tool == "yarn" and has(folder, ".yarnrc.yml") else "--frozen-lockfile"
    return f"{tool} install {frozen}" if has(folder, *LOCKS[tool]) else f"{tool} install"
