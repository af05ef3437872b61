"""Through crashes, pauses, clock jumps and wakeups, in any order that a seed can find."""

import os
import threading
from collections import Counter
from functools import partial
from random import Random

import pytest

from gate.agents.record import Ending, Reply
from gate.checks import store
from gate.ledger import budget, checks, heartbeats, incidents, ticks, wakeups
from gate.ledger.records import Cause
from gate.repair.run import heartbeat
from gate.scheduler import roster, turn
from gate.scheduler.scheduler import Scheduler
from gate.tick.run import tick
from gate.workspace.loaded import LoadedCheck
from tests.ledger.conftest import SHARED, Hosts
from tests.ledger.simulation import Simulation

AGENT_OF = {"a": "default", "b": "default", "c": "default", "d": "other"}
MAX_RUNS, RUNS_A_DAY, RUN_COST, DAY_COST = 2, 3, 2, 5
LIMITS = f"{{runs_per_day: {RUNS_A_DAY}, cost_per_run: {RUN_COST}, cost_per_day: {DAY_COST}, timezone: UTC}}"
TABLES = (*checks.OWN_ROWS, "checks", "heartbeats", "spending", "counts", "outages", "stopped_agents")
DAY = 86400

REPLIES = [Reply(Ending.FINISHED, cost=cost) for cost in (RUN_COST, 0.5, None)]
REPLIES.append(Reply(Ending.UNAVAILABLE, cause="It is logged out."))
EVENTS = []


def event(method):
    """Something that can happen to the fleet at any moment."""
    EVENTS.append(method)
    return method


class Host:
    def __init__(self, db):
        self.db, self.loaded_checks = db, {}
        (db.home.config / "agents.yaml").write_text(f"default: {LIMITS}\nother: {LIMITS}\n")
        for name, agent in AGENT_OF.items():
            options = {"name": name, "probe": ["probe"], "cwd": str(db.home.state), "every": "manual"}
            options |= {"agent_cmd": "agent", "agent_timeout": "90m", "max_runs": str(MAX_RUNS)}
            options |= {"confirm": "1", "confirm_delay": "0", "settle": "0"} | ({"agent": agent} if name == "d" else {})
            store.save(db.home, saved := store.Saved(options, {}, []))
            self.loaded_checks[name] = LoadedCheck(db.home, saved, {})
            self.loaded_checks[name].redact = str


class Fleet:
    def __init__(self, world, hosts, seen, seed=0):
        self.seed, self.dice = seed, Random(seed)
        self.world, self.hosts, self.seen, self.db = world, hosts, seen, hosts[0].db
        world.reset()
        for table in TABLES:
            self.db.change(f"DELETE FROM {table}")
        roster.adopt_strays(self.db)
        self.owed = {name: set() for name in AGENT_OF}  # Wakeups that nothing has answered yet.
        self.heard = {}  # By tick: the wakeups that came before its probe.
        self.launches, self.overlaps = [], []
        world.on_probe, world.on_launch = self._probed, self._launched

    def live_through(self, events):
        self.everything_fails(self._name(), self._steps())
        for happen in self.dice.choices(EVENTS, k=events):
            print(f"seed {self.seed}: {happen.__name__}")  # Shown if the test fails.
            happen(self)
            self.no_agent_has_two_runs()
            self.every_wakeup_that_is_owed_an_answer_is_still_on_record()
            self.no_run_goes_past_a_limit()
            self.no_day_is_overspent()
        self.recovers_from_the_death_of_everything()

    def everything_fails(self, first, steps):
        self.world.failing = set(AGENT_OF)
        for name in AGENT_OF:
            checks.hold(self.db, name, None)
        self._wake(self.hosts[0], first, Cause.PERSON).advance(steps)

    @event
    def every_check_has_a_whole_turn(self):
        self.world.reply, host = self.dice.choice(REPLIES), self._host()
        for name in AGENT_OF:
            self._finish(partial(self._turn, host, name, Cause.TIMER))

    @event
    def ticks_race_neck_and_neck(self):
        rivals = [self._timer(self.hosts[at % len(self.hosts)]) for at in range(self.dice.randint(2, 3))]
        stride = self.dice.randint(1, 3)
        while rivals := [each for each in rivals if not (each.done or self.world.runs_agent(each))]:
            for each in rivals:
                each.advance(stride)

    @event
    def a_timer_fires(self):
        self._timer(self._host()).advance(self._steps())

    @event
    def a_wakeup_comes(self):
        self._wake(self._host(), self._name(), self.dice.choice([Cause.PERSON, Cause.EVENT])).advance(self._steps())

    @event
    def a_scheduler_makes_its_round(self):
        self.world.spawn(partial(self._round, self._host())).advance(self._steps())

    @event
    def a_process_goes_on(self):
        self.world.reply = self.dice.choice(REPLIES)
        if self.world.live:
            self.dice.choice(self.world.live).advance(self._steps())

    @event
    def a_process_is_killed(self):
        if self.world.live:
            self.dice.choice(self.world.live).kill(self.dice.randint(0, 12))

    @event
    def a_wakeup_is_killed_on_its_way(self):
        self._wake(self._host(), self._name(), Cause.EVENT).kill(self.dice.randint(15, 60))

    @event
    def time_passes(self):
        if self.dice.random() < 0.5:
            self._pause_everything()
        self.world.wait(self.dice.choice([1, 7, 11, 16]))

    @event
    def a_run_is_paused_past_its_lease_and_a_rival_comes(self):
        if any(run.alive for run in self.world.runs):
            self._pause_everything()
            self.world.wait(11)
            self._timer(self._host()).advance()

    @event
    def the_clock_is_set(self):
        self.world.wall += self.dice.choice([-DAY, -3600, 3600, DAY])

    @event
    def a_person_acts(self):
        self.dice.choice([self.stop, self._resume, self._mend_or_break])(self._name())

    def stop(self, name):
        checks.switch_off(self.db, name, "stopped")
        self.owed[name].clear()

    def no_agent_has_two_runs(self):
        assert not self.overlaps

    def every_wakeup_that_is_owed_an_answer_is_still_on_record(self):
        self._strike_off_answered_wakeups()
        on_record = self.db.rows(
            "SELECT check_name FROM wakeups UNION SELECT check_name FROM incidents WHERE queued IS NOT NULL "
            "UNION SELECT check_name FROM heartbeats WHERE finished IS NULL"
        )
        assert {(name,) for name, owed in self.owed.items() if owed} <= set(on_record), "a wakeup was lost"

    def no_run_goes_past_a_limit(self):
        paid = [each for each in self.launches if each[0].reply.ending is not Ending.UNAVAILABLE]
        assert max(Counter(round_ for _, round_, _ in paid).values(), default=0) <= MAX_RUNS
        for account in {account for _, _, account in paid}:
            runs = [run for run, _, each in paid if each == account]
            assert len(runs) <= min(RUNS_A_DAY, budget.spent(self.db, *account).runs)

    def no_day_is_overspent(self):
        for cost, set_aside in self.db.rows("SELECT cost, set_aside FROM spending"):
            assert 0 <= set_aside <= DAY_COST - cost

    def recovers_from_the_death_of_everything(self):
        """Rounds of one scheduler must put it all right, with no help."""
        self.seen.update(runs=len(self.launches), stopped=sum(run.stopped for run in self.world.runs))
        for process in self.world.live:
            process.kill()
        self.world.reply = Reply(Ending.FINISHED, cost=0)
        self.world.wait(11)
        for _ in range(2):
            self._finish(partial(self._round, self.hosts[-1]))
            self.world.wait(1)
        self._strike_off_answered_wakeups()
        waiting = {each.check for each in incidents.queued(self.db)}
        assert {name for name, owed in self.owed.items() if owed} <= waiting, "a wakeup was lost"
        assert not heartbeats.running(self.db)
        assert not ticks.unfinished(self.db)
        self._every_failure_can_have_a_run()

    def _every_failure_can_have_a_run(self):
        self.world.wall += 1000 * DAY
        self.world.runs.clear()
        for name in sorted(self.world.failing):
            self._resume(name)
            self._finish(partial(tick, self.db, self.hosts[0].loaded_checks[name], Cause.TIMER))
        for _ in AGENT_OF:
            self.world.wall += DAY
            self._finish(partial(self._round, self.hosts[0]))
        assert {run.check for run in self.world.runs} >= self.world.failing, "an item is locked for good"

    def _turn(self, host, name, cause):
        record = tick(host.db, host.loaded_checks[name], cause)
        if record and (agent := turn.asked_for(host.db, record)):
            heartbeat(host.db, agent, host.loaded_checks.get)

    def _round(self, host):
        scheduler = Scheduler(host.db, {})
        scheduler.tidy(self.world.wall)
        for each in scheduler.timekeeper.woken(self.world.wall):
            self._turn(host, each.check, None)
        for agent in sorted(set(AGENT_OF.values())):
            heartbeat(host.db, agent, host.loaded_checks.get)

    def _strike_off_answered_wakeups(self):
        for record in [ticks.get(self.db, number) for number in self.heard]:
            if record.finished:
                heard = self.heard.pop(record.id)
                if record.probes and (record.outcome.healthy or record.asleep):  # Or a run is owed too.
                    self.owed[record.check] -= heard

    def _probed(self, name):
        self.heard[threading.current_thread().tick] = set(self.owed[name])

    def _launched(self, run):
        self.owed[run.check].clear()
        rivals = (each for each in self.world.runs if each.alive and each is not run)
        self.overlaps += [each.check for each in rivals if AGENT_OF[each.check] == AGENT_OF[run.check]]
        incident, round_, *account = self.db.row(
            "SELECT incident, round, agent, day FROM heartbeats WHERE check_name = ? AND finished IS NULL",
            run.check,
        )
        self.launches.append((run, (incident, round_), tuple(account)))

    def _resume(self, name):
        checks.switch_on(self.db, name, self.world.wall, None)
        incidents.start_round(self.db, name)
        budget.cut_backoffs_short(self.db)

    def _finish(self, work):
        process = self.world.spawn(work)
        while not process.done:
            process.advance()

    def _mend_or_break(self, name):
        self.world.failing ^= {name}

    def _pause_everything(self):
        for process in self.world.live:
            process.paused_for = process.paused_for or 0

    def _timer(self, host):
        return self.world.spawn(partial(self._turn, host, self._name(), Cause.TIMER))

    def _wake(self, host, name, cause):
        wakeups.add(self.db, name, cause, self.world.wall)
        if checks.is_on(self.db, name):
            self.owed[name].add(object())
        return self.world.spawn(partial(self._turn, host, name, None))

    def _host(self):
        return self.dice.choice(self.hosts)

    def _name(self):
        return self.dice.choice(list(AGENT_OF))

    def _steps(self):
        """All the way, to about the claim, or less."""
        return self.dice.choice([1000, self.dice.randint(8, 30), self.dice.randint(0, 8)])


@pytest.mark.parametrize("hosts", ["sqlite", SHARED[0]], indirect=True)
def test_never_two_runs_nor_one_past_a_limit_nor_a_lost_wakeup_nor_an_item_locked_for_good(hosts, monkeypatch):
    fleet, seen = [Host(hosts.open()) for _ in range(3 if hosts.url else 1)], Counter()
    world = Simulation(monkeypatch, [host.db for host in fleet])
    seeds = int(os.environ.get("LEDGER_SEEDS", 10 if hosts.url else 30))
    for seed in range(seeds):
        Fleet(world, fleet, seen, seed).live_through(events=40)
    assert seen["stopped"], "no agent was stopped, so leases were not put to the test"
    assert seen["runs"] > 2 * seeds, "too few agents ran for this to show anything"
    assert not [log.read_text() for host in fleet if (log := host.db.home.state / "gate.log").exists()]


def test_a_stop_at_any_step_of_a_turn_leaves_no_run_and_no_debt(tmp_path, monkeypatch):
    with Hosts(tmp_path, monkeypatch) as hosts:
        host = Host(hosts.open())
        world = Simulation(monkeypatch, [host.db])
        for steps in range(30):
            fleet = Fleet(world, [host], Counter())
            fleet.everything_fails("a", steps)
            fleet.stop("a")
            while world.live:
                world.live[0].advance()
            assert not heartbeats.running(host.db)
            assert sum(each.runs for each in incidents.all_open(host.db).values()) == len(world.runs)
        assert world.runs, "the last stop should have come too late"
