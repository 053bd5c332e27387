"""Reads the addresses, API keys and prices that a run needs. They are read at each start, and never stored."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace

from rubylab_tui.core.domain.agent import DEFAULT_CONCURRENCY, Agent
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.domain.run import LOCAL
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.templates import variables_in
from rubylab_tui.core.environments.contents import read_contents
from rubylab_tui.core.files.git_commands import REPOSITORY_VARIABLES
from rubylab_tui.core.network.settings import Network
from rubylab_tui.core.providers.connection import Connections
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.providers.prices import PriceList
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.network import load_network
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import Settings, load_settings


@immutable(kw_only=True)
class ProviderAccess:
    """What a run needs to call its providers, to price the calls and to hide their secrets."""

    providers: dict[str, Provider]
    """The providers that will be called, with their API keys."""
    known_providers: dict[str, Provider]
    """All of the workspace's providers, without API keys, for programs that call a provider's address directly."""
    variables: dict[str, str] = field(repr=False)
    network: Network
    secrets: Secrets
    prices: PriceList
    own_concurrency: int | None
    """The concurrency that the agent sets, or else the number of calls that its providers answer at once."""
    lane: str | None
    """The server or the program that does the agent's work. Runs in the same lane share a concurrency limit."""

    def concurrency_on(self, width: int | None = None) -> int:
        """Returns the default concurrency. `width` is how many trials a cluster has room for."""
        return self.own_concurrency or width or DEFAULT_CONCURRENCY

    def connect(self, pacer_of: Callable[[Provider], Pacer]) -> Connections:
        return Connections(self.providers, pacer_of, self.network, self.secrets)

    def with_outage_seconds(self, most: float) -> "ProviderAccess":
        """Returns a copy that retries for at most `most` seconds, for a user who is waiting for one answer."""
        providers = {
            name: replace(provider, outage_seconds=min(most, provider.outage_seconds))
            for name, provider in self.providers.items()
        }
        return replace(self, providers=providers)


def load_access(
    workspace: Workspace,
    agent: Agent | None,
    support_models: Sequence[str] = (),
    where: str = "",
    *,
    with_keys: bool = True,
    environment: FrozenEnvironment | None = None,
    cluster: str = LOCAL,
) -> ProviderAccess:
    """Loads the `ProviderAccess` for an agent, and refuses a missing API key or variable.

    `support_models` are the simulated users and judges, and `where` is the file that names them. If `agent` is None,
    only their providers are loaded.

    An agent that runs on a `cluster` needs no API keys or variables here, because the workers have their own.

    No program can start and no provider can be called without a `ProviderAccess`, so this is where the user's consent
    is required. That may wait for their answer, so call this in a thread.
    """
    require_consent(workspace, use_of(workspace, agent, support_models, environment, cluster))
    is_here = cluster == LOCAL
    agent = agent or Agent(name="")
    settings, network = load_settings(workspace), load_network(workspace)
    variables = keys.variables(workspace) | network.variables_for_programs()
    variables = {name: value for name, value in variables.items() if name not in REPOSITORY_VARIABLES}
    variables_for_agent = variables if with_keys and is_here else None
    own = [_provider(workspace, settings, variables_for_agent, model, agent.file) for model in agent.called_models]
    others = [_provider(workspace, settings, variables, model, where) for model in support_models]
    if is_here:
        _check_variables(agent, variables)
    prices = PriceList(settings.prices, settings.providers)
    for model in (*agent.models, *support_models):
        # Loads the price list now, rather than while a trial is being timed.
        prices.knows(model)
    return ProviderAccess(
        providers={provider.name: provider for provider in (*own, *others)},
        known_providers=settings.providers,
        variables=variables,
        network=network,
        secrets=load_secrets(workspace, agent),
        prices=prices,
        own_concurrency=agent.concurrency or _concurrency_of(own, others),
        lane=own[0].address if own else agent.traits.target,
    )


def _concurrency_of(own: Sequence[Provider], others: Sequence[Provider]) -> int | None:
    """Returns the most trials that no provider would queue. A judge's or a user's provider can only lower it."""
    limits = [provider.calls_at_once for provider in (*own, *others) if provider.calls_at_once]
    if not limits:
        return None
    if not (own and all(provider.calls_at_once for provider in own)):
        limits.append(DEFAULT_CONCURRENCY)
    return min(limits)


def use_of(
    workspace: Workspace,
    agent: Agent | None,
    support_models: Sequence[str],
    environment: FrozenEnvironment | None,
    cluster: str,
) -> Use:
    """Describes what a run is about to use, for the user's consent."""
    server = None
    if agent and environment and environment.has_slice:
        server = read_contents(environment.fingerprint, workspace.blobs).rules.server
    return Use(agent=agent, models=support_models, cluster=cluster, database_server=server)


def _provider(
    workspace: Workspace, settings: Settings, variables: dict[str, str] | None, model: str, where: str
) -> Provider:
    """Returns a model's provider. It gets its API key unless `variables` is None."""
    with located(where):
        provider = settings.provider_of(model, where=where)
        return provider if variables is None else keys.with_key(provider, variables, workspace)


def _check_variables(agent: Agent, variables: dict[str, str]) -> None:
    """Refuses an agent that names a variable which is not set, or which cannot be put into a request."""
    sent = variables_in(list(agent.remote_templates()))
    for name in sorted(sent | variables_in(list(agent.env_templates()))):
        if not variables.get(name, "").strip():
            fix = f"Add {name}=... to the workspace's .env, or export it."
            raise RubyLabError(f"it names the variable {name}, which is not set", where=agent.file, fix=fix)
        if name in sent:
            keys.check_key(variables[name].strip(), name)
