"""Finds work of the owner's that a patch would destroy, and that no commit could bring back."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gate.system.git import ask
from gate.workspace.files import Blob, Change

LOSES_WORK = "The patch deletes work of yours that was never committed"
LEEWAY = 2  # Lines by which a rewrite may be shorter than what it replaces.


def lost_work(changes: Sequence[Change], origin: Path, base: str | None, failure: str) -> str | None:
    """Objects if a file loses uncommitted content. A line that is moved, corrected or complained of is not lost."""
    kept = Counter(line for each in changes for line in _lines(each.after))
    for change in changes:
        old, new = _lines(change.before), _lines(change.after)
        name = os.path.basename(change.path)
        if not (gone := Counter(old) - kept):
            continue
        committed = _committed(origin, change.path, base)
        accused = set(map(int, re.findall(rf"{re.escape(name)}(?::|\(|\", line )(\d{{1,7}})", failure)))
        blamed = [line.strip() for at, line in enumerate(change.before.splitlines(), 1) if at in accused]
        unsaved = (gone & (Counter(old) - Counter(committed))) - Counter(blamed if new else ())
        if not unsaved or (new and committed is None and not ask(origin, "rev-parse", "--verify", "HEAD")):
            continue  # With no commit at all, any line that a fix takes out would count.
        written = (Counter(new) - Counter(old)).total()
        # A file that is put back as it was committed, beside the real fix, is the mark of a `git checkout`.
        is_thrown_back = new == committed and len(changes) > 1 and name not in failure
        if not written or unsaved.total() > written + LEEWAY or is_thrown_back:
            return f"{LOSES_WORK}: {change.path}."
    return None


def _committed(origin: Path, path: str, base: str | None) -> list[str] | None:
    """In the commit `base`, or else in HEAD. That is asked from the file's folder, which may be in a submodule."""
    file = origin / path
    text = base and ask(origin, "cat-file", "blob", f"{base}:{path}")
    text = text or ask(file.parent, "cat-file", "blob", f"HEAD:./{file.name}")
    return None if text is None else _lines(Blob(0, os.fsencode(text)).text)


def _lines(text: str) -> list[str]:
    return [line for each in text.splitlines() if (line := each.strip())]
