"""The result of one of the doctor's checks."""

import enum

from rubylab_tui.core.domain.consent import DeclinedError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable


class Health(enum.StrEnum):
    """How serious a diagnosis is. Only a problem makes `rubylab doctor` fail."""

    OK = "ok"
    # Scripts read this value in the JSON output, so it keeps its older name.
    WARNING = "doubt"
    PROBLEM = "problem"


@immutable
class Diagnosis:
    """What a check found about its `subject`, such as an agent or a model, and how to fix it."""

    subject: str
    health: Health
    text: str
    fix: str = ""

    @classmethod
    def of(cls, subject: str, error: RubyLabError) -> "Diagnosis":
        """Turns an error into a problem, with the error's fix kept apart from its text.

        A declined question is raised again, because it ends the doctor's checks and is no fault of the workspace.
        """
        if isinstance(error, DeclinedError):
            raise error
        return cls(subject, Health.PROBLEM, str(RubyLabError(error.problem, where=error.where)), error.fix)
