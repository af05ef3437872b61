"""A person's notes on rejected patches. What is accepted reaches the next prompt whole."""

from gate import GateError
from gate.evidence.fence import inline
from gate.redact import Redactor
from gate.wording import size_of

MOST_BYTES = 2000


def checked_note(typed: str, redact: Redactor) -> str:
    note = redact(typed)
    if (size := quoted_size(note)) > MOST_BYTES:
        room = f"the next prompt has room for {MOST_BYTES:,}"
        raise GateError(f"the note takes {size:,} bytes, and {room}. Nothing was rejected. Shorten it.")
    return note


def quoted_size(note: str) -> int:
    """The note's bytes in a prompt, where quoting widens some characters. The quotes around it do not count."""
    quoted = inline(" ".join(note.split()))
    return size_of(quoted[1:-1])
