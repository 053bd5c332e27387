"""Decides whether a gate has enough of the suite to go by, and whether a run reaches its pass rate."""

from rubylab_tui.core.analysis.comparing import Comparison, why_not_comparable
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.analysis.verdicts.fitness import MAX_UNSCORED_SHARE, skips_cases_on_purpose, why_no_standard
from rubylab_tui.core.analysis.verdicts.pairing import answered_alike, has_outside_marks
from rubylab_tui.core.domain.gates import Gate
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import Run, Selection


def why_missed(run: Run, name: str, gate: Gate) -> list[str]:
    """Returns the reasons why a run misses its gate, leaving the baseline aside."""
    totals = run.totals
    if unfit := why_no_standard(run, name):
        return [unfit]
    reasons = []
    if gate.min_pass_rate is not None and (totals.pass_rate or 0) < gate.min_pass_rate:
        required = f"{gate.min_pass_rate * 100:g}%"
        reasons.append(f"{totals.passed} of {totals.graded} passed in {name}, which is below {required}")
    # With a baseline, what counts is whether the suite checks less than it did. See `why_baseline_is_not_covered`.
    has_few_graded = totals.ungraded > totals.graded and run.options.selection is not Selection.PICKED
    if gate.min_pass_rate is not None and has_few_graded:
        reasons.append(f"{totals.ungraded:,} of {totals.total:,} trials of {name} have nothing to check")
    cases = totals.total // run.options.repeat + gate.left_out
    if gate.left_out > MAX_UNSCORED_SHARE * cases:
        reasons.append(f"{gate.left_out:,} of {cases:,} cases have no stored output to grade")
    return reasons


def why_baseline_is_not_covered(comparison: Comparison) -> str | None:
    """Returns why the paired cases are too few to stand for the baseline, or None if they are enough."""
    pairing = comparison.pairing
    if problem := why_not_comparable(pairing, comparison.paired):
        return problem
    name = pairing.after.name
    if len(pairing.added) + len(pairing.edited) > comparison.paired:
        return f"most cases of {name} are new or edited since the baseline, so it needs a newer one"
    checked, lost, could_hide = _lost_cases(comparison)
    # One case may always go, so that a small suite can be edited too.
    if lost > comparison.paired or could_hide > max(1, MAX_UNSCORED_SHARE * checked):
        return (
            f"{lost:,} of the baseline's {checked:,} cases were removed, were given another input or now have nothing"
            " to check, which could hide a drop. If that was meant, make a newer baseline"
        )
    return None


def _lost_cases(comparison: Comparison) -> tuple[int, int, int]:
    """Counts the baseline's graded cases, those that can no longer be paired, and those that could hide a drop.

    A lost case could hide a drop if the baseline passed it, unless it was edited and still passes.
    """
    pairing = comparison.pairing
    stored = by_case(pairing.stored)
    current_ids = {case_id: case_id for case_id in pairing.edited}
    if not skips_cases_on_purpose(pairing.after.run):
        current_ids |= dict.fromkeys(pairing.removed, "")
    for case_id in comparison.unscored:
        # A provider's error in the new run is not an edit. Such errors have their own limit.
        if case_id not in comparison.new.unknown:
            # A shared case may have had another id in the baseline.
            current_ids[pairing.old[case_id][0].case_id] = case_id
    lost = could_hide = 0
    for stored_id, current_id in current_ids.items():
        trials = stored[stored_id]
        if any(trial.score is not None for trial in trials):
            lost += 1
            passed_before = any(trial.status is Status.PASSED for trial in trials)
            could_hide += passed_before and comparison.new.passes.get(current_id) != 1
    return comparison.paired + lost, lost, could_hide


def unchecked_failures(comparison: Comparison) -> list[str]:
    """Returns the cases that do not pass now and might have passed before, but that lack a score in one of the runs."""
    old, new = comparison.old, comparison.new
    failing = [case_id for case_id, passes in new.passes.items() if passes < 1 and case_id not in old.passes]
    return failing + [case_id for case_id in new.unknown if case_id not in new.passes and old.passes.get(case_id) != 0]


def has_fractional_changes(comparison: Comparison) -> bool:
    """Returns whether a judge or a plugin gave part marks to a case that moved.

    Such scores differ a little on every try, so running the case again cannot show whether a change repeats.
    """
    trials = (trial for case in (*comparison.regressed, *comparison.fixed) for trial in case.example())
    return any(trial.score not in (0, 1) and has_outside_marks(trial) for trial in trials)


def cases_with_same_output(comparison: Comparison) -> set[str]:
    """Returns the ids of the cases whose score moved although the agent's work did not."""
    moved = (*comparison.regressed, *comparison.fixed)
    return {case.case_id for case in moved if answered_alike(*case.example())}
