"""One open workbench: a draft, its pinned cases, and the runs that try the draft on them."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.templates import IN_WORKSPACE
from rubylab_tui.core.domain.values import preview
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.workbench.draft import PromptDraft
from rubylab_tui.core.lab.workbench.pins import Pin, PinResult, PinState, deciding_trials
from rubylab_tui.core.planning.plan import check_can_pass, environment_of, make_plan, plan_on
from rubylab_tui.core.planning.prompt_checks import check_templates
from rubylab_tui.core.planning.provider_hashes import provider_hashes
from rubylab_tui.core.planning.same_time import following
from rubylab_tui.core.workspace.harness_types.registry import can_change_unseen


@dataclass(slots=True)
class _DraftRun:
    """A run of a draft whose results have not all been read."""

    prompt: str
    finished: int = 0
    """How many of its trials had finished when it was last read."""


class Workbench:
    """Tries drafts of one prompt on cases of one run's suite. Get one from `lab.workbenches.open`.

    A draft runs as any run does, with the overrides and the repeats of the run that the workbench was opened from.
    """

    def __init__(
        self, run: Run, baseline: Run, draft: PromptDraft, catalog: Catalog, control: Control, history: History
    ) -> None:
        self.run = run
        self.baseline = baseline
        """The run that a check of the whole suite is compared with."""
        self.draft = draft
        self.pins: dict[str, Pin] = {}
        """The listed cases, by id."""
        self.cases: dict[str, Case] = {}
        """All the suite's cases, by id."""
        self.notes: list[str] = []
        """What the user should know about this prompt and these cases."""
        self.draft_note = ""
        """Where the draft came from, if it is not the prompt that the run used."""
        self.stop_reason: str | None = None
        """Why the latest draft's run stopped early, if it did."""
        self._source = draft.source
        self._catalog = catalog
        self._control = control
        self._history = history
        self._suite = Suite(agent=run.suite_agent, name=run.suite)
        self._other_settings: Agent | None = None
        self._providers: dict[str, str] = {}
        self._live: dict[int, _DraftRun] = {}

    @property
    def is_running(self) -> bool:
        return bool(self._live)

    @property
    def baseline_results_id(self) -> int:
        """The id under which the baseline's results for the whole suite are stored."""
        whole = self.baseline.whole
        return whole.record_id if whole else self.baseline.id

    @property
    def pinned(self) -> list[Pin]:
        return [pin for pin in self.pins.values() if pin.is_pinned and not pin.is_deleted]

    def outdated_by(self, pin: Pin) -> str | None:
        """Names what has changed since a case's latest result, or returns None if the result describes the draft."""
        latest = pin.latest
        if latest is None or pin.state in (PinState.RUNNING, PinState.DELETED):
            return None
        if latest.prompt != self.draft.text:
            return "the prompt"
        if not latest.is_of(pin.case):
            return "the case"
        if self._other_settings not in (None, latest.other_settings):
            return "the agent"
        if any(self._providers.get(name, then) != then for name, then in latest.snapshot.providers.items()):
            return "the provider"
        return None if replace(latest.snapshot.grading, code={}) == self._suite.grading else "the grading"

    def tally(self) -> Counter[PinState]:
        """Counts the pinned cases by their state, leaving out the results that are out of date."""
        return Counter(pin.state for pin in self.pinned if not self.outdated_by(pin))

    async def refresh(self) -> None:
        """Reads new results, and any change that was made to the prompt, the agent or the suite outside the screens."""
        for run_id in list(self._live):
            await self._read_results(run_id)
        self.draft.refresh()
        await self._read_suite()
        # A fault in the agent's files is reported when the draft is run or saved.
        with contextlib.suppress(RubyLabError):
            agent = await asyncio.to_thread(self._source.agent_with, self.draft.saved)
            self._other_settings = self._source.other_settings_of(agent)
            present = Snapshot(agent=agent, grading=self._suite.grading)
            workspace, cases = self._source.workspace, self._suite.cases
            self._providers = await asyncio.to_thread(provider_hashes, workspace, present, cases)

    async def add(self, case_ids: Sequence[str]) -> None:
        """Pins these cases, each with its earlier result. A case that has been deleted is listed but not pinned."""
        new = {case_id for case_id in case_ids if case_id not in self.pins}
        before = await self._results_in(self.run.id, new)
        if self.baseline_results_id != self.run.id:
            others = await self._results_in(self.baseline_results_id, new - before.keys())
            before |= {case_id: replace(each, name=f"run {self.baseline.id}") for case_id, each in others.items()}
        for case_id in case_ids:
            earlier = before.get(case_id)
            if case_id in self.pins:
                self.pins[case_id].is_pinned = True
            elif case_id in self.cases:
                self.pins[case_id] = Pin(case=self.cases[case_id], before=earlier)
            elif earlier:
                self.pins[case_id] = Pin(case=earlier.result.case, before=earlier, is_deleted=True)

    async def plan(self, pins: Sequence[Pin]) -> Plan | None:
        """Plans a run of the draft on these cases. Returns None if it is already running on all of them."""
        await self.refresh()
        text = self.draft.text
        if pins and all(pin.is_deleted for pin in pins):
            raise RubyLabError(f"the case '{pins[0].case.id}' has been deleted", where=self._suite.file)
        if not pins:
            raise RubyLabError("no case is pinned", fix="Press tab, and then space to pin a case or a to add one.")
        running = {run_id for run_id, live in self._live.items() if live.prompt == text}
        ids = frozenset(pin.case.id for pin in pins if not pin.is_deleted and pin.running_in not in running)
        if not ids:
            return None
        code = (await self._history.snapshot(self.run.id)).code
        return await asyncio.to_thread(self._plan_draft, text, ids, code)

    async def start(self, plan: Plan) -> None:
        """Starts a run that `plan` returned. Runs of an older draft are cancelled, since nobody needs their results."""
        text = self._source.text_in(plan.snapshot.agent)
        if any(live.prompt != text for live in self._live.values()):
            await self.cancel()
        try:
            run_id = await self._control.start(plan)
        except RubyLabError as error:
            error.problem = self._reworded(error.problem, text)
            raise
        self.stop_reason = None
        self._live[run_id] = _DraftRun(text)
        for case in plan.cases:
            self.pins[case.id].running_in = run_id

    async def cancel(self) -> None:
        """Stops the draft's runs, and keeps the results that they have."""
        await self._control.cancel_drafts()
        for run_id in list(self._live):
            await self._read_results(run_id)

    async def save(self) -> None:
        """Makes the draft the agent's prompt. A draft that some case of the suite could not fill in is refused."""
        self.draft.refresh()
        if self.draft.is_edited and not self.draft.is_behind:
            await self._read_suite()
            agent = await asyncio.to_thread(self._source.agent_with, self.draft.text)
            await asyncio.to_thread(check_templates, agent, self._suite.cases, self._suite.file)
        self.draft.save()

    async def plan_whole_suite(self) -> Plan:
        """Plans a run of the saved prompt on every case. It reuses this prompt's earlier runs, but never a draft's."""
        run = self.run
        plan = await asyncio.to_thread(
            make_plan, self._source.workspace, run.agent, run.suite, self._options(), run.suite_agent
        )
        plan = following(plan, run, self._source.workspace.blobs)
        return replace(plan, options=replace(plan.options, reuse=not can_change_unseen(plan.snapshot.agent)))

    def _options(self) -> RunOptions:
        options = self.run.options
        return RunOptions(
            repeat=options.repeat,
            concurrency=options.concurrency,
            budget=options.budget,
            cluster=options.cluster,
            overrides=self._source.overrides,
        )

    def _plan_draft(self, text: str, case_ids: frozenset[str], opened_files: Collection[str]) -> Plan:
        workspace, suite = self._source.workspace, self._suite
        agent = self._source.agent_with(text)
        is_edited = text != self.draft.saved
        if is_edited:
            self._check_is_not_read_from_disk(agent, opened_files)
        options = replace(self._options(), only=case_ids, by_outcome=True)
        plan = plan_on(workspace, agent, suite, options, environment_of(workspace, suite))
        check_can_pass(workspace, suite, [plan])
        plan = following(plan, self.run, workspace.blobs)
        overrides = options.overrides
        if is_edited and not agent.is_only_models:
            # The user's own code may ignore the prompt that it is given. A run checks that each override arrives.
            overrides = overrides | {self._source.setting: text}
        return replace(plan, options=replace(plan.options, overrides=overrides), is_draft=True)

    def _check_is_not_read_from_disk(self, agent: Agent, opened_files: Collection[str]) -> None:
        """Refuses an agent that opens the prompt's file itself, since it would be tested with the saved prompt."""
        place = self._source.place
        commands = [word for part in agent.stages_or_self for word in part.traits.command]
        if self._source.file and (place in opened_files or IN_WORKSPACE + place in commands):
            problem = "the agent reads this file itself, so it would not see an unsaved draft"
            raise RubyLabError(problem, where=place, fix="Save the draft first, with ctrl+s or F7.")

    def _reworded(self, problem: str, text: str) -> str:
        """Makes a message about the override that carries the draft speak of the draft."""
        setting = self._source.setting
        for words in (f"the override {setting}={preview(text)}", f"overriding '{setting}'", "overriding 'prompt'"):
            problem = problem.replace(words, "the draft")
        return problem

    async def _read_suite(self) -> None:
        suite = await self._catalog.suite(self.run.suite_agent, self.run.suite)
        if suite is not self._suite:
            self.cases = await asyncio.to_thread(lambda: {case.id: case for case in suite.cases})
            self._suite = suite
            for case_id, pin in self.pins.items():
                pin.case = self.cases.get(case_id, pin.case)
                pin.is_deleted = case_id not in self.cases

    async def _read_results(self, run_id: int) -> None:
        """Gives each case of a draft's run its result, once all the case's trials have finished."""
        run = await self._history.run(run_id)
        live = self._live.get(run_id)
        has_ended = run.status is not RunStatus.RUNNING
        if live is None or not (has_ended or run.totals.finished > live.finished):
            return
        live.finished = run.totals.finished
        unfinished = {trial.case_id for trial in await self._history.scores(run_id) if not trial.status.finished}
        waiting = {case_id for case_id, pin in self.pins.items() if pin.running_in == run_id}
        results = await self._results_in(run_id, waiting - unfinished)
        for case_id in waiting if has_ended else results:
            pin = self.pins[case_id]
            if pin.running_in == run_id:
                pin.running_in = None
                if case_id in results:
                    pin.tried = replace(results[case_id], name="the draft")
        if has_ended:
            self._live.pop(run_id, None)
            if run.status is RunStatus.INTERRUPTED:
                self.stop_reason = self._reworded(run.stop_reason or "", live.prompt)

    async def _results_in(self, run_id: int, case_ids: Collection[str]) -> dict[str, PinResult]:
        if not case_ids:
            return {}
        snapshot = await self._history.snapshot(run_id)
        prompt = self._source.text_in(snapshot.agent)
        settings = self._source.other_settings_of(snapshot.agent)
        name = f"run {run_id}"
        return {
            case_id: PinResult(
                run_id=run_id, name=name, result=result, snapshot=snapshot, prompt=prompt, other_settings=settings
            )
            for case_id, result in deciding_trials(await self._history.results_of_cases(run_id, case_ids)).items()
        }
