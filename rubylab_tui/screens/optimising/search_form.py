"""The form that starts a search for a better prompt."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import DEFAULT_MAX_CALLS, SearchOptions
from rubylab_tui.core.lab.optimising.rewriter_choice import proposed_rewriter, remember_rewriter
from rubylab_tui.core.lab.typed_options import read_budget, read_count
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Scope
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.shell import cancellable
from rubylab_tui.widgets.fields import FieldRow, LineField, choice_field


class SearchForm(FormScreen[int]):
    """Asks for a search's options, shows its plan, and closes with its number once the user has started it.

    `notes` are sentences to show above the fields.
    """

    SCOPES = (Scope.SEARCH_FORM, Scope.FORMS)
    DEFAULT_CSS = "SearchForm #intro { height: auto; padding: 1; }"
    ABOUT = (
        "A model rewrites the prompt from its failures, and each rewrite is raced against the best so far. A third of"
        " the cases is held out for the verdict. The agent changes only if you apply the result."
    )
    EXPLANATIONS: ClassVar[Mapping[str, str]] = {
        "rewriter": "The model that rewrites the prompt, as PROVIDER:MODEL. It is called once in each round.",
        "examples": "How many few-shot examples to choose. To choose only examples, leave the rewriter empty.",
        "stage": "The stage of the pipeline whose prompt is rewritten.",
        "calls": "The most calls to the agent in the search. The verdict adds two for each held-out case.",
        "budget": "The most credits for the agent, the judges and the rewriter together. A credit is 0.001 USD.",
    }

    def __init__(self, agent: Agent, suite_agent: str, suite: str, notes: Sequence[str] = ()) -> None:
        super().__init__((suite_agent, suite, "optimise"))
        self._agent = agent
        self._suite_agent = suite_agent
        self._suite = suite
        self._notes = notes
        self._stages = [name for name, stage in agent.stages.items() if stage.traits.gets_prompt]

    def compose_fields(self) -> ComposeResult:
        yield Static(safe("\n\n".join([self.ABOUT, *self._notes]), FAINT), id="intro")
        model = LineField(proposed_rewriter(self.lab.workspace, self._agent), id="rewriter", hint="none")
        model.select_on_focus = True
        yield FieldRow({"Rewriter": model})
        if self._stages:
            yield FieldRow({"Stage": choice_field("stage", self._stages)})
        else:
            yield FieldRow({"Examples": LineField(id="examples", hint="0")})
        yield FieldRow({"Most calls": LineField(id="calls", hint=str(DEFAULT_MAX_CALLS))})
        yield FieldRow({"Budget": LineField(id="budget", hint="no limit")})

    @property
    def edited(self) -> bool:
        # A few options are quick to type again, so leaving does not ask.
        return False

    def offers(self, action: str) -> bool:
        return action != "edit_outside"

    async def edit_file(self) -> None:
        self.shell.tell("This form has no text to open in an editor.")

    def _options(self) -> SearchOptions:
        examples = None if self._stages else read_count("the number of examples", self.line("examples"))
        if not (self.line("rewriter") or examples):
            raise RubyLabError("a search needs a rewriter, or a number of examples to choose")
        calls = read_count("the most calls", self.line("calls"))
        return SearchOptions(
            rewriter=self.line("rewriter") or None,
            examples=examples or 0,
            max_calls=DEFAULT_MAX_CALLS if calls is None else calls,
            budget=read_budget(self.line("budget")),
            stage=self.choice("stage") if self._stages else None,
        )

    async def save(self) -> int | None:
        self.show_problem("")
        options = self._options()
        planning = self.lab.optimising.plan(self._agent.name, self._suite, options, self._suite_agent)
        plan = await cancellable(self, "Planning the search", planning)
        stopped = plan.stopped
        if stopped and stopped.is_running:
            self.shell.tell(f"The same search is already running, as search {stopped.id}.")
            return stopped.id
        cost = f"At most {figures.likely_cost(plan.estimate)}"
        if options.rewriter:
            cost += f" The calls to {options.rewriter} are extra."
        paragraphs = [*(f"! {warning}" for warning in plan.warnings), " ".join(plan.notes), cost]
        title, start = "Start the search?", "Start"
        if stopped:
            title, start = f"Resume search {stopped.id}?", "Resume"
            paragraphs.insert(0, f"The same search stopped after {stopped.calls:,} calls, which are not paid again.")
        if await self.app.push_screen_wait(Choose(title, "\n\n".join(paragraphs), ["Cancel", start])) != start:
            return None
        self.shell.tell("Starting…")
        try:
            search_id = await self.lab.optimising.start(plan)
        finally:
            self.app.clear_notifications()
        if options.rewriter:
            remember_rewriter(self.lab.workspace, options.rewriter)
        return search_id
