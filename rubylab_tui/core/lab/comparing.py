"""Compares two runs, each from the store or from an exported file."""

from rubylab_tui.core.analysis.comparing import Comparison, compare_runs
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus
from rubylab_tui.core.lab.history import History, RunName, is_exported_run
from rubylab_tui.core.lab.long_reads import off_loop


class Comparing:
    """Finds what regressed and what was fixed between two runs."""

    def __init__(self, history: History) -> None:
        self._history = history

    async def compare(self, before: FullRun, after: FullRun) -> Comparison:
        """Compares two runs under the grading of the newer one."""
        return await off_loop(_compared, before, after, after_is_newer=_age(before.run) <= _age(after.run))

    async def compare_with_baseline(self, baseline: FullRun, record: FullRun) -> Comparison:
        """Compares a run with its baseline under the run's own grading, whatever time the baseline's file gives."""
        return await off_loop(_compared, baseline, record, after_is_newer=True)

    async def compare_named(self, before: RunName, after: RunName) -> Comparison:
        """Compares two runs, each of which may be stored or exported. The last part of a retry stands for the suite."""
        return await self.compare(await self._open(before), await self._open(after))

    async def _open(self, name: RunName) -> FullRun:
        if is_exported_run(name):
            return await self._history.open(name)
        return await self._history.open_widest(await self._history.find(str(name)))

    async def compare_stored(self, before_id: int, after_id: int) -> Comparison:
        """Compares two stored runs, as `compare_named` does."""
        return await self.compare(await self._history.open_widest(before_id), await self._history.open_widest(after_id))

    async def natural_baseline(self, run: Run) -> int:
        """Chooses a run to compare `run` with: the one that it retries or regrades, or else the closest other run."""
        if run.completes_suite and (start := await self._start_of_retries(run)):
            return start
        if not run.completes_suite and (parent := run.options.retry_of or run.answers_of):
            return parent
        run = run.as_whole()
        listed = await self._history.runs(run.suite_agent, run.suite)
        others = [other.as_whole() for other in listed if other.id != run.id]
        if not others:
            raise RubyLabError("this suite has no other run to compare with", fix="Change something, and press r.")

        def drawbacks(other: Run) -> tuple[bool, bool, bool, bool, int]:
            """Returns what makes a run a poorer choice, with the most important first."""
            gives_no_verdict = other.options.by_outcome or other.status is not RunStatus.COMPLETED
            is_later = other.id > run.id
            has_fewer_cases = other.partial and not run.partial
            return (
                other.options.unpacked is not None,
                gives_no_verdict,
                is_later,
                has_fewer_cases,
                abs(other.id - run.id),
            )

        return min(others, key=drawbacks).id

    async def _start_of_retries(self, run: Run) -> int | None:
        """Returns the nearest run before this one, in its chain of retries, that can be given a verdict."""
        while run.options.retry_of:
            run = await self._history.run(run.options.retry_of)
            if not run.as_whole().options.by_outcome:
                return run.id
        return None


def _age(run: Run) -> tuple[int, int]:
    # An exported run keeps its time only to the second, so the number breaks a tie.
    return int(run.created_at), run.id


def _compared(before: FullRun, after: FullRun, *, after_is_newer: bool) -> Comparison:
    from rubylab_tui.core.lab.pairing import paired

    return compare_runs(paired(before, after, after_is_newer=after_is_newer))
