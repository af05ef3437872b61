"""Tells a test that was added from one that was changed, in test files and in the source files that hold some."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from gate.repair.files import Change

_IMPORT = r"(?:from \S+ )?import\b|(?:pub )?use \S.*;|(?:const|let|var) [^=]+= require\([^)]*\)|#include\b"
_MUTING = (
    r"\b(?:mark|pytest|unittest)\.(?:skip\w*|xfail|importorskip|expectedFailure|exit)|\bskipTest\b|\bSkipTest\b"
    r"|@(?:skip|expectedFailure|Disabled|Ignore)|\b__test__\b|\bcollect_ignore|\bdef (?:pytest_\w+|load_tests)\b"
    r"|\b(?:it|test|describe|suite|context|this|t)\.(?:skip|only|todo|failing|fails)\b|\b(?:[xf]it|xtest|[xf]describe)\("
    r"|\b(?:skip|todo|only): *[t'\"]|\.Skip(?:f|Now)?\(|^//\s*(?:go:build|\+build)|\bfunc TestMain\b"
    r"|#\[ignore|#!?\[cfg\((?:any\(\)|not\(test\)|false)|doctest: *\+SKIP|```\w*,?(?:ignore|no_run|compile_fail)"
)
_CUTS_SHORT = r"\s+(?:return(?: None| nil| Ok\(\(\)\))?;?|if .*[:{)] *return;? *\}?|try *[:{]|if \(?(?:[Ff]alse|0)\b.*)\s*"
_BLOCKS = {
    "rs": r"(?m)^( *)#\[(?:cfg\(test\)|(?:\w+::)?test\b.*)\](?:.*[;}] *$|(?:\n\1#.*)*\n.*[;}] *$|(?s:.*?)\n\1\})",
    "py": r"(?m)^(?:@.*\n)*(?:(?:async )?def test|class Test|class \w+\(.*TestCase).*(?:\n(?:[ \t)].*)?$)*",
    "js": r"(?m)^(?:(?:test|it|describe)[.(]|if \(import\.meta\.vitest).*(?:\n(?:[ \t].*)?$)*",
}
_EXAMPLES = {
    "rs": r"(?m)^ *//[/!] *```(?!text|sh|toml|json).*\n(?: *//[/!](?! *```).*\n)*",
    "py": r"""(?m)^ *(?:r?["']{3})?>>> .*(?:\n(?! *["']{3}) *\S.*)*""",
}
_LANGUAGES = {
    **dict.fromkeys(("mjs", "cjs", "ts", "jsx", "tsx"), "js"),
    **dict.fromkeys(("md", "rst", "txt"), "doc"),
}
_LONGEST = 4000  # Lines that are worth aligning, which can take quadratic time.


def weakening(before: str, after: str) -> str | None:
    """How the new text is less of a test than the old, as a verb. Imports are not part of a test."""
    old, new = _statements(before), _statements(after)
    remaining = iter(new)
    if not all(line in remaining for line in old):
        return "changes" if new else "removes"
    if old and len(re.findall(_MUTING, after, re.MULTILINE)) > len(re.findall(_MUTING, before, re.MULTILINE)):
        return "skips or overrides"
    if len(new) < _LONGEST:
        for kind, _, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
            is_inside = (
                old
                and kind == "insert"
                and not any(re.search(r"(?i)\b(?:def|func|fn|test|it)\b", line) for line in new[start:end])
            )
            if is_inside and any(
                re.fullmatch(_CUTS_SHORT, line) for line in new[start : min(start + 2, end)]
            ):
                return "cuts short"
    return None


def inline(path: str, text: str) -> str:
    """The tests and checked examples in a file that is not a test file."""
    return "\n".join(_inline(_language(path), text.replace("\r\n", "\n")))


def without_inline(path: str, text: str) -> str:
    text = text.replace("\r\n", "\n")
    for part in list(_inline(_language(path), text)):
        text = text.replace(part, "")
    return text


def with_old_tests(change: Change) -> str | None:
    """The new source with the test blocks that the old had. None where that is no different."""
    before, after = (text.replace("\r\n", "\n") for text in (change.before, change.after))
    old, new = (list(_blocks(_language(change.path), text)) for text in (before, after))
    if old == new:
        return None
    for number, block in enumerate(new):
        after = after.replace(
            block,
            (old[number] if number < len(old) else "")
            if len(new) == len(old) or not old
            else block * (block in old),
        )
    return after


def _inline(language: str, text: str) -> Iterator[str]:
    yield from _blocks(language, text)
    if pattern := _EXAMPLES.get("py" if language == "doc" else language):
        yield from (re.sub(r"""["']{3}$""", "", found[0]) for found in re.finditer(pattern, text))


def _blocks(language: str, text: str) -> Iterator[str]:
    if pattern := _BLOCKS.get(language):
        # A function called test_connection is not a test unless it asserts something.
        found = (each[0].rstrip() for each in re.finditer(pattern, text))
        yield from (block for block in found if language == "rs" or re.search(r"assert|expect|raises", block))


def _language(path: str) -> str:
    suffix = path.rpartition(".")[2]
    return _LANGUAGES.get(suffix, suffix)


def _statements(text: str) -> list[str]:
    """A list that grows gains a comma on the line before."""
    lines = (line.rstrip().removesuffix(",") for line in text.splitlines())
    return [
        line for line in lines if line and (not re.match(_IMPORT, line.lstrip()) or re.search(r"; *\S", line))
    ]
