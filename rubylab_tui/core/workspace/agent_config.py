"""The settings that agents of every harness share. Each harness's own options are in `harness_types/`."""

import re
from typing import Annotated, Any

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

from rubylab_tui.core.domain.agent import (
    DEFAULT_DRY_RUN_REPLY,
    DEFAULT_MAX_PROCESSES,
    DEFAULT_MEMORY_MB,
    DEFAULT_TIMEOUT,
    DEFAULT_TOOL_TIMEOUT,
    MAX_CONCURRENCY,
    Isolation,
)
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.workspace.config import Config, ModelName, Place, Pointer, place_within
from rubylab_tui.core.workspace.field_types import Address, Headers, Host, ToolNames, Variables, Words
from rubylab_tui.core.workspace.template_checks import (
    WITH_FILES,
    WITHOUT_CASE,
    check_no_secret,
    check_no_secret_in_url,
    check_placeholders,
)

INLINE_OR_IN_A_FILE = ("prompt", "message", "schema")
ALTERNATIVES = {key: f"{key}_file" for key in INLINE_OR_IN_A_FILE} | {f"{key}_file": key for key in INLINE_OR_IN_A_FILE}
"""Pairs of settings that give the same thing in two ways, of which a file may have only one."""


class ToolConfig(Config):
    """A `[tools.NAME]` table."""

    command: Words | None = None
    env: Variables
    url: Address | None = None
    headers: Headers
    timeout: PositiveFloat = DEFAULT_TOOL_TIMEOUT
    dry_run: ToolNames = Field(default_factory=list)
    dry_run_reply: str = DEFAULT_DRY_RUN_REPLY
    live: bool = False


class CommonConfig(Config):
    """The settings that an agent and a stage both have."""

    harness: str | None = None
    description: str = ""
    model: ModelName | None = None
    effort: str | None = None
    prompt: str | None = None
    prompt_file: str | None = None
    message: str | None = None
    message_file: str | None = None
    examples: str | None = None
    # Pydantic's models already have an attribute named `schema`.
    output_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    schema_file: str | None = None
    skills: list[str] = Field(default_factory=list)
    params: dict[str, JsonValue] = Field(default_factory=dict)
    max_tokens: PositiveInt | None = None
    max_turns: PositiveInt | None = None
    max_credits: PositiveFloat | None = None
    tools: dict[str, ToolConfig] = Field(default_factory=dict)
    env: Variables


class StageConfig(CommonConfig):
    """A `[stages.NAME]` table, without its harness's options."""

    validates: Pointer | None = None


class AgentConfig(CommonConfig):
    """The top level of an agent's file, without its harness's options."""

    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] | None = None
    timeout: PositiveFloat = DEFAULT_TIMEOUT
    isolation: Annotated[Isolation, Field(strict=False)] | None = None
    # Each stage is checked separately, because its options depend on its own harness.
    stages: dict[str, dict[str, Any]] = Field(default_factory=dict)
    reset: Words | None = None
    setup: Words | None = None
    teardown: Words | None = None
    mounts: list[str] = Field(default_factory=list)
    allow_hosts: list[Host] = Field(default_factory=list, max_length=50)
    memory_mb: Annotated[int, Field(ge=64)] = DEFAULT_MEMORY_MB
    max_processes: PositiveInt = DEFAULT_MAX_PROCESSES


def check_shared_templates(config: CommonConfig, place: Place) -> None:
    """Checks the commands, variables and tool servers that an agent of any harness may have."""
    for key in ("reset", "setup", "teardown"):
        check_placeholders(getattr(config, key, None), WITHOUT_CASE, place(key), is_command=True)
    check_placeholders(config.env, WITH_FILES, place("env"))
    check_no_secret(config.env, place("env"))
    for name, server in config.tools.items():
        _check_tool_server(name, server, place_within(place, "tools", name))


def _check_tool_server(name: str, server: ToolConfig, place: Place) -> None:
    if not re.fullmatch("[A-Za-z0-9_-]{1,32}", name):
        fix = "Use up to 32 Latin letters, digits, dashes and underscores."
        raise RubyLabError(f"'{name}' cannot be the name of a tool server", where=place(), fix=fix)
    if bool(server.command) == bool(server.url):
        raise RubyLabError(f"the tool server '{name}' needs either a command or a url", where=place())
    if (server.command and server.headers) or (server.url and server.env):
        raise RubyLabError("headers go with a url, and env with a command", where=place())
    check_placeholders(server.command, WITHOUT_CASE, place("command"), is_command=True)
    check_placeholders([server.env, server.url, server.headers], WITHOUT_CASE, place())
    check_no_secret_in_url(server.url, place("url"))
    check_no_secret(server.headers, place("headers"))
    check_no_secret(server.env, place("env"))
