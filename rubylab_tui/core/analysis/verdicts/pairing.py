"""Decides which cases two runs share, and which outputs must be graded again before the runs can be compared.

Two runs share a case if the agent was asked the same thing in both. What the case expects may have changed in between,
so both outputs are held to the grading of the newer run. An edit to the suite is then never taken for a change in the
agent.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.checks import SIMILAR
from rubylab_tui.core.domain.code_marks import data_versions
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import Result, Status, Verdict
from rubylab_tui.core.domain.run import FullRun, Snapshot
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.sync_hashes import sync_hash_of
from rubylab_tui.core.domain.values import ABSENT, Json, canonical, digest

TrialsByCase = dict[str, list[Result]]

_NO_SCORE = Verdict(status=Status.ERROR, reason=Reason.GRADER_ERROR)


@immutable(kw_only=True)
class Pairing:
    """The cases of two runs, matched up. A shared case goes by the id that it has in `after`."""

    before: FullRun
    after: FullRun
    old: TrialsByCase
    """The trials of the shared cases in `before`."""
    new: TrialsByCase
    """The trials of every case in `after`."""
    unmatched: TrialsByCase
    """The trials of the cases in `before` that are not shared, by their own ids."""
    after_is_newer: bool
    regraded: int = 0
    """The number of the older run's trials that were graded again."""
    not_regraded: int = 0
    """The number that should have been, but need a judge or the user's own code."""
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
        shared = {*self.old, *self.set_aside}
        return [case_id for case_id in self.new if case_id not in shared]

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

    def trials_to_regrade(self) -> list[Result]:
        """Returns the older run's trials whose marks may be out of date, each with the newer run's copy of its case."""
        data_changed = not graded_with_same_data(self.before, self.after)
        grading_changed = data_changed or not graded_alike(self.before.snapshot, self.after.snapshot)
        environment = self.older.run.environment
        stale = []
        for older, newer in self._older_and_newer():
            case = newer[0].case.unshifted
            if grading_changed or not expects_the_same(older[0].case.unshifted, case) or _marked_apart(older, newer):
                case = case.with_shifted_dates(environment)
                stale += [replace(trial, case=case) for trial in older if _can_be_regraded(trial)]
        if data_changed:
            return [replace(trial, answer=replace(trial.answer, code_marks=())) for trial in stale]
        return stale

    def with_regraded(self, regraded: Sequence[Result], not_regraded: Sequence[Result]) -> "Pairing":
        """Returns the pairing with `regraded` in place of the older run's stored trials.

        A case that has a trial in `not_regraded` is set aside.
        """
        by_position = {trial.position: trial for trial in regraded}
        stored = self.old if self.after_is_newer else self.new
        current = {key: [by_position.get(each.position, each) for each in trials] for key, trials in stored.items()}
        old, new = (current, self.new) if self.after_is_newer else (self.old, current)
        stale = {trial.position for trial in not_regraded}
        old = dict(old)
        set_aside = [key for key in old if any(each.position in stale for each in stored[key])]
        for key in set_aside:
            del old[key]
        return replace(
            self, old=old, new=new, regraded=len(regraded), not_regraded=len(stale), set_aside=tuple(set_aside)
        )

    def without_outdated(self, is_outdated: Callable[[Result, FullRun, Case], bool]) -> "Pairing":
        """Returns the pairing with no score for each trial that keeps a mark given under another expectation or rule.

        `is_outdated` gets a trial with a hidden secret, its run, and the case that the trial is now held to.
        """
        old, new, outdated = dict(self.old), dict(self.new), 0
        for case_id in self.old:
            case = (self.new if self.after_is_newer else self.old)[case_id][0].case.unshifted
            for side, record in ((old, self.before), (new, self.after)):
                for index, trial in enumerate(side[case_id]):
                    if trial.answer.kept_marks and trial.score is not None and is_outdated(trial, record, case):
                        side[case_id] = side[case_id].copy()
                        side[case_id][index] = replace(trial, verdict=_NO_SCORE)
                        outdated += 1
        return replace(self, old=old, new=new, outdated_marks=outdated)

    def _older_and_newer(self) -> list[tuple[list[Result], list[Result]]]:
        if self.after_is_newer:
            return [(trials, self.new[case_id]) for case_id, trials in self.old.items()]
        return [(self.new[case_id], trials) for case_id, trials in self.old.items()]


def pair_cases(before: FullRun, after: FullRun, *, after_is_newer: bool) -> Pairing:
    """Matches the cases of two runs by id, and then matches those that are left by their input."""
    unmatched = by_case(before.results)
    new = by_case(after.results)
    old: TrialsByCase = {}
    for case_id, trials in new.items():
        if case_id in unmatched and asked_alike(unmatched[case_id][0], trials[0]):
            old[case_id] = unmatched.pop(case_id)
    # A case's id changes when it is renamed, or when the ids are row numbers and a row is inserted above it.
    ids_by_question: defaultdict[str, deque[str]] = defaultdict(deque)
    for case_id, trials in unmatched.items():
        ids_by_question[question_of(trials[0].case)].append(case_id)
    for case_id, trials in new.items():
        if unmatched and case_id not in old and (ids := ids_by_question.get(question_of(trials[0].case))):
            old[case_id] = unmatched.pop(ids.popleft())
    return Pairing(before=before, after=after, old=old, new=new, unmatched=unmatched, after_is_newer=after_is_newer)


def asked_alike(one: Result, other: Result) -> bool:
    """Returns whether two trials had the same input, files and user, whatever each was expected to answer."""
    return _question(one.case) == _question(other.case)


def answered_alike(one: Result, other: Result) -> bool:
    """Returns whether two trials have an output, and agree in everything that a grader reads."""
    if one.answer.output is ABSENT or other.answer.output is ABSENT:
        return False
    return canonical(_work(one)) == canonical(_work(other))


def graded_alike(one: Snapshot, other: Snapshot) -> bool:
    """Returns whether two runs' settings would give any output the same mark."""
    if one.grading.require_schema and one.agent.schema != other.agent.schema:
        return False
    return _marking_settings(one.grading) == _marking_settings(other.grading)


def graded_with_same_data(one: FullRun, other: FullRun) -> bool:
    """Returns whether each file that the grading functions of both runs opened was the same throughout."""
    first, second = (
        data_versions(mark for trial in record.results for mark in trial.answer.code_marks) for record in (one, other)
    )
    return all(len(first[file] | second[file]) == 1 for file in first.keys() & second.keys())


def _can_be_regraded(trial: Result) -> bool:
    # Grading a trial again would give it back the outdated mark that it lost its score for.
    return trial.status.finished and trial.verdict is not _NO_SCORE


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
