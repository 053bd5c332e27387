"""Decides whether a score has dropped from its baseline by more than noise explains.

A paired test alone needs six regressed cases, so it lets most real drops through. This rule also runs the cases that
moved again. A change that repeats is real, and the cases that do not repeat show how much noise there is.
"""

import enum
import math
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from statistics import fmean

from rubylab_tui.core.analysis.paired import TOLERANCE, Z_FOR_POWER, Z_FOR_SIGNIFICANCE
from rubylab_tui.core.analysis.verdicts.leads import Scores, is_ahead, paired_differences
from rubylab_tui.core.domain.immutable import immutable

RECHECKS = 3
"""How many more times a case that moved is run, at most."""
LUCK_TRIALS = 60
"""How many trials look for lucky passes on a hard suite, at most."""
# Those trials are run in batches, because one pass is enough to decide.
_LUCK_BATCHES = 3

RunAgain = Callable[[Sequence[str]], Awaitable[Sequence[bool]]]
"""Runs one more trial for each case id, and returns whether each passed."""


class DropFinding(enum.Enum):
    """The step of the rule that decided."""

    ALLOWED = enum.auto()
    """There is no drop, or it is no more than is allowed."""
    SIGNIFICANT = enum.auto()
    """The paired test found the drop."""
    NOT_RECHECKED = enum.auto()
    """The paired test did not find the drop, and the cases could not be run again."""
    NOISE = enum.auto()
    """Too few of the regressions repeated."""
    LUCKY_BASELINE = enum.auto()
    """The regressions repeated, but the suite is hard and failing cases pass now and then."""
    REPEATED = enum.auto()


@immutable(kw_only=True)
class Drop:
    """What the rule found."""

    finding: DropFinding
    size: float
    """The drop as a share of the paired cases. It is negative for a rise."""
    repeated_regressions: Sequence[str] = ()
    repeated_fixes: int = 0
    unsteady: int = 0
    """The number of cases that moved and are not known to have repeated."""
    could_miss: float
    """About the smallest drop that the paired test alone finds four times in five."""
    could_miss_repeating: float | None
    """The largest drop that the rule lets through in cases that fail every time, or None if it cannot tell."""

    @property
    def is_real(self) -> bool:
        return self.finding in (DropFinding.SIGNIFICANT, DropFinding.REPEATED)

    def widened(self, share: float) -> "Drop":
        """Returns the drop with this share of cases, which the rule could not look at, added to what it could miss."""
        repeating = self.could_miss_repeating
        return replace(
            self,
            could_miss=min(1.0, self.could_miss + share),
            could_miss_repeating=None if repeating is None else min(1.0, repeating + share),
        )


async def find_drop(
    old: Scores, new: Scores, allow_drop: float, run_again: RunAgain | None, same_output: Collection[str] = ()
) -> Drop:
    """Applies the rule to the cases that both runs have a score for. There must be at least one.

    `run_again` is None if the cases cannot be run again. `same_output` are the cases whose output did not change.
    """
    # A score gives credit for part of an answer, so it can hold steady while cases stop passing. Both are checked.
    losses = paired_differences(old.means, new.means), paired_differences(old.passes, new.passes)
    cases = len(losses[0])
    allowed = allow_drop * cases + TOLERANCE
    too_large = [each for each in losses if math.fsum(each) > allowed]
    moved = {
        case_id: passes
        for case_id, passes in new.passes.items()
        if abs(passes - old.passes.get(case_id, passes)) > TOLERANCE
    }

    def drop(finding: DropFinding, repeated: Sequence[str] = ()) -> Drop:
        regressions = [case_id for case_id in repeated if not moved[case_id]]
        unsteady = len(moved) - len(repeated)
        size = max(map(math.fsum, losses)) / cases
        let_through = math.floor(_noise_margin(unsteady) + allowed) / cases
        # On a hard suite, one lucky pass excuses any number of regressions that the paired test does not find.
        can_tell = run_again is not None and not _is_hard(old, new)
        return Drop(
            finding=finding,
            size=size,
            repeated_regressions=regressions,
            repeated_fixes=len(repeated) - len(regressions),
            unsteady=unsteady,
            could_miss=max(size, _detectable_drop(losses[0], allow_drop)),
            could_miss_repeating=let_through if can_tell else None,
        )

    if not too_large:
        return drop(DropFinding.ALLOWED)
    if any(map(is_ahead, too_large)):
        return drop(DropFinding.SIGNIFICANT)
    if run_again is None:
        return drop(DropFinding.NOT_RECHECKED)

    # With repeats, a case whose own trials disagree has already shown that it is unsteady.
    flipped = {case_id: passes == 1 for case_id, passes in moved.items() if {passes, old.passes[case_id]} == {0, 1}}
    repeated = await _cases_that_repeat(flipped, same_output, run_again)
    fixes = sum(flipped[case_id] for case_id in repeated)
    regressions = len(repeated) - fixes
    if regressions - fixes <= _noise_margin(len(moved) - len(repeated)) + allowed:
        return drop(DropFinding.NOISE, repeated)
    if await _baseline_was_lucky(old, new, run_again):
        return drop(DropFinding.LUCKY_BASELINE, repeated)
    return drop(DropFinding.REPEATED, repeated)


def _noise_margin(unsteady: int) -> float:
    """Returns by how many the repeated regressions must outnumber the repeated fixes."""
    return max(math.sqrt(unsteady), unsteady / 2)


async def _cases_that_repeat(passed: dict[str, bool], same_output: Collection[str], run_again: RunAgain) -> list[str]:
    """Runs each case again until it disagrees with its new result, and returns those that never did."""
    agreeing = [case_id for case_id in passed if case_id not in same_output]
    for _ in range(RECHECKS):
        if not agreeing:
            break
        outcomes = zip(agreeing, await run_again(agreeing), strict=True)
        agreeing = [case_id for case_id, outcome in outcomes if outcome == passed[case_id]]
    repeated = {*agreeing, *same_output}
    return [case_id for case_id in passed if case_id in repeated]


async def _baseline_was_lucky(old: Scores, new: Scores, run_again: RunAgain) -> bool:
    """Looks for lucky passes among the cases that failed in both runs, if the baseline passed fewer than half.

    On a hard suite, a case that the baseline passed by luck fails every time afterwards, just as a regression does.
    """
    failing = [case_id for case_id, passes in old.passes.items() if not passes and new.passes.get(case_id) == 0]
    if not (failing and _is_hard(old, new)):
        return False
    spread_evenly = [failing[number * len(failing) // LUCK_TRIALS] for number in range(LUCK_TRIALS)]
    for batch in range(_LUCK_BATCHES):
        if any(await run_again(spread_evenly[batch::_LUCK_BATCHES])):
            return True
    return False


def _is_hard(old: Scores, new: Scores) -> bool:
    """Returns whether the baseline passed fewer than half of the paired cases."""
    return fmean(passes for case_id, passes in old.passes.items() if case_id in new.passes) < 0.5


def _detectable_drop(differences: Sequence[float], allow_drop: float) -> float:
    """Returns the drop that the paired test finds with 80% power, given the noise in these differences."""
    cases = len(differences)
    noise = math.fsum(difference**2 for difference in differences) / cases
    # A drop of d adds d to the mean square of the differences. So d solves d = z * sqrt((noise + d) / cases).
    step = (Z_FOR_SIGNIFICANCE + Z_FOR_POWER) ** 2 / cases
    by_the_test = (step + math.sqrt(step**2 + 4 * step * noise)) / 2
    # The drop that is seen must also exceed the one that is allowed.
    past_the_allowance = allow_drop + Z_FOR_POWER * math.sqrt((noise + allow_drop) / cases)
    return min(1.0, max(by_the_test, past_the_allowance))
