"""Chooses the lines of a log that a repairer needs."""


def excerpt_of(text: str, max_bytes: int = 4000) -> str:
    """At most `max_bytes` of UTF-8 from text that is already plain and redacted."""
    data = text.encode(errors="replace")
    return data[max(len(data) - max_bytes, 0) :].decode(errors="ignore")
