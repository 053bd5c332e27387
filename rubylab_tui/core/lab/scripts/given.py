"""Checks the agents, cases and schema that a program gives, and turns them into JSON. It needs no workspace."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import name_from
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.harnesses.callable import json_copy
from rubylab_tui.core.harnesses.child.rubylab_context import wants_context
from rubylab_tui.core.workspace.case_lines import check_case
from rubylab_tui.core.workspace.schemas import parse_schema


@immutable
class NamedCallable:
    """A callable, and the name that its agent should have."""

    name: str
    function: Callable[..., Any]


@immutable(kw_only=True)
class Subjects:
    """What a program wants to test, and on which cases."""

    agents: tuple[str | NamedCallable, ...]
    suite: str | Path | list[Json]
    """A suite's name, a table to import, or the cases themselves."""
    schema: Json = None
    settings: dict[str, Json] = field(default_factory=dict)
    """Settings for the file of each callable's agent."""
    suite_name: str | None = None
    suite_settings: dict[str, Json] = field(default_factory=dict)
    folder: Path
    """The caller's current folder, from which the relative paths in the cases start."""

    @property
    def callables(self) -> list[NamedCallable]:
        return [agent for agent in self.agents if isinstance(agent, NamedCallable)]


def _innermost(function: Callable[..., Any]) -> Any:
    """Returns the function inside a partial, or the class of a callable object."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if hasattr(function, "__name__") else type(function)


def name_of(function: Callable[..., Any]) -> str:
    """Returns the name that a callable's agent gets if the caller chooses none."""
    return name_from(str(_innermost(function).__name__))


def label_of(function: Callable[..., Any]) -> str:
    """Returns a callable's full name, such as `shop.Bot.answer`, by which a reader can find its code."""
    inner = _innermost(function)
    module = getattr(inner, "__module__", None)
    name = str(getattr(inner, "__qualname__", inner.__name__)).replace(".<locals>", "")
    return name if module in (None, "__main__") else f"{module}.{name}"


def check_can_be_called(function: Callable[..., Any]) -> None:
    """Refuses a callable that cannot take a case's input, since every trial would end in the same error."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        # Some functions that are written in C do not say what they take.
        return
    try:
        signature.bind(*["input", "context"][: 2 if wants_context(function) else 1])
    except TypeError:
        problem = f"{label_of(function)} has to take (input) or (input, context), and it takes {signature}"
        raise RubyLabError(problem, fix="Wrap it in a lambda, or fill in the rest with functools.partial.") from None


def as_json(value: object, where: str) -> Json:
    """Returns a copy of a value as JSON. Raises `RubyLabError` if it has no such form."""
    try:
        return json_copy(value)
    except (TypeError, ValueError, RecursionError) as error:
        fix = 'A check names its function by its file, as in "grade.py:check".' if "type function" in str(error) else ""
        raise RubyLabError(f"this is not JSON: {error}", where=where, fix=fix) from None


def case_place(index: int) -> str:
    return f"cases[{index}]"


def checked_cases(cases: Iterable[object]) -> list[Json]:
    """Returns the cases as JSON. Raises `RubyLabError`, with its index, at the first one that is not valid."""
    lines = []
    index_of: dict[str, int] = {}
    for index, case in enumerate(cases):
        where = case_place(index)
        line = as_json(case, where)
        check_case(line, where)
        if "id" in line and (first := index_of.setdefault(str(line["id"]), index)) != index:
            problem = f"the id '{line['id']}' is already used by {case_place(first)}"
            raise RubyLabError(problem, where=where, fix="Give each case its own id.")
        lines.append(line)
    if not lines:
        raise RubyLabError("there are no cases", fix='Give at least one, such as {"input": "Hi"}.')
    return lines


def checked_schema(schema: Any) -> Json:
    """Returns a JSON Schema, which may be given as a type such as a pydantic model or a dataclass."""
    if isinstance(schema, Mapping):
        return parse_schema(to_json(as_json(schema, "schema")), "schema")
    from pydantic import PydanticUserError, TypeAdapter

    try:
        written = TypeAdapter(schema).json_schema(mode="serialization")
    except (PydanticUserError, TypeError, NameError, SyntaxError):
        fix = "Give a JSON Schema as a dict, or a type such as a pydantic model."
        raise RubyLabError(f"schema cannot be {schema!r}", fix=fix) from None
    return parse_schema(to_json(written), "schema")
