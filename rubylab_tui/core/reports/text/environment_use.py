"""Describes how much of what a run asked for was in its environment."""

from collections.abc import Sequence
from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.values import preview
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.tables import ResultsByVariant, TextTable, non_empty, with_letter, wrapping

_MAX_MISS_ROWS = 30


@immutable
class ReplayCoverage:
    """How much of what a run's trials asked for was in their environment."""

    replayed: int
    """The number of tool calls that the recording answered."""
    missed: dict[str, list[str]]
    """Each call that the recording lacks, with the cases that made it."""
    absent: dict[str, list[str]]
    """Each table that the slice lacks, with the cases that asked for it."""
    answered_queries: int = 0
    dialect_misses: dict[str, list[str]] = field(default_factory=dict)
    """Each query that failed only because DuckDB serves the slice, with the cases that sent it."""

    @classmethod
    def of(cls, results: Sequence[Result]) -> "ReplayCoverage":
        replayed = answered_queries = 0
        dialect_misses: dict[str, list[str]] = {}
        missed: dict[str, list[str]] = {}
        absent: dict[str, list[str]] = {}
        for result in results:
            use = result.answer.visit
            if use is None:
                continue
            replayed += use.replayed
            answered_queries += use.answered_queries
            for sql in use.dialect_misses:
                dialect_misses.setdefault(sql, []).append(result.case.id)
            for call in use.missed:
                missed.setdefault(call, []).append(result.case.id)
            for table in use.absent_tables:
                absent.setdefault(table, []).append(result.case.id)
        return cls(replayed, missed, absent, answered_queries, dialect_misses)

    @property
    def hits(self) -> int:
        return self.replayed + self.answered_queries

    @property
    def misses(self) -> int:
        return sum(map(len, [*self.missed.values(), *self.dialect_misses.values()]))

    @property
    def share(self) -> float | None:
        """The fraction of calls and queries that the environment answered, or None if there were no calls."""
        calls = self.hits + self.misses
        return self.hits / calls if calls else None


def environment_use_tables(variants: ResultsByVariant, *, whole: bool = False) -> list[TextTable]:
    """Returns the tables on how many calls the recording answered, and on what the environment lacked.

    A run's report has only the commonest misses. With `whole`, every miss and every case is listed.
    """
    shares = []
    callers = []
    for letter, results in variants.items():
        coverage = ReplayCoverage.of(results)
        if coverage.share is not None:
            share = with_letter(letter, figures.percent(coverage.share))
            shares.append([share, f"{coverage.hits:,}", f"{coverage.misses:,}"])
            called = (
                each.position
                for each in results
                if (use := each.answer.visit) and (use.replayed or use.answered_queries or use.misses)
            )
            callers.append(ResultGroup.of("Called the environment", called))
    every = [result for results in variants.values() for result in results]
    missed: dict[str, list[Result]] = {}
    absent: dict[str, list[Result]] = {}
    other_dialect: dict[str, list[Result]] = {}
    for result in every:
        if use := result.answer.visit:
            for call in use.missed:
                missed.setdefault(call, []).append(result)
            for table in use.absent_tables:
                absent.setdefault(table, []).append(result)
            for sql in use.dialect_misses:
                other_dialect.setdefault(sql, []).append(result)
    title, answered = "The recording's coverage", "Replayed"
    if other_dialect or any(result.answer.visit.answered_queries for result in every if result.answer.visit):
        title, answered = "The environment's coverage", "Calls and queries"
    keep = wrapping if whole else non_empty
    return keep(
        [
            TextTable(title, ("Answered", answered, "Missed"), shares, groups=callers),
            _commonest("What to record next", ("Call", "Times", "Cases"), missed, whole),
            _commonest(
                "Queries that failed only because DuckDB serves the slice",
                ("Query", "Times", "Cases"),
                other_dialect,
                whole,
            ),
            _commonest("Tables that were asked for and not found", ("Table", "Trials", "Cases"), absent, whole),
        ]
    )


def _commonest(title: str, headers: Sequence[str], askers: dict[str, list[Result]], whole: bool) -> TextTable:
    """Returns a row for each of the most often missed calls or tables, with its count and its cases."""
    ranked = sorted(askers.items(), key=lambda item: -len(item[1]))[: None if whole else _MAX_MISS_ROWS]
    rows = [
        [name, f"{len(results):,}", ", ".join(dict.fromkeys(each.case.id for each in results))]
        for name, results in ranked
    ]
    groups = [ResultGroup.of(f"Asked for {name}", (each.position for each in results)) for name, results in ranked]
    return TextTable(title, headers, rows if whole else [list(map(preview, row)) for row in rows], groups=groups)
