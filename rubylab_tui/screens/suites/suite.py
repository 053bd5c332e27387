"""The screen of one suite."""

import asyncio
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen

from rubylab_tui.core.domain.case_memo import CaseMemo
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.input_summary import Alike, compared_text, find_alike, input_summary
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.run import Run, RunOptions
from rubylab_tui.core.domain.search import CASE_FIELDS, SearchIndex
from rubylab_tui.core.domain.search_texts import case_text
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.reports.formats.registry import CASE_EXTENSIONS
from rubylab_tui.core.reports.text.content import run_lines, run_title
from rubylab_tui.display.cases import expectation, input_cell
from rubylab_tui.display.palette import BAD, FAINT
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.keys import Scope, Shortcut, bindings
from rubylab_tui.screens.agents.try_message import TryScreen
from rubylab_tui.screens.comparing.analysis_actions import AnalysisActions
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.labelling.opening import label_suite
from rubylab_tui.screens.runs.case_results import open_case_history
from rubylab_tui.screens.runs.run import RunScreen
from rubylab_tui.screens.runs.run_actions import ACTIONS_ON_A_RUN
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.case_form import CaseForm
from rubylab_tui.screens.suites.golden import add_golden
from rubylab_tui.screens.suites.importing import import_into, sync_suite
from rubylab_tui.screens.workbench.opening import open_workbench
from rubylab_tui.widgets.label_hint import LabelHint
from rubylab_tui.widgets.new_cases_hint import NewCasesHint
from rubylab_tui.widgets.row_list import Column, RowList
from rubylab_tui.widgets.run_table import RunTable

# The footer shows `_CASE_ACTIONS` only while the cases have the focus, and `ACTIONS_ON_A_RUN` only while the runs do.
_CASE_ACTIONS = {"add", "import", "sync", "delete", "try_message", "clone", "history"}
_CASES_COMPARED_AT_ONCE = 2000


def _case_cells(case: Case, suite: Suite | None, alike: Alike, width: int) -> list[Text]:
    tags = one_line(" ".join(f"#{tag}" for tag in case.tags), FAINT)
    room = width - tags.cell_len - 1 if tags else width
    return [
        Text(" ").join(filter(None, [tags, input_cell(case.id, input_summary(case), alike, room)])),
        expectation(case, suite.grading if suite else None),
    ]


class SuiteScreen(AnalysisActions):
    """Lists a suite's runs above its cases. Most shortcuts act on whichever list has the focus."""

    SCOPES = (Scope.SUITE, Scope.RUNS, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = "Runs show passed (✓), failed (✗) and errors (!), and the pass rate with its 95% interval."

    def __init__(self, agent: str, suite: str) -> None:
        super().__init__(agent, suite)
        self._loaded_suite: Suite | None = None
        self._alike: Alike = {}
        self._compared_texts = CaseMemo(compared_text)
        self._is_first_load = True
        self._with_hidden = False
        self._runs = RunTable()
        self._label_hint = LabelHint()
        self._new_cases = NewCasesHint()
        self._cases: RowList[Case] = RowList(
            title="Cases",
            columns=(Column("Input", share=1), Column("Expected", share=1)),
            cells=lambda case: _case_cells(case, self._loaded_suite, self._alike, self._cases.column_widths()[0]),
            identity=attrgetter("id"),
            finder=SearchIndex(case_text).find,
            orders={
                "input": lambda case: input_summary(case).casefold(),
                "expected": lambda case: expectation(case).plain,
            },
            markable=True,
            id="cases",
        )
        self._cases.search_fields = CASE_FIELDS

    def compose_body(self) -> ComposeResult:
        yield self._runs
        yield self._label_hint
        yield self._new_cases
        yield self._cases

    async def load(self) -> None:
        runs = await self.lab.history.runs(self.agent, self.suite, hidden=self._with_hidden)
        self._runs.title = "Runs, including hidden ones" if self._with_hidden else "Runs"
        # The two borders and the header take three lines.
        self._runs.styles.height = len(runs) + 3
        old = await self.lab.versions.with_old_prompt(runs)
        await self._runs.show_runs(
            runs, with_old_prompt=old, empty="No runs yet. Press r to run the cases below, or H to show hidden runs."
        )
        if self.is_active and self.shell.last_opened_run:
            self._runs.select(self.shell.last_opened_run)
            self.shell.last_opened_run = None
        if not runs and self._is_first_load:
            self.set_focus(self._cases)
        self._is_first_load = False
        suite = await self.lab.catalog.suite(self.agent, self.suite)
        # The catalog returns the same object until the suite's files change.
        if suite is not self._loaded_suite:
            self._loaded_suite = suite
            self._cases.show(suite.cases, empty="No cases yet. Press a to add one, or i to import a table.")
            await self._label_hint.show_suite(suite)
            self.workers.cancel_group(self, "alike")
            if len(suite.cases) <= _CASES_COMPARED_AT_ONCE:
                await self._find_alike(suite)
            else:
                # The keys do not wait for this. Without a description, Textual would make one from the whole suite.
                work = partial(self._find_alike, suite)
                self.run_worker(work, group="alike", description="alike")  # type: ignore[arg-type]
        self._new_cases.follow(self.lab, suite, runs, old)

    async def _find_alike(self, suite: Suite) -> None:
        self._alike = await asyncio.to_thread(lambda: find_alike(self._compared_texts.values(suite.cases).items()))
        self._cases.refresh()

    def on_new_cases_hint_counted(self) -> None:
        self.draw_bars()

    def load_failed(self, error: RubyLabError) -> None:
        self._loaded_suite = None
        self._cases.show(
            [], empty=Text.assemble(safe(str(error), BAD), "\n\nPress F4 to open the cases in your editor.")
        )

    @property
    def _files(self) -> SuiteFiles:
        return self.lab.suites.files(self.agent, self.suite)

    @property
    def _on_cases(self) -> bool:
        return self.rows is self._cases

    @property
    def _chosen(self) -> list[Case]:
        """The marked cases, or else the highlighted one. The cases must have the focus, so that they are in sight."""
        if not self._on_cases:
            raise RubyLabError("no case is highlighted", fix="Press tab to go to the cases.")
        if not self._cases.chosen:
            raise RubyLabError("there is no case here", fix="Press a to add one.")
        return self._cases.chosen

    @property
    def _case(self) -> Case:
        """The case for an action that takes only one."""
        chosen = self._chosen
        return self._cases.only("case") or chosen[0]

    @property
    def current_run(self) -> Run | None:
        return self._runs.current

    def chosen_cases(self) -> frozenset[str] | None:
        if not (self._cases.marks or self._cases.search):
            return None
        return frozenset(case.id for case in self._cases.marked or self._cases.shown)

    @property
    def case_list(self) -> RowList[Case]:
        return self._cases

    @property
    def run_list(self) -> RowList[Run]:
        return self._runs

    def run_screen(self, run_id: int, group: ResultGroup | None = None) -> RunScreen:
        return RunScreen(self.agent, self.suite, run_id, group)

    def show_run_screen(self, screen: Screen[Any]) -> None:
        self.set_focus(self._runs)
        self.app.push_screen(screen)

    def offers(self, action: str) -> bool:
        if action == "label":
            return self._label_hint.unlabelled > 0
        if action == "run_new":
            return bool(self._new_cases.display)
        if action in ("run", "delete", "clone", "history") and self._cases.current is None:
            return False
        if action == "edit" and self._on_cases:
            return self._cases.current is not None
        if action in _CASE_ACTIONS:
            return self._on_cases
        if action in ACTIONS_ON_A_RUN and self._on_cases:
            return False
        return super().offers(action)

    def footer_label(self, shortcut: Shortcut) -> str:
        if shortcut.action == "edit":
            return "Edit case" if self._on_cases else "Edit prompt"
        if shortcut.action == "app.focus_next":
            return "Runs" if self._on_cases else "Cases"
        if shortcut.action == "show_hidden" and self._with_hidden:
            return "Leave out hidden"
        return super().footer_label(shortcut)

    def action_show_hidden(self) -> None:
        self._with_hidden = not self._with_hidden
        self.set_focus(self._runs)
        self.poll_now()

    async def excerpt_to_copy(self) -> Excerpt:
        if self._on_cases:
            cases = self._chosen
            text = await asyncio.to_thread(self.lab.suites.as_text, cases)
            return Excerpt(count(len(cases), "case"), text.rstrip("\n"))
        runs = self._runs.marked or [self._run]
        what = f"the summary of run {runs[0].id}" if len(runs) == 1 else f"the summaries of {len(runs):,} runs"
        summaries = await asyncio.to_thread(lambda: ["\n".join([run_title(run), *run_lines(run)]) for run in runs])
        return Excerpt(what, "\n\n".join(summaries))

    def export_target(self) -> ExportTarget:
        if not self._on_cases:
            return super().export_target()
        cases = self._cases.marked or self._cases.shown

        async def write(path: Path) -> list[Path]:
            return await asyncio.to_thread(self.lab.suites.export_cases, self._files, cases, path)

        return ExportTarget(count(len(cases), "case"), f"{self.suite}-cases.xlsx", write, CASE_EXTENSIONS)

    async def _edit_case(self, case: Case, *, new: bool) -> None:
        schema = self.lab.agents.load(self.agent).schema
        if saved := await self.app.push_screen_wait(CaseForm(self._files, schema, case, new=new)):
            await self.reload()
            self.set_focus(self._cases)
            self._cases.select(saved.id)

    @job
    async def action_open(self) -> None:
        # Opening follows the cursor, so that a row can be looked at before it is marked.
        if self._on_cases:
            await self._edit_case(self._cases.current or self._case, new=False)
        else:
            self.show_run((self.current_run or self._run).id)

    @job
    async def action_edit(self) -> None:
        if self._on_cases:
            await self._edit_case(self._case, new=False)
        elif self.current_run is None or self._run.options.imported_from:
            await self.edit_prompt(self.agent)
        else:
            run = self._run
            await open_workbench(self, run, None, await self.lab.history.scores(run.id))

    @job
    async def action_run_new(self) -> None:
        await self._plan_and_start(self.lab.control.plan(self.agent, self.suite, RunOptions(reuse=True)))

    @job
    async def action_add(self) -> None:
        await self._edit_case(Case(id="", input=""), new=True)

    @job
    async def action_clone(self) -> None:
        if self._on_cases and not await self.confirm_marks():
            return
        cases = self._chosen
        if len(cases) == 1:
            await self._edit_case(replace(cases[0], id=""), new=True)
            return
        self.shell.undos.append(await asyncio.to_thread(self._files.clone_cases, {case.id for case in cases}))
        self._cases.unmark()
        self.shell.tell(f"Cloned {len(cases):,} cases. Each copy is after its original. Press u to undo.")
        await self.reload()

    @job
    async def action_delete(self) -> None:
        if not self._on_cases or await self.confirm_marks():
            await self.deleted(await asyncio.to_thread(self._files.delete_cases, {case.id for case in self._chosen}))

    @job
    async def action_import(self) -> None:
        name = await import_into(self, self.agent, self.suite)
        # The user can type another suite's name in the import form.
        if name and name != self.suite:
            self.app.switch_screen(SuiteScreen(self.agent, name))
            return
        await self.reload()

    @job
    async def action_golden(self) -> None:
        run_id = await add_golden(self, self._files)
        await self.reload()
        if run_id:
            self.show_run(run_id)

    @job
    async def action_label(self) -> None:
        if not await self.confirm_marks(self._cases):
            return
        run = self._run if self._runs.marks else None
        if regrade_id := await label_suite(self, self.agent, self.suite, self.chosen_cases(), run):
            self.show_run(regrade_id)

    @job
    async def action_history(self) -> None:
        await open_case_history(self, self.current_run or self._run, self._case.id)

    @job
    async def action_sync(self) -> None:
        await sync_suite(self, self._files)
        await self.reload()

    @job
    async def action_edit_outside(self) -> None:
        await self.shell.edit_outside(self._files.cases)
        await self.reload()

    def action_try_message(self) -> None:
        self.app.push_screen(TryScreen(self.agent, self.suite))
