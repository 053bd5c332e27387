from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from rubylab_tui.core.providers.strict_schema import StrictSchema


class Line(BaseModel):
    sku: str = Field(min_length=1)
    count: int = 1


class Order(BaseModel):
    kind: Literal["new", "return"] = "new"
    lines: list[Line]
    gift: Line | None = None
    parent: "Order | None" = Field(default=None, description="The order that this one replaces")


def assert_strict(node):
    """The rules of OpenAI's Structured Outputs guide."""
    assert not node.keys() & {"allOf", "oneOf", "not", "if", "default"}
    assert node.keys() & {"type", "anyOf"} or list(node) == ["$ref"]
    if "properties" in node:
        assert node["additionalProperties"] is False
        assert node["required"] == list(node["properties"])
    inner = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    for child in inner + ([node["items"]] if "items" in node else []):
        assert_strict(child)


def test_a_pydantic_schema_becomes_strict_and_its_answer_fits_the_original():
    original = Order.model_json_schema()
    schema = StrictSchema(original)
    assert schema.strict
    assert schema.wire["type"] == "object"
    assert_strict(schema.wire)
    answer = {"kind": None, "lines": [{"sku": "a", "count": None}], "gift": {"sku": "b", "count": None}, "parent": None}
    jsonschema.validate(answer, schema.wire)
    output, unset = schema.restore(answer)
    assert output == {"lines": [{"sku": "a"}], "gift": {"sku": "b"}, "parent": None}
    assert set(unset) == {"/kind", "/lines/0/count", "/gift/count", "/parent"}
    jsonschema.validate(output, original)


def test_a_required_null_stays():
    schema = StrictSchema({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]})
    assert schema.restore({"a": None}) == ({"a": None}, ())


def test_a_constraint_that_strict_mode_refuses_is_told_in_words():
    wire = StrictSchema({"properties": {"link": {"type": "string", "format": "uri"}}, "required": ["link"]}).wire
    assert wire["properties"]["link"] == {"type": "string", "description": '(format: "uri")'}


def test_a_root_that_is_not_an_object_is_wrapped_and_unwrapped():
    schema = StrictSchema({"type": "array", "items": {"type": "integer"}})
    assert_strict(schema.wire)
    jsonschema.validate({"value": [1]}, schema.wire)
    assert schema.restore({"value": [1]})[0] == schema.restore([1])[0] == [1]


@pytest.mark.parametrize(
    "field",
    [{"type": "object"}, {"type": "object", "additionalProperties": {"type": "string"}}, {}, {"not": {"const": 1}}],
)
def test_a_schema_that_strict_mode_would_narrow_is_sent_as_it_is(field):
    original = {"type": "object", "properties": {"slots": field}}
    schema = StrictSchema(original)
    assert (schema.strict, schema.wire) == (False, original)
    assert schema.restore({"slots": None}) == ({"slots": None}, ())
