"""Probes that fail for as long as something is uncommitted, which no patch can put right."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from gate.evidence.record import Evidence, Kind
from gate.system.git import ask_names
from gate.workspace import changes
from gate.workspace.loaded import LoadedCheck
from gate.workspace.probe_files import named_by

# The words of a probe that asks git what has changed, and how git then names a file.
_DIFFS = ({"git", "--exit-code"}, {"git", "diff", "--quiet"}, {"git", "diff-index"})
_LISTS = ({"git", "status"}, {"git", "ls-files", "--others"})
_REPORTED = r"(?m)^(?:diff --git a/.+ b/| ?[MD] +|\?\? |\s+modified: +)(.+)"


def uncommitted_output(loaded: LoadedCheck, failure: Evidence, since: float) -> list[str]:
    """The files that a probe such as `make docs && git diff --exit-code` complains of. No patch can commit them.

    What has been written `since` the check began to fail may be the probe's own.
    """
    top = loaded.checkout.root
    diffs, lists = _asks_git(loaded, _DIFFS), _asks_git(loaded, _LISTS)
    reported = set(re.findall(_REPORTED, failure.excerpt))
    if not (diffs or lists or reported) or not loaded.checkout.head():
        return []
    differing = ask_names(top, "diff-files", "-z", "--name-only") if diffs else []
    written = [path for path, then in changes.edits(loaded.checkout).items() if then >= since]
    suspects = sorted({*differing, *written})
    if named := [path for path in suspects if any(map(PurePath(path).is_relative_to, reported))]:
        return named
    if failure.kind is not Kind.UNKNOWN:  # The output shows a failure of another kind.
        return []
    return suspects if lists else differing


def wants_a_commit(loaded: LoadedCheck, failure: Evidence) -> bool:
    """Whether a failure in a patched copy may say no more than that the patch is uncommitted."""
    if failure.kind is Kind.UNKNOWN:
        return _asks_git(loaded, (*_DIFFS, *_LISTS)) or bool(re.search(_REPORTED, failure.excerpt))
    text = failure.excerpt
    return text.lstrip().startswith("diff --git ") or (_asks_git(loaded, _DIFFS) and "\n@@ -" in text)


def _asks_git(loaded: LoadedCheck, ways: Iterable[set[str]]) -> bool:
    """Whether the probe's commands, with those of the scripts that it runs, hold every word of one of `ways`."""
    words = set(re.findall(r"[\w-]+", " ".join(named_by(loaded.check, loaded.checkout.root).words)))
    return any(words >= each for each in ways)
