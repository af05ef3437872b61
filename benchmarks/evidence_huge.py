"""Time `gate explain` on 1 GB of output with one assertion in its middle: python benchmarks/evidence_huge.py

The output is piped in, so nothing is written to disk. CPU time and peak memory are those of the gate process.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable

ASSERTION = "AssertionError: expected a total of 600, got 350"
BLOCK_BYTES = 8_000_000
dice = random.Random(0)


def words(count: int) -> str:
    return " ".join("".join(dice.choices("ghijklmnopqrstuvwxyz", k=6)) for _ in range(count))


NOISE: dict[str, Callable[[int], str]] = {
    "plain lines": lambda n: f"2026-01-05 12:00:00 INFO worker handled request {n} in {n % 900} ms\n",
    "'error' in every line": lambda n: f"ERROR request {dice.randbytes(8).hex()} failed: error {n}, retrying\n",
    "'assert' in every line": lambda n: f"tests/test_assert.py::test_assertion_error[{n}] PASSED\n",
    "random words and 'error'": lambda n: f"{words(5)} error {words(5)}\n",
    "two-byte lines": lambda n: "y\n",
    "six-byte lines of 'error'": lambda n: "error\n",
    "no line breaks": lambda n: "x" * 100,
}


def block_of(line: Callable[[int], str]) -> bytes:
    block, number = bytearray(), 0
    while len(block) < BLOCK_BYTES:
        block += line(number).encode()
        number += 1
    return bytes(block)


def measure(block: bytes, total: int) -> str:
    command = [sys.executable, "-m", "gate", "explain", "--json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as gate:
        assert gate.stdin
        assert gate.stdout
        half = [block] * (total // len(block) // 2 + 1)
        gate.stdin.writelines([*half, f"{ASSERTION}\n".encode(), *half])
        gate.stdin.close()
        kept = ASSERTION in json.loads(gate.stdout.read())["excerpt"]
        _, _, usage = os.wait4(gate.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{usage.ru_utime + usage.ru_stime:5.1f} s  {megabytes:4.0f} MB  assertion {'kept' if kept else 'LOST'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=1_000_000_000)
    total = parser.parse_args().bytes
    for name, line in NOISE.items():
        print(f"{name:<28}{measure(block_of(line), total)}", flush=True)


if __name__ == "__main__":
    main()
