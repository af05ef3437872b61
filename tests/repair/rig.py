"""Drives one attempt as a heartbeat does, with a shell line for the agent."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from gate.agents.environment import ordinary
from gate.checks.options import Check
from gate.evidence.redact import Redactor
from gate.evidence.secrets import is_secret
from gate.probe import probe
from gate.repair.attempt import Job, prepare, verify
from gate.system.envfiles import secrets_in
from gate.system.home import Home
from gate.system.sandbox import confine

CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "check.py": "from calc import add\n\nassert add(2, 3) == 5, 'wrong sum'\n",
}
CHECK = "python check.py"
FIX = "edit calc.py 'a - b' 'a + b'"

# sed -i differs between Linux and macOS.
_EDIT = """edit() { python -I -S -c '
import os, sys
path, old, new = (os.fsencode(each) for each in sys.argv[1:])
data = open(path, "rb").read()
assert old in data, old
open(path, "wb").write(data.replace(old, new, 1))' "$@"; }
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()
        (folder / name).write_bytes(data)
        # Python misses an edit of the same size that is made in the same second.
        os.utime(folder / name, (time.time() - 60,) * 2)


def picture(folder):
    """Every byte and mode under a folder, its git folder included."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@dataclass
class Rig:
    base: Path
    env: dict = field(default_factory=dict)

    def __post_init__(self):
        self.folder = self.base / "project"
        self.folder.mkdir()
        self.home = Home(self.base / "gate", self.base / "gate")
        kept = (
            "LANG",
            "TMPDIR",
            "HOME",
            "RUSTUP_HOME",
            "CARGO_HOME",
            "GIT_CONFIG_GLOBAL",
            "GIT_CONFIG_NOSYSTEM",
        )
        self.env = {name: os.environ[name] for name in kept if name in os.environ}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def sh(self, line, *, cwd=None, env=None, prefix=(), check=True):
        ran = subprocess.run(
            [*prefix, "/bin/sh", "-ec", _EDIT + dedent(line)],
            cwd=cwd or self.folder,
            env=env or self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            stdin=subprocess.DEVNULL,
            errors="replace",
        )
        assert not check or ran.returncode == 0, ran.stdout
        return ran.stdout

    def project(self, files=CALC, *, git=True, folder=None):
        write(folder or self.folder, files)
        if git:
            self.sh("git init -q -b main && git add -A && git commit -qm start", cwd=folder)
        return self

    def job(self, command=CHECK, *, cwd=None, job=None, **options):
        """For the failure that the command shows now."""
        check = Check(probe=(command,), name="check", cwd=cwd or self.folder, **options)
        known = {name: value for name, value in self.env.items() if is_secret(name, value)}
        redact = Redactor(secrets_in(check.cwd) | known)
        look = probe(check, cwd=check.cwd, env=self.env, redact=redact)
        assert look.evidence, f"the probe passes: {look.output}"
        return Job(check, dict(self.env), redact, look.evidence, self.home, **(job or {}))

    def act(self, bench, agent, *, check=True):
        prefix = confine(hidden=bench.hidden, frozen=bench.frozen)
        env = ordinary(self.env) | bench.grant
        return self.sh(agent, cwd=bench.folder, env=env, prefix=prefix, check=check)

    def patch(self, job, agent=FIX):
        with prepare(job) as bench:
            assert not bench.read_only, bench.why_read_only
            self.said = self.act(bench, agent)
            return bench.patch()

    def repair(self, job, agent=FIX):
        """The patch and its verdict."""
        patch = self.patch(job, agent)
        assert patch, "the agent left no patch"
        return patch, verify(job, patch)
