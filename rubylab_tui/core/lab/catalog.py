"""Lists, renames and deletes agents and suites, keeping their files and their stored runs in step."""

import asyncio
import contextlib

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.provider import Provider, split_model
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.lab.editing import agents as agent_editing
from rubylab_tui.core.lab.editing.providers import ProviderDraft
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.providers.faults import ProviderError
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.store import changes, prompt_versions, run_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.agents import agent_names, load_agent
from rubylab_tui.core.workspace.attachment_files import with_all_attached, with_attached
from rubylab_tui.core.workspace.case_reader import CaseReader
from rubylab_tui.core.workspace.harness_types.registry import summary_of
from rubylab_tui.core.workspace.keys import variables
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.network import load_network
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings
from rubylab_tui.core.workspace.suite_outline import SuiteOutline, load_outline
from rubylab_tui.core.workspace.suites import load_suite, suite_names, suite_stamp

_TREND_LENGTH = 12


@immutable(kw_only=True)
class AgentEntry:
    """An agent in the list of agents."""

    name: str
    agent: Agent | None
    """The agent, or None if its file cannot be read. `problem` then says why."""
    problem: str | None
    latest: dict[str, Run | None]
    """The latest full run of each of the agent's suites, by the suite's name."""
    prompt_version: int | None = None
    """The number of the agent's prompt, or None if it has never been run with that prompt."""
    ran_on: tuple[str, ...] = ()
    """For an agent that has no suite of its own, each AGENT/SUITE that lists its runs, the latest first."""

    def has_old_prompt(self, run: Run) -> bool:
        """Tells whether the agent has changed its prompt since a run."""
        return self.agent is not None and run.prompt_version not in (None, self.prompt_version)

    @property
    def runs_on(self) -> tuple[str, str]:
        """A label and a value for the agent's card, such as "Model" and its name, or "Problem" and an error."""
        if self.agent is None:
            return "Problem", self.problem or ""
        try:
            return summary_of(self.agent)
        except RubyLabError as error:
            return "Problem", str(error)


@immutable(kw_only=True)
class SuiteEntry:
    """A suite in the list of an agent's suites."""

    name: str
    outline: SuiteOutline | None
    """The suite's size and first cases, or None if its files cannot be read. `problem` then says why."""
    problem: str | None
    trend: list[Run]
    """The suite's latest full runs, newest first."""
    has_old_prompt: bool = False
    """Whether the agent has changed its prompt since the latest of those runs."""
    owner: str | None = None
    """The agent that the suite belongs to, if that is another agent."""

    @property
    def title(self) -> str:
        return f"{self.owner}/{self.name}" if self.owner else self.name


class Catalog:
    """The workspace's agents, suites and providers. One broken file does not hide the others."""

    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._workspace = workspace
        self._store = store
        # Maps (agent, suite name) to the `suite_stamp` at the time of loading, and the loaded suite.
        self._loaded_suites: dict[tuple[str, str], tuple[object, Suite]] = {}
        self._outlines: dict[tuple[str, str], tuple[object, SuiteOutline]] = {}
        # A reader keeps its parsed cases while it is held, so loading a suite again parses only what has changed.
        self._readers: set[CaseReader] = set()

    async def agents(self) -> list[AgentEntry]:
        entries = []
        for name in agent_names(self._workspace):
            agent, problem = await asyncio.to_thread(self._agent, name)
            latest = {}
            for suite in suite_names(self._workspace, name):
                runs = await self._store.read(run_queries.trend, name, suite, 1)
                latest[suite] = runs[0] if runs else None
            version = await self._prompt_version(agent) if agent else None
            ran_on = () if latest else tuple(each.title for each in await self.others_suites(name))
            entries.append(
                AgentEntry(
                    name=name, agent=agent, problem=problem, latest=latest, prompt_version=version, ran_on=ran_on
                )
            )
        return entries

    async def others_suites(self, agent: str) -> list[SuiteEntry]:
        """Returns the suites of other agents that list runs of this one. Their cases are not loaded."""
        found = await self._store.read(run_queries.others_suites_run_by, agent)
        return [SuiteEntry(name=name, outline=None, problem=None, trend=[], owner=owner) for owner, name in found]

    async def _prompt_version(self, agent: Agent) -> int | None:
        return await self._store.read(prompt_versions.number_of, agent.name, Prompt.of(agent))

    def _agent(self, name: str) -> tuple[Agent | None, str | None]:
        try:
            return load_agent(self._workspace, name), None
        except RubyLabError as error:
            return None, str(error)

    def settings_problem(self) -> str | None:
        """Returns why rubylab.toml cannot be read, or None if it can."""
        try:
            load_settings(self._workspace)
        except RubyLabError as error:
            return str(error)
        return None

    async def suites(self, agent: str) -> list[SuiteEntry]:
        loaded, _ = await asyncio.to_thread(self._agent, agent)
        version = await self._prompt_version(loaded) if loaded else None
        entries = []
        for name in suite_names(self._workspace, agent):
            outline = problem = None
            try:
                outline = await self._outline(agent, name)
            except RubyLabError as error:
                problem = str(error)
            trend = await self._store.read(run_queries.trend, agent, name, _TREND_LENGTH)
            is_old = bool(loaded and trend and trend[0].prompt_version not in (None, version))
            entries.append(SuiteEntry(name=name, outline=outline, problem=problem, trend=trend, has_old_prompt=is_old))
        return entries

    async def _outline(self, agent: str, name: str) -> SuiteOutline:
        """Returns the same object for as long as the suite's files do not change."""
        stamp = suite_stamp(self._workspace, agent, name)
        loaded_stamp, outline = self._outlines.get((agent, name), (None, None))
        if outline is None or loaded_stamp != stamp:
            outline = await asyncio.to_thread(load_outline, self._workspace, agent, name)
            self._outlines[agent, name] = stamp, outline
        return outline

    async def suite(self, agent: str, name: str) -> Suite:
        """Loads a suite. It returns the same object for as long as the suite's files do not change."""
        stamp = suite_stamp(self._workspace, agent, name)
        loaded_stamp, suite = self._loaded_suites.get((agent, name), (None, None))
        if suite is None or loaded_stamp != stamp:
            self._readers.add(SuiteFiles(self._workspace, agent, name).reader)
            suite = await asyncio.to_thread(load_suite, self._workspace, agent, name)
            self._loaded_suites[agent, name] = stamp, suite
        return suite

    async def suite_with_attached(self, agent: str, name: str) -> Suite:
        """Loads a suite and reads its attachments, so that its cases can be compared with those of a run."""
        return await asyncio.to_thread(with_all_attached, self._workspace, await self.suite(agent, name))

    async def current_case(self, run: Run, stored: Case) -> tuple[Suite, Case]:
        """Returns the current versions of the run's suite and of a stored case.

        Raises if the case has been removed, or its input has changed.
        """
        suite = await self.suite(run.suite_agent, run.suite)
        case = next((case for case in suite.cases if case.id == stored.id), None)
        if case:
            case = await asyncio.to_thread(with_attached, case, (self._workspace.root / suite.file).parent)
        if case is None or case.agent_inputs != stored.agent_inputs:
            raise RubyLabError(f"the case '{stored.id}' was removed or has another input now", where=suite.file)
        return suite, case

    async def rename_agent(self, name: str, new: str) -> None:
        agent_editing.rename_agent(self._workspace, name, new)
        await self._store.write(changes.rename_agent, name, new)

    async def rename_suite(self, agent: str, name: str, new: str) -> None:
        SuiteFiles(self._workspace, agent, name).rename(new)
        await self._store.write(changes.rename_suite, agent, name, new)

    async def delete_agent(self, name: str) -> Undo:
        return await self._deleted(agent_editing.delete_agent(self._workspace, name), name, None)

    async def delete_suite(self, agent: str, name: str) -> Undo:
        return await self._deleted(SuiteFiles(self._workspace, agent, name).delete(), agent, name)

    async def _deleted(self, files: Undo, agent: str, suite: str | None) -> Undo:
        """Detaches the runs of a deleted agent or suite, and returns an undo for both the files and the runs."""
        retired_at = await self._store.write(changes.retire, agent, suite)

        async def restore() -> None:
            files.apply()
            await self._store.write(changes.reinstate, retired_at)

        return Undo(files.what, restore)

    def providers(self) -> dict[str, Provider]:
        return load_settings(self._workspace).providers

    def has_api_key(self, provider: Provider) -> bool:
        """Returns whether the provider's API key is set, in the environment or in .env."""
        # A broken .env is reported when an API key is needed.
        with contextlib.suppress(RubyLabError):
            return bool(provider.api_key_env and variables(self._workspace).get(provider.api_key_env))
        return False

    def agents_on(self, provider: str) -> list[str]:
        """Returns the names of the agents whose model belongs to the provider."""
        agents = (self._agent(name)[0] for name in agent_names(self._workspace))
        return [agent.name for agent in agents if agent and split_model(agent.model or "")[0] == provider]

    async def list_models(self, draft: ProviderDraft) -> list[str]:
        """Asks a provider for its models. The provider need not be saved yet."""
        from rubylab_tui.core.providers.connection import Connection
        from rubylab_tui.core.providers.model_list import list_models

        provider = await asyncio.to_thread(draft.provider)
        secrets = load_secrets(self._workspace)
        connection = Connection(provider, Pacer(), load_network(self._workspace), secrets)
        try:
            return sorted(await list_models(connection))
        except ProviderError as error:
            raise RubyLabError(
                f"'{provider.name}' did not list its models: {secrets.hide(str(error))}", fix=error.fix
            ) from None
        finally:
            await connection.http.close()
