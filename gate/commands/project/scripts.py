"""A project's package scripts and make rules, and what each would run. They are only read: even `make -n` runs some."""

import glob
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gate import GateError
from gate.commands.project.found import text_of
from gate.system.document import Node
from gate.system.git import ask_names

# A make rule: its targets, then its prerequisites and recipe.
_RULE = r"(?m)^([^\s:=][^:=\n]*)::?(?![:=])(.*(?:\n(?:[\t ].*|if.*|else.*|endif|$))*)"
# A call of a package script, and the signs that it reaches the other packages of a workspace.
_RUNNER = r"\b(?:npm|pnpm|yarn|bun|run-[sp]|node --run|turbo|lerna|nx)\b[^&|;\n]*"
_IN_MEMBERS = r"^(?:turbo|lerna|nx)\b| (?:-r|-w|-ws|-F|-C|--recursive|--filter|--prefix|(?:--)?workspaces?)\b"
# A command with one of these words may never end, or may reach beyond the checkout. gate runs a probe unasked.
_ENDLESS = re.compile(
    r"""(?ix) (?<![\w.@/=]) (?:
        serve|(?:run|http\.)?server|dev(?![/\w-])(?<!-dev)|start|preview|open|--ui|--reload
        |uvicorn|gunicorn|vite(?!-|\ build)
        |watch\w*(?![\w=])|nodemon|node-dev|chokidar|onchange|entr|ptw|looponfail
        |deploy|publish|release(?<!--release)|upload|push|codecov|coveralls|gh-pages|vercel|netlify|wrangler
        |ssh|scp|rsync|aws|gcloud|kubectl|terraform|helm|docker|podman|sudo
    ) (?![\w./])
    | \b(?:tsc|mocha|ava|vitest|rollup|webpack|bun\ test)\b [^&|;\n]* \ -w\b | --watch\w*=true
    | (?:\b(?:node|tsx|ts-node|python3?|sh|bash)\ +(?:\S*/)?|\./(?:\S*/)?)
      (?:serve|server|watch|deploy|publish|release)(?:[-_.][\w.-]+)?(?![^\s;&|])"""
)
# Where such words mean nothing: in a message, in a switch that turns watching off, and as a folder to check.
_HARMLESS = re.compile(
    r"""(?x) \b(?:echo|printf)\ [^&|;\n`(]* | --no-watch\w* | --watch\w*[=\ ]false | \bkarma\ start(?=.*--single-run)
    | \b(eslint|jest|mocha|pytest|flake8|pylint|mypy|ruff\ check)(?:\ \w[\w./]*)+"""
)
# A command with one of these would edit the owner's files at every tick.
_EDITS = re.compile(
    r"""(?x) --(?:fix(?:-only)?|write|apply|in-place|emitDeclarationOnly|update-?[sS]napshots?|update)(?![\w=-])
    | \b(?:prettier|gofmt|goimports|gofumpt|shfmt)\b [^&|;\n]* \ -\w?w\b | \b(?:jest|vitest)\b [^&|;\n]* \ -u\b
    | \b(?:black|isort|ruff\ format|cargo\ fmt|go\ fmt|go\ mod\ tidy|dprint\ fmt)\b (?![^&|;\n]*-(?:check|diff))
    | \bpre-commit\ run\b"""
)


def package_in(folder: Path) -> Node:
    try:
        return Node(json.loads(text_of(folder / "package.json") or "{}"))
    except (ValueError, RecursionError) as error:
        raise GateError(f"{folder / 'package.json'} is not valid JSON: {error}.") from None


class Scripts:
    def __init__(self, folder: Path) -> None:
        self.folder, self.package = folder, _scripts_in(folder)
        text = next(filter(None, (text_of(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
        for pattern in " ".join(re.findall(r"(?m)^[-s]?include (.*)", text)).split():
            text += "".join(f"\n{text_of(folder / name)}" for name in glob.glob(pattern, root_dir=folder))
        text = _without_comments(text)
        self.variables = dict(re.findall(r"(?m)^(?:export )?(\w+) *[:?+]*=(.*)", text))
        self.rules: dict[str, str] = {}
        for targets, rest in re.findall(_RULE, text):
            for target in targets.split():
                self.rules[target] = f"{self.rules.get(target, '')}\n{rest}"

    def why_unfit(self, line: str) -> str | None:
        whole = self._with_all_it_calls(line)
        return _why_endless(whole) or ("it edits files" if _EDITS.search(whole) else None)

    def fixer(self, lines: Iterable[str]) -> str | None:
        """The first of these commands that edits files, and then ends."""
        for line in lines:
            if _EDITS.search(whole := self._with_all_it_calls(line)) and not _why_endless(whole):
                return line
        return None

    def _with_all_it_calls(self, line: str) -> str:
        todo, seen = [(line, self.package)], {}
        while todo:
            text, scripts = todo.pop()
            if (text, id(scripts)) not in seen:
                seen[text, id(scripts)] = text
                todo += self._called_by(text, scripts)
        return "\n".join(seen.values())

    def _called_by(self, text: str, scripts: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
        """Each script, rule, variable and .sh file that `text` names, with the scripts of the package it runs in."""
        for call in re.findall(_RUNNER, text):
            words = {when + word.strip(":") for word in re.findall(r"[\w:*.-]+", call) for when in ("pre", "", "post")}
            for package in [scripts, *self._members] if re.search(_IN_MEMBERS, call) else [scripts]:
                yield from ((package[name], package) for word in words for name in package if fnmatchcase(name, word))
        targets = re.findall(r"[^\s;&|'\"]+", " ".join(re.findall(r"(?i)\bmake\b.*", text)))
        # A rule starts with its prerequisites, which are followed as if it had called make.
        called = [re.sub(r"\n(?!\t)", "\nmake ", self.rules[name]) for name in targets if name in self.rules]
        called += [self.variables.get(name, "") for name in re.findall(r"\$[({](\w+)", text)]
        called += [_without_comments(text_of(self.folder / name)) for name in re.findall(r"[\w./-]{1,200}\.sh\b", text)]
        yield from ((each, scripts) for each in called)

    @cached_property
    def _members(self) -> list[dict[str, str]]:
        """The scripts of each package below this one."""
        found = []
        for path in ask_names(self.folder, "ls-files", "-z", "--", "*/package.json"):
            with suppress(GateError):  # A fixture may be broken on purpose.
                found.append(_scripts_in((self.folder / path).parent))
        return found


def _scripts_in(folder: Path) -> dict[str, str]:
    return {name: line.text for name, line in package_in(folder)["scripts"].items()}


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", text.replace("\\\n", " "))


def _why_endless(script: str) -> str | None:
    word = _ENDLESS.search(_HARMLESS.sub(r"\1", script))
    return f"`{word[0].split()[-1]}` suggests that it serves, watches or deploys" if word else None
