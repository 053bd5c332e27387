"""Reads agents/AGENT.toml and the files that it names."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, PositiveFloat

from rubylab_tui.core.domain.agent import DEFAULT_TIMEOUT, Agent, HarnessKind
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.provider import split_model
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.workspace.forms import Form, check, check_toml, parse_toml, toml_place
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.schemas import parse_schema

MAX_CONCURRENCY = 4096
_EITHER = {"prompt": "prompt_file", "prompt_file": "prompt", "schema": "schema_file", "schema_file": "schema"}


def _model_name(text: str) -> str:
    if not all(split_model(text)):
        raise ValueError(f"should be PROVIDER:MODEL, such as openai:gpt-5-mini, not '{text}'")
    return text


def _function_name(text: str) -> str:
    file, _, name = text.rpartition(":")
    if not file or not name.isidentifier():
        raise ValueError(f"should be FILE:FUNCTION, such as bot.py:answer, not '{text}'")
    return text


class _AgentForm(Form):
    harness: Annotated[HarnessKind, Field(strict=False)] = HarnessKind.MODEL
    description: str = ""
    model: Annotated[str, AfterValidator(_model_name)] | None = None
    effort: str | None = None
    prompt: str | None = None
    prompt_file: str | None = None
    output_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    schema_file: str | None = None
    skills: list[str] = Field(default_factory=list)
    params: dict[str, JsonValue] = Field(default_factory=dict)
    function: Annotated[str, AfterValidator(_function_name)] | None = None
    python: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] | None = None
    timeout: PositiveFloat = DEFAULT_TIMEOUT
    isolation: Literal["parallel"] | None = None


def agent_path(workspace: Workspace, name: str) -> Path:
    return workspace.root / "agents" / f"{name}.toml"


def agent_names(workspace: Workspace) -> list[str]:
    paths = (workspace.root / "agents").glob("*.toml")
    return sorted((path.stem for path in paths if not path.name.startswith(".")), key=str.casefold)


def agent_text(workspace: Workspace, name: str) -> str:
    names = agent_names(workspace)
    text = workspace.read(agent_path(workspace, name)) if name in names else None
    if text is None:
        fix = suggest(name, names, otherwise=f"Create agents/{name}.toml, or open `rubylab` and press a.")
        raise RubyLabError(f"there is no agent '{name}'", fix=fix)
    return text


def load_agent(workspace: Workspace, name: str, overrides: Mapping[str, Json] | None = None) -> Agent:
    return parse_agent(workspace, name, agent_text(workspace, name), overrides=overrides)


def text_files(workspace: Workspace, name: str) -> list[Path]:
    """The agent's prompt and skills, resolved. An agent whose file cannot be read has none."""
    path = agent_path(workspace, name)
    try:
        form = check_toml(_AgentForm, agent_text(workspace, name), workspace.label(path))
    except RubyLabError:
        return []
    return [(path.parent / file).resolve() for file in (form.prompt_file, *form.skills) if file]


def check_keys(text: str, file: str) -> None:
    check_toml(_AgentForm, text, file)


def parse_agent(
    workspace: Workspace,
    name: str,
    text: str,
    *,
    overrides: Mapping[str, Json] | None = None,
    unsaved: Mapping[Path, str] | None = None,
) -> Agent:
    """`unsaved` stands in for files that are about to be written."""
    path = agent_path(workspace, name)
    file = workspace.label(path)
    overrides = overrides or {}

    def place(*location: str | int) -> str:
        if location and any(key.split(".")[0] == location[0] for key in overrides):
            return f"{file}, as overridden"
        return toml_place(text, file, *location)

    def read(key: str, relative: str) -> str:
        named = path.parent / relative
        content = (unsaved or {}).get(named, workspace.read(named))
        if content is None:
            raise RubyLabError(
                f"{key} names {workspace.label(named)}, which does not exist",
                where=place(key),
                fix="Create it, or mend the path, which starts from the agents folder.",
            )
        return content

    form = check(_AgentForm, _override(parse_toml(text, file), overrides), place)
    _check_together(form, place)
    schema = None
    if form.schema_file:
        schema_label = workspace.label(path.parent / form.schema_file)
        schema = parse_schema(read("schema_file", form.schema_file), schema_label)
    elif form.output_schema is not None:
        schema = parse_schema(to_json(form.output_schema), place("schema"))
    function = None
    if form.function:
        code, _, function_name = form.function.rpartition(":")
        if not (path.parent / code).is_file():
            read("function", code)
        function = f"{workspace.label(path.parent / code)}:{function_name}"
    python = form.python
    if python and os.sep in python:
        python = os.path.join(os.curdir, workspace.label(path.parent / Path(python).expanduser()))  # noqa: PTH118
    return Agent(
        name=name,
        harness=form.harness,
        description=form.description,
        model=form.model,
        effort=form.effort,
        prompt=read("prompt_file", form.prompt_file) if form.prompt_file else form.prompt or "",
        prompt_file=workspace.label(path.parent / form.prompt_file) if form.prompt_file else None,
        skills=tuple(read("skills", skill) for skill in form.skills),
        schema=schema,
        params=dict(form.params),
        function=function,
        python=python,
        concurrency=form.concurrency,
        timeout=form.timeout,
    )


def _override(content: dict[str, Any], overrides: Mapping[str, Json]) -> dict[str, Any]:
    for key, value in overrides.items():
        content.pop(_EITHER.get(key, ""), None)
        *tables, last = key.split(".")
        table = content
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise RubyLabError(f"'{key}' cannot be overridden, because '{name}' is not a table")
        table[last] = value
        if value is None:
            del table[last]
    if overrides.get("harness") == HarnessKind.MODEL:
        content = {key: value for key, value in content.items() if key not in ("function", "python")}
    return content


def _check_together(form: _AgentForm, place: Callable[..., str]) -> None:
    given = form.model_dump(by_alias=True, exclude_none=True)
    for key in ("prompt", "schema"):
        if key in given and _EITHER[key] in given:
            raise RubyLabError(f"both {key} and {_EITHER[key]} are set", where=place(key), fix="Keep one.")
    if form.harness is HarnessKind.PYTHON:
        if not form.function:
            fix = 'Add one, such as function = "bot.py:answer".'
            raise RubyLabError("a python agent needs a function", where=place("harness"), fix=fix)
        return
    for key in ("function", "python"):
        if key in given:
            fix = 'Add harness = "python", or remove it.'
            raise RubyLabError(f"'{key}' is a key of python agents", where=place(key), fix=fix)
    if not form.model:
        raise RubyLabError("this agent has no model", where=place(), fix='Add one: model = "openai:gpt-5-mini".')
    for key in ("model", "messages", "stream", "n"):
        if key in form.params:
            problem = f"params cannot set '{key}': a trial is one whole reply of the agent's model to one case"
            raise RubyLabError(problem, where=place("params", key), fix="Remove it.")


def require_schema(agent: Agent) -> None:
    if agent.schema is None:
        raise RubyLabError(
            "this agent has no output schema, so it cannot have test suites",
            where=agent.file,
            fix='Add schema_file = "...", or schema = { type = "string" } if it writes prose.',
        )
