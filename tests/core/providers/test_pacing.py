import math
import random

from rubylab_tui.core.providers.pacing import Pacer


class Simulation:
    """A caller that would send 100 calls a second, on a clock of its own."""

    def __init__(self):
        self.now = 0.0
        self.pacer = Pacer(lambda: self.now)
        self.tokens = 0.0

    def call_for(self, seconds, refuses):
        end, outcomes = self.now + seconds, []
        while self.now < end:
            gap = 1 / min(100, self.pacer.calls_per_second)
            self.now += gap
            outcomes.append(refuses(gap))
            self.pacer.answered(self.pacer.sent(), refused=outcomes[-1])
        return outcomes.count(False) / seconds, outcomes.count(True) / len(outcomes)

    def limit_of(self, per_second):
        def refuses(gap):
            self.tokens = min(per_second, self.tokens + gap * per_second)
            refused = self.tokens < 1
            self.tokens -= not refused
            return refused

        return refuses


def test_the_pace_settles_near_a_providers_limit_and_recovers_when_it_lifts():
    simulation = Simulation()
    simulation.call_for(2, lambda gap: False)
    assert simulation.pacer.calls_per_second == math.inf
    simulation.call_for(10, simulation.limit_of(20))
    accepted, refused_share = simulation.call_for(60, simulation.limit_of(20))
    assert accepted > 18
    assert refused_share < 0.25
    simulation.call_for(6, lambda gap: False)
    assert simulation.pacer.calls_per_second >= 100
    simulation.now += 60
    assert simulation.pacer.calls_per_second == math.inf


def test_refusals_that_have_nothing_to_do_with_the_pace_do_not_bring_it_to_a_crawl():
    simulation, chance = Simulation(), random.Random(1)
    simulation.call_for(2, lambda gap: False)
    assert simulation.call_for(120, lambda gap: chance.random() < 0.2)[0] > 50
