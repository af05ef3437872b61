"""The one runner for probes, remedies and agents. Each runs under a keeper, with a deadline."""

import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.system import keeper
from gate.system.capture import Capture, capturing
from gate.system.waiting import LOST_LEASE, NEVER_CANCELLED, CancelToken, Interrupted

IDLE_KEEPERS = 4
_KEEPERS_VARIABLES = ("LC_", "LANG", "LD_LIBRARY")

Job = dict[str, object]  # What a keeper is told. It cannot import a class of gate's.

_hanging: set[tuple[str, ...]] = set()  # Commands whose last run timed out although it did not yield.


class Finished(NamedTuple):
    code: int  # As a shell gives it: 128 + N after signal N.
    output: str  # Both streams, bounded, and not redacted.
    timed_out: bool
    overflowed: bool = False  # The end of the output may be missing. `to_file` would keep it.
    timed_out_twice: bool = False  # At low priority, and then at normal priority. See `unstarved`.


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    cancel: CancelToken = NEVER_CANCELLED,
    stdin: str = "",
    enough: Callable[[bytes], bool] | None = None,
    linger: bool = False,
    to_file: bool = False,
    yields: bool = False,
) -> Finished:
    """Runs a command to its end. Raises `Interrupted` if it is cancelled.

    `enough` sees the output as it arrives, and ends the command by returning true.
    With `linger`, servers that the command starts stay running, and what they print later is dropped.
    A command that `yields` leaves the processor to the owner's programs when they want it.
    """
    # macOS gets a file where it can: its pipes are small, and its /dev/stderr reopens nothing.
    to_file = to_file or not (linger or sys.platform == "linux")
    job: Job = {"argv": list(argv), "cwd": str(cwd), "env": {**env, "PWD": str(cwd)}}
    job |= {"timeout": timeout, "lease": cancel.lease, "linger": linger, "yields": yields}
    with (
        _file_with(stdin) if stdin else nullcontext(_nothing()) as source,
        capturing(enough, to_file=to_file) as output,
    ):
        files = [source, output.sink, *cancel.locks]
        ending, code = _supervise(job, files, output, cancel)
        output.read()
        if linger:
            _drain(output.source)
    if ending == keeper.LEASE_RAN_OUT:
        raise Interrupted(LOST_LEASE)
    if ending == keeper.STOPPED and not output.had_enough:
        raise Interrupted(cancel.reason_to_stop() or "The command was stopped from outside.")
    return Finished(code, output.window.text(), ending == keeper.TIMED_OUT, output.overflowed)


def unstarved(command: Sequence[str], start: Callable[..., Finished], *, yields: bool) -> Finished:
    """Calls `start`, which is `run` with all but `yields` filled in, for a command that may safely run twice.

    A run that yields may time out only because the machine is busy, so it is then repeated at normal priority.
    """
    starts_low = yields and tuple(command) not in _hanging
    if starts_low and not (ran := start(yields=True)).timed_out:
        return ran
    ran = start(yields=False)
    if yields and ran.timed_out:
        _hanging.add(tuple(command))
    else:
        _hanging.discard(tuple(command))
    return ran._replace(timed_out_twice=starts_low and ran.timed_out)


def warm_up() -> None:
    """Starts the fork server now, so that it gets ready while gate does."""
    with _keepers.guard:
        _keepers.open_fork_server()


def bare_python(script: Path) -> list[str]:
    """The command that calls a file's `main`, with nothing of gate or of its environment on the path.

    The file is imported so that its bytecode is used. Compiling it would leave the process 0.8 MB larger for good.
    """
    start = f"import sys; sys.path.append(sys.argv.pop(1)); import {script.stem}; {script.stem}.main()"
    return [sys.executable, "-I", "-S", "-c", start, str(script.parent)]


def _drain(pipe: int) -> None:
    """Leaves a reader for as long as anything can write to the pipe: without one, a server would die of SIGPIPE."""
    import subprocess

    os.set_blocking(pipe, True)
    reader = "exec 3<&0; cat <&3 >/dev/null 2>&1 &"
    subprocess.run(reader, shell=True, stdin=pipe, cwd="/", env={"PATH": os.defpath}, start_new_session=True)


def _supervise(job: Job, files: list[int], output: Capture, cancel: CancelToken) -> tuple[str, int]:
    line, group = _keepers.start(job, files)
    reusable = False
    try:
        try:
            _follow(line, group, output, cancel)
        except BaseException:
            _say(line, keeper.STOP)
            _signal_group(group, signal.SIGCONT)
            with suppress(EOFError, OSError):
                keeper.receive(line)
            raise
        (ending, code, reusable), _ = keeper.receive(line)
        reusable = reusable and not output.had_enough
    except (EOFError, ConnectionError):
        _signal_group(group, signal.SIGKILL)
        raise Interrupted("The process that kept the command was killed.") from None
    finally:
        _keepers.release(line, job, reusable=reusable)
    return ending, code


def _follow(line: socket.socket, group: int, output: Capture, cancel: CancelToken) -> None:
    """Returns when the keeper has something to say."""
    waiting = select.poll()
    waiting.register(line.fileno(), select.POLLIN)
    if output.is_pipe:
        waiting.register(output.source, select.POLLIN)
    pause = 20  # In milliseconds. It grows while the command is silent.
    asked = time.monotonic()
    while line.fileno() not in dict(waiting.poll(pause)):
        if time.monotonic() - asked >= 0.02:
            asked = time.monotonic()
            cancel.check()
            if cancel.lease:
                _say(line, keeper.ALIVE)
        if output.needs_emptying():
            _signal_group(group, signal.SIGSTOP)
            output.empty()
            _signal_group(group, signal.SIGCONT)
        pause = 20 if output.read() or output.enough else min(pause * 2, 250)
        if output.had_enough:
            return _say(line, keeper.STOP)


class _Keepers:
    """Keepers are reused: a fresh one for each tick would cost more than the rest of the tick."""

    def __init__(self) -> None:
        self.guard = threading.Lock()
        self.idle: dict[socket.socket, object] = {}  # Whether the keeper on each line yields. The last used is last.
        self.fork_server: socket.socket | None = None

    def start(self, job: Job, files: list[int]) -> tuple[socket.socket, int]:
        """Returns the line to the keeper, and the command's process group."""
        for _ in range(IDLE_KEEPERS + 2):
            line = self._take(job)
            try:
                keeper.send(line, job, files)
                return line, keeper.receive(line)[0]
            except (EOFError, ConnectionError):  # It was killed while idle.
                line.close()
        raise Interrupted("No process could be started to keep the command.")

    def release(self, line: socket.socket, job: Job, *, reusable: bool) -> None:
        if not reusable:
            line.close()
            return
        with self.guard:
            self.idle[line] = job["yields"]
            if len(self.idle) > IDLE_KEEPERS:
                oldest = next(iter(self.idle))
                del self.idle[oldest]
                oldest.close()

    def _take(self, job: Job) -> socket.socket:
        with self.guard:
            for line, yields in reversed(self.idle.items()):
                if yields == job["yields"]:
                    del self.idle[line]
                    return line
            ours, theirs = socket.socketpair()
            with theirs:
                try:
                    keeper.send(server := self.open_fork_server(), sys.path, [theirs.fileno()])
                    keeper.receive(server)  # macOS may collect a socket that is closed here while still on its way.
                except (EOFError, ConnectionError):
                    self.fork_server = None
            return ours

    def open_fork_server(self) -> socket.socket:
        if not self.fork_server:
            self.fork_server, theirs = socket.socketpair()
            with theirs:
                argv = bare_python(Path(keeper.__file__))
                wiring = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), each) for each in (0, 1)]
                # The keeper must encode arguments and paths as this process decoded them.
                env = {name: value for name, value in os.environ.items() if name.startswith(_KEEPERS_VARIABLES)}
                os.posix_spawn(sys.executable, argv, env, file_actions=wiring)
        return self.fork_server


_keepers = _Keepers()


@cache
def _nothing() -> int:
    """The standard input of every command that is given none."""
    return os.open(os.devnull, os.O_RDWR)


@contextmanager
def _file_with(text: str) -> Iterator[int]:
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(text.encode(errors="replace"))
        file.seek(0)
        yield file.fileno()


def _say(line: socket.socket, word: bytes) -> None:
    with suppress(ConnectionError):
        line.send(word)


def _signal_group(group: int, number: int) -> None:
    if group:
        keeper.kill(-group, number)
