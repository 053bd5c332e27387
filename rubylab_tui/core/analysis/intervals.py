"""How far a measured rate may be from the true one."""

from math import sqrt

_Z_95 = 1.959964


def wilson(successes: float, count: int) -> tuple[float, float] | None:
    """The 95% Wilson interval. With repeats, `successes` is the sum of the cases' own pass rates."""
    if count == 0:
        return None
    rate = successes / count
    spread = _Z_95**2 / count
    centre = rate + spread / 2
    margin = _Z_95 * sqrt(rate * (1 - rate) / count + spread / (4 * count))
    low, high = (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)
    return (0.0 if rate == 0 else low, 1.0 if rate == 1 else high)
