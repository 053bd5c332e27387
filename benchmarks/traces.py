"""Measures the stored bytes and the CPU time of a trial, with a short text and with a long one that repeats.

uv run python -m benchmarks.traces [CASES] [SHAPE ...]

The bytes are those of the trials' outcomes and traces, with the shared traces that they need.
"""

import json
import random
import resource
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.bench import Bench, case, cases
from tests.support.judge import judged_bench
from tests.support.server import Server, completion

SHORT, LONG = 60, 20_000
THROUGH_THE_GATEWAY = """
import json, os, urllib.request
def answer(message):
    messages = [{{"role": "system", "content": {prompt!r}}}, {{"role": "user", "content": message}}]
    tools = [{{"type": "function", "function": {{"name": "look", "description": {tool!r}}}}}]
    body = json.dumps({{"model": "small", "messages": messages, "tools": tools}}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
    return {{"intent": "yes"}}
"""
STORED_BYTES = """
SELECT sum(length(CAST(outcome AS BLOB)) + length(CAST(trace AS BLOB)))
    + (SELECT total(length(body)) FROM documents WHERE body LIKE '~%') FROM attempts
"""


def prose(length: int, seed: object = 1) -> str:
    """Returns lines of made-up words, which compress less well than English does."""
    chance = random.Random(str(seed))
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(2000)]
    lines = (" ".join(chance.choices(words, k=12)) + chance.choice([". ", ".\n", ":\n- "]) for _ in range(length // 50))
    return "".join(lines)[:length]


def prompt(bench, count, length):
    bench.write("agents/bot.md", prose(length))


def prompt_of_200_kb(bench, count, length):
    prompt(bench, count, length * 10 if length == LONG else length)


def placeholders(bench, count, length):
    bench.write("agents/bot.md", " {{input.name}} ".join(prose(length // 5 + 50, part) for part in range(5)))
    bench.suite([case(f"c{number}") | {"input": {"name": f"Customer {number}"}} for number in range(count)])


def jinja(bench, count, length):
    branches = [prose(length // 2 + 50, part) for part in range(3)]
    bench.write("agents/bot.j2", "{}{{% if input.n % 2 %}}{}{{% else %}}{}{{% endif %}}".format(*branches))
    bench.bare_agent('model = "local:small"\nprompt_file = "bot.j2"')
    bench.suite([case(f"c{number}") | {"input": {"n": number}} for number in range(count)])


def message(bench, count, length):
    bench.write("agents/message.md", prose(length) + " {{input}}")
    bench.agent('message_file = "message.md"')


def examples(bench, count, length):
    lines = [case(f"e{number}", message=prose(length // 10 + 50, number)) for number in range(10)]
    bench.write("agents/examples.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    bench.agent('examples = "examples.jsonl"')


def gateway_prompt(bench, count, length):
    bench.python_agent(THROUGH_THE_GATEWAY.format(prompt=prose(length), tool=""), "gateway = true\nconcurrency = 2")


def gateway_tools(bench, count, length):
    bench.python_agent(THROUGH_THE_GATEWAY.format(prompt="", tool=prose(length)), "gateway = true\nconcurrency = 2")


def rubric(bench, count, length):
    lines = [{"id": f"c{number}", "input": f"Hello {number}"} for number in range(count)]
    text = " ".join(prose(length).split())
    judged_bench(bench, lines, f'[[rubric]]\nid = "kind"\ntext = "{text} Hello"', schema={"type": "string"})


def large_input(bench, count, length):
    bench.suite([case(f"c{number}", message=prose(length, number)) for number in range(count)])


def large_object(bench, count, length):
    bench.suite([case(f"c{number}") | {"input": {"text": prose(length, number)}} for number in range(count)])


def input_of_1_mb(bench, count, length):
    large_object(bench, 10, length * 50 if length == LONG else length)


SHAPES = (
    *(prompt, prompt_of_200_kb, placeholders, jinja, message, examples, gateway_prompt, gateway_tools, rubric),
    *(large_input, large_object, input_of_1_mb),
)


def measure(shape, count: int, length: int) -> tuple[float, float]:
    """Returns the bytes and the milliseconds of CPU per trial. The time includes a share of the command's start."""
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        server.reply = lambda request: completion({"intent": "yes"})
        bench = Bench(Path(folder), server)
        bench.suite(cases(count))
        shape(bench, count, length)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with bench.spawn("run", "bot", "smoke") as process:
            problems = process.communicate()[1]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert process.returncode == 0, problems
        with closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite")) as store:
            [(size,)] = store.execute(STORED_BYTES)
            [(trials,)] = store.execute("SELECT count(*) FROM trials WHERE status = 'passed'")
    return size / trials, 1000 * (sum(after[:2]) - sum(before[:2])) / trials


def main(count: int, names: list[str]) -> None:
    print("| Long text | Bytes, short | Bytes, long | CPU, short | CPU, long |\n|---|---|---|---|---|")
    for shape in SHAPES:
        if shape.__name__ in names or not names:
            short, long = measure(shape, count, SHORT), measure(shape, count, LONG)
            print(f"| {shape.__name__} | {short[0]:,.0f} | {long[0]:,.0f} | {short[1]:.2f} ms | {long[1]:.2f} ms |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:])
