"""A real `gate serve`, and a network with nothing on it but loopback."""

import functools
import json
import os
import re
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from tests.support.cli import PATIENCE

OFFLINE = "GATE_TEST_OFFLINE"


class Server:
    def __init__(self, gate, *options, port=0, env=None):
        self.process = gate.start("serve", "--json", "--port", port, *options, env=env)
        line = self.process.stdout.readline()
        assert line.startswith("{"), line + self.process.stdout.read()
        printed = json.loads(line)
        self.url, self.page, self.wake = printed["url"], printed["page"], printed["wake"]
        self.token = self.page.partition("token=")[2]
        # It speaks only plain HTTP, so the default certificates, which are slow to load, are left out.
        self.client = httpx.Client(
            base_url=self.url, trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), timeout=PATIENCE
        )

    def sign_in(self):
        assert self.client.get(self.page, follow_redirects=True).status_code == 200
        return self

    def form(self, action, name="c"):
        """The fields of the page's form for that action, as a browser would send them."""
        forms = re.findall(r"<form.*?</form>", self.client.get(f"/review/{name}").text, re.DOTALL)
        fields = (dict(re.findall(r'name="(\w+)" value="([^"]*)"', form)) for form in forms)
        return next((each for each in fields if each["action"] == action), None)

    def send(self, form, name="c", **headers):
        """The page that it leads to, once the answer has been carried out."""
        reply = self.client.post(f"/review/{name}", data=form, headers=headers, follow_redirects=True)
        while reply.history and "refresh" in re.findall(r'http-equiv="(\w+)"', reply.text):
            time.sleep(0.1)
            reply, reply.history = self.client.get(reply.url), reply.history
        return reply

    def stop(self):
        """Everything that it has printed since its URLs."""
        self.client.close()
        self.process.terminate()
        printed = self.process.stdout.read()
        assert self.process.wait() == 0, printed
        return printed


@contextmanager
def running(*argv, **settings):
    with subprocess.Popen(argv, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def offline(test):
    """Runs the test again in a network namespace of its own, where a browser or a sender can reach only gate."""

    @functools.wraps(test)
    def isolated(**fixtures):
        if os.environ.get(OFFLINE):
            return test(**fixtures)
        node = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        scratch = fixtures["gate"].root
        enter = [
            "unshare",
            "-rn" if os.geteuid() else "-n",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
        ]
        again = [sys.executable, "-m", "pytest", "-qm", "peer", f"--basetemp={scratch}/offline", node]
        env = {OFFLINE: "1", "PATH": os.environ["PATH"], "HOME": str(scratch / "user"), "LANG": "C.UTF-8"}
        # As by Ctrl-C, so that a test that hangs closes its browser and says where it was.
        limit = ["timeout", "--foreground", "--signal=INT", "--kill-after=60", str(2 * PATIENCE)]
        done = subprocess.run([*limit, *enter, *again], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return isolated
