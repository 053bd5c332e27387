"""Writes a run, an experiment or a comparison to a file."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from rubylab_tui.core.analysis.comparing import Comparison
from rubylab_tui.core.domain.batches import encoded
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.stored_results import StoredResults
from rubylab_tui.core.domain.values import encodable, to_json
from rubylab_tui.core.lab.experiments import Experiments
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.output_files import write_output
from rubylab_tui.core.lab.reviews import Reviews
from rubylab_tui.core.lab.samples import Samples
from rubylab_tui.core.lab.suites import Suites
from rubylab_tui.core.reports.formats.html import html_parts
from rubylab_tui.core.reports.formats.markdown import markdown_parts
from rubylab_tui.core.reports.formats.registry import (
    COMPARISON_EXTENSIONS,
    CONTENT_EXTENSIONS,
    RUN_FORMATS,
    check_format,
)
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.json.runs import result_json
from rubylab_tui.core.reports.text.comparison_content import comparison_content
from rubylab_tui.core.reports.text.content import ReportContent, experiment_content, run_content
from rubylab_tui.core.workspace.root import Workspace


class Exports:
    """Writes stored runs to files. `Suites.export_cases` does the same for a suite's cases."""

    def __init__(
        self, workspace: Workspace, history: History, experiments: Experiments, reviews: Reviews, samples: Samples
    ) -> None:
        self._workspace = workspace
        self._history = history
        self._experiments = experiments
        self._reviews = reviews
        self._samples = samples

    async def write(self, run_id: int, path: Path, *, as_experiment: bool = False, force: bool = False) -> Path | None:
        """Writes the run, or its whole experiment, in the format that the path's extension names.

        If it replaces a file of the user's, it returns where a copy of that is kept. Replacing a file that an agent or
        a suite may need requires `force`.
        """
        check_format(path, RUN_FORMATS.names(), "a run")
        # A .jsonl file there would be listed as a suite.
        if path.resolve().is_relative_to((self._workspace.root / "suites").resolve()):
            raise RubyLabError("the suites folder holds only cases", where=str(path), fix="Choose another folder.")
        if not force:
            Suites(self._workspace).check_not_needed(path)
        report = await (self._experiment_report(run_id) if as_experiment else self._run_report(run_id))
        write = RUN_FORMATS.load(path.suffix.lower())
        return await off_loop(lambda: self._write_pieces(path, write(report)))

    async def write_comparison(self, comparison: Comparison, path: Path, *, force: bool = False) -> Path | None:
        """Writes a comparison in the format that the path's extension names. The rest is as for `write`."""
        check_format(path, COMPARISON_EXTENSIONS, "a comparison")
        if not force:
            Suites(self._workspace).check_not_needed(path)
        if path.suffix.lower() == ".json":
            return await self.write_text(await off_loop(lambda: to_json(comparison_json(comparison), indent=2)), path)
        return await self.write_content(await off_loop(comparison_content, comparison), path)

    async def write_content(self, content: ReportContent, path: Path) -> Path | None:
        """Writes a report as Markdown or HTML, whichever the path's extension names."""
        check_format(path, CONTENT_EXTENSIONS, "a report")
        convert = html_parts if path.suffix.lower() == ".html" else markdown_parts
        return await off_loop(lambda: self._write_pieces(path, encoded(map(encodable, convert(content)))))

    async def write_results(self, run: Run, positions: Sequence[int], path: Path) -> Path | None:
        """Writes some of a run's results as a JSON array. The other formats have figures that need the whole run."""
        if path.suffix.lower() != ".json":
            fix = "Name a .json file, or unmark them to export the whole run."
            raise RubyLabError("the marked results can be written only as JSON", where=path.name, fix=fix)
        results = (await self._history.open_run(run)).results
        assert isinstance(results, StoredResults)
        return await off_loop(lambda: self._write_pieces(path, encoded(_json_array(run, results.at(positions)))))

    async def write_text(self, text: str, path: Path) -> Path | None:
        """Writes text, such as a trace or a report, with a final newline."""
        return await asyncio.to_thread(write_output, self._workspace, path, encodable(text).encode() + b"\n")

    def _write_pieces(self, path: Path, pieces: Iterable[bytes]) -> Path | None:
        def unless_cancelled() -> Iterator[bytes]:
            yield from pieces
            # This is the last moment at which stopping leaves the old file as it was.
            report_progress(1, 1)

        return write_output(self._workspace, path, unless_cancelled())

    def new_path(self, typed: str) -> Path:
        """Resolves a typed path relative to the workspace's folder. Raises if the path already exists."""
        path = self._workspace.root / os.path.expanduser(typed)  # noqa: PTH111 - Path.expanduser can raise
        if os.path.lexists(path):
            raise RubyLabError("this already exists", where=typed or ".", fix="Choose another name.")
        return path

    async def _run_report(self, run_id: int) -> Report:
        record = await self._history.open(run_id)
        reviewed = await self._reviews.reviewed(record.run)
        correction = await self._samples.correction_if_labelled(record.run)
        return Report(partial(run_content, record, reviewed, correction), {"": record})

    async def _experiment_report(self, run_id: int) -> Report:
        ranking = await self._experiments.ranking(await self._history.experiment_runs(run_id))
        if not ranking.variants:
            raise RubyLabError("every run of this experiment is hidden")
        records = {
            f"{variant.letter}: {variant.label}": await self._history.open_run(variant.run)
            for variant in ranking.variants
        }
        return Report(partial(experiment_content, ranking, list(records.values())), records)


def _json_array(run: Run, results: Iterable[Result]) -> Iterator[str]:
    """Yields an indented JSON array in pieces, so that the results are never all in memory."""
    yield "["
    for index, result in enumerate(results):
        yield ",\n  " if index else "\n  "
        yield to_json(result_json(run, result.in_memory()), indent=2).replace("\n", "\n  ")
    yield "\n]\n"
