"""Gives a trial the output that a pipeline's finding stages had in a stored run, in place of running them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import AgentRequest, Answer, Channel, EventKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Trial
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.domain.stages import passed_on_title
from rubylab_tui.core.domain.stored_findings import earlier_answer
from rubylab_tui.core.store import result_queries
from rubylab_tui.core.store.database import Store

if TYPE_CHECKING:
    from rubylab_tui.core.running.attempt import Act


class StoredFindings:
    """Reads the findings of the run that `options.findings_from` names, one trial at a time."""

    def __init__(self, agent: Agent, options: RunOptions) -> None:
        assert options.findings_from is not None
        self._agent = agent
        self._source = options.findings_from
        self._repeat = options.repeat

    def before(self, act: "Act", trial: Trial, store: Store) -> "Act":
        """Returns `act`, extended to start from the stored findings. If there were none, no validator is called."""

        async def act_on_findings(request: AgentRequest, channel: Channel) -> Answer:
            earlier = channel.secrets.hide(await self._read(trial, store))
            if earlier.problem:
                channel.trace(EventKind.STAGE, f"No findings in run {self._source}", earlier.message)
                return earlier
            with channel.acting(Role.AGENT, earlier.stages[-1].name):
                title = f"{passed_on_title(earlier.stages[-1].name)}, as stored by run {self._source}"
                channel.trace(EventKind.STAGE, title, earlier.output)
            answer = await act(replace(request, earlier=replace(earlier, audit=())), channel)
            return replace(answer, audit=(*earlier.audit, *answer.audit))

        return act_on_findings

    async def _read(self, trial: Trial, store: Store) -> Answer:
        positions = await store.read(result_queries.positions_of, self._source, trial.case.id)
        # Each repeat takes the findings of the same repeat, so that the variants are paired trial by trial.
        position = positions[trial.position % self._repeat % len(positions)]
        stored = await store.read(result_queries.get_result, self._source, position)
        answer = earlier_answer(stored, self._agent, self._source)
        if answer is None:
            raise RubyLabError(f"the trace of run {self._source} does not hold the findings of case '{trial.case.id}'")
        return answer
