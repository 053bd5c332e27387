"""Works out what an agent is sent for one input: its prompt, its examples and the user's message."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment, hashes_of
from rubylab_tui.core.domain.dialogue import Message, Turn, messages_json
from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompts import Example
from rubylab_tui.core.domain.values import Json, as_text, canonical
from rubylab_tui.core.prompting.fields import UnknownFieldError
from rubylab_tui.core.prompting.templates import Template, message_template, prompt_template


@immutable(kw_only=True)
class Opening:
    """What an agent's templates and examples make of the input that opens a conversation."""

    given: Json
    """The input before any template was applied."""
    prompt: str | None
    """The filled prompt, followed by the skills. It is None if the prompt is the same for every case."""
    message: str | None
    """The filled message. It is None if the agent has no template for one."""
    examples: tuple[Message, ...]

    def applied_to(self, turn: Turn) -> Turn:
        """Returns any turn of this conversation as the agent gets it. The user's later messages stay as they are."""
        messages = list(turn.messages)
        turn_input = turn.input
        if self.message is not None:
            last = len(self.given) - 1 if isinstance(self.given, list) else 0
            messages[last] = messages[last]._replace(content=self.message)
            if isinstance(turn_input, list):
                turn_input = messages_json(messages)
            elif len(messages) == 1:
                turn_input = self.message
        # A case's own system messages stay at the very start, where some models require them.
        start = next(index for index, message in enumerate(messages) if message.role != "system")
        messages[start:start] = self.examples
        return replace(
            turn,
            input=turn_input,
            messages=tuple(messages),
            prompt=self.prompt,
            examples=range(start, start + len(self.examples)),
            fields=turn.input if isinstance(turn.input, dict) else None,
        )


class Prompter:
    """Holds an agent's compiled templates and its finished examples, so that little is left to do for each case."""

    def __init__(self, agent: Agent) -> None:
        """Raises `RubyLabError` if a template is not valid, or if an example cannot fill the message."""
        self._agent = agent
        with located(agent.prompt_file or agent.file):
            self._prompt = prompt_template(agent)
        with located(agent.message_file or agent.file):
            self._message = message_template(agent)
        self._examples: list[tuple[Message, ...]] = []
        self._numbers_by_input: defaultdict[str, list[int]] = defaultdict(list)
        self._numbers_by_inner_input: defaultdict[str, list[int]] = defaultdict(list)
        for number, example in enumerate(agent.examples, start=1):
            with located(f"{agent.examples_file or agent.file}, example {number}"):
                try:
                    self._examples.append(self._messages_of(example))
                except UnknownFieldError as error:
                    error.suggest_from(each.input for each in agent.examples)
                    raise
            self._numbers_by_input[_identity(example.input, example.attachments)].append(number)
            if isinstance(example.input, dict) and "input" in example.input:
                self._numbers_by_inner_input[_identity(example.input["input"], example.attachments)].append(number)
        self._all_examples = tuple(message for example in self._examples for message in example)

    def _messages_of(self, example: Example) -> tuple[Message, ...]:
        *earlier, last = Turn.first(example.input).with_attachments(example.attachments).messages
        if (message := self.message_for(example.input)) is not None:
            last = last._replace(content=message)
        return (*earlier, last, Message("assistant", as_text(example.output)))

    def prompt_for(self, given: Json) -> str | None:
        """Returns the prompt for an input, with the skills, or None if it is the same for every input."""
        if self._prompt is None:
            return None
        return self._agent.with_skills(self._filled(self._prompt, given, "prompt", self._agent.prompt_file))

    def message_for(self, given: Json) -> str | None:
        """Returns the message for an input, or None if the agent has no template for one."""
        if self._message is None:
            return None
        return self._filled(self._message, given, "message", self._agent.message_file)

    def _filled(self, template: Template, given: Json, setting: str, file: str | None) -> str:
        try:
            # An input that is a conversation is represented by its last message, which the agent has to answer.
            return template.fill(given[-1]["content"] if isinstance(given, list) else given)
        except RubyLabError as error:
            error.problem = f"the {setting} in {file or self._agent.file} cannot be filled in: {error.problem}"
            raise

    def examples_with(self, given: Json, attachments: Sequence[Attachment]) -> list[int]:
        """Returns the numbers, counted from 1, of the examples that have this input and these attachments."""
        return self._numbers_by_input.get(_identity(given, attachments), []) if self._examples else []

    def later_examples_for(self, case_input: Json, attachments: Sequence[Attachment]) -> list[int]:
        """Returns the numbers of a later stage's examples that hold this case's input in their field `input`."""
        return self._numbers_by_inner_input.get(_identity(case_input, attachments), []) if self._examples else []

    def opening(self, given: Json, left_out: Collection[int] = ()) -> Opening:
        """Fills in the templates for an input. `left_out` has the numbers of the examples that are not to be sent."""
        examples = self._all_examples
        if left_out:
            kept = (example for number, example in enumerate(self._examples, start=1) if number not in left_out)
            examples = tuple(message for example in kept for message in example)
        return Opening(given=given, prompt=self.prompt_for(given), message=self.message_for(given), examples=examples)


def _identity(given: Json, attachments: Sequence[Attachment]) -> str:
    """Returns a text that is equal for equal inputs. Attachments count by their contents, whatever their names."""
    return canonical([given, sorted(hashes_of(attachments))])
