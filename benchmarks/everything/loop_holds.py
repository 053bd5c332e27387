"""Measures how long an event loop is kept from answering."""

import asyncio
import faulthandler
import signal
import sys
import threading
import time

_BEAT_SECONDS = 0.004
_STACK_AFTER_SECONDS = 0.09


class Holds:
    """Keeps the longest holds of the running loop since the last `reset`, in seconds.

    `callback` is the CPU time of the longest single callback. `gap` is the longest wall time between two beats of a
    timer, which also catches another thread that keeps the interpreter lock, and a busy machine. `busy_gap` counts only
    as much of a gap as this process spent computing, so the machine's load does not raise it.
    """

    def __init__(self, *, prints_stacks: bool = False) -> None:
        self._prints_stacks = prints_stacks
        if prints_stacks:
            faulthandler.register(signal.SIGVTALRM, sys.__stderr__, all_threads=True)
        self.reset()
        self._time_callbacks()
        self._beat()

    def reset(self) -> None:
        self.callback = self.gap = self.busy_gap = 0.0
        self._last_beat = time.perf_counter(), time.process_time()

    def _time_callbacks(self) -> None:
        run, thread = asyncio.Handle._run, threading.get_ident()

        def timed(handle: asyncio.Handle) -> None:
            began = time.thread_time()
            run(handle)
            if threading.get_ident() == thread:
                self.callback = max(self.callback, time.thread_time() - began)

        asyncio.Handle._run = timed

    def _beat(self) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        gap = wall - self._last_beat[0]
        self.gap = max(self.gap, gap)
        self.busy_gap = max(self.busy_gap, min(gap, cpu - self._last_beat[1]))
        self._last_beat = wall, cpu
        if self._prints_stacks:
            signal.setitimer(signal.ITIMER_VIRTUAL, _STACK_AFTER_SECONDS)
        asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)
