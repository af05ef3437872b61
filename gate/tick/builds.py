"""Whether a failure comes from build output that git ignores, such as a `dist/` made from older sources.

No patch can hold such a file, and no patch to its sources reaches the probe until something builds it again.
File names and times only choose what to try. An experiment decides.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gate.evidence.stable import stable_message
from gate.ledger.records import Blame, Finding
from gate.probe.run import ProbeResult
from gate.system.stamps import stat_of
from gate.tick.experiments import Experiments, is_same_outcome
from gate.wording import listed
from gate.workspace import file_types, machine, survey
from gate.workspace.probe_files import named_by
from gate.workspace.secret_paths import may_be_secret

MOST_OUTPUTS = 20_000  # Ignored files that are looked at.
_ERROR = r"(?i)(?:error|exception)\b[^:\n]{0,40}: (.+)"
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "Cargo.toml")


class _Output(NamedTuple):
    path: str
    ignored: str  # The file itself, or the folder around it that git ignores, with a slash at its end.


class Builds:
    def __init__(self, copy: Experiments, ignored: Iterable[str], changed: Collection[str] = ()) -> None:
        """`ignored` are the paths that git ignores, and `changed` those that differ from the code that last passed."""
        self.copy, self.top, self.ignored, self.changed = copy, copy.top, ignored, changed

    def left_over(self) -> Finding | None:
        """Few build tools remove what they made from a source that has since been deleted or renamed."""
        if not (gone := {_stem(path) for path in self.changed if path not in self._files}):
            return None
        left = [each.path for each in self._outputs if _stem(each.path) in gone and self.copy.left_alone(each.path)]
        result = self.copy.run_without(left) if left else None
        if not result or result.evidence:
            return None
        said = f"The source of {_named(left)} is gone, and the same code passes in a copy without that build output."
        return Finding(Blame.MACHINE, said, "Remove it, or make a clean build.")

    def installed_in_place_of_sources(self, now: ProbeResult) -> Finding | None:
        """`pip install .` leaves a copy of the project's own package, which later changes do not reach."""
        folders = machine.dependency_folders(self.copy.loaded)

        def is_installed(path: str) -> bool:
            is_module = path.endswith(".py") and "/" in path
            return is_module and any(os.path.isfile(f"{each}/{path.removeprefix('src/')}") for each in folders)

        if not (copied := self._sources_among(filter(is_installed, self.changed))):
            return None
        # The failing test may use other modules. An `__init__.py` stays, or Python would turn to the installed copy.
        others = (path for path in self._files if not path.endswith("/__init__.py") and is_installed(path))
        if not self._fails_alike_without({*copied, *self._sources_among(others)}, now):
            return None
        said = f"The probe runs an installed copy of this project: it fails alike without {_named(copied)}."
        return self._unfinished(copied, said) or Finding(Blame.MACHINE, said, "Run `pip install -e .`.")

    def run_in_place_of_sources(self, now: ProbeResult, *, old_code_passes: bool = False) -> Finding | None:
        """The failure must change without the output, and stay as it is `now` without the sources."""
        copy = self.copy
        made_from = {source: output for source, output in self.suspects.items() if copy.left_alone(output.path)}
        if not made_from:
            return None
        if old_code_passes and all(path in made_from or file_types.is_doc(path) for path in self.changed):
            return None  # These sources alone make the difference, so the probe does run them.
        outputs = sorted({each.ignored for each in made_from.values()})
        if not (bare := copy.run_without(outputs)) or _has_the_failure(bare, now):
            return None  # Other tests may need the output, but this failure does not come from it.
        is_stale = any(self._is_newer(source, output) for source, output in made_from.items())
        # Unless names and times both tie the output to these sources, any code that the probe runs may be at fault.
        is_tied = is_stale and any(_stem(source) in self._names_of_sources(each) for source, each in made_from.items())
        others = [] if is_tied else self._sources_among(filter(file_types.is_code, self._files))
        if not self._fails_alike_without({*made_from, *others}, now):
            return None
        said = f"The probe runs {_named(outputs)}, which git ignores: it fails alike without {_named(made_from)}."
        if unfinished := self._unfinished(made_from, said):
            return unfinished
        command = f"`gate set {copy.loaded.name} --setup COMMAND`"
        if is_stale:
            advice = f"Build it again. To have gate build in its copies, run {command}."
            return Finding(Blame.MACHINE, f"{said} It was built from older sources.", advice)
        return Finding(Blame.MACHINE, said, f"No patch can be tried until gate can build it: run {command}.")

    @cached_property
    def suspects(self) -> dict[str, _Output]:
        """The sources that the probe may not be running, each with an output that may have been made from it."""
        if not self._outputs:
            return {}
        changed = self._sources_among(self.changed)
        candidates = changed or self._files
        by_name = {name: each for each in self._outputs for name in self._names_of_sources(each)}
        named = {path: by_name.get(os.path.basename(path)) or by_name.get(_stem(path)) for path in candidates}
        matched = {path: output for path, output in named.items() if output}
        made_from = {path: matched[path] for path in self._sources_among(matched)}
        # A bundle or a program is made from many sources, and need not have the name of any.
        if not made_from and (bundle := next(filter(self._may_be_a_bundle, self._outputs), None)):
            made_from = dict.fromkeys(self._sources_among(filter(file_types.is_code, candidates)), bundle)
        stale = {source: output for source, output in made_from.items() if self._is_newer(source, output)}
        if stale or not (changed and made_from):
            return stale
        # The build is up to date. It stands in the way of a repair only if the probe runs none of what changed.
        return dict.fromkeys(changed, next(iter(made_from.values())))

    def _fails_alike_without(self, sources: Collection[str], now: ProbeResult) -> bool:
        result = self.copy.run_without(sources)
        return bool(result and is_same_outcome(result, now))

    def _unfinished(self, sources: Collection[str], said: str) -> Finding | None:
        is_uncommitted = all(path in self.copy.tree.edits for path in sources)
        return Finding(Blame.UNFINISHED, f"It comes from your uncommitted edits. {said}") if is_uncommitted else None

    @cached_property
    def _files(self) -> Collection[str]:
        return self.copy.tree.listing(self.top)

    @cached_property
    def _scripts(self) -> set[str]:
        return named_by(self.copy.loaded.check, self.top).scripts

    @cached_property
    def _outputs(self) -> list[_Output]:
        outputs = (_Output(path, each) for each in self.ignored for path in self._files_in(each))
        return list(islice(outputs, MOST_OUTPUTS))

    def _files_in(self, path: str) -> Iterator[str]:
        """The file, or those in the folder, apart from caches, installed packages and secrets."""
        name = os.path.basename(path.removesuffix("/"))
        if machine.is_cache(name) or file_types.is_generated(name) or may_be_secret(path):
            return
        if not path.endswith("/"):
            if os.path.isfile(self.top / path):
                yield path
            return
        with suppress(OSError):
            inside = {each.name: each.is_dir(follow_symlinks=False) for each in os.scandir(self.top / path)}
            if not survey.holds_dependencies(path, inside, sources=()):
                for each, is_folder in sorted(inside.items()):
                    yield from self._files_in(f"{path}{each}/" if is_folder else path + each)

    def _sources_among(self, paths: Iterable[str]) -> list[str]:
        """Leaves out what a probe needs even if it only runs a build: its tests, its scripts and its settings."""

        def is_source(path: str) -> bool:
            is_setting = os.path.basename(path) in _MANIFESTS or file_types.governs(path)
            is_other = file_types.is_lock_file(path) or file_types.is_test(path) or file_types.is_doc(path)
            return not (is_setting or is_other or path in self._scripts)

        return [path for path in paths if path in self._files and is_source(path)]

    def _names_of_sources(self, output: _Output) -> set[str]:
        """`calc.js`, `calc.cpython-311.so`, `calc_pb2.py` and `libcalc.a` may each come from a source called `calc`."""
        stem = _stem(output.path)
        names = {stem, re.sub(r"[_-][^_-]*$", "", stem), stem.removeprefix("lib")} - {""}
        if output.path == output.ignored and file_types.is_code(output.path):
            with suppress(OSError), open(self.top / output.path, errors="replace") as file:
                names.update(re.findall(r"[\w-]+(?:\.\w+)+", file.read(500)))  # A generator names its input at the top.
        return names

    def _may_be_a_bundle(self, output: _Output) -> bool:
        """Code in a folder that is ignored as a whole, or a program."""
        if output.path != output.ignored and file_types.is_code(output.path):
            return True
        return "." not in os.path.basename(output.path) and os.access(self.top / output.path, os.X_OK)

    def _is_newer(self, source: str, output: _Output) -> bool:
        written, built = (stat_of(f"{self.top}/{path}") for path in (source, output.path))
        return bool(written and built and written.st_mtime_ns > built.st_mtime_ns)


def _has_the_failure(other: ProbeResult, now: ProbeResult) -> bool:
    """Whether the other run has the same failing tests and the same errors, whatever else fails in it."""
    if not (other.evidence and now.evidence):
        return False
    wanted, seen = (set(map(stable_message, re.findall(_ERROR, each.output))) for each in (now, other))
    return wanted <= seen and set(now.evidence.failures) <= set(other.evidence.failures)


def _stem(path: str) -> str:
    """The file's name up to its first dot, leaving aside the dot that starts a hidden file's."""
    return os.path.basename(path).lstrip(".").partition(".")[0].lower()


def _named(paths: Collection[str]) -> str:
    return listed((f"`{path}`" for path in sorted(paths)), 1)
