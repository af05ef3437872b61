"""Refuses the system calls that Landlock does not restrict. Like jail.py, it imports nothing of gate.

A seccomp filter holds each call below until a `Guard` outside the sandbox has answered: see seccomp_unotify(2).

    socket                   Offline, the guard makes the socket itself, and ties it to the loopback device.
    connect, send...         Only to Unix sockets in writable places. Offline, to no other host or running service.
    chmod, chown, truncate   Only in writable places.

The filter itself refuses io_uring and, where Landlock is too old to do so, signals to processes outside.

The guard reads a path or an address from the caller's memory, which the caller could change a moment later. That
stops careless code, and not hostile code. It only ever adds to what Landlock refuses.
"""

import _socket
import ctypes
import errno
import fcntl
import os
import struct
import sys

# Every pair is for x86-64 and then ARM64. The calls' numbers are from <asm/unistd.h>, with None for no such call.
_MACHINES, _AUDIT_ARCH = ("x86_64", "aarch64"), (0xC000003E, 0xC00000B7)
_SECCOMP, _IO_URING_SETUP = (317, 277), (425, 425)
_HELD_CALLS = {
    **{"socket": (41, 198), "connect": (42, 203), "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269)},
    **{"chmod": (90, None), "fchmodat": (268, 53), "fchmodat2": (452, 452), "truncate": (76, 45)},
    **{"chown": (92, None), "lchown": (94, None), "fchownat": (260, 54)},
}
# kill, tkill, tgkill, rt_sigqueueinfo, rt_tgsigqueueinfo and pidfd_open. Each takes a process id first.
_SIGNAL_CALLS = ((62, 129), (200, 130), (234, 131), (129, 138), (297, 240), (434, 434))

# From <linux/seccomp.h>, where each of these names starts with SECCOMP.
_SET_MODE_FILTER, _FILTER_FLAG_NEW_LISTENER, _FILTER_FLAG_WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
_RET_ALLOW, _RET_USER_NOTIF, _RET_ERRNO = 0x7FFF0000, 0x7FC00000, 0x50000
_IOCTL_NOTIF_RECV, _IOCTL_NOTIF_SEND, _IOCTL_NOTIF_ADDFD = 0xC0502100, 0xC0182101, 0x40182103
_USER_NOTIF_FLAG_CONTINUE, _ADDFD_FLAG_SEND = 1, 2
_NOTIF, _NOTIF_RESP, _NOTIF_ADDFD = map(struct.Struct, ("QIIiIQ6Q", "QqiI", "QIIII"))
_DATA_NR, _DATA_ARCH, _DATA_ARGS = 0, 4, 16  # The offsets of the fields of `struct seccomp_data`.
# From <linux/filter.h>: BPF_LD | BPF_ABS, BPF_JMP | BPF_JEQ, BPF_JMP | BPF_JSET, BPF_ALU | BPF_NEG and BPF_RET.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _NEGATE, _RETURN = 0x20, 0x15, 0x45, 0x84, 0x06
# From the C library's and the kernel's other headers.
_AF_NETLINK, _SO_BINDTODEVICE, _SOCK_TYPE_MASK, _UIO_MAXIOV, _MMSGHDR_SIZE, _SOCKADDR_SIZE = 16, 25, 0xF, 1024, 64, 128
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _O_PATH, _PATH_MAX = -100, 0x100, 0o10000000, 4096

# MSG_NOSIGNAL | MSG_CONFIRM | MSG_EOR marks the `sendmsg` that connects the guard, which nobody could yet answer.
_HANDING_OVER = 0x4880
# A call is not held if the argument at this position has this value. A `sendto` with no address is a plain `send`.
_HARMLESS = {"socket": (0, _socket.AF_UNIX), "sendto": (5, 0), "sendmsg": (2, _HANDING_OVER)}
_MOST_PROCESSES = 1900  # A filter may have 4,096 steps, and each process takes two.

Step = tuple[int, int, int, int]  # A `struct sock_filter`: what to do, the steps to skip if true and if false, a value.


class Guard:
    """Made before a fork. The child then calls `confine`, and its parent calls `serve`."""

    def __init__(self, writable: dict[str, bool], closed_ports: set[int] | None) -> None:
        """Each entry of `writable` holds from its path down. With no `closed_ports`, the network is open."""
        self.writable, self.closed_ports = writable, closed_ports
        self.abstract_sockets = set() if closed_ports is None else _abstract_sockets()
        self.side = int(os.uname().machine == _MACHINES[1])  # Which of each pair of numbers applies.
        held = (name for name in _HELD_CALLS if name != "socket" or closed_ports is not None)
        self.calls = {number: name for name in held if (number := _HELD_CALLS[name][self.side])}
        self.parents_end, self.childs_end = _socket.socketpair()

    def confine(self, *, guard_signals: bool) -> None:
        """Does nothing where the kernel refuses, as it does inside another such guard. `gate doctor` then says so."""
        if os.uname().machine in _MACHINES:
            steps = self._filter(_other_processes() if guard_signals else [])
            code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
            program = struct.pack("HP", len(steps), ctypes.addressof(code))  # A `struct sock_fprog`.
            flags = _FILTER_FLAG_NEW_LISTENER | _FILTER_FLAG_WAIT_KILLABLE_RECV
            if (listener := ctypes.CDLL(None).syscall(_SECCOMP[self.side], _SET_MODE_FILTER, flags, program)) >= 0:
                file = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
                self.childs_end.sendmsg([b"."], [file], _HANDING_OVER)
                os.close(listener)
        self.childs_end.close()

    def _filter(self, processes: list[int]) -> list[Step]:
        """The program that the kernel runs for every call. It loads one value at a time, and tests that."""
        allow, hold = (_RETURN, 0, 0, _RET_ALLOW), (_RETURN, 0, 0, _RET_USER_NOTIF)
        # A 32-bit program numbers its calls differently, and is left to Landlock.
        steps = [(_LOAD, 0, 0, _DATA_ARCH), (_IF_EQUAL, 1, 0, _AUDIT_ARCH[self.side]), allow, (_LOAD, 0, 0, _DATA_NR)]
        # io_uring would connect without a system call. Programs do without it on older kernels and in Docker.
        steps += _if_equal(_IO_URING_SETUP[self.side], (_RETURN, 0, 0, _RET_ERRNO | errno.ENOSYS))
        for number, name in self.calls.items():
            exception = []
            if name in _HARMLESS:
                position, value = _HARMLESS[name]
                exception = [(_LOAD, 0, 0, _DATA_ARGS + 8 * position), *_if_equal(value, allow)]
            steps += _if_equal(number, *exception, hold)
        # Signals are not held, or a shell's `kill a b` could be interrupted as `a` ends.
        for tests_left, numbers in zip(range(len(_SIGNAL_CALLS), 0, -1), _SIGNAL_CALLS, strict=True):
            steps.append((_IF_EQUAL, tests_left, 0, numbers[self.side]))  # A match skips past the next `allow`.
        steps += [allow, (_LOAD, 0, 0, _DATA_ARGS)]
        steps += [(_IF_ANY_BIT, 0, 1, 1 << 31), (_NEGATE, 0, 0, 0)]  # A negative id stands for a group of processes.
        for process in processes:
            steps += _if_equal(process, (_RETURN, 0, 0, _RET_ERRNO | errno.EPERM))
        return [*steps, allow]

    def serve(self) -> None:
        """Answers until its process ends with the command. Should it stop, every held call fails."""
        self.childs_end.close()
        _, files, _, _ = self.parents_end.recvmsg(1, _socket.CMSG_SPACE(4))
        if not files:
            return
        (listener,) = struct.unpack("i", files[0][2])
        with open(listener, "rb", buffering=0):  # Closes it, whatever happens.
            while True:
                try:
                    self._answer(listener, fcntl.ioctl(listener, _IOCTL_NOTIF_RECV, bytes(_NOTIF.size)))
                except (FileNotFoundError, InterruptedError):  # The caller has been interrupted, or has ended.
                    continue

    def _answer(self, listener: int, request: bytes) -> None:
        ticket, process, _, number, _, _, *arguments = _NOTIF.unpack(request)
        name, refusal = self.calls[number], 0
        if name != "socket":
            try:
                refusal = self._judge(process, name, arguments)
            except (OSError, OverflowError, struct.error):
                refusal = 0  # The kernel reports a bad argument. A process that forbids tracing is left to Landlock.
        elif _as_int(arguments[0]) != _AF_NETLINK:  # That family only asks the kernel about this machine's addresses.
            try:
                return _give_loopback_socket(listener, ticket, *map(_as_int, arguments[:3]))
            except OSError as error:
                refusal = error.errno or errno.EACCES
        flags = 0 if refusal else _USER_NOTIF_FLAG_CONTINUE
        fcntl.ioctl(listener, _IOCTL_NOTIF_SEND, _NOTIF_RESP.pack(ticket, 0, -refusal, flags))

    def _judge(self, process: int, name: str, arguments: list[int]) -> int:
        """An error number, or 0 to let the call through. The arguments are in the order of each call's manual page."""
        folder, flags = _AT_FDCWD, _AT_SYMLINK_NOFOLLOW if name == "lchown" else 0
        match name, arguments:
            case ("connect", [_, address, size, *_]) | ("sendto", [_, _, _, _, address, size]):
                return self._judge_address(process, address, size)
            case ("sendmsg" | "sendmmsg", [_, headers, count, *_]):
                # Each message's header starts with where its address is, and how long.
                messages = range(min(_as_int(count), _UIO_MAXIOV) if name == "sendmmsg" else 1)
                places = (struct.unpack("QI", _read(process, headers + _MMSGHDR_SIZE * each, 12)) for each in messages)
                return next(filter(None, (self._judge_address(process, *place) for place in places)), 0)
            case ("fchmodat2", [folder, path, _, flags, *_]) | ("fchownat", [folder, path, _, _, flags, _]):
                pass
            case ("fchmodat", [folder, path, *_]):
                pass
            case _:  # chmod, chown, lchown and truncate.
                path = arguments[0]
        return 0 if self._may_write(process, _read(process, path, _PATH_MAX), _as_int(folder), flags) else errno.EACCES

    def _judge_address(self, process: int, pointer: int, size: int) -> int:
        """A closed service seems not to be running, as it does with namespaces. Many suites test for that error."""
        address = _read(process, pointer, min(_as_int(size), _SOCKADDR_SIZE)) if pointer and _as_int(size) > 0 else b""
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == _socket.AF_UNIX:
            name = address[2:]
            is_open = name not in self.abstract_sockets if name[:1] == b"\0" else self._may_write(process, name)
            return 0 if is_open else errno.ECONNREFUSED
        if self.closed_ports is None or family not in (_socket.AF_INET, _socket.AF_INET6):
            return 0
        # See ip(7) and ipv6(7). An IPv6 address that starts with ::ffff: stands for an IPv4 one.
        host = address[4:8] if family == _socket.AF_INET else address[8:24].removeprefix(bytes(10) + b"\xff\xff")
        is_loopback = host.startswith(b"\x7f") if len(host) == 4 else host == bytes(15) + b"\1"
        if any(host) and not is_loopback:  # An address of all zeros also means this machine.
            return errno.ENETUNREACH
        return errno.ECONNREFUSED if int.from_bytes(address[2:4], "big") in self.closed_ports else 0

    def _may_write(self, process: int, name: bytes, folder: int = _AT_FDCWD, flags: int = 0) -> bool:
        """Finds the file as the caller would, and then the nearest rule above it. Raises OSError for no file."""
        own = f"/proc/{process}/"
        path = os.fsdecode(name.partition(b"\0")[0])
        for alias, meaning in (("/proc/self/", own), ("/proc/thread-self/", own), ("/dev/fd/", f"{own}fd/")):
            path = meaning + path.removeprefix(alias) if path.startswith(alias) else path
        start = own + ("cwd" if folder == _AT_FDCWD else f"fd/{folder}")
        no_follow = os.O_NOFOLLOW if path and flags & _AT_SYMLINK_NOFOLLOW else 0
        file = os.open(os.path.join(start, path) if path else start, _O_PATH | no_follow)
        try:
            real = os.readlink(f"/proc/self/fd/{file}")
        finally:
            os.close(file)
        while real not in self.writable and real.startswith("/") and real != "/":
            real = os.path.dirname(real)
        return self.writable.get(real, False)


def _if_equal(value: int, *steps: Step) -> list[Step]:
    """The steps run only if what was last loaded has this value."""
    return [(_IF_EQUAL, 0, len(steps), value), *steps]


def _give_loopback_socket(listener: int, ticket: int, family: int, kind: int, protocol: int) -> None:
    """Makes the socket for the caller, tied to the loopback device. So other hosts cannot reach a suite's servers."""
    if family not in (_socket.AF_INET, _socket.AF_INET6):
        raise OSError(errno.EAFNOSUPPORT, "no network")
    if kind & _SOCK_TYPE_MASK not in (_socket.SOCK_STREAM, _socket.SOCK_DGRAM):
        raise OSError(errno.EPERM, "no raw sockets")
    made = _socket.socket(family, kind, protocol)
    try:
        made.setsockopt(_socket.SOL_SOCKET, _SO_BINDTODEVICE, b"lo")
        request = _NOTIF_ADDFD.pack(ticket, _ADDFD_FLAG_SEND, made.fileno(), 0, kind & os.O_CLOEXEC)
        fcntl.ioctl(listener, _IOCTL_NOTIF_ADDFD, request)
    finally:
        made.close()


def _read(process: int, pointer: int, size: int) -> bytes:
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, pointer)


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
