"""Race hosts over one PostgreSQL, and measure what it sustains: python -m benchmarks.fleet

It starts its own server, so `initdb` and `postgres` must be on PATH.
"""

import argparse
import os
import secrets
import sys
import tempfile
from pathlib import Path

from benchmarks.fleet import race, rate
from benchmarks.markdown import table
from tests.ledger.servers import PostgresServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("race", "rate"))
    parser.add_argument("--incidents", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10, help="for each rate")
    given = parser.parse_args()

    faults = []
    os.environ |= {"GATE_KEY": secrets.token_hex(), "GATE_LEASE": "10s"}
    with PostgresServer() as server, tempfile.TemporaryDirectory() as folder:
        version = server.sql("SHOW server_version")[0][0]
        print(f"PostgreSQL {version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n")
        if given.only != "rate":
            os.environ["GATE_DB"] = server.url(server.create_database())
            figures, faults = race.run(server, Path(folder, "race"), given.incidents)
            print(table(("Race", "Count"), figures.items()), *faults, sep="\n", end="\n\n")
        if given.only != "race":
            os.environ["GATE_DB"] = server.url(server.create_database())
            print(table(("Rate", "Figure"), rate.run(server, Path(folder, "rate"), given.seconds).items()))
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
