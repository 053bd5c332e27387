"""Matches up the cases of two runs, and reads whole only those whose scores alone leave something open."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rubylab_tui.core.analysis.paired import TOLERANCE
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.analysis.verdicts.leads import mean_score, misses_of
from rubylab_tui.core.analysis.verdicts.pairing import (
    Example,
    Pairing,
    SharedCase,
    TrialsByCase,
    asked_alike,
    graded_alike,
    graded_with_same_data,
    question_of,
)
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.stored_results import (
    TrialScore,
    positions_with,
    results_at,
    results_by_case,
    trial_scores,
)
from rubylab_tui.core.files.spilled_list import SpilledList


def pair_cases(before: FullRun, after: FullRun, *, after_is_newer: bool) -> Pairing:
    """Pairs two runs' cases with their marks as they were stored."""
    matching = Matching(before, after, after_is_newer=after_is_newer)
    for shared in matching.cases_to_examine():
        matching.settle(shared)
    return matching.pairing()


class Matching:
    """Matches the cases of two runs by id, and then matches those that are left by their input.

    Pass each case from `cases_to_examine` to `settle`, with any new marks, and then ask for the `pairing`.
    """

    def __init__(self, before: FullRun, after: FullRun, *, after_is_newer: bool) -> None:
        stored = trial_scores(before.results)
        self._before, self._after = before, after
        self._stored = by_case(stored)
        self._new = by_case(trial_scores(after.results))
        self._old: TrialsByCase = {}
        self._set_aside: list[str] = []
        self._examples: SpilledList[tuple[Result, Result]] = SpilledList()
        self._example_of: dict[str, Example] = {}
        self._misses: tuple[dict[str, frozenset[str]], dict[str, frozenset[str]]] = {}, {}
        self._with_kept_marks = _positions_with_kept_marks(before), _positions_with_kept_marks(after)
        data_changed = not graded_with_same_data(before, after)
        self.start = Pairing(
            before=before,
            after=after,
            stored=stored,
            after_is_newer=after_is_newer,
            data_changed=data_changed,
            grading_changed=data_changed or not graded_alike(before.snapshot, after.snapshot),
        )
        """The two runs, with no case paired yet."""

    def cases_to_examine(self) -> Iterator[SharedCase]:
        """Yields the shared cases whose score moved, or whose marks may have to be given again."""
        self._old = {case_id: self._stored[case_id] for case_id in self._new if case_id in self._stored}
        old_questions, new_questions = {}, {}
        for shared in self._read([case_id for case_id in self._old if self._is_open(case_id)]):
            if shared.is_unedited or asked_alike(shared.old[0], shared.new[0]):
                yield shared
            else:
                del self._old[shared.case_id]
                old_questions[shared.case_id] = _question_digest(shared.old[0])
                new_questions[shared.case_id] = _question_digest(shared.new[0])
        # A case's id changes when it is renamed, or when the ids are row numbers and a row is inserted above it.
        old_left, new_left = self._left_over(self._stored), self._left_over(self._new)
        if not (old_left and new_left):
            return
        ids_by_question: defaultdict[bytes, deque[str]] = defaultdict(deque)
        for case_id, question in _questions(self._before, old_left, old_questions):
            ids_by_question[question].append(case_id)
        renamed = []
        for case_id, question in _questions(self._after, new_left, new_questions):
            if ids := ids_by_question.get(question):
                self._old[case_id] = self._stored[ids.popleft()]
                renamed.append(case_id)
        del ids_by_question, old_questions, new_questions
        yield from self._read(renamed)

    def settle(self, shared: SharedCase, *, set_aside: bool = False) -> None:
        """Takes a case's results as final. With `set_aside`, the two runs' marks on it cannot be compared."""
        case_id = shared.case_id
        self._old[case_id] = old = _with_marks_of(shared.old, self._old[case_id])
        self._new[case_id] = new = _with_marks_of(shared.new, self._new[case_id])
        if set_aside:
            self._set_aside.append(case_id)
            return
        for misses, results in zip(self._misses, (shared.old, shared.new), strict=True):
            misses |= misses_of({case_id: results})
        if change := _change_of_score(old, new):
            self._example_of[case_id] = partial(self._examples.__getitem__, len(self._examples))
            self._examples.append(shared.example(regressed=change < 0))

    def pairing(self) -> Pairing:
        matched = {trials[0].case_id for trials in self._old.values()}
        for case_id in self._set_aside:
            del self._old[case_id]
        return replace(
            self.start,
            old=self._old,
            new=self._new,
            unmatched={case_id: trials for case_id, trials in self._stored.items() if case_id not in matched},
            old_misses=self._misses[0],
            new_misses=self._misses[1],
            examples=self._example_of,
            set_aside=tuple(self._set_aside),
        )

    def _is_open(self, case_id: str) -> bool:
        """Says whether a case that both runs have under one id has to be read."""
        old, new = self._old[case_id], self._new[case_id]
        if self.start.grading_changed or not self._is_unedited(case_id):
            return True
        if old[0].score != new[0].score or (len(old) + len(new) > 2 and _change_of_score(old, new)):
            return True
        for trials, with_kept_marks in zip((old, new), self._with_kept_marks, strict=True):
            for trial in trials:
                if trial.is_flagged or trial.position in with_kept_marks:
                    return True
        return False

    def _is_unedited(self, case_id: str) -> bool:
        return self._old[case_id][0].case_hash == self._new[case_id][0].case_hash != ""

    def _left_over(self, cases: TrialsByCase) -> TrialsByCase:
        return {case_id: trials for case_id, trials in cases.items() if case_id not in self._old}

    def _read(self, case_ids: list[str]) -> Iterator[SharedCase]:
        old = results_by_case(self._before.results, [self._old[case_id] for case_id in case_ids])
        new = results_by_case(self._after.results, [self._new[case_id] for case_id in case_ids])
        return map(SharedCase, case_ids, old, new, map(self._is_unedited, case_ids))


def _positions_with_kept_marks(record: FullRun) -> set[int]:
    """Returns the trials that may hold a mark which was given under another grading than their run's."""
    run = record.run
    if run.is_regrade or run.reused.trials or run.whole:
        return set(positions_with(record.results, "kept_marks"))
    return set()


def _change_of_score(old: list[TrialScore], new: list[TrialScore]) -> float:
    """Returns how much a case's mean score rose. It is 0 if either run has no score for the case."""
    before, after = mean_score(old), mean_score(new)
    return 0.0 if before is None or after is None or abs(after - before) <= TOLERANCE else after - before


def _with_marks_of(results: list[Result], trials: list[TrialScore]) -> list[TrialScore]:
    marks = [(result.verdict.status, result.verdict.score) for result in results]
    if marks == [(trial.status, trial.score) for trial in trials]:
        return trials
    return [trial._replace(status=status, score=score) for trial, (status, score) in zip(trials, marks, strict=True)]


def _question_digest(result: Result) -> bytes:
    return hashlib.sha256(question_of(result.case).encode()).digest()[:16]


def _questions(record: FullRun, cases: TrialsByCase, known: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Yields each case's id with a digest of what it asks, and reads only the cases that are not `known`."""
    unread = results_at(record.results, [trials[0].position for key, trials in cases.items() if key not in known])
    for case_id in cases:
        yield case_id, known.get(case_id) or _question_digest(next(unread))
