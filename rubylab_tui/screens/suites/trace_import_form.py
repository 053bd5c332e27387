"""The screen that previews a file of traces as ungraded cases, and imports it only when asked."""

import asyncio
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.trace_imports import PERSONAL_DATA, TracePreview, Traces
from rubylab_tui.display.imports import tally
from rubylab_tui.display.palette import BAD, FAINT, WARN
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.pager import PagerScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.import_progress import REDRAW_SECONDS, Reading, SupersededError
from rubylab_tui.widgets.fields import FieldRow, LineField
from rubylab_tui.widgets.import_lists import PreviewList, line_sections


class TraceImportForm(FormScreen[str]):
    """Shows the cases that a file of traces gives, and closes with the suite's name."""

    SCOPES = (Scope.TRACE_IMPORT, Scope.FORMS)
    BINDINGS = bindings(Scope.TRACE_IMPORT)
    AUTO_FOCUS = "#preview"
    DEFAULT_CSS = "TraceImportForm #summary { height: auto; max-height: 10; padding: 0 1; }"
    ABOUT = (
        "Each message of a user becomes a case with no expected output. What production answered is kept in the case's"
        " metadata, and pressing l on the suite lets you accept or correct it. Cases that the suite has already stay"
        " as they are. Nothing is written until you import, and u undoes an import."
    )

    def __init__(self, files: SuiteFiles, location: str) -> None:
        super().__init__((files.agent, "import traces"))
        self._files = files
        self._location = location
        self._traces: Traces | None = None
        self._preview: TracePreview | None = None
        self._reading: Reading | None = None
        self._failure: RubyLabError | None = None
        self._summary = Static(id="summary")
        self._lines = PreviewList()

    def compose_fields(self) -> ComposeResult:
        yield FieldRow({"Suite": LineField(self._files.name, id="suite")})
        yield self._summary
        yield self._lines

    @property
    def edited(self) -> bool:
        return False

    def offers(self, action: str) -> bool:
        return action != "edit_outside"

    async def edit_file(self) -> None:
        self.shell.tell("Import the cases first, and then edit them in the suite.")

    def on_mount(self) -> None:
        self.action_reread()

    def on_unmount(self) -> None:
        if self._reading:
            self._reading.wanted = False

    def action_reread(self) -> None:
        self._traces = None
        self._start_preview()

    def on_input_blurred(self) -> None:
        if self.line("suite") != self._files.name:
            self._files = replace(self._files, name=self.line("suite"))
            self._start_preview()

    def _start_preview(self) -> None:
        """Starts preparing a preview, and abandons any that is still being prepared."""
        if self._reading:
            self._reading.wanted = False
        self._preview = None
        self._reading = Reading()
        self.show_problem("")
        self.run_worker(self._read(self._files, self._traces, self._reading), group="reading")
        self.poll_now()

    async def _read(self, files: SuiteFiles, traces: Traces | None, reading: Reading) -> None:
        imports = self.lab.trace_imports
        preview = failure = None
        try:
            traces = traces or await asyncio.to_thread(imports.read, files.agent, self._location, reading.advance)
            preview = await asyncio.to_thread(imports.prepare, files, traces)
        except RubyLabError as error:
            failure = error
        except SupersededError:
            return
        if reading.wanted:
            self._traces, self._preview, self._failure, self._reading = traces, preview, failure, None
            self._lines.show_lines(preview.traces.notes if preview else [], preview.merge if preview else None)
            self.poll_now()

    async def load(self) -> None:
        self.poll_seconds = REDRAW_SECONDS if self._reading else None
        self._summary.update(self._summary_text())

    def _summary_text(self) -> Text:
        if self._reading:
            # The user may ask for the import before the preview is there, and has to be warned by then.
            return Text("\n").join([self._reading.progress, Text(PERSONAL_DATA, WARN)])
        preview = self._preview
        if preview is None:
            return safe(str(self._failure), BAD, limit=800)
        source = one_line(f"{preview.traces.name}, {count(preview.traces.span_count, 'span')}", FAINT)
        counts = Text.assemble((tally(preview.merge), "bold"), "  ", source)
        return Text("\n").join([counts, safe(preview.warning, WARN)]) if preview.warning else counts

    def on_row_list_opened(self) -> None:
        self.action_open()

    @job
    async def action_open(self) -> None:
        if self.focused is self._lines and self._lines.current is not None:
            self.app.push_screen(PagerScreen((*self.crumbs, "preview"), line_sections(self._lines.current)))

    async def save(self) -> str:
        self.on_input_blurred()
        while self._reading:
            await asyncio.sleep(0.02)
        preview = self._preview
        if preview is None:
            raise RubyLabError("nothing was imported, because of the problem shown above")
        told = f"{self._files.name}: {tally(preview.merge)}."
        if preview.added:
            self.shell.undos.append(await asyncio.to_thread(self.lab.trace_imports.commit, preview))
            told += " Press l to label the new cases, or u to undo."
        self.shell.tell(told)
        return self._files.name
