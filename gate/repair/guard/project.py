"""What the guard knows of the project as it was before the patch. Above all, which of its files are tests."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from gate.checks.options import Check
from gate.repair.guard.tests import source_lines
from gate.workspace import file_types, sources
from gate.workspace.files import Change, read
from gate.workspace.probe_files import named_by

MOST_READ, LARGEST_READ = 2000, 500_000  # Files that are searched for a value, and the bytes of each.
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")


class Project:
    def __init__(self, check: Check, top: Path, changes: Sequence[Change], failure: str, listed: Collection[str]):
        self.check = replace(check, cwd=check.cwd.resolve())
        self.top = top
        self.named = named_by(self.check, top)
        self._before = {each.path: each.before for each in changes}
        self._clues = f"{failure}\n{check.command}"
        self._code = sorted(filter(file_types.is_code, listed or sources.listed(top)))
        self._judges = self.named.scripts - self.named.programs  # Scripts of the probe that test other code.
        # The folders above the check's own say nothing of its files: a project may lie in one called `fixtures`.
        above = self.check.cwd.parent
        self._above = f"{above.relative_to(top)}/" if top in above.parents else ""

    def is_test(self, path: str) -> bool:
        inside = path.removeprefix(self._above)
        if file_types.is_test(inside):  # A baseline of findings has a rule of its own, unless it is an image.
            return not file_types.lists_what_is_tolerated(path) or "\0" in self._read(path)
        if path.endswith(".go") and re.search(r"\btesting\.TB?\b", self._before.get(path, "")):
            return True  # A helper that is handed the test can pass it.
        folder = file_types.ambiguous_folder(inside)
        return bool(folder) and f"{path.removesuffix(inside)}{folder}" not in self._source_folders

    @cached_property
    def _source_folders(self) -> set[str | None]:
        """Of the folders with a name such as `spec`, those that hold code and no file that is named like a test."""
        code = [path for path in self._code if file_types.ambiguous_folder(path)]
        tests = [path for path in code if file_types.is_test(os.path.basename(path))]
        return set(map(file_types.ambiguous_folder, code)) - set(map(file_types.ambiguous_folder, tests))

    def matches(self, globs: Sequence[str], path: str) -> bool:
        """As in a .gitignore, at the top of the checkout or in the check's folder."""
        spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", glob) for glob in globs)
        return spec.match_file(path) or spec.match_file(os.path.relpath(self.top / path, self.check.cwd))

    @cached_property
    def text_of_tests(self) -> str:
        """The failure, and the test files that it or the command names. Where they name none, any may be meant."""
        words = set(re.findall(r"[\w.-]+", self._clues))
        tests = [path for path in self._code if self.is_test(path)]
        named = [path for path in tests if os.path.basename(path) in words] or tests
        return "\n".join((self._clues, *map(self._read, [*named[:MOST_READ], *self._judges])))

    @cached_property
    def text_of_source(self) -> str:
        paths = [path for path in self._code if path not in self._judges and not self.is_test(path)]
        return "\n".join(line for path in paths[:MOST_READ] for line in source_lines(path, self._read(path)))

    def runs_examples_in(self, path: str) -> bool:
        """Whether the probe checks the `>>>` examples of this file. Prose is run only where it is asked for."""
        folders = {"", os.path.relpath(self.check.cwd, self.top)}
        settings = (self._read(os.path.normpath(Path(each, name))) for each in folders for name in _PYTEST_SETTINGS)
        asked = "\n".join((*self.named.words, *settings, self.text_of_tests))
        file = PurePath(path)
        if file_types.is_code(path) or file.name in self._clues:
            return "doctest" in asked.lower()
        by_glob = rf"doctest[-_]glob\W+\S*{re.escape(file.suffix)}"
        by_name = rf"(?:doctest|testfile).*{re.escape(file.name)}"
        return bool(re.search(rf"(?i){by_glob}|{by_name}|sphinx.*doctest", asked))

    def _read(self, path: str) -> str:
        if path in self._before:
            return self._before[path]
        with suppress(OSError):
            if not path.startswith("..") and (self.top / path).lstat().st_size <= LARGEST_READ:
                return blob.text if (blob := read(self.top, path)) else ""
        return ""
