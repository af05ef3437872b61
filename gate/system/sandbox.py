"""Has the operating system keep a command away from some paths, and leaves the rest as it is."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from gate.system import jail
from gate.system.jail import FROZEN, HIDDEN, OPEN

NAMESPACE, LANDLOCK, SEATBELT = "a private mount namespace", "Landlock", "sandbox-exec"

Rules = list[tuple[str, Path]]


def confine(*, hidden: Sequence[Path], frozen: Sequence[Path], spared: Sequence[Path] = ()) -> list[str]:
    """An argv prefix, which is empty where `enforcement()` is None.

    Under it, `hidden` paths can be neither read nor written, and `frozen` ones not written.
    `spared` paths stay usable though they lie inside one of those. A path that does not exist is passed over.
    """
    means = enforcement()
    return prefix(means, rules(hidden=hidden, frozen=frozen, spared=spared)) if means else []


@cache
def enforcement() -> str | None:
    """What `confine` uses here. It is found by trying: containers and AppArmor refuse in many ways."""
    import subprocess

    here = Path(__file__).resolve()
    trial = rules(hidden=[here], frozen=[here.parent], spared=[])
    for means in (SEATBELT,) if sys.platform == "darwin" else (NAMESPACE, LANDLOCK):
        argv = [*prefix(means, trial), "/bin/sh", "-c", ":"]
        try:
            subprocess.run(argv, cwd="/", env={}, input=b"", capture_output=True, timeout=60, check=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            continue
        return means
    return None


def rules(*, hidden: Sequence[Path], frozen: Sequence[Path], spared: Sequence[Path]) -> Rules:
    """Real paths, outermost first, each with the access that holds from there down."""
    wanted = {
        Path(os.path.realpath(path)): access
        for access, paths in ((OPEN, spared), (FROZEN, frozen), (HIDDEN, hidden))
        for path in paths
        # People link a history file to /dev/null, which every program needs.
        if os.path.exists(path) and not path.is_char_device()
    }
    kept: dict[Path, str] = {}
    for path, access in sorted(wanted.items()):
        around = next((kept[parent] for parent in path.parents if parent in kept), OPEN)
        if access != around and (access, around) != (FROZEN, HIDDEN):
            kept[path] = access
    return [(access, path) for path, access in kept.items()]


def prefix(means: str, rules: Rules) -> list[str]:
    if means == SEATBELT:
        return _seatbelt(rules)
    how = "mounts" if means == NAMESPACE else "landlock"
    return [sys.executable, "-I", "-S", jail.__file__, how, *(f"{a}:{path}" for a, path in rules), "--"]


def _seatbelt(rules: Rules) -> list[str]:
    """The last rule that matches wins. Paths go in as parameters, so they need no quoting."""
    forms = {
        HIDDEN: "(deny file-read-data file-write* {0})(deny network-outbound (remote unix-socket {0}))",
        FROZEN: "(deny file-write* {0})",
        OPEN: "(allow file-read-data file-write* {0})(allow network-outbound (remote unix-socket {0}))",
    }
    lines = (forms[access].format(f'(subpath (param "P{at}"))') for at, (access, _) in enumerate(rules))
    paths = (f"-DP{at}={path}" for at, (_, path) in enumerate(rules))
    return ["/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)" + "".join(lines), *paths, "--"]
