"""Helpers for the user's JSON: inputs, outputs, expected outputs and schemas."""

import enum
import hashlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any, Final, NoReturn, TypeAlias

Json: TypeAlias = Any
MAX_DEPTH: Final = 64
PREVIEW_LENGTH: Final = 200


class Absent(enum.Enum):
    """The type of `ABSENT`, which stands for no value at all, as opposed to `null`."""

    ABSENT = enum.auto()


ABSENT: Final = Absent.ABSENT


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    if math.isinf(number):
        raise ValueError(f"{text} is too large a number")
    return number


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite)
_CANONICAL_ENCODER = json.JSONEncoder(sort_keys=True)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def parse_json(text: str) -> Json:
    """Parses strict JSON. Raises `ValueError` for NaN, infinity, or nesting too deep to compare and draw."""
    try:
        value = _DECODER.decode(text)
        # Counting brackets is far quicker than walking the value, and most texts have too few to be too deep.
        if text.count("[") + text.count("{") <= MAX_DEPTH or not is_deeper(value, MAX_DEPTH):
            return value
    except RecursionError:
        pass
    raise ValueError(f"nested more than {MAX_DEPTH} levels deep")


def is_deeper(value: Json, levels: int) -> bool:
    """Whether objects and arrays are nested more than `levels` deep."""
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(is_deeper(child, levels - 1) for child in children)


def json_problem(error: ValueError) -> str:
    """Describes an error from `parse_json`. The line number is left out, since only the caller knows the real one."""
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return str(error)


def encodable(text: str) -> str:
    """Escapes lone surrogates, which JSON can carry and UTF-8 cannot."""
    try:
        if not text.isascii():
            # This is the quickest test for a lone surrogate, and spares a long text two conversions.
            text.encode("utf-16")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace").decode()
    return text


def to_json(value: Json, *, indent: int | None = None) -> str:
    """Writes JSON that keeps non-ASCII text readable and can always be encoded as UTF-8."""
    return encodable(json.dumps(value, ensure_ascii=False, indent=indent) if indent else _ENCODER.encode(value))


def as_text(value: Json) -> str:
    """Returns a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)


def gist(value: Json) -> str:
    """Returns an input as text. A conversation is shown by its last message and how many came before it."""
    if isinstance(value, list) and value and isinstance(dig(value[-1], "content"), str):
        last, earlier = str(value[-1]["content"]), len(value) - 1
        return f"(after {earlier}) {last}" if earlier else last
    return as_text(value)


def preview(value: Json) -> str:
    """Returns the start of a value on one line, for lists."""
    return encodable(" ".join(gist(value)[: PREVIEW_LENGTH * 4].split())[:PREVIEW_LENGTH])


def digest(text: str) -> str:
    """Returns the SHA-256 of a text, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()


def child_pointer(pointer: str, key: str | int) -> str:
    """Returns the JSON Pointer of `key` inside the value at `pointer`."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def dotted(pointer: str) -> str:
    """Writes a JSON Pointer as people write a field: `/a/b` becomes `a.b`."""
    return pointer[1:].replace("/", ".").replace("~1", "/").replace("~0", "~")


def at_pointer(value: Json, pointer: str) -> Json:
    """Returns the value that a JSON Pointer names, or ABSENT. A negative index counts from the end."""
    for step in pointer.split("/")[1:]:
        if isinstance(value, dict):
            value = value.get(dotted(f"/{step}"), ABSENT)
        elif isinstance(value, list) and re.fullmatch("-?[0-9]{1,9}", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def with_at_pointer(value: Json, pointer: str, new: Json) -> Json:
    """Returns a copy with `new` in place of the value that the pointer names. That value must exist."""
    if not pointer:
        return new
    step, slash, rest = pointer[1:].partition("/")
    key = int(step) if isinstance(value, list) else dotted(f"/{step}")
    copy = value.copy()
    copy[key] = with_at_pointer(value[key], slash + rest, new)
    return copy


def dig(value: Json, *keys: str) -> Json:
    """Returns a nested field of JSON whose shape cannot be trusted, or None if it is not there."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def objects(value: Json, *keys: str) -> list[dict[str, Json]]:
    """Returns the objects in the array at a nested field, and skips anything else. See `dig`."""
    found = dig(value, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def strings_in(value: Json) -> Iterator[str]:
    """Yields every string in a JSON value, apart from the names of fields."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict | list):
            waiting += reversed(each.values() if isinstance(each, dict) else each)


def is_number(value: Json) -> bool:
    """Whether a value is a JSON number. `isinstance` would also accept true and false."""
    return type(value) in (int, float)


def json_or_text(text: str) -> Json:
    """Parses a text as JSON if it is JSON, and otherwise returns the text itself."""
    try:
        return parse_json(text)
    except ValueError:
        return text


def canonical(value: Json) -> str:
    """Returns a text that is equal for matching values. The order of fields does not count, and 1.0 is 1."""
    return "" if value is ABSENT else _CANONICAL_ENCODER.encode(_whole_numbers(value))


def _whole_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _whole_numbers(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
