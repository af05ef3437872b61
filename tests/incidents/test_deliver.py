"""Notices arrive in the order of their events, however many senders there are."""

from tests.support.cli import wait_for
from tests.support.scenes import FAILS, release, until_released


def test_a_second_sender_does_not_overtake_the_first(gate):
    sending = gate.tally("sending")
    slow_at_first = f"test -e {sending} || {{ {sending.add}; {until_released(gate)}; }}; cat >> {gate.told}"
    options = gate.options("--confirm", "1", "--notify-cmd", slow_at_first)
    first = gate.start("once", *options, "--", f"test -f ok || {{ {FAILS}; }}")
    wait_for(lambda: sending)
    gate.write("ok")
    gate("once", "c", code=0)
    assert gate.notices == []

    release(gate)
    assert first.wait() == 1
    assert gate.notices == ["gate: c is failing (incident 1)", "gate: c has recovered (incident 1)"]
