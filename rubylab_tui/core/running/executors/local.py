"""Runs attempts in this process: prepares each trial, lets the agent and the user talk, and cleans up."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.attempt import AgentRequest, Answer, Channel, EventKind, StopRunError, TrialError
from rubylab_tui.core.domain.dialogue import Message, Turn
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.markers import new_marker
from rubylab_tui.core.domain.values import ABSENT, as_text
from rubylab_tui.core.harnesses.base import Harness
from rubylab_tui.core.running.trace_limits import BODY_LENGTH, shortened
from rubylab_tui.core.trial.context import TrialContext
from rubylab_tui.core.trial.hooks import set_up, take_agent_lock
from rubylab_tui.core.trial.resources import RunResources
from rubylab_tui.core.trial.scope import TrialScope
from rubylab_tui.core.trial.setup import RunSetup
from rubylab_tui.core.trial.tool_servers import TrialTools

if TYPE_CHECKING:
    from rubylab_tui.core.trial.environment import TrialEnvironment

AfterAgent = Callable[[Answer, TrialScope], Awaitable[Answer]]
"""Checks an answer once the agent's processes have ended, while the trial's folder and database still exist."""


def _with_changes(answer: Answer, scope: TrialScope, environment: "TrialEnvironment | None") -> Answer:
    if scope.changed_files or environment:
        return replace(answer, files=scope.changed_files, visit=environment.use() if environment else None)
    return answer


class LocalExecutor:
    """Runs the attempts of one agent for the length of one run. A cluster's worker uses one too."""

    width = None
    """This executor sets no limit of its own on how many attempts run at once."""

    def __init__(self, setup: RunSetup, harness: Harness) -> None:
        self._agent = setup.agent
        self._harness = harness
        self._resources = RunResources(setup)

    async def open(
        self, overridden: Collection[str], queries: Collection[str], channel: Channel
    ) -> dict[str, list[str]]:
        """Checks that the agent, its tools and its environment can start, and returns each server's tool names.

        It calls no model, so a broken agent is found at no cost and before the run is stored.
        """
        await self._resources.open()
        scope = TrialScope(self._resources, AgentRequest(input="", marker=new_marker()), channel)
        environment = self._environment_for(scope)
        context = TrialContext(scope, TrialTools(scope, environment))
        try:
            if environment:
                await environment.begin()
                await environment.validate_queries(queries)
            # A tool server with a URL may be one that the setup command starts.
            if any(server.url for stage in self._agent.stages_or_self for server in stage.tools.values()):
                await set_up(scope)
            await self._harness.open(context, overridden)
            return await self._tool_names(context)
        except RubyLabError as error:
            # This may be a `StopRunError`. It is raised as a plain error, because there is no run to stop yet.
            fix = await scope.sandbox_cause(error.problem) or error.fix
            raise RubyLabError(error.problem, where=error.where or self._agent.file, fix=fix) from None
        except TrialError as error:
            fix = await scope.sandbox_cause(str(error)) or ""
            raise RubyLabError(str(error), where=self._agent.file, fix=fix) from None
        finally:
            await scope.close()

    async def _tool_names(self, context: TrialContext) -> dict[str, list[str]]:
        names = {}
        for stage in self._agent.stages_or_self:
            toolbox = await context.toolbox(stage)
            for name, server in toolbox.servers.items():
                names[name] = [tool.name for tool in server.tools]
        return names

    async def close(self) -> None:
        await self._harness.close()
        await self._resources.close()

    async def answer(self, request: AgentRequest, channel: Channel, after: AfterAgent | None = None) -> Answer:
        """Makes one attempt, and returns the agent's answer with the files and data that it changed."""
        scope = TrialScope(self._resources, request, channel)
        environment = self._environment_for(scope)
        try:
            answer = await self._attempt(scope, environment, after)
        except StopRunError as error:
            if not error.certain:
                error.work = _with_changes(Answer(), scope, environment)
            raise
        return _with_changes(answer, scope, environment)

    async def _attempt(
        self, scope: TrialScope, environment: "TrialEnvironment | None", after: AfterAgent | None
    ) -> Answer:
        request, channel = scope.request, scope.channel
        context = TrialContext(scope, TrialTools(scope, environment))
        try:
            if environment:
                with channel.off_clock():
                    await environment.begin()
            await take_agent_lock(scope)
            if request.tree and not self._agent.stages_or_self[0].traits.has_folder:
                # Such an agent gets at the case's files only through `{{folder}}`, which needs the folder to exist.
                await scope.folder()
            await set_up(scope)
            if after:
                scope.separate_agent()
            if environment:
                # Cleanup runs in reverse, so the state is read after the agent's processes end and before teardown.
                scope.cleanup.push_async_callback(environment.finish)
            try:
                async with channel.on_clock(self._agent.timeout):
                    answer = await scope.run_abortable(self._converse(context))
            except TrialError as error:
                answer = error.answer
            except StopRunError as error:
                # An error that may be this case's alone can become the trial's result.
                if environment and not error.certain:
                    environment.wants_final_state = True
                raise
            if environment:
                environment.wants_final_state = True
            if after and not answer.problem:
                await scope.end_agent()
                answer = await after(answer, scope)
        finally:
            await scope.close()
        return await scope.attribute_error(answer)

    def _environment_for(self, scope: TrialScope) -> "TrialEnvironment | None":
        if self._resources.environment is None:
            return None
        # A run with no environment never pays for this import.
        from rubylab_tui.core.trial.environment import TrialEnvironment

        return TrialEnvironment(self._resources.environment, scope)

    async def _converse(self, context: TrialContext) -> Answer:
        """Gives the agent the case's input and any later turns of the user, and returns its last answer."""
        request, channel = context.request, context.channel
        turn = Turn.first(request.input).with_attachments(request.attachments)
        turn_seconds = []
        async with self._harness.conversation(context) as respond:
            while True:
                names = ", ".join(each.name for each in turn.messages[-1].attachments)
                channel.trace(EventKind.USER, f"User, with {names}" if names else "User", turn.input)
                began = channel.seconds
                answer = await respond(turn)
                # The harness's own timing is preferred if it has one, because it leaves out RubyLab's overhead.
                turn_seconds.append(channel.seconds - began if answer.seconds is None else answer.seconds)
                reply = answer.raw if answer.output is ABSENT else answer.output
                if answer.problem and isinstance(reply, str):
                    # No grader reads a reply that could not be used.
                    reply = shortened(reply, BODY_LENGTH, channel.secrets)
                if reply is not None:
                    channel.trace(EventKind.MESSAGE, "Agent", reply, turn_seconds[-1])
                if answer.problem or not request.is_dialogue:
                    break
                messages = (*turn.messages, Message("assistant", as_text(reply)))
                user_text = await channel.next_turn(messages)
                if user_text is None:
                    break
                turn = Turn(user_text, (*messages, Message("user", user_text)))
        return replace(answer, seconds=sum(turn_seconds))
