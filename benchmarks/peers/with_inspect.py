"""Inspect, with its log on and its display off. Arguments: the server, the suite and the concurrency."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import exact
from inspect_ai.solver import generate, system_message

lines = map(json.loads, Path(sys.argv[2]).read_text().splitlines())
samples = [Sample(id=line["id"], input=line["input"], target=json.dumps(line["expected_output"])) for line in lines]
[log] = inspect_ai.eval(
    inspect_ai.Task(dataset=samples, solver=[system_message("First prompt"), generate()], scorer=exact()),
    model="openai-api/local/small",
    model_base_url=sys.argv[1],
    model_args={"api_key": "none"},
    max_connections=int(sys.argv[3]),
    display="none",
)
assert (log.results.completed_samples, log.results.scores[0].metrics["mean"].value) == (len(samples), 1)
