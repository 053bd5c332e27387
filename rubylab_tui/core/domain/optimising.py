"""A search for a better prompt: its options, its candidates, its steps and its verdict."""

import enum

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.values import Json, digest, to_json

DEFAULT_MAX_CALLS = 600


@immutable(kw_only=True)
class SearchOptions:
    """What the user chose for one search, besides the agent and the suite."""

    rewriter: str | None = None
    """The model that rewrites the prompt, as PROVIDER:MODEL. With None, only examples are chosen."""
    examples: int = 0
    """How many few-shot examples to choose."""
    max_calls: int = DEFAULT_MAX_CALLS
    """The most trials that the search may run. The verdict's trials are not counted."""
    budget: float | None = None
    """The most that the agent, the judges and the rewriter may spend together, in credits."""
    stage: str | None = None
    """For a pipeline, the stage whose prompt is rewritten."""
    seed: int = 0
    concurrency: int | None = None
    cluster: str | None = None
    """The scheduler's address, or "local". With None, rubylab.toml decides."""


@immutable(kw_only=True)
class ChosenExample:
    """A search case that a candidate sends as a few-shot example, with the answer that it shows."""

    case_id: str
    input: Json
    output: Json


@immutable(kw_only=True)
class Candidate:
    """A prompt and examples to try in place of the agent's own."""

    prompt: str
    examples: tuple[ChosenExample, ...] = ()
    """If this is empty, the agent keeps whatever examples it has."""

    @property
    def key(self) -> str:
        """A text that is the same for equal candidates, and can be hashed."""
        return digest(to_json(to_jsonable(self)))


@immutable
class Rewrite:
    """A rewriter's reply: a new prompt, or else the `problem` that makes the reply unusable."""

    prompt: str | None = None
    problem: str = ""


class StepKind(enum.StrEnum):
    """Where a step's candidate came from."""

    START = "start"
    REWRITE = "rewrite"
    EXAMPLES = "examples"


@immutable(kw_only=True)
class SearchStep:
    """One round of a search. Step 0 measures the agent as it is."""

    number: int
    kind: StepKind
    calls: int
    """The trials that the search had run by the end of this step."""
    candidate: Candidate | None
    """None if the rewriter's reply could not be used."""
    parent: int | None = None
    """The number of the step whose candidate this one was made from."""
    is_kept: bool = False
    score: float | None = None
    """The candidate's estimated score on the search cases, or None if it was discarded before a race."""
    best_score: float | None = None
    """The estimate for the best candidate so far. It is rough, because it rests on a few dozen cases."""
    raced: int = 0
    """The number of cases on which the candidate was compared with its parent."""
    fixed: int = 0
    broken: int = 0
    problem: str = ""
    """Why the candidate was discarded without a race."""


@immutable(kw_only=True)
class SearchVerdict:
    """How the best candidate stands against the agent's own prompt on the held-out cases."""

    verdict: str
    """The value of a comparison's `Judgement`."""
    summary: str
    before_score: float | None = None
    after_score: float | None = None
    p_value: float | None = None
    withheld: str | None = None
    fixed: tuple[str, ...] = ()
    regressed: tuple[str, ...] = ()
    runs: tuple[int, int] | None = None
    """The ids of the two unlisted runs that were compared. It is None if no candidate was kept."""

    @property
    def is_better(self) -> bool:
        return self.verdict == "better"


@immutable(kw_only=True)
class SearchSetup:
    """What is fixed when a search starts."""

    options: SearchOptions
    start: Candidate
    """The agent's own prompt."""
    held_out: tuple[str, ...]
    """The ids of the cases that only the verdict uses."""
    held_out_inputs: tuple[str, ...]
    """A short hash of each distinct input among them."""
    search_cases: int
    earlier_uses: int
    """How many earlier searches ran their verdict on mostly the same held-out cases."""
    fingerprint: str
    """Equal for two searches with the same agent, grading, cases and options, whatever their budgets."""


@immutable(kw_only=True)
class SearchState:
    """What a search has found so far."""

    steps: tuple[SearchStep, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    """The rewriter's replies in order, so that a resumed search need not ask again."""
    first_sample: int | None = None
    """The most cases on which the agent's own prompt is measured first. A small budget lowers it."""
    ended_because: str = ""
    """Why no more candidates are tried. It is empty until then."""
    verdict: SearchVerdict | None = None


@immutable(kw_only=True)
class PromptSearch:
    """A stored search, as it stood at one moment."""

    id: int
    record_id: int
    """The id of the unlisted run that holds the frozen agent and cases, and pays for the rewriter's calls."""
    agent: str
    suite_agent: str
    suite: str
    created_at: float
    status: RunStatus
    stop_reason: str | None
    budget: float | None
    setup: SearchSetup
    state: SearchState
    calls: int
    """The trials that the search has run."""
    held_out_calls: int
    """The trials that have been run for the verdict."""
    spend: Spend
    """What the agent, the judges and the rewriter have spent."""
    rewriter_spend: Spend

    @property
    def steps(self) -> tuple[SearchStep, ...]:
        return self.state.steps

    @property
    def verdict(self) -> SearchVerdict | None:
        return self.state.verdict

    @property
    def best(self) -> Candidate:
        """The last candidate that was kept, or else the agent's own prompt."""
        kept = (step.candidate for step in reversed(self.steps) if step.is_kept and step.candidate)
        return next(kept, self.setup.start)

    @property
    def is_running(self) -> bool:
        return self.status is RunStatus.RUNNING

    @property
    def can_resume(self) -> bool:
        return self.status in (RunStatus.CANCELLED, RunStatus.INTERRUPTED)

    @property
    def can_apply(self) -> bool:
        return self.verdict is not None and self.verdict.is_better
