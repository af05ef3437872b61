"""Runs a command as an ordinary user, on a system that offers one means of confinement.

As a script, it refuses unshare(2) to the command that it is given, as Docker and Ubuntu 24.04 do.
After `--no-sandbox`, it refuses Landlock too.
"""

import ctypes
import os
import platform
import struct
import subprocess
import sys

NAMESPACE, LANDLOCK, SEATBELT = "namespaces", "Landlock", "sandbox-exec"
MEANS = [SEATBELT] if sys.platform == "darwin" else [NAMESPACE, LANDLOCK]


def require(means):
    import pytest

    from gate.system import sandbox

    if subprocess.run([*sandbox.prefix(means, [], online=True), "true"], capture_output=True).returncode:
        assert not os.environ.get("CI"), f"{means} does not work here"
        pytest.skip(f"this machine does not offer {means}")


def before_command(means):
    """Root becomes a user with no powers who owns the same files."""
    require(means)
    ordinary = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    return ordinary + [sys.executable, "-I", "-S", __file__] * (means == LANDLOCK)


def refuse(call):
    load_number, if_equal, answer, eperm, allow = 0x20, 0x15, 6, 0x50001, 0x7FFF0000
    steps = [(load_number, 0, 0, 0), (if_equal, 0, 1, call), (answer, 0, 0, eperm), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


if __name__ == "__main__":
    refuse({"x86_64": 272, "aarch64": 97}[platform.machine()])  # unshare
    if sys.argv[1] == "--no-sandbox":
        refuse(444)  # landlock_create_ruleset
        del sys.argv[1]
    os.execvp(sys.argv[1], sys.argv[1:])
