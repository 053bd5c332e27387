"""Collects the secrets that a workspace knows of: in variables, in providers' settings and in an agent's tables."""

import contextlib
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.secret_names import NameKind, kind_of_name
from rubylab_tui.core.domain.secret_values import Certainty, Secret, named_texts, secrets_in
from rubylab_tui.core.domain.secrets import Secrets, issued_in
from rubylab_tui.core.domain.templates import fill_text, variables_in
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.git_ignoring import env_files_in
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings


def env_files(workspace: Workspace) -> list[Path]:
    """Returns .env and the files like it, such as .env.local, which an agent's own code may load."""
    return env_files_in(workspace.root)


def load_secrets(workspace: Workspace, agent: Agent | None = None) -> Secrets:
    """Returns the secrets to hide. A file that cannot be read is skipped, since it is reported where it is needed."""
    # A value in .env is still a secret when the environment overrides it.
    pairs = [*_saved_pairs(workspace), *os.environ.items()]
    secrets = Secrets(secret for name, value in pairs for secret in secrets_in(name, value))
    variables = defaultdict(str, {name: value for name, value in pairs if value})
    with contextlib.suppress(RubyLabError):
        for provider in load_settings(workspace).providers.values():
            if name := provider.api_key_env:
                secrets.add(secrets_in(name, variables[name], NameKind.CREDENTIAL))
            secrets.add(secrets_in("base_url", provider.base_url))
            secrets.add(_in_table(provider.headers, variables))
            secrets.add(_sent(provider.headers, variables))
    if agent:
        secrets.add(_sent(list(agent.remote_templates()), variables))
        secrets.add(_in_table(_tables_of(agent), variables))
        secrets.add(Secret(token, source="a token or a private key") for token in issued_in(agent))
        return secrets.sparing(secrets.hide_certain(agent, Certainty.LIKELY))
    return secrets


def _saved_pairs(workspace: Workspace) -> Iterator[tuple[str, str]]:
    for path in env_files(workspace):
        from dotenv.parser import parse_stream

        with contextlib.suppress(OSError):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            yield from ((line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value)


def _tables_of(agent: Agent) -> list[Json]:
    """Returns the parts of an agent that give values under names, such as `env`, `headers` and `params`."""
    tables: list[Json] = []
    for part in (agent, *agent.stages.values()):
        tables += [part.env, part.params, part.options]
        tables += [[server.env, server.headers, {"url": server.url}] for server in part.tools.values()]
    return tables


def _sent(templates: Json, variables: Mapping[str, str]) -> Iterator[Secret]:
    """Yields the secrets among the variables that go into a request. Such a variable need not be named like one."""
    for name in variables_in(templates):
        if kind_of_name(name) is not NameKind.PUBLIC:
            yield from secrets_in(name, variables[name], NameKind.AMBIGUOUS)


def _in_table(table: Json, variables: Mapping[str, str]) -> Iterator[Secret]:
    """Yields the secrets in a table's values, once their variables are filled in."""
    for name, template in named_texts(table):
        if "{{" in template:
            # Only a trial can fill in a placeholder, so the variables beside it are looked at one by one.
            for variable in variables_in(template):
                yield from secrets_in(variable, variables[variable], kind_of_name(name))
            # The rest is written out, and may be an address with a key. A variable may stand for its host.
            written = re.sub(r"\{\{.*?\}\}|\$\{\w+\}", "0", re.sub(r"^\$\{\w+\}", "https://host", template))
            found = (each for each in secrets_in(name, written) if each.value in template)
            yield from (each for each in found if each.parameter or (name == "url" and each.is_evident))
        elif "${" in template:
            # A value that is put together from a secret and other text is no more secret than its parts are.
            filled = fill_text(template, {}, variables)
            parts = {variables[variable].strip() for variable in variables_in(template)} | {template}
            yield from (secret for secret in secrets_in(name, filled) if any(secret.value in part for part in parts))
        else:
            # A guess from the shape alone is not enough for what a person chose to write in an agent's file.
            is_named = kind_of_name(name) >= NameKind.AMBIGUOUS
            yield from (each for each in secrets_in(name, template) if is_named or each.is_evident)
