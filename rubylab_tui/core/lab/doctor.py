"""Checks that each agent could run now, and says how to fix each problem. It calls a model only when asked to."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions, Snapshot
from rubylab_tui.core.domain.suite import Grading
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.diagnoses import Diagnosis, Health
from rubylab_tui.core.lab.model_checks import examine_model
from rubylab_tui.core.lab.probes import Probe, probe_agent
from rubylab_tui.core.lab.program_checks import examine_programs
from rubylab_tui.core.lab.run_warnings import warnings_for
from rubylab_tui.core.planning.check_programs import try_empty_sandbox
from rubylab_tui.core.planning.plan import make_plan
from rubylab_tui.core.planning.preflight import check_isolation, check_stages
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.access import load_access
from rubylab_tui.core.running.attempt import Attempt
from rubylab_tui.core.running.executors.local_factory import make_local_executor
from rubylab_tui.core.running.run_request import RunRequest
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.agents import agent_names, agent_text, load_agent
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.survey import survey_agents
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.network import load_network
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace
from rubylab_tui.core.workspace.settings import Settings, load_settings
from rubylab_tui.core.workspace.suites import suite_names


class Doctor:
    """Checks a workspace's agents, suites and providers. It needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def examine(self, only: Sequence[str] = (), probe: Probe | None = None) -> AsyncIterator[Diagnosis]:
        """Checks the named agents, or all of them, and yields each diagnosis as soon as it is known.

        It loads the agents' code and starts their tool servers, as the start of a run does. With `probe`, each agent
        that can start also sends its real request once.
        """
        secrets = await asyncio.to_thread(load_secrets, self._workspace)
        async for found in self._examine(only, probe):
            yield secrets.hide(found)

    async def _examine(self, only: Sequence[str], probe: Probe | None) -> AsyncIterator[Diagnosis]:
        workspace = self._workspace
        for name in only:
            # An unknown name is the user's mistake, so it is raised and not reported as a diagnosis.
            agent_text(workspace, name)
        try:
            settings = load_settings(workspace)
            network = load_network(workspace)
            variables = keys.variables(workspace) | network.variables_for_programs()
        except RubyLabError as error:
            yield Diagnosis.of("workspace", error)
            return
        # One question comes before any check, so that declining it stops them all.
        survey = await asyncio.to_thread(survey_agents, workspace, only or agent_names(workspace))
        await asyncio.to_thread(require_consent, workspace, *survey.uses)
        yield Diagnosis("workspace", Health.OK, f"{SETTINGS_FILE} and the API keys can be read.")
        if notice := await asyncio.to_thread(workspace.keep_env_out_of_git):
            yield Diagnosis(".env", Health.WARNING, notice.removeprefix("Warning: "))
        yield await _examine_sandbox()
        # This is an ordered set, so that a model which several agents use is checked once.
        models: dict[str, None] = {}
        replied: set[str] = set()
        for name in only or agent_names(workspace):
            async for found in _examine_agent(workspace, settings, variables, name, models, probe, replied):
                yield found
        # Cases can name more models. They are asked about together, and not once by each check.
        await asyncio.to_thread(require_consent, workspace, Use(models=list(models)))
        # The providers are asked at the same time, and reported in order.
        called = replied if probe else None
        checks = [asyncio.create_task(examine_model(workspace, settings, variables, model, called)) for model in models]
        for check in checks:
            yield await check


async def _examine_sandbox() -> Diagnosis:
    """Checks that the sandbox starts, by running `true` in it."""
    try:
        await try_empty_sandbox()
    except RubyLabError as error:
        # This is only a warning. Each agent or suite that needs the sandbox reports it as its own problem.
        return replace(Diagnosis.of("sandbox", error), health=Health.WARNING)
    kernel_note = (
        "As root, the kernel does not stop a fork bomb between two checks."
        if os.getuid() == 0
        else "The kernel caps threads too."
    )
    return Diagnosis(
        "sandbox",
        Health.OK,
        f"It starts. Memory and processes are limited, by a check ten times a second. {kernel_note}",
    )


async def _examine_agent(
    workspace: Workspace,
    settings: Settings,
    variables: dict[str, str],
    name: str,
    models: dict[str, None],
    probe: Probe | None,
    replied: set[str],
) -> AsyncIterator[Diagnosis]:
    """Checks an agent and its suites, and adds the models that they call to `models`, and to `replied` if they do."""
    try:
        agent = await asyncio.to_thread(load_agent, workspace, name)
        models |= dict.fromkeys(agent.called_models)
        check_stages(agent, settings.families)
        if any(stage.system_prompt and not stage.traits.gets_prompt for stage in agent.stages_or_self):
            yield Diagnosis(
                name, Health.WARNING, "Its prompt is never sent.", "Put {{prompt}} in its body or its command."
            )
        for text in await _start_and_stop(workspace, agent):
            yield Diagnosis(name, Health.OK, text)
        async for found in examine_programs(agent, workspace.root, variables):
            yield found
        for stage in agent.stages_or_self:
            if stage.options.get("otel"):
                yield _examine_spans(stage)
    except RubyLabError as error:
        yield Diagnosis.of(name, error)
        return
    plans = []
    for suite in suite_names(workspace, name):
        try:
            plan = await asyncio.to_thread(make_plan, workspace, name, suite, RunOptions())
        except RubyLabError as error:
            yield Diagnosis.of(f"{name}/{suite}", error)
        else:
            request = RunRequest(snapshot=plan.snapshot, options=plan.options, cases=plan.cases)
            models |= dict.fromkeys(request.support_models(workspace))
            yield Diagnosis(f"{name}/{suite}", Health.OK, f"{count(len(plan.cases), 'case')} can be run.")
            for warning in await asyncio.to_thread(warnings_for, workspace, plan):
                yield Diagnosis(f"{name}/{suite}", Health.WARNING, warning)
            plans.append(plan)
    if probe and not agent.is_callable:
        async for found in probe_agent(agent, plans, probe, replied):
            yield found


def _examine_spans(agent: Agent) -> Diagnosis:
    """Describes `otel = true` for an agent that has started. A python agent's SDK was loaded then."""
    if agent.model is None:
        text = "It has otel = true and no model, so a span is priced only if it names one of the providers."
        return Diagnosis(agent.name, Health.WARNING, text, 'Add model = "PROVIDER:MODEL".')
    how = "Its Python has the OpenTelemetry SDK" if agent.traits.python_file else "It is given an address for its spans"
    text = f"{how}. To see whether spans arrive, run one case and read its trace."
    return Diagnosis(agent.name, Health.OK, text)


async def _start_and_stop(workspace: Workspace, agent: Agent) -> list[str]:
    """Starts the agent and its tool servers, stops them again, and returns sentences that describe them."""
    if agent.is_callable:
        return ["This agent is a Python callable, which only its own script or notebook can run."]
    # The API keys are left out, so that a missing one does not hide what else is wrong.
    access = await asyncio.to_thread(load_access, workspace, agent, with_keys=False)
    connections = access.connect(lambda _: Pacer())
    attempt = Attempt(access)
    snapshot = Snapshot(agent=agent, grading=Grading())
    try:
        check_isolation(snapshot)
        executor = await asyncio.to_thread(make_local_executor, workspace, snapshot, access, connections)
        try:
            tools = await executor.open((), (), attempt)
        finally:
            await executor.close()
    except RubyLabError as error:
        raise RubyLabError(access.secrets.hide(error.problem), where=error.where, fix=error.fix) from None
    finally:
        await connections.close()
    offered = [
        f"The tool server '{server}' offers {', '.join(names) or 'no tools'}." for server, names in tools.items()
    ]
    return [f"This {agent.harness} agent can be started, with {snapshot.isolation} trials.", *offered]
