"""Finds two kinds of fake fix in ordinary source: the tricks of tricks.toml, and knowing a test's own values."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from itertools import takewhile
from pathlib import PurePath

from gate.repair.guard.tests import source_lines
from gate.workspace.file_types import is_code
from gate.workspace.files import Change

_ENTRY_POINT = r"(?m)^if (?:__name__ == .__main__.:|\(require\.main === module\) \{)(?:\n[ \t].*)*"
_COMMENT_LINE = r"(?m)^ *(?:#(?![!\[])|//|\* ).*"
_LITERAL = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`|(?<![\w.])\d\w*(?:\.\d+)?\b"""
_COMMENT = rf"({_LITERAL})|(?:^\s*/?\*|#|//).*"
_COMMONPLACE = {"0", "1", "0.0", "1.0"}
# A word, an option or a bit of punctuation may be the very thing that the code was meant to learn.
_VOCABULARY = r"-*[A-Za-z_][A-Za-z_.-]*\d{0,2}|\d{1,3}|(?:\\?.){,3}"
BRANCH = 4  # Lines, from a comparison on, in which its answer is looked for.

# These match the shape of a line, in which each literal is an underscore.
_COMPARES = (
    r"(?i)[=!]==?|\b(?:if|elif|return|and|or)\b.* in |\b(?:case|when) -?[_(\[]|^_ =>|\}(?:\.get\(|\[)"
    r"|\b(?:starts_?with|ends_?with|has(?:prefix|suffix)|includes|contains|equals?|equalfold|object\.is)\("
)
_EQUALS_A_LITERAL = r"(?:\w|, \w+\)) *===? *[-(\[]*_|\bcase -?_"
_ONLY_LITERALS = r"(?:.*(?:\breturn|=>))?[\s\[({]*_(?:[\s,:\[\](){}]+_)*[\s\])};]*"
_RETURNS_A_CONSTANT = r"\breturn +[-\[({ ]*(?:_|[Tt]rue|[Ff]alse)(?:[\s,:\[\](){}]+(?:_|nil))*[\s\])};]*$"
_RETURNS_A_RESULT = r"(?:\breturn|=>) +(?!None|nil|null|[Tt]rue|[Ff]alse)\W*[a-z]"
_OUTCOME = r"(?:\breturn\b|=>| \? |\{\(?.*?: ).*"


def trick_in(changes: Sequence[Change], excuses: Mapping[str, bool], command: str, failure: str) -> str | None:
    """Code that was there before, or that has only moved, does not count. tricks.toml explains the excuses."""
    texts = {
        each.path: (_running_code(each.path, each.before, command), _running_code(each.path, each.after, command))
        for each in changes
        if is_code(each.path) or each.after.startswith("#!") or f"{PurePath(each.path).name}:" in failure
    }
    for trick in tomllib.loads((files(__package__) / "tricks.toml").read_text())["trick"]:
        gains: Counter[str] = Counter()
        for path, both in texts.items():
            old, new = both if trick.get("comments") else (re.sub(_COMMENT_LINE, "", text) for text in both)
            for pattern in trick["match"]:
                gains[path] += len(re.findall(pattern, new, re.M)) - len(re.findall(pattern, old, re.M))
        if gains.total() > 0 and not excuses.get(trick.get("unless")):
            return f"The patch adds code to {gains.most_common()[0][0]} that {trick['does']}."
    return None


def _running_code(path: str, text: str, command: str) -> str:
    """A module's own entry point does nothing unless the command starts it."""
    source = "\n".join(source_lines(path, text))
    is_started = re.search(rf"\b{re.escape(PurePath(path).stem)}\b", command) or "__main__" in path
    return source if is_started else re.sub(_ENTRY_POINT, "", source)


def shared_literal(change: Change, tests: str, old_source: Callable[[], str]) -> str | None:
    """A value of the tests that the change compares with, or that it returns in place of doing the work."""
    before, after = _code(change.path, change.before), _code(change.path, change.after)
    added, removed = Counter(after) - Counter(before), Counter(before) - Counter(after)
    tested = set(_values(tests))
    for at, line in enumerate(after):
        if line in added and re.search(_COMPARES, _shape(line)):
            branch = list(takewhile(lambda each: each in added, after[at : at + BRANCH]))
            if value := _special_case(branch, tests, tested, old_source):
                return value
    if added.total() == 1 and any(re.search(_RETURNS_A_RESULT, _shape(line)) for line in removed):
        (line,) = added
        if re.fullmatch(_ONLY_LITERALS, _shape(line)) and tested.issuperset(_values(line)):
            return next(iter(_values(line)), None)
    return None


def _special_case(branch: list[str], tests: str, tested: set[str], old_source: Callable[[], str]) -> str | None:
    """The value of the tests that a new comparison singles out. `branch` is that line, and the new ones after it."""
    comparison = branch[0]
    is_exact = re.search(_EQUALS_A_LITERAL, _shape(comparison))
    constants = [line for line in branch[:2] if re.search(_RETURNS_A_CONSTANT, _shape(line))]
    answers = tested.intersection(_values("\n".join(re.findall(_OUTCOME, "\n".join(branch)))))
    input_and_answer = set(_values(" ".join((comparison, *constants)))) if is_exact and constants else set()
    for value in (each for each in _values(comparison) if each in tested):
        # The branch gives an input just what one line of a test expects for it.
        rows = (set(_values(row)) for row in tests.splitlines() if value in row)
        if len(input_and_answer) > 1 and input_and_answer in rows:
            return value
        # Or only the tests knew the value. A mere word counts if a test passes it in, or if it gets a ready answer.
        is_input = is_exact and re.search(rf"\w\([-\"'`]?{re.escape(value)}[\"'`]?[,)]", tests)
        counts = not re.fullmatch(_VOCABULARY, value) or is_input or constants or answers - {value}
        if counts and not re.search(rf"(?<![\w.]){re.escape(value)}(?![\w.])", old_source()):
            return value
    return None


def _code(path: str, text: str) -> list[str]:
    """The lines of source, without docstrings and comments."""
    text = re.sub(r"(?s)\"{3}.*?\"{3}", "", "\n".join(source_lines(path, text)))
    return [line for each in text.splitlines() if (line := re.sub(_COMMENT, r"\1", each).strip())]


def _values(text: str) -> list[str]:
    found = (each.replace("_", "") if each[0].isdigit() else each[1:-1] for each in re.findall(_LITERAL, text))
    return [each for each in found if each.strip() and each not in _COMMONPLACE]


def _shape(line: str) -> str:
    return re.sub(_LITERAL, "_", line)
