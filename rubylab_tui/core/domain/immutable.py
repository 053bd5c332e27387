"""Declares the classes of values that never change after they are made.

`@immutable` stands for `@dataclass(frozen=True, slots=True)`, and `replace`, `fields` and `asdict` work as usual.
A frozen dataclass compiles six methods each time that it is imported, which was a fifth of RubyLab's start-up. Here
only `__init__` is compiled. Assigning to a field is refused by mypy and not at run time, which also makes an instance
three times as quick to build.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def immutable(cls: type[T], /) -> type[T]: ...
@overload
def immutable(*, kw_only: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[T] | None = None, /, *, kw_only: bool = False) -> Any:
    """Makes a class a dataclass whose instances are compared, hashed and shown by their fields."""
    if cls is None:
        return lambda later: _make_immutable(later, kw_only=kw_only)
    return _make_immutable(cls, kw_only=kw_only)


def _make_immutable(cls: Any, *, kw_only: bool) -> Any:
    # Without a docstring, `dataclass` would spend a third of its time on writing one.
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls = dataclass(cls, slots=True, kw_only=kw_only, eq=False, repr=False)
    compared = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))

    def equals(self: object, other: object) -> Any:
        return compared(self) == compared(other) if type(self) is type(other) else NotImplemented

    cls.__eq__ = equals
    cls.__hash__ = lambda self: hash(compared(self))
    cls.__repr__ = _show_fields
    return cls


def _show_fields(value: Any) -> str:
    shown = (f"{each.name}={getattr(value, each.name)!r}" for each in fields(value) if each.repr)
    return f"{type(value).__qualname__}({', '.join(shown)})"
