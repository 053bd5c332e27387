"""Compares primary keys as a user writes them with primary keys as a database returns them."""

import enum
import re
import uuid
from collections.abc import Hashable
from decimal import Decimal, InvalidOperation

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.shift import MOMENT, moment_of
from rubylab_tui.core.domain.values import Json, as_text

_NUMBER_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|REAL|(DECIMAL|NUMERIC)(\(.*\))?")
_PADDED_TYPE = re.compile(r"(character|bpchar)(\(\d+\))?")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class KeyKind(enum.StrEnum):
    """How the values of a key's column are compared."""

    TEXT = "text"
    PADDED_TEXT = "padded text"
    """PostgreSQL's `character(n)`, whose trailing spaces do not count."""
    NUMBER = "number"
    BOOLEAN = "boolean"
    UUID = "UUID"
    DATE = "date"

    @classmethod
    def of_type(cls, stored: str, declared: str) -> "KeyKind":
        """Returns the kind of a column, given the DuckDB type that it is stored as and the source's own type."""
        if _NUMBER_TYPE.fullmatch(stored):
            return cls.NUMBER
        if stored.startswith(("DATE", "TIMESTAMP")) and not stored.endswith("]"):
            return cls.DATE
        if _PADDED_TYPE.fullmatch(declared):
            return cls.PADDED_TEXT
        return {"BOOLEAN": cls.BOOLEAN, "UUID": cls.UUID}.get(stored, cls.TEXT)


@immutable
class KeyColumn:
    """A column of a primary key."""

    name: str
    kind: KeyKind = KeyKind.TEXT

    def comparable(self, value: Json) -> Hashable:
        """Returns a value that is equal for every spelling of one key, such as 7 and "7"."""
        try:
            return self.parse(value)
        except ValueError:
            # SQLite lets any column hold any value.
            return as_text(value)

    def parse(self, value: Json) -> Hashable:
        """Reads a value as this column's kind. Raises `ValueError` if it is not of that kind."""
        if value is None:
            return None
        # SQLite has no booleans, and keeps them as 0 and 1.
        text = as_text(int(value) if isinstance(value, bool) and self.kind is KeyKind.NUMBER else value)
        if self.kind is KeyKind.NUMBER:
            return _number(text)
        if self.kind is KeyKind.BOOLEAN:
            if text.lower() not in _BOOLEANS:
                raise ValueError(text)
            return _BOOLEANS[text.lower()]
        # SQLite keeps UUIDs and dates as text.
        if self.kind is KeyKind.UUID or _UUID.fullmatch(text):
            return uuid.UUID(text)
        if MOMENT.fullmatch(text) and (moment := moment_of(text, "UTC")) is not None:
            return moment
        if self.kind is KeyKind.DATE and text not in ("infinity", "-infinity"):
            raise ValueError(text)
        return text.rstrip(" ") if self.kind is KeyKind.PADDED_TEXT else text


def _number(text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(text) from None
    if number.is_nan():
        raise ValueError(text)
    return number
