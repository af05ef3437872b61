"""What a heartbeat proposes: a plain git patch, and the identity of each file before and after it."""

import base64
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from gate.errors import GateError
from gate.repair import files
from gate.repair.files import Blob, Change, Files, identity
from gate.repair.sweep import brief
from gate.system.git import GitFailed, Private


@dataclass(frozen=True)
class Patch:
    files: tuple[str, ...]  # From the top of the checkout. A rename lists both names.
    diff: bytes
    base: str | None  # The commit that was checked out. Uncommitted work may have lain on top of it.
    before: tuple[str | None, ...]  # The identity of each file; None where there is none.
    after: tuple[str | None, ...]
    left_out: tuple[str, ...] = ()  # A sentence for each edit of the agent's that a patch may not hold.
    backwards: bool = False

    @classmethod
    def of(cls, changes: Sequence[Change], base: str | None, left_out: Sequence[str] = ()) -> Self:
        with _workshop() as (repository, _):
            commit(repository, "old", ((each.path, each.old) for each in changes if each.old))
            commit(repository, "new", ((each.path, each.new) for each in changes if each.new))
            diff = repository("diff-tree", "-p", "--binary", "--find-renames", "old", "new")
        paths, old, new = zip(*changes, strict=True)
        return cls(paths, diff, base, tuple(map(identity, old)), tuple(map(identity, new)), tuple(left_out))

    def dump(self) -> str:
        return json.dumps({**asdict(self), "diff": base64.b64encode(self.diff).decode()})

    @classmethod
    def load(cls, text: str) -> Self:
        try:
            raw = json.loads(text)
            lists = {key: tuple(value) for key, value in raw.items() if isinstance(value, list)}
            patch = cls(**{**raw, **lists, "diff": base64.b64decode(raw["diff"])})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise GateError("the stored patch is damaged. Reject it with `gate reject`.") from None
        if any({"", ".", "..", ".git"}.intersection(path.lower().split("/")) for path in patch.files):
            raise GateError("the stored patch reaches outside the checkout. Reject it with `gate reject`.")
        return patch

    def reverse(self) -> Self:
        return replace(self, before=self.after, after=self.before, backwards=not self.backwards)

    def read(self, top: Path) -> Files:
        return {path: files.read(top, path) for path in self.files}

    def starts_from(self, current: Files) -> bool:
        return tuple(identity(current[path]) for path in self.files) == self.before

    def is_in(self, current: Files) -> bool:
        if any(identity(current[path]) == before for path, before in zip(self.files, self.before, strict=True)):
            return False
        return self.reverse().starts_from(current) or self.reverse().onto(current) is not None

    def onto(self, current: Files) -> Files | None:
        """The files with the patch applied, or None if any part of it does not fit. Writes nothing."""
        goals = list(zip(self.files, self.before, self.after, strict=True))
        # Files that are already there are passed over, which finishes an apply that a power cut split.
        done = [path for path, _, after in goals if after and identity(current[path]) == after]
        doomed = [path for path, before, after in goals if not after and identity(current[path]) == before]
        options = ["--whitespace=nowarn", *(["--reverse"] if self.backwards else [])]
        options += ["--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in done]
        with _workshop() as (repository, folder):
            files.write(folder, current)
            try:
                repository("apply", *options, stdin=self.diff, work_tree=folder)
            except GitFailed:
                return None
            return {**self.read(folder), **dict.fromkeys(doomed)}


def commit(repository: Private, branch: str, content: Iterable[tuple[str, Blob]]) -> None:
    """Makes a commit with no parent that holds exactly these bytes."""
    message = b"The checkout as gate found it\n"
    with tempfile.TemporaryFile() as stream:
        stream.write(b"commit refs/heads/%s\ncommitter gate <gate@localhost> now\n" % branch.encode())
        stream.write(b"data %d\n%s" % (len(message), message))
        for path, blob in content:
            quoted = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
            stream.write(b'M %o inline "%s"\ndata %d\n%s\n' % (blob.mode, quoted, len(blob.data), blob.data))
        stream.seek(0)
        repository("fast-import", "--quiet", "--date-format=now", "--depth=0", stdin=stream)


@contextmanager
def _workshop() -> Iterator[tuple[Private, Path]]:
    with brief() as folder:
        (folder / "files").mkdir()
        yield Private(folder / "git"), folder / "files"
