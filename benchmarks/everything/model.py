"""The mock models: an agent that is right four times in five, a slow one, a judge, a rewriter and a tool user."""

import asyncio
import json
import re
import sys
import zlib

from benchmarks.rig import serve
from tests.support.apis import Say, chat, seen_in
from tests.support.judge import honest
from tests.support.server import Request


def is_hard(order: int) -> bool:
    return zlib.crc32(str(order).encode()) % 100 < 11


def triage(prompt: str, message: str) -> dict:
    """A message starts with its order, intent and amount. Some fail under any prompt, and some by chance."""
    ticket = re.match(r"(\d+) (intent_\d+) ([\d.]+)", message)
    order, intent, amount = ticket.groups() if ticket else ("0", "intent_0", "0")
    luck = zlib.crc32(f"{prompt}{order}".encode()) % 100
    is_unlucky = luck < (8 if prompt.startswith("First") else 6)
    return {
        "intent": f"intent_{(int(intent[7:]) + 1 + luck % 3) % 60}" if is_hard(int(order)) or is_unlucky else intent,
        "order": {"id": int(order), "amount": 0 if luck == 50 else float(amount)},
        "reply": f"Thank you for writing about order {order}. " * (1 + luck % 4),
    }


async def answer(request: bytes) -> bytes:
    body = json.loads(request)
    seen = seen_in(Request(path="/v1/chat/completions", headers={}, body=body, number=1))
    match seen.model:
        case "judge":
            say = Say(honest(seen))
        case "rewriter":
            say = Say({"prompt": f"Sort the message. Variant {zlib.crc32(request)}."})
        case "reviewer":
            say = Say({"findings": [f"race between writers in {seen.last}", "a name is unclear"]})
        case "caller":
            has_called = body["messages"][-1]["role"] == "tool"
            say = Say({"intent": "yes"}) if has_called else Say(calls=[("get_order", {"order": seen.last})])
        case _:
            if seen.model == "slow":
                await asyncio.sleep(5)
            say = Say(triage(seen.system, seen.last))
    return json.dumps(chat(say, seen.model)).encode()


if __name__ == "__main__":
    serve(int(sys.argv[1]), answer)
