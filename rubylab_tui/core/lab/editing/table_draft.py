"""Holds the choices about a table's columns, from which both an agent's schema and its first suite are made."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.importing import choices
from rubylab_tui.core.importing.column_guesses import NotOutput, likeliest_message, why_not_output
from rubylab_tui.core.importing.columns import Column, ColumnRole, Layout
from rubylab_tui.core.importing.layout import lay_out
from rubylab_tui.core.importing.other_headers import names_the_answer
from rubylab_tui.core.importing.table import Table
from rubylab_tui.core.lab.editing.drafting import schema_from_layout

# An object schema with no properties accepts every header as a field.
_ANY_FIELDS = {"type": "object"}
_MAX_SHEETS_TRIED = 10
# If no column looks like an output, the first kind here that the table has is taken for it.
_LAST_RESORTS = (NotOutput.PROSE, NotOutput.ONE_VALUE, NotOutput.DATES, NotOutput.AUTHORS, NotOutput.IDS)


@immutable
class TableDraft:
    """A table with a role for each of its columns. `source` records those roles, ready for an import."""

    table: Table
    source: TableSource
    layout: Layout
    reasons: dict[int, NotOutput]
    """Why the first guess left a column out, by the column's index."""

    @classmethod
    def read(cls, source: TableSource, read_table: Callable[[TableSource], Table]) -> "TableDraft":
        """Reads a table and guesses its columns. It passes over a sheet that holds no cases, such as a cover."""
        table = read_table(source)
        first = cls.guess(table, replace(source, sheet=table.sheet))
        if source.sheet or first._has_cases:
            return first
        for sheet in table.sheets[:_MAX_SHEETS_TRIED]:
            # An empty sheet raises an error.
            with contextlib.suppress(RubyLabError):
                other = replace(source, sheet=sheet)
                if sheet != table.sheet and (draft := cls.guess(read_table(other), other))._has_cases:
                    return draft
        return first

    @property
    def _has_cases(self) -> bool:
        return bool(self.layout.body and self.layout.inputs and self.layout.having(ColumnRole.FIELD))

    @classmethod
    def guess(cls, table: Table, source: TableSource) -> "TableDraft":
        """Proposes a message column, and leaves out the columns that do not look like outputs."""
        draft = cls(table, source, lay_out(table, source, _ANY_FIELDS), {})
        layout = draft.layout
        candidates = [column for column in layout.having(ColumnRole.FIELD) if not names_the_answer(column.header)]
        if not layout.inputs and candidates:
            draft = draft.with_role(likeliest_message(layout, candidates), ColumnRole.MESSAGE)
            layout = draft.layout
        fields = layout.having(ColumnRole.FIELD)
        reasons = {
            column.index: reason
            for column in fields
            if column.path != () and (reason := why_not_output(layout, column))
        }
        if len(reasons) == len(fields) and (kind := next(filter(list(reasons.values()).count, _LAST_RESORTS), None)):
            del reasons[max(index for index, reason in reasons.items() if reason is kind)]
        source = draft.source
        for column in layout.columns:
            if column.index in reasons or column.role is ColumnRole.UNKNOWN:
                source = choices.assign(source, column, ColumnRole.LEFT_OUT)
        return cls(table, source, lay_out(table, source, _ANY_FIELDS), reasons)

    def with_role(self, column: Column, role: ColumnRole) -> "TableDraft":
        """Returns the draft with a column in another role. A column that loses its role to it is left out."""
        source = self.source
        if role is ColumnRole.MESSAGE:
            displaced = self.layout.inputs
        else:
            displaced = self.layout.having(role) if role in (ColumnRole.ID, ColumnRole.TAGS) else []
        for other in displaced:
            source = choices.assign(source, other, ColumnRole.LEFT_OUT)
        # A column without a header has no name to give to its field.
        field = f"column_{column.letters}" if role is ColumnRole.FIELD and column.path is None else None
        source = choices.assign(source, column, role, field, self.layout.inputs)
        return replace(self, source=source, layout=lay_out(self.table, source, _ANY_FIELDS))

    def schema(self) -> Json:
        """Drafts the schema of the outputs. Raises `RubyLabError` if the table would have no input or no output."""
        if not self.layout.inputs and not self.layout.having(ColumnRole.ATTACHMENTS):
            raise RubyLabError("no column is the message", fix="Press enter on the one that holds the agent's input.")
        if not self.layout.having(ColumnRole.FIELD):
            raise RubyLabError("no column is an expected output", fix="Press space on one to tick it.")
        return schema_from_layout(self.layout)
