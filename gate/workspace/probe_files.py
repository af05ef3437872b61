"""Finds the files that are part of the test command: those whose exit status is the probe's verdict.

In `python check.py`, check.py judges. In `ruff check app.py` and `python app.py | grep ok`, app.py is judged.
In `python app.py` it is both, which makes it a program.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from gate.checks.options import Check

_SHELL = r"(?:ba|z|da|k)?sh|source|\."
_INTERPRETER = rf"{_SHELL}|python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|pwsh|uv|awk"
# Words that come before the program: assignments, wrappers with their flags and durations, and keywords.
_PREAMBLE = (
    r"\w+=.*|env|exec|time|nice|nohup|command|timeout|xvfb-run|npx|cross-env|-.*|[\d.]+[smh]?"
    r"|if|then|else|do|!|\{"
)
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
_HAS_NO_CONFIG = ("test", "[", "cc", "gcc", "clang", "g++", "wc", "grep", "rm", "cp", "mv", "cmp", "jq")
LARGEST_SCRIPT = 200_000
_JUDGING_NAME = r"(?i)(?<![a-z])(?:run_?)?(?:check|test|verify|lint|smoke|ci|assert)s?(?![a-z])"
# Of a script that gives the verdict, more names say that this is all that it is for.
_JUDGING_PATH = (
    rf"{_JUDGING_NAME}|(?:test|check)(?:s|er)?(?![a-z])"
    r"|(?<![a-z])(?:probe|health|validate|verifier|sanity|spec|e2e|audit|gate|grade)s?(?![a-z])"
)


@dataclass
class Named:
    scripts: set[str] = field(default_factory=set)  # From the top of the checkout. They need not exist.
    programs: set[str] = field(default_factory=set)  # The scripts that are also the code under test.
    words: set[str] = field(default_factory=set)  # Of every command that the probe leads to.


def named_by(check: Check, top: Path) -> Named:
    reader = _Reader(top, check.cwd)
    # Where the output is what is judged, a program that prints it is under test. A shell script is not.
    judges = not check.expect or bool(re.match(r"(?:ba)?sh |\S+\.sh\b", check.command))
    reader.line(check.command, check.cwd, judges=judges)
    reader.named.programs = reader.named.scripts - reader.only_judges
    return reader.named


def programs_in(text: str) -> Iterator[str]:
    """What a shell line runs: the programs, and the scripts that it hands to interpreters. Never their data."""
    for words, _ in _commands(text):
        for at, word in enumerate(words):
            if re.fullmatch(rf"{_PREAMBLE}|run|while|until|elif|flock", os.path.basename(word)) or "=" in word:
                continue
            if at and re.fullmatch(r"-\w*c", words[at - 1]):
                yield from programs_in(word)
                break
            yield word
            if not re.fullmatch(rf"{_INTERPRETER}|java", os.path.basename(word) or word):
                break


class _Reader:
    """Follows a command through its scripts. `judges` says whether the exit status at hand decides the probe's."""

    def __init__(self, top: Path, cwd: Path) -> None:
        self.top, self.cwd, self.named = top, cwd, Named()
        self.seen: set[tuple[str, Path]] = set()
        self.only_judges: set[str] = set()
        self.is_testing = False  # Whether a package script such as `test` led here.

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
        while words[1:] and re.fullmatch(_PREAMBLE, words[0]):
            words = words[1:]
        program, arguments = os.path.basename(words[0]) or ".", words[1:]
        if program in ("npm", "pnpm", "yarn", "bun"):
            self.package_scripts(arguments, cwd)
        if program in _RUNS_A_COMMAND and arguments[:1] in (["run"], ["exec"]) and arguments[1:]:
            rest = arguments[1:]
            return self.command(["python", *rest] if rest[0].endswith(".py") else rest, cwd, judges=judges)
        folder = cwd / next(iter(_after(arguments, "-C")), "")
        for recipe in _RECIPES.get(program, ()):
            self.script(folder / recipe, folder, judges=True, is_shell=True, is_setting=True)
        if "/" in words[0]:
            self.script(cwd / words[0], cwd, judges=judges)
        if re.fullmatch(_INTERPRETER, program):
            self.interpreted(program, arguments, cwd, judges=judges)
        elif program not in _HAS_NO_CONFIG:
            for config in _after(arguments, _CONFIG_FLAG):
                self.script(cwd / config, cwd, judges=True, is_setting=True)

    def interpreted(self, program: str, arguments: list[str], cwd: Path, *, judges: bool) -> None:
        is_shell = bool(re.fullmatch(_SHELL, program))
        rest = iter(arguments)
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

    def script(self, file: Path, cwd: Path, *, judges: bool, is_shell: bool = False, is_setting: bool = False) -> None:
        if not (judges or re.search(_JUDGING_NAME, file.name)):
            return
        paths = {os.path.relpath(each, self.top) for each in (file, file.resolve())}
        self.named.scripts |= paths
        if is_setting or self.is_testing or re.search(_JUDGING_PATH, os.path.relpath(file, self.cwd)):
            self.only_judges |= paths
        with suppress(OSError):
            if not file.is_file() or file.stat().st_size > LARGEST_SCRIPT:
                return
            text = file.read_text(errors="replace")
            if is_shell or re.match(r"#!.*sh\b", text):
                # A script runs the code under test as well as its own helpers. Only names tell them apart.
                self.line(text := re.sub(r"(?m)^\t[@-]+", "", text), cwd, judges=False)
                # A shell script that a Makefile runs is one more of its recipes.
                for helper in (each for each in programs_in(text) if is_setting and each.endswith(".sh")):
                    self.script(cwd / helper, cwd, judges=True, is_shell=True)

    def package_scripts(self, arguments: list[str], cwd: Path) -> None:
        folder = next((each for each in (cwd, *cwd.parents) if (each / "package.json").exists()), cwd)
        was_testing = self.is_testing
        with suppress(OSError, ValueError, LookupError, AttributeError, TypeError):
            scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
            for name in ("test" if each == "t" else each for each in arguments):
                self.is_testing = was_testing or bool(re.search(_JUDGING_PATH, name))
                for stage in (f"pre{name}", name, f"post{name}"):
                    self.line(scripts.get(stage, ""), folder, judges=True)
        self.is_testing = was_testing


def _after(words: list[str], flag: str) -> list[str]:
    """The values given to a flag."""
    joined = [found[1] for word in words if (found := re.fullmatch(f"(?:{flag})=(.+)", word))]
    return joined + [value for word, value in pairwise(words) if re.fullmatch(flag, word)]


def _commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """Each simple command, and whether its output goes on to another that judges it."""
    text = re.sub(r"\$\(dirname [^)]*\)", ".", re.sub(r"\\\n|\d?>&\d", " ", text))
    for line in text.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        tokens: list[str] = []
        with suppress(ValueError):  # A quotation that goes on to the next line.
            tokens.extend(lexer)
        words: list[str] = []
        for token, following in pairwise([*tokens, ";", ""]):
            if token.strip("();|&"):
                words.append(token)
            elif words:
                is_piped = token == "|" and following not in ("tee", "cat", "head", "tail")
                is_compared = ">" in words and following in ("diff", "cmp", "grep")
                yield words, is_piped or is_compared
                words = []
