"""Describes an environment in sentences and tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import field
from datetime import UTC, datetime

from rubylab_tui.core.analysis.realism import realism_warnings
from rubylab_tui.core.domain.environment import (
    TIME_TYPES,
    Column,
    EnvironmentConfig,
    Manifest,
    Mask,
    MissingData,
    Table,
)
from rubylab_tui.core.domain.filter_values import is_private
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.environments.recordings.recording import Recording
from rubylab_tui.core.reports.text.repeating import other_key_warnings
from rubylab_tui.core.reports.text.tables import TextTable, wrapping


@immutable(kw_only=True)
class EnvironmentSummary:
    """An environment as lists and reports show it: its settings, its data slice and its recording."""

    name: str
    config: EnvironmentConfig = field(default_factory=EnvironmentConfig)
    slice: Manifest | None = None
    recording: Recording | None = None
    fingerprint: str = ""
    """Empty if the environment is only planned, or has a `problem`."""
    problem: str = ""
    lacks_key: bool = False
    """Whether the recording was masked with a key that the workspace does not have."""
    lacks_slice_key: bool = False
    """Whether the slice was. In a plan, this is about the slice that would be replaced."""
    missing: tuple[MissingData, ...] = ()

    @property
    def as_of(self) -> str:
        """The moment that the data is from, in ISO 8601, or "" if there is no data."""
        if self.slice:
            return self.slice.as_of
        if self.recording:
            return datetime.fromtimestamp(self.recording.at, UTC).isoformat(timespec="seconds")
        return ""

    @property
    def tables(self) -> Sequence[Table]:
        return self.slice.tables if self.slice else ()

    @property
    def calls(self) -> Counter[str]:
        """The number of recorded calls of each tool, by "server.tool"."""
        trajectories = self.recording.trajectories if self.recording else ()
        return Counter(f"{call.server}.{call.tool}" for trajectory in trajectories for call in trajectory.exchanges)

    @property
    def contents(self) -> str:
        """A few words on its contents, such as "3 tables, 120 rows", or else its problem."""
        parts = []
        if self.tables:
            rows = sum(table.rows for table in self.tables)
            parts.append(f"{count(len(self.tables), 'table')}, {count(rows, 'row')}")
        if self.recording:
            parts.append(f"{count(self.calls.total(), 'call')} of {count(len(self.recording.trajectories), 'trial')}")
        if parts and self.missing:
            parts.append("data is missing")
        if self.lacks_key or self.lacks_slice_key:
            parts.append("another pseudonym key")
        return self.problem or "; ".join(parts) or "no data here"


@immutable(kw_only=True)
class MaskedMention:
    """A real value in one field of a case, and the pseudonym that the environment has in its place."""

    suite: str
    """The suite, as AGENT/SUITE."""
    case: str
    field: str
    value: str
    pseudonym: str


def environment_lines(summary: EnvironmentSummary) -> list[str]:
    """Says what an environment holds, where that came from, and what was done to protect personal data."""
    rules = summary.config.rules
    is_plan = not summary.fingerprint
    if is_plan:
        lines = [f"The plan for {summary.name}, as of {summary.as_of}."]
    else:
        lines = [f"{summary.name}@{summary.fingerprint[:8]}: {summary.contents}."]
        if summary.as_of:
            step = f" Dates are shifted by whole {rules.step}s." if rules.step in ("day", "week") else ""
            lines.append(f"As of {summary.as_of}.{step}")
    if summary.slice:
        file_engine = "SQLite" if summary.slice.dialect == "sqlite" else "DuckDB"
        engine = "PostgreSQL" if rules.server else file_engine
        lines.append(f"From {summary.slice.source}. Each trial gets its own {engine} database.")
        if summary.config.pseudonyms:
            lines.append("Other text is searched for names, contact details, and card, bank and ID numbers.")
        else:
            lines.append("Pseudonyms are off: personal data is written as it is.")
    lines += slice_key_lines(summary)
    if summary.recording:
        lines += recording_lines(summary)
    return lines + missing_lines(summary)


def slice_key_lines(summary: EnvironmentSummary) -> list[str]:
    """Says so if the slice was masked with another key than the workspace's."""
    return other_key_warnings(summary.name, in_slice=summary.lacks_slice_key, in_recording=False)


def missing_lines(summary: EnvironmentSummary) -> list[str]:
    """Says what data a run would lack, and how to get it."""
    return [f"Runs are refused, because {each.problem}. {each.fix}" for each in summary.missing]


def recording_lines(summary: EnvironmentSummary) -> list[str]:
    """Says whether the recording is masked, and what to do if it cannot be used as the settings intend."""
    if summary.lacks_key:
        return other_key_warnings(summary.name, in_slice=False, in_recording=True)
    if summary.recording and summary.recording.replacements:
        return ["Personal data in the recorded calls and replies is replaced with pseudonyms."]
    lines = ["The recorded replies are as they came, with no pseudonyms."]
    if summary.config.pseudonyms:
        lines.append("They will be masked when you next record into this environment, or take its slice.")
    return lines


def mention_tables(mentions: Sequence[MaskedMention]) -> list[TextTable]:
    """Returns a table for each suite whose cases name a masked value."""
    rows_by_suite: dict[str, list[list[str]]] = {}
    for each in mentions:
        rows_by_suite.setdefault(each.suite, []).append([each.case, each.field, each.value, each.pseudonym])
    headers = ("Case", "In", "Real value", "Use instead")
    title = "Cases of {} that name a masked value"
    return wrapping([TextTable(title.format(suite), headers, rows) for suite, rows in rows_by_suite.items()])


def environment_tables(summary: EnvironmentSummary) -> list[TextTable]:
    """Returns the tables that describe an environment, or the plan of a slice that has not been taken yet."""
    tables = [*realism_tables(summary), _personal_data_table(summary)]
    # The user checks the searched columns before any data is copied, so only a plan (no fingerprint) lists them.
    if not summary.fingerprint:
        tables.append(_searched_table(summary, Mask.FREE_TEXT, "Searched as free text"))
        tables.append(_searched_table(summary, Mask.SCRUB, "Scrubbed: a lone name is kept"))
    tables += [_dates_table(summary), _filters_table(summary), _sizes_table(summary)]
    # Once the slice is taken, the tables that it lacks are among the warnings about realism.
    if summary.slice and not summary.fingerprint:
        tables.append(TextTable("Left out", ("Table",), [[name] for name in summary.slice.left_out]))
    return wrapping([*tables, _recorded_tools_table(summary)])


def realism_tables(summary: EnvironmentSummary) -> list[TextTable]:
    """Returns a table of signs that could tell an agent that the data is not real. With no signs, there is no table."""
    if summary.slice is None:
        return []
    # A plan has no rows yet, so it has only the warnings that were found while planning.
    warnings = realism_warnings(summary.slice) if summary.fingerprint else summary.slice.doubts
    return wrapping([TextTable("Realism", ("Table", "Warning"), [list(warning) for warning in warnings])])


def _personal_data_table(summary: EnvironmentSummary) -> TextTable:
    """Lists the columns that hold personal data, with how each is masked and why."""
    headers = ["Column", "Masked as", "Why"]
    if summary.fingerprint:
        headers.append("Changed")
    rows = []
    for table in summary.tables:
        for column in table.columns:
            if column.why or column.masked:
                row = [f"{table.name}.{column.name}", column.mask.replace("_", " "), column.why or "mentions people"]
                rows.append([*row, f"{column.masked:,}"] if summary.fingerprint else row)
    return TextTable("People", headers, rows)


def _searched_table(summary: EnvironmentSummary, mask: Mask, title: str) -> TextTable:
    rows = []
    for table in summary.tables:
        if names := [column.name for column in table.columns if column.mask is mask]:
            rows.append([table.name, ", ".join(names)])
    return TextTable(title, ("Table", "Columns"), rows)


def _dates_table(summary: EnvironmentSummary) -> TextTable:
    return TextTable("Dates", ("Column", "In a run it"), [list(row) for row in date_columns(summary).items()])


def date_columns(summary: EnvironmentSummary) -> dict[str, str]:
    """Says what a run does with each column that holds dates, by TABLE.COLUMN."""
    return {
        f"{table.name}.{column.name}": handling
        for table in summary.tables
        for column in table.columns
        if (handling := _date_handling(table, column, summary.config))
    }


def _filters_table(summary: EnvironmentSummary) -> TextTable:
    private = "kept out of git, in .rubylab/filters/, since it may hold personal data"
    rows = [[table, private if is_private(sql) else sql] for table, sql in summary.config.where.items()]
    return TextTable("Filters", ("Table", "Filter"), rows)


def _date_handling(table: Table, column: Column, config: EnvironmentConfig) -> str:
    """Says whether a run shifts the column's dates to the present. Returns "" if the column holds no dates."""
    name = f"{table.name}.{column.name}".casefold()
    if name in map(str.casefold, config.rules.exempt):
        return "stays"
    if column.type.removesuffix("[]") in TIME_TYPES:
        return "shifted"
    # Dates held in text or numbers need an encoding. One that the user declared (`inside`) wins over the detected one
    # (`written`). A declared place is TABLE.COLUMN, which a JSON Pointer may follow.
    for place, encoding in config.rules.inside.items():
        if place.split("/")[0].casefold() == name:
            return f"shifted, as {encoding}"
    return f"shifted, as {column.written}" if column.written else ""


def _sizes_table(summary: EnvironmentSummary) -> TextTable:
    is_plan = not summary.fingerprint
    if is_plan:
        rows = [[table.name, f"{table.source_rows:,}"] for table in summary.tables]
        return TextTable("Tables", ("Table", "In the source"), rows)
    rows = [[table.name, f"{table.rows:,}", f"{table.source_rows:,}"] for table in summary.tables]
    return TextTable("Tables", ("Table", "Rows", "In the source"), rows)


def _recorded_tools_table(summary: EnvironmentSummary) -> TextTable:
    tools_by_server = summary.recording.tools if summary.recording else {}
    names = [f"{server}.{tool.name}" for server, tools in tools_by_server.items() for tool in tools]
    calls = summary.calls
    return TextTable("Recorded tools", ("Tool", "Calls"), [[name, f"{calls[name]:,}"] for name in names])
