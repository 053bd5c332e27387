"""Defines what a grader is: the class to extend, what it is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import Answer, Channel, Event
from rubylab_tui.core.domain.checks import Check, DroppedFinding, Finding, tally
from rubylab_tui.core.domain.environment import Table
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Difference
from rubylab_tui.core.domain.suite import Case, Grading, Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.judging.questions import JudgePrompt

if TYPE_CHECKING:
    # Importing the panel loads the HTTP client, which would slow the start of the child process that grades.
    from rubylab_tui.core.judging.panel import Panel

T = TypeVar("T")

# A share such as 7 of 10 must reach a threshold of 0.7 despite floating-point error.
_ROUNDING = 1e-9


@immutable
class Judges:
    """The suite's judges, with their calls traced and charged to one trial.

    `read` turns a judge's JSON reply into a value. If it raises `ValueError`, the judge is shown why and asked again.
    """

    panel: "Panel"
    channel: Channel
    attachments: tuple[Attachment, ...] = ()
    """The case's attachments, which go with every question."""

    async def ask_first(self, prompt: JudgePrompt, text: str, read: Callable[[Json], T]) -> T:
        """Asks only the first judge, for work that needs no vote."""
        return await self.panel.ask_first(prompt, text, self.channel, read, self.attachments)

    async def ask_all(self, prompt: JudgePrompt, text: str, read: Callable[[Json], T]) -> dict[str, T]:
        """Asks every judge, and returns the replies by the judge's model."""
        return await self.panel.ask_all(prompt, text, self.channel, read, self.attachments)

    async def embed(self, model: str, text: str) -> Sequence[float]:
        """Returns the vector that the suite's embedding model gives a text."""
        return await self.panel.embed(model, text, self.channel)


@immutable
class GradeInput:
    """One trial to grade. Its answer always has an output."""

    case: Case
    answer: Answer
    trace: Sequence[Event] = ()
    """Given to plugins, and to built-in graders whose `grade` is async."""
    judges: Judges | None = None
    """Given to graders that set `uses_judge` or `uses_embeddings`."""


@immutable(kw_only=True)
class Grade:
    """One grader's result for one trial. A trial passes if all its grades pass, and its score is their mean."""

    score: float | None
    """From 0 to 1, or None if the grader found nothing to score."""
    passed: bool
    checks: tuple[Check, ...] = ()
    differences: tuple[Difference, ...] = ()
    findings: tuple[Finding, ...] = ()
    dropped: tuple[DroppedFinding, ...] = ()
    reason: str | None = None
    """The reason to record if this grade fails the trial. The default is the grader's name."""

    @classmethod
    def all_or_nothing(cls, checks: Iterable[Check]) -> "Grade":
        """Returns a grade that passes with a score of 1 if every check passes, and otherwise scores 0."""
        checks = tuple(checks)
        passed, counted = tally(checks)
        return cls(score=float(passed == counted) if counted else None, passed=passed == counted, checks=checks)

    @classmethod
    def share_passed(cls, checks: Iterable[Check], threshold: float = 1.0) -> "Grade":
        """Returns a grade that scores the share of checks that pass, and passes if that reaches `threshold`."""
        checks = tuple(checks)
        passed, counted = tally(checks)
        if not counted:
            return cls(score=None, passed=True, checks=checks)
        score = passed / counted
        return cls(score=score, passed=score >= threshold - _ROUNDING, checks=checks)


@immutable(kw_only=True)
class PlannedRun:
    """A run or a regrade that is about to start, for a grader to validate."""

    agent: Agent
    suite: Suite
    cases: Sequence[Case]
    """The cases that will be graded, which may be fewer than the suite has."""
    has_database: bool
    """Whether each trial has a database whose final state can be queried."""
    tables: Sequence[Table] | None = None
    """The tables of the slice, if a case has `only_changes` and they are known. Without a slice there are none."""
    is_imported: bool = False
    """Whether the outputs come from a file, in which case `agent` only names the bot that gave them."""

    def place_of(self, case: Case) -> str:
        """Names a case, for the `where` of an error."""
        return f"{self.suite.file}, case '{case.id}'"

    def require_judge(self, what: str) -> None:
        """Raises `RubyLabError` if the suite names no judge. `what` is the thing that needs one."""
        if not self.suite.grading.judges:
            fix = 'Add judge = "PROVIDER:MODEL".'
            raise RubyLabError(f"{what} needs a judge", where=self.suite.settings_file, fix=fix)


@immutable
class GraderSetup:
    """What a grader is created with."""

    name: str
    grading: Grading = field(default_factory=Grading)
    schema: Json = None
    options: Any = None
    workspace: Path = Path()
    """The folder that relative paths in a plugin's options start from."""


class Grader(ABC):
    """Turns a trial's output into a `Grade`. A subclass has to define only `grade`.

    A built-in grader is one file in this package and one line in `registry.py`. It defines `grade` in one of two ways:

    - Use a plain `def` for computation. If it is slow, it is interrupted and run again in a child process. So it must
      have no side effects, and its long loops must call `check_time`.
    - Use an `async def` to wait for something, such as a judge. It runs on the event loop that times other trials, so
      it must not block or do heavy computation.

    A plugin need not follow those rules, because `plugin.py` runs it in a child process unless it uses a judge.
    """

    uses_judge = False
    """Whether `grade` asks the suite's judges, in which case it has to be async."""
    uses_embeddings = False
    """Whether `grade` calls the suite's `embedding_model`. Only a built-in grader can."""

    def __init__(self, setup: GraderSetup) -> None:
        self.name = setup.name
        self.grading = setup.grading
        """The settings of the suite."""
        self.schema = setup.schema
        """The agent's output schema."""
        self.options = setup.options
        """A plugin's `[graders.NAME]` table, as an instance of the pydantic model `Options` inside its class."""

    @property
    def calls_a_model(self) -> bool:
        """Whether the grader sends the output to a model, and so must never be given a secret."""
        return self.uses_judge or self.uses_embeddings

    def applies_to(self, case: Case) -> bool:
        """Whether this grader has anything to check in the case. It is asked for every trial, so it must be quick."""
        return True

    def reads_trace(self, case: Case) -> bool:
        """Whether `grade` may read the trial's trace. If so, a trial whose trace was pruned cannot be graded again."""
        return True

    def validate(self, run: PlannedRun) -> None:  # noqa: B027 - a grader need not check anything
        """Raises `RubyLabError`, before anything is spent, if this grader could not grade the run."""

    @abstractmethod
    def grade(self, work: GradeInput) -> Grade | Awaitable[Grade]:
        """Grades one trial. An exception makes the trial a `grader_error`, which has no score."""

    def grade_without_output(self, case: Case) -> Grade:
        """Grades a trial in which the agent gave no usable output."""
        return Grade(score=0.0, passed=False)

    async def close(self) -> None:  # noqa: B027 - most graders hold nothing
        """Releases whatever the grader holds, once the run has ended."""
