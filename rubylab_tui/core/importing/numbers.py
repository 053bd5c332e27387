"""Numbers as people and their spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+|\d+)(?:\{mark}\d*)?|\{mark}\d+)(?:[eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_EXCEL_SHORTENS_FROM = 10**11


def _bare(text: str) -> str:
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Sc").strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    return _SPACES.sub("", text).replace("\u2212", "-").replace("\u2013", "-")


def _readings(text: str) -> dict[str, Decimal]:
    """The number under each decimal mark that can read it."""
    text = _bare(text)
    return {
        mark: Decimal(text.replace("," if mark == "." else ".", "").replace(mark, "."))
        for mark, shape in _SHAPES.items()
        if len(text) < 400 and shape.fullmatch(text)
    }


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove, as `1,5` does and `1,500` does not."""
    readings = (_readings(text) for text in set(texts) if "," in text or "." in text)
    return {mark for found in readings if len(found) == 1 for mark in found}


def read_number(text: str, *, marks: set[str], whole: bool, semicolons: bool) -> int | float:
    """Raises `ValueError` with the cause. `marks` is what the rest of the table proves."""
    if text.isascii() and text.isdigit() and len(text) < 400:
        return int(text)
    readings = _readings(text)
    if not readings:
        raise ValueError("is a percentage: write the number itself" if "%" in text else "is not a number")
    if len(set(readings.values())) == 1:
        number = next(iter(readings.values()))
    elif len(marks) == 1:
        number = readings[next(iter(marks))]
    elif not marks and ("." in text or (whole and not semicolons)):
        number = readings["."]
    elif not marks and semicolons and not whole:
        # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
        number = readings[","]
    else:
        first, second = sorted(readings.values())
        raise ValueError(f"could be {first.normalize():f} or {second.normalize():f}: write it one of those ways")
    if math.isinf(float(number)):
        raise ValueError("is too large a number")
    if whole and "e" in text.lower() and abs(number) >= _EXCEL_SHORTENS_FROM:
        raise ValueError("has lost digits in the spreadsheet: format the column as text and type it again")
    written_whole = number.as_tuple().exponent == 0
    return int(number) if written_whole or (whole and number == number.to_integral_value()) else float(number)
