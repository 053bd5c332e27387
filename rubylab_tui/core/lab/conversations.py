"""A conversation that the user holds with an agent by trying messages, and the case that it can be saved as."""

from rubylab_tui.core.domain.attempt import TryResult
from rubylab_tui.core.domain.dialogue import Message, Turn, messages_json
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT, Json, as_text
from rubylab_tui.core.lab.editing.cases import input_from_text


@immutable
class Conversation:
    """The messages so far, which are empty or end with an answer of the agent's.

    Each new message is sent with all of them as one input. So the agent gets exactly what the saved case will give it.
    """

    messages: tuple[Message, ...] = ()

    def input_for(self, typed: str) -> Json:
        """Returns the input that sends a typed message next. Only an opening message may be JSON."""
        if not self.messages:
            return input_from_text(typed, "")
        return messages_json([*self.messages, Message("user", typed)])

    @classmethod
    def after(cls, tried: TryResult) -> "Conversation":
        """Returns the conversation that ends with this answer. Raises `RubyLabError` if it cannot go on."""
        if tried.answer.problem or tried.answer.output is ABSENT:
            raise RubyLabError("the agent gave no answer to continue from", fix="Send the message again.")
        if isinstance(tried.input, dict):
            problem = "an input with fields cannot open a conversation, because a conversation's messages are text"
            raise RubyLabError(problem, fix='To test later turns, save it as a case and give the case a "user".')
        return cls((*Turn.first(tried.input).messages, Message("assistant", as_text(tried.answer.output))))


def case_from(tried: TryResult) -> Case:
    """Returns a case with the input that was tried, which expects the answer that the agent gave."""
    return Case(id="", input=tried.input, expected_output=tried.answer.output)
