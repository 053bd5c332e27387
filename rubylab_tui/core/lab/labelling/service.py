"""Opens a run's outputs for labelling, accepts them without showing them, and says where labels are missing."""

import asyncio
from collections.abc import Collection, Sequence

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus
from rubylab_tui.core.domain.stored_results import TrialScore
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.editing.case_editor import CaseEditor
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.labelling.accepting import Accepted, Acceptor
from rubylab_tui.core.lab.labelling.labels import needs_label
from rubylab_tui.core.lab.labelling.outputs import RunOutputs
from rubylab_tui.core.lab.labelling.session import LabellingSession
from rubylab_tui.core.workspace.agents import load_agent, require_schema
from rubylab_tui.core.workspace.root import Workspace

# How many of a suite's latest runs are searched for outputs to label.
_RUNS_SEARCHED = 10
_CASES_READ_AT_ONCE = 200
_BYTES_READ_AT_ONCE = 10 * 2**20


@immutable(kw_only=True)
class LabelStatus:
    """How a run stands to the labels that its suite has now. Each figure is a number of cases."""

    unlabelled: int = 0
    """The ungraded cases that still have no label."""
    not_scored: int = 0
    """The ungraded cases that have a label now, which a regrade would score."""
    labelled_afterwards: int = 0
    """In a regrade, the graded cases that got their label only after the outputs were made."""


class Labelling:
    """Gives a suite's cases their expected outputs from the outputs of a run. The run itself never changes."""

    def __init__(self, workspace: Workspace, catalog: Catalog, history: History) -> None:
        self._workspace = workspace
        self._catalog = catalog
        self._history = history
        # The latest session is kept, so that coming back to it keeps its skips, its corrections and its undo steps.
        self._latest: tuple[object, LabellingSession] | None = None

    async def open(self, run: Run, only: frozenset[str] | None = None) -> LabellingSession:
        """Opens the outputs of a run's cases that had no expected output, or of those among `only`."""
        return await self._open(run, only, None)

    async def open_latest(self, runs: Sequence[Run], only: frozenset[str] | None = None) -> LabellingSession | None:
        """Opens the first of one suite's runs that has an output left to label, or returns None if none has."""
        editor = await self._editor(runs[0]) if runs else None
        latest = self._latest
        for run in runs[:_RUNS_SEARCHED]:
            session = await self._open(run, only, editor)
            if session.draft or session.queue.counts.skipped or session.queue.is_waiting:
                return session
            self._latest = latest
        return None

    @staticmethod
    def unlabelled(suite: Suite) -> list[Case]:
        """Returns the cases that have no expected output, and nothing in place of one."""
        return [case for case in suite.cases if needs_label(case, suite.grading)]

    def options_to_run(self, suite: Suite, only: frozenset[str] | None) -> RunOptions:
        """Returns the options for a run of just the cases to label. Raises if there are none."""
        lacking = [case for case in suite.cases if not has_checks(case, suite.grading)]
        cases = (self.unlabelled(suite) or lacking) if only is None else [case for case in lacking if case.id in only]
        if not cases:
            which = "every case" if only is None else "each of these cases"
            problem = f"{which} already has an expected output" if suite.cases else "this suite has no cases to label"
            raise RubyLabError(problem)
        return RunOptions(only=None if len(cases) == len(suite.cases) else frozenset(case.id for case in cases))

    async def status(self, run: Run) -> LabelStatus:
        """Counts the run's cases that lack a label, or that got one after the run."""
        if not (run.totals.ungraded or run.answers_of):
            return LabelStatus()
        suite = await self._catalog.suite(run.suite_agent, run.suite)
        trials = await self._history.scores(run.id)
        original = await self._history.scores(run.answers_of) if run.answers_of else []
        return await asyncio.to_thread(self._status, suite, trials, original)

    @staticmethod
    def _status(suite: Suite, trials: Sequence[TrialScore], original: Sequence[TrialScore]) -> LabelStatus:
        labelled = {case.id: has_checks(case, suite.grading) for case in suite.cases}
        ungraded = {trial.case_id for trial in trials if trial.status is Status.UNGRADED} & labelled.keys()
        graded = {trial.case_id for trial in trials} - ungraded
        afterwards = {trial.case_id for trial in original if trial.status is Status.UNGRADED} & graded
        not_scored = sum(labelled[case_id] for case_id in ungraded)
        return LabelStatus(
            unlabelled=len(ungraded) - not_scored,
            not_scored=not_scored,
            labelled_afterwards=sum(labelled.get(case_id, False) for case_id in afterwards),
        )

    async def accept(self, run: Run, result: Result, left_out: Collection[str] = ()) -> tuple[Case, Undo]:
        """Makes one result's output the expected one. Raises if it cannot be, or if it already is."""
        acceptor = await self._acceptor(run, left_out)
        await acceptor.add([result])
        if error := acceptor.accepted.refused.get(result.case_id):
            raise error
        if not acceptor.accepted.changes:
            if result.status is not Status.PASSED:
                fix = "Regrade the run to count it."
            elif run.options.repeat > 1:
                fix = "This trial passed. Choose another of the case's repeats."
            else:
                fix = "This trial passed."
            raise RubyLabError("the suite already expects this output", fix=fix)
        return acceptor.accepted.changes[0][1], await acceptor.save()

    async def accept_trials(self, run: Run, positions: Collection[int]) -> tuple[Accepted, Undo]:
        """Accepts the outputs of the trials at these positions, as one change to the suite."""
        by_case: dict[int, list[int]] = {}
        # A case's repeats are next to each other.
        for position in sorted(positions):
            by_case.setdefault(position // run.options.repeat, []).append(position)
        return await self._accept_each(await self._acceptor(run, ()), run, list(by_case.values()))

    async def accept_cases(
        self, run: Run, case_ids: Collection[str] | None, *, unlabelled: bool = False, left_out: Collection[str] = ()
    ) -> tuple[Accepted, Undo]:
        """Accepts the outputs of these cases, or of all, as one change to the suite.

        With `unlabelled`, only cases that need a label are accepted, so no expected output is replaced.
        """
        if run.status is RunStatus.RUNNING:
            raise RubyLabError(f"run {run.id} is still running", fix="Wait until it ends.")
        outputs = RunOutputs(self._history, run)
        await outputs.refresh()
        for case_id in case_ids or ():
            if case_id not in outputs.finished:
                raise RubyLabError(f"run {run.id} has no result for the case '{case_id}'")
        chosen = list(outputs.finished if case_ids is None else dict.fromkeys(case_ids))
        if unlabelled:
            suite = await self._catalog.suite(run.suite_agent, run.suite)
            lacking = {case.id for case in await asyncio.to_thread(self.unlabelled, suite)}
            chosen = [case_id for case_id in chosen if case_id in lacking]
        acceptor = await self._acceptor(run, left_out)
        return await self._accept_each(acceptor, run, [outputs.finished[case_id] for case_id in chosen])

    async def _accept_each(self, acceptor: Acceptor, run: Run, cases: list[list[int]]) -> tuple[Accepted, Undo]:
        """Accepts cases, each given as the positions of its trials."""
        page = max(
            1, min(_CASES_READ_AT_ONCE, _BYTES_READ_AT_ONCE // await asyncio.to_thread(acceptor.usual_case_size))
        )
        for start in range(0, len(cases), page):
            report_progress(start, len(cases))
            positions = [position for case in cases[start : start + page] for position in case]
            await acceptor.add(await self._history.results(run.id, positions))
        return acceptor.accepted, await acceptor.save()

    async def _acceptor(self, run: Run, left_out: Collection[str]) -> Acceptor:
        schema = (await self._history.snapshot(run.id)).agent.schema
        return await asyncio.to_thread(Acceptor, await self._editor(run, ()), run, schema, left_out)

    async def _editor(self, run: Run, ids: Collection[str] | None = None) -> CaseEditor:
        return await asyncio.to_thread(CaseEditor, SuiteFiles(self._workspace, run.suite_agent, run.suite), ids)

    async def _open(self, run: Run, only: frozenset[str] | None, editor: CaseEditor | None) -> LabellingSession:
        if run.answers_of:
            # A regrade has the same outputs as its original, and only the original shows which cases had no label.
            run = await self._history.run(run.answers_of)
        # A label has to fit the schema that the agent has now, or the next run would refuse it.
        agent = await asyncio.to_thread(load_agent, self._workspace, run.suite_agent)
        require_schema(agent)
        asked = (run.id, run.suite_agent, run.suite, only, agent.schema)
        if self._latest is None or self._latest[0] != asked:
            outputs, editor = RunOutputs(self._history, run), editor or await self._editor(run)
            self._latest = asked, await asyncio.to_thread(LabellingSession, outputs, editor, agent.schema, only)
        # If this is cancelled, the session may have taken in only a part of the run, so it is not kept.
        latest, self._latest = self._latest, None
        session = latest[1]
        await session.refresh(is_on_screen=False)
        self._latest = latest
        await session.count_corrections()
        return session
