"""Runs gepa on the simulated worlds. It reads one job from each line of stdin, and prints one line for each."""

import json
import sys

import gepa
from gepa.adapters.default_adapter.default_adapter import EvaluationResult

from benchmarks.optimiser_worlds import WORLDS, World

VALIDATION_CASES = 50
TUNING = {"candidate_selection_strategy": "current_best", "reflection_minibatch_size": 10}


class Silent:
    def log(self, message: str) -> None:
        pass


def optimise(world: World, numbers: list[int], budgets: list[int], *, is_partial: bool) -> list[dict]:
    """Returns where one search stood at each budget. gepa finishes the round in which a budget runs out."""
    spent = {"calls": 0, "rewriter_calls": 0}
    reached = []

    def answer(messages: list[dict]) -> str:
        spent["calls"] += 1
        return world.answer(messages[0]["content"], messages[-1]["content"])

    def rewrite(request: str) -> str:
        spent["rewriter_calls"] += 1
        return f"```\n{world.rewrite(request)}\n```"

    def grade(case: dict, output: str) -> EvaluationResult:
        """Gives RubyLab's score, or else the share of the parts that are right, and the same facts about a failure."""
        ticket = world.ticket(case["number"])
        if ticket.passes(output):
            return EvaluationResult(1.0, "The output is right.")
        score = ticket.share_right(output) if is_partial else 0.0
        if ticket.label:
            return EvaluationResult(score, f"The output should be {ticket.label}.")
        if ticket.fields:
            read = json.loads(output)
            wrong = [f"{name} should be {value}." for name, value in ticket.fields.items() if read[name] != value]
            return EvaluationResult(score, "\n".join(wrong))
        missed = [text for text in ticket.required if text not in output]
        return EvaluationResult(score, "\n".join(f'Failed check: the output contains "{text}"' for text in missed))

    def should_stop(state) -> bool:
        scores = state.program_full_scores_val_set
        while len(reached) < len(budgets) and spent["calls"] >= budgets[len(reached)]:
            best = state.program_candidates[scores.index(max(scores))]
            reached.append({"prompt": best["prompt"], "estimate": max(scores), **spent})
        return len(reached) == len(budgets)

    cases = [{"input": world.ticket(number).text, "number": number} for number in numbers]
    result = gepa.optimize(
        {"prompt": world.start},
        cases[VALIDATION_CASES:],
        cases[:VALIDATION_CASES],
        task_lm=answer,
        evaluator=grade,
        reflection_lm=rewrite,
        stop_callbacks=should_stop,
        logger=Silent(),
        seed=world.seed,
        **TUNING,
    )
    assert result.best_candidate["prompt"] == reached[-1]["prompt"]
    return reached


if __name__ == "__main__":
    for job in map(json.loads, sys.stdin):
        simulated = WORLDS[job["world"]](job["seed"], is_near_ceiling=False)
        print(json.dumps(optimise(simulated, job["numbers"], job["budgets"], is_partial=job["is_partial"])), flush=True)
