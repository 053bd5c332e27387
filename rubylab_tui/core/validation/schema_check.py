"""Checks values against an agent's schema."""

from collections.abc import Iterator

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json, dotted, preview
from rubylab_tui.core.validation.patterns import is_found


def _pattern(validator: object, pattern: str, value: Json, schema: Json) -> Iterator[Exception]:
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not is_found(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except RubyLabError as error:
        yield ValidationError(error.problem)


class SchemaCheck:
    """Built once for many values: building a validator costs far more than using it."""

    def __init__(self, schema: Json, part: Json = None) -> None:
        """Checks against `part` of `schema`, if given, whose references point into the whole."""
        from jsonschema.validators import Draft202012Validator, extend, validator_for
        from referencing import Registry

        # An empty registry, so that a `$ref` can never make the validator fetch an address.
        dialect = extend(validator_for(schema, default=Draft202012Validator), {"pattern": _pattern})  # type: ignore[no-untyped-call]
        whole = dialect(schema, registry=Registry())
        self._validator = whole if part is None else whole.evolve(schema=part)

    def problem(self, value: Json) -> str | None:
        if self._validator.is_valid(value):
            return None
        from jsonschema.exceptions import best_match

        error = best_match(self._validator.iter_errors(value))
        field = dotted("".join(f"/{part}" for part in error.absolute_path))
        return preview(f"{field}: {error.message}" if field else error.message)
