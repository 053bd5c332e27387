"""Makes the plan for one run from the workspace's files, and checks it before anything is spent."""

import contextlib
import shlex
import time
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import MAX_CONCURRENCY, Agent
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import RunOptions, Selection, Snapshot
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.grading.grader import PlannedRun
from rubylab_tui.core.grading.registry import validate_grading
from rubylab_tui.core.planning.attachments import check_can_receive, with_stored_attachments
from rubylab_tui.core.planning.case_trees import store_case_files
from rubylab_tui.core.planning.example_attachments import store_example_attachments
from rubylab_tui.core.planning.freezing import check_contained, freeze
from rubylab_tui.core.planning.grader_code import with_code
from rubylab_tui.core.planning.preflight import check_cases, check_expectations, check_judges, check_stages
from rubylab_tui.core.planning.prompt_checks import check_templates
from rubylab_tui.core.planning.provider_hashes import provider_hashes
from rubylab_tui.core.planning.secret_checks import (
    check_agent_has_no_secret,
    check_suite_has_no_secret,
)
from rubylab_tui.core.planning.slice_tables import tables_for
from rubylab_tui.core.workspace.agents import load_agent, require_schema
from rubylab_tui.core.workspace.case_files import files_of
from rubylab_tui.core.workspace.config import load_toml
from rubylab_tui.core.workspace.environments import EnvironmentFiles
from rubylab_tui.core.workspace.harness_types.registry import is_text_option
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings
from rubylab_tui.core.workspace.suites import load_suite

MAX_TRIALS = 5_000_000
# The values of these settings are never read as TOML, so that a prompt such as "42" stays text.
_TEXT_KEYS = (
    "model",
    "effort",
    "prompt",
    "prompt_file",
    "message",
    "message_file",
    "examples",
    "schema_file",
    "function",
    "python",
    "description",
    "url",
)


def _own_name(key: str) -> str:
    """Returns the name of a setting without the `stages.NAME.` in front of it."""
    return key.split(".", 2)[-1] if key.startswith("stages.") else key


def parse_overrides(assignments: Iterable[str]) -> dict[str, Json]:
    """Parses the KEY=VALUE pairs of `--set`. A value is read as TOML if it is valid TOML, and otherwise as text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = key.strip()
        if not equals or not key:
            raise RubyLabError(f"'{assignment}' is not KEY=VALUE", fix="Write it like params.temperature=0.")
        overrides[key] = _parse_value(key, text)
    return overrides


def _parse_value(key: str, text: str) -> Json:
    setting = _own_name(key)
    if setting in _TEXT_KEYS or is_text_option(setting):
        return text
    try:
        return load_toml(f"value = {text}", f"--set {key}")["value"]
    except tomllib.TOMLDecodeError:
        # A single skill can be given without the brackets and quotes of a list.
        return [text] if setting == "skills" else text


def make_plan(
    workspace: Workspace, agent: str | Agent, suite: str | Suite, options: RunOptions, suite_agent: str | None = None
) -> Plan:
    """Plans a run of an agent on one of its suites, or on a suite of `suite_agent`."""
    loaded_agent = resolve_agent(workspace, agent, options.overrides)
    require_schema(loaded_agent)
    loaded_suite = resolve_suite(workspace, suite_agent or loaded_agent.name, suite)
    plan = plan_on(workspace, loaded_agent, loaded_suite, options, environment_of(workspace, loaded_suite))
    check_can_pass(workspace, loaded_suite, [plan])
    return partial_unless_from_files(plan, agent, suite)


def check_can_pass(workspace: Workspace, suite: Suite, plans: Sequence[Plan]) -> None:
    """Refuses a case that is mistyped, in that it fits neither a planned agent's schema nor that of the suite's agent.

    A variant whose own schema cannot hold a case's expected output may still run. It just fails that case.
    """
    schemas = [plan.snapshot.agent.schema for plan in plans]
    # An agent that was given as an object may have no file.
    with contextlib.suppress(RubyLabError):
        schemas.append(load_agent(workspace, suite.agent).schema)
    check_expectations(suite, plans[0].cases, [schema for schema in schemas if schema is not None])


def resolve_agent(workspace: Workspace, agent: str | Agent, overrides: dict[str, Json]) -> Agent:
    """Loads an agent that is given by name, with the overrides. An `Agent` is returned as it is."""
    if isinstance(agent, str):
        return load_agent(workspace, agent, overrides)
    if overrides:
        fix = "Give the agent's name instead, or change the Agent itself."
        raise RubyLabError("settings can be overridden or varied only for an agent that has a file", fix=fix)
    return agent


def resolve_suite(workspace: Workspace, agent: str, suite: str | Suite) -> Suite:
    """Loads a suite that is given by name. A `Suite` is returned as it is."""
    return load_suite(workspace, agent, suite) if isinstance(suite, str) else suite


def partial_unless_from_files(plan: Plan, agent: str | Agent, suite: str | Suite) -> Plan:
    """Marks the plan as partial if the agent or the suite was given as an object, and not by name.

    An object may differ from the workspace's files, so the run is kept out of the suite's trend.
    """
    return plan if isinstance(agent, str) and isinstance(suite, str) else replace(plan, partial=True)


def environment_of(workspace: Workspace, suite: Suite) -> FrozenEnvironment | None:
    """Freezes the suite's environment, if it has one, with its dates shifted to now."""
    if suite.grading.environment is None:
        return None
    files = EnvironmentFiles(workspace, suite.grading.environment)
    files.require(suite.settings_file)
    return freeze(files, time.time())


def plan_on(
    workspace: Workspace, agent: Agent, suite: Suite, options: RunOptions, environment: FrozenEnvironment | None
) -> Plan:
    """Plans a run of an agent and a suite that are already loaded. Raises `RubyLabError` if it could not work."""
    _check_range("repeat", options.repeat, MAX_TRIALS)
    _check_range("limit", options.limit, MAX_TRIALS)
    _check_range("concurrency", options.concurrency, MAX_CONCURRENCY)
    require_schema(agent)
    cases = _chosen_cases(suite, options)
    secrets = load_secrets(workspace, agent)
    check_agent_has_no_secret(agent, options.overrides, secrets)
    check_suite_has_no_secret(suite, cases, secrets)
    settings = load_settings(workspace)
    families = settings.families
    check_stages(agent, families)
    replayed = environment.replayed if environment and not environment.records else ()
    check_cases(agent, suite, cases, replayed)
    check_templates(agent, cases, suite.file)
    store_example_attachments(workspace, agent, secrets)
    has_database = bool(environment and environment.has_slice)
    tables = tables_for(cases, environment, workspace.blobs)
    planned = PlannedRun(agent=agent, suite=suite, cases=cases, has_database=has_database, tables=tables)
    validate_grading(planned, workspace.root)
    if environment:
        check_contained(agent, environment)
    frozen_cases = with_trees(workspace, suite, cases, secrets)
    check_can_receive(agent, suite, frozen_cases, settings)
    grading = with_code(workspace, suite, cases, secrets, agent)
    snapshot = Snapshot(agent=agent, grading=grading, environment=environment)
    return Plan(
        suite_agent=suite.agent,
        suite=suite.name,
        snapshot=replace(snapshot, providers=provider_hashes(workspace, snapshot, cases)),
        cases=frozen_cases,
        options=replace(options, selection=_selection(suite, options), note=secrets.hide(options.note)),
        kin_judge=check_judges(agent, suite, cases, families, workspace.root),
        partial=len(cases) < len(suite.cases) or options.by_outcome,
    )


def _check_range(name: str, number: int | None, most: int) -> None:
    if number is not None and not 1 <= number <= most:
        raise RubyLabError(f"{name} should be from 1 to {most:,}, not {number}")


def _selection(suite: Suite, options: RunOptions) -> Selection:
    """Says how the cases were selected. A limit or a list of ids that leaves no case out counts for nothing."""
    listed = len(suite.cases) if options.only is None else len(options.only)
    # A run of a table lists the table's cases in `only`, and says beforehand that the user did not pick them.
    if listed < len(suite.cases) and options.selection is not Selection.ALL:
        return Selection.PICKED
    return Selection.FIRST if options.limit is not None and options.limit < listed else Selection.ALL


def _chosen_cases(suite: Suite, options: RunOptions) -> tuple[Case, ...]:
    if not suite.cases:
        raise RubyLabError("this suite has no cases", where=suite.file, fix="Add or import some first.")
    cases = suite.cases
    if options.only is not None:
        if missing := sorted(options.only - {case.id for case in cases}):
            fix = f"`rubylab cases {shlex.join([suite.agent, suite.name])}` lists them."
            raise RubyLabError(f"there is no case '{missing[0]}'", where=suite.file, fix=fix)
        cases = tuple(case for case in cases if case.id in options.only)
    cases = cases[: options.limit]
    if len(cases) * options.repeat > MAX_TRIALS:
        raise RubyLabError(f"a run can have at most {MAX_TRIALS:,} trials", fix="Lower the repeats.")
    return cases


def with_trees(
    workspace: Workspace, suite: Suite, cases: Sequence[Case], secrets: Secrets | None = None
) -> tuple[Case, ...]:
    """Keeps a copy of each case's files and attachments in the store, and gives the case their hashes.

    A file that holds one of the secrets is refused before it is copied.
    """
    secrets = secrets or load_secrets(workspace)
    trees: dict[str, str] = {}
    for case in cases:
        if case.files and case.files not in trees:
            trees[case.files] = store_case_files(workspace, files_of(workspace, suite, case), secrets)
    with_files = (case.changed(tree=trees[case.files]) if case.files else case for case in cases)
    return tuple(
        with_stored_attachments(workspace, suite, case, secrets) if case.attachments else case for case in with_files
    )
