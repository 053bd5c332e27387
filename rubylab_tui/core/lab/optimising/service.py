"""Starts, follows, cancels, resumes and applies searches for a better prompt."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rubylab_tui.core.analysis.comparing import Comparison
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.changes import Adoption
from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.optimising import PromptSearch, SearchOptions
from rubylab_tui.core.domain.provider import split_model
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.secret_values import Certainty
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.optimising.applying import apply_search
from rubylab_tui.core.lab.optimising.job import AFTER, BEFORE, Services, frozen_plan, without_lead_from_repeats
from rubylab_tui.core.lab.optimising.live_searches import LiveSearches
from rubylab_tui.core.lab.optimising.planning import SearchPlan, SearchPlanner
from rubylab_tui.core.lab.optimising.shown_inputs import remember_shown, shown_inputs
from rubylab_tui.core.lab.reusing import Reusing
from rubylab_tui.core.optimising.cases import Failure
from rubylab_tui.core.optimising.failures import by_priority, of_different_topics, outcome_of
from rubylab_tui.core.optimising.rewriting import RewriteRequest
from rubylab_tui.core.optimising.splitting import input_key, may_be_held_out, split_cases
from rubylab_tui.core.providers.prices import PriceList
from rubylab_tui.core.running import single_calls
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.rewriter import WHERE
from rubylab_tui.core.store import changes, prompt_searches, result_queries, run_queries
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.settings import load_settings

_MOST_FAILURES_FOR_A_SUGGESTION = 8
_OWNER_TIMEOUT_SECONDS = 15.0


class SuggestedPrompt(NamedTuple):
    """A rewritten prompt, and how many held-out inputs were given up to get it."""

    text: str
    no_longer_held_out: int


class Optimising:
    """The searches of one workspace. Any process can read, follow or cancel a search that another one runs."""

    def __init__(self, lab: Services, reusing: Reusing) -> None:
        self._lab = lab
        self._planner = SearchPlanner(lab.workspace, lab.store, lab.control, reusing)
        self._live = LiveSearches(lab.workspace, lab.runner)

    @property
    def live(self) -> list[int]:
        """The numbers of the searches that this process is running."""
        return self._live.numbers

    async def plan(self, agent: str, suite: str, options: SearchOptions, suite_agent: str | None = None) -> SearchPlan:
        """Plans a search of the agent as its files have it. Raises `RubyLabError` if it would be in vain."""
        await asyncio.to_thread(self.check_model, options.rewriter, options.budget)
        return await self._planner.plan(agent, suite, options, suite_agent)

    async def start(self, plan: SearchPlan) -> int:
        """Starts a search in the background, or resumes `plan.stopped`, and returns its number.

        If this raises, nothing was stored or spent.
        """
        lab, options = self._lab, plan.setup.options
        if plan.stopped:
            await self.resume(
                plan.stopped.id, float("inf") if options.budget is None else options.budget, options.cluster
            )
            return plan.stopped.id
        lab.store.check_writable()
        await single_calls.check_search(
            lab.runner, replace(plan.record, reused=()), Budget(options.budget), options.rewriter
        )
        frozen = await asyncio.to_thread(changes.freeze, plan.record, lab.store.blobs)
        limit = Budget(options.budget).limit
        return await self._live.begin(
            lambda transaction: prompt_searches.create_search(transaction, frozen, plan.setup, limit)
        )

    async def resume(self, search_id: int, budget: float | None = None, cluster: str | None = None) -> None:
        """Carries on with a stopped search, in the background. `budget` and `cluster` replace its own.

        If this raises, as when the user declines to trust the workspace, the search is as it was.
        """
        search = await self.get(search_id)
        limit = search.budget if budget is None else Budget(budget).limit
        await asyncio.to_thread(self.check_model, search.setup.options.rewriter, limit)
        if search.can_resume:
            # Consent is asked for now, since nobody may be there to answer once the search is in the background.
            record = await self._lab.store.read(frozen_plan, search.record_id, cluster)
            await single_calls.check_search(self._lab.runner, record, Budget(limit), search.setup.options.rewriter)
        await self._live.begin(
            lambda transaction: (search_id, prompt_searches.reopen_search(transaction, search_id, limit)), cluster
        )

    async def get(self, search_id: int) -> PromptSearch:
        """Reads a search as it is now."""
        search = await self._lab.store.read(prompt_searches.get_search, search_id)
        if search.status is RunStatus.INTERRUPTED and search.stop_reason is None:
            # One that ended normally during the read looks the same as one whose process died.
            search = await self._lab.store.read(prompt_searches.get_search, search_id)
        return self._shown(search)

    async def searches(self, agent: str | None = None, suite: str | None = None) -> list[PromptSearch]:
        """Lists searches, newest first."""
        return list(map(self._shown, await self._lab.store.read(prompt_searches.list_searches, agent, suite)))

    async def searches_on(self, suite_agent: str, suite: str) -> list[PromptSearch]:
        """Lists the searches that any agent has made on one suite, newest first."""
        return list(map(self._shown, await self._lab.store.read(prompt_searches.searches_on, suite_agent, suite)))

    async def progress(self, search_id: int, interval: float = 0.2) -> AsyncGenerator[PromptSearch, None]:
        """Yields the search now, then every `interval` seconds, and once more when it has stopped."""
        while True:
            is_ours = search_id in self.live
            search = await self.get(search_id)
            yield search
            if is_ours:
                await self._live.wait(search_id, interval)
            elif search.is_running:
                await asyncio.sleep(interval)
            else:
                return

    async def wait(self, search_id: int) -> PromptSearch:
        """Waits until a search has stopped, for any reason, and returns it."""
        return [search async for search in self.progress(search_id, 1.0) if not search.is_running][-1]

    async def wait_for_all(self) -> None:
        await self._live.wait_for_all()

    async def cancel(self, search_id: int) -> None:
        """Stops a search, whichever process runs it, and returns once it has stopped. Its results are kept."""
        search = await self.get(search_id)
        if not search.is_running:
            raise RubyLabError(f"search {search_id} is {search.status}, so there is nothing to cancel")
        self._live.cancel(search_id)
        await self._lab.store.write(changes.update_run, search.record_id, cancel_requested=True)
        deadline = time.monotonic() + _OWNER_TIMEOUT_SECONDS
        async for now in self.progress(search_id, 0.05):
            if now.is_running and time.monotonic() > deadline:
                problem = f"the process that runs search {search_id} has not answered for {_OWNER_TIMEOUT_SECONDS:g} s"
                raise RubyLabError(
                    problem, fix="It may be suspended. The request stands, and it will act when it wakes."
                )

    def cancel_live(self) -> None:
        """Cancels every search of this process without waiting, so a signal handler can call it."""
        for search_id in self.live:
            self._live.cancel(search_id)

    async def close(self) -> None:
        await self._live.close()

    async def comparison(self, search: PromptSearch) -> Comparison | None:
        """Returns the held-out cases that changed, or None if the search has not run them."""
        if not (search.verdict and search.verdict.runs):
            return None
        before, after = [await self._lab.history.record(run_id) for run_id in search.verdict.runs]
        compared = await self._lab.comparing.compare(replace(before, name=BEFORE), replace(after, name=AFTER))
        return without_lead_from_repeats(compared)

    async def apply(self, search_id: int) -> Adoption:
        """Gives the agent a search's best prompt and examples. Raises `RubyLabError` unless the verdict is "better"."""
        search = await self.get(search_id)
        if not (search.verdict and search.verdict.is_better and search.verdict.runs):
            why = f'its verdict is "{search.verdict.verdict}"' if search.verdict else "it has no verdict yet"
            raise RubyLabError(f"search {search_id} cannot be applied, because {why}")
        before, after = [await self._lab.store.read(run_queries.get_snapshot, each) for each in search.verdict.runs]
        return await asyncio.to_thread(apply_search, self._lab.workspace, search, before, after.agent)

    async def suggest(
        self,
        model: str,
        agent: Agent,
        stage: str | None,
        prompt: str,
        results: Sequence[tuple[int, Result]],
        on_paid: Callable[[Spend], None] | None = None,
    ) -> SuggestedPrompt:
        """Has a model rewrite `prompt` from the failures among these results. Nothing is run or saved.

        Each result is paired with its run's id, and must come from `History`, which hides its secrets. A failure that
        a search would hold out is sent only if there is no other, and is then never held out again. Raises
        `RubyLabError` if no reply can be used.
        """
        failed = [(run_id, result) for run_id, result in results if outcome_of(result).has_failed]
        if not failed:
            raise RubyLabError("none of these cases has failed, so there is nothing to fix")
        outcomes = {result.case_id: outcome_of(result) for _, result in failed}
        known = await asyncio.to_thread(shown_inputs, self._lab.workspace)
        split = split_cases(await self._lab.store.read(_stored_cases, failed), agent, known)
        cases = {case.id: case for case in split.search or split.held_out}
        sizes = dict(by_priority({case_id: outcomes[case_id] for case_id in cases}, {}))
        shown = of_different_topics(list(sizes), outcomes, ())[:_MOST_FAILURES_FOR_A_SUGGESTION]
        failures = [Failure(case_id, outcomes[case_id].feedback, sizes[case_id]) for case_id in shown]
        self._lab.store.check_writable()
        await asyncio.to_thread(self.check_model, model, None)
        # A case that is only quoted in the prompt is recorded too, because the quote may be deleted later.
        given_up = set(filter(may_be_held_out, (input_key(cases[case_id]) for case_id in shown))) - known
        await asyncio.to_thread(remember_shown, self._lab.workspace, given_up)
        request = RewriteRequest(agent=agent, stage=stage, prompt=prompt, failures=failures)
        reply = await single_calls.rewrite(self._lab.runner, model, request, None, on_paid)
        if reply.prompt is None:
            raise RubyLabError(reply.problem, where=WHERE)
        return SuggestedPrompt(reply.prompt, len(given_up))

    def _shown(self, search: PromptSearch) -> PromptSearch:
        """Gives a search whose process died its reason, and hides the secrets that became known after it ran."""
        if search.status is RunStatus.INTERRUPTED and search.stop_reason is None:
            search = replace(search, stop_reason="The process that ran it ended.")
        # A live search is read several times a second, and its texts have only just been checked.
        if search.is_running:
            return search
        hide = load_secrets(self._lab.workspace).hide_certain
        setup = replace(search.setup, start=hide(search.setup.start, Certainty.LIKELY))
        return replace(search, setup=setup, state=hide(search.state, Certainty.LIKELY))

    def check_model(self, model: str | None, budget: float | None = None) -> None:
        """Raises `RubyLabError` unless the rewriter's provider is known, and it has a price if there is a budget."""
        if model is None:
            return
        if not all(split_model(model)):
            raise RubyLabError(f"'{model}' is not PROVIDER:MODEL", where=WHERE, fix="Write it like openai:gpt-5.")
        settings = load_settings(self._lab.workspace)
        with located(WHERE):
            settings.provider_of(model, where=WHERE)
        Budget(budget).check_can_be_kept([model], PriceList(settings.prices, settings.providers), WHERE)


def _stored_cases(transaction: Transaction, results: Sequence[tuple[int, Result]]) -> list[Case]:
    """Reads the results' cases with nothing hidden, because hiding a secret changes an input's hash."""
    return [
        stored.case.unshifted
        for run_id, result in results
        for stored in result_queries.get_results(transaction, run_id, [result.position])
    ]
