"""Questions about an agent's JSON Schema that need no validator."""

from collections.abc import Iterator
from urllib.parse import unquote

from rubylab_tui.core.domain.values import Json

_MAX_HOPS = 8


def resolve(node: Json, root: Json) -> dict[str, Json]:
    """`node` with its local `$ref` followed; the keys beside the reference win."""
    for _ in range(_MAX_HOPS):
        if not isinstance(node, dict):
            return {}
        reference = node.get("$ref")
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            break
        target = root
        for part in unquote(reference).split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        node = {**target, **siblings} if isinstance(target, dict) else siblings
    return dict(node)


def branches(node: Json, root: Json, hops: int = _MAX_HOPS) -> Iterator[dict[str, Json]]:
    """`node` and every schema that it combines."""
    node = resolve(node, root)
    yield node
    if hops:
        for keyword in ("anyOf", "oneOf", "allOf"):
            for branch in node.get(keyword, ()):
                yield from branches(branch, root, hops - 1)


def type_of(value: Json) -> str:
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
    return names.get(type(value), "null")


def types(node: Json, root: Json) -> set[str]:
    """The JSON types that `node` names or implies; empty when it leaves the type open."""
    found: set[str] = set()
    for branch in branches(node, root):
        if "type" in branch:
            found.update([branch["type"]] if isinstance(branch["type"], str) else branch["type"])
        elif "enum" in branch or "const" in branch:
            found.update(type_of(value) for value in choices(branch, root))
        elif "properties" in branch:
            found.add("object")
        elif "items" in branch:
            found.add("array")
    return found


def choices(node: Json, root: Json) -> list[Json]:
    """The values that `enum` and `const` list."""
    listed = []
    for branch in branches(node, root):
        listed += branch.get("enum", [])
        listed += [branch["const"]] if "const" in branch else []
    return listed


def _union(options: list[Json]) -> Json:
    return options[0] if len(options) == 1 else {"anyOf": options}


def properties(node: Json, root: Json) -> dict[str, Json]:
    found: dict[str, list[Json]] = {}
    for branch in branches(node, root):
        for name, child in branch.get("properties", {}).items():
            found.setdefault(name, []).append(child)
    return {name: _union(options) for name, options in found.items()}


def items(node: Json, root: Json) -> Json:
    options = [branch["items"] for branch in branches(node, root) if isinstance(branch.get("items"), dict)]
    return _union(options) if options else {}


def is_text(schema: Json) -> bool:
    """Whether the agent's text is its output, with no JSON to parse."""
    return schema is None or types(schema, schema) == {"string"}


def outline(schema: Json) -> str:
    """The schema in a line: its fields, or its type."""
    return ", ".join(properties(schema, schema)) or " or ".join(sorted(types(schema, schema))) or "any JSON"
