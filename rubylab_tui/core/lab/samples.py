"""Deals a run's outputs for a person to label, and corrects the judge's pass rate with those labels."""

from rubylab_tui.core.analysis.correction import correct
from rubylab_tui.core.analysis.dealing import JudgedTrial, deal
from rubylab_tui.core.domain.checks import Mark
from rubylab_tui.core.domain.correction import Correction
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.labels import WHOLE_OUTPUT, LabelKey, Labels, OutputToLabel, whole_output_key
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.suite import Grading
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.grading.labels import is_decided_by_the_judge, requirements
from rubylab_tui.core.judging.work import work_of
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.reviews import Reviews


@immutable
class _Deal:
    """The trials that a run's judge decided, in the order in which they are labelled."""

    trials: list[JudgedTrial]
    keys: list[LabelKey]
    """The key of each trial's label. Repeats that gave the same output share one."""
    cases: int
    """The number of cases that have a score."""


class Samples:
    """Deals outputs, and works out the corrected pass rate.

    Only the labels are saved. The order follows from the run, so every process deals the same outputs.
    """

    def __init__(self, history: History, reviews: Reviews) -> None:
        self._history = history
        self._reviews = reviews
        # Dealing reads every result, and a screen needs the deal after each label, so the latest one is kept. Its
        # key is the run's number and its count of finished trials.
        self._latest: tuple[tuple[int, int], _Deal] | None = None

    async def next_outputs(self, run: Run, limit: int) -> list[OutputToLabel]:
        """Returns the first dealt outputs that have no label yet. It returns none once all are labelled."""
        dealt = await self._deal(run)
        if not dealt.trials:
            raise RubyLabError(f"no trial of run {run.id} passed or failed because of a rubric or an answer key")
        labels = self._reviews.labels(run)
        waiting: dict[LabelKey, int] = {}
        for trial, key in zip(dealt.trials, dealt.keys, strict=True):
            if len(waiting) < limit and _passes(labels, key) is None:
                waiting.setdefault(key, trial.position)
        grading = await self._grading(run)
        return [_without_verdict(await self._history.result(run.id, at), grading) for at in waiting.values()]

    async def label(self, run: Run, position: int, mark: Mark | None) -> Undo:
        """Saves a person's pass or fail for the whole output of a trial. None removes the label."""
        dealt = await self._deal(run)
        for trial, key in zip(dealt.trials, dealt.keys, strict=True):
            if trial.position == position:
                return self._reviews.save(run, key, WHOLE_OUTPUT, mark)
        raise RubyLabError("the judge did not decide this trial's outcome, so it needs no label")

    async def correction(self, run: Run) -> Correction:
        """Returns the run's corrected pass rate, or how many labels it still needs."""
        dealt = await self._deal(run)
        labels = self._reviews.labels(run)
        return correct(
            [trial.passed for trial in dealt.trials],
            (_passes(labels, key) for key in dealt.keys),
            passed=run.totals.passed,
            # A judge's or a provider's error says nothing about the output, so it is not counted as a failure.
            graded=run.totals.scored,
            cases=dealt.cases,
        )

    async def correction_if_labelled(self, run: Run) -> Correction | None:
        """Returns the correction for a report, or None if the run is live or none of its outputs has a label."""
        if run.status is RunStatus.RUNNING or not run.totals.judged:
            return None
        # Only the labelled cases are read at first, since most runs have no label and dealing reads every result.
        labels, results = await self._reviews.labelled(run, whole_outputs=True)
        if not results:
            return None
        grading = await self._grading(run)
        if not any(_key(result, grading) in labels for result in results):
            return None
        return await self.correction(run)

    async def counts(self, run: Run, position: int) -> bool:
        """Whether the label of a trial counts towards the correction."""
        counted = (await self._deal(run)).trials[: (await self.correction(run)).labels]
        return any(trial.position == position for trial in counted)

    async def _grading(self, run: Run) -> Grading:
        return (await self._history.snapshot(run.id)).grading

    async def _deal(self, run: Run) -> _Deal:
        if run.status is RunStatus.RUNNING:
            raise RubyLabError(f"run {run.id} is still running", fix="Wait until it ends, so that the sample is fair.")
        state = (run.id, run.totals.finished)
        if self._latest and self._latest[0] == state:
            return self._latest[1]
        grading = await self._grading(run)
        keys: dict[JudgedTrial, LabelKey] = {}
        cases = set()
        async for page in self._history.pages(run):
            for result in page:
                passed = result.status is Status.PASSED
                if result.score is not None:
                    cases.add(result.case.id)
                if is_decided_by_the_judge(result, grading):
                    keys[JudgedTrial(result.position, result.case.id, result.repeat, passed)] = _key(result, grading)
        # A new run gets a new sample, because the agent may have been fixed for the very outputs that the person read.
        trials = deal(keys, seed=run.sample_seed)
        dealt = _Deal(trials, [keys[trial] for trial in trials], len(cases))
        self._latest = (state, dealt)
        return dealt


def _key(result: Result, grading: Grading) -> LabelKey:
    return whole_output_key(result, requirements(result, grading), grading.threshold)


def _passes(labels: Labels, key: LabelKey) -> bool | None:
    return labels[key].label is Mark.PASS if key in labels else None


def _without_verdict(result: Result, grading: Grading) -> OutputToLabel:
    work = work_of(result.answer, result.trace, whole_steps=True)
    return OutputToLabel(
        position=result.position,
        case_id=result.case.id,
        repeat=result.repeat,
        input=result.case.input_text if result.case.attachments else result.case.input,
        steps=work.steps,
        files=work.files,
        rows=work.rows,
        left_out=work.left_out,
        output=result.answer.output,
        requirements=requirements(result, grading),
        threshold=grading.threshold,
    )
