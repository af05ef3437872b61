"""Refuses the system calls that Landlock does not restrict, by a seccomp filter. Like jail.py, it imports no gate.

Landlock knows ports and not hosts, lets any file's mode be changed, and in older versions ignores Unix sockets, UDP
and signals. So the filter holds those calls until a `Guard` outside the sandbox has answered: see seccomp_unotify(2).

The guard reads a path or an address from the caller's memory, which the caller could change a moment later. That
stops careless code, and not hostile code. It only ever adds to what Landlock refuses.
"""

import _socket
import ctypes
import errno
import fcntl
import os
import select
import struct
import sys

# From the kernel's headers: each call's number on x86-64 and on ARM64. None where there is no such call.
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_NETWORK_CALLS = {"socket": (41, 198)}
_ADDRESSED_CALLS = {"connect": (42, 203), "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269)}
_FILE_CALLS = {
    **{"chmod": (90, None), "fchmodat": (268, 53), "fchmodat2": (452, 452), "truncate": (76, 45)},
    **{"chown": (92, None), "lchown": (94, None), "fchownat": (260, 54)},
}
# kill, tkill, tgkill, rt_sigqueueinfo and pidfd_open. Each takes a process id first.
_SIGNAL_CALLS = ((62, 129), (200, 130), (234, 131), (129, 138), (434, 434))
_SECCOMP, _IO_URING_SETUP = (317, 277), 425

_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_FILE = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE, _ADD_AND_SEND = 1, 2
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _NEGATE, _RETURN = 0x20, 0x15, 0x45, 0x84, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # Where a filter finds each.
_AF_NETLINK, _SO_BINDTODEVICE, _SOCKET_KIND = 16, 25, 0xF
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _O_PATH = -100, 0x100, 0o10000000
_LONGEST_PATH, _MMSGHDR_SIZE = 4096, 64

_HANDING_OVER = 0x4880  # Flags that mark the one `sendmsg` which must not wait, as it carries the guard's own file.
# A call is not held if this argument has this value.
_HARMLESS = {"socket": (0, _socket.AF_UNIX), "sendto": (5, 0), "sendmsg": (2, _HANDING_OVER)}
_MOST_PROCESSES = 1900  # A filter may have 4,096 steps, and each process takes two.

Step = tuple[int, int, int, int]  # What to do, the steps to skip if true and if false, and a value.


class Guard:
    """Made before a fork. The child then calls `confine`, and its parent calls `serve`."""

    def __init__(self, writable: dict[str, bool], closed_ports: set[int] | None) -> None:
        """Each entry of `writable` holds from its path down. With no `closed_ports`, the network is open."""
        self.writable, self.closed_ports = writable, closed_ports
        self.abstract_sockets = set() if closed_ports is None else _abstract_sockets()
        self.machine = os.uname().machine
        self.column = int(self.machine == "aarch64")
        held = _FILE_CALLS | _ADDRESSED_CALLS | ({} if closed_ports is None else _NETWORK_CALLS)
        self.calls = {number: name for name, numbers in held.items() if (number := numbers[self.column])}
        self.parents_end, self.childs_end = _socket.socketpair()

    def confine(self, *, guard_signals: bool) -> None:
        """Does nothing where the kernel refuses, as it does inside another such guard. `gate doctor` then says so."""
        if self.machine in _ARCHITECTURES:
            steps = self._filter(_other_processes() if guard_signals else [])
            code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
            program = struct.pack("HP", len(steps), ctypes.addressof(code))
            flags = _NEW_LISTENER | _WAIT_KILLABLE
            if (listener := ctypes.CDLL(None).syscall(_SECCOMP[self.column], _SET_MODE_FILTER, flags, program)) >= 0:
                file = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
                self.childs_end.sendmsg([b"."], [file], _HANDING_OVER)
                os.close(listener)
        self.childs_end.close()

    def _filter(self, processes: list[int]) -> list[Step]:
        allow, ask = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _ASK)
        steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, _ARCHITECTURES[self.machine]), allow]
        # io_uring would connect without a system call. Programs do without it on older kernels and in Docker.
        steps += [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
        for number, name in self.calls.items():
            answer = [ask]
            if name in _HARMLESS:
                place, value = _HARMLESS[name]
                answer = [(_LOAD, 0, 0, _ARGUMENTS + 8 * place), (_IF_EQUAL, 0, 1, value), allow, ask]
            steps += [(_IF_EQUAL, 0, len(answer), number), *answer]
        if not processes:
            return [*steps, allow]
        # The filter judges signals by itself. If it held them, a shell's `kill a b` could be interrupted as `a` ends.
        for left, numbers in zip(range(len(_SIGNAL_CALLS), 0, -1), _SIGNAL_CALLS, strict=True):
            steps.append((_IF_EQUAL, left, 0, numbers[self.column]))
        # A negative id stands for a group of processes.
        steps += [allow, (_LOAD, 0, 0, _ARGUMENTS), (_IF_ANY_BIT, 0, 1, 1 << 31), (_NEGATE, 0, 0, 0)]
        for process in processes:
            steps += [(_IF_EQUAL, 0, 1, process), (_RETURN, 0, 0, _FAIL | errno.EPERM)]
        return [*steps, allow]

    def serve(self) -> None:
        """Answers for as long as the command runs. Should it stop, the calls that it would have answered fail."""
        self.childs_end.close()
        _, files, _, _ = self.parents_end.recvmsg(1, _socket.CMSG_SPACE(4))
        if not files:
            return
        (listener,) = struct.unpack("i", files[0][2])
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        try:
            while waiting.poll()[0][1] != select.POLLHUP:
                try:
                    self._answer(listener, fcntl.ioctl(listener, _RECEIVE, bytes(80)))
                except (FileNotFoundError, InterruptedError):  # The caller has been interrupted, or has ended.
                    continue
        finally:
            os.close(listener)

    def _answer(self, listener: int, request: bytes) -> None:
        ticket, process, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
        name, refusal = self.calls[number], 0
        if name == "socket":
            family, kind, protocol = map(_as_int, arguments[:3])
            if family != _AF_NETLINK:  # That one only asks the kernel about this machine's addresses.
                try:
                    return _give_loopback_socket(listener, ticket, family, kind, protocol)
                except OSError as error:
                    refusal = error.errno or errno.EACCES
        else:
            try:
                judge = self._judge_file if name in _FILE_CALLS else self._judge_addresses
                refusal = judge(process, name, arguments)
            except (OSError, OverflowError, struct.error):
                refusal = 0  # The kernel reports a bad argument. A process that forbids tracing is left to Landlock.
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, 0, -refusal, 0 if refusal else _CONTINUE))

    def _judge_file(self, process: int, name: str, arguments: list[int]) -> int:
        """An error number, or 0 to let the call through."""
        folder, pointer = (_as_int(arguments[0]), arguments[1]) if name[0] == "f" else (_AT_FDCWD, arguments[0])
        flags = {"fchmodat2": arguments[3], "fchownat": arguments[4], "lchown": _AT_SYMLINK_NOFOLLOW}.get(name, 0)
        path = _read(process, pointer, _LONGEST_PATH)
        return 0 if self._may_write(process, path, folder, follow=not flags & _AT_SYMLINK_NOFOLLOW) else errno.EACCES

    def _judge_addresses(self, process: int, name: str, arguments: list[int]) -> int:
        if name in ("connect", "sendto"):
            places = [arguments[1:3] if name == "connect" else arguments[4:6]]
        else:  # Each message's header starts with where its address is, and how long.
            count = min(_as_int(arguments[2]), 1024) if name == "sendmmsg" else 1
            headers = (_read(process, arguments[1] + _MMSGHDR_SIZE * each, 12) for each in range(count))
            places = [list(struct.unpack("QI", header)) for header in headers]
        addresses = (_read(process, pointer, size & 0xFF) for pointer, size in places if pointer)
        return next(filter(None, (self._judge_address(process, each) for each in addresses)), 0)

    def _judge_address(self, process: int, address: bytes) -> int:
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == _socket.AF_UNIX:
            name = address[2:]
            is_open = name not in self.abstract_sockets if name[:1] == b"\0" else self._may_write(process, name)
            return 0 if is_open else errno.EACCES
        if self.closed_ports is None or family not in (_socket.AF_INET, _socket.AF_INET6):
            return 0
        host = address[4:8] if family == _socket.AF_INET else address[8:24].removeprefix(bytes(10) + b"\xff\xff")
        is_loopback = host.startswith(b"\x7f") if len(host) == 4 else host == bytes(15) + b"\1"
        if any(host) and not is_loopback:  # An address of all zeros also means this machine.
            return errno.ENETUNREACH
        return errno.EACCES if int.from_bytes(address[2:4]) in self.closed_ports else 0

    def _may_write(self, process: int, name: bytes, folder: int = _AT_FDCWD, *, follow: bool = True) -> bool:
        """Raises OSError if there is no such file."""
        own = f"/proc/{process}/"
        path = os.fsdecode(name.partition(b"\0")[0])
        for alias, meaning in (("/proc/self/", own), ("/proc/thread-self/", own), ("/dev/fd/", f"{own}fd/")):
            path = meaning + path.removeprefix(alias) if path.startswith(alias) else path
        start = own + ("cwd" if folder == _AT_FDCWD else f"fd/{folder}")
        flags = _O_PATH | (0 if follow or not path else os.O_NOFOLLOW)
        file = os.open(os.path.join(start, path) if path else start, flags)
        try:
            real = os.readlink(f"/proc/self/fd/{file}")
        finally:
            os.close(file)
        while real not in self.writable and real.startswith("/") and real != "/":
            real = os.path.dirname(real)
        return self.writable.get(real, False)


def _give_loopback_socket(listener: int, ticket: int, family: int, kind: int, protocol: int) -> None:
    """Makes the socket for the caller, tied to the loopback device. So other hosts cannot reach a suite's servers."""
    if family not in (_socket.AF_INET, _socket.AF_INET6):
        raise OSError(errno.EAFNOSUPPORT, "no network")
    if kind & _SOCKET_KIND not in (_socket.SOCK_STREAM, _socket.SOCK_DGRAM):
        raise OSError(errno.EPERM, "no raw sockets")
    made = _socket.socket(family, kind, protocol)
    try:
        made.setsockopt(_socket.SOL_SOCKET, _SO_BINDTODEVICE, b"lo")
        request = struct.pack("QIIII", ticket, _ADD_AND_SEND, made.fileno(), 0, kind & os.O_CLOEXEC)
        fcntl.ioctl(listener, _ADD_FILE, request)
    finally:
        made.close()


def _read(process: int, pointer: int, size: int) -> bytes:
    memory = os.open(f"/proc/{process}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, pointer)
    finally:
        os.close(memory)


def _as_int(argument: int) -> int:
    """The kernel takes only the low half of an `int` argument."""
    return ctypes.c_int(argument).value


def _other_processes() -> list[int]:
    """The ids of this user's processes and their groups. It has 1 too, as `kill -1` means every process."""
    found = {1}
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            os.kill(process, 0)
            found |= {process, os.getpgid(process)}
        except OSError:  # It is another user's, or has ended.
            continue
    return sorted(found - {0, os.getpid(), os.getpgrp()})[:_MOST_PROCESSES]


def _abstract_sockets() -> set[bytes]:
    """The names of the Unix sockets that have no file, such as the X server's. The table shows a zero byte as @."""
    with open("/proc/net/unix", "rb") as table:
        names = (line.rstrip(b"\n").partition(b" @")[2] for line in table)
        return {b"\0" + name.replace(b"@", b"\0") for name in names if name}
