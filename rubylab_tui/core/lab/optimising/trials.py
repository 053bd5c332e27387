"""Runs a search's candidates, as unlisted runs, and remembers every result so that none is paid for twice."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import Candidate, PromptSearch
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import credits_of
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus
from rubylab_tui.core.domain.values import digest, preview
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.optimising.candidates import check_is_not_read_from_disk, with_candidate
from rubylab_tui.core.lab.optimising.spending import Spending
from rubylab_tui.core.lab.workbench.prompt_source import prompt_setting
from rubylab_tui.core.optimising.cases import Outcome
from rubylab_tui.core.optimising.failures import outcome_of
from rubylab_tui.core.optimising.search import OUT_OF_CALLS, SearchOverError
from rubylab_tui.core.running.override_watch import NEVER_ARRIVED
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import codecs, prompt_searches
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.root import SETTINGS_FILE

# Under a budget, a new candidate runs this many cases first, to show what it costs.
CASES_TO_MEASURE_COST = 2
# After a cancel, the calls that are under way get this long to finish, since they are paid for already.
_SECONDS_TO_FINISH = 3.0
_POLL_SECONDS = 0.1
# A search stops once this many trials have not used a new prompt, unless some other trial has. One batch says too
# little, because its few cases may all be ones that the agent answers without its prompt.
_TRIALS_WITHOUT_PROMPT = 12


class SearchCancelledError(Exception):
    """The user cancelled the search."""


class RunStoppedError(Exception):
    """One of the search's runs was interrupted. The message is that run's reason."""


class Trials:
    """The runs of one search. A candidate's runs are found again by the hash of its agent."""

    def __init__(
        self,
        search: PromptSearch,
        record: Plan,
        store: Store,
        runner: Runner,
        control: Control,
        history: History,
        cancelled: asyncio.Event,
    ) -> None:
        self._search = search
        self._record = record
        self._store = store
        self._runner = runner
        self._control = control
        self._history = history
        self._cancelled = cancelled
        self._stage = search.setup.options.stage
        self._cases = {case.id: case for case in record.cases}
        self._held_out = frozenset(search.setup.held_out)
        self._outcomes = defaultdict[str, dict[str, Outcome]](dict)
        self._stopped: dict[str, Run] = {}
        self._verdict_runs: dict[str, Run] = {}
        self._code = dict(record.snapshot.code)
        self._calls_by_run: dict[int, int] = {}
        self._calls_cut_off = 0
        self._runs_without_prompt: dict[int, Run] = {}
        self._has_prompt_arrived = False
        start = self.hash_of(search.setup.start)
        self.spending = Spending(search.budget, len(self._held_out), start, search.rewriter_spend)

    async def load(self) -> None:
        """Reads the runs that the search made before it was stopped."""
        for row in await self._store.read(prompt_searches.batch_rows, self._search.id, self._search.record_id):
            run = await self._read(row.agent_hash, row.id)
            if run.options.by_outcome and not _is_usable(run):
                self._calls_cut_off += run.spend.abandoned_calls

    def agent_of(self, candidate: Candidate) -> Agent:
        return with_candidate(self._record, self._stage, candidate)

    def hash_of(self, candidate: Candidate) -> str:
        return digest(codecs.encode_agent(self.agent_of(candidate)))

    async def evaluate(self, candidate: Candidate, case_ids: Sequence[str]) -> Mapping[str, Outcome]:
        """Returns a candidate's outcomes on search cases, and runs it on those that have none."""
        assert self._held_out.isdisjoint(case_ids)
        key = self.hash_of(candidate)
        known = self._outcomes[key]
        while missing := [case_id for case_id in case_ids if case_id not in known]:
            stopped = self._stopped.get(key)
            if self.spending.limit is not None and not self.spending.knows_cost_of(key):
                missing = missing[:CASES_TO_MEASURE_COST]
            trials = stopped.totals.total - stopped.totals.finished if stopped else len(missing)
            # The search counts its own calls, but cannot know of those that were cut off when it stopped.
            if sum(self._calls_by_run.values()) + self._calls_cut_off + trials > self._search.setup.options.max_calls:
                raise SearchOverError(OUT_OF_CALLS)
            self.spending.check_can_afford(key, trials)
            await self._run(candidate, missing, stopped, is_for_verdict=False)
        return known

    async def on_held_out(self, candidate: Candidate, name: str) -> FullRun:
        """Returns a candidate's one run on all the held-out cases."""
        run = self._verdict_runs.get(self.hash_of(candidate))
        if run is None or run.can_resume:
            run = await self._run(candidate, self._search.setup.held_out, run, is_for_verdict=True)
        return replace(await self._history.record(run.id), name=name)

    def check_prompt_arrives(self, least_trials: int = 1) -> None:
        """Raises `RunStoppedError` if at least this many trials were given a new prompt, and none has used it."""
        runs = list(self._runs_without_prompt.values())
        if not self._has_prompt_arrived and sum(run.totals.finished for run in runs) >= least_trials:
            raise self._stopped_by(runs[-1])

    async def _run(
        self, candidate: Candidate, case_ids: Sequence[str], stopped: Run | None, *, is_for_verdict: bool
    ) -> Run:
        """Starts a run, or resumes the `stopped` one, and returns it once it has completed."""
        if self._cancelled.is_set():
            raise SearchCancelledError
        self._check_agent_is_unchanged()
        left = self.spending.left()
        if stopped:
            run_id = stopped.id
            spent = credits_of(stopped.total_spend.priced_usd) or 0
            await self._control.retry_stuck(
                run_id, float("inf") if left is None else spent + left, self._record.options.cluster
            )
        else:
            run_id = await self._control.start(self._plan(candidate, case_ids, left, is_for_verdict=is_for_verdict))
        await self._wait(run_id)
        run = await self._read(self.hash_of(candidate), run_id)
        if _is_usable(run):
            if run.id in self._runs_without_prompt:
                self.check_prompt_arrives(_TRIALS_WITHOUT_PROMPT)
            return run
        if self._cancelled.is_set() or run.status is RunStatus.CANCELLED:
            raise SearchCancelledError
        # The run's own message would name its share of the budget.
        self.spending.left()
        raise self._stopped_by(run)

    def _stopped_by(self, run: Run) -> RunStoppedError:
        """Gives a run's stop reason in the words of a search, without the override that carries the candidate."""
        reason = run.stop_reason or "A run stopped."
        for setting, prompt in run.options.overrides.items():
            reason = reason.replace(f"the override {setting}={preview(str(prompt))}", "the new prompt")
        return RunStoppedError(reason.replace("start a new run", "start a new search"))

    def _plan(
        self, candidate: Candidate, case_ids: Sequence[str], budget: float | None, *, is_for_verdict: bool
    ) -> Plan:
        record, agent = self._record, self.agent_of(candidate)
        overrides = {}
        if candidate.prompt != self._search.setup.start.prompt and not agent.is_only_models:
            # The user's own code may ignore the prompt that it is given. A run checks that each override arrives.
            overrides = {prompt_setting(self._stage): candidate.prompt}
        # Otherwise a run uses the real clock while that is close to its own, and later candidates see a later time.
        environment = record.snapshot.environment and replace(record.snapshot.environment, is_time_fixed=True)
        return replace(
            record,
            snapshot=replace(record.snapshot, agent=agent, code={}, environment=environment),
            cases=tuple(self._cases[case_id] for case_id in case_ids),
            options=replace(record.options, overrides=overrides, budget=budget, by_outcome=not is_for_verdict),
            search=self._search.id,
        )

    async def _wait(self, run_id: int) -> None:
        while not await self._control.wait(run_id, _POLL_SECONDS):
            if self._cancelled.is_set():
                self._runner.finish_early(run_id, RubyLabError("the search was cancelled"))
                if not await self._control.wait(run_id, _SECONDS_TO_FINISH):
                    self._runner.cancel(run_id)

    async def _read(self, key: str, run_id: int) -> Run:
        run = await self._history.run(run_id)
        self.spending.note(key, run)
        if not self._record.snapshot.agent.sees_only_its_input:
            self._code = (await self._history.snapshot(run_id)).code | self._code
        if not run.options.by_outcome:
            self._verdict_runs[key] = run
            return run
        self._calls_by_run[run_id] = run.totals.finished
        if _lacked_its_prompt(run):
            self._runs_without_prompt[run_id] = run
        elif run.options.overrides and run.status is RunStatus.COMPLETED:
            self._has_prompt_arrived = True
        if not _is_usable(run):
            self._stopped[key] = run
        else:
            self._stopped.pop(key, None)
            self._outcomes[key] |= {
                result.case_id: outcome_of(result) for result in await self._history.results(run_id)
            }
        return run

    def _check_agent_is_unchanged(self) -> None:
        snapshot = replace(self._record.snapshot, code=self._code)
        if self._search.setup.options.rewriter:
            check_is_not_read_from_disk(snapshot.agent, self._stage, self._code)
        fix = "Undo the change and resume, or start a new search."
        if file := self._control.changed_code(snapshot):
            problem = "this file changed during the search, so its results would be of two different agents"
            raise RubyLabError(problem, where=file, fix=fix)
        if provider := self._control.changed_provider(snapshot):
            problem = f"the provider '{provider}' changed during the search, so its results would be of two servers"
            raise RubyLabError(problem, where=SETTINGS_FILE, fix=fix)


def _lacked_its_prompt(run: Run) -> bool:
    """Whether a batch of search cases has all its results, and none of its trials used the candidate's prompt."""
    has_every_result = run.totals.finished == run.totals.total
    return run.options.by_outcome and has_every_result and NEVER_ARRIVED in (run.stop_reason or "")


def _is_usable(run: Run) -> bool:
    return run.status is RunStatus.COMPLETED or _lacked_its_prompt(run)
