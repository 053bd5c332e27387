"""Cases as JSON Lines."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.suite import Case, CaseIds, Mode
from rubylab_tui.core.domain.values import Json, json_problem, parse_json, to_json
from rubylab_tui.core.workspace.forms import Form, check


def _input(value: Json) -> Json:
    if not isinstance(value, str | dict):
        raise ValueError("should be text in quotes, or an object")
    return value


def _id(value: Json) -> Json:
    if type(value) not in (str, int) or not str(value).strip() or not str(value).isprintable():
        raise ValueError("should be a line of text")
    return value


class _CaseForm(Form):
    id: Annotated[Any, AfterValidator(_id)] = None
    input: Annotated[Any, AfterValidator(_input)]
    expected_output: Any = None
    mode: Annotated[Mode, Field(strict=False)] | None = None
    ignore: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)


def check_case(line: Json, where: str) -> None:
    if not isinstance(line, dict):
        raise RubyLabError("this is not a case", where=where, fix='A case is an object: {"input": "..."}.')
    check(_CaseForm, line, lambda *_: where)


def parse_cases(text: str, file: str) -> tuple[Case, ...]:
    lines = []
    line_of: dict[str, int] = {}
    # Not splitlines(): a JSON string may hold U+2028 and its like unescaped.
    for number, source in enumerate(text.split("\n"), start=1):
        if not source.strip():
            continue
        where = at_line(file, number)
        try:
            line = parse_json(source)
        except ValueError as error:
            problem = f"this is not valid JSON: {json_problem(error)}"
            raise RubyLabError(problem, where=where, fix="Each case is one whole line of JSON.") from None
        check_case(line, where)
        if "id" in line and (first := line_of.setdefault(str(line["id"]), number)) != number:
            problem = f"the id '{line['id']}' is already used on line {first}"
            raise RubyLabError(problem, where=where, fix="Give each case its own id.")
        lines.append(line)
    ids = CaseIds(set(line_of))
    return tuple(Case.from_json(line if "id" in line else line | {"id": ids.next_for(line["input"])}) for line in lines)


def format_cases(cases: Iterable[Case]) -> str:
    return "".join(f"{to_json(case.as_json())}\n" for case in cases)
