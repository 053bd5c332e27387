"""Uses judges outside a run: to compare two runs, to measure a judge against labels, and to draft a rubric."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from rubylab_tui.core.analysis.agreement import Agreement
from rubylab_tui.core.analysis.head_to_head import HeadToHead
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.analysis.verdicts.pairing import asked_alike
from rubylab_tui.core.domain.attempt import Answer, Channel, TrialError
from rubylab_tui.core.domain.checks import Criterion, Judge, Mark, PairVerdict, Preferred
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.pruning import is_pruned, needs_pruned_traces
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.values import ABSENT, Json
from rubylab_tui.core.grading.grader import Judges
from rubylab_tui.core.grading.rubric import check_criteria
from rubylab_tui.core.importing.records import field_of, read_records
from rubylab_tui.core.judging.drafting import draft_criteria
from rubylab_tui.core.judging.head_to_head import judge_pair
from rubylab_tui.core.judging.panel import Panel
from rubylab_tui.core.judging.work import WORK_LENGTH, Work, work_of
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.planning.preflight import family_shared_with_judges
from rubylab_tui.core.running.judge_calls import Question, only_answer
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.rubrics import judge_named
from rubylab_tui.core.workspace.settings import load_settings
from rubylab_tui.core.workspace.suites import load_grading

Advance = Callable[[int, int], None]
"""Receives the number of questions answered, and their total. It is called on another thread."""

# How many of the agent's outputs a judge is shown when it drafts a rubric.
_MAX_EXAMPLES = 5
_PAIR_LABELS = {
    "1": Preferred.FIRST,
    "a": Preferred.FIRST,
    "2": Preferred.SECOND,
    "b": Preferred.SECOND,
    "tie": Preferred.NEITHER,
}
_CRITERION_LABELS = {
    **{mark.value: mark for mark in Mark},
    "true": Mark.PASS,
    "1": Mark.PASS,
    "false": Mark.FAIL,
    "0": Mark.FAIL,
}


@immutable
class _LabelledItem:
    label: str
    question: Question[PairVerdict | Mark]


class Judging:
    """Asks judges questions that are not part of grading a run. Where no `judges` are given, the suite's are used."""

    def __init__(self, workspace: Workspace, control: Control, history: History) -> None:
        self._workspace = workspace
        self._control = control
        self._history = history

    @staticmethod
    def judges_named(models: Sequence[str] | None, max_tokens: int | None = None) -> list[Judge]:
        """Returns a judge for each different PROVIDER:MODEL."""
        return [judge_named(model, max_tokens) for model in dict.fromkeys(models or ())]

    async def head_to_head(
        self, first: FullRun, second: FullRun, judges: Sequence[Judge], advance: Advance
    ) -> HeadToHead:
        """Asks which run's output is better, on the first trial of each case that both answered.

        It uses the suite's current judges and rubric, not the ones stored with either run.
        """
        run = second.run
        grading = load_grading(self._workspace, run.suite_agent, run.suite)
        suite = Suite(agent=run.suite_agent, name=run.suite, grading=grading)
        judges = _choose_judges(judges, suite)
        families = load_settings(self._workspace).families
        same_family = [
            family_shared_with_judges(each.snapshot.agent, judges, suite, families) for each in (first, second)
        ]
        pairs = await asyncio.to_thread(_first_trials, first, second)
        answered = await asyncio.to_thread(_answered_by_both, pairs)
        if not answered:
            raise RubyLabError("the runs have no case that both answered")
        questions = [
            functools.partial(
                judge_pair,
                a.case.input,
                a.answer.output,
                b.answer.output,
                grading.rubric,
                attachments=a.case.attached,
                works=await self._works(first, a, second, b),
            )
            for a, b in answered
        ]
        replies = await self._control.consult(run.suite_agent, judges, suite.settings_file, questions, advance)
        _refuse_if_all_failed(replies)
        by_id = {a.case.id: reply for (a, _), reply in zip(answered, replies, strict=True)}
        return HeadToHead(
            names=(first.name, second.name),
            verdicts={case_id: reply for case_id, reply in by_id.items() if isinstance(reply, PairVerdict)},
            errors={case_id: str(reply) for case_id, reply in by_id.items() if isinstance(reply, TrialError)},
            left_out=len(pairs) - len(answered),
            shared_family=next(filter(None, same_family), None),
        )

    async def _works(self, first: FullRun, one: Result, second: FullRun, other: Result) -> tuple[Work, Work] | None:
        """Returns the work behind two outputs. What was not recorded for one of them is not shown for either."""
        if first.run.options.imported_from or second.run.options.imported_from:
            return None
        traces = await self._history.trace_of(first, one), await self._history.trace_of(second, other)
        if not all(traces):
            traces = (), ()
        for record, trace in zip((first, second), traces, strict=True):
            if is_pruned(trace):
                raise needs_pruned_traces(record.name, "the judge")
        room = WORK_LENGTH // 2
        return work_of(one.answer, traces[0], room=room), work_of(other.answer, traces[1], room=room)

    async def measure(self, path: Path, judges: Sequence[Judge], limit: int | None, advance: Advance) -> Agreement:
        """Measures how often the judges agree with a file's labels, on pairs of outputs or on a criterion."""
        records = await asyncio.to_thread(read_records, path)
        items = [_labelled_item(record, where) for where, record in list(records.items())[:limit]]
        if not items:
            raise RubyLabError("this file has no labelled item", where=str(path))
        # These calls belong to no agent, so their cost is listed under "(judges)".
        replies = await self._control.consult("(judges)", judges, "", [item.question for item in items], advance)
        _refuse_if_all_failed(replies)
        pair_verdicts = [reply for reply in replies if isinstance(reply, PairVerdict)]
        swayed_by_order = sum(verdict.swayed for verdict in pair_verdicts) if pair_verdicts else None
        labels = [(item.label, _as_label(reply)) for item, reply in zip(items, replies, strict=True)]
        return Agreement.of(labels, swayed_by_order)

    async def propose_criteria(
        self, suite: Suite, existing: Sequence[Criterion], judges: Sequence[Judge]
    ) -> list[Criterion]:
        """Drafts rubric criteria from the agent's scope, prompt, skills and earlier outputs. Nothing is saved."""
        agent = await asyncio.to_thread(load_agent, self._workspace, suite.agent)
        question = functools.partial(draft_criteria, agent, existing, await self._examples(suite))
        judges = _choose_judges(judges, suite)
        return only_answer(await self._control.consult(suite.agent, judges, suite.settings_file, [question]))

    async def _examples(self, suite: Suite) -> list[Result]:
        """Returns the agent's latest outputs for a few different cases, from this suite first."""
        examples: dict[str, Result] = {}
        runs = [run for run in await self._history.own_runs(suite.agent) if run.agent == suite.agent]
        runs.sort(key=lambda run: run.suite != suite.name)
        for run in runs[:_MAX_EXAMPLES]:
            progress = await self._history.progress(run.id, None)
            finished = [row for row in progress.rows if row.status.finished]
            # Some trials have no output, so more are looked at than are needed.
            for row in finished[: 4 * _MAX_EXAMPLES]:
                if len(examples) < _MAX_EXAMPLES and row.case_id not in examples:
                    result = await self._history.result(run.id, row.position)
                    if result.answer.output is not ABSENT:
                        examples[row.case_id] = result
        return list(examples.values())


def _choose_judges(judges: Sequence[Judge], suite: Suite) -> Sequence[Judge]:
    """Returns the given judges, or the suite's if none are given."""
    if not (judges or suite.grading.judges):
        fix = 'Add judge = "PROVIDER:MODEL", or pass --judge.'
        raise RubyLabError("there is no judge", where=suite.settings_file, fix=fix)
    return judges or suite.grading.judges


def _first_trials(first: FullRun, second: FullRun) -> list[tuple[Result, Result]]:
    """Pairs the two runs' first trials of each case that they share."""
    in_second = by_case(second.results)
    return [
        (trials[0], in_second[case_id][0]) for case_id, trials in by_case(first.results).items() if case_id in in_second
    ]


def _answered_by_both(pairs: Sequence[tuple[Result, Result]]) -> list[tuple[Result, Result]]:
    return [(a, b) for a, b in pairs if asked_alike(a, b) and ABSENT not in (a.answer.output, b.answer.output)]


def _refuse_if_all_failed(replies: Sequence[object]) -> None:
    if all(isinstance(reply, TrialError) for reply in replies):
        raise RubyLabError(f"the judge gave no verdict. The first error: {replies[0]}")


def _as_label(reply: PairVerdict | Mark | TrialError) -> str | None:
    if isinstance(reply, PairVerdict):
        return reply.preferred
    return reply if isinstance(reply, Mark) else None


def _labelled_item(record: dict[str, Json], where: str) -> _LabelledItem:
    label = str(field_of(record, where, "label")).strip().lower()
    case_input = field_of(record, where, "input")
    is_pair = "output_1" in record
    known = _PAIR_LABELS if is_pair else _CRITERION_LABELS
    if label not in known:
        raise RubyLabError(f"'{label}' is not a label", where=where, fix=f"Use one of: {', '.join(known)}.")
    if is_pair:
        outputs = record["output_1"], field_of(record, where, "output_2")
        return _LabelledItem(known[label], functools.partial(judge_pair, case_input, *outputs, ()))
    criteria = [Criterion(id="", text=str(field_of(record, where, "criterion")))]
    answer = Answer(output=field_of(record, where, "output"))

    async def question(panel: Panel, channel: Channel) -> Mark:
        return (await check_criteria(criteria, case_input, answer, (), Judges(panel, channel)))[0].mark

    return _LabelledItem(known[label], question)
