"""The ways a notice leaves gate: Apprise, a shell line or the desktop. Its text is only ever data."""

import json
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.system import process
from gate.system.waiting import Interrupted

PATIENCE = 30
MAC_CAVEAT = "macOS drops notices without a word unless Script Editor is allowed in System Settings > Notifications."

# Apprise takes a third of a second and 30 MB to load, so it gets a process of its own.
APPRISE = """
import apprise, json, logging, sys
logging.basicConfig(format="%(message)s", level=logging.WARNING)
url, title, body, kind = json.load(sys.stdin)
target = apprise.Apprise()
sys.exit(not (target.add(url) and (not body or target.notify(body, title, kind, body_format="text"))))
"""
# The text arrives as arguments, so AppleScript never parses it.
APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
# notify-send reads its body as markup, and expands backslashes in it.
NOTIFY_SEND_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"})


class Channel(NamedTuple):
    kind: str  # "url", "command" or "desktop".
    target: str = ""

    @property
    def in_words(self) -> str:
        """Of a URL only the scheme, as the rest may hold a token."""
        named = {"desktop": "the desktop", "command": "your --notify-cmd"}
        return named.get(self.kind) or f"{self.target.partition(':')[0]}://"


class Message(NamedTuple):
    title: str
    body: str
    type: str = "info"  # One of Apprise's: info, success, warning or failure.


class Route(NamedTuple):
    """A channel, with the folder and the environment of the check that names it."""

    channel: Channel
    cwd: Path
    env: Mapping[str, str]


DESKTOP = Channel("desktop")


def desktop_program() -> str:
    return "osascript" if sys.platform == "darwin" else "notify-send"


def has_desktop_program(env: Mapping[str, str]) -> bool:
    import shutil  # The idle daemon does without it.

    return bool(shutil.which(desktop_program(), path=env.get("PATH")))


def why_no_desktop(env: Mapping[str, str]) -> str | None:
    if not has_desktop_program(env):
        return f"{desktop_program()} is not installed"
    display = env.get("DISPLAY") or env.get("WAYLAND_DISPLAY")
    has_screen = not env.get("SSH_CONNECTION") if sys.platform == "darwin" else display
    return None if has_screen else "this session has no desktop"


def command(channel: Channel, message: Message) -> tuple[list[str], str]:
    """What to run, and its input."""
    title, body, _ = message
    if channel.kind == "url":
        return [sys.executable, "-E", "-P", "-c", APPRISE], json.dumps([channel.target, *message])
    if channel.kind == "command":
        return ["/bin/sh", "-c", channel.target], f"{title}\n\n{body}\n"
    if sys.platform == "darwin":
        return ["osascript", "-e", APPLESCRIPT, title, _glance(body)], ""
    return ["notify-send", "--app-name=gate", "--", title, _glance(body).translate(NOTIFY_SEND_ESCAPES)], ""


def send(route: Route, message: Message) -> str | None:
    """None once the message is delivered, or else what went wrong, not yet redacted."""
    argv, text = command(route.channel, message)
    folder = route.cwd if route.cwd.is_dir() else Path("/")
    try:
        ran = process.run(argv, cwd=folder, env=route.env, timeout=PATIENCE, stdin=text)
    except (OSError, Interrupted) as error:
        return str(error)
    if ran.timed_out:
        return f"no answer in {PATIENCE} s"
    return None if ran.code == 0 else f"exit {ran.code}: {ran.output.strip()}".removesuffix(": ")


@cache
def is_known(url: str) -> bool:
    """Whether Apprise can use the URL. Nothing is sent."""
    return not send(Route(Channel("url", url), Path("/"), {}), Message("", ""))


def _glance(body: str) -> str:
    """A desktop notice has room for what happened and what to do: the first paragraph and the last."""
    paragraphs = body.split("\n\n")
    return "\n".join(dict.fromkeys((paragraphs[0], paragraphs[-1])))
