"""Score and time redaction: python -m benchmarks.redaction [LOG...]

Each LOG is also timed. Speeds are for the whole `gate redact` process, by its CPU time, best of three.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gate.redact import Redactor
from gate.redact.variables import is_secret
from tests.redact import cases

SEEDS = range(100, 150)
SIZE = 20_000_000
STARTUP = """
import time, os, re, typing, functools, threading
start = time.process_time()
from gate.redact.variables import is_secret
known = [value for name, value in os.environ.items() if is_secret(name, value)]
middle = time.process_time()
from gate.redact import Redactor
redact = Redactor(*known)
redact("npm test"), redact("tests/test_cart.py ....  [100%]\\n===== 12 passed in 0.31s =====")
print(1000 * (middle - start), 1000 * (time.process_time() - middle))
"""
dice = random.Random(0)


def score(*names: str) -> str:
    clean = secret = kept = words = 0
    for case in (case for seed in SEEDS for name in names for case in cases.generate(name, seed)):
        output = Redactor(*(value for key, value in case.env.items() if is_secret(key, value)))(case.text)
        secret += bool(case.secrets)
        clean += bool(case.secrets) and not case.leaks(output)
        words += len(case.keep)
        kept += len(case.keep) - len(case.losses(output))
    count = sum(len(cases.templates(name)) for name in names)
    return f"{count} templates: {clean / secret:.1%} of cases leak nothing, {kept / words:.1%} of words kept"


def log(lines_between_cases: int) -> Iterator[str]:
    templates = cases.templates("secrets") + cases.templates("innocent")
    while True:
        yield cases.build(dice, dice.choice(templates)).text
        for _ in range(lines_between_cases):
            number = dice.randrange(10**6)
            yield dice.choice(
                (
                    f"2026-01-05 12:00:00,{number % 1000} INFO worker: job {dice.randbytes(8).hex()} done\n",
                    f"tests/test_orders.py::test_total_is_rounded[{number}] \x1b[32mPASSED\x1b[0m\n",
                    f"    at handle (/srv/shop/node_modules/router/lib/layer.js:{number % 400}:5)\n",
                    f'{{"level":"info","path":"/v2/orders/{number}","status":200,"ms":{number % 90}}}\n',
                )
            )


def sized(pieces: Iterator[str]) -> bytes:
    data = bytearray()
    while len(data) < SIZE:
        data += next(pieces).encode()
    return bytes(data)


def speed(data: bytes, env: dict[str, str]) -> str:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log").write_bytes(data)
        for _ in range(3):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            with Path(folder, "log").open("rb") as file:
                command = [sys.executable, "-m", "gate", "redact"]
                subprocess.run(command, stdin=file, stdout=subprocess.DEVNULL, cwd=folder, env=env, check=True)
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return f"{len(data) / 1e6 / min(seconds):.1f} MB/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, metavar="LOG")
    logs = {str(path): path.read_bytes() for path in parser.parse_args().logs}
    print("Cases the rules were written for,", score("secrets", "innocent", "misses"))
    print("Unseen cases,", score("unseen"))

    usual = sized(log(200))
    logs["a case every 200 lines"] = usual
    logs["the same as one line"] = usual.replace(b"\n", b" ")
    logs["a quarter of that line"] = logs["the same as one line"][: SIZE // 4]
    logs["nothing but cases"] = sized(log(0))[: SIZE // 4]
    with tempfile.TemporaryDirectory() as cache:
        bare = {"PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": cache}
        known = bare | {f"SERVICE_{n}_TOKEN": cases.fill(dice, "{a:32}") for n in range(5)}
        for title, data in logs.items():
            print(f"{title}: {speed(data, bare)}, and {speed(data, known)} with five known secrets")
        shell = known | {f"SETTING_{n}": f"/opt/tool-{n}/bin" if n % 2 else f"plain-value-{n}" for n in range(95)}
        runs = [subprocess.check_output([sys.executable, "-c", STARTUP], env=shell).split() for _ in range(9)]
    judging, redacting = (min(map(float, column)) for column in zip(*runs, strict=True))
    print(f"Importing, and judging 100 variables: {judging:.1f} ms. Then two short texts: {redacting:.1f} ms")


if __name__ == "__main__":
    main()
