"""Remembers what was worked out for each case of a suite, so that an edit costs only the cases that it changed."""

import threading
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from rubylab_tui.core.domain.suite import Case

T = TypeVar("T")


class CaseMemo(Generic[T]):
    """Keeps a function's result for each case. Any thread may use it.

    It relies on a suite that is loaded again having the same objects for the cases that did not change.
    """

    def __init__(self, work_out: Callable[[Case], T]) -> None:
        self._work_out = work_out
        self._cases: dict[str, Case] = {}
        self._values: dict[str, T] = {}
        self._busy = threading.Lock()

    def values(self, cases: Iterable[Case]) -> dict[str, T]:
        """Returns the result for each of these cases by its id, and forgets all other cases."""
        with self._busy:
            known, old = self._cases, self._values
            by_id = {case.id: case for case in cases}
            new = {key: old[key] if known.get(key) is case else self._work_out(case) for key, case in by_id.items()}
            self._cases, self._values = by_id, new
            return new
