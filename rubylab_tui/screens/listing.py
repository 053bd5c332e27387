"""The base class of the screens that are built around lists."""

from typing import Any, TypeVar

from textual import on
from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.search import field_examples
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.keys import Shortcut
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.exporting import Excerpt, ExportTarget, report_target
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.screens.waiting import WorkCancelledError
from rubylab_tui.widgets.fields import LineField
from rubylab_tui.widgets.row_list import RowList

T = TypeVar("T")


class ListScreen(LabScreen[T]):
    """A screen with one or more lists. Searching, marking and sorting apply to the list that has the focus."""

    AUTO_FOCUS = "RowList"
    _last_focused: RowList[Any] | None = None

    @property
    def rows(self) -> RowList[Any]:
        """The list that has the focus, or last had it."""
        if isinstance(self.focused, RowList):
            self._last_focused = self.focused
        return self._last_focused or self.query(RowList).first()

    def compose(self) -> ComposeResult:
        yield from super().compose()
        self._search = LineField(id="search")
        self._search.display = False
        yield self._search

    def has_target(self, action: str) -> bool:
        rows = self.rows
        if action == "back":
            return bool(rows.search or rows.marks) or super().has_target(action)
        if action in ("open", "copy", "mark", "sort", "search") and not rows.shown:
            return action == "search" and bool(rows.search)
        return {"mark": rows.markable, "sort": rows.can_sort}.get(action, True) and super().has_target(action)

    def _label_now(self, shortcut: Shortcut) -> str:
        rows = self.rows
        if shortcut.action == "back" and (rows.search or rows.marks):
            return "Clear search" if rows.search else "Clear marks"
        if shortcut.action == "mark" and rows.is_current_marked:
            return f"Un{shortcut.label.lower()}"
        return super()._label_now(shortcut)

    @on(RowList.Moved)
    def _redraw_footer(self) -> None:
        self.draw_bars()

    def excerpt(self) -> Excerpt:
        """Returns the marked rows, or else the row under the cursor. A screen with more to show overrides this."""
        if self.rows.current is None:
            raise RubyLabError("there is nothing here to copy")
        rows = self.rows.as_table(self.rows.chosen).rows
        return Excerpt(count(len(rows), "row"), "\n".join("\t".join(row) for row in rows))

    def list_target(self, what: str, name: str) -> ExportTarget:
        """Returns an export of the rows that the list shows."""
        return report_target(self.lab.exports, what, name, [], [self.rows.as_table(self.rows.shown)])

    def action_open(self) -> None:
        raise NotImplementedError

    def on_row_list_opened(self) -> None:
        self.action_open()

    def action_search(self) -> None:
        fields = self.rows.search_fields
        what = f"Search for words, {field_examples(fields)}." if fields else "Search:"
        self._search.placeholder = f"{what} enter keeps, esc clears"
        self._search.value = self.rows.search
        self._search.display = True
        self.set_focus(self._search)

    def _close_search(self) -> None:
        self.set_focus(self.rows)
        self._search.display = False

    def on_input_changed(self) -> None:
        if self._search.display:
            self.rows.find(self._search.value)

    def on_input_submitted(self) -> None:
        self.rows.find(self._search.value)
        self._close_search()
        self._wait_for_search()

    @job
    async def _wait_for_search(self) -> None:
        # Keys wait for a job, so one that is typed ahead acts on the rows that the search finds.
        rows = self.rows
        try:
            await cancellable(self, "Searching", rows.search_answered())
        except WorkCancelledError:
            rows.find("")

    def on_input_blurred(self) -> None:
        if self.focused is not self._search:
            self._search.display = False

    def action_back(self) -> None:
        """Clears the search or the marks. If there is nothing to clear, leaves the screen."""
        if self._search.display:
            self.rows.find("")
            self._close_search()
        elif not self.rows.clear_choice():
            super().action_back()

    def action_mark(self) -> None:
        if self.rows.markable:
            self.rows.toggle_mark()
        else:
            self.shell.tell("Nothing here can be marked.")

    async def confirm_marks(self, rows: RowList[Any] | None = None) -> bool:
        """Asks whether to include the marked rows that a search or a filter hides. Returns False if the user cancels.

        Every action on the marked rows calls this first. `rows` is the list that has the focus, unless it is given.
        """
        rows = rows or self.rows
        hidden, total = rows.hidden_marks, len(rows.marks)
        if not hidden:
            return True
        only_shown, with_hidden = f"Only the {total - len(hidden):,} shown", f"All {total:,} marked"
        choices = ["Cancel", only_shown, with_hidden] if len(hidden) < total else ["Cancel", with_hidden]
        message = f"The search or the filter hides {len(hidden):,} of the {total:,} marked. Which should this apply to?"
        choice = await self.app.push_screen_wait(Choose("Some marked rows are hidden", message, choices))
        if choice == only_shown:
            rows.unmark(hidden)
        return choice in (only_shown, with_hidden)

    @job
    async def action_sort(self) -> None:
        await cancellable(self, "Sorting", self.rows.next_order())

    async def deleted(self, undo: Undo) -> None:
        """Reports a deletion, and remembers how to undo it."""
        self.shell.undos.append(undo)
        self.shell.tell(f"Deleted {undo.what}. Press u to undo.")
        await self.reload()
