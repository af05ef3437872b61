"""The pure decisions, over seeded inputs."""

import random
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.checks.options import Check
from gate.checks.profiles import Profile
from gate.checks.schedule import schedule
from gate.checks.store import Saved
from gate.evidence.record import Evidence, Kind
from gate.ledger import checks, outbox
from gate.ledger.records import Backoff, Cause, Incident, PatchRecord, PatchState, Spent
from gate.ledger.sqlite import Sqlite
from gate.probe.run import ProbeResult
from gate.repair import limits
from gate.system.home import Home
from gate.tick import decide
from gate.tick import run as tick_module
from gate.workspace.loaded import LoadedCheck

CHECK = Check(probe=("true",), name="c", cwd=Path("/"))
NOW = 1_800_000_000.0


def failure(*failures, kind=Kind.DEFECT):
    return Evidence(kind, "rule", "line", "It failed.", "print", failures or ("test_one",), "excerpt")


def maybe(value):
    return st.sampled_from([None, value])


@given(
    st.builds(lambda **options: replace(CHECK, **options), max_runs=st.integers(0, 3), ask=st.booleans()),
    st.builds(
        lambda evidence, **fields: Incident(1, "c", NOW, evidence, **fields),
        st.sampled_from([failure(kind=kind) for kind in Kind]),
        runs=st.integers(0, 4),
        approved=st.booleans(),
    ),
    st.builds(
        lambda **facts: decide.Facts(**facts),
        causes=st.sets(st.sampled_from(Cause), min_size=1),
        hold=maybe("held"),
        waiting=maybe(PatchRecord(1, "c", 1, PatchState.VERIFIED, False, "", None, (), (), None)),
        blockers=st.sampled_from([(), ("db",)]),
        operation=maybe("rebase"),
        edit=st.sampled_from([None, ("a.py", NOW - 1), ("a.py", NOW - 1000)]),
        backoff=maybe(Backoff(NOW, 1, 4, NOW + 60, "quota")),
    ),
)
def test_a_wake_happens_exactly_when_nothing_forbids_it(check, incident, facts):
    editing = facts.edit == ("a.py", NOW - 1) and facts.causes <= {Cause.TIMER, Cause.EVENT}
    forbidden = (
        incident.evidence.kind is Kind.ENVIRONMENT
        or incident.runs >= check.max_runs
        or Cause.STOP_HOOK in facts.causes
        or (check.ask and not incident.approved)
        or any((facts.hold, facts.waiting, facts.blockers, facts.operation, facts.backoff, editing))
    )
    decision = decide.decide(check, incident, facts, NOW)
    assert (decision.asleep is not None) == forbidden
    assert decision.reason.endswith((".", "quota", "held"))


@given(st.floats(0.01, 5), st.floats(0, 20), st.integers(0, 30), st.randoms(use_true_random=False))
def test_runs_that_keep_to_their_own_limit_never_pass_the_days(per_run, per_day, runs, chance):
    profile, spent = Profile(cost_per_run=per_run, cost_per_day=per_day, runs_per_day=runs), Spent()
    while not limits.why_not_start(profile, spent, NOW, stopped=False, busy_with=None):
        spent = spent._replace(runs=spent.runs + 1, cost=spent.cost + chance.uniform(0, limits.run_cost(profile)))
    assert spent.runs <= runs
    assert spent.cost <= per_day + 1e-6


def test_the_queue_goes_by_group_then_priority_then_age():
    def item(name, opened=5, **fields):
        return Incident(1, name, opened, failure(), **fields)

    in_order = [
        item("in progress", runs=1, priority=-9),
        item("approved", approved=True),
        item("sent back", runs=1, sent_back=True, priority=9),
        item("urgent", priority=20),
        item("old", opened=1),
        item("new"),
        item("routine", opened=0, routine=True),
    ]
    assert sorted(random.Random(0).sample(in_order, len(in_order)), key=limits.place_in_queue) == in_order


@pytest.mark.parametrize("start", ["2027-03-13", "2027-11-06"])
@pytest.mark.parametrize(("words", "a_day"), [("30 1 * * *", 1), ("30 2 * * *", 1), ("*/30 * * * *", 48), ("30m", 48)])
def test_a_clock_change_neither_doubles_nor_spins_a_schedule(start, words, a_day):
    zone, every = ZoneInfo("America/New_York"), schedule(words)
    slots = [every.after(begin := datetime.fromisoformat(start).replace(tzinfo=zone).timestamp(), begin, zone)]
    while slots[-1] <= begin + 3 * 86400:
        slots.append(every.after(slots[-1], slots[-1] + 1, zone))
    assert len(slots) - 1 == 3 * a_day
    assert min(later - earlier for earlier, later in pairwise(slots)) >= 0.9 * 86400 / a_day


@given(st.integers(1, 86400), st.lists(st.floats(0, 1e6), max_size=20))
def test_an_interval_never_drifts_and_catches_up_once(seconds, delays):
    every, due = schedule(f"{seconds}s"), NOW
    for delay in delays:
        now = due + delay
        due = every.after(due, now, None)
        assert (due - NOW) % seconds == 0
        assert now < due <= now + seconds


class Suite:
    """The real tick and ledger, with a probe whose tests each fail at their own rate."""

    def __init__(self, folder, monkeypatch, seed, rates):
        (folder / "project").mkdir()
        options = {"name": "c", "probe": "suite", "cwd": str(folder / "project"), "confirm_delay": "0", "settle": "0"}
        self.loaded = LoadedCheck(Home(folder, folder), Saved({**options, "agent_cmd": "true"}, {}, []), {})
        self.db, self.chance, self.rates = (Sqlite(self.loaded.home), random.Random(seed), dict.fromkeys(rates, 0))
        checks.register(self.db, "c", "", "", "", NOW)
        monkeypatch.setattr("gate.workspace.loaded.probe", self.probe)
        monkeypatch.setattr("gate.workspace.workspace.Workspace.probe", self.probe)
        assert not self.asks_for_an_agent()
        self.rates = rates

    def probe(self, *_, **__):
        failed = [name for name, rate in self.rates.items() if self.chance.random() < rate]
        return ProbeResult(int(bool(failed)), "", failure(*failed) if failed else None)

    def asks_for_an_agent(self):
        record = tick_module.tick(self.db, self.loaded, Cause.TIMER)
        assert record.outcome != "interrupted", record.reason
        return record.outcome == "failing" and not record.asleep


@pytest.mark.parametrize(("seed", "rates"), [(0, {"a": 0.05}), (1, {"a": 0.4}), (2, {"a": 0.3, "b": 0.3, "c": 0.3})])
def test_a_flake_wakes_nothing_in_100_ticks_until_it_turns_permanent(tmp_path, monkeypatch, rates, seed):
    suite = Suite(tmp_path, monkeypatch, seed, dict(rates))
    assert not any(suite.asks_for_an_agent() for _ in range(100))
    assert [item.notice.topic for item in outbox.unsent(suite.db)] == ["flaky"]
    suite.rates["a"] = 1
    assert any(suite.asks_for_an_agent() for _ in range(3))
    suite.db.close()
