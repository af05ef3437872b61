"""The answer to an interactive agent that wants to stop: an ordinary tick, whose failure goes back to that agent.

For a tree that has passed, this loads nothing that a tick needs, so that the answer is quick.
"""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.commands.here import checks_here
from gate.ledger import incidents
from gate.ledger.database import Database
from gate.ledger.records import CheckState
from gate.probe.subject import Subject, subject_of
from gate.scheduler.client import load_with_secrets
from gate.system.home import write_private
from gate.wording import size_of
from gate.workspace import changes, machine, tracker
from gate.workspace.loaded import LoadedCheck
from gate.workspace.passes import Passes
from gate.workspace.revision import Tree

MOST_BYTES = 8000  # Of the whole answer. Claude Code and Codex cut or set aside a longer text.


class Answer(NamedTuple):
    for_agent: list[str]  # If there is anything here, the agent must go on.
    for_person: list[str]


class PastStops(NamedTuple):
    """What the hook keeps of a check from one call to the next."""

    tree: str = ""  # The id of the tree on which the agent was last let go.
    budget: str = ""  # The incident, and the round of its budget, for which the agent was last sent back.
    times_sent_back: int = 0
    before_weakening: str = ""  # The id of the tree whose tests were last said to be weakened, until they are back.


def answer(db: Database, folder: Path) -> Answer:
    found = Answer([], [])
    list_changes = cache(changes.uncommitted)  # The checks share one `git status`.
    for state in checks_here(db, folder):
        try:
            if _checks_the_code(db, state):
                loaded = load_with_secrets(db.home, state.name)  # An agent keeps secrets from its hooks.
                if _answer_for(db, loaded, tracker.current(loaded, list_changes), found):
                    list_changes.cache_clear()
        except (GateError, OSError) as error:
            found.for_person.append(f"{state.name} was not checked: {error}")
    return found


def _checks_the_code(db: Database, state: CheckState) -> bool:
    if state.off or not (saved := store.find(db.home, state.name)):
        return False
    return not saved.check().ref and subject_of(saved.check(), state.history.subject) is Subject.CODE


def _answer_for(db: Database, loaded: LoadedCheck, tree: Tree | None, found: Answer) -> bool:
    """Adds one check's part to the answer. True if that took a tick, in which time files may have changed."""
    file, passes = tracker.folder_of(loaded) / "stop-hook.json", Passes(loaded)
    past = stored = _read_past(file)
    earlier = [each.tree for each in passes.newest_first() if tree and each.tree.id != tree.id]
    has_passed = tree and passes.holds(tree, machine.fingerprint(loaded, tree))
    needs_tick = not has_passed or bool(incidents.current(db, loaded.name))
    if needs_tick:
        past = _tick(db, loaded, past, found)
    if tree and earlier and tree.id != past.tree:
        # The agent's own commits may have passed since it last stopped, and would hide what it did before them.
        at_last_stop = (each for each in earlier if (each.id, each.branch) == (past.tree, tree.branch))
        before = next(at_last_stop, earlier[0])
        sound = next((each for each in (tree, *earlier) if each.id == past.before_weakening), None)
        if sound and not _weakened_tests(loaded, sound, tree):  # The agent has taken that change back.
            past = past._replace(before_weakening="")
        elif said := _weakened_tests(loaded, before, tree):
            found.for_person.extend(said)
            past = past._replace(before_weakening=before.id)
    if tree and not found.for_agent:
        past = past._replace(tree=tree.id)
    if past != stored:
        write_private(file, json.dumps(past))
    return needs_tick


def _tick(db: Database, loaded: LoadedCheck, past: PastStops, found: Answer) -> PastStops:
    from gate.commands.hooks.sending_back import find_defect, message_for_agent

    if not (defect := find_defect(db, loaded, tell_person=found.for_person.append)):
        return past
    name, most = loaded.name, loaded.check.max_runs
    budget = f"{defect.id}:{defect.round}"
    times = past.times_sent_back if past.budget == budget else 0
    if times >= most:
        spent = f"It has gone back to the agent {times} times, which is its --max-runs."
        found.for_person.append(f"{name} still fails. {spent} See `gate why {name}`.")
        return past
    room = MOST_BYTES - size_of("".join(found.for_agent))
    found.for_agent.append(message_for_agent(loaded, defect, f"{times + 1} of {most}", room))
    return past._replace(budget=budget, times_sent_back=times + 1)


def _weakened_tests(loaded: LoadedCheck, before: Tree, now: Tree) -> list[str]:
    from gate.repair.guard import Guard
    from gate.system.git import GitFailed

    with suppress(GitFailed):  # git has pruned the commit that passed.
        changed = Passes(loaded).diff(before, now)
        if said := Guard(loaded.check, loaded.checkout.root, changed, "").weakened_tests():
            return [loaded.redact(f"The tests may have been weakened since {loaded.name} passed. {said}")]
    return []


def _read_past(file: Path) -> PastStops:
    with suppress(OSError, ValueError, TypeError):
        return PastStops(*json.loads(file.read_text()))
    return PastStops()
