"""What a repair reads of the history: the commit that brought the failure in, and one that the patch takes back."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from gate.ledger.records import Culprit
from gate.redact import Redactor
from gate.redact.clean import plain
from gate.system.git import GitFailed, ask, contents
from gate.workspace import file_types, revision
from gate.workspace.files import Change
from gate.workspace.loaded import LoadedCheck

MOST_CHARACTERS = 100_000  # Of a commit's message or diff: many times what a prompt can hold.
MOST_COMMITS = 20  # Of those that last touched the patch's files.
SPARE_FILES = 10  # A commit may have changed only comments or spacing in this many more files than the patch touches.
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_SLASHES_ARE_AN_OPERATOR = (".py", ".pyi", ".pyx", ".lua", ".pl", ".pm", ".jl")  # Elsewhere `//` starts a comment.


def redacted_commit(loaded: LoadedCheck, commit: str) -> tuple[str, str] | None:
    """The commit's message and diff. Short files come first, so that a lock file cannot push out what matters."""
    try:
        message, diff = revision.show(loaded.checkout.root, commit)
    except GitFailed:
        return None
    files = re.split(r"(?m)^(?=diff --git )", re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", diff))
    files.sort(key=lambda each: (file_types.is_lock_file(each.partition("\n")[0]), len(each)))
    return loaded.redact(_whole_lines(message)), redacted_diff(_whole_lines("".join(files)), loaded.redact)


def _whole_lines(text: str) -> str:
    """The redactor would not recognise a secret on a line that was cut in half."""
    return f"{text}\n"[:MOST_CHARACTERS].rpartition("\n")[0].rstrip()


def redacted_diff(diff: str, redact: Redactor) -> str:
    """Redacts the lines without their signs, which would hide the form of a secret such as a private key."""
    lines = plain(diff).split("\n")
    signs = [line[:1] if re.match(r"(?!\+\+\+ |--- )[-+ ]", line) else "" for line in lines]
    bare = redact("\n".join(line[len(sign) :] for sign, line in zip(signs, lines, strict=True))).split("\n")
    return "\n".join(sign + line for sign, line in zip(signs, bare, strict=False))


def reverted_by(changes: Sequence[Change], loaded: LoadedCheck, base: str | None = None) -> Culprit | None:
    """The newest commit whose whole change to the source is undone. That mends any test, however good the commit.

    It is looked for in the past of `base`, or else of HEAD.
    """
    root = loaded.checkout.root
    by_repository: dict[Path, dict[str, Change]] = defaultdict(dict)
    for change in changes:  # A submodule has commits of its own.
        if folder := next((each for each in Path(change.path).parents if (root / each / ".git").exists()), None):
            by_repository[root / folder][str(Path(change.path).relative_to(folder))] = change
    tips = {root: base or "HEAD"}
    found = (_reverted_in(top, tips.get(top, "HEAD"), patched, loaded.redact) for top, patched in by_repository.items())
    return next(filter(None, found), None)


def _reverted_in(top: Path, tip: str, patched: Mapping[str, Change], redact: Redactor) -> Culprit | None:
    if not (paths := [f":(literal){path}" for path in _source(patched)[:200]]):
        return None
    which = (f"-{MOST_COMMITS}", "--min-parents=1", "--max-parents=1", "--no-follow")
    form = ("--no-show-signature", "--format=%x00%H %s", "--full-diff", "--no-renames", "--name-only", "-z")
    log = ask(top, "log", *which, *form, tip, "--", *paths) or ""
    for commit, subject, names in re.findall(r"\0(\w+) ([^\0]*)\0\n((?:[^\0]+\0)+)", log):
        touched = _source(names.split("\0")[:-1])
        if len(touched) <= len(patched) + SPARE_FILES and _undoes(patched, top, commit, touched):
            return Culprit(commit, redact(subject)[:200])
    return None


def _source(paths: Iterable[str]) -> list[str]:
    """The code among these files. Where there is none, whatever else is neither a test, a doc nor a lock file."""
    kinds = (file_types.is_test, file_types.is_doc, file_types.is_lock_file)
    rest = [path for path in paths if not any(kind(path) for kind in kinds)]
    return [path for path in rest if file_types.is_code(path)] or rest


def _undoes(patched: Mapping[str, Change], top: Path, commit: str, touched: Sequence[str]) -> bool:
    blobs = contents(top, [f"{commit}{side}:{path}" for path in touched for side in ("^", "")])
    texts = [(blob or b"").decode("utf-8-sig", errors="replace") for blob in blobs]
    undone = False
    for path, before, after in zip(touched, texts[::2], texts[1::2], strict=True):
        change = patched.get(path, Change(path, None, None))
        versions = [_bare_lines(path, text) for text in (before, after, change.before, change.after)]
        before_commit, after_commit, *_ = versions
        if Counter(before_commit) != Counter(after_commit):
            if not _is_reversed(*versions):
                return False
            undone = True
        elif before_commit != after_commit:  # Lines only moved. That may be mere tidying, so it need not be undone.
            was_there = set(before_commit).__contains__
            undone = undone or _is_reversed(*(pairwise(filter(was_there, lines)) for lines in versions))
    return undone


def _is_reversed(*versions: Iterable[object]) -> bool:
    """Whether the patch takes out all that the commit added, and puts back all that it removed."""
    before_commit, after_commit, before_patch, after_patch = map(Counter, versions)
    added, removed = after_commit - before_commit, before_commit - after_commit
    return added <= before_patch - after_patch and removed <= after_patch - before_patch


def _bare_lines(path: str, text: str) -> list[str]:
    """The lines without comments and spacing, so that neither hides a revert, and a reformat is not taken for one."""
    comment = r"#\s" if path.endswith(_SLASHES_ARE_AN_OPERATOR) else r"#\s|//"
    lines = []
    for line in text.splitlines():
        if tokens := list(filter(None, re.findall(rf"(?<!\S)(?:{comment}).*|({_STRING}|\w+|\S)", line))):
            lines.append(line.removesuffix(line.lstrip()) + " ".join(tokens))  # Indentation can have a meaning.
    return lines
