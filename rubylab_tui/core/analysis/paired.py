"""Statistics of differences between two runs on the same cases. The case is the unit: repeats are averaged first."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from statistics import NormalDist, fmean

ALPHA = 0.05
_POWER = 0.8
_EXACT_STEPS = 3_000_000


def paired_p(differences: Sequence[float]) -> float:
    """The two-sided sign-flip test. Where every case that differs does so by the same amount, it is exact McNemar.

    With differences of several sizes it is exact until that would take seconds; by then they are many, and the normal
    approximation is used.
    """
    differences = list(filter(None, differences))
    counted = Counter(differences)
    fractions = {value: Fraction(value).limit_denominator(10_000) for value in counted}
    scale = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    steps = list(
        chain.from_iterable([int(fractions[value] * scale)] * n for value, n in counted.items() if fractions[value])
    )
    sizes, observed = [abs(step) for step in steps], abs(sum(steps))
    if not observed:
        return 1.0
    if len(set(sizes)) == 1:
        return _binomial_p(min(sum(step > 0 for step in steps), sum(step < 0 for step in steps)), len(steps))
    # The sum is at least `observed` exactly when the flipped sizes come to no more than this.
    most = (sum(sizes) - observed) // 2
    if len(sizes) * min(most + 1, 2 ** min(len(sizes), 40)) > _EXACT_STEPS:
        z = (observed - math.gcd(*sizes)) / math.sqrt(sum(size * size for size in sizes))
        return min(1.0, math.erfc(z / math.sqrt(2)))
    chances = {0: 1.0}
    for size in sizes:
        halved = {total: chance / 2 for total, chance in chances.items()}
        chances = dict(halved)
        for total, chance in halved.items():
            if total + size <= most:
                chances[total + size] = chances.get(total + size, 0.0) + chance
    return min(1.0, 2 * sum(chances.values()))


def _binomial_p(fewer: int, count: int) -> float:
    ways = total = 1
    for taken in range(fewer):
        ways = ways * (count - taken) // (taken + 1)
        total += ways
    return min(1.0, total / (1 << (count - 1)))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
        adjusted[index] = highest
    return adjusted


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% t interval of the mean. It is only approximate for a few cases, so no verdict rests on it."""
    if len(values) < 2:
        return None
    margin = _t_quantile(len(values) - 1) * math.sqrt(_variance(values) / len(values))
    return fmean(values) - margin, fmean(values) + margin


def _variance(values: Sequence[float]) -> float:
    """That of the statistics module works in fractions, which takes a tenth of a second for a large run."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 * times for value, times in Counter(values).items()) / (len(values) - 1)


def _t_quantile(freedom: int) -> float:
    """Student's two-sided 95% point, by bisecting the closed form of the distribution for whole degrees of freedom."""
    freedom = min(freedom, 5000)
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        cosine, series, term = math.cos(angle), 0.0, 1.0
        for step in range(freedom % 2, freedom - 1, 2):
            series += term
            term *= cosine**2 * (step + 1) / (step + 2)
        within = math.sin(angle) * series
        if freedom % 2:
            within = (angle + within * cosine) * 2 / math.pi
        low, high = (angle, high) if within < 1 - ALPHA else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def cases_needed(spread: float, gap: float, alpha: float = ALPHA) -> int:
    """To find a true `gap` four times in five, where a case's difference has the variance `spread`."""
    z = NormalDist().inv_cdf(1 - alpha / 2) + NormalDist().inv_cdf(_POWER)
    return math.ceil(z**2 * spread / gap**2)


def more_cases(differences: Sequence[float], alpha: float = ALPHA) -> int | None:
    """About how many more would show that the gap seen so far is real. None where no gap has been seen."""
    if len(differences) < 2 or abs(gap := fmean(differences)) < 1e-9:
        return None
    # However consistent they are, too few cases that differ can never reach the level.
    differing = sum(abs(difference) > 1e-9 for difference in differences)
    fewest = math.ceil(len(differences) * math.ceil(math.log2(2 / alpha)) / differing)
    return max(1, max(cases_needed(_variance(differences), gap, alpha), fewest) - len(differences))
