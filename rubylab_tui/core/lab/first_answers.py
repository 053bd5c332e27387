"""Finds the first stored answer that one exact agent gave to each case of a suite.

A whole-suite figure and a run with `--reuse` are both made of first answers, so retrying a case until it passes gains
nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Row

from rubylab_tui.core.analysis.verdicts.pairing import graded_alike, question_of
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.reuse import TrialPlace
from rubylab_tui.core.domain.run import FullRun, RunStatus, Selection, Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import digest
from rubylab_tui.core.planning.grader_data import changed_data
from rubylab_tui.core.planning.provider_hashes import provider_hashes, provider_of_user
from rubylab_tui.core.running.fingerprint import changed_file
from rubylab_tui.core.store import codecs, result_queries, run_queries
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.workspace.harness_types.registry import can_change_unseen
from rubylab_tui.core.workspace.root import Workspace

# After these errors the agent's answer is stored, and only its grade is missing.
_GRADING_ERRORS = (Reason.GRADER_ERROR, Reason.JUDGE_ERROR)


@immutable(kw_only=True)
class Search:
    """The agent and the cases whose answers are wanted."""

    suite_agent: str
    suite: str
    snapshot: Snapshot
    cases: Sequence[Case]
    """The cases as a run would freeze them."""
    repeat: int = 1
    parent: int | None = None
    """For a retry, the run that it retries. It is None for a run with `--reuse`."""
    is_retry: bool = False
    unlisted: Sequence[Row[Any]] = ()
    """The rows of unlisted runs whose answers count too, after those of the listed runs."""


@dataclass(slots=True, kw_only=True)
class FirstAnswer:
    """The trials in which the agent first answered one case, with one for each repeat."""

    origins: list[TrialPlace]
    """Where the agent was called."""
    sources: list[TrialPlace]
    """The copy of those trials with the best grades: one that is up to date, or else the latest."""
    is_up_to_date: bool = False
    """Whether `sources` has every repeat, graded as the suite would grade it now."""
    is_under_way: bool = False
    """Whether a live run has still to finish some of the trials."""


@dataclass(slots=True)
class FirstAnswers:
    """The first answers by case id, and the fingerprints of the files that the agent used for them."""

    by_case: dict[str, FirstAnswer] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)

    def is_up_to_date(self, case: Case) -> bool:
        return case.id in self.by_case and self.by_case[case.id].is_up_to_date


def find_first_answers(transaction: Transaction, workspace: Workspace, search: Search) -> FirstAnswers:
    """Reads the suite's runs by this agent, oldest first."""
    finder = _Finder(transaction, workspace, search)
    for row, snapshot in _runs_of_agent(transaction, workspace, search):
        if finder.is_done:
            break
        finder.read(row, snapshot)
    return finder.found


class _Finder:
    """Collects the first answers from one run after another."""

    def __init__(self, transaction: Transaction, workspace: Workspace, search: Search) -> None:
        self.found = FirstAnswers()
        self._workspace = workspace
        self._transaction = transaction
        self._search = search
        self._cases = {case.id: case for case in search.cases}
        self._hashes = {case.id: digest(codecs.encode_case(case)) for case in search.cases}
        self._questions: dict[str, str] = {}
        self._providers = provider_hashes(workspace, search.snapshot, search.cases)

    @property
    def is_done(self) -> bool:
        return all(map(self.found.is_up_to_date, self._search.cases))

    def read(self, row: Row[Any], snapshot: Snapshot) -> None:
        wanted = self._search.snapshot
        status = run_queries.status_of(self._transaction, row)
        is_live = self._search.is_retry and status is RunStatus.RUNNING and not row.answers_of
        same_grading = graded_alike(snapshot, wanted) and not self._has_changed_data(row.id, snapshot)
        same_dates = not wanted.environment or (
            snapshot.environment is not None and snapshot.environment.shift == wanted.environment.shift
        )
        has_other_timeout = snapshot.agent.timeout != wanted.agent.timeout
        for case_id, trials in self._trials_by_case(row.id).items():
            if self._cases[case_id].dates and not same_dates:
                continue
            user_provider = provider_of_user(self._cases[case_id], wanted.grading)
            if user_provider and snapshot.providers.get(user_provider) != self._providers[user_provider]:
                continue
            if has_other_timeout and any(_depends_on_timeout(trial, wanted.agent.timeout) for trial in trials):
                continue
            repeats = trials[: self._search.repeat]
            is_under_way = is_live and any(not Status(trial.status).finished for trial in repeats)
            is_up_to_date = (
                same_grading
                and trials[0].case_hash == self._hashes[case_id]
                and len(repeats) == self._search.repeat
                and (is_under_way or _are_graded(repeats))
            )
            if not is_up_to_date:
                repeats = [trial for trial in trials if _has_answer(trial)][: self._search.repeat]
            if repeats:
                answer = FirstAnswer(
                    origins=[_origin(row, trial) for trial in repeats],
                    sources=[TrialPlace(row.id, trial.position) for trial in repeats],
                    is_up_to_date=is_up_to_date,
                    is_under_way=is_under_way and is_up_to_date,
                )
                self._add(case_id, answer, row)

    def _has_changed_data(self, run_id: int, snapshot: Snapshot) -> bool:
        """Whether a file that the run's grading functions read is different now."""
        if not snapshot.grading.code:
            return False
        run = run_queries.get_run(self._transaction, run_id, 0)
        record = FullRun("", run, snapshot, result_queries.get_results(self._transaction, run_id, None))
        return changed_data(self._workspace, record) is not None

    def _add(self, case_id: str, answer: FirstAnswer, row: Row[Any]) -> None:
        first = self.found.by_case.get(case_id)
        if first is None:
            # A regrade counts only together with the run whose outputs it grades, which may have been hidden.
            if row.answers_of:
                return
        elif first.is_up_to_date:
            return
        elif row.answers_of:
            if answer.origins[0].run_id != first.origins[0].run_id or len(answer.origins) != len(first.origins):
                return
            answer.origins = first.origins
        elif answer.origins[0] != first.origins[0] and not (answer.is_up_to_date and _takes_cases_fairly(row)):
            return
        self.found.by_case[case_id] = answer
        self.found.code |= row.code

    def _trials_by_case(self, run_id: int) -> dict[str, list[Row[Any]]]:
        """Returns a run's trials by the id of the present case that asks the agent the same thing."""
        stored: defaultdict[str, list[Row[Any]]] = defaultdict(list)
        for trial in result_queries.trial_rows(self._transaction, run_id):
            stored[trial.case_id].append(trial)
        matched: dict[str, list[Row[Any]]] = {}
        unmatched: defaultdict[str, list[list[Row[Any]]]] = defaultdict(list)
        for case_id, trials in stored.items():
            case_hash = trials[0].case_hash
            if case_id in self._cases and (
                case_hash == self._hashes[case_id] or self._asks(case_hash) == question_of(self._cases[case_id])
            ):
                matched[case_id] = trials
            elif len(matched) < len(self._cases):
                unmatched[self._asks(case_hash)].append(trials)
        # A case's id changes when it is renamed, or when the ids are row numbers and a row is inserted above it.
        for case_id, case in self._cases.items() if unmatched else ():
            if case_id not in matched and (renamed := unmatched.get(question_of(case))):
                matched[case_id] = renamed.pop(0)
        return matched

    def _asks(self, case_hash: str) -> str:
        if case_hash not in self._questions:
            self._questions[case_hash] = question_of(result_queries.stored_case(self._transaction, case_hash))
        return self._questions[case_hash]


def _runs_of_agent(
    transaction: Transaction, workspace: Workspace, search: Search
) -> Iterator[tuple[Row[Any], Snapshot]]:
    """Yields the runs that this exact agent made on the same data, with today's code and today's providers."""
    wanted = search.snapshot
    providers = provider_hashes(workspace, wanted)
    is_same_agent: dict[str, bool] = {}
    for row in _runs_in_order(transaction, search):
        if is_same_agent.get(row.agent_hash) is False or row.imported_from or row.findings_from:
            continue
        # A run may have stopped because an override never reached the agent. Its answers are then another agent's.
        if row.overrides and row.status == RunStatus.INTERRUPTED:
            continue
        snapshot = run_queries.get_snapshot(transaction, row.id)
        is_same_agent[row.agent_hash] = _behaviour(snapshot.agent, search) == _behaviour(wanted.agent, search)
        if (
            is_same_agent[row.agent_hash]
            and snapshot.has_same_data_as(wanted)
            and snapshot.grading.user_model == wanted.grading.user_model
            # A run of 0.2.0 has no hashes, so it counts only if the agent names no model.
            and providers.items() <= snapshot.providers.items()
            and not changed_file(workspace.root, row.code)
        ):
            yield row, snapshot


def _runs_in_order(transaction: Transaction, search: Search) -> list[Row[Any]]:
    """Returns the runs that may hold first answers: the run that a chain of retries began with, then the oldest.

    A hidden run still counts within that chain, or else hiding a failed retry would give its cases another chance.
    """
    oldest_first = run_queries.run_rows(transaction, search.suite_agent, search.suite, hidden=True)[::-1]
    oldest_first = [*oldest_first, *search.unlisted]
    start_of_chain: dict[int | None, int] = {}
    for row in oldest_first:
        start_of_chain[row.id] = start_of_chain.get(row.retry_of or row.answers_of, row.id)
    start = start_of_chain.get(search.parent)
    agent = search.snapshot.agent

    def counts(row: Row[Any]) -> bool:
        if start_of_chain[row.id] == start:
            return True
        # Releases up to 0.2.0 stored no selection, and no fingerprints of an agent's programs and data files.
        may_have_changed = can_change_unseen(agent) or (row.selection is None and not agent.sees_only_its_input)
        return not (row.hidden or may_have_changed)

    return sorted(filter(counts, oldest_first), key=lambda row: row.id != start)


def _behaviour(agent: Agent, search: Search) -> Agent:
    """Returns the agent without the settings that do not make it another agent, so that two can be compared."""
    agent = replace(agent, prompt_file=None, message_file=None, examples_file=None)
    return replace(agent, description="", concurrency=None, timeout=0) if search.is_retry else agent


def _origin(row: Row[Any], trial: Row[Any]) -> TrialPlace:
    """Returns the trial in which the agent was called. For a regrade, only the run of that place is right."""
    if trial.reused_from is not None:
        return TrialPlace(trial.reused_from, trial.reused_position)
    return TrialPlace(row.answers_of or row.id, trial.position)


def _is_graded(trial: Row[Any]) -> bool:
    """Whether a trial says something about the agent. A provider's or a judge's error does not."""
    return trial.score is not None or trial.status == Status.UNGRADED


def _are_graded(repeats: Sequence[Row[Any]]) -> bool:
    return all(Status(trial.status).finished for trial in repeats) and any(map(_is_graded, repeats))


def _has_answer(trial: Row[Any]) -> bool:
    return _is_graded(trial) or (trial.status == Status.ERROR and trial.reason in _GRADING_ERRORS)


def _depends_on_timeout(trial: Row[Any], timeout: float) -> bool:
    return bool(trial.reason == Reason.TIMEOUT or (trial.seconds or 0) > timeout)


def _takes_cases_fairly(row: Row[Any]) -> bool:
    """Whether a run's cases were chosen without regard to how they went, so its trials can replace outdated ones."""
    return row.whole is not None or not (row.by_outcome or row.selection == Selection.PICKED)
