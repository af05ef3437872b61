"""Has systemd or launchd start the daemon at login, and again after a crash."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gate import GateError
from gate.checks import store
from gate.scheduler import client, lifecycle
from gate.system import environment
from gate.system.digest import digest_of
from gate.system.home import Home, write_private
from gate.system.log import log_path
from gate.system.waiting import wait_for

# What the daemon itself needs. Each check brings its own environment.
CARRIED = r"PATH|SHELL|ZDOTDIR|TZ|XDG_CONFIG_HOME|XDG_STATE_HOME|GATE_\w+"
REACHES_LEDGER = r"GATE_DB|GATE_KEY|PG\w+"
INSTEAD = "Where there is none, run `gate tick` every minute from cron."

UNIT = """\
[Unit]
Description=gate, which runs checks on their schedules
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}
# `gate shutdown` exits 0, and must stay shut down.
Restart=on-failure
RestartSec=2
# gate ends its own probes and agents. A server that a remedy started must outlive it.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(NamedTuple):
    name: str

    @property
    def path(self) -> Path:
        return Path.home() / ".config/systemd/user" / f"{self.name}.service"

    def is_installed(self) -> bool:
        """Enabling the unit leaves a link, in whichever of these folders systemd uses."""
        folders = (self.path.parent, Path(os.environ.get("XDG_CONFIG_HOME") or "/", "systemd/user"))
        return any((each / "default.target.wants" / self.path.name).exists() for each in folders)

    def is_active(self) -> bool:
        return not _failure_of("systemctl", "--user", "is-active", self.path.name)

    def text(self, argv: Sequence[str], env: Mapping[str, str], _log: Path) -> str:
        if re.search(r"""["'\\]""", argv[0]):
            raise GateError(f"systemd cannot run {argv[0]}. Install gate under a path with no quote in it.")
        return UNIT.format(
            command=" ".join(map(_quoted, [f":{argv[0]}", *argv[1:]])),  # After `:`, a $ is only a $.
            variables="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        )

    def load(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", str(self.path))

    def unload(self) -> None:
        if self.is_installed() or self.is_active():
            _run("systemctl", "--user", "disable", "--now", self.path.name)


class Launchd(NamedTuple):
    name: str

    @property
    def path(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"

    @property
    def target(self) -> str:
        return f"gui/{os.getuid()}/{self.name}"

    def is_installed(self) -> bool:
        return self.path.exists()

    def is_active(self) -> bool:
        return not _failure_of("launchctl", "print", self.target)

    def text(self, argv: Sequence[str], env: Mapping[str, str], log: Path) -> str:
        import plistlib

        job = {
            "Label": self.name,
            "ProgramArguments": list(argv),
            "EnvironmentVariables": dict(env),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # Any other is throttled, with all that it starts, so tests would time out.
            "StandardErrorPath": str(log),
        }
        return plistlib.dumps(job).decode()

    def load(self) -> None:
        _run("launchctl", "enable", self.target)
        if self.is_active():  # Loading it afresh would end the daemon, and lose the secrets that it holds.
            _run("launchctl", "kickstart", self.target)
        else:
            _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.path))

    def unload(self) -> None:
        if self.is_active():
            _run("launchctl", "bootout", self.target)
            wait_for(lambda: not self.is_active(), client.PATIENCE, pause=0.5)  # It may return before the job ends.


def service_for(home: Home) -> Systemd | Launchd:
    """Each home and each ledger has its own daemon, and so its own service."""
    ledger = os.environ.get("GATE_DB", "")
    is_usual = not (ledger or os.environ.get("GATE_HOME"))
    name = "gate" if is_usual else f"gate-{digest_of(os.fsencode(f'{home.state} {ledger}'))[:8]}"
    return Launchd(f"trigger-{name}") if sys.platform == "darwin" else Systemd(name)


def is_installed(home: Home) -> bool:
    return service_for(home).is_installed()


def runs_this_gate(home: Home) -> bool:
    """An environment that has been moved or rebuilt elsewhere leaves a service that cannot start."""
    return sys.executable in _written(service_for(home).path).replace("%%", "%")


def definition(home: Home) -> str:
    """The text of the service's file. It holds no secret: the daemon asks the login shell for those that it needs."""
    ordinary, secret = environment.split(os.environ)
    is_shared = bool(secret.get("GATE_DB"))
    carried = f"{CARRIED}|{REACHES_LEDGER}" if is_shared else CARRIED
    env = {name: value for name, value in sorted(ordinary.items()) if re.fullmatch(carried, name)}
    if env.get("GATE_HOME"):
        env["GATE_HOME"] = str(home.state)
    needed = sorted(name for name in secret if is_shared and re.fullmatch(REACHES_LEDGER, name))
    found = environment.recover(needed, ordinary) if needed else {}
    if lacking := [name for name in needed if found.get(name) != secret[name]]:
        raise GateError(
            f"gate writes no secret to a file, and your login shell does not set {' and '.join(lacking)} as this "
            "one does. Export each from your shell's profile, then try again."
        )
    argv = [sys.executable, "-P", "-m", "gate", "daemon", *(f"--from-login={name}" for name in needed)]
    if odd := next((each for each in (*argv, *env.values()) if not each.isprintable()), None):
        raise GateError(f"a service cannot hold the control character in {odd!a}. Remove it.")
    return service_for(home).text(argv, env, log_path(home))


def install(home: Home) -> None:
    service, text = service_for(home), definition(home)
    service.path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(service, Launchd) and service.is_active() and _written(service.path) != text:
        # launchd reads a job's file only when it loads it. The secrets wait in a daemon of our own meanwhile.
        held = client.borrow_secrets(home, store.names(home))
        service.unload()
        lifecycle.start(home, held)
    write_private(service.path, text)
    try:
        service.load()
    except GateError as error:
        raise GateError(f"wrote {service.path}, but {error} It needs your login's service manager. {INSTEAD}") from None


def uninstall(home: Home) -> bool:
    """False if there was nothing to remove."""
    service = service_for(home)
    if not service.path.exists():
        return False
    service.unload()
    service.path.unlink(missing_ok=True)
    return True


def _written(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _quoted(word: str) -> str:
    return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))


def _run(*argv: str) -> None:
    if failure := _failure_of(*argv):
        raise GateError(f"`{' '.join(argv[:3])}` failed: {failure.rstrip('.')}.")


def _failure_of(*argv: str) -> str | None:
    """Runs the command, and says why it failed if it did."""
    from gate.system import process

    ran = process.run(argv, cwd=Path("/"), env=os.environ, timeout=120)
    return (ran.output.strip() or f"exit {ran.code}") if ran.code or ran.timed_out else None
