"""Finds the output to label for each case of a run, and reads the outputs a page at a time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT, canonical
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.history import History, Progress
from rubylab_tui.core.lab.labelling.labels import without_fields
from rubylab_tui.core.workspace.attachment_files import with_attached


@immutable
class Offered:
    """The trial whose output is offered as a case's label. `agreeing` of the case's `repeats` gave that output."""

    result: Result
    agreeing: int
    repeats: int


def commonest(results: Sequence[Result], left_out: Collection[str]) -> Offered:
    """Returns the output that most of a case's trials gave, among those that fit the schema if any does."""
    answered = [result for result in results if result.answer.output is not ABSENT]
    usable = [result for result in answered if not result.verdict.schema_problem] or answered
    if not usable:
        return Offered(results[0], 0, len(results))
    texts = [canonical(without_fields(result.answer.output, left_out)) for result in usable]
    text, agreeing = Counter(texts).most_common(1)[0]
    return Offered(usable[texts.index(text)], agreeing, len(results))


def answers(result: Result, case: Case, files: SuiteFiles) -> bool:
    """Whether a stored trial was given the input that the case has now."""
    current = with_attached(case, files.cases.parent) if case.attachments else case
    return current.agent_inputs == result.case.agent_inputs


class RunOutputs:
    """Follows which cases a run has finished, which may be more each time while the run is live."""

    def __init__(self, history: History, run: Run) -> None:
        self.run = run
        self.finished: dict[str, list[int]] = {}
        """The positions of the finished trials, by the id of their case, in the run's order."""
        self.ungraded: set[str] = set()
        """The ids of the cases that had nothing to check when they ran."""
        self._history = history
        self._progress: Progress | None = None
        self._positions: defaultdict[str, set[int]] = defaultdict(set)

    async def refresh(self) -> list[str]:
        """Reads what is new, and returns the ids of the cases that have become ready to label."""
        self._progress = await self._history.progress(self.run.id, self._progress)
        self.run = self._progress.run
        # The first reading has a row for every trial of the run.
        return await asyncio.to_thread(self._take_in, self._progress) if self._progress.rows else []

    def _take_in(self, progress: Progress) -> list[str]:
        # In a live run a case waits for all its repeats. A stopped run has no more to wait for.
        needed = 1 if self.run.can_resume else self.run.options.repeat
        rows = sorted((row for row in progress.rows if row.status.finished), key=lambda row: row.position)
        for row in rows:
            self._positions[row.case_id].add(row.position)
            if row.status is Status.UNGRADED:
                self.ungraded.add(row.case_id)
        ready = []
        for case_id in dict.fromkeys(row.case_id for row in rows):
            if len(self._positions[case_id]) >= needed:
                if case_id not in self.finished:
                    ready.append(case_id)
                self.finished[case_id] = sorted(self._positions[case_id])
        return ready

    async def read(self, case_ids: Sequence[str]) -> dict[str, list[Result]]:
        """Returns the finished trials of these cases."""
        positions = [position for case_id in case_ids for position in self.finished[case_id]]
        return by_case(await self._history.results(self.run.id, positions)) if positions else {}
