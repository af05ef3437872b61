"""Confines this process on Linux, then becomes the command: `jail.py mounts|landlock ACCESS:PATH... -- ARGV`.

Mounts come first, because they take away only what is named. Landlock serves where user namespaces are
refused, as in Docker and on Ubuntu 24.04. It can only allow, so nothing new can be made directly in a folder
that has a confined path somewhere below it. Either way, outside processes' environments are closed.

It runs with `python -I -S` and imports nothing of gate.
"""

import errno
import os
import sys

HIDDEN, FROZEN, OPEN = "hidden", "frozen", "open"

# From the kernel's headers. System calls this recent have one number on every architecture.
MOUNT_SETATTR, LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 442, 444, 445, 446
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = -100, 0x8000, 1
O_PATH = 0o10000000
PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 24, 38
WRITE_FILE, READ_FILE, CHANGE_FOLDER, REFER, TRUNCATE = 1 << 1, 1 << 2, 0x1FF << 4, 1 << 13, 1 << 14
# What root keeps in a Docker container, less mknod: enough to install and test, not to unmount or trace.
ROOT_KEEPS = (0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 29, 31)

Rules = list[tuple[str, str]]


def with_mounts(rules: Rules) -> None:
    user, group, folder = os.geteuid(), os.getegid(), os.getcwd()
    try:
        _call("unshare", CLONE_NEWNS)
    except PermissionError:
        _call("unshare", CLONE_NEWNS | CLONE_NEWUSER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(line)
    _mount("none", "/", MS_REC | MS_SLAVE)
    # Each is opened before an outer rule covers it.
    sources = {path: f"/proc/self/fd/{os.open(path, O_PATH)}" for _, path in rules}
    for access, path in rules:
        is_folder = os.path.isdir(sources[path])
        if not os.path.exists(path):
            os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
            if not is_folder:
                os.mknod(path)
        if access == OPEN:
            _mount(sources[path], path, MS_BIND | MS_REC)
            _set_read_only(path, on=False)
        elif access == FROZEN:
            _mount(path, path, MS_BIND | MS_REC)
            _set_read_only(path, on=True, flags=AT_RECURSIVE)
        elif is_folder:
            _mount("tmpfs", path, 0)
        else:
            _mount(os.devnull, path, MS_BIND)
    for access, path in rules:
        if access == HIDDEN:  # Only now, as spared paths had to be made inside.
            _set_read_only(path, on=True)
    os.chdir(folder)  # The old working folder lies under the new mounts.
    _drop_powers()


def with_landlock(rules: Rules) -> None:
    version = _call("syscall", LANDLOCK_CREATE_RULESET, 0, 0, 1)
    if version < 2:
        raise OSError(errno.ENOSYS, "this Landlock would forbid every move between folders")
    on_files = READ_FILE | WRITE_FILE | (TRUNCATE if version >= 3 else 0)
    everything = on_files | CHANGE_FOLDER | REFER
    rights = {OPEN: everything, FROZEN: READ_FILE, HIDDEN: 0}
    ruleset = _call("syscall", LANDLOCK_CREATE_RULESET, _words(everything), 8, 0)
    named = {path: rights[access] for access, path in rules}

    def allow(path: str, inherited: int) -> None:
        own = shared = named.get(path, inherited)
        below = [each for each in named if each != path and each.startswith(os.path.join(path, ""))]
        for each in below:
            shared &= named[each]  # Whatever a folder is given, all below it get too.
        try:
            file = os.open(path, O_PATH | os.O_NOFOLLOW)
        except OSError:  # Gone since it was listed, or closed to this user anyway.
            return
        if shared := shared if os.path.isdir(path) else shared & on_files:
            _call("syscall", LANDLOCK_ADD_RULE, ruleset, 1, _words(shared, file), 0)
        os.close(file)
        if below:
            names = {os.path.relpath(each, path).split("/")[0] for each in below}
            for name in names.union(os.listdir(path) if os.access(path, os.R_OK) else ()):
                if not os.path.islink(child := os.path.join(path, name)):
                    allow(child, own)

    allow("/", everything)
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)
    if os.geteuid() == 0:
        _drop_powers()


def _drop_powers() -> None:
    with open("/proc/sys/kernel/cap_last_cap") as file:
        for power in set(range(int(file.read()) + 1)).difference(ROOT_KEEPS):
            _call("prctl", PR_CAPBSET_DROP, power, 0, 0, 0)


def _mount(source: str, target: str, flags: int) -> None:
    _call("mount", source, target, "tmpfs", flags, 0)  # The type counts only for a new file system.


def _set_read_only(path: str, *, on: bool, flags: int = 0) -> None:
    change = _words(MOUNT_ATTR_RDONLY, 0, 0, 0) if on else _words(0, MOUNT_ATTR_RDONLY, 0, 0)
    _call("syscall", MOUNT_SETATTR, AT_FDCWD, path, flags, change, len(change))


def _words(*numbers: int) -> bytes:
    return b"".join(each.to_bytes(8, sys.byteorder) for each in numbers)


def _call(function: str, *arguments: int | str | bytes) -> int:
    import ctypes

    values = (ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def become(argv: list[str], env: dict[bytes, bytes]) -> None:
    import _signal as signal  # type: ignore[import-not-found]

    for each in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(each, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line, which a shell would run.
            become(["/bin/sh", "-c", '"$@"', "sh", *argv], env)
        missing = error.errno == errno.ENOENT
        print(f"gate: {argv[0]}: {'command not found' if missing else error.strerror}", file=sys.stderr)
        sys.exit(127 if missing else 126)


def main(how: str, *words: str) -> None:
    split = words.index("--")
    rules = [(access, path) for access, _, path in (word.partition(":") for word in words[:split])]
    with open("/proc/self/environ", "rb") as file:  # os.environ may have gained an LC_CTYPE from Python.
        env = dict(each.split(b"=", 1) for each in file.read().split(b"\0") if b"=" in each)
    try:
        confine = with_mounts if how == "mounts" else with_landlock
        confine([rule for rule in rules if os.path.exists(rule[1])])
    except OSError as error:
        print(f"gate: cannot set up the sandbox: {error}", file=sys.stderr)
        sys.exit(126)
    become(list(words[split + 1 :]), env)


if __name__ == "__main__":
    main(*sys.argv[1:])
