"""Reads a check's checkout between runs of its probe, and tells what the probe writes from what its owner edits.

A file is the probe's if the last two runs both wrote it, or both made new files of its type, and nothing else did.
Writes are seen by a file's stamp: its inode, size and times.
"""

import json
import os
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gate.system.digest import digest_of
from gate.system.git import GitFailed
from gate.system.home import private_folder, write_private
from gate.system.stamps import content_of, is_settled, stamp_of
from gate.workspace import changes, files
from gate.workspace.file_types import is_code
from gate.workspace.loaded import LoadedCheck
from gate.workspace.revision import GONE, Listing, Tree, differing, entry_of, tree_of
from gate.workspace.secret_paths import may_be_secret

MOST_EDITS, MOST_BYTES = 20_000, 256 << 20  # Past these, a checkout has no revision.
READ_BYTES = 8 << 20  # A larger file is known by its stamp.

Lister = Callable[[Path, int], changes.Uncommitted]


class Scan(NamedTuple):
    """The checkout at one moment."""

    status: changes.Uncommitted
    stamps: Mapping[str, str]  # Of each uncommitted file,
    entries: Listing  # and its content.
    secret: Mapping[str, str]  # The stamps of uncommitted files that are kept for secrets.


class _Stored(NamedTuple):
    """What one tick leaves for the next."""

    entries: Mapping[str, str] = {}  # By stamp, so that no file is read twice.
    scan_digest: str = ""  # Of the last scan that was made into a tree. It spares asking git again,
    tree_id: str = ""  # as these two hold the answer.
    tree_edits: Mapping[str, str] = {}
    left_by_probe: Mapping[str, str] = {}  # The stamps of the files that are still as a run left them.
    last_writes: Sequence[str] = []  # What the last run wrote: paths, and such as "*.log" for new files.
    usual_writes: Sequence[str] = []  # What the last two runs both wrote.


class Tracker:
    def __init__(self, loaded: LoadedCheck) -> None:
        self._loaded, self.top = loaded, loaded.checkout.root
        self._known = _Stored()
        with suppress(OSError, ValueError, TypeError):
            self._known = _Stored(**json.loads(content_of(f"{place_of(loaded)}/checkout.json")))
        self._on_disk = self._known
        self._just_written: set[str] = set()

    def scan(self, lister: Lister | None = None) -> Scan | None:
        """None where there is too much to read, or git cannot read it."""
        try:
            status = (lister or changes.uncommitted)(self.top, MOST_EDITS)
        except GitFailed:
            return None
        if len(status.paths) > MOST_EDITS:
            return None
        stats = {path: _lstat_file(f"{self.top}/{path}") for path in status.paths}
        if sum(each.st_size for each in stats.values() if each and each.st_size <= READ_BYTES) > MOST_BYTES:
            return None
        stamps, entries, secret, settled_entries = {}, {}, {}, {}
        for path, about in stats.items():
            if may_be_secret(path):
                secret[path] = stamp_of(about)
                continue
            stamps[path] = stamp = stamp_of(about)
            may_remember = about and is_settled(about)
            entries[path] = self._known.entries.get(stamp) or self._read_entry(path, about, status.commits.get(""))
            if may_remember:
                settled_entries[stamp] = entries[path]
        self._known = self._known._replace(entries=settled_entries)
        return Scan(status, stamps, entries, secret)

    def tree(self, scan: Scan | None) -> Tree | None:
        """Without the probe's reports. Code stays in, as it may be the owner's, saved during both runs."""
        if not scan:
            return None
        commits = scan.status.commits
        reports = {path for path in self.written_by_probe(scan) if not is_code(path)}
        edits = {path: entry for path, entry in scan.entries.items() if path not in reports}
        digest = digest_of(repr((sorted(commits.items()), sorted(edits.items()))).encode())
        if digest != self._known.scan_digest:
            try:
                made = tree_of(self.top, commits, edits)
            except GitFailed:
                return None
            self._known = self._known._replace(scan_digest=digest, tree_id=made.id, tree_edits=made.edits)
        return Tree(self._known.tree_id, commits, self._known.tree_edits, scan.status.branch, scan.secret)

    def note_run(self, before: Scan, after: Scan) -> bool:
        """Learns what the probe writes. False if a commit was made during the run, or code was edited."""
        known = self._known
        same_commits = before.status.commits == after.status.commits
        written = {path for path, stamp in after.stamps.items() if same_commits and stamp != before.stamps.get(path)}
        writes = written | {_type_of(path) for path in written if path not in before.stamps}
        edited_since = {path for path, stamp in known.left_by_probe.items() if before.stamps.get(path, stamp) != stamp}
        usual = writes.intersection(known.last_writes) - edited_since
        untouched = {path for path, stamp in known.left_by_probe.items() if after.stamps.get(path) == stamp}
        left = {path: after.stamps[path] for path in written | untouched}
        self._known = known._replace(left_by_probe=left, last_writes=sorted(writes), usual_writes=sorted(usual))
        self._just_written = written
        edited = differing(before.entries, after.entries)
        return same_commits and not any(is_code(path) and path not in usual for path in edited)

    def written_by_probe(self, scan: Scan) -> set[str]:
        usual = set(self._known.usual_writes)
        untouched = {path for path, stamp in self._known.left_by_probe.items() if scan.stamps.get(path) == stamp}
        return {path for path in untouched | self._just_written if path in usual or _type_of(path) in usual}

    @property
    def last_run_wrote(self) -> bool:
        return bool(self._known.last_writes)

    def save(self) -> None:
        """For the holder of the check's lock."""
        if self._known != self._on_disk:
            write_private(folder_of(self._loaded) / "checkout.json", json.dumps(self._known._asdict()))
            self._on_disk = self._known

    def _read_entry(self, path: str, about: os.stat_result | None, commit: str | None) -> str:
        if not about:
            return GONE
        with suppress(OSError):
            if about.st_size <= READ_BYTES:
                blob = files.read(self.top, path)
                return entry_of(blob, commit) if blob else GONE
        return entry_of(files.Blob(files.mode_of(about.st_mode), stamp_of(about).encode()), commit)


def current(loaded: LoadedCheck, lister: Lister | None = None) -> Tree | None:
    """The tree that the checkout holds now. It stores nothing."""
    tracker = Tracker(loaded)
    return tracker.tree(tracker.scan(lister))


def place_of(loaded: LoadedCheck) -> str:
    """The folder for what this machine remembers of a check's revisions. It need not exist."""
    return f"{loaded.home.state}/revisions/{loaded.name}"


def folder_of(loaded: LoadedCheck) -> Path:
    """The same folder, made ready to be written to."""
    return private_folder(loaded.home.folder("revisions") / loaded.name)


def _lstat_file(path: str) -> os.stat_result | None:
    with suppress(OSError):
        about = os.lstat(path)
        return None if stat.S_ISDIR(about.st_mode) else about
    return None


def _type_of(path: str) -> str:
    """Reports are often named for their run, as `run-17.log` and `core.4242` are. Code has no such type."""
    return path if is_code(path) else f"*{os.path.splitext(path)[1].rstrip('0123456789')}"
