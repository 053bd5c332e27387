"""One model under one brief: a call to it, with its pace, retries, trace and cost."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attempt import Answer, Channel, EventKind, Reason, StopRunError, TrialError
from rubylab_tui.core.domain.dialogue import Message
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.tools import Tool
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.providers.answers import read_answer
from rubylab_tui.core.providers.apis import APIS
from rubylab_tui.core.providers.base import Brief, ModelApi, Reply
from rubylab_tui.core.providers.connection import Connection
from rubylab_tui.core.providers.faults import ProviderError, Severity, classify
from rubylab_tui.core.providers.retrying import with_retries

T = TypeVar("T")

_PROBLEMS = {
    Reason.REFUSAL: "The model refused to answer.",
    Reason.CUT_OFF: "The answer was cut off at the token limit.",
}


class Model:
    def __init__(self, brief: Brief, connection: Connection, where: str) -> None:
        """`where` is the file that names the model."""
        self.name = brief.model
        try:
            self.api: ModelApi = APIS[connection.provider.api](brief, connection.provider)
        except RubyLabError as error:
            raise RubyLabError(error.problem, where=where, fix=error.fix) from None
        self._connection = connection
        self._where = where
        self._url = connection.http.under(self.api.path)
        self._headers = connection.headers | self.api.headers
        self._is_prose = brief.is_prose
        self._is_label = schemas.is_text(brief.schema) and not brief.is_prose

    async def ask(
        self,
        items: Sequence[Json],
        channel: Channel,
        *,
        tools: Sequence[Tool] = (),
        with_schema: bool = True,
        traced: int = 0,
        step: int = 0,
    ) -> Reply:
        """The first `traced` items were in an earlier request, so the trace does not repeat them.

        `step` counts the calls that have been made for this answer.
        """
        request = self.api.request(items, tools, with_schema=with_schema)
        if step and request.get("tool_choice") not in ("auto", "none", {"type": "auto"}):
            # A tool that was forced on every call would leave the model no way to answer.
            request.pop("tool_choice", None)
        shown = request
        if traced:
            key = self.api.conversation_key
            new = request[key][len(request[key]) - len(items) + traced :]
            shown = request | {key: [f"… {count(len(request[key]) - len(new), 'item')} as sent before", *new]}
            shown |= {"tools": "… as sent before"} if tools else {}
        channel.trace(EventKind.REQUEST, f"POST {self._connection.http.address}/{self.api.path}", shown)
        content = to_json(request).encode()
        try:
            reply = await with_retries(lambda: self._call(content, channel), channel)
        except ProviderError as error:
            if error.severity is Severity.FILTERED:
                return Reply(text=str(error), items=[], problem=Reason.REFUSAL)
            if error.stops_the_run:
                certain = error.severity is not Severity.SUSPECT
                problem = f"the call to {self.name} failed: {error}"
                raise StopRunError(problem, where=self._where, fix=error.fix, certain=certain) from None
            raise TrialError(Reason.PROVIDER_ERROR, str(error)) from None
        if reply.reasoning:
            channel.trace(EventKind.REASONING, "Reasoning", reply.reasoning)
        return reply

    async def _call(self, content: bytes, channel: Channel) -> Reply:
        connection = self._connection
        sent_at = await connection.take_turn(channel)
        began = time.monotonic()
        try:
            received = await connection.http.send("POST", self._url, self._headers, content)
        except asyncio.CancelledError:
            channel.spend(Call(model=self.name, abandoned=True))
            raise
        body = connection.body_of(received.status, received.text)
        channel.trace(EventKind.REPLY, f"HTTP {received.status}", body, time.monotonic() - began)
        try:
            if received.status != 200:
                raise classify(received.status, received.headers, body)
            call = connection.call_of(self.name, body, self.api.usage(body))
            # Tokens are billed even where they bought no message.
            if call.usage:
                channel.spend(call)
            reply = self.api.reply(body)
        except ProviderError as error:
            if error.severity is Severity.THROTTLED:
                connection.pacer.answered(sent_at, refused=True)
            raise
        if not call.usage:
            channel.spend(call)
        connection.pacer.answered(sent_at, refused=False)
        return reply

    def read(self, reply: Reply) -> Answer:
        if reply.problem:
            return Answer(raw=reply.text, problem=reply.problem, message=_PROBLEMS[reply.problem])
        answer = read_answer(reply.text, as_json=not self._is_prose)
        if answer.problem:
            # A label is asked for inside an object, and a server that ignores schemas sends it bare.
            return read_answer(reply.text, as_json=False) if self._is_label else answer
        output, unset = self.api.restore(answer.output)
        return replace(answer, output=output, unset=unset) if unset or output is not answer.output else answer

    async def consult(self, text: str, channel: Channel, read: Callable[[Json], T], failure: Reason) -> T:
        """For a model that works for RubyLab. Where `read` raises `ValueError`, it is told why and asked once more."""
        question = text
        for _ in range(2):
            answer = self.read(await self.ask(self.api.items([Message("user", question)]), channel))
            try:
                if answer.problem:
                    raise ValueError(answer.message)
                return read(answer.output)
            except ValueError as error:
                problem = str(error)
            channel.trace(EventKind.RETRY, f"The reply of {self.name} cannot be used", problem)
            question = f"{text}\n\nYour last reply could not be used. {problem} Reply again, with only the JSON."
        raise TrialError(failure, f"{self.name} twice gave a reply that cannot be used. {problem}", answer.raw)
