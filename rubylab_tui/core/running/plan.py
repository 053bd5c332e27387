"""From the files to a frozen plan, and to what a harness needs from outside it."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field

from rubylab_tui.core.domain.agent import DEFAULT_CONCURRENCY, Agent, HarnessKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.domain.run import Plan, RunOptions, Snapshot
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.grading.rules import check_rules
from rubylab_tui.core.providers.apis import api_of
from rubylab_tui.core.providers.prices import PriceList
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.agents import MAX_CONCURRENCY, load_agent, require_schema
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings
from rubylab_tui.core.workspace.suites import load_suite

MAX_TRIALS = 5_000_000
_TEXT_KEYS = ("model", "effort", "prompt", "prompt_file", "schema_file", "function", "python", "description")


def parse_overrides(assignments: Iterable[str]) -> dict[str, Json]:
    """KEY=VALUE pairs. A value is TOML where it reads as TOML, and otherwise text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = key.strip()
        if not equals or not key:
            raise RubyLabError(f"'{assignment}' is not KEY=VALUE", fix="Write it like params.temperature=0.")
        try:
            overrides[key] = text if key in _TEXT_KEYS else tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = [text] if key == "skills" else text
    return overrides


def make_plan(
    workspace: Workspace, agent_name: str, suite_name: str, options: RunOptions, suite_agent: str | None = None
) -> Plan:
    agent = load_agent(workspace, agent_name, options.overrides)
    require_schema(agent)
    return plan_on(agent, load_suite(workspace, suite_agent or agent_name, suite_name), options)


def plan_on(agent: Agent, suite: Suite, options: RunOptions) -> Plan:
    for name, number in (
        ("repeat", options.repeat),
        ("limit", options.limit),
        ("concurrency", options.concurrency),
    ):
        most = MAX_CONCURRENCY if name == "concurrency" else MAX_TRIALS
        if number is not None and not 1 <= number <= most:
            raise RubyLabError(f"{name} should be from 1 to {most:,}, not {number}")
    require_schema(agent)
    check_rules(suite, agent.schema)
    cases = tuple(case for case in suite.cases if options.only is None or case.id in options.only)[: options.limit]
    if not suite.cases:
        raise RubyLabError("this suite has no cases", where=suite.file, fix="Add or import some first.")
    for missing in sorted((options.only or set()) - {case.id for case in suite.cases}):
        raise RubyLabError(f"there is no case '{missing}'", where=suite.file, fix="`rubylab cases` lists them.")
    if len(cases) * options.repeat > MAX_TRIALS:
        raise RubyLabError(f"a run can have at most {MAX_TRIALS:,} trials", fix="Lower the repeats.")
    return Plan(
        suite_agent=suite.agent,
        suite=suite.name,
        snapshot=Snapshot(agent=agent, grading=suite.grading),
        cases=cases,
        options=options,
        partial=len(cases) < len(suite.cases) or options.by_outcome,
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Access:
    """Addresses, keys and prices. They are read anew for each start, and never frozen into a run."""

    provider: Provider | None
    variables: dict[str, str] = field(repr=False)
    secrets: Secrets
    prices: PriceList
    default_concurrency: int


def load_access(workspace: Workspace, agent: Agent) -> Access:
    settings, variables = load_settings(workspace), keys.variables(workspace)
    provider = None
    if agent.harness is HarnessKind.MODEL:
        provider = settings.provider_of(agent.model or "", where=agent.file)
        try:
            api_of(provider)
            provider = keys.with_key(provider, variables)
        except RubyLabError as error:
            raise RubyLabError(error.problem, where=error.where or agent.file, fix=error.fix) from None
    prices = PriceList(settings.prices, settings.providers)
    if agent.model:
        # Loads the price list now, rather than while a trial is being timed.
        prices.knows(agent.model)
    one_at_a_time = provider is not None and provider.serves_one_at_a_time
    return Access(
        provider=provider,
        variables=variables,
        secrets=keys.secrets_of(settings, variables),
        prices=prices,
        default_concurrency=agent.concurrency or (1 if one_at_a_time else DEFAULT_CONCURRENCY),
    )
