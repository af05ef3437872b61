"""Finds tokens by the prefix that their issuer gives them."""

import re
from collections.abc import Iterator

from gate.redact.text import Span, Text, regex

# A token may have dotted parts, and a test runner may have cut out its middle.
_MORE = r"(?>(?:\.\.\.|\.(?=[\w=-]{6}|\d\d\.)|=++)[\w-]++)*+=*+"
_WORD = rf"[\w-]{{2,}}+{_MORE}"
_BASE64 = rf"[\w+/-]{{16,}}+{_MORE}"
# For a prefix that could also start an identifier: a long run with a digit or an inner capital.
_MIXED = (
    r"(?=[\w-]{0,40}?(?:[0-9][A-Za-z]{1,9}[0-9]|[a-z][A-Z]{2}|[A-Z][a-z][A-Z]))"
    rf"(?=[\w-]{{0,60}}?[^\W_]{{16}}){_WORD}"
)
_HEX = rf"[0-9a-fA-F]{{32,}}+(?![g-zG-Z])[\w-]*+{_MORE}"

# Each pattern for the rest of a token, with the prefixes that issuers put before it.
_PREFIXES = {
    _WORD: """
        ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- glcbt- glft- glffct- glimt- gloas-
        glsoat- glagent- GR1348941 xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxe- xoxe. xoxc- xapp-1- xapp-2- sk_live_
        sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1- AIza
        GOCSPX- ya29. pypi-AgE dckr_pat_ dckr_oat_ dop_v1_ doo_v1_ dor_v1_ shpat_ shpca_ shppa_ shpss_ sq0atp-
        sq0csp- lin_api_ lin_oauth_ pscale_tkn_ pscale_pw_ pscale_oauth_ dp.pt. dp.st. dp.sa. dp.ct. PMAK-
        HRKU- NRAK- NRII- glsa_ sntryu_ xkeysib- xsmtpsib- tskey- sb_secret_ lsv2_pt_ lsv2_sk_ CFPAT- CCIPAT_
        dt0c01. duffel_live_ duffel_test_ shippo_live_ shippo_test_ FLWSECK fio-u- sha256~ AGE-SECRET-KEY-1
        ATATT3 ATCTT3 nvapi- CLOJARS_ s-s4t2 SWMTKN-1- sbp_v0_ PMAT- akab- dnkey- sm_pat_ sm_aat_ sm_sat_
    """,
    _BASE64: """
        whsec_ eyJrIjoi cmVmdGtu TlRMTVNT glc_eyJ sntrys_ ops_eyJ fm1a_ fm1r_ fm2_
        ABSK bedrock-api-key- xoxd-
    """,
    _MIXED: """
        sk- sk_ npm_ hf_ api_org_ gsk_ xai- pplx- r8_ ntn_ secret_ pnu_ rdme_ hvs. hvb. hvr. fo1_ figd_ nfp_
        phx_ ico- p8e- tk-us- AKCp LTAI ATBB EZAK EZTK EAAA EAAB EAAC EAAG EAAM
    """,
    _HEX: "SK dapi key- pul- sbp_ sgp_ sqp_ squ_ sqa_ bkua_ rubygems_",
    r"[A-Z0-9]{16}(?![^\W_])": "AKIA ASIA ABIA ACCA",
    r"[\w-]{16,32}\.[\w-]{16,}+": "SG.",
    r"[A-Z0-9]{26,}+(?![\w-])": "API-",
    r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}": "A3-",
    r"[^\W_]{14}\.[0-9a-f]{64}": "pat",
    r"[\w-]{22}\.[^\W_]{24}\.[^\W_]{20}": "pat. sat.",
    r"[0-9a-f]{24}-[0-9a-f]{146}": "v1.0-",
    r"[a-z0-9]{43}(?![^\W_])": "oy2",
    r"(?=[^\W_]{0,20}(?:\d[A-Za-z]|[A-Z][a-z][A-Z]))(?=[^\W_]{0,20}[A-Z])[^\W_]{24}(?![\w(.])": "s.",
    r"[a-z]{7,10}\$\w{16}\$[0-9a-f]{32}": "access_token$",
    r"A*+[B-Za-z0-9][\w%]{60,}+": "A" * 19,
    r"[A-Z0-9]{17}(?![^\W_])": "A3T",
    r"[A-Za-z]{34}(?!\w)": "hf_ api_org_",
    # A JSON Web Token. Without a dot it is only JSON in base64.
    r"[\w-]{5,1024}+(?>\.{1,3}[\w-]{8,}+=*+){1,4}+": "eyJ",
}
# The prefixes that no stretch of base64 starts with by chance, each with the pattern for the rest of its token.
UNMISTAKABLE = {
    prefix: rest
    for rest, prefixes in _PREFIXES.items()
    for prefix in prefixes.split()
    if prefix in ("AKIA", "AIza") or (len(prefix) > 2 and not prefix.isalnum())
}
# Tokens whose mark is in the middle, with the characters that come before it.
_INFIXES = {
    ".atlasv1.": (r"[^\W_]{14}$", r"[\w=-]{40,}+"),
    "Q~": (r"[\w~.]{3}\d$", r"[\w~.-]{31,34}"),
    "-us": (r"\b[0-9a-f]{32}$", r"\d{1,2}\b"),
    ":AA": (r"\d{8,10}$", r"[\w-]{30,}+"),
}
# Not in the middle of a word, unless what comes before is an escape such as \n, %3D or a colour code.
_BOUNDARIES = (r"(?<![^\W_]{})", r"(?<=\\[nrt]{})", r"(?<=%\w\w{})", r"(?<=\\u\w\w\w\w{})", r"(?<=\dm{})")


def split_token(word: str) -> tuple[str, str]:
    """The unmistakable prefix that a word starts with, and the rest of its token. Both are empty if it is none."""
    for prefix in sorted(filter(word.startswith, UNMISTAKABLE), key=len, reverse=True):
        if rest := regex(UNMISTAKABLE[prefix]).match(word, len(prefix)):
            return prefix, rest[0]
    return "", ""


def find(text: Text) -> Iterator[Span]:
    for rest, prefixes in _PREFIXES.items():
        for prefix in text.raw.may_hold_among(prefixes):
            boundary = "|".join(each.format(re.escape(prefix)) for each in _BOUNDARIES)
            tokens = text.raw.scan(prefix, f"(?:{boundary}){rest}")
            yield from (Span(*token.span(), "token") for token in tokens if len(token[0]) >= 16)
    for infix, (head, rest) in _INFIXES.items():
        for found in text.raw.scan(infix, rest):
            if start := regex(head).search(text.before(found.start(), 33)):
                yield Span(found.start() - len(start[0]), found.end(), "token")
