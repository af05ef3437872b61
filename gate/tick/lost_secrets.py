"""Whether a failure may be for want of a secret that gate has lost. Most of a shell's secrets are not the check's."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gate.evidence.record import Evidence, Kind
from gate.probe.run import overruled
from gate.system.git import ask_names
from gate.workspace import sources
from gate.workspace.file_types import governs
from gate.workspace.loaded import LoadedCheck
from gate.workspace.probe_files import named_by

_LARGEST_SCRIPT = 1 << 20
_MOST_FILES = 2000  # Of a project without git.
_PROSE = (".md", ".rst", ".txt")
# Programs such as psql, gh and aws read a variable that the project never names.
_NO_LOGIN = (
    r"(?i)\b(?:40[13]|unauthori[sz]ed|forbidden|authenticat\w+|credentials?|password|api[ _-]?key|token"
    r"|access denied|log(?:ged)? ?in)\b"
)


def blamed(loaded: LoadedCheck, lost: Collection[str], evidence: Evidence) -> Evidence:
    """The same failure, put down to the secrets that the check may use, if there are any."""
    if evidence.kind is not Kind.DEFECT and re.search(_NO_LOGIN, evidence.excerpt):
        used = list(lost)
    else:
        text = "\n".join(_what_it_reads(loaded, lost, evidence)).lower()
        used = [name for name in lost if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", text)]
    if not used:
        return evidence
    reason = f"It failed without {', '.join(used)}, whose value gate keeps only in memory and has lost."
    advice = f"Run `gate wake {loaded.name}` from a shell that has it."
    return overruled(evidence, Kind.ENVIRONMENT, "missing-secret", f"{reason} {advice}")


def _what_it_reads(loaded: LoadedCheck, lost: Collection[str], evidence: Evidence) -> Iterator[str]:
    """The texts in which the check could name a variable: its output, commands, scripts and source."""
    check, folder, root = loaded.check, loaded.checkout.folder, loaded.checkout.root
    yield from (evidence.excerpt, check.command, *check.pass_env)
    yield json.dumps(loaded.saved.options.get("remedy", ""), ensure_ascii=False)
    named = named_by(check, root)
    files = [root / path for path in named.scripts]
    files += (Path(shutil.which(word, path=loaded.env.get("PATH")) or folder / word) for word in named.words)
    if evidence.kind is not Kind.SERVICE:  # A health probe does not run the project's code.
        paths = _mentioning(root, lost)
        files += (root / path for path in paths if not path.endswith(_PROSE) and governs(path) != "CI")
    for file in files:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT and b"\0" not in (data := file.read_bytes()):
                yield os.fsdecode(data)


def _mentioning(root: Path, names: Collection[str]) -> list[str]:
    """The files that may hold one of the names."""
    if sources.is_repository(root):
        return ask_names(root, "grep", "-zliwIF", "--untracked", *(f"-e{name}" for name in names))
    return [] if Path.home().is_relative_to(root) else list(islice(sources.walk(root), _MOST_FILES))
