"""Starts, restarts and stops the daemon. client.py describes the files of its folder."""

import os
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gate import GateError
from gate.checks import store
from gate.scheduler import client
from gate.scheduler.client import PATIENCE, Secrets
from gate.system import environment
from gate.system.home import Home
from gate.system.locks import try_lock, wait_until_free
from gate.system.log import log_path
from gate.system.waiting import wait_for

SCHEDULER = "gate.scheduler.loop"
HELD_BACK = (signal.SIGHUP, signal.SIGTERM)  # Blocked until a new supervisor can handle them.


def start(home: Home, offers: Secrets | None = None) -> None:
    """Returns at once. What is sent meanwhile waits in the pipe, and `offers` are read before any tick."""
    with client.turn_lock(home):
        with try_lock(client.folder(home) / "lock") as lock:
            if lock is None:
                return
            argv, inbox = _prepare(home, lock)
            # As much as the pipe holds is written now. The rest must wait for a reader.
            first = client.lines_for("offer", offers or {}).encode()
            sent = os.write(inbox, first) if first else 0
            held = signal.pthread_sigmask(signal.SIG_BLOCK, HELD_BACK)
            try:
                started = client.detach(home, argv, _daemon_environment(), keep=(lock, inbox))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, held)
                os.close(inbox)
            client.note(home, "pid", str(started))
        client.write(home, first[sent:])


def become_daemon(home: Home, from_login: Collection[str] = ()) -> NoReturn:
    """For a service manager. If a daemon is running, this one stands by to take over."""
    if from_login:
        os.environ.update(environment.recover(from_login, os.environ))
    if lost := [name for name in from_login if name not in os.environ]:  # It would open another ledger.
        raise GateError(f"your login shell does not set {' and '.join(lost)}. Export each from its profile.")
    _become_supervisor_unless_running(home)
    while True:
        wait_until_free(client.folder(home) / "lock")
        _become_supervisor_unless_running(home, has_stood_by=True)


def _become_supervisor_unless_running(home: Home, *, has_stood_by: bool = False) -> None:
    """It takes its turn as a command does, so that none finds the daemon's lock held and its files not yet in place."""
    with client.turn_lock(home), try_lock(client.folder(home) / "lock") as lock:
        if lock is None:
            return
        if has_stood_by and was_shut_down(home):
            sys.exit(0)  # After any other code, the service manager would start it again.
        client.note(home, "pid", str(os.getpid()))
        argv, inbox = _prepare(home, lock)
        for each in (lock, inbox):
            os.set_inheritable(each, True)
        signal.pthread_sigmask(signal.SIG_BLOCK, HELD_BACK)
        os.chdir("/")
        os.execv(sys.executable, argv)


def restart(home: Home, offers: Secrets) -> bool:
    """Hands over to a scheduler that runs the gate installed now. False if there was no daemon to restart."""
    before, running = client.noted(home, "scheduler"), client.pid(home)
    if running and client.noted(home, "scheduler-module") != SCHEDULER:
        # Its supervisor would start a module that this gate does not have. The secrets move to a new one.
        held = client.borrow_secrets(home, store.names(home))
        shut_down(home)
        start(home, held)
    elif running:
        client.note(home, "python", sys.executable)
        os.kill(running, signal.SIGHUP)
    else:
        start(home, offers)
    if not wait_for(lambda: client.noted(home, "scheduler") not in (before, ""), PATIENCE, pause=0.02):
        raise GateError(f"the daemon did not start. See {log_path(home)}.")
    if running:
        client.offer_secrets(home, offers)
    return bool(running)


def shut_down(home: Home) -> bool:
    """False if it was not running."""
    stopped = False
    while running := _mark_shut_down(home):  # Another daemon may start as this one stops.
        stopped = True
        for number in (signal.SIGTERM, signal.SIGCONT):
            with suppress(ProcessLookupError):
                os.kill(running, number)
        if not wait_for(lambda: client.pid(home) != running, PATIENCE, pause=0.02):
            raise GateError(f"the daemon (process {running}) does not stop. End it with `kill -9 {running}`.")
    return stopped


def was_shut_down(home: Home) -> bool:
    return (client.folder(home) / "shut-down").exists()


def _mark_shut_down(home: Home) -> int | None:
    """Gives the running daemon's id. A start removes the mark, so none may come between the mark and the look."""
    with client.turn_lock(home):
        client.note(home, "shut-down", "")
        return client.pid_if_running(home)


def _prepare(home: Home, lock: int) -> tuple[list[str], int]:
    """The supervisor's command line, and the open pipe that it is to be given."""
    from gate.system.process import bare_python

    place = client.folder(home)
    for stale in ("inbox", "shut-down"):
        (place / stale).unlink(missing_ok=True)
    os.mkfifo(place / "inbox", 0o600)
    (place / "pid").touch(0o600)  # It is written later, and a supervisor that lacks it stops.
    inbox = os.open(place / "inbox", os.O_RDWR | os.O_NONBLOCK)
    client.note(home, "python", sys.executable)
    client.note(home, "scheduler-module", SCHEDULER)
    supervisor = Path(__file__).with_name("supervisor.py")
    return [*bare_python(supervisor), str(place), str(lock), str(inbox)], inbox


def _daemon_environment() -> dict[str, str]:
    """The daemon outlives this shell, so it keeps none of the shell's secrets but those that reach the ledger."""
    ordinary, secret = environment.split(os.environ)
    return ordinary | {name: value for name, value in secret.items() if name.startswith(("GATE_", "PG"))}
