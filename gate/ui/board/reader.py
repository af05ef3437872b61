"""The screen that shows one page: why, the logs, a patch or the keys.

A patch is applied, rejected or undone only from here, where it can be read.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from gate.commands import pending, review
from gate.incidents import patch_state
from gate.ledger import ticks
from gate.ledger.database import Database
from gate.ledger.records import PatchRecord
from gate.system.progress import Progress
from gate.ui.board.dialogs import AskWhy, Confirm
from gate.ui.board.pager import Block, Pager
from gate.ui.board.panels import one_line
from gate.ui.views import diff
from gate.ui.views import patch as patch_view
from gate.ui.views.why import explain
from gate.ui.views.words import DIFF, NO_TICK_YET, Lines

if TYPE_CHECKING:
    from gate.ui.board.app import Board

KEYS = (
    ("↑ ↓ j k", "Choose a check. Those that need you come first."),
    ("/", "Find checks by name or state. Escape shows them all again."),
    ("w Enter", "Why the model woke or slept, with its exact prompt."),
    ("l", "What the probe last printed. There, f shows the last failure."),
    ("d", "The latest patch. There, a applies it, r rejects it and u undoes it."),
    ("a", "Approve a wake that waits for you."),
    ("n", "Wake the check now. Its budget still holds."),
    ("s", "Stop the check, and any work that it has running."),
    ("r", "Resume it, with a fresh attempt budget."),
    ("q", "Go back, or leave the board. The checks go on without it."),
    ("▁ ▄ ▇ ·", "Ticks, oldest first: passed, flaky or remedied, failing, skipped."),
)


class Page(NamedTuple):
    title: str
    blocks: Sequence[Block]
    from_the_end: bool = False
    patch: pending.PendingPatch | None = None


Source = Callable[[Database], Page]


class Reader(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "apply", "apply"),
        Binding("r", "reject", "reject"),
        Binding("u", "undo", "undo"),
        Binding("f", "other", "last failure"),
        Binding("q,escape", "dismiss", "back"),
    ]

    app: "Board"

    def __init__(self, page: Page, other: Source | None = None) -> None:
        """`other` makes the page that the f key turns to."""
        super().__init__()
        self._page, self._other = page, other

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Pager()
        yield Footer()

    def on_mount(self) -> None:
        self._show(self._page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        shown = self._page.patch
        possible = {
            "apply": shown and shown.can_apply,
            "reject": shown and shown.can_reject,
            "undo": shown and shown.can_undo,
            "other": self._other,
        }
        return bool(possible.get(action, True))

    @work
    async def action_other(self) -> None:
        source, self._other = self._other, None
        if source and (page := await self.app.with_ledger(source)):
            self._show(page)

    @work
    async def action_apply(self) -> None:
        patch = self._patch
        if await self.app.push_screen_wait(Confirm(f"Apply {patch.state} patch {patch.id} to your checkout?")):
            progress = Progress()
            self._answer("Applying", partial(pending.approve, progress=progress), progress)

    @work
    async def action_undo(self) -> None:
        if await self.app.push_screen_wait(Confirm(f"Take patch {self._patch.id} out of your checkout?")):
            self._answer("Undoing", pending.undo)

    @work
    async def action_reject(self) -> None:
        why = await self.app.push_screen_wait(AskWhy(f"Reject patch {self._patch.id}? The next attempt is told why."))
        if why is not None:
            self._answer("Rejecting", partial(pending.reject, why=why))

    @property
    def _patch(self) -> PatchRecord:
        assert self._page.patch
        return self._page.patch.record

    def _answer(
        self, doing: str, answer: Callable[[Database, str, str], str], progress: Progress | None = None
    ) -> None:
        name, key = self._patch.check, pending.key_of(self._patch)
        self.app.act(name, f"{doing} patch {self._patch.id}", lambda db: answer(db, name, key), progress)
        self.dismiss()

    def _show(self, page: Page) -> None:
        self._page = page
        self.query_one("#title", Static).update(one_line(page.title))
        self.query_one(Pager).show(page.blocks, from_the_end=page.from_the_end)
        self.refresh_bindings()


def why_page(db: Database, name: str) -> Page:
    blocks = []
    for title, lines in explain(db, name).sections():
        blocks += [Block(title, "bold"), *_labelled(lines), Block()]
    return Page(f"{name}: why", blocks[:-1] or [Block(NO_TICK_YET, "dim")])


def logs_page(db: Database, name: str, *, failed: bool = False) -> Page:
    what = "last failure" if failed else "last output"
    if not (found := ticks.output(db, name, failed=failed)):
        return Page(f"{name}: {what}", [Block("There is none yet.", "dim")])
    tick, text = found
    output = Block(text.removesuffix("\n")) if text else Block("The probe printed nothing.", "dim")
    return Page(f"{name}: {what}, from tick {tick}", [output], from_the_end=True)


def patch_page(db: Database, name: str) -> Page:
    record = review.latest(db, name)
    offered = pending.patch(db, record)
    blocks = [*_labelled(patch_view.lines(offered)), Block()]
    blocks += [Block(line, DIFF.get(part, "")) for part, line in diff.marked(patch_state.content(db, record).diff)]
    return Page(f"{name}: {patch_view.title(offered).lower()}", blocks, patch=offered)


def keys_page() -> Page:
    return Page("Keys", [Block(meaning, label=key) for key, meaning in KEYS])


def _labelled(lines: Lines) -> list[Block]:
    return [Block(words, "yellow" if label == patch_view.WARNING else "", label) for label, words in lines]
