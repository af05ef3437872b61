"""Takes out of a text whatever changes between two runs of the same failure."""

import re
from pathlib import Path

_DAY, _MONTH = "Mon|Tue|Wed|Thu|Fri|Sat|Sun", "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_VOLATILE = (
    (r"\[redacted:([\w-]+?)-\d+\]", r"[redacted:\1]"),
    (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|[-+]\d\d:?\d\d))?)?", "<time>"),
    (rf"\b(?:(?:{_DAY}),? +)?(?:\d\d? (?:{_MONTH}) \d{{4}}|(?:{_MONTH}) +\d\d?\b(?:,? \d{{4}})?)", "<time>"),
    (r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?", "<time>"),
    (r"<time>(?: (?:<time>|[A-Z]{1,3}[SD]T\b|UTC|GMT|CET|[-+]\d{2,4}|\d{4}\b))+", "<time>"),
    (r"\b[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\b|\b0x[\da-fA-F]{6,}", "<id>"),
    (r"(?:(?<=localhost)|(?<=[\d\]]))(?::\d{4,5})\b|(?<=port[ =])\d+", ":<port>"),
    (r"\btmp[._-]?\w{6,}", "<temp>"),
    (r"(?<![a-zA-Z\d])(?:(?=[a-f]*\d)[\da-f]{7,}|[a-f]{8,})(?![a-zA-Z\d])|\d{6,}", "<id>"),
    (r" ?[(\[]\d+(?:\.\d+)? ?(?:[mµun]?s|sec)[)\]]$", ""),
)
_NUMBERS = (
    (r"\b(?=[a-zA-Z\d]{6})(?:[a-zA-Z]*\d+[a-zA-Z]+\d|\d*[a-z]+[A-Z]{2,}[a-z]|\d+[a-zA-Z]{3})[a-zA-Z\d]*", "<id>"),
    (r"\b0x[\da-fA-F]+", "N"),
    (r"(?<![a-zA-Z_\d])(?:\d+(?:[.,]\d+){0,3} ?(?:[mµun]?s|m|h|[kKMG]i?B)(?![a-zA-Z]))+", "N"),
    (r"(?<![a-zA-Z_\d])-?\d+(?:[.,:]\d+)*|(?<=[a-z_])\d{4,}|(?<=\bgw)\d+", "N"),
)
_ABSOLUTE_PATH = r"(?:file://|(?<![\w.:/<>~)\]*-]))/(?:[\w.@+~%=-]+/)+([\w.@+~%=-]*)"


def stable_name(text: str, project: Path | None = None) -> str:
    """For the name of a test, in which a small number tells one case from another."""
    if project and project.is_absolute() and project.name:
        text = text.replace(str(project), "/a/project")  # It may hold spaces, at which a path would end.
    text = re.sub(_ABSOLUTE_PATH, _file_name, text)
    return " ".join(_replace(_VOLATILE, text).split())


def stable_message(text: str, project: Path | None = None) -> str:
    """For a message, in which any number may be a line, a count or a measurement."""
    return _replace(_NUMBERS, stable_name(text, project))


def _file_name(path: re.Match[str]) -> str:
    """A copy of the project is somewhere else, and a temporary folder has a new name each time."""
    name = path[1].rstrip(".")
    is_file = re.fullmatch(r".+\.[a-z][a-z\d+]{0,6}", name)
    is_temporary = re.fullmatch(r"(?:/var|/private)?/tmp/[^/]+|.*/T/[^/]+", path[0])
    return name if is_file and not is_temporary else "<path>"


def _replace(replacements: tuple[tuple[str, str], ...], text: str) -> str:
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text)
    return text
