"""A run's results as a sequence that holds only one page of them in memory."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import overload

from rubylab_tui.core.domain.batches import BATCH_SIZE
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.stored_results import StoredResults, TrialScore
from rubylab_tui.core.lab.stored_secrets import hide_in_results, may_have_secrets
from rubylab_tui.core.store import result_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.result_reader import Page, read_page

_FIRST_PAGE = 50
_LONGEST_PAGE = 1000


class PagedResults(StoredResults):
    """The results of a stored run, without their traces. Each pass over them reads the store again.

    Reading blocks the thread, so use them in a function that `long_reads.off_loop` calls.
    """

    def __init__(
        self,
        store: Store,
        run_id: int,
        length: int,
        secrets: Secrets,
        shown: Callable[[list[Result]], list[Result]] | None,
    ) -> None:
        """`shown` makes any further change to each page, once its secrets are hidden."""
        self._store = store
        self._run_id = run_id
        self._length = length
        self._secrets = secrets
        self._shown = shown

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Result]:
        return self.at(range(self._length))

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        chosen = range(self._length)[index]
        return list(self.at(chosen)) if isinstance(chosen, range) else next(self.at([chosen]))

    def at(self, positions: Sequence[int]) -> Iterator[Result]:
        return itertools.chain.from_iterable(self.pages(positions))

    def briefly(self) -> Iterator[Result]:
        return itertools.chain.from_iterable(self.pages(range(self._length), brief=self._shown is None))

    def pages(self, positions: Sequence[int], *, brief: bool = False) -> Iterator[list[Result]]:
        """Does what `at` does, a page at a time."""
        done, length = 0, _FIRST_PAGE
        while done < len(positions):
            page = self._page(positions[done : done + length], brief=brief)
            done += len(page.results)
            report_progress(done, len(positions))
            yield self._shown(page.results) if self._shown else page.results
            # Large results get short pages, so that few rows are fetched and then found not to fit.
            length = min(_LONGEST_PAGE, 1 + len(page.results) * BATCH_SIZE // page.size)

    def _page(self, positions: Sequence[int], *, brief: bool) -> Page:
        page = self._store.read_on_this_thread(read_page, self._run_id, positions, brief=brief)
        if not may_have_secrets(page, self._secrets):
            return page
        if brief:
            # Whether a text is a secret can depend on the case's input.
            return self._page(positions, brief=False)
        return page._replace(results=hide_in_results(page.results, self._secrets))

    def scores(self) -> list[TrialScore]:
        scores = self._store.read_on_this_thread(result_queries.scores, self._run_id)
        case_ids = [trial.case_id for trial in scores]
        if (hidden := self._secrets.hide_certain(case_ids)) is case_ids:
            return scores
        return [trial._replace(case_id=case_id) for trial, case_id in zip(scores, hidden, strict=True)]

    def positions_with(self, fields: Collection[str]) -> Sequence[int]:
        return self._store.read_on_this_thread(result_queries.positions_with, self._run_id, fields)
