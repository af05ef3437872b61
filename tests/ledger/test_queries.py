"""Each query, on every database."""

from zoneinfo import ZoneInfo

import pytest

from gate.checks.profiles import Profile
from gate.incidents import recovery
from gate.ledger import (
    budget,
    checks,
    counts,
    heartbeats,
    incidents,
    migrations,
    outbox,
    patches,
    retention,
    ticks,
    wakeups,
)
from gate.ledger.database import LedgerError
from gate.ledger.records import Backoff, Cause, Notice, Outcome, PatchState, ProbeHistory, SkipReason, Spent, Status
from tests.ledger.rows import EVIDENCE, NOW, TERMS, claimed, complete, live_runs, queued, register, ticked

NOTICE = Notice("c", "subject", "topic", None, "title", "body")


def spent(db):
    return budget.spent(db, TERMS.agent, TERMS.day.name)


def test_a_failed_transaction_leaves_nothing_and_the_next_one_works(db):
    def write_then_fail():
        with db.transaction():
            register(db, "lost")
            db.change("INSERT INTO stopped_agents VALUES ('a'), ('a')")

    with pytest.raises(LedgerError):
        write_then_fail()
    with db.transaction(durable=True):
        register(db, "kept")
    assert checks.names(db) == ["kept"]


def test_migrations_run_once_in_order_and_all_or_nothing(hosts, monkeypatch):
    register(hosts.open())
    first, more = migrations.UPGRADES, "CREATE TABLE later (what TEXT); INSERT INTO later VALUES ('once')"
    monkeypatch.setattr(migrations, "UPGRADES", first | {100: more, 101: "INSERT INTO missing VALUES (1)"})
    with pytest.raises(LedgerError):
        hosts.open()
    monkeypatch.setattr(migrations, "UPGRADES", first | {100: more})
    hosts.open()
    db = hosts.open()
    assert (checks.names(db), db.rows("SELECT what FROM later")) == (["c"], [("once",)])
    monkeypatch.setattr(migrations, "UPGRADES", first)
    with pytest.raises(LedgerError, match="from a newer gate"):
        hosts.open()


@pytest.mark.parametrize("text", ["", "it's 100%s ? {clock} \\x00; --", "nul \0 and 名前 🙂", "x" * 200_000], ids=len)
def test_any_text_comes_back_as_it_went_in(db, text):
    name = register(db, "o'brien%s?\\名")
    tick = ticked(db, name, Outcome.FAILING, text, rule=text, line=text)
    assert ticks.get(db, tick.id) == tick
    assert ticks.output(db, name) == (tick.id, text)


def test_registering_again_keeps_the_switch_the_memory_and_the_streak(db):
    register(db)
    for healthy in (True, False, False):
        checks.note_health(db, "c", ProbeHistory(blind=2), healthy=healthy)
    checks.hold(db, "c", "Wait.")
    assert [checks.switch_off(db, "c", "stopped") for _ in range(2)] == [True, False]
    before = checks.get(db, "c")
    register(db)
    assert checks.every(db) == [before]
    assert (before.off, before.hold, before.streak, before.history.blind) == ("stopped", "Wait.", -2, 2)
    assert checks.named_for(db, "identity of c") == ["c"]


def test_a_schedule_is_due_ends_and_stops(db):
    checks.schedule(db, register(db), "every 1m", 60, NOW)
    checks.set_lifetime(db, "c", 600)
    assert checks.due_by(db, NOW) == checks.far_ahead(db, NOW - 3600) == [("c", NOW)]
    assert [checks.next_due(db, NOW - 1, among) for among in (None, ["c", "d"], [])] == [NOW, NOW, None]
    assert [checks.expired_by(db, NOW + after) for after in (599, 601)] == [[], ["c"]]
    checks.switch_off(db, "c", "stopped")
    checks.schedule(db, "c", "every 1m", 60, NOW)
    assert checks.due_by(db, NOW) == []
    checks.switch_on(db, "c", NOW, None)
    assert checks.is_on(db, "c")


def test_history_is_newest_first_and_bounded_while_totals_go_on(db, monkeypatch):
    monkeypatch.setattr(retention, "TICKS", 5)
    register(db)
    made = [ticked(db, output=str(number)) for number in range(retention.EVERY)]
    ticks.begin(db, "c", Cause.TIMER, NOW, NOW + 1)
    assert ticks.history(db, None, 10**9) == ticks.history(db, "c", 5) == made[:-6:-1]
    assert ticks.latest(db, "c", probed=True) == made[-1]
    assert ticks.recent_outcomes(db, "c", 2) == [Outcome.PASSED] * 2
    assert ticks.probing(db) == {"c"}
    assert ticks.last_started(db, "c") == NOW + 1
    assert counts.totals(db) == counts.totals(db, "c") == {"tick:passed": retention.EVERY}


def test_the_wakeups_of_a_dead_tick_are_handed_back(db):
    register(db)
    for cause in [Cause.PERSON] + [Cause.EVENT] * 30:
        wakeups.add(db, "c", cause, NOW)
    assert db.value("SELECT count(*) FROM wakeups") == 1 + wakeups.MOST_WAITING
    assert wakeups.next_due(db, NOW - 1) == NOW
    dead = ticks.begin(db, "c", Cause.TIMER, None, NOW)
    assert wakeups.claim(db, "c", dead.id) == {Cause.PERSON, Cause.EVENT}
    assert wakeups.pending(db, NOW) == []
    recovery.after_crash(db, "c", NOW)
    assert wakeups.pending(db, NOW) == [("c", NOW, NOW, True)]
    assert ticks.latest(db, "c").outcome is Outcome.INTERRUPTED


def test_an_incident_is_one_until_it_closes(db):
    first, _ = queued(db)
    incidents.approve(db, first.id)
    incidents.note_diagnosis(db, first.id, "f1")
    incidents.put_to_sleep(db, first.id, SkipReason.BUSY, keep_place=True)
    again = incidents.open_or_update(db, "c", EVIDENCE, NOW + 1)
    assert again == first._replace(approved=True, diagnosed="f1", asleep=SkipReason.BUSY)
    assert incidents.queued(db, "default") == list(incidents.all_open(db).values()) == [again]
    assert [incidents.close(db, first.id, NOW) for _ in range(2)] == [True, False]
    assert queued(db)[0].id != first.id


@pytest.mark.parametrize(
    ("cost", "after"), [(0.25, Spent(1, 0, 0.25, 0)), (None, Spent(1, 1, 0, 2))], ids=["priced", "unpriced"]
)
def test_a_run_reserves_then_settles(db, cost, after):
    beat = claimed(db)
    assert spent(db) == Spent(1, 0, 0, 2)
    complete(db, beat, cost)
    assert not heartbeats.finish(db, beat.id, Status.FAILED, "Again.", NOW)
    assert spent(db) == after
    wake = heartbeats.last_wake(db, "c")
    assert (wake.evidence, wake.prompt, wake.heartbeat.cost) == (EVIDENCE, "the prompt", cost)
    assert [each.summary for each in heartbeats.attempts(db, incidents.current(db, "c"))] == ["the summary"]


def test_an_estimate_stays_set_aside_when_its_run_has_ended(db):
    beat = claimed(db, terms=TERMS._replace(presume=0))
    heartbeats.charge_estimate(db, beat.id, 1.5)
    complete(db, beat)
    assert budget.spent(db, TERMS.agent, TERMS.day.name).set_aside == 1.5


def test_a_run_that_never_launched_is_given_back(db):
    assert heartbeats.finish(db, claimed(db).id, Status.FAILED, "It died.", NOW)
    assert (spent(db), incidents.current(db, "c").runs) == (Spent(), 0)


@pytest.mark.parametrize(
    "obstacle",
    [
        lambda db: checks.switch_off(db, "c", "stopped"),
        lambda db: checks.hold(db, "c", "Wait."),
        lambda db: budget.stop(db, "default"),
        lambda db: incidents.start_round(db, "c"),
        lambda db: incidents.close(db, incidents.current(db, "c").id, NOW),
        lambda db: budget.reserve(db, TERMS._replace(reserve=9)),
        lambda db: claimed(db, "another"),
        lambda db: claimed(db, "c", TERMS._replace(agent="another")),
    ],
    ids=["off", "held", "agent-off", "resumed", "closed", "no-budget", "agent-busy", "check-busy"],
)
def test_a_claim_that_loses_any_part_takes_nothing(db, obstacle):
    incident, tick = queued(db)
    obstacle(db)
    before = spent(db), heartbeats.running(db), incidents.current(db, "c")
    assert heartbeats.claim(db, incident, tick, TERMS, 3, 600, NOW) is None
    assert (spent(db), heartbeats.running(db), incidents.current(db, "c")) == before


def test_a_run_whose_lease_ran_out_can_neither_go_on_nor_write(db):
    beat = claimed(db)
    assert heartbeats.launch(db, beat.id, EVIDENCE, "the prompt")
    assert heartbeats.renew(db, beat.id, -1)
    assert not heartbeats.renew(db, beat.id, 600)
    assert not heartbeats.holds(db, beat.id)
    assert not heartbeats.launch(db, beat.id, EVIDENCE, "again")
    assert live_runs(db, NOW) == []
    assert not heartbeats.report(db, beat.id, "late", 0.1, 1)
    assert not heartbeats.finish(db, beat.id, Status.SUCCESS, "Late.", NOW)
    assert heartbeats.finished(db, beat.id).reason == "The run lost its lease."
    assert spent(db) == Spent(1, 1, 0, 2)


def test_a_waiting_patch_holds_claims_back_until_it_is_reviewed(db):
    beat = claimed(db)
    number = patches.add(db, beat, "the body", ["calc.py"], ["test_add"], in_tree=False)
    assert patches.move(db, number, PatchState.STALE, PatchState.VERIFIED, "It passes.")
    assert not patches.of_check(db, "c")  # Not until its run has ended.
    complete(db, beat)
    assert patches.of_check(db, "c") == [patches.waiting(db, beat.incident)]
    assert claimed(db) is None
    assert patches.move(db, number, PatchState.VERIFIED, PatchState.REJECTED, "No.", note="Try the parser.")
    assert (patches.get(db, number).note, patches.body(db, number)) == ("Try the parser.", "the body")
    assert claimed(db)


def test_removing_a_check_keeps_what_it_spent(db):
    complete(db, claimed(db), 1.5)
    outbox.post(db, NOTICE, NOW)
    checks.remove(db, "c")
    assert not any(db.value(f"SELECT count(*) FROM {table}") for table in ("heartbeats", *checks.OWN_ROWS))
    assert spent(db).cost == 1.5


def test_a_notice_is_kept_until_it_is_delivered(db):
    outbox.post(db, NOTICE, NOW)
    (item,) = outbox.unsent(db, "c")
    assert outbox.claim(db, item, NOW)
    outbox.release(db, item.id, ["one"], "It timed out.", NOW + 5)
    assert outbox.unsent(db) == [(item.id, NOTICE, NOW, 1, {"one"}, "It timed out.", NOW + 5)]
    assert [outbox.checks_to_retry(db, NOW + after) for after in (4, 5)] == [[], ["c"]]
    outbox.release(db, item.id, ["one", "two"], None, None)
    outbox.post(db, NOTICE, NOW)
    assert outbox.unsent(db) == []


def test_a_backoff_grows_and_ends(db):
    budget.note_backoff(db, "claude", Backoff(NOW, 1, 4, NOW + 60, "Logged out."))
    budget.note_backoff(db, "claude", Backoff(NOW + 1, 2, 8, NOW + 120, "No quota."))
    budget.count_skip(db, "claude")
    assert budget.backoff(db, "claude") == (NOW, 2, 7, NOW + 120, "No quota.")
    budget.cut_backoffs_short(db)
    assert budget.backoff(db, "claude").skips == 0
    budget.end_backoff(db, "claude")
    assert budget.backoff(db, "claude") is None


def test_a_pause_keeps_its_end_through_a_new_schedule_and_then_falls_due(db):
    for name in ("c", "manual"):
        register(db, name)
        assert checks.pause(db, name, NOW + 60)
    checks.schedule(db, "c", "every 10s", 10, NOW)
    checks.end_pauses(db, NOW + 59)
    assert (checks.is_on(db, "c"), checks.due_by(db, NOW + 60)) == (False, [])
    checks.end_pauses(db, NOW + 60)
    assert (checks.is_on(db, "manual"), checks.due_by(db, NOW + 60)) == (True, [("c", NOW + 60)])


def test_a_period_counts_only_what_ended_in_it(db, monkeypatch):
    register(db)
    complete(db, claimed(db), cost=0.5)
    assert [counts.totals_since(db, name, 0)["cost"] for name in (None, "c", "other")] == [0.5, 0.5, 0]
    assert counts.totals_since(db, None, NOW * 2)["wakes"] == 0
    (incident,) = incidents.open_since(db, None, NOW * 2)
    assert (incident.closed, incident.parked, retention.pruned_since(db, None, 0)) == (None, None, [])
    monkeypatch.setattr(retention, "RUNS", 1)
    assert [retention.pruned_since(db, "c", since) for since in (0, NOW * 2)] == [["c"], []]
    assert patches.applied_elsewhere(db, incident.id, on_any_host=True) is None


def test_a_patch_keeps_its_pull_request_when_its_reason_changes(db):
    number = patches.add(db, claimed(db), "the body", [], [], in_tree=False)
    patches.note_published(db, number, "fix", "https://example.com/pull/1")
    patches.note_published(db, number, "another")
    patches.move(db, number, PatchState.STALE, PatchState.VERIFIED, "It passes.")
    assert patches.get(db, number).account.startswith(
        "It is in the pull request https://example.com/pull/1. It passes."
    )


def test_a_patch_can_be_found_however_many_runs_came_after_it(db, monkeypatch):
    monkeypatch.setattr(retention, "RUNS", 1)
    number = patches.add(db, beat := claimed(db), "the body", [], [], in_tree=True)
    complete(db, beat)
    for _ in range(2):
        complete(db, claimed(db))
    retention.prune(db, "c")
    assert [each.id for each in patches.of_check(db, "c")] == [number]
    assert db.value("SELECT count(*) FROM heartbeats") == 2


HOUR = 3600
ZONES = [f"Etc/GMT{hours:+}" for hours in (12, 5, 0, -9, -14)]


@pytest.mark.parametrize("hosts", ["sqlite"], indirect=True)  # A shared ledger's day never depends on TZ.
@pytest.mark.parametrize("released", [False, True], ids=["today's", "released"])
def test_no_other_time_zone_gets_a_second_budget_within_the_day(db, monkeypatch, released):
    profile = Profile(runs_per_day=2)

    def runs_granted(zone, now):
        monkeypatch.setattr("gate.checks.profiles.local_zone", lambda: ZoneInfo(zone))
        terms = TERMS._replace(day=budget.today(db, profile, now), runs_per_day=2)
        granted = sum(budget.reserve(db, terms) for _ in range(3))
        assert budget.spent_today(db, profile, now).runs == 2
        return granted

    for first in ZONES:
        db.change("DELETE FROM spending")
        assert runs_granted(first, NOW) == 2
        midnight = budget.today(db, profile, NOW).ends
        if released:
            db.change("UPDATE spending SET ends = NULL")
        assert [runs_granted(zone, now) for now in (NOW, midnight - 1) for zone in ZONES] == [0] * 10
        assert runs_granted(first, NOW + 72 * HOUR) == 2


@pytest.mark.parametrize("hosts", ["sqlite"], indirect=True)
def test_a_released_day_counts_no_longer_than_it_could_have_lasted(db, monkeypatch):
    monkeypatch.setattr("gate.checks.profiles.local_zone", lambda: ZoneInfo("UTC"))
    complete(db, claimed(db))  # At 08:00 UTC.
    db.change("UPDATE spending SET ends = NULL")
    assert [budget.spent_today(db, Profile(), NOW + hours * HOUR).runs for hours in (0, 23, 24)] == [1, 1, 0]
    assert budget.spent_today(db, Profile(timezone=ZoneInfo("UTC")), NOW + 16 * HOUR).runs == 0
