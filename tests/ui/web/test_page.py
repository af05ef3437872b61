import html
import json
from contextlib import closing

import httpx
import psutil
import pytest

from gate.ui.web.limits import LARGEST_BODY
from tests.support.cli import Gate
from tests.ui.board import scenes
from tests.ui.web.rig import Server


@pytest.fixture
def server(gate):
    scenes.with_patch(gate)
    return Server(gate).sign_in()


def test_the_page_shows_hostile_text_as_text_and_applies_a_patch_once_and_only_where_it_fits(gate, server):
    reply = server.client.get("/review/c")
    for shown in (
        "An assertion failed",
        "<b>broken</b>",
        scenes.MARKUP,
        scenes.SUMMARY,
        "</pre><U+202E>evil",
    ):
        assert shown in html.unescape(reply.text)
    assert not [each for each in ("<script>document", "<img", "<b>", "<i>", "\x1b", "\u202e") if each in reply.text]
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
    assert (reply.headers["referrer-policy"], reply.headers["cache-control"]) == ("same-origin", "no-store")

    form = server.form("approve")
    gate.write("app.txt", "mine\n")
    assert "is stale" in server.send(form).text
    assert scenes.app_text(gate) == "mine\n"
    gate.write("app.txt", "broken\n")
    assert "has moved on" in server.send(form).text  # That form was for the patch as verified.

    form = server.form("approve")
    assert "Applied patch 1" in server.send(form).text
    assert (scenes.app_text(gate), scenes.patch_state(gate)) == (scenes.HOSTILE_FILE, "applied")
    assert "Applied patch 1" in server.send(form).text
    assert server.form("approve") is server.form("reject") is None


def test_a_note_reaches_the_prompt_whole_or_is_kept_and_an_answer_is_for_the_patch_that_was_shown(gate, server):
    approve, reject = server.form("approve"), server.form("reject")
    too_long, long = ("разбор " * 200).strip(), f"{'разбор ' * 140}END"  # The limit is in bytes.
    reply = server.send({**reject, "note": too_long})
    assert ("Shorten it" in reply.text, f">{too_long}</textarea>" in reply.text) == (True, True)
    assert "Shorten it" in gate("reject", "--why", too_long, code=2).stderr
    assert "Rejected patch 1" in server.send({**reject, "note": long}).text
    (gate.notes / "fix").write_text("fixed, the second way\n")
    gate("once", "c")
    assert long in (gate.notes / "prompt").read_text()

    for form in (approve, {**reject, "note": "Too late"}):
        reply = server.send(form)
        assert ("Not done: c has moved on" in reply.text, "the second way" in reply.text) == (True, True)
    assert (scenes.app_text(gate), scenes.patch_state(gate)) == ("broken\n", "verified")


def test_approving_a_wake_never_applies_the_patch_that_it_leads_to(gate):
    scenes.asking(gate)
    server = Server(gate).sign_in()
    form = server.form("approve")
    assert "Approved one agent run" in server.send(form).text
    assert gate.json("once", "c")["trigger"] == "approval"
    assert "and it has started" in server.send(form).text
    assert (len(gate.runs), scenes.app_text(gate)) == (1, "broken\n")


class TestAccess:
    """None of these gets as far as the patch, so they share one server."""

    @pytest.fixture(scope="class")
    @staticmethod
    def gate(tmp_path_factory):
        with closing(Gate(tmp_path_factory.mktemp("access"))) as driver:
            scenes.with_patch(driver)
            yield driver

    @pytest.fixture(scope="class")
    @staticmethod
    def running(gate):
        return Server(gate)

    @pytest.fixture
    def server(self, gate, running):
        running.page = gate("serve", "--urls", code=0).stdout.split()[2]
        yield running.sign_in()
        assert scenes.patch_state(gate) == "verified"

    def test_nothing_is_shown_or_done_without_the_token(self, server):
        form = server.form("approve")
        server.client.cookies.clear()
        wake_secret = server.wake["c"].rpartition("/")[2]
        paths = ["", "c", "none", "?token=", "?token=é", f"c?token={wake_secret}"]
        replies = [server.send(form), *(server.client.get(f"/review/{path}") for path in paths)]
        assert {(reply.status_code, "broken" in reply.text) for reply in replies} == {(401, False)}
        assert server.send({"token": server.page}).history[0].headers["location"].startswith("./c?")
        assert server.client.get("/review/none").status_code == 404

    def test_a_browsers_cookie_and_its_links_are_each_of_no_use_alone(self, server):
        form = server.form("approve")
        signed_in = server.client.get(server.page, headers={"accept": "text/html"}, follow_redirects=True)
        ticket = signed_in.url.params["ticket"]
        assert ticket not in "".join(server.client.cookies.values())
        assert "+fixed" in server.client.get("/review/c", params={"ticket": ticket}).text
        with_cookie = [server.send(form), server.client.get("/review/"), server.client.get("/review/c?ticket=")]
        server.client.cookies.clear()
        for reply in (*with_cookie, server.client.get(signed_in.url)):
            assert (reply.status_code, ticket in reply.text, "broken" in reply.text) == (401, False, False)

    def test_a_rotation_signs_every_browser_out(self, gate, server):
        fresh = json.loads(gate("serve", "--rotate", "--json").stdout)
        statuses = [server.client.get(url).status_code for url in ("/review/", server.page, fresh["page"])]
        assert (statuses, fresh["wake"]) == ([401, 401, 303], server.wake)

    def test_a_request_from_another_site_or_a_malformed_one_does_nothing(self, server):
        form = server.form("approve")
        refused = [
            server.send({**form, "proof": ""}),
            server.send(form, origin="https://other.example"),
            server.send(form, origin="http://127.0.0.1:1"),
            server.send(form, origin="null"),
            server.send(form, **{"sec-fetch-site": "same-site"}),
            server.send({**form, "action": "remove"}),
            server.send({**form, "note": "x" * LARGEST_BODY}),
            server.client.get("/review/c", params=form),
        ]
        assert [reply.status_code for reply in refused] == [403] * 5 + [400, 413, 200]

    def test_a_foreign_host_name_gets_nothing_even_with_the_token(self, server):
        def status(host):
            return server.client.get(server.page, headers={"host": host}).status_code

        port = httpx.URL(server.url).port
        assert set(map(status, [f"other.example:{port}", "localhost.other.example", "a@localhost", "[", ""])) == {400}
        assert set(map(status, [f"LOCALHOST:{port}", f"[::1]:{port}"])) == {303}


def test_behind_a_proxy_it_answers_to_its_public_name(gate):
    scenes.asking(gate)
    server = Server(gate, "--public-url", "https://ops.example/gate")
    assert server.wake["c"].startswith("https://ops.example/gate/wake/c/")
    [listening] = psutil.Process(server.process.pid).net_connections()
    server.client.base_url = f"http://127.0.0.1:{listening.laddr.port}"
    cookie = server.client.get(f"/review/?token={server.token}", headers={"host": "ops.example"}).headers["set-cookie"]
    assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    server.client.cookies.set(*cookie.partition(";")[0].split("="))
    assert "Approved one" in server.send(server.form("approve"), origin="https://ops.example").text
