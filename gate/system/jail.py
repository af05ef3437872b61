"""Confines this process on Linux, then runs the command.

Its arguments are: mounts|landlock online|offline ACCESS PATH SOURCE ... -- ARGV

Everything is read-only but for what the rules say. They come outermost first, and each holds from its path down.
Namespaces come first, because they can put one folder in the place of another. Landlock serves where they are
refused, as in Docker and on Ubuntu 24.04. It can only allow, so nothing new can be made directly in a folder
that has a stricter rule somewhere below it. call_filter.py refuses what Landlock cannot.

It runs in a bare Python and imports nothing of gate. A fork of the keeper would start sooner, but would carry the
secrets of earlier commands in its memory.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` and `socket` load enum: 6 ms a start.
import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

HIDDEN, READ, WRITE = "hidden", "read", "write"  # With mounts, the source takes the path's place.
LAYER = "layer"  # Writes land in the source folder, and the path's own files stay as they are.
EMPTY = "empty"  # A new folder in memory.
LINK = "link"  # A symbolic link to the source, in a folder whose real entries are out of sight.
NAMES = "names"  # Can be listed, but not read.

# From the kernel's headers. System calls this recent have one number on every architecture.
MOUNT_SETATTR, LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 442, 444, 445, 446
NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
MS_NO_PROGRAMS, MS_BIND, MS_REC, MS_PRIVATE = 0xE, 0x1000, 0x4000, 0x40000
AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = -100, 0x8000, 1
O_PATH, SIOCSIFFLAGS, IFF_UP = 0o10000000, 0x8914, 1
PR_CAPBSET_DROP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 24, 36, 38
WRITE_FILE, READ_FILE, READ_FOLDER, CHANGE_FOLDER = 1 << 1, 1 << 2, 1 << 3, 0x1FF << 4
REFER, TRUNCATE, REACH_SOCKET = 1 << 13, 1 << 14, 1 << 16
CONNECT_TCP, SEND_UDP = 1 << 1, 1 << 3
SCOPE_SOCKETS, SCOPE_SIGNALS = 1 << 0, 1 << 1
PATH_RULE, PORT_RULE = 1, 2
# What root keeps in a Docker container, less mknod: enough to install and test, not to unmount or trace.
ROOT_KEEPS = (0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 29, 31)
GRACE = 2  # Seconds from SIGTERM to SIGKILL, for what the command leaves running.

Rules = list[tuple[str, str, str]]

_libc = ctypes.CDLL(None, use_errno=True)


def with_mounts(rules: Rules, *, online: bool) -> None:
    """Returns in a grandchild. This process and the namespace's first one only wait for it."""
    user, group = os.geteuid(), os.getegid()
    folder = os.getcwd()
    spaces = NEW_MOUNTS | NEW_IPC | NEW_PIDS | (0 if online else NEW_NETWORK)
    try:
        _call("unshare", spaces)
    except PermissionError:
        _call("unshare", spaces | NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(line)
    if not online:
        loopback_up = b"lo".ljust(16, b"\0") + IFF_UP.to_bytes(2, sys.byteorder) + bytes(22)
        fcntl.ioctl(_socket.socket(), SIOCSIFFLAGS, loopback_up)
    _fork_and_wait()
    _mount("none", "/", MS_REC | MS_PRIVATE)
    _mount("proc", "/proc", MS_NO_PROGRAMS, "proc")
    _arrange(rules)
    os.chdir(folder)  # The old working folder lies under the new mounts.
    _drop_capabilities()
    _fork_and_wait()


def _arrange(rules: Rules) -> None:
    # Each folder that will be shown is opened first, as an outer rule may cover it.
    needed = {source for access, _, source in rules if access not in (LINK, EMPTY)}
    needed |= {path for access, path, _ in rules if access == LAYER}
    opened = _open_each(needed)
    handles = {path: f"/proc/self/fd/{file}" for path, file in opened.items()}
    is_writable = {"/proc": True}
    for access, path, source in rules:
        if access == LINK:
            if not os.path.lexists(path):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.symlink(source, path)
            continue
        shown = "/" if access == EMPTY else handles.get(path if access == LAYER else source)
        if not shown or (access == HIDDEN and not os.path.exists(path)):
            continue  # It has just been removed, or is out of sight already.
        try:
            is_writable[path] = _cover(path, access, shown, layer=handles[source] if access == LAYER else "")
        except OSError:
            if not _is_removed_socket(shown):
                raise
    _set_read_only("/", on=True)  # Only now, as mount points had to be made.
    for path, writable in is_writable.items():
        try:
            _set_read_only(path, on=not writable)
        except OSError:
            if not (path in handles and _is_removed_socket(handles[path])):
                raise
    for file in opened.values():
        os.close(file)


def _open_each(paths: set[str]) -> dict[str, int]:
    """Those that exist."""
    opened = {}
    for path in filter(os.path.exists, paths):
        try:
            opened[path] = os.open(path, O_PATH)
        except FileNotFoundError:
            continue
    return opened


def _cover(path: str, access: str, shown: str, *, layer: str) -> bool:
    """Mounts what one rule asks for, and says whether the path is to be writable."""
    is_folder = os.path.isdir(shown)
    if not os.path.exists(path):  # A mount needs something of its own kind to cover.
        os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
        if not is_folder:
            os.mknod(path)
    if access in (HIDDEN, EMPTY) and is_folder:
        _mount("tmpfs", path, 0, "tmpfs")
    elif access == LAYER and is_folder and _overlay(shown, layer, path):
        return True
    else:
        _mount(os.devnull if access == HIDDEN else shown, path, MS_BIND | MS_REC)
    return access in (WRITE, EMPTY)


def _is_removed_socket(handle: str) -> bool:
    """Other programs' sockets come and go. One that goes while the sandbox is set up takes its mount with it."""
    about = os.stat(handle)
    return stat.S_ISSOCK(about.st_mode) and not about.st_nlink


def _overlay(lower: str, layer: str, path: str) -> bool:
    """False if the kernel refuses, as it does if anything is mounted below the path, and on some file systems."""
    os.makedirs(f"{layer}/files", exist_ok=True)
    work = f"{layer}/work-{os.urandom(6).hex()}"  # The agent and its probe have a mount each.
    os.mkdir(work)
    # Without userxattr, `rm -rf` gives EIO. Without volatile, unmounting flushes the whole disk.
    options = f"lowerdir={lower},upperdir={layer}/files,workdir={work},userxattr,index=off,volatile"
    try:
        _mount("overlay", path, 0, "overlay", options)
    except OSError:
        return False
    return True


def _fork_and_wait(meanwhile: "Callable[[], None] | None" = None) -> None:
    """Returns in the child. The parent runs `meanwhile` in a thread, and ends as the child does."""
    for each in (signal.SIGTERM, signal.SIGINT):  # The keeper signals the command itself.
        signal.signal(each, signal.SIG_IGN)
    if not (child := os.fork()):
        return
    if meanwhile:
        _thread.start_new_thread(meanwhile, ())
    ended = status = 0
    while ended != child:
        ended, status = os.wait()
    code = os.waitstatus_to_exitcode(status)
    try:
        if os.getpid() == 1:  # When it ends, the kernel kills all that is left in the namespace.
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.alarm(GRACE)
            os.kill(-1, signal.SIGTERM)
            while True:
                os.wait()
    finally:
        os._exit(code if code >= 0 else 128 - code)


def landlock_version() -> int:
    return _call("syscall", LANDLOCK_CREATE_RULESET, 0, 0, 1)


def with_landlock(rules: Rules, *, online: bool) -> None:
    """Returns in a child. This process stays outside the sandbox, as the guard of its system calls."""
    if TYPE_CHECKING:
        from gate.system.call_filter import Guard
    else:
        from call_filter import Guard

    if (version := landlock_version()) < 2:
        raise OSError(errno.ENOSYS, "this Landlock would forbid every move between folders")
    closed_ports = None if online else _ports_of_services()
    guard = Guard({path: access == WRITE for access, path, _ in rules}, closed_ports)
    _call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Many systems let a process read only its descendants' memory.
    _fork_and_wait(guard.serve)
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    guard.confine(guard_signals=version < 6)
    _restrict(rules, version, closed_ports)
    if os.geteuid() == 0:
        _drop_capabilities()


def _restrict(rules: Rules, version: int, closed_ports: set[int] | None) -> None:
    def since(first_version: int, right: int) -> int:
        return right if version >= first_version else 0

    on_files = READ_FILE | WRITE_FILE | since(3, TRUNCATE) | since(9, REACH_SOCKET)
    everything = on_files | READ_FOLDER | CHANGE_FOLDER | REFER
    on_ports, scopes = 0, since(6, SCOPE_SIGNALS)
    if closed_ports:
        on_ports = since(4, CONNECT_TCP) | since(10, SEND_UDP)
        scopes |= since(6, SCOPE_SOCKETS)
    ruleset = _call("syscall", LANDLOCK_CREATE_RULESET, _words(everything, on_ports, scopes), 24, 0)
    rights = {WRITE: everything, READ: READ_FILE | READ_FOLDER, NAMES: READ_FOLDER, HIDDEN: 0}
    # A folder can be listed unless a folder below it is hidden, whose files `chmod -R` would otherwise find.
    named = {path: rights[access] | (0 if os.path.isdir(path) else READ_FOLDER) for access, path, _ in rules}

    def allow(path: str, inherited: int, candidates: list[str]) -> None:
        """Whatever a folder is given, all below it get too. So above a stricter rule, each entry is given its own."""
        own = shared = named.get(path, inherited)
        start = os.path.join(path, "")
        below = [each for each in candidates if each != path and each.startswith(start)]
        for each in below:
            shared &= named[each]
        try:
            file = os.open(path, O_PATH | os.O_NOFOLLOW)
        except OSError:  # Gone since it was listed, or closed to this user anyway.
            return
        if given := shared if os.path.isdir(path) else shared & on_files:
            _call("syscall", LANDLOCK_ADD_RULE, ruleset, PATH_RULE, _words(given, file), 0)
        os.close(file)
        names = {each.removeprefix(start).partition("/")[0] for each in below}
        if own != shared and os.access(path, os.R_OK):
            names.update(os.listdir(path))
        for name in names:
            if not os.path.islink(start + name):
                allow(start + name, own, below)

    allow("/", rights[READ], list(named))
    for stream in (0, 1):  # /dev/stdin may lead to a file in a hidden folder. A pipe needs no rule, and is refused one.
        _libc.syscall(LANDLOCK_ADD_RULE, ruleset, PATH_RULE, _words(on_files, stream), 0)
    if closed_ports and on_ports:
        add_rule, rule = _libc.syscall, (ctypes.c_uint64 * 2)(on_ports, 0)
        for port in set(range(65536)) - closed_ports:
            rule[1] = port
            add_rule(LANDLOCK_ADD_RULE, ruleset, PORT_RULE, rule, 0)
    _call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)


def _ports_of_services() -> set[int]:
    """A suite's own servers will be on the high ports that are free now. getaddrinfo needs to connect to port 0."""
    ports = set(range(1, 1024))
    for table in filter(os.path.exists, (f"/proc/net/{name}" for name in ("tcp", "tcp6", "udp", "udp6"))):
        state = "0A" if "tcp" in table else "07"  # Listening, or for UDP, not connected.
        with open(table) as lines:
            ports |= {int(fields[1][-4:], 16) for fields in map(str.split, lines) if fields[3] == state}
    return ports


def _drop_capabilities() -> None:
    with open("/proc/sys/kernel/cap_last_cap") as file:
        for capability in set(range(int(file.read()) + 1)).difference(ROOT_KEEPS):
            _call("prctl", PR_CAPBSET_DROP, capability, 0, 0, 0)


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    try:
        _call("mount", source, target, kind, flags, options)
    except OSError as error:
        raise OSError(error.errno, error.strerror, target) from None


def _set_read_only(path: str, *, on: bool) -> None:
    """Also sets all that is mounted below the path. A mount that is read-only outside the sandbox stays so."""
    change = _words(MOUNT_ATTR_RDONLY, 0, 0, 0) if on else _words(0, MOUNT_ATTR_RDONLY, 0, 0)
    for reach in (AT_RECURSIVE, 0):
        try:
            _call("syscall", MOUNT_SETATTR, AT_FDCWD, path, reach, change, len(change))
            return
        except PermissionError:
            if on:
                raise


def _words(*numbers: int) -> bytes:
    return b"".join(each.to_bytes(8, sys.byteorder) for each in numbers)


def _call(function: str, *arguments: int | str | bytes) -> int:
    values = (ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) for each in arguments)
    result: int = getattr(_libc, function)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def become(argv: list[str], env: dict[bytes, bytes]) -> None:
    for each in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGINT):  # Ignored ones would be inherited.
        signal.signal(each, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line, which a shell would run.
            become(["/bin/sh", "-c", '"$@"', "sh", *argv], env)
        missing = error.errno == errno.ENOENT
        print(f"gate: {argv[0]}: {'command not found' if missing else error.strerror}", file=sys.stderr)
        sys.exit(127 if missing else 126)


def main() -> None:
    how, reach, *words = sys.argv[1:]
    split = words.index("--")
    rules = list(zip(words[0:split:3], words[1:split:3], words[2:split:3], strict=True))
    with open("/proc/self/environ", "rb") as file:  # os.environ may have gained an LC_CTYPE from Python.
        env = dict(each.split(b"=", 1) for each in file.read().split(b"\0") if b"=" in each)
    os.get_exec_path()  # It imports a module, which may be out of sight later.
    try:
        (with_mounts if how == "mounts" else with_landlock)(rules, online=reach == "online")
    except OSError as error:
        print(f"gate: cannot set up the sandbox: {error}", file=sys.stderr)
        sys.exit(126)
    become(words[split + 1 :], env)
