"""Talks to the daemon, through the files of its folder. It listens on no network port.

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
import sys
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gate import GateError
from gate.checks import store
from gate.system.digest import digest_of
from gate.system.home import Home, write_private
from gate.system.locks import is_held, wait_for_lock
from gate.system.log import log_path

if TYPE_CHECKING:
    from gate.workspace.loaded import LoadedCheck

Secrets = Mapping[str, Mapping[str, str]]  # By check, then by variable.

PATIENCE = 45  # Longer than the supervisor takes to replace a stalled scheduler.
REPLY_PATIENCE = 20  # A daemon that has only just been started, on a busy machine, must be waited for.


def folder(home: Home) -> Path:
    """Each ledger has its own daemon."""
    url = os.environ.get("GATE_DB")
    return home.folder(f"daemon-{digest_of(url.encode())[:8]}" if url else "daemon")


def pid(home: Home) -> int | None:
    with turn_lock(home):
        return pid_if_running(home)


def set_secrets(home: Home, secrets: Secrets) -> None:
    _send(home, lines_for("set", secrets))


def offer_secrets(home: Home, offers: Secrets) -> None:
    """The daemon takes only those that it lacks: this shell may be another project's."""
    _send(home, lines_for("offer", offers))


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
        write(home, f"{json.dumps(secrets)}\n".encode(), to=reply)


def nudge(home: Home) -> bool:
    """False if no daemon is listening."""
    return _send(home, "\n")


def see_to_wakeups(home: Home, name: str) -> None:
    """Has the daemon answer the check's wakeups. If there is none, a background process does only that."""
    if not nudge(home) and not is_held(waker_lock(home, name)):
        detach(home, [sys.executable, "-P", "-m", "gate.scheduler.waker", name], os.environ)


def ask_for_rehearsal(home: Home, name: str) -> None:
    """After the check's next pass, its probe is tried in a copy."""
    (home.folder("untried") / name).touch(0o600)


def see_to_rehearsal(home: Home, name: str) -> None:
    """For a check that has just passed: starts the rehearsal, if one was asked for."""
    with suppress(FileNotFoundError):
        os.unlink(f"{home.state}/untried/{name}")
        detach(home, [sys.executable, "-P", "-m", "gate.scheduler.first_rehearsal", name], os.environ)


def waker_lock(home: Home, name: str) -> Path:
    return home.folder("locks") / f"{name}.waker"


def note_scheduler(home: Home) -> None:
    note(home, "scheduler", str(os.getpid()))


def stopped_at(home: Home) -> float:
    """When the daemon stopped watching without being asked to. 0 if it did not, or has started since."""
    with suppress(OSError):
        stopped = (folder(home) / "stopped").stat().st_mtime
        started = folder(home) / "scheduler"
        return 0 if started.exists() and started.stat().st_mtime > stopped else stopped
    return 0


def note_pass(home: Home) -> None:
    note(home, "pass", str(time.time()))


def is_ticked_by_cron(home: Home, now: float) -> bool:
    """Whether `gate tick` keeps the time in place of a daemon, and has run within the hour."""
    return now - last_pass(home) < 3600 and not pid(home)


def last_pass(home: Home) -> float:
    """When `gate tick` last ran, or 0."""
    return float(noted(home, "pass") or 0)


def lines_for(verb: str, secrets: Secrets) -> str:
    return "".join(f"{json.dumps([verb, name, values])}\n" for name, values in secrets.items())


def _send(home: Home, text: str) -> bool:
    with turn_lock(home):
        return write(home, f"\n{text}".encode())  # The newline ends whatever a killed writer left unfinished.


def write(home: Home, left: bytes, to: str = "inbox") -> bool:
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


def detach(home: Home, argv: list[str], env: Mapping[str, str], keep: tuple[int, ...] = ()) -> int:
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


def pid_if_running(home: Home) -> int | None:
    number = noted(home, "pid") if is_held(folder(home) / "lock") else ""
    return int(number) if number else None


def turn_lock(home: Home) -> AbstractContextManager[int]:
    return wait_for_lock(folder(home) / "turn")


def note(home: Home, name: str, text: str) -> None:
    write_private(folder(home) / name, text)


def noted(home: Home, name: str) -> str:
    try:
        return (folder(home) / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        return ""
