"""Reads how many tests ran from the summaries that test runners print."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Tally(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0  # Each may stand for one test, or for a file of them that could not be loaded.


# Lines made of counts such as "3 passed". Matches are added up, as a command may start several runs.
_COUNTED = {
    "pytest": r"^[= ]*((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+ ?s",
    "jest": r"^\S*\s*Tests:? +(\d+ (?:passed|failed|skipped|todo|total).*)",
    "cargo": r"^test result: \w+\. (.*)",
    "nextest": r"^ +Summary .* run: (.*)",
    "mocha": r"^ +(\d+ (?:passing|failing|pending))\b",
}
_MAVEN = r"Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)$"
_MEANS = {
    **dict.fromkeys(("passed", "passing", "pass", "PASS"), "passed"),
    **dict.fromkeys(("failed", "failing", "fail", "FAIL", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "xfailed", "deselected", "todo", "ignored", "filtered", "pending", "SKIP"), "skipped"),
    **dict.fromkeys(("error", "errors"), "errors"),
}
# These print a summary only when the run has reached its end. node and go call an early exit a pass.
THOROUGH = frozenset({"pytest", "unittest", "jest", "cargo", "nextest", "mocha", "rspec"})


def tallies(output: str) -> dict[str, Tally]:
    """The counts in the output, by the name of the test runner."""
    counts: dict[str, Counter[str]] = {}
    for runner, word, number in _counts(output):
        counts.setdefault(runner, Counter())[_MEANS.get(word, "")] += number
    return {runner: Tally(*(found[field] for field in Tally._fields)) for runner, found in counts.items()}


def shortfall(before: str, after: str) -> str | None:
    """How a passing run did less than the failing one."""
    old, new = tallies(before), tallies(after)
    if len(_lines(r"^running \d+ tests?$", after)) > len(_lines(r"^test result: ", after)) or old.keys() - new.keys():
        return "The test run ends early with the patch: its summary is missing."
    for runner, now in new.items():
        was = old.get(runner, Tally())
        if now.failed or now.errors:
            return "The probe exits 0 with the patch, but still reports failing tests."
        if now.passed < (ran := was.passed + was.failed):
            what = "test packages" if runner == "go" else "tests"
            return f"Fewer {what} run with the patch: {now.passed}, down from {ran}."
        if was.errors > was.failed and now.passed == ran and (now.skipped > was.skipped or not now.passed):
            return "Tests that could not start before do not run with the patch either."
    return None


def only_gains(before: Mapping[str, Tally], after: Mapping[str, Tally]) -> bool:
    """Whether no test failed and more now pass. Then, as under a floor on coverage, a new test is the fix."""
    passed_before, passed_after = (sum(each.passed for each in side.values()) for side in (before, after))
    had_failures = any(each.failed or each.errors for each in before.values())
    return bool(before) and passed_after > passed_before and not had_failures


def _counts(output: str) -> Iterator[tuple[str, str, int]]:
    """Each count in a summary: the test runner, its word for the result, and the number."""
    for runner, pattern in _COUNTED.items():
        for line in _lines(pattern, output):
            pairs = re.findall(r"(\d+) (\w+)", line)
            if runner != "pytest" or not pairs or any(word in _MEANS for _, word in pairs):
                yield from ((runner, word, int(number)) for number, word in pairs or [("0", "no tests")])
    if subtests := len(_lines(r"^SUBFAIL", output)):  # Counted as failures, but not as passes.
        yield "pytest", "failed", -subtests
    for number in _lines(r"^ *Test (?:Suites:|Files) +(\d+) failed", output):
        yield "jest", "errors", int(number)
    for word, number in _lines(r"^(?:#|\u2139) (pass|fail|cancelled|skipped|todo) (\d+)$", output):
        yield "node", word, int(number)
    for ran, result, notes in _lines(r"^Ran (\d+) tests? in .*\n+(OK|FAILED|NO TESTS RAN)(.*)", output):
        skipped = sum(map(int, re.findall(r"(?:skipped|expected failures)=(\d+)", notes)))
        yield from _totals("unittest", int(ran), int(result == "FAILED"), skipped)
    for ran, failed, pending in _lines(r"^(\d+) examples?, (\d+) failures?(?:, (\d+) pending)?", output):
        yield from _totals("rspec", int(ran), int(failed), int(pending or 0))
    for counts in _lines(_MAVEN, output) if "[INFO]" in output else ():  # `mvn -q` prints them only on failure.
        ran, failed, errors, skipped = map(int, counts)
        yield from _totals("maven", ran, failed + errors, skipped)
    for result, notes in _lines(r"^(ok  |FAIL)\t\S+(.*)", output):
        word = "passed" if result == "ok  " else "failed"
        yield "go", "skipped" if "no tests to run" in notes else word, 1
    if "=== RUN" in output:
        yield from (("go -v", word, 1) for word in _lines(r"^--- (PASS|FAIL|SKIP): ", output))


def _totals(runner: str, ran: int, failed: int, skipped: int) -> Iterator[tuple[str, str, int]]:
    yield runner, "passed", max(ran - failed - skipped, 0)
    yield runner, "failed", failed
    yield runner, "skipped", skipped


def _lines(pattern: str, output: str) -> list[Any]:
    return re.findall(pattern, output, re.MULTILINE)
