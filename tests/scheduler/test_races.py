"""Each test puts a rival between two steps of gate's work, where chance would seldom put it."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from gate.checks.store import Saved
from gate.ledger import checks, incidents, ticks
from gate.ledger.records import Cause
from gate.ledger.sqlite import Sqlite
from gate.repair.run import heartbeat
from gate.scheduler import client, lifecycle, turn
from gate.scheduler.scheduler import Scheduler
from gate.scheduler.timekeeper import Turn
from gate.system import process
from gate.system.home import Home
from gate.system.locks import try_lock
from gate.system.waiting import CancelToken, Interrupted
from gate.tick.run import tick
from gate.workspace.loaded import LoadedCheck
from tests.ledger.rows import queued, register


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "gate", tmp_path / "gate")


@pytest.fixture
def db(home):
    with closing(Sqlite(home)) as ledger:
        yield ledger


@pytest.fixture
def one_tick_watch(db, tmp_path):
    (project := tmp_path / "project").mkdir()
    options = {"name": register(db), "probe": "true", "cwd": str(project), "max_ticks": "1"}
    return LoadedCheck(db.home, Saved(options, {"PATH": os.defpath}, []), {})


def test_a_last_tick_that_ends_just_after_the_next_slot_has_counted_is_still_the_last(db, one_tick_watch, monkeypatch):
    def count_and_then_let_the_last_tick_end(db, loaded, end_if_over=turn.end_if_over):
        is_over = end_if_over(db, loaded)
        tick(db, loaded, Cause.TIMER)
        return is_over

    monkeypatch.setattr(turn, "end_if_over", count_and_then_let_the_last_tick_end)
    Scheduler(db, {}).tick(one_tick_watch, Turn("c", Cause.TIMER, None))
    assert ticks.recent_outcomes(db, "c", 5) == ["passed"]


def test_an_agent_that_finds_its_checks_lock_held_is_not_refused_and_its_watch_waits_for_it(db, one_tick_watch):
    incident, asking = queued(db)
    checks.note_health(db, "c", checks.get(db, "c").history, healthy=False)
    with try_lock(one_tick_watch.lock):  # As the next slot does, to see whether the watch can be ended.
        assert heartbeat(db, "default", {"c": one_tick_watch}.get) is None
    assert turn.end_if_over(db, one_tick_watch)
    assert (incidents.queued(db), ticks.has_heartbeat(db, asking.id)) == ([incident], False)


def test_a_command_does_not_start_a_daemon_beside_one_that_has_yet_to_note_its_id(home):
    with try_lock(client.folder(home) / "lock"):
        lifecycle.start(home)
    assert not (client.folder(home) / "inbox").exists()


def test_a_service_that_stands_by_does_not_take_over_from_a_daemon_that_was_shut_down(home, monkeypatch):
    with ExitStack() as first_daemon:
        first_daemon.enter_context(try_lock(client.folder(home) / "lock"))

        def shut_down_meanwhile(_):
            first_daemon.close()
            lifecycle.shut_down(home)

        monkeypatch.setattr(lifecycle, "wait_until_free", shut_down_meanwhile)
        monkeypatch.setattr(lifecycle, "_prepare", lambda *_: pytest.fail("It took over."))
        with pytest.raises(SystemExit, match="0"):
            lifecycle.become_daemon(home)


def test_a_lost_lease_is_named_when_the_keeper_notices_it_before_gate_does():
    with pytest.raises(Interrupted, match="lost its lease"):
        process.run(["sleep", "600"], cwd=Path("/"), env=os.environ, timeout=0, cancel=CancelToken(lease=1e-9))
