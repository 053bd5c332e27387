"""Reads an agent's schema and refuses one that no validator could use."""

from functools import lru_cache

from rubylab_tui.core.domain.errors import RubyLabError, at_line, suggest
from rubylab_tui.core.domain.values import Json, json_problem, parse_json, preview

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def parse_schema(text: str, file: str) -> Json:
    try:
        schema = parse_json(text)
    except ValueError as error:
        raise RubyLabError(
            f"this is not valid JSON: {json_problem(error)}",
            where=at_line(file, getattr(error, "lineno", None)),
            fix="Check the commas, quotes and brackets there.",
        ) from None
    if found := _problem(text):
        problem, fix, path = found
        raise RubyLabError(problem, where=at_line(file, _line_of(text, path)), fix=fix)
    return schema


def _line_of(text: str, path: tuple[str, ...]) -> int | None:
    offset = -1
    for key in path:
        offset = max(offset, text.find(f'"{key}"', offset + 1))
    return text.count("\n", 0, offset) + 1 if offset >= 0 and "\n" in text else None


@lru_cache(maxsize=256)
def _problem(text: str) -> tuple[str, str, tuple[str, ...]] | None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    schema = parse_json(text)
    example = 'A schema looks like {"type": "object", "properties": {"intent": {"type": "string"}}}.'
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return "this is not a JSON Schema", example, ()
    keywords = ("type", "properties", "enum", "const", "$ref", "anyOf", "oneOf", "allOf", "items")
    if not any(keyword in schema for keyword in keywords):
        return "this schema has no 'type', so it describes nothing", example, ()
    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        path = tuple(map(str, error.absolute_path))
        if path[-1:] == ("type",) and isinstance(error.instance, str):
            return f"'{error.instance}' is not a JSON Schema type", suggest(error.instance, _TYPES), path
        return f"'{'.'.join(path)}' is not valid JSON Schema: {preview(error.message)}", "Mend it.", path
    if reference := _dangling_reference(schema):
        fix = "Put what it names under $defs in this file."
        return f"the reference '{reference}' leads nowhere in this schema", fix, (reference,)
    return None


def _dangling_reference(schema: Json) -> str | None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    root = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
    pending = [(root, Registry[Json]().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                return str(reference)
        pending += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
    return None
