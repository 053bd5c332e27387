"""The screen that lists an agent's prompt versions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.prompt_versions import VERSION_SETTING
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.domain.version_list import VersionEntry, VersionList
from rubylab_tui.core.reports.text.prompt_versions import prompt_changes, prompt_text
from rubylab_tui.display.changes import changes_lines
from rubylab_tui.display.prompt_versions import VERSION_HEADERS, prompt_lines, version_cells
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.comparing.experiment_form import ExperimentForm
from rubylab_tui.screens.comparing.experiments import ExperimentScreen
from rubylab_tui.screens.exporting import Excerpt
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.start_run import start_confirmed
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.versions.adopting import tell_restored
from rubylab_tui.widgets.lines_view import LinesView
from rubylab_tui.widgets.row_list import Column, RowList


def _columns(entries: Sequence[VersionEntry]) -> list[Column]:
    """Returns columns that fit their cells. The last one takes the room that is left."""
    *fitted, (last, *_) = zip(VERSION_HEADERS, *map(version_cells, entries), strict=True)
    columns = [Column(str(title), max(map(len, [title, *cells])) + 1) for title, *cells in fitted]
    return [*columns, Column(str(last), share=1)]


class VersionsScreen(ListScreen[None]):
    """Lists the versions of an agent's prompt, and under them shows how the highlighted one differs from another.

    The scores are those on `suite`, or else on the suite that ran last. `run_screen` builds a `RunScreen` from a
    suite's name and a run's id. It is passed in because importing `RunScreen` here would be a circular import.
    """

    SCOPES = (Scope.VERSIONS, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    FOLLOWS_LIVE_RUNS = False
    ABOUT = (
        "Each prompt gets a number when it is first run. The lower pane compares the highlighted version with the one"
        " before it. To compare any two, tick one and move to the other. Tick two or more to rank them."
    )

    def __init__(self, agent: str, suite: str | None, run_screen: Callable[[str, int], Screen[Any]]) -> None:
        super().__init__((agent, "prompt versions"))
        self._listed = VersionList(agent, suite, [])
        self._run_screen = run_screen
        self._shows_whole_text = False
        self._drawn: object = None
        self._pane = LinesView(id="sides")
        self._list: RowList[VersionEntry] = RowList(
            title="Versions",
            cells=version_cells,
            identity=lambda entry: entry.name,
            words=lambda entry: f"{entry.name} {prompt_text(entry.prompt)}",
            orders={"pass rate": lambda entry: -(entry.run.totals.pass_rate or 0) if entry.run else 1},
            markable=True,
            id="runs",
        )

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._pane

    async def load(self) -> None:
        self._listed = listed = await self.lab.versions.of_agent(self._listed.agent, self._listed.suite)
        self._list.title = f"Versions, with scores on {safe(listed.suite).plain}" if listed.suite else "Versions"
        # The two borders and the header take three lines.
        self._list.styles.height = max(1, len(listed.entries)) + 3
        self._list.columns = _columns(listed.entries)
        self._list.show(listed.entries, empty="This agent cannot be read, and has never run. Press esc, then e.")

    def _pair(self) -> tuple[VersionEntry | None, VersionEntry | None]:
        """Returns the two versions to compare, the older first. The first is None if there is no older one."""
        highlighted = self._list.current
        if highlighted is None:
            return None, None
        ticked = self._list.marked
        names = {entry.name for entry in (ticked if len(ticked) == 2 else [*ticked, highlighted])}
        if len(names) != 2:
            return self._listed.previous(highlighted), highlighted
        newer, older = (entry for entry in self._listed.entries if entry.name in names)
        return older, newer

    def _pane_lines(self, older: VersionEntry | None, newer: VersionEntry | None, width: int) -> Iterator[Text]:
        if older and newer:
            lines = changes_lines(prompt_changes(older.prompt, newer.prompt), width - 1)
        else:
            lines = prompt_lines(newer.prompt, width - 1) if newer else iter(())
        return (Text(" ") + line for line in lines)

    def on_row_list_moved(self) -> None:
        older, newer = (None, self._list.current) if self._shows_whole_text else self._pair()
        # Each reload moves the list, and must not scroll the pane back to its top.
        shown = [(entry.name, entry.prompt) for entry in (older, newer) if entry]
        if shown != self._drawn:
            self._drawn = shown
            title = f"From {older.name} (-) to {newer.name} (+)" if older and newer else newer and newer.name
            self._pane.border_title = Text(title or "")
            self._pane.show(partial(self._pane_lines, older, newer))
        self.draw_bars()

    @property
    def _only_version(self) -> VersionEntry:
        """The ticked version, or else the highlighted one."""
        if entry := self._list.only("version"):
            return entry
        raise RubyLabError("there is no version here")

    def offers(self, action: str) -> bool:
        chosen = self._list.chosen
        return {
            "restore": len(chosen) == 1 and not chosen[0].is_current,
            "mark": len(self._listed.entries) > 1,
            "bench": len(self._listed.entries) > 1,
        }.get(action, True)

    def excerpt(self) -> Excerpt:
        version = self._only_version
        return Excerpt(f"prompt {version.name}", prompt_text(version.prompt), f"{self._listed.agent}-{version.name}.md")

    def action_back(self) -> None:
        super().action_back()
        # This may have cleared the ticks, which chose the versions to compare.
        self.on_row_list_moved()

    def action_open(self) -> None:
        self._shows_whole_text = not self._shows_whole_text
        self.on_row_list_moved()

    @job
    async def action_restore(self) -> None:
        tell_restored(self, await self.lab.versions.restore(self._listed.agent, self._only_version.name))
        await self.reload()

    @job
    async def action_bench(self) -> None:
        if not await self.confirm_marks():
            return
        agent, suite = self._listed.agent, self._listed.suite
        ticked = self._list.marked
        if suite is None:
            raise RubyLabError(f"{agent} has no suite to rank its versions on", fix="Add or import one first.")
        if len(ticked) < 2:
            raise RubyLabError("an experiment needs two versions or more", fix="Tick each with space, then press b.")
        varied = f"{VERSION_SETTING}={','.join(entry.name for entry in reversed(ticked))}\n"
        form = ExperimentForm(agent, suite, RunOptions(), "new experiment", varied=varied)
        if plans := await self.app.push_screen_wait(form):
            run = await self.lab.history.run(await start_confirmed(self, plans))
            self.app.push_screen(ExperimentScreen(run, partial(self._run_screen, suite)))
