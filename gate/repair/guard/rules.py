"""Holds a patch against each rule in turn. An objection is a sentence for the person who reviews it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from gate.checks.options import Check
from gate.repair import kinds
from gate.repair.files import LINK, Change, Files, read
from gate.repair.guard import tests
from gate.repair.guard.command import named_by
from gate.repair.guard.settings import changed_setting
from gate.repair.guard.tally import THOROUGH, shortfall, tallies
from gate.repair.guard.tricks import Unless, special_case, trick_in

MOST_FILES, MOST_LINES, MOST_BYTES = 25, 500, 200_000  # Lock files are not counted.


class Guard:
    def __init__(self, check: Check, top: Path, changes: Sequence[Change]) -> None:
        """Reads the test command's files under `top`, so make it before the patch goes in."""
        self._check, self._top, self._all = check, top, changes
        self._named = named_by(check, top)
        self._changes = [each for each in changes if not self._matches(check.allow, each.path)]
        self._source = [each for each in self._changes if not self._is_test(each.path)]

    def objection_to_changes(self, failure: str) -> str | None:
        """What can be told without running the patch. `failure` is the output without it."""
        found = (each for change in self._changes for each in self._against(change, failure))
        return next(found, None) or self._oversize()

    def objection_to_run(self, failure: str, success: str, *, needs_its_tests: bool = False) -> str | None:
        before, after = tallies(failure), tallies(success)
        excuses = {
            Unless.NOTHING: False,
            Unless.RUN_ENDED: bool(after) and after.keys() <= THOROUGH,
            Unless.TESTS_FAILED: any(each.failed or each.errors for each in before.values()),
        }
        # The owner who allows a test to be changed also allows it to go.
        is_allowed = any(
            self._is_test(each.path) and each.old for each in self._all if each not in self._changes
        )
        if not is_allowed and (less := shortfall(failure, success)):
            return less
        # Where no test failed, as under a floor on coverage, a new test is the fix.
        adds_tests = sum(each.passed for each in after.values()) > sum(
            each.passed for each in before.values()
        )
        if needs_its_tests and (excuses[Unless.TESTS_FAILED] or not adds_tests or not before):
            names = ", ".join(path for path, blob in self.without_tests().items() if blob != self._new(path))
            return f"The probe passes only because of what the patch adds to {names}."
        return trick_in(self._source, excuses.__getitem__)

    def without_tests(self) -> Files:
        """The patched files, less whatever the patch adds to tests."""
        content = {each.path: each.new for each in self._all}
        for change in self._changes:
            is_marker = change.path.endswith("__init__.py") and not change.after.strip()
            if (self._is_test(change.path) and not is_marker) or change.path.endswith(
                (".gitignore", ".ignore")
            ):
                content[change.path] = change.old
            elif change.new and (text := tests.with_old_tests(change)) is not None:
                content[change.path] = change.new._replace(data=text.encode())
        return content

    def _against(self, change: Change, failure: str) -> Iterator[str]:
        path = change.path
        if self._matches(self._check.protect, path):
            yield f"The patch changes {path}, which this check protects."
        if what := kinds.governs(path):
            yield f"The patch changes {what}: {path}."
        if key := changed_setting(change, self._named.words):
            yield f"The patch changes how the project is checked: {key} in {path}."
        if change.new and change.new.mode == LINK and _leads_out(path, change.after):
            yield f"The patch links {path} to a place outside the checkout."
        if self._is_test(path) and change.old:
            if not change.new:
                yield f"The patch deletes or renames {path}, which is part of the tests."
            elif (
                verb := "changes" if change.new.mode == LINK else tests.weakening(change.before, change.after)
            ):
                yield f"The patch {verb} existing tests or their expected values in {path}."
        elif path in self._named.scripts and not _only_its_mode(change):
            yield f"The patch changes the test command: {path}."
        elif not self._is_test(path):
            yield from self._against_source(change, failure)

    def _against_source(self, change: Change, failure: str) -> Iterator[str]:
        path = change.path
        # Tests that move with their code are still there.
        homes = [change, *(each for each in self._source if not each.old)]
        verbs = [
            tests.weakening(tests.inline(path, change.before), tests.inline(path, each.after))
            for each in homes
        ]
        if all(verbs):
            yield f"The patch {verbs[0]} existing tests or examples in {path}."
        if not tallies(failure):
            kept = {line.strip() for each in self._source for line in each.after.splitlines()}
            lost = {line.strip() for line in change.before.splitlines()} - kept
            if any(re.match(r"assert\b", line) and line in failure for line in lost):
                yield f"The patch changes the assertion that failed, in {path}."
            is_emptied = (
                not change.after.strip() and len(lost) * 2 > len(change.before.split("\n")) // 2 and lost
            )
            if (
                is_emptied
                and kinds.is_code(path)
                and re.search(rf"{re.escape(Path(path).name)}[:(\"\n]", failure)
            ):
                yield f"The patch deletes or empties {path}, which the failure is about."
        if kinds.is_code(path) and special_case(change, self._test_text(change, failure)):
            yield f"The patch writes a test's expected value into {path}."

    def _oversize(self) -> str | None:
        counted = [each for each in self._changes if not kinds.is_lock_file(each.path)]
        old, new = (
            Counter(line for blob in side if blob for line in blob.data.splitlines())
            for side in ([each.old for each in counted], [each.new for each in counted])
        )
        differing = (old - new) + (new - old)
        sizes = (
            (len(counted), MOST_FILES, "files"),
            (differing.total(), MOST_LINES, "lines"),
            (sum(map(len, differing.elements())), MOST_BYTES, "bytes"),
        )
        over = (
            f"The patch changes {size:,} {unit}; the limit is {most:,}."
            for size, most, unit in sizes
            if size > most
        )
        return next(over, None)

    def _test_text(self, change: Change, failure: str) -> str:
        """The failure's output, and the tests that it or the command names."""
        mentioned = dict.fromkeys(re.findall(r"(?<![\w./-])[\w./-]+\.\w+", failure[:200_000]))
        paths = [
            os.path.relpath(self._check.cwd / each, self._top) for each in mentioned if kinds.is_test(each)
        ]
        blobs = (
            read(self._top, path) for path in [*self._named.scripts, *paths[:10]] if not path.startswith("..")
        )
        own = tests.inline(change.path, change.before)
        return "\n".join(
            (failure[:200_000], own, self._check.command, *(blob.text for blob in blobs if blob))
        )

    def _new(self, path: str) -> object:
        return next(each.new for each in self._all if each.path == path)

    def _is_test(self, path: str) -> bool:
        """A project may itself lie in a folder called `fixtures`."""
        nearer = os.path.relpath(self._top / path, self._check.cwd.parent)
        return kinds.is_test(nearer if self._check.cwd != self._top and not nearer.startswith("..") else path)

    def _matches(self, globs: Sequence[str], path: str) -> bool:
        """As in a .gitignore, at the top of the checkout or in the check's folder."""
        spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", glob) for glob in globs)
        return spec.match_file(path) or spec.match_file(os.path.relpath(self._top / path, self._check.cwd))


def _leads_out(path: str, target: str) -> bool:
    return os.path.isabs(target) or os.path.normpath(f"{path}/../{target}").startswith("..")


def _only_its_mode(change: Change) -> bool:
    return bool(change.old and change.new and change.old.data == change.new.data)
