"""The review page: who may see it, what it shows, and what its buttons do. Links are relative, for a proxy's sake."""

import base64
import hashlib
import re
import time
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from urllib.parse import parse_qsl, quote

import jinja2
from markupsafe import Markup
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from gate import GateError
from gate.commands import pending
from gate.commands.pending import PendingPatch
from gate.incidents import patch_state
from gate.ledger import checks
from gate.ledger.database import Database
from gate.redact.clean import plain
from gate.system.home import Home
from gate.ui.views import glance, words
from gate.ui.views import patch as patch_view
from gate.ui.views.status import Report, State, reports
from gate.ui.views.why import Why, explain
from gate.ui.web.answers import Action, Answer, Answers
from gate.ui.web.keys import Keys, matches
from gate.ui.web.limits import LedgerQueue, read_body
from gate.ui.web.listing import Listing, listing
from gate.ui.web.site import Site
from gate.wording import DAY

OUTCOME_WAIT = 2  # Seconds for which a press waits for its outcome. After that the page shows progress.
SIGNED_IN_FOR = 30 * DAY
LISTED_PATCHES = 5  # The newest of an incident. Older patches are shown without their lines.

Form = Mapping[str, str]


class Pages:
    def __init__(self, home: Home, keys: Keys, site: Site) -> None:
        self.keys, self.site = keys, site
        self.with_ledger, self.answers = LedgerQueue(home), Answers(home)
        style, live, ticket = map(_asset, ("style.css", "live.js", "ticket.js"))
        self.policy = (
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(live)} {_hash(ticket)}; "
            "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
        )
        self.templates = jinja2.Environment(
            loader=jinja2.PackageLoader("gate.ui.web"),
            # Every value is cleaned and then escaped, so whatever a log or an agent wrote stays text.
            finalize=lambda value: value if isinstance(value, Markup) else plain(str(value)),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.globals.update(style=style, live_script=live, ticket_script=ticket, cookie=keys.cookie_name)
        self.templates.globals.update(glance=glance, words=words, patch_view=patch_view, key_of=pending.key_of)

    async def handle(self, request: Request) -> Response:
        host = request.headers.get("host", "")
        if not self.site.answers_to(host, request.scope["server"][0]):
            raise HTTPException(400, "gate does not answer to this host name. Give it with --public-url.")
        form = await self._form(request, host) if request.method == "POST" else None
        response, answer = await self.with_ledger(partial(self._respond, request, form))
        if answer:
            await run_in_threadpool(answer.ended.wait, OUTCOME_WAIT)
        return response

    async def _form(self, request: Request, host: str) -> Form:
        origin, sender = request.headers.get("origin"), request.headers.get("sec-fetch-site", "same-origin")
        if sender != "same-origin" or (origin is not None and not self.site.is_own(origin, host)):
            raise HTTPException(403, "Another site sent this request, so nothing was done.")
        return dict(parse_qsl((await read_body(request)).decode(errors="replace")))

    def _respond(self, request: Request, form: Form | None, db: Database) -> tuple[Response, Answer | None]:
        """The response, and the answer that a pressed button has started."""
        name = request.path_params.get("name", "")
        note = (form or {}).get("note", "").replace("\r\n", "\n").strip()
        if (token := (form or request.query_params).get("token")) is not None:
            return self._sign_in(request, db, name, token, note), None
        cookie, ticket = self.keys.session(db)
        given_cookie, _, ticket_in_cookie = request.cookies.get(self.keys.cookie_name, "").partition(".")
        given_ticket = ticket_in_cookie or request.query_params.get("ticket", "")
        if not (matches(given_cookie, cookie) and matches(given_ticket, ticket)):
            return self._page("sign_in.html", 401, refused=False, unsent=note if form else None), None
        if not name:
            found = sorted(reports(db, time.time()), key=glance.urgency)
            return self._page("index.html", 200, ticket, reports=found), None
        if not (name.isprintable() and checks.find(db, name)):
            return self._page("missing.html", 404, ticket), None
        if form is None:
            return self._check(db, name, ticket, self.answers.find(name, request.query_params.get("answer", ""))), None
        if not matches(form.get("proof", ""), self.keys.form(db, name)):
            refusal = self.answers.refuse(name, "the form is out of date, or is not from this page.", note)
            return self._check(db, name, ticket, refusal, 403), None
        action, key = form.get("action", ""), form.get("key", "")
        answer = self.answers.start(name, (action, key, note), note, _action(action, name, key, note))
        return _redirect(name, ticket, answer), answer

    def _sign_in(self, request: Request, db: Database, name: str, token: str, note: str) -> Response:
        """The redirect takes the token out of the address bar. People may paste the whole URL as the token."""
        if not matches(token.rpartition("token=")[2].strip(), self.keys.token(db)):
            return self._page("sign_in.html", 401, refused=True, unsent=note or None)
        cookie, ticket = self.keys.session(db)
        unsent = self.answers.refuse(name, "you were signed out. Your note is below.", note) if note else None
        response = _redirect(name, ticket, unsent)
        # Only a browser can be led to another server. A program such as curl gets both parts in its cookie.
        is_browser = "text/html" in request.headers.get("accept", "") or "sec-fetch-dest" in request.headers
        response.set_cookie(
            self.keys.cookie_name,
            cookie if is_browser else f"{cookie}.{ticket}",
            SIGNED_IN_FOR,
            path=None,  # The browser then keeps it to the page's own folder, wherever a proxy has put that.
            secure=request.scope["scheme"] == "https" or self.site.is_secure,
            httponly=True,
            samesite="lax",  # Strict would leave a link in a notice signed out.
        )
        return response

    def _check(self, db: Database, name: str, ticket: str, answer: Answer | None, status: int = 200) -> Response:
        # Asked before the ledger is read, so that an outcome is never shown beside the state from before it.
        answering = self.answers.running(name)
        ended = answer if answer and answer.ended.is_set() else None
        try:
            why = explain(db, name)
        except GateError as error:
            return self._page("missing.html", 503, ticket, problem=str(error))
        in_story = [run.patch for run in why.story.runs if run.patch] if why.story else []
        offered = _offered(why.now, in_story)
        return self._page(
            "check.html",
            status,
            ticket,
            report=why.now,
            why=why,
            offered=offered,
            listings={each.record.id: _listing(db, each) for each in {*in_story[-LISTED_PATCHES:], *offered}},
            wake=pending.wake(db, name),
            notes=_notes(why),
            answering=answering,
            done=ended.news(db) if ended else "",
            problem=ended.problem if ended else "",
            note=ended.note if ended and ended.problem else "",
            proof=self.keys.form(db, name),
        )

    def _doing(self, report: Report) -> str:
        if answer := self.answers.running(report.name):
            return glance.doing(answer.progress.step, answer.progress.started)
        return glance.doing(*report.step) if report.step else ""

    def _page(self, template: str, status: int, ticket: str = "", **values: object) -> Response:
        """Only a page for someone who is signed in is given the `ticket`."""
        page = self.templates.get_template(template)
        return HTMLResponse(page.render(values, ticket=ticket, now=time.time(), doing=self._doing), status)


def _redirect(name: str, ticket: str, answer: Answer | None) -> Response:
    outcome = f"&answer={answer.id}" if answer else ""
    return RedirectResponse(f"./{quote(name)}?ticket={ticket}{outcome}", 303)


def _action(action: str, name: str, key: str, note: str) -> Action:
    actions: dict[str, Action] = {
        "approve": lambda db, progress: pending.approve(db, name, key, progress),
        "reject": lambda db, _: pending.reject(db, name, key, note),
        "undo": lambda db, _: pending.undo(db, name, key),
    }
    if action not in actions:
        raise HTTPException(400, "The action must be approve, reject or undo.")
    return actions[action]


def _offered(report: Report, in_story: list[PendingPatch]) -> list[PendingPatch]:
    """The patches that a person can still act on, or must be warned of."""
    latest = [each for each in in_story[-1:] if each.can_reject or each.can_undo]
    warned = report.patch
    return [*latest, warned] if warned and warned.record.id not in [each.record.id for each in latest] else latest


def _listing(db: Database, patch: PendingPatch) -> Listing:
    try:
        return listing(patch_state.content(db, patch.record).diff)
    except GateError:  # It is damaged, which its warning says. It can still be rejected.
        return Listing([], 0)


def _notes(why: Why) -> list[str]:
    """The notes of `gate status`, less what the page shows in full or has a button for."""
    report = why.now._replace(patch=None, said="")
    has_buttons = report.state is State.REVIEW or (report.state is State.NEEDS_PERSON and glance.asks(report))
    shown = " ".join(text for _, text in why.tick_lines(why.probed)) if why.probed else ""
    notes = glance.notes(report, "" if has_buttons else None)
    notes = [re.sub(r"See `gate why [^`]*`\.", "", each).strip() for each in notes]
    return [each for each in notes if each not in shown]


def _asset(name: str) -> Markup:
    return Markup((files("gate.ui.web") / "templates" / name).read_text("utf-8"))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
