"""A workbook holds each value as XlsxWriter would have written it, and other programs can read it."""

import io
import zipfile

import openpyxl
import pytest
import xlsxwriter

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.reports.formats import workbook

TEXTS = ["=1+1", "<a> & b", " padded\n", "\u00a0", "счёт 😀", "bell\x07\r", "_x0041_", "_x", "\uffff"]
OTHERS = [True, False, 0, -2.5, 1e-7, 10**14, 0.1 + 0.2, None, ""]


def written(sheets):
    return io.BytesIO(b"".join(workbook.xlsx_pieces(sheets)))


def cells_of(file):
    return zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml").partition(b"<sheetData>")[2]


def test_each_cell_is_what_the_library_writes():
    rows = [("text", "other"), *zip(TEXTS, OTHERS, strict=True)]
    expected = io.BytesIO()
    with xlsxwriter.Workbook(expected, {"constant_memory": True}) as book:
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                if value and isinstance(value, str):
                    sheet.write_string(number, column, value, as_text)
                else:
                    sheet.write(number, column, value)
    assert cells_of(written({"Rows": rows})) == cells_of(expected)


def test_a_reader_that_trusts_the_stated_size_finds_every_row_of_every_sheet():
    header = tuple(f"column {number}" for number in range(30))
    sheets = {"Wide": [header, *[tuple(range(start, start + 30)) for start in range(60)]], "Header": [("alone",)]}
    book = openpyxl.load_workbook(written(sheets), read_only=True)
    assert {sheet.title: list(sheet.values) for sheet in book} == sheets
    assert book["Header"]["A1"].number_format == "@"


def test_more_rows_than_a_sheet_can_have_are_refused(monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_ROWS", 3)
    written({"Rows": [["a"]] * 3})
    with pytest.raises(RubyLabError, match="cannot have more than 3 rows"):
        written({"Rows": [["a"]] * 4})
