"""Takes one measure of one tool, as the first process of new network and PID namespaces: cell ROW TOOL PATH FOLDER"""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from benchmarks.waiting.rows import ROWS
from benchmarks.waiting.tools import Gate, LoopTask

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def main() -> None:
    if os.getpid() != 1:  # loop-task opens ports on every interface, and kills processes by name.
        sys.exit("This runs only in namespaces of its own. Use `python -m benchmarks.waiting`.")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    row, name, path, folder = sys.argv[1:]
    tool = Gate([path], Path(folder)) if name == "gate" else LoopTask(["node", path], Path(folder))
    print(ROWS[row].measure(tool))


if __name__ == "__main__":
    main()
