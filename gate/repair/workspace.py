"""A place in which code that the model wrote may run: a copy, or the checkout itself."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gate.checks.options import Check
from gate.probe import Look, probe
from gate.repair import history
from gate.repair.copy import NoCopy, copy, inspect, survey
from gate.repair.files import read
from gate.repair.job import Job
from gate.repair.relocate import Move
from gate.repair.sweep import temporary
from gate.repair.withhold import Withholder, is_sample, settings_in
from gate.system import sources, tree
from gate.system.git import GitFailed, ask, git, names
from gate.system.sandbox import LANDLOCK, confine, enforcement


@dataclass(frozen=True, kw_only=True)
class Workspace:
    job: Job
    origin: Path  # The top of the owner's checkout.
    root: Path
    scratch: Path
    check: Check  # With the folder and the command that it has here.
    env: Mapping[str, str]
    secrets: Withholder
    sources: Collection[str] = ()
    altered: Collection[str] = ()  # Files that are not as the owner has them.
    frozen: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()  # What is secret in the owner's git folders.
    borrowed: tuple[Path, ...] = ()  # The owner's git objects, which the copy reads.
    git_links: Mapping[str, str] = field(default_factory=dict)  # Where each `.git` leads while a probe runs.
    move: Move | None = None

    def probe(self) -> Look:
        """Runs without secrets. A copy runs with the original hidden, so it cannot be leaning on it."""
        hidden = [*self.secrets.hidden(), *self.secrets.personal(), *self.private]
        if self.move:
            hidden += _all_but(self.origin, self.borrowed)
        prefix = confine(hidden=hidden, frozen=self.frozen)
        job = self.job
        return probe(
            self.check, cwd=self.check.cwd, env=self.env, redact=job.redact, leash=job.leash, prefix=prefix
        )

    def recent(self) -> list[str]:
        """The source files that changed last, newest first: uncommitted edits, then the latest commits."""
        if not self.sources:
            return []
        edits = tree.edits(self.origin)
        log = ask(
            self.origin, "log", "-3", "-z", "--name-only", "--format=", "--no-renames", "--no-show-signature"
        )
        committed = (log or "").split("\0") if sources.is_repository(self.origin) else []
        paths = dict.fromkeys([*sorted(edits, key=edits.__getitem__, reverse=True), *committed])
        return [path for path in paths if path in self.sources and path not in self.altered][:12]


@contextmanager
def copied(job: Job) -> Iterator[Workspace]:
    """Raises `NoCopy` where there can be none."""
    origin, cwd = _checkout(job), job.check.cwd.resolve()
    entries, listed = survey(origin, job.home), set(sources.listed(origin))
    with _folders(job, outside=[origin]) as scratch:
        # It keeps its name, which tools take for the name of the project.
        move = Move(origin, scratch.with_name("work") / origin.name, _spellings(job))
        secrets = Withholder(job, origin)
        made = copy(entries, move, secrets, listed)
        move.twin(cwd).mkdir(parents=True, exist_ok=True)
        env = move.environment({**secrets.environment(), "TMPDIR": str(scratch / "tmp")}, scratch, cwd)
        repositories = [origin / each for each in made.repositories if sources.is_repository(origin / each)]
        # A secret that was ever committed can be read back from the history.
        lent = [each for each in repositories if not _tracks(each, secrets.files)]
        links = {str(move.twin(each) / ".git"): str(scratch / "git" / str(n)) for n, each in enumerate(lent)}
        try:
            for each, folder in zip(lent, links.values(), strict=True):
                history.borrow(each, Path(folder))
        except GitFailed as error:
            raise NoCopy(f"The checkout could not be copied: {error}") from None
        if origin in repositories and origin not in lent:
            links[str(move.copy / ".git")] = str(scratch / "git/new")
            content = ((path, blob) for path in sorted(listed) if (blob := read(move.copy, path)))
            history.single_commit(scratch / "git/new", content)
        history.point(links)
        commons = {each: history.common_folder(each) for each in repositories}
        shared = (*made.outside, *move.shared(env))
        yield Workspace(
            job=job,
            origin=origin,
            root=move.copy,
            scratch=scratch,
            check=replace(job.check, cwd=move.twin(cwd), probe=tuple(map(move.text, _command(job, secrets)))),
            env=env,
            secrets=secrets,
            sources=listed,
            altered=made.altered,
            frozen=(origin, *commons.values(), *(each for each in shared if _can_freeze(each, scratch))),
            private=tuple(
                secret
                for each, common in commons.items()
                for secret in ([*_credentials(common)] if each in lent else [common])
            ),
            borrowed=tuple(commons[each] / "objects" for each in lent),
            git_links=links,
            move=move,
        )


@contextmanager
def in_place(job: Job) -> Iterator[Workspace]:
    origin, cwd = _checkout(job), job.check.cwd.resolve()
    secrets, listed = Withholder(job, origin), set(sources.listed(origin))
    if len(listed) > sources.MOST_FILES:
        raise NoCopy(f"The checkout is too big to repair: the limit is {sources.MOST_FILES:,} source files.")
    inspect(origin, secrets)
    # The index and the branch stay the owner's. Landlock could hold that only by allowing no new file at the top.
    guards_git = sources.is_repository(origin) and enforcement() != LANDLOCK
    hidden_settings = [each for each in (origin, cwd) if each / ".env" in secrets.files]
    settings = {name: value for each in hidden_settings for name, value in settings_in(each).items()}
    with _folders(job, outside=[origin]) as scratch:
        yield Workspace(
            job=job,
            origin=origin,
            root=origin,
            scratch=scratch,
            check=replace(job.check, cwd=cwd, probe=_command(job, secrets)),
            env={**settings, **secrets.environment(), "TMPDIR": str(scratch / "tmp")},
            secrets=secrets,
            sources=listed,
            altered={str(each.relative_to(origin)) for each in secrets.files if origin in each.parents},
            frozen=(history.common_folder(origin),) if guards_git else (),
        )


@contextmanager
def empty(job: Job) -> Iterator[Workspace]:
    origin = tree.root(job.check.cwd)
    secrets = Withholder(job, origin)
    with _folders(job, outside=[]) as scratch:
        root, is_project = scratch.with_name("work"), _can_freeze(origin, scratch)
        if is_project:
            inspect(origin, secrets, only_by_name=True)
        yield Workspace(
            job=job,
            origin=origin,
            root=root,
            scratch=scratch,
            check=replace(job.check, cwd=root),
            env=secrets.environment(),
            secrets=secrets,
            frozen=(origin,) if is_project else (),
        )


@contextmanager
def _folders(job: Job, *, outside: list[Path]) -> Iterator[Path]:
    with temporary(job.home, outside=outside) as folder:
        (folder / "work").mkdir()
        (folder / "scratch/tmp").mkdir(parents=True)
        yield folder / "scratch"


def _checkout(job: Job) -> Path:
    origin = tree.root(job.check.cwd)
    if Path.home().resolve().is_relative_to(origin) or origin in job.home:
        raise NoCopy(f"The check runs in {origin}, which is not a project. Give it a --cwd that is.")
    return origin


def _spellings(job: Job) -> list[str]:
    return [str(job.check.cwd), *(job.env.get(name, "") for name in ("PWD", "VIRTUAL_ENV"))]


def _command(job: Job, secrets: Withholder) -> tuple[str, ...]:
    return tuple(map(secrets.argument, job.check.probe))


def _can_freeze(path: Path, scratch: Path) -> bool:
    """A link to a folder as wide as the home must not stop every tool from writing its cache."""
    real = path.resolve()
    return (
        not any(each.is_relative_to(real) for each in (scratch, Path.home().resolve()))
        and real.parts[1] != "dev"
    )


def _tracks(repository: Path, files: Collection[Path]) -> bool:
    inside = [
        str(each.relative_to(repository))
        for each in files
        if repository in each.parents and not is_sample(each.name)
    ]
    return bool(inside) and not set(inside).isdisjoint(names(git(repository, "ls-files", "-z")))


def _credentials(common: Path) -> Iterator[Path]:
    """A remote's URL may hold a token, and CI puts one in a header."""
    config = common / "config"
    if config.is_file() and re.search(
        rb"(?i)https?://[^/\s]*@|extraheader|password|token", config.read_bytes()
    ):
        yield config


def _all_but(folder: Path, kept: Collection[Path]) -> list[Path]:
    """The fewest paths that cover the folder and leave those out."""
    if folder in kept or folder.is_symlink():  # A link is followed, and would take its target with it.
        return []
    if not any(folder in each.parents for each in kept):
        return [folder]
    return [path for inner in folder.iterdir() for path in _all_but(inner, kept)]
