"""The two questions that the board asks."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from gate.repair.notes import MOST_BYTES, quoted_size
from gate.ui.board.panels import text

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    def __init__(self, question: str) -> None:
        super().__init__(classes="dialog")
        self.question = Static(text(question))


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)"), Binding("n,escape,q", "dismiss(False)")]

    def compose(self) -> ComposeResult:
        yield Vertical(self.question, Static("[b]y[/] yes   [b]n[/] no", classes="hint"))


class AskWhy(Dialog[str | None]):
    """Its result is None if the person cancels."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def compose(self) -> ComposeResult:
        note = Input(placeholder="What is wrong with it?", compact=True)
        yield Vertical(self.question, note, Static("[b]Enter[/] reject   [b]Esc[/] keep it", classes="hint"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if (over := quoted_size(event.value) - MOST_BYTES) > 0:  # Said here, while what was typed can still be edited.
            self.query_one(".hint", Static).update(text(f"The note is {over:,} bytes too long. Shorten it.", "red"))
        else:
            self.dismiss(event.value.strip())
