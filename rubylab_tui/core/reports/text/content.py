"""Decides what the report of a run or an experiment says, before a format turns it into Markdown, HTML or a sheet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any

from rubylab_tui.core.analysis.experiment_results import cases_across, results_for_tables
from rubylab_tui.core.analysis.experiments import Ranking
from rubylab_tui.core.domain.correction import Correction
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.input_summary import input_preview
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun, Run
from rubylab_tui.core.domain.stored_results import TrialScore, results_at
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Reviewed
from rubylab_tui.core.files.spilled_list import SpilledList
from rubylab_tui.core.reports.text import figures, retries, run_remarks
from rubylab_tui.core.reports.text.answers import answer_text, value_text
from rubylab_tui.core.reports.text.early_stopping import dropped_sentence
from rubylab_tui.core.reports.text.experiments import plot_points, ranking_notes, ranking_summary, ranking_tables
from rubylab_tui.core.reports.text.insights import run_insights
from rubylab_tui.core.reports.text.prompt_versions import tested_texts
from rubylab_tui.core.reports.text.ranking_table import shared_figures_line
from rubylab_tui.core.reports.text.tables import TextTable


@immutable
class Failure:
    """A case that went wrong, with its input, what was expected and what was answered."""

    title: str
    input: str
    expected: str
    outputs: dict[str, str]
    """What the run or each variant answered, by the heading to show above it."""

    @property
    def texts(self) -> dict[str, str]:
        """The input, the expected output and the outputs, by their headings."""
        return {"Input": self.input, "Expected": self.expected, **self.outputs}

    @property
    def size(self) -> int:
        return len(self.input) + len(self.expected) + sum(map(len, self.outputs.values()))


class LazyFailures(Sequence[Failure]):
    """Failures that are made when they are first wanted, since some formats show only a few of them, or none."""

    def __init__(self, failures: Iterator[Failure], length: int) -> None:
        self._unmade = failures
        self._length = length
        self._made: SpilledList[Failure] = SpilledList()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        wanted = range(self._length)[index]
        last = max(wanted, default=-1) if isinstance(wanted, range) else wanted
        while len(self._made) <= last:
            failure = next(self._unmade)
            self._made.append(failure, failure.size)
        return self._made[wanted.start : wanted.stop : wanted.step] if isinstance(wanted, range) else self._made[wanted]


@immutable(kw_only=True)
class ReportContent:
    """Everything that a report shows. Every string in it is plain text, which each format must escape."""

    title: str
    lines: list[str]
    """The sentences of summary that go under the title."""
    tables: list[TextTable]
    failures: Sequence[Failure]
    points: list[tuple[str, float, float]] = field(default_factory=list)
    """Each variant's letter, cost per case in USD and score, for the plot."""
    prompts: dict[str, str] = field(default_factory=dict)
    """The whole text of each prompt that was tested, by its heading."""
    prompts_heading: str = "What was tested"
    failures_heading: str = "Failures"
    is_ci_summary: bool = False
    """Whether its Markdown must be small enough for the summary of a CI job."""


def run_content(
    record: FullRun, reviewed: Reviewed | None = None, correction: Correction | None = None
) -> ReportContent:
    """Returns the report of one run. `reviewed` and `correction` come from its labels, if it has any."""
    run = record.run
    found = run_insights(record)
    failed = [position for position, trial in enumerate(found.insights.trials) if trial.status.is_failure]
    failures = (_trial_failure(run, result) for result in results_at(record.results, failed))
    return ReportContent(
        title=run_title(run),
        lines=run_lines(run, reviewed, correction),
        tables=found.tables,
        prompts=_tested_prompts({"": record}),
        failures=LazyFailures(failures, len(failed)),
    )


def _tested_prompts(records: Mapping[str, FullRun]) -> dict[str, str]:
    """Returns the prompts of the variants, which are given by letter. A text that several share is listed once."""
    users: dict[tuple[str, str], list[str]] = {}
    for letter, record in sorted(records.items()):
        # Another bot made the outputs of an imported run, and its prompt is not known.
        if not record.run.options.imported_from:
            for title, text in tested_texts(record.snapshot.agent).items():
                users.setdefault((title, text), []).append(letter)
    prompts = {}
    for (title, text), letters in users.items():
        versions = dict.fromkeys(records[letter].run.prompt_version for letter in letters)
        about = [f"v{version}" for version in versions if version]
        if any(letters):
            about.append(f"{'variants' if len(letters) > 1 else 'variant'} {' '.join(letters)}")
        prompts[f"{title} ({', '.join(about)})" if about else title] = text
    return prompts


def run_title(run: Run) -> str:
    return f"Run {run.id}: {run.agent} on {run.suite}"


def run_lines(run: Run, reviewed: Reviewed | None = None, correction: Correction | None = None) -> list[str]:
    """Returns the sentences that sum up a run."""
    totals = run.totals
    progress = f"{run.status.title()}: {totals.finished:,} of {count(totals.total, 'trial')}"
    counts = f"{totals.passed:,} passed, {totals.failed:,} failed, {figures.errors(totals)}"
    if totals.ungraded:
        counts += f", {totals.ungraded:,} ungraded"
    lines = [
        ", ".join(filter(None, (progress, run.model, *run_remarks.remarks(run)))) + ".",
        f"Pass rate {figures.rate(totals)}: {counts}.",
    ]
    for line in (*figures.judged_figures(totals, reviewed, correction), figures.measures(run)):
        # The terminal separates these figures with spaces, which HTML and Markdown would collapse.
        lines.append(line.replace("   ", ", ") + ".")
    if reused := retries.reused_answers(run):
        lines.append(reused)
    if audit := figures.audit_line(totals):
        lines.append(audit)
    if dropped := dropped_sentence(run):
        lines.append(dropped)
    return lines


def _trial_failure(run: Run, result: Result) -> Failure:
    case = result.case
    trial = f"{case.id} #{result.repeat}" if run.options.repeat > 1 else case.id
    return Failure(
        title=f"{trial}: {result.status}, {result.verdict.summary}",
        input=case.input_text,
        expected=value_text(case.expected_output),
        outputs={"Actual": answer_text(result)},
    )


def experiment_content(ranking: Ranking, records: Sequence[FullRun]) -> ReportContent:
    """Returns the report of an experiment. `records` has each variant's run, in the ranking's order."""
    letters = [variant.letter for variant in ranking.variants]
    variants = [record.results for record in records]
    grid = []
    failures: SpilledList[Failure] = SpilledList()
    cases = 0

    def is_missed(by_variant: list[list[TrialScore]]) -> bool:
        nonlocal cases
        cases += 1
        return any(trial.status.is_failure for trials in by_variant for trial in trials)

    for by_variant in cases_across(variants, is_missed):
        case = next(result.case for trials in by_variant for result in trials)
        grid.append([case.id, input_preview(case), *map(figures.grid_cell, by_variant)])
        outputs = _variant_outputs(letters, by_variant)
        failure = Failure(case.id, case.input_text, value_text(case.expected_output), outputs)
        failures.append(failure, failure.size)
    results = results_for_tables(variants)
    tables = ranking_tables(ranking, results)
    if grid:
        tables.append(TextTable("Cases that some variant missed", ("Case", "Input", *letters), grid))
    run = records[0].run
    size = f"{count(len(records), 'variant')} on {count(cases, 'case')}"
    if run.options.repeat > 1:
        size += f", {run.options.repeat} repeats each"
    return ReportContent(
        title=f"Experiment {ranking.id}: {run.suite_agent} on {run.suite}",
        lines=[
            ranking_summary(ranking),
            *ranking_notes(ranking, results),
            f"{size}. {shared_figures_line(ranking)}".strip(),
        ],
        tables=tables,
        failures=failures,
        points=plot_points(ranking),
        prompts=_tested_prompts(dict(zip(letters, records, strict=True))),
    )


def _variant_outputs(letters: Sequence[str], by_variant: Sequence[Sequence[Result]]) -> dict[str, str]:
    """Returns each variant's output for one case: that of its first failed repeat, or else of its first repeat."""
    outputs = {}
    for letter, trials in zip(letters, by_variant, strict=True):
        if trials:
            example = next((result for result in trials if result.status.is_failure), trials[0])
            outputs[f"{letter} ({example.status})"] = answer_text(example)
    return outputs
