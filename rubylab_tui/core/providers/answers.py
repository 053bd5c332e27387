"""Reads an agent's text as its output."""

import re

from rubylab_tui.core.domain.attempt import Answer, Reason
from rubylab_tui.core.domain.values import json_problem, parse_json

_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\r?\n)?(.*)```", re.DOTALL)


def read_answer(raw: str, *, as_json: bool) -> Answer:
    """Removes one leading <think> block and one surrounding code fence, and repairs nothing else."""
    text = raw
    if text.lstrip().startswith("<think>"):
        _, closed, text = text.partition("</think>")
        if not closed:
            return Answer(raw=raw, problem=Reason.CUT_OFF, message="It stopped inside <think>, with no answer.")
        text = text.lstrip()
    if (fenced := _FENCE.fullmatch(text.strip())) and "\n```" not in fenced[1]:
        text = fenced[1].rstrip("\r\n")
    if not as_json:
        return Answer(output=text, raw=raw)
    try:
        return Answer(output=parse_json(text), raw=raw)
    except ValueError as error:
        message = f"The answer is not JSON: {json_problem(error)}." if text.strip() else "The answer is empty."
        return Answer(raw=raw, problem=Reason.NOT_JSON, message=message)
