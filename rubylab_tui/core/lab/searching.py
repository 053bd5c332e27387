"""Searches the whole results of a stored run, of which a list holds only short rows."""

import asyncio
from collections.abc import Sequence

from rubylab_tui.core.domain.result import Result, ResultRow, Status
from rubylab_tui.core.domain.search import Search, Searchable
from rubylab_tui.core.domain.search_texts import results_text
from rubylab_tui.core.domain.stored_results import results_at
from rubylab_tui.core.files.spill import Spill, Spilled, loaded
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.long_reads import off_loop


class RunSearch:
    """Searches one run. Each result is read once, and again only if its status changes.

    The results come from `History`, so a search cannot find a secret that the screens hide.
    """

    def __init__(self, history: History, run_id: int) -> None:
        self._history = history
        self._run_id = run_id
        self._texts: dict[int, Searchable | Spilled[Searchable]] = {}
        self._statuses: dict[int, Status] = {}
        self._spill = Spill()
        # A search that the next one cancels may still be finishing its page.
        self._searching = asyncio.Lock()

    async def find(self, rows: Sequence[ResultRow], search: Search) -> list[ResultRow]:
        """Returns the rows whose results match, in their order."""
        # The rows of a live run are replaced in their list while this waits for the store.
        rows = list(rows)
        async with self._searching:
            record = await self._history.open_run(await self._history.run(self._run_id))
            return await off_loop(self._find, record.results, rows, search)

    def _find(self, results: Sequence[Result], rows: list[ResultRow], search: Search) -> list[ResultRow]:
        unread = [row for row in rows if self._statuses.get(row.position) is not row.status]
        for row, result in zip(unread, results_at(results, [row.position for row in unread]), strict=True):
            text = results_text([result])
            self._texts[row.position] = self._spill.keep(text, len(text.text) + sum(map(len, text.fields.values())))
            self._statuses[row.position] = row.status
        return [row for row in rows if search.matches(loaded(self._texts[row.position]))]
