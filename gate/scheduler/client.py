"""Starts, stops and talks to the daemon, through the files of its folder. It listens on no network port.

    lock         held for as long as the daemon runs
    turn         held by a command while it starts the daemon or writes to it
    inbox        a named pipe
    pid          the supervisor's process id; `scheduler` has the current scheduler's
    python       the interpreter for the next scheduler; `scheduler-module` is what the supervisor has it run
    shut-down    present if it was stopped on purpose; `stopped` is touched when it stops otherwise
    pass         when `gate tick` last ran

The ledger carries all work. The inbox carries only what must not reach the disk, which is a check's secrets, as
lines of JSON, and an empty line that says to look at the ledger now.
"""

import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from gate import GateError
from gate.checks import store
from gate.system import environment
from gate.system.digest import digest_of
from gate.system.home import Home, write_private
from gate.system.locks import is_held, wait_for_lock
from gate.system.log import log_path
from gate.system.waiting import wait_for

if TYPE_CHECKING:
    from gate.workspace.loaded import LoadedCheck

Secrets = Mapping[str, Mapping[str, str]]  # By check, then by variable.

PATIENCE = 45  # Longer than the supervisor takes to replace a stalled scheduler.
SCHEDULER = "gate.scheduler.loop"
REPLY_PATIENCE = 20  # A daemon that has only just been started, on a busy machine, must be waited for.
HELD_BACK = (signal.SIGHUP, signal.SIGTERM)  # Blocked until a new supervisor can handle them.


def folder(home: Home) -> Path:
    """Each ledger has its own daemon."""
    url = os.environ.get("GATE_DB")
    return home.folder(f"daemon-{digest_of(url.encode())[:8]}" if url else "daemon")


def pid(home: Home) -> int | None:
    with _turn_lock(home):
        return _pid_if_running(home)


def start(home: Home, offers: Secrets | None = None) -> None:
    """Returns at once. What is sent meanwhile waits in the pipe, and `offers` are read before any tick."""
    with _turn_lock(home):
        if _pid_if_running(home):
            return
        with wait_for_lock(folder(home) / "lock") as lock:
            argv, inbox = _prepare(home, lock)
            # As much as the pipe holds is written now. The rest must wait for a reader.
            first = _lines("offer", offers or {}).encode()
            sent = os.write(inbox, first) if first else 0
            held = signal.pthread_sigmask(signal.SIG_BLOCK, HELD_BACK)
            try:
                started = _detach(home, argv, _daemon_environment(), keep=(lock, inbox))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, held)
                os.close(inbox)
            _note(home, "pid", str(started))
        _write(home, first[sent:])


def become_daemon(home: Home, from_login: Collection[str] = ()) -> NoReturn:
    """For a service manager. If a daemon is running, this one stands by to take over."""
    if from_login:
        os.environ.update(environment.recover(from_login, os.environ))
    if lost := [name for name in from_login if name not in os.environ]:  # It would open another ledger.
        raise GateError(f"your login shell does not set {' and '.join(lost)}. Export each from its profile.")
    with wait_for_lock(folder(home) / "lock") as lock:
        _note(home, "pid", str(os.getpid()))
        argv, inbox = _prepare(home, lock)
        for each in (lock, inbox):
            os.set_inheritable(each, True)
        signal.pthread_sigmask(signal.SIG_BLOCK, HELD_BACK)
        os.chdir("/")
        os.execv(sys.executable, argv)


def restart(home: Home, offers: Secrets) -> bool:
    """Hands over to a scheduler that runs the gate installed now. False if there was no daemon to restart."""
    before, running = _noted(home, "scheduler"), pid(home)
    if running and _noted(home, "scheduler-module") != SCHEDULER:
        # Its supervisor would start a module that this gate does not have. The secrets move to a new one.
        held = borrow_secrets(home, store.names(home))
        shut_down(home)
        start(home, held)
    elif running:
        _note(home, "python", sys.executable)
        os.kill(running, signal.SIGHUP)
    else:
        start(home, offers)
    if not wait_for(lambda: _noted(home, "scheduler") not in (before, ""), PATIENCE, pause=0.02):
        raise GateError(f"the daemon did not start. See {log_path(home)}.")
    if running:
        offer_secrets(home, offers)
    return bool(running)


def shut_down(home: Home) -> bool:
    """False if it was not running."""
    _note(home, "shut-down", "")
    stopped = False
    while running := pid(home):  # A service manager's daemon may have been standing by.
        stopped = True
        for number in (signal.SIGTERM, signal.SIGCONT):
            with suppress(ProcessLookupError):
                os.kill(running, number)
        if not wait_for(lambda: pid(home) != running, PATIENCE, pause=0.02):
            raise GateError(f"the daemon (process {running}) does not stop. End it with `kill -9 {running}`.")
    return stopped


def was_shut_down(home: Home) -> bool:
    return (folder(home) / "shut-down").exists()


def set_secrets(home: Home, secrets: Secrets) -> None:
    _send(home, _lines("set", secrets))


def offer_secrets(home: Home, offers: Secrets) -> None:
    """The daemon takes only those that it lacks: this shell may be another project's."""
    _send(home, _lines("offer", offers))


def borrow_secrets(home: Home, names: Collection[str]) -> Secrets:
    """What a running daemon holds for these checks, so that a tick from another shell has what its own would."""
    if not names or not pid(home):
        return {}
    reply = folder(home) / f"reply-{os.getpid()}-{threading.get_ident()}"
    reply.unlink(missing_ok=True)
    os.mkfifo(reply, 0o600)
    try:
        with open(os.open(reply, os.O_RDWR), "rb", buffering=0) as pipe:
            _send(home, f"{json.dumps(['lend', reply.name, list(names)])}\n")
            said = b""
            while not said.endswith(b"\n") and select.select([pipe], [], [], REPLY_PATIENCE)[0]:
                said += pipe.read(1 << 16)
    finally:
        reply.unlink()
    return dict(json.loads(said)) if said.endswith(b"\n") else {}


def load_with_secrets(home: Home, name: str) -> "LoadedCheck":
    """The saved check, with the secrets that the daemon holds for it where this process lacks them."""
    from gate.workspace.loaded import LoadedCheck

    saved = store.load(home, name)
    recognised = saved.own(os.environ).keys() & saved.marks.keys()
    lent = {} if recognised >= set(saved.secrets) else borrow_secrets(home, [name]).get(name, {})
    return LoadedCheck(home, saved, {**os.environ, **lent})


def lend_secrets(home: Home, reply: str, secrets: Secrets) -> None:
    """The daemon's answer to `borrow_secrets`. It goes through a pipe, which keeps nothing on disk."""
    with suppress(GateError):
        _write(home, f"{json.dumps(secrets)}\n".encode(), to=reply)


def nudge(home: Home) -> bool:
    """False if no daemon is listening."""
    return _send(home, "\n")


def see_to_wakeups(home: Home, name: str) -> None:
    """Has the daemon answer the check's wakeups. If there is none, a background process does only that."""
    if not nudge(home) and not is_held(waker_lock(home, name)):
        _detach(home, [sys.executable, "-P", "-m", "gate.scheduler.waker", name], os.environ)


def ask_for_rehearsal(home: Home, name: str) -> None:
    """After the check's next pass, its probe is tried in a copy."""
    (home.folder("untried") / name).touch(0o600)


def see_to_rehearsal(home: Home, name: str) -> None:
    """For a check that has just passed: starts the rehearsal, if one was asked for."""
    with suppress(FileNotFoundError):
        os.unlink(f"{home.state}/untried/{name}")
        _detach(home, [sys.executable, "-P", "-m", "gate.scheduler.first_rehearsal", name], os.environ)


def waker_lock(home: Home, name: str) -> Path:
    return home.folder("locks") / f"{name}.waker"


def note_scheduler(home: Home) -> None:
    _note(home, "scheduler", str(os.getpid()))


def stopped_at(home: Home) -> float:
    """When the daemon stopped watching without being asked to. 0 if it did not, or has started since."""
    with suppress(OSError):
        stopped = (folder(home) / "stopped").stat().st_mtime
        started = folder(home) / "scheduler"
        return 0 if started.exists() and started.stat().st_mtime > stopped else stopped
    return 0


def note_pass(home: Home) -> None:
    _note(home, "pass", str(time.time()))


def is_ticked_by_cron(home: Home, now: float) -> bool:
    """Whether `gate tick` keeps the time in place of a daemon, and has run within the hour."""
    return now - last_pass(home) < 3600 and not pid(home)


def last_pass(home: Home) -> float:
    """When `gate tick` last ran, or 0."""
    return float(_noted(home, "pass") or 0)


def _lines(verb: str, secrets: Secrets) -> str:
    return "".join(f"{json.dumps([verb, name, values])}\n" for name, values in secrets.items())


def _send(home: Home, text: str) -> bool:
    with _turn_lock(home):
        return _write(home, f"\n{text}".encode())  # The newline ends whatever a killed writer left unfinished.


def _write(home: Home, left: bytes, to: str = "inbox") -> bool:
    """False if nothing is reading the pipe."""
    try:
        pipe = os.open(folder(home) / to, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with open(pipe, "wb", buffering=0), suppress(BrokenPipeError):
        while left:
            if not select.select([], [pipe], [], PATIENCE)[1]:
                raise GateError(f"the daemon does not answer. See {log_path(home)}, then run `gate restart`.")
            with suppress(BlockingIOError):
                left = left[os.write(pipe, left) :]
        return True
    return False


def _prepare(home: Home, lock: int) -> tuple[list[str], int]:
    """The supervisor's command line, and the open pipe that it is to be given."""
    from gate.system.process import bare_python

    place = folder(home)
    for stale in ("inbox", "shut-down"):
        (place / stale).unlink(missing_ok=True)
    os.mkfifo(place / "inbox", 0o600)
    (place / "pid").touch(0o600)  # It is written later, and a supervisor that lacks it stops.
    inbox = os.open(place / "inbox", os.O_RDWR | os.O_NONBLOCK)
    _note(home, "python", sys.executable)
    _note(home, "scheduler-module", SCHEDULER)
    supervisor = Path(__file__).with_name("supervisor.py")
    return [*bare_python(supervisor), str(place), str(lock), str(inbox)], inbox


def _daemon_environment() -> dict[str, str]:
    """The daemon outlives this shell, so it keeps none of the shell's secrets but those that reach the ledger."""
    ordinary, secret = environment.split(os.environ)
    return ordinary | {name: value for name, value in secret.items() if name.startswith(("GATE_", "PG"))}


def _detach(home: Home, argv: list[str], env: Mapping[str, str], keep: tuple[int, ...] = ()) -> int:
    """Starts a process that outlives this one, and gives its id. It inherits the open files in `keep`."""
    from subprocess import DEVNULL, Popen

    if "GATE_HOME" in env:
        env = {**env, "GATE_HOME": str(home.state)}  # It may have been relative.
    log = os.open(log_path(home), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with open(log, "wb"):
        child = Popen(
            argv, stdin=DEVNULL, stdout=log, stderr=log, cwd="/", env=env, pass_fds=keep, start_new_session=True
        )
    # Under the board or the server, which live on, it would otherwise stay a zombie.
    threading.Thread(target=child.wait, daemon=True).start()
    return child.pid


def _pid_if_running(home: Home) -> int | None:
    noted = _noted(home, "pid") if is_held(folder(home) / "lock") else ""
    return int(noted) if noted else None


def _turn_lock(home: Home) -> AbstractContextManager[int]:
    return wait_for_lock(folder(home) / "turn")


def _note(home: Home, name: str, text: str) -> None:
    write_private(folder(home) / name, text)


def _noted(home: Home, name: str) -> str:
    try:
        return (folder(home) / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        return ""
