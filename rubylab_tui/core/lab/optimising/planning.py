"""Plans a search, and refuses one that could not work or could prove nothing. No call is made here."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.paired import ALPHA, Z_FOR_POWER, Z_FOR_SIGNIFICANCE
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import BudgetError, RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.optimising import Candidate, PromptSearch, SearchOptions, SearchSetup
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import credits_of
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import RunOptions, Selection
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.usage import Estimate
from rubylab_tui.core.domain.values import digest, encodable, to_json
from rubylab_tui.core.grading.registry import cases_with_no_grader
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.first_answers import FirstAnswers, Search
from rubylab_tui.core.lab.optimising.candidates import check_is_not_read_from_disk, own_prompt, part_of, search_cases
from rubylab_tui.core.lab.optimising.shown_inputs import shown_inputs
from rubylab_tui.core.lab.reusing import Reusing
from rubylab_tui.core.optimising.splitting import Split, ids_of_own_examples, input_key, split_cases
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.optimising import earlier_uses_note
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.fingerprint import changed_file
from rubylab_tui.core.store import codecs, prompt_searches, result_queries
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.agents import agent_path, agent_text, parse_agent
from rubylab_tui.core.workspace.root import Workspace

# With n cases that change, the paired test's p-value is at least 2 / 2**n.
FEWEST_CHANGES = math.ceil(math.log2(2 / ALPHA))
# The share of cases that a new prompt is assumed to break. It is used only to say what size of gain can be proved.
_USUALLY_BROKEN = 0.05
# If a gain has to be larger than this to be proved, the user is warned.
_LARGE_GAIN = 0.2


@immutable(kw_only=True)
class SearchPlan:
    """A search that is ready to start, with what the user should know before it spends anything."""

    record: Plan
    """The frozen agent with all the graded cases, and the stored answers to the search cases."""
    setup: SearchSetup
    notes: list[str]
    warnings: list[str]
    """Reasons why the search is unlikely to prove anything."""
    estimate: Estimate
    """What the agent's own calls would cost if the search used all of them."""
    stopped: PromptSearch | None
    """The same search, if it was started earlier and has not finished. Starting this plan resumes it."""


class SearchPlanner:
    """Plans searches from the workspace's files and the stored runs."""

    def __init__(self, workspace: Workspace, store: Store, control: Control, reusing: Reusing) -> None:
        self._workspace = workspace
        self._store = store
        self._control = control
        self._reusing = reusing

    async def plan(self, agent_name: str, suite: str, options: SearchOptions, suite_agent: str | None) -> SearchPlan:
        _check_options(options)
        run_options = RunOptions(concurrency=options.concurrency, cluster=options.cluster)
        whole = await self._control.plan(agent_name, suite, run_options, suite_agent)
        agent = whole.snapshot.agent
        options = replace(options, stage=_stage_to_search(agent, options))
        split = await asyncio.to_thread(_split_graded_cases, whole, self._workspace)
        if options.examples:
            await asyncio.to_thread(self._check_takes_examples, whole, split.search, options.examples)
        cases = (*split.search, *split.held_out)
        record = replace(whole, cases=cases, partial=True, options=replace(whole.options, selection=Selection.ALL))
        batches = await self._store.read(prompt_searches.completed_batches, whole.suite_agent, whole.suite)
        answers = await self._reusing.first_answers(
            Search(suite_agent=whole.suite_agent, suite=suite, snapshot=whole.snapshot, cases=cases, unlisted=batches)
        )
        if options.rewriter:
            check_is_not_read_from_disk(agent, options.stage, answers.code)
        # The search cases come first, so their positions are the same in this plan as in the record.
        reusing = await self._reusing.with_answers(replace(record, cases=tuple(split.search)), answers)
        record = replace(reusing, cases=cases, reused=tuple(each for each in reusing.reused if each.is_finished))
        inputs = tuple(sorted({input_key(case) for case in split.held_out}))
        earlier = await self._store.read(prompt_searches.list_searches, agent.name, None)
        setup = SearchSetup(
            options=options,
            start=Candidate(prompt=own_prompt(agent, options.stage)),
            held_out=tuple(case.id for case in split.held_out),
            held_out_inputs=inputs,
            search_cases=len(split.search),
            earlier_uses=sum(_used_the_same_cases(search, inputs) for search in earlier),
            fingerprint=await asyncio.to_thread(_fingerprint, record, options),
        )
        stopped = await self._unfinished(earlier, setup)
        estimate = await self._control.estimate(replace(record, cases=tuple(split.held_out), reused=()))
        if not stopped:
            _check_budget_covers_verdict(options.budget, estimate, len(split.held_out))
        passed = await self._store.read(_stored_passes, answers)
        return SearchPlan(
            record=record,
            setup=setup,
            notes=[*_notes(whole, record, split, setup), *estimate.warnings],
            warnings=_warnings(split, passed | ids_of_own_examples(split.search, agent), len(inputs)),
            estimate=_scaled(estimate, options.max_calls + 2 * len(split.held_out)),
            stopped=stopped,
        )

    async def _unfinished(self, earlier: Sequence[PromptSearch], setup: SearchSetup) -> PromptSearch | None:
        """Returns the latest search with this setup if it has no verdict yet, and the agent's code is the same."""
        same = next((search for search in earlier if search.setup.fingerprint == setup.fingerprint), None)
        if same is None or not (same.can_resume or same.is_running):
            return None
        rows = await self._store.read(prompt_searches.batch_rows, same.id, same.record_id)
        root = self._workspace.root
        return None if any(changed_file(root, row.code) for row in rows) else same

    def _check_takes_examples(self, plan: Plan, cases: Sequence[Case], wanted: int) -> None:
        agent = plan.snapshot.agent
        if agent.stages:
            fix = "Use --with to rewrite the prompt of a stage."
            raise RubyLabError(
                "examples cannot be chosen for a pipeline, whose cases say nothing of a stage's own output", fix=fix
            )
        usable = [case for case in search_cases(cases, agent, plan.snapshot.grading) if case.can_be_example]
        if not usable:
            fix = "An example has to be short, and have no files, simulated user, system message or shifted dates."
            raise RubyLabError("none of the search cases could be an example", fix=fix)
        if wanted > (most := len(set(map(input_key, cases))) // 2):
            problem = (
                f"{count(wanted, 'example')} would leave too few of the {len(cases):,} search cases to try them on"
            )
            raise RubyLabError(problem, fix=f"Ask for at most {most:,}, or add cases.")
        # Reading the agent with one example shows whether its harness would send it.
        file = agent_path(self._workspace, agent.name).with_name(f"{agent.name}.examples.jsonl")
        line = to_json({"input": usable[0].input, "expected_output": ""})
        text = agent_text(self._workspace, agent.name)
        try:
            parse_agent(self._workspace, agent.name, text, overrides={"examples": file.name}, unsaved={file: line})
        except RubyLabError as error:
            error.where = agent.file
            raise


def _check_options(options: SearchOptions) -> None:
    if options.examples < 0:
        raise RubyLabError(f"the number of examples cannot be {options.examples}")
    if not (options.rewriter or options.examples):
        fix = "Pass --with PROVIDER:MODEL to rewrite the prompt, --examples N to choose examples, or both."
        raise RubyLabError("a search needs a rewriting model or a number of examples", fix=fix)
    if options.max_calls < 1:
        raise RubyLabError(f"a search needs at least 1 call, not {options.max_calls}")
    Budget(options.budget)  # This raises unless the budget is above 0.


def _stage_to_search(agent: Agent, options: SearchOptions) -> str | None:
    """Returns the stage whose prompt is rewritten. Raises `RubyLabError` if a new prompt would never be sent."""
    stage = options.stage
    if stage and stage not in agent.stages:
        fix = suggest(stage, agent.stages, otherwise="" if agent.stages else "It is not a pipeline.")
        raise RubyLabError(f"{agent.name} has no stage '{stage}'", fix=fix)
    if not options.rewriter:
        return stage
    if agent.stages and not stage:
        prompted = [name for name, each in agent.stages.items() if each.traits.gets_prompt]
        if len(prompted) > 1:
            fix = f"Choose one with --stage: {', '.join(prompted)}."
            raise RubyLabError(f"{agent.name} is a pipeline, and each of its stages has its own prompt", fix=fix)
        stage = next(iter(prompted or agent.stages))
    if not part_of(agent, stage).traits.gets_prompt:
        subject = f"the stage {stage}" if stage else agent.name
        fix = "To pass one on, put {{prompt}} in its body or its stdin, or {{prompt_file}} in its command."
        raise RubyLabError(f"{subject} is never sent a prompt, so rewriting one would change nothing", fix=fix)
    return stage


def _split_graded_cases(plan: Plan, workspace: Workspace) -> Split:
    """Splits the cases that have something to check. Raises `RubyLabError` if too few are on either side."""
    agent = plan.snapshot.agent
    ungraded = {case.id for case in cases_with_no_grader(plan.cases, plan.snapshot.grading, agent.schema)}
    graded = [case for case in plan.cases if case.id not in ungraded]
    split = split_cases(graded, agent, shown_inputs(workspace))
    distinct = len({input_key(case) for case in split.held_out})
    if distinct < FEWEST_CHANGES or not split.search:
        raise RubyLabError(
            f"this suite has too few cases to prove that any prompt is better. Of its"
            f" {count(len(graded), 'graded case')}, the third that is held out has {count(distinct, 'distinct input')},"
            f" and a verdict needs at least {FEWEST_CHANGES}",
            fix="Nothing was spent. Add cases: with 100 a large gain can be proved, and with 600 one of 10 points.",
        )
    return split


def _fingerprint(record: Plan, options: SearchOptions) -> str:
    snapshot = record.snapshot
    options = replace(options, budget=None, concurrency=None, cluster=None)
    parts = [
        to_json([record.suite_agent, record.suite, to_jsonable(options)]),
        codecs.encode_agent(snapshot.agent),
        codecs.encode_grading(snapshot.grading),
        to_json(snapshot.providers),
        snapshot.environment.fingerprint if snapshot.environment else "",
        *map(codecs.encode_case, record.cases),
    ]
    return digest(encodable("\n".join(parts)))


def _used_the_same_cases(search: PromptSearch, inputs: Collection[str]) -> bool:
    """Whether a search ran its verdict on at least half of these inputs, or these include half of its own."""
    theirs = search.setup.held_out_inputs
    return search.held_out_calls > 0 and 2 * len(set(theirs).intersection(inputs)) >= min(len(theirs), len(inputs))


def _check_budget_covers_verdict(budget: float | None, one_side: Estimate, held_out: int) -> None:
    needed_usd = 2 * one_side.cost_usd
    if budget is not None and (credits_of(needed_usd) or 0) >= budget:
        raise BudgetError(
            f"a budget of {budget:g} credits leaves nothing for the search, because the verdict alone needs about"
            f" {figures.credits(needed_usd)}: it runs two prompts on {count(held_out, 'held-out case')}",
            fix="Nothing was spent. Give a larger budget.",
        )


def _scaled(estimate: Estimate, trials: int) -> Estimate:
    unknown = trials if estimate.unknown_trials else 0
    return replace(
        estimate, trials=trials, cost_usd=estimate.cost_usd / estimate.trials * trials, unknown_trials=unknown
    )


def _stored_passes(transaction: Transaction, answers: FirstAnswers) -> set[str]:
    """Returns the ids of the cases whose stored first answer is up to date and passed."""
    wanted: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for case_id, answer in answers.by_case.items():
        if answer.is_up_to_date:
            wanted[answer.sources[0].run_id][answer.sources[0].position] = case_id
    return {
        by_position[trial.position]
        for run_id, by_position in wanted.items()
        for trial in result_queries.trial_rows(transaction, run_id)
        if trial.position in by_position and trial.status == Status.PASSED
    }


def _notes(whole: Plan, record: Plan, split: Split, setup: SearchSetup) -> list[str]:
    notes = [f"The search has {count(len(split.search), 'case')}, and {len(split.held_out):,} are held out."]
    if record.reused:
        notes.append(f"It starts from the stored answers to {count(len(record.reused), 'case')}.")
    if ungraded := len(whole.cases) - len(record.cases):
        notes.append(f"It leaves out {count(ungraded, 'case')} with nothing to check.")
    if split.revealed:
        why = "being in the agent's prompt or examples, or having been sent for a suggested fix"
        notes.append(f"{count(split.revealed, 'case')} cannot be held out, {why}.")
    if setup.options.examples and (own := len(whole.snapshot.agent.examples)):
        notes.append(f"The chosen examples are tried in place of the agent's own {own:,}.")
    return [*notes, earlier_uses_note(setup.earlier_uses)]


def _warnings(split: Split, passed: Collection[str], distinct: int) -> list[str]:
    if all(case.id in passed for case in split.search):
        return ["The stored answers have no failures among the search cases, so there is nothing to improve."]
    could_change = len({input_key(case) for case in split.held_out if case.id not in passed})
    if could_change < FEWEST_CHANGES:
        return [
            f"There are too few failures to prove a gain: the stored answers leave {could_change} of the held-out cases"
            f" to fix, and a verdict needs at least {FEWEST_CHANGES}."
        ]
    if (gain := provable_gain(distinct)) > _LARGE_GAIN:
        return [
            f"With {count(distinct, 'distinct held-out case')}, there are too few to prove a gain of less than about"
            f" {round(100 * gain)} points."
        ]
    return []


def provable_gain(cases: int) -> float:
    """Returns roughly the smallest gain in pass rate that this many paired cases confirm four times in five."""
    # The differences have a variance of gain + 2 * broken - gain**2. This solves the power formula for the gain.
    k = (Z_FOR_SIGNIFICANCE + Z_FOR_POWER) ** 2 / cases
    gain = (k + math.sqrt(k * k + 8 * k * (1 + k) * _USUALLY_BROKEN)) / (2 * (1 + k))
    return max(gain, FEWEST_CHANGES / cases)
