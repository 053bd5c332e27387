"""Sets up everything that a run needs before its first trial, and refuses a run that could not work."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from rubylab_tui.core.domain.agent import Isolation
from rubylab_tui.core.domain.attempt import AgentRequest, Answer, Channel
from rubylab_tui.core.domain.callables import only_its_program_can_run
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Provider, split_model
from rubylab_tui.core.domain.run import LOCAL, Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.environments.contents import require_extra
from rubylab_tui.core.grading.audit import Auditor
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.grading.registry import embedding_model_for
from rubylab_tui.core.grading.trial_cost import limits_cost
from rubylab_tui.core.judging.panel import Panel
from rubylab_tui.core.planning.grader_code import grader_paths
from rubylab_tui.core.planning.plugin_code import check_plugins_unchanged
from rubylab_tui.core.planning.preflight import check_isolation, check_tool_names
from rubylab_tui.core.providers.embeddings import require_embeddings
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.access import ProviderAccess, load_access, use_of
from rubylab_tui.core.running.attempt import Act, Attempt, NextTurn
from rubylab_tui.core.running.budget import Budget, check_priced
from rubylab_tui.core.running.executors.local_factory import make_local_executor
from rubylab_tui.core.running.override_watch import OverrideWatch
from rubylab_tui.core.running.run_request import RunRequest
from rubylab_tui.core.running.simulated_user import SimulatedUser
from rubylab_tui.core.running.stored_findings import StoredFindings
from rubylab_tui.core.running.worker_slots import WorkerSlots
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.graders import grader_commands
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.environments import EnvironmentFiles
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

if TYPE_CHECKING:
    from rubylab_tui.core.running.code.marking import CodeMarker
    from rubylab_tui.core.running.trial_masking import MaskTrial

# Named as text, so that Dask and the masker are imported only by a run that uses them.
_CLUSTER_EXECUTOR = "rubylab_tui.core.running.executors.cluster.executor:ClusterExecutor"
_OPEN_TRIAL_MASKING = "rubylab_tui.core.running.trial_masking:open_trial_masking"


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRun:
    """The open connections, graders and limits with which a run's trials are carried out."""

    snapshot: Snapshot
    access: ProviderAccess
    act: Act | None
    """Carries out one attempt. None if the run only judges answers that are already stored."""
    findings: StoredFindings | None
    panel: Panel
    user_of: Callable[[Case], NextTurn | None]
    """Returns the user for a case's dialogue, or None if the case is not a dialogue."""
    grader: GradingPipeline
    code: "CodeMarker | None"
    """Runs the suite's functions and commands, if it has any."""
    environment: FrozenEnvironment | None
    mask: "MaskTrial | None"
    """Masks a trial's personal data, in a run that records real tool servers."""
    auditor: Auditor
    overrides: OverrideWatch
    budget: Budget
    is_sequential: bool
    may_give_way: bool
    """Whether a trial that is waiting to retry a call lets another start. Only a model agent's trials can."""
    concurrency: int
    lane: Hashable
    """Runs of one experiment that have the same lane share a concurrency limit. See `ProviderAccess.lane`."""
    cleanup: contextlib.AsyncExitStack


class Executor(Protocol):
    """Carries out attempts, either in this process or on a cluster."""

    @property
    def width(self) -> int | None:
        """How many trials the executor has room for, if it knows."""

    async def open(
        self, overridden: Collection[str], queries: Collection[str], channel: Channel
    ) -> dict[str, list[str]]:
        """Checks that the agent can start, without calling a model. Returns the names of each server's tools."""

    async def answer(self, task: AgentRequest, channel: Channel) -> Answer:
        """Carries out one attempt."""

    async def close(self) -> None: ...


async def prepare_run(
    workspace: Workspace,
    request: RunRequest,
    budget: Budget,
    pacer_of: Callable[[Provider], Pacer],
    worker_slots: WorkerSlots,
) -> PreparedRun:
    """Opens what a run needs. If the run could not work, this raises `RubyLabError` and nothing has been spent."""
    snapshot = request.snapshot
    agent, grading = snapshot.agent, snapshot.grading
    cluster = _cluster_address(workspace, request)
    # These two run in threads, because they import heavy libraries while other runs are being timed on this loop.
    access = await asyncio.to_thread(_load_access, workspace, request, cluster)
    if grading.plugin_code:
        await asyncio.to_thread(check_plugins_unchanged, workspace, grading)
    grader = await asyncio.to_thread(GradingPipeline, grading, agent.schema, workspace.root)
    _check_before_opening(workspace, request, budget, access)
    connections = access.connect(pacer_of)

    def user_of(case: Case) -> NextTurn | None:
        if case.user is None:
            return None
        return SimulatedUser(case, case.user.model or grading.user_model, connections, request.settings_file)

    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(connections.close)
        cleanup.push_async_callback(grader.close)
        code = await _open_code(workspace, request, access, cluster, cleanup)
        graders = await asyncio.to_thread(grader_paths, workspace, request.settings_file, grading.code) if code else ()
        mask = None
        if request.calls_the_agent and snapshot.environment and snapshot.environment.records:
            files = EnvironmentFiles(workspace, snapshot.environment.name)
            mask = await asyncio.to_thread(lambda: resolve_name(_OPEN_TRIAL_MASKING)(files, cleanup))
        executor: Executor | None = None
        try:
            if cluster != LOCAL:
                require_extra("cluster", "a cluster")
                cluster_executor = await asyncio.to_thread(resolve_name, _CLUSTER_EXECUTOR)
                executor = cluster_executor(cluster, workspace, snapshot, access, pacer_of, worker_slots, graders)
            elif request.calls_the_agent:
                executor = await asyncio.to_thread(
                    make_local_executor, workspace, snapshot, access, connections, graders, request.given
                )
            if executor:
                cleanup.push_async_callback(executor.close)
            # A cluster's workers call the agent's provider themselves, and check it themselves.
            models_called_here = None if cluster == LOCAL else request.support_models(workspace)
            where = agent.file if request.calls_the_agent else request.settings_file
            await connections.check_reachable(where, models_called_here)
            if executor:
                await _open_executor(executor, request, access)
        except RubyLabError as error:
            access.secrets.hide_in_error(error)
            raise

        is_sequential = request.calls_the_agent and snapshot.isolation is Isolation.SEQUENTIAL
        concurrency = request.options.concurrency or access.concurrency_on(executor.width if executor else None)
        return PreparedRun(
            snapshot=snapshot,
            access=access,
            act=executor.answer if executor else None,
            findings=request.findings,
            panel=Panel(grading.judges, connections, request.settings_file, workspace.blobs),
            user_of=user_of,
            grader=grader,
            code=code,
            environment=snapshot.environment,
            mask=mask,
            budget=budget,
            auditor=_auditor(request),
            overrides=_override_watch(workspace, request, access),
            is_sequential=is_sequential,
            may_give_way=not is_sequential and agent.is_only_models,
            concurrency=1 if is_sequential else concurrency,
            # A concurrency that the user gave limits the whole experiment. The default limits each server separately.
            lane=None if request.options.concurrency else access.lane,
            cleanup=cleanup.pop_all(),
        )


async def _open_code(
    workspace: Workspace, request: RunRequest, access: ProviderAccess, cluster: str, cleanup: contextlib.AsyncExitStack
) -> "CodeMarker | None":
    commands = await asyncio.to_thread(grader_commands, request.snapshot.grading, request.cases)
    if not commands:
        return None
    await asyncio.to_thread(require_consent, workspace, Use(grader_commands=commands))
    from rubylab_tui.core.running.code.marking import CodeMarker

    code = CodeMarker(workspace, request.snapshot, request.settings_file)
    cleanup.push_async_callback(code.aclose)
    try:
        await code.open(
            request.cases, access.variables, calls_the_agent=request.calls_the_agent, on_cluster=cluster != LOCAL
        )
    except RubyLabError as error:
        # This may be a `StopRunError`. It is raised as a plain error, because there is no run to stop yet.
        raise RubyLabError(access.secrets.hide(error.problem), where=error.where, fix=error.fix) from None
    return code


def require_consent_for_all(workspace: Workspace, requests: Sequence[RunRequest]) -> None:
    """Asks one question for all the variants of an experiment, before any of them is prepared."""
    uses = []
    for request in requests:
        agent = request.snapshot.agent if request.calls_the_agent else None
        models, cluster = request.support_models(workspace), _cluster_address(workspace, request)
        uses.append(use_of(workspace, agent, models, request.snapshot.environment, cluster))
    require_consent(workspace, *uses)


def _cluster_address(workspace: Workspace, request: RunRequest) -> str:
    """Returns the address of the scheduler that the agent runs on, or `LOCAL`. Judges are always called from here."""
    if not request.calls_the_agent:
        return LOCAL
    if request.snapshot.agent.is_callable:
        if request.given is None:
            raise only_its_program_can_run(request.snapshot.agent)
        if request.options.cluster not in (None, LOCAL):
            fix = 'Give the agent harness = "python" and a function in a file, which can be sent to the workers.'
            raise RubyLabError("a callable exists only in this process, so it cannot run on a cluster", fix=fix)
        return LOCAL
    return request.options.cluster or load_settings(workspace).cluster.address or LOCAL


def _load_access(workspace: Workspace, request: RunRequest, cluster: str) -> ProviderAccess:
    agent = request.snapshot.agent if request.calls_the_agent else None
    access = load_access(
        workspace,
        agent,
        request.support_models(workspace),
        request.settings_file,
        environment=request.snapshot.environment,
        cluster=cluster,
    )
    access = replace(access, secrets=access.secrets.sparing(request.snapshot.grading))
    if request.outage_seconds is None:
        return access
    return access.with_outage_seconds(request.outage_seconds)


def _check_before_opening(workspace: Workspace, request: RunRequest, budget: Budget, access: ProviderAccess) -> None:
    """Refuses an isolation or a limit on spending that could not be kept."""
    budget.check_can_be_kept(request.support_models(workspace), access.prices, request.settings_file)
    grading = request.snapshot.grading
    if model := embedding_model_for(grading, request.cases):
        require_embeddings(access.providers[split_model(model)[0]], request.settings_file)
    if not request.calls_the_agent:
        return
    agent = request.snapshot.agent
    check_isolation(request.snapshot)
    # If an agent names no model, a budget can be enforced only if the agent has reported its own cost before.
    needing_a_price = [stage.model for stage in agent.stages_or_self if stage.model or not request.was_priced]
    budget.check_can_be_kept(needing_a_price, access.prices, agent.file)
    limited = [stage.model for stage in agent.stages_or_self if stage.is_metered and stage.max_credits]
    check_priced("max_credits", limited, access.prices, agent.file)
    # Any other agent may report its own cost, whatever model it names.
    if agent.is_only_models and any(limits_cost(case, grading) for case in request.cases):
        check_priced("a max_credits check", agent.models, access.prices, request.settings_file)


async def _open_executor(executor: Executor, request: RunRequest, access: ProviderAccess) -> None:
    # An override that unsets a setting has no value that would have to reach the agent.
    overridden = [key for key, value in request.options.overrides.items() if value is not None]
    offered = await executor.open(overridden, request.queries, Attempt(access))
    # Only model agents are checked. Other agents may have built-in tools, which no server lists.
    if request.snapshot.agent.is_only_models:
        check_tool_names(request.cases, offered, request.settings_file.removesuffix(".toml") + ".jsonl")


def _override_watch(workspace: Workspace, request: RunRequest, access: ProviderAccess) -> OverrideWatch:
    agent, options = request.snapshot.agent, request.options
    others = list(request.other_variants)
    if options.overrides and not agent.is_only_models:
        # The agent's file may have gone since the run began, or may be whole only with the overrides.
        with contextlib.suppress(RubyLabError):
            others.append(load_agent(workspace, agent.name))
    return OverrideWatch(agent, options, others, access.secrets.hide)


def _auditor(request: RunRequest) -> Auditor:
    snapshot = request.snapshot
    return Auditor(
        {case.canary for case in request.cases if case.canary},
        snapshot.agent.given_text,
        is_sandboxed=snapshot.isolation is Isolation.ISOLATED,
        sees_only_its_input=snapshot.agent.sees_only_its_input and not snapshot.environment,
    )
