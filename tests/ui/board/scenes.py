"""Checks in the states that the board and the page are for, reached by real ticks."""

from tests.repair.test_one_cause import TIDY, two_checks
from tests.support.sums import FIX

PROBE = "sh check.sh"
MARKUP = "[bold red]loud[/] [/nope] <script>document.title='owned'</script><img src=x onerror=alert(1)>"
CHECK = f"""printf '\\033]0;owned\\007\\033[2J%s\\n' "{MARKUP}"
grep -q fixed app.txt || {{ echo "AssertionError: <b>broken</b> [/x]"; exit 1; }}
"""
HOSTILE_FILE = f"fixed\n\x1b]0;owned\x07{MARKUP}\n</pre>\u202eevil\n{'long ' * 60}END\n"
SUMMARY = "[blink]Trust me[/] <i>really</i>"


def added(gate, name="c", every="manual"):
    """A check that has never ticked. No process is started for it."""
    file = gate.write(f"{name}.yaml", f"name: {name}\nevery: {every}\nprobe: 'true'\nagent: none\n")
    gate("add", "--no-daemon", file, code=0)


def broken(gate):
    gate.write("check.sh", CHECK)
    gate.write("app.txt", "broken\n")
    gate.commit()


def with_patch(gate, *options, name="c"):
    """A verified patch waits. The log, the diff and the agent's words are all hostile."""
    broken(gate)
    (gate.notes / "fix").write_text(HOSTILE_FILE)
    agent = f"cat > {gate.notes}/prompt; cp {gate.notes}/fix app.txt; echo '{SUMMARY}'"
    tick = gate.once(PROBE, *options, agent=agent, name=name)
    assert tick["heartbeat"]["patch"]["state"] == "verified", tick


def with_second_patch(gate):
    """The first is rejected, and another takes its place."""
    gate("reject", "c", code=0)
    (gate.notes / "fix").write_text("fixed, the second way\n")
    assert gate.json("once", "c")["heartbeat"]["patch"].items() >= {"id": 2, "state": "verified"}.items()


def with_suspect_patch(gate, *options, name="c"):
    """The agent silences the probe's own script."""
    broken(gate)
    tick = gate.once(PROBE, *options, agent="echo true > check.sh", name=name)
    assert tick["heartbeat"]["patch"]["state"] == "suspect", tick


def with_slow_apply(gate):
    """A commit has followed the patch, so it must be verified again. That waits until `hold` has gone."""
    hold = gate.notes / "hold"
    broken(gate)
    gate.once(f"while [ -e {hold} ]; do sleep 0.1; done; {PROBE}", agent="echo fixed > app.txt")
    gate.commit()
    hold.touch()
    return hold


def asking(gate):
    broken(gate)
    assert gate.once(PROBE, "--ask", agent="echo fixed > app.txt")["asleep"] == "awaiting-approval"


def app_text(gate):
    return (gate.project / "app.txt").read_text()


def patch_state(gate):
    return gate.json("diff", "c")["state"]


def with_shared_patch(gate):
    """The patch that `tests` has waiting also fixes `lint`."""
    two_checks(gate, f"{FIX}; {TIDY}")
    assert gate.json("once", "lint")["asleep"] == "shared-run"
