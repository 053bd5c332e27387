"""Ranks an experiment's variants, and names a winner only if paired tests show that it beats all the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field

from rubylab_tui.core.analysis.paired import ALPHA
from rubylab_tui.core.analysis.variants import ModelsByStage, Variant, describe_variants
from rubylab_tui.core.analysis.verdicts.dropping import FINAL_ALPHA
from rubylab_tui.core.analysis.verdicts.fitness import only_errors, why_picked, why_unfit
from rubylab_tui.core.analysis.verdicts.leads import Misses
from rubylab_tui.core.analysis.verdicts.winners import pick_leaders
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Scored
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.variant_stops import cause_of_stop


@immutable(kw_only=True)
class Ranking:
    """An experiment's variants, best first, and what the tests say about them. `WinnerTest` explains the figures."""

    id: int
    variants: list[Variant]
    """The variants that are not hidden."""
    leaders: list[Variant] = field(default_factory=list)
    p_values: dict[str, float] = field(default_factory=dict)
    holm_p_values: dict[str, float] = field(default_factory=dict)
    more_cases: int | None = None
    withheld: str | None = None
    """Why there can be no winner, or None if the tests decided."""
    not_compared: list[str] = field(default_factory=list)
    """The letters of the hidden variants that have no score, which the tests leave out."""

    @property
    def varied_settings(self) -> list[str]:
        """The names of the settings that the variants differ in."""
        return list(dict.fromkeys(name for variant in self.variants for name in variant.varied))

    @property
    def covers_different_cases(self) -> bool:
        """Whether the variants that ran to their end have scores for different cases."""
        if any(variant.run.status is RunStatus.RUNNING for variant in self.variants):
            return False
        return len({frozenset(each.means) for each in self.variants if each.means and not each.run.is_cut_short}) > 1

    @property
    def winner(self) -> Variant | None:
        return self.leaders[0] if len(self.leaders) == 1 else None

    @property
    def cheapest_leader(self) -> Variant | None:
        """The leader that is known to cost least, if there is one."""
        cheapest = min(self.leaders, key=_cost_for_sorting, default=None)
        if cheapest is None or cheapest.run.cost_per_trial is None:
            return None
        # A leader with an unknown cost could be cheaper, unless its lower bound is at least the cheapest's cost.
        lower_bounds = [each.run.least_cost_per_trial for each in self.leaders if each.run.cost_per_trial is None]
        could_be_cheaper = any(bound is None or bound < cheapest.run.cost_per_trial for bound in lower_bounds)
        return None if could_be_cheaper else cheapest


def rank(
    experiment: int,
    runs: Sequence[tuple[Run, Sequence[Scored]]],
    misses: Mapping[int, Misses] | None = None,
    agents: Mapping[int, Agent] | None = None,
    stated_families: Mapping[str, str] | None = None,
    models_seen: Mapping[int, ModelsByStage] | None = None,
) -> Ranking:
    """Orders an experiment's runs by score, and tests whether the first is a winner.

    The runs get their letters in the order given. A hidden run is not listed, but the winner has to beat it too.
    `misses` has each run's tool calls that the recording could not answer, and `agents` its frozen agent, by run
    number. `stated_families` has the families that rubylab.toml sets, by model. `models_seen` has the models that
    are known to have answered each run.
    """
    variants = describe_variants(runs, misses or {}, agents or {}, stated_families or {}, models_seen or {})
    everyone = sorted(variants, key=_best_first)
    shown = [variant for variant in everyone if not variant.run.hidden]
    if cause := cause_of_stop([run for run, _ in runs]):
        stop = f"variant {cause.letter} stopped the experiment before it had finished"
        return Ranking(id=experiment, variants=shown, withheld=stop)
    # Of a dropped variant, only the stored decision counts. So running the rest of its cases changes no verdict.
    dropped = [variant for variant in everyone if variant.run.dropped]
    remaining = [variant for variant in everyone if not variant.run.dropped]
    tested = _variants_to_test(remaining, len(dropped))
    if withheld := _why_drops_give_no_winner(remaining, dropped) or _why_no_test(tested, dropped):
        return Ranking(id=experiment, variants=shown, withheld=withheld)
    stops_early = any(run.options.shuffle_seed is not None for run, _ in runs)
    outcome = pick_leaders([variant.scores for variant in tested], FINAL_ALPHA if stops_early else ALPHA)
    leaders = [tested[index] for index in outcome.leaders if not tested[index].run.hidden]
    withheld = outcome.doubt
    if not withheld and len(leaders) == 1 and len(outcome.leaders) > 1:
        withheld = f"variant {leaders[0].letter} has not beaten {tested[outcome.leaders[1]].scores.name}"
    if withheld:
        return Ranking(id=experiment, variants=shown, withheld=withheld)
    return Ranking(
        id=experiment,
        variants=shown,
        leaders=leaders,
        p_values={tested[index].letter: p_value for index, p_value in outcome.p_values.items()},
        holm_p_values={tested[index].letter: p_value for index, p_value in outcome.holm_p_values.items()},
        more_cases=outcome.more_cases,
        not_compared=sorted(each.letter for each in remaining if each.run.hidden and not each.means),
    )


def _best_first(variant: Variant) -> tuple[float, ...]:
    """Sorts by score and then by cost. Variants with a leak or with no score go after the others.

    Last come the variants that early stopping dropped, the earliest at the end. Their scores are of other cases.
    """
    run = variant.run
    lasted = run.dropped.cases if run.dropped else math.inf
    # Rounding makes equal scores tie, whatever order they were summed in.
    score = round(variant.score or 0, 12)
    return (
        -lasted,
        run.is_cut_short and not run.dropped,
        run.totals.leaks > 0,
        variant.score is None,
        -score,
        _cost_for_sorting(variant),
    )


def _cost_for_sorting(variant: Variant) -> float:
    # An unknown cost comes last, so that it never looks like the lowest.
    return math.inf if variant.run.cost_per_trial is None else variant.run.cost_per_trial


def _variants_to_test(variants: list[Variant], dropped: int) -> list[Variant]:
    """Returns the variants that take part in the contest: the listed ones, best first, and then the hidden ones."""
    shown = [variant for variant in variants if not variant.run.hidden]
    # A hidden variant that has no score at all, as when its model's name was mistyped, is nobody's rival.
    contenders = shown + [variant for variant in variants if variant.run.hidden and variant.means]
    # A leak can raise a variant's score or lower it, so that variant neither wins nor counts as beaten.
    clean = [variant for variant in contenders if not variant.run.totals.leaks]
    has_finished = all(variant.run.status is RunStatus.COMPLETED for variant in shown)
    return clean if clean and len(clean) + dropped > 1 and has_finished else contenders


def _why_drops_give_no_winner(remaining: Sequence[Variant], dropped: Sequence[Variant]) -> str | None:
    for variant in remaining:
        name = variant.scores.name
        if variant.run.is_cut_short and variant.run.status is RunStatus.COMPLETED:
            return (
                f"{name} has outputs for only a part of the suite, and with the new marks it has not clearly lost:"
                f" resume run {variant.run.answers_of}, and regrade its experiment"
            )
        beaten = [each.letter for each in dropped if each.run.dropped and each.run.dropped.by == variant.letter]
        if beaten and variant.run.totals.leaks:
            return f"{name}, for which {', '.join(sorted(beaten))} had to stop, has a proven leak"
    if dropped and all(variant.run.hidden for variant in remaining):
        return "every variant that was not dropped is hidden"
    return None


def _why_no_test(variants: Sequence[Variant], dropped: Sequence[Variant]) -> str | None:
    # A hidden variant need not be fit. Whatever it lacks is counted against the leader.
    for variant in variants:
        name = variant.scores.name
        problem = why_unfit(variant.run, name) or why_picked(variant.run, name)
        if problem and (variant.run.totals.leaks or not variant.run.hidden):
            return problem
    if len(variants) + len(dropped) < 2 or variants[0].run.hidden:
        return "fewer than two variants are left unhidden"
    if only_errors(variant.run for variant in variants):
        return "every trial of every variant ended in an error"
    if not any(variant.score for variant in variants):
        return "every variant scored 0 on every case"
    return _why_leader_may_be_guessing(variants, dropped)


def _why_leader_may_be_guessing(variants: Sequence[Variant], dropped: Sequence[Variant]) -> str | None:
    # The score against an answer key is recall, which an agent can raise by guessing.
    # So a winner must have at least half the precision of any other variant.
    leader = variants[0].letter
    precisions = {each.letter: each.run.totals.precision for each in variants if each.run.totals.precision is not None}
    for each in dropped:
        if each.run.dropped and each.run.dropped.precision is not None:
            precisions[each.letter] = each.run.dropped.precision
    if leader not in precisions:
        return None
    best = max(precisions, key=lambda letter: precisions[letter])
    if precisions[leader] >= precisions[best] / 2:
        return None
    return (
        f"variant {leader} leads with a precision of {precisions[leader]:.0%},"
        f" against {precisions[best]:.0%} for {best}: promote those of its findings that are true, and regrade"
    )
