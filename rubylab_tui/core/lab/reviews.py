"""Lets a person review a judge's verdicts: label them, and add the agent's findings to an answer key."""

import asyncio
from dataclasses import replace

from rubylab_tui.core.analysis.agreement import Agreement
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.checks import Check, Finding, KeyItem, Label, Mark, new_id
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.labels import WHOLE_OUTPUT, LabelKey, Labels, label_key, label_of, output_hash
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.totals import Reviewed
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.grading.labels import reviewed
from rubylab_tui.core.judging.evidence import normalised
from rubylab_tui.core.judging.work import work_of
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.labels import load_labels, put_label
from rubylab_tui.core.workspace.root import Workspace


def overturned(check: Check) -> Mark:
    """Returns the mark that a person gives by disagreeing with the judge."""
    return Mark.FAIL if check.mark is Mark.PASS else Mark.PASS


@immutable
class Reviews:
    """Keeps people's labels in a file beside the suite. A label never changes the stored run."""

    workspace: Workspace
    store: Store
    catalog: Catalog
    history: History

    def _files(self, run: Run) -> SuiteFiles:
        return SuiteFiles(self.workspace, run.suite_agent, run.suite)

    def labels(self, run: Run) -> Labels:
        """Returns the suite's labels. An unpacked run also has those from its pack, where the suite has none."""
        own = load_labels(self.workspace, self._files(run).labels)
        if run.options.unpacked is None:
            return own
        from rubylab_tui.core.store.unpacking import stored_labels

        packed = stored_labels(self.store.blobs, run.options.unpacked)
        return {(label.case, label.output, label.text): label for label in packed} | own

    async def work(self, run: Run, result: Result) -> list[tuple[str, str]]:
        """Returns all that the judge can be shown of a trial's steps, files and rows, each with a heading."""
        from rubylab_tui.core.reports.text.samples import work_sections

        traced = await self.history.result(run.id, result.position)
        return work_sections(work_of(traced.answer, traced.trace, whole_steps=True))

    def label(self, run: Run, result: Result, check: Check, mark: Mark | None) -> Undo:
        """Saves a person's mark for one judged check. A mark of None removes the label."""
        if not check.is_judged or result.answer.problem:
            raise RubyLabError("no judge gave this verdict, so there is nothing to confirm or overturn")
        return self.save(run, label_key(result, check), check.name, mark)

    def save(self, run: Run, key: LabelKey, criterion: str, mark: Mark | None) -> Undo:
        """Writes a label to the suite's file, or removes it if `mark` is None."""
        path = self._files(run).labels
        case_id, output, text = key
        label = Label(case=case_id, output=output, criterion=criterion, text=text, label=mark) if mark else None
        before = put_label(self.workspace, path, key, label)

        def undo() -> None:
            put_label(self.workspace, path, key, before)

        return Undo(f"the earlier label of {case_id}", undo)

    async def labelled(self, run: Run, *, whole_outputs: bool = False) -> tuple[Labels, list[Result]]:
        """Returns the suite's labels of single checks or of whole outputs, and the run's results for their cases."""
        labels = {
            key: label for key, label in self.labels(run).items() if (label.criterion == WHOLE_OUTPUT) == whole_outputs
        }
        cases = {case for case, _, _ in labels}
        results = await self.history.results_of_cases(run.id, cases) if cases else []
        return labels, results

    async def reviewed(self, run: Run) -> Reviewed | None:
        """Returns the run's figures with the labels in place of the judge's marks, or None if no check has a label."""
        labels, results = await self.labelled(run)
        marks = [pair for result in results for pair in _labels_and_marks(result, labels)]
        if not marks:
            return None
        grading = (await self.history.snapshot(run.id)).grading
        verdicts = {result.position: reviewed(result, grading, labels) for result in results}
        trials = [verdicts.get(row.position, row) for row in (await self.history.progress(run.id, None)).rows]
        scores = [trial.score for trial in trials if trial.score is not None]
        return Reviewed(
            score=sum(scores) / len(scores) if scores else None,
            passed=sum(trial.status is Status.PASSED for trial in trials),
            labelled=len(marks),
            overturned=sum(label is not mark for label, mark in marks),
        )

    async def agreement(self, runs: list[Run]) -> Agreement:
        """Measures how often the judge's marks in these runs agree with the labels."""
        pairs: list[tuple[str, str | None]] = []
        for run in runs:
            labels, results = await self.labelled(run)
            for result in results:
                pairs += _labels_and_marks(result, labels)
                if result.verdict.reason == Reason.JUDGE_ERROR:
                    # The judge gave no mark, so each label on this output is paired with None.
                    this_output = (result.case.id, output_hash(result))
                    pairs += [(label.label, None) for key, label in labels.items() if key[:2] == this_output]
        if not pairs:
            fix = "Confirm or overturn some: J on the run, or `rubylab judge label`."
            raise RubyLabError("no verdict on a criterion or an item of an answer key has a label yet", fix=fix)
        return Agreement.of(pairs)

    async def promote(self, run: Run, result: Result, finding: Finding) -> tuple[KeyItem, Undo]:
        """Adds a finding to its case's answer key in the suite's file. It counts once the run is regraded."""
        files = self._files(run)
        _, case = await self.catalog.current_case(run, result.case)
        answer_key = case.answer_key or ()
        if finding.item or any(normalised(item.text) == normalised(finding.text) for item in answer_key):
            fix = "" if finding.item else "Regrade the run to count it."
            raise RubyLabError("the answer key has this finding already", fix=fix)
        item = KeyItem(id=new_id(finding.text, [each.id for each in answer_key]), text=finding.text)
        changed = replace(case, answer_key=(*answer_key, item))
        await asyncio.to_thread(files.save_case, changed, replacing=case)

        def undo() -> None:
            files.save_case(case, replacing=changed)

        return item, Undo(f"the answer key of {case.id}", undo)


def _labels_and_marks(result: Result, labels: Labels) -> list[tuple[Mark, Mark]]:
    """Returns the person's mark and the judge's for each labelled check of a result."""
    pairs = []
    for check in result.verdict.checks:
        if label := label_of(result, check, labels):
            pairs.append((label, check.mark))
    return pairs


def judged_checks(result: Result) -> list[Check]:
    """Returns the checks whose marks came from a judge, which are the ones that a person can label."""
    return [check for check in result.verdict.checks if check.is_judged]
