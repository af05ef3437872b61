"""Starts the board. Whatever may wait, on the ledger, a lock or a probe, is kept off the thread that draws."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, TypeVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from gate import GateError
from gate.ledger.connect import Pool
from gate.ledger.database import Database
from gate.redact.clean import plain
from gate.system.home import Home
from gate.system.log import describe, log_failure
from gate.system.progress import Progress
from gate.ui.board.feed import Feed
from gate.ui.board.overview import Overview
from gate.ui.views import glance

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 5.0
CPU_SHARE = 0.01  # Of one core. A large ledger is looked at less often.

T = TypeVar("T")


class Board(App[None]):
    TITLE = "gate"
    CSS_PATH = "board.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, home: Home) -> None:
        super().__init__(ansi_color=True)  # Unless told here, NO_COLOR draws black on black.
        self.theme = "ansi-dark"  # It draws in the terminal's own colours, on its own background.
        self.animation_level = "none"
        self._pool, self._overview = Pool(home), Overview()
        self._look_now = asyncio.Event()
        self._actions: dict[str, tuple[str, Progress | None]] = {}  # By check name: a title, and the progress.
        self._leaving = False

    def get_default_screen(self) -> Overview:
        return self._overview

    def on_mount(self) -> None:
        """Takes over two signals from Textual, which would set the terminal up twice after a SIGSTOP.

        The second reader of keys could then keep the board from closing, and the terminal would be left raw.
        """
        if not self.is_headless:
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGTSTP, self._step_aside, lambda: signal.raise_signal(signal.SIGSTOP))
            loop.add_signal_handler(signal.SIGCONT, self._step_aside, lambda: None)

    def _step_aside(self, meanwhile: Callable[[], None]) -> None:
        """Gives the terminal back, and then sets it up afresh, as a shell may have used it."""
        if self.is_running and (self._actions or not self._leaving):
            with self.suspend():
                meanwhile()

    @work
    async def on_ready(self) -> None:
        feed = Feed(self._pool)
        while True:
            self._look_now.clear()
            picture = await asyncio.to_thread(feed.look)
            if not self.is_running:  # The board began to close meanwhile, and its widgets may be gone.
                return
            self._overview.show(picture)
            with suppress(TimeoutError):
                pause = min(max(feed.cpu_seconds / CPU_SHARE, SHORTEST_PAUSE), LONGEST_PAUSE)
                await asyncio.wait_for(self._look_now.wait(), pause)

    async def with_ledger(self, job: Callable[[Database], T]) -> T | None:
        """Runs the job on a thread. If it fails, the person is told, and the result is None."""
        try:
            return await asyncio.to_thread(self._pool.run, job)
        except Exception as error:  # noqa: BLE001  # No failed action takes the board down.
            if not isinstance(error, GateError):
                log_failure(self._pool.home, "the board", error)
            self.notify(plain(f"Not done: {describe(error)}"), severity="error", timeout=15, markup=False)
            return None

    @work
    async def act(
        self, name: str, doing: str, action: Callable[[Database], str], progress: Progress | None = None
    ) -> None:
        """Does something to a check, shows `doing` meanwhile, and then shows the sentence that the action returns."""
        if name in self._actions:
            earlier, _ = self._actions[name]
            self.notify(f"{earlier} has not finished yet.", severity="warning", markup=False)
            return
        self._actions[name] = doing, progress
        self._look_now.set()
        if sentence := await self.with_ledger(action):
            self.clear_notifications()
            self.notify(plain(sentence), markup=False)
        del self._actions[name]
        self._look_now.set()
        if not sentence:
            self._leaving = False  # A failure must be seen.
        elif self._leaving:
            await self.action_quit()

    def busy_with(self, name: str) -> str:
        doing, progress = self._actions.get(name, ("", None))
        if progress and progress.step:
            return glance.doing(f"{doing}: {progress.step}", progress.started)
        return f"{doing}…" if doing else ""

    async def action_quit(self) -> None:
        self._leaving = True
        if self._actions:
            self.notify("The board closes when its work is done.")
        else:
            self.exit()
