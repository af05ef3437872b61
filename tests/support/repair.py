"""Drives one attempt as a heartbeat does, with a shell line for the agent."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from gate.agents.environment import ordinary
from gate.checks.options import Check
from gate.checks.store import Saved
from gate.evidence.record import Evidence, Kind
from gate.redact.variables import is_secret
from gate.repair.prepare import prepare
from gate.repair.prompt import compose
from gate.repair.verify import Standard, verify
from gate.system.home import Home
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import apply
from gate.workspace.boundary import AGENT
from gate.workspace.checkout import Checkout
from gate.workspace.loaded import LoadedCheck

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


def loaded_check(check, home, env):
    secrets = {name: value for name, value in env.items() if is_secret(name, value)}
    rest = {name: value for name, value in env.items() if name not in secrets}
    loaded = LoadedCheck(
        home, Saved({"name": check.name, "probe": "true", "cwd": str(check.cwd)}, rest, list(secrets)), secrets
    )
    loaded.check = check
    return loaded


class Job(NamedTuple):
    loaded: LoadedCheck
    evidence: Evidence
    passes: int = 1

    def prepare(self):
        return prepare(self.loaded, self.evidence, NEVER_CANCELLED)

    def verify(self, patch):
        return verify(self.loaded, self.evidence, patch, NEVER_CANCELLED, Standard(self.passes))

    def as_outage(self, rule="unhealthy"):
        return self._replace(evidence=replace(self.evidence, kind=Kind.SERVICE, rule=rule))


def prompt_for(job, place, **more):
    evidence = place.with_relative_paths(job.evidence)
    return compose(job.loaded, evidence, changed=place.recently_changed(), why_read_only=place.why_read_only, **more)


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

    def job(self, command=CHECK, *, cwd=None, passes=1, **options):
        """For the failure that the command shows now."""
        loaded = loaded_check(
            Check(probe=(command,), name="check", cwd=cwd or self.folder, **options), self.home, self.env
        )
        result = loaded.probe(NEVER_CANCELLED)
        assert result.evidence, f"the probe passes: {result.output}"
        return Job(loaded, result.evidence, passes)

    def apply(self, patch, folder=None):
        """With no ledger. Returns the exact change, which is what is undone."""
        checkout = Checkout(folder or self.folder)
        with apply.locked(checkout, self.home):
            apply.write(plan := apply.plan(patch, checkout), checkout)
        return plan.exact

    def undo(self, patch):
        self.apply(patch.reverse())

    def fit(self, patch):
        return apply.fit_of(patch, Checkout(self.folder))

    def act(self, place, agent, *, check=True):
        boundary = place.space.boundary
        _, env, prefix = boundary.confine(AGENT, ordinary(self.env) | place.extra_env, network=False, line="python")
        (place.space.scratch / "probe").unlink(missing_ok=True)  # The socket of an earlier act.
        with place.attended():
            return self.sh(agent, cwd=boundary.seen(place.space.check.cwd), env=env, prefix=prefix, check=check)

    def patch(self, job, agent=FIX):
        with job.prepare() as place:
            assert not place.why_read_only, place.why_read_only
            self.said = self.act(place, agent)
            return place.patch()

    def repair(self, job, agent=FIX):
        """The patch and its verdict."""
        patch = self.patch(job, agent)
        assert patch, "the agent left no patch"
        return patch, job.verify(patch)
