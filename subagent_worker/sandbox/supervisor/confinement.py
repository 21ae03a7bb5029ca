"""Confines this process irreversibly: Landlock for files, seccomp for sockets, no capabilities."""

import ctypes
import errno
import os
import stat
import struct

from . import libc
from .messages import LandlockPolicy

OLDEST_ABI = 3  # Older versions let any file be truncated.
SCOPES_ABI = 6
UNIX_SOCKETS_ABI = 9

# From linux/landlock.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
_RIGHTS_OF_OLDEST_ABI = (1 << 15) - 1
_RIGHTS_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_ABSTRACT_SOCKETS_AND_SIGNALS = 3

# From linux/prctl.h, capability.h, seccomp.h, filter.h, audit.h and socket.h.
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 4, 22, 38, 2
_CAPABILITY_VERSION = 0x20080522
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_ARCHITECTURE_AND_SOCKET_CALL = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_AF_UNIX, _AF_NETLINK = 1, 16


def landlock_abi() -> int:
    try:
        return libc.call("syscall", _CREATE_RULESET, None, 0, _GET_VERSION)
    except OSError:
        return 0


def confine(policy: LandlockPolicy) -> None:
    abi = min(landlock_abi(), policy["abi"] or UNIX_SOCKETS_ABI)
    if abi < OLDEST_ABI:
        raise OSError("Landlock is not available on this host")
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1)
    _restrict_files(policy, abi)
    if not policy["network"] or abi < UNIX_SOCKETS_ABI:
        _install(_socket_filter(network=policy["network"], unix=abi >= UNIX_SOCKETS_ABI))


def drop_privileges() -> None:
    """Drop all capabilities, and stop children from reading this process's memory and files."""
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1)  # So root does not regain its capabilities on exec.
    libc.call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    libc.prctl(_PR_SET_DUMPABLE, 0)


def scope_signals(*, is_confined: bool) -> None:
    """If the kernel supports it, let this thread and its children signal only each other."""
    if landlock_abi() >= SCOPES_ABI:
        # Once files are confined, each further ruleset must allow moves between folders anew.
        ruleset = _ruleset(_REFER if is_confined else 0, _ABSTRACT_SOCKETS_AND_SIGNALS)
        if is_confined:
            _grant(ruleset, "/", _REFER)
        libc.call("syscall", _RESTRICT_SELF, ruleset, 0)


def _ruleset(rights: int, scopes: int) -> int:
    attributes = struct.pack("QQQ", rights, 0, scopes)
    return libc.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)


def _restrict_files(policy: LandlockPolicy, abi: int) -> None:
    rights = _RIGHTS_OF_OLDEST_ABI | (_RESOLVE_UNIX if abi >= UNIX_SOCKETS_ABI else 0)
    ruleset = _ruleset(rights, _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SCOPES_ABI else 0)
    _grant(ruleset, "/", _READ_DIR)  # Otherwise no parent of a hidden path could be listed.
    for path in policy["readable"]:
        _grant(ruleset, path, _READ_FILE | _EXECUTE)
    for path in policy["writable"]:
        _grant(ruleset, path, rights)
    libc.call("syscall", _RESTRICT_SELF, ruleset, 0)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # The path was removed since it was listed, or this user cannot open it.
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _RIGHTS_OF_FILES
    libc.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
    os.close(target)


def _socket_filter(*, network: bool, unix: bool) -> bytes:
    """Build a seccomp filter. Landlock misses UDP and, on older kernels, Unix sockets."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURE_AND_SOCKET_CALL:
        raise OSError(f"sockets cannot be restricted on {machine}")
    architecture, socket_call = _ARCHITECTURE_AND_SOCKET_CALL[machine]

    def step(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
        return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)

    def when(test: int, value: int, verdict: int) -> bytes:
        return step(test, value, skip_if_not=1) + step(_RETURN, verdict)

    def unless(test: int, value: int, verdict: int) -> bytes:
        return step(test, value, skip_if_so=1) + step(_RETURN, verdict)

    return (
        step(_LOAD, _ARCHITECTURE)
        + unless(_IF_EQUAL, architecture, _FAIL | errno.ENOSYS)
        + step(_LOAD, _CALL_NUMBER)
        + when(_IF_AT_LEAST, _X32_CALLS, _FAIL | errno.ENOSYS)
        + when(_IF_EQUAL, _IO_URING_SETUP, _FAIL | errno.ENOSYS)  # io_uring can create sockets.
        + unless(_IF_EQUAL, socket_call, _ALLOW)
        + step(_LOAD, _FIRST_ARGUMENT)
        + when(_IF_EQUAL, _AF_UNIX, _ALLOW if unix else _FAIL | errno.EACCES)
        + when(_IF_EQUAL, _AF_NETLINK, _ALLOW)
        + step(_RETURN, _ALLOW if network else _FAIL | errno.ENETUNREACH)
    )


def _install(program: bytes) -> None:
    steps = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    libc.prctl(_PR_SET_SECCOMP, _MODE_FILTER, header)
