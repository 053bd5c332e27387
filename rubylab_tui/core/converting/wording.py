"""Turns a promptfoo prompt into an agent's `prompt`, `message` and `examples`.

A template is used only if RubyLab fills it, for every case, with the very text that promptfoo would send. The plainest
one that does is chosen: placeholders, then Jinja. Failing both, each case's input gets a field with the finished text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import field

from rubylab_tui.core.converting.config_prompts import Prompt
from rubylab_tui.core.converting.config_tests import ConfigTest
from rubylab_tui.core.converting.left_out import NotConvertibleError
from rubylab_tui.core.converting.runtime.js_yaml import load_yaml
from rubylab_tui.core.converting.runtime.json_assertions import parsed_json
from rubylab_tui.core.converting.runtime.nunjucks import as_jinja, names_in
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompts import Syntax, prompt_syntax
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.prompting.mistakes import check_for_mistakes
from rubylab_tui.core.prompting.turns import Prompter

VARIABLE = re.compile(r"\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}")
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
Chat = list[tuple[str, str]]


@immutable
class Template:
    """The text of a `prompt` or a `message`."""

    text: str
    is_jinja: bool = False


@immutable(kw_only=True)
class Wording:
    """What an agent is sent. With no `message`, the case's input is the conversation."""

    prompt: Template | None = None
    message: Template | None = None
    examples: list[Json] = field(default_factory=list)


def chat_of(text: str) -> Chat:
    """Returns the messages that promptfoo sends a model for a finished prompt."""
    try:
        messages = load_yaml(text) if text.strip().startswith("- role:") else parsed_json(text)
    except ValueError as error:
        raise NotConvertibleError(f"its messages are not valid YAML: {error}") from None
    if not (isinstance(messages, list) and any(isinstance(each, dict) and "role" in each for each in messages)):
        return [("user", text)]
    chat = []
    for message in messages:
        content = message.get("content") if isinstance(message, dict) else None
        if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
            content = content[0].get("text")
        if not isinstance(content, str) or str(message.get("role")) not in _ROLES:
            raise NotConvertibleError("it has a message that is not plain text, such as an image or a tool's result")
        chat.append((_ROLES[message["role"]], content))
    if not chat or chat[-1][0] != "user":
        raise NotConvertibleError("its last message is not the user's")
    return chat


def text_wording(prompt: Prompt, tests: Sequence[ConfigTest], suffix: str) -> Wording:
    """Returns the wording for a bot, which gets the prompt as one text. `suffix` ends the name of an added field."""
    texts = [prompt.text_for(test) for test in tests]
    return Wording(message=_template(prompt.raw_for(tests[0]), texts, tests, f"message{suffix}"))


def chat_wording(prompt: Prompt, tests: Sequence[ConfigTest], suffix: str, *, owns_inputs: bool) -> Wording:
    """Returns the wording for a model. `owns_inputs` says that no other prompt or kind of agent reads the cases."""
    if prompt.is_function:
        raise NotConvertibleError("its prompt is made by code, which a model agent cannot run", "prompts")
    chats = [chat_of(prompt.text_for(test)) for test in tests]
    has_system = all(chat[0][0] == "system" for chat in chats)
    earlier = chats[0][has_system:-1]
    are_examples = [role for role, _ in earlier] == ["user", "assistant"] * (len(earlier) // 2)
    if not are_examples or any(chat[has_system:-1] != earlier for chat in chats):
        if not owns_inputs:
            raise NotConvertibleError(
                "its earlier messages need a suite of their own. Convert it in a config by itself"
            )
        for test, chat in zip(tests, chats, strict=True):
            test.conversation = [{"role": role, "content": content} for role, content in chat]
        return Wording()
    try:
        # `dump` is how a chat prompt puts a variable between quotes.
        written = chat_of(re.sub(r"\{\{\s*([\w.]+)\s*\|\s*dump\s*\}\}", r'"{{\1}}"', prompt.raw_for(tests[0])))
    except NotConvertibleError:
        written = [("user", "")]
    system = None
    if has_system:
        system = _template(written[0][1], [chat[0][1] for chat in chats], tests, f"system{suffix}")
    # An example's input is filled into the message too, so the message may then be nothing but one field.
    source = written[-1][1] if not earlier or re.fullmatch(r"\{\{\s*\w+\s*\}\}", written[-1][1]) else ""
    message = _template(source, [chat[-1][1] for chat in chats], tests, f"message{suffix}", plain=bool(earlier))
    name = message.text.strip("{}").removeprefix("input.")
    pairs = zip(earlier[::2], earlier[1::2], strict=True)
    examples = [{"input": {name: asked}, "expected_output": answered} for (_, asked), (_, answered) in pairs]
    return Wording(prompt=system, message=message, examples=examples)


def add_field(texts: Sequence[str], tests: Sequence[ConfigTest], purpose: str) -> str:
    """Gives each case's input a field with a finished text, and returns the field's name."""
    name = f"rendered_{purpose}"
    while any(
        name in test.variables or test.added.get(name, text) != text for test, text in zip(tests, texts, strict=True)
    ):
        name += "_"
    for test, text in zip(tests, texts, strict=True):
        test.added[name] = text
    return name


def _template(
    source: str, wanted: list[str], tests: Sequence[ConfigTest], purpose: str, *, plain: bool = False
) -> Template:
    is_system = purpose.startswith("system")
    for candidate in _candidates(source, tests, is_system=is_system):
        if not (plain and candidate.is_jinja) and _fills_as(candidate, wanted, tests, is_system=is_system):
            return candidate
    return Template("{{" + ("input." if is_system else "") + add_field(wanted, tests, purpose) + "}}")


def _candidates(source: str, tests: Sequence[ConfigTest], *, is_system: bool) -> Iterator[Template]:
    def placeholder(found: re.Match[str]) -> str:
        # In RubyLab, `input` is the whole input, and not a variable of that name.
        is_short = not is_system and found[1].partition(".")[0] != "input"
        return "{{" + ("" if is_short else "input.") + found[1] + "}}"

    names = names_in(source)
    # RubyLab refuses a message that reads nothing of cases which differ.
    if not (names or is_system):
        return
    yield Template(VARIABLE.sub(placeholder, source))
    optional = sorted(name for name in names - {"input"} if any(name not in test.variables for test in tests))
    lines = [f'{{% set {name} = {name} | default("") -%}}\n' for name in optional if "default(" not in source]
    if "input" in names:
        lines.append('{% set input = input["input"] | default("") -%}\n')
    # Jinja drops the last line break of a file, and reading a file drops each carriage return.
    if "\r" not in source:
        yield Template("".join(lines) + as_jinja(source) + "\n", is_jinja=True)


def _fills_as(template: Template, wanted: list[str], tests: Sequence[ConfigTest], *, is_system: bool) -> bool:
    syntax = Syntax.JINJA if template.is_jinja else Syntax.PLACEHOLDERS
    if is_system:
        syntax = syntax if template.is_jinja else prompt_syntax(template.text, None)
        agent = Agent(name="", prompt=template.text, prompt_syntax=syntax)
    else:
        agent = Agent(name="", message=template.text, message_syntax=syntax)
    try:
        if not template.is_jinja:
            fields = {name for test in tests for name in test.variables}
            check_for_mistakes(template.text, "prompt" if is_system else "message", fields)
        prompter = Prompter(agent)
        for test, text in zip(tests, wanted, strict=True):
            opening = prompter.opening(test.variables)
            if ((opening.prompt or agent.system_prompt) if is_system else opening.message) != text:
                return False
    except RubyLabError:
        return False
    return True
