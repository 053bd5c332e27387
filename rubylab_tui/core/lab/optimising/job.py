"""Carries out one search that this process owns: the rounds, and then the verdict on the held-out cases."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from rubylab_tui.core.analysis.comparing import Comparison, Judgement
from rubylab_tui.core.analysis.verdicts.leads import is_ahead
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import Candidate, PromptSearch, Rewrite, SearchState, SearchStep, SearchVerdict
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import Call, Usage, credits_of
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.lab.comparing import Comparing
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.optimising.candidates import search_cases
from rubylab_tui.core.lab.optimising.spending import OUT_OF_BUDGET
from rubylab_tui.core.lab.optimising.trials import CASES_TO_MEASURE_COST, RunStoppedError, SearchCancelledError, Trials
from rubylab_tui.core.optimising.cases import Failure
from rubylab_tui.core.optimising.failures import outcome_of
from rubylab_tui.core.optimising.rewriting import INSTRUCTIONS, RewriteRequest
from rubylab_tui.core.optimising.search import FIRST_SAMPLE, RACE_BATCH, Searcher, SearchOverError
from rubylab_tui.core.optimising.splitting import input_key
from rubylab_tui.core.planning.prompt_checks import check_templates
from rubylab_tui.core.planning.secret_checks import check_agent_has_no_secret
from rubylab_tui.core.providers.prices import PriceList
from rubylab_tui.core.reports.text.comparing import comparison_summary
from rubylab_tui.core.running import single_calls
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import prompt_searches, result_queries, run_queries, run_totals
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

BEFORE, AFTER = "the agent's own prompt", "the best candidate"
"""What the verdict calls its two runs."""
_POLL_SECONDS = 0.2
# These give a generous guess at the cost of the rewriter's first call. Later calls go by the earlier ones.
_CHARACTERS_PER_TOKEN = 3
_TOKENS_FOR_THINKING = 1000


@dataclass(frozen=True, slots=True)
class Services:
    """The parts of the lab that a search uses."""

    workspace: Workspace
    store: Store
    runner: Runner
    control: Control
    history: History
    comparing: Comparing


def frozen_plan(transaction: Transaction, record_id: int, cluster: str | None) -> Plan:
    """Reads a search's agent, grading and cases exactly as they were frozen, with nothing hidden.

    `cluster`, if it is given, replaces the one that the search began with.
    """
    run = run_queries.get_run(transaction, record_id, 0)
    return Plan(
        suite_agent=run.suite_agent,
        suite=run.suite,
        snapshot=run_queries.get_snapshot(transaction, record_id),
        cases=tuple(result.case.unshifted for result in result_queries.get_results(transaction, record_id, None)),
        options=replace(run.options, cluster=cluster or run.options.cluster),
        partial=True,
        kin_judge=run.kin_judge,
    )


class Job:
    """One search from its start, or from where it stopped, until it has a verdict or stops again."""

    def __init__(self, lab: Services, search: PromptSearch, record: Plan, cancelled: asyncio.Event) -> None:
        self._lab = lab
        self._search = search
        self._record = record
        self._cancelled = cancelled
        self._trials = Trials(search, record, lab.store, lab.runner, lab.control, lab.history, cancelled)
        self._rewrites_used = 0

    async def run(self) -> tuple[RunStatus, str | None]:
        """Returns how the search ended, and the reason if it was interrupted."""
        watching = asyncio.create_task(self._watch_for_cancel())
        try:
            await self._trials.load()
            if not self._search.state.ended_because:
                await self._try_candidates()
            await self._save(replace(self._search.state, verdict=await self._verdict()))
        except SearchCancelledError:
            return RunStatus.CANCELLED, None
        except (RubyLabError, RunStoppedError) as error:
            return RunStatus.INTERRUPTED, load_secrets(self._lab.workspace).hide(str(error))
        finally:
            watching.cancel()
        return RunStatus.COMPLETED, None

    async def _watch_for_cancel(self) -> None:
        """Looks for another process's request to cancel, which comes through the store."""
        while not self._cancelled.is_set():
            await asyncio.sleep(_POLL_SECONDS)
            is_requested, _ = await self._lab.store.read(run_queries.requests_to_owner, self._search.record_id)
            if is_requested:
                self._cancelled.set()

    async def _save(self, state: SearchState) -> None:
        await self._lab.store.write(prompt_searches.save_state, self._search.id, state)
        self._search = replace(self._search, state=state)

    async def _try_candidates(self) -> None:
        setup, snapshot = self._search.setup, self._record.snapshot
        # The record has the search cases first.
        cases = self._record.cases[: setup.search_cases]
        stored = await self._lab.history.results(self._search.record_id, range(setup.search_cases))
        described = await asyncio.to_thread(search_cases, cases, snapshot.agent, snapshot.grading)
        # A case is never sent its own example, so its stored result would understate the agent's score.
        usable = {case.id for case in described if not case.is_own_example}
        searcher = Searcher(
            setup.start,
            described,
            {each.case_id: outcome_of(each) for each in stored if each.score is not None and each.case_id in usable},
            setup.options,
            self._trials.evaluate,
            self._rewrite if setup.options.rewriter else None,
            has_own_examples=bool(snapshot.agent.examples),
        )
        spending = self._trials.spending
        if self._search.state.first_sample is None:
            await self._save(replace(self._search.state, first_sample=await self._first_sample(searcher)))
        steps: tuple[SearchStep, ...] = ()
        async for step in searcher.steps(self._search.state.first_sample or 0):
            steps += (step,)
            if step.is_kept and step.candidate:
                spending.best = self._trials.hash_of(step.candidate)
            # A resumed search goes through its stored steps again, at no cost.
            if steps != self._search.steps[: len(steps)] and not searcher.ended_because:
                await self._save(replace(self._search.state, steps=steps))
        self._trials.check_prompt_arrives()
        if searcher.ended_because == OUT_OF_BUDGET and not any(step.raced or step.problem for step in steps):
            # The search stays open, so that it can be resumed with a larger budget.
            raise spending.too_small()
        await self._save(replace(self._search.state, steps=steps, ended_because=searcher.ended_because))

    async def _first_sample(self, searcher: Searcher) -> int:
        """Returns how many cases to start with, so that a small budget still has most of its trials for the races."""
        spending = self._trials.spending
        if spending.limit is None:
            return FIRST_SAMPLE
        try:
            await self._trials.evaluate(self._search.setup.start, searcher.untried(CASES_TO_MEASURE_COST))
            spending.check_can_afford(spending.best, 1)
        except SearchOverError as over:
            if str(over) == OUT_OF_BUDGET:
                raise spending.too_small() from None
        affordable = spending.affordable_trials()
        return FIRST_SAMPLE if affordable is None else max(CASES_TO_MEASURE_COST, affordable // 3)

    async def _rewrite(self, prompt: str, failures: Sequence[Failure], rejected: int) -> Rewrite:
        state, options = self._search.state, self._search.setup.options
        if self._rewrites_used == len(state.rewrites):
            request = RewriteRequest(
                agent=self._record.snapshot.agent,
                stage=options.stage,
                prompt=prompt,
                failures=failures,
                rejected=rejected,
            )
            reply = await self._ask(str(options.rewriter), request)
            if reply.prompt is not None and (problem := await asyncio.to_thread(self._why_unusable, reply.prompt)):
                reply = Rewrite(problem=problem)
            await self._save(replace(state, rewrites=(*state.rewrites, reply)))
        self._rewrites_used += 1
        return self._search.state.rewrites[self._rewrites_used - 1]

    async def _ask(self, model: str, request: RewriteRequest) -> Rewrite:
        if self._cancelled.is_set():
            raise SearchCancelledError
        spending = self._trials.spending
        if spending.limit is not None:
            # A rewrite is worth paying for only if it can run on its failures and then start a race.
            trials = min(len(request.failures) + RACE_BATCH, self._search.setup.search_cases)
            spending.check_can_afford(spending.best, trials, self._likely_cost(model, request))
        asking = asyncio.create_task(single_calls.rewrite(self._lab.runner, model, request, self._search.record_id))
        cancelling = asyncio.create_task(self._cancelled.wait())
        await asyncio.wait([asking, cancelling], return_when=asyncio.FIRST_COMPLETED)
        cancelling.cancel()
        if not asking.done():
            asking.cancel()
            raise SearchCancelledError
        spending.rewriter = await self._lab.store.read(run_totals.get_spend, self._search.record_id)
        return asking.result()

    def _likely_cost(self, model: str, request: RewriteRequest) -> float:
        """Returns the credits to allow for one rewrite, which takes two calls if the first reply cannot be used."""
        spent = self._trials.spending.rewriter
        if spent.calls:
            return 2 * (credits_of(spent.priced_usd) or 0) / spent.calls
        settings = load_settings(self._lab.workspace)
        usage = Usage(
            input_tokens=len(INSTRUCTIONS + request.text) // _CHARACTERS_PER_TOKEN,
            output_tokens=len(request.prompt) // _CHARACTERS_PER_TOKEN + _TOKENS_FOR_THINKING,
        )
        call = PriceList(settings.prices, settings.providers).priced(Call(model=model, usage=usage))
        return credits_of(call.cost_usd) or 0

    def _why_unusable(self, prompt: str) -> str | None:
        """Checks a new prompt as a run would. The reason may name a held-out case, and never goes to the rewriter."""
        agent = self._trials.agent_of(Candidate(prompt=prompt))
        try:
            check_agent_has_no_secret(agent, {}, load_secrets(self._lab.workspace, agent))
            check_templates(agent, self._record.cases)
        except RubyLabError as error:
            return f"A run would refuse the new prompt: {error.problem}."
        return None

    async def _verdict(self) -> SearchVerdict:
        start, best = self._search.setup.start, self._search.best
        if best == start:
            tried = self._search.steps[1:]
            summary = "No candidate beat the agent's own prompt, so the held-out cases were not used."
            if not tried:
                summary = "No candidate was tried, so the held-out cases were not used."
            elif not any(step.candidate for step in tried):
                summary = f"No round gave a candidate that could be tried. The last problem: {tried[-1].problem}"
            return SearchVerdict(verdict=Judgement.UNDECIDED, summary=summary)
        # Stored answers are not used here. People search after a bad run, so its answers are unlucky more often than
        # not, and the model behind them may have changed since.
        before = await self._trials.on_held_out(start, BEFORE)
        after = await self._trials.on_held_out(best, AFTER)
        comparison = without_lead_from_repeats(await self._lab.comparing.compare(before, after))
        return SearchVerdict(
            verdict=comparison.verdict,
            summary=comparison_summary(comparison),
            before_score=comparison.before_score,
            after_score=comparison.after_score,
            p_value=comparison.p_value,
            withheld=comparison.withheld,
            fixed=tuple(case.case_id for case in comparison.fixed),
            regressed=tuple(case.case_id for case in comparison.regressed),
            runs=(before.run.id, after.run.id),
        )


def without_lead_from_repeats(comparison: Comparison) -> Comparison:
    """Withholds "better" if it does not hold with equal inputs counted once, since copies add no evidence."""
    if comparison.verdict is not Judgement.BETTER:
        return comparison
    old, new = comparison.old.means, comparison.new.means
    cases = {result.case_id: result.case.unshifted for result in comparison.after.results}
    by_input: defaultdict[str, list[float]] = defaultdict(list)
    for case_id in old.keys() & new.keys():
        by_input[input_key(cases[case_id])].append(new[case_id] - old[case_id])
    if is_ahead([fmean(differences) for differences in by_input.values()]):
        return comparison
    withheld = "the gain comes from a few inputs that the suite has several times"
    return replace(comparison, verdict=Judgement.UNDECIDED, withheld=withheld, p_value=None, interval=None)
