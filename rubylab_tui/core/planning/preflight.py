"""Checks, before anything is spent, that an agent and a suite can work together and would give a valid result."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from rubylab_tui.core.domain.agent import EVERY_TOOL, Agent, Isolation
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.families import family_of
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.templates import MissingFieldError, fill_value, placeholder_names_in, placeholders_in
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.grading.registry import uses_judges
from rubylab_tui.core.sandbox.installed_programs import relative_scripts


def check_stages(agent: Agent, families: Mapping[str, str]) -> None:
    """Refuses a pipeline in which a model validates the findings of a model of its own family."""
    # For each model family, the name of an earlier stage that produces findings with it.
    finders: dict[str, str] = {}
    for name, stage in agent.stages.items():
        family = family_of(stage.model, families) if stage.model else None
        if family and stage.validates is None:
            finders[family] = name
        elif family in finders and not agent.options.get("allow_same_family"):
            raise RubyLabError(
                f"the stages '{finders[family]}' and '{name}' are both of the {family} family, and a model lets"
                " its own kind's mistakes through",
                where=agent.file,
                fix="Validate with a model of another family, or set allow_same_family = true.",
            )


def check_isolation(snapshot: Snapshot) -> None:
    """Refuses isolated trials that would all share one remote server.

    A sandbox cannot contain a server that runs elsewhere, so the server must keep the trials apart by their namespace.
    """
    agent = snapshot.agent
    if snapshot.isolation is not Isolation.ISOLATED or agent.setup:
        return
    replayed = snapshot.environment.replayed if snapshot.environment else ()
    for part in agent.stages_or_self:
        for server, templates in _remote_servers(part, replayed).items():
            if "namespace" not in placeholder_names_in(templates):
                raise RubyLabError(
                    f"its trials cannot be isolated, because they would all share {server}",
                    where=agent.file,
                    fix='Send it {{namespace}}, or add a setup command. Or state isolation = "sequential" with a reset'
                    ' command, or "parallel" if trials leave nothing there.',
                )


def _remote_servers(agent: Agent, replayed: Sequence[str]) -> dict[str, Json]:
    """Maps a description of each real server that the agent calls to the templates of what is sent to it."""
    servers: dict[str, Json] = {}
    if agent.traits.request:
        servers["the bot"] = agent.traits.request
    for name, server in agent.tools.items():
        is_called = EVERY_TOOL not in server.dry_run and (server.live or name not in replayed)
        if server.url and is_called:
            servers[f"the tool server '{name}'"] = [server.url, server.headers]
    return servers


def check_cases(agent: Agent, suite: Suite, cases: Sequence[Case], replayed: Sequence[str]) -> None:
    """Refuses cases that the agent could not be given. `replayed` names the tool servers that will not be started."""
    scripts = relative_scripts(agent, replayed)
    # A script that is not in the agents folder could still be among a case's files.
    if scripts and not any(case.files for case in cases):
        raise RubyLabError(f"its command names {scripts[0]}, which is not in the agents folder", where=agent.file)
    # Only the first stage is given the case's input as it is.
    first = agent.stages_or_self[0].traits
    fields = ["{{" + name + "}}" for name in placeholders_in([first.request, first.stdin]) if name.startswith("input.")]
    for case in cases:
        with located(f"{suite.file}, case '{case.id}'"):
            _check_case(agent, suite, case, fields)


def _check_case(agent: Agent, suite: Suite, case: Case, fields: list[str]) -> None:
    """Checks one case. `fields` are the placeholders for parts of its input, such as `{{input.order}}`."""
    if case.user and case.user.goal and not (case.user.model or suite.grading.user_model):
        raise RubyLabError(
            "no model plays its user", fix=f'Add user_model = "PROVIDER:MODEL" to {suite.settings_file}.'
        )
    if fields and case.user:
        raise RubyLabError(
            f"a user's turns are text, so they have no {fields[0]}", fix="Use {{input}} or {{messages}}."
        )
    if not fields:
        return
    try:
        fill_value(fields, {"input": case.input}, {})
    except MissingFieldError as missing:
        raise RubyLabError(f"its input has no field '{missing}', which {agent.file} names") from None


def check_expectations(suite: Suite, cases: Sequence[Case], schemas: Sequence[Json]) -> None:
    """Refuses a case that no output could match without breaking every one of these schemas."""
    # This loads jsonschema, which would slow the start of every command.
    from rubylab_tui.core.grading.expectations import ExpectationCheck

    distinct = {to_json(schema): schema for schema in schemas}
    first, *others = (ExpectationCheck(schema, suite.grading) for schema in distinct.values())
    refused = (
        (case, found)
        for case in cases
        if (found := first.in_case(case)) and all(other.in_case(case) for other in others)
    )
    if first_refused := next(refused, None):
        case, found = first_refused
        error = found.as_error(f"{suite.file}, case '{case.id}'")
        if more := sum(1 for _ in refused):
            error.fix += f" {count(more, 'other case')} {'has' if more == 1 else 'have'} such a value too."
        raise error


def check_judges(
    agent: Agent, suite: Suite, cases: Sequence[Case], families: Mapping[str, str], workspace: Path
) -> str | None:
    """Checks the suite's judges if any case needs one. Returns the model family that a judge shares with the agent."""
    grading = suite.grading
    if not uses_judges(grading, cases, agent.schema, workspace):
        return None
    if not grading.judges:
        # A grader that lacks a judge has already raised in its `validate`, so it must be the audit that needs one.
        raise RubyLabError("audit_judge needs a judge", where=suite.settings_file, fix='Add judge = "PROVIDER:MODEL".')
    return family_shared_with_judges(agent, grading.judges, suite, families)


def family_shared_with_judges(
    agent: Agent, judges: Sequence[Judge], suite: Suite, families: Mapping[str, str]
) -> str | None:
    """Returns the model family that a judge shares with the agent, if any. Raises unless the suite allows that."""
    own = {family_of(model, families): model for model in agent.models}
    for judge in judges:
        family = family_of(judge.model, families)
        if family in own:
            if suite.grading.allow_same_family:
                return family
            raise RubyLabError(
                f"the judge {judge.model} and the agent's {own[family]} are both of the {family} family, and a model"
                " favours its own kind",
                where=suite.settings_file,
                fix="Choose a judge of another family, or set allow_same_family = true.",
            )
    return None


def check_tool_names(cases: Sequence[Case], offered: Mapping[str, Sequence[str]], where: str) -> None:
    """Refuses a case with what looks like a typo in a tool's name, since that tool would never be called.

    A name that is nothing like those offered is allowed, because it may be a tool of another variant.
    """
    known = [name for server, tools in offered.items() for tool in tools for name in (tool, f"{server}.{tool}")]
    without_server = [name for name in known if "." not in name]
    named = {call.name for case in cases for call in (*case.expected_tools, *case.forbidden_tools)}
    for name in sorted(named.difference(known)):
        if alike := get_close_matches(name.rpartition(".")[2], without_server, n=1, cutoff=0.85):
            raise RubyLabError(
                f"a case names the tool '{name}', which no server offers",
                where=where,
                fix=f"Did you mean '{alike[0]}'?",
            )
