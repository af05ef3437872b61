"""Gives each secret its placeholder."""

from collections.abc import Mapping

from gate.evidence.clean import plain

PLACEHOLDER = r"\[redacted:[a-z]+-\d+\]"


class Redactor:
    def __init__(self, known: Mapping[str, str] = {}) -> None:
        self._known = known

    def __call__(self, text: str) -> str:
        text = plain(text)
        for number, value in enumerate(filter(None, self._known.values()), 1):
            text = text.replace(value, f"[redacted:secret-{number}]")
        return text
