"""The search: keeps one best candidate, makes a new one from its failures, and races the two on other cases.

The same seed and the same replies always give the same search. A stopped search is resumed by running it again from
the start, with the stored replies.
"""

import random
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.optimising import Candidate, Rewrite, SearchOptions, SearchStep, StepKind
from rubylab_tui.core.optimising.cases import Failure, Outcome, SearchCase
from rubylab_tui.core.optimising.estimate import ScoreEstimate
from rubylab_tui.core.optimising.examples import choose_examples
from rubylab_tui.core.optimising.failures import by_priority, how_many_to_show, of_different_topics
from rubylab_tui.core.optimising.pool import CasePool
from rubylab_tui.core.optimising.racing import Race, most_cases_in_race

Evaluate = Callable[[Candidate, Sequence[str]], Awaitable[Mapping[str, Outcome]]]
"""Runs a candidate on the cases with these ids, and returns an outcome for each."""
AskRewriter = Callable[[str, Sequence[Failure], int], Awaitable[Rewrite]]
"""Rewrites a prompt from its failures. The number says how many rewrites of it have been rejected."""

OUT_OF_CALLS = "it had used all its calls"
_TOO_FEW_CALLS = "too few of its calls were left to race a rewrite"
FIRST_SAMPLE = 40
# A new best candidate has run few cases, so it gets a larger sample than one that has held its place.
_SAMPLE_AFTER_KEEPING = 24
_SAMPLE_AFTER_DROPPING = 8
_CHECK_BATCH = 2
RACE_BATCH = 8
# The search gives up after this many rounds in a row without a gain. A large allowance of calls raises it.
_PATIENCE = 10
_CALLS_PER_PATIENCE = 100
# Beside a rewriter, one round in this many changes the examples.
_EXAMPLES_EVERY = 4
# The search gives up on a rewriter after this many rounds in a row without a usable reply.
_MOST_UNUSABLE = 3


class SearchOverError(Exception):
    """Ends a search normally, with the best candidate so far. `Evaluate` and `AskRewriter` may raise it too."""


class Searcher:
    """Carries out one search. It is given only the search cases, so nothing that it does can depend on the others."""

    def __init__(
        self,
        start: Candidate,
        cases: Sequence[SearchCase],
        known: Mapping[str, Outcome],
        options: SearchOptions,
        evaluate: Evaluate,
        rewrite: AskRewriter | None,
        *,
        has_own_examples: bool = False,
    ) -> None:
        """`known` has the outcomes of `start` that were stored before the search, which cost no call."""
        self.ended_because = ""
        self._options = options
        self._evaluate = evaluate
        self._rewrite = rewrite
        self._has_own_examples = has_own_examples
        self._chance = random.Random(options.seed)
        self._pool = CasePool(cases, self._chance)
        self._outcomes = defaultdict[str, dict[str, Outcome]](dict, {start.key: dict(known)})
        self._best, self._best_step = start, 0
        # Each case's outcome under the best candidate, or else under the latest of its ancestors that ran the case.
        self._latest = dict(known)
        self._estimate = ScoreEstimate().with_sample(known)
        self._times_shown = Counter[str]()
        # The rewrites whose race changed no case. A fix for a rare failure can do that, so it may have another race.
        self._tied: set[str] = set()
        self._calls = self._round = self._dropped = self._unusable_in_a_row = 0
        self._has_raced = False

    def untried(self, most: int) -> list[str]:
        """Returns cases that the best candidate has not run, new ones first, for at most a third of the calls left."""
        most = min(most, max(1, (self._options.max_calls - self._calls) // 3))
        own = self._outcomes[self._best.key]
        untried = [case_id for case_id in self._pool.fair_to(self._best) if case_id not in own]
        new = [case_id for case_id in untried if case_id not in self._latest]
        old = self._pool.shuffled([case_id for case_id in untried if case_id in self._latest])
        return [*new, *old][: max(0, most)]

    async def steps(self, first_sample: int = FIRST_SAMPLE) -> AsyncIterator[SearchStep]:
        """Yields each step as it ends. Afterwards, `ended_because` says why there are no more."""
        patience = max(_PATIENCE, self._options.max_calls // _CALLS_PER_PATIENCE)
        try:
            await self._sample(self.untried(min(first_sample, FIRST_SAMPLE - len(self._latest))))
            yield self._step(StepKind.START, self._best, parent=None, is_kept=True, score=self._estimate.mean)
            while self._round - self._best_step < patience:
                self._check_has_calls()
                self._round += 1
                is_for_examples = self._options.examples and self._round % _EXAMPLES_EVERY == 1
                if self._rewrite and (self._unusable_in_a_row or not is_for_examples):
                    yield await self._try_rewrite(self._rewrite)
                else:
                    yield await self._try_examples()
                if self.ended_because:
                    return
                self._check_has_calls()
                if self._best_step < self._round and not self._unusable_in_a_row:
                    self._dropped += 1
                    await self._sample(self.untried(_SAMPLE_AFTER_DROPPING))
            self.ended_because = f"{patience} rounds in a row brought no gain"
        except SearchOverError as over:
            self.ended_because = str(over)

    async def _try_rewrite(self, rewrite: AskRewriter) -> SearchStep:
        failures = await self._failures()
        self._check_has_calls()
        shown = [failure.case_id for failure in failures]
        if not self._has_raced:
            self._check_can_race(shown)
        self._times_shown.update(shown)
        reply = await rewrite(self._best.prompt, failures, self._round - self._best_step - 1)
        if reply.prompt is None:
            self._unusable_in_a_row += 1
            if self._unusable_in_a_row == _MOST_UNUSABLE:
                self.ended_because = (
                    f"the rewriter gave no usable prompt in {_MOST_UNUSABLE} rounds in a row."
                    " Try another rewriting model"
                )
            return self._step(StepKind.REWRITE, None, problem=reply.problem)
        self._unusable_in_a_row = 0
        child = replace(self._best, prompt=reply.prompt)
        if child.key in self._outcomes and child.key not in self._tied:
            return self._step(StepKind.REWRITE, child, problem="This prompt has been tried before.")
        if not await self._improves_any(child, shown):
            return self._step(StepKind.REWRITE, child, problem="It fixed none of the failures that it was written for.")
        race = await self._race(child, shown)
        self._tied.discard(child.key)
        if not (race.fixed or race.broken):
            self._tied.add(child.key)
        # In a small suite, the failures that the rewriter was shown may be the only ones.
        is_harmless = race.covers_every_case and not race.broken
        return await self._decide(StepKind.REWRITE, child, race, is_kept=race.is_won or is_harmless)

    async def _try_examples(self) -> SearchStep:
        await self._failures(1)
        current = self._best.examples
        examples = choose_examples(self._pool.cases, self._latest, current, self._options.examples, self._chance)
        if not examples:
            problem = "No case has an expected output or a passing answer to show."
            return self._step(StepKind.EXAMPLES, None, problem=problem)
        child = replace(self._best, examples=examples)
        if child.key in self._outcomes:
            return self._step(StepKind.EXAMPLES, child, problem="These examples have been tried before.")
        race = await self._race(child, ())
        # The user asked for examples, so an agent's first set only has to do no harm.
        is_kept = race.is_won or (race.is_at_least_tied and not (current or self._has_own_examples))
        return await self._decide(StepKind.EXAMPLES, child, race, is_kept=is_kept)

    async def _failures(self, most: int | None = None) -> list[Failure]:
        """Chooses cases that the best candidate fails, from the largest groups. Ends the search if there are none."""
        own = self._outcomes[self._best.key]
        # A case is never sent its own example, so its failure says nothing about the examples.
        usable = self._pool.shuffled(self._pool.fair_to(self._best))
        # Among equals, a failure of its own comes before an ancestor's, which costs a call to confirm.
        usable.sort(key=lambda case_id: case_id not in own)
        if self._unusable_in_a_row:
            # The agent is not called again until the rewriter has shown that it can give a prompt.
            usable = [case_id for case_id in usable if case_id in own]
        chosen: dict[str, Failure] = {}
        checked = 0
        while True:
            failed = {each: self._latest[each] for each in usable if _has_failed(self._latest, each)}
            sizes = dict(by_priority(failed, self._times_shown))
            ranked = of_different_topics([each for each in sizes if each not in chosen], self._latest, list(chosen))
            wanted = most or how_many_to_show([sizes[each] for each in (*chosen, *ranked)], self._dropped)
            if len(chosen) >= wanted:
                break
            # An ancestor's failure may have been fixed since, so it is run again first. The batches grow if most were.
            if batch := ranked[: max(wanted - len(chosen), checked - wanted)]:
                checked += len(batch)
                await self._run(self._best, batch)
                chosen |= {
                    each: Failure(each, own[each].feedback, sizes[each]) for each in batch if _has_failed(own, each)
                }
            elif not chosen and (untried := [each for each in usable if each not in own]):
                await self._sample(untried[:_SAMPLE_AFTER_KEEPING])
            else:
                break
        if not chosen:
            raise SearchOverError("no case got a score" if self._estimate.mean is None else "no search case fails")
        return list(chosen.values())[:wanted]

    async def _improves_any(self, child: Candidate, shown: Sequence[str]) -> bool:
        """Runs a rewrite on the failures that it was written for, until one of them gets better."""
        for start in range(0, len(shown), _CHECK_BATCH):
            batch = shown[start : start + _CHECK_BATCH]
            if any(new.is_better_than(old) for _, old, new in await self._run_both(child, batch)):
                return True
        return False

    async def _race(self, child: Candidate, shown: Sequence[str]) -> Race:
        """Compares a candidate with the best one in batches, on cases that had no part in making either."""
        self._has_raced = True
        others = self._pool.shuffled(self._pool.fair_to(child, self._best, shown=shown))
        # A case that the best candidate has already run costs one call, and any other costs two.
        own = self._outcomes[self._best.key]
        others.sort(key=lambda case_id: case_id not in own)
        order = others[: most_cases_in_race(self._round)]
        failures = sum(outcome.has_failed for outcome in own.values())
        race = Race(dropped_before=self._dropped, known_failures=failures, shown_failures=len(shown))
        try:
            for start in range(0, len(order), RACE_BATCH):
                for case_id, old, new in await self._run_both(child, order[start : start + RACE_BATCH]):
                    race.add(case_id, old, new)
                if race.is_decided:
                    break
        except SearchOverError as over:
            # The race is decided on the cases that it had time for.
            self.ended_because = str(over)
        race.covers_every_case = len(race.changes) == len(others)
        return race

    def _check_can_race(self, shown: Sequence[str]) -> None:
        """Ends the search unless a rewrite could run on these failures, and then race on at least one case."""
        own = self._outcomes[self._best.key]
        cheapest = min((1 if each in own else 2 for each in self._pool.fair_to(self._best, shown=shown)), default=0)
        if self._calls + len(shown) + cheapest > self._options.max_calls:
            raise SearchOverError(_TOO_FEW_CALLS)

    async def _run_both(self, child: Candidate, case_ids: Sequence[str]) -> list[tuple[str, Outcome, Outcome]]:
        """Returns each case with the best candidate's outcome and the child's, as far as the calls go."""
        old, new = self._outcomes[self._best.key], self._outcomes[child.key]
        affordable, left = [], self._options.max_calls - self._calls
        for case_id in case_ids:
            left -= (case_id not in old) + (case_id not in new)
            if left >= 0:
                affordable.append(case_id)
        if not affordable:
            raise SearchOverError(OUT_OF_CALLS)
        await self._run(self._best, affordable)
        await self._run(child, affordable)
        return [(case_id, old[case_id], new[case_id]) for case_id in affordable]

    async def _decide(self, kind: StepKind, child: Candidate, race: Race, *, is_kept: bool) -> SearchStep:
        parent = self._best_step
        estimate = self._estimate.after(race)
        if is_kept:
            self._best, self._best_step, self._estimate = child, self._round, estimate
            self._tied.clear()
            self._latest |= self._outcomes[child.key]
            try:
                if not self.ended_because:
                    await self._sample(self.untried(_SAMPLE_AFTER_KEEPING))
            except SearchOverError as over:
                self.ended_because = str(over)
            estimate = self._estimate
        step = self._step(kind, child, parent=parent, is_kept=is_kept, score=estimate.mean if race.changes else None)
        return replace(step, raced=len(race.changes), fixed=race.fixed, broken=race.broken)

    async def _sample(self, case_ids: Sequence[str]) -> None:
        """Runs the best candidate on random cases. They give failures to show, cases to race on, and its estimate."""
        reused = self._latest.keys() & case_ids
        await self._run(self._best, case_ids)
        own = self._outcomes[self._best.key]
        self._estimate = self._estimate.with_sample({each: own[each] for each in case_ids if each in own}, reused)

    async def _run(self, candidate: Candidate, case_ids: Sequence[str]) -> None:
        """Gets the outcomes that are not known yet, as far as the calls go."""
        known = self._outcomes[candidate.key]
        if missing := [case_id for case_id in case_ids if case_id not in known]:
            self._check_has_calls()
            missing = missing[: self._options.max_calls - self._calls]
            outcomes = await self._evaluate(candidate, missing)
            self._calls += len(missing)
            known |= {case_id: outcomes[case_id] for case_id in missing}
            self._latest |= self._outcomes[self._best.key]

    def _check_has_calls(self) -> None:
        if self._calls >= self._options.max_calls:
            raise SearchOverError(OUT_OF_CALLS)

    def _step(
        self,
        kind: StepKind,
        candidate: Candidate | None,
        *,
        parent: int | None = None,
        is_kept: bool = False,
        score: float | None = None,
        problem: str = "",
    ) -> SearchStep:
        return SearchStep(
            number=self._round,
            kind=kind,
            calls=self._calls,
            candidate=candidate,
            parent=parent if is_kept else self._best_step,
            is_kept=is_kept,
            score=score,
            best_score=self._estimate.mean,
            problem=problem,
        )


def _has_failed(outcomes: Mapping[str, Outcome], case_id: str) -> bool:
    return case_id in outcomes and outcomes[case_id].has_failed
