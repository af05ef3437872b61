"""What `gate doctor` examines. It makes no paid call, and records no tick."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.agents import checkup
from gate.agents.checkup import GOOD, NOTE, PROBLEM
from gate.agents.choose import choose, detect
from gate.agents.record import Choice
from gate.checks import store
from gate.checks.options import Check
from gate.checks.profiles import DEFAULT, agents_path, load_profiles
from gate.commands import pitfalls
from gate.commands.rehearsal import rehearse
from gate.incidents import deliver
from gate.ledger import budget, checks, troubles
from gate.ledger.database import Database, LedgerError
from gate.ledger.records import Notice
from gate.repair.agent import agent_for, reviewer_for, unreviewed_warning
from gate.scheduler import client, service
from gate.scheduler.timekeeper import is_overdue
from gate.system import environment, notify
from gate.system.log import log_path
from gate.system.progress import Progress
from gate.wording import counted, listed, spoken
from gate.workspace.loaded import LoadedCheck

NO_AGENT = "No agent is installed and logged in, so gate watches and reports."
TEST = Notice("", "", "test", None, "gate: a test notice", "`gate doctor` sent this. Nothing needs doing.")


class Finding(NamedTuple):
    topic: str
    ok: bool | None  # None for what is only worth knowing.
    message: str  # For a problem, it includes the fix.
    check: str | None = None


class Doctor:
    def __init__(self, db: Database, progress: Progress) -> None:
        self.db, self.home, self._progress = db, db.home, progress
        # Many checks share an agent or a channel, and each is tried once.
        self._agents: dict[tuple[Choice, frozenset[tuple[str, str]]], list[checkup.Remark]] = {}
        self._sent: dict[tuple[notify.Channel, Path | None], str | None] = {}

    def machine(self) -> Iterator[Finding]:
        check_states = checks.every(self.db)
        here = set(store.names(self.home))
        yield Finding("ledger", GOOD, f"It can be read, and holds {counted(len(check_states), 'check')}.")
        timed = [each for each in check_states if each.due and each.name in here]
        late = [each.name for each in timed if is_overdue(each, time.time())]
        yield Finding("daemon", *self._daemon(needed=bool(timed), late=late))
        if reboot := self._reboot(needed=bool(timed)):
            yield Finding("reboot", *reboot)
        yield from (Finding("reboot", NOTE, each) for each in pitfalls.of_machine())
        try:
            profiles = load_profiles(self.home)
        except GateError as error:
            yield Finding("agents", PROBLEM, str(error))
            return
        if (path := agents_path(self.home)).exists():
            yield Finding("agents", GOOD, f"{path} names {', '.join(profiles)}.")
        if not here:  # Show what a first check would get.
            first = Check(probe=("true",), name="first", cwd=Path("/"))
            choice = choose(first, profiles[DEFAULT], os.environ, detect(os.environ))
            found = checkup.examine(choice, os.environ) if choice else [(NOTE, NO_AGENT)]
            yield from (Finding("agent", *each) for each in found)

    def check(self, name: str) -> Iterator[Finding]:
        try:
            loaded = client.load_with_secrets(self.home, name)
            loaded.progress = self._progress
            loaded.progress("looking at the agent")
            if drift := loaded.saved.drift():
                yield Finding("check", NOTE, drift, name)
            if not checks.is_on(self.db, name):
                yield Finding("check", NOTE, f"It is switched off, so was not tried. See `gate resume {name}`.", name)
                return
            for topic, (ok, message) in self._examine(loaded):
                yield Finding(topic, ok, loaded.redact(message), name)
        except LedgerError:
            raise
        except GateError as error:
            yield Finding("check", PROBLEM, str(error), name)

    def _by_cron(self) -> bool:
        return client.is_ticked_by_cron(self.home, time.time())

    def _daemon(self, *, needed: bool, late: Sequence[str]) -> checkup.Remark:
        pid, by_cron = client.pid(self.home), self._by_cron()
        if late and (pid or by_cron):
            fix = "Run `gate restart`." if pid else "Run `gate tick` more often, or start the daemon."
            return PROBLEM, f"Overdue: {listed(late)}. {fix}"
        if pid and client.stopped_at(self.home):
            return PROBLEM, f"Its scheduler cannot start. See {log_path(self.home)}. Run `gate restart`."
        if pid:
            return GOOD, f"It is running, as process {pid}."
        if by_cron:
            age = spoken(round(time.time() - client.last_pass(self.home)))
            return GOOD, f"None is running, but `gate tick` ran {age} ago."
        if needed:
            return PROBLEM, "It is not running. Run `gate restart`, or `gate tick` from cron."
        return GOOD, "It is not running, and no schedule needs it."

    def _reboot(self, *, needed: bool) -> checkup.Remark | None:
        if service.is_installed(self.home):
            if service.runs_this_gate(self.home):
                return GOOD, "gate starts again at login."
            return NOTE, "The service starts another installation of gate. Run `gate service install` again."
        if needed and not self._by_cron():
            return NOTE, "Watching stops at a reboot, unless you run `gate service install`."
        return None

    def _examine(self, loaded: LoadedCheck) -> Iterator[tuple[str, checkup.Remark]]:
        try:
            profile, choice = agent_for(loaded)
        except GateError as error:
            choice = None
            yield "agent", (PROBLEM, str(error))
        else:
            choice = choice if loaded.check.max_runs else None
            yield from (("agent", each) for each in self._agent(loaded, choice))
            if choice and (not profile.enabled or budget.is_stopped(self.db, profile.name)):
                yield "agent", (NOTE, f"Agent {profile.name} is switched off. See `gate agent`.")
        if choice:
            yield from (("reviewer", each) for each in self._reviewer(loaded, choice))
        yield from rehearse(self.db, loaded, repairs=choice is not None)
        loaded.progress("trying the secrets and the notices")
        yield from (("secrets", each) for each in _secrets(loaded))
        yield from (("notices", each) for each in self._notices(loaded))
        if broken := troubles.by_check(self.db, troubles.Topic.PING_BROKEN).get(loaded.name):
            yield "ping", (PROBLEM, f"{broken.detail} Correct the --ping URL.")
        by_service, by_cron = service.is_installed(self.home), self._by_cron()
        for pitfall in pitfalls.of_check(loaded, by_service=by_service, by_cron=by_cron, has_agent=choice is not None):
            yield "system", (NOTE, pitfall)

    def _agent(self, loaded: LoadedCheck, choice: Choice | None) -> list[checkup.Remark]:
        if not choice:
            if loaded.check.agent != "auto" or not loaded.check.max_runs:
                return [(GOOD, "None, as you asked.")]
            if installed := detect(os.environ, loaded.check.withhold):
                how = "`gate add`" if loaded.saved.source else "its `gate new` with --replace"
                return [(NOTE, f"It has none, but this shell has {installed}. To use that, run {how} again.")]
            return [(NOTE, NO_AGENT)]
        key = choice, frozenset(loaded.env.items())
        if key not in self._agents:
            self._agents[key] = checkup.examine(choice, loaded.env)
        return self._agents[key]

    def _reviewer(self, loaded: LoadedCheck, author: Choice) -> list[checkup.Remark]:
        """The reviewer is examined only if it differs from the agent that writes the patches."""
        try:
            reviewer = reviewer_for(loaded)
        except GateError as error:
            return [(PROBLEM, str(error))]
        if warning := unreviewed_warning(loaded):
            return [(NOTE, warning)]
        return self._agent(loaded, reviewer.choice) if reviewer and reviewer.choice != author else []

    def _notices(self, loaded: LoadedCheck) -> list[checkup.Remark]:
        if not (channels := deliver.channels(loaded.check, loaded.env)):
            # With no schedule, whatever calls `gate once` sees its exit code.
            message = f"None can reach you, as {notify.why_no_desktop(loaded.env)}. Give --notify or --notify-cmd."
            return [(PROBLEM if loaded.check.every else NOTE, message)]
        found: list[checkup.Remark] = []
        for channel in channels:
            key = channel, loaded.check.cwd if channel.kind == "command" else None
            if key not in self._sent:
                self._sent[key] = deliver.send(loaded, channel, TEST._replace(check=loaded.name))
            where = channel.in_words
            if problem := self._sent[key]:
                found.append((PROBLEM, f"A test to {where} failed ({problem}). Correct it, or give another --notify."))
            else:
                caveat = f" {notify.MAC_CAVEAT}" if channel.kind == "desktop" and sys.platform == "darwin" else ""
                found.append((GOOD, f"A test was sent to {where}. See that it came.{caveat}"))
        return found


def _secrets(loaded: LoadedCheck) -> list[checkup.Remark]:
    """The values of secrets are never stored, so after a reboot there is only the login shell to ask."""
    if not (names := [name for name in loaded.saved.secrets if name not in loaded.saved.for_notices]):
        return []
    found = loaded.saved.own(environment.recover(names, loaded.saved.env))
    if lost := [name for name in names if name not in found]:
        here = "Neither this shell nor your login shell sets" if loaded.missing else "Your login shell does not set"
        fix = "If the check needs one after a reboot, export it from your shell's profile."
        return [(NOTE, f"{here} {listed(loaded.missing or lost)}. {fix}")]
    return [(GOOD, "Your login shell sets each of them, so they outlast a reboot.")]
