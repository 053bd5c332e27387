"""What the search knows about a case, and about one candidate's result on it."""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import ABSENT, Json


@immutable(kw_only=True)
class SearchCase:
    """A case that the search may use."""

    id: str
    input_key: str
    """Equal for cases whose inputs are equal."""
    input: Json = ""
    label: str = ""
    """The class of the expected answer, if the suite has classes."""
    can_be_example: bool = False
    is_own_example: bool = False
    """Whether its input is among the examples that the agent had before the search."""
    answer: Json = ABSENT
    """The expected output, if it is a whole answer that an example could show."""


@immutable(kw_only=True)
class Outcome:
    """One candidate's result on one case."""

    score: float | None
    """None after an error that was not the agent's, which says nothing about the candidate."""
    has_failed: bool = False
    group: str = ""
    """Equal for failures of one kind, such as one label taken for another."""
    topic: str = ""
    """Equal for groups that one fix might cover, such as all those in which one label was expected."""
    faults: int | None = None
    """How many checks and values a failure got wrong. It is None if the output could not be graded part by part."""
    feedback: str = ""
    """What the rewriter is told about a failure."""
    output: Json = ABSENT
    """The output, if it passed and could be shown as an example."""

    def is_better_than(self, other: "Outcome") -> bool:
        """Compares two outcomes of one case by score, and two failures with equal scores by their faults."""
        if self.score is None or other.score is None:
            return False
        if self.score == other.score and self.faults and other.faults:
            return self.faults < other.faults
        return self.score > other.score


@immutable
class Failure:
    """A failed case as the rewriter is shown it."""

    case_id: str
    feedback: str
    group_size: int
    """How many known failures are of this kind, counting this one."""
