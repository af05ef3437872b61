"""Tells a provider's refusal from an agent's own words, and says what to do about it."""

import re
from enum import Enum


class Unavailable(Enum):
    """Why an agent cannot work, in order of precedence: a spent quota often comes as a 429."""

    QUOTA = "is out of quota or credit", "Add credit, or wait for the quota to reset."
    LOGIN = "is not logged in", "Log in again or set a valid key, then run `gate doctor`."
    RATE = "is rate-limited", "gate will try again later."
    DOWN = "cannot reach its model", "gate will try again later."
    SETUP = "could not start", "Run `gate doctor` to test the set-up."


_PHRASES = {
    Unavailable.QUOTA: (
        r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|payment required|billing_error"
        r"|quota (\w+ ){0,2}(exceeded|exhausted|reached|spent|used up)|out of (quota|credits?|extra usage)"
        r"|(exceeded|exhausted|hit|reached) your (\w+ ){0,2}(quota|limit|capacity)"
        r"|(usage|spend(ing)?|session|hour|daily|weekly|monthly) limit (\w+ ){0,2}(reached|exceeded)"
    ),
    Unavailable.LOGIN: (
        r"not (logged in|authenticated)|please (run )?/?log ?in|failed to authenticate|\bunauthori[sz]ed\b"
        r"|authentication[_ ]?(error|failed|required)|(invalid|incorrect|missing|no)[_ ](x-)?api[-_ ]key"
        r"|api key (is )?(missing|invalid|not (valid|set|found))|oauth token (has )?(expired|been revoked)"
        r"|(error|status|http|code)\W{0,3}401\b|^401\b"
    ),
    Unavailable.RATE: (
        r"rate[-_ ]?limit(_?error|[_ ](\w+ ){0,2}(exceeded|reached|hit)|ed\b)|too many requests"
        r"|resource[_ ]exhausted|(error|status|http|code)\W{0,3}429\b|^429\b|^error\W+rate[-_ ]limit\W*$"
    ),
    Unavailable.DOWN: (
        r"overloaded_error|\b529\b.{0,30}overloaded|^(error\W+)?overloaded\W*$|experiencing high demand"
        r"|api error\W{0,3}(5\d\d\b|connection|request timed out|unable to connect)"
        r"|litellm\.(APIConnection|InternalServer|ServiceUnavailable)Error"
    ),
}
# These are enough only where the text is known to be an API's error.
_HINTS = {
    Unavailable.QUOTA: r"quota|usage limit",
    Unavailable.LOGIN: r"api key|credentials?\b|refresh token",
    Unavailable.RATE: r"rate[-_ ]?limit",
    Unavailable.DOWN: r"connection (failed|error|refused)|(cannot|unable to) connect|fetch failed|status 5\d\d",
}
_STATUSES = {401: Unavailable.LOGIN, 402: Unavailable.QUOTA, 403: Unavailable.LOGIN, 429: Unavailable.RATE}
# A provider's error comes to the point within a few words, and does not speak of itself, of code or of tests.
_LEAD_IN = r"(?:^|[:.|(\[\]\"\N{MIDDLE DOT}]|\s-\s)\W{0,5}(?:[\w']{1,30}\W{1,3}){0,5}?"
_NARRATIVE = (
    r"\b(I|we|my)\b(?!.re currently)|\b(fix|repair|patch|chang|edit|look|investigat|handl|mock)(es|ed|ing)\b"
    r"|\b(added|updated|tried|not (fix|find|reproduce)|tests?|assert\w*|expect(s|ed)|returns|raises|throws)\b"
    r"|\b(bug|because|cause|findings?|diagnosis|handler|endpoint|upstream)\b"
    r"|(?<![/\w-])[\w-]+\.(py|[cm]?[jt]sx?|go|rs|rb|java|php|cs|sh)\b"
)


def from_error(message: str, status: int = 0) -> Unavailable | None:
    """For text that is known to be an error from a model's API."""
    named = _first(_PHRASES, message)
    by_status = _STATUSES.get(status, Unavailable.DOWN if status >= 500 else None)
    return named if named is Unavailable.QUOTA else by_status or named or _first(_HINTS, message)


def closing_refusal(output: str, *, prompt: str) -> str:
    """The line with which a provider turned a script away, if its output ends that way.

    An attempt is given back on the strength of this, so a line does not count if it repeats the evidence,
    or if it or anything after it tells of work.
    """
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    for line in reversed(lines[-8:]):
        if len(line) > 1000 or re.search(_NARRATIVE, line, re.IGNORECASE):
            break
        if line not in prompt and _first(_PHRASES, line, after=_LEAD_IN):
            return line
    return ""


def _first(patterns: dict[Unavailable, str], text: str, *, after: str = "") -> Unavailable | None:
    found = (kind for kind, words in patterns.items() if re.search(f"{after}(?:{words})", text, re.IGNORECASE))
    return next(found, None)
