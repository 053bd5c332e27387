"""The checks that `benchmarks.kills` makes on a workspace, and a way to damage the store for each of them."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.values import as_text

CHANGED = "visible results that were lost or changed"
MIXED = "outputs, marks or traces of another case or variant"
TOTALS = "runs whose totals differ from their rows"
USAGE = "models whose usage differs from the requests served"
PAID_TWICE = "agent calls for an answer that was already stored"
DROPS = "drop decisions that changed, or differ from an unbroken experiment's"
WINNER = "experiments whose winner or results differ from an unbroken one's"
INTEGRITY = "failed integrity checks"
RUNNING = "killed runs that still show as running"
CHECKS = (CHANGED, MIXED, TOTALS, USAGE, PAID_TWICE, DROPS, WINNER, INTEGRITY, RUNNING)

# Each statement breaks what one check guards, in the first experiment. Run 1 is its best variant.
DAMAGE = {
    CHANGED: "UPDATE trials SET seconds = seconds + 1 WHERE run_id = 1 AND position = 0",
    MIXED: """UPDATE attempts SET outcome = (SELECT outcome FROM attempts WHERE run_id = 1 AND position = 1)
        WHERE run_id = 1 AND position = 0""",
    TOTALS: "UPDATE tallies SET passed = passed - 1 WHERE run_id = 1",
    USAGE: "DELETE FROM calls WHERE run_id = 1 AND role = 'judge'",
    DROPS: "UPDATE runs SET dropped = json_set(dropped, '$.cases', 1) WHERE experiment = 1 AND dropped IS NOT NULL",
    WINNER: "UPDATE trials SET status = 'failed', score = 0 WHERE run_id = 1",
    INTEGRITY: """PRAGMA writable_schema = ON; UPDATE sqlite_schema
        SET sql = replace(sql, 'suite_agent, suite', 'suite, suite_agent') WHERE name = 'runs_by_suite'""",
}
_FINISHED = """
SELECT trials.run_id, trials.position, case_id, status, attempt, score, seconds, summary, outcome, trace FROM trials
LEFT JOIN attempts ON (attempts.run_id, attempts.position, number) = (trials.run_id, trials.position, attempt)
WHERE status NOT IN ('queued', 'running')
"""
_ANSWERED = """
SELECT model, case_id FROM trials JOIN runs ON id = run_id WHERE trials.status NOT IN ('queued', 'running')
OR EXISTS (SELECT 1 FROM attempts WHERE (run_id, position) = (trials.run_id, trials.position) AND to_judge)
"""


def query(root: Path, sql: str) -> list[tuple]:
    with closing(sqlite3.connect(root / ".rubylab/store.sqlite", timeout=60)) as store:
        return store.execute(sql).fetchall()


@dataclass
class Witness:
    """What the model's server has served, and what the store has shown so far."""

    prompt: str
    served: list[tuple[str, str]] = field(default_factory=list)
    """The model and the case of each request. An answer carries its request's place in this list."""
    results: dict[tuple, tuple] = field(default_factory=dict)
    drops: dict[int, str] = field(default_factory=dict)
    answered: dict[tuple[str, str], int] = field(default_factory=dict)
    """How many requests had been served when each answer was first seen in the store."""

    def look(self, root: Path) -> Counter:
        """Compares the store with all that it has shown before, and notes what is new. A run may be under way."""
        results = {row[:2]: row for row in query(root, _FINISHED)}
        drops = dict(query(root, "SELECT id, dropped FROM runs WHERE dropped IS NOT NULL"))
        broken = Counter()
        broken[CHANGED] = sum(results.get(key) != row for key, row in self.results.items())
        broken[DROPS] = sum(drops.get(run_id) != drop for run_id, drop in self.drops.items())
        self.results, self.drops = results, drops
        for answer in query(root, _ANSWERED):
            self.answered.setdefault(answer, len(self.served))
        return broken

    def paid_twice(self) -> int:
        return sum(place >= self.answered.get(request, place + 1) for place, request in enumerate(self.served))

    async def examine(self, lab, run_ids: list[int], kills: int, concurrency: int) -> Counter:
        """Checks a workspace in which nothing is running. Only the results of these runs are read whole."""
        root = lab.workspace.root
        broken = self.look(root)
        broken[INTEGRITY] += query(root, "PRAGMA integrity_check") != [("ok",)]
        for run_id in run_ids:
            run, results = await lab.history.run(run_id), await lab.history.results(run_id)
            statuses = Counter(result.status.value for result in results)
            totals = run.totals
            broken[RUNNING] += run.status is RunStatus.RUNNING
            rows = statuses["passed"], statuses["failed"], statuses["error"], len(results)
            broken[TOTALS] += (totals.passed, totals.failed, totals.errors, totals.total) != rows
            broken[MIXED] += sum(not self._is_own(run, result) for result in results if result.status.finished)
        broken[USAGE] += await self._models_with_wrong_usage(lab, kills * concurrency)
        return broken

    def _is_own(self, run, result) -> bool:
        output, own = result.answer.output, (run.model, result.case.id)
        if not isinstance(output, dict) or self.served[output["request"]] != own:
            return False
        # The suite's function writes the number of the request that it graded, and the judge quotes the output.
        notes = [check.note for check in result.verdict.checks]
        deserves_to_pass = output["is_right"] and output["tone"] == "kind"
        return f"request {output['request']}" in notes and (result.status == "passed") == deserves_to_pass

    async def mixed_traces(self, lab, run_ids: list[int]) -> int:
        """Counts the finished trials whose trace lacks the whole prompt, their own input or their own answer."""
        mixed = 0
        for run_id in run_ids:
            for listed in await lab.history.results(run_id):
                if listed.status.finished:
                    try:
                        trace = (await lab.history.result(run_id, listed.position)).trace
                    except RubyLabError:
                        trace = ()
                    sent = [event.body["messages"] for event in trace if event.kind == "request"]
                    answers = [as_text(event.body) for event in trace if event.kind == "message"]
                    found = [each["content"] for each in sent[0]] if sent else [""]
                    is_own = found[-1] == listed.case.input and answers == [as_text(listed.answer.output)]
                    mixed += not (is_own and self.prompt in found[0] and len(sent) == 2)
        return mixed

    async def _models_with_wrong_usage(self, lab, most_unsent: int) -> int:
        """A call is counted just before it is sent, so a kill may leave a few that the server never saw."""
        served = Counter(model for model, _ in self.served)
        report = await lab.history.usage()
        [by_model] = [dict(sums) for grouping, sums in report.groups.items() if grouping == "model"]
        stored = Counter(model for model, _ in self.answered) + Counter({"local:judge": len(self.results)})
        wrong = 0
        for model, requests in served.items():
            spend = by_model.get(model)
            calls, priced = (
                (spend.calls + spend.abandoned_calls, spend.calls - spend.unpriced_calls) if spend else (0, 0)
            )
            is_counted = stored[model] <= priced <= requests <= calls <= requests + most_unsent
            wrong += not is_counted or bool(spend and spend.unpriced_calls)
        return wrong


def outcome_of(ranking) -> tuple[list, tuple]:
    """Returns an experiment's drop decisions, and its winner with the totals of the variants that were not dropped."""
    runs = sorted(((each.letter, each.run) for each in ranking.variants), key=lambda each: each[0])
    kept = [(letter, run.status, run.totals.passed, run.totals.failed) for letter, run in runs if not run.dropped]
    return [run.dropped for _, run in runs], (ranking.winner and ranking.winner.letter, kept)
