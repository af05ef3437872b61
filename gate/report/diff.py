"""A patch as a reviewer should see it."""

import unicodedata


def readable(diff: bytes) -> str:
    """Control and invisible characters are spelled out, not dropped: they are part of what is being approved."""
    text = diff.decode(errors="backslashreplace").replace("\r\n", "\n")
    hidden = {
        each for each in set(text) - {"\n", "\t"} if unicodedata.category(each) in ("Cc", "Cf", "Zl", "Zp")
    }
    return text.translate({ord(each): f"<U+{ord(each):04X}>" for each in hidden}).removesuffix("\n")
