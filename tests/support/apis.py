"""One imitation of a model behind all three APIs, whole or streamed. A test writes only what the model thinks."""

import json
from dataclasses import dataclass, field

from tests.support.server import Response


@dataclass
class Seen:
    """A request, whatever its API."""

    model: str
    system: str
    messages: list
    """Pairs of a role and a text. The role of a tool's result is `tool`."""
    tools: list
    body: dict

    @property
    def last(self):
        return self.messages[-1][1]

    def texts(self, role):
        return [text for who, text in self.messages if who == role]


@dataclass
class Say:
    text: object = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    thought: str = ""

    def __post_init__(self):
        self.text = self.text if isinstance(self.text, str) else json.dumps(self.text, ensure_ascii=False)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def seen_in(request):
    body, messages = request.body, []
    for item in body.get("messages", body.get("input")):
        if item.get("type") in ("function_call_output", "custom_tool_call_output"):
            messages.append(("tool", _text(item["output"])))
        elif "role" in item and item.get("type") != "additional_tools":
            content = item.get("content")
            blocks = content if isinstance(content, list) else []
            results = [("tool", _text(each["content"])) for each in blocks if each.get("type") == "tool_result"]
            messages += results or [(item["role"], _text(content))]
    system = [
        _text(body.get("system", body.get("instructions"))),
        *(t for r, t in messages if r in ("system", "developer")),
    ]
    return Seen(
        model=body["model"],
        system="\n".join(filter(None, system)),
        messages=[each for each in messages if each[0] not in ("system", "developer")],
        tools=[tool.get("function", tool).get("name") for tool in body.get("tools", ())],
        body=body,
    )


def chat(say, model):
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(say.calls)
    ]
    message = {"role": "assistant", "content": say.text or None} | ({"tool_calls": calls} if calls else {})
    message |= {"reasoning": say.thought} if say.thought else {}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    usage |= {"prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens_details": {"reasoning_tokens": 30}}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def responses(say, model):
    thought = {"type": "reasoning", "id": "rs", "encrypted_content": "sealed"}
    output = [thought | {"summary": [{"type": "summary_text", "text": say.thought}]}] * bool(say.thought)
    content = [{"type": "output_text", "text": say.text, "annotations": []}]
    output += [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}] * bool(
        say.text
    )
    for n, (name, arguments) in enumerate(say.calls):
        namespace, _, name = name.rpartition("/")
        call = {
            "type": "function_call",
            "id": f"fc{n}",
            "call_id": f"call_{n}",
            "name": name,
            "arguments": json.dumps(arguments),
        }
        output.append(call | ({"namespace": namespace} if namespace else {}))
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    usage |= {"input_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 30}}
    about = {"id": "r", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "incomplete_details": None}
    return about | settings | {"output": output, "usage": usage}


def messages(say, model):
    content = [{"type": "thinking", "thinking": say.thought, "signature": "sealed"}] * bool(say.thought)
    content += [{"type": "text", "text": say.text}] * bool(say.text)
    content += [
        {"type": "tool_use", "id": f"toolu_{id(say)}_{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(say.calls)
    ]
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 100}
    usage |= {"output_tokens_details": {"thinking_tokens": 30}}
    about = {"id": f"msg_{id(say)}", "type": "message", "role": "assistant", "model": model}
    return about | {"content": content, "stop_reason": "tool_use" if say.calls else "end_turn", "usage": usage}


def _chat_events(body, request):
    choice, head = (
        body["choices"][0],
        {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": body["model"]},
    )
    message = choice["message"]
    text, calls = (
        message["content"] or "",
        [call | {"index": n} for n, call in enumerate(message.get("tool_calls", ()))],
    )
    for delta in (
        {"role": "assistant", "content": text[:3]},
        {"content": text[3:]},
        *[{"tool_calls": calls}] * bool(calls),
    ):
        yield head | {"choices": [{"index": 0, "delta": delta}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": body["usage"]}


def _responses_events(body, request):
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": body}


def _messages_events(body, request):
    usage = body["usage"]
    yield {
        "type": "message_start",
        "message": body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}},
    }
    for index, block in enumerate(body["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 100}}
    yield {"type": "message_stop"}


_APIS = {
    "completions": (chat, _chat_events),
    "responses": (responses, _responses_events),
    "messages": (messages, _messages_events),
}


def thinking(think):
    """A `Server.reply` from a function that takes a `Seen` and gives a `Say` or a `Response`. A call is 0.84 credits."""

    def reply(request):
        if not isinstance(say := think(seen_in(request)), Say):
            return say
        whole, events = _APIS[request.path.partition("?")[0].rpartition("/")[2]]
        body = whole(say, request.body["model"])
        if not request.body.get("stream"):
            return Response(body)
        data = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events(body, request.body)
        ]
        ending = "data: [DONE]\n\n" * (whole is chat)
        return Response(("".join(data) + ending).encode(), headers={"Content-Type": "text/event-stream"})

    return reply
