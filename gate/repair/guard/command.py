"""Finds the files that are part of the test command: those whose exit status is the probe's verdict.

`python check.py` is judged by check.py. In `ruff check app.py` and `python app.py | grep ok`, app.py is judged.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gate.checks.options import Check

_SHELL = r"(?:ba|z|da|k)?sh|source|\."
_INTERPRETER = (
    rf"{_SHELL}|python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|pwsh|uv|awk"
)
_WRAPPER = r"\w+=.*|env|exec|time|nice|nohup|command|timeout|xvfb-run|npx|cross-env|if|then|else|do|!|\{|-.*|[\d.]+[smh]?"
_RUNS_A_COMMAND = ("uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm", "yarn", "conda")
_ONLY_READS = {"-n", "--check", "-wc"}
_TAKES_A_VALUE = {"-W", "-X", "-o", "-euo", "-eo", "-r", "--require", "--import", "--loader"}
_CONFIG_FLAG = r"-c|-f|--(?:config|config-file|rcfile|project|file|makefile)"
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
_JUDGING_NAME = r"(?i)(?<![a-z])(?:run_?)?(?:check|test|verify|lint|smoke|ci|assert)s?(?![a-z])"


@dataclass
class Named:
    scripts: set[str] = field(default_factory=set)  # From the top of the checkout. They need not exist.
    words: set[str] = field(default_factory=set)  # Of every command that the probe leads to.


def named_by(check: Check, top: Path) -> Named:
    reader = _Reader(top)
    # Where the output is what is judged, the program that prints it is the one under test.
    judges = not (check.expect or check.max_value is not None or check.min_value is not None)
    reader.line(check.command, check.cwd, judges=judges)
    return reader.named


class _Reader:
    def __init__(self, top: Path) -> None:
        self.top, self.named = top, Named()
        self.seen: set[tuple[str, Path]] = set()

    def line(self, text: str, cwd: Path, *, judges: bool) -> None:
        if (text, cwd) in self.seen or len(self.seen) > 200:
            return
        self.seen.add((text, cwd))
        for words, is_judged in _commands(text):
            self.named.words.update(words)
            if words[0] == "cd" and words[1:]:
                cwd = cwd / words[1]
            else:
                self.command(words, cwd, judges=judges and not is_judged)

    def command(self, words: list[str], cwd: Path, *, judges: bool) -> None:
        while words[1:] and re.fullmatch(_WRAPPER, words[0]):
            words = words[1:]
        program, arguments = os.path.basename(words[0]) or ".", words[1:]
        if program in ("npm", "pnpm", "yarn", "bun"):
            self.package_scripts(arguments, cwd)
        if program in _RUNS_A_COMMAND and arguments[:1] in (["run"], ["exec"]) and arguments[1:]:
            rest = arguments[1:]
            return self.command(["python", *rest] if rest[0].endswith(".py") else rest, cwd, judges=judges)
        folder = cwd / next(iter(_after(arguments, "-C")), "")
        for recipe in _RECIPES.get(program, ()):
            self.script(folder / recipe, folder, judges=True, is_shell=True)
        if "/" in words[0]:
            self.script(cwd / words[0], cwd, judges=judges)
        if re.fullmatch(_INTERPRETER, program):
            self.interpreted(program, arguments, cwd, judges=judges)
        elif program not in ("test", "[", "cc", "gcc", "clang", "g++", "wc", "grep", "rm", "cp", "mv", "cat"):
            for config in _after(arguments, _CONFIG_FLAG):
                self.script(cwd / config, cwd, judges=True)
        return None

    def interpreted(self, program: str, arguments: list[str], cwd: Path, *, judges: bool) -> None:
        is_shell, rest = bool(re.fullmatch(_SHELL, program)), iter(arguments)
        for word in rest:
            if is_shell and re.fullmatch(r"-\w*c", word):
                return self.line(next(rest, ""), cwd, judges=judges)
            if word == "-m":
                module = next(rest, "").replace(".", "/")
                for file in (f"{module}.py", f"{module}/__main__.py"):
                    self.script(cwd / file, cwd, judges=judges)
                return self.command([module, *rest], cwd, judges=judges)
            if word in _ONLY_READS or word in ("-c", "-p", "--eval") or (word == "-e" and not is_shell):
                break
            if word in _TAKES_A_VALUE:
                next(rest, None)
            elif not word.startswith("-") and word != "run":
                return self.script(cwd / word, cwd, judges=judges, is_shell=is_shell)
        return None

    def script(self, file: Path, cwd: Path, *, judges: bool, is_shell: bool = False) -> None:
        if not (judges or re.search(_JUDGING_NAME, file.name)):
            return
        self.named.scripts |= {os.path.relpath(each, self.top) for each in (file, file.resolve())}
        with suppress(OSError):
            text = (
                file.read_text(errors="replace") if file.is_file() and file.stat().st_size < 200_000 else ""
            )
            if is_shell or re.match(r"#!.*sh\b", text):
                # A script runs the code under test as well as its own helpers. Only names tell them apart.
                self.line(re.sub(r"(?m)^\t[@-]+", "", text), cwd, judges=False)

    def package_scripts(self, arguments: list[str], cwd: Path) -> None:
        folder = next((each for each in (cwd, *cwd.parents) if (each / "package.json").exists()), cwd)
        with suppress(OSError, ValueError, LookupError, AttributeError, TypeError):
            scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
            for name in ("test" if each == "t" else each for each in arguments):
                for stage in (f"pre{name}", name, f"post{name}"):
                    self.line(scripts.get(stage, ""), folder, judges=True)


def _after(words: list[str], flag: str) -> list[str]:
    joined = (found[1] for word in words if (found := re.fullmatch(f"(?:{flag})=(.+)", word)))
    return [
        *joined,
        *(value for word, value in zip(words, words[1:], strict=False) if re.fullmatch(flag, word)),
    ]


def _commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """Each simple command, and whether its output goes on to another that judges it."""
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(
            re.sub(r"\d?>&\d|\"?\$\(dirname [^)]*\)\"?", _folder, line), posix=True, punctuation_chars=True
        )
        lexer.whitespace_split = True
        tokens: list[str] = []
        with suppress(ValueError):  # A quotation that goes on to the next line.
            tokens.extend(lexer)
        words: list[str] = []
        for token, following in zip([*tokens, ";"], [*tokens[1:], "", ""], strict=False):
            if token.strip("();|&"):
                words.append(token)
            elif words:
                piped = token == "|" and following not in ("tee", "cat", "head", "tail")
                yield words, piped or ">" in words and token == "&&" and following in ("diff", "cmp", "grep")
                words = []


def _folder(found: re.Match[str]) -> str:
    return "." if "dirname" in found[0] else ""
