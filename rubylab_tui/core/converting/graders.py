"""Finds the model that grades an assertion: a judge, or a model for embeddings."""

from rubylab_tui.core.converting.config_files import ConfigFiles
from rubylab_tui.core.converting.config_providers import read_provider
from rubylab_tui.core.converting.left_out import NotConvertibleError
from rubylab_tui.core.converting.model_providers import Models
from rubylab_tui.core.converting.secrets import ConfigSecrets
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

DEFAULT_GRADERS = {"judge": "openai:gpt-5.5-2026-04-23", "embedding_model": "openai:text-embedding-3-large"}
"""The models that promptfoo 0.121 grades with, if the config names none and there is an API key for OpenAI."""


@immutable
class Graders:
    """Turns the `provider` of a model-graded assertion into the value of a suite's setting."""

    files: ConfigFiles
    secrets: ConfigSecrets
    models: Models
    notes: list[str]
    default_judge: Json
    """The config's `commandLineOptions.grader`."""

    def model_for(self, setting: str, kind: str, written: Json) -> str:
        """`setting` is `judge` or `embedding_model`, `kind` the assertion's type, and `written` its provider."""
        is_judge = setting == "judge"
        if isinstance(written, dict) and written.keys() & {"text", "embedding"}:
            written = written.get("text" if is_judge else "embedding")
        written = written or (self.default_judge if is_judge else None)
        try:
            provider = read_provider(written, self.files, self.secrets) if written else None
            if provider and (is_judge or "embed" in provider.id):
                return self.models.grader(provider)
        except NotConvertibleError as error:
            raise NotConvertibleError(f"its grader cannot be converted: {error.problem}", kind) from None
        default = DEFAULT_GRADERS[setting]
        self.notes.append(f"The config names no {setting}, so the suite has promptfoo's default, {default}.")
        return default
