import csv
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.suite import Case, Grading, Mode
from rubylab_tui.core.domain.values import ABSENT, canonical
from rubylab_tui.core.importing.layout import lay_out
from rubylab_tui.core.importing.layout_checks import check_layout
from rubylab_tui.core.importing.rows import read_cases
from rubylab_tui.core.importing.sources import ignore_progress, read_table
from rubylab_tui.core.reports.formats.case_tables import cases_as_file
from tests.support.importing import TEXT, fields

SCHEMA = fields(
    text={"type": ["string", "null"]},
    sum={"type": "number"},
    ok={"type": "boolean"},
    day=TEXT | {"format": "date"},
    labels={"type": "array", "items": TEXT},
    place=fields(city=TEXT, zip=TEXT),
)
TRICKY = ["", " ", "007", "=1+1", "-5", "@a", "<null>", "<absent>", '<json>"a"', "null", "a, b", "a;b", '"', "#N/A"]
TRICKY += ["a\r\nb", "a\nb", "\x1b[0m", "\ud800", "_x000D_", " a ", "привет", "TRUE", "message", "\t=1", "sep=;"]
texts = st.sampled_from(TRICKY) | st.text(max_size=5)
numbers = (
    st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.234, 2.5])
)
expectations = st.fixed_dictionaries(
    {},
    optional={
        "text": st.none() | texts,
        "sum": numbers,
        "ok": st.booleans(),
        "day": st.sampled_from(["2026-02-01", "01.02.2026"]),
        "labels": st.lists(texts, max_size=2),
        "place": st.fixed_dictionaries({}, optional={"city": texts, "zip": texts}),
    },
)
cases = st.builds(
    Case,
    id=st.sampled_from(["a", "007", "=1", " b", "<null>"]),
    input=texts | st.just({"q": 1}),
    expected_output=st.just(ABSENT) | expectations | st.just({"unknown": 1}),
    mode=st.none() | st.sampled_from(Mode),
    ignore=st.lists(st.sampled_from(["ok", "text", "place", "place.zip", "other"]), unique=True, max_size=2).map(tuple),
    tags=st.lists(texts, max_size=2).map(tuple),
)


def written(suite, folder, suffix):
    path = Path(folder) / f"cases{suffix}"
    path.write_bytes(b"".join(cases_as_file(suite, SCHEMA, Grading(), path)))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl"])
@settings(max_examples=150)
@given(suite=st.lists(cases, min_size=1, max_size=3, unique_by=lambda case: case.id))
def test_cases_import_back_the_same(suffix, suite):
    with tempfile.TemporaryDirectory() as folder:
        source = TableSource(location=str(written(suite, folder, suffix)))
        table = read_table(source)
    layout = lay_out(table, source, SCHEMA)
    check_layout(layout, source, SCHEMA, "")
    reading = read_cases(table, layout, source, SCHEMA, Grading(), ignore_progress)
    assert reading.problems == []
    assert [canonical(case.as_json()) for case in reading.cases] == [canonical(case.as_json()) for case in suite]


def test_an_ordinary_suite_is_an_ordinary_table(tmp_path):
    suite = [Case(id="a", input="Привет", expected_output={"sum": -1.5, "place": {"city": "Oslo"}}, ignore=("ok",))]
    assert written(suite, tmp_path, ".csv").read_text().split("\n")[:2] == [
        '\ufeff"message","sum","ok","place.city","#id"',
        '"Привет","-1.5","","Oslo","a"',
    ]


def test_no_cell_becomes_a_formula(tmp_path):
    suite = [
        Case(id=text, input=text, expected_output={"text": text}, tags=(text,)) for text in ("=1+1", "+1", "-a", "@a")
    ]
    with written(suite, tmp_path, ".csv").open(encoding="utf-8-sig") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]
    cells = [cell for row in openpyxl.load_workbook(written(suite, tmp_path, ".xlsx")).active for cell in row]
    assert ({cell.data_type for cell in cells}, cells[4].value) == ({"s"}, "=1+1")


def test_a_value_too_long_for_a_workbook_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(RubyLabError, match="Case 1 has a value over the 32,767 characters"):
        written([Case(id="a", input="x" * 40_000)], tmp_path, ".xlsx")
