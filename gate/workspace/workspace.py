"""A place in which code that the model wrote may run: a copy, the checkout itself, or an empty folder."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gate.checks.options import Check
from gate.probe.run import ProbeResult, narrowed, probe
from gate.system import process, sandbox
from gate.system.git import GitFailed
from gate.system.process import Finished
from gate.system.sandbox import HIDDEN, LANDLOCK, NAMES, NAMESPACE, READ, WRITE, Rule
from gate.system.waiting import CancelToken
from gate.workspace import files, history, memory, reuse, sources
from gate.workspace.boundary import PROBE, SCRATCH, SHARED, Boundary
from gate.workspace.copy import Copy, NoCopy, find_secret_files, mask_dependencies, up_to_date
from gate.workspace.files import Blob, Files
from gate.workspace.git_view import GitView
from gate.workspace.history import Repository
from gate.workspace.loaded import LoadedCheck
from gate.workspace.probe_files import named_by
from gate.workspace.relocate import Move, own_cargo_target
from gate.workspace.scanner import Scanner
from gate.workspace.secrets import Withholder
from gate.workspace.sweep import temporary
from gate.workspace.yielding import probe_yields

R = TypeVar("R", ProbeResult, Finished)


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """gate reads and writes source files under `root`. Commands may see them at another path: `Boundary.seen`."""

    loaded: LoadedCheck
    cancel: CancelToken  # In place, it also holds the checkout's lock.
    scanner: Scanner  # Of its root. Where that holds all the dependencies too, it leaves them out.
    boundary: Boundary
    secrets: Withholder
    sources: Collection[str] = ()
    altered: Collection[str] = ()  # Files that are not as the owner has them.
    repository: Repository | None = None  # The owner's, as it was when the workspace was made.
    checkout_id: str = ""  # The same for two copies of a checkout in which nothing has changed between them.
    git: GitView | None = None  # Only for a copy.
    move: Move | None = None  # Only for a copy that commands see at a path of its own.
    settings: dict[str, str] = field(default_factory=dict)  # Variables that stand in for a hidden `.env` file.

    @property
    def root(self) -> Path:
        return self.scanner.top

    @property
    def origin(self) -> Path:
        """The top of the owner's checkout."""
        return self.loaded.checkout.root

    @property
    def scratch(self) -> Path:
        """For an agent's own files. No probe can read it."""
        return self.boundary.folder / SCRATCH

    @property
    def check(self) -> Check:
        """With the folder and the command that lead to the files under `root`."""
        words = map(Move(self.origin, self.root).text, self.secrets.command())
        return replace(self.loaded.check, cwd=self._folder_of(self.loaded), probe=tuple(words))

    def read(self, paths: Iterable[str]) -> Files:
        """These files as they would be in the checkout."""
        return {path: self.for_owner(path, files.read(self.root, path)) for path in paths}

    def write(self, content: Files) -> None:
        """Takes files as they would be in the checkout."""
        files.write(self.root, self.for_copy(content))

    def for_owner(self, path: str, blob: Blob | None) -> Blob | None:
        blob = self.move.for_owner(path, blob) if self.move else blob
        return blob and blob._replace(data=self.secrets.restored(blob.data))

    def for_copy(self, content: Files) -> Files:
        hide = self.secrets.disguised
        content = {path: blob and blob._replace(data=hide(path, blob.data)) for path, blob in content.items()}
        return self.move.for_copy(content) if self.move else content

    def probe(self, other: LoadedCheck | None = None, *, arguments: Sequence[str] = ()) -> ProbeResult:
        """Runs without secrets. `other` is another check of the same checkout, whose probe runs instead.

        `arguments` are added to the command, to pick some of its tests.
        """
        secrets = Withholder(other) if other else self.secrets
        loaded, words = secrets.loaded, secrets.command()
        check = replace(loaded.check, probe=tuple(map(self.move.text, words)) if self.move else words)
        if arguments:
            check = narrowed(check, arguments)
        # Only a copy with a network and files of its own cannot get in the way of a tick.
        is_isolated = self.git and sandbox.enforcement() == NAMESPACE and not (check.network or self.loaded.check.write)
        alone = None if is_isolated else loaded.probe_lock
        yields = probe_yields(check, in_yielding_work=self.loaded.yields)
        start = partial(probe, check, redact=loaded.redact, cancel=self.cancel, alone=alone, yields=yields)
        return self._confined(
            secrets, lambda cwd, env, prefix: start(cwd=cwd, env=env, prefix=prefix), network=check.network
        )

    def run(self, argv: Sequence[str], *, timeout: float, network: bool = False) -> Finished:
        """A command in the check's folder, confined as the probe is. Its output is not redacted."""
        words = list(map(self.move.text, argv)) if self.move else argv

        def start(cwd: Path, env: dict[str, str], prefix: list[str]) -> Finished:
            line = [*prefix, *words]
            run = partial(process.run, line, cwd=cwd, env=env, timeout=timeout, cancel=self.cancel)
            return process.unstarved(argv, run, yields=self.loaded.yields)

        return self._confined(self.secrets, start, network=network or self.loaded.check.network)

    def environment(self, secrets: Withholder, *, network: bool) -> dict[str, str]:
        env = {**self.settings, **secrets.environment()}
        if not network:
            env["UV_NO_SYNC"] = "1"  # Or `uv run` would build the project again, and fail for want of the network.
        if not self.git:
            return env
        # Compose names a project after its folder, and would take over the owner's containers and volumes.
        env["COMPOSE_PROJECT_NAME"] = self.boundary.folder.name
        cwd, shared = secrets.loaded.checkout.folder.resolve(), self.boundary.folder / SHARED
        env |= own_cargo_target(env, self.origin, cwd, shared)
        return self.move.environment(env, shared, cwd) if self.move else env

    def _confined(
        self, secrets: Withholder, start: Callable[[Path, dict[str, str], list[str]], R], *, network: bool
    ) -> R:
        loaded, boundary = secrets.loaded, self.boundary
        if loaded is not self.loaded:
            boundary = replace(boundary, check=loaded.check, env=loaded.env)
        cwd = self._folder_of(loaded)
        cwd.mkdir(parents=True, exist_ok=True)
        if self.git:
            self._touch_rust_sources()
        with self.git.for_probe() if self.git else nullcontext():
            while True:
                overlays = len(boundary.overlays())
                _, env, prefix = boundary.confine(PROBE, self.environment(secrets, network=network), network=network)
                ran = start(boundary.seen(cwd), env, prefix)
                # A command that has emptied an overlaid folder, as `rm -rf node_modules` does, failed to remove the
                # folder itself. That is a plain one now, so the command gets another try.
                if not ran.code or len(boundary.overlays()) >= overlays:
                    return ran

    def _touch_rust_sources(self) -> None:
        """cargo goes by file times. What the owner has built may name their paths, or come from their newer code."""
        for path in self.sources:
            if path.endswith(".rs"):
                with suppress(OSError):
                    os.utime(self.root / path, follow_symlinks=False)

    def _folder_of(self, loaded: LoadedCheck) -> Path:
        is_empty = self.root != self.origin and not self.git
        return self.root if is_empty else self.root / loaded.checkout.folder.resolve().relative_to(self.origin)


@contextmanager
def copied(loaded: LoadedCheck, cancel: CancelToken) -> Iterator[Workspace]:
    """Raises `NoCopy` where no copy can be made."""
    origin, cwd = _project(loaded), loaded.checkout.folder.resolve()
    with reuse.lent(origin, partial(_copy_for, loaded)) as copy, _boundary(loaded, outside=[origin]) as boundary:
        spellings = [str(loaded.checkout.folder), *(loaded.env.get(name, "") for name in ("PWD", "VIRTUAL_ENV"))]
        move = Move(origin, copy.root, spellings, sources.homes_in(origin))
        secrets = Withholder(loaded)
        with _reading_the_checkout():
            made = copy.refresh(move, secrets, cancel)
        mounted, repositories = copy.survey.mounted, copy.survey.repositories
        move.twin(cwd).mkdir(parents=True, exist_ok=True)
        git = GitView({move.twin(each.original.top): each for each in made.histories}, boundary.folder / "git")
        altered = made.altered - {os.path.relpath(each, origin) for each in secrets.restorable}
        hidden = list(secrets.files)
        for repository in repositories:
            hidden += [repository.common, *history.other_worktrees(repository, origin)]
        boundary = replace(boundary, hidden=hidden, git_rules=git.rules, dependencies=made.dependencies)
        if mounted:
            overlaid = [each for each in made.dependencies if origin in each.parents]
            boundary = replace(boundary, workspace_rules=[Rule(WRITE, origin, copy.root)], overlaid=overlaid)
            for each in overlaid:
                mask_dependencies(each, boundary.layer(each) / "files", origin, secrets)
        else:
            boundary = replace(boundary, workspace_rules=[Rule(WRITE, copy.root)])
            move.link_neighbours(boundary.named((*loaded.check.read, *loaded.check.write, *loaded.check.pass_file)))
            move.rewrite_scripts(named_by(replace(loaded.check, cwd=cwd), origin).scripts - altered)
        yield Workspace(
            loaded=loaded,
            cancel=cancel,
            scanner=copy.scanner if mounted else Scanner(copy.root, sources.own_names(copy.root)),
            boundary=boundary,
            secrets=secrets,
            sources=copy.survey.sources,
            altered=altered,
            repository=next((each for each in repositories if each.top == origin), None),
            checkout_id=copy.survey.id,
            git=git,
            move=None if mounted else move,
        )


@contextmanager
def in_place(loaded: LoadedCheck, cancel: CancelToken) -> Iterator[Workspace]:
    """The checkout itself, with its secret files hidden."""
    origin, cwd = _project(loaded), loaded.checkout.folder.resolve()
    secrets = Withholder(loaded)
    listed = set(sources.listed(origin))
    if len(listed) > sources.MOST_FILES:
        raise NoCopy(f"The checkout is too big to repair: the limit is {sources.MOST_FILES:,} source files.")
    find_secret_files(origin, secrets)
    hidden_env_files = [each / ".env" for each in (origin, cwd) if each / ".env" in secrets.files]
    own = [Rule(WRITE, origin)]
    hidden = list(secrets.files)
    if repository := history.read(origin):
        common = repository.common
        # The index and the branch stay the owner's. Landlock could hold that only by allowing no new files.
        if sandbox.enforcement() != LANDLOCK or origin not in common.parents:
            own.append(Rule(READ, common))
        # Under Landlock, a hidden folder keeps those above it from being listed, and Python could import nothing.
        unreadable = NAMES if sandbox.enforcement() == LANDLOCK else HIDDEN
        own += [Rule(unreadable, each) for each in history.secret_parts(repository, secrets)]
        hidden += history.other_worktrees(repository, origin)
    own += [Rule(HIDDEN, each) for each in (*hidden, *loaded.home) if origin in each.parents and not each.is_symlink()]
    environments = [each for each in origin.glob("*") if (each / "pyvenv.cfg").exists()]
    with _boundary(loaded, outside=[origin]) as boundary:
        yield Workspace(
            loaded=loaded,
            cancel=cancel,
            scanner=Scanner(origin, sources.own_names(origin)),
            boundary=replace(boundary, hidden=hidden, workspace_rules=own, dependencies=environments),
            secrets=secrets,
            sources=listed,
            altered={str(each.relative_to(origin)) for each in secrets.files},
            repository=repository,
            settings={name: value for each in hidden_env_files for name, value in secrets.settings_in(each).items()},
        )


@contextmanager
def empty(loaded: LoadedCheck, cancel: CancelToken) -> Iterator[Workspace]:
    """The checkout is out of sight, unless it is too wide to be a project."""
    with _boundary(loaded, outside=[]) as boundary:
        root = boundary.made("work")
        boundary = replace(boundary, workspace_rules=[Rule(WRITE, root)])
        secrets = Withholder(loaded)
        yield Workspace(loaded=loaded, cancel=cancel, scanner=Scanner(root), boundary=boundary, secrets=secrets)


@contextmanager
def _boundary(loaded: LoadedCheck, *, outside: list[Path]) -> Iterator[Boundary]:
    """A boundary that has no workspace rules yet. Its folder is new, even where the workspace reuses a copy."""
    checkout = [] if loaded.checkout.is_wide else [loaded.checkout.root]
    protected = [*checkout, *loaded.home, *([loaded.owners.root] if loaded.check.ref else [])]
    with temporary(loaded.home, outside=outside, short=True) as folder:
        (folder / SHARED).mkdir()
        (folder / SCRATCH).mkdir(parents=True)
        yield Boundary(
            check=loaded.check, env=loaded.env, folder=folder, project=loaded.owners.root, protected=protected
        )


def _copy_for(loaded: LoadedCheck, idle: Copy | None, cleanup: ExitStack) -> Copy:
    """A copy that has the checkout's survey, and has yet to be refreshed."""
    origin = loaded.checkout.root
    skipped = [*loaded.home, *sources.homes_in(origin)]
    with _reading_the_checkout():
        survey = up_to_date(idle.survey if idle else None, origin, skipped, partial(_can_mount, loaded))
    in_memory = memory.suits(survey, loaded.check)
    if idle and (in_memory or idle.folder.parent != memory.FOLDER):
        idle.survey = survey
        return idle
    folder = temporary(loaded.home, outside=[origin], preferred=memory.FOLDER if in_memory else None)
    return Copy(survey, cleanup.enter_context(folder))


@contextmanager
def _reading_the_checkout() -> Iterator[None]:
    try:
        yield
    except GitFailed as error:
        raise NoCopy(f"The checkout could not be copied: {error}") from None


def _can_mount(loaded: LoadedCheck, listed: Collection[str]) -> bool:
    """Docker looks a volume's path up outside the sandbox, where the checkout's path leads to the owner's files."""
    if loaded.check.network:
        has_compose = any(re.search(r"compose.*\.ya?ml$", path) for path in listed)
        words = named_by(loaded.check, loaded.checkout.root).words
        if has_compose or any(re.search("docker|podman|nerdctl", word) for word in words):
            return False
    return sandbox.can_overlay()


def _project(loaded: LoadedCheck) -> Path:
    """The top of the checkout. Raises `NoCopy` if no patch could be made for it."""
    origin = loaded.checkout.root
    if refusal := sandbox.refusal(loaded.home):
        raise NoCopy(refusal)
    if not shutil.which("git"):
        raise NoCopy("git is not installed, and gate makes its patches with it.")
    cwd = loaded.checkout.folder.resolve()
    if loaded.checkout.is_wide or origin in loaded.home or any(map(cwd.is_relative_to, sources.homes_in(origin))):
        raise NoCopy(f"The check runs in {origin}, which is not a project. Give it a --cwd that is.")
    return origin
