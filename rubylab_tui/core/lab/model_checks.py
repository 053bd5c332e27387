"""The doctor's check of a model: whether its provider can be reached, accepts the API key, and lists the model."""

import asyncio
from collections.abc import Collection
from datetime import UTC, date, datetime

from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.provider import Dialect, Provider, split_model
from rubylab_tui.core.lab.diagnoses import Diagnosis, Health
from rubylab_tui.core.providers.connection import Connection
from rubylab_tui.core.providers.faults import ProviderError, Severity
from rubylab_tui.core.providers.model_list import list_models
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.network import load_network
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import Settings

_TRY_A_CALL = "Send a real request, with `rubylab doctor --call`."
_TRY_A_CASE = "It has not replied to a real request. Run one case that uses it, with --limit 1."


async def examine_model(
    workspace: Workspace,
    settings: Settings,
    variables: dict[str, str],
    model: str,
    replied: Collection[str] | None = None,
) -> Diagnosis:
    """Checks a model by asking its provider for a list of models, which costs nothing.

    `replied` has the models that replied to a real request. It is None if no such requests were sent.
    """
    await asyncio.to_thread(require_consent, workspace, Use(models=[model]))
    secrets = load_secrets(workspace)
    try:
        provider = keys.with_key(settings.provider_of(model, where=""), variables, workspace)
        connection = Connection(provider, Pacer(), load_network(workspace), secrets)
        try:
            found = await _ask_for_models(connection, model, replied)
        finally:
            await connection.http.close()
    except RubyLabError as error:
        found = Diagnosis.of(model, error)
    # A provider's error can quote the API key.
    return secrets.hide(found)


async def _ask_for_models(connection: Connection, model: str, replied: Collection[str] | None) -> Diagnosis:
    provider = connection.provider
    _, name = split_model(model)
    has_replied = model in (replied or ())
    await connection.check_reachable()
    try:
        listed = await list_models(connection)
    except (ProviderError, RubyLabError) as error:
        if isinstance(error, ProviderError) and (error.severity is Severity.FATAL or "key" in str(error).lower()):
            return _refusal(provider, model, error)
        # Some working servers have no endpoint that lists models.
        if has_replied:
            return Diagnosis(model, Health.OK, f"{provider.address} lists no models, but this one replied.")
        fix = _TRY_A_CALL if replied is None else _TRY_A_CASE
        return Diagnosis(model, Health.WARNING, f"{provider.address} answers, but lists no models.", fix)
    # `listed` maps each model to its shutdown date, if it has one.
    # Gemini lists a model as "models/NAME", and Ollama as "NAME:latest".
    listed |= {each.removeprefix("models/").removesuffix(":latest"): day for each, day in listed.items()}
    if shutdown := listed.get(name):
        return _shutdown(provider, model, shutdown)
    # Azure lists models but is called by deployment name, so its list cannot confirm the name.
    if name in listed or provider.dialect is Dialect.AZURE:
        takes_key = ", and takes the key" if provider.key or provider.key_command else ""
        return Diagnosis(model, Health.OK, f"{provider.address} answers{takes_key}.")
    # An unlisted name is only a warning, because providers accept aliases that they do not list.
    fix = suggest(name, sorted(listed))
    if not fix.startswith("Did you mean"):
        if has_replied:
            return Diagnosis(model, Health.OK, f"{provider.address} does not list this model, but it replied.")
        alias = "an alias that `rubylab doctor --call` accepts" if replied is None else "an alias"
        fix = f"Check its name, unless it is {alias}. {fix}".strip()
    return Diagnosis(model, Health.WARNING, f"{provider.address} does not list this model.", fix)


def _refusal(provider: Provider, model: str, error: ProviderError) -> Diagnosis:
    if error.status is None:
        # No reply came, as when a certificate is not trusted or a proxy is in the way.
        return Diagnosis(model, Health.PROBLEM, f"{provider.address} cannot be called: {error}", error.fix)
    fix = error.fix
    if "key" in (error.fix + str(error)).lower():
        if provider.api_key_command:
            fix = "Check the API key that its api_key_command prints."
        elif provider.api_key_env:
            fix = f"Check the key in {provider.api_key_env}."
        else:
            fix = "Check the API key, and name its variable with api_key_env."
    return Diagnosis(model, Health.PROBLEM, f"{provider.address} refuses: {error}", fix)


def _shutdown(provider: Provider, model: str, day: date) -> Diagnosis:
    fix = "Choose a newer model."
    if day <= datetime.now(UTC).date():
        return Diagnosis(model, Health.PROBLEM, f"{provider.address} lists its shutdown date as {day}.", fix)
    return Diagnosis(model, Health.WARNING, f"{provider.address} will shut this model down on {day}.", fix)
