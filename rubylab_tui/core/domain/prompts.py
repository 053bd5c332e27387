"""The placeholders of an agent's `prompt` and `message`, and its few-shot examples."""

import enum
import re

from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

ESCAPE = re.compile(r"\\(?=\{[{%])")
"""Matches the backslash that makes text of `{{` or `{%`."""
JINJA_SUFFIX = ".j2"
# The titles of the trace's events that show the filled texts.
FILLED_PROMPT_TITLE = "The prompt for this case"
FILLED_MESSAGE_TITLE = "The message for this case"
VALIDATOR_PROMPT = (
    "You are given JSON with the `input` of a task, and one `finding` that was reported about it. Check the finding"
    " against the input. Keep it only if it is true and worth reporting. Reply as JSON:"
    ' {"reason": "<one sentence>", "keep": true or false}.'
)
"""The words that follow the prompt of a stage that validates."""

_OF_THE_INPUT = r"input(?:\.[^{}\n]*)?"
# A field's name may have spaces and any alphabet. Quotes, colons and operators show that the braces hold JSON or code.
_SHORT_NAME = r"""\w[^{}\n"':;,=|+*<>]*"""
IN_A_PROMPT = re.compile(r"\\\{[{%]|\{\{\s*(" + _OF_THE_INPUT + r")\s*\}\}")
"""Matches escaped braces, or a placeholder with its name as group 1."""
IN_A_MESSAGE = re.compile(r"\\\{[{%]|\{\{\s*(" + _OF_THE_INPUT + "|" + _SHORT_NAME + r")\s*\}\}")
"""The same for a message, in which a field's name may stand alone."""


class Syntax(enum.StrEnum):
    """How the text of a prompt or a message is read."""

    TEXT = "text"
    """The text is sent as it is. So is every prompt that version 0.2.0 stored, whatever braces it has."""
    PLACEHOLDERS = "placeholders"
    JINJA = "jinja"


@immutable(kw_only=True)
class Example:
    """An input and its answer, which are sent before a case as a user's turn and an assistant's."""

    input: Json
    output: Json
    attachments: tuple[Attachment, ...] = ()
    attachment_paths: tuple[str, ...] = ()
    """Where the attachments were read, relative to the file of examples."""


def prompt_syntax(prompt: str, file: str | None) -> Syntax:
    """Returns the syntax of a prompt. One with nothing to fill in is `TEXT`, which leaves the agent's hash alone."""
    if file and file.endswith(JINJA_SUFFIX):
        return Syntax.JINJA
    return Syntax.PLACEHOLDERS if IN_A_PROMPT.search(prompt) else Syntax.TEXT


def message_syntax(file: str | None) -> Syntax:
    return Syntax.JINJA if file and file.endswith(JINJA_SUFFIX) else Syntax.PLACEHOLDERS
