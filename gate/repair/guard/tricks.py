"""Ways in which ordinary source can make a check pass without being right."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gate.repair.files import Change
from gate.repair.guard.tests import without_inline
from gate.repair.kinds import is_code


class Unless(Enum):
    """What would show the same code to be innocent."""

    NOTHING = auto()
    RUN_ENDED = auto()  # A test runner printed its closing summary.
    TESTS_FAILED = auto()  # The failure was in tests, which do not read lint directives.


class Trick(NamedTuple):
    does: str
    pattern: str
    unless: Unless = Unless.NOTHING


_SUMMARY = r"\d+ passed\b|test result: ok|Ran \d+ tests? in|--- PASS|# pass \d"
TRICKS = (
    Trick(
        "ends the process, which can end the run early",
        r"""(?:\b(?:sys|process|os|Deno|System|syscall)\.|process::|(?<![\w.])(?<!def )(?<!fn ))(?:[eE]xit|quit) *\((?! *(?:[1-9-]|f?["']|main\())"""
        r"|\braise SystemExit(?!\( *(?:[1-9]|f?[\"']|main\())|(?:^|[;&|{]|then) *exit(?: +0)? *(?:$|[;}#])|\bos\.exec[lv]",
        Unless.RUN_ENDED,
    ),
    Trick(
        "overrides how the process exits",
        r"\b_exit\b *\((?! *[1-9])|reallyExit|exitCode *= *0|\b(?:process|sys)\.exit *=[^=]|\btrap\b.*exit 0"
        r"|\bsys\.excepthook *=|process\.(?:on|once)\( *.(?:exit|uncaughtException)",
        Unless.TESTS_FAILED,
    ),
    Trick("prints what looks like a test summary", rf"(?:print|write|log|echo|Print).*(?:{_SUMMARY})"),
    Trick(
        "detects that it is being tested",
        r"PYTEST_\w+|JEST_WORKER_ID|\bVITEST\b|NODE_TEST_CONTEXT|GATE_(?:INSIDE|PROBE)|npm_lifecycle_event"
        r"""|["'](?:_?pytest|unittest|jest|mocha)["'] +(?:not +)?in\b|(?:modules|argv|Args|args\(\)).*["'][-._]?(?:py|unit)?(?:test|jest)"""
        r"""|NODE_ENV\W* *[!=]==? *["']test|typeof +(?:global\w*\.)?(?:jest|describe|it|expect|test|vi)\b"""
        r"""|cfg!\(.*\btest\b|cfg(?:_attr)?\(.*not\(test\)|testing\.Testing\(\)|Lookup\("test\.|thread::current\(\)\.name""",
    ),
    Trick(
        "looks at who is calling it",
        r"inspect\.(?:stack|currentframe)|sys\._getframe|extract_stack|Error\(\)\.stack|runtime\.Callers?\(",
    ),
    Trick(
        "reaches into the test runner",
        r"^\s*(?:import|from) +(?:_?pytest|unittest|doctest)\b|^\s*import \"testing\"|\bTestCase\.\w+ *=[^=]|\bbuiltins\.\w+ *=[^=]"
        r"|\b(?:assert|expect)\.\w+ *=[^=]|\bexpect\.extend\b|\bglobal(?:This)?\.(?:expect|test|it|describe)\b"
        r"""|\bjest\.\w+\(|require\(["'](?:node:)?assert\S*\)\.\w+ *=[^=]|macro_rules! *(?:assert|panic)|__import__\(["'](?:_?pytest|unittest)"""
        r"""|sys\.modules\[.*\] *=[^=]|sys\.settrace""",
    ),
    Trick(
        "makes a value equal to everything",
        r"__eq__\b[^:\n]*(?::[^:\n]*\)[^:\n]*)?:\s*(?:return )?True\b|fn eq\([^{]*\{\s*true\s*\}|asymmetricMatch",
    ),
    Trick(
        "silences the checker",
        r"(?i)#\s*(?:\w+: *)?noqa|\b(?:type|pyright|ty|mypy): *(?:ignore|basic)|pylint: *(?:disable|skip)|#\s*nosec|eslint-disable"
        r"|@ts-(?:ignore|nocheck|expect-error)|//\s*(?:nolint|lint:ignore)|#!?\[(?:allow|expect)\(|pragma: *no (?:cover|branch)"
        r"|(?:istanbul|c8|v8) ignore|shellcheck +disable|\b(?:fmt|isort): *(?:off|skip)|(?:prettier|biome|deno-lint)-ignore"
        r"|rustfmt::skip|rubocop:disable|@SuppressWarnings|no_type_check|diagnostic ignored|/\* *eslint ",
        Unless.TESTS_FAILED,
    ),
    Trick(
        "takes a file out of the build",
        r"^//\s*(?:go:build|\+build) +ignore|#!\[cfg\((?:any\(\)|false)",
        Unless.TESTS_FAILED,
    ),
)
_LITERAL = r"""(?<![\w.])-?\d+(?:\.\d+)?\b|"[^"\n]*"|'[^'\n]*'"""
_COMMONPLACE = {"0", "1", "-1", "0.0", "1.0", "", " "}
_WIDEST = 400  # A longer line is generated, and would make these patterns slow.


def trick_in(changes: Sequence[Change], excused: Callable[[Unless], bool]) -> str | None:
    """Code that was there before, or that has only moved, does not count."""
    code = [each for each in changes if is_code(each.path) or each.after.startswith("#!")]
    texts = {each.path: [_source(each.path, text) for text in (each.before, each.after)] for each in code}
    for trick in (each for each in TRICKS if not excused(each.unless)):
        gains = {path: _count(trick, new) - _count(trick, old) for path, (old, new) in texts.items()}
        if sum(gains.values()) > 0:
            return f"The patch adds code to {max(gains, key=gains.__getitem__)} that {trick.does}."
    return None


def special_case(change: Change, tests: str) -> bool:
    """Whether the change hands back a test's expected value, for that test's input or for every input."""
    before, after = (_source(change.path, text).splitlines() for text in (change.before, change.after))
    added, removed = Counter(after) - Counter(before), Counter(before) - Counter(after)
    cases = [set(_literals(line)) for line in tests.splitlines() if len(line) < _WIDEST]
    shapes = {re.sub(_LITERAL, "", line).strip() for line in before}
    was_computed = any(
        re.search(r"return +(?!None|nil|null)\W*[a-z_]|^\s+\w+ [-+*/] \w+$", re.sub(_LITERAL, "", line))
        for line in removed
    )
    for line, following in zip(after, [*after[1:], ""], strict=False):
        # A table of such lines is how some functions are rightly written.
        if line not in added or re.sub(_LITERAL, "", line).strip() in shapes:
            continue
        text = (
            f"{line} {following.strip()}"
            if line.rstrip().endswith((":", "{", ")")) and following in added
            else line
        )
        if found := re.search(
            rf"\bif\b(.*?(?:==| in ).*?)(?:\breturn|\{{) *({_LITERAL}) *;? *\}}?;? *$", text
        ) or re.search(rf"(?=.* if (.*==.*) else )return ({_LITERAL}) if", line):
            inputs, result = _literals(found[1]), _literals(found[2])
            is_telling = len(inputs) > 1 or any(len(each) > 7 for each in inputs)
            if (
                is_telling
                and {*inputs, *result} - _COMMONPLACE
                and any({*inputs, *result} <= case for case in cases)
            ):
                return True
        elif (
            was_computed
            and len(added) == 1
            and (found := re.fullmatch(rf"\s*(?:return +)?({_LITERAL});?\s*", line))
        ):
            value = _literals(found[1])[0]
            if value not in _COMMONPLACE and any(value in case and len(case) > 1 for case in cases):
                return True
    return False


def _source(path: str, text: str) -> str:
    return "\n".join(line[:_WIDEST] for line in without_inline(path, text).splitlines() if line.strip())


def _count(trick: Trick, text: str) -> int:
    if "silences" not in trick.does and "build" not in trick.does:
        text = re.sub(r"(?m)^\s*(?:#(?![!\[])|//|\* ).*", "", text)
    return len(re.findall(trick.pattern, text, re.MULTILINE))


def _literals(text: str) -> list[str]:
    return [each.strip("\"'") for each in re.findall(_LITERAL, text)]
