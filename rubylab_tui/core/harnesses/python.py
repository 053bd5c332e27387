"""The `python` harness: a function of the user's, in a pool of children that is new for each run."""

import asyncio
import os
from collections.abc import Collection
from dataclasses import replace

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attempt import Answer, Channel, EventKind, Reason, StopRunError
from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.provider import Call, Usage
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.harnesses.answers import read_answer
from rubylab_tui.core.harnesses.base import Setup
from rubylab_tui.core.harnesses.python_process import Child, ChildGoneError

_LOAD_SECONDS = 120.0
_CONTEXT_KEYS = ("model", "effort", "prompt", "prompt_file", "skills", "params")


class PythonHarness:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._agent = setup.agent
        self._file = (setup.agent.function or "").rpartition(":")[0]
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._unreported: dict[Child, dict[str, str]] = {}
        self._with_context = False
        schema = setup.agent.schema
        self._text_is_json = schema is not None and "string" not in schemas.types(schema, schema)

    async def open(self, overridden: Collection[str]) -> None:
        self._idle.append(await self._start_child())
        for key in overridden:
            if key.split(".")[0] in _CONTEXT_KEYS and not self._with_context:
                raise RubyLabError(
                    f"overriding '{key}' would change nothing, because the function takes no context",
                    where=self._file,
                    fix="Give it a second parameter, context, and read the setting from there.",
                )

    async def close(self) -> None:
        for child in self._children:
            child.close()
        await asyncio.gather(*(child.exited for child in self._children))

    async def answer(self, case_input: Json, channel: Channel) -> Answer:
        child = await self._take_child(channel)
        try:
            self._report_code(self._unreported.pop(child, {}), channel)
            channel.trace(EventKind.REQUEST, f"Call {self._agent.function}", case_input)
            child.send(case_input)
            try:
                answer = await self._converse(child, channel)
            except (ChildGoneError, asyncio.CancelledError):
                channel.spend(Call(model=self._agent.model, abandoned=True))
                raise
        except ChildGoneError as error:
            self._retire(child)
            return Answer(problem=Reason.CRASH, message=f"The agent gave no answer: {error}.")
        except BaseException:
            self._retire(child)
            raise
        finally:
            if printed := child.take_prints():
                channel.trace(EventKind.PRINTED, "Printed", printed)
        self._idle.append(child)
        return answer

    async def _converse(self, child: Child, channel: Channel) -> Answer:
        reported = False
        while (message := await child.receive())["kind"] in ("step", "usage"):
            if message["kind"] == "step":
                channel.trace(EventKind.STEP, message["title"], message["detail"])
                continue
            usage, reported = None, True
            if tokens := message["tokens"]:
                usage = Usage(input_tokens=tokens[0], output_tokens=tokens[1], cached_tokens=tokens[2])
            channel.spend(Call(model=message["model"], usage=usage, cost_usd=message["cost_usd"]))
        if not reported:
            # RubyLab cannot see what the function paid for, so silence is an unknown cost and not a free answer.
            channel.spend(Call(model=self._agent.model, abandoned=message["kind"] == "error"))
        self._report_code(message["code"], channel)
        if message["kind"] == "error":
            channel.trace(EventKind.TRACEBACK, "Traceback", message["traceback"])
            place = f" ({at_line(self._file, message['line'])})" if message["line"] else ""
            return Answer(problem=Reason.CRASH, message=message["message"] + place, seconds=message["seconds"])
        output = message["output"]
        channel.trace(EventKind.REPLY, "Returned", output)
        if isinstance(output, str):
            return replace(read_answer(output, as_json=self._text_is_json), seconds=message["seconds"])
        return Answer(output=output, seconds=message["seconds"])

    def _report_code(self, code: dict[str, str], channel: Channel) -> None:
        if code:
            channel.loaded({os.path.relpath(file, self._setup.root): digest for file, digest in code.items()})

    async def _take_child(self, channel: Channel) -> Child:
        while self._idle:
            child = self._idle.pop()
            if not child.exited.done():
                return child
        with channel.off_clock():
            return await self._start_child()

    async def _start_child(self) -> Child:
        try:
            child = await Child.start(self._setup)
        except OSError as error:
            raise StopRunError(
                f"{self._agent.python or 'Python'} cannot be started: {error.strerror}",
                where=self._agent.file,
                fix="Check its python key: a path from the agents folder, or a program on the PATH.",
            ) from None
        self._children.add(child)
        try:
            async with asyncio.timeout(max(_LOAD_SECONDS, self._agent.timeout)):
                message = await child.receive()
        except (ChildGoneError, TimeoutError) as error:
            last_words = child.take_prints().strip().rpartition("\n")[2]
            message = {
                "kind": "error",
                "line": None,
                "message": f"{str(error) or 'it took too long'} {last_words}",
            }
        if message["kind"] == "error":
            self._retire(child)
            missing = message["message"].startswith("ModuleNotFoundError")
            fix = f'Name an interpreter that has it, with python = "..." in {self._agent.file}.'
            raise StopRunError(
                f"the agent cannot be loaded: {message['message'].strip()}",
                where=at_line(self._file, message["line"]),
                fix=fix if missing else "Mend the code and try again.",
            )
        self._with_context = message["with_context"]
        self._unreported[child] = message["code"]
        return child

    def _retire(self, child: Child) -> None:
        child.close()
        child.exited.add_done_callback(lambda _: self._children.discard(child))
