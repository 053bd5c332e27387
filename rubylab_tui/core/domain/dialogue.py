"""Conversations, and the user who takes part in one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, as_text

ROLES = ("system", "user", "assistant")
DEFAULT_USER_TURNS = 10


class Message(NamedTuple):
    """One message of a conversation. `role` is one of `ROLES`."""

    role: str
    content: str
    attachments: tuple[Attachment, ...] = ()

    @property
    def described(self) -> str:
        """The text, followed by the names of the attachments, for a reader that is not sent their contents."""
        if not self.attachments:
            return self.content
        names = ", ".join(each.name for each in self.attachments)
        return f"{self.content}\n\nAttached files, in the working folder: {names}".lstrip()


@immutable
class Turn:
    """One thing that an agent has to answer: first the case's input, then each thing that the user says.

    `messages` is the conversation so far, and ends with `input`.
    """

    input: Json
    messages: tuple[Message, ...]
    prompt: str | None = None
    """The agent's prompt as it is filled in for this case. It is None if the prompt is the same for every case."""
    examples: range = range(0)
    """The positions in `messages` of the agent's few-shot examples."""
    fields: dict[str, Json] | None = None
    """The fields of the input, if the agent's `message` may have taken their place in `input`."""

    def without_examples(self) -> "Turn":
        """Returns the turn as a trace shows it, with one line in place of the examples that every trial repeats."""
        if not self.examples:
            return self
        before, after = self.messages[: self.examples.start], self.messages[self.examples.stop :]
        note = Message(**examples_note(self.examples))
        return replace(self, messages=(*before, note, *after), examples=range(0))

    @classmethod
    def first(cls, case_input: Json) -> "Turn":
        """Returns the turn that opens a case. An input that is a list is already a conversation."""
        if isinstance(case_input, list):
            return cls(case_input, tuple(Message(each["role"], each["content"]) for each in case_input))
        return cls(case_input, (Message("user", as_text(case_input)),))

    def with_attachments(self, attachments: tuple[Attachment, ...], position: int = -1) -> "Turn":
        """Returns the turn with these attachments on one of its messages, by default the last."""
        if not attachments:
            return self
        messages = list(self.messages)
        messages[position] = messages[position]._replace(attachments=attachments)
        return replace(self, messages=tuple(messages))


@immutable(kw_only=True)
class User:
    """The user of a dialogue, as a case describes it.

    The scripted `turns` are sent first. Then, if there is a `goal`, a model plays the user until the goal is reached.
    """

    turns: tuple[str, ...] = ()
    persona: str = ""
    goal: str = ""
    model: str | None = None
    max_turns: int = DEFAULT_USER_TURNS
    """How many messages the model may write."""


def examples_note(examples: range) -> dict[str, Json]:
    """Returns the message that a trace shows in place of the few-shot examples at these positions."""
    return {"role": "examples", "content": f"… {len(examples):,} messages of the examples that are kept with the run"}


def messages_json(messages: Sequence[Message]) -> list[Json]:
    return [{"role": message.role, "content": message.content} for message in messages]


def transcript(messages: Sequence[Message]) -> str:
    """Writes a conversation as one text, for a program that takes no list of messages.

    A conversation of one message is returned as just that message's text.
    """
    if len(messages) == 1:
        return messages[0].described
    said = "\n\n".join(f"<{message.role}>\n{message.described}\n</{message.role}>" for message in messages)
    return f"This is a conversation so far. Reply to the user's last message.\n\n{said}"
