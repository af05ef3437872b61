"""What unreviewed code may touch: its workspace, the toolchains, and what the check's options open."""

import os
import pwd
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gate.checks.options import Check
from gate.system import sandbox
from gate.system.digest import digest_of
from gate.system.sandbox import LANDLOCK, LAYER, NAMESPACE, WRITE, Rule
from gate.workspace import credentials, surroundings, tool_settings, toolchains
from gate.workspace.access import SandboxPlan
from gate.workspace.folders import Folders, paths_in, real_paths
from gate.workspace.private_home import furnish
from gate.workspace.probe_files import LARGEST_SCRIPT
from gate.workspace.toolchains import Programs

AGENT, PROBE = "agent", "probe"  # The roles. Each has a home and a temporary folder of its own.
SHARED, SCRATCH = "shared", f"{AGENT}/scratch"  # In a boundary's folder: for both roles, and for the agent alone.


class Confinement(NamedTuple):
    rules: Sequence[Rule]
    env: dict[str, str]  # The command's whole environment.
    prefix: list[str]


@dataclass(frozen=True, kw_only=True)
class Boundary:
    check: Check  # As the owner gave it.
    env: Mapping[str, str]  # The check's, with its secrets.
    folder: Path  # For the private folders and the layers. Its path is short.
    project: Path = Path("/")  # The top of the owner's checkout.
    protected: Sequence[Path] = ()  # The checkout and gate's home, which no option opens.
    hidden: Sequence[Path] = ()  # Secret files, and other worktrees.
    workspace_rules: Sequence[Rule] = ()
    git_rules: Callable[[str], Iterable[Rule]] = lambda role: ()  # For the git folders of a copy.
    dependencies: Sequence[Path] = ()  # The project's folders of installed packages.
    overlaid: Sequence[Path] = ()  # The dependencies that a copy shows from the checkout, under a layer.

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    def private_home(self, role: str = PROBE) -> Path:
        return self.made(role, "home")

    def own(self, role: str) -> list[Rule]:
        """The rules for the workspace itself."""
        folders = (SHARED, SCRATCH) if role == AGENT else (SHARED,)
        return [*self.workspace_rules, *(Rule(WRITE, self.folder / each) for each in folders), *self.git_rules(role)]

    def seen(self, path: Path) -> Path:
        """Where a confined command finds a path of the workspace."""
        return next((at / path.relative_to(real) for at, real in self._mounts() if path.is_relative_to(real)), path)

    def real(self, path: Path) -> Path:
        """Where gate finds what a confined command sees at a path."""
        return next((real / path.relative_to(at) for at, real in self._mounts() if path.is_relative_to(at)), path)

    def _mounts(self) -> list[tuple[Path, Path]]:
        return [(path, source) for access, path, source in self.own(PROBE) if access == WRITE and source]

    def layer(self, path: Path) -> Path:
        """Where the writes to an overlaid folder land."""
        return self.made("layers", digest_of(bytes(path))[:16])

    def overlays(self) -> list[Rule]:
        """A mount point cannot be removed. So a folder that `rm -rf` has emptied is no longer overlaid."""

        def is_emptied(folder: Path) -> bool:
            files = self.layer(folder) / "files"  # A device there records that a name has been removed.
            return all((files / each.name).is_char_device() for each in (*folder.glob("*"), *files.glob("*")))

        return [Rule(LAYER, each, self.layer(each)) for each in self.overlaid if not is_emptied(each)]

    def named(self, paths: Iterable[Path]) -> list[Path]:
        """Makes an option's paths absolute. They start from the check's folder, or from `~`."""
        return [
            self.home / path.relative_to("~") if path.is_relative_to("~") else self.check.cwd / path for path in paths
        ]

    def confine(
        self, role: str, env: Mapping[str, str], *, network: bool, logins: Sequence[Path] = (), line: str = ""
    ) -> Confinement:
        """`network` includes this machine's services. An agent always reaches its provider, and its `logins`.

        `line` is a command that the check itself does not name, whose programs must run too.
        """
        means = sandbox.enforcement()
        programs = list(Programs([line], self.env, self.check.cwd).needs)
        plan = SandboxPlan(self, role, mounts=means == NAMESPACE)
        plan.close_private_places(network=network)
        plan.open_tools(programs)
        plan.open_options()
        plan.open_logins(logins)
        plan.hide([*credentials.private_paths(self.env), *self.hidden])
        plan.guard_tool_settings(logins)
        if means != LANDLOCK:  # There, a rule inside a folder would keep a login from being saved in it.
            plan.guard_logins(logins)
        plan.add_workspace([*self.own(role), *self.overlays()])
        if role == AGENT:
            plan.open_in_checkout([*programs, *toolchains.gates_own()])
        plan.settle_sockets(logins, network=network)
        env = {**env, **furnish(plan, env)}
        rules = list(plan.rules.values())
        return Confinement(rules, env, sandbox.prefix(means, rules, online=network or role == AGENT, env=env))

    def logins_for(self, line: str) -> list[Path]:
        """The logins of the agent CLIs that a shell line names, or that the scripts which it runs name."""
        texts = [line]
        for program in Programs([line], self.env, self.check.cwd).named:
            is_a_cli = program.name in credentials.LOGINS or "node_modules" in program.resolve().parts
            with suppress(OSError):  # A CLI's own code may speak of the others.
                if not is_a_cli and program.stat().st_size <= LARGEST_SCRIPT:
                    texts.append(re.sub(r"(?m)^\s*(?:#|//).*", "", program.read_text(errors="replace")))
        return credentials.logins_named_in("\n".join(texts), self.env)

    @cached_property
    def homes(self) -> list[Path]:
        """The check's home, and the account's own if HOME names another."""
        account = ""
        with suppress(KeyError):
            account = pwd.getpwuid(os.getuid()).pw_dir
        return _folders(str(self.home), account if account.startswith(("/root", "/home", "/Users")) else "")

    @cached_property
    def private_places(self) -> list[Path]:
        """Where people keep their own files, or their programs leave them."""
        temporary = ("/tmp", "/var/tmp", tempfile.gettempdir(), self.env.get("TMPDIR", ""))
        places = _folders(*map(str, self.homes), "/home", "/Users", *temporary)
        caches = _folders(*map(str, toolchains.cache_folders(self.home, self.env)))
        places += [each for each in caches if not Folders([*places, *self.protected]).hold(each)]
        if Folders(places).hold(self.project):
            return places
        # A project in /srv or /mnt has the owner's other projects around it, as one in a home has.
        return places + surroundings.outermost_private_folder(self.project)

    @cached_property
    def neighbours(self) -> list[Path]:
        """The owner's other work, beside a checkout that lies in no private place."""
        if Folders(self.private_places).hold(self.project) or not self.project.name:
            return []
        kept = Folders([*self.private_places, *self.protected])
        return [each for each in surroundings.neighbours(self.project) if not kept.hold(each)]

    @cached_property
    def installed(self) -> list[Path]:
        return [each for home in self.homes for each in toolchains.installed(home, self.env)]

    @cached_property
    def tools(self) -> list[Path]:
        """Programs, and what they run from."""
        check = self.check
        lines = filter(None, (check.command, check.agent_cmd, check.reviewer_cmd, check.setup, *check.fix))
        found = Programs(lines, self.env, check.cwd)
        for folder in self.environments:
            found.add(folder / "bin/python")
        on_path = paths_in(self.env.get("PATH", ""))
        for folder in filter(self.is_private, on_path):
            found.add_folder(folder)
        return [*found.needs, *on_path, *toolchains.above(check.cwd.resolve())]

    @cached_property
    def environments(self) -> list[Path]:
        """Where the project's dependencies are installed."""
        poetry = toolchains.poetry_environment(self.check.cwd.resolve(), self.env)
        return [*self.dependencies, *toolchains.environments(self.env), *filter(None, [poetry])]

    @cached_property
    def guarded_files(self) -> dict[Path, bytes | None]:
        """The files among toolchains and caches that may hold a credential, with what may be shown of each."""
        tops = [*self.installed, *self.environments, *toolchains.above(self.check.cwd.resolve())]
        tops += [*toolchains.downloads(self.home, self.env), *toolchains.named_caches(self.env).values()]
        tops += [each for each in self.tools if self.is_private(each) and toolchains.is_installation(each)]
        too_wide = Folders(self.private_places)
        protected = Folders(each for each in self.protected if each not in self.home.parents)
        usable = (top for top in set(real_paths(tops)) if not (too_wide.any_within(top) or protected.hold(top)))
        return {file: safe for top in usable for file, safe in tool_settings.guarded_files(top).items()}

    def is_private(self, path: Path) -> bool:
        return Folders((*self.private_places, *self.neighbours, self.home, Path("/run"))).hold(path)

    def made(self, *names: str) -> Path:
        folder = self.folder.joinpath(*names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _folders(*names: str) -> list[Path]:
    real = (Path(each).resolve() for each in names if os.path.isabs(each))
    return [each for each in dict.fromkeys(real) if each.is_dir() and each != each.parent]
