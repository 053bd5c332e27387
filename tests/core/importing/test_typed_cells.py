"""Booleans, nulls, large integers and zoned dates keep their meaning, or are refused."""

import json

import duckdb
import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.lab.suites import Suites
from tests.support.importing import TEXT, as_lines, fields, imported, preview_of, sheet_of, workbook

INTEGER = {"type": "integer"}
# pyarrow's serialised schema for a text column `message`, and a column `day` of timestamps in Europe/Oslo.
ARROW_SCHEMA = (
    "/////7gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAIAAABcAAAABAAAALz///8AAAEKEAAAABwAAAAEAAAA"
    "AAAAAAMAAABkYXkACAAMAAYACAAIAAAAAAACAAQAAAALAAAARXVyb3BlL09zbG8AEAAUAAgABgAHAAwAAAAQABAAAAAAAAEFEAAAABwAAAAEAAAA"
    "AAAAAAcAAABtZXNzYWdlAAQABAAEAAAA"
)
PANDAS_COLUMN = {"field_name": "day", "pandas_type": "datetimetz", "metadata": {"timezone": "+02:00"}}


def parquet(bench, query, options=""):
    path = bench.root / "made.parquet"
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet {options})")
    return path.read_bytes()


def values(lines, field):
    return [line["input"][field] for line in lines]


def test_a_boolean_input_is_the_same_from_a_sheet_and_from_its_csv(bench):
    tables = {
        "a.xlsx": sheet_of(["q", "ok"], ["a", True], ["b", False], ["c"]),
        "b.csv": "q,ok\na,TRUE\nb,False\nc,\n",
        "c.csv": "q;ok\na;ИСТИНА\nb;ЛОЖЬ\nc;\n",
    }
    for name, content in tables.items():
        lines = imported(bench, content, name, suite=name[0], input_columns=("q", "ok"))
        assert values(lines, "ok") == [True, False, None]
    mixed = sheet_of(["q", "ok"], ["a", False], ["b", "maybe"])
    assert values(imported(bench, mixed, "d.xlsx", suite="d", input_columns=("q", "ok")), "ok") == [False, "maybe"]


def test_the_word_true_can_stay_text_and_survives_an_export(bench):
    lines = imported(bench, "a,b\ntrue,true\nfalse,maybe\n", input_columns=("a:text", "b"))
    assert (values(lines, "a"), values(lines, "b")) == (["true", "false"], [True, "maybe"])
    suites = Suites(bench.workspace)
    suites.export_cases(suites.files("bot", "smoke"), suites.load("bot", "smoke").cases, bench.root / "out.csv")
    assert imported(bench, None, "out.csv", suite="copy") == lines


def test_a_null_stays_null_in_an_input_and_is_unchecked_in_an_expected_field(bench):
    bench.agent(schema=fields(count=INTEGER))
    tables = {
        "a.json": json.dumps([{"q": "a", "n": None, "count": None}]),
        "b.parquet": parquet(bench, "SELECT 'a' AS q, NULL::INT AS n, 'NaN'::DOUBLE AS count"),
    }
    for name, content in tables.items():
        [line] = imported(bench, content, name, suite=name[0], input_columns=("q", "n"))
        assert (line["input"], line["ignore"]) == ({"q": "a", "n": None}, ["count"])


@pytest.mark.parametrize(
    ("value", "node"),
    [
        ("9007199254740993::DOUBLE", INTEGER),
        ("16777217::FLOAT", INTEGER),
        ("1234567890123456789::DOUBLE", TEXT),
        ("{'ids': [1234567890123456789::DOUBLE]}", fields(ids={"type": "array", "items": INTEGER})),
    ],
)
def test_parquet_refuses_an_integer_that_has_lost_digits(bench, value, node):
    bench.agent(schema=fields(n=node))
    with pytest.raises(RubyLabError, match=r"item 1, column 'n'.*lost digits.*Int64"):
        imported(bench, parquet(bench, f"SELECT 'a' AS message, {value} AS n"), "t.parquet")


def test_a_large_float_is_refused_in_json_and_in_an_input_unless_it_is_a_measurement(bench):
    bench.agent(schema=fields(n=INTEGER, mass={"type": "number"}))
    with pytest.raises(RubyLabError, match="lost digits"):
        imported(bench, as_lines({"message": "a", "n": 1.2345678901234568e18}), "t.jsonl")
    content = parquet(bench, "SELECT 2e18::DOUBLE AS x, 6e23::DOUBLE AS mass, 9007199254740993 AS n")
    with pytest.raises(RubyLabError, match=r"lost digits.*:number"):
        imported(bench, content, "t.parquet", input_columns=("x",))
    [line] = imported(bench, content, "t.parquet", input_columns=("x:number",))
    assert (line["input"], line["expected_output"]) == ({"x": 2e18}, {"mass": 6e23, "n": 9007199254740993})


@pytest.mark.parametrize(
    ("key", "stored"), [("ARROW:schema", ARROW_SCHEMA), ("pandas", json.dumps({"columns": [PANDAS_COLUMN]}))]
)
def test_a_parquet_timestamp_is_read_in_the_zone_of_its_column(bench, key, stored):
    bench.agent(schema=fields(day=TEXT | {"format": "date"}))
    query = "SELECT 'a' AS message, TIMESTAMPTZ '2026-04-02 22:00:00+00' AS day"
    [line] = imported(bench, parquet(bench, query, f", KV_METADATA {{'{key}': '{stored}'}}"), "t.parquet")
    assert line["expected_output"] == {"day": "2026-04-03"}
    with pytest.raises(RubyLabError, match="has a time of day"):
        imported(bench, parquet(bench, query, f", KV_METADATA {{'{key}': '{stored[:40]}'}}"), "t.parquet")


def test_a_fine_tuning_reply_is_read_as_an_answer_and_a_problem_names_the_files_own_field(bench):
    bench.agent(schema=fields(intent=TEXT, n=INTEGER))

    def chat(reply):
        return as_lines({"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": reply}]})

    [line] = imported(bench, chat('<think>Hm.</think>\n```json\n{"intent": "no"}\n```'), "t.jsonl")
    assert line["expected_output"] == {"intent": "no"}
    assert [each.column for each in preview_of(bench, chat("No."), "t.jsonl").problems] == ["messages"]
    case = as_lines({"input": "a", "expected_output": {"n": "x"}})
    assert [each.column for each in preview_of(bench, case, "t.jsonl").problems] == ["expected_output"]


@pytest.mark.parametrize(
    ("settings", "table", "is_ungraded"),
    [
        ("", "message\na\n", True),
        ("", "message,#expected_tools\na,search\n", False),
        ("", "message,#answer_key\na,A bug\n", False),
        ('[[checks]]\ncontains = "x"\n', "message\na\n", False),
        ('include = ["rag"]\n', "message\na\n", False),
    ],
)
def test_rows_are_called_ungraded_only_if_no_grader_applies(bench, settings, table, is_ungraded):
    bench.write("suites/bot/smoke.toml", settings)
    assert any("ungraded" in note for note in preview_of(bench, table).notes) == is_ungraded


def test_numbers_in_an_input_are_the_same_from_a_sheet_and_from_its_csv(bench):
    columns = {
        "n": [0, 12, -2.5, ""],
        "some": [0, "n/a", "n/a", False],
        "code": ["007", 123, 4, 5],
        "q": ["Why?", "How?", "Who?", 42],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    tables = {
        "a.xlsx": sheet_of(*rows),
        "b.csv": "".join(",".join(map(str, row)) + "\n" for row in rows),
        "c.csv": "".join(";".join(map(str, row)) + "\n" for row in rows).replace(".", ","),
    }
    sheet, *others = [
        imported(bench, content, name, suite=name[0], input_columns=tuple(columns)) for name, content in tables.items()
    ]
    expected = columns | {"code": ["007", "123", "4", "5"], "q": ["Why?", "How?", "Who?", "42"]}
    assert repr({name: values(sheet, name) for name in columns}) == repr(expected)
    assert list(map(repr, others)) == [repr(sheet)] * 2


@pytest.mark.parametrize("code", ["007", "1e5", "+41790001122", "1.50", "-0", "1234567890123456", "A12", "12 345"])
def test_a_column_with_a_number_that_would_be_written_differently_stays_text(bench, code):
    assert values(imported(bench, f"q,n\na,{code}\nb,0\n", input_columns=("q", "n")), "n") == [code, "0"]


def test_a_sheets_number_is_sent_as_its_format_shows_it(bench):
    def fill(book, sheet):
        sheet.write_row(0, 0, ["zip", "price", "n"])
        for column, (number, shown) in enumerate([(123, "00000"), (1.5, "0.00"), (0, "0")]):
            sheet.write(1, column, number, book.add_format({"num_format": shown}))

    columns = ("zip", "price", "n")
    [line] = imported(bench, workbook(fill), "t.xlsx", input_columns=columns)
    assert line["input"] == {"zip": "00123", "price": "1.50", "n": 0}
    notes = " ".join(preview_of(bench, None, "t.xlsx", input_columns=columns).notes)
    assert ("'price' is read as text, so that 1.50" in notes, "'n'" in notes) == (True, False)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_numbers_and_texts_of_digits_survive_an_export(bench, name):
    lines = imported(bench, "n,zip,mixed\n0,10115,1\n,80331,n/a\n", input_columns=("n", "zip:text", "mixed"))
    assert [line["input"] for line in lines] == [
        {"n": 0, "zip": "10115", "mixed": 1},
        {"n": "", "zip": "80331", "mixed": "n/a"},
    ]
    suites = Suites(bench.workspace)
    suites.export_cases(suites.files("bot", "smoke"), suites.load("bot", "smoke").cases, bench.root / name)
    assert imported(bench, None, name, suite="copy") == lines
