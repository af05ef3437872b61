"""Which code each run of a tick saw, and what is remembered of it afterwards."""

import json
import time
from functools import partial

from gate.system.digest import digest_of
from gate.workspace import changes, machine
from gate.workspace.loaded import LoadedCheck
from gate.workspace.passes import Passes
from gate.workspace.tracker import Scan, Tracker


class Trees:
    """`probed` is the tree as the last run began, and `now` as it ended. Each is None if it could not be read."""

    def __init__(self, loaded: LoadedCheck) -> None:
        self.loaded, self.passes, self._tracker = loaded, Passes(loaded), Tracker(loaded)
        self.before_run()
        self._first_scan = self._scan
        self.steady = True  # Whether the code stayed as it was through the last run.
        self._machine: machine.Fingerprint | None = None

    @property
    def fingerprint(self) -> machine.Fingerprint:
        """Taken at most once after each run."""
        self._machine = self._machine or machine.fingerprint(self.loaded, self.now)
        return self._machine

    def has_passed_as_it_is(self, since: float) -> bool:
        self._tracker.save()
        return bool(self.now and self.passes.holds(self.now, self.fingerprint, self._ignored, since))

    def before_run(self) -> None:
        self._scanned_ns = time.time_ns()
        self._scan = self._tracker.scan(partial(changes.uncommitted, with_ignored=True))
        self._ignored = self._scan.status.ignored if self._scan else ()
        self.probed = self.now = self._tracker.tree(self._scan)

    def after_run(self, *, passed: bool) -> None:
        self._machine, self.steady = None, True
        # Most ticks pass on a tree that has passed before, and those have nothing to learn from a second look.
        known = self.now if passed and not self._tracker.last_run_wrote else None
        if self._scan and not (known and self.passes.renew(known, self.fingerprint, self._ignored)):
            self._look_again(self._scan, passed=passed)
        self._tracker.save()

    def has_changed(self) -> bool:
        """Whether the code differs from what it was when the tick began."""
        first = self._tracker.tree(self._first_scan)
        return bool(first and self.now and first.id != self.now.id)

    def has_new_commit(self) -> bool:
        """Whether other code has been pulled, committed or checked out since the tick began."""
        first = self._tracker.tree(self._first_scan)
        return bool(first and self.now and first.id != self.now.id and first.commits != self.now.commits)

    def state(self) -> str:
        """The same for the same code on the same machine. Empty where the code is not known."""
        if not self.now:
            return ""
        return digest_of(json.dumps([self.now.id, self.fingerprint], sort_keys=True).encode())[:32]

    def owners_edits(self) -> dict[str, float] | None:
        """The time of each uncommitted edit that the probe did not make, by path."""
        if not self._scan:
            return None
        edited = self._scan.stamps.keys() - self._tracker.written_by_probe(self._scan)
        return changes.times(self.loaded.checkout.root, edited)

    def _look_again(self, before: Scan, *, passed: bool) -> None:
        after = self._scan = self._scan_after(before)
        if after:
            self.steady = self._tracker.note_run(before, after)
            if before.secret != after.secret:
                self._machine = None
        # The run may have shown which files are the probe's own, so the earlier tree is worked out again.
        self.probed, self.now = self._tracker.tree(before), self._tracker.tree(after)
        if self.probed and self.now and self.probed.id == self.now.id:
            self.probed, self.steady = self.now, True  # A commit of what was there already changes no code.
        if not passed and self.now:
            self.passes.note_failure(self.now)
        elif passed and self.probed and not self.passes.renew(self.probed, self.fingerprint, self._ignored):
            self.passes.add(self.probed, self.fingerprint, self._ignored, is_certain=self.steady)

    def _scan_after(self, before: Scan) -> Scan | None:
        """Most of `git status` is the search for new files. The folders' times show where there can be any."""
        folders = self.loaded.folders_after_run() if before.status.commits else None
        if folders and folders.is_whole and folders.top.resolve() == self.loaded.checkout.root:
            places = [*before.status.named, *folders.arrivals(self._scanned_ns)]
            after = self._tracker.scan(partial(changes.uncommitted, new_among=places))
            if after and after.status.commits == before.status.commits:  # `git reset` makes old files new ones.
                return after
        return self._tracker.scan()
