"""Works a `Boundary` out into the sandbox's rules for one command.

With namespaces, private folders are mounted over the home and the temporary folders, and toolchains are overlaid.
Without, the real folders are closed and toolchains are read-only. private_home.py then leads the command elsewhere.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gate.system import sandbox
from gate.system.digest import digest_of
from gate.system.sandbox import EMPTY, HIDDEN, LAYER, NAMES, READ, WRITE, Rule
from gate.workspace import toolchains
from gate.workspace.credentials import private_paths
from gate.workspace.folders import Folders, existing, paths_in, real_paths
from gate.workspace.secret_paths import may_be_secret
from gate.workspace.secret_values import secret_files_in
from gate.workspace.sweep import PREFIX

if TYPE_CHECKING:
    from gate.workspace.boundary import Boundary

# In a CLI's login folder: the files that the owner's own sessions obey, and the records of those sessions.
_INSTRUCTIONS = """
    settings.json settings.local.json config.toml opencode.json opencode.jsonc CLAUDE.md AGENTS.md GEMINI.md
    hooks hooks.json commands agents skills plugins rules
"""
_TRANSCRIPTS = ("projects", "file-history", "history.jsonl")
_NEVER_A_TOOL = ("Documents", "Desktop", "Downloads", ".local/share", ".config")  # Though a script may lie there.
_USER_DATABASE = Folders([Path("/var/lib/sss")])  # Without its sockets, a user from a directory service has no name.
_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR = 65537, 65538


class SandboxPlan:
    """`Boundary.confine` calls the steps in order. A later step overrides an earlier one's rule for the same path."""

    def __init__(self, boundary: "Boundary", role: str, *, mounts: bool) -> None:
        self.boundary, self.role, self.mounts = boundary, role, mounts
        self.home = boundary.home.resolve()
        self.private_home = boundary.private_home(role)
        self.rules: dict[Path, Rule] = {}
        self.replaced: set[Path] = set()  # The private places whose own files are out of sight.
        self.named: set[Path] = set()  # Opened by name, so that not even a credential there is hidden.
        self.filtered: dict[Path, Path] = {}  # Settings that hold a credential, and a copy of each without it.
        # Paths as they were written. The symbolic links on the way to each must work in the sandbox too.
        self.spelled = [boundary.home, boundary.check.cwd, *paths_in(boundary.env.get("PWD", ""))]
        self.writable = Folders(each.resolve() for each in boundary.named(boundary.check.write))
        self.readable = Folders(each.resolve() for each in boundary.named(boundary.check.read))
        self._around_home = Folders(each for each in boundary.protected if each in self.home.parents)
        self._protected = Folders(each for each in boundary.protected if each not in self.home.parents)

    def close_private_places(self, *, network: bool) -> None:
        for number, place in enumerate(self.boundary.private_places):
            if self.writable.hold(place):
                continue
            if self.readable.hold(place):
                self._overlay(place)
                continue
            stand_in = self.private_home if place == self.home else self.boundary.made(self.role, str(number))
            self.rules[place] = Rule(WRITE, place, stand_in) if self.mounts else Rule(HIDDEN, place)
            self.replaced.add(place)
        opened = (self.readable, self.writable)
        self.hide(path for path in self.boundary.neighbours if not any(each.hold(path) for each in opened))
        if self.mounts:
            services = [] if network else [Path("/run"), *paths_in(self.boundary.env.get("XDG_RUNTIME_DIR", ""))]
            asked_for = real_paths(self.boundary.named(self.boundary.check.write))
            for place in set(real_paths([Path("/dev/shm"), *services])).difference(asked_for):
                self.rules[place] = Rule(EMPTY, place)
            return
        places = ["/dev"]
        if sys.platform == "darwin":  # Many of macOS's own programs take no notice of TMPDIR.
            places += filter(None, map(os.confstr, (_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR)))
        for place in real_paths(map(Path, places)):
            self.rules[place] = Rule(WRITE, place)

    def open_tools(self, programs: Sequence[Path]) -> None:
        boundary, env = self.boundary, self.boundary.env
        programs = [*boundary.tools, *programs]
        installed = self._usable(boundary.installed)
        for path in self._usable([*programs, *toolchains.gates_own(), Path("/etc/resolv.conf"), *installed]):
            # An installer may write to a toolchain that is in plain sight, and only an overlay lets it.
            takes_writes = self.mounts and path in installed and not path.is_relative_to("/usr")
            if self.is_closed(path) or takes_writes:
                self._overlay(path)
        self.hide(each for folder in self.rules.keys() & programs for each in _secrets_in(folder))
        # Where writes cannot be made to vanish, downloads are read-only, and the other caches start empty.
        caches = [*toolchains.caches(self.home, env), *toolchains.named_caches(env).values()] if self.mounts else []
        for path in self._usable([*caches, *toolchains.downloads(self.home, env)]):
            self._overlay(path)
        # Even inside a folder that is opened, `pip install -e .` must not point the owner's environment at a copy.
        for path in self._usable(boundary.environments, despite_options=True):
            self._overlay(path)
        if not self.mounts and self.is_closed(source := Path(__file__).resolve().parents[2]):
            self.rules.setdefault(source, Rule(NAMES, source))  # Python lists the folder in which gate lies.

    def open_logins(self, logins: Sequence[Path]) -> None:
        for login in filter(os.path.exists, logins):
            if login.parent == self.boundary.home and login.is_file():
                shutil.copy(login, self.private_home)  # Such a file holds settings too, so the agent gets a copy.
                continue
            if not self.mounts:  # A CLI may be installed in its login's folder, which must take new files.
                self.rules = {path: rule for path, rule in self.rules.items() if not path.is_relative_to(login)}
            self._open(login, WRITE)

    def open_options(self) -> None:
        boundary, check = self.boundary, self.boundary.check
        passed = [each for name in check.pass_env for each in paths_in(boundary.env.get(name, ""))]
        for path in filter(os.path.exists, [*boundary.named((*check.read, *check.pass_file)), *passed]):
            self._open(path, READ)
        for path in boundary.named(check.write):
            if not (path.suffix or self._is_protected(path.resolve())):
                with suppress(OSError):
                    path.mkdir(parents=True)
            if os.path.exists(path):
                self._open(path, WRITE)
        # Another project is opened for its code. Its secrets stay hidden unless they are named.
        for top in real_paths(boundary.named(check.read)):
            for project in (each.parent for each in (*top.glob(".git"), *top.glob("*/.git"))):
                files = [] if self._is_protected(project) else secret_files_in(project)
                self.hide(each for each in files if each.is_file() and not self.writable.hold(each))

    def hide(self, paths: Iterable[Path]) -> None:
        for path in real_paths(paths):
            # People link a history file to /dev/null, which every program needs.
            if path not in self.named and not self.is_closed(path) and not path.is_char_device():
                self.rules[path] = Rule(HIDDEN, path)

    def guard_tool_settings(self, logins: Sequence[Path]) -> None:
        """Without mounts, a copy cannot take a file's place. private_home.py then puts it where its tool will look."""
        own_login = Folders(real_paths(logins))
        for file, safe in self.boundary.guarded_files.items():
            if file in self.named or own_login.hold(file) or self.is_closed(file):
                continue
            self.rules[file] = Rule(HIDDEN, file)
            if safe is not None:
                self.filtered[file] = copy = self.boundary.made(self.role, "settings") / digest_of(bytes(file))[:16]
                if not os.path.lexists(copy):
                    copy.write_bytes(safe)
                if self.mounts:
                    self.rules[file] = Rule(READ, file, copy)

    def guard_logins(self, logins: Sequence[Path]) -> None:
        """The agent may refresh its login, but not leave instructions beside it, or read the owner's sessions."""
        for folder in real_paths(logins):
            for path in existing(folder, (*_INSTRUCTIONS.split(), *_TRANSCRIPTS)):
                if not path.is_symlink():
                    unseen = EMPTY if self.mounts and path.is_dir() else HIDDEN
                    self.rules[path] = Rule(unseen if path.name in _TRANSCRIPTS else READ, path)

    def add_workspace(self, own: Sequence[Rule]) -> None:
        """The workspace's rules replace any that lie below them. What else is protected is hidden."""
        tops = Folders(rule.path for rule in own if rule.access == WRITE)
        below = {each for each in self.rules if tops.hold(each.parent) and self._is_protected(each)}
        self.rules = {path: rule for path, rule in self.rules.items() if path not in below}
        # Under Landlock, hiding the private folders would keep `--write /tmp` from allowing a new file.
        private_folders = [self.boundary.folder] if self.mounts else []
        for path in filter(os.path.exists, (*self.boundary.protected, *private_folders)):
            if not (self.is_closed(path) or tops.hold(path.parent)):
                self.rules[path] = Rule(HIDDEN, path)
        self.rules |= {rule.path: rule for rule in own}
        if not self.mounts:
            private = self.boundary.folder / self.role
            self.rules[private] = Rule(WRITE, private)

    def open_in_checkout(self, programs: Sequence[Path]) -> None:
        """Only for an agent, whose own program may lie in a checkout that is out of sight."""
        for path in sorted(set(real_paths(programs))):
            if self._is_protected(path) and path not in self.boundary.protected and self.is_closed(path):
                self.rules[path] = Rule(READ, path)
                self.hide([*_secrets_in(path), *self.boundary.hidden])

    def settle_sockets(self, logins: Sequence[Path], *, network: bool) -> None:
        """Closes the sockets of this machine's services, or with `network` opens them wherever they lie."""
        secret = Folders(set(real_paths(private_paths(self.boundary.env))) - self.named)
        for path in set(sandbox.sockets()).difference(real_paths(logins)):
            if self._is_protected(path) or PREFIX in str(path):
                continue
            if (network and not secret.hold(path)) or _USER_DATABASE.hold(path):
                self.rules[path] = Rule(WRITE, path)
            elif self.mounts and not self.is_closed(path):
                self.rules[path] = Rule(HIDDEN, path)

    def is_closed(self, path: Path) -> bool:
        """Whether the rules so far keep the real path out of sight."""
        if not (rule := self._rule_at(path)):
            return False
        is_stand_in = rule.access == WRITE and rule.source and rule.path in self.replaced
        return bool(is_stand_in) or rule.access in (HIDDEN, EMPTY, NAMES)

    def _rule_at(self, path: Path) -> Rule | None:
        while path not in self.rules and path.name:
            path = path.parent
        return self.rules.get(path)

    def _open(self, spelled: Path, access: str) -> None:
        self.spelled.append(spelled)
        path = spelled.resolve()
        self.named.add(path)
        # A home or a temporary folder that may be read has been overlaid already, as tools must write there.
        takes_writes = path in self.boundary.private_places or self.writable.hold(path)
        if not self._is_protected(path) and not (access == READ and takes_writes):
            self.rules[path] = Rule(access, path)

    def _overlay(self, path: Path) -> None:
        """Shows a path whose own files must not change. Without mounts, that leaves it read-only."""
        if not self.mounts:
            self.rules[path] = Rule(READ, path)
        elif not ((above := self._rule_at(path)) and above.access == LAYER):
            self.rules[path] = Rule(LAYER, path, self.boundary.layer(path))

    def _usable(self, paths: Iterable[Path], *, despite_options: bool = False) -> list[Path]:
        """Real paths, outermost first, less those that would take in a whole home or the checkout."""
        boundary = self.boundary
        present = [each for each in dict.fromkeys(paths) if os.path.exists(each)]
        self.spelled += present
        personal = (self.home / name for name in _NEVER_A_TOOL)
        kept_closed = Folders((*boundary.private_places, *boundary.protected, boundary.folder, *personal))
        return [
            path
            for path in sorted({each.resolve() for each in present})
            if not (kept_closed.any_within(path) or self._is_protected(path))
            and (despite_options or not self.writable.hold(path))
        ]

    def _is_protected(self, path: Path) -> bool:
        """Whether the path is in the checkout or gate's home. The owner's home is no part of a checkout around it."""
        return self._protected.hold(path) or (self._around_home.hold(path) and not path.is_relative_to(self.home))


def _secrets_in(folder: Path) -> list[Path]:
    """A script's folder is opened for what the script imports, and not for the keys that lie beside it."""
    return [each for each in folder.glob("*") if may_be_secret(each.name) and each.is_file()]
