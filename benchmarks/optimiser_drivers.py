"""Two ways to run RubyLab's search on a simulated world: the real command, and its modules in this process."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.optimiser_worlds import Ticket, World
from rubylab_tui.core.analysis.comparing import Comparison, Judgement, compare_runs
from rubylab_tui.core.analysis.verdicts.matching import pair_cases
from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.optimising import Candidate, Rewrite, SearchOptions
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.lab.optimising.candidates import search_cases
from rubylab_tui.core.lab.optimising.job import without_lead_from_repeats
from rubylab_tui.core.optimising.cases import Failure, Outcome
from rubylab_tui.core.optimising.failures import outcome_of
from rubylab_tui.core.optimising.rewriting import RewriteRequest
from rubylab_tui.core.optimising.search import Searcher
from rubylab_tui.core.optimising.splitting import split_cases
from rubylab_tui.core.workspace.case_lines import parse_cases
from tests.support.bench import Bench, run
from tests.support.server import Request, Response, Server, completion

REWRITER = "local:large"


@dataclass(frozen=True, kw_only=True)
class Found:
    """What an optimiser ended with. The names are those of `rubylab optimize --json`, except for `estimate`."""

    prompt: str
    calls: int
    rewriter_calls: int
    estimate: float
    """The score that the optimiser itself gives the prompt, without held-out cases."""
    held_out_calls: int = 0
    after_score: float | None = None
    p_value: float | None = None
    verdict: str = Judgement.UNDECIDED


def by_command(world: World, max_calls: int) -> Found:
    """Runs `rubylab optimize` in a new workspace, with both models on a loopback server."""
    with _workspace(world, world.suite()) as bench:
        options = ("--with", REWRITER, "--max-calls", max_calls, "--seed", world.seed, "--json")
        done = bench.command("optimize", "bot", "smoke", *options, timeout=600)
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert len(bench.server.requests) == report["calls"] + report["held_out_calls"] + report["rewriter_calls"]
    names = ("prompt", "calls", "rewriter_calls", "held_out_calls", "after_score", "p_value", "verdict")
    return Found(estimate=report["steps"][-1]["best_score"], **{name: report[name] for name in names})


async def sample_run(world: World) -> FullRun:
    """Returns a real run of a few cases. `InProcess` takes its agent and grading from it, and fills in its results."""
    with _workspace(world, world.suite()[:10]) as bench:
        async with open_lab(bench.root) as lab:
            finished, _ = await run(lab)
            return await lab.history.record(finished.id)


class InProcess:
    """Joins the command's own split, search, graders, rewrite requests and verdict, with no HTTP and no store."""

    def __init__(self, world: World, sample: FullRun) -> None:
        self._world = world
        self._sample = sample
        self._agent = replace(sample.snapshot.agent, prompt=world.start)
        self._grader = GradingPipeline(sample.snapshot.grading, self._agent.schema)
        cases = parse_cases("\n".join(json.dumps(_case_line(ticket)) for ticket in world.suite()), "smoke.jsonl")
        self.split = split_cases(cases, self._agent)
        self._results: dict[tuple[str, str], Result] = {}

    async def search(self, max_calls: int) -> Found:
        cases = {case.id: case for case in self.split.search}
        calls = rewriter_calls = 0

        async def evaluate(candidate: Candidate, case_ids: Sequence[str]) -> dict[str, Outcome]:
            nonlocal calls
            calls += len(case_ids)
            return {name: outcome_of(self._result(candidate.prompt, cases[name])) for name in case_ids}

        async def rewrite(prompt: str, failures: Sequence[Failure], rejected: int) -> Rewrite:
            nonlocal rewriter_calls
            rewriter_calls += 1
            request = RewriteRequest(agent=self._agent, stage=None, prompt=prompt, failures=failures, rejected=rejected)
            return Rewrite(request.read({"prompt": self._world.rewrite(request.text)}))

        searcher = Searcher(
            Candidate(prompt=self._world.start),
            search_cases(self.split.search, self._agent, self._sample.snapshot.grading),
            {},
            SearchOptions(rewriter=REWRITER, max_calls=max_calls, seed=self._world.seed),
            evaluate,
            rewrite,
        )
        steps = [step async for step in searcher.steps()]
        prompt = [step.candidate.prompt for step in steps if step.is_kept][-1]
        found = Found(prompt=prompt, calls=calls, rewriter_calls=rewriter_calls, estimate=steps[-1].best_score)
        if prompt == self._world.start:
            return found
        comparison = self._compare_on_held_out(prompt)
        return replace(
            found,
            held_out_calls=2 * len(self.split.held_out),
            after_score=comparison.after_score,
            p_value=comparison.p_value,
            verdict=comparison.verdict,
        )

    def _compare_on_held_out(self, prompt: str) -> Comparison:
        before, after = (
            replace(self._sample, results=[self._result(each, case) for case in self.split.held_out])
            for each in (self._world.start, prompt)
        )
        return without_lead_from_repeats(compare_runs(pair_cases(before, after, after_is_newer=True)))

    def _result(self, prompt: str, case: Case) -> Result:
        output = self._world.answer(prompt, case.input)
        if (case.id, output) not in self._results:
            ticket = self._world.ticket(int(case.id))
            answer = Answer(output=json.loads(output) if ticket.fields else output, raw=output)
            verdict = self._grader.grade(case, answer)
            # The true scores and gepa's scores come from `passes`, so it must agree with RubyLab's graders.
            assert verdict.score == ticket.passes(output)
            self._results[case.id, output] = replace(self._sample.results[0], case=case, answer=answer, verdict=verdict)
        return self._results[case.id, output]


def _case_line(ticket: Ticket) -> dict:
    line = {"id": str(ticket.number), "input": ticket.text}
    if ticket.label or ticket.fields:
        return line | {"expected_output": ticket.label or ticket.fields}
    return line | {"checks": [{"contains": text} for text in ticket.required]}


@contextlib.contextmanager
def _workspace(world: World, tickets: Sequence[Ticket]) -> Iterator[Bench]:
    def reply(request: Request) -> Response:
        if request.body["model"] == "large":
            return completion({"prompt": world.rewrite(request.message)})
        return completion(world.answer(request.prompt, request.message))

    with Server().serving() as server, tempfile.TemporaryDirectory() as folder:
        server.reply = reply
        bench = Bench(Path(folder, "workspace"), server)
        bench.write("agents/bot.md", world.start)
        schema = f'{{ type = "{"object" if tickets[0].fields else "string"}" }}'
        bench.write("agents/bot.toml", f'model = "local:small"\nprompt_file = "bot.md"\nschema = {schema}\n')
        bench.suite(map(_case_line, tickets))
        yield bench
