"""Reads stored runs and their results."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.attempt import Event
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.run import FullRun, Run, Snapshot
from rubylab_tui.core.domain.stored_results import TrialScore
from rubylab_tui.core.domain.values import encodable, preview
from rubylab_tui.core.lab.file_results import FileResults
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.paged_results import PagedResults
from rubylab_tui.core.lab.run_history import RunHistory
from rubylab_tui.core.lab.stored_secrets import (
    hide_in_results,
    hide_in_rows,
    hide_in_snapshot,
)
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import result_queries, run_queries
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.root import Workspace

RunName = int | str | Path
"""A stored run's number, a run's exported file, or what a user typed: a number, `last`, or a .jsonl file."""

_PAGE_SIZE = 200
# More rows than this are searched for secrets on another thread.
_FEW_ROWS = 1000


@immutable
class Progress:
    """A run at one moment, with the rows of the results that changed since the previous reading."""

    run: Run
    rows: list[ResultRow]
    revision: int
    """The last change that this reading includes. The next reading starts after it."""


def is_exported_run(name: RunName) -> bool:
    """Says whether a run is named by its exported file, rather than by its number."""
    return isinstance(name, Path) or str(name).lower().endswith(".jsonl")


class History(RunHistory):
    """Reads runs with their results, from the store or from exported files.

    Secrets are hidden in all that it returns, even in a run that was stored with them. So are the people whom a
    recording's environment came to know after the run.
    """

    def __init__(self, workspace: Workspace, store: Store, runner: Runner) -> None:
        super().__init__(workspace, store, runner)
        self._environments: dict[int, FrozenEnvironment | None] = {}

    async def record(self, run_id: int) -> FullRun:
        """Reads a run with its snapshot and all its results."""
        return FullRun(f"run {run_id}", await self.run(run_id), await self.snapshot(run_id), await self.results(run_id))

    async def load(self, name: RunName) -> FullRun:
        """Reads a whole run, from the store or from an exported file."""
        if is_exported_run(name):
            record = await self.open(name)
            return replace(record, results=await off_loop(list, record.results))
        return await self.record(await self.find(str(name)))

    async def open(self, name: RunName) -> FullRun:
        """Opens a stored or an exported run, without holding its results in memory.

        Each pass over them reads them again, so use them in a function that `off_loop` calls.
        """
        if not is_exported_run(name):
            return await self.open_run(await self.run(await self.find(str(name))))
        from rubylab_tui.core.reports.formats.run_file import read_run_file

        record = await off_loop(read_run_file, Path(str(name)), self._set_aside)
        snapshot = hide_in_snapshot(record.snapshot, self._secrets.load(record.snapshot))
        return replace(record, run=self._secrets.hide_in_run(record.run), snapshot=snapshot)

    def _set_aside(self, snapshot: Snapshot, pages: Iterable[list[Result]]) -> Sequence[Result]:
        return FileResults(pages, self._secrets.load(snapshot))

    async def open_run(self, run: Run, *, whole: bool = False) -> FullRun:
        """Opens a stored run as `open` does. With `whole`, the results are those of its whole-suite record."""
        secrets, frozen = await self._secrets_of(run.id), await self._recorded_in(run.id)

        def shown(page: list[Result]) -> list[Result]:
            results = self._masked(frozen, page)
            if whole:
                return [result_queries.as_part_of(run.id, each, run.totals.total + each.position) for each in results]
            return results

        stored_as, with_figures = run.id, run
        if whole:
            assert run.whole is not None
            stored_as, with_figures = run.whole.record_id, run.with_whole_figure()
        results = PagedResults(
            self._store, stored_as, with_figures.totals.total, secrets, shown if frozen or whole else None
        )
        return FullRun(f"run {run.id}", with_figures, await self.snapshot(run.id), results)

    async def open_widest(self, run_id: int) -> FullRun:
        """Opens the whole suite's results if the run completes the suite, and otherwise its own."""
        run = await self.run(run_id)
        return await self.open_run(run, whole=run.completes_suite)

    async def progress(self, run_id: int, since: Progress | None, positions: range | None = None) -> Progress:
        """Reads a run and the rows that changed after `since`, or all its rows if that is None."""

        def read(transaction: Transaction) -> Progress:
            run = run_queries.get_run(transaction, run_id, self._quiet_since())
            # An unfinished trial takes its status from the run, so all rows are read when the run's status changes.
            after = since.revision if since and since.run.status is run.status else -1
            return Progress(run, *result_queries.changed_rows(transaction, run_id, run.status, after, positions))

        progress = await self._store.read(read)
        if self._seems_ownerless(progress.run):
            # It may have ended normally during the read. See `_settled`.
            progress = await self._store.read(read)
        rows = progress.rows
        if len(rows) > _FEW_ROWS:
            rows = await asyncio.to_thread(hide_in_rows, rows, await self._secrets_of(run_id))
        elif rows:
            rows = hide_in_rows(rows, await self._secrets_of(run_id))
        if rows and await self._recorded_in(run_id):
            masked = await self.results(run_id, [row.position for row in rows if row.summary])
            summaries = {each.position: preview(each.verdict.summary) for each in masked}
            rows = [row._replace(summary=summaries.get(row.position, row.summary)) for row in rows]
        return replace(progress, run=self._explained(progress.run), rows=rows)

    async def results(self, run_id: int, positions: Sequence[int] | None = None) -> list[Result]:
        """Returns the results at these positions, or all of them, without their traces."""
        return await self._hidden(run_id, await self._store.read(result_queries.get_results, run_id, positions))

    async def results_of_cases(self, run_id: int, case_ids: Collection[str]) -> list[Result]:
        """Returns every trial of these cases, without their traces."""
        return await self._hidden(run_id, await self._store.read(result_queries.results_of_cases, run_id, case_ids))

    async def pages(self, run: Run, positions: Sequence[int] | None = None) -> AsyncIterator[list[Result]]:
        """Yields the results at these positions, or all of them, a page at a time."""
        if positions is not None and not positions:
            return
        results = (await self.open_run(run)).results
        assert isinstance(results, PagedResults)
        pages = results.pages(positions or range(len(results)))
        while page := await off_loop(lambda: next(pages, None)):
            yield page

    async def failed_or_flagged(self, run_id: int) -> list[int]:
        """Returns the positions of the results that a report shows by default."""
        return await self._store.read(result_queries.failed_or_flagged, run_id)

    async def breaking_the_schema(self, run_id: int) -> list[int]:
        return await self._store.read(result_queries.breaking_the_schema, run_id)

    async def scores(self, run_id: int) -> list[TrialScore]:
        return await self._store.read(result_queries.scores, run_id)

    async def run_with_scores(self, run_id: int) -> tuple[Run, list[TrialScore]]:
        """Reads a run and the figures of its trials, as they were at one moment."""

        def read(transaction: Transaction) -> tuple[Run, list[TrialScore]]:
            run = run_queries.get_run(transaction, run_id, self._quiet_since())
            return run, result_queries.scores(transaction, run_id)

        run, scores = await self._store.read(read)
        if self._seems_ownerless(run):
            # It may have ended normally during the read. See `_settled`.
            run, scores = await self._store.read(read)
        self._secrets.forget_if_outdated()
        return self._explained(run), scores

    async def results_of(self, run_id: int, case_id: str) -> list[Result]:
        """Returns every trial of one case, with its trace."""
        positions = await self._store.read(result_queries.positions_of, run_id, encodable(case_id))
        if not positions:
            raise RubyLabError(f"run {run_id} has no case '{case_id}'")
        return [await self.result(run_id, position) for position in positions]

    async def trial(self, name: str, case_id: str, repeat: int) -> tuple[Run, Result]:
        """Returns the trial that a user named by its run, its case and its repeat, which counts from 1."""
        run = await self.run(await self.find(name))
        results = await self.results_of(run.id, case_id)
        if not 1 <= repeat <= len(results):
            raise RubyLabError(f"--repeat should be from 1 to {len(results)}")
        return run, results[repeat - 1]

    async def result(self, run_id: int, position: int) -> Result:
        """Returns one result, with its trace."""
        return (await self._hidden(run_id, [await self._store.read(result_queries.get_result, run_id, position)]))[0]

    async def pruned_positions(self, run_id: int) -> set[int]:
        """Returns the positions of the trials that have lost their traces, here or in the run that they come from."""
        from rubylab_tui.core.store.pruning import pruned_positions

        return await self._store.read(pruned_positions, run_id)

    async def trace_of(self, record: FullRun, result: Result) -> tuple[Event, ...]:
        """Returns the trace of one of a record's results. A run that was read from an exported file has none."""
        if is_exported_run(record.name):
            return ()
        return (await self.result(record.run.id, result.position)).trace

    async def _hidden(self, run_id: int, results: list[Result]) -> list[Result]:
        secrets = await self._secrets_of(run_id)
        if len(results) <= _PAGE_SIZE:
            results = hide_in_results(results, secrets)
        else:
            results = await asyncio.to_thread(hide_in_results, results, secrets)
        if frozen := await self._recorded_in(run_id):
            return await asyncio.to_thread(self._masked, frozen, results)
        return results

    def _masked(self, frozen: FrozenEnvironment | None, results: list[Result]) -> list[Result]:
        if frozen is None:
            return results
        from rubylab_tui.core.lab.stored_people import mask_known_people

        return mask_known_people(self._workspace, frozen, results)

    async def _recorded_in(self, run_id: int) -> FrozenEnvironment | None:
        """Returns the run's environment, if the run recorded tool calls into it or replayed them from it."""
        if run_id not in self._environments:
            frozen = (await self.run(run_id)).environment
            self._environments[run_id] = frozen if frozen and frozen.replayed else None
        return self._environments[run_id]
