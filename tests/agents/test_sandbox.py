"""Each means of confinement that this machine offers, tried on real files."""

import os
import subprocess
import sys

import pytest

from gate.system import sandbox

MEANS = [sandbox.SEATBELT] if sys.platform == "darwin" else [sandbox.NAMESPACE, sandbox.LANDLOCK]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Linux only")


@pytest.fixture
def top(tmp_path):
    for name in ("home/.ssh/id", "home/.netrc", "home/app/.env", "home/app/a.py", "home/state/ledger"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"text of {name}\n")
    for name in ("home/state/copy", "home/app/build", "home/other/a", "home/other/b"):
        (tmp_path / name).mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture(params=MEANS)
def means(request):
    if subprocess.run([*sandbox.prefix(request.param, []), "true"], capture_output=True).returncode:
        assert not os.environ.get("CI"), f"{request.param} does not work here"
        pytest.skip(f"this machine does not offer {request.param}")
    return request.param


@pytest.fixture
def prefix(means, top):
    hidden = [top / name for name in (".ssh", ".netrc", "app/.env", "state", "not/there")]
    spared = [top / "state/copy", top / "app/build"]
    return sandbox.prefix(means, sandbox.rules(hidden=hidden, frozen=[top / "app"], spared=spared))


@pytest.fixture
def sh(prefix, top):
    return lambda line, cwd=top: subprocess.run([*prefix, "sh", "-c", line], cwd=cwd, capture_output=True, text=True)


def contents(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_hidden_paths_cannot_be_read_by_any_name(sh, top):
    (top / "other/link").symlink_to(top / ".ssh/id")
    seen = sh("ln .netrc other/hard; cat .ssh/id .netrc app/.env state/ledger other/link other/hard app/a.py")
    assert seen.stdout == "text of home/app/a.py\n"


@pytest.mark.parametrize("path", [".ssh/id", ".netrc", "app/.env", "app/a.py", "state/ledger"])
def test_hidden_and_frozen_files_cannot_be_changed(sh, top, path):
    before = contents(top)
    sh(f"echo x >> {path}; true > {path}; mv {path} other/a; rm -f {path}; touch app/new .ssh/new")
    assert {path: text for path, text in contents(top).items() if "other" not in path.parts} == before


def test_a_frozen_working_folder_is_frozen(sh, top):
    assert sh("echo x > a.py", cwd=top / "app").returncode
    assert (top / "app/a.py").read_text() == "text of home/app/a.py\n"


@pytest.mark.parametrize("folder", ["state/copy", "app/build", "other"])
def test_spared_and_unrelated_folders_work_as_usual(sh, top, folder):
    move = f"{sys.executable} -c \"import os; os.rename('x/f', 'y/f')\""
    assert sh(f"mkdir x y && echo made > x/f && {move} && cat y/f", cwd=top / folder).stdout == "made\n"
    assert (top / folder / "y/f").exists()


def test_new_files_can_be_made_beside_hidden_ones(sh, means):
    if means == sandbox.LANDLOCK:
        pytest.skip("Landlock can only allow what exists")
    assert sh("mkdir .cache && echo made > new && mv new .cache && cat .cache/new").stdout == "made\n"


def test_loopback_works(sh):
    code = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    assert sh(f'{sys.executable} -c "{code}"').returncode == 0


@linux_only
def test_outside_processes_are_closed(sh, top):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, "MARK": "planted"}) as outside:
        seen = sh(f"cat /proc/{outside.pid}/environ /proc/{outside.pid}/root{top}/.netrc")
    assert (seen.stdout, seen.stderr.count("Permission denied")) == ("", 2)


@linux_only
def test_the_cover_cannot_be_taken_off(sh):
    assert sh("umount .ssh; cat .ssh/id; unshare -Urm sh -c 'umount .ssh; cat .ssh/id'").stdout == ""


@linux_only
def test_the_command_gets_its_environment_and_signals_unchanged(prefix):
    def seen(*argv):
        return subprocess.run([*prefix, *argv], env={"a.b": "1"}, capture_output=True, text=True).stdout

    assert seen("/usr/bin/env") == "a.b=1\n"
    assert int(seen("grep", "SigIgn", "/proc/self/status").split()[1], 16) & 1 << 12 == 0


@linux_only
def test_commands_start_as_they_would_in_a_shell(prefix, top):
    (script := top / "other/bare").write_text("exit 7\n")
    script.chmod(0o700)
    assert subprocess.run([*prefix, script]).returncode == 7
    assert subprocess.run([*prefix, "no-such-program"], capture_output=True).returncode == 127


def test_a_history_file_linked_to_nothing_does_not_hide_the_null_device(top):
    (top / ".bash_history").symlink_to(os.devnull)
    assert sandbox.rules(hidden=[top / ".bash_history"], frozen=[], spared=[]) == []


def test_freezing_does_not_uncover_what_is_hidden(top):
    rules = sandbox.rules(hidden=[top / "state"], frozen=[top / "state/copy"], spared=[top / "other"])
    assert rules == [("hidden", (top / "state").resolve())]
