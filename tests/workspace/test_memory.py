"""A copy of many small files is kept in memory, and any other on the disk."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from gate.system import sandbox
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import memory, reuse, trials, workspace
from tests.workspace.test_reuse import PROBE


@pytest.fixture(autouse=True)
def _only_where_it_applies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "LEAST_FREE", 2 * memory.LEAST_FREE)  # So that it cannot run short during the test.
        if not (sandbox.can_overlay() and memory.has_room()):
            pytest.skip("this machine has too little room for a copy in memory")


@pytest.fixture
def loaded(rig, monkeypatch):
    monkeypatch.setattr(memory, "FEWEST_FILES", 2)
    monkeypatch.setattr(tempfile, "tempdir", "/tmp")
    return rig.project().job("exit 1").loaded


def is_in_memory(loaded):
    with workspace.copied(loaded, NEVER_CANCELLED) as space:
        return space.root.is_relative_to(memory.FOLDER)


def test_a_repair_in_memory_runs_the_projects_scripts_and_leaves_nothing_behind(gate):
    (gate.project / "many").mkdir()
    for number in range(memory.FEWEST_FILES):
        (gate.project / f"many/{number}").touch()
    gate.write("check", f"#!/bin/sh\n{PROBE}\n").chmod(0o755)
    gate.write("state", "broken")
    gate.commit()
    where = gate.tally("where")
    agent = f"{{ readlink -f $(cat .git/objects/info/alternates); stat -f -c %T .; }} >> {where}; echo fixed > state"
    assert gate.once("./check", agent=agent)["heartbeat"]["patch"]["state"] == "verified"
    history, file_system = where.lines
    assert (Path(history).is_relative_to(memory.FOLDER), file_system) == (True, "tmpfs")
    assert not (memory.FOLDER / Path(history).relative_to(memory.FOLDER).parts[0]).exists()


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [(memory, "FEWEST_FILES", 3), (memory, "LEAST_FREE", 1 << 60), (tempfile, "tempdir", "/var/tmp")],
    ids=["few files", "little memory", "TMPDIR is set"],
)
def test_the_disk_is_used_otherwise(loaded, monkeypatch, owner, name, value):
    assert is_in_memory(loaded)
    monkeypatch.setattr(owner, name, value)
    assert not is_in_memory(loaded)


def test_what_a_check_installs_goes_to_the_disk(rig, loaded):
    loaded.check = replace(loaded.check, setup="mkdir -p node_modules; touch node_modules/new")
    assert not is_in_memory(loaded)
    (rig.folder / "node_modules/old").mkdir(parents=True)
    with workspace.copied(loaded, NEVER_CANCELLED) as space:
        assert space.root.is_relative_to(memory.FOLDER)
        assert trials.set_up(space)
        assert not list(space.root.rglob("new"))
        assert not space.run(["ls", "node_modules/new"], timeout=60).code


def test_a_checkout_that_outgrows_memory_between_two_steps_moves_to_the_disk(rig, loaded, monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 100_000)
    with reuse.keeping_copies():
        assert is_in_memory(loaded)
        (rig.folder / "large").write_bytes(bytes(100_000))
        assert not is_in_memory(loaded)
