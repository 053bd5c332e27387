"""Decides which cases two runs share, and which outputs must be graded again before the runs can be compared.

Two runs share a case if the agent was asked the same thing in both. What the case expects may have changed in between,
so both outputs are held to the grading of the newer run. An edit to the suite is then never taken for a change in the
agent.
"""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import NamedTuple

from rubylab_tui.core.analysis.verdicts.leads import Misses
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.checks import SIMILAR
from rubylab_tui.core.domain.code_marks import data_versions
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import Result, Status, Verdict
from rubylab_tui.core.domain.run import FullRun, Snapshot
from rubylab_tui.core.domain.stored_results import TrialScore, results_with
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.sync_hashes import sync_hash_of
from rubylab_tui.core.domain.values import ABSENT, Json, canonical, digest

TrialsByCase = dict[str, list[TrialScore]]
Example = Callable[[], tuple[Result, Result]]
"""Loads a result from each run that shows how a case changed."""

NO_SCORE = Verdict(status=Status.ERROR, reason=Reason.GRADER_ERROR)
"""The verdict of a trial whose stored mark is out of date, and cannot be given again."""


class SharedCase(NamedTuple):
    """A case that two runs share, with its results in each."""

    case_id: str
    old: list[Result]
    new: list[Result]
    is_unedited: bool
    """Whether both runs are known to have the very same case."""

    def example(self, *, regressed: bool) -> tuple[Result, Result]:
        """Picks the repeats that show a change best: for a regression, the best one before and the worst one after."""
        old, new = ([trial for trial in trials if trial.score is not None] for trials in (self.old, self.new))
        pick_before, pick_after = (max, min) if regressed else (min, max)
        return pick_before(old, key=lambda trial: trial.score or 0), pick_after(new, key=lambda trial: trial.score or 0)


@immutable(kw_only=True)
class Pairing:
    """The cases of two runs, matched up. A shared case goes by the id that it has in `after`."""

    before: FullRun
    after: FullRun
    stored: list[TrialScore]
    """Every trial of `before`, with the mark that it was stored with."""
    old: TrialsByCase = field(default_factory=dict)
    """The trials of the shared cases in `before`."""
    new: TrialsByCase = field(default_factory=dict)
    """The trials of every case in `after`."""
    unmatched: TrialsByCase = field(default_factory=dict)
    """The trials of the cases in `before` that are not shared, by their own ids."""
    old_misses: Misses = field(default_factory=dict)
    new_misses: Misses = field(default_factory=dict)
    examples: Mapping[str, Example] = field(default_factory=dict)
    """An example for each shared case whose score moved."""
    data_changed: bool
    """Whether a file that the grading functions of both runs opened has changed."""
    grading_changed: bool
    """Whether that has, or any setting that can change a mark."""
    after_is_newer: bool
    regraded: int = 0
    """The number of the older run's trials that were graded again."""
    not_regraded: int = 0
    """The number that should have been, but need a judge or the user's own code."""
    needs_commands: bool = False
    """Whether any of those has a `command` check."""
    set_aside: tuple[str, ...] = ()
    """The ids of those trials' cases. The two runs' marks on them cannot be compared, so they are not in `old`."""
    outdated_marks: int = 0
    """The number of trials, in either run, that have no score here because of a mark that they had to keep."""

    @property
    def added(self) -> list[str]:
        return [case_id for case_id in self._unshared() if case_id not in self.unmatched]

    @property
    def edited(self) -> list[str]:
        """The ids that both runs have, but for different inputs."""
        return [case_id for case_id in self._unshared() if case_id in self.unmatched]

    def _unshared(self) -> list[str]:
        if len(self.old) == len(self.new):
            return []
        set_aside = set(self.set_aside)
        return [case_id for case_id in self.new if case_id not in self.old and case_id not in set_aside]

    @property
    def removed(self) -> list[str]:
        edited = set(self.edited)
        return [case_id for case_id in self.unmatched if case_id not in edited]

    @property
    def older(self) -> FullRun:
        return self.before if self.after_is_newer else self.after

    @property
    def newer(self) -> FullRun:
        return self.after if self.after_is_newer else self.before


def trials_to_regrade(older: list[Result], newer: list[Result], runs: Pairing, *, is_unedited: bool) -> list[Result]:
    """Returns a case's trials in the older run if their marks may be out of date, with the newer run's copy of it."""
    case = newer[0].case.unshifted
    is_held_to_the_same = not runs.grading_changed and (is_unedited or expects_the_same(older[0].case.unshifted, case))
    if is_held_to_the_same and not _marked_apart(older, newer):
        return []
    case = case.with_shifted_dates(runs.older.run.environment)
    stale = [replace(trial, case=case) for trial in older if _can_be_regraded(trial)]
    if runs.data_changed:
        return [replace(trial, answer=replace(trial.answer, code_marks=())) for trial in stale]
    return stale


def asked_alike(one: Result, other: Result) -> bool:
    """Returns whether two trials had the same input, files and user, whatever each was expected to answer."""
    return _question(one.case) == _question(other.case)


def answered_alike(one: Result, other: Result) -> bool:
    """Returns whether two trials have an output, and agree in everything that a grader reads."""
    if one.answer.output is ABSENT or other.answer.output is ABSENT:
        return False
    # Outputs that Python tells apart differ in any case, and that test is far quicker.
    if one.answer.output != other.answer.output and not isinstance(one.answer.output, str):
        return False
    return canonical(_work(one)) == canonical(_work(other))


def graded_alike(one: Snapshot, other: Snapshot) -> bool:
    """Returns whether two runs' settings would give any output the same mark."""
    if one.grading.require_schema and one.agent.schema != other.agent.schema:
        return False
    return _marking_settings(one.grading) == _marking_settings(other.grading)


def graded_with_same_data(one: FullRun, other: FullRun) -> bool:
    """Returns whether each file that the grading functions of both runs opened was the same throughout."""
    if not (one.snapshot.grading.code and other.snapshot.grading.code):
        return True
    first, second = (
        data_versions(mark for trial in results_with(record.results, "data") for mark in trial.answer.code_marks)
        for record in (one, other)
    )
    return all(len(first[file] | second[file]) == 1 for file in first.keys() & second.keys())


def _can_be_regraded(trial: Result) -> bool:
    # Grading a trial again would give it back the outdated mark that it lost its score for.
    return trial.status.finished and trial.verdict is not NO_SCORE


def _marking_settings(grading: Grading) -> Grading:
    """Returns the grading with only the settings that can change a mark."""
    return replace(grading, audit_judge=False, allow_same_family=False, allow_unsandboxed=False, user_model=None)


def question_of(case: Case) -> str:
    """Returns a hash of all that the agent is given in a case, which may be too large to keep for every case."""
    return digest(canonical(_question(case)))


def _question(case: Case) -> list[Json]:
    original = case.unshifted
    return [
        original.input,
        case.tree,
        case.attachment_contents,
        to_jsonable(original.user),
        to_jsonable(original.dates),
    ]


def _work(trial: Result) -> Json:
    answer = trial.answer
    output = answer.output.strip() if isinstance(answer.output, str) else answer.output
    final_state = answer.visit.queried if answer.visit else ()
    rows = [[each.table, each.summary, to_jsonable(each.rows)] for each in answer.visit.changes] if answer.visit else []
    return [output, rows, *map(to_jsonable, (answer.tool_calls, answer.files, final_state))]


def expects_the_same(one: Case, other: Case) -> bool:
    """Returns whether two cases that ask the same thing would give any answer the same mark."""
    return sync_hash_of(replace(one, tags=(), canary=None)) == sync_hash_of(replace(other, tags=(), canary=None))


def _marked_apart(older: list[Result], newer: list[Result]) -> bool:
    """Returns whether the same work got two different marks without a judge or a plugin.

    That happens when an earlier release of RubyLab graded one run, or when the agent's schema has changed.
    """
    one, other = older[0], newer[0]
    if one.score == other.score or None in (one.score, other.score):
        return False
    return not (has_outside_marks(one) or has_outside_marks(other)) and answered_alike(one, other)


def has_outside_marks(trial: Result) -> bool:
    """Returns whether a model, a plugin or the suite's code had a part in the trial's score."""
    return bool(trial.verdict.plugin_scores or trial.answer.code_marks) or any(
        check.is_judged or check.kind == SIMILAR for check in trial.verdict.checks
    )
