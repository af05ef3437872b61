"""The board in a terminal of 80 by 24: its start, its answer to a key, and its cost when idle.

`gate add` spreads the first ticks out, so 1,000 checks take five minutes to set up.

Usage: python benchmarks/board.py [CHECKS]
"""

import json
import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import psutil

GATE = str(Path(sys.executable).with_name("gate"))
IDLE = 30


def read_until(terminal: int, text: str) -> None:
    seen = b""
    while text.encode() not in seen:
        seen += os.read(terminal, 65536)


def drain(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 65536)


def make_checks(folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"c{number:04}.yaml").write_text("probe: 'true'\nevery: 6h\nagent: none\n")
    subprocess.run([GATE, "add", folder], check=True, stdout=subprocess.DEVNULL)
    while not all(
        each["last_tick"] for each in json.loads(subprocess.run([GATE, "status", "--json"], capture_output=True).stdout)
    ):
        time.sleep(2)


def measure() -> None:
    terminal, far_end = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    started = time.monotonic()
    with psutil.Popen([GATE, "board"], stdin=far_end, stdout=far_end, stderr=far_end) as board:
        read_until(terminal, "c0000")
        print(f"first full screen  {time.monotonic() - started:.1f} s, {sum(board.cpu_times()[:2]):.1f} s of CPU")
        drain(terminal, 2)
        before = sum(board.cpu_times()[:2])
        drain(terminal, IDLE)
        print(f"idle               {(sum(board.cpu_times()[:2]) - before) / IDLE:.1%} of a core")
        print(f"memory             {board.memory_info().rss / 1e6:.0f} MB")
        waits = []
        for key in "Gg" * 15:
            started = time.monotonic()
            os.write(terminal, key.encode())
            read_until(terminal, "▸")
            waits.append(time.monotonic() - started)
            drain(terminal, 0.2)
        print(f"a jump to the end  {statistics.median(waits) * 1000:.0f} ms, median of {len(waits)}")
        os.write(terminal, b"q")
        drain(terminal, 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "checks.d")).mkdir()
        os.environ.pop("GATE_DB", None)
        os.environ.update(GATE_HOME=f"{scratch}/home", TERM="xterm-256color")
        try:
            make_checks(folder, int(sys.argv[1]) if sys.argv[1:] else 1000)
            measure()
        finally:
            subprocess.run([GATE, "shutdown"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
