"""What a person and an agent are told of a service that is down."""

import json
import re
import socket
from itertools import pairwise

import pytest

from gate.incidents.life import is_reminder_due
from gate.wording import DAY, HOUR
from tests.repair.test_heartbeat import tamper
from tests.support.cli import alive, wait_for
from tests.support.programs import install
from tests.support.scenes import IDLE, UNHEALTHY, made_up_secret, release, until_released


def service(gate, name="down"):
    """A health probe, and the file that makes it fail."""
    down = gate.notes / name
    down.touch()
    return str(install(gate, f"{name}-healthcheck", f"[ -e {down} ] || exit 0; {UNHEALTHY}")), down


def let_pass(gate, seconds):
    tamper(gate, f"UPDATE incidents SET opened = opened - {seconds}, closed = closed - {seconds}")
    tamper(gate, f"UPDATE outbox SET created = created - {seconds}, retry = retry - {seconds}")


def test_down_is_told_before_the_diagnosis_and_recovery_says_how_long_it_took(gate, server):
    probe, down = service(gate)
    gate.new("1h", probe, "--notify", f"json://{server.place}/", agent=f"{until_released(gate)}; echo The pool is dry.")
    wait_for(lambda: gate.notices)
    release(gate)
    wait_for(lambda: len(gate.notices) == 2)
    let_pass(gate, 1500)
    down.unlink()
    gate("wake", code=0)
    wait_for(lambda: len(gate.notices) == len(server.posts) == 3)
    first, second, third = sent = [json.loads(body) for _, _, body in server.posts]
    assert [each["type"] for each in sent] == ["failure", "info", "success"]
    assert first["title"].startswith(f"gate: c is down on {socket.gethostname().partition('.')[0]}: curl: (22)")
    assert "failing since" in first["message"]
    assert "The pool is dry." in second["message"]
    assert re.search(r"after 2[5-9]m", third["title"])


def test_a_run_that_finds_nothing_is_not_called_a_diagnosis(gate):
    gate.once(service(gate)[0], agent="exit 1", code=1)
    assert gate.notices == [f"gate: c {what} (incident 1)" for what in ("is down", "could not be diagnosed")]
    assert "diagnosis" not in gate.status()["note"]


def test_a_long_outage_brings_reminders(gate):
    probe, _ = service(gate)
    for hours in (0, 0.9, 0.2, 1.5, 1):
        if hours:
            let_pass(gate, hours * HOUR)
        gate.once(probe, code=1)
    assert gate.notices == ["gate: c is down (incident 1)", *["gate: c is still down (incident 1)"] * 2]
    assert re.search("failing for 3h3[6-9]m", gate.told.text)


@pytest.mark.parametrize("interval", [60, 419, 1800, 3599, 3600])
def test_reminders_grow_apart_up_to_a_day(interval):
    told = [0]
    for now in range(0, 6 * DAY, interval):
        if is_reminder_due(0, told[-1], now):
            told.append(now)
    gaps = [later - earlier for earlier, later in pairwise(told)]
    assert gaps == sorted(gaps)
    assert HOUR <= gaps[0] < HOUR + interval
    assert DAY <= gaps[-1] < DAY + interval


def test_a_flapping_service_is_one_incident_with_one_diagnosis(gate):
    probe, down = service(gate)
    for _ in range(3):
        down.touch()
        assert gate.once(probe, agent=IDLE, code=1)["incident"] == 1
        down.unlink()
        gate.once(probe, agent=IDLE, code=0)
    heard = [
        f"gate: c {what} (incident 1)" for what in ("is down", "has a diagnosis", "has recovered", "is down again")
    ]
    assert (len(gate.runs), gate.notices) == (1, heard)
    let_pass(gate, HOUR)
    gate("tick", code=0)
    assert gate.notices == [*heard, "gate: c has recovered (incident 1)"]
    down.touch()
    assert gate.once(probe, code=1)["incident"] == 2


def test_the_owner_is_not_told_of_a_recovery_that_their_apply_caused(gate):
    gate.once("test -f ok", agent="touch ok", code=1)
    gate("apply", code=0)
    gate("once", "c", code=0)
    assert gate.notices == ["gate: c has a verified patch (incident 1)"]


def test_a_diagnosis_is_told_the_story_so_far(gate):
    prompt, depth = gate.tally("prompt"), gate.tally("depth")
    gate.commit()
    gate.git("commit", "--allow-empty", "-m", "Halve the workers")
    gate.once(UNHEALTHY, name="db")
    for value in (40, 90, 250):
        depth.path.write_text(f"{value}\n")
        gate.once(f"cat {depth}", "--max-value", "100", agent=f"cat > {prompt}")
    for fact in ("began at", "value 40", "value 90", "value 250", "Halve the workers", "failing: db"):
        assert fact in prompt.text
    assert "gate: c is out of bounds (incident 2)" in gate.notices


def test_a_failed_remedy_and_its_error_reach_the_notice_why_and_the_prompt(gate):
    prompt, secret = gate.tally("prompt"), made_up_secret()
    gate.env["ADMIN_TOKEN"] = secret
    remedy = gate.write("restart", 'echo "no sudo for $ADMIN_TOKEN" >&2; exit 3')
    for _ in range(2):
        options = ("--remedy", f"sh {remedy}", "--remedy-wait", "0", "--max-remedies", "1")
        gate.once(UNHEALTHY, *options, agent=f"cat > {prompt}", code=1)
    for text in (gate.told.text, prompt.text, gate.json("why")["reason"]):
        assert "exit 3: no sudo for" in text
        assert secret not in text


def test_a_restart_outlasts_the_probes_timeout_and_its_server_can_go_on_printing(gate):
    down, printed = gate.write("../down"), gate.tally("printed")
    server = f"({until_released(gate)}; head -c 3000000 /dev/zero && {printed.add}) &"
    remedy = ("--remedy-wait", "0", "--remedy", f"{server} sleep 0.3; rm {down}")
    gate.once("sleep 600", "--timeout", "0.1s", "--confirm", "1", *remedy)  # It times out however busy the machine is.
    release(gate)
    assert not down.exists()
    assert not alive(wait_for(lambda: printed.pids)[0])


def test_after_does_not_hide_an_outage_behind_a_probe_that_cannot_run(gate):
    gate.once("uninstalled-client ping", name="db", code=1)
    gate.once(service(gate, "api")[0], "--after", "db", code=1)
    assert "gate: c is down (incident 2)" in gate.notices


def test_after_holds_remedies_and_believes_no_old_failure(gate):
    (db, db_down), (api, api_down), restarts = service(gate, "db"), service(gate, "api"), gate.tally("restarts")
    options = ("--after", "db", "--remedy-wait", "0", "--remedy", f"{restarts.add}; rm {api_down}")
    gate.once(db, name="db", code=1)
    assert "No remedy while db fails" in gate.once(api, *options, code=1)["reason"]
    assert (len(restarts), gate.notices) == (0, ["gate: db is down (incident 1)"])
    db_down.unlink()
    assert gate.once(api, *options, code=0)["outcome"] == "remedied"
