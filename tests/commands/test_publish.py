"""`apply --branch` and `apply --pr`, with a bare remote. GitHub itself is never reached."""

import json
import os
import shutil
import socketserver
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.programs import install
from tests.support.scenes import BROKEN, FIX, FIXED, SUITE, TEST, made_up_secret

URL = "http://github.localhost/acme/shop"


def waiting_patch(gate, agent=FIX):
    gate.write("calc.py", FIXED)
    gate.write("test_calc.py", TEST)
    gate.commit()
    gate.once(SUITE, agent=agent)
    gate.write("calc.py", BROKEN)
    gate.git("commit", "-qam", "Tidy the sums")
    gate.git("init", "-q", "--bare", "../remote.git")
    gate.git("remote", "add", "origin", f"{URL}.git")
    gate.git("config", f"url.{gate.root}/remote.git.pushInsteadOf", f"{URL}.git")
    gate.git("push", "-q", "origin", "main")
    assert gate.once(SUITE, "--now", agent=agent)["heartbeat"]["patch"]["state"] == "verified"


def test_the_commit_tells_the_story_as_plain_text_and_without_gh_is_pushed_all_the_same(gate):
    secret = gate.env["API_TOKEN"] = made_up_secret()
    waiting_patch(gate, f"{FIX}; echo 'The sign was wrong. Fixes #7 [skip ci] {secret}'")
    for program in ("git", "sh"):
        (gate.notes / program).symlink_to(shutil.which(program))
    said = gate("apply", "--pr", env={"PATH": str(gate.notes)}, code=0).stdout
    assert "Pushed it to origin. gh is not installed" in said
    message = gate.git("-C", "../remote.git", "log", "-1", "--format=%B", "gate/c-1")
    assert message.splitlines()[0] == "Fix test_add in calc.py"
    for part in (
        "test_add",
        "-1 != 3",
        gate.git("rev-parse", "HEAD")[:12],
        "Tidy the sums",
        "sign was wrong",
        "fresh copy",
    ):
        assert part in message
    assert not any(part in message for part in (secret, "Fixes #7", "[skip ci]", str(gate.root)))
    assert (gate.git("status", "--short"), gate.git("branch", "--show-current")) == ("", "main\n")


def test_a_failure_half_way_is_taken_up_again_and_one_pull_request_is_opened_and_followed_to_its_merge(gate):
    waiting_patch(gate)
    calls = gate.tally("calls")
    install(gate, "gh", "exit 4")
    hook = gate.write(".git/hooks/pre-push", "#!/bin/sh\necho Not today; exit 1")
    hook.chmod(0o755)
    assert "tries again" in gate("apply", "--pr", code=2).stderr
    hook.unlink()
    assert "it exited with 4" in gate("apply", "--pr", code=2).stderr
    install(gate, "gh", f"{calls.add}; [ $(wc -l < {calls}) = 2 ] && echo {URL}/pull/5 || {{ echo Log in; exit 4; }}")
    assert "Log in" in gate("apply", "--pr", code=2).stderr
    assert all(f"{URL}/pull/5" in gate("apply", "--pr", code=0).stdout for _ in range(2))
    assert (len(calls), gate.git("rev-list", "--count", "main..gate/c-1")) == (2, "1\n")
    assert f"waits to be merged. It is in the pull request {URL}/pull/5" in gate.status()["note"]
    gate.git("merge", "-q", "gate/c-1")
    gate("once", "c", code=0)
    assert "Patch 1 to calc.py was merged." in gate("stats", "--since", "1h").stdout


def test_of_unpushed_commits_only_the_one_that_caused_the_failure_is_pushed(gate):
    waiting_patch(gate)
    install(gate, "gh", f"echo {URL}/pull/5")
    gate.git("push", "-qf", "origin", "HEAD^:refs/heads/main")
    gate.git("commit", "--allow-empty", "-qm", "Not for others")
    assert gate.git("rev-parse", "HEAD")[:7] in gate("apply", "--pr", "--branch", "both", code=2).stderr
    assert not gate.git("-C", "../remote.git", "branch", "--list", "both")
    gate.git("reset", "-q", "HEAD^")
    assert f"{URL}/pull/5" in gate("apply", "--pr", code=0).stdout


def test_a_branch_is_signed_as_the_owner_signs_or_is_not_made(gate):
    waiting_patch(gate)
    for key, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": gate.notes / "key"}.items():
        gate.git("config", key, value)
    gate("apply", "--branch", "fix", code=2)
    assert not gate.git("branch", "--list", "fix")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", gate.notes / "key"], check=True)
    gate("apply", "--branch", "fix", code=0)
    assert "BEGIN SSH SIGNATURE" in gate.git("cat-file", "commit", "fix")


def test_a_patch_that_needs_an_uncommitted_file_gets_no_branch(gate):
    gate.write("calc.py", BROKEN)
    gate.write("test_calc.py", TEST)
    gate.commit()
    gate.write("sums.py", FIXED)
    assert gate.once(SUITE, "--now", agent="echo 'from sums import add' > calc.py")["heartbeat"]["patch"]
    assert "without your uncommitted files" in gate("apply", "--branch", "fix", code=2).stderr
    assert not gate.git("branch", "--list", "fix")


@pytest.mark.peer
def test_the_real_gh_opens_one_pull_request_at_a_mock(gate):
    opened = []

    class GitHub(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            repository = {"id": "R", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}}
            data = {"repository": repository | {"viewerPermission": "WRITE", "pullRequests": {"nodes": []}}}
            if "createPullRequest" in asked["query"]:
                opened.append(asked["variables"]["input"])
                data = {"createPullRequest": {"pullRequest": {"id": "P", "url": f"{URL}/pull/{len(opened)}"}}}
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"data": data}).encode())

    waiting_patch(gate)
    gate.program = ["unshare", "-rn" if os.geteuid() else "-n", *gate.program]
    with tempfile.TemporaryDirectory() as short, socketserver.UnixStreamServer(f"{short}/api", GitHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        gate.write("../gh/config.yml", f"version: '1'\nhttp_unix_socket: {short}/api\n")
        env = {"GH_CONFIG_DIR": str(gate.root / "gh"), "GH_HOST": "github.localhost", "GH_TOKEN": made_up_secret()}
        env["PATH"] = f"{os.path.dirname(shutil.which('gh'))}:{gate.env['PATH']}"
        said = [gate("apply", "--pr", env=env, code=0).stdout for _ in range(2)]
        server.shutdown()
    (request,) = opened
    assert all(f"{URL}/pull/1" in each for each in said)
    assert (request["baseRefName"], request["headRefName"]) == ("main", "gate/c-1")
    message = gate.git("-C", "../remote.git", "log", "-1", "--format=%B", "gate/c-1")
    assert message.startswith(f"{request['title']}\n\n{request['body']}")
