"""Everyday work that looks like a defect and is not, through the real command."""

import pytest

from tests.support.scenes import FAILS
from tests.tick.asking import would_wake
from tests.tick.test_cause import commit, healthy


@pytest.mark.parametrize("how", ["stash", "switch", "commit"])
def test_a_new_test_that_a_stash_or_a_switch_leaves_behind_is_unfinished_work(gate, how):
    tick = healthy(gate, f"[ ! -e test_more.py ] || grep -q more calc.py || {{ {FAILS}; }}")
    gate.git("switch", "-c", "feature")
    gate.write("calc.py", "more")
    if how != "stash":
        commit(gate)
    gate.write("test_more.py")
    tick(code=0)
    if how == "commit":
        gate.write("calc.py", "less")
    gate.git(*{"stash": ["stash"], "switch": ["switch", "main"], "commit": ["commit", "-am", "Less"]}[how])
    assert tick()["asleep"] == ("awaiting-approval" if how == "commit" else "unfinished-work")


def test_an_upgrade_that_is_not_installed_is_named_though_another_package_was(gate):
    gate.write(".gitignore", "node_modules\n")
    gate.write("node_modules/left/package.json", '{"version": "1.0.0"}')
    gate.write("package.json", '{"dependencies": {"left": "1.0.0"}}')
    tick = healthy(gate, f"grep -q 1.0.0 package.json || {{ {FAILS}; }} # npm")
    commit(gate, **{"package.json": '{"dependencies": {"left": "2.0.0"}}'})
    gate.write("node_modules/other/package.json")
    assert "Run `npm install`" in tick()["reason"]


def test_a_variable_that_is_new_in_the_sample_env_file_is_asked_for(gate):
    gate.write(".gitignore", ".env\n")
    gate.write(".env", "COLOUR=red\n")
    gate.write("check")
    tick = healthy(gate, "sh check")
    commit(gate, check="""echo "KeyError: 'REGION'"; exit 1""", **{".env.example": "COLOUR=\nREGION=\n"})
    assert "It adds the variable REGION" in tick()["reason"]
    gate.write(".env", "COLOUR=red\nexport REGION=eu\n")
    assert would_wake(tick())
