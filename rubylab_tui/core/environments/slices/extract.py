"""Takes a slice: chooses its rows, masks them as they stream by, and writes them to Parquet with a manifest."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.environment import (
    MANIFEST_FORMAT,
    EnvironmentConfig,
    ForeignKey,
    Manifest,
    Mask,
    Table,
    quoted,
)
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.shift import MOMENT
from rubylab_tui.core.environments.masking.field_names import PERSONAL
from rubylab_tui.core.environments.masking.masker import Masker
from rubylab_tui.core.environments.masking.memory import Memory, Origin
from rubylab_tui.core.environments.slices.catalogue import Catalogue
from rubylab_tui.core.environments.slices.parquet import open_duckdb, pack_mixed, write_parquet
from rubylab_tui.core.environments.slices.personal_data import column_for_field, with_masks
from rubylab_tui.core.environments.slices.selection import Selection
from rubylab_tui.core.environments.slices.source import MIXED_TYPE, open_source, parse_url, text_literal
from rubylab_tui.core.environments.slices.table_kinds import is_about_people, key_value_columns
from rubylab_tui.core.environments.slices.unix_times import with_unix_times
from rubylab_tui.core.files.blobs import hash_of
from rubylab_tui.core.network.settings import Network

Report = Callable[[str], None]
"""Receives progress messages."""
Samples = dict[str, list[Sequence[Any]]]
"""The first rows of each table, by the table's name."""

_SAMPLE_ROWS = 1000
_ROWS_PER_REPORT = 20_000
_NON_ISO_DATE = re.compile(r"\d[/. ]\w+[/. ]\d")


@immutable(kw_only=True)
class SliceRequest:
    """The database to take a slice of, and the settings to take it with."""

    url: str
    folder: Path
    """The folder that a relative path in `url` starts from."""
    config: EnvironmentConfig
    as_of: datetime
    network: Network


def plan_slice(request: SliceRequest) -> Manifest:
    """Returns the manifest that a slice would have, without its counts of rows. Nothing is written."""
    with _open_and_plan(request) as (_, plan, _):
        return plan


def take_slice(request: SliceRequest, memory: Memory, into: Path, report: Report) -> Manifest:
    """Writes a slice's Parquet files into a folder, and returns its manifest.

    `memory` learns the people and their pseudonyms. `report` gets progress messages, and may raise to stop.
    """
    with _open_and_plan(request) as (selection, plan, samples):
        report("Following foreign keys")
        selection.follow_links()
        # The user may have chosen to keep a column that an earlier slice masked.
        memory.forget(Origin.SLICE)
        masker = Masker(memory, Origin.SLICE)
        # Any table's text may mention a person, so all the people are learned before the first row is written.
        for table in plan.tables:
            _learn_people(table, samples[table.name], selection, masker, report)
        for table, sample in _uncopied_people(selection, request.config):
            _learn_people(table, sample, selection, masker, report)
        tables = [_write_table(table, selection, masker, into, report) for table in plan.tables]
        if request.config.pseudonyms:
            before = tuple(map(masker.mask_sql, plan.before))
            after = tuple(map(masker.mask_sql, plan.after))
            plan = replace(plan, before=before, after=after)
    return replace(plan, tables=_with_dangling_counts(tables, into))


@contextlib.contextmanager
def _open_and_plan(request: SliceRequest) -> Iterator[tuple[Selection, Manifest, Samples]]:
    """Plans a slice, and keeps the source open so that its rows are read from the same snapshot as the plan."""
    url = parse_url(request.url)
    with open_source(url, request.folder, request.network) as source:
        selection = Selection(source, request.config, request.as_of)
        samples = {name: selection.sample(table, _SAMPLE_ROWS) for name, table in selection.tables.items()}
        catalogue = selection.catalogue
        before, after = source.schema_statements(selection.tables, catalogue.excluded)
        config = replace(request.config, people=catalogue.for_heirs_too(request.config.people))
        tables = with_masks(with_unix_times(selection.tables, samples), samples, config)
        warnings = [(name, text) for name, text in source.lost_features() if name not in catalogue.left_out]
        warnings += [*catalogue.warnings(), *_unread_people_warnings(catalogue)]
        for table in tables:
            warnings += [(table.name, text) for text in _unshifted_date_warnings(table, samples[table.name], config)]
        plan = Manifest(
            format=MANIFEST_FORMAT,
            dialect=source.dialect,
            # The manifest goes into git, so it has neither the host nor the password.
            source=f"{url.get_backend_name()}: {Path(url.database or '').name}",
            as_of=request.as_of.isoformat(timespec="seconds"),
            tables=tuple(tables),
            left_out=tuple(catalogue.left_out),
            doubts=tuple(warnings),
            before=tuple(before),
            after=tuple(after),
        )
        yield selection, plan, samples


def _unshifted_date_warnings(table: Table, sample: Sequence[Sequence[Any]], config: EnvironmentConfig) -> Iterator[str]:
    """Warns of columns that seem to hold dates, and would stay as they are while the rest of their row is shifted."""
    configured = {name.split("/")[0].casefold() for name in (*config.rules.exempt, *config.rules.inside)}
    for index, column in enumerate(table.columns):
        name = f"{table.name}.{column.name}"
        values = [str(row[index]) for row in sample if row[index]]
        if name.casefold() in configured or not values or column.type.startswith(("DATE", "TIME")):
            continue
        if column.written and column.type != "JSON":
            if any(_NON_ISO_DATE.search(value) and not MOMENT.search(value) for value in values):
                yield f"has dates in {column.name} that are not ISO 8601, and will not move"
        elif sum(1 for value in values if MOMENT.match(value)) > len(values) / 2:
            yield f"has dates in {column.name} that will not move without --inside {name}=text"


def _uncopied_people(selection: Selection, config: EnvironmentConfig) -> Iterator[tuple[Table, list[Sequence[Any]]]]:
    """Yields the left-out tables of people and the tables with excluded columns, each with its masks and a sample.

    They are needed because text inside the slice may still name those people.
    """
    for whole, readable in selection.catalogue.uncopied():
        copied = selection.tables.get(whole.name)
        if readable is None or not (copied or is_about_people(whole)):
            continue
        sample = selection.sample(readable, _SAMPLE_ROWS)
        samples = {whole.name: sample}
        tables = with_unix_times({whole.name: readable}, samples)
        [table] = with_masks(tables, samples, EnvironmentConfig(pseudonyms=config.pseudonyms))
        # The copied columns are learned with the masks that the plan gave them.
        in_slice = {column.name for column in copied.columns} if copied else set()
        columns = tuple(replace(each, mask=Mask.KEEP) if each.name in in_slice else each for each in table.columns)
        yield replace(table, columns=columns), sample


def _unread_people_warnings(catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """Warns of the tables of people that cannot be read in full, since those people's names cannot be looked for."""
    for table, _ in catalogue.uncopied():
        if is_about_people(table) and not catalogue.can_read(table.name, (column.name for column in table.columns)):
            yield table.name, "cannot be read in full, so the names of its people may stay in the slice's text"


def _learn_people(
    table: Table, sample: Sequence[Sequence[Any]], selection: Selection, masker: Masker, report: Report
) -> None:
    """Shows the masker every value in the table that may identify a person."""
    if indexes := key_value_columns(table):
        key_column, value_column = (table.columns[index] for index in indexes)
        for field, value in selection.rows_with_people(table, [key_column.name, value_column.name]):
            masker.learn([column_for_field(value_column, field)], [[value]])
    columns = []
    for index, column in enumerate(table.columns):
        is_masked_text = column.mask is not Mask.KEEP and column.type != "BLOB"
        # JSON can have personal fields, whatever its column is called.
        if column.mask in PERSONAL or (is_masked_text and any(_looks_like_json(row[index]) for row in sample)):
            columns.append(column)
    if columns:
        rows = selection.rows_with_people(table, [column.name for column in columns])
        masker.learn(columns, _with_progress(rows, f"Finding people in {table.name}", report))


def _looks_like_json(value: Any) -> bool:
    return str(value).lstrip().startswith(("{", "[", '"{', '"['))


def _with_progress(rows: Iterator[Sequence[Any]], stage: str, report: Report) -> Iterator[Sequence[Any]]:
    for number, row in enumerate(rows):
        if number % _ROWS_PER_REPORT == 0:
            report(f"{stage}: {number:,} rows")
        yield row


def _write_table(table: Table, selection: Selection, masker: Masker, into: Path, report: Report) -> Table:
    """Writes a table's masked rows to Parquet. Returns the table with its file, its hash and its counts."""
    changed_counts = Counter[int]()
    key_value = key_value_columns(table)
    masked_columns = [(index, column) for index, column in enumerate(table.columns) if column.mask is not Mask.KEEP]
    mixed_indexes = [index for index, column in enumerate(table.columns) if column.type == MIXED_TYPE]

    def mask_row(real: Sequence[Any]) -> list[Any]:
        row = list(real)
        for index, column in masked_columns:
            if key_value and index == key_value.value:
                column = column_for_field(column, real[key_value.key])
            row[index] = masker.mask_value(column, real[index])
            if row[index] != real[index]:
                changed_counts[index] += 1
        for index in mixed_indexes:
            row[index] = pack_mixed(row[index])
        return row

    rows = selection.rows(table, [column.name for column in table.columns])
    path = into / "table.parquet"
    count = write_parquet(table, map(mask_row, _with_progress(rows, f"Writing {table.name}", report)), path)
    content_hash = hash_of(path)
    # The hash is in the name, so a new slice never overwrites a file that an older manifest refers to.
    safe_name = re.sub(r"[^A-Za-z0-9_.-]", "_", table.name)[:60]
    file_name = f"{safe_name}-{content_hash[:12]}.parquet"
    path.rename(into / file_name)
    columns = tuple(replace(column, masked=changed_counts[index]) for index, column in enumerate(table.columns))
    return replace(table, columns=columns, rows=count, file=file_name, content=content_hash)


def _with_dangling_counts(tables: list[Table], folder: Path) -> tuple[Table, ...]:
    """Counts, for each foreign key, the written rows that point to a row that is not in the slice."""
    files = {table.name: f"read_parquet({text_literal(str(folder / table.file))})" for table in tables}
    with open_duckdb(folder) as duck:

        def with_count(table: Table, link: ForeignKey) -> ForeignKey:
            pairs = zip(map(quoted, link.columns), map(quoted, link.references), strict=True)
            # The two ends of a foreign key can have different types, so they are compared as text.
            matches = " AND ".join(f"c.{child}::VARCHAR = p.{parent}::VARCHAR" for child, parent in pairs)
            is_set = " AND ".join(f"c.{quoted(name)} IS NOT NULL" for name in link.columns)
            join = f"{files[table.name]} c ANTI JOIN {files[link.parent]} p ON {matches}"
            [(count,)] = duck.execute(f"SELECT count(*) FROM {join} WHERE {is_set}").fetchall()
            return replace(link, dangling=count)

        return tuple(replace(table, links=tuple(with_count(table, link) for link in table.links)) for table in tables)
