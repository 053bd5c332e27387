"""The `model` harness: one call to a provider."""

from collections.abc import Collection
from dataclasses import replace

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attempt import Answer, Channel, Reason, StopRunError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json, as_text
from rubylab_tui.core.harnesses.answers import read_answer
from rubylab_tui.core.harnesses.base import Setup
from rubylab_tui.core.providers.apis import api_of
from rubylab_tui.core.providers.base import Reply
from rubylab_tui.core.providers.connection import Connection
from rubylab_tui.core.providers.faults import ProviderError, Severity

_PROBLEMS = {
    Reason.REFUSAL: "The model refused to answer.",
    Reason.CUT_OFF: "The answer was cut off at the token limit.",
}


class ModelHarness:
    def __init__(self, setup: Setup) -> None:
        assert setup.provider is not None
        self._agent = setup.agent
        self._api = api_of(setup.provider)(setup.agent)
        self._connection = Connection(setup.provider, setup.pacer)
        schema = setup.agent.schema
        self._is_text = schemas.is_text(schema)
        self._is_label = self._is_text and bool(schemas.choices(schema, schema))

    async def open(self, overridden: Collection[str]) -> None:
        try:
            await self._connection.check_reachable()
        except RubyLabError as error:
            raise RubyLabError(error.problem, where=self._agent.file, fix=error.fix) from None

    async def close(self) -> None:
        await self._connection.close()

    async def answer(self, case_input: Json, channel: Channel) -> Answer:
        api, model = self._api, self._agent.model or ""

        def read(body: Json) -> Reply:
            call = api.call(body)
            # Tokens are billed even where they bought no message.
            if call.usage:
                channel.spend(call)
            reply = api.reply(body)
            if not call.usage:
                channel.spend(call)
            return reply

        try:
            reply = await self._connection.post(api.path, api.request(as_text(case_input)), read, channel, model)
        except ProviderError as error:
            if error.severity in (Severity.FATAL, Severity.UNREACHABLE, Severity.SUSPECT):
                problem = f"the call to {model} failed: {error}"
                certain = error.severity is not Severity.SUSPECT
                raise StopRunError(problem, where=self._agent.file, fix=error.fix, certain=certain) from None
            return Answer(problem=Reason.PROVIDER_ERROR, message=str(error))
        if reply.problem:
            return Answer(raw=reply.text, problem=reply.problem, message=_PROBLEMS[reply.problem])
        answer = read_answer(reply.text, as_json=not self._is_text or self._is_label)
        if answer.problem:
            # A label is asked for inside an object, and a server that ignores schemas sends it bare.
            return read_answer(reply.text, as_json=False) if self._is_label else answer
        output, unset = api.restore(answer.output)
        return replace(answer, output=output, unset=unset)
