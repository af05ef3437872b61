"""The one list of a project's secrets. What a copy withholds and what a redactor looks for both come from here."""

import codecs
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gate.redact import value_shapes
from gate.redact.variables import credentials_in, is_secret, names_an_identifier
from gate.system.git import top_of
from gate.system.stamps import is_settled, stamp_of
from gate.workspace import envfiles, folder_index
from gate.workspace.folder_index import MOST_FOLDERS_ELSEWHERE, FolderIndex
from gate.workspace.secret_paths import Holds, holds, is_for_production, is_sample

LARGEST_FILE = 1 << 20

_LARGEST_SETTINGS = 64 << 10  # A larger file is a dump, such as Terraform's state, and most of it is ids.
_SETTING = r"""([\w-]++)["']?[ \t]*+[=: ][ \t]*+(?:"([^"\n]++)"|'([^'\n]++)'|([^\s"'{\[|>=]\S*+)(?=[ \t]*+(?:#|$)))"""


def known_secrets(folder: Path) -> list[str]:
    """The secret values of the project around a folder, and of this process's environment."""
    return [*secrets_in(folder), *(value for name, value in os.environ.items() if is_secret(name, value))]


def secrets_in(folder: Path) -> list[str]:
    return [value for _, _, value in sources_of_secrets(folder, folder_index.of_project(folder.absolute()))]


def sources_of_secrets(folder: Path, project: FolderIndex | None) -> Iterator[tuple[Path, str, str]]:
    """Each secret's file, name and value. With no `project`, only those in this folder and the folders above it."""
    for top, path in dict.fromkeys(_secret_files(folder.absolute(), project)):
        file = Path(top, path)
        with suppress(OSError):
            about = file.stat()
            if stat.S_ISREG(about.st_mode):  # Not a virtualenv named .env, or a pipe that would block.
                read = _read if is_settled(about) else _read.__wrapped__
                yield from ((file, *each) for each in read(top, path, stamp_of(about)))


def secret_files_in(folder: Path) -> list[Path]:
    """The `.env` files and keys in and below a folder."""
    paths = folder_index.search(folder, MOST_FOLDERS_ELSEWHERE).secret_files()
    return [folder / each for each in paths if holds(each) is not Holds.SETTINGS and not is_sample(Path(each).name)]


def values_of(path: str, data: bytes) -> list[tuple[str, str]]:
    """The secrets in one file, each with the name that it has there. `--pass-env` reaches none that starts with #."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data[:LARGEST_FILE].decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")
    name, kind = os.path.basename(path), holds(path)
    if kind is Holds.VARIABLES:
        mark = "#" if is_for_production(name) else ""
        found = [(mark + key, value) for key, value in envfiles.secrets_of(text)]
        # A sample says "your-key-here", and so may the README.
        return [(key, value) for key, value in found if not (is_sample(name) and value_shapes.is_wordy(value))]
    if "\0" in text:
        return []
    found = [(name, line.strip()) for span in credentials_in(text) for line in text[span.start : span.end].split("\n")]
    if len(text) <= _LARGEST_SETTINGS:
        found += _settings(text, only_secrets=kind is not Holds.SETTINGS)
        found += [(name, word) for word in _lone_words(name, text)] if kind is Holds.KEYS else []
    return [(key, value) for key, value in found if _is_value(value)]


def _settings(text: str, *, only_secrets: bool) -> Iterator[tuple[str, str]]:
    """In a file of `only_secrets`, a value under any name counts if it looks like a generated key."""
    for name, double_quoted, single_quoted, bare in re.findall(_SETTING, text, re.MULTILINE):
        value = double_quoted or single_quoted or bare
        looks_generated = value_shapes.is_made_up(value) and not re.search(r"://|\.[a-z]{2,}$", value)
        if is_secret(name, value) or (only_secrets and looks_generated and not names_an_identifier(name)):
            yield name, value


def _lone_words(name: str, text: str) -> list[str]:
    """A key with no name: a file of one word, or the end of a line of .pgpass."""
    if name == ".pgpass":
        return re.findall(r"(?m)^(?:[^:#\n]*:){4}(.+)", text)
    words = re.findall(r"(?m)^[ \t-]*+([^\s#\[{]\S*+)[ \t]*+$", text)
    return words if len(text.split()) == 1 else list(filter(value_shapes.is_opaque, words))


def _is_value(value: str) -> bool:
    """Not a reference, the frame of a key, or a caption, as in the translations of a page called "credentials"."""
    letters = value.replace(" ", "").rstrip(".:!?")
    is_caption = letters.isalpha() and not value[1:].isupper() and not value.islower() and value[1:2].islower()
    if is_caption and not value_shapes.is_random(value):
        return False
    return len(value) >= 6 and not value_shapes.is_absent(value) and not value.startswith("-----")


@lru_cache(maxsize=1024)
def _read(top: str, path: str, stamp: str) -> list[tuple[str, str]]:
    with open(f"{top}/{path}", "rb") as file:
        return values_of(path, file.read(LARGEST_FILE))


def _secret_files(folder: Path, project: FolderIndex | None) -> list[tuple[str, str]]:
    """Each as a folder and a path from there: the folder's own, those above it, then the rest of the project's."""
    top = top_of(folder) or folder
    above = [] if top == folder else folder.parents[: len(folder.parts) - len(top.parts)]
    nearby = (folder_index.search(each, 1) for each in (folder, *above))
    return [(str(index.top), path) for index in (*nearby, project) if index for path in index.secret_files()]
