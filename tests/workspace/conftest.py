import pytest

from gate.system import sandbox
from tests.support import systems


@pytest.fixture(params=systems.MEANS)
def means(request, monkeypatch):
    """For gate's code in this process."""
    systems.require(request.param)
    monkeypatch.setattr(sandbox, "enforcement", lambda: request.param)
    monkeypatch.setattr(sandbox, "can_overlay", lambda: request.param == sandbox.NAMESPACE)
    return request.param


@pytest.fixture
def user(gate, means):
    """The `gate` command, run by an ordinary user whose project is in their home."""
    gate.launcher = tuple(systems.before_command(means))
    gate.project = gate.root / "user/shop"
    gate.project.mkdir()
    return gate
