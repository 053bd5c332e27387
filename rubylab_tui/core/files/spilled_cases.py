"""Cases and results whose large values stay in a temporary file, and are read each time that they are used."""

from dataclasses import fields, replace
from typing import Any, ClassVar, TypeVar

from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.files.spill import Spill, Spilled, loaded, spilled_size

T = TypeVar("T", Case, Result)
# A result's status is in its verdict, and is read often. So a result has to be larger than a case to be worth moving.
_LARGE_RESULT = 8000


def _loading(slot: Any) -> property:
    """Returns a property that stands in for a dataclass's slot, and loads what the slot holds."""
    return property(lambda self: loaded(slot.__get__(self)), slot.__set__)


class _WithSpilledFields:
    """A form of a dataclass whose large fields hold a place in a spill, and load it when they are read.

    It equals the plain value with the same fields. `replace`, `copy` and `pickle` give that plain value.
    """

    __slots__ = ()
    plain: ClassVar[type[Any]]
    may_be_large: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        for name in cls.may_be_large:
            setattr(cls, name, _loading(getattr(cls.plain, name)))

    def __new__(cls, **values: Any) -> Any:
        # `replace` calls the class of the value that it is given.
        return cls.plain(**values)

    @classmethod
    def of(cls, values: dict[str, Any]) -> Any:
        """Builds a value from all its fields, any of which may be a place in a spill."""
        has_places = any(isinstance(values[name], Spilled) for name in cls.may_be_large)
        built = object.__new__(cls if has_places else cls.plain)
        cls.plain.__init__(built, **values)
        return built

    def unloaded(self, name: str) -> Any:
        """Returns a field as it is held, which may be as a place in a spill."""
        return getattr(self.plain, name).__get__(self)

    def size_of_own_fields(self) -> int:
        return sum(spilled_size(self.unloaded(name)) for name in self.may_be_large)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, self.plain):
            return NotImplemented
        compared = (each.name for each in fields(self.plain) if each.compare)
        return self is other or all(getattr(self, name) == getattr(other, name) for name in compared)

    def __reduce__(self) -> tuple[Any, ...]:
        return replace, (self.in_memory(),)

    def in_memory(self) -> Any:
        return self.plain(**{each.name: getattr(self, each.name) for each in fields(self.plain)})

    def changed(self, **changes: Any) -> Any:
        return self.of({each.name: self.unloaded(each.name) for each in fields(self.plain)} | changes)


class SpilledCase(_WithSpilledFields, Case):
    """A case with large values in a spill."""

    __slots__ = ()
    plain = Case
    may_be_large = (
        "input",
        "expected_output",
        "metadata",
        "user",
        "checks",
        "answer_key",
        "expected_tools",
        "forbidden_tools",
    )

    @property
    def spilled_size(self) -> int:
        return self.size_of_own_fields()


class SpilledResult(_WithSpilledFields, Result):
    """A result with a large answer or verdict in a spill."""

    __slots__ = ()
    plain = Result
    may_be_large = ("answer", "verdict")

    @property
    def spilled_size(self) -> int:
        return self.case.spilled_size + self.size_of_own_fields()


def kept_small(value: T, size: int, spill: Spill) -> T:
    """Returns a case or a result, with its large fields moved to the spill if that takes them.

    `size` is the length of the JSON that those fields were read from.
    """
    if (size < _LARGE_RESULT and isinstance(value, Result)) or not spill.takes(size):
        return value
    kind = SpilledCase if isinstance(value, Case) else SpilledResult
    values = {each.name: getattr(value, each.name) for each in fields(value)}
    small: T = kind.of(values | {name: spill.put(values[name]) for name in kind.may_be_large if values[name]})
    return small
