"""Decides how an agent's schema reaches its model: as a format that the server enforces, in the prompt, or both."""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import (
    RESPONSES_API,
    Dialect,
    Provider,
    StructuredOutput,
    split_model,
)
from rubylab_tui.core.domain.values import Json, dig
from rubylab_tui.core.providers.base import ModelSettings
from rubylab_tui.core.providers.schema_rules import SchemaRules
from rubylab_tui.core.providers.strict_schema import StrictSchema, in_words

JSON_OBJECT = {"type": "json_object"}
# These servers never show the schema to the model, which therefore misses its descriptions. At most, they use the
# schema to restrict the next token.
_HIDE_THE_SCHEMA = (Dialect.LLAMACPP, Dialect.OLLAMA, Dialect.VLLM, Dialect.GROQ, Dialect.DEEPSEEK)
_GROQ_MODELS_WITH_SCHEMAS = ("openai/gpt-oss", "qwen/qwen3.6", "qwen/qwen3.8")
# On OpenRouter, only these makers' models see the schema. The other models run on servers that hide it.
_MAKERS_THAT_SHOW_THE_SCHEMA = ("openai/", "anthropic/", "google/gemini", "x-ai/", "mistralai/")


@immutable
class OutputFormat:
    """The schema as one provider gets it. With no `schema`, RubyLab asks for no format."""

    schema: StrictSchema | None = None
    is_sent: bool = False
    """Whether the schema goes into the API's own field for it."""
    uses_json_mode: bool = False
    prompt: str = ""
    """What to add to the system prompt."""

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        return self.schema.restore(value) if self.schema else (value, ())


def output_format(
    model_settings: ModelSettings, provider: Provider, rules: SchemaRules, own_format: Json
) -> OutputFormat:
    """Chooses how the schema is sent to this provider.

    `own_format` is the format in the agent's params, if there is one. It replaces the format that RubyLab would send.
    """
    if model_settings.is_prose or (own_format and dig(own_format, "type") != JSON_OBJECT["type"]):
        return OutputFormat()
    model, schema = split_model(model_settings.model)[1], StrictSchema(model_settings.schema, rules)
    support = StructuredOutput.PROMPT if own_format else provider.structured_output or _usual_support(provider, model)
    is_sent = support is StructuredOutput.SCHEMA and (schema.strict or rules.has_lenient_mode)
    is_shown = is_sent and _shows_the_schema(provider.dialect, model)
    return OutputFormat(schema, is_sent, support is StructuredOutput.JSON, "" if is_shown else in_words(schema.wire))


def _usual_support(provider: Provider, model: str) -> StructuredOutput:
    if provider.dialect is Dialect.DEEPSEEK and provider.api != RESPONSES_API:
        return StructuredOutput.JSON
    if provider.dialect is Dialect.GROQ and not model.startswith(_GROQ_MODELS_WITH_SCHEMAS):
        return StructuredOutput.JSON
    return StructuredOutput.SCHEMA


def _shows_the_schema(dialect: Dialect, model: str) -> bool:
    if dialect is Dialect.OPENROUTER:
        return model.lstrip("~").startswith(_MAKERS_THAT_SHOW_THE_SCHEMA) and "gpt-oss" not in model
    return dialect not in _HIDE_THE_SCHEMA
