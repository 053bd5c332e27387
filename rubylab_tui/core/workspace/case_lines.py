"""Reads, checks and writes a suite's cases, which are one JSON object per line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from rubylab_tui.core.domain.allowed_changes import check_shape
from rubylab_tui.core.domain.dialogue import DEFAULT_USER_TURNS, ROLES
from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.shift import MOMENT
from rubylab_tui.core.domain.suite import Case, CaseIds, Mode
from rubylab_tui.core.domain.values import Json, json_problem, parse_json, to_json
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small
from rubylab_tui.core.workspace.attachment_files import with_attached
from rubylab_tui.core.workspace.check_tables import Checks
from rubylab_tui.core.workspace.config import Config, ModelName, check


def _input(value: Json) -> Json:
    if not isinstance(value, str | dict | list):
        raise ValueError("should be text in quotes, an object, or a list of messages")
    if isinstance(value, list):
        for number, message in enumerate(value, start=1):
            is_message = isinstance(message, dict) and message.keys() == {"role", "content"}
            if not (is_message and message["role"] in ROLES and isinstance(message["content"], str)):
                raise ValueError(
                    f'is a list, and its item {number} is not a message such as {{"role": "user", "content": "Hi"}}'
                )
        if not value or value[-1]["role"] != "user":
            raise ValueError("should end with a message of the user, for the agent to answer")
    return value


def _call_as_table(call: Json) -> Json:
    """Lets a tool call be written as only its name."""
    return {"name": call} if isinstance(call, str) else call


def _id(value: Json) -> Json:
    if type(value) not in (str, int) or not str(value).strip() or not str(value).isprintable():
        raise ValueError("should be a line of text")
    return value


def _attachment_path(path: str) -> str:
    if not path.strip() or "\0" in path:
        raise ValueError("should be the path of an image or a PDF")
    return path


class _UserConfig(Config):
    turns: list[str] = Field(default_factory=list)
    persona: str = ""
    goal: str = ""
    model: ModelName | None = None
    max_turns: PositiveInt = DEFAULT_USER_TURNS


def _has_turns_or_goal(user: _UserConfig) -> _UserConfig:
    is_only_a_script = bool(user.turns) and user.model_fields_set == {"turns"}
    if not (user.goal.strip() or is_only_a_script):
        raise ValueError('needs scripted "turns", or a "goal" for a model to pursue')
    return user


class _CallConfig(Config):
    name: str = Field(min_length=1)
    arguments: dict[str, Any] | None = None


_Calls = Annotated[list[Annotated[_CallConfig, BeforeValidator(_call_as_table)]], Field(default_factory=list)]


class _ItemConfig(Config):
    id: Annotated[Any, AfterValidator(_id)] = None
    text: str = Field(pattern=r"\S")
    severity: str | None = None
    location: str | None = None


def _item_as_table(item: Json) -> Json:
    """Lets an item of an answer key be written as only its text."""
    return {"text": item} if isinstance(item, str) else item


def _ids_differ(items: list[_ItemConfig]) -> list[_ItemConfig]:
    # An item without an id is known by its position.
    ids = [str(number if item.id is None else item.id) for number, item in enumerate(items, start=1)]
    if len(set(ids)) < len(ids):
        raise ValueError(f"has the id '{max(ids, key=ids.count)}' twice")
    return items


def _dates(given: Json) -> Json:
    if isinstance(given, bool):
        return given
    if not isinstance(given, list):
        raise ValueError('should be true, or a list such as ["2026-03-01"]')
    for each in given:
        if not (isinstance(each, str) and MOMENT.fullmatch(each)):
            raise ValueError(f"has {to_json(each)}, which is not a date such as 2026-03-01 or 2026-03-01 12:00:00")
    return given


class _CaseConfig(Config):
    id: Annotated[Any, AfterValidator(_id)] = None
    input: Annotated[Any, AfterValidator(_input)]
    expected_output: Any = None
    mode: Annotated[Mode, Field(strict=False)] | None = None
    ignore: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    files: str | None = None
    attachments: list[Annotated[str, AfterValidator(_attachment_path)]] = Field(default_factory=list)
    canary: Annotated[str, Field(min_length=12)] | None = None
    user: Annotated[_UserConfig, AfterValidator(_has_turns_or_goal)] | None = None
    checks: Checks
    only_changes: Annotated[Any, AfterValidator(check_shape)] = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    dates: Annotated[Any, AfterValidator(_dates)] = False
    expected_tools: _Calls
    forbidden_tools: _Calls
    answer_key: (
        Annotated[list[Annotated[_ItemConfig, BeforeValidator(_item_as_table)]], AfterValidator(_ids_differ)] | None
    ) = None


def check_case(line: Json, where: str) -> None:
    """Raises `RubyLabError` unless the JSON is a valid case."""
    if not isinstance(line, dict):
        raise RubyLabError("this is not a case", where=where, fix='A case is an object: {"input": "..."}.')
    check(_CaseConfig, line, lambda *_: where)


def parse_case(source: str, where: str) -> Case:
    """Parses and checks one line. If the line has no id, the case's is empty."""
    try:
        line = parse_json(source)
    except ValueError as error:
        problem = f"this is not valid JSON: {json_problem(error)}"
        raise RubyLabError(problem, where=where, fix="Each case is one whole line of JSON.") from None
    check_case(line, where)
    return Case.from_json({"id": ""} | line)


def id_used_twice(case_id: str, first_line: int, where: str) -> RubyLabError:
    problem = f"the id '{case_id}' is already used on line {first_line}"
    return RubyLabError(problem, where=where, fix="Give each case its own id.")


def parse_cases(text: str | Iterable[str], file: str, folder: Path | None = None) -> tuple[Case, ...]:
    """Parses the text of a suite's file, or its lines. A case without an id is given one that is made from its content.

    That includes the contents of its attachments, whose paths start from `folder`.
    """
    cases = []
    line_of: dict[str, int] = {}
    spill = Spill()
    # `splitlines` would also split at characters such as U+2028, which a JSON string may hold unescaped.
    for number, source in enumerate(text.split("\n") if isinstance(text, str) else text, start=1):
        if not source.strip():
            continue
        where = at_line(file, number)
        case = parse_case(source, where)
        if case.id and line_of.setdefault(case.id, number) != number:
            raise id_used_twice(case.id, line_of[case.id], where)
        cases.append(kept_small(case, len(source), spill))
    # Missing ids are made last, so that none can clash with one that is written further down.
    ids = CaseIds(set(line_of))

    def with_id(case: Case) -> Case:
        return case.changed(id=ids.next_for(with_attached(case, folder) if folder else case))

    return tuple(case if case.id else with_id(case) for case in cases)


def format_cases(cases: Iterable[Case]) -> str:
    return "".join(f"{to_json(case.as_json())}\n" for case in cases)
