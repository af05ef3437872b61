"""`healthy` means a recent pass. Each way of going quiet makes `status` exit 1, and reaches a person."""

import fcntl
import os
import pty
import subprocess

import pytest

from gate.system.home import Home
from gate.system.locks import is_held, lock_of
from tests.repair.test_heartbeat import tamper
from tests.support.cli import QUICK, wait_for
from tests.support.programs import hurry, install
from tests.support.scenes import FAILS, made_up_secret, release, until_released


def test_a_probe_that_hangs_is_told_of_while_it_hangs(gate):
    hung = gate.notes / "hung"
    probe = f"[ ! -e {hung} ] || {until_released(gate)}"
    gate.once(probe, code=0)
    hung.touch()
    running = gate.start("once", "c", env=hurry(gate, 200))
    wait_for(lambda: gate.notices == ["gate: c gives no answer"])
    assert "overdue" in gate("status", code=1).stdout
    assert gate("why", "c").stdout.startswith("Now: overdue")
    release(gate)
    assert running.wait() == 0
    assert gate.notices == ["gate: c gives no answer", "gate: c answers again"]
    gate("status", code=0)


def test_a_lock_that_is_never_let_go_is_told_of_once(gate):
    with (gate.notes / "lock").open("w") as lock:
        gate.once("true", "--lock", lock.name, code=0)
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(2):
            gate("once", "c", code=75)
        assert (gate.status()["state"], gate.notices) == ("healthy", [])
        tamper(gate, "UPDATE ticks SET started = started - 86400, finished = finished - 86400")
        for _ in range(2):
            gate("once", "c", code=75)
        assert "another program" in gate("status", code=1).stdout
        assert gate.notices == ["gate: c gives no answer"]
    gate("once", "c", code=0)
    gate("status", code=0)
    assert gate.notices[1:] == ["gate: c answers again"]


def test_ticks_that_keep_being_killed_are_told_of_by_the_next_before_it_dies_too(gate):
    doomed, began = gate.notes / "doomed", gate.tally("began")
    gate.once(f"[ ! -e {doomed} ] || {{ echo >> {began}; {until_released(gate)}; }}", code=0)
    doomed.touch()
    for number, end in enumerate(("kill", "terminate", "kill", "terminate"), 1):
        assert not gate.notices
        tamper(gate, "UPDATE ticks SET started = started - 600, finished = finished - 600, due = due - 600")
        wait_for(lambda: not is_held(lock_of(Home(gate.home, gate.home), "c")))
        running = gate.start("once", "c")
        wait_for(lambda count=number: began.text.count("\n") == count)
        getattr(running, end)()
        running.wait()
    assert gate.notices == ["gate: c gives no answer"]
    assert "3 ticks were cut short" in gate.told.text
    gate("status", code=1)
    doomed.unlink()
    for _ in range(2):
        gate("once", "c", code=0)
    assert gate.notices[1:] == ["gate: c answers again"]


@pytest.mark.parametrize("answer", [(404, b"not found"), (200, b"OK (not found)")])
def test_a_ping_that_the_monitor_refuses_is_told_of(gate, server, answer):
    server.answer = answer
    for _ in range(2):
        gate.once("true", "--ping", f"http://{server.place}/id", code=0)
    assert "pings" in gate("status", code=1).stdout
    assert "pings" in gate("why", "c").stdout
    assert gate.notices == ["gate: c cannot ping its monitor"]
    server.answer = (200, b"OK")
    gate("once", "c", code=0)
    gate("status", code=0)


def test_a_monitor_that_is_down_is_told_of_only_after_an_hour(gate, server):
    server.answer = (503, b"")
    gate.once("true", "--ping", f"http://{server.place}/id", code=0)
    assert (gate.status()["state"], gate.notices) == ("healthy", [])
    tamper(gate, "UPDATE troubles SET since = since - 3600")
    gate("once", "c", code=0)
    assert (gate.status()["state"], len(gate.notices)) == ("needs-person", 1)


def test_a_notice_that_cannot_be_delivered_finds_other_ways(gate, server):
    desktop, mended = gate.tally("desktop"), gate.notes / "mended"
    for program in ("notify-send", "osascript"):
        install(gate, program, f'echo "$*" >> {desktop}')
    gate.once("true", name="other")
    options = ("--notify-cmd", f"test -e {mended}", "--ping", f"http://{server.place}/id")
    gate.once(FAILS, *options, code=1)
    assert "gate: c is failing" in desktop.text
    for _ in range(3):
        gate.once("true", *options, code=0)
    assert gate.notices == ["gate: c cannot deliver its notices"]
    assert server.posts[-1][0] == "/id/fail"
    assert "not delivered" in gate("status", "c", code=1).stdout
    assert "gate set c" in gate.status("c")["note"]
    tamper(gate, "UPDATE outbox SET attempts = 26, retry = created WHERE retry IS NOT NULL")  # A day later.
    gate("once", "c", code=0)
    assert gate.notices == ["gate: c cannot deliver its notices"] * 2
    tamper(gate, "UPDATE outbox SET retry = created WHERE retry IS NOT NULL")
    mended.touch()
    gate("once", "c", code=0)
    gate("status", code=0)


def test_a_secret_url_in_the_notice_command_works_under_cron_and_no_other_secret_is_kept(gate):
    url, other = f"https://hooks.example.com/services/{made_up_secret()}", made_up_secret()
    command = f'[ "${{HOOK_SECRET_URL}}" = "$(cat {gate.tally("url")})" ] && cat >> {gate.told}'
    gate.tally("url").path.write_text(url)
    secrets = {"HOOK_SECRET_URL": url, "OTHER_TOKEN": other}
    gate.once(f"test ! -e down || {{ echo $HOOK_SECRET_URL; {FAILS}; }}", "--notify-cmd", command, env=secrets, code=0)
    gate.write("down")
    gate("once", "--now", "c", code=1)
    assert len(gate.notices) == 1
    assert url not in gate.told.text
    assert other not in (gate.home / "checks/c.json").read_text()


def test_a_notice_script_that_fails_under_cron_is_said_to_lack_its_secret(gate):
    script = gate.write("../tell.sh", 'test -n "$HOOK_TOKEN"')
    gate.once(f"test ! -e down || {{ {FAILS}; }}", "--notify-cmd", f"sh {script}", env={"HOOK_TOKEN": made_up_secret()})
    gate.write("down")
    assert "ran without HOOK_TOKEN" in gate("once", "--now", "c", code=1).stderr


def test_a_check_with_no_schedule_is_idle_once_it_misses_its_own_rhythm(gate):
    def after(days):
        tamper(gate, f"UPDATE ticks SET started = started - {days} * 86400, finished = finished - {days} * 86400")
        return gate.json("status", code=0)[0]["state"]

    gate.once("true", code=0)
    assert (after(1), after(6)) == ("healthy", "idle")
    gate("once", "c", code=0)  # It may be a weekly job.
    assert (after(13), after(2)) == ("healthy", "idle")
    assert "Its last pass was 15d ago" in gate.status()["note"]


def test_notices_that_were_held_up_arrive_in_order(gate):
    online, down = gate.notes / "online", gate.notes / "down"
    down.touch()
    gate.once(f"[ ! -e {down} ] || {{ {FAILS}; }}", "--notify-cmd", f"test -e {online} && cat >> {gate.told}", code=1)
    tamper(gate, "UPDATE outbox SET attempts = 12, retry = retry + 3000")  # The machine has been offline for hours.
    down.rename(online)
    gate("once", "c", code=0)
    assert gate.notices == ["gate: c is failing (incident 1)", "gate: c has recovered (incident 1)"]


def test_a_notice_that_has_no_channel_is_shown_once_by_the_next_command_on_a_terminal(gate):
    (gate.root / "empty").mkdir()
    no_desktop = {"PATH": str(gate.root / "empty")}
    gate("once", "--name", "c", *QUICK, "--agent", "none", "--", FAILS, env=no_desktop, code=1)
    assert "reached nobody" not in gate("status").stderr

    def on_a_terminal():
        ours, theirs = pty.openpty()
        subprocess.run([*gate.program, "status"], cwd=gate.project, env=gate.env, stdout=theirs, stderr=theirs)
        os.write(theirs, b"The end.")
        shown = b""
        while not shown.endswith(b"The end."):
            shown += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return shown.decode()

    assert "gate: c is failing" in on_a_terminal()
    assert "gate: c is failing" not in on_a_terminal()
