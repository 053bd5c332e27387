"""Describes a JSON object as a table of fields, so that one table both writes the object and reads it back."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from operator import attrgetter
from typing import Any

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json


def _unchanged(value: Any) -> Any:
    return value


@immutable
class Field:
    """One key of a JSON object, and the attribute that it is written from and read back into."""

    key: str
    attribute: str
    """A name such as "status", or a dotted name such as "options.note" for an attribute of a nested object."""
    _: KW_ONLY
    write: Callable[[Any], Json] = _unchanged
    read: Callable[[Json], Any] = _unchanged
    optional: bool = False
    """True for a key that older exports lack. The attribute then keeps its default."""


@immutable
class Derived:
    """One key of a JSON object that is computed when writing, and ignored when reading."""

    key: str
    compute: Callable[[Any], Json]


FieldTable = Sequence[Field | Derived]


def write_fields(table: FieldTable, value: object) -> dict[str, Json]:
    """Returns the value as a JSON object, with the keys in the table's order."""
    body = {}
    for field in table:
        if isinstance(field, Derived):
            body[field.key] = field.compute(value)
        else:
            body[field.key] = field.write(attrgetter(field.attribute)(value))
    return body


def read_fields(table: FieldTable, body: Mapping[str, Json]) -> dict[str, dict[str, Any]]:
    """Returns the keyword arguments that rebuild a value, grouped by the nested object that they belong to.

    For example, the attribute "options.note" is under "options", and a plain "status" is under "". Raises `KeyError` if
    `body` lacks a key that is not optional.
    """
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for field in table:
        if isinstance(field, Derived) or (field.optional and field.key not in body):
            continue
        part, _, name = field.attribute.rpartition(".")
        parts[part][name] = field.read(body[field.key])
    return parts
