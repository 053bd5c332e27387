"""Checks the trials of one run of a pack, and encodes them for the store."""

from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer, Event
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.input_summary import input_summary
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.unpacked import ELSEWHERE
from rubylab_tui.core.domain.values import Json, encodable, preview
from rubylab_tui.core.lab.packs.case_files import IncomingFiles
from rubylab_tui.core.lab.packs.records import OutcomeRecord, RunRecord, TrialRecord
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.incoming_runs import TrialRow
from rubylab_tui.core.store.result_columns import result_columns
from rubylab_tui.core.workspace.case_lines import check_case

# A suite's file has neither of the first two. A canary may have become too short when a secret was hidden in it.
_CHECKED_APART = ("tree", "attached", "canary")
_MAX_SECONDS = 1e11


class TrialChecker:
    """Takes a run's trials in order. Each is decoded as a screen would decode it, and then encoded again."""

    def __init__(self, run: RunRecord, environment: FrozenEnvironment | None, files: IncomingFiles) -> None:
        self.finished = 0
        self._run = run
        self._environment = environment
        self._files = files
        self._count = 0
        self._case_id = ""
        self._case_ids: set[int] = set()

    def row(self, line: Json) -> TrialRow:
        """Returns the next trial as the store keeps it. Raises an error for any wrong value."""
        trial = TrialRecord.model_validate(line)
        position = self._count
        self._count += 1
        if position == self._run.trials:
            raise ValueError("the run has more trials than it says")
        case = self._case(trial.case, position)
        row = TrialRow(
            position=position,
            case_id=encodable(case.id),
            case=codecs.encode_case(case),
            preview=preview(input_summary(case)),
            attempt=trial.attempt,
            reused_from=trial.reused_from,
            reused_position=trial.reused_position,
            result=None,
            outcome="",
            trace="",
        )
        status = Status(trial.status)
        if not status.finished:
            return row
        if status in (Status.PASSED, Status.FAILED) and trial.score is None:
            raise ValueError(f"a trial that {status} has no score")
        self.finished += 1
        OutcomeRecord.model_validate(trial.outcome)
        answer = _without_run_numbers(codecs.decode_answer(trial.outcome, trial.seconds))
        verdict = codecs.decode_verdict(trial.outcome, status, trial.reason, trial.score)
        events = codecs.decode_trace(trial.trace)
        if not all(map(_is_valid, events)):
            raise ValueError("a step of its trace has a wrong time or title")
        return row._replace(
            result=result_columns(answer, verdict) | {"status": status.value},
            outcome=codecs.encode_outcome(answer, verdict),
            trace=codecs.encode_trace(events),
        )

    def check_complete(self) -> None:
        run = self._run
        if self._count != run.trials or run.trials % run.repeat:
            raise ValueError(f"it should have {run.trials:,} trials in groups of {run.repeat}, and has {self._count:,}")
        if RunStatus(run.status) is RunStatus.COMPLETED and self.finished < run.trials:
            raise ValueError("it is completed, and has a trial without a result")

    def _case(self, body: dict[str, Json], position: int) -> Case:
        check_case({key: value for key, value in body.items() if key not in _CHECKED_APART}, "")
        case = Case.from_json(body)
        if not isinstance(case.canary, str | None):
            raise TypeError("canary")
        case.with_shifted_dates(self._environment)
        self._files.check_attachments(case.attached)
        if case.tree is not None:
            self._files.check_tree(case.tree)
        if position % self._run.repeat:
            if case.id != self._case_id:
                raise ValueError("the repeats of a case are not next to each other")
        # A recheck may run one case several times.
        elif hash(case.id) in self._case_ids and not self._run.recheck_of:
            raise ValueError(f"the run has the case '{case.id}' twice")
        self._case_id = case.id
        self._case_ids.add(hash(case.id))
        return case


def _without_run_numbers(answer: Answer) -> Answer:
    """Makes sure that no stage names a run by a number, which would be that of an unrelated run here."""
    if not any(stage.from_run for stage in answer.stages):
        return answer
    stages = tuple(replace(stage, from_run=ELSEWHERE) if stage.from_run else stage for stage in answer.stages)
    return replace(answer, stages=stages)


def _is_valid(event: Event) -> bool:
    has_times = abs(event.at) < _MAX_SECONDS and (event.seconds is None or abs(event.seconds) < _MAX_SECONDS)
    return has_times and isinstance(event.title, str) and isinstance(event.stage, str)
