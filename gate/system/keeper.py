"""A keeper runs one command at a time for gate, and sees that nothing of it is left behind.

It owns the deadline and holds the locks, so both outlive a `kill -9` of gate. On Linux it is a subreaper:
a descendant that detaches itself still ends up as its child. macOS has no such thing, so there a keeper has a
session of its own, by which it knows the orphans.

`main` is the fork server, which forks a keeper for each socket that it is sent. It runs in a bare Python that
imports nothing else of gate, so a keeper costs one fork of a very small process.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` and `socket` load enum: 6 ms a start.
import _socket
import errno
import marshal
import os
import select
import sys
import time

STOP, ALIVE = b"!", b"."  # What gate may say while a command runs.
EXITED, TIMED_OUT, STOPPED, LEASE_RAN_OUT = "exited", "timed out", "stopped", "lease ran out"
GRACE = 2.0  # From SIGTERM to SIGKILL.
MOST_FILES = 16
YIELDING_NICENESS = 10  # Against one busy program of the owner's, that leaves a tenth of a processor.
SUBREAPER = sys.platform == "linux"
PR_SET_CHILD_SUBREAPER = 36
RESET = (signal.SIGPIPE, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXFSZ)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from psutil import Process


def send(line: _socket.socket, message: "Any", files: "list[int] | None" = None) -> None:
    body = marshal.dumps(message)
    numbers = b"".join(each.to_bytes(4, sys.byteorder) for each in files or ())
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)] if numbers else []
    whole = len(body).to_bytes(4) + body
    if rest := whole[line.sendmsg([whole], rights) :]:
        line.sendall(rest)


def receive(line: _socket.socket) -> "tuple[Any, list[int]]":
    header, rights, _, _ = line.recvmsg(4, _socket.CMSG_SPACE(4 * MOST_FILES), _socket.MSG_WAITALL)
    if len(header) < 4:
        raise EOFError
    files = [each for _, _, data in rights for each in memoryview(data).cast("i")]
    for each in files:
        os.set_inheritable(each, False)
    return marshal.loads(line.recv(int.from_bytes(header), _socket.MSG_WAITALL)), files


class Keeper:
    def __init__(self, line: _socket.socket) -> None:
        self.line = line
        self.child, self.code = 0, -1  # The command's process, and its exit code once it has one.
        self.is_yielding = False
        self.signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for each in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(each, lambda *_: None)

    def serve(self) -> None:
        reusable = True
        while reusable:
            job, files = receive(self.line)
            if job["yields"] and not self.is_yielding:
                lower_priority()
                self.is_yielding = True
            ending = self.run(job, files)
            for each in files:
                os.close(each)
            # After any other ending, a STOP or ALIVE from gate may still arrive, and spoil the next job.
            reusable = ending == EXITED and not (job["linger"] or job["lease"])
            send(self.line, (ending, self.code, reusable))

    def run(self, job: "dict[str, Any]", files: list[int]) -> str:
        self.child, self.code = 0, -1
        ending, grace = STOPPED, 0.0  # What holds if gate goes away meanwhile.
        try:
            self.start(job["argv"], job["cwd"], job["env"], stdin=files[0], output=files[1])
            send(self.line, self.child)
            ending = self.watch(job["timeout"], job["lease"])
            grace = GRACE
        finally:
            if self.child and not (job["linger"] and ending == EXITED):
                self.clear(grace)
        return ending

    def start(self, argv: list[str], cwd: str, env: dict[str, str], *, stdin: int, output: int) -> None:
        wiring = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((stdin, 0), (output, 1), (output, 2))]
        os.putenv("PATH", env.get("PATH", os.defpath))  # posix_spawnp searches the caller's own PATH.
        try:
            os.chdir(cwd)
            self.child = os.posix_spawnp(argv[0], argv, env, file_actions=wiring, setpgroup=0, setsigdef=RESET)
        except OSError as error:
            if error.errno == errno.ENOEXEC:  # A script with no #! line, which a shell would run.
                return self.start(["/bin/sh", "-c", '"$@"', "sh", *argv], cwd, env, stdin=stdin, output=output)
            missing = error.errno == errno.ENOENT
            problem = "command not found" if missing and error.filename != cwd else error.strerror
            os.write(output, os.fsencode(f"gate: {error.filename}: {problem}\n"))
            self.code = 127 if missing else 126
        os.chdir("/")

    def watch(self, timeout: float, lease: float) -> str:
        """Waits for the command to end, and says how it did. With a `lease`, gate may be silent only that long."""
        heard = time.monotonic()
        deadline = heard + (timeout or float("inf"))
        while self.code < 0:
            now = time.monotonic()
            if now >= deadline:
                return TIMED_OUT
            if lease and now - heard >= lease:
                return LEASE_RAN_OUT
            pause = min(deadline - now, 1 if lease else 3600)
            ready, _, _ = select.select([self.line.fileno(), self.signals], [], [], pause)
            if self.signals in ready:
                if signal.SIGTERM in os.read(self.signals, 4096):
                    return STOPPED
                self.reap()
            if self.line.fileno() in ready:
                if not (said := self.line.recv(4096)):
                    raise EOFError
                if STOP in said:
                    return STOPPED
                heard = time.monotonic()
        return EXITED

    def reap(self) -> bool:
        """Collects the children that have ended, and says whether any still lives."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if pid == self.child:
                    code = os.waitstatus_to_exitcode(status)
                    self.code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False

    def clear(self, grace: float) -> None:
        """Ends every descendant: by SIGTERM if there is any `grace`, and after that by SIGKILL."""
        deadline = time.monotonic() + grace
        seen: set[Process] = set()
        if grace:
            for each in self.survivors(seen):
                kill(each, signal.SIGTERM)
        give_up = deadline + 30  # What survives SIGKILL is stuck in the kernel, or is another user's.
        while (left := self.survivors(seen)) and time.monotonic() < give_up:
            if time.monotonic() >= deadline:
                for each in left:
                    kill(each, signal.SIGKILL)
            time.sleep(0.02)

    def survivors(self, seen: "set[Process]") -> list[int]:
        """The ids to signal. `seen` keeps track of descendants whose parent dies meanwhile."""
        has_children = self.reap()
        if SUBREAPER and not has_children:
            return []
        try:
            import psutil
        except ImportError:  # gate's installation has been removed.
            return [-self.child] if has_children else []
        seen.update(psutil.Process().children(recursive=True))
        found = []
        known = {each.pid for each in seen if each.is_running()}
        for pid in known if SUBREAPER else psutil.pids():
            try:
                is_ours = pid in known or (pid != os.getpid() and os.getsid(pid) == os.getpid())
                if is_ours and (SUBREAPER or psutil.Process(pid).status() != psutil.STATUS_ZOMBIE):
                    found.append(pid)
            except (OSError, psutil.Error):
                pass
        if not found and self.reap():  # A child was forked during the search. The next search finds it.
            return [-self.child]
        return found


def lower_priority() -> None:
    """For this keeper and all that it starts. Only root could undo it, so gate reuses the keeper only for such work."""
    os.nice(max(YIELDING_NICENESS - os.nice(0), 0))
    if not (SUBREAPER and os.path.exists("/proc/self/autogroup")):
        return
    # Linux shares the processor out between sessions first, and niceness counts only within one. So the keeper takes
    # a session of its own, and lowers that session's share.
    os.setsid()
    for _ in range(50):
        try:
            with open("/proc/self/autogroup", "w") as group:
                group.write(str(YIELDING_NICENESS))
            return
        except BlockingIOError:  # The kernel allows ten such changes a second, to the whole machine.
            time.sleep(0.05)
        except OSError:  # /proc is read-only, as in some sandboxes.
            return


def kill(pid: int, number: int) -> None:
    try:  # noqa: SIM105  # contextlib is slow to import.
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        pass


def fork_server(control: _socket.socket) -> None:
    # Out of reach of Ctrl-C, and of a signal to gate's group. Many builds of Python lack this in posix_spawn.
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps finished keepers.
    if SUBREAPER:
        import ctypes

        prctl = ctypes.CDLL(None).prctl
    while True:
        sys.path[:], (number,) = receive(control)
        if os.fork() == 0:
            control.close()
            if SUBREAPER:
                prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            else:
                os.setsid()
            return Keeper(_socket.socket(fileno=number)).serve()
        os.close(number)
        send(control, None)


def main() -> None:
    try:
        fork_server(_socket.socket(fileno=0))
    except (EOFError, ConnectionError):
        os._exit(0)  # gate has gone.
