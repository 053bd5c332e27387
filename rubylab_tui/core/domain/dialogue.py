"""Conversations, and the user who carries one on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rubylab_tui.core.domain.values import Json, as_text

ROLES = ("system", "user", "assistant")
DEFAULT_USER_TURNS = 10


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Turn:
    """What an agent answers: first the case's input, then each thing that the user says. `messages` end with it."""

    input: Json
    messages: tuple[Message, ...]

    @classmethod
    def first(cls, case_input: Json) -> "Turn":
        if isinstance(case_input, list):
            return cls(case_input, tuple(Message(each["role"], each["content"]) for each in case_input))
        return cls(case_input, (Message("user", as_text(case_input)),))


@dataclass(frozen=True, slots=True, kw_only=True)
class User:
    """Says the scripted `turns`. Then, if there is a `goal`, a model talks on until it is reached."""

    turns: tuple[str, ...] = ()
    persona: str = ""
    goal: str = ""
    model: str | None = None
    max_turns: int = DEFAULT_USER_TURNS
    """How many messages the model may write."""


def messages_json(messages: Sequence[Message]) -> list[Json]:
    return [message._asdict() for message in messages]


def transcript(messages: Sequence[Message]) -> str:
    """A conversation for a program that takes one text. A single message stays as it is."""
    if len(messages) == 1:
        return messages[0].content
    said = "\n\n".join(f"<{message.role}>\n{message.content}\n</{message.role}>" for message in messages)
    return f"This is a conversation so far. Reply to the user's last message.\n\n{said}"
