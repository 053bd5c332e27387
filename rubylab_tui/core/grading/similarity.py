"""The grader of `similar` checks, which compare the embeddings of two texts."""

import asyncio
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Reason, TrialError
from rubylab_tui.core.domain.case_checks import DEFAULT_SIMILARITY, CaseCheck, CheckKind, shown
from rubylab_tui.core.domain.checks import Check
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT, as_text
from rubylab_tui.core.grading.check_entries import ChecksGrader, entry, failed_entry, missing_field_entry, value_for
from rubylab_tui.core.grading.grader import Grade, GradeInput, GraderSetup, Judges, PlannedRun

# Vectors are kept as 32-bit numbers. Without rounding, a text would not reach a threshold of 1 with itself.
_DECIMALS = 6


class SimilarityGrader(ChecksGrader):
    """Passes a trial if the cosine of each pair of embeddings reaches the check's threshold."""

    kinds = frozenset({CheckKind.SIMILAR})
    uses_embeddings = True

    def __init__(self, setup: GraderSetup) -> None:
        super().__init__(setup)
        self._expected: dict[str, Sequence[float]] = {}
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)

    def reads_trace(self, case: Case) -> bool:
        return False

    def validate(self, run: PlannedRun) -> None:
        if not self.grading.embedding_model and any(map(self.applies_to, run.cases)):
            fix = 'Add embedding_model = "PROVIDER:MODEL", such as "openai:text-embedding-3-small".'
            raise RubyLabError("a similar check needs an embedding_model", where=run.suite.settings_file, fix=fix)

    async def grade(self, work: GradeInput) -> Grade:
        of_output: dict[str, Sequence[float]] = {}
        checks = self.checks_of(work.case)
        return Grade.all_or_nothing([await self._entry(name, check, work, of_output) for name, check in checks])

    async def _entry(
        self, check_id: str, check: CaseCheck, work: GradeInput, of_output: dict[str, Sequence[float]]
    ) -> Check:
        """`of_output` has the vectors of the texts that earlier checks of this trial have read."""
        assert work.judges is not None
        value = value_for(check, work.answer.output)
        if value is ABSENT:
            return missing_field_entry(check_id, check, work.answer.output)
        text = as_text(value)
        if not text.strip():
            return failed_entry(check_id, check, "an empty text")
        expected = await self._embed_expected(check.value, work.judges)
        if text not in of_output:
            of_output[text] = expected if text == check.value else await self._embed(text, work.judges)
        similarity = _cosine(expected, of_output[text])
        threshold = DEFAULT_SIMILARITY if check.threshold is None else check.threshold
        found = f"a similarity of {similarity:g} against the threshold of {threshold:g}"
        marked = entry(check_id, check, holds=similarity >= threshold, saw=f"{found}, for {shown(text)}")
        return replace(marked, note=marked.note or f"Saw: {found}.")

    async def _embed_expected(self, text: str, judges: Judges) -> Sequence[float]:
        # Trials that want the same text wait for the first one's call. If that fails, the next trial makes its own.
        async with self._locks[text]:
            if text not in self._expected:
                self._expected[text] = await self._embed(text, judges)
        return self._expected[text]

    async def _embed(self, text: str, judges: Judges) -> Sequence[float]:
        assert self.grading.embedding_model is not None
        return await judges.embed(self.grading.embedding_model, text)


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    if len(one) != len(other):
        raise TrialError(
            Reason.JUDGE_ERROR, f"The embedding model gave vectors of {len(one)} and {len(other)} numbers."
        )
    return round(sum(map(operator.mul, one, other)) / (math.hypot(*one) * math.hypot(*other)), _DECIMALS)
