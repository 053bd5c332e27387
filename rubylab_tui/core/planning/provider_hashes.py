"""Hashes the settings of a provider that decide which model answers, so that a change to them can be noticed.

A run stores only the hashes, because an address or a header may hold a secret.
"""

from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit

from rubylab_tui.core.domain.provider import Provider, split_model
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.secret_names import NameKind, is_credential_parameter, kind_of_name
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.templates import variables_in
from rubylab_tui.core.domain.values import digest, encodable, to_json
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

_MIXED = "mixed"
"""Stands in for the hash of a provider that changed in the middle of a run. It equals no real hash."""


def provider_hashes(workspace: Workspace, snapshot: Snapshot, cases: Iterable[Case] = ()) -> dict[str, str]:
    """Returns today's hash for each provider of the agent, and of the simulated users of these cases."""
    names = {split_model(model)[0] for model in snapshot.agent.models}
    names.update(filter(None, (provider_of_user(case, snapshot.grading) for case in cases)))
    return _hashes(workspace, names)


def provider_of_user(case: Case, grading: Grading) -> str | None:
    """Returns the name of the provider whose model plays the case's user, if a model does."""
    model = case.user and case.user.goal and (case.user.model or grading.user_model)
    return split_model(model)[0] if model else None


def changed_providers(workspace: Workspace, hashes: Mapping[str, str]) -> list[str]:
    """Returns the names of the providers that no longer have these hashes."""
    present = _hashes(workspace, set(hashes))
    return [name for name in hashes if present[name] != hashes[name]]


def hashes_after_resume(workspace: Workspace, hashes: Mapping[str, str]) -> dict[str, str]:
    """Returns the hashes for a run that resumes now. If a provider has changed, its answers will be of two servers."""
    return {**hashes, **dict.fromkeys(changed_providers(workspace, hashes), _MIXED)}


def _hashes(workspace: Workspace, names: set[str]) -> dict[str, str]:
    if not names:
        return {}
    providers = load_settings(workspace).providers
    # An agent that makes its own calls may name a model of a provider that the workspace does not have.
    return {name: _hash_of(providers[name], workspace) if name in providers else "" for name in sorted(names)}


def _hash_of(provider: Provider, workspace: Workspace) -> str:
    """Credentials are left out: a new one reaches the same model, and a weak one could be guessed from a hash."""
    query = parse_qsl(urlsplit(provider.base_url).query, keep_blank_values=True)
    parameters = sorted([name, value] for name, value in query if not is_credential_parameter(name))
    # A router may choose the model by a header, whose value may be in a variable.
    headers = {name: text for name, text in provider.headers.items() if kind_of_name(name) < NameKind.CREDENTIAL}
    named = sorted(name for name in variables_in(headers) if kind_of_name(name) < NameKind.CREDENTIAL)
    variables = keys.variables(workspace) if named else {}
    settings = [
        provider.address,
        parameters,
        provider.api,
        provider.dialect,
        provider.structured_output,
        sorted([name.lower(), text] for name, text in headers.items()),
        [variables.get(name, "").strip() for name in named],
    ]
    return digest(encodable(to_json(settings)))
