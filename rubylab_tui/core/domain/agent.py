"""The thing under test."""

import enum
from dataclasses import dataclass, field

from rubylab_tui.core.domain.values import Json

DEFAULT_CONCURRENCY = 16
DEFAULT_TIMEOUT = 600.0


class HarnessKind(enum.StrEnum):
    MODEL = "model"
    PYTHON = "python"


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """An agent with its files read in, so that a run can keep it whole. Paths are workspace-relative."""

    name: str
    harness: HarnessKind = HarnessKind.MODEL
    description: str = ""
    model: str | None = None
    effort: str | None = None
    prompt: str = ""
    prompt_file: str | None = None
    skills: tuple[str, ...] = ()
    schema: Json = None
    params: dict[str, Json] = field(default_factory=dict)
    function: str | None = None
    python: str | None = None
    concurrency: int | None = None
    timeout: float = DEFAULT_TIMEOUT

    @property
    def file(self) -> str:
        return f"agents/{self.name}.toml"

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(part for part in (self.prompt, *self.skills) if part)
