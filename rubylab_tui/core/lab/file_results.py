"""The results of an exported run, set aside so that they are not all in memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.stored_results import StoredResults, TrialScore, fields_set_in
from rubylab_tui.core.domain.values import digest
from rubylab_tui.core.files.spilled_list import SpilledList
from rubylab_tui.core.lab.stored_secrets import hide_in_results
from rubylab_tui.core.store import codecs

_RESULTS_BETWEEN_REPORTS = 1000


class FileResults(StoredResults):
    """Holds the results of a file in a temporary one, with their secrets hidden."""

    def __init__(self, pages: Iterable[list[Result]], secrets: Secrets) -> None:
        self._results: SpilledList[Result] = SpilledList()
        self._scores: list[TrialScore] = []
        self._positions_by_field: defaultdict[str, list[int]] = defaultdict(list)
        for page in pages:
            for result in hide_in_results(page, secrets):
                self._add(result)

    def _add(self, result: Result) -> None:
        position = len(self._scores)
        self._results.append(result)
        self._scores.append(TrialScore.of(position, result, digest(codecs.encode_case(result.case.unshifted))))
        for name in fields_set_in(result):
            self._positions_by_field[name].append(position)

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return self.at(range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return self._results[index]

    def at(self, positions: Sequence[int]) -> Iterator[Result]:
        for done, position in enumerate(positions):
            if done % _RESULTS_BETWEEN_REPORTS == 0:
                report_progress(done, len(positions))
            yield self._results[position]

    def scores(self) -> list[TrialScore]:
        return self._scores

    def positions_with(self, fields: Collection[str]) -> Sequence[int]:
        return sorted({position for name in fields for position in self._positions_by_field[name]})
