"""Chooses among what a project's manifests offer, and writes the choice as a check file."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import yaml

from gate.checks.checkfile import FOLDER
from gate.commands.project import node, python
from gate.commands.project.found import Found, has, within_checkout
from gate.commands.project.scripts import Scripts

_MANIFESTS = (FOLDER, "package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "Makefile")
MAKE_TARGETS = {
    "test": ("test", "tests", "check", "test-unit"),
    "lint": ("lint", "vet"),
    "types": ("typecheck", "type-check", "types", "mypy"),
    "format": ("fmt-check", "format-check", "check-format", "check-fmt"),
}
MAKE_FIXERS = {"lint": ("lint-fix", "fix"), "format": ("fmt", "format")}
HEAD = "# Written by `gate init`. After a change here, run `gate add`.\n"


def _go(folder: Path) -> Iterator[Found]:
    if has(folder, "go.mod"):
        setup = "go mod download" if has(folder, "go.sum") and not has(folder, "vendor") else None
        yield Found("test", "go test ./...", setup)
        yield Found("lint", "go vet ./...", setup)


def _rust(folder: Path) -> Iterator[Found]:
    if has(folder, "Cargo.toml"):
        setup = "cargo fetch --locked" if has(folder, "Cargo.lock") else "cargo fetch"
        yield Found("test", "cargo test --workspace", setup)
        if shutil.which("cargo-clippy"):
            yield Found("lint", "cargo clippy --workspace", setup)
        if has(folder, "rustfmt.toml", ".rustfmt.toml"):
            yield Found("format", "cargo fmt --all --check", setup, "cargo fmt --all")


def _make(folder: Path) -> Iterator[Found]:
    scripts = Scripts(folder)
    for role, targets in MAKE_TARGETS.items():
        for probe in (f"make {target}" for target in targets if target in scripts.rules):
            if why := scripts.why_unfit(probe):
                yield Found(role, probe, unfit=why)
                continue
            yield Found(role, probe, fix=scripts.fixer(f"make {target}" for target in MAKE_FIXERS.get(role, ())))
            break


FINDERS = {"node": node.find, "python": python.find, "go": _go, "rust": _rust, "make": _make}


def propose(folder: Path) -> tuple[dict[str, Found], list[str]]:
    """The checks, by the last part of their names, and what was passed over. A Makefile only fills gaps."""
    chosen: dict[str, Found] = {}
    passed_over: list[str] = []
    for kind, find in FINDERS.items():
        for each in find(folder):
            program = each.probe.split()[0]
            if each.unfit or not shutil.which(folder / program if "/" in program else program):
                passed_over.append(f"`{each.probe}`, as {each.unfit or f'{program} is not installed'}.")
            elif each.role not in chosen:
                chosen[each.role] = each
            elif kind != "make":
                chosen[f"{kind}-{each.role}"] = each
    return chosen, passed_over


def project_around(folder: Path) -> Path:
    """The nearest folder with a manifest or with checks, within the checkout."""
    return next((each for each in within_checkout(folder) if has(each, *_MANIFESTS)), folder)


def missing_installs(folder: Path) -> list[str]:
    """The command that installs a Node project's dependencies, if it has none yet. uv, Go and cargo fetch their own."""
    if has(node.workspace_of(folder), "node_modules", ".pnp.cjs") or has(folder, "node_modules"):
        return []
    return list({each.setup for each in node.find(folder) if each.setup and shutil.which(each.setup.split()[0])})


def as_yaml(prefix: str, chosen: dict[str, Found]) -> str:
    defaults: dict[str, object] = {"every": "30m", "if_changed": True}
    setups = {each.setup for each in chosen.values()}
    if len(setups) == 1 and (shared_setup := setups.pop()):
        defaults["setup"] = shared_setup
    checks = []
    for role, each in chosen.items():
        options = {"name": f"{prefix}-{role}", "probe": each.probe, "setup": each.setup, "fix": each.fix}
        checks.append({key: value for key, value in options.items() if value and key not in defaults})
    file = {"defaults": defaults, "checks": checks}
    return HEAD + yaml.safe_dump(file, sort_keys=False, allow_unicode=True, width=1000)
