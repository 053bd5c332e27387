"""Rewrites an ordinary schema for OpenAI's strict mode, and an answer back into the user's terms."""

from collections.abc import Iterator

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.values import Json, child_pointer, to_json

_WRAPPER = "value"
_DEFINITIONS = ("$defs", "definitions")
_KEPT = frozenset(
    {"type", "enum", "const", "title", "description", "pattern", "multipleOf", "minItems", "maxItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_TOLD = ("format", "minLength", "maxLength", "uniqueItems", "default", "examples")
_INEXPRESSIBLE = frozenset(
    {"allOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties", "prefixItems"}
)


class _InexpressibleError(Exception):
    """Strict mode would change what the schema allows."""


class StrictSchema:
    """`wire` is what to send. Where `strict` is False, it is the user's schema, sent as a hint."""

    def __init__(self, schema: Json) -> None:
        self._original = schema
        top = schemas.resolve(schema, schema)
        self._wrapped = schemas.types(schema, schema) != {"object"} or "anyOf" in top or "oneOf" in top
        definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
        body = {key: value for key, value in top.items() if key not in _DEFINITIONS}
        try:
            wire = self._rewrite(_wrap(body) if self._wrapped else body)
            for key, table in definitions.items():
                wire[key] = {name: self._rewrite(node) for name, node in table.items()}
            self.wire, self.strict = wire, True
        except _InexpressibleError:
            self._wrapped = self._wrapped and '"#"' not in to_json(schema)
            self.wire, self.strict = (_wrap(body) | definitions if self._wrapped else schema), False

    def _rewrite(self, node: Json) -> dict[str, Json]:
        if not isinstance(node, dict):
            raise _InexpressibleError
        if len(node.get("allOf", ())) == 1 and node.keys() <= {"allOf", "title", "description", "default"}:
            return self._rewrite(node["allOf"][0])
        if "$ref" in node:
            return self._reference(node["$ref"])
        if node.keys() & _INEXPRESSIBLE:
            raise _InexpressibleError
        strict = {key: value for key, value in node.items() if key in _KEPT}
        if node.get("format") in _FORMATS:
            strict["format"] = node["format"]
        told = [f"{key}: {to_json(node[key])}" for key in _TOLD if node.get(key) is not None and key not in strict]
        if told:
            strict["description"] = f"{node.get('description', '')} ({', '.join(told)})".lstrip()
        if options := node.get("anyOf", node.get("oneOf")):
            if node.keys() & {"type", "properties", "items"}:
                raise _InexpressibleError
            return strict | {"anyOf": [self._rewrite(option) for option in options]}
        types = sorted(schemas.types(node, self._original))
        if not types:
            raise _InexpressibleError
        strict.setdefault("type", types[0] if len(types) == 1 else types)
        if "array" in types:
            strict["items"] = self._rewrite(node.get("items"))
        return strict | self._object(node) if "object" in types else strict

    def _reference(self, reference: str) -> dict[str, Json]:
        parts = reference.split("/")
        if (reference == "#" and not self._wrapped) or (len(parts) == 3 and parts[1] in _DEFINITIONS):
            return {"$ref": reference}
        raise _InexpressibleError

    def _object(self, node: dict[str, Json]) -> dict[str, Json]:
        properties, required = node.get("properties", {}), node.get("required", ())
        if node.get("additionalProperties", not properties) is not False or set(required) - set(properties):
            raise _InexpressibleError
        strict = {}
        for name, child in properties.items():
            strict[name] = self._rewrite(child)
            if name not in required and not self._allows_null(child):
                strict[name] = {"anyOf": [strict[name], {"type": "null"}]}
        return {"properties": strict, "required": list(properties), "additionalProperties": False}

    def _allows_null(self, node: Json) -> bool:
        return any(
            "null" in schemas.types(branch, self._original) and None in branch.get("enum", [None])
            for branch in schemas.branches(node, self._original)
            if not branch.keys() & {"anyOf", "oneOf", "allOf"}
        )

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        if self._wrapped and isinstance(value, dict) and list(value) == [_WRAPPER]:
            value = value[_WRAPPER]
        return value, tuple(self._drop_forced_nulls(value, self._original, "")) if self.strict else ()

    def _drop_forced_nulls(self, value: Json, node: Json, pointer: str) -> Iterator[str]:
        if isinstance(value, list):
            items = schemas.items(node, self._original)
            for index, element in enumerate(value):
                if isinstance(element, dict | list):
                    yield from self._drop_forced_nulls(element, items, child_pointer(pointer, index))
        elif isinstance(value, dict):
            shapes = list(schemas.branches(node, self._original))
            shape = min(shapes, key=lambda shape: len(value.keys() ^ shape.get("properties", {}).keys()))
            for name, child in shape.get("properties", {}).items():
                if isinstance(value.get(name), dict | list):
                    yield from self._drop_forced_nulls(value[name], child, child_pointer(pointer, name))
                elif name in value and value[name] is None and name not in shape.get("required", ()):
                    yield child_pointer(pointer, name)
                    if not self._allows_null(child):
                        del value[name]


def _wrap(node: Json) -> dict[str, Json]:
    """The root of a response format has to be an object."""
    return {"type": "object", "properties": {_WRAPPER: node}, "required": [_WRAPPER]}
