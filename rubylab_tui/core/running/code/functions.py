"""Calls the grading functions of one file, in child processes that are reused. See `grading/child/serve_checks.py`."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from rubylab_tui.core.domain.code_marks import WRITTEN_BY_GRADER, CodeResult
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.fingerprints import fingerprint_of
from rubylab_tui.core.harnesses.python_process import Child, ChildGoneError
from rubylab_tui.core.planning.function_files import FunctionFile
from rubylab_tui.core.sandbox.processes import stderr_tail

# A second child starts only while the first is busy. A few are enough that one slow call does not hold up the run.
_MAX_CHILDREN = 4
# The child reports its own timeout, with the line. It is killed if it cannot, as in the middle of a call into C.
_GRACE_SECONDS = 1.0

Provide = Callable[[str], Awaitable[str | None]]
"""Returns the trial's `folder` or its `database_url`, given that name."""


class FunctionPool:
    """The child processes that have loaded one file. A child that dies, hangs or leaks is replaced by the next call."""

    def __init__(self, file: FunctionFile, variables: dict[str, str], check_unchanged: Callable[[], None]) -> None:
        """`check_unchanged` is called whenever a child has read code, and raises if that is not the run's code."""
        self._file = file
        self._folder = (file.root / file.settings_file).parent.resolve()
        self._variables = variables
        self._check_unchanged = check_unchanged
        self._functions: dict[str, Json] = {}
        self._hashes: dict[str, tuple[Json, str]] = {}
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._turns = asyncio.Semaphore(_MAX_CHILDREN)

    async def open(self) -> None:
        """Starts the first child. Raises `RubyLabError` if it cannot load the file."""
        self._idle.append(await self._start_child())

    def takes_trial(self, name: str) -> bool:
        return 3 in self._functions[name]["takes"]

    async def close(self) -> None:
        await asyncio.gather(*map(self._retire, list(self._children)))

    async def call(
        self, name: str, arguments: dict[str, Json], timeout: float, provide: Provide, data: dict[str, str]
    ) -> CodeResult:
        """Calls a function. Raises `RubyLabError`, with the file and the line, if it gives no result.

        The hash of each file that the function opened is added to `data`, by its path from the suite's folder.
        """
        async with self._turns:
            child = await self._take_child()
            try:
                async with asyncio.timeout(timeout + _GRACE_SECONDS):
                    child.send("call", {"name": name, "timeout": timeout, **arguments})
                    while "ask" in (reply := await child.receive()):
                        child.send("answer", await provide(reply["ask"]))
            except TimeoutError:
                reply = {"timed_out": True}
            except ChildGoneError as error:
                reply = {"error": f"gave no result: {error}. {stderr_tail(child.process.take_prints())}".strip()}
            except BaseException:
                # The child is still busy, and its reply would be taken for the next call's.
                await self._retire(child)
                raise
            # Only a call that returned or raised gets this field, so without it the child is of no more use.
            if "has_imported" in reply and not reply["leak"]:
                self._idle.append(child)
            else:
                await self._retire(child)
        if reply.get("has_imported"):
            self._check_unchanged()
        for path, version in reply.get("opened", {}).items():
            file = os.path.relpath(path, self._folder)
            if data.get(file) != WRITTEN_BY_GRADER:
                data[file] = await self._hash_of(path, version)
        if "result" in reply:
            return CodeResult(**reply["result"])
        problem = reply.get("error") or f"did not return within {timeout:g} s"
        raise RubyLabError(f"{name} {problem}", where=self._file.place(reply, self._functions[name]["line"]))

    async def _hash_of(self, path: str, version: Json) -> str:
        """Returns a file's hash. It is read again only when the child reports another time or size."""
        if version == "written":
            return WRITTEN_BY_GRADER
        if path not in self._hashes or self._hashes[path][0] != version:
            self._hashes[path] = version, await asyncio.to_thread(fingerprint_of, Path(path), may_sample=False)
        return self._hashes[path][1]

    async def _take_child(self) -> Child:
        while self._idle:
            child = self._idle.pop()
            if not child.process.exited.done():
                return child
            await self._retire(child)
        return await self._start_child()

    async def _start_child(self) -> Child:
        try:
            child, description = await self._file.load(self._variables)
            self._children.add(child)
        finally:
            # If an edit is why the file no longer loads, the run stops, so that it can be resumed once that is undone.
            self._check_unchanged()
        self._functions = description["functions"]
        return child

    async def _retire(self, child: Child) -> None:
        await child.close()
        self._children.discard(child)
