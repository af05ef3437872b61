"""Finds a project's `.env` files, reads the secrets in them, and writes them again without."""

import io
from pathlib import Path

from gate.evidence.secrets import is_secret


def is_env_file(name: str) -> bool:
    name = name.lower()
    return name == ".envrc" or name.endswith(".env") or name.startswith(".env.")


def secrets_in(folder: Path) -> dict[str, str]:
    files = [path for path in folder.iterdir() if is_env_file(path.name) and path.is_file()]
    return {
        name: value for path in files for name, value in _read(path.read_text()) if is_secret(name, value)
    }


def with_stand_ins(text: str) -> str:
    return "".join(
        f"{name}={'stand-in' if is_secret(name, value) else value}\n" for name, value in _read(text)
    )


def _read(text: str) -> list[tuple[str, str]]:
    from dotenv import dotenv_values

    return [(name, value or "") for name, value in dotenv_values(stream=io.StringIO(text)).items()]
