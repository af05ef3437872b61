"""Decides which variables hold secrets."""

import re


def is_secret(name: str, value: str) -> bool:
    named = re.search(r"(?i)(token|secret|key|passw(or)?d|_pass)$", name)
    return bool(value and (named or re.search(r"://[^/@:]*:[^/@]+@", value)))
