"""Gives a repository of gate's own the owner's recent history, less its secrets.

Commits keep their ids. An object that holds a secret is left behind, and a replace ref (see git-replace) has git
show a harmless one in its stead. What no branch or tag leads to, such as a stash, is never taken.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gate.system.git import ask
from gate.system.private_git import PrivateRepository
from gate.workspace.secrets import STAND_IN, Withholder

MOST_COMMITS = 1000  # Of HEAD's, and as many again of the other branches' and tags'.
MOST_BYTES = 32 << 20  # Likewise, beyond the files of HEAD and the index.
LARGEST_OBJECT = 8 << 20

_LEFT_OUT = f"{STAND_IN}: this file is secret, or too large to search for secrets.\n".encode()
_DESCRIPTION = "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)"


class _Object(NamedTuple):
    id: str
    kind: str
    size: int
    about: str  # The path of a file, or the parents of a commit.


@dataclass
class Vetted:
    ids: set[str]
    replaced: dict[str, str] = field(default_factory=dict)  # The id of the stand-in for each object.
    secret_paths: set[str] = field(default_factory=set)  # Of the objects that held a secret. "" for a commit message.


def take(private: PrivateRepository, common: Path, head: str | None, tips: list[str], secrets: Withholder) -> Vetted:
    """`common` is the owner's git folder, which `private` no longer needs afterwards."""
    alternates = private.folder / "objects/info/alternates"
    alternates.write_bytes(bytes(common / "objects") + b"\n")
    objects: dict[str, _Object] = {}
    _add_recent(objects, private, [head] if head else [], "--indexed-objects")
    oldest, tagged = _add_last_tag(objects, private, common, head) if head else ("", "")
    if others := [tip for tip in tips if tip not in objects]:
        _add_recent(objects, private, others)
    vetted = Vetted(set(objects))
    searched = [
        each
        for each in objects.values()
        if each.kind != "tree" and (each.kind != "blob" or each.size > LARGEST_OBJECT or secrets.may_alter(each.id))
    ]
    for each, data in _contents(private, searched):
        path = each.about if each.kind == "blob" else ""
        safe = None if data is None else secrets.in_history(path, data)
        if data is not None and safe != data:
            vetted.secret_paths.add(path)
        if safe and each.id == oldest:
            safe = re.sub(rb"(?:\nparent \w+)+", f"\nparent {tagged}".encode(), safe, count=1)
        if safe is None or safe != data:
            vetted.replaced[each.id] = private.store(each.kind, _LEFT_OUT if safe is None else safe)
    kept = "".join(f"{each}\n" for each in objects if each not in vetted.replaced)
    private("pack-objects", "--quiet", "--window=0", str(private.folder / "objects/pack/pack"), stdin=kept.encode())
    alternates.unlink()
    _mark_where_history_ends(private.folder / "shallow", objects, vetted, joined=oldest)
    return vetted


def _mark_where_history_ends(shallow: Path, objects: dict[str, _Object], vetted: Vetted, joined: str) -> None:
    """git looks for no parents of the commits in `shallow`. The `joined` commit has the last tag for its parent."""
    ends = vetted.ids.intersection(shallow.read_text().split() if shallow.exists() else ())
    for each in objects.values():
        if each.kind == "commit" and not vetted.ids.issuperset(each.about.split()):
            ends.add(each.id)
    ends.discard(joined)
    ends |= {vetted.replaced[each] for each in ends & vetted.replaced.keys()}  # A branch may point at the stand-in.
    shallow.unlink(missing_ok=True)
    if ends:
        shallow.write_text("".join(f"{each}\n" for each in ends))


def _add_last_tag(objects: dict[str, _Object], private: PrivateRepository, common: Path, head: str) -> tuple[str, str]:
    """Builds take their version from `git describe`. If the last tag is too old, a commit must be joined to it.

    Returns that commit, which is the oldest so far, and the tag's.
    """
    oldest = next((each for each in reversed(objects.values()) if each.kind == "commit"), None)
    if oldest and oldest.about:  # It has parents, so the history was cut.
        name = ask(common, "describe", "--abbrev=0", head) or ask(common, "describe", "--abbrev=0", "--tags", head)
        ids = ask(common, "rev-parse", f"refs/tags/{name}", f"refs/tags/{name}^{{commit}}") if name else None
        if ids and (tagged := ids.split()[1]) not in objects:
            _add_recent(objects, private, ids.split(), "--max-count=1")
            return oldest.id, tagged
    return "", ""


def _add_recent(objects: dict[str, _Object], private: PrivateRepository, tips: list[str], *options: str) -> None:
    """Whole commits, the newest first, until there is no more room."""
    walk = ("--objects", "--in-commit-order", "--parents", "--missing=allow-any", f"--max-count={MOST_COMMITS}")
    listing = private("rev-list", *walk, *options, "--stdin", stdin="".join(f"{tip}\n" for tip in tips).encode())
    # Branches share most of their files. Commits stay in the list, as each is a place at which to stop.
    if known := {each.id.encode() for each in objects.values() if each.kind != "commit"}:
        listing = b"".join(line + b"\n" for line in listing.split(b"\n")[:-1] if line.partition(b" ")[0] not in known)
    commits = spent = 0  # The first commit's files do not count as spent.
    for line in os.fsdecode(private("cat-file", _DESCRIPTION, "--buffer", stdin=listing)).split("\n")[:-1]:
        id_, kind, *rest = line.split(" ", 3)
        if kind == "commit":
            if spent > MOST_BYTES:
                break
            commits += 1
        if rest and id_ not in objects:  # A partial clone lacks some.
            size, about = rest
            objects[id_] = added = _Object(id_, kind, int(size), about)
            spent += added.size if commits > 1 and added.size <= LARGEST_OBJECT else 0


def _contents(private: PrivateRepository, objects: list[_Object]) -> Iterator[tuple[_Object, bytes | None]]:
    """None for a file that is too large to read."""
    batches: list[list[_Object]] = [[]]
    size = 0
    for each in objects:
        if each.kind == "blob" and each.size > LARGEST_OBJECT:
            yield each, None
            continue
        if (size := size + each.size) > MOST_BYTES:
            batches.append([])
            size = each.size
        batches[-1].append(each)
    for batch in batches:
        yield from zip(batch, private.contents([each.id for each in batch]), strict=True)
