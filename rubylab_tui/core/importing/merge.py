"""Joins the cases of a table to those that a suite has, so that ids last and nothing is doubled."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.suite import Case, CaseIds
from rubylab_tui.core.domain.values import ABSENT, Json


def canonical(value: Json) -> str:
    return "" if value is ABSENT else json.dumps(value, sort_keys=True)


def identify(incoming: Sequence[Case], existing: Sequence[Case]) -> list[Case]:
    """Gives each case without an id that of the suite's case with the same message, or else a new one."""
    cases = list(incoming)
    claimed = {case.id for case in cases if case.id}
    # Equal expectations pair up first, so that reordering the rows of a repeated message swaps no ids.
    keys: list[Callable[[Case], object]] = [
        lambda case: (canonical(case.input), canonical(case.expected_output)),
        lambda case: canonical(case.input),
    ]
    for key in keys if existing else ():
        free: defaultdict[object, deque[str]] = defaultdict(deque)
        for case in existing:
            if case.id not in claimed:
                free[key(case)].append(case.id)
        for index, case in enumerate(cases):
            if not case.id and (ids := free.get(key(case))):
                cases[index] = replace(case, id=ids.popleft())
                claimed.add(cases[index].id)
    new_ids = CaseIds(claimed | {case.id for case in existing})
    return [case if case.id else replace(case, id=new_ids.next_for(case.input)) for case in cases]
