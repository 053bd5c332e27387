"""Gathers what the report of one run shows, besides its totals."""

from collections.abc import Sequence

from rubylab_tui.core.analysis.outlines import outlines_by_position
from rubylab_tui.core.analysis.repeats import flaky_cases
from rubylab_tui.core.analysis.retries import RetryChanges, retry_changes
from rubylab_tui.core.domain.correction import Correction
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import Result, Scored
from rubylab_tui.core.domain.run import Run, Snapshot
from rubylab_tui.core.domain.totals import Reviewed
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.retries import Retries
from rubylab_tui.core.lab.reviews import Reviews
from rubylab_tui.core.lab.samples import Samples


@immutable(kw_only=True)
class RunReport:
    """A run, with everything that is worked out from it for a report."""

    run: Run
    snapshot: Snapshot
    results: list[Result] | None
    """The results of one case, if the report is about only that case."""
    outlines: list[Result]
    """What the figures of environments and stages need of the results. See `analysis/outlines.py`."""
    flaky: Sequence[str]
    reviewed: Reviewed | None
    correction: Correction | None
    changes: RetryChanges | None
    """What a retry fixed and broke. It is None for any other run."""
    untried: list[str]
    """After a retry, the cases that the agent as it is now has not been tried on."""

    def json_without_results(self) -> dict[str, Json]:
        """Returns the run's JSON apart from `results`, which may be too many to hold at once."""
        from rubylab_tui.core.reports.json.judging import correction_json
        from rubylab_tui.core.reports.json.runs import run_json_with_sums

        body = run_json_with_sums(self.run, self.outlines)
        body |= {"reviewed": to_jsonable(self.reviewed), "corrected": correction_json(self.correction)}
        if self.changes:
            body |= {"fixed": self.changes.fixed, "broken": self.changes.broken, "untried": self.untried}
            body["same_agent"] = self.changes.is_same_agent
        return body


class RunReports:
    """Reads a run for a report, without holding all its results in memory."""

    def __init__(self, history: History, retries: Retries, reviews: Reviews, samples: Samples) -> None:
        self._history = history
        self._retries = retries
        self._reviews = reviews
        self._samples = samples

    async def read(self, run: Run, case_id: str | None = None) -> RunReport:
        """Reads the whole run, or one case of it with its traces."""
        snapshot = await self._history.snapshot(run.id)
        results, outlines = None, []
        if case_id:
            results = outlines = await self._history.results_of(run.id, case_id)
        elif run.environment or snapshot.agent.stages:
            record = await self._history.open_run(run)
            outlines = list((await off_loop(outlines_by_position, record.results)).values())
        scores: Sequence[Scored] = results or []
        if results is None and (run.options.retry_of or run.options.repeat > 1):
            scores = await self._history.scores(run.id)
        changes = retry_changes(await self._history.standings_before(run), scores) if run.options.retry_of else None
        return RunReport(
            run=run,
            snapshot=snapshot,
            results=results,
            outlines=outlines,
            flaky=flaky_cases(scores),
            reviewed=await self._reviews.reviewed(run),
            correction=await self._samples.correction_if_labelled(run),
            changes=changes,
            untried=await self._retries.rest_to_offer(run),
        )
