"""Finds passwords that only a program's own syntax marks: short flags, SQL, and drivers' address formats."""

from collections.abc import Iterator

from gate.evidence.redact import looks, values
from gate.evidence.redact.names import label_of
from gate.evidence.redact.text import Kind, Span, Text, regex, scan

_ARGUMENT = r"[^\s\"']++"
_NEXT = r"(?: +|=|[\"'], ?(?=[\"']))"
_MYSQL = r"mysql\w*|mariadb[\w-]*|7za?|unrar"

# Each flag, with what stands between it and its value, and the programs for which that is a password.
_FLAGS = (
    ("-p", r"(?![\s\"']*+$|\s|[\"'],)", _MYSQL + "|sshpass"),
    (
        "-p",
        _NEXT,
        r"login|sshpass(?= $|\W+$)|mongo(?:sh|dump|restore|export|import)?(?= |[\"'])|cqlsh|influx|security",
    ),
    ("-P", _NEXT + "?", r"sqlcmd|bcp|osql|isql|zip|unzip|ipmitool|mosquitto_[ps]ub|security"),
    ("-a", _NEXT, r"(?:redis|valkey|keydb)-(?:cli|benchmark)"),
    ("-w", _NEXT, r"ldap[a-z]+|add-generic-password"),
    ("-k", _NEXT, r"openssl|nuget"),
    ("-K", _NEXT, r"openssl"),
    ("-N", _NEXT, r"ssh-keygen"),
    ("-b", _NEXT, r"gh secret set"),
    ("--body", _NEXT, r"gh secret set"),
    ("--value", _NEXT, r"secret set|put-parameter"),
)
# Flags that take a user and a password as one argument.
_USER_FLAGS = ("-u", "-U", "-a", "--user", "--proxy-user", "--auth", "--creds")

_QUOTED = r"[\"'](?P<value>[^\"'\n]{3,200}+)[\"']"
_SECOND = rf"\(b?[\"'][^\"'\n]{{0,80}}+[\"'], ?b?{_QUOTED}"
# Each literal, in lower case, with the pattern that leads from it to a value.
_PHRASES: tuple[tuple[str, str, Kind], ...] = (
    ("identified ", rf"(?:with \w+ )?(?:by|as) (?:password )?{_QUOTED}", "password"),
    ("auth", rf"(?: ?= ?)?{_SECOND}", "password"),
    ('"auth" ', rf"(?:\"\w++\" )?{_QUOTED}", "password"),
    ("login(", _SECOND[2:], "password"),
    ("credential", rf"s?{_SECOND}", "password"),
    ("authorization", r"\W{1,4}digest [^\n]{0,400}?response=\\?\"(?P<value>\w++)", "token"),
    ("::add-mask::", r"(?P<value>[^\s\"']++)", "secret"),
    ("htpasswd ", r"-\w{0,6}b\w{0,6} (?:\S++ ){1,2}?[\"']?(?P<value>[^\s\"']++)[\"']?(?: *+(?:\n|$|[>|&;]))", "password"),
    ("echo ", r"(?:-n )?[\"']?(?:\w++:)?(?P<value>[^\s\"'|]{3,400}+)[\"']? ?\|[^\n]{0,120}?(?:-stdin|chpasswd|sudo -s|with-token)", "password"),
    ("jdbc:oracle:", r"\w++:\w++/(?P<value>[^\s@]{3,80}+)@", "password"),
    ("sqlplus ", r"(?:-\w )*+\w++/(?P<value>[^\s@]{3,80}+)", "password"),
    (":5432:", r"[\w*-]++:[\w*-]++:(?P<value>\S++)", "password"),
    ("code=", r"(?<=[?&]code=)(?P<value>[\w%./~=-]{16,}+)", "token"),
    ("appid=", r"(?<=[?&]appid=)(?P<value>[0-9a-f]{32})", "token"),
    # Password hashes can be cracked at leisure, unlike the hashes of files.
    ("$2", r"[abxy]\$\d\d\$(?P<value>[\w./]{20,}+)", "password"),
    ("$argon2", r"\w{1,2}(?:\$v=\d++)?\$[\w=,]++\$(?P<value>[\w+/$]{20,}+)", "password"),
    ("$6$", r"(?P<value>[\w./=]{1,20}+\$[\w./$]{20,}+)", "password"),
    ("$apr1$", r"(?P<value>[\w./$]{20,}+)", "password"),
    ("pbkdf2", r"[\w:-]{0,20}+\$(?:\d++\$)?(?P<value>[\w+/.$=]{20,}+)", "password"),
)  # fmt: skip


def find(text: Text) -> Iterator[Span]:
    yield from _phrases(text)
    yield from _go_addresses(text)
    yield from _explained_asserts(text)
    if "-" in text.raw:
        yield from _flags(text)
        yield from _users(text)


def _flags(text: Text) -> Iterator[Span]:
    for flag, gap, programs in _FLAGS:
        for found in scan(text.raw, flag, rf"(?<=[ \"']{flag}){gap}"):
            command = regex(r"[;|&] ").split(text.before(found.start(), 300))[-1]
            if not regex(rf"\b(?:{programs})(?![\w:/=.-])").search(command):
                continue
            value = values.read(text, found.end(), _ARGUMENT)
            if value and not regex(r"-|\d{2,5}(?::\d+)?$").match(word := text.raw[value.start : value.end]):
                if word and not looks.is_absent(word):
                    yield Span(value.start, value.end, "password")


def _users(text: Text) -> Iterator[Span]:
    for flag in _USER_FLAGS:
        pair = rf"(?<=[ \"']{flag}){_NEXT}?[\"']?(?P<user>[\w.@\\-]{{0,200}}+)[:%]"
        for found in scan(text.raw, flag, pair + r"(?P<value>//|[^\s\"']*+)"):
            user, value = found["user"], found["value"]
            command = text.before(found.start(), 300)
            if not regex(r"\b(?:curl|https?|wget|smbclient|xh|skopeo|etcdctl)\b(?!:)").search(command):
                # Elsewhere it is as often a user and a group, as in `docker run -u 1000:1000`.
                if flag == "-a" or value.isdigit() or value == "//" or looks.is_wordy(value):
                    continue
            if looks.is_opaque(user):
                yield Span(*found.span("user"), "token")
            if len(value) > 2 and not looks.is_absent(value):
                yield Span(*found.span("value"), "password")


def _phrases(text: Text) -> Iterator[Span]:
    for literal, rest, kind in _PHRASES:
        for found in scan(text.lower, literal, rest):
            if not looks.is_absent(text.raw[slice(*found.span("value"))]):
                yield Span(*found.span("value"), kind)


def _go_addresses(text: Text) -> Iterator[Span]:
    """`user:password@tcp(host)`, which has no scheme."""
    for found in scan(text.raw, "@", r"(?:tcp|unix)\("):
        start = found.start()
        if pair := regex(r"(?:^|[\s\"'=(])[\w.-]++:(\S+)$").search(text.before(start, 160)):
            if not looks.is_absent(text.raw[start - len(pair[1]) : start]):
                yield Span(start - len(pair[1]), start, "password")


def _explained_asserts(text: Text) -> Iterator[Span]:
    """pytest puts the name last: `where 'value' = settings.api_key`."""
    for found in scan(
        text.raw, "where ", r"b?('[^\n]{3,400}?') = [^\n]{0,400}?([\w-]{1,80}+)['\")\]]*+(?:\n|$)"
    ):
        if label := label_of(found[2]):
            yield from values.secrets_at(text, found.start(1), found[2], label)
