"""A rehearsal tries a check's probe where an agent would work, with no agent."""

from gate.agents.checkup import GOOD, NOTE, PROBLEM, Remark
from gate.evidence.record import Evidence
from gate.probe.run import ProbeResult
from gate.repair import lacking
from gate.repair.faithful import shows_the_failure, way_back, why_unfaithful
from gate.system.waiting import CancelToken
from gate.workspace import trials, workspace
from gate.workspace.copy import NoCopy
from gate.workspace.loaded import LoadedCheck
from gate.workspace.workspace import Workspace


def try_workspace(loaded: LoadedCheck, failure: Evidence | None, cancel: CancelToken) -> Remark:
    """`failure` is what the probe shows in the checkout, or None if it passes there."""
    where = "in a copy" if loaded.check.workspace == "copy" else "when confined"
    make = workspace.copied if loaded.check.workspace == "copy" else workspace.in_place
    try:
        with make(loaded, cancel) as space:
            trials.set_up(space)
            result = space.probe()
            why = why_unfaithful(space, failure, result) if failure else way_back(space, result)
            if result.evidence and not (failure or why):
                why = f"The probe passes here, but fails {where}: {result.evidence.reason}"

            def is_faithful(other: Workspace, seen: ProbeResult) -> bool:
                return shows_the_failure(other, failure, seen) if failure else not seen.evidence

            if not is_faithful(space, result) and (advice := lacking.advice(space, result, is_faithful)):
                return PROBLEM, loaded.redact(f"No agent would be woken. {why} {advice}")
    except NoCopy as obstacle:  # While it passes, it may be a health check, which needs no copy.
        return PROBLEM if failure else NOTE, f"An agent could only diagnose. {obstacle}"
    if why:
        return PROBLEM, f"An agent could only diagnose. {why}"
    return GOOD, f"The probe {'fails the same way' if failure else 'passes'} {where}."
