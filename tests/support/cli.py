"""Drives the real `gate` command in a scratch home and project."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from tests.support import forked

GATE = str(Path(sys.executable).with_name("gate"))
QUICK = ("--confirm-delay", "0", "--settle", "0")
PATIENCE = 300  # Seconds. Scheduled work yields, so beside busy workers it gets a twentieth of a processor.
READ_AT_START = ("PYTHON", "LD_", "LC_", "TMPDIR")  # A forked command would not heed these variables.
GIT = {
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


def wait_for(condition, what="the condition", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def noon_zone():
    """A time zone in which it is about noon, so that no test sees a day's budget renewed."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+}"


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _seen_from_here(root, pid, namespace=None):
    if namespace is None or namespace == os.readlink("/proc/self/ns/pid"):
        return int(pid)
    for each in psutil.pids():
        with suppress(OSError):
            is_inside = os.readlink(f"/proc/{each}/ns/pid") == namespace
            is_ours = is_inside and bytes(root) in Path(f"/proc/{each}/environ").read_bytes()  # Names are reused.
            if is_ours and re.search(rf"NSpid:.*\t{pid}\n", Path(f"/proc/{each}/status").read_text()):
                return each
    return None


class Tally:
    """A file outside the project, to which a probe, agent or notice command adds a line."""

    def __init__(self, path):
        self.path = path

    def __str__(self):
        return shlex.quote(str(self.path))

    def __len__(self):
        return len(self.lines)

    @property
    def add(self):
        return f"echo $$ $(readlink /proc/self/ns/pid) >> {self}"

    @property
    def text(self):
        return self.path.read_text() if self.path.exists() else ""

    @property
    def lines(self):
        return self.text.splitlines()

    @property
    def pids(self):
        """As this process sees them. One that has ended inside a sandbox is left out."""
        return [pid for line in self.lines if (pid := _seen_from_here(self.path.parents[1], *line.split()))]


class Gate:
    """`gate("status")` runs a command. It has a clean environment, and never the machine's own keys."""

    def __init__(self, root, **env):
        self.root = root
        self.home, self.project, self.notes = root / "gate-home", root / "project", root / "notes"
        for folder in (self.project, self.notes, root / "user"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": f"{Path(GATE).parent}:/usr/bin:/bin",
            "HOME": str(root / "user"),
            "LANG": "C.UTF-8",
            "TZ": noon_zone(),
            "GATE_HOME": str(self.home),
            **GIT,
            **env,
        }
        self.program, self.forks = [GATE], True
        self.launcher = ()  # A command that runs the program with fewer rights.
        self.opened = ["--write", str(self.notes)]
        self.started = []
        self.runs, self.told = self.tally("runs"), self.tally("told")

    def __call__(self, *arguments, code=None, cwd=None, env=None, stdin=""):
        argv, cwd, env = [*self.program, *map(str, arguments)], cwd or self.project, self.env | (env or {})
        is_read_at_start = any(name.startswith(READ_AT_START) for name in env) or env["LANG"] != "C.UTF-8"
        if self.forks and self.program == [GATE] and not is_read_at_start:
            done = forked.run(argv, cwd, env, stdin, self.launcher)
        else:
            argv = [*self.launcher, *argv]
            done = subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, text=True, timeout=600)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}{self.log}"
        return done

    def start(self, *arguments, env=None):
        process = subprocess.Popen(
            [*self.launcher, *self.program, *map(str, arguments)],
            cwd=self.project,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def json(self, command, *arguments, **settings):
        done = self(command, "--json", *arguments, **settings)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def options(self, *options, agent=None, name="c"):
        """With no delays, notices counted in `told`, and the runs of `agent`, a shell line, in `runs`."""
        chosen = ("--agent-cmd", f"{self.runs.add}; {agent}") if agent else ("--agent", "none")
        noting = ("--notify-cmd", f"cat >> {self.told}", *self.opened)
        return ("--name", name, *QUICK, *noting, *chosen, *options)

    def once(self, probe, *options, agent=None, name="c", **settings):
        """One tick, as JSON."""
        return self.json("once", *self.options(*options, agent=agent, name=name), "--", probe, **settings)

    def new(self, every, probe, *options, agent=None, name="c", **settings):
        return self("new", *self.options(*options, agent=agent, name=name), every, "--", probe, code=0, **settings)

    def history(self, name="c"):
        return self.json("history", name)

    def status(self, name="c"):
        return self.json("status", name)[0]

    @property
    def notices(self):
        """The title of each notice that has been delivered, less the host and the gist of the failure."""
        where = rf" on {re.escape(os.uname().nodename.partition('.')[0])}\b.*?(?=( \(incident \d+\))?$)"
        return [re.sub(where, "", line) for line in self.told.lines if line.startswith("gate: ")]

    @property
    def log(self):
        path = self.home / "gate.log"
        return path.read_text() if path.exists() else ""

    def stored_paths(self):
        """All that is in gate's home. Unlike `rglob`, it bears with a folder that the daemon removes meanwhile."""
        return [Path(top, name) for top, folders, files in os.walk(self.home) for name in (*folders, *files)]

    def tally(self, name):
        return Tally(self.notes / name)

    def write(self, path, text=""):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def agents(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "agents.yaml").write_text(text)

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *arguments], cwd=self.project, env=self.env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def commit(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    def daemon(self):
        """The supervisor and its descendants."""
        supervisor = psutil.Process(int(next(self.home.glob("daemon*/pid")).read_text()))
        return [supervisor, *supervisor.children(recursive=True)]

    def scheduler(self):
        return psutil.Process(int(next(self.home.glob("daemon*/scheduler")).read_text()))

    def guarded_supervisor(self):
        """Waits until it has started its sentry and told it whom to alert."""
        supervisor = self.daemon()[0]
        wait_for(lambda: len(supervisor.children()) == 2 and supervisor.status() == psutil.STATUS_SLEEPING)
        return supervisor

    def close(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                if process.poll() is None:
                    os.kill(process.pid, 9)
            process.wait()
            process.stdout.close()
        if any(self.home.glob("daemon*/pid")):
            self("shutdown")
        if left := self.background():
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
            wait_for(lambda: not self.background(), "gate's work in the background to end")

    def background(self):
        """What gate has started for this home and left running, such as a new check's trial in a copy."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("GATE_HOME") == str(self.home) and "-m" in process.cmdline():
                    found.append(process)
        return found
