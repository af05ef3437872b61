"""A machine can lose its sandbox long after set-up, which is the only time that the owner is shown what it has."""

import sys

import pytest

from tests.support import systems
from tests.support.scenes import FAILS, IDLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can take a sandbox away")


def set_up_then_lose(gate, *loss):
    systems.require(systems.NAMESPACE)
    gate.commit()
    gate.once("true", agent=IDLE)
    gate.program = [sys.executable, "-I", "-S", systems.__file__, *loss, *gate.program]


def test_no_agent_or_fixer_runs_once_the_sandbox_has_gone_until_the_owner_accepts_that(gate):
    set_up_then_lose(gate, "--no-sandbox")
    gate.once(FAILS, "--fix", gate.runs.add, agent=IDLE, name="d")
    assert not gate.runs
    assert "The sandbox that gate was set up with (namespaces) no longer works here." in gate.told.text
    assert f"empty the file {gate.home / 'sandbox'}" in gate.told.text

    (gate.home / "sandbox").write_text("")
    gate.once(FAILS, agent=IDLE, name="d")
    assert len(gate.runs) == 1


def test_the_owner_is_told_when_only_landlock_is_left(gate):
    systems.require(systems.LANDLOCK)
    set_up_then_lose(gate)
    gate.once(FAILS, agent=IDLE, name="d")
    assert len(gate.runs) == 1
    assert "gate: d has a weaker sandbox" in gate.notices
