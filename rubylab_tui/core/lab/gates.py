"""Decides whether a run is good enough for a script or a CI job to go on.

A gate is stored with its run. It is decided once, after the run's last trial, and the result is stored too.
"""

import asyncio
import contextlib
import enum
import functools
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.analysis import gates as rules
from rubylab_tui.core.analysis.comparing import Comparison, reasons_not_comparable
from rubylab_tui.core.analysis.drops import find_drop
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Gate, GateResult
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus
from rubylab_tui.core.domain.stored_results import results_with
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.baselines import Baselines
from rubylab_tui.core.lab.comparing import Comparing
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History, RunName
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.rechecks import OnRecheck, Rechecker, RecheckStoppedError
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.text.gates import drop_notes, drop_reason
from rubylab_tui.core.reports.text.repeating import shift_note
from rubylab_tui.core.validation.schema_check import SchemaCheck


def check_share(option: str, share: float | None) -> None:
    if share is not None and not 0 <= share <= 1:
        raise RubyLabError(
            f"{option} is a fraction from 0 to 1, not {share:g}", fix="For 90% write 0.9, and for 2% 0.02."
        )


def reuse_with_a_gate() -> RubyLabError:
    return RubyLabError(
        "a gate needs new answers, and --reuse takes stored ones, which cannot show that a model has changed",
        fix="Run the suite without --reuse.",
    )


@immutable(kw_only=True)
class GateRequest:
    """The conditions of a gate as the user gave them. With none of them, the run has no gate."""

    min_pass_rate: float | None = None
    baseline: RunName | None = None
    allow_drop: float | None = None

    def __post_init__(self) -> None:
        check_share("--min-pass-rate", self.min_pass_rate)
        check_share("--allow-drop", self.allow_drop)

    @property
    def is_empty(self) -> bool:
        return self == GateRequest()


class GateOutcome(enum.StrEnum):
    """How a check of a gate came out."""

    PASSED = "passed"
    FAILED = "failed"
    STOPPED = "stopped"
    """A run, or the extra trials of its gate, stopped early and can be resumed."""
    RUNNING = "running"
    """A run has not finished, so the gate was not applied."""


@immutable(kw_only=True)
class GateCheck:
    """The outcome for a run or for a whole experiment. Each run's `gate_result` has the details."""

    outcome: GateOutcome
    runs: Sequence[Run]
    comparisons: Sequence[Comparison] = ()
    """Each run against its baseline. It is empty if there is no baseline."""
    stopped: Run | None = None
    """The first run that stopped early, or whose extra trials did."""
    why_undecided: str | None = None
    """Why the extra trials stopped."""

    @property
    def passed(self) -> bool:
        return self.outcome is GateOutcome.PASSED

    def baselines_json(self, *, as_experiment: bool) -> dict[str, Json]:
        """Returns the field that the comparisons add to the JSON of the run or the experiment, if there are any."""
        comparisons = [comparison_json(comparison) for comparison in self.comparisons]
        if not comparisons:
            return {}
        return {"baselines": comparisons} if as_experiment else {"baseline": comparisons[0]}


class Gates:
    """Gives runs their gates, and decides them."""

    def __init__(self, history: History, control: Control, comparing: Comparing, baselines: Baselines) -> None:
        self.problems: dict[int, str] = {}
        """Why a gate that was to be decided in the background is not, by run number."""
        self._history = history
        self._control = control
        self._comparing = comparing
        self._baselines = baselines
        self._deciding: set[asyncio.Task[None]] = set()

    async def make(
        self, request: GateRequest, suite_agent: str, suite: str, overrides: dict[str, Json], stored: Gate | None = None
    ) -> Gate | None:
        """Makes the gate for a run of this suite. The conditions in `request` replace those of a `stored` gate.

        Call this before starting the run, so that an invalid baseline is found before anything is spent.
        """
        if request.is_empty:
            return stored
        gate = stored or Gate()
        if request.min_pass_rate is not None:
            gate = replace(gate, min_pass_rate=request.min_pass_rate)
        if request.baseline is not None:
            gate = replace(gate, baseline=await self._baselines.find(request.baseline, suite_agent, suite, overrides))
        if request.allow_drop is not None:
            if gate.baseline is None:
                raise RubyLabError("--allow-drop needs a baseline to drop from", fix="Give --baseline too.")
            gate = replace(gate, allow_drop=request.allow_drop)
        return gate

    async def add_to(self, plans: Sequence[Plan], request: GateRequest) -> tuple[Plan, ...]:
        """Returns the plans of a run or an experiment, each with the gate."""
        first = plans[0]
        overrides = first.options.overrides if len(plans) == 1 else {}
        gate = await self.make(request, first.suite_agent, first.suite, overrides)
        if gate and first.options.findings_from:
            problem = "a gate is about the whole pipeline, and an experiment on stored findings runs only a part of it"
            raise RubyLabError(problem, fix="Leave out the gate, or run the whole pipeline.")
        if gate and first.options.reuse:
            raise reuse_with_a_gate()
        return tuple(replace(plan, options=replace(plan.options, gate=gate)) for plan in plans)

    async def check(self, runs: Sequence[Run], on_recheck: OnRecheck | None = None) -> GateCheck:
        """Decides the gate of a run, or of each run of an experiment. This may run extra trials.

        A run without a gate passes if no case failed or ended in an error. An experiment's gate does not apply to the
        variants that it dropped, nor to a hidden one that never finished.
        """
        if any(run.status is RunStatus.RUNNING for run in runs):
            return GateCheck(outcome=GateOutcome.RUNNING, runs=runs)
        # A resume leaves out a hidden variant, so waiting for one would keep the experiment stopped for good.
        wanted = [run for run in runs if not (run.hidden and run.can_resume)]
        if all(run.dropped or run.hidden for run in wanted):
            wanted = list(runs)
        gated = [run for run in wanted if len(runs) == 1 or not (run.dropped and run.options.gate)]
        if stopped := next((run for run in wanted if run.can_resume), None):
            return GateCheck(outcome=GateOutcome.STOPPED, runs=runs, stopped=stopped)
        if len(runs) == 1 and (stopped := runs[0]).status is RunStatus.DROPPED:
            return GateCheck(outcome=GateOutcome.STOPPED, runs=runs, stopped=stopped)
        comparisons = []
        for run in gated:
            try:
                comparison = await self._decide(run, on_recheck)
            except RecheckStoppedError as error:
                return GateCheck(outcome=GateOutcome.STOPPED, runs=runs, stopped=run, why_undecided=str(error))
            if comparison:
                comparisons.append(comparison)
        runs = [await self._history.run(run.id) for run in runs]
        gated_ids = {run.id for run in gated}
        outcome = (
            GateOutcome.PASSED if all(has_passed(run) for run in runs if run.id in gated_ids) else GateOutcome.FAILED
        )
        return GateCheck(outcome=outcome, runs=runs, comparisons=comparisons)

    def check_when_finished(self, run_id: int) -> None:
        """Decides the gates of a live run's experiment in the background, for a caller that does not wait for it."""
        task = asyncio.create_task(self._check_when_finished(run_id))
        self._deciding.add(task)
        task.add_done_callback(self._deciding.discard)

    @property
    def is_deciding(self) -> bool:
        return bool(self._deciding)

    async def wait_for_all(self) -> None:
        await asyncio.gather(*self._deciding)

    async def close(self) -> None:
        """Stops deciding in the background. A gate that is left undecided can be resumed."""
        for task in self._deciding:
            task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.wait_for_all()

    async def _check_when_finished(self, run_id: int) -> None:
        try:
            gated = [run.id for run in await self._history.experiment_runs(run_id) if run.options.gate]
            for each in gated:
                self.problems.pop(each, None)
                await self._control.wait(each)
            check = await self.check([await self._history.run(each) for each in gated])
            if check.stopped and check.why_undecided:
                self.problems[check.stopped.id] = check.why_undecided
        except RubyLabError as error:
            self.problems[run_id] = str(error)

    async def _decide(self, run: Run, on_recheck: OnRecheck | None) -> Comparison | None:
        """Decides and stores a finished run's gate, unless that is done. Returns the comparison with the baseline."""
        gate = run.options.gate
        # An unpacked run's gate was for its own workspace to decide.
        if gate is None or run.is_unpacked:
            return None
        record = await self._results_to_gate(run, gate)
        comparison = None
        if record and gate.baseline:
            comparison = await self._comparing.compare_with_baseline(await self._baselines.load(gate.baseline), record)
        if run.gate_result is None:
            if record is None:
                reason = f"run {run.id} has only some cases, and the agent as it is now has no result for some others"
                result = GateResult(passed=False, reasons=(reason,))
            else:
                result = await self._result(record, gate, comparison, on_recheck)
            if comparison and comparison.shifts_differ:
                result = replace(result, notes=(*result.notes, shift_note(comparison.before, comparison.after)))
            await self._history.set_gate_result(run.id, result)
        return comparison

    async def _results_to_gate(self, run: Run, gate: Gate) -> FullRun | None:
        if run.options.by_outcome:
            return replace(await self._history.open_run(run, whole=True), name="the whole suite") if run.whole else None
        if gate.baseline:
            return await self._history.open_run(run)
        # A pass rate needs only the totals, and the results that may lack a required field.
        results = await self._history.results(run.id, await self._history.breaking_the_schema(run.id))
        return FullRun(f"run {run.id}", run, await self._history.snapshot(run.id), results)

    async def _result(
        self, record: FullRun, gate: Gate, comparison: Comparison | None, on_recheck: OnRecheck | None
    ) -> GateResult:
        reasons = rules.why_missed(record.run, record.name, gate)
        if lacking := await off_loop(_why_fields_are_lacking, record.results, record.snapshot.agent.schema):
            reasons.append(lacking)
        if comparison and (uncovered := rules.why_baseline_is_not_covered(comparison)):
            # An unfit run gives the same reason twice.
            reasons += reasons_not_comparable(comparison.pairing, comparison.paired) or [uncovered]
            return GateResult(passed=False, reasons=tuple(dict.fromkeys(reasons)))
        if comparison is None:
            return GateResult(passed=not reasons, reasons=tuple(reasons))

        # Extra trials cannot save a gate that is already missed, so none are paid for.
        why_not_again = "the gate is missed anyway" if reasons else await self._why_not_run_again(record, comparison)
        rechecker = Rechecker(record, comparison.pairing.new, self._control, self._history, on_recheck)
        run_again = None if why_not_again else rechecker.run_again
        # A regrade has the outputs of its first run, so it is held to what that run's extra trials showed.
        if record.run.answers_of and await rechecker.has_stored([case.case_id for case in comparison.regressed]):
            run_again = rechecker.replay
        same_output = await off_loop(rules.cases_with_same_output, comparison)
        drop = await find_drop(comparison.old, comparison.new, gate.allow_drop, run_again, same_output)
        unchecked = rules.unchecked_failures(comparison)
        drop = drop.widened(len(unchecked) / (comparison.paired + len(unchecked)))
        if drop.is_real:
            reasons.append(drop_reason(drop, record.name))
        rechecks = await self._history.rechecks(record.run.id)
        return GateResult(
            passed=not reasons,
            reasons=tuple(reasons),
            notes=() if reasons else tuple(drop_notes(drop, why_not_again, unchecked)),
            extra_trials=sum(recheck.totals.finished for recheck in rechecks),
            extra_cost_usd=sum((recheck.total_spend for recheck in rechecks), Spend()).cost_usd,
            could_miss=None if reasons else drop.could_miss,
            could_miss_repeating=None if reasons else drop.could_miss_repeating,
        )

    async def _why_not_run_again(self, record: FullRun, comparison: Comparison) -> str | None:
        if record.run.answers_of:
            return "a regrade never calls the agent"
        if await off_loop(rules.has_fractional_changes, comparison):
            return "their scores are fractional"
        if file := self._control.changed_code(record.snapshot):
            return f"{file} has changed since the run"
        return None


def has_passed(run: Run) -> bool:
    """Says whether a finished run held its gate or, if it has none, had no failure and no error."""
    return run.gate_result.passed if run.gate_result else not (run.totals.failed or run.totals.errors)


def _why_fields_are_lacking(results: Sequence[Result], schema: Json) -> str | None:
    """Looks for outputs that lack a required field and did not fail. The pass rate already counts those that did."""
    check = functools.cache(lambda: SchemaCheck(schema))
    lacking = [
        (result.case_id, field)
        for result in results_with(results, "schema_problem")
        if result.verdict.schema_problem and not result.status.is_failure
        if (field := check().missing_field(result.answer.output))
    ]
    if not lacking:
        return None
    case_id, field = lacking[0]
    example = f"such as '{field}' in case {case_id}"
    return f"a field that the schema requires is missing from {count(len(lacking), 'output')}, {example}"
