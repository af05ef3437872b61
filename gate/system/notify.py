"""The ways a notice or a ping leaves the machine. Their text is only ever data."""

import html
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.system import process

PATIENCE = 30
PING_PATIENCE = 5
PING_BODY = 2000

# Apprise takes a third of a second and 30 MB to load, so it gets a process of its own.
APPRISE = """
import apprise, json, logging, sys
logging.basicConfig(format="%(message)s", level=logging.WARNING)
url, title, body = json.load(sys.stdin)
target = apprise.Apprise()
sys.exit(0 if target.add(url) and (not body or target.notify(title=title, body=body, body_format="text")) else 1)
"""
# The text arrives as arguments, so AppleScript never parses it.
APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


class Channel(NamedTuple):
    kind: str  # "url", "command" or "desktop".
    target: str = ""


def desktop_program() -> str:
    return "osascript" if sys.platform == "darwin" else "notify-send"


def send(channel: Channel, title: str, body: str, *, cwd: Path, env: Mapping[str, str]) -> str | None:
    """None once it is delivered, or else what went wrong. That is not yet redacted."""
    text = ""
    if channel.kind == "url":
        argv, text = [sys.executable, "-P", "-c", APPRISE], json.dumps([channel.target, title, body])
        env = {name: value for name, value in env.items() if not name.startswith("PYTHON")}
    elif channel.kind == "command":
        argv, text = ["/bin/sh", "-c", channel.target], f"{title}\n\n{body}\n"
    elif sys.platform == "darwin":
        argv = ["osascript", "-e", APPLESCRIPT, title, _glance(body)]
    else:
        argv = [
            "notify-send",
            "--app-name=gate",
            "--",
            title,
            html.escape(_glance(body), quote=False).replace("\\", "\\\\"),
        ]
    ran = process.run(argv, cwd=cwd if cwd.is_dir() else Path("/"), env=env, timeout=PATIENCE, stdin=text)
    if ran.timed_out:
        return f"no answer in {PATIENCE} s"
    return None if ran.code == 0 else f"exit {ran.code}: {ran.output.strip()}"


@cache
def is_known(url: str) -> bool:
    """Whether Apprise can use the URL. Nothing is sent."""
    return not send(Channel("url", url), "", "", cwd=Path("/"), env={})


def _glance(body: str) -> str:
    """A desktop notice has room for what happened and what to do: the first paragraph and the last."""
    paragraphs = body.split("\n\n")
    return "\n".join(dict.fromkeys((paragraphs[0], paragraphs[-1])))


def ping(url: str, signal: str, run: str | None, body: str = "") -> None:
    """The Healthchecks protocol. A failed ping changes nothing here: the monitor will notice by itself."""
    from http.client import HTTPException
    from urllib.parse import urlsplit
    from urllib.request import urlopen

    with suppress(OSError, ValueError, HTTPException):
        parts = urlsplit(url)
        path = parts.path.rstrip("/") + (f"/{signal}" if signal else "")
        target = parts._replace(path=path, query="&".join(filter(None, (parts.query, run and f"rid={run}"))))
        urlopen(target.geturl(), data=body[:PING_BODY].encode(), timeout=PING_PATIENCE).close()
