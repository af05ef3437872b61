"""Looking at a lock takes it for a moment, which must never be mistaken for work under way."""

import fcntl
import time
from types import SimpleNamespace

import pytest

from gate.system import locks
from gate.system.waiting import NEVER_CANCELLED


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lock"


@pytest.fixture
def onlooker(path):
    """Has stalled in the middle of `is_held`, and goes on when it is closed."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield file


def test_an_onlooker_misleads_no_other_and_only_delays_whoever_wants_the_lock(path, onlooker, monkeypatch):
    assert not locks.is_held(path)
    monkeypatch.setattr(locks, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: onlooker.close()))
    with locks.try_lock(path) as first, locks.try_lock(path) as second:
        assert (first is None, second is None, locks.is_held(path)) == (False, True, True)


def test_an_onlooker_that_was_suspended_is_not_waited_for_without_end(path, onlooker, monkeypatch):
    monkeypatch.setattr(locks, "LONGEST_LOOK", 0)
    with locks.try_lock(path) as lock:
        assert lock is None


def test_another_program_that_shares_the_owners_lock_is_not_waited_for(path, onlooker, monkeypatch):
    monkeypatch.setattr(locks, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: onlooker.close()))
    with locks.shared_lock(path, NEVER_CANCELLED, 0) as cancel:
        assert cancel is None
