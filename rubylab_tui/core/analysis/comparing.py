"""Compares two runs case by case, and decides with a paired test whether the second is better or worse."""

import enum
from math import fsum

from rubylab_tui.core.analysis.paired import ALPHA, TOLERANCE, mean_interval, more_cases, paired_p
from rubylab_tui.core.analysis.verdicts.fitness import only_errors, skips_cases_on_purpose, why_picked, why_unfit
from rubylab_tui.core.analysis.verdicts.leads import (
    Scores,
    paired_differences,
    scores_of,
    why_lead_is_in_doubt,
    why_may_pass_fewer,
)
from rubylab_tui.core.analysis.verdicts.pairing import Example, Pairing
from rubylab_tui.core.domain.attempt import Fault
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun


class Judgement(enum.StrEnum):
    """How the second run of a comparison stands against the first."""

    BETTER = "better"
    WORSE = "worse"
    UNDECIDED = "undecided"


class Move(enum.StrEnum):
    """How a case changed. It is fixed, or has regressed, only if it passes more often or less often than before."""

    FIXED = "fixed"
    REGRESSED = "regressed"
    HIGHER = "scored higher"
    LOWER = "scored lower"


@immutable(kw_only=True)
class ChangedCase:
    """A case whose score changed, with a trial from each run that shows how."""

    case_id: str
    example: Example
    """Loads both trials. A large comparison keeps them in a temporary file."""
    before_score: float
    after_score: float
    move: Move

    @property
    def before(self) -> Result:
        return self.example()[0]

    @property
    def after(self) -> Result:
        return self.example()[1]

    @property
    def regressed(self) -> bool:
        """Whether the score fell, even if the status stayed the same."""
        return self.after_score < self.before_score


@immutable(kw_only=True)
class Comparison:
    """What changed between two runs, and whether that is more than chance.

    A case is paired if the runs share it and both have a score for it. The scores and the test cover only those cases.
    """

    pairing: Pairing
    old: Scores
    """The first run's scores on the shared cases."""
    new: Scores
    paired: int
    """The number of paired cases."""
    regressed: list[ChangedCase]
    fixed: list[ChangedCase]
    unscored: list[str]
    """The ids of the shared cases that are not paired."""
    before_score: float | None
    after_score: float | None
    interval: tuple[float, float] | None
    """The 95% interval of the change in the score."""
    p_value: float | None
    more_cases: int | None
    """For an undecided comparison, about how many more cases would be needed to decide it."""
    verdict: Judgement
    withheld: str | None
    """Why there is no verdict, or None if the test decided."""

    @property
    def before(self) -> FullRun:
        return self.pairing.before

    @property
    def after(self) -> FullRun:
        return self.pairing.after

    @property
    def graded_differently(self) -> bool:
        return self.pairing.grading_changed

    @property
    def environments_differ(self) -> bool:
        return not self.before.snapshot.has_same_data_as(self.after.snapshot)

    @property
    def shifts_differ(self) -> bool:
        """Whether the runs had the same environment, with its dates shifted by different amounts."""
        first, second = self.before.run.environment, self.after.run.environment
        if first is None or second is None or self.environments_differ:
            return False
        return first.shift.seconds != second.shift.seconds


def compare_runs(pairing: Pairing) -> Comparison:
    """Applies the sign-flip test to the differences in the scores of the shared cases."""
    old = scores_of(pairing.before.name, pairing.old, pairing.old_misses)
    new = scores_of(pairing.after.name, pairing.new, pairing.new_misses)
    paired = [case_id for case_id in new.means if case_id in old.means]
    changed = [_changed_case(case_id, pairing, old, new) for case_id in paired if case_id in pairing.examples]
    differences = paired_differences(new.means, old.means)

    def mean(scores: Scores) -> float | None:
        total = fsum(scores.means[case_id] for case_id in paired)
        return total / len(differences) if differences else None

    p_value = paired_p(differences)
    verdict = Judgement.UNDECIDED
    withheld = why_not_comparable(pairing, len(differences))
    if not withheld and p_value < ALPHA:
        if fsum(differences) > 0:
            withheld = _why_not_better(pairing, old, new, len(differences))
            verdict = Judgement.UNDECIDED if withheld else Judgement.BETTER
        else:
            withheld = why_lead_is_in_doubt(old, new) or why_may_pass_fewer(old, new)
            verdict = Judgement.UNDECIDED if withheld else Judgement.WORSE
    return Comparison(
        pairing=pairing,
        old=old,
        new=new,
        paired=len(differences),
        regressed=[case for case in changed if case.regressed],
        fixed=[case for case in changed if not case.regressed],
        unscored=[case_id for case_id in pairing.old if case_id not in old.means or case_id not in new.means],
        before_score=mean(old),
        after_score=mean(new),
        interval=None if withheld else mean_interval(differences),
        p_value=None if withheld else p_value,
        more_cases=more_cases(differences) if not withheld and verdict is Judgement.UNDECIDED else None,
        verdict=verdict,
        withheld=withheld,
    )


def why_not_comparable(pairing: Pairing, paired: int) -> str | None:
    """Returns why the two runs cannot be tested against each other at all, or None if they can."""
    reasons = reasons_not_comparable(pairing, paired)
    return ". Also, ".join(reasons) or None


def reasons_not_comparable(pairing: Pairing, paired: int) -> list[str]:
    """Returns every reason why two runs cannot be tested against each other, so that all can be dealt with at once."""
    before, after = pairing.before, pairing.after
    unfit = [record for record in (before, after) if why_unfit(record.run, record.name)]
    reasons = [why_unfit(record.run, record.name) or "" for record in unfit]
    if not unfit and only_errors([before.run, after.run]):
        reasons.append("every trial of both runs ended in an error")
    for record in unfit:
        # The advice below covers the older run.
        if record.run.totals.faults.get(Fault.JUDGE) and not (pairing.not_regraded and record is pairing.older):
            reasons.append(f"the judge has to be asked again for {record.name}. {_how_to_regrade(record)}")
    if pairing.not_regraded:
        older = pairing.older
        fix = _how_to_regrade(older)
        if pairing.needs_commands:
            fix += ". If a command or its hidden files changed, run the suite again instead"
        reasons.append(
            f"the suite has changed since {older.name}, and grading it again needs a judge or your own code. {fix}"
        )
    if not (reasons or paired):
        reasons.append("the runs have no scored case in common")
    return list(dict.fromkeys(reasons))


def _how_to_regrade(record: FullRun) -> str:
    if record.name != f"run {record.run.id}":
        return "Run `rubylab regrade` where that run is stored, and export the result"
    return f"Run `rubylab regrade {record.run.id}`, and use that run in its place"


def _why_not_better(pairing: Pairing, old: Scores, new: Scores, paired: int) -> str | None:
    before, after = pairing.before, pairing.after
    unshared = new.cases - old.cases
    same_cases = not unshared and not pairing.unmatched
    for record in (after, before):
        if picked := why_picked(record.run, record.name, same_cases=same_cases):
            return picked
    # Deleting the cases that passed leaves the failures, just as picking them does.
    if len(pairing.unmatched) > paired and not skips_cases_on_purpose(after.run):
        return f"most cases of {before.name} have been removed or edited since"
    if skips_cases_on_purpose(before.run):
        unshared = set()
    return why_lead_is_in_doubt(new, old) or why_may_pass_fewer(new, old, unshared)


def _changed_case(case_id: str, pairing: Pairing, old: Scores, new: Scores) -> ChangedCase:
    before_score, after_score = old.means[case_id], new.means[case_id]
    gained_passes = new.passes[case_id] - old.passes[case_id]
    if abs(gained_passes) > TOLERANCE:
        move = Move.FIXED if gained_passes > 0 else Move.REGRESSED
    else:
        move = Move.HIGHER if after_score > before_score else Move.LOWER
    return ChangedCase(
        case_id=case_id,
        example=pairing.examples[case_id],
        before_score=before_score,
        after_score=after_score,
        move=move,
    )
