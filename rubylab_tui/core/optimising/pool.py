"""The search cases, in an order that the seed decides, and the rules for which of them a candidate may be tested on."""

import random
from collections.abc import Iterable, Sequence

from rubylab_tui.core.domain.optimising import Candidate
from rubylab_tui.core.optimising.cases import SearchCase


class CasePool:
    """Picks search cases. Cases with equal inputs are left out together."""

    def __init__(self, cases: Sequence[SearchCase], chance: random.Random) -> None:
        self.cases = chance.sample(list(cases), len(cases))
        self._inputs = {case.id: case.input_key for case in cases}
        self._chance = chance

    def fair_to(self, *candidates: Candidate, shown: Iterable[str] = ()) -> list[str]:
        """Returns the ids of the cases that are no candidate's example, and that the rewriter was not `shown`."""
        used = list(shown)
        for candidate in candidates:
            # A candidate without chosen examples keeps the agent's own.
            chosen = [example.case_id for example in candidate.examples]
            used += chosen or [case.id for case in self.cases if case.is_own_example]
        inputs = {self._inputs[case_id] for case_id in used}
        return [case.id for case in self.cases if case.input_key not in inputs]

    def shuffled(self, case_ids: Sequence[str]) -> list[str]:
        return self._chance.sample(case_ids, len(case_ids))
