"""Runs `gate` in a process of its own, forked from one that has already done what every command does first.

Starting up is most of what a short command costs, and the suite runs thousands of them. As a script, this file is that
parent. For each request on its standard input it forks a child, which calls gate's entry point, and it answers with
the child's exit code. `Gate.start` and some tests of the docs and of a repair start the installed command instead.
"""

import atexit
import gc
import importlib
import json
import os
import pickle
import pkgutil
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

LONGEST = 600  # Seconds.
NOT_PRELOADED = ("gate.ui.web", "gate.ui.board", "gate.ledger.postgres", "gate.ledger.cipher")  # Seldom used.

_thread = threading.local()  # Each thread has its own parents, so that commands can race.


def run(argv, cwd, env, stdin, launcher=()):
    """The `launcher` is a command that runs another with fewer rights. Each one has a parent of its own."""
    parents = vars(_thread).setdefault("parents", {})
    if launcher not in parents:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*launcher, sys.executable, "-P", __file__]
        parents[launcher] = subprocess.Popen(command, env={"LANG": "C.UTF-8"}, **pipes)
    with tempfile.TemporaryDirectory() as folder:
        files = given, out, err, _ = [Path(folder, name) for name in ("in", "out", "err", "patterns")]
        given.write_text(stdin)
        print(json.dumps([argv, cwd, env, files], default=str), file=parents[launcher].stdin, flush=True)
        code = int(parents[launcher].stdout.readline())
        return subprocess.CompletedProcess(argv, code, out.read_text(), err.read_text())


def import_gate():
    import gate

    for module in pkgutil.walk_packages(gate.__path__, "gate."):
        if not module.name.startswith(NOT_PRELOADED):
            importlib.import_module(module.name)


def warm_up():
    """Does the work whose result depends on nothing that a test sets up. A daemon, too, does it only once."""
    import tzlocal  # noqa: F401

    from gate.evidence import rulebook
    from gate.system import process, sandbox

    import_gate()
    for path in Path(rulebook.__file__).with_name("rules").glob("*.toml"):
        rulebook.book(path.stem)
    sandbox.enforcement()
    process.warm_up()


class Patterns:
    """Compiling regular expressions is half of a repair's work, so what one child compiles, later ones inherit."""

    def __init__(self):
        self.compiled, self.compile = {}, re._compiler.compile
        re._compiler.compile = self.find

    def find(self, source, flags=0):
        if (source, flags) not in self.compiled:
            self.compiled[source, flags] = self.compile(source, flags)
        return self.compiled[source, flags]

    def report(self, path, known):
        """In a child: writes down all but the first `known`, which it inherited."""
        Path(path).write_bytes(pickle.dumps(list(self.compiled)[known:]))

    def learn(self, path):
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):  # The child was killed.
            for source, flags in pickle.loads(Path(path).read_bytes()):
                self.find(source, flags)


def serve():
    warm_up()
    patterns = Patterns()
    while line := sys.stdin.readline():
        argv, cwd, env, files = json.loads(line)
        *streams, report = files
        gc.freeze()  # A collection in the child would touch every object, and so copy every page.
        if not (child := os.fork()):
            atexit.register(patterns.report, report, len(patterns.compiled))
            leave(run_gate(argv, cwd, env, streams))
        status = os.waitpid(child, 0)[1]
        patterns.learn(report)
        print(os.waitstatus_to_exitcode(status), flush=True)


def run_gate(argv, cwd, env, streams):
    """Returns the exit code."""
    for number, path in enumerate(streams):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = argv
    signal.alarm(LONGEST)
    try:
        sys.modules["gate.__main__"].start()
    except SystemExit as ending:
        return ending.code or 0
    return 0


def leave(code):
    """Ends as Python does, but without freeing each object, which would copy every page that the parent lent."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    serve()
