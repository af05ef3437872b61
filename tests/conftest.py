import os

import pytest
from hypothesis import settings

from tests.support.cli import Gate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_outer_gate():
    """Tests that call gate's code directly must not reach a ledger that this shell names."""
    for name in ("GATE_DB", "GATE_KEY", "GATE_HOME", "GATE_INSIDE"):
        os.environ.pop(name, None)


@pytest.fixture
def gate(tmp_path):
    driver = Gate(tmp_path)
    yield driver
    driver.close()
