"""Rewrites an ordinary schema for a provider's strict mode, and an answer back into the user's terms."""

import math
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.values import Json, at_pointer, child_pointer, to_json
from rubylab_tui.core.providers.schema_rules import CONSTRAINTS, OPENAI, SchemaRules

WRAPPER = "value"
_DEFINITIONS = ("$defs", "definitions")
_KEPT = frozenset({"type", "enum", "const", "title", "description"})
_INEXPRESSIBLE = frozenset(
    {"allOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties", "prefixItems"}
)


class _InexpressibleError(Exception):
    """Strict mode would change what the schema allows."""


class StrictSchema:
    """`wire` is what to send. Where `strict` is False, it is the user's schema, sent as a hint."""

    def __init__(self, schema: Json, rules: SchemaRules = OPENAI) -> None:
        self._original, self._rules = schema, rules
        self._counts: Counter[str] = Counter()
        top = schemas.resolve(schema, schema)
        self._wrapped = schemas.types(schema, schema) != {"object"} or "anyOf" in top or "oneOf" in top
        definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
        body = {key: value for key, value in top.items() if key not in _DEFINITIONS}
        try:
            wire = self._rewrite(_wrap(body) if self._wrapped else body)
            for key, table in definitions.items():
                wire[key] = {name: self._rewrite(node) for name, node in table.items()}
            self._check_size(wire)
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
        if "const" in strict and not self._rules.has_const:
            strict["enum"] = [strict.pop("const")]
        self._counts["enum values"] += len(strict.get("enum", ()))
        if self._rules.only_scalar_enums and any(isinstance(value, dict | list) for value in strict.get("enum", ())):
            raise _InexpressibleError
        constraints = {key: node[key] for key in CONSTRAINTS if node.get(key) is not None}
        strict |= {key: value for key, value in constraints.items() if self._rules.takes(key, value)}
        told = [f"{key}: {to_json(value)}" for key, value in constraints.items() if key not in strict]
        if told:
            strict["description"] = f"{node.get('description', '')} ({', '.join(told)})".lstrip()
        if options := node.get("anyOf", node.get("oneOf")):
            if node.keys() & {"type", "properties", "items"}:
                raise _InexpressibleError
            self._counts["unions"] += 1
            return strict | {"anyOf": [self._rewrite(option) for option in options]}
        types = sorted(schemas.types(node, self._original))
        if not types:
            raise _InexpressibleError
        self._counts["unions"] += len(types) > 1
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
        strict = {name: self._rewrite(child) for name, child in properties.items()}
        self._counts.update(properties=len(properties), optional=len(properties) - len(required))
        if self._rules.all_required:
            for name, child in properties.items():
                if name not in required and not self._allows_null(child):
                    strict[name] = {"anyOf": [strict[name], {"type": "null"}]}
            required = properties
        return {"properties": strict, "required": list(required), "additionalProperties": False}

    def _check_size(self, wire: Json) -> None:
        rules, counts, levels = self._rules, self._counts, _levels(wire, wire, ("#",), {})
        if (
            counts["properties"] > rules.most_properties
            or counts["enum values"] > rules.most_enum_values
            or counts["optional"] > rules.most_optional
            or counts["unions"] > rules.most_unions
            or (not rules.has_recursion if levels == math.inf else levels > rules.most_levels)
        ):
            raise _InexpressibleError

    def _allows_null(self, node: Json) -> bool:
        return any(
            "null" in schemas.types(branch, self._original) and None in branch.get("enum", [None])
            for branch in schemas.branches(node, self._original)
            if not branch.keys() & {"anyOf", "oneOf", "allOf"}
        )

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        if self._wrapped and isinstance(value, dict) and list(value) == [WRAPPER]:
            value = value[WRAPPER]
        forced = self.strict and self._rules.all_required
        return value, tuple(self._drop_forced_nulls(value, self._original, "")) if forced else ()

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
    return {"type": "object", "properties": {WRAPPER: node}, "required": [WRAPPER]}


def _levels(node: Json, root: Json, through: tuple[str, ...], known: dict[str, float]) -> float:
    """How deep the objects of a rewritten schema nest; infinite where it recurses."""
    if reference := node.get("$ref"):
        if reference in through:
            return math.inf
        if reference not in known:
            known[reference] = _levels(at_pointer(root, unquote(reference[1:])), root, (*through, reference), known)
        return known[reference]
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]
    return ("properties" in node) + max((_levels(child, root, through, known) for child in inner), default=0)


def wrapped(schema: Json) -> dict[str, Json]:
    """A whole schema as the one field of an object, with its definitions still at the root."""
    definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
    return _wrap({key: value for key, value in schema.items() if key not in (*_DEFINITIONS, "$schema")}) | definitions


def in_words(schema: Json) -> str:
    return f"Reply with only JSON that fits this JSON Schema:\n{to_json(schema)}"
