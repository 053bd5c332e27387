"""The screen that lists the runs from colleagues' packs."""

from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.text import figures, run_remarks
from rubylab_tui.core.reports.text.packs import origin_sentence
from rubylab_tui.display import indicators
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.runs import run_details
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.comparing.comparing import CompareScreen
from rubylab_tui.screens.comparing.experiments import ExperimentScreen
from rubylab_tui.screens.dialogs import Pick
from rubylab_tui.screens.exporting import ExportTarget
from rubylab_tui.screens.file_picker import FilePicker
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.packing import PACK_SUFFIX
from rubylab_tui.screens.runs.run import RunScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.widgets.row_list import Column, RowList

_EMPTY = """No runs have been unpacked. Press i to unpack a colleague's file.

They make one by pressing P on a run or an experiment, or with `rubylab pack`."""


def _cells(run: Run) -> list[Text]:
    assert run.options.unpacked is not None
    source = run.options.unpacked.workspace if run.is_unpacked else f"regrade of {run.answers_of}"
    return [
        Text.assemble(str(run.id), (f" e{run.experiment}" if run.experiment else "", FAINT)),
        one_line(source),
        one_line(f"{run.agent}/{run.suite}"),
        indicators.status(run.status),
        Text(figures.rate(run.as_whole().totals)),
    ]


class UnpackedScreen(ListScreen[None]):
    """Lists the unpacked runs and their regrades, whether or not the workspace has their agents and suites."""

    SCOPES = (Scope.UNPACKED, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "You can browse, compare, export and regrade these runs. None of their code is ever run, and they stay out of"
        " your trends and your usage."
    )

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Unpacked runs"))
        self._list: RowList[Run] = RowList(
            title="Unpacked runs",
            columns=(
                Column("Run", 8),
                Column("From", 8, share=1),
                Column("Suite", 8, share=1),
                Column("Status", 14),
                Column("Pass rate", 16),
            ),
            cells=_cells,
            identity=lambda run: run.id,
            words=lambda run: " ".join([str(run.id), run.agent, run.suite, origin_sentence(run), run_details(run)]),
        )
        self._details = Static(id="variant")

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._details

    async def load(self) -> None:
        self._list.show(await self.lab.history.unpacked_runs(), empty=_EMPTY)

    def on_row_list_moved(self) -> None:
        run = self._list.current
        lines = [origin_sentence(run), run_details(run)] if run else []
        self._details.update(safe("\n".join(filter(None, lines)), FAINT, limit=300))

    def export_target(self) -> ExportTarget:
        return self.list_target("the list of unpacked runs", "unpacked.md")

    def offers(self, action: str) -> bool:
        run = self._list.current
        if run is None:
            return action == "unpack"
        return action != "experiment" or run.experiment is not None

    @property
    def _run(self) -> Run:
        if self._list.current is None:
            raise RubyLabError("there is no run here", fix="Press i to unpack a file.")
        return self._list.current

    @job
    def action_open(self) -> None:
        self.app.push_screen(RunScreen(self._run.suite_agent, self._run.suite, self._run.id))

    @job
    def action_experiment(self) -> None:
        run = self._run
        if run.experiment is None:
            raise RubyLabError(f"run {run.id} is not part of an experiment")
        self.app.push_screen(ExperimentScreen(run, lambda run_id: RunScreen(run.suite_agent, run.suite, run_id)))

    @job
    async def action_compare(self) -> None:
        """Compares the run with one that the user picks. Their suite may have another name, so every run is offered."""
        run = self._run
        others = [other for other in await self.lab.history.runs() if other.id != run.id]
        if not others:
            raise RubyLabError("this workspace has no other run to compare with")
        others.sort(key=lambda other: (other.suite_agent, other.suite) != (run.suite_agent, run.suite))
        labels = {}
        for other in others:
            words = [f"run {other.id}", f"{other.agent}/{other.suite}", figures.rate(other.as_whole().totals)]
            labels["  ".join([*words, *run_remarks.remarks(other)])] = other.id
        if chosen := await self.app.push_screen_wait(Pick(f"Compare run {run.id} with", list(labels))):
            self.app.push_screen(CompareScreen(self.crumbs[1:], labels[chosen], run.id))

    @job
    async def action_unpack(self) -> None:
        from rubylab_tui.core.lab.packs.sentences import unpacked_sentences

        picker = FilePicker("Unpack which file?", self.lab.workspace.root, (PACK_SUFFIX, ".pack", ".zip"))
        if not (path := await self.app.push_screen_wait(picker)):
            return
        self.shell.tell("Unpacking…")
        try:
            unpacked = await self.lab.packs.unpack(Path(path))
        finally:
            self.app.clear_notifications()
        self.shell.tell(" ".join(unpacked_sentences(unpacked)))
        await self.reload()
        self._list.select(unpacked.runs[0].id)
