"""Finds the credentials that tools keep beside their programs and packages, as cargo does in ~/.cargo/config.toml.

No list could name them all. But packages lie deep or in folders of their own, and settings lie near the top of a
tool's folder. So the small files there are judged by their names, their permissions and what they hold.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from gate.redact import value_shapes
from gate.redact.names import label_of
from gate.redact.variables import credentials_in, is_secret
from gate.workspace.file_types import is_code, is_doc
from gate.workspace.secret_paths import Holds, holds
from gate.workspace.secrets import STAND_IN

DEEPEST = 3  # Levels, as in ~/.julia/servers/HOST/auth.toml.
MOST_FOLDERS, MOST_ENTRIES = 50, 200  # Of one tool, and in one folder.
LARGEST_FILE = 64 << 10

_AS_IT_IS = b""  # Said of a file that needs no guarding.
_OF_PACKAGES = frozenset(
    """bin sbin shims lib lib64 libexec share include src man doc docs test tests completions node_modules pkg pkgs
    packages registry repository cache caches store hub conda-meta objects refs hooks ssl""".split()  # noqa: SIM905
)
_SETTINGS = r"(?i)(?:rc|config|env|\.(?:toml|ya?ml|json|xml|ini|cfg|conf|properties|gradle|kts|sbt|sh|fish))$"
_RECORDS = r"(?i)\.log$|history(?:\.\w+)?$"  # They hold whatever was typed or printed.
_CHOICE_OF_VERSION = r"/version$|/alias/"  # As pyenv and nvm record it.
_SETTING = r"""(?m)([\w.-]++)["']?[ \t]*+[=:][ \t]*+["']?([^\s"'$%]{6,}+)["']?,?[ \t\r]*+$"""


def guarded_files(top: Path) -> dict[Path, bytes | None]:
    """The files of a tool that may hold a credential, each with what a sandbox may show of it. None means nothing."""
    guarded = {}
    for path, is_shared in _files_near(top):
        with suppress(OSError):
            about = os.lstat(path)
            # Under a strict umask every file is the owner's alone, which then says nothing about it.
            is_private = is_shared and not about.st_mode & (stat.S_IRGRP | stat.S_IROTH)
            if (safe := _safe(path, about.st_ctime_ns, about.st_size, is_private=is_private)) != _AS_IT_IS:
                guarded[Path(path)] = safe
    return guarded


def _files_near(top: Path) -> Iterator[tuple[str, bool]]:
    """Each plain file, and whether other users may list its folder. No link is followed."""
    if top.is_file() and re.search(_SETTINGS, top.name):
        yield str(top), False
    folders = [] if top.name in _OF_PACKAGES else [(str(top), 1)]
    for folder, depth in islice(folders, MOST_FOLDERS):  # The list grows as it is read, so the nearest come first.
        with suppress(OSError), os.scandir(folder) as listing:
            is_shared = bool(os.stat(folder).st_mode & (stat.S_IRGRP | stat.S_IROTH))
            for entry in islice(listing, MOST_ENTRIES):
                if entry.is_file(follow_symlinks=False):
                    yield entry.path, is_shared
                elif entry.is_dir(follow_symlinks=False) and depth < DEEPEST and entry.name not in _OF_PACKAGES:
                    folders.append((entry.path, depth + 1))


@lru_cache(maxsize=4096)
def _safe(path: str, changed: int, size: int, *, is_private: bool) -> bytes | None:
    """Remembered until the file has `changed`, as each command of a repair gets a new sandbox."""
    name = os.path.basename(path)
    is_settings = bool(re.search(_SETTINGS, name))
    if not size or is_doc(name) or name.startswith("LICEN") or (os.access(path, os.X_OK) and not is_settings):
        return _AS_IT_IS
    if holds(name) is Holds.KEYS or re.search(_RECORDS, name):
        return None
    if size > LARGEST_FILE or b"\0" in (data := Path(path).read_bytes()):
        return _AS_IT_IS
    text = os.fsdecode(data)
    if not is_settings:
        # An owner who has turned to a strict umask makes ordinary files private too.
        is_kept_secret = is_private and not (is_code(name) or re.search(_CHOICE_OF_VERSION, path))
        if is_kept_secret or label_of(name.strip(".").partition(".")[0]):  # Such as `api_token`.
            return None
        if "." in name[1:] and not name.endswith((".txt", ".pem")):  # Code, or a package's data.
            return _AS_IT_IS
        if len(words := text.split()) == 1 and value_shapes.is_generated(words[0]):
            return None
    return _with_stand_ins(text)


def _with_stand_ins(text: str) -> bytes:
    """Only the values are replaced, so that the tool can still parse its settings."""
    secrets = {text[span.start : span.end] for span in credentials_in(text)}
    secrets |= {value for key, value in re.findall(_SETTING, text) if label_of(key) and is_secret(key, value)}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, STAND_IN)
    return os.fsencode(text) if secrets else _AS_IT_IS
