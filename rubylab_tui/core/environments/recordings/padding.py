"""Lets a recording answer calls for time ranges that differ a little from the recorded ones.

An agent rarely asks for exactly the same range twice. While recording, each such call is therefore made again with a
wider range (`widened`). On replay, the reply to any range inside that one is cut from the wider reply (`narrowed`).
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.environment import Pad
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.shift import DAY, DateEncoding, Shift, moment_of
from rubylab_tui.core.domain.tools import ToolReply
from rubylab_tui.core.domain.values import Json, at_pointer, dig, json_or_text, to_json, with_at_pointer

if TYPE_CHECKING:
    from sqlglot import exp

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
# This is a private-use character, which no real argument contains.
_BOUND_PLACEHOLDER = "\ue000"


@immutable
class Range:
    """The time range that a call asks for."""

    bounds: list[tuple[str, Json]]
    """Each bound as a comparison and a value, such as (">=", "2026-03-01")."""
    fill: Callable[[list[Json]], Json]
    """Returns the call's arguments with other values in place of the bounds."""

    @property
    def shape(self) -> Json:
        """The arguments with placeholders for the bounds. Calls that differ only in their range have the same shape."""
        return self.fill([_BOUND_PLACEHOLDER] * len(self.bounds))


def range_of(arguments: dict[str, Json], pad: Pad) -> Range | None:
    """Finds the time range in a call's arguments, or returns None if it has none that can be padded."""
    if pad.sql:
        return _range_in_sql(arguments, pad.sql, pad.time) if isinstance(arguments.get(pad.sql), str) else None
    comparisons = {pad.start: ">=", pad.end: "<=" if pad.includes_end else "<"}
    names = [name for name in comparisons if name and arguments.get(name) is not None]
    if not names:
        return None
    bounds = [(comparisons[name], arguments[name]) for name in names]
    return Range(bounds, lambda values: arguments | dict(zip(names, values, strict=True)))


def _range_in_sql(arguments: dict[str, Json], name: str, column: str) -> Range | None:
    """Finds the literal bounds on `column` in the WHERE clause of the argument called `name`."""
    import sqlglot
    from sqlglot import exp

    sql: str = arguments[name]
    try:
        query = sqlglot.parse_one(sql)
    except sqlglot.errors.SqlglotError:
        return None
    # The reply is narrowed by dropping rows, which would give a wrong result for a query with an aggregate or a limit.
    # A function that sqlglot does not know (Anonymous) may be an aggregate too.
    combining = (exp.AggFunc, exp.Anonymous, exp.Group, exp.Limit, exp.Offset, exp.Fetch, exp.Distinct, exp.Window)
    if not isinstance(query, exp.Select) or query.find(*combining):
        return None
    where = query.args.get("where")
    if not where:
        return None
    conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
    literals = [bound for condition in conditions for bound in _literal_bounds(condition, column)]
    if not literals:
        return None
    literals.sort(key=lambda bound: bound[1].meta["start"])

    def fill(values: list[Json]) -> Json:
        # The SQL is edited as text, since regenerating it could change its dialect. Editing from the end keeps the
        # earlier offsets valid.
        text = sql
        for (_, literal), value in reversed(list(zip(literals, values, strict=True))):
            replacement = f"'{value}'" if isinstance(value, str) else str(value)
            text = text[: literal.meta["start"]] + replacement + text[literal.meta["end"] + 1 :]
        return arguments | {name: text}

    bounds = [
        (comparison, literal.this if literal.is_string else json_or_text(literal.this))
        for comparison, literal in literals
    ]
    return Range(bounds, fill)


def _literal_bounds(condition: "exp.Expr", column: str) -> list[tuple[str, "exp.Literal"]]:
    """Returns the comparisons and their literals, if a condition is like `column > 5` or `column BETWEEN 1 AND 5`."""
    from sqlglot import exp

    comparisons: dict[type, str] = {exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
    if isinstance(condition, exp.Between):
        operands = {">=": condition.args["low"], "<=": condition.args["high"]}
    elif type(condition) in comparisons:
        operands = {comparisons[type(condition)]: condition.args["expression"]}
    else:
        return []
    if not isinstance(condition.this, exp.Column) or condition.this.name.casefold() != column.casefold():
        return []
    bounds = []
    for comparison, operand in operands.items():
        # A cast to DATE drops the time of day, so the literal inside it is not the real bound.
        if isinstance(operand, exp.Cast) and not operand.to.is_type("date"):
            operand = operand.this
        if isinstance(operand, exp.Literal) and "start" in operand.meta:
            bounds.append((comparison, operand))
    return bounds


def _is_upper_bound(comparison: str) -> bool:
    return comparison in ("<", "<=")


def widened(asked: Range, pad: Pad, zone: str) -> Json:
    """Returns the call's arguments with each bound moved outwards by the padding."""

    def widen(comparison: str, value: Json) -> Json:
        seconds = pad.seconds
        if isinstance(value, str):
            encoding = DateEncoding.TEXT
            if len(value) == len("2026-01-01"):
                # A plain date can be shifted only by whole days.
                seconds = math.ceil(seconds / DAY) * DAY
        else:
            encoding = DateEncoding.SECONDS if pad.written is DateEncoding.TEXT else pad.written
        return Shift(seconds if _is_upper_bound(comparison) else -seconds, zone).value(value, encoding)

    return asked.fill([widen(comparison, value) for comparison, value in asked.bounds])


def narrowed(asked: Range, recorded: Range, reply: ToolReply, pad: Pad, zone: str) -> ToolReply | None:
    """Cuts `reply`, which answers the range `recorded`, down to the range `asked`.

    The two calls must have the same shape. Returns None if the recorded range does not cover the asked one, or if the
    reply cannot be cut safely.
    """
    limits = _limits_if_covered(asked, recorded, pad, zone)
    if limits is None or reply.is_error or len(reply.content) != 1 or "text" not in reply.content[0]:
        return None
    [block] = reply.content
    whole = json_or_text(block["text"])
    try:
        cut = _cut_rows(whole, limits, pad, zone)
        cut_text = to_json(cut)
    except (LookupError, ValueError):
        return None
    # Servers repeat the value as structured content, and wrap it in "result" if it is not an object. Each pair below
    # is one form of that content, before and after the cut.
    known_forms = (
        (None, None),
        (whole, cut),
        ({"result": whole}, {"result": cut}),
        ({"result": block["text"]}, {"result": cut_text}),
    )
    for before, after in known_forms:
        if reply.structured == before:
            return replace(reply, content=[block | {"text": cut_text}], structured=after)
    return None


def _limits_if_covered(asked: Range, recorded: Range, pad: Pad, zone: str) -> list[tuple[str, float]] | None:
    """Returns the asked bounds as Unix times, or None unless all of them are inside the recorded range."""
    limits = []
    for (comparison, asked_value), (_, recorded_value) in zip(asked.bounds, recorded.bounds, strict=True):
        asked_time = moment_of(asked_value, zone, pad.written)
        recorded_time = moment_of(recorded_value, zone, pad.written)
        if asked_time is None or recorded_time is None:
            return None
        is_outside = asked_time > recorded_time if _is_upper_bound(comparison) else asked_time < recorded_time
        if is_outside:
            return None
        limits.append((comparison, asked_time))
    return limits


def _cut_rows(whole: Json, limits: list[tuple[str, float]], pad: Pad, zone: str) -> Json:
    """Returns the reply with only its rows that are within the limits. Raises `ValueError` if that is not safe."""
    rows = at_pointer(whole, pad.rows)
    if not isinstance(rows, list):
        raise ValueError("the reply has no list of rows")
    if _has_count(with_at_pointer(whole, pad.rows, []), len(rows)):
        raise ValueError("the reply counts its rows, and that count would be wrong for fewer")
    kept = []
    for row in rows:
        time = moment_of(dig(row, pad.time), zone, pad.written)
        if time is None:
            raise ValueError("a row has no time")
        if all(_COMPARISONS[comparison](time, limit) for comparison, limit in limits):
            kept.append(row)
    return with_at_pointer(whole, pad.rows, kept)


def _has_count(value: Json, row_count: int) -> bool:
    """Says whether any field of a reply equals its number of rows, as a field such as "total" would."""
    if isinstance(value, dict):
        return any(_has_count(child, row_count) for child in value.values())
    return row_count > 0 and type(value) is int and value == row_count
