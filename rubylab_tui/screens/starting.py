"""Starts a run from any screen, asking first where it is likely to be costly."""

import math
from dataclasses import replace
from typing import Any

from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Plan, RunOptions, RunStatus, Spend
from rubylab_tui.core.reports import words
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.plan import parse_overrides
from rubylab_tui.keys import Scope
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask, Choose
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.widgets.fields import FieldRow, LineField, TextField

_RUN, _WITH_BUDGET = "Run", "Run with a budget"


def _credits(text: str, spent: Spend | None = None) -> float | None:
    try:
        limit = math.inf if text.casefold() == "none" else float(text) if text else None
    except ValueError:
        raise RubyLabError(f"a budget is a number of credits, not '{text}'") from None
    if reason := Budget(limit, spent).reason_to_stop:
        raise reason
    return limit


async def ask_budget(screen: LabScreen[Any], about: str, spent: Spend | None = None) -> float | None:
    question = Ask("A budget, in credits, or none", about=about, accept=lambda text: _credits(text, spent))
    typed = await screen.app.push_screen_wait(question)
    return _credits(typed or "")


async def start_plan(screen: LabScreen[Any], plan: Plan) -> int | None:
    """The new run's number, or None if the user thought better of it."""
    runs = await screen.lab.history.runs(plan.snapshot.agent.name, plan.suite)
    # A key that repeats must not pay for the same run twice.
    if live := [run.id for run in runs if run.status is RunStatus.RUNNING]:
        question = Choose("Start another run?", f"Run {live[0]} of this suite is still going.", ["Cancel", _RUN])
        if await screen.app.push_screen_wait(question) != _RUN:
            return None
    estimate = await screen.lab.control.estimate(plan)
    if estimate and estimate.is_large and plan.options.budget is None:
        likely = words.likely_cost(estimate)
        choice = await screen.app.push_screen_wait(Choose("A large run", likely, ["Cancel", _RUN, _WITH_BUDGET]))
        if choice == _WITH_BUDGET and (budget := await ask_budget(screen, likely)):
            plan = replace(plan, options=replace(plan.options, budget=budget))
        elif choice != _RUN:
            return None
    screen.shell.tell("Starting…")
    try:
        return await screen.lab.control.start(plan)
    finally:
        screen.app.clear_notifications()


class RunForm(FormScreen[Plan]):
    SCOPES = (Scope.RUN_FORM, Scope.FORMS)
    ABOUT = (
        "A run with overrides, or of only some cases, stays out of the suite's trend. Once a budget is spent no"
        " trial starts, and the calls that are under way finish."
    )

    def __init__(self, agent: str, suite: str, options: RunOptions) -> None:
        super().__init__((agent, suite, "run with options"))
        self._agent = agent
        self._suite = suite
        self._options = options

    def compose_fields(self) -> ComposeResult:
        yield FieldRow({"Repeats": LineField(id="repeat", hint="1"), "Limit": LineField(id="limit", hint="all cases")})
        concurrency, budget = LineField(id="concurrency", hint="the agent's"), LineField(id="budget", hint="in credits")
        yield FieldRow({"Concurrency": concurrency, "Budget": budget})
        yield FieldRow({"Note": LineField(id="note", hint="optional")})
        hint = "One KEY=VALUE a line, such as params.temperature=0."
        yield TextField("", title="Overrides", id="overrides", hint=hint)

    @property
    def edited(self) -> bool:
        return False

    def _number(self, name: str) -> int | None:
        if self.line(name) and not self.line(name).isdecimal():
            raise RubyLabError(f"{name} should be a whole number, not '{self.line(name)}'")
        return int(self.line(name)) if self.line(name) else None

    async def save(self) -> Plan:
        options = replace(
            self._options,
            repeat=1 if (repeat := self._number("repeat")) is None else repeat,
            limit=self._number("limit"),
            concurrency=self._number("concurrency"),
            budget=_credits(self.line("budget")),
            note=self.line("note"),
            overrides=parse_overrides(filter(str.strip, self.text("overrides").content.split("\n"))),
        )
        return await self.lab.control.plan(self._agent, self._suite, options)
