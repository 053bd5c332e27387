import random
from dataclasses import replace
from statistics import fmean

import pytest

from rubylab_tui.core.domain.optimising import Candidate, Rewrite, SearchOptions
from rubylab_tui.core.optimising.cases import Outcome, SearchCase
from rubylab_tui.core.optimising.examples import labels_of
from rubylab_tui.core.optimising.failures import how_many_to_show
from rubylab_tui.core.optimising.racing import Race
from rubylab_tui.core.optimising.search import Searcher


def cases_of(**sizes):
    return [
        SearchCase(id=f"{label}{n}", input_key=f"{label}{n}", label=label, can_be_example=True, answer=label)
        for label, size in sizes.items()
        for n in range(size)
    ]


class World:
    """A case passes if its label is a word of the prompt, or the answer of an example."""

    def __init__(self, cases, rewrite=None, start="ok", has_own_examples=False, **options):
        self.labels = {case.id: case.label for case in cases}
        self.calls, self.shown = [], []
        self._rewrite = rewrite or (lambda prompt, labels: f"{prompt} {labels[0]}")
        options = SearchOptions(**{"rewriter": "a:b"} | options)
        rewriter = self.rewrite if options.rewriter else None
        self.searcher = Searcher(
            Candidate(prompt=start), cases, {}, options, self.evaluate, rewriter, has_own_examples=has_own_examples
        )

    async def evaluate(self, candidate, case_ids):
        self.calls += [(candidate.key, case_id) for case_id in case_ids]
        known = {*candidate.prompt.split(), *(example.output for example in candidate.examples)}
        return {
            case_id: Outcome(score=float(label in known), has_failed=label not in known, group=label, topic=label)
            for case_id in case_ids
            for label in [self.labels[case_id]]
        }

    async def rewrite(self, prompt, failures, rejected):
        self.shown.append([self.labels[failure.case_id] for failure in failures])
        return Rewrite(self._rewrite(prompt, self.shown[-1]))

    async def steps(self):
        return [step async for step in self.searcher.steps()]


async def test_the_largest_group_is_fixed_first_and_nothing_is_run_twice():
    world = World(cases_of(ok=30, big=50, mid=25, small=10))
    steps = await world.steps()
    assert world.shown[0][:3] == ["big", "mid", "small"]
    assert [step.candidate.prompt for step in steps if step.is_kept][-1] == "ok big mid small"
    assert world.searcher.ended_because == "no search case fails"
    assert len(set(world.calls)) == len(world.calls)
    # The estimate allows for the cases that the new prompt has not run.
    assert steps[1].best_score == pytest.approx(80 / 115, abs=0.15)


async def test_a_rewrite_that_breaks_more_than_it_fixes_is_dropped():
    world = World(cases_of(ok=60, rare=8), rewrite=lambda prompt, labels: f"rare {len(world.shown)}")
    steps = await world.steps()
    assert [step.number for step in steps if step.is_kept] == [0]
    assert steps[1].broken >= 3
    assert steps[1].raced == 8
    assert world.searcher.ended_because == "10 rounds in a row brought no gain"


@pytest.mark.parametrize("examples", [0, 2])
async def test_the_cap_on_calls_is_never_passed(examples):
    for most in range(1, 90, 4):
        world = World(cases_of(ok=30, a=30, b=20, c=20), max_calls=most, examples=examples)
        steps = await world.steps()
        assert steps[-1].calls <= len(world.calls)
        # A case that neither side has run takes two calls, so one may be left. A tiny search may not race at all.
        assert (most - 1 if any(step.raced for step in steps) else 0) <= len(world.calls) <= most


async def test_the_first_rewrite_is_paid_for_only_if_it_can_be_raced():
    for most in range(1, 16):
        world = World(cases_of(a=30, b=20), max_calls=most)
        steps = await world.steps()
        assert bool(world.shown) == any(step.raced for step in steps) == (most > 3)


@pytest.mark.parametrize("examples", [0, 1])
async def test_a_useless_rewriter_ends_the_search_with_no_agent_calls_between_its_replies(examples):
    calls_by_then = []
    world = World(cases_of(a=90, b=90), lambda *_: calls_by_then.append(len(world.calls)), examples=examples)
    await world.steps()
    assert calls_by_then == [len(world.calls)] * 3
    assert "the rewriter gave no usable prompt" in world.searcher.ended_because


@pytest.mark.parametrize("has_own_examples", [False, True])
async def test_examples_that_only_tie_never_replace_the_agents_own(has_own_examples):
    world = World(cases_of(ok=30, rare=1), rewriter=None, examples=1, has_own_examples=has_own_examples)
    first = (await world.steps())[1]
    assert (first.fixed, first.broken, first.is_kept) == (0, 0, not has_own_examples)


async def test_the_agents_own_examples_are_not_failures_to_fix():
    world = World([replace(case, is_own_example=case.label == "own") for case in cases_of(ok=30, own=3)])
    assert [step.score for step in await world.steps()] == [1]
    assert not world.shown


async def test_the_seed_decides_the_whole_search():
    worlds = [World(cases_of(ok=30, a=30, b=20), seed=seed) for seed in (1, 1, 2)]
    for world in worlds:
        await world.steps()
    assert worlds[0].calls == worlds[1].calls != worlds[2].calls


@pytest.mark.parametrize(("count", "labels"), [(2, {"a", "b"}), (4, {"a", "b", "c", "ok"})])
async def test_examples_cover_the_labels_that_fail_most(count, labels):
    world = World(cases_of(ok=60, a=30, b=20, c=4), rewriter=None, examples=count)
    best = [step for step in await world.steps() if step.is_kept][-1].candidate
    assert sorted(example.output for example in best.examples) == sorted(labels)


def test_a_label_is_the_field_that_has_classes():
    expected = [{"order": n, "urgent": n < 2, "team": "abc"[n % 3]} for n in range(9)]
    assert labels_of(expected) == ['"a"', '"b"', '"c"'] * 3
    assert labels_of([f"Reply {n}" for n in range(4)]) == [""] * 4


@pytest.mark.parametrize(("sizes", "dropped", "shown"), [([1] * 20, 0, 8), ([9, 5, 1, 1], 0, 4), ([1] * 20, 30, 4)])
def test_more_failures_are_shown_if_they_have_no_groups_and_rewrites_still_win(sizes, dropped, shown):
    assert how_many_to_show(sizes, dropped) == shown


def failed(faults):
    return Outcome(score=0.0, has_failed=True, faults=faults)


def race_of(*pairs, **settings):
    race = Race(**settings)
    for number, (old, new) in enumerate(pairs):
        race.add(str(number), old, new)
    return race


def test_fewer_faults_win_a_race_but_never_with_a_lower_score():
    closer = [(failed(3), failed(1))] * 3
    assert race_of(*closer).is_won
    assert not race_of(*closer, (Outcome(score=1.0), failed(1))).is_won
    assert not race_of((failed(3), failed(None))).is_won


def test_a_race_needs_a_longer_lead_once_candidates_have_been_dropped():
    fixes = [(failed(1), Outcome(score=1.0))] * 2
    assert race_of(*fixes).is_decided
    assert not race_of(*fixes, dropped_before=2).is_decided


async def test_candidates_that_win_by_luck_do_not_raise_the_estimate():
    async def evaluate(candidate, case_ids):
        passes = {each: random.Random(candidate.prompt + each).random() < 0.5 for each in case_ids}
        return {each: Outcome(score=float(passed), has_failed=not passed) for each, passed in passes.items()}

    async def rewrite(prompt, failures, rejected):
        return Rewrite(f"{prompt} {rejected}")

    estimates = []
    for seed in range(30):
        options = SearchOptions(rewriter="a:b", max_calls=200, seed=seed)
        searcher = Searcher(Candidate(prompt=str(seed)), cases_of(a=200), {}, options, evaluate, rewrite)
        estimates.append([step async for step in searcher.steps()][-1].best_score)
    assert fmean(estimates) == pytest.approx(0.5, abs=0.05)
