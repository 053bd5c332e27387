"""Carries a program's calls to its provider. The key stays on this side, and every call is traced and priced."""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from aiohttp import web

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import EventKind, Reason, StopRunError, ToolCall, TrialError
from rubylab_tui.core.domain.provider import Api, Call, split_model
from rubylab_tui.core.domain.secrets import HIDDEN
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import Json, json_or_text, objects, part, to_json
from rubylab_tui.core.harnesses.limits import check_may_call
from rubylab_tui.core.harnesses.scene import Scene
from rubylab_tui.core.providers.apis import APIS
from rubylab_tui.core.providers.base import Brief
from rubylab_tui.core.providers.faults import ProviderError, Severity, classify
from rubylab_tui.core.providers.streams import EventStream, is_only_usage, whole_reply

_API_AT = {api.path: name for name, api in APIS.items()}
# The key can do much else, such as read stored files and earlier replies.
_FREE_CALLS = (("GET", "models"), ("POST", "messages/count_tokens"))
_HOSTED_TOOLS = ("web_search", "web_fetch", "mcp", "openrouter:web")
_HOSTED_KEYS = frozenset({"web_search_options", "mcp_servers", "plugins"})
_PASSED_ON = ("accept", "anthropic-beta", "anthropic-version", "openai-beta")
_PASSED_BACK = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id", "x-request-id")


class Gateway:
    key = "kept-by-the-gateway"

    def __init__(self, scene: Scene, agent: Agent) -> None:
        self.address = ""
        self._agent = agent
        self._connection = scene.setup.connections.to(agent.model or "")
        self.api = self._connection.provider.api
        self.work_for(scene)

    def work_for(self, scene: Scene) -> None:
        """A process that serves one trial after another keeps its gateway, whose address it has read."""
        self._scene, self._channel = scene, scene.channel
        self.calls = 0
        self._previous: dict[str, Json] = {}

    @property
    def base_url(self) -> str:
        return f"{self.address}/v1"

    @property
    def sdk_url(self) -> str:
        """Anthropic's SDKs add the version themselves."""
        return self.address if self.api is Api.ANTHROPIC else self.base_url

    @property
    def variables(self) -> dict[str, str]:
        """Those that the makers' SDKs read."""
        maker = "ANTHROPIC" if self.api is Api.ANTHROPIC else "OPENAI"
        return {f"{maker}_BASE_URL": self.sdk_url, f"{maker}_API_KEY": self.key}

    def has_counted(self, model: str | None) -> bool:
        """Whether a call that the agent reports by itself came through here."""
        return self.calls > 0 and split_model(model or "")[0] == self._connection.provider.name

    async def handle(self, request: web.Request) -> web.StreamResponse:
        path, content = request.match_info["rest"].removeprefix("v1/"), await request.read()
        headers = {name.lower(): value for name, value in self._connection.headers.items()}
        headers |= {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        try:
            if (request.method, path) in _FREE_CALLS:
                http = self._connection.http
                received = await http.send(request.method, http.under(path), headers, content or None)
                return self._whole(received.status, received.headers, received.text)
            body = json_or_text(content.decode("utf-8", "replace"))
            if request.method != "POST" or path not in _API_AT or not isinstance(body, dict):
                return _refusal(404, f"The gateway carries only calls to a model, and not {request.method} {path}.")
            check_may_call(self._agent, self.calls, self._agent.max_turns, self._channel)
            return await self._carry(request, path, headers, body)
        except (TrialError, StopRunError) as error:
            self._scene.fail(error)
            return _refusal(400, str(error))
        except ProviderError as error:
            self._note(error)
            return _refusal(502, str(error))

    async def _carry(
        self, request: web.Request, path: str, headers: dict[str, str], body: dict[str, Json]
    ) -> web.StreamResponse:
        connection, channel, api = self._connection, self._channel, _API_AT[path]
        model = f"{split_model(self._agent.model or '')[0]}:{body.get('model')}"
        # A streamed chat reply tells its usage only when asked to.
        unasked = (
            api is Api.OPENAI_CHAT and bool(body.get("stream")) and not part(body, "stream_options", "include_usage")
        )
        body = self._without_the_web(body)
        sent = body | {"stream_options": {"include_usage": True}} if unasked else body
        channel.trace(EventKind.REQUEST, f"POST {connection.http.address}/{path}", self._news_in(sent))
        sent_at, began = await connection.take_turn(channel), time.monotonic()
        answer: web.StreamResponse
        try:
            async with connection.http.stream(
                "POST", connection.http.under(path), headers, to_json(sent).encode()
            ) as response:
                status = response.status
                if status == 200 and "event-stream" in response.headers.get("content-type", ""):
                    answer, events = web.StreamResponse(headers=_passed_back(response.headers)), EventStream()
                    await answer.prepare(request)
                    async for chunk in response.content.iter_any():
                        for event, as_sent in events.feed(chunk):
                            # A client may hang up at the event that it waited for. The cost is in a later one.
                            with contextlib.suppress(ConnectionError):
                                if not (unasked and is_only_usage(event)):
                                    await answer.write(as_sent)
                    reply = whole_reply(api, events.events)
                else:
                    text = (await response.read()).decode("utf-8", "replace")
                    answer, reply = self._whole(status, response.headers, text), connection.body_of(status, text)
        except asyncio.CancelledError:
            channel.spend(Call(model=model, abandoned=True))
            raise
        channel.trace(EventKind.REPLY, f"HTTP {status}", reply, time.monotonic() - began)
        connection.pacer.answered(sent_at, refused=status == 429)
        if status == 200:
            self.calls, self._scene.excuse = self.calls + 1, None
            channel.spend(connection.call_of(model, reply, APIS[api].usage(reply)))
            await self._narrate(api, model, reply)
        else:
            self._note(classify(status, response.headers, reply))
        return answer

    def _without_the_web(self, body: dict[str, Json]) -> dict[str, Json]:
        """A provider's own search would be a way round the sandbox."""
        if not self._scene.is_sandboxed:
            return body
        tools = objects(body, "tools")
        hosted = [tool for tool in tools if str(tool.get("type")).startswith(_HOSTED_TOOLS)]
        names = [str(tool["type"]) for tool in hosted] + sorted(body.keys() & _HOSTED_KEYS)
        if names and "provider" not in self._scene.blocked:
            message = f"The provider was asked for {', '.join(names)}, which would reach the web. That was taken out."
            self._scene.blocked["provider"] = message
            self._channel.trace(EventKind.BLOCKED, f"Blocked: {names[0]}", message)
        kept = {"tools": [tool for tool in tools if tool not in hosted]} if hosted else {}
        return {key: value for key, value in body.items() if key not in _HOSTED_KEYS} | kept

    def _whole(self, status: int, headers: Mapping[str, str], text: str) -> web.Response:
        key = self._connection.provider.key
        hidden = text.replace(key, HIDDEN) if key and status != 200 else text
        return web.Response(status=status, headers=_passed_back(headers), body=hidden.encode())

    def _note(self, fault: ProviderError) -> None:
        if fault.severity is Severity.FATAL:
            problem = f"the call to {self._agent.model} failed: {fault}"
            self._scene.fail(StopRunError(problem, where=self._agent.file, fix=fault.fix))
        self._scene.excuse = TrialError(Reason.PROVIDER_ERROR, str(fault))

    async def _narrate(self, api: Api, model: str, body: Json) -> None:
        """A known program tells its own steps, and the toolbox traces the calls to its tools."""
        try:
            reply = APIS[api](Brief(model=model), self._connection.provider).reply(body)
        except ProviderError as fault:
            self._note(fault)
            return
        if self._agent.program is None and not self._agent.tool_calls:
            if reply.reasoning:
                self._channel.trace(EventKind.REASONING, "Reasoning", reply.reasoning)
            ours = [tool.name for _, tool in (await self._scene.toolbox(self._agent)).named.values()]
            for wish in reply.wishes:
                if not any(wish.name == name or wish.name.endswith(f"_{name}") for name in ours):
                    self._channel.called(ToolCall(name=wish.name, arguments=wish.arguments))

    def _news_in(self, body: dict[str, Json]) -> dict[str, Json]:
        """A request without what the one before it had too."""
        previous, self._previous, shown = self._previous, body, dict(body)
        for key, value in body.items():
            before = previous.get(key)
            if value == before and len(to_json(value)) > 200:
                shown[key] = "… as sent before"
            elif isinstance(value, list) and isinstance(before, list):
                pairs = enumerate(zip(value, before, strict=False))
                same = next((index for index, (one, other) in pairs if one != other), min(len(value), len(before)))
                shown[key] = [f"… {count(same, 'item')} as sent before", *value[same:]] if same else value
        return shown


def _passed_back(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: headers[name] for name in _PASSED_BACK if name in headers}


def _refusal(status: int, message: str) -> web.Response:
    """In a shape that the SDKs of all three APIs read."""
    return web.json_response({"type": "error", "error": {"type": "gateway_error", "message": message}}, status=status)
