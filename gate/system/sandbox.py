"""Has the operating system confine a command: everything is read-only, but for what its rules say."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.system.home import Home, private_folder, write_private
from gate.system.process import bare_python

NAMESPACE, LANDLOCK, SEATBELT = "namespaces", "Landlock", "sandbox-exec"

# What a rule allows. jail.py, which cannot import this module, explains the same words.
HIDDEN, READ, WRITE, LAYER, EMPTY, LINK, NAMES = "hidden", "read", "write", "layer", "empty", "link", "names"

# What Landlock leaves open if call_filter.py cannot work, each with the version of Landlock that closes it.
_LANDLOCK_HOLES = (
    (4, "probes can use TCP"),
    (6, "your processes can be signalled"),
    (9, "Unix sockets can be reached"),
    (10, "probes can use UDP"),
)


class Rule(NamedTuple):
    access: str
    path: Path  # A real path.
    source: Path | None = None  # Only namespaces can show one folder in the place of another.


class _Support(NamedTuple):
    means: str | None
    overlays: bool = False
    guards_modes: bool = False  # Under Landlock, this shows that call_filter.py works.


def enforcement() -> str | None:
    """What confines a command here."""
    return _find_support().means


def first_enforcement(home: Home) -> str | None:
    """What confined commands when the owner first set up a check that needs it. The first call records that."""
    try:
        return _record_in(home).read_text().strip() or None
    except FileNotFoundError:
        private_folder(home.state)
        write_private(_record_in(home), enforcement() or "")
        return enforcement()


def refusal(home: Home) -> str:
    """Why no unreviewed code may run, if the owner counts on a sandbox that has since gone. Otherwise empty."""
    if not (first := first_enforcement(home)) or enforcement():
        return ""
    _find_support.cache_clear()  # A daemon must notice when the sandbox is back.
    advice = f"Restore it, or to let agents run with no sandbox, empty the file {_record_in(home)}."
    return f"The sandbox that gate was set up with ({first}) no longer works here. {advice}"


def _record_in(home: Home) -> Path:
    return home.state / "sandbox"


def can_overlay() -> bool:
    return _find_support().overlays


@cache
def _find_support() -> _Support:
    """Containers, AppArmor and file systems refuse in many ways, so each means is tried."""
    import subprocess
    import tempfile

    from gate.system.scratch import brief

    with brief() as scratch:
        lower, layer = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
        for means in (SEATBELT,) if sys.platform == "darwin" else (NAMESPACE, LANDLOCK):
            rules = [Rule(LAYER, lower, layer)] if means == NAMESPACE else []
            change = 'echo > "$0/made"' if means == NAMESPACE else 'chmod o+x "$0"'
            argv = [*prefix(means, rules, online=means != NAMESPACE), "/bin/sh", "-c", f"{change}; :", str(lower)]
            with suppress(FileNotFoundError, subprocess.CalledProcessError):
                subprocess.run(argv, cwd="/", env={}, input=b"", capture_output=True, timeout=60, check=True)
                is_unchanged = not lower.stat().st_mode & stat.S_IXOTH
                return _Support(means, overlays=(layer / "files/made").exists(), guards_modes=is_unchanged)
    return _Support(None)


def left_open() -> str:
    """One sentence on what this system cannot deny to unreviewed code. Empty if there is nothing to say."""
    if (means := enforcement()) == NAMESPACE:
        return ""
    if not means:
        return "This system offers no sandbox, so an agent and its code can read, write and reach all that you can."
    if means == SEATBELT:
        holes = ["your temporary folder can be written", "system services can be asked to act"]
    elif _find_support().guards_modes:
        holes = ["the agent can change all of its login's folder", "a probe can reach a service that starts after it"]
    else:
        from gate.system.jail import landlock_version

        version = landlock_version()
        holes = ["file modes can be changed"]
        holes += [hole for closed_in, hole in _LANDLOCK_HOLES if version < closed_in]
        if version >= 4:
            holes.append("probes reach other hosts' ports above 1023")
    return f"{means} stands in for namespaces here, which leaves this open: {'; '.join(holes)}."


def prefix(means: str | None, rules: Iterable[Rule], *, online: bool, env: Mapping[str, str] = {}) -> list[str]:
    """What goes before a command. Unless it is `online`, it has no network but a loopback of its own."""
    ordered = sorted(rules, key=lambda rule: rule.path)
    if not means:
        return []
    if means == SEATBELT:
        # macOS strips these when it starts one of its own programs, such as sandbox-exec.
        libraries = [f"{name}={value}" for name, value in env.items() if name.startswith("DYLD_")]
        return _seatbelt(ordered, online=online) + (["/usr/bin/env", *libraries] if libraries else [])
    words = ["mounts" if means == NAMESPACE else "landlock", "online" if online else "offline"]
    for access, path, source in ordered:
        words += [access, str(path), str(source or path)]
    return [*bare_python(Path(__file__).with_name("jail.py")), *words, "--"]


def sockets() -> Iterator[Path]:
    """The Unix sockets on which this machine's services listen. A read-only mount does not close one."""
    lines = []
    with suppress(OSError):
        table = _netstat("-f", "unix") if sys.platform == "darwin" else os.fsdecode(Path("/proc/net/unix").read_bytes())
        lines = table.splitlines()
    for name in {line[line.index(" /") + 1 :] for line in lines if " /" in line}:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                yield Path(name).resolve()


def _seatbelt(rules: Sequence[Rule], *, online: bool) -> list[str]:
    """The last rule that matches wins. Paths go in as parameters, so they need no quoting."""
    connect = "network-outbound (remote unix-socket {0})"
    forms = {
        HIDDEN: f"(deny file-read-data file-write* {{0}})(deny {connect})",
        NAMES: "(allow file-read-data (require-all {0} (vnode-type DIRECTORY)))",
        READ: "(allow file-read-data {0})(deny file-write* {0})",
        WRITE: f"(allow file-read-data file-write* {{0}})(allow {connect})",
    }
    lines = ["(version 1)(allow default)(deny file-write*)(deny signal)(allow signal (target same-sandbox))"]
    if not online:
        lines.append('(deny network-outbound)(allow network-outbound (remote ip "localhost:*"))')
        listening = sorted(set(re.findall(r"\.(\d+)\s+\*\.\*\s+LISTEN", _netstat("-p", "tcp"))))
        lines += (f'(deny network-outbound (remote ip "localhost:{port}"))' for port in listening)
    lines += (forms[rule.access].format(f'(subpath (param "P{at}"))') for at, rule in enumerate(rules))
    paths = (f"-DP{at}={rule.path}" for at, rule in enumerate(rules))
    return ["/usr/bin/sandbox-exec", "-p", "".join(lines), *paths, "--"]


def _netstat(*options: str) -> str:
    import subprocess

    return os.fsdecode(subprocess.run(["/usr/sbin/netstat", "-an", *options], capture_output=True, timeout=60).stdout)
