"""Makes a run from a file of another bot's outputs, so that it is graded like any agent."""

import asyncio
import enum
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.analysis.variants import MAX_VARIANTS
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name, name_from
from rubylab_tui.core.domain.production import PRODUCTION, production_output, production_tool_calls
from rubylab_tui.core.domain.result import Result, Status, Verdict
from rubylab_tui.core.domain.run import FullRun, RunOptions, Selection, Snapshot
from rubylab_tui.core.domain.schema import is_text
from rubylab_tui.core.domain.suite import Case, Grading, Suite
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.unpacked import never_runs
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, at_pointer, json_or_text
from rubylab_tui.core.grading.instants import for_instants_only
from rubylab_tui.core.harnesses.replies import read_output
from rubylab_tui.core.importing.records import field_of, read_records
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.labelling.labels import answered_in_production
from rubylab_tui.core.lab.regrading import Regrading
from rubylab_tui.core.planning.attachments import with_stored_attachments
from rubylab_tui.core.workspace.agents import agent_names, load_agent
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace


class Missing(enum.StrEnum):
    """What to do about a case that the file has no output for."""

    REFUSE = "refuse"
    EMPTY = "empty"
    """Grade the case as if its output were empty text."""
    SKIP = "skip"


@immutable(kw_only=True)
class ImportedOutputs:
    """A file of another bot's outputs, and the suite to grade them against."""

    agent: str
    suite: str
    path: Path
    name: str | None = None
    """What to call the bot. None means the name of the file."""
    model: str | None = None
    missing: Missing = Missing.REFUSE
    beside: int | None = None
    """Any run of the experiment that the bot should join. That run's stored cases and grading are then used."""
    budget: float | None = None


class ImportedRuns:
    """Grades outputs that were produced outside RubyLab."""

    def __init__(self, workspace: Workspace, catalog: Catalog, history: History, regrading: Regrading) -> None:
        self._workspace = workspace
        self._catalog = catalog
        self._history = history
        self._regrading = regrading

    async def start(self, given: ImportedOutputs) -> int:
        """Stores the outputs as a new run and returns its number. The run is live while its judges work."""
        name = name_from(given.path.stem) if given.name is None else given.name
        check_name(name, "a bot")
        if name in agent_names(self._workspace):
            raise RubyLabError(f"'{name}' is the name of an agent here", fix="Give the bot another name.")
        suite = await self._catalog.suite(given.agent, given.suite)
        suite_size = len(suite.cases)
        experiment = None
        if given.beside:
            record = await self._history.record(given.beside)
            # The outputs would be graded with the experiment's frozen checks.
            if origin := record.run.options.unpacked:
                raise never_runs(given.beside, origin)
            await self._check_can_join(record, given, name)
            if record.run.options.imported_from:
                # Another bot may lack some of the experiment's cases.
                record = await self._history.record((await self._history.experiment_runs(given.beside))[0].id)
            cases = tuple(trials[0].case for trials in by_case(record.results).values())
            suite = replace(suite, cases=cases, grading=record.snapshot.grading)
            experiment = record.run.experiment
        elif any(case.attachments for case in suite.cases):
            suite = await asyncio.to_thread(self._with_stored_attachments, suite)
        results = await asyncio.to_thread(_read_results, given, suite)
        # The bot's outputs need not match the agent's schema. The schema only says which fields to compare as times.
        schema = for_instants_only(await asyncio.to_thread(self._schema_of, given.agent))
        snapshot = Snapshot(agent=Agent(name=name, model=given.model, schema=schema), grading=suite.grading)
        options = RunOptions(budget=given.budget, imported_from=given.path.name, selection=Selection.ALL)
        partial = len(results) < suite_size
        return await self._regrading.grade_outputs(suite, snapshot, options, results, partial, experiment)

    async def start_from_production(self, agent: str, suite_name: str, only: frozenset[str] | None = None) -> int:
        """Stores what production answered to a suite's unlabelled cases as a run, and returns its number.

        The run is there to be labelled. It is complete at once, and calls neither the agent nor a judge.
        """
        suite = await self._catalog.suite(agent, suite_name)
        cases = tuple(answered_in_production(suite, only))
        if not cases:
            raise RubyLabError("no case without a label has an answer from production", where=suite.file)
        partial = len(cases) < len(suite.cases)
        # The suite's checks and plugins may cost money, so they wait for the regrade that scores the labels.
        suite = replace(suite, cases=cases, grading=Grading(mode=suite.grading.mode))
        suite = await asyncio.to_thread(self._with_stored_attachments, suite)
        schema = await asyncio.to_thread(self._schema_of, agent)
        results = await asyncio.to_thread(_production_results, suite.cases, schema)
        name = PRODUCTION
        while name in agent_names(self._workspace):
            name += "-traces"
        snapshot = Snapshot(agent=Agent(name=name, schema=schema), grading=suite.grading)
        options = RunOptions(imported_from="traces", selection=Selection.ALL)
        return await self._regrading.grade_outputs(suite, snapshot, options, results, partial, None)

    def _with_stored_attachments(self, suite: Suite) -> Suite:
        """Freezes the attachments as a run does, since judges are shown them and comparisons go by their contents."""
        secrets = load_secrets(self._workspace)
        cases = (with_stored_attachments(self._workspace, suite, case, secrets) for case in suite.cases)
        return replace(suite, cases=tuple(cases))

    async def _check_can_join(self, record: FullRun, given: ImportedOutputs, name: str) -> None:
        run = record.run
        if (run.suite_agent, run.suite) != (given.agent, given.suite) or not run.experiment:
            raise RubyLabError(f"that is not an experiment on {given.agent}/{given.suite}")
        variants = await self._history.experiment_runs(run.id)
        if len(variants) >= MAX_VARIANTS:
            raise RubyLabError(f"an experiment has at most {MAX_VARIANTS} variants")
        if any(variant.agent == name and not variant.hidden for variant in variants):
            raise RubyLabError(f"the experiment has '{name}' already", fix="Hide that run, or give another name.")

    def _schema_of(self, agent: str) -> Json:
        """Returns the agent's schema, or None if it cannot be loaded, since outputs can be imported without it."""
        try:
            return load_agent(self._workspace, agent).schema
        except RubyLabError:
            return None


def _read_results(given: ImportedOutputs, suite: Suite) -> list[Result]:
    """Returns an ungraded result for each case that has an output. `given.missing` decides about the other cases."""
    outputs = _outputs_by_case(given.path, suite)
    absent = [case.id for case in suite.cases if case.id not in outputs]
    if absent and given.missing is Missing.REFUSE:
        raise RubyLabError(
            f"it has no output for {count(len(absent), 'case')}, such as '{absent[0]}'",
            where=given.path.name,
            fix="If the bot said nothing there, choose --missing empty. If it was not asked, choose --missing skip.",
        )
    return [
        _ungraded_result(position, case, outputs.get(case.id, ""))
        for position, case in enumerate(suite.cases)
        if case.id in outputs or given.missing is Missing.EMPTY
    ]


def _production_results(cases: Sequence[Case], schema: Json) -> list[Result]:
    """Reads production's answers in the same way as the agent's own would be read."""
    results = []
    for position, case in enumerate(cases):
        output = production_output(case)
        answer = read_output(as_text(output) if is_text(schema) else output, schema)
        # Prose is no use to an agent that answers in JSON, but the person who labels the case should still see it.
        result = _ungraded_result(position, case, output if answer.output is ABSENT else answer.output)
        results.append(replace(result, answer=replace(result.answer, tool_calls=production_tool_calls(case))))
    return results


def _ungraded_result(position: int, case: Case, output: Json) -> Result:
    return Result(
        position=position,
        case=case,
        repeat=1,
        verdict=Verdict(status=Status.QUEUED),
        answer=Answer(output=output),
        cost_usd=None,
        answered_by=None,
    )


def _outputs_by_case(path: Path, suite: Suite) -> dict[str, Json]:
    known_ids = dict.fromkeys(case.id for case in suite.cases)
    outputs: dict[str, Json] = {}
    for where, record in read_records(path).items():
        case_id = str(field_of(record, where, "case", "id"))
        if case_id not in known_ids:
            raise RubyLabError(f"there is no case '{case_id}'", where=where, fix=suggest(case_id, list(known_ids)))
        if case_id in outputs:
            fix = "Give its findings as one list."
            raise RubyLabError(f"the case '{case_id}' has an output already", where=where, fix=fix)
        output = record.get("output", record.get("actual_output", ""))
        # A table's cell holds an object or a list as text. Other text stays text, even if it reads as a number.
        parsed = json_or_text(output) if isinstance(output, str) else output
        outputs[case_id] = parsed if isinstance(parsed, dict | list) else output
    if all(output == "" for output in outputs.values()):
        raise RubyLabError("it has no outputs", where=path.name, fix='Each record needs a "case" and an "output".')
    pointer = suite.grading.findings
    objects = [output for output in outputs.values() if isinstance(output, dict)]
    if pointer and objects and all(at_pointer(output, pointer) is ABSENT for output in objects):
        raise RubyLabError(
            f"no output has its findings at {pointer}, where the suite looks for them",
            where=path.name,
            fix="Give each output as a list of findings, or as prose.",
        )
    return outputs
