"""The one runner for probes, remedies and agents. Each runs under a keeper, with a deadline."""

import fcntl
import os
import select
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from gate.evidence.window import Window
from gate.system import keeper

SPOOL_BYTES = 16 << 20  # Past this, the command is paused while its output is read and dropped.
IDLE_KEEPERS = 4


class Interrupted(Exception):
    """The work was called off from outside. Nothing that it started is still running."""


class Leash(NamedTuple):
    """What ties a command to the work that started it."""

    reason_to_stop: Callable[[], str | None] = lambda: None  # Asked several times a second.
    locks: tuple[int, ...] = ()  # Open lock files, held until the command's last descendant is gone.
    lease: float = 0  # If set, the command is ended once gate has been silent for this long.

    def check(self) -> None:
        if reason := self.reason_to_stop():
            raise Interrupted(reason)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.25))
            self.check()


LOOSE = Leash()


class Finished(NamedTuple):
    code: int  # As a shell gives it: 128 + N after signal N.
    output: str  # Both streams, bounded, and not redacted.
    timed_out: bool


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    leash: Leash = LOOSE,
    stdin: str = "",
    enough: Callable[[bytes], bool] | None = None,
    linger: bool = False,
) -> Finished:
    """Runs a command to its end. Raises `Interrupted` if the leash is pulled.

    `enough` sees the output as it arrives, and ends the command by returning true.
    With `linger`, servers that the command starts stay running. Its output is then dropped, as they
    would go on writing to it for good.
    """
    job = {"argv": list(argv), "cwd": str(cwd), "env": {**env, "PWD": str(cwd)}}
    job |= {"timeout": timeout, "lease": leash.lease, "linger": linger}  # type: ignore[dict-item]
    with ExitStack() as stack:
        nothing = stack.enter_context(open(os.devnull, "r+b", buffering=0))
        source = stack.enter_context(_holding(stdin)) if stdin else nothing
        spool = _Spool(stack.enter_context(tempfile.TemporaryFile(buffering=0)), enough)
        files = [source.fileno(), nothing.fileno() if linger else spool.file, *leash.locks]
        ending, code = _supervise(job, files, spool, leash)
        spool.read()
    if ending == keeper.STOPPED and not spool.had_enough:
        raise Interrupted(leash.reason_to_stop() or "The command was stopped from outside.")
    return Finished(code, spool.window.text(), timed_out=ending == keeper.TIMED_OUT)


def warm_up() -> None:
    """Starts the nursery now, so that it gets ready while gate does."""
    with _keepers.guard:
        _keepers.open_nursery()


def _supervise(job: object, files: list[int], spool: "_Spool", leash: Leash) -> tuple[str, int]:
    line, group = _keepers.start(job, files)
    reusable = False
    try:
        try:
            _follow(line, group, spool, leash)
        except BaseException:
            _say(line, keeper.STOP)
            _signal_group(group, signal.SIGCONT)
            with suppress(EOFError, OSError):
                keeper.receive(line)
            raise
        (ending, code, reusable), _ = keeper.receive(line)
        reusable = reusable and not spool.had_enough
    except (EOFError, ConnectionError):
        _signal_group(group, signal.SIGKILL)
        raise Interrupted("The process that kept the command was killed.") from None
    finally:
        _keepers.release(line, reusable=reusable)
    return ending, code


def _follow(line: socket.socket, group: int, spool: "_Spool", leash: Leash) -> None:
    """Returns when the keeper has something to say."""
    waiting = select.poll()
    waiting.register(line, select.POLLIN)
    pause = 20
    while not waiting.poll(pause):
        leash.check()
        if leash.lease:
            _say(line, keeper.ALIVE)
        if spool.size() > SPOOL_BYTES:
            _signal_group(group, signal.SIGSTOP)
            spool.empty()
            _signal_group(group, signal.SIGCONT)
        pause = 20 if spool.read() or spool.enough else min(pause * 2, 250)
        if spool.had_enough:
            return _say(line, keeper.STOP)


class _Spool:
    """Output goes to an unlinked file. On a pipe, a background child blocks the read and node drops its tail."""

    def __init__(self, file: IO[bytes], enough: Callable[[bytes], bool] | None) -> None:
        self.file, self.enough = file.fileno(), enough
        self.window, self.offset, self.had_enough = Window(), 0, False
        fcntl.fcntl(self.file, fcntl.F_SETFL, os.O_APPEND)

    def size(self) -> int:
        return os.fstat(self.file).st_size

    def read(self) -> bool:
        size = self.size()
        if size < self.offset:  # `> /dev/stdout` reopens the file and empties it.
            self.offset = 0
        start = self.offset
        while self.offset < size and (chunk := os.pread(self.file, 1 << 20, self.offset)):
            self.offset += len(chunk)
            self.window.feed(chunk)
            self.had_enough |= bool(self.enough and self.enough(chunk))
        return self.offset > start

    def empty(self) -> None:
        self.read()
        self.read()  # Whatever was being written as the command was paused.
        os.ftruncate(self.file, 0)
        self.offset = 0


class _Keepers:
    """Keepers are reused: a fresh one for each tick would cost more than the rest of the tick."""

    def __init__(self) -> None:
        self.guard = threading.Lock()
        self.idle: list[socket.socket] = []
        self.nursery: socket.socket | None = None

    def start(self, job: object, files: list[int]) -> tuple[socket.socket, int]:
        """Returns the line to the keeper, and the command's process group."""
        for _ in range(IDLE_KEEPERS + 2):
            line = self._take()
            try:
                keeper.send(line, job, files)
                return line, keeper.receive(line)[0]
            except (EOFError, ConnectionError):  # It was killed while idle.
                line.close()
        raise Interrupted("No process could be started to keep the command.")

    def release(self, line: socket.socket, *, reusable: bool) -> None:
        with self.guard:
            if reusable and len(self.idle) < IDLE_KEEPERS:
                return self.idle.append(line)
        line.close()

    def _take(self) -> socket.socket:
        with self.guard:
            if self.idle:
                return self.idle.pop()
            ours, theirs = socket.socketpair()
            with theirs:
                try:
                    keeper.send(self.open_nursery(), sys.path, [theirs.fileno()])
                except ConnectionError:
                    self.nursery = None
            return ours

    def open_nursery(self) -> socket.socket:
        if not self.nursery:
            self.nursery, theirs = socket.socketpair()
            with theirs:
                argv = [sys.executable, "-I", "-S", keeper.__file__]
                wiring = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), each) for each in (0, 1)]
                os.posix_spawn(sys.executable, argv, _locale(), file_actions=wiring)
        return self.nursery


_keepers = _Keepers()


def _locale() -> dict[str, str]:
    """The keeper must encode arguments and paths as this process decoded them."""
    return {name: value for name, value in os.environ.items() if name.startswith(("LC_", "LANG", "LD_LIBRARY"))}


@contextmanager
def _holding(text: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.write(text.encode(errors="replace"))
        file.seek(0)
        yield file


def _say(line: socket.socket, word: bytes) -> None:
    with suppress(ConnectionError):
        line.send(word)


def _signal_group(group: int, number: int) -> None:
    if group:
        keeper.kill(-group, number)
