"""Lists an output's fields for a person to correct, and changes one field at a time."""

import enum
from collections.abc import Collection, Iterator

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import ABSENT, Json, canonical, json_problem, parse_json, to_json

FieldPath = tuple[str | int, ...]
"""The names and array indexes that lead to a field. The empty path is the whole output."""


class Editor(enum.Enum):
    """How a field is corrected."""

    FLIP = enum.auto()
    """The field is true or false."""
    PICK = enum.auto()
    """The field holds one of `Field.options`."""
    TICK = enum.auto()
    """The field is an array of some of `Field.options`."""
    FILL = enum.auto()
    """The field is an object with no value yet. Making it an empty one lists its fields."""
    TYPE = enum.auto()


@immutable(kw_only=True)
class Field:
    """One field of an output, or one that the schema names and the output lacks."""

    path: FieldPath
    value: Json
    schema: Json
    """The field's part of the agent's schema."""
    types: frozenset[str]
    """The JSON types that the schema allows. It is empty if the schema allows any."""
    editor: Editor
    options: tuple[Json, ...]
    is_required: bool
    is_checked: bool
    """False for a field that is left out of the labels."""
    is_heading: bool
    """Whether the field is an object or an array whose parts are listed after it."""

    @property
    def name(self) -> str:
        return dotted_name(self.path)

    @property
    def title(self) -> str:
        """The field as a message names it, such as `items.0.price`."""
        return ".".join(map(str, self.path)) or "output"

    @property
    def as_typed(self) -> str:
        """The text that editing the field starts from. `parse` reads it back as the same value."""
        if self.value is ABSENT:
            return ""
        if isinstance(self.value, str) and self.parse_or_keep(self.value) == self.value:
            return self.value
        return to_json(self.value)

    def parse(self, text: str) -> Json:
        """Reads a typed value. Text needs quotes only where it could be taken for another type that is allowed."""
        if not self.types or "string" in self.types:
            return self.parse_or_keep(text)
        try:
            return parse_json(text)
        except ValueError as error:
            if self.types.isdisjoint({"object", "array"}):
                raise RubyLabError(f"this should be of the type {' or '.join(sorted(self.types))}") from None
            raise RubyLabError(f"this is not valid JSON: {json_problem(error)}") from None

    def parse_or_keep(self, text: str) -> Json:
        """Reads the text as JSON if that gives a value of an allowed type, and otherwise returns the text itself."""
        try:
            value = parse_json(text)
        except ValueError:
            return text
        if isinstance(value, str):
            # The quotes are part of the text, unless they are needed to tell "null" from null.
            return value if self.parse_or_keep(value) != value else text
        kind = schemas.type_of(value)
        is_allowed = not self.types or kind in self.types or (kind == "integer" and "number" in self.types)
        return value if is_allowed else text


def dotted_name(path: FieldPath) -> str:
    """Returns a field's name as `ignore` and `[match]` write it, which is without array indexes."""
    return ".".join(step for step in path if isinstance(step, str))


def starting_value(output: Json, schema: Json) -> Json:
    """Returns the output, or an empty value to fill in if there is no output or it is not even the right container."""
    allowed = schemas.types(schema, schema)
    for kind, empty in (("object", {}), ("array", [])):
        if allowed == {kind} and (output is ABSENT or schemas.type_of(output) != kind):
            return empty
    return output


def fields_of(output: Json, schema: Json, left_out: Collection[str] = ()) -> list[Field]:
    """Lists the fields from the top down. An object that is the whole output has no entry of its own."""

    def walk(path: FieldPath, value: Json, node: Json, is_required: bool) -> Iterator[Field]:
        is_checked = not path or dotted_name(path) not in left_out
        editor, options = _editor_for(value, node, schema)
        parts = list(_parts(value, node, schema)) if is_checked and editor is Editor.TYPE else []
        if path or not (parts and isinstance(value, dict)):
            yield Field(
                path=path,
                value=value,
                schema=node,
                types=frozenset(schemas.types(node, schema)),
                editor=editor,
                options=options,
                is_required=is_required,
                is_checked=is_checked,
                is_heading=bool(parts),
            )
        for step, *part in parts:
            yield from walk((*path, step), *part)

    return list(walk((), output, schema, True))


def new_item(array: Field, schema: Json) -> Field:
    """Returns the field for one more item at the end of an array."""
    node = schemas.items(array.schema, schema)
    editor, options = _editor_for(ABSENT, node, schema)
    return Field(
        path=(*array.path, len(array.value) if isinstance(array.value, list) else 0),
        value=ABSENT,
        schema=node,
        types=frozenset(schemas.types(node, schema)),
        editor=editor,
        options=options,
        is_required=False,
        is_checked=True,
        is_heading=False,
    )


def with_value(whole: Json, path: FieldPath, new: Json) -> Json:
    """Returns a copy of `whole` with one field changed. ABSENT removes it, and an index past the end appends."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        items = whole if isinstance(whole, list) else []
        item = with_value(items[step] if step < len(items) else ABSENT, rest, new)
        return [*items[:step], *([] if item is ABSENT else [item]), *items[step + 1 :]]
    changed = whole | {step: with_value(whole.get(step, ABSENT), rest, new)}
    return {name: value for name, value in changed.items() if value is not ABSENT}


def value_at(whole: Json, path: FieldPath) -> Json:
    """Returns a field's value, or ABSENT."""
    for step in path:
        if isinstance(whole, dict) and isinstance(step, str):
            whole = whole.get(step, ABSENT)
        elif isinstance(whole, list) and isinstance(step, int) and step < len(whole):
            whole = whole[step]
        else:
            return ABSENT
    return whole


def _parts(value: Json, node: Json, root: Json) -> Iterator[tuple[str | int, Json, Json, bool]]:
    """Yields each field of an object or item of an array, with its value, its schema and whether it is required."""
    if isinstance(value, list):
        of_items = schemas.items(node, root)
        for index, item in enumerate(value):
            yield index, item, of_items, False
    elif isinstance(value, dict):
        named = schemas.properties(node, root)
        required = _required(node, root)
        # The schema's order is used, so that a field is in the same place in every case.
        for name in dict.fromkeys([*named, *required, *value]):
            yield name, value.get(name, ABSENT), named.get(name, {}), name in required


def _required(node: Json, root: Json) -> list[str]:
    """Returns the fields that an object needs, whichever branch of a union it follows."""
    resolved = schemas.resolve(node, root)
    own = resolved.get("required")
    names = list(own) if isinstance(own, list) else []
    for part in resolved.get("allOf", ()):
        names += _required(part, root)
    for keyword in ("anyOf", "oneOf"):
        objects = [each for each in resolved.get(keyword, ()) if "object" in schemas.types(each, root)]
        by_branch = [_required(each, root) for each in objects]
        if by_branch:
            names += [name for name in by_branch[0] if all(name in others for others in by_branch)]
    return names


def _editor_for(value: Json, node: Json, root: Json) -> tuple[Editor, tuple[Json, ...]]:
    allowed = schemas.types(node, root)
    if options := _listed_values(node, root):
        is_boolean = len(options) == 2 and all(isinstance(option, bool) for option in options)
        return (Editor.FLIP if is_boolean and isinstance(value, bool) else Editor.PICK), options
    if not allowed and isinstance(value, bool):
        return Editor.FLIP, (True, False)
    if allowed - {"null"} == {"array"} and (options := _listed_values(schemas.items(node, root), root)):
        return Editor.TICK, options
    if allowed - {"null"} == {"object"} and not isinstance(value, dict) and schemas.properties(node, root):
        return Editor.FILL, ()
    return Editor.TYPE, ()


def _listed_values(node: Json, root: Json) -> tuple[Json, ...]:
    """Returns every value that a schema allows, or nothing if they cannot be listed."""
    resolved = schemas.resolve(node, root)
    if listed := schemas.literals(resolved):
        return _distinct(listed)
    for part in resolved.get("allOf", ()):
        if of_part := _listed_values(part, root):
            return of_part
    for keyword in ("anyOf", "oneOf"):
        by_branch = [_listed_values(each, root) for each in resolved.get(keyword, ())]
        if by_branch and all(by_branch):
            return _distinct([value for values in by_branch for value in values])
    allowed = schemas.types(resolved, root) if "type" in resolved else set()
    if allowed <= {"boolean", "null"}:
        return tuple(value for value in (True, False, None) if schemas.type_of(value) in allowed)
    return ()


def _distinct(values: list[Json]) -> tuple[Json, ...]:
    return tuple({canonical(value): value for value in values}.values())
