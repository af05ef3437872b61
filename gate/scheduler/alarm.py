"""Tells a person that gate itself has stopped watching, on every channel that any check uses.

Whatever broke may be the ledger, the check files or Python itself. So the channels are learnt while all is well, and
are also written out as a shell function, for the supervisor's sentry. For the same reason, an alarm that has yet
to reach a channel is kept in memory, and not in the ledger's outbox.
"""

import os
import re
import shlex
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gate.incidents import deliver, notices
from gate.scheduler.client import Secrets
from gate.system import notify, process
from gate.system.home import Home
from gate.system.log import log_path
from gate.system.notify import Channel, Message, Route
from gate.system.waiting import Interrupted
from gate.wording import moment

COARSE = 0.05  # Two changes to a folder that are this close may leave it with the same time.
# Copies Apprise and the packages that it imports, so that a phone can be told even when gate has been uninstalled.
COPY_APPRISE = """
import apprise, os, pathlib, shutil, sys
apprise.Apprise().add("json://localhost")  # It imports its plugins at the first URL.
site, spare = pathlib.Path(apprise.__file__).parents[1], pathlib.Path(sys.argv[1])
mark = spare / f"version-{apprise.__version__}-{sys.implementation.cache_tag}"
if not mark.exists():
    os.umask(0o077)
    shutil.rmtree(spare, ignore_errors=True)
    spare.mkdir()
    files = [pathlib.Path(getattr(each, "__file__", None) or "/") for each in list(sys.modules.values())]
    for top in {site / each.relative_to(site).parts[0] for each in files if each.is_relative_to(site)}:
        for path in (top, *top.rglob("*")):
            if "__pycache__" not in path.parts:
                copy = spare / path.relative_to(site)
                copy.mkdir() if path.is_dir() else shutil.copyfile(path, copy)
    mark.touch()
"""


class Unsent(NamedTuple):
    """An alarm, in plain values: the supervisor keeps it as JSON for the next scheduler."""

    title: str
    body: str
    kind: str
    raised: float
    reached: list[str]  # The marks of the channels that have it already.


class Alarm:
    def __init__(self, home: Home, spare_apprise: Path, left_unsent: list[Any]) -> None:
        self.home, self.spare_apprise = home, spare_apprise
        self.unsent = [Unsent(*each) for each in left_unsent]  # Oldest first.
        self.senders: dict[Channel, threading.Thread] = {}
        self.tries, self.next_try = 0, 0.0
        self.has_spare = False
        self.routes: dict[Channel, Route] = {}
        self.names: set[str] = set()  # The checks whose channels those are.
        self.unreadable: set[str] = set()  # Those of the checks whose files can no longer be read.
        self.learnt_from: object = None

    def learn_channels(self, secrets: Secrets, secrets_version: int, is_watched: Callable[[str], bool]) -> bool:
        """Reads the checks' files again if they or the secrets have changed. True if the channels have too."""
        changed = 0.0
        with suppress(OSError):
            changed = os.stat(f"{self.home.state}/checks").st_mtime
        if self.learnt_from == (changed, secrets_version):
            return False
        routes, readable = deliver.alarm_routes(self.home, secrets)
        # A check whose file is lost or damaged must still be heard of on its own channels.
        self.unreadable = set(filter(is_watched, self.names - readable))
        before = self.routes
        self.routes = (before | routes) if self.unreadable else routes
        self.names = readable | self.unreadable
        self.learnt_from = (changed, secrets_version) if abs(time.time() - changed) > COARSE else None
        if not self.has_spare and any(channel.kind == "url" for channel in self.routes):
            self.has_spare = True
            threading.Thread(target=self._copy_apprise, daemon=True).start()
        return self.routes != before

    def sound(self, what: str, body: str, kind: str = "failure") -> None:
        """Queues an alarm for `keep_sending`. It may arrive hours late, so it says when it was raised."""
        now = time.time()
        body = f"Noticed at {moment(now)}. {body[:1].upper()}{body[1:]}"
        self.unsent.append(Unsent(notices.headline(what), body, kind, now, []))
        self.tries, self.next_try = 0, 0.0

    def keep_sending(self) -> None:
        """Returns at once. Each channel gets each alarm in order, and one that fails is tried again as for a notice."""
        self.senders = {channel: thread for channel, thread in self.senders.items() if thread.is_alive()}
        self.unsent = list(filter(self._is_owed, self.unsent))
        if not self.unsent or time.monotonic() < self.next_try:
            return
        self.next_try = time.monotonic() + deliver.retry_pause(self.tries)
        self.tries += 1
        for channel in self.routes.keys() - self.senders.keys():
            self.senders[channel] = threading.Thread(target=_send, args=(self.routes[channel], list(self.unsent)))
            self.senders[channel].start()

    def _is_owed(self, alarm: Unsent) -> bool:
        is_everywhere = all(deliver.mark_of(channel) in alarm.reached for channel in self.routes)
        return not is_everywhere and time.time() - alarm.raised < deliver.GIVE_UP

    def shell_function(self) -> str:
        """Defines `alarm stopped|resumed SENTENCE TYPE`. Its arguments must need no quoting in JSON."""
        body = "{{2}}\n\n" + f"See `gate status` and {log_path(self.home)}."
        message = Message(notices.headline("watching has {{1}}"), body, "{{3}}")
        jobs = ""
        for route in self.routes.values():
            send = self._shell_command(route, message)
            if route.channel == notify.DESKTOP:
                jobs += f"({send}) &\n"
            else:
                jobs += f"until ({send}); do may_retry || break; done &\n"
        return f"alarm() {{\n{jobs}:\n}}\n"

    def _shell_command(self, route: Route, message: Message) -> str:
        steps = [f"cd {shlex.quote(str(route.cwd))}"]
        for name, value in route.env.items():
            if name.isascii() and name.isidentifier():
                steps.append(f"command export {name}={shlex.quote(value)}")  # `command` survives a read-only name.
        argv, text = notify.command(route.channel, message)
        ways = [argv]
        if route.channel.kind == "url":  # A virtual environment's Python is a link to one that may outlast it.
            script = f"import sys; sys.path.append(sys.argv[1]){notify.APPRISE}"
            ways.append([str(Path(sys.executable).resolve()), "-I", "-S", "-B", "-c", script, str(self.spare_apprise)])
        steps.append(" || ".join(f"printf %s {_quoted(text)} | {' '.join(map(_quoted, each))}" for each in ways))
        return "; ".join(steps)

    def _copy_apprise(self) -> None:
        argv = [sys.executable, "-E", "-P", "-c", COPY_APPRISE, str(self.spare_apprise)]
        with suppress(Interrupted):
            process.run(argv, cwd=Path("/"), env={}, timeout=120)


def _send(route: Route, alarms: list[Unsent]) -> None:
    mark = deliver.mark_of(route.channel)
    for alarm in alarms:
        if mark not in alarm.reached:
            problem = notify.send(route, Message(alarm.title, alarm.body, alarm.kind))
            if problem and route.channel != notify.DESKTOP:  # Waiting may bring a network back, but not a desktop.
                return
            alarm.reached.append(mark)


def _quoted(word: str) -> str:
    """Quoted for the shell, with the function's arguments in the places of {{1}}, {{2}} and {{3}}."""
    return re.sub(r"\{\{([123])\}\}", r"""'"$\1"'""", shlex.quote(word))
