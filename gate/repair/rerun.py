"""Runs the probe when the agent calls `gate probe`.

gate does so from outside the agent's sandbox: the agent has the network and a login, and the probe must have neither.
The agent only connects to a socket. It sends any arguments for the probe, and gets back the redacted evidence.
"""

import json
import os
import select
import shlex
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from gate.agents.environment import ordinary
from gate.system.home import INSIDE, WORKSPACE
from gate.system.log import describe, log_failure
from gate.system.waiting import Interrupted
from gate.workspace.scanner import Writes
from gate.workspace.workspace import Workspace

MOST_BYTES, PATIENCE = 16_000, 10  # The size of the agent's line of arguments, and the seconds to wait for it.
_BAD_ARGUMENTS = {"error": f"its arguments must be printable, and under {MOST_BYTES:,} bytes in all."}
_FIELDS = ("kind", "reason", "fingerprint", "excerpt")


def enable(space: Workspace) -> dict[str, str]:
    """Puts a `gate` command within the agent's reach, and returns the variables that the agent needs."""
    (space.scratch / "bin").mkdir()
    # Isolated, so that a project with a `gate` or a `click` of its own does not stand in for these.
    search_path = [each for each in sys.path if each]
    script = f"import sys; sys.path += {search_path!r}; from gate.__main__ import start; start()"
    launcher = space.scratch / "bin/gate"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-c", script])} "$@"\n')
    launcher.chmod(0o700)
    env = space.environment(space.secrets, network=True)
    # Of the variables that any agent gets, those that are different in the workspace.
    usual = ordinary(env, also=" CARGO_*_DIR UV_* COMPOSE_PROJECT_NAME") if space.git else {}
    moved = {name: value for name, value in usual.items() if value != space.loaded.env.get(name)}
    home = {name: os.environ[name] for name in ("GATE_HOME",) if name in os.environ}
    path = os.pathsep.join((str(launcher.parent), env.get("PATH", os.defpath)))
    own = {INSIDE: env[INSIDE], WORKSPACE: str(space.scratch / "probe"), "PATH": path}
    return {**space.secrets.passed, **moved, **home, **own}


@contextmanager
def serving(space: Workspace, runs: list[Writes]) -> Iterator[None]:
    """Adds to `runs` what each probe wrote, so that the patch can leave that out. No probe outlives the block."""
    ours, theirs = socket.socketpair()
    with socket.socket(socket.AF_UNIX) as listener, ours, theirs:
        listener.bind(str(space.scratch / "probe"))
        listener.listen()
        server = threading.Thread(target=_serve, args=(space, listener, theirs, runs))
        server.start()
        try:
            yield
        finally:
            ours.close()
            server.join()


def _serve(space: Workspace, listener: socket.socket, closing: socket.socket, runs: list[Writes]) -> None:
    while closing not in select.select([listener, closing], [], [])[0]:
        with suppress(OSError, Interrupted), listener.accept()[0] as agent:
            arguments = _arguments(agent)
            answer = _BAD_ARGUMENTS if arguments is None else _rerun(space, arguments, [agent, closing], runs)
            agent.sendall(json.dumps(answer).encode())


def _arguments(agent: socket.socket) -> list[str] | None:
    agent.settimeout(PATIENCE)
    with suppress(ValueError, RecursionError), agent.makefile("rb") as lines:
        sent = json.loads(lines.readline(MOST_BYTES))
        if isinstance(sent, list) and all(isinstance(each, str) and each.isprintable() for each in sent):
            return sent
    return None


def _rerun(
    space: Workspace, arguments: list[str], waiting: list[socket.socket], runs: list[Writes]
) -> dict[str, object]:
    def hung_up() -> str | None:
        return "Nobody waits for the probe." if select.select(waiting, [], [], 0)[0] else None

    space.scanner.update()
    try:
        watched = replace(space, cancel=space.cancel._replace(reason_to_stop=hung_up))
        evidence = watched.probe(arguments=arguments).evidence
    except OSError as error:  # The agent has made a mess of the workspace, such as a file of the check's folder.
        log_failure(space.loaded.home, f"gate probe for {space.loaded.name}", error)
        return {"error": space.loaded.redact(describe(error))}
    if not hung_up():  # Otherwise the agent has gone back to work, and some of these writes may be its own.
        runs.append(space.scanner.update())
    offline = not space.loaded.check.network
    return {"passed": not evidence, **{name: getattr(evidence, name, None) for name in _FIELDS}, "offline": offline}
