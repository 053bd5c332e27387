"""Describes a JSON object as a table of fields, so that one table both writes the object and reads it back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from operator import attrgetter
from typing import Any

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json


@immutable
class Field:
    """One key of a JSON object, and the attribute that it is written from and read back into."""

    key: str
    attribute: str
    """A name such as "status", or a dotted name such as "options.note" for an attribute of a nested object."""
    _: KW_ONLY
    write: Callable[[Any], Json] | None = None
    """Converts the attribute's value. It is not called for an empty tuple, which becomes an empty list."""
    read: Callable[[Json], Any] | None = None
    optional: bool = False
    """True for a key that older exports lack. The attribute then keeps its default."""


@immutable
class Derived:
    """One key of a JSON object that is computed when writing, and ignored when reading."""

    key: str
    compute: Callable[[Any], Json]


class FieldTable:
    """The keys of a JSON object, in order. A large run uses a table many times, so it is prepared once."""

    def __init__(self, *fields: Field | Derived) -> None:
        stored = [field for field in fields if isinstance(field, Field)]
        self._template = dict.fromkeys(field.key for field in fields)
        self._keys = [field.key for field in stored]
        self._attributes = attrgetter(*(field.attribute for field in stored))
        self._converted = [(field.key, field.write) for field in stored if field.write]
        self._derived = [(field.key, field.compute) for field in fields if isinstance(field, Derived)]
        self.places = [(field, *field.attribute.rpartition(".")[::2]) for field in stored]
        """Each field that is read back, with the name of its nested object and of its attribute there."""

    def write(self, value: object) -> dict[str, Json]:
        """Returns the value as a JSON object, with the keys in the table's order."""
        body: dict[str, Json] = self._template.copy()
        body.update(zip(self._keys, self._attributes(value), strict=True))
        for key, write in self._converted:
            given = body[key]
            body[key] = [] if given == () else write(given)
        for key, compute in self._derived:
            body[key] = compute(value)
        return body


def read_fields(tables: Iterable[FieldTable], body: Mapping[str, Json]) -> dict[str, dict[str, Any]]:
    """Returns the keyword arguments that rebuild a value, grouped by the nested object that they belong to.

    For example, the attribute "options.note" is under "options", and a plain "status" is under "". A later table takes
    precedence. Raises `KeyError` if `body` lacks a key that is not optional.
    """
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for table in tables:
        for field, part, name in table.places:
            if not field.optional or field.key in body:
                parts[part][name] = field.read(body[field.key]) if field.read else body[field.key]
    return parts
