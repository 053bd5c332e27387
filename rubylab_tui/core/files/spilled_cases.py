"""Cases whose large values stay in a temporary file, and are read each time that they are used."""

from dataclasses import fields, replace
from typing import Any

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.files.spill import Spill, Spilled

_FIELDS = tuple(each.name for each in fields(Case))
_MAY_BE_LARGE = (
    "input",
    "expected_output",
    "metadata",
    "user",
    "checks",
    "answer_key",
    "expected_tools",
    "forbidden_tools",
)


class SpilledCase(Case):
    """A case that leaves its large fields unset, so that using one of them calls `__getattr__`.

    It equals the plain case with the same values. `replace`, `copy` and `pickle` give that plain case.
    """

    __slots__ = ("_spilled",)
    _spilled: dict[str, Spilled[Any]]

    def __new__(cls, **values: Any) -> Any:
        # `replace` calls the class of the case that it is given.
        return Case(**values)

    def __getattr__(self, name: str) -> Any:
        if name not in _MAY_BE_LARGE:
            raise AttributeError(f"a case has no attribute '{name}'")
        return self._spilled[name].load()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Case):
            return NotImplemented
        return self is other or (self.id == other.id and self.in_memory() == other.in_memory())

    def __reduce__(self) -> tuple[Any, ...]:
        return Case.in_memory, (self.in_memory(),)

    @property
    def spilled_size(self) -> int:
        return sum(place.size for place in self._spilled.values())

    def in_memory(self) -> Case:
        return replace(self)

    def changed(self, **changes: Any) -> Case:
        small = {name: getattr(self, name) for name in _FIELDS if name not in self._spilled}
        return _case_of(self._spilled | small | changes)


def _case_of(values: dict[str, Any]) -> Case:
    """Builds a case from all its fields, any of which may be a place in a spill."""
    spilled = {name: value for name, value in values.items() if isinstance(value, Spilled)}
    if not spilled:
        return Case(**values)
    case = object.__new__(SpilledCase)
    case._spilled = spilled
    for name in values.keys() - spilled.keys():
        setattr(case, name, values[name])
    return case


def kept_small(case: Case, size: int, spill: Spill) -> Case:
    """Returns the case, with its large values moved to the spill if that takes them. `size` is its JSON's length."""
    if not spill.takes(size):
        return case
    values = {name: getattr(case, name) for name in _FIELDS}
    return _case_of(values | {name: spill.put(values[name]) for name in _MAY_BE_LARGE if values[name]})
