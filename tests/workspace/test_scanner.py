"""A scanner that looks again sees what a new one would, and a used copy ends up as a new one would."""

import os
import random
import shutil
import time
from contextlib import suppress

import pytest

from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import reuse, scanner, workspace
from gate.workspace.scanner import Scanner, writes
from gate.workspace.sweep import remove


def stir(top, outside, chance):
    """A few edits of every kind, on so few names that files, links and folders keep taking each other's places."""

    def place():
        path = top.joinpath(*chance.choices("ab", k=chance.randint(1, 3)))
        return path if path.parent.resolve() == path.parent else top / "c"

    def link_to_where_it_went(path):
        moved = path.rename(outside / str(chance.random()))
        path.symlink_to(moved)

    edits = [
        lambda path: path.mkdir(parents=True),
        lambda path: path.mkdir(parents=True),
        lambda path: path.is_symlink() or path.write_text("x" * chance.randrange(9999)),
        lambda path: path.is_symlink() or path.write_text("x" * chance.randrange(9999)),
        lambda path: path.is_symlink() or path.chmod(chance.choice([0o700, 0o755, 0o777, 0o2775])),
        lambda path: path.rename(place()),
        link_to_where_it_went,
        remove,
    ]
    for _ in range(chance.randint(1, 6)):
        with suppress(OSError, shutil.Error):
            chance.choice(edits)(place())


def contents(top):
    found = {}
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (top / parent / name for name in folders + files):
            held = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text()
            found[path.relative_to(top)] = (path.lstat().st_mode, held)
    return found


@pytest.mark.parametrize("seed", range(5))
def test_a_second_look_finds_what_a_first_would(tmp_path, seed):
    chance, top = random.Random(seed), tmp_path.resolve() / "top"
    top.mkdir()
    used, before = Scanner(top), {}
    for _ in range(150):
        stir(top, tmp_path, chance)
        new = Scanner(top)
        new.update()
        assert used.update() == writes(before, new.files)
        assert (used.files, used.folders) == (new.files, new.folders)
        before = new.files


def test_a_folder_is_listed_again_only_if_it_has_changed_or_is_too_new_to_tell(tmp_path, monkeypatch):
    def look(now):
        monkeypatch.setattr(scanner.time, "time_ns", lambda: now)
        listed.clear()
        return list(used.update()), len(listed)

    listed, listdir, used = [], os.listdir, Scanner(tmp_path)
    monkeypatch.setattr(scanner.os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    (tmp_path / "a").mkdir()
    made, later = tmp_path.stat().st_ctime_ns, time.time_ns() + 10**10
    assert [look(made), look(later), look(later)] == [([], 2), ([], 2), ([], 0)]
    (tmp_path / "a/b").touch()
    os.utime(tmp_path / "a", (0, 0))  # The clock may not have moved on since it was made.
    assert look(later) == (["a/b"], 1)


def test_a_used_copy_is_brought_into_line_whatever_happened_on_either_side(rig, tmp_path):
    loaded, chance = rig.project({"kept": ""}).job("exit 1").loaded, random.Random(0)
    outside = tmp_path / "moved"
    outside.mkdir()
    with reuse.keeping_copies():
        for _ in range(40):
            moved = contents(outside)
            with workspace.copied(loaded, NEVER_CANCELLED) as space:
                assert contents(space.root) == contents(space.origin)
                assert contents(outside) == moved  # Nothing was removed through a link.
                stir(space.root, outside, chance)
                stir(space.origin, outside, chance)
