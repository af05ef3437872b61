"""A saved check made ready to run: its options, its environment, its checkout, and a redactor for its secrets."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gate.checks import store
from gate.checks.values import Raw
from gate.probe.run import ProbeResult, probe
from gate.redact import Redactor
from gate.system import environment
from gate.system.git import top_of
from gate.system.home import INSIDE, Home
from gate.system.locks import lock_of
from gate.system.progress import Progress
from gate.system.waiting import CancelToken
from gate.workspace.checkout import Checkout
from gate.workspace.yielding import probe_yields

if TYPE_CHECKING:
    from gate.workspace.folder_index import FolderIndex


class LoadedCheck:
    def __init__(
        self, home: Home, saved: store.Saved, offered: Mapping[str, str], given: Mapping[str, Raw] | None = None
    ) -> None:
        """`offered` is where to find the values of its secret variables. `given` overrides its options."""
        self.home, self.saved = home, saved
        self.secrets = _secrets_of(saved, offered)
        self.missing = tuple(name for name in saved.secrets if name not in self.secrets)
        self.check = saved.check(self.secrets, given)
        self.overridden = bool(given) and self.check != saved.check(self.secrets)
        self.name = self.check.name
        self.checkout = Checkout(self.check.cwd)
        # The owner's checkout: patches go there, and unconfined commands run there. With --ref, the probe does not.
        self.owners = self.checkout
        if self.check.ref:
            self.use_checkout_of(self.name)
        self.precheck = False  # Whether a wake goes to the host that called `gate precheck`, and to no agent of gate's.
        self.is_scheduled = False  # Whether gate keeps the time for this tick, as it does not for `gate once`.
        self.yields = False  # Whether its work leaves the processor to the owner. yielding.py decides.
        self.env = {**environment.refreshed(saved.env), **self.secrets, INSIDE: str(home.state)}
        self.progress = Progress()
        self._folders_after_run: FolderIndex | None = None

    @property
    def lock(self) -> Path:
        return lock_of(self.home, self.name)

    @property
    def probe_lock(self) -> Path:
        """Held for one run of the probe. Another check's repair may run it too, without this check's own lock."""
        return self.home.file("locks", f"{self.name}.probe")

    def use_checkout_of(self, name: str) -> None:
        """Probes gate's own checkout for the check with --ref and this name. All of a branch is finished work."""
        from gate.workspace.guarded import Guarded

        check, folder = self.check, self.owners.folder
        self.checkout = Guarded(self.home, name, folder)
        read, write, pass_file = (
            tuple(each if each.parts[:1] == ("~",) else folder / each for each in paths)
            for paths in (check.read, check.write, check.pass_file)
        )
        self.check = replace(
            check, cwd=self.checkout.folder, uncommitted="repair", read=read, write=write, pass_file=pass_file
        )

    def probe(self, cancel: CancelToken, redact_pass: Callable[[str], str] | None = None) -> ProbeResult:
        """One run: in the checkout itself, or with --ref in a copy, as the code is other people's.

        In the checkout, `redact_pass` takes the place of `redact_run` for the output of a pass.
        """
        self._folders_after_run = None
        if self.check.ref:
            from gate.workspace.trials import probe_confined

            return probe_confined(self, cancel)
        return probe(
            self.check,
            cwd=self.checkout.folder,
            env=self.env,
            redact=self.redact_run,
            redact_pass=redact_pass,
            cancel=cancel,
            alone=self.probe_lock,
            yields=probe_yields(self.check, in_yielding_work=self.yields),
        )

    def folders_after_run(self) -> "FolderIndex":
        """For use once the probe has ended. However many ask, the project is searched only once for each run."""
        self._folders_after_run = self._folders_after_run or self._search_folders()
        return self._folders_after_run

    def redact_run(self, text: str) -> str:
        """For what the probe has just printed. A secret may have been saved while it ran."""
        self._learn_secrets(self.folders_after_run())
        self.redact = self._redactor  # It now knows all that it would search for.
        return self.redact(text)

    def redact_again(self, text: str) -> str:
        """For a text that is stored already, and so can leak nothing new. Only the nearest secret files are read."""
        self._learn_secrets(None)
        return self._redactor.again(text)

    def another(self, saved: store.Saved) -> "LoadedCheck":
        """Loads another check, and offers it this one's secrets: the daemon's own environment has none."""
        return LoadedCheck(self.home, saved, {**os.environ, **self.secrets})

    def secrets_in_files(self) -> list[tuple[Path, str, str]]:
        """The file, name and value of each secret, as they are now. The redactor knows them from here on."""
        return self._learn_secrets(self._search_folders())

    def _search_folders(self) -> "FolderIndex":
        from gate.workspace import folder_index

        return folder_index.of_project(self.checkout.folder, self.home)

    def _learn_secrets(self, project: "FolderIndex | None") -> list[tuple[Path, str, str]]:
        from gate.workspace.secret_values import sources_of_secrets

        found = list(sources_of_secrets(self.checkout.folder, project))
        self._redactor.learn(value for _, _, value in found)
        return found

    @cached_property
    def redact(self) -> Redactor:
        self.secrets_in_files()
        return self._redactor

    @cached_property
    def _redactor(self) -> Redactor:
        urls = filter(None, (*self.check.notify, self.check.ping))
        return Redactor(*urls, *self.secrets.values())


def _secrets_of(saved: store.Saved, offered: Mapping[str, str]) -> dict[str, str]:
    """The values of a check's secret variables: from those offered, or else from the owner's login shell."""
    secrets = saved.own(offered)
    # Version 0.1.0 saved nothing by which to recognise a value, so only the folder shows whose shell this is.
    if (unmarked := secrets.keys() - saved.marks.keys()) and _is_in_another_project(saved.check().cwd):
        secrets = {
            name: value for name, value in secrets.items() if name not in unmarked or value != os.environ.get(name)
        }
    if lost := set(saved.secrets) - secrets.keys():
        secrets |= saved.own(environment.recover(lost, saved.env))
    return secrets


def _is_in_another_project(folder: Path) -> bool:
    """Whether gate was started in a project that lacks the folder. Not the home, where cron starts: it may have git."""
    try:
        top = top_of(Path.cwd())
    except FileNotFoundError:
        return False
    return top is not None and top != Path.home().resolve() and not folder.resolve().is_relative_to(top)
