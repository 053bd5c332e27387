"""What each provider's structured output accepts of JSON Schema, by its maker's docs and SDK."""

import math
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Dialect
from rubylab_tui.core.domain.values import Json

_RANGE = frozenset({"minimum", "maximum"})
_OPEN_RANGE = frozenset({"exclusiveMinimum", "exclusiveMaximum"})
_ITEM_COUNT = frozenset({"minItems", "maxItems"})
_LENGTH = frozenset({"minLength", "maxLength"})
_TIMES = frozenset({"date-time", "time", "date"})
_ADDRESSES = frozenset({"email", "hostname", "ipv4", "ipv6", "uuid"})
_FORMATS = _TIMES | _ADDRESSES | {"duration"}


@immutable(kw_only=True)
class SchemaRules:
    """The part of JSON Schema that one provider accepts in strict mode."""

    taken: frozenset[str]
    """The constraint keywords that the provider enforces. Any other is written into the field's description."""
    formats: frozenset[str] = _FORMATS
    largest_min_items: float = math.inf
    largest_repeat: float = math.inf
    """The largest count in a pattern's `{n,m}`, and in a limit on a length or on a number of items."""
    has_partial_patterns: bool = True
    """Whether a pattern without `^` and `$` may match a part of the text, as JSON Schema says."""
    has_word_boundaries: bool = False
    copies_patterns_into_grammar: bool = False
    """Whether a pattern is copied into a llama.cpp grammar, which has fewer escapes and matches the raw JSON text."""

    all_required: bool = True
    """Whether an optional field has to be sent as required and nullable."""
    has_lenient_mode: bool = True
    """Whether a schema that is not strict may still be sent as the response format."""
    has_const: bool = True
    has_only_string_enums: bool = False
    has_untyped_enums: bool = False
    """Whether an enum is sent with no `type`. Otherwise one that mixes types becomes a union of several enums."""
    has_escaped_literals: bool = True
    """Whether a label or a field's name may hold a character that JSON escapes, such as a quote."""
    has_type_lists: bool = True
    """Whether `type` may be a list, such as `["string", "null"]`."""
    has_tuples: bool = False
    has_described_references: bool = False
    """Whether a `description` may stand beside a `$ref`."""
    has_ambiguous_unions: bool = True
    """Whether a union may have options that are hard to tell apart: two of one type, or a `$ref` to a non-object."""
    has_recursion: bool = True
    has_required_recursion: bool = True
    """Whether a definition may refer back to itself through required fields alone."""

    most_properties: float = math.inf
    most_levels: float = math.inf
    most_enum_values: float = math.inf
    most_characters: float = math.inf
    """The limit on the total length of all field names, definition names, enum values and constants."""
    most_characters_in_long_enum: float = math.inf
    most_optional: float = math.inf
    most_unions: float = math.inf

    def takes(self, keyword: str, value: Json) -> bool:
        """Whether the provider enforces this constraint."""
        if keyword == "format":
            return value in self.formats
        if self.is_too_large(keyword, value):
            return False
        # Draft 4 writes `exclusiveMinimum: true`, where providers expect a number.
        return keyword in self.taken and not isinstance(value, bool)

    def is_too_large(self, keyword: str, value: Json) -> bool:
        """Whether this is a length or a number of items that is past the provider's limit."""
        if keyword == "minItems" and value > self.largest_min_items:
            return True
        return keyword in _ITEM_COUNT | _LENGTH and value > self.largest_repeat


_UNKNOWN_SERVER = SchemaRules(taken=_RANGE | _OPEN_RANGE | _ITEM_COUNT | {"pattern", "multipleOf"})
OPENAI = replace(
    _UNKNOWN_SERVER,
    has_word_boundaries=True,
    has_escaped_literals=False,
    most_properties=5000,
    most_levels=10,
    most_enum_values=1000,
    most_characters=120_000,
    most_characters_in_long_enum=15_000,
)
_OPENAI_FINE_TUNED = replace(OPENAI, taken=frozenset(), formats=frozenset())
ANTHROPIC = SchemaRules(
    taken=frozenset({"pattern", "minItems"}),
    formats=_FORMATS | {"uri"},
    largest_min_items=1,
    # Anthropic refuses "large ranges" and names no number, so this one is a cautious choice.
    largest_repeat=100,
    all_required=False,
    has_lenient_mode=False,
    has_untyped_enums=True,
    has_described_references=True,
    has_recursion=False,
    most_optional=24,
    most_unions=16,
)
_LLAMACPP = replace(
    _UNKNOWN_SERVER,
    # llama.cpp drops the whole schema when its grammar repeats something a few thousand times.
    largest_repeat=1000,
    has_partial_patterns=False,
    copies_patterns_into_grammar=True,
    has_tuples=True,
)
_RULES_BY_DIALECT = {
    Dialect.OPENAI: OPENAI,
    Dialect.AZURE: replace(_OPENAI_FINE_TUNED, most_properties=100, most_levels=5),
    Dialect.GEMINI: SchemaRules(
        taken=_RANGE | _ITEM_COUNT,
        formats=_TIMES,
        all_required=False,
        has_const=False,
        has_only_string_enums=True,
        has_type_lists=False,
        has_required_recursion=False,
    ),
    # Groq documents types, enums, unions and references, and no constraint.
    Dialect.GROQ: SchemaRules(taken=frozenset(), formats=frozenset(), has_ambiguous_unions=False),
    Dialect.MISTRAL: SchemaRules(taken=_RANGE | _ITEM_COUNT | _LENGTH, formats=frozenset(), all_required=False),
    # These are the rules of DeepSeek's strict tool calls. Its Chat Completions API takes no schema for the answer.
    Dialect.DEEPSEEK: SchemaRules(taken=_RANGE | _OPEN_RANGE | {"pattern", "multipleOf"}, formats=_ADDRESSES),
    Dialect.XAI: SchemaRules(
        taken=_RANGE | _OPEN_RANGE | _ITEM_COUNT | _LENGTH | {"pattern"},
        formats=_TIMES | (_ADDRESSES - {"hostname"}) | {"uri"},
        has_partial_patterns=False,
        all_required=False,
        has_tuples=True,
        has_recursion=False,
    ),
    Dialect.VLLM: replace(
        _UNKNOWN_SERVER, taken=_UNKNOWN_SERVER.taken - {"multipleOf"}, has_partial_patterns=False, has_tuples=True
    ),
    Dialect.LLAMACPP: _LLAMACPP,
    Dialect.OLLAMA: replace(_LLAMACPP, has_escaped_literals=False),
}
_RULES_BY_MAKER = {
    "anthropic": ANTHROPIC,
    "google": _RULES_BY_DIALECT[Dialect.GEMINI],
    "x-ai": _RULES_BY_DIALECT[Dialect.XAI],
    "mistralai": _RULES_BY_DIALECT[Dialect.MISTRAL],
    "deepseek": _RULES_BY_DIALECT[Dialect.DEEPSEEK],
}


def rules_of(dialect: Dialect, model: str) -> SchemaRules:
    """The rules for a model, which is named as its provider names it."""
    if dialect is Dialect.OPENROUTER:
        # OpenRouter hands the schema to the model's host. Its names are MAKER/MODEL, and an alias starts with "~".
        maker = model.lower().removeprefix("~").partition("/")[0]
        return _RULES_BY_MAKER.get(maker, OPENAI)
    if dialect is Dialect.OPENAI and model.startswith("ft:"):
        return _OPENAI_FINE_TUNED
    return _RULES_BY_DIALECT.get(dialect, _UNKNOWN_SERVER)
