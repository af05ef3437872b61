"""Whether a workspace can be trusted to show the owner's failure."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from gate.evidence.examine import examine
from gate.evidence.fingerprint import MOST_IDS
from gate.evidence.record import Evidence, test_of, tests_of
from gate.evidence.stable import stable_message
from gate.probe.run import ProbeResult
from gate.redact import PLACEHOLDER
from gate.workspace.probe_files import named_by
from gate.workspace.workspace import Workspace

_ERROR = r"(?:Error|Exception)\b[^:\n]{0,40}: (.+)"
_MANIFESTS = ("go.mod", "go.work", "Cargo.toml", "package.json", "Makefile", "pytest.ini", "conftest.py")


def why_unfaithful(space: Workspace, wanted: Evidence, result: ProbeResult) -> str:
    """Why the workspace will not do for a repair, or "" if it will."""
    if (leak := way_back(space, result)) or shows_the_failure(space, wanted, result):
        return leak or ""
    where = "in a copy of the checkout" if space.git else "when confined"
    how = f"fails differently {where}: {result.evidence.reason}" if result.evidence else f"passes {where}."
    if "sandbox_apply" in result.output:  # sandbox-exec cannot start inside itself. SwiftPM and Chromium start it.
        how += " It starts a sandbox of its own: pass it --disable-sandbox or --no-sandbox."
    elif space.move:
        how += " If it depends on where it runs, --workspace in-place would allow a repair."
    return f"The probe {how}"


def shows_the_failure(space: Workspace, wanted: Evidence, result: ProbeResult) -> bool:
    """The run may show fewer failures than are wanted. It may not show more, as no patch could then be verified."""
    return any(
        _is_the_same(wanted, seen) or (seen.kind == wanted.kind and _are_among(seen.failures, wanted.failures))
        for seen in _readings(space, result)
    )


def shows_its_errors(space: Workspace, wanted: Evidence, result: ProbeResult) -> bool:
    """Also compares the errors' messages: a test can fail sooner, for want of what the sandbox keeps from it."""
    if not (result.evidence and shows_the_failure(space, wanted, result)):
        return False
    errors = {stable_message(each) for each in re.findall(_ERROR, wanted.excerpt) if not re.search(PLACEHOLDER, each)}
    seen = re.findall(_ERROR, _as_at_home(space, result, result.evidence).excerpt)
    return not errors or not errors.isdisjoint(map(stable_message, seen))


def never_shown(space: Workspace, wanted: Evidence, result: ProbeResult) -> list[str]:
    """Those of the incident's failures that this run did not have, such as a test that is skipped without a secret."""
    missing = set(wanted.failures)
    for seen in _readings(space, result):
        if _is_the_same(wanted, seen):
            return []
        with_other_parameters = tests_of(set(seen.failures) - set(wanted.failures))
        missing = {each for each in missing.difference(seen.failures) if test_of(each) not in with_other_parameters}
    return sorted(missing)


def way_back(space: Workspace, result: ProbeResult) -> str | None:
    """A sentence on what in a copy still leads to the original."""
    if not (move := space.move):
        return None
    folders = {".", os.path.relpath(space.check.cwd, space.root)}
    manifests = {os.path.normpath(f"{folder}/{name}") for folder in folders for name in _MANIFESTS}
    for path in sorted(manifests | named_by(space.check, space.root).scripts):
        file = space.root / path
        if file.is_file() and move.is_in(re.sub(r"(?m)^\s*(?:#(?!!)|//).*", "", file.read_text(errors="replace"))):
            name = os.path.normpath(file) if path.startswith("../") else path
            return f"{name} names the checkout by its absolute path, so a copy would run the original."
    if any(move.is_in(line) and re.search(r"\w:\d|, line \d", line) for line in result.output.splitlines()):
        return "The probe reaches back from the copy to files in the checkout."
    return None


def _readings(space: Workspace, result: ProbeResult) -> Iterator[Evidence]:
    """The run's failure as it was printed and then, only if the caller reads on, with the owner's paths."""
    if result.evidence:
        yield result.evidence
        yield _as_at_home(space, result, result.evidence)


def _is_the_same(wanted: Evidence, seen: Evidence) -> bool:
    return seen.fingerprint == wanted.fingerprint or _differs_by_secrets(wanted, seen)


def _are_among(seen: Collection[str], wanted: Collection[str]) -> bool:
    """Whether these are fewer of the wanted failures, or other parameters of the same tests."""
    if set(seen) != set(wanted) and tests_of(seen) <= tests_of(wanted):
        return True
    if len(wanted) < MOST_IDS:
        return False
    # A full list was cut after sorting, and says nothing of the failures that sort after its last.
    last = max(wanted)
    comparable = {each for each in seen if each <= last}
    return bool(comparable) and comparable <= set(wanted)


def _as_at_home(space: Workspace, result: ProbeResult, seen: Evidence) -> Evidence:
    """The evidence as it would read had the probe run in the checkout."""
    loaded, private_home = space.loaded, str(space.boundary.private_home())
    evidence = examine(
        result.output.replace(str(space.root), str(space.origin)).replace(private_home, str(space.boundary.home)),
        command=loaded.redact(loaded.check.command),
        exit_code=result.code or 1,
        timed_out=result.timed_out,
        project=loaded.checkout.folder,
        rules=loaded.check.rule,
        max_bytes=loaded.check.excerpt_bytes,
    )
    return evidence if result.code or result.timed_out else replace(seen, excerpt=evidence.excerpt)


def _differs_by_secrets(wanted: Evidence, seen: Evidence) -> bool:
    """A probe that prints a secret on its way to failing prints a stand-in here, or nothing."""
    if not re.search(PLACEHOLDER, wanted.excerpt) or seen.kind != wanted.kind:
        return False
    lines = {stable_message(line) for line in seen.excerpt.splitlines()}
    for line in wanted.excerpt.splitlines():
        start, *rest = (stable_message(piece) for piece in re.split(PLACEHOLDER, line))
        is_shown = start in lines
        if rest:  # The line had a secret, so only its two ends can be compared.
            is_shown = any(each.startswith(start) and each.endswith(rest[-1]) for each in lines)
        if not is_shown:
            return False
    return len(seen.excerpt.splitlines()) <= len(wanted.excerpt.splitlines())
