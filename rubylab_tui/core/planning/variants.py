"""Plans an experiment: one run for each variant, all on the same cases."""

import json
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from rubylab_tui.core.analysis.variants import MAX_VARIANTS
from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.flat_agent import flat_json
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import FullRun, RunOptions
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, to_json
from rubylab_tui.core.domain.variant_names import naming_variant, variant_name
from rubylab_tui.core.planning.combinations import check_combination, settings_left_behind
from rubylab_tui.core.planning.plan import (
    check_can_pass,
    environment_of,
    parse_overrides,
    partial_unless_from_files,
    plan_on,
    resolve_agent,
    resolve_suite,
)
from rubylab_tui.core.planning.prompt_versions import Versions, with_version
from rubylab_tui.core.planning.stored_findings import check_source, on_stored_cases, with_stored_stages
from rubylab_tui.core.workspace.agents import agent_text, load_agent
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

_LONGEST_LABEL = 10_000
# Matches a whole quoted string, or else a single character.
_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def parse_varied(assignments: Iterable[str]) -> dict[str, list[Json]]:
    """Parses the KEY=A,B pairs of `--vary`. An empty value means that the setting is left unset."""
    varied: dict[str, list[Json]] = {}
    for assignment in assignments:
        key, equals, listed = assignment.partition("=")
        key = key.strip()
        if not equals or not key:
            raise RubyLabError(f"'{assignment}' is not KEY=A,B", fix="Write it like effort=low,high.")
        values = varied.setdefault(key, [])
        for text in _split(listed):
            # Quotes let a value hold a comma. They are stripped, except under `params.`, where "1" and 1 must differ.
            if re.fullmatch(r'"[^"]*"', text) and "params." not in key:
                text = text[1:-1]
            value = parse_overrides([f"{key}={text}"])[key] if text else None
            # `repr` tells 1, 1.0 and true apart, which `==` does not.
            if repr(value) in map(repr, values):
                raise RubyLabError(f"'{key}' has the value '{text}' twice", fix="To see how runs vary, use repeats.")
            values.append(value)
    return varied


def _split(listed: str) -> list[str]:
    """Splits a list of values at the commas that are outside brackets and double quotes."""
    parts = [""]
    depth = 0
    for piece in _PIECE.findall(listed):
        if piece in ("[", "{"):
            depth += 1
        elif piece in ("]", "}"):
            depth -= 1
        if piece == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def plan_variants(
    workspace: Workspace,
    agents: Sequence[str | Agent],
    suite: str | Suite,
    varied: dict[str, list[Json]],
    options: RunOptions,
    versions: Versions,
    listed: Sequence[Mapping[str, Json]] = (),
    findings: FullRun | None = None,
    suite_agent: str | None = None,
) -> list[Plan]:
    """Returns a plan for each variant. All of them use one suite of `suite_agent`, or else of the first agent.

    `listed` has the variants of the first agent that the user wrote out one by one, as with `--variant`. `findings`
    is the run that `options.findings_from` names.
    """
    if both := next((key for key in varied if key in options.overrides), None):
        raise RubyLabError(f"'{both}' is both set and varied", fix="Give it one way.")
    choices = _choices([agent for index, agent in enumerate(agents) if agent not in agents[:index]], varied, listed)
    # The agents are loaded first, so that a mistyped agent's name is not reported as a missing suite.
    variants = [
        _load_variant(workspace, index, agent, options.overrides | values, versions)
        for index, (agent, values) in enumerate(choices)
    ]
    _check_distinct(variants, len(listed))
    loaded_suite = resolve_suite(workspace, suite_agent or variants[0].agent.name, suite)
    if findings:
        check_source(findings, loaded_suite)
    # The environment is frozen once, so that every variant sees the same dates. Stored findings have their run's.
    environment = findings.snapshot.environment if findings else environment_of(workspace, loaded_suite)
    providers = load_settings(workspace).providers
    options = replace(options, shuffle_seed=_shuffle_seed(options))
    plans = []
    for index, ((given, _), (loaded, overrides, shown)) in enumerate(zip(choices, variants, strict=True)):
        with naming_variant(index, shown):
            agent = with_stored_stages(loaded, overrides, findings) if findings else loaded
            check_combination(agent, providers)
            plan = plan_on(workspace, agent, loaded_suite, replace(options, overrides=overrides), environment)
        if findings:
            plan = on_stored_cases(plan, findings)
        plans.append(partial_unless_from_files(plan, given, suite))
        if agent.name != loaded_suite.agent:
            _check_compatible(plan.snapshot.agent, plans[0].snapshot.agent, loaded_suite)
    check_can_pass(workspace, loaded_suite, plans)
    return plans


def _shuffle_seed(options: RunOptions) -> int | None:
    if not options.stop_early:
        return None
    # A script may have seeded the module's own generator, which would give every experiment the same order.
    return random.SystemRandom().getrandbits(31) if options.shuffle_seed is None else options.shuffle_seed


def _choices(
    agents: Sequence[str | Agent], varied: dict[str, list[Json]], listed: Sequence[Mapping[str, Json]]
) -> list[tuple[str | Agent, dict[str, Json]]]:
    """Returns each variant's agent and its own settings. The listed variants come first."""
    # Listed variants take the place of the first agent as it is written.
    combined = agents[1:] if listed and not varied else agents
    number = len(listed) + len(combined) * prod(map(len, varied.values()))
    if not 2 <= number <= MAX_VARIANTS:
        fix = "Vary a setting over two values or more, or name another agent." if number < 2 else "Vary fewer values."
        if number < 2 and listed:
            fix = "Add another variant. The agent as it is written is not added by itself."
        raise RubyLabError(f"an experiment has 2 to {MAX_VARIANTS} variants, and this would have {number}", fix=fix)
    choices = [(agents[0], dict(settings)) for settings in listed]
    for agent, values in product(combined, product(*varied.values())):
        choices.append((agent, dict(zip(varied, values, strict=True))))
    return choices


class _Variant(NamedTuple):
    agent: Agent
    overrides: dict[str, Json]
    asked_for: dict[str, Json]
    """The overrides that the user gave, without those that follow from them."""


def _load_variant(
    workspace: Workspace, index: int, agent: str | Agent, asked_for: dict[str, Json], versions: Versions
) -> _Variant:
    if not isinstance(agent, str):
        return _Variant(resolve_agent(workspace, agent, asked_for), {}, {})
    agent_text(workspace, agent)  # This raises if there is no such agent, which is no fault of one variant.
    with naming_variant(index, asked_for):
        overrides = with_version(workspace, agent, asked_for, versions)
        loaded = load_agent(workspace, agent, overrides)
        if unset := settings_left_behind(loaded, overrides):
            overrides = overrides | unset
            loaded = load_agent(workspace, agent, overrides)
    return _Variant(loaded, overrides, asked_for)


def _check_distinct(variants: Sequence[_Variant], listed_count: int) -> None:
    """Refuses a listed variant that comes to the same agent as another variant, however the two are written."""
    # JSON tells 1, 1.0 and true apart, which `==` does not.
    bodies = (
        [json.dumps(flat_json(each.agent), sort_keys=True, default=str) for each in variants] if listed_count else []
    )
    for index, body in enumerate(bodies):
        first = bodies.index(body)
        if first < min(index, listed_count):
            names = " and ".join(variant_name(each, variants[each].asked_for) for each in (first, index))
            raise RubyLabError(f"{names} are the same agent", fix="Remove one. To see how runs vary, use repeats.")


def _check_compatible(agent: Agent, owner: Agent, suite: Suite) -> None:
    """Refuses an agent whose schema cannot hold what the cases expect, since it would lose for that reason alone."""
    if agent.schema == owner.schema:
        return
    expected = [_without_long_texts(case.expected_output) for case in suite.cases]
    if problem := _schema_mismatch(agent.schema, owner.schema, agent.schema, owner.schema, expected, ""):
        raise RubyLabError(
            f"its schema does not fit the suite '{suite.name}' of {owner.name}: {problem}",
            where=agent.file,
            fix="Give both agents the same schema_file.",
        )


def _without_long_texts(value: Json) -> Json:
    """Returns what `_schema_mismatch` reads of an expected value, which is its fields and its labels."""
    if isinstance(value, dict):
        return {name: _without_long_texts(child) for name, child in value.items()}
    return ABSENT if isinstance(value, str | list) and len(as_text(value)) > _LONGEST_LABEL else value


def _schema_mismatch(
    node: Json, wanted: Json, schema: Json, wanted_schema: Json, expected: list[Json], field: str
) -> str | None:
    """Describes the first way in which a part of one schema cannot hold the expected values, or returns None.

    `node` is the part of `schema` at `field`, and `wanted` is the same part of the suite's own `wanted_schema`.
    `expected` holds the values that the cases expect there.
    """

    def kinds(of: Json, root: Json) -> set[str]:
        return {"number" if kind == "integer" else kind for kind in schemas.types(of, root)} - {"null"}

    has = kinds(node, schema)
    needs = kinds(wanted, wanted_schema)
    name = f"'{field}'" if field else "the output"
    if has and needs and not has & needs:
        return f"{name} is {' or '.join(sorted(has))}, not {' or '.join(sorted(needs))}"
    if allowed := schemas.choices(node, schema):
        for choice in schemas.choices(wanted, wanted_schema):
            if choice not in allowed and choice in expected:
                return f"{name} cannot be {to_json(choice)}"
    known = schemas.properties(node, schema)
    if not known:
        return None
    for key, child in schemas.properties(wanted, wanted_schema).items():
        inner = [value[key] for value in expected if isinstance(value, dict) and key in value]
        if not inner:
            continue
        path = f"{field}.{key}".lstrip(".")
        if key not in known:
            return f"it has no field '{path}'"
        if problem := _schema_mismatch(known[key], child, schema, wanted_schema, inner, path):
            return problem
    return None
