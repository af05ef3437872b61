"""What `gate add` would do with a set of check files. Nothing here saves anything."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks import checkfile, store
from gate.checks.checkfile import Declared, project_of
from gate.checks.fields import BadOption, read
from gate.checks.options import Check
from gate.checks.store import Saved
from gate.commands import register
from gate.commands.validation import validate
from gate.ledger import checks
from gate.ledger.database import Database, LedgerError
from gate.wording import listed
from gate.workspace.loaded import LoadedCheck

MOST_SHOWN = 20


class Batch(NamedTuple):
    drafts: list[register.Draft]
    orphans: list[str]  # Running checks that came from these files, and that none of them holds any more.
    notes: list[str]


def consider(db: Database, places: Sequence[Path], *, replace: bool) -> Batch:
    """All or nothing: it raises if any of the checks cannot be added, and names every fault."""
    listings = [checkfile.files_at(place) for place in places]
    problems: list[str] = []
    declarations = _read(dict.fromkeys(file for files, _ in listings for file in files), problems)
    from_files = _saved_from_files(db)
    drafts, notes = {}, []
    for project in dict.fromkeys(project_of(each.source) for each in declarations):
        own = [each for each in declarations if project_of(each.source) == project]
        if suffix := _suffix_of_clone(project, own, from_files, replace=replace):
            notes.append(f"Another clone has these checks too, so here their names end in {suffix}.")
        names_here = {each.name + suffix for each in own} | from_files.keys()
        for each in own:
            with _collecting(problems, each):
                draft = _draft(db, _suffixed(each, suffix, names_here) if suffix else each, replace=replace)
                if not replace and (holder := _other_owner_of_name(draft, each)):
                    fix = "Give this one another `name`, or take that one over with `gate add --replace`."
                    raise BadOption("name", f"{draft.loaded.name} is already {holder}. {fix}")
                drafts[each.name] = draft
    _refuse_any(problems)
    together = {draft.loaded.name: draft.loaded.check for draft in drafts.values()}
    for each in declarations:
        with _collecting(problems, each):
            validate(db, drafts[each.name].loaded, beside=together)
    _refuse_any(problems)
    sources = {name: Path(saved.source or "") for name, saved in from_files.items() if name not in together}
    orphans = [name for name, file in sources.items() if {file, file.parent} & set(places) and checks.is_on(db, name)]
    if not (drafts or orphans):
        raise GateError(f"{places[0]} holds no .yaml or .yml file. Put each check in one.")
    if ignored := [each.name for _, others in listings for each in others if each.name[:6].lower() != "readme"]:
        notes.append(f"Passed over, as not .yaml or .yml files: {listed(ignored)}.")
    return Batch(list(drafts.values()), orphans, notes)


@contextmanager
def _collecting(problems: list[str], declared: Declared | None = None) -> Iterator[None]:
    try:
        yield
    except LedgerError:
        raise
    except GateError as error:
        located = declared.entry.blame(error) if declared and isinstance(error, BadOption) else error
        problems += str(located).splitlines()


def _refuse_any(problems: list[str]) -> None:
    found = list(dict.fromkeys(problems))
    if len(found) > MOST_SHOWN:
        found[MOST_SHOWN:] = [f"And {len(found) - MOST_SHOWN} more."]
    if found:
        raise GateError("\n".join([*found, "Nothing was added."]))


def _read(files: Collection[Path], problems: list[str]) -> list[Declared]:
    found: dict[str, Declared] = {}  # Names that differ only in case would share a file on macOS.
    for file in files:
        with _collecting(problems):
            for each in checkfile.read(file):
                if (first := found.setdefault(each.name.lower(), each)) is not each:
                    place = f"{first.source}, line {first.entry.line}"
                    problem = f"{each.name} is also the check at {place}. Give each its own `name`."
                    raise each.entry.blame(BadOption("name", problem))
    return list(found.values())


def _saved_from_files(db: Database) -> dict[str, Saved]:
    found = {}
    for name in store.names(db.home):
        with suppress(GateError):  # `status` names a damaged file.
            if (saved := store.load(db.home, name)).source:
                found[name] = saved
    return found


def _suffix_of_clone(project: Path, own: list[Declared], saved: dict[str, Saved], *, replace: bool) -> str:
    """What a second clone or worktree of a project adds to its checks' names. For the first, it is empty."""
    projects = {name: project_of(Path(each.source or "")) for name, each in saved.items()}
    if given_before := [saved[name].suffix for name, folder in projects.items() if folder == project]:
        return given_before[0]

    def is_run_by_another_clone(declared: Declared) -> bool:
        if declared.name not in saved:
            return False
        other = saved[declared.name]
        its_file = projects[declared.name] / declared.source.relative_to(project)
        has_same_probe = other.check().probe == read(Check, "probe", declared.options["probe"])
        return other.source == str(its_file) and its_file.exists() and has_same_probe

    if replace or not any(map(is_run_by_another_clone, own)):
        return ""
    taken = {each.suffix for each in saved.values()}
    plain = f"-{register.slug(project.name, 16) or 'clone'}"
    return plain if plain not in taken else next(f"{plain}-{n}" for n in count(2) if f"{plain}-{n}" not in taken)


def _suffixed(declared: Declared, suffix: str, names: Collection[str]) -> Declared:
    """A second clone's check waits for the checks of its own clone."""
    options = {**declared.options, "name": declared.name + suffix}
    if "after" in options:
        after = read(Check, "after", options["after"])
        options["after"] = [name + suffix if name + suffix in names else name for name in after]
    return declared._replace(options=options)


def _draft(db: Database, declared: Declared, *, replace: bool) -> register.Draft:
    """Without `replace`, what `gate set` has changed still holds over the file."""
    draft = register.draft(db, declared.options, project_of(declared.source))
    local = draft.existing.local if draft.existing and not replace else {}
    saved, secrets = draft.loaded.saved, draft.loaded.secrets
    saved = saved._replace(
        options=store.overlaid(saved.options, local),
        local=local,
        source=str(declared.source),
        digest=declared.digest,
        suffix=draft.loaded.name.removeprefix(declared.name),
    )
    return draft._replace(loaded=LoadedCheck(db.home, saved.owning(secrets), secrets))


def _other_owner_of_name(draft: register.Draft, declared: Declared) -> str | None:
    """Describes the other check that has this name. None if the name is free, or may be taken over."""
    if not (old := draft.existing) or old.source == str(declared.source):
        return None
    if not old.source:
        was = old.check()
        if not was.every and was.cwd == draft.loaded.check.cwd:  # It is taken over, as by `gate new` after `gate once`.
            return None
        return f"a check of {was.cwd}, made on the command line"
    if project_of(Path(old.source)) == project_of(declared.source) and not _declares(Path(old.source), declared.name):
        return None  # It has moved to another file of its project.
    return f"the check in {old.source}"


def _declares(file: Path, name: str) -> bool:
    with suppress(GateError):
        return any(each.name == name for each in checkfile.read(file))
    return False
