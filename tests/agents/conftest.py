import os

import pytest

from gate.agents.record import Job, Launch
from gate.checks.options import Check
from gate.system.home import Home
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import workspace
from tests.support.repair import loaded_check

PROMPT = "Fix it.\nError: 403 Unauthorized, from the project's own log\n"


@pytest.fixture
def launch(tmp_path):
    """In an empty workspace. The check's variables are `launch.space.loaded.env`, which a test may change."""
    for name in ("project", "owner", "bin"):
        (tmp_path / name).mkdir()
    env = {"PATH": f"{tmp_path / 'bin'}:{os.defpath}", "HOME": str(tmp_path / "owner")}
    check = Check(name="c", probe=("true",), cwd=tmp_path / "project")
    loaded = loaded_check(check, Home(tmp_path / "gate", tmp_path / "gate"), env)
    with workspace.empty(loaded, NEVER_CANCELLED) as space:
        yield Launch(space, Job.REPAIR, PROMPT, timeout=60, max_cost=2, extra_env={})
