"""The `python` harness, which calls a function of the user's in a pool of child processes."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.attempt import Answer, Channel, EventKind, Reason, StopRunError
from rubylab_tui.core.domain.dialogue import Turn, messages_json
from rubylab_tui.core.domain.errors import at_line
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.templates import fill_table
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.harnesses.base import Respond
from rubylab_tui.core.harnesses.python_context import (
    check_needs_no_context,
    overridden_attributes,
    settings_for_context,
    trace_reported,
    trial_for_context,
)
from rubylab_tui.core.harnesses.python_files import FILE_MESSAGES, PythonFiles
from rubylab_tui.core.harnesses.python_process import SERVER, Child, ChildGoneError
from rubylab_tui.core.harnesses.python_usage import call_in, charge_late_spans, gateway_has_counted, note_late
from rubylab_tui.core.harnesses.replies import read_output
from rubylab_tui.core.network.proxies import with_loopback_direct
from rubylab_tui.core.sandbox.processes import Launch, Process, StartError, stderr_tail
from rubylab_tui.core.trial.context import TrialContext
from rubylab_tui.core.trial.setup import RunSetup
from rubylab_tui.core.trial.spans.variables import SPAN_LIMITS, check_sdk_is_on

if TYPE_CHECKING:
    from rubylab_tui.core.harnesses.python_spans import PythonSpans

_LOAD_SECONDS = 120.0


class PythonHarness:
    """Keeps a pool of child processes for one run, and lends one to each conversation."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._agent = setup.agent
        self._file, _, self._function = setup.agent.options["function"].rpartition(":")
        self._python: str = setup.agent.options.get("python", "")
        self._has_otel: bool = setup.agent.options.get("otel", False)
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._retiring: list[asyncio.Task[None]] = []
        self._with_context = False
        self._files = PythonFiles(setup)
        # The attributes of the context that hold an overridden setting.
        self._overridden: list[str] = []

    async def open(self, context: TrialContext, overridden: Collection[str]) -> None:
        self._overridden = overridden_attributes(self._agent, overridden)
        if self._has_otel:
            check_sdk_is_on(self._agent, {} if context.is_sandboxed else self._setup.variables)
        await self._put_back(await self._start_child(context), context)
        if not self._with_context:
            check_needs_no_context(self._agent, overridden, self._file)

    async def close(self) -> None:
        await asyncio.gather(*self._retiring)
        await asyncio.gather(*map(self._retire, list(self._children)))

    @contextlib.asynccontextmanager
    async def conversation(self, context: TrialContext) -> AsyncIterator[Respond]:
        """Starts a conversation, all of which is served by one child."""
        trial_info = await trial_for_context(self._agent, context)
        child = await self._take_child(context)
        child.trial += 1
        trial_info["trial"] = child.trial
        if self._with_context or self._has_otel:
            child.late_spenders[child.trial] = context.channel.late_spender()
        if child.gateway:
            await context.reuse_gateway(self._agent, child.gateway)
        try:
            yield lambda turn: self._answer(child, context, turn, trial_info)
        except BaseException:
            await self._retire(child)
            raise
        finally:
            _trace_prints(child, context.channel)
        await self._put_back(child, context)

    async def _put_back(self, child: Child, context: TrialContext) -> None:
        """Returns a child to the pool, unless it is tied to this trial or has leaked too much."""
        if not _reuses_children(context):
            await self._retire(child)
        elif child.leak:
            detail = f"It holds {child.leak} than when it was loaded."
            context.channel.trace(EventKind.HOOK, "The agent's process is replaced after this trial", detail)
            # The trial has its answer, so it does not wait for this, and cannot time out in it.
            self._retiring.append(asyncio.create_task(self._retire(child)))
        else:
            self._idle.append(child)

    async def _answer(self, child: Child, context: TrialContext, turn: Turn, trial_info: dict[str, Json]) -> Answer:
        channel = context.channel
        self._files.report(child.unreported, channel)
        channel.trace(EventKind.REQUEST, f"Call {self._file}:{self._function}", "")
        trial_info = trial_info | {"prompt": turn.prompt}
        spans = await self._collect_spans(child, context) if self._has_otel else None
        child.send("turn", trial_info | {"input": turn.input, "messages": messages_json(turn.messages)})
        try:
            # A gateway keeps its own count of the calls in progress.
            with contextlib.nullcontext() if child.gateway else channel.calling(self._agent.model):
                message = await self._handle_messages(child, context, spans)
        except ChildGoneError as error:
            channel.spend(Call(model=self._agent.model, abandoned=True))
            await self._retire(child)
            self._files.report(child.unreported, channel)
            return Answer(problem=Reason.CRASH, message=f"The agent gave no answer: {error}.")
        except asyncio.CancelledError:
            channel.spend(Call(model=self._agent.model, abandoned=True))
            raise
        finally:
            if spans:
                spans.trace_what_arrived()
                charge_late_spans(self._setup, child)
        _trace_prints(child, channel)
        child.leak = child.leak or message.get("leak", "")
        self._files.add_modules(message["code"], child.unreported)
        self._files.report(child.unreported, channel)
        # With a gateway, the child's timing would include waits for the rate limit, so it is not used.
        seconds = None if child.gateway else message["seconds"]
        if message["kind"] == "error":
            channel.trace(EventKind.TRACEBACK, "Traceback", message["traceback"])
            place = f" ({at_line(self._file, message['line'])})" if message["line"] else ""
            return Answer(problem=Reason.CRASH, message=message["message"] + place, seconds=seconds)
        return replace(read_output(message["output"], self._agent.schema), seconds=seconds)

    async def _collect_spans(self, child: Child, context: TrialContext) -> "PythonSpans":
        from rubylab_tui.core.harnesses.python_spans import PythonSpans

        return PythonSpans(context, self._agent, await context.toolbox(self._agent), child.gateway)

    async def _handle_messages(
        self, child: Child, context: TrialContext, spans: "PythonSpans | None"
    ) -> dict[str, Json]:
        """Handles what the function reports and asks through its context, and returns its final message."""
        channel = context.channel
        reported = False
        while (message := await self._next_of_this_trial(child))["kind"] not in ("output", "error"):
            match message["kind"]:
                case "span" if spans:
                    spans.add_message(message)
                case "usage" if not gateway_has_counted(child, message):
                    (spans.report if spans else channel.spend)(call_in(message))
                    reported = True
                case "tool_call" if child.gateway:
                    child.gateway.own_tools.report(message["name"], message["arguments"], message["result"])
                case "step" | "settings_read" | "tool_call":
                    trace_reported(channel, message)
                case "call_tool":
                    reply = await (await context.toolbox(self._agent)).call_named(message["name"], message["arguments"])
                    child.send(message["ticket"], {"text": reply.text, "is_error": reply.is_error})
        if spans:
            spans.finish_with(message)
        elif not (reported or (child.gateway and child.gateway.calls)):
            # RubyLab cannot see what the function paid for, so no usage report means an unknown cost, not zero.
            channel.spend(Call(model=self._agent.model, abandoned=message["kind"] == "error"))
        return message

    async def _receive(self, child: Child) -> dict[str, Json]:
        """Returns the child's next message that is not about a file. Those belong to its process, not to a trial."""
        while (message := await child.receive())["kind"] in FILE_MESSAGES:
            await self._files.add_message(message, child.unreported)
        return message

    async def _next_of_this_trial(self, child: Child) -> dict[str, Json]:
        """Receives the next message of the trial that the child serves.

        A thread, task or fork may outlive its trial. Its usage reports are still charged, its tool calls get an error,
        and its other messages are ignored.
        """
        # A process that was forked while the agent loaded does not know the trial, and marks its spans with 0.
        while (message := await self._receive(child))["trial"] not in (child.trial, 0):
            note_late(self._setup, child, message)
            if message["kind"] == "call_tool":
                text = "The trial that this context belongs to has ended."
                child.send(message["ticket"], {"text": text, "is_error": True})
        return message

    async def _take_child(self, context: TrialContext) -> Child:
        while self._idle:
            child = self._idle.pop()
            if not child.process.exited.done():
                return child
        with context.channel.off_clock():
            # A process that leaked may hold a port or a lock that its successor needs.
            await asyncio.shield(asyncio.gather(*self._retiring))
            self._retiring = [task for task in self._retiring if not task.done()]
            return await self._start_child(context)

    async def _launch(self, context: TrialContext, descriptor: int, given: dict[str, str]) -> Process:
        agent = self._agent
        root = self._setup.root
        values = context.placeholder_values(agent)
        python = os.path.normpath(root / self._python) if os.sep in self._python else self._python or sys.executable
        words = [python, "-u", str(SERVER), str(descriptor), str(root), str(root / self._file), self._function]
        given = given | {"PYTHONIOENCODING": "utf-8:backslashreplace"}
        if context.is_sandboxed:
            command = (python, str(SERVER), str(root / self._file))
            return await context.start(agent, command, words, given | context.variables(agent.env, values), descriptor)
        # A child that will serve many trials must not get this trial's own variables.
        own = (
            context.variables(agent.env, values)
            if context.has_environment
            else fill_table(agent.env, values, self._setup.variables)
        )
        variables = with_loopback_direct(self._setup.variables | given | own)
        return await Process.start(
            Launch(argv=words, folder=root, variables=variables, prints_only=True, descriptors=(descriptor,))
        )

    async def _start_child(self, context: TrialContext) -> Child:
        """Starts a child and waits until it has loaded the function. Raises `StopRunError` if it cannot."""
        agent = self._agent
        try:
            async with contextlib.AsyncExitStack() as cleanup:
                gateway = await context.gateway(agent, cleanup)
                given = (gateway.variables if gateway else {}) | (SPAN_LIMITS if self._has_otel else {})
                child = await Child.start(lambda descriptor: self._launch(context, descriptor, given))
                child.gateway = gateway
                child.cleanup = cleanup.pop_all()
        except StartError as error:
            raise StopRunError(
                f"{self._python or 'Python'} cannot be started: {error}",
                where=agent.file,
                fix="Check its python setting: a path from the agents folder, or a program on the PATH.",
            ) from None
        self._children.add(child)
        settings = settings_for_context(agent) | {"is_reused": _reuses_children(context)}
        answers = [str(path) for path in self._setup.answers]
        child.send("settings", settings | {"overridden": self._overridden, "answers": answers, "otel": self._has_otel})
        try:
            async with asyncio.timeout(max(_LOAD_SECONDS, agent.timeout)):
                # The spans that the agent writes while it loads belong to no trial.
                while (message := await self._receive(child))["kind"] == "span":
                    pass
        except (ChildGoneError, TimeoutError) as error:
            problem = f"{str(error) or 'it took too long'} {stderr_tail(child.process.take_prints())}"
            message = {"kind": "error", "line": None, "message": problem}
        if message["kind"] == "no_sdk":
            await self._retire(child)
            raise StopRunError(
                f"it has otel = true, and its Python cannot load the OpenTelemetry SDK: {message['message']}",
                where=agent.file,
                fix=f'Install opentelemetry-sdk for {message["python"]}, or name another one with python = "...".',
            )
        if message["kind"] == "error":
            await self._retire(child)
            missing = message["message"].startswith("ModuleNotFoundError")
            fix = f'Name an interpreter that has it, with python = "..." in {agent.file}.'
            raise StopRunError(
                f"the agent cannot be loaded: {message['message'].strip()}",
                where=at_line(self._file, message["line"]),
                fix=fix if missing else "Fix the code and try again.",
            )
        self._with_context = message["with_context"]
        self._files.add_modules(message["code"], child.unreported)
        return child

    async def _retire(self, child: Child) -> None:
        """Ends a child, and charges for any usage that it reported at the last moment."""
        for message in await child.close():
            note_late(self._setup, child, message)
        charge_late_spans(self._setup, child)
        self._children.discard(child)


def _reuses_children(context: TrialContext) -> bool:
    """Whether a child may serve another trial. A sandbox, or the trial's own database, ties it to one."""
    return not (context.is_sandboxed or context.has_environment)


def _trace_prints(child: Child, channel: Channel) -> None:
    if printed := child.process.take_prints():
        channel.trace(EventKind.PRINTED, "Printed", printed)
