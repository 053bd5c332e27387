"""A run that is ready to start, and the trials that it is made of."""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.reuse import ReusedTrial
from rubylab_tui.core.domain.run import RunOptions, Snapshot
from rubylab_tui.core.domain.suite import Case


@immutable(kw_only=True)
class Plan:
    """A run that is ready to start, with its agent, grading and cases frozen."""

    suite_agent: str
    """The agent that owns the suite. In an experiment it may differ from the agent that is run."""
    suite: str
    snapshot: Snapshot
    cases: tuple[Case, ...]
    options: RunOptions
    partial: bool
    """Whether the run is left out of the suite's trend, for example because it has only some of the cases."""
    kin_judge: str | None = None
    """The model family that a judge shares with the agent, if any. The suite has to allow this."""
    is_draft: bool = False
    """Whether the run tries a draft in the workbench. It is then billed, but is in no list and no figure."""
    search: int | None = None
    """The number of the search for a better prompt that the run is part of. Such a run is unlisted, as a draft is."""
    reused: tuple[ReusedTrial, ...] = ()
    whole: "Plan | None" = None
    """For a retry, the record of the whole suite that it will complete. Its `reused` trials are those of other runs."""

    @property
    def trial_count(self) -> int:
        return len(self.cases) * self.options.repeat

    @property
    def new_trial_count(self) -> int:
        """The number of trials that call the agent."""
        return self.trial_count - len(self.reused)


@immutable(kw_only=True)
class Trial:
    """One case, once, in one run. `position` is its place in the run, and `attempts` counts its earlier tries."""

    position: int
    case: Case
    attempts: int = 0
    is_answered: bool = False
    """Whether the agent's answer is already stored, so that only the judging is left."""
