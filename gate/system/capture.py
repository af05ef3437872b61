"""Takes in a command's output as it comes, in bounded memory.

Neither a pipe nor a file serves every command. On Linux, `> /dev/stderr` reopens a file and empties it, so a pipe is
the default. But Node.js makes a pipe non-blocking, and at `process.exit()` drops whatever did not fit. So the pipe is
made large and is kept blocking, and a command that overflows it all the same gets a file the next time.
"""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gate.evidence.window import Window

PIPE_BYTES = 1 << 20  # The most that Linux gives an ordinary user.
FILE_BYTES = 16 << 20  # Past this, the command is paused while the file is read and emptied.

Listener = Callable[[bytes], bool]  # Sees each piece of output, and ends the command by returning true.


class Capture:
    def __init__(self, source: int, sink: int, enough: Listener | None) -> None:
        """gate reads `source`, and the command writes to `sink`. For a file, they are the same."""
        self.source, self.sink, self.enough = source, sink, enough
        self.is_pipe = source != sink
        self.window = Window()
        self.offset = 0  # How much of the file has been read.
        self.had_enough = False
        self.overflowed = False  # The pipe has been full or near it, so some output may have been dropped.

    def read(self) -> bool:
        """Takes what has arrived, and says whether there was any."""
        if self.is_pipe:
            os.set_blocking(self.sink, True)
            try:
                chunk = os.read(self.source, PIPE_BYTES)
            except BlockingIOError:
                return False
            self.overflowed |= len(chunk) >= self._capacity() // 2
            self._take(chunk)
            return True
        start, size = self.offset, os.fstat(self.source).st_size
        while self.offset < size and (chunk := os.pread(self.source, PIPE_BYTES, self.offset)):
            self.offset += len(chunk)
            self._take(chunk)
        return self.offset > start

    def needs_emptying(self) -> bool:
        return not self.is_pipe and os.fstat(self.source).st_size > FILE_BYTES

    def empty(self) -> None:
        self.read()
        self.read()  # Whatever was being written as the command was paused.
        os.ftruncate(self.source, 0)
        self.offset = 0

    def _take(self, chunk: bytes) -> None:
        self.window.feed(chunk)
        self.had_enough |= bool(self.enough and self.enough(chunk))

    def _capacity(self) -> int:
        if sys.platform == "linux":
            return fcntl.fcntl(self.source, fcntl.F_GETPIPE_SZ)
        return PIPE_BYTES


@contextmanager
def capturing(enough: Listener | None, *, to_file: bool) -> Iterator[Capture]:
    if not to_file:
        source, sink = os.pipe()
        try:
            os.set_blocking(source, False)
            if sys.platform == "linux":
                with suppress(PermissionError):  # The user has reached their limit of pipe memory.
                    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            yield Capture(source, sink, enough)
        finally:
            os.close(sink)
            os.close(source)
    else:
        import tempfile

        with tempfile.TemporaryFile(buffering=0) as file:
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            yield Capture(file.fileno(), file.fileno(), enough)
