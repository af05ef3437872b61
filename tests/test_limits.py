"""Input far past a stated limit is refused, or cut, within a cap on memory and processor time."""

import resource
import subprocess
import sys

import pytest

from gate.ledger import wakeups
from gate.ledger.records import Cause
from gate.ledger.sqlite import Sqlite
from gate.system.home import Home
from tests.support.cli import GATE

MEMORY, SECONDS = 1 << 30, 60
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(7))


def capped(gate, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))

    done = subprocess.run(
        [GATE, *arguments], cwd=gate.project, env=gate.env, preexec_fn=cap, capture_output=True, text=True, timeout=600
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("probe: " + "[" * 100_000, "nest"), (BOMB, "values"), (None, "256 KB")],
    ids=["nesting", "aliases", "size"],
)
def test_a_monstrous_check_file_is_refused(gate, content, complaint):
    with gate.write("big.yaml", content or "").open("r+") as file:
        file.truncate(len(content) if content else 8 << 30)
    code, said = capped(gate, "add", "big.yaml")
    assert code == 2
    assert "big.yaml" in said
    assert complaint in said


def test_a_line_larger_than_memory_does_not_hide_the_failure_after_it(gate):
    probe = "head -c 1200000000 /dev/zero | tr '\\0' x; echo; echo 'AssertionError: the needle'; exit 1"
    assert capped(gate, "once", *gate.options("--confirm", "1"), "--", probe)[0] == 1
    assert "the needle" in gate.json("why")["excerpt"]


@pytest.mark.parametrize(
    ("agent", "complaint"),
    [
        ("seq 3000 | xargs touch", "too much for a patch"),
        ("dd if=/dev/null of=huge.txt bs=1 seek=4000000000", "huge.txt"),
    ],
    ids=["files", "bytes"],
)
def test_a_monstrous_patch_is_not_taken(gate, agent, complaint):
    code, said = capped(gate, "once", *gate.options(agent=agent), "--", "test -f ok")
    assert code == 1
    assert complaint in said


def test_wakeups_do_not_pile_up(gate):
    gate.once("true")
    db = Sqlite(Home(gate.home, gate.home))
    for moment in range(1000):
        wakeups.add(db, "c", Cause.EVENT, moment)
    assert db.value("SELECT count(*) FROM wakeups") == wakeups.MOST_WAITING
    db.close()
    assert len(gate.json("tick")) == 1
