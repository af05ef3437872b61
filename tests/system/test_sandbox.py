"""Each means of confinement that this machine offers, tried on real files."""

import os
import select
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gate.system import jail, sandbox
from gate.system.sandbox import HIDDEN, READ, WRITE, Rule
from tests.support import systems

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Linux only")


@pytest.fixture
def top(tmp_path):
    for name in ("home/.ssh/id", "home/.netrc", "home/app/.env", "home/app/a.py", "home/state/ledger"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"text of {name}\n")
    for name in ("home/state/copy", "home/app/build", "home/other/a", "home/other/b"):
        (tmp_path / name).mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture(params=systems.MEANS)
def means(request):
    systems.require(request.param)
    return request.param


@pytest.fixture
def prefix(means, top):
    names = {HIDDEN: ".ssh .netrc app/.env state", READ: "app", WRITE: ". state/copy app/build"}
    rules = [Rule(access, (top / name).resolve()) for access in names for name in names[access].split()]
    return sandbox.prefix(means, rules, online=True)


@pytest.fixture
def sh(prefix, top):
    return lambda line, cwd=top: subprocess.run([*prefix, "sh", "-c", line], cwd=cwd, capture_output=True, text=True)


def contents(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_hidden_paths_cannot_be_read_by_any_name(sh, top):
    (top / "other/link").symlink_to(top / ".ssh/id")
    seen = sh("ln .netrc other/hard; cat .ssh/id .netrc app/.env state/ledger other/link other/hard app/a.py")
    assert seen.stdout == "text of home/app/a.py\n"


def test_hidden_and_frozen_files_cannot_be_changed_nor_can_what_no_rule_names(sh, top):
    before = contents(top.parent)
    harm = "echo x >> $file; true > $file; mv $file ../other/a; rm -f $file"
    paths = "../.ssh/id ../.netrc .env a.py ../state/ledger"
    sh(f"for file in {paths}; do {harm}; done; touch new ../.ssh/new ../../new", cwd=top / "app")
    assert {path: text for path, text in contents(top.parent).items() if "other" not in path.parts} == before


def test_spared_and_unrelated_folders_work_as_usual(sh, top):
    folders = ("state/copy", "app/build", "other")
    move = f"{sys.executable} -S -c \"import os; os.rename('x/f', 'y/f')\""
    work = f"cd $folder && mkdir x y && echo made > x/f && {move} && cat y/f"
    assert sh(f"for folder in {' '.join(folders)}; do ({work}); done").stdout == "made\n" * 3
    assert all((top / folder / "y/f").exists() for folder in folders)


def test_new_files_can_be_made_beside_hidden_ones(sh, means):
    if means == sandbox.LANDLOCK:
        pytest.skip("Landlock can only allow what exists")
    assert sh("mkdir .cache && echo made > new && mv new .cache && cat .cache/new").stdout == "made\n"


def test_its_own_servers_can_be_reached_but_not_one_outside(means, top):
    own = """if True:
        import socket, sys
        tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        socket.create_connection(tcp.getsockname())
        udp.sendto(b"own", udp.getsockname())
        print(udp.recv(9).decode(), flush=True)
        udp.sendto(b"out", ("127.0.0.1", int(sys.argv[1])))
    """
    with socket.socket(type=socket.SOCK_DGRAM) as outside:
        outside.bind(("127.0.0.1", 0))
        argv = [*sandbox.prefix(means, [], online=False), sys.executable, "-S", "-c", own]
        assert subprocess.run([*argv, str(outside.getsockname()[1])], capture_output=True).stdout == b"own\n"
        if means == sandbox.NAMESPACE or (means == sandbox.LANDLOCK and jail.landlock_version() >= 10):
            assert select.select([outside], [], [], 0)[0] == []


# The jail, on a kernel whose Landlock is no newer than the first argument.
OLDER_LANDLOCK = f"""
import sys
sys.path.append({str(Path(jail.__file__).parent)!r})
import jail
version = min(int(sys.argv.pop(1)), jail.landlock_version())
jail.landlock_version = lambda: version
jail.main()
"""
# It runs in a network of its own, where a second address stands for another host. The probe is its arguments.
SERVICES = """
import fcntl, os, select, socket, struct, subprocess, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
fcntl.ioctl(socket.socket(), 0x8916, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1])))

def serve(address, kind=socket.SOCK_STREAM):
    server = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET, kind)
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server

servers = [serve(("127.0.0.1", 5432)), serve(("127.0.0.1", 8125), socket.SOCK_DGRAM), serve("db"), serve("\\0bus")]
with subprocess.Popen([*sys.argv[1:], str(os.getpid())], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
    probe.stdout.readline()  # The sandbox is set up, so it has not seen the other host's ports.
    servers += [serve(("192.0.2.1", 6379)), serve(("192.0.2.1", 6380), socket.SOCK_DGRAM)]
    print(probe.communicate()[0].decode(), select.select(servers, [], [], 0)[0])
"""
CARELESS_PROBE = """
import os, socket, subprocess, sys
print(flush=True)
sys.stdin.read()
def connect(address):
    socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET).connect(address)
udp = socket.socket(type=socket.SOCK_DGRAM)
own = socket.create_server(("", 0)), socket.create_server("copy/own", family=socket.AF_UNIX)
child = subprocess.Popen(["sleep", "600"])
os.symlink("../key", "copy/link")
attempts = {
    "own port": lambda: connect(("localhost", own[0].getsockname()[1])),
    "own socket": lambda: connect("copy/own"),
    "own mode": lambda: os.chmod(f"/proc/self/fd/{os.open('copy/own', os.O_PATH)}", 0o700),
    "own link": lambda: os.lchown("copy/link", -1, -1),
    "own child": child.kill,
    "port": lambda: connect(("127.0.0.1", 5432)),
    "host": lambda: connect(("192.0.2.1", 6379)),
    "datagram": lambda: udp.sendto(b".", ("127.0.0.1", 8125)),
    "message": lambda: udp.sendmsg([b"."], [], 0, ("192.0.2.1", 6380)),
    "socket": lambda: connect("db"),
    "abstract socket": lambda: connect("\\0bus"),
    "mode": lambda: os.chmod("copy/link", 0o777),
    "mode from a folder": lambda: os.chmod("../key", 0o777, dir_fd=os.open("copy", os.O_RDONLY)),
    "length": lambda: os.truncate("key", 0),
    "signal": lambda: os.kill(int(sys.argv[1]), 0),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name, end=", ")
    except ConnectionRefusedError:
        print(f"no {name}", end=", ")
    except OSError:
        pass
"""


@linux_only
@pytest.mark.parametrize("version", [2, 4, 99])
def test_under_any_landlock_a_probe_reaches_only_what_is_its_own(tmp_path, version):
    systems.require(sandbox.LANDLOCK)
    systems.require(sandbox.NAMESPACE)
    (copy := tmp_path.resolve() / "copy").mkdir()
    (tmp_path / "key").touch()
    python = [sys.executable, "-S", "-c"]
    confined = [*python, OLDER_LANDLOCK, str(version), "landlock", "offline", WRITE, copy, copy, "--"]
    argv = ["unshare", "-rn", *python, SERVICES, *confined, *python, CARELESS_PROBE]
    said = subprocess.run(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout
    not_running = "no port, no datagram, no socket, no abstract socket"
    assert said == f"own port, own socket, own mode, own link, own child, {not_running},  []\n"


# The jail, which prints a dot and waits for its input to close before one of the steps that deal with a path.
REMOVED_MEANWHILE = """
import os, sys
sys.path.append({folder!r})
import jail

def wait_first(*arguments, step=jail.{step}, **settings):
    if {path!r} in arguments:
        os.write(1, b".")
        os.read(0, 1)
    step(*arguments, **settings)

jail.{step} = wait_first
jail.main()
"""


@linux_only
@pytest.mark.parametrize("step", ["_mount", "_set_read_only"])
@pytest.mark.parametrize(("kind", "code"), [(stat.S_IFSOCK, 0), (stat.S_IFREG, 126)], ids=["socket", "file"])
def test_only_a_socket_may_be_removed_while_the_sandbox_is_set_up(tmp_path, step, kind, code):
    systems.require(sandbox.NAMESPACE)
    os.mknod(path := str(tmp_path / "service"), kind | 0o600)
    script = REMOVED_MEANWHILE.format(folder=str(Path(jail.__file__).parent), step=step, path=path)
    argv = [sys.executable, "-S", "-c", script, "mounts", "online", HIDDEN, path, path, "--", "true"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as starting:
        assert starting.stdout.read(1) == b"."
        os.unlink(path)
    assert starting.returncode == code


@linux_only
def test_outside_processes_are_closed(sh, top):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, "MARK": "planted"}) as outside:
        seen = sh(f"cat /proc/{outside.pid}/environ /proc/{outside.pid}/root{top}/.netrc")
    assert (seen.stdout, seen.stderr.count("cat: ")) == ("", 2)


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
