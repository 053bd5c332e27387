"""Turns RubyLab's frozen dataclasses into JSON values."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from rubylab_tui.core.domain.values import Json

_SCALARS = frozenset((str, int, float, bool, type(None)))


@functools.cache
def _defaults(kind: type) -> list[tuple[str, Any]] | None:
    """Returns the name and the default of each field, or None if the type is not a dataclass."""
    if not is_dataclass(kind):
        return None
    return [
        (each.name, each.default if each.default_factory is MISSING else each.default_factory())
        for each in fields(kind)
    ]


def to_jsonable(value: Any, writers: Mapping[str, Callable[[Any], Json]] | None = None) -> Json:
    """Returns a value as JSON, leaving out the fields that are at their defaults.

    As a result, adding a field with a default does not change the stored form of existing values. `writers`
    has, by their names, any fields of the outermost dataclass that another function is to write.
    """
    kind: Any = type(value)
    # The members of a `StrEnum` are strings too.
    if kind in _SCALARS or isinstance(value, str):
        return value
    if (defaults := _defaults(kind)) is not None:
        written = {}
        for name, default in defaults:
            current = getattr(value, name)
            # The types are compared too, because `==` does not tell 0, 0.0 and False apart.
            if current is not default and (current != default or type(current) is not type(default)):
                if writers and name in writers:
                    written[name] = writers[name](current)
                else:
                    written[name] = current if isinstance(current, str) else to_jsonable(current)
        return written
    if isinstance(value, tuple):
        return list(map(to_jsonable, value))
    return {key: to_jsonable(child) for key, child in value.items()} if isinstance(value, dict) else value


def all_fields(value: Any) -> Json:
    """Returns a value as JSON with every field, as `dataclasses.asdict` does in five times the time."""
    kind: Any = type(value)
    if kind in _SCALARS or isinstance(value, str):
        return value
    if (defaults := _defaults(kind)) is not None:
        return {name: all_fields(getattr(value, name)) for name, _ in defaults}
    if kind in (tuple, list):
        return kind(map(all_fields, value))
    return {key: all_fields(child) for key, child in value.items()} if isinstance(value, dict) else value
