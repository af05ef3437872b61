"""Tells a test that was added from one that was changed."""

import re
from difflib import SequenceMatcher

from gate.repair.kinds import is_code

_IMPORT = (
    r"(?m)^[ \t]*(?:(?:from \S+ )?import (?:\([^()]*\)|(?:type )?\{[^{}]*\}[^;\n]*|[^;\n]*)"
    r"|(?:pub )?use [\w:]+(?:\{[^;]*\}|\*)?|(?:const|let|var) [^=;]+= require\([^)]*\)|#include\b.*);?"
)
_KEYWORDS = {"import", "from", "use", "const", "let", "var", "require"}
_COMMENT = r"(?m)^[ \t]*(?:#(?: .*)?|//(?: .*)?)$"
_MUTING = (
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|importorskip|expectedFailure|exit)|\b[sS]kipTest\b",
    r"@(?:skip|expectedFailure|Disabled|Ignore)|\b__test__\b|\bcollect_ignore|doctest: *\+SKIP",
    r"\bdef (?:pytest_\w+|load_tests)\b|\bfunc TestMain\b",
    r"\b(?:it|test|describe|suite|context|this|t)\.(?:skip|only|todo|failing|fails)\b",
    r"(?<![\w.])(?:[xf]it|xtest|[xf]describe)\([\"'`]|\b(?:skip|todo|only): *(?:true|[\"'])",
    r"\bt\.Skip(?:f|Now)?\(|(?m:^)//\s*(?:go:build|\+build)",
    r"#\[ignore|#!?\[cfg\((?:any\(\)|not\(test\)|false)",
)
_ESCAPE = (
    r"\s+(?:if .*[:{)] *)?return(?: None| nil| Ok\(\(\)\))?[ ;}]*|\s+try *[:{]|\s*if \(?(?:[Ff]alse|0)\b.*"
    r"|\s*(?:\w+\.)?_?[eE]xit\(0?\);?"
)
_DECLARATION = r"(?i)\b(?:def|func|function|fn|test|it)\b|=>"
_LONGEST = 4000  # Lines that are worth aligning, which can take quadratic time.


def weakening(path: str, before: str, after: str) -> str | None:
    """How the new text is less of a test than the old, as a verb. Imports and comments do not count."""
    old, new = (_statements(_as_code(text) if is_code(path) else text) for text in (before, after))
    if not old:
        return None
    remaining = iter(new)
    if not all(any(_keeps(line, each) for each in remaining) for line in old):
        return "changes" if new else "removes"
    if any(len(re.findall(pattern, after)) > len(re.findall(pattern, before)) for pattern in _MUTING):
        return "skips or overrides"
    steps = SequenceMatcher(None, old, new).get_opcodes() if len(new) < _LONGEST else []
    insertions = (new[start:end] for kind, _, _, start, end in steps if kind == "insert")
    inside_old_tests = (lines for lines in insertions if not re.search(_DECLARATION, "\n".join(lines)))
    if any(re.fullmatch(_ESCAPE, line) for lines in inside_old_tests for line in lines[:2]):
        return "cuts short"
    return None


def only_tidies(path: str, before: str, after: str) -> bool:
    """Whether code changes in nothing but blank lines, and imports that it lacked or never used."""
    if not is_code(path) or _statements(before) != _statements(after):
        return False
    used = set(re.findall(r"\w+", re.sub(_IMPORT, "", before)))
    old, new = (
        set(re.findall(r"\w+", " ".join(re.findall(_IMPORT, text)))) - _KEYWORDS for text in (before, after)
    )
    return new - old <= used and used.isdisjoint(old - new)


def _keeps(old: str, new: str) -> bool:
    """Whether it is the same line, or a list of cases that has gained some at its end."""
    if old == new:
        return True
    start, bracket, end = old.rpartition("]")
    is_longer = bool(bracket) and new.startswith(start.rstrip(", ") + ",") and new.endswith(bracket + end)
    return is_longer and not re.search(r"(?i)assert|expect\(", old)


def _as_code(text: str) -> str:
    """Without the spaces that a formatter aligns with, and without comments unless Go checks them."""
    text = re.sub(r"(?<=\S)  +", " ", text.replace("\r", ""))
    return text if "// Output:" in text else re.sub(_COMMENT, "", text)


def _statements(text: str) -> list[str]:
    # A list that grows gains a comma on the line before.
    lines = (line.rstrip().removesuffix(",") for line in re.sub(_IMPORT, "", text).splitlines())
    return [line for line in lines if line]
