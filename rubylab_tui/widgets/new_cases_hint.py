"""The line that offers to run only a suite's new and edited cases."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual.message import Message
from textual.widgets import Static

from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.new_cases import NewCaseCounter


class NewCasesHint(Static):
    """Says how many cases the latest full run lacks, and takes no room if it has them all."""

    DEFAULT_CSS = "NewCasesHint { display: none; height: auto; padding: 0 1; }"

    class Counted(Message):
        """A count has ended, so the line may have appeared or gone."""

    _suite: Suite | None = None
    _shown_for: object = None
    _counter: NewCaseCounter | None = None

    def follow(self, lab: Lab, suite: Suite, runs: Sequence[Run], old_prompts: set[int]) -> None:
        """Counts again in the background if the cases, the runs or the prompt have changed."""
        state = ([(run.id, run.status) for run in runs], old_prompts)
        # The catalog returns the same object until the suite's files change.
        if suite is self._suite and state == self._shown_for:
            return
        if self._counter is None or state != self._shown_for:
            self._counter = lab.retries.new_case_counter()
        self._suite, self._shown_for = suite, state
        self.workers.cancel_node(self)
        if not runs or any(run.status is RunStatus.RUNNING for run in runs):
            self.display = False
        else:
            # Without a description, Textual would make one from the whole suite.
            self.run_worker(partial(self._show, self._counter, suite), description="new cases")  # type: ignore[arg-type]

    async def _show(self, counter: NewCaseCounter, suite: Suite) -> None:
        new = await counter.count(suite)
        self.display = new is not None
        self.post_message(self.Counted())
        if new:
            said = f"{count(new.count, 'case')} added or edited since run {new.since}. "
            self.update(Text.assemble(said, ("Press n to run, reusing other answers.", "bold")))
