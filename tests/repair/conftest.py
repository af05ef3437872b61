import pytest

from tests.repair.rig import Rig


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
