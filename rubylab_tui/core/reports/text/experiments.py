"""Describes an experiment's ranking in sentences and tables."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from rubylab_tui.core.analysis.beyond_bots import BeyondBots, beyond_bots
from rubylab_tui.core.analysis.experiments import Ranking
from rubylab_tui.core.analysis.paired import TOLERANCE
from rubylab_tui.core.analysis.suspects import Suspects, suspect_labels
from rubylab_tui.core.analysis.variants import Variant
from rubylab_tui.core.analysis.verdicts.leads import paired_differences
from rubylab_tui.core.domain.input_summary import input_preview
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import ABSENT, Json, dotted, preview, to_json
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.audit import audit_tables
from rubylab_tui.core.reports.text.early_stopping import closing_note
from rubylab_tui.core.reports.text.environment_use import environment_use_tables
from rubylab_tui.core.reports.text.judging import judging_tables
from rubylab_tui.core.reports.text.ranking_table import ranking_table
from rubylab_tui.core.reports.text.stages import lost_item_tables, stage_tables
from rubylab_tui.core.reports.text.tables import TextTable, non_empty


def ranking_summary(ranking: Ranking) -> str:
    """Names the winner or says why there is none, followed by any reason to be careful with that result."""
    runs = {variant.letter: variant.run for variant in ranking.variants}
    sentences = [_winner_sentence(ranking)]
    if ranking.not_compared:
        sentences.append(f"Hidden with no score, and so not compared: {', '.join(ranking.not_compared)}.")
    leaked = [letter for letter, run in runs.items() if run.totals.leaks]
    if leaked and not ranking.withheld:
        sentences.append(f"Left out for a proven leak: {', '.join(leaked)}.")
    judged_by_own_family = [letter for letter, run in runs.items() if run.kin_judge]
    if judged_by_own_family:
        sentences.append(f"{', '.join(judged_by_own_family)} had a judge of the same family.")
    # The score against an answer key is its recall, so a winner may have won by guessing more.
    winner_precision = ranking.winner.run.totals.precision if ranking.winner else None
    if winner_precision is not None:
        most_precise = max(runs, key=lambda letter: runs[letter].totals.precision or 0)
        best_precision = runs[most_precise].totals.precision or 0
        if best_precision > winner_precision:
            against = f"against {figures.percent(best_precision)} for {most_precise}"
            sentences.append(f"The winner's precision is lower: {figures.percent(winner_precision)}, {against}.")
    return " ".join(sentences)


def _winner_sentence(ranking: Ranking) -> str:
    if ranking.withheld:
        return f"No winner, because {ranking.withheld}."
    if winner := ranking.winner:
        if not ranking.p_values:
            return f"{winner.letter} wins: {winner.label} is left, after its rivals clearly lost and were dropped."
        largest_p_value = figures.p_value(max(ranking.p_values.values()))
        return f"{winner.letter} wins: {winner.label} beats every other variant ({largest_p_value})."
    *others, last = [variant.letter for variant in ranking.leaders]
    cheapest = ranking.cheapest_leader
    if cheapest is None:
        cost = "Which is cheapest is unknown."
    elif len({figures.credit_amount(variant.run.cost_per_trial) for variant in ranking.leaders}) == 1:
        cost = "They cost the same."
    else:
        cost = f"The cheapest of them is {cheapest.letter}, {cheapest.label}."
    if ranking.more_cases:
        outlook = f"If the gap is real, {figures.more_cases(ranking.more_cases)} would settle it."
    else:
        outlook = _why_no_estimate(*ranking.leaders)
    return f"Too close to call between {', '.join(others)} and {last}. {cost} {outlook}"


def _why_no_estimate(best: Variant, *rivals: Variant) -> str:
    """Says why it is unknown how many more cases would give a winner."""
    for rival in rivals:
        differences = paired_differences(best.means, rival.means)
        pair = f"{best.letter} and {rival.letter}"
        if differences and abs(fmean(differences)) < TOLERANCE:
            if best.means.keys() != rival.means.keys():
                cases = count(len(differences), "case")
                return f"{pair} score the same on the {cases} that both have, so no number of cases can be named."
            return (
                f"{'The best two' if rival is rivals[0] else pair} score the same, so no number of cases can be named."
            )
        if len(differences) < 2:
            return f"{pair} have too few scored cases in common to say how many more would settle it."
    return "No number of cases can be named that would settle it."


def _different_cases_note(ranking: Ranking) -> str | None:
    if not ranking.covers_different_cases:
        return None
    variants = [each for each in ranking.variants if each.means and not each.run.is_cut_short]
    shared = set.intersection(*(set(each.means) for each in variants))
    if not shared:
        return "The scores are of different cases, and no case has a score for every variant."
    scores = (f"{each.letter} {figures.percent(fmean(each.means[case] for case in shared))}" for each in variants)
    return f"The scores are of different cases. On the {count(len(shared), 'case')} in common: {', '.join(scores)}."


def ranking_notes(ranking: Ranking, results: Sequence[Sequence[Result]]) -> list[str]:
    """Returns the sentences that go with the verdict. `results` has each variant's results, in the ranking's order."""
    notes = [
        closing_note({variant.letter: variant.run for variant in ranking.variants}),
        _different_cases_note(ranking),
        _same_findings_note(ranking, results),
        _beyond_bots_note(beyond_bots(ranking, results)),
        _no_suspects_note(ranking, suspect_labels(ranking, results)),
    ]
    return [note for note in notes if note]


def _same_findings_note(ranking: Ranking, results: Sequence[Sequence[Result]]) -> str | None:
    for variant, own in zip(ranking.variants, results, strict=True):
        if source := variant.run.findings_source:
            note = f"Paired on the same findings, from {source}. Times and credits are the validators' alone."
            if variant.run.partial:
                note += " Some of the suite's cases are left out."
            if failed := sum(map(_ended_before_validating, own)):
                note += f" In {count(failed, 'trial')}, an earlier stage had failed, which counts alike for all."
            return note
    return None


def _ended_before_validating(result: Result) -> bool:
    stages = result.answer.stages
    return bool(result.answer.problem and stages) and all(stage.from_run is not None for stage in stages)


def _beyond_bots_note(by_letter: Mapping[str, BeyondBots]) -> str | None:
    """Gives the figure of the best variant that is not a bot."""
    if not by_letter:
        return None
    letter, beyond = next(iter(by_letter.items()))
    if not beyond.items:
        return f"No case has a verdict for both {letter} and every imported bot."
    share = figures.with_interval(beyond.share, beyond.interval)
    found = f"{_mean_count(beyond.found)} of {count(beyond.items, 'item')}"
    return f"Found by {letter} and by no imported bot: {found}, {share}."


def _mean_count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def _no_suspects_note(ranking: Ranking, suspects: Suspects) -> str | None:
    # One model repeats its own mistakes under any prompt or setting, so that agreement says nothing about a label.
    has_several_models = len({variant.run.model for variant in ranking.variants}) > 1
    if not (has_several_models and suspects.unconfirmed and suspects.withheld):
        return None
    return (
        f"No suspect labels are listed, because {suspects.withheld}. It takes two model families that agree to cast"
        " doubt on a label."
    )


def _beyond_bots_table(ranking: Ranking, results: Sequence[Sequence[Result]]) -> TextTable:
    by_letter = beyond_bots(ranking, results)
    rows = [
        [
            letter,
            _mean_count(each.found) if each.items else figures.NOTHING,
            f"{each.items:,}",
            figures.with_interval(each.share, each.interval),
            f"{each.missed_by_bots:,}" if each.items else figures.NOTHING,
            f"{each.left_out:,}",
        ]
        for letter, each in by_letter.items()
    ]
    bots = next((", ".join(each.bots) for each in by_letter.values()), "")
    headers = ("", "Found", "Of items", "Share", "Missed by all bots", "Items left out")
    return TextTable(f"Found by the variant and by no imported bot ({bots})", headers, rows)


def repeats_summary(variant: Variant) -> str | None:
    """Says how consistent a variant was across repeats. Returns None if its cases ran only once."""
    repeats = variant.consistency
    if repeats is None:
        return None
    return (
        f"pass@{repeats.k} {figures.percent(repeats.pass_at_k)},"
        f" pass^{repeats.k} {figures.percent(repeats.pass_all_k)},"
        f" {count(len(variant.flaky), 'flaky case')}"
    )


def ranking_tables(ranking: Ranking, results: Sequence[Sequence[Result]]) -> list[TextTable]:
    """Returns every table of an experiment's report, with the ranking itself first.

    `results` has each variant's results, in the ranking's order.
    """
    details = detail_tables(ranking, results)
    return non_empty(
        [ranking_table(ranking), *details, _repeats_table(ranking), _suspect_labels_table(ranking, results)]
    )


def detail_tables(ranking: Ranking, results: Sequence[Sequence[Result]]) -> list[TextTable]:
    """Returns the tables on imported bots, the audit, environments, stages, judging and other costs that apply."""
    by_letter = {variant.letter: own for variant, own in zip(ranking.variants, results, strict=True)}
    with_runs = {variant.letter: (variant.run, by_letter[variant.letter]) for variant in ranking.variants}
    return non_empty(
        [
            _beyond_bots_table(ranking, results),
            *audit_tables(by_letter),
            *environment_use_tables(by_letter),
            *stage_tables(with_runs),
            *lost_item_tables(by_letter),
            *judging_tables(by_letter),
            _other_spend_table(ranking),
        ]
    )


def _other_spend_table(ranking: Ranking) -> TextTable:
    rows = [
        [variant.letter, role.value, figures.credit_amount(spend.cost_usd)]
        for variant in ranking.variants
        for role, spend in variant.run.other_spend.items()
    ]
    return TextTable("Credits for judges and users", ("", "Role", "Credits"), rows)


def _repeats_table(ranking: Ranking) -> TextTable:
    rows = []
    for variant in ranking.variants:
        if summary := repeats_summary(variant):
            rows.append([variant.letter, summary, ", ".join(variant.flaky)])
    return TextTable("Repeats", ("", "Consistency", "Flaky"), rows)


def _suspect_labels_table(ranking: Ranking, results: Sequence[Sequence[Result]]) -> TextTable:
    rows = []
    for result in suspect_labels(ranking, results).results:
        differences = result.verdict.differences
        expected = ", ".join(_field_text(each.path, each.expected) for each in differences)
        actual = ", ".join(_field_text(each.path, each.actual) for each in differences)
        rows.append([result.case.id, input_preview(result.case), preview(expected), preview(actual)])
    return TextTable("Suspect labels: all gave the same other answer", ("Case", "Input", "Expected", "All gave"), rows)


def _field_text(path: str, value: Json) -> str:
    text = "(none)" if value is ABSENT else to_json(value)
    return f"{dotted(path)} {text}".strip()


def plot_points(ranking: Ranking) -> list[tuple[str, float, float]]:
    """Returns the letter, the cost per case in USD and the score of each variant whose cost and score are known.

    A variant that was cut short is left out, since its score is of other cases.
    """
    variants = (variant for variant in ranking.variants if not variant.run.is_cut_short)
    points = ((variant.letter, variant.run.cost_per_trial, variant.score) for variant in variants)
    return [(letter, cost, score) for letter, cost, score in points if cost is not None and score is not None]
