"""Keeps track of which of a run's cases are labelled, and finds the next one that is not."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial
from itertools import accumulate

from rubylab_tui.core.domain.case_memo import CaseMemo
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.lab.editing.case_editor import CaseEditor
from rubylab_tui.core.lab.labelling.labels import LabelRules, has_other_checks, needs_label
from rubylab_tui.core.lab.labelling.outputs import RunOutputs, answers, commonest

# The results of the next cases are read together. A page is small, since one case can take megabytes.
_CASES_READ_AHEAD = 10
_CASES_COUNTED_AT_ONCE = 200
_BYTES_COUNTED_AT_ONCE = 10 * 2**20


@immutable(kw_only=True)
class LabelCounts:
    """How far the labelling of a run's outputs has come."""

    total: int
    labelled: int
    corrected: int
    """How many of the labels differ from the run's output."""
    skipped: int
    outdated: int
    """The number of cases that were passed over, because their input changed after the run."""


class LabelQueue:
    """The cases of one run that had no expected output.

    Whether a case is labelled is read from the suite, so the counts are right after a restart too.
    """

    def __init__(self, outputs: RunOutputs, editor: CaseEditor, only: Collection[str] | None) -> None:
        self.skipped: set[str] = set()
        self._outputs = outputs
        self._editor = editor
        self._only = only
        # A dictionary serves as a set that keeps its order.
        self._ids: dict[str, None] = {}
        self._outdated: set[str] = set()
        self._is_corrected: dict[str, bool] = {}
        """Whether its label differs from its output, for each labelled case that has been looked at."""
        self._labelled: set[str] = set()
        self._read_ahead: dict[str, list[Result]] = {}
        self._seen_cases: object = None
        self._seen_grading = editor.grading
        self._has_label = CaseMemo(partial(has_checks, grading=editor.grading))
        # A case that has checks of its own needs no expected output, so it is offered only if it was asked for.
        cases = editor.cases.values()
        self._takes_checked_cases = only is not None or not any(needs_label(case, editor.grading) for case in cases)

    @property
    def is_waiting(self) -> bool:
        """Whether the run may still give more outputs."""
        return self._outputs.run.status is RunStatus.RUNNING

    @property
    def counts(self) -> LabelCounts:
        return LabelCounts(
            total=len(self._ids),
            labelled=len(self._labelled),
            corrected=sum(self._is_corrected.values()),
            skipped=len(self.skipped - self._labelled),
            outdated=len(self._outdated),
        )

    async def refresh(self) -> None:
        """Takes in the run's new outputs, and what has changed in the suite."""
        ready = await self._outputs.refresh()
        await asyncio.to_thread(self._editor.refresh)
        if ready or self._editor.cases is not self._seen_cases:
            await asyncio.to_thread(self._take_in, ready)

    def _take_in(self, ready: Sequence[str]) -> None:
        """Adds the cases that have become ready, and counts again. It replaces each collection that `counts` reads."""
        cases, grading = self._editor.cases, self._editor.grading
        if grading != self._seen_grading:
            self._seen_grading = grading
            self._has_label = CaseMemo(partial(has_checks, grading=grading))
        has_label = self._has_label.values(cases.values())
        ids = {case_id: None for case_id in self._ids if case_id in cases}
        for case_id in ready:
            case = cases.get(case_id)
            if case is None or (self._only is not None and case_id not in self._only):
                continue
            is_open = not has_label[case_id] and (self._takes_checked_cases or not has_other_checks(case, grading))
            if is_open or case_id in self._outputs.ungraded:
                ids[case_id] = None
        self._ids = ids
        self._labelled = {case_id for case_id in ids if has_label[case_id]}
        self._is_corrected = {key: value for key, value in self._is_corrected.items() if key in self._labelled}
        self.skipped = {case_id for case_id in self.skipped if case_id in ids}
        self._seen_cases = cases

    def record(self, case_id: str, *, is_corrected: bool) -> None:
        """Counts a label that has just been saved."""
        self._labelled.add(case_id)
        self._is_corrected[case_id] = is_corrected

    async def count_corrections(self, rules: LabelRules, left_out: Collection[str]) -> bool:
        """Compares some of the labels that were saved earlier with their outputs. Returns whether more remain."""
        uncounted = list(self._labelled - self._is_corrected.keys())
        cases = self._editor.cases
        sizes = accumulate(cases[key].spilled_size if key in cases else 0 for key in uncounted[:_CASES_COUNTED_AT_ONCE])
        page = uncounted[: max(1, sum(size <= _BYTES_COUNTED_AT_ONCE for size in sizes))]
        trials = await self._outputs.read(page)

        def compare() -> dict[str, bool]:
            outputs = {key: commonest(each, left_out).result.answer.output for key, each in trials.items()}
            return {key: key in cases and not rules.passes(cases[key], output) for key, output in outputs.items()}

        if trials:
            found = await asyncio.to_thread(compare)
            self._is_corrected |= {key: value for key, value in found.items() if key in self._labelled}
        return len(uncounted) > len(page)

    def is_open(self, case_id: str) -> bool:
        """Whether a case is still to be labelled, as far as the suite was last read."""
        case = self._editor.cases.get(case_id)
        return case_id in self._ids and case is not None and not has_checks(case, self._editor.grading)

    async def next_trials(self) -> list[Result]:
        """Returns the trials of the first case that is neither labelled nor skipped, or nothing if there is none."""
        waiting = [case_id for case_id in self._ids if case_id not in self._labelled and case_id not in self.skipped]
        for index, case_id in enumerate(waiting):
            if not self.is_open(case_id):
                continue
            if case_id not in self._read_ahead:
                self._read_ahead = await self._outputs.read(waiting[index : index + _CASES_READ_AHEAD])
            trials = self._read_ahead[case_id]
            case = self._editor.cases.get(case_id)
            if case is not None and await asyncio.to_thread(answers, trials[0], case, self._editor.files):
                return trials
            self._ids.pop(case_id, None)
            self._outdated.add(case_id)
        return []
