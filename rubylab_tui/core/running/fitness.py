"""Finds, before anything is spent, where an agent and a suite cannot work together or would give a false result."""

from collections.abc import Mapping, Sequence

from rubylab_tui.core.domain.agent import Agent, Isolation
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.families import family_of
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.templates import MissingFieldError, fill_value, slots_in


def check_stages(agent: Agent, families: Mapping[str, str]) -> None:
    finders: dict[str, str] = {}
    for name, stage in agent.stages.items():
        family = family_of(stage.model, families) if stage.model else None
        if family and stage.validates is None:
            finders[family] = name
        elif family in finders and not agent.allow_same_family:
            raise RubyLabError(
                f"the stages '{finders[family]}' and '{name}' are both of the {family} family, and a model lets"
                " its own kind's mistakes through",
                where=agent.file,
                fix="Validate with a model of another family, or set allow_same_family = true.",
            )


def check_isolation(agent: Agent) -> None:
    usual = Isolation.ISOLATED if agent.runs_programs or any(part.tools for part in agent.parts) else Isolation.PARALLEL
    if (agent.isolation or usual) is not Isolation.PARALLEL:
        fix = 'If its trials cannot affect each other, state isolation = "parallel".'
        raise RubyLabError("its trials cannot be isolated from each other", where=agent.file, fix=fix)


def check_cases(agent: Agent, suite: Suite, cases: Sequence[Case]) -> None:
    first = agent.parts[0]
    fields = [f"{{{{{slot}}}}}" for slot in slots_in([first.url, first.body, first.stdin]) if slot.startswith("input.")]
    for case in cases:
        try:
            _check_case(agent, suite, case, fields)
        except RubyLabError as error:
            raise RubyLabError(error.problem, where=f"{suite.file}, case '{case.id}'", fix=error.fix) from None


def _check_case(agent: Agent, suite: Suite, case: Case, fields: list[str]) -> None:
    if case.user and case.user.goal and not (case.user.model or suite.grading.user_model):
        raise RubyLabError(
            "no model plays its user", fix=f'Add user_model = "PROVIDER:MODEL" to {suite.settings_file}.'
        )
    if (case.expected_tools or case.forbidden_tools) and not agent.shows_tool_calls:
        raise RubyLabError(
            f"it checks tool calls, and RubyLab cannot see those of {agent.name}",
            fix=f'Say where its reply lists them, with tool_calls = "/..." in {agent.file}.',
        )
    if fields and case.user:
        raise RubyLabError(
            f"a user's turns are text, so they have no {fields[0]}", fix="Use {{input}} or {{messages}}."
        )
    try:
        fill_value(fields, {"input": case.input}, {})
    except MissingFieldError as missing:
        raise RubyLabError(f"its input has no field '{missing}', which {agent.file} names") from None
