"""pydantic-evals with the bare OpenAI SDK. It stores nothing. Arguments: the server, the suite and the concurrency."""

import json
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

client = AsyncOpenAI(base_url=sys.argv[1], api_key="none")


async def answer(text: str) -> dict:
    messages = [{"role": "system", "content": "First prompt"}, {"role": "user", "content": text}]
    reply = await client.chat.completions.create(model="small", messages=messages)
    return json.loads(reply.choices[0].message.content)


lines = map(json.loads, Path(sys.argv[2]).read_text().splitlines())
cases = [Case(name=line["id"], inputs=line["input"], expected_output=line["expected_output"]) for line in lines]
report = Dataset(name="smoke", cases=cases, evaluators=[EqualsExpected()]).evaluate_sync(
    answer, max_concurrency=int(sys.argv[3]), progress=False
)
assert sum(case.assertions["EqualsExpected"].value for case in report.cases) == len(cases)
