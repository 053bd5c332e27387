"""Reads and changes all the texts in a value, which may be JSON, a dataclass, or any nesting of these."""

import enum
import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

_WITHOUT_TEXT = frozenset((int, float, bool, type(None)))
# This is the field of `EnvironmentUse` that holds a trial's recording.
_RECORDING = "tape"


@functools.cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind) if each.init) if is_dataclass(kind) else ()


def joined_texts(value: object) -> str:
    """Joins all the texts in a value, so that it takes one search to learn that the value has no secret.

    Each number in a list adds a separator, so the result's length is also a rough size of the value.
    """
    if type(value) is str:
        return value
    texts: list[str] = []
    waiting: list[Any] = [value]
    for item in waiting:
        kind: type = type(item)
        if kind is str:
            texts.append(item)
        elif kind in _WITHOUT_TEXT:
            texts.append("")
        elif isinstance(item, dict):
            for key, child in item.items():
                if type(child) is str:
                    # A field's name stays in front of its text, since it may call the text a password.
                    texts += (f"{key}:", child)
                elif type(child) in _WITHOUT_TEXT:
                    texts.append(str(key))
                else:
                    waiting += (key, child)
        elif isinstance(item, list | tuple):
            waiting += item
        elif isinstance(item, str):
            texts.append(item)
        else:
            waiting += filter(None, map(item.__getattribute__, _field_names(kind)))
    return "\0".join(texts)


def with_texts(value: Any, change: Callable[[str, str, bool], str], label: str = "", is_recorded: bool = False) -> Any:
    """Returns the value with `change` applied to each of its texts. An unchanged part stays the same object.

    `change` gets the text, the label that `joined_texts` puts in front of it, and whether it is in a recording.
    """
    if isinstance(value, str):
        return value if isinstance(value, enum.Enum) else change(value, label, is_recorded)
    if isinstance(value, dict):
        items = [
            (with_texts(key, change, "", is_recorded), with_texts(child, change, f"{key}:\0", is_recorded))
            for key, child in value.items()
        ]
        is_same = all(new[0] is old[0] and new[1] is old[1] for new, old in zip(items, value.items(), strict=True))
        return value if is_same else dict(items)
    if isinstance(value, list | tuple):
        children = [with_texts(child, change, "", is_recorded) for child in value]
        if all(new is old for new, old in zip(children, value, strict=True)):
            return value
        # A named tuple is built with `_make`.
        return getattr(type(value), "_make", type(value))(children)
    kind: type = type(value)
    old = {name: getattr(value, name) for name in _field_names(kind)}
    new = {
        name: child for name in old if (child := with_texts(old[name], change, "", name == _RECORDING)) is not old[name]
    }
    return replace(value, **new) if new else value
