"""Shifts dates by one offset, and keeps the form in which each is written.

A frozen environment's dates are shifted so that its data is as recent at the start of a run as it was when captured.
"""

import enum
import re
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

DAY = 86_400
MOMENT = re.compile(
    # A date at the end of a word is not matched, since that is an id such as INV-2026-01-05.
    r"(?<![A-Za-z0-9_])(?<![A-Za-z0-9]-)"
    r"(?P<day>\d{4}-\d\d-\d\d)"
    r"(?:(?P<gap>[T ])(?P<clock>\d\d:\d\d(?::\d\d)?)"
    r"(?P<rest>(?:\.\d+)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?(?![\d:]))?))?(?!\d)",
    re.ASCII,
)
"""An ISO 8601 date or timestamp inside a text."""
_JULIAN_DAY_OF_EPOCH = 2440587.5
_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


class Step(enum.StrEnum):
    """The unit that the offset is rounded down to. NONE turns shifting off."""

    SECOND = "second"
    DAY = "day"
    WEEK = "week"
    NONE = "none"


class DateEncoding(enum.StrEnum):
    """How a value holds a date: as ISO 8601 text, as a Unix time in some unit, or as a Julian day."""

    TEXT = "text"
    SECONDS = "seconds"
    MILLISECONDS = "milliseconds"
    MICROSECONDS = "microseconds"
    NANOSECONDS = "nanoseconds"
    UNIX_TIME = "unix_time"
    """Each value is a Unix time whose size reveals its unit. A number outside `UNIX_TIME_RANGES` is left alone."""
    JULIAN_DAYS = "julian_days"
    ANY = "any"
    """The value is text, or a number whose size reveals its unit."""

    def resolve(self, value: Json) -> "DateEncoding":
        """Returns the encoding of one value. Only ANY and UNIX_TIME depend on the value."""
        if self is DateEncoding.UNIX_TIME:
            return unix_time_unit(value) or DateEncoding.TEXT
        if self is not DateEncoding.ANY:
            return self
        size = value if type(value) in (int, float) else 0
        return next((encoding for least, encoding in _ENCODING_BY_SIZE if size > least), DateEncoding.TEXT)


_ENCODING_BY_SIZE = (
    (1e14, DateEncoding.MICROSECONDS),
    (1e11, DateEncoding.MILLISECONDS),
    (1e8, DateEncoding.SECONDS),
    # A number such as 20260331 is neither a Unix time nor a Julian day. As TEXT, it is left alone.
    (1e7, DateEncoding.TEXT),
    (1e6, DateEncoding.JULIAN_DAYS),
)
PER_SECOND = {
    DateEncoding.SECONDS: 1,
    DateEncoding.MILLISECONDS: 10**3,
    DateEncoding.MICROSECONDS: 10**6,
    DateEncoding.NANOSECONDS: 10**9,
}
"""The number of units in a second, for each encoding that is a Unix time."""
UNIX_TIME_RANGES = {unit: (300_000_000 * scale, 4_000_000_000 * scale) for unit, scale in PER_SECOND.items()}
"""The numbers that count as a time in each unit, which are the years 1979 to 2096.

The ranges do not overlap. They leave out the usual stand-ins for "never", such as 0, -1 and the year 9999.
"""
LARGEST_INT32 = 2**31 - 1
"""The one stand-in for "never" that lies inside `UNIX_TIME_RANGES`."""
_NUMBER = re.compile(r"\d{1,30}(\.\d+)?", re.ASCII)


def unix_time_unit(value: Json) -> DateEncoding | None:
    """Returns the unit in which a number is a likely Unix time, or None. The number may be written as text."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    if type(value) not in (int, float) or value == LARGEST_INT32:
        return None
    return next((unit for unit, (first, last) in UNIX_TIME_RANGES.items() if first <= value <= last), None)


@immutable
class Shift:
    """The offset by which a run shifts all of an environment's dates."""

    seconds: int = 0
    zone: str = "UTC"
    """The time zone that is assumed for a timestamp without one."""

    @classmethod
    def between(cls, as_of: float, start: float, step: Step, zone: str) -> "Shift":
        """Returns the shift from the moment of capture (`as_of`) to the start of the run."""
        if step is Step.NONE:
            return cls(0, zone)
        unit = {Step.SECOND: 1, Step.DAY: DAY, Step.WEEK: 7 * DAY}[step]
        # Rounding down keeps the newest data from landing in the future.
        return cls(int((start - as_of) // unit) * unit, zone)

    @property
    def days(self) -> int:
        """The offset for plain dates, which is the nearest whole number of days."""
        return round(self.seconds / DAY)

    def text(self, text: str, only: Collection[str] | None = None) -> str:
        """Shifts each ISO 8601 date or timestamp in a text, or just those that are listed in `only`."""
        return MOMENT.sub(
            lambda match: self._shift_match(match) if only is None or match[0] in only else match[0], text
        )

    def _shift_match(self, match: re.Match[str]) -> str:
        year = match["day"][:4]
        # The years 0001 and 9999 are sentinels for "always" and "never", so they are not shifted.
        if not "0001" < year < "9999":
            return match[0]
        try:
            if not match["clock"]:
                return (date.fromisoformat(match["day"]) + timedelta(self.days)).isoformat()
            # A timestamp with a fixed offset has no daylight saving, so UTC can stand in for its zone.
            zone = UTC if match["zone"] else ZoneInfo(self.zone)
            moment = datetime.fromisoformat(f"{match['day']}T{match['clock']}").replace(tzinfo=zone)
            shifted = (moment.astimezone(UTC) + timedelta(seconds=self.seconds)).astimezone(zone)
        except (ValueError, OverflowError):
            return match[0]
        # The result has seconds only if the original had them, and keeps the original's fraction and zone.
        length = len("2026-01-01T") + len(match["clock"])
        return shifted.isoformat(match["gap"])[:length] + match["rest"]

    def value(self, value: Json, encoding: DateEncoding) -> Json:
        """Shifts a value that holds dates in this encoding. A number that is written as text stays text."""
        if encoding is DateEncoding.UNIX_TIME and isinstance(value, list):
            return [self.value(item, encoding) for item in value]
        encoding = encoding.resolve(value)
        if encoding is DateEncoding.TEXT:
            return with_texts(value, self.text)
        if isinstance(value, list):
            return [self.value(item, encoding) for item in value]
        if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII):
            number = float(value) if "." in value else int(value)
            return str(self.value(number, encoding))
        # A Unix time of 0 stands for "never".
        if type(value) not in (int, float) or value == 0:
            return value
        if encoding is DateEncoding.JULIAN_DAYS:
            return value + self.seconds / DAY
        return value + self.seconds * PER_SECOND[encoding]


def with_texts(value: Json, change: Callable[[str], str]) -> Json:
    """Applies `change` to every string in a JSON value. Field names are included, since they can be dates too."""
    if isinstance(value, dict):
        return {change(key): with_texts(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [with_texts(child, change) for child in value]
    return change(value) if isinstance(value, str) else value


def moment_of(value: Json, zone: str, encoding: DateEncoding = DateEncoding.TEXT) -> float | None:
    """Converts a value to a Unix time in seconds, or returns None if it is not a time."""
    if type(value) in (int, float):
        encoding = encoding.resolve(value)
        if encoding is DateEncoding.JULIAN_DAYS:
            return float((value - _JULIAN_DAY_OF_EPOCH) * DAY)
        return float(value / PER_SECOND.get(encoding, 1))
    try:
        moment = datetime.fromisoformat(value)
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=ZoneInfo(zone))
        return moment.timestamp()
    except (TypeError, ValueError, OverflowError):
        return None


def span_seconds(text: str) -> int:
    """Converts a length of time such as "90m" or "30d" to seconds. Raises `ValueError` for anything else."""
    match = re.fullmatch(r"(\d{1,5}) ?([smhdw])", text)
    if not match:
        raise ValueError(f"should be a length of time, such as 90m, 24h or 30d, not '{text}'")
    return int(match[1]) * _SECONDS_BY_UNIT[match[2]]
