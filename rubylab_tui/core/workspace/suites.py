"""Reads suites/AGENT/SUITE.jsonl and SUITE.toml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeFloat, field_validator

from rubylab_tui.core.domain.case_checks import check_from_json
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.suite import Grading, Mode, Rule, Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.workspace.case_lines import parse_cases
from rubylab_tui.core.workspace.case_reader import reader_in_use
from rubylab_tui.core.workspace.check_tables import Checks
from rubylab_tui.core.workspace.config import Config, Line, ModelName, Pointer, check_toml, toml_place
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.rubrics import CriterionConfig, Judges, shared_paths, whole_rubric


class _RuleConfig(Config):
    tolerance: NonNegativeFloat | None = None
    unordered: bool = False
    ignore_case: bool = False
    one_of: bool = False
    contains: bool = False
    regex: bool = False
    trim: bool = False
    date: bool = False
    date_order: Literal["dmy", "mdy"] | None = None
    function: Line | None = None
    timeout: Annotated[float, Field(gt=0, lt=1e9)] | None = None


class _SourceConfig(Config):
    location: str
    sheet: str | None = None
    encoding: str | None = None
    message_column: str = "message"
    input_columns: list[str] = Field(default_factory=list)
    id_column: str | None = None
    tags_column: str | None = None
    columns: list[str] | None = None
    leave_out: list[str] = Field(default_factory=list)
    fields: dict[str, str] = Field(default_factory=dict)
    date_order: Literal["dmy", "mdy"] | None = None
    mode: Annotated[Mode, Field(strict=False)] | None = None


class _SuiteConfig(Config):
    source: _SourceConfig | None = None
    mode: Annotated[Mode, Field(strict=False)] = Mode.SUBSET
    require_schema: bool = False
    match: dict[str, _RuleConfig] = Field(default_factory=dict)
    user_model: ModelName | None = None
    environment: str | None = None
    judge: Judges
    allow_same_family: bool = False
    audit_judge: bool = False
    findings: Pointer | None = None
    already_known: Pointer | None = None
    include: list[str] = Field(default_factory=list)
    rubric: list[CriterionConfig] = Field(default_factory=list)
    threshold: Annotated[float, Field(gt=0, le=1)] = 1.0
    graders: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    checks: Checks
    embedding_model: ModelName | None = None
    python: Line | None = None
    allow_unsandboxed: bool = False

    @field_validator("source", mode="before")
    @classmethod
    def _allow_a_bare_location(cls, source: Json) -> Json:
        return {"location": source} if isinstance(source, str) else source

    @field_validator("match", mode="before")
    @classmethod
    def _join_dotted_fields(cls, table: Json) -> Json:
        return _flatten(table) if isinstance(table, dict) else table


def _flatten(table: dict[str, Json], prefix: str = "") -> dict[str, Json]:
    """Joins nested tables into dotted field names, because TOML reads `a.b = {...}` as a table inside a table."""
    flat = {}
    for name, rule in table.items():
        if not isinstance(rule, dict):
            # This is not a valid rule. It is kept so that validation reports it.
            flat[prefix + name] = rule
            continue
        subfields = {key: value for key, value in rule.items() if isinstance(value, dict)}
        own_settings = {key: value for key, value in rule.items() if key not in subfields}
        if own_settings:
            flat[prefix + name] = own_settings
        flat |= _flatten(subfields, f"{prefix}{name}.")
    return flat


def suites_folder(workspace: Workspace, agent: str) -> Path:
    return workspace.root / "suites" / agent


def cases_path(workspace: Workspace, agent: str, name: str) -> Path:
    return suites_folder(workspace, agent) / f"{name}.jsonl"


def settings_path(workspace: Workspace, agent: str, name: str) -> Path:
    return suites_folder(workspace, agent) / f"{name}.toml"


def suite_names(workspace: Workspace, agent: str) -> list[str]:
    paths = suites_folder(workspace, agent).glob("*.jsonl")
    return sorted((path.stem for path in paths if not path.name.startswith(".")), key=str.casefold)


def suite_stamp(workspace: Workspace, agent: str, name: str) -> tuple[tuple[int, int, int], ...]:
    """Returns a value that changes when the suite's files do, at far less cost than reading them."""
    paths = (cases_path(workspace, agent, name), settings_path(workspace, agent, name), *shared_paths(workspace))
    stats = [path.stat() for path in paths if path.exists()]
    return tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats)


def existing_cases_path(workspace: Workspace, agent: str, name: str) -> Path:
    """Returns the path of a suite's JSON Lines file. Raises `RubyLabError` if there is no such suite."""
    names = suite_names(workspace, agent)
    path = cases_path(workspace, agent, name)
    if name not in names or not path.exists():
        fix = suggest(name, names, otherwise=f"Create it with `rubylab import {agent} {name} FILE`.")
        raise RubyLabError(f"the agent '{agent}' has no suite '{name}'", fix=fix)
    return path


def cases_text(workspace: Workspace, agent: str, name: str) -> str:
    """Returns the text of a suite's JSON Lines file. Raises `RubyLabError` if there is no such suite."""
    return workspace.read(existing_cases_path(workspace, agent, name)) or ""


def parse_suite_settings(text: str, file: str) -> _SuiteConfig:
    return check_toml(_SuiteConfig, text, file)


def parse_grading(workspace: Workspace, text: str, file: str) -> Grading:
    """Turns the text of a suite's TOML file into its `Grading`, with the shared rubrics read in."""
    config = parse_suite_settings(text, file)
    for field, rule in config.match.items():
        if problem := _function_problem(rule):
            raise RubyLabError(f"'{field}' {problem}", where=toml_place(text, file, "match", field))
        if rule.date and rule.regex:
            where = toml_place(text, file, "match", field)
            raise RubyLabError(f"'{field}' has both date and regex", where=where, fix="Keep one of them.")
        if rule.date_order and not rule.date:
            where = toml_place(text, file, "match", field)
            raise RubyLabError(f"'{field}' has a date_order and no date rule", where=where, fix="Add date = true.")
        if rule.regex and rule.contains:
            raise RubyLabError(
                f"'{field}' has both regex and contains",
                where=toml_place(text, file, "match", field),
                fix="Keep regex alone: it already matches anywhere in the text.",
            )
    match = {field: Rule(**rule.model_dump()) for field, rule in config.match.items()}
    return Grading(
        match=match,
        # Sorted, so that moving a table in the file does not make the grading look changed.
        graders=dict(sorted(config.graders.items())),
        judges=tuple(Judge(**judge.model_dump()) for judge in config.judge),
        rubric=whole_rubric(workspace, config.include, config.rubric, file),
        mode=config.mode,
        require_schema=config.require_schema,
        user_model=config.user_model,
        allow_same_family=config.allow_same_family,
        findings=config.findings,
        already_known=config.already_known,
        threshold=config.threshold,
        audit_judge=config.audit_judge,
        environment=config.environment,
        checks=tuple(map(check_from_json, config.checks)),
        embedding_model=config.embedding_model,
        python=config.python,
        allow_unsandboxed=config.allow_unsandboxed,
    )


def _function_problem(rule: _RuleConfig) -> str | None:
    if rule.function is None:
        return None if rule.timeout is None else "has a timeout and no function"
    file, _, name = rule.function.rpartition(":")
    if not (file and name.isidentifier()):
        return "has a function that is not FILE:FUNCTION, such as grade.py:same_rows"
    others = rule.model_dump(exclude_defaults=True).keys() - {"function", "timeout", "one_of"}
    return f"has both function and {min(others)}, and the function alone decides" if others else None


def load_grading(workspace: Workspace, agent: str, name: str) -> Grading:
    """Reads a suite's grading. A suite without a TOML file gets the defaults."""
    path = settings_path(workspace, agent, name)
    return parse_grading(workspace, workspace.read(path) or "", workspace.label(path))


def load_suite(workspace: Workspace, agent: str, name: str) -> Suite:
    path = existing_cases_path(workspace, agent, name)
    # Where a screen has the suite open, only the lines that have changed since are parsed.
    if reader := reader_in_use(path):
        cases = tuple(reader.read()[1].values())
    else:
        cases = parse_cases(workspace.lines(path), workspace.label(path), path.parent)
    return Suite(agent=agent, name=name, cases=cases, grading=load_grading(workspace, agent, name))
