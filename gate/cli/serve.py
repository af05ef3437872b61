"""`gate serve`."""

from importlib.util import find_spec

import click

from gate import GateError
from gate.cli import example, json_option, screen
from gate.cli.ledger import all_names, name_argument, open_ledger, resolve
from gate.ledger.database import Database
from gate.system import address
from gate.ui.web import site
from gate.ui.web.keys import Keys

HOST, PORT = "127.0.0.1", 4283
EXTRA = ("jinja2", "starlette", "uvicorn")


@click.command(epilog=example("gate serve", "gate serve --urls tests"))
@name_argument
@click.option("--host", default=HOST, show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, metavar="N", help="0 takes any free port."
)
@click.option(
    "--public-url",
    metavar="URL",
    envvar=address.VARIABLE,
    show_envvar=True,
    help="How others reach it, if through a proxy or tunnel.",
)
@click.option("--urls", is_flag=True, help="Print the URLs, or NAME's alone, and start nothing.")
@click.option(
    "--rotate", is_flag=True, help="Replace NAME's wake URL, or with no name the page's token. Starts nothing."
)
@json_option
def serve(
    name: str | None, host: str, port: int, public_url: str | None, *, urls: bool, rotate: bool, as_json: bool
) -> None:
    """Serve a wake URL for each check, and a page to review patches from.

    It runs until Ctrl-C. The URLs that it prints are secrets, and stay the same until you rotate them.
    """
    if name and not (urls or rotate):
        raise GateError(f"one server takes every check. For this one's URL, run `gate serve --urls {name}`.")
    db = open_ledger(to_change=True)
    public, keys = site.public(public_url) if public_url else None, Keys(db)
    name = resolve(db, name) if name else None
    if urls or rotate:
        if rotate:
            keys.rotate(db, name)
        base = public or address.last(db.home) or site.local(host, port)
        return _show(db, keys, base, name, as_json=as_json)
    if not all(map(find_spec, EXTRA)):
        raise GateError(
            "`gate serve` needs the web extra. From gate's source folder, install it again as '.[web]', "
            "as in `pipx install --force '.[web]'`."
        )
    from gate.ui.web import server

    with site.listen(host, port) as listener:
        here = site.Site(host, listener.getsockname()[1], public)
        app = server.build(db.home, keys, here)
        with address.announced(db.home, here.base):
            _show(db, keys, here.base, None, as_json=as_json)
            if here.is_exposed:
                screen.say("\nOther machines can reach this port, and it has no TLS of its own.", err=True)
            db.close()  # Requests open their own.
            server.run(app, listener)


def _show(db: Database, keys: Keys, base: str, name: str | None, *, as_json: bool) -> None:
    """With a `name`, the page's token stays out of it."""
    wakes = {each: site.wake_url(base, each, keys.wake(db, each)) for each in ([name] if name else all_names(db))}
    page = None if name else f"{address.page(base)}?token={keys.token(db)}"
    if as_json:
        return screen.emit({"url": base, "page": page, "wake": wakes})
    if name:
        return screen.verbatim(wakes[name])
    screen.heading("Review page")
    screen.verbatim(f"  {page}\n\n")
    screen.heading("Wake URLs, to POST to")
    screen.verbatim("\n".join(wakes.values()) or "None yet. `gate serve --urls` lists those of new checks.", "  ")
