"""Keeps the owner's secrets from the agent, and from the code that it wrote."""

import io
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from gate.redact import PLACEHOLDER, value_shapes
from gate.redact.variables import is_secret, secret_parts
from gate.system.digest import git_id
from gate.system.git import detached
from gate.system.home import INSIDE
from gate.workspace import envfiles, generated, reuse, source_tokens
from gate.workspace.file_types import is_code
from gate.workspace.loaded import LoadedCheck
from gate.workspace.secret_paths import Holds, holds, is_for_production, is_sample
from gate.workspace.secret_values import values_of

STAND_IN = "withheld-by-gate"

_KEYS_TO_SECRETS = ("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "GATE_DB", "GATE_KEY")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[\w+/:-]{9}")
_CHUNK = 4 << 20
_FEW = 8  # So many secrets are quickest sought one by one.


class Withholder:
    """Says what a workspace may hold of each file, variable and command, and remembers what it has kept back."""

    def __init__(self, loaded: LoadedCheck) -> None:
        self.loaded = loaded
        check = loaded.check
        in_env = {name: value for name, value in loaded.env.items() if is_secret(name, value)}
        self.passed = {name: loaded.env[name] for name in check.pass_env if name in loaded.env}
        self.variables = sorted(in_env.keys() - self.passed.keys())
        self.files: list[Path] = []  # The originals of what the copy lacks, or has with stand-ins.
        self.keys: dict[str, Path] = {}  # The variables that have a stand-in, and the `.env` file of each.
        self.look_alikes: dict[bytes, bytes] = {}  # For each token that has been found in a file.
        self.restorable: set[Path] = set()  # Files that differ only by look-alikes, so that a patch may edit them.
        self._shown: set[str] = set()  # The ids that git gives the files which were let through whole.
        self._let_in = [(loaded.checkout.folder / path.expanduser()).resolve() for path in check.pass_file]

        in_files = loaded.secrets_in_files()
        found, let_through = {*in_env.values()}, [*self.passed.values()]
        for file, name, value in in_files:
            found.add(value)
            if name in check.pass_env or self._is_let_in(file):
                let_through.append(value)
        pieces = {piece for each in found for piece in _pieces(each) if _is_distinctive(piece)}
        known = sorted(pieces, key=lambda each: (-len(each), each))  # A secret may hold a shorter one.
        self.values = [os.fsencode(each) for each in known]
        self._let_through = list(map(os.fsencode, let_through))
        self._withheld = [os.fsencode(each) for each in known if not any(each in value for value in let_through)]
        # Code may repeat a harmless default, such as "dev-secret-key", and could not be patched if masked.
        self._opaque = [each for each in self._withheld if value_shapes.is_opaque(os.fsdecode(each))]

    def environment(self) -> dict[str, str]:
        dropped = {*self.variables, *_KEYS_TO_SECRETS} - self.passed.keys()
        kept = ((name, value) for name, value in detached(self.loaded.env).items() if name not in dropped)
        opaque = [each for each in self.values if value_shapes.is_opaque(os.fsdecode(each))]
        env = {name: os.fsdecode(_masked(os.fsencode(value), opaque)) for name, value in kept}
        return {**env, **self.passed, INSIDE: str(self.loaded.home.state)}

    def command(self) -> tuple[str, ...]:
        """The probe, with a stand-in for each credential written in it."""
        return tuple(map(self._argument, self.loaded.check.probe))

    def content(self, top: Path, path: str, data: bytes) -> bytes | None:
        """What the copy may hold of a file. None means nothing at all."""
        without_known, safe = self._cleaned(path, data)
        if safe == data or self._is_let_in(top / path):
            self._shown.add(git_id("blob", data))
            return data
        self.files.append(top / path)
        if without_known == data:
            self.restorable.add(top / path)
        if holds(path) is Holds.VARIABLES and not is_sample(os.path.basename(path)):
            withheld = {name for name, _ in values_of(path, data) if name[0] != "#"} - {*self.loaded.check.pass_env}
            self.keys |= dict.fromkeys(sorted(withheld - self.keys.keys()), top / path)
        return safe

    def restored(self, data: bytes) -> bytes:
        """A file of the copy, with the real tokens in place of their look-alikes."""
        for token, look_alike in self.look_alikes.items():
            data = data.replace(look_alike, token)
        return data

    def disguised(self, path: str, data: bytes) -> bytes:
        """The reverse of `restored`."""
        if self.look_alikes and not self._is_let_in(self.loaded.checkout.root / path):
            for token, look_alike in self.look_alikes.items():
                data = data.replace(token, look_alike)
        return data

    def taints(self, file: Path) -> bool:
        """Whether a file that is too large for `content` holds a secret, and so must be left out."""
        secrets = self._opaque if is_code(file.name) else self._withheld
        if not secrets or self._is_let_in(file):
            return False
        with file.open("rb") as stream:
            seam = b""  # The end of the last chunk, in which a secret may begin. `secrets` has the longest first.
            while chunk := stream.read(_CHUNK):
                if any(map((seam + chunk).__contains__, secrets)):
                    self.files.append(file)
                    return True
                seam = chunk[-len(secrets[0]) :]
        return False

    def in_packages(self, dependencies: Path) -> dict[Path, bytes | None]:
        """The installed files that hold one of the owner's secrets, with what the copy may hold of each."""
        # A package's own code may well have a word such as "test_password", and must not be broken.
        secrets = [each for each in self._withheld if each in self._opaque or b"://" in each]
        covered: dict[Path, bytes | None] = {}
        for file in generated.likely_files(dependencies) if secrets else ():
            with suppress(OSError):
                data = file.read_bytes()
                if (safe := _masked(data, secrets)) != data and not self._is_let_in(file):
                    covered[file] = None if b"\0" in data else safe  # A stand-in would corrupt a binary file.
        return covered

    def may_alter(self, blob_id: str) -> bool:
        """False where `in_history` need not be asked about a version of a file, which then need not be read."""
        return blob_id not in self._shown

    def in_history(self, path: str, data: bytes) -> bytes | None:
        """What the copy may hold of an old version of a file, or with no path, of a commit's message."""
        if holds(path) and is_sample(os.path.basename(path)):
            masked = _masked(data, self._withheld)  # Its placeholders stay, but not a token that was pasted in.
            return self._with_look_alikes(path, masked, source_tokens.long_words(masked))
        _, safe = self._cleaned(path, data)
        return data if safe != data and path and self._is_let_in(self.loaded.checkout.root / path) else safe

    def settings_in(self, file: Path) -> Mapping[str, str]:
        """The values of a `.env` file, with stand-ins, for a workspace in which the file can only be hidden."""
        from dotenv import dotenv_values

        text = os.fsdecode(self._without_known(file.name, file.read_bytes()) or b"")
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value for name, value in values.items() if value}

    def _argument(self, word: str) -> str:
        pieces = re.split(f"({PLACEHOLDER})", self.loaded.redact(word))
        if found := re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), word, re.DOTALL):
            for placeholder, secret in zip(pieces[1::2], found.groups(), strict=True):
                if _is_distinctive(secret) and not re.search("email|phone", placeholder):
                    word = word.replace(secret, STAND_IN)
        return os.fsdecode(_masked(os.fsencode(word), self.values))

    def _cleaned(self, path: str, data: bytes) -> tuple[bytes | None, bytes | None]:
        """A file without the secrets that gate knows, and then also with look-alikes for the tokens that it finds."""
        words = source_tokens.long_words(data)  # Both steps need these, and finding them is most of their cost.
        if not (safe := self._without_known(path, data, words)):
            return safe, safe
        return safe, self._with_look_alikes(path, safe, words if safe == data else source_tokens.long_words(safe))

    def _without_known(self, path: str, data: bytes, words: list[bytes] | None = None) -> bytes | None:
        name, held = os.path.basename(path), holds(path)
        if held is Holds.VARIABLES:
            passed = () if is_for_production(name) else self.loaded.check.pass_env
            return _masked(os.fsencode(envfiles.with_stand_ins(os.fsdecode(data), passed)), self._withheld)
        if held is not Holds.KEYS and is_code(name):
            return _masked(data, self._opaque, words)
        if held is Holds.KEYS or _PRIVATE_KEY.search(data):
            return None  # Even among the tests: nothing shows that a key is a throwaway one.
        if held is Holds.SETTINGS:
            data = _masked(data, [os.fsencode(value) for _, value in values_of(path, data)])
        return _masked(data, self._withheld, words)

    def _with_look_alikes(self, path: str, data: bytes, words: list[bytes]) -> bytes:
        for token, look_alike in source_tokens.look_alikes(path, data, words, self._is_in_tests).items():
            if not any(token in value for value in self._let_through):
                self.look_alikes[token] = look_alike
                data = data.replace(token, look_alike)
        return data

    def _is_in_tests(self, value: bytes) -> bool:
        """Whether a workspace shows this value anyway, in a test or a fixture."""
        word = value.decode()
        holders = ((path, text.encode("latin-1")) for path, text in self._tests.items() if word in text)
        return any(value in (self._without_known(path, data) or b"") for path, data in holders)

    @cached_property
    def _tests(self) -> Mapping[str, str]:
        """Read only once a password has been found, and then once for a whole repair."""
        top = self.loaded.checkout.root
        return reuse.listing((top, "tests"), lambda: dict(source_tokens.tests_in(top)))

    def _is_let_in(self, path: Path) -> bool:
        if not self._let_in:
            return False
        real = path.resolve()
        return any(real.is_relative_to(each) or each.is_relative_to(real) for each in self._let_in)


def _pieces(value: str) -> list[str]:
    """A value, and what gives it away in part: the password in a URL, or one line of a key."""
    lines = filter(value_shapes.is_opaque, map(str.strip, value.split("\n")))
    return [value, *lines, *(value[part.start : part.end] for part in secret_parts(value))]


def _masked(data: bytes, secrets: Collection[bytes], words: list[bytes] | None = None) -> bytes:
    """`words` are the long words of `data`, if the caller has found them already."""
    if len(secrets) > _FEW:  # Most secrets have a long word in them, and most of a file is in no such word.
        joined = b"".join(source_tokens.long_words(data) if words is None else words)
        secrets = [each for each in secrets if _long_word_of(each) in joined]
    for secret in secrets:
        data = data.replace(secret, STAND_IN.encode())
    return data


@lru_cache(maxsize=4096)
def _long_word_of(secret: bytes) -> bytes:
    """Empty if it has none."""
    return next((word[1:] for word in source_tokens.long_words(secret)), b"")


def _is_distinctive(secret: str) -> bool:
    """A password such as "postgres" is as likely to be a word of the project."""
    return len(secret) >= (16 if secret.isalpha() else 8)
