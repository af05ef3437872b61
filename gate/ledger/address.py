"""Reads GATE_DB. It holds a password, so no error quotes it, nor what libpq made of a malformed one."""

import os
import re
from typing import NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gate.ledger.database import LedgerError

DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "30", "application_name": "gate"}
MALFORMED = (
    "GATE_DB is not a PostgreSQL URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any @ / % or space in those parts percent-encoded (%40 %2F %25 %20)."
)


class Address(NamedTuple):
    settings: dict[str, str]  # libpq's connection parameters.

    def __repr__(self) -> str:
        host, port, name = (self.settings.get(key) for key in ("host", "port", "dbname"))
        return f"{host or 'localhost'}{f':{port}' if port else ''}{f'/{name}' if name else ''}"

    def scrub(self, text: str) -> str:
        for secret in (self.settings.get("password"), self.settings.get("sslpassword"), os.getenv("PGPASSWORD")):
            text = text.replace(secret, "***") if secret else text
        return text


def parse(url: str) -> Address:
    scheme, _, rest = url.partition("://")
    login, at, place = rest.partition("@")
    # libpq would take the rest of such a password for the host or the database, and name it in its errors.
    misread = at and ("@" in place or re.search(r"/|\?\w+=", login))
    if scheme not in ("postgresql", "postgres") or misread:
        raise LedgerError(MALFORMED)
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise LedgerError(MALFORMED) from None
    if not re.fullmatch(r"[\d,]*", given.get("port", "")):
        raise LedgerError(MALFORMED)
    return Address(DEFAULTS | given | {"client_encoding": "UTF8"})
