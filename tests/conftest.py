import gc
import os
import random
import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support import forked
from tests.support.cli import Gate
from tests.support.programs import web_server
from tests.support.repair import Rig

gc.set_threshold(50_000)  # Collecting the tests makes many objects and little garbage.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Two for each core, since a test spends much of its time waiting for a process."""
    return min(2 * os.cpu_count(), 12)


@pytest.fixture(autouse=True, scope="session")
def _no_outer_gate():
    """Tests that call gate's code directly must not reach a ledger that this shell names."""
    for name in ("GATE_DB", "GATE_KEY", "GATE_HOME", "GATE_INSIDE"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, which the commands under test would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _gate_is_imported():
    """A module that was first imported while a test had patched something would keep the patch for later tests."""
    forked.import_gate()
    gc.freeze()  # All that is loaded by now stays, so no later search for garbage need look at it.


@pytest.fixture(autouse=True, scope="session")
def _examples_ignore_the_source():
    """Hypothesis would mix in the constants of whichever modules this worker has imported. It has no setting for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture(autouse=True)
def _seeded(request):
    """Each test has the same made-up secrets on every run."""
    random.seed(request.node.nodeid)


@pytest.fixture
def gate(tmp_path):
    driver = Gate(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def server():
    with web_server() as listening:
        yield listening


@pytest.fixture
def rig(tmp_path, monkeypatch):
    base = tmp_path.resolve()
    (base / "gitconfig").write_text(
        '[user]\nname = Owner\nemail = owner@example.com\n[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(base / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GATE_HOME", str(base / "gate"))
    return Rig(base)
