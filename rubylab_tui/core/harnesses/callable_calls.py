"""Calls a user's callable in this process, on a thread or an event loop where it cannot hold up the runner."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import queue
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.immutable import immutable

# How long closing waits for calls that were told to stop. One that is blocked outside Python may never do so.
_STOP_SECONDS = 0.5


class CallStopped(BaseException):
    """Raised inside a sync function whose trial has timed out or was cancelled."""


@immutable(kw_only=True)
class Outcome:
    """What a call returned or raised, and how long it took."""

    value: Any = None
    error: BaseException | None = None
    seconds: float


class Call:
    """One call of the function. `report` gets its outcome, on the thread where the call ended."""

    def __init__(
        self, arguments: Sequence[Any], variables: contextvars.Context, report: Callable[[Outcome], None]
    ) -> None:
        self.arguments = arguments
        self.variables = variables
        self.report = report
        self.is_stopped = False
        self.lock = threading.Lock()
        self.interrupt: Callable[[], object] | None = None
        """Stops the call where it is running now. It is set, cleared and used only under `lock`."""

    def stop(self) -> None:
        """Tells the call to stop, without waiting for that."""
        with self.lock:
            self.is_stopped = True
            if self.interrupt:
                self.interrupt()


class Caller:
    """Makes the calls of one run. Each sync call has a thread to itself, and threads are reused."""

    def __init__(self, given: GivenCallable) -> None:
        self._given = given
        function = given.function
        self._is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        self._waiting: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads: list[threading.Thread] = []
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, call: Call) -> None:
        if self._is_async:
            self._await_on_loop(call, lambda: self._given.function(*call.arguments), 0.0)
            return
        if not self._idle.acquire(blocking=False):
            # These are daemon threads, unlike an executor's, so that a call which hangs cannot keep Python alive.
            thread = threading.Thread(target=self._work, name="rubylab-agent", daemon=True)
            thread.start()
            self._threads.append(thread)
        self._waiting.put(call)

    def close(self) -> None:
        """Ends the threads, and waits briefly for stopped calls. It blocks, so call it in a thread."""
        for _ in self._threads:
            self._waiting.put(None)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        while self._tasks and time.monotonic() < deadline:
            time.sleep(0.002)

    def _work(self) -> None:
        # `CallStopped` may arrive just after the function has returned. So a stopped call's thread is never reused.
        with contextlib.suppress(CallStopped):
            while call := self._waiting.get():
                outcome = self._call_here(call)
                is_reusable = not call.is_stopped
                if is_reusable:
                    self._idle.release()
                if inspect.isawaitable(outcome.value):
                    # A plain function, such as a lambda around an async one, can return a coroutine.
                    self._await_on_loop(call, functools.partial(_itself, outcome.value), outcome.seconds)
                else:
                    call.report(outcome)
                if not is_reusable:
                    return

    def _call_here(self, call: Call) -> Outcome:
        began = time.perf_counter()
        try:
            try:
                with call.lock:
                    if call.is_stopped:
                        raise CallStopped
                    call.interrupt = functools.partial(_raise_in_thread, threading.get_ident())
                value = call.variables.run(self._given.function, *call.arguments)
            finally:
                with call.lock:
                    call.interrupt = None
        except BaseException as error:  # noqa: BLE001 - whatever the user's code raises is its trial's error
            return Outcome(error=error, seconds=time.perf_counter() - began)
        return Outcome(value=value, seconds=time.perf_counter() - began)

    def _await_on_loop(self, call: Call, make: Callable[[], Awaitable[Any]], seconds: float) -> None:
        loop = self._given.loop()

        def begin() -> None:
            task = loop.create_task(_await(call, make, seconds), context=call.variables)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        loop.call_soon_threadsafe(begin)


def _itself(value: Awaitable[Any]) -> Awaitable[Any]:
    return value


async def _await(call: Call, make: Callable[[], Awaitable[Any]], seconds: float) -> None:
    """Awaits the function. Nothing escapes, since a `SystemExit` would stop the caller's whole event loop."""
    task = asyncio.current_task()
    assert task is not None
    began = time.perf_counter() - seconds
    try:
        awaitable = make()
        with call.lock:
            if call.is_stopped:
                if inspect.iscoroutine(awaitable):
                    awaitable.close()
                return
            call.interrupt = functools.partial(_cancel, task)
        value = await awaitable
    except BaseException as error:
        call.report(Outcome(error=error, seconds=time.perf_counter() - began))
        # On the main thread, this may be the user's own Ctrl-C.
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise
    else:
        call.report(Outcome(value=value, seconds=time.perf_counter() - began))


def _cancel(task: asyncio.Task[Any]) -> None:
    # The caller's loop may have been closed.
    with contextlib.suppress(RuntimeError):
        task.get_loop().call_soon_threadsafe(task.cancel)


def _raise_in_thread(thread_id: int) -> None:
    """Raises `CallStopped` in a thread as soon as it runs Python code, in the way that Ctrl-C stops the main thread.

    Otherwise a function in a loop would go on using the processor, or paying for calls, until the program ended.
    """
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(CallStopped))
