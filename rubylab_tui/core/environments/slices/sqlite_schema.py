"""Copies the CREATE statements of a SQLite source, without the parts that need an excluded table or column."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace

from rubylab_tui.core.domain.environment import Table, all_quoted, quoted
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.environments.sqlite_names import names_in


@immutable
class CopiedSchema:
    """The statements that rebuild a slice's schema."""

    before: list[str] = field(default_factory=list)
    """The tables."""
    after: list[str] = field(default_factory=list)
    """The indexes, views and triggers. They come after the rows, so that loading is quick and fires no trigger."""
    lost: list[tuple[str, str]] = field(default_factory=list)
    """What was left out, as (table or view name, description) pairs."""


def copy_schema(
    connection: sqlite3.Connection, originals: Sequence[Table], tables: Mapping[str, Table], excluded: Collection[str]
) -> CopiedSchema:
    """Returns the schema of a slice that has `tables`, out of the source's `originals`."""
    reduced = {}
    for original in originals:
        if _is_reduced(original, tables.get(original.name)):
            # The foreign keys from environment.toml are no part of the source's schema.
            links = tuple(link for link in original.links if link in tables[original.name].links)
            reduced[original.name] = replace(tables[original.name], links=links)
    # A statement cannot be copied if it mentions all the names of one of these sets.
    missing = [{name.casefold()} for name in excluded]
    for table in reduced.values():
        missing += [{table.name.casefold(), name.casefold()} for name in _missing_columns(connection, table)]

    query = "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY rowid"
    entries = connection.execute(query).fetchall()
    views = [name for kind, name, _, _ in entries if kind == "view"]
    wanted = {name.casefold() for name in (*tables, *views)}
    schema = CopiedSchema()
    for kind, name, owner, sql in entries:
        if owner.casefold() not in wanted:
            continue
        if kind == "table" and name in reduced:
            schema.before.append(_create_table_sql(connection, reduced[name]))
            if names_in(sql) & {"check", "collate", "as", "virtual"}:
                schema.lost.append((name, "is rebuilt without its CHECKs, collations and generated columns"))
        elif kind == "table":
            schema.before.append(sql)
        elif any(names <= names_in(sql) for names in missing):
            schema.lost.append((owner, f"lacks the {kind} {name}, which uses something that is excluded"))
            missing.append({name.casefold()})
        else:
            schema.after.append(sql)
    return schema


def _is_reduced(original: Table, sliced: Table | None) -> bool:
    if sliced is None:
        return False
    return len(sliced.columns) < len(original.columns) or not set(original.links) <= set(sliced.links)


def _missing_columns(connection: sqlite3.Connection, table: Table) -> set[str]:
    """Returns the columns that a rebuilt table lacks, which are the excluded ones and the generated ones."""
    in_source = {name for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", [table.name])}
    return in_source - {column.name for column in table.columns}


def _create_table_sql(connection: sqlite3.Connection, table: Table) -> str:
    """Writes a CREATE TABLE from the table's description, since the source's own names something that is excluded."""
    defaults = dict(connection.execute("SELECT name, dflt_value FROM pragma_table_xinfo(?)", [table.name]))
    parts = []
    for column in table.columns:
        definition = f"{quoted(column.name)} {column.declared}".strip()
        if column.required:
            definition += " NOT NULL"
        if default := defaults[column.name]:
            # An expression needs brackets. A single word or double-quoted text is refused inside them.
            is_word = default.isidentifier() or default.startswith('"')
            definition += f" DEFAULT {default}" if is_word else f" DEFAULT ({default})"
        parts.append(definition)
    if table.key:
        parts.append(f"PRIMARY KEY ({all_quoted(table.key)})")
    parts += [f"UNIQUE ({all_quoted(names)})" for names in _unique_constraints(connection, table)]
    for link in table.links:
        target = f"{quoted(link.parent)} ({all_quoted(link.references)})"
        parts.append(f"FOREIGN KEY ({all_quoted(link.columns)}) REFERENCES {target} ON DELETE {link.on_delete}")
    return f"CREATE TABLE {table.quoted} ({', '.join(parts)})"


def _unique_constraints(connection: sqlite3.Connection, table: Table) -> Iterator[list[str]]:
    kept = {column.name for column in table.columns}
    indexes = connection.execute("SELECT name FROM pragma_index_list(?) WHERE origin = 'u'", [table.name]).fetchall()
    for (index,) in indexes:
        names = [name for (name,) in connection.execute("SELECT name FROM pragma_index_info(?)", [index])]
        if kept.issuperset(names):
            yield names
