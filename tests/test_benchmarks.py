"""Short, untimed runs of the benchmarks, and proof that the soak's audit can fail."""

import fcntl
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.month.chart import chart
from benchmarks.month.score import GATE, play
from benchmarks.month.world import Mix
from benchmarks.soak.audit import audit
from benchmarks.soak.bout import bout
from benchmarks.soak.stage import CHECKS, Stage, Victim
from benchmarks.waiting.tools import Gate as MeasuredGate
from gate.ledger import retention
from tests.support.cli import GATE as COMMAND

BUSY_DAYS = Mix("Busy", flake=0.2, outages=20, sittings=3, defects=40)


@pytest.fixture(scope="module")
def scores():
    return play(BUSY_DAYS, range(1), days=3)


@pytest.fixture
def stage(tmp_path):
    stage = Stage(Path(COMMAND), tmp_path)
    stage.set_up()
    yield stage
    stage.clear()


def kinds(faults):
    return {kind for kind, _ in faults}


def test_in_simulated_days_gate_wakes_for_the_defects_and_wastes_least(scores):
    heartbeat, usual, careful, gate = scores.values()
    assert heartbeat.wakes == 3 * 48
    assert heartbeat.wasted > usual.wasted > careful.wasted > gate.wasted
    assert gate.lasting > 0
    assert gate.missed == 0
    assert gate.waste["flake"] == 0


def test_a_simulation_is_repeatable(scores):
    assert play(BUSY_DAYS, range(1), days=3)[GATE] == scores[GATE]


def test_the_chart_names_every_watcher(scores):
    assert set(scores) <= set(ElementTree.fromstring(chart(scores)).itertext())


def test_a_written_history_is_one_that_gate_can_read(tmp_path):
    gate = MeasuredGate([COMMAND], tmp_path)
    gate.add([["true"]], 1800, history=2 * retention.TICKS)
    with closing(gate.ledger()) as db:
        assert db.value("SELECT count(*) FROM ticks") <= retention.TICKS + retention.EVERY
    assert b"healthy" in gate.run("status")


@pytest.mark.parametrize("victim", [Victim.TICK, Victim.SCHEDULER])
def test_a_few_kills_leave_nothing_behind(stage, victim):
    assert bout(stage, victim, 3, random.Random(0)).total() == 3
    # A temporary folder may wait for a later sweep, depending on the moment of the kill.
    assert [fault for _, fault in audit(stage) if "temporary folder" not in fault] == []


def test_the_audit_finds_each_fault_that_is_planted(stage):
    bout(stage, Victim.ONCE, 0, random.Random(0))
    assert audit(stage) == []

    def start_an_agent_behind_gates_back():
        subprocess.run(stage.actor("agent", CHECKS[0]), cwd=stage.folder, env=stage.env, check=True)

    start_an_agent_behind_gates_back()
    assert kinds(audit(stage, patience=0)) == {"orphan", "uncounted attempt"}
    start_an_agent_behind_gates_back()
    assert "doubled agent or probe" in kinds(audit(stage, patience=0))

    with (stage.home / f"locks/{CHECKS[0]}.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "stuck lock" in kinds(audit(stage, patience=0))
    (stage.project / "cart.py").write_text("")
    assert "stray file or traceback" in kinds(audit(stage, patience=0))

    with closing(sqlite3.connect(stage.home / "ledger.db")) as ledger:
        ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = (stage.home / "ledger.db").read_bytes()
    (stage.home / "ledger.db").write_bytes(whole[: len(whole) // 2])
    assert "damaged ledger" in kinds(audit(stage, patience=0))
