"""Notices that a user's function leaks files, sockets, threads, processes or memory, before a call fails for it.

It runs on the user's interpreter, so it uses only the standard library of Python 3.8. The file's name has a prefix so
that it cannot hide a module of the user's.
"""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import sys
import threading

_FILES = "open files and sockets"
_THREADS = "threads"
_PROCESSES = "child processes"
_MEMORY = "MB of memory"
_ADDRESSES = "MB of address space"
# How much a process may gain after its first call. A run has many such processes, which share the machine.
_ALLOWED_GROWTH = {_FILES: 256, _THREADS: 64, _PROCESSES: 32, _MEMORY: 200}
_LIMITS = {_FILES: (resource.RLIMIT_NOFILE, 1), _ADDRESSES: (resource.RLIMIT_AS, 2**20)}
# The share of the room under a limit that leaks may take. The rest is for what a call opens and closes again.
_SHARE_OF_ROOM = 0.5
_PAGE_BYTES = resource.getpagesize()


class ResourceWatch:
    """Compares what this process holds from call to call. Create it once the user's file has loaded."""

    def __init__(self) -> None:
        # These files stay open, since reading them again is quicker, and still works when no descriptor is left.
        self._status = _opened("/proc/self/stat")
        self._children = _opened(f"/proc/self/task/{os.getpid()}/children")
        self._at_load = self._last = self._in_use()
        self._after_first_call: dict[str, int] | None = None

    def leak(self) -> str:
        """Call this after each call. Returns what has piled up if the process should be replaced, and otherwise ""."""
        now, before = self._in_use(), self._last
        self._last = now
        # The first call often loads a model or opens a pool of connections, and that is no leak.
        first = self._after_first_call = self._after_first_call or now
        for name, used in now.items():
            gained = used - self._at_load.get(name, used)
            step = used - before.get(name, used)
            if step <= 0:
                continue
            allowed = _ALLOWED_GROWTH.get(name, float("inf"))
            if name == _MEMORY:
                # A large process is slow to start, and its use of memory varies more.
                allowed = max(allowed, self._at_load[name] / 2)
            if used - first.get(name, used) > allowed or self._is_near_limit(name, gained, step):
                return f"{gained:,} more {name}"
        return ""

    def _is_near_limit(self, name: str, gained: int, step: int) -> bool:
        """Whether one more call like the last would take too much of the room under the system's limit."""
        if name not in _LIMITS:
            return False
        which, unit = _LIMITS[name]
        limit = resource.getrlimit(which)[0]
        return limit > 0 and gained + step > (limit / unit - self._at_load[name]) * _SHARE_OF_ROOM

    def _in_use(self) -> dict[str, int]:
        used = {_FILES: _open_files()}
        # The program's name comes first, and may have spaces. See proc(5) for the fields.
        fields = _read(self._status).rpartition(b")")[2].split()
        if len(fields) > 21:
            used[_THREADS] = int(fields[17])
            used[_ADDRESSES] = int(fields[20]) >> 20
            used[_MEMORY] = int(fields[21]) * _PAGE_BYTES >> 20
            used[_PROCESSES] = len(_read(self._children).split())
        else:
            used[_THREADS] = threading.active_count()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            used[_MEMORY] = peak >> (20 if sys.platform == "darwin" else 10)
        return used


def _open_files() -> int:
    try:
        return len(os.listdir("/dev/fd"))
    except OSError as error:
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0] if error.errno == errno.EMFILE else 0


def _opened(path: str) -> int | None:
    try:
        return os.open(path, os.O_RDONLY)
    except OSError:
        return None


def _read(descriptor: int | None) -> bytes:
    with contextlib.suppress(OSError):
        if descriptor is not None:
            return os.pread(descriptor, 8192, 0)
    return b""
