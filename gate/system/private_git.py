"""A git repository of gate's own. It sees nobody's configuration, so bytes go in and come out unchanged.

Its files are laid out as gitrepository-layout(5) describes. Writing them here spares a process for each.
"""

import os
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from gate.system.digest import git_id, git_object
from gate.system.git import UNCONFIGURED, contents, git

_UNCONVERTED = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
_FOR_EACH_CALL = {
    "core.compression": "0",
    "core.fsync": "none",
    "core.quotePath": "false",
    "fastimport.unpackLimit": "0",  # Or it would start another git, to unpack a small import.
}


class NewCommit(NamedTuple):
    ref: str
    files: Iterable[tuple[str, tuple[int, bytes]]]  # Every file that it holds: the path, the mode and the content.
    message: str = ""
    parent: str | None = None


class PrivateRepository:
    """Never use such a repository again after an agent or a probe could have written to it."""

    def __init__(self, folder: Path, object_format: str = "sha1", settings: Mapping[str, str] = {}) -> None:
        self.folder, self.object_format = folder, object_format
        self._env = {"GIT_DIR": str(folder), **UNCONFIGURED}
        self._env |= {"MALLOC_TRIM_THRESHOLD_": "8000000"}  # Or glibc hands zlib's buffers back after each object.
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
            (folder / name).mkdir(parents=True)
        layout = {"core.repositoryFormatVersion": "0", "core.bare": "false"}
        if object_format != "sha1":
            layout |= {"core.repositoryFormatVersion": "1", "extensions.objectFormat": object_format}
        self.write("config", "".join(_setting(key, value) for key, value in {**layout, **settings}.items()))
        self.write("info/attributes", _UNCONVERTED)
        self.write("HEAD", "ref: refs/heads/main\n")

    def __call__(self, *args: str, stdin: bytes | IO[bytes] = b"", work_tree: Path | None = None) -> bytes:
        env = {**self._env, "GIT_WORK_TREE": str(work_tree)} if work_tree else self._env
        return git(work_tree or self.folder, *args, stdin=stdin, env=env, config=_FOR_EACH_CALL)

    def contents(self, objects: Sequence[str]) -> list[bytes | None]:
        return contents(self.folder, objects, env=self._env)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(os.fsencode(text))

    def set_refs(self, refs: Mapping[str, str]) -> None:
        self.write("packed-refs", "".join(f"{target} {name}\n" for name, target in sorted(refs.items())))

    def set_head(self, branch: str | None, commit: str | None) -> None:
        """`branch` is a full ref. There is none if HEAD is detached, and no `commit` in a new repository."""
        self.write("HEAD", f"ref: {branch}\n" if branch else f"{commit}\n")
        if branch and commit:
            self.write(branch, f"{commit}\n")

    def store(self, kind: str, data: bytes) -> str:
        """Writes one object, and returns its id."""
        name = git_id(kind, data, self.object_format)
        (self.folder / "objects" / name[:2]).mkdir(exist_ok=True)
        (self.folder / "objects" / name[:2] / name[2:]).write_bytes(zlib.compress(git_object(kind, data)))
        return name

    def commit(self, *commits: NewCommit, present: Collection[str] = ()) -> str:
        """Makes the commits with one process. Returns the id of the last, or of its parent if it changes nothing.

        `present` are the ids of objects that the repository has already, whose content git need not be sent.
        """
        with tempfile.TemporaryFile() as stream:
            for ref, files, message, parent in commits:
                stream.write(b"commit %s\nmark :1\ncommitter gate <gate@localhost> now\n" % os.fsencode(ref))
                stream.write(_data(message.encode()))
                if parent:
                    stream.write(f"from {parent}\ndeleteall\n".encode())
                stream.writelines(self._file_command(path, mode, data, present) for path, (mode, data) in files)
                stream.write(b"\n")
            parent = commits[-1].parent
            stream.write(f'get-mark :1\nls :1 ""\nls {parent or ":1"} ""\n'.encode())
            stream.seek(0)
            answer = self("fast-import", "--quiet", "--date-format=now", "--depth=0", stdin=stream)
        made, its_tree, parents_tree = answer.decode().splitlines()
        return parent if parent and its_tree == parents_tree else made

    def _file_command(self, path: str, mode: int, data: bytes, present: Collection[str]) -> bytes:
        quoted = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
        if present and (name := git_id("blob", data, self.object_format)) in present:
            return b'M %o %s "%s"\n' % (mode, name.encode(), quoted)
        return b'M %o inline "%s"\n%s' % (mode, quoted, _data(data))


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def _setting(key: str, value: str) -> str:
    section, name = key.split(".")
    escaped = re.sub(r'["\\\n]', r"\\\g<0>", value)
    return f'[{section}]\n\t{name} = "{escaped}"\n'
