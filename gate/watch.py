"""A saved check made ready to run: its options, its environment, and a redactor that knows its secrets."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from gate.checks import store
from gate.checks.values import Raw
from gate.evidence.redact import Redactor
from gate.probe import Look, probe
from gate.system import environment
from gate.system.home import INSIDE, Home
from gate.system.process import Leash


class Watch:
    def __init__(
        self, home: Home, saved: store.Saved, offered: Mapping[str, str], given: Mapping[str, Raw] | None = None
    ) -> None:
        """`offered` is where to find the values of its secret variables. `given` overrides its options."""
        self.home, self.saved = home, saved
        self.secrets = {name: offered[name] for name in saved.secrets if name in offered}
        if lost := set(saved.secrets) - self.secrets.keys():
            self.secrets |= environment.recover(lost, saved.env)
        self.missing = tuple(name for name in saved.secrets if name not in self.secrets)
        self.check = saved.check(self.secrets, given)
        self.overridden = bool(given) and self.check != saved.check(self.secrets)
        self.name = self.check.name
        self.env = {**saved.env, **self.secrets, INSIDE: str(home.state)}
        self.progress: Callable[[str], None] = lambda _: None  # Told what is going on, for a live display.

    @property
    def lock(self) -> Path:
        return lock_of(self.home, self.name)

    def probe(self, leash: Leash) -> Look:
        """One run, in the checkout itself."""
        return probe(self.check, cwd=self.check.cwd, env=self.env, redact=self.redact, leash=leash)

    @cached_property
    def redact(self) -> Redactor:
        from gate.system.envfiles import secrets_in

        urls = {f"URL_{number}": url for number, url in enumerate((*self.check.notify, self.check.ping)) if url}
        in_files = secrets_in(self.check.cwd) if self.check.cwd.is_dir() else {}
        # A variable may have one value in .env and another in the environment. Both are secret.
        shadowed = {
            f"{name}_IN_FILE": value for name, value in in_files.items() if self.secrets.get(name, value) != value
        }
        return Redactor({**urls, **in_files, **shadowed, **self.secrets})


def load(home: Home, name: str, offered: Mapping[str, str] = os.environ) -> Watch:
    return Watch(home, store.load(home, name), offered)


def lock_of(home: Home, name: str) -> Path:
    return home.folder("locks") / f"{name}.lock"
