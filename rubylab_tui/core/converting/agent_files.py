"""Makes the files of the agent for one provider and one prompt."""

import re
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path

import tomlkit
from tomlkit.items import Item

from rubylab_tui.core.converting.config_prompts import Prompt
from rubylab_tui.core.converting.config_providers import Provider
from rubylab_tui.core.converting.config_tests import ConfigTest
from rubylab_tui.core.converting.left_out import NotConvertibleError
from rubylab_tui.core.converting.python_source import agent_source
from rubylab_tui.core.converting.runtime.nunjucks import render_inside
from rubylab_tui.core.converting.runtime.providers import is_json_request, request_body
from rubylab_tui.core.converting.runtime.user_code import plain_path
from rubylab_tui.core.converting.wording import VARIABLE, Wording, add_field, text_wording
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.templates import INPUT_FIELDS, MissingFieldError, fill_value, variables_in
from rubylab_tui.core.domain.values import Json, to_json

_TEXT_SCHEMA = {"type": "string", "format": "raw"}
_ANY_SCHEMA = {"type": ["string", "object", "array", "number", "boolean"], "format": "raw"}
_LONGEST_INLINE = 400


@immutable(kw_only=True)
class AgentPlan:
    """An agent that has no name yet."""

    settings: dict[str, Json]
    wording: Wording = field(default_factory=Wording)
    script: tuple[dict[str, Json], str] | None = None
    """The provider and the prompt of a `python` agent."""


def other_agent(provider: Provider, prompt: Prompt, tests: Sequence[ConfigTest], suffix: str) -> AgentPlan:
    """Plans the agent of a provider that is not a model. `suffix` ends the name of a field that has to be added."""
    if provider.id == "http" and not prompt.is_function:
        bodies = []
        for test in tests:
            text = prompt.text_for(test)
            bodies.append(request_body(provider.config, text, test.variables))
            render_inside([provider.config.get(key) for key in ("url", "headers", "queryParams")], test.variables)
        if plan := _http_agent(provider, prompt, tests, bodies):
            uses_prompt = "{{input}}" in to_json(plan.settings["body"])
            if not uses_prompt:
                return plan
            # An `http` agent cannot have an empty message.
            if all(prompt.text_for(test).strip() for test in tests):
                return replace(plan, wording=text_wording(prompt, tests, suffix))
    raw = prompt.raw_for(tests[0])
    if any(prompt.raw_for(test) != raw for test in tests):
        raw = "{{" + add_field([prompt.text_for(test) for test in tests], tests, f"prompt{suffix}") + "}}"
    written: dict[str, Json] = {"id": provider.id, "config": provider.config, "transform": provider.transform}
    written |= {"wholeResponse": provider.whole_response}
    # Naming a variable in `env` makes RubyLab require it, and hide its value.
    needed = variables_in([provider.id, {k: v for k, v in provider.config.items() if not k.startswith("transform")}])
    env = {name: f"${{{name}}}" for name in sorted(needed)} | {k: str(v) for k, v in provider.env.items()}
    settings = {"harness": "python", **({"env": env} if env else {})}
    return AgentPlan(settings=settings, script=({key: value for key, value in written.items() if value}, raw))


def _http_agent(
    provider: Provider, prompt: Prompt, tests: Sequence[ConfigTest], bodies: list[Json]
) -> AgentPlan | None:
    """Plans an `http` agent, if one would send the same requests and read the same output."""
    config = provider.config
    keys = plain_path(config["transformResponse"], "json") or None if "transformResponse" in config else []
    is_plain = (
        config.get("method", "").upper() == "POST"
        and is_json_request(config)
        and isinstance(config.get("body"), dict)
        and not (provider.transform or config.keys() & {"queryParams", "transformRequest"})
        and not re.search(r"\{[{%]", to_json([config["url"], config.get("headers")]))
    )
    if keys is None or not is_plain:
        return None
    body = _with_placeholders(config["body"])
    if "{{input" not in to_json(body):
        return None
    variables = {name: f"${{{name}}}" for name in variables_in(body)}
    try:
        for test, wanted in zip(tests, bodies, strict=True):
            values = {"input": prompt.text_for(test), INPUT_FIELDS: test.variables}
            if fill_value(body, values, variables) != wanted:
                return None
        tomlkit.item(body)
    except (RubyLabError, MissingFieldError, KeyError, ValueError):
        return None
    headers = {name: value for name, value in config.get("headers", {}).items() if name.lower() != "content-type"}
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
    settings = {"harness": "http", "url": config["url"], "output": pointer, "body": body}
    return AgentPlan(settings=settings | ({"headers": headers} if headers else {}))


def _with_placeholders(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_placeholders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_placeholders(item) for item in value]
    if not isinstance(value, str):
        return value
    return VARIABLE.sub(lambda found: "{{input}}" if found[1] == "prompt" else f"{{{{input.{found[1]}}}}}", value)


def agent_files(plan: AgentPlan, file: Path, wording_file: Path, config_folder: Path) -> dict[Path, str]:
    """Returns the text of each of an agent's files. Agents with one prompt share the files named as `wording_file`."""
    settings, files = dict(plan.settings), {}
    for setting, template in (("prompt", plan.wording.prompt), ("message", plan.wording.message)):
        if template and (template.is_jinja or len(template.text) > _LONGEST_INLINE) and "\r" not in template.text:
            path = Path(f"{wording_file}.{setting}.{'j2' if template.is_jinja else 'md'}")
            settings[f"{setting}_file"], files[path] = path.name, template.text
        elif template:
            settings[setting] = template.text
    if plan.wording.examples:
        path = Path(f"{wording_file}.examples.jsonl")
        settings["examples"], files[path] = path.name, "".join(to_json(each) + "\n" for each in plan.wording.examples)
    if plan.script:
        path = file.with_name(f"{re.sub(r'[.+-]', '_', file.stem)}_agent.py")
        settings["function"], files[path] = f"{path.name}:answer", agent_source(*plan.script, path, config_folder)
    settings["schema"] = _ANY_SCHEMA if "harness" in settings else _TEXT_SCHEMA
    comments = {"schema": "raw: checks read the reply exactly as it came"}
    return files | {file: toml_text(settings, comments)}


def toml_text(settings: dict[str, Json], comments: dict[str, str]) -> str:
    """Writes settings as TOML, with a comment after some. Raises `NotConvertibleError` if one holds a null."""
    document = tomlkit.document()
    item: Item
    try:
        for key, value in settings.items():
            if key == "schema":
                item = table = tomlkit.inline_table()
                table.update(value)
            elif isinstance(value, str) and "\n" in value[1:] and not value.startswith("\n") and "\r" not in value:
                item = tomlkit.string(value, multiline=True)
            else:
                item = tomlkit.item(value)
            document[key] = item.comment(comments[key]) if key in comments else item
    except (TypeError, ValueError):
        raise NotConvertibleError("one of its settings is null, which TOML cannot hold") from None
    return document.as_string()
