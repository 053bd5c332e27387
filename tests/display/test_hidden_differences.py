"""A difference is shown even where the two values look equal, and a diff agrees with its stored verdict."""

import json
from dataclasses import replace

import pytest

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.result import Difference, Result, Status, Verdict
from rubylab_tui.core.domain.suite import Case, Grading, Rule
from rubylab_tui.core.grading.match_tree import Outcome
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.lab.imported_runs import ImportedOutputs
from rubylab_tui.core.reports.formats.html import html_parts
from rubylab_tui.core.reports.formats.junit import junit_pieces
from rubylab_tui.core.reports.formats.markdown import markdown_parts
from rubylab_tui.core.reports.text.answers import answer_text
from rubylab_tui.core.reports.text.content import run_content
from rubylab_tui.display.diff import diff_of
from rubylab_tui.display.diff_layout import one_column, side_by_side
from tests.support.bench import finish


def graded(expected, actual, rule=None):
    grading = Grading(match={"x": rule} if rule else {})
    case, answer = Case(id="c", input="", expected_output=expected), Answer(output=actual)
    verdict = GradingPipeline(grading, None).grade(case, answer)
    result = Result(position=0, case=case, repeat=1, verdict=verdict, answer=answer, cost_usd=None, answered_by=None)
    return result, grading


def drawn(result, grading):
    return "\n".join(line.plain for line in one_column(diff_of(result, grading), 200))


@pytest.mark.parametrize(
    ("expected", "actual", "rule", "shown"),
    [
        ("10 kg", "10\u00a0kg", None, "10⟨no-break space U+00A0⟩kg"),
        ("10\u202fkg", "10 kg", None, "10␣kg"),
        ("Oslo", "Os\u200blo", None, "Os⟨zero width space U+200B⟩lo"),
        ("Oslo", "Oslo ", None, "Oslo␣"),
        ("a b", "a  b", None, "a␣␣b"),
        ("Oslo", "Oslо", None, "Osl⟨Cyrillic о U+043E⟩"),
        ("Москва", "Мoсква", None, "М⟨Latin o U+006F⟩сква"),
        ("1-2", "1–2", None, "1⟨en dash U+2013⟩2"),
        ("OSLO", "It is Oslо.", Rule(contains=True, ignore_case=True), "Osl⟨Cyrillic о U+043E⟩"),
        (["1 kg", "10 kg"], "10\u00a0kg", Rule(one_of=True), "10⟨no-break space U+00A0⟩kg"),
        (["10 kg"], "It is 10\u00a0kg.", Rule(contains=True), "10⟨no-break space U+00A0⟩kg"),
        (["10 kg"], ["a", "10\u00a0kg"], Rule(contains=True), "10⟨no-break space U+00A0⟩kg"),
        ("^10 kg$", "10\u00a0kg", Rule(regex=True), "10⟨no-break space U+00A0⟩kg"),
        ({"cost": 1}, {"cоst": 1}, None, "c⟨Cyrillic о U+043E⟩st"),
        (["30 days", "unused"], "Within 30 days.", Rule(contains=True), 'lacks "unused"'),
    ],
)
def test_the_diff_and_the_reports_spell_out_what_cannot_be_seen(expected, actual, rule, shown):
    result, grading = graded({"x": expected}, {"x": actual}, rule)
    assert shown in drawn(result, grading)
    assert shown in answer_text(result)
    assert all(line.cell_len <= 40 for line in side_by_side(diff_of(result, grading), 40))


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("Да, 10\u00a0кг", "Нет, 10\u00a0кг"),
        ("yes", "да"),
        ("café a", "cafe\u0301 b"),
        ("Oslo", "oslo"),
        ("всё", "все"),
    ],
)
def test_a_difference_that_can_be_seen_is_left_as_it_is(expected, actual):
    result, grading = graded(expected, actual)
    assert "⟨" not in drawn(result, grading) + answer_text(result)


def test_a_text_and_a_number_do_not_look_equal():
    assert drawn(*graded(18, "18")) == '- 18\n+ "18"'


def test_a_verdict_that_was_stored_under_other_rules_is_drawn_as_it_was_given():
    result, grading = graded("Oslo", "Oslo\n")
    failed = Verdict(status=Status.FAILED, differences=(Difference(path="", expected="Oslo", actual="Oslo\n"),))
    assert "+ Oslo↵" in drawn(replace(result, verdict=failed), grading)
    result, grading = graded({"x": "18"}, {"x": "180"}, Rule(contains=True))
    pairs = diff_of(replace(result, verdict=Verdict(status=Status.PASSED)), grading)
    assert {pair.outcome for pair in pairs} == {Outcome.SAME}


async def test_imported_and_regraded_outputs_follow_the_same_rules_into_every_report(bench, lab):
    bench.agent(schema={"type": "object", "properties": {"at": {"format": "date-time"}}, "required": ["other"]})
    pairs = {
        "time": ({"at": "2026-03-01T12:00:00Z"}, {"at": "2026-03-01T12:00:00+00:00"}),
        "city": ("Oslo", "Oslo\n"),
        "weight": ("10 kg", "10\u00a0kg"),
    }
    bench.suite([{"id": name, "input": name, "expected_output": pair[0]} for name, pair in pairs.items()])
    lines = [json.dumps({"case": name, "output": pair[1]}) for name, pair in pairs.items()]
    outputs = ImportedOutputs(
        agent="bot", suite="smoke", name="rival", path=bench.write("rival.jsonl", "\n".join(lines))
    )
    imported, _ = await finish(lab, await lab.imported_runs.start(outputs))
    regraded, results = await finish(lab, await lab.regrading.regrade(imported.id))
    assert [result.status for result in results] == [Status.PASSED, Status.PASSED, Status.FAILED]
    assert not any(result.verdict.schema_problem for result in results)
    record = await lab.history.record(regraded.id)
    pages = ["".join(convert(run_content(record))) for convert in (html_parts, markdown_parts)]
    for report in (*pages, b"".join(junit_pieces({"": record})).decode()):
        assert "U+00A0" in report.replace("<mark>", "").replace("</mark>", "")
