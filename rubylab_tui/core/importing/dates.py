"""Dates and times as people write them, turned into ISO 8601."""

import enum
import re
from collections.abc import Iterable
from datetime import date, time

FORMATS = ("date", "date-time", "time")
_MONTHS = (
    "january январь января",
    "february февраль февраля",
    "march март марта",
    "april апрель апреля",
    "may май мая",
    "june июнь июня",
    "july июль июля",
    "august август августа",
    "september сентябрь сентября",
    "october октябрь октября",
    "november ноябрь ноября",
    "december декабрь декабря",
)
_CLOCK = re.compile(
    r"(?:^|,?\s+|T)(\d{1,2}):(\d\d)(?::(\d\d)(\.\d{1,6})?)?\s*([AP]M)?\s*(Z|[+-]\d\d:?\d\d)?$", re.IGNORECASE
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d|(?<=\D)\d)\2(\d\d|(?<=\D)\d)")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
_DAY_MONTH = re.compile(r"(?P<day>\d{1,2})(?:st|nd|rd|th)?[ -](?P<month>[^\W\d]+)[.,]*[ -](?P<year>\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"(?P<month>[^\W\d]+)\.? (?P<day>\d{1,2})(?:st|nd|rd|th)?,? (?P<year>\d{4})")
_AROUND = re.compile(r"^[^\W\d]+, |\s*(г\.?|года)$")


class DateOrder(enum.StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = " ".join(text.split())
    clock = _CLOCK.search(text)
    return _AROUND.sub("", text[: clock.start()] if clock else text), clock


def date_orders(texts: Iterable[str]) -> set[DateOrder]:
    """The orders that these cells prove, as 13/02/2026 does and 01/02/2026 does not."""
    proved = set()
    for text in set(texts):
        if len(text) < 100 and (found := _YEAR_LAST.fullmatch(_split(text)[0])) and found[2] != ".":
            first, second = int(found[1]), int(found[3])
            if (first > 12) != (second > 12):
                proved.add(DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST)
    return proved


def read_moment(text: str, kind: str, orders: set[DateOrder], stated: DateOrder | None = None) -> str:
    """`kind` is one of `FORMATS`. Raises `ValueError` with the cause."""
    day, clock = _split(text[:100])
    if kind == "time":
        if day or not clock:
            raise ValueError("is not a time of day")
        return _clock(clock)
    found, at = _date(day, orders, stated).isoformat(), _clock(clock) if clock else "00:00:00"
    if kind == "date-time":
        return text.strip() if re.match(rf"\s*{found}T\d\d:\d\d:\d\d", text) else f"{found}T{at}"
    if not re.fullmatch(r"00:00:00(Z|\+00:00)?", at):
        raise ValueError("has a time of day, and the schema asks for a date alone")
    return found


def _clock(found: re.Match[str]) -> str:
    hour, half = int(found[1]), (found[5] or "").upper()
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "PM" else 0)
    try:
        moment = time(hour, int(found[2]), int(found[3] or 0)).isoformat()
    except ValueError:
        raise ValueError("is not a time of day") from None
    fraction = found[4] if float(found[4] or 0) else ""
    return moment + fraction + re.sub(r"(\d\d)(\d\d)", r"\1:\2", (found[6] or "").upper())


def _date(text: str, orders: set[DateOrder], stated: DateOrder | None) -> date:
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = found[1], int(found[3]), int(found[4])
    elif found := _YEAR_LAST.fullmatch(text):
        year, month, day = found[4], int(found[3]), int(found[1])
        if (stated or _order(found, orders)) is DateOrder.MONTH_FIRST:
            month, day = day, month
    elif found := _DAY_MONTH.fullmatch(text) or _MONTH_DAY.fullmatch(text):
        year, month, day = found["year"], _month(found["month"].casefold()), int(found["day"])
    else:
        raise ValueError("is not a date: write it like 2026-03-31")
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    try:
        return date(century + int(year), month, day)
    except ValueError:
        raise ValueError("is not a day of the calendar") from None


def _order(found: re.Match[str], orders: set[DateOrder]) -> DateOrder:
    # Wherever dates are written with dots the day comes first, so 03.13.2026 is a slip and proves nothing.
    if found[2] == ".":
        return DateOrder.DAY_FIRST
    if len(orders) == 1:
        return next(iter(orders))
    if orders:
        raise ValueError("is in a column that mixes day-first and month-first dates: write them like 2026-03-31")
    if int(found[1]) == int(found[3]) or min(int(found[1]), int(found[3])) > 12:
        return DateOrder.DAY_FIRST
    raise ValueError(
        "is ambiguous: nothing in the column tells the day from the month. Write it like 2026-03-31,"
        " or give the order: Dates on the screen, or --date-order"
    )


def _month(name: str) -> int:
    for number, spellings in enumerate(_MONTHS, start=1):
        if len(name) >= 3 and any(spelling.startswith(name) for spelling in spellings.split()):
            return number
    raise ValueError(f"has no month that RubyLab knows: '{name}'")
