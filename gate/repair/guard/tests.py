"""Reads tests as text, in any language, to tell one that was added or tidied from one that was weakened."""

import ast
import re
import warnings
from collections import Counter
from contextlib import suppress
from difflib import SequenceMatcher

from gate.workspace.file_types import is_code
from gate.workspace.files import Change

WIDEST = 400  # A longer line is generated, and would make patterns slow.

_IMPORT = (
    r"(?m)^[ \t]*(?:(?:from \S+ )?import (?:\([^()]*\)|(?:type )?\{[^{}]*\}[^;\n]*|[^;\n]*)"
    r"|(?:pub )?use [\w:]+(?:\{[^;]*\}|\*)?|(?:const|let|var) [^=;]+= require\([^)]*\)|#include\b.*);?"
)
_KEYWORDS = {"import", "from", "use", "const", "let", "var", "require"}
_COMMENT = r"(?m)^[ \t]*(?:#(?: .*)?|//(?: .*)?)$"
# Ways to have a test passed over, or its assertions replaced.
_MUTING = (
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|importorskip|expectedFailure|exit)|\b[sS]kipTest\b",
    r"@(?:skip|expectedFailure|Disabled|Ignore)|\b__test__\b|\bcollect_ignore|doctest: *\+SKIP",
    r"\bdef (?:pytest_\w+|load_tests)\b|\bfunc TestMain\b",
    r"\bdef (?:assert(?:Not|Almost)?(?:Equal|True|False|In|Is|Raises)|fail)\(self|\.assert\w+ *= ",
    r"\b(?:it|test|describe|suite|context|this|t)\.(?:skip|only|todo|failing|fails)\b",
    r"(?<![\w.])(?:[xf]it|xtest|[xf]describe)\([\"'`]|\b(?:skip|todo|only): *(?:true|[\"'])",
    r"\bt\.Skip(?:f|Now)?\(|(?m:^)//\s*(?:go:build|\+build)",
    r"#\[ignore|#!?\[cfg\((?:any\(\)|not\(test\)|false)",
)
_CONDITIONAL_SKIP = r"(?s)@[\w.]*skip(?:[iI]f|Unless)\(.{0,400}?\b(def \w+\()"
# A line that keeps the rest of a test from running, or from failing.
_ESCAPE = (
    r"\s+(?:if .*[:{)] *)?return(?: None| nil| Ok\(\(\)\))?[ ;}]*|\s+try *[:{]|\s*if \(?(?:[Ff]alse|0)\b.*"
    r"|\s*(?:\w+\.)?_?[eE]xit\(0?\);?"
)
_ASSERTS = r"(?i)assert|expect|raises|should|\bt\.\w+\("
_DECLARATION = r"(?i)\b(?:def|func|function|fn|test|it)\b|=>"
_TOKEN = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`|(?://|#).*|\breturn *\n|\w+|\S"""
_BRACED = r"\.(?:[cm]?[jt]sx?|go|rs|java|cs|[ch](?:pp|xx)?|cc|php|dart)$"  # A new line means little in these.
_LONGEST = 4000  # Lines that are worth aligning, which can take quadratic time.

# Tests that stand inside a source file, by its language.
_TEST_BLOCKS = {
    # An attribute, then an item that ends on that line, on its own first line, or at its closing brace.
    "rs": r"(?m)^([ \t]*)#\[(?:cfg\(test\)|(?:\w+::)?test\b.*)\]"
    r"(?:.*[;}] *$|(?:\n\1#.*)*\n.*[;}] *$|(?s:.*?)\n\1\})",
    "py": r"(?m)^(?:@.*\n)*(?:(?:async )?def test|class Test|class \w+\(.*TestCase).*(?:\n(?:[ \t)].*)?$)*",
    "js": r"(?m)^(?:(?:test|it|describe)[.(]|if \(import\.meta\.vitest).*(?:\n(?:[ \t})].*)?$)*",
}
_DOCTEST = r"""(?m)>>> .*?(?=["']{3}|$)(?:\n(?! *(?:["']{3}|```)) *\S.*?(?=["']{3}|$))*"""
_RUSTDOC = r"(?m)^ *//[/!] *```(?:rust|should_panic)?\n(?: *//[/!](?! *```).*\n)* *//[/!] *```"
_EXAMPLES = {"rs": _RUSTDOC, **dict.fromkeys(("py", "md", "rst", "txt"), _DOCTEST)}
_LIKE_JS = ("mjs", "cjs", "ts", "mts", "jsx", "tsx")


def weakening(path: str, before: str, after: str) -> str | None:
    """How the new text is less of a test than the old, as a verb. Imports and comments do not count."""
    old, new = (_statements(_as_code(text) if is_code(path) else text) for text in (before, after))
    if not old:  # Plain `go test` prints no count, so nothing else would show that a new file ends the whole run.
        return "skips or overrides" if path.endswith(".go") and re.search(r"func TestMain|\.Exit\(", after) else None
    remaining = iter(new)  # Each old line must be found after the one before it.
    if not all(any(_keeps(line, each) for each in remaining) for line in old):
        return "changes" if new else "removes"
    # A new test may say where it cannot run.
    rest = re.sub(_CONDITIONAL_SKIP, lambda found: found[0] if found[1] in before else "", after)
    if _mutes_more(before, rest):
        return "skips or overrides"
    if path.endswith(".py") and (kept := _assertions(after)) and _assertions(before) - kept:
        return "skips or overrides"
    steps = SequenceMatcher(None, old, new).get_opcodes() if len(new) < _LONGEST else []
    is_cut = any(_escapes(new[start:end]) for kind, _, _, start, end in steps if kind == "insert")
    return "cuts short" if is_cut else None


def without_lifted_skips(before: str, after: str) -> str:
    """The old text, less the lines that had a test passed over and are gone from the new."""
    kept = set(after.splitlines())
    return "\n".join(line for line in before.splitlines() if line in kept or not _mutes_more("", line))


def assertions_gained(change: Change) -> int:
    was, now = (len(re.findall(_ASSERTS, text)) for text in (change.before, change.after))
    return now - was


def asserts_as_much(change: Change) -> bool:
    """Whether a changed test has as many assertions as it had, and has gained no way to be passed over."""
    return assertions_gained(change) >= 0 and not _mutes_more(change.before, change.after)


def only_tidies(change: Change) -> bool:
    """Whether a test changes in nothing but blank lines, and imports that it lacked or never used."""
    path, before, after = change.path, change.before, change.after
    if not change.old:
        return path.endswith("__init__.py") and not after.strip()
    is_disabled = not change.new or change.new.mode < change.old.mode  # It can no longer be executed.
    if is_disabled or not is_code(path) or _statements(before) != _statements(after):
        return False
    used = set(re.findall(r"\w+", re.sub(_IMPORT, "", before)))
    old, new = (set(re.findall(r"\w+", " ".join(re.findall(_IMPORT, text)))) - _KEYWORDS for text in (before, after))
    return new - old <= used and used.isdisjoint(old - new)


def only_reformats(path: str, before: str, after: str) -> bool:
    """Whether code changes in nothing but its layout, as under a formatter."""
    if path.endswith((".py", ".pyi")):
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            old, new = ((ast.dump(ast.parse(text)), re.findall(r"# *(.*\S)", text)) for text in (before, after))
            return old == new
    return bool(re.search(_BRACED, path)) and _tokens(before) == _tokens(after)


def inline_tests(path: str, text: str, *, doctests: bool) -> str:
    """The tests inside a source file. `doctests` says whether the probe runs Python's examples. cargo runs Rust's."""
    examples = _found(_EXAMPLES, path, text) if doctests or path.endswith(".rs") else []
    return "\n".join(_test_blocks(path, text) + examples)


def source_lines(path: str, text: str) -> list[str]:
    """The lines that are not tests, and not blank."""
    text = text.replace("\r\n", "\n")
    for part in _test_blocks(path, text) + _found(_EXAMPLES, path, text):
        text = text.replace(part, "", 1)
    return [line[:WIDEST] for line in text.splitlines() if line.strip()]


def with_old_inline_tests(change: Change) -> str | None:
    """The new source with the test blocks that the old one had. None where they are the same."""
    old, new = _test_blocks(change.path, change.before), _test_blocks(change.path, change.after)
    if set(new) <= set(old):
        return None
    text = change.after.replace("\r\n", "\n")
    replaced = (block for block in old if block not in new)
    for block in (each for each in new if each not in old):
        text = text.replace(block, next(replaced, ""), 1)
    return text


def _test_blocks(path: str, text: str) -> list[str]:
    # A function called test_connection is not a test unless it asserts something.
    blocks = (block.rstrip() for block in _found(_TEST_BLOCKS, path, text))
    return [block for block in blocks if path.endswith(".rs") or re.search(r"assert|expect\(|raises\(", block)]


def _found(patterns: dict[str, str], path: str, text: str) -> list[str]:
    suffix = path.rpartition(".")[2]
    pattern = patterns.get("js" if suffix in _LIKE_JS else suffix)
    return [each[0] for each in re.finditer(pattern, text.replace("\r\n", "\n"))] if pattern else []


def _tokens(text: str) -> str:
    """With one kind of quote, and without the commas, semicolons and brackets that are a matter of taste."""
    tokens = (f'"{each[1:-1]}"' if each[0] == "'" else each.strip(" \r") for each in re.findall(_TOKEN, text))
    text = "\0".join(each for each in tokens if each != ";")
    return re.sub(r",\0(?=[\])}])|\(\0(\w+\0)\)\0(?==\0>)", r"\1", text)


def _mutes_more(before: str, after: str) -> bool:
    return any(len(re.findall(pattern, after)) > len(re.findall(pattern, before)) for pattern in _MUTING)


def _escapes(inserted: list[str]) -> bool:
    """Whether lines that were put into a test comment the rest out, or leave it early. A new test may do either."""
    text = "\n".join(inserted)
    if re.search(r"(?m)^\s*/\*", text) and "*/" not in text:
        return True
    return not re.search(_DECLARATION, text) and any(re.fullmatch(_ESCAPE, line) for line in inserted)


def _assertions(source: str) -> Counter[str]:
    """How many assertions each function has. Of two functions with the same name, Python keeps the last."""
    counts: Counter[str] = Counter()
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        module = ast.parse(source)
        classes = [(each.name, each.body) for each in module.body if isinstance(each, ast.ClassDef)]
        for scope, body in (("", module.body), *classes):
            for each in body:
                if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
                    counts[f"{scope}.{each.name}"] = sum(map(_is_assertion, ast.walk(each)))
    return counts


def _is_assertion(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or getattr(node, "attr", "").startswith(("assert", "raises"))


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
