"""`gate restart`, `shutdown` and `service`: starting and stopping the daemon."""

import sys

import click

from gate.checks import store
from gate.cli import example, json_option, screen
from gate.cli.ledger import home_to_change, open_ledger
from gate.commands import pitfalls
from gate.commands.secret_offers import offers
from gate.scheduler import client, lifecycle
from gate.scheduler import service as manager
from gate.system.home import find_home


@click.command(epilog=example("gate restart", when="after an upgrade"))
@json_option
def restart(*, as_json: bool) -> None:
    """Start the daemon, or hand over to a new one. Running work finishes, and no tick is lost."""
    home = open_ledger(to_change=True).home
    was_running = lifecycle.restart(home, offers(home, store.names(home)))
    screen.done(f"{'Restarted' if was_running else 'Started'} the daemon.", as_json=as_json, pid=client.pid(home))


@click.command(epilog=example("gate shutdown"))
@json_option
def shutdown(*, as_json: bool) -> None:
    """Stop the daemon and whatever it is running. Checks stay saved."""
    was_running = lifecycle.shut_down(home_to_change())
    said = "Shut the daemon down. `gate restart` starts it." if was_running else "The daemon was not running."
    screen.done(said, as_json=as_json)


@click.command(hidden=True, epilog=example("gate daemon"))
@click.option("--from-login", metavar="NAME", multiple=True, help="Take this variable from the login shell.")
def daemon(from_login: tuple[str, ...]) -> None:
    """Be the daemon, in the foreground, for a service manager."""
    lifecycle.become_daemon(home_to_change(), from_login)


@click.group(epilog=example("gate service install"))
def service() -> None:
    """Start gate at login and after a crash, with systemd or launchd."""


@service.command(epilog=example("gate service install"))
@click.option("--print", "only_print", is_flag=True, help="Print the unit, and change nothing.")
@json_option
def install(*, only_print: bool, as_json: bool) -> None:
    """Write a systemd user unit or a launchd agent, and start it.

    A daemon that is running carries on, and the service stands by to take over.
    """
    home = find_home() if only_print else home_to_change()
    unit = manager.service_for(home)
    if only_print:
        text = manager.definition(home)
        return screen.emit({"path": str(unit.path), "text": text}) if as_json else click.echo(text, nl=False)
    manager.install(home)
    said = f"Installed {unit.path}. gate now starts at login, and again after a crash."
    if isinstance(unit, manager.Systemd):
        said += " To keep it running while you are logged out, run `loginctl enable-linger`."
    else:
        said += " macOS may keep it from ~/Documents, ~/Desktop and ~/Downloads: `gate doctor` says if that matters."
    screen.done(" ".join((said, *pitfalls.of_machine())), as_json=as_json, path=str(unit.path))


@service.command(epilog=example("gate service uninstall"))
@json_option
def uninstall(*, as_json: bool) -> None:
    """Remove the service. Watching goes on until the next reboot."""
    home = open_ledger(to_change=True).home
    path, was_running = manager.service_for(home).path, client.pid(home)
    removed = manager.uninstall(home)
    if removed and was_running:
        lifecycle.start(home, offers(home, store.names(home)))
    said = f"Removed {path}. Watching stops at a reboot." if removed else "The service was not installed."
    screen.done(said, as_json=as_json, path=str(path))


@service.command(epilog=example("gate service status"))
@json_option
def status(*, as_json: bool) -> None:
    """Whether the service is installed and active. Exits 1 if not."""
    home = find_home()
    unit = manager.service_for(home)
    installed, pid = unit.is_installed(), client.pid(home)
    active = bool(installed and pid and unit.is_active())  # launchd keeps a job that has exited.
    if not installed:
        said = "The service is not installed, so watching stops at a reboot. Run `gate service install`."
    elif not active:
        said = f"{unit.path} starts at the next login, but is not active. `gate service install` starts it."
    else:
        said = f"{unit.path} is installed and active."
    screen.done(said, as_json=as_json, installed=installed, active=active, path=str(unit.path), pid=pid)
    sys.exit(not active)
