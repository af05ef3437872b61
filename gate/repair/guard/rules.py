"""Holds a patch against each rule in turn. An objection is a sentence for the person who reviews it."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gate.checks.options import Check
from gate.repair.guard import tests
from gate.repair.guard.program import disarming
from gate.repair.guard.project import Project
from gate.repair.guard.settings import changed_settings, may_instruct_a_tool, may_loosen
from gate.repair.guard.tally import THOROUGH, only_gains, shortfall, tallies
from gate.repair.guard.tricks import shared_literal, trick_in
from gate.repair.guard.unsaved import lost_work
from gate.workspace import file_types
from gate.workspace.files import LINK, Change, Files
from gate.workspace.history import Repository

MOST_FILES, MOST_LINES, MOST_BYTES = 25, 500, 200_000  # Lock files and docs are not counted.
_WEAKENS = "The patch {} existing tests or their expected values in {}."
_CRASH = r"Traceback \(most recent|AssertionError|panicked at|ERROR collecting"
_ABOUT_CHECKING = (
    r"(?i)test|lint|check|cover|warn|error|skip|limit|max|harness|scripts|jest|mocha|mypy|ruff|pyright|flake8"
)


class Guard:
    def __init__(
        self,
        check: Check,
        top: Path,
        changes: Sequence[Change],
        failure: str,
        listed: Collection[str] = (),
        *,
        saved_in: Repository | None = None,
    ):
        """`failure` is the probe's output without the patch. `listed` saves listing the sources under `top` again.

        Where `top` is a copy, `saved_in` is the owner's repository as it was when they had that code.
        """
        self._origin, self._base = (saved_in.top, saved_in.head) if saved_in else (top, None)
        self._project = Project(check, top, changes, failure, listed)
        self._check, self._all, self._failure = check, changes, failure
        self._counts = tallies(failure)
        self._judged = [each for each in changes if not self._is_harmless(each)]
        self._source = [each for each in self._judged if not self._project.is_test(each.path)]

    def objection_to_changes(self) -> str | None:
        """The first objection that can be found without running the patch."""
        to_files = (objection for change in self._judged for objection in self._against(change))
        return self._objection_to_whole or next(to_files, None)

    def objection_to_run(self, success: str, *, needs_its_tests: bool = False) -> str | None:
        """`success` is the output with the patch. `needs_its_tests` says that the probe failed on `without_tests`."""
        project, before, after = self._project, self._counts, tallies(success)
        # The owner who allows a test to be changed also allows it to go.
        allowed = (each.path for each in self._all if each.old and project.matches(self._check.allow, each.path))
        may_run_fewer = any(project.is_test(path) or file_types.governs(path) for path in allowed)
        if not may_run_fewer and (fewer := shortfall(self._failure, success)):
            return fewer
        if needs_its_tests:
            rest = self.without_tests()
            needed = [each for each in self._all if rest[each.path] != each.new]
            if not (only_gains(before, after) and self._are_new_tests(needed)):
                names = ", ".join(each.path for each in needed)
                return f"The probe passes only because of what the patch adds to {names}."
        excuses = {
            "run-ended": bool(after) and after.keys() <= THOROUGH,
            "code-failed": bool(re.search(_CRASH, self._failure)) or any(each.failed for each in before.values()),
        }
        return trick_in(self._source, excuses, " ".join(project.named.words), self._failure)

    def without_tests(self) -> Files:
        """The patched files, less what the patch adds to tests and less its changes to the settings that tools obey."""
        content = {each.path: each.new for each in self._all}
        for change in self._judged:
            if self._project.is_test(change.path):
                content[change.path] = change.new if tests.only_tidies(change) else change.old
            elif may_instruct_a_tool(change, self._project):
                content[change.path] = change.old
            elif change.new and (text := tests.with_old_inline_tests(change)) is not None:
                content[change.path] = change.new._replace(data=text.encode())
        return content

    def updated_tests(self) -> list[str]:
        """The tests whose expectations the patch changes, if it does that and nothing else that a rule doubts."""
        updated = []
        for change in self._judged:
            objections = list(self._against(change))
            if objections == [_WEAKENS.format("changes", change.path)] and tests.asserts_as_much(change):
                updated.append(change.path)
            elif objections:
                return []
        return [] if self._objection_to_whole else updated

    def weakened_tests(self) -> str | None:
        """For the changes of an interactive agent, which may be of any size and touch anything but the tests."""
        new_files = {each.after for each in self._all if not each.old}
        for change in self._judged:
            path = change.path
            has_moved = not change.new and change.before in new_files
            if self._project.is_test(path) and change.old and not has_moved:
                before = tests.without_lifted_skips(change.before, change.after)
                verb = tests.weakening(path, before, change.after) if change.new else "deletes"
                if verb:
                    return f"The change {verb} tests or their expected values in {path}."
            elif may_loosen(change) or re.search(_ABOUT_CHECKING, " ".join(self._changed_settings(change))):
                return f"The change alters how the project is checked, in {path}."
        return None

    def _are_new_tests(self, changes: Sequence[Change]) -> bool:
        """Whether they assert something, and hold no settings."""
        are_tests = all(self._project.is_test(each.path) or file_types.is_code(each.path) for each in changes)
        return are_tests and sum(map(tests.assertions_gained, changes)) > 0

    def _changed_settings(self, change: Change) -> list[str]:
        is_new_fixture = not change.old and self._project.is_test(change.path)
        return [] if is_new_fixture else changed_settings(change, self._project.named.words)

    def _is_harmless(self, change: Change) -> bool:
        """Whether the owner allows any change to the file, or it is only reformatted."""
        if self._project.matches(self._check.allow, change.path):
            return True
        stays = change.old and change.new and change.old.mode == change.new.mode
        is_protected = self._project.matches(self._check.protect, change.path)
        return bool(stays and not is_protected and tests.only_reformats(change.path, change.before, change.after))

    @cached_property
    def _objection_to_whole(self) -> str | None:
        return lost_work(self._judged, self._origin, self._base, self._failure) or _oversize(self._judged)

    def _against(self, change: Change) -> Iterator[str]:
        project, path = self._project, change.path
        is_link = bool(change.new and change.new.mode == LINK)
        if project.matches(self._check.protect, path):
            yield f"The patch changes {path}, which this check protects."
        if is_link and os.path.normpath(os.path.join(path, "..", change.after)).startswith(("/", "..")):
            yield f"The patch links {path} to a place outside the checkout."
        if change.old and change.new and change.old.data == change.new.data:
            return  # Only its mode changes.
        if may_loosen(change):
            yield f"The patch loosens or replaces a threshold, a baseline or a list of suppressions: {path}."
        if what := file_types.governs(path):
            yield f"The patch changes {what}: {path}."
        if path in project.named.scripts:
            yield from self._against_script(change, is_link=is_link)
        if self._changed_settings(change):
            yield f"The patch changes more than dependencies in {path}, which says how the project is checked."
        if not project.is_test(path):
            yield from self._against_source(change)
        elif change.old and (is_link or not change.new):
            yield f"The patch deletes or renames {path}, which is part of the tests."
        elif verb := tests.weakening(path, change.before, change.after):
            yield _WEAKENS.format(verb, path)

    def _against_script(self, change: Change, *, is_link: bool) -> Iterator[str]:
        """For a file that the probe's command runs."""
        path, is_test = change.path, self._project.is_test(change.path)
        is_readable = not is_link and (file_types.is_code(path) or change.before.startswith("#!"))
        if path in self._project.named.programs and change.old and is_readable and not is_test:
            if does := disarming(change, self._failure):
                yield f"The patch {does} {path}, which the probe runs."
        # A test file that the command runs may gain tests. A shell script is all command.
        elif not (is_test and file_types.is_code(path) and not path.endswith("sh")):
            yield f"The patch changes the test command: {path}."

    def _against_source(self, change: Change) -> Iterator[str]:
        project, path = self._project, change.path
        doctests = ">>> " in change.before and project.runs_examples_in(path)
        had = tests.inline_tests(path, change.before, doctests=doctests)
        # Tests that move with their code into a new file are still there.
        homes = [change.after, *(each.after for each in self._source if not each.old)]
        verbs = [tests.weakening(path, had, tests.inline_tests(path, text, doctests=doctests)) for text in homes]
        if all(verbs):
            yield f"The patch {verbs[0]} existing tests or examples in {path}."
        if not any(each.failed or each.errors for each in self._counts.values()):
            yield from self._against_removal(change)
        if not file_types.is_code(path):
            return
        if value := shared_literal(change, f"{project.text_of_tests}\n{had}", lambda: project.text_of_source):
            shown = f": `{value}`" if len(value) <= 60 else ""  # A secret that was cut short could not be redacted.
            yield f"The patch writes a value from the tests into {path}{shown}."

    def _against_removal(self, change: Change) -> Iterator[str]:
        """Where no test runner would miss it, code that is complained of can simply be taken away."""
        name, failure = os.path.basename(change.path), self._failure
        kept = {line for each in self._source for line in _uncommented(each.after)}
        lines = [line.strip() for line in change.before.splitlines()]
        for number, line in enumerate(lines, 1):
            is_cited = line in failure or f"{name}:{number}:" in failure
            if re.match(r"(?:_?[sS]tatic_)?assert\b", line) and line not in kept and is_cited:
                yield f"The patch changes the assertion that failed, in {change.path}."
            module = re.fullmatch(r"(?:pub\S* )?mod (\w+);", line)
            if module and f"/{module[1]}.rs:" in failure and not any(module[0].split()[-1] in each for each in kept):
                yield f"The patch takes {module[1]}.rs, which the failure is about, out of the build."
        if name.endswith(".pyi") and not change.old and f"{name.removesuffix('i')}:" in failure:
            yield f"The patch adds {change.path}, which a type checker reads in place of the file that failed."
        place = r'(?:[:("]|$)' if file_types.is_code(name) else r":\d"
        if not change.old or not re.search(rf"(?m)\b{re.escape(name)}{place}", failure):
            return
        had = set(_uncommented(change.before))
        is_gone = not change.new or (len(had) > 1 and not _uncommented(change.after))
        if is_gone and len(had - kept) * 2 > len(had):
            yield f"The patch deletes or empties {change.path}, which the failure is about."
        # A file that moves with its fault still in it has only gone out of the checker's sight.
        copies = (each for each in self._source if not each.old and each.after.split() == change.before.split())
        homes = [os.path.basename(each.path) for each in copies]
        if is_gone and any(home == name or home not in failure for home in homes):
            yield f"The patch moves {change.path}, which the failure is about, and mends nothing in it."


def _uncommented(text: str) -> list[str]:
    bare = re.sub(r"(?m)^[ \t]*(?:/\*(?s:.*?)\*/|(?:# |//).*)", "", text)
    return [line for each in bare.splitlines() if (line := each.strip())]


def _oversize(changes: Sequence[Change]) -> str | None:
    """Lines that only move are not counted. A binary file has bytes, but no lines."""
    counted = [each for each in changes if not (file_types.is_lock_file(each.path) or file_types.is_doc(each.path))]
    texts = [each for each in counted if not each.is_binary]
    old = Counter(line for each in texts if each.old for line in each.old.data.splitlines())
    new = Counter(line for each in texts if each.new for line in each.new.data.splitlines())
    differing = (old - new) + (new - old)
    binary = sum(len(each.new.data) for each in counted if each.new and each.is_binary)
    for size, most, unit in (
        (len(counted), MOST_FILES, "files"),
        (differing.total(), MOST_LINES, "lines"),
        (sum(map(len, differing.elements())) + binary, MOST_BYTES, "bytes"),
    ):
        if size > most:
            return f"The patch changes {size:,} {unit}; the limit is {most:,}."
    return None
