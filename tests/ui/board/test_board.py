"""The board, driven by its keys on a screen of 80 by 24, over a real ledger."""

import asyncio
import os
import random
import threading
import time
from contextlib import asynccontextmanager
from unittest import mock

import pytest
from rich.cells import cell_len
from textual import events

from gate.commands import control
from gate.ledger.connect import Pool
from gate.scheduler import client
from gate.system.home import Home
from gate.ui.board.app import Board
from gate.ui.board.feed import Feed
from gate.ui.board.pager import Block, rows
from tests.support.cli import PATIENCE
from tests.ui.board import scenes

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Seat:
    def __init__(self, pilot):
        self.app, self.pause = pilot.app, pilot.pause

    async def press(self, *keys):
        """The pilot's own `press` then waits for the processor to go idle, which is slow and depends on the load."""
        for key in keys:
            self.app.post_message(events.Key(key, "/" if key == "slash" else None))
            await self.pause(0)

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.1)

    async def see(self, *texts, gone="\0"):
        await self.until(lambda: all(each in self.screen for each in texts) and gone not in self.screen)

    async def key(self, key, *texts, gone="\0"):
        await self.press(key)
        await self.see(*texts, gone=gone)


@asynccontextmanager
async def board(gate, *first):
    with mock.patch.dict(os.environ, gate.env, clear=True):
        async with Board(Home(gate.home, gate.home)).run_test(size=(80, 24), notifications=True) as pilot:
            seat = Seat(pilot)
            await seat.see(*first)
            yield seat


async def test_from_an_empty_board_to_a_check_that_is_stopped_resumed_and_woken(gate):
    async with board(gate, "gate new 30m -- npm test") as seat:
        await seat.press(*"wldansrjk")
        gate.once("cat up")
        gate.write("up", "all is well")
        gate("once", "c", code=0)
        await seat.see("healthy", "1 ok", "▇▁", "0 of 10 runs, $0.00 of $10.00")
        await seat.key("l", "all is well")
        await seat.key("f", "No such file")
        await seat.key("q", "STREAK")
        await seat.key("s", "1 stopped", "r resume", gone="Stopping")
        await seat.key("r", "1 healthy", "n wake", gone="Resuming")
        await seat.key("n", "2 ok")


async def test_hostile_text_stays_text_and_only_the_patch_on_the_screen_is_applied(gate):
    scenes.with_patch(gate, "--notify-cmd", "echo '[/oops]'; false")
    async with board(gate, "patch-waiting", "not delivered yet: command: exit 1: [/oops]") as seat:
        for key, text in (("w", "Now: patch-waiting"), ("l", "[bold red]loud[/] [/nope]"), ("d", "<U+001B>]0;owned")):
            await seat.key(key, text)
            assert not {"\x1b", "\x07", "\u202e"} & set(seat.screen)
            await seat.key("q", "STREAK")
        await seat.key("a", scenes.SUMMARY, "+fixed", "END")
        await seat.key("a", "Apply verified patch 1")
        await seat.key("n", gone="Apply verified")
        scenes.with_second_patch(gate)
        await seat.key("a", "Apply verified patch 1")
        await seat.key("y", "has moved on")
        assert (scenes.app_text(gate), scenes.patch_state(gate)) == ("broken\n", "verified")
        await seat.key("d", "patch 2 is verified")
        await seat.key("r", "Reject patch 2")
        await seat.press(*"quirk")
        await seat.key("enter", "Rejected patch 2")
    assert "quirk" in gate("why").stdout


async def test_a_suspect_patch_in_the_checkout_is_flagged_until_it_is_undone(gate):
    scenes.with_suspect_patch(gate)
    gate("apply", code=0)
    gate("once", "c", code=0)
    async with board(gate, "1 suspect-patch", "Patch 1 is suspect, and is in the checkout") as seat:
        await seat.key("d", "u undo")
        await seat.key("u", "Take patch 1 out")
        await seat.key("y", "Undid patch 1", gone="suspect-patch")


async def test_a_check_that_shares_a_run_shows_its_patch(gate):
    scenes.with_shared_patch(gate)
    async with board(gate, "▸ lint", "Press d") as seat:
        await seat.key("d", "patch 1 is verified")


async def test_a_slow_apply_shows_its_step(gate):
    hold = scenes.with_slow_apply(gate)
    async with board(gate, "patch-waiting") as seat:
        await seat.key("d", "a apply")
        await seat.key("a", "Apply verified patch 1")
        try:
            await seat.key("y", "Applying patch 1: verifying the patch again")
        finally:
            hold.unlink()
        await seat.see("Applied patch 1")
    assert scenes.app_text(gate) == "fixed\n"


async def test_a_wake_is_approved_and_then_waits_in_the_queue(gate):
    scenes.asking(gate)
    async with board(gate, "Press a to approve") as seat:
        await seat.key("a", "Approve one agent run for c?")
        await seat.key("y", "Approved one agent run")
        seat.app.clear_notifications()  # It would cover the queue for five seconds.
        gate("agent", "stop", code=0)
        gate("once", "c")
        await seat.see("Queue   c (")


async def test_the_cursor_stays_with_its_check_and_find_narrows_the_list(gate):
    gate.once("true", name="api")
    gate.once("test ! -e down", name="web")
    async with board(gate, "▸ api") as seat:
        gate.write("down")
        gate("once", "web", code=1)
        await seat.see("1 failing")
        assert seat.screen.index("web") < seat.screen.index("▸ api")
        await seat.press("slash", *"fail")
        await seat.key("enter", "▸ web", gone="api")
        await seat.press("slash", *"zz", "enter", "s")
        await seat.see("No check matches")
        await seat.key("escape", "api", "web")


async def test_keys_work_during_a_slow_action_and_quitting_waits_for_it(gate, monkeypatch):
    gate.once("true")
    release, stop = threading.Event(), control.stop
    monkeypatch.setattr(control, "stop", lambda db, name: release.wait(PATIENCE) and stop(db, name))
    async with board(gate, "1 ok") as seat:
        await seat.key("s", "Stopping c…")
        await seat.key("w", "The probe passed.", gone="STREAK")
        await seat.key("ctrl+c", "closes when its work is done")
        release.set()
        await seat.until(lambda: seat.app.return_code == 0)
    assert gate.status()["state"] == "stopped"


async def test_an_unreadable_ledger_or_check_file_is_shown_until_it_is_mended(gate):
    gate.once("true")
    ledger = gate.home / "ledger.db"
    whole = ledger.read_bytes()
    ledger.write_bytes(b"not a database" * 100)
    async with board(gate, "damaged", "keeps trying") as seat:
        ledger.write_bytes(whole)
        await seat.see("1 healthy")
        (gate.home / "checks" / "c.json").write_text("{")
        await seat.see("1 broken")


@pytest.mark.parametrize(("seconds_ago", "is_warned"), [(60, False), (7200, True)])
def test_the_board_misses_the_daemon_only_where_cron_does_not_keep_the_time(gate, seconds_ago, is_warned):
    scenes.added(gate, every="1h")
    client.note(Home(gate.home, gate.home), "pass", str(time.time() - seconds_ago))
    assert Feed(Pool(Home(gate.home, gate.home))).look().lacks_daemon is is_warned
    assert ("daemon is not running" in gate("status").stdout) is is_warned


def test_wrapping_loses_no_character_and_overflows_no_row():
    dice = random.Random(0)
    for width in range(20, 80):
        line = "".join(dice.choices("ab +日\N{COMBINING ACUTE ACCENT}[]/", k=dice.randrange(300)))
        pieces = [text for _, text, _ in rows(Block(line), width)]
        assert "".join(pieces) == line
        assert max(map(cell_len, pieces)) <= width
