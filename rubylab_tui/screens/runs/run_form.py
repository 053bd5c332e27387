"""The form that starts a run with options, and the base class that it shares with the experiment form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, TypeVar

from textual.app import ComposeResult

from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.typed_options import read_budget, read_count, read_gate, read_overrides
from rubylab_tui.keys import Scope
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.shell import cancellable
from rubylab_tui.widgets.fields import FieldRow, LineField, TextField, choice_field

T = TypeVar("T")
_CALL = "Call the agent for every case"
_REUSE = "Reuse the answers that this agent has already given"


class OptionsForm(FormScreen[T]):
    """The base of the forms that start a run or an experiment. It has the options that the two share."""

    SCOPES = (Scope.RUN_FORM, Scope.FORMS)
    EXPLANATIONS: ClassVar[Mapping[str, str]] = {
        "repeat": "How many times to run each case. Repeats show which cases are flaky.",
        "limit": "Run only this many cases, from the start of the suite.",
        "concurrency": "How many cases run at the same time.",
        "budget": "The most credits to spend. A credit is 0.001 USD.",
        "baseline": "A run's number, or last. The new run misses its gate if it scores lower.",
        "drop": "How far the score may fall below the baseline's, such as 2%.",
        "pass-rate": "The share of the cases that must pass for the gate to hold, such as 90%.",
        "same-time": "A run's number, last, or an exported file. The environment gets the dates that it had there.",
        "note": "A few words to show beside the run in the list.",
        "answers": "A reused answer costs nothing, and is graded against today's expected output.",
        "overrides": "These settings replace the agent's own, for this run only.",
    }

    def __init__(self, agent: str, suite: str, options: RunOptions, title: str) -> None:
        super().__init__((agent, suite, title))
        self.agent = agent
        self.suite = suite
        self._options = options

    def compose_fields(self) -> ComposeResult:
        yield FieldRow(
            {"Repeats": LineField(id="repeat", hint="1"), "Case limit": LineField(id="limit", hint="all cases")}
        )
        concurrency = LineField(id="concurrency", hint="the agent's own setting")
        budget = LineField(id="budget", hint="no limit")
        yield FieldRow({"Concurrency": concurrency, "Budget": budget})
        baseline = LineField(id="baseline", hint="none")
        yield FieldRow({"Baseline": baseline, "May drop": LineField(id="drop", hint="0%")})
        yield FieldRow(
            {"Must pass": LineField(id="pass-rate", hint="any share"), "Note": LineField(id="note", hint="optional")}
        )
        yield FieldRow({"Time of run": LineField(id="same-time", hint="now, or an earlier run whose dates to repeat")})

    @property
    def edited(self) -> bool:
        # A few options are quick to type again, so leaving does not ask.
        return False

    def options(self) -> RunOptions:
        """Returns the options that the form was opened with, updated from its fields."""
        repeat = read_count("repeat", self.line("repeat"))
        return replace(
            self._options,
            repeat=1 if repeat is None else repeat,
            limit=read_count("limit", self.line("limit")),
            concurrency=read_count("concurrency", self.line("concurrency")),
            budget=read_budget(self.line("budget")),
            note=self.line("note"),
            same_time_as=self.line("same-time") or None,
        )

    async def with_gate(self, *plans: Plan) -> tuple[Plan, ...]:
        """Returns the plans with the gate that the fields describe, if they describe one."""
        request = read_gate(self.line("pass-rate"), self.line("baseline"), self.line("drop"))
        return await self.lab.gates.add_to(plans, request)


class RunForm(OptionsForm[Plan]):
    """Asks for a run's options and overrides, and closes with its plan."""

    ABOUT = (
        "A run with overrides, or of only some cases, stays out of the suite's trend. Once a budget is spent no"
        " trial starts, and the calls that are under way finish. A baseline or a share that must pass gives the run a"
        " gate, as in CI. If the score is below the baseline's, the cases that moved are run again."
    )

    def compose_fields(self) -> ComposeResult:
        yield from super().compose_fields()
        yield FieldRow({"Answers": choice_field("answers", [_CALL, _REUSE])})
        hint = "One KEY=VALUE per line, such as params.temperature=0."
        yield TextField("", title="Overrides", id="overrides", hint=hint)

    async def save(self) -> Plan:
        overrides = read_overrides(self.text("overrides").content)
        options = replace(self.options(), overrides=overrides, reuse=self.choice("answers") == _REUSE)
        plan = await cancellable(self, "Planning the run", self.lab.control.plan(self.agent, self.suite, options))
        # This is done here so that, if the answers cannot be reused, the form stays open and says why.
        return (await self.lab.with_stored_answers(await self.with_gate(plan)))[0]
