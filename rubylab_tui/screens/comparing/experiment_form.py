"""The form that sets up an experiment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult

from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import DEFAULT_MODEL
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.typed_options import read_variants, read_varied
from rubylab_tui.screens.runs.run_form import OptionsForm
from rubylab_tui.screens.runs.start_run import confirmed
from rubylab_tui.screens.shell import cancellable
from rubylab_tui.widgets.fields import FieldRow, LineField, TextField
from rubylab_tui.widgets.tick_box import TickBox

_VARY_HINT = f"""\
One setting per line, with its values. Every combination is a variant:
  model={DEFAULT_MODEL},anthropic:claude-sonnet-5
  prompt_file=triage.md,triage-short.md
  effort=low,high"""

_VARIANTS_HINT = f"""\
Or one whole variant per line, such as a model with its own harness:
  model=anthropic:claude-sonnet-5 effort=low
  harness=command program=codex model={DEFAULT_MODEL}"""


class ExperimentForm(OptionsForm[tuple[Plan, ...]]):
    """Asks which settings and agents to vary, and closes with a plan for each variant."""

    AUTO_FOCUS = "#vary"
    ABOUT = (
        "Each variant is an ordinary run on the same frozen cases. They take turns, so that a provider's slow"
        " hour affects them all equally. The budget and the concurrency are for the whole experiment."
    )

    EXPLANATIONS: ClassVar[Mapping[str, str]] = {
        **OptionsForm.EXPLANATIONS,
        "agents": "Each of these agents is run on this suite too, and ranked with the variants.",
        "findings": "For a pipeline: a run's number, or last. Only the validators run, on that run's findings.",
        "stop-early": "Press space to tick it. The best variant still runs every case.",
        "vary": "Press ctrl+s to see the likely cost. Nothing runs until you confirm.",
        "variants": "Each line adds one variant. The agent as it is written is not added. Quote a value with spaces.",
    }

    def __init__(self, agent: str, suite: str, options: RunOptions, title: str, *, varied: str = "") -> None:
        super().__init__(agent, suite, options, title)
        self._varied = varied

    def compose_fields(self) -> ComposeResult:
        yield from super().compose_fields()
        agents = LineField(id="agents", hint="other agents, as a, b")
        yield FieldRow({"Against": agents, "Findings of": LineField(id="findings", hint="a pipeline's run")})
        yield FieldRow({"Stop early": TickBox("Drop each variant once it has clearly lost", id="stop-early")})
        yield TextField(self._varied, title="Settings to vary", id="vary", hint=_VARY_HINT)
        yield TextField("", title="Variants", id="variants", hint=_VARIANTS_HINT)

    async def save(self) -> tuple[Plan, ...] | None:
        other_agents = [name.strip() for name in self.line("agents").split(",") if name.strip()]
        agents = [self.agent, *other_agents]
        varied = read_varied(self.text("vary").content)
        variants = read_variants(self.text("variants").content)
        options = replace(self.options(), stop_early=self.query_one(TickBox).value)
        if source := self.line("findings"):
            options = replace(options, findings_from=await self.lab.history.find(source))
        planning = self.lab.control.plan_experiment(agents, self.suite, varied, options, variants)
        plans = await cancellable(self, "Planning the experiment", planning)
        return await confirmed(self, *await self.with_gate(*plans))
