"""Finds the run that a gate compares with, and keeps it with the gate."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.analysis.verdicts.fitness import why_no_standard
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Baseline
from rubylab_tui.core.domain.run import FullRun, Run
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.history import History, RunName, is_exported_run
from rubylab_tui.core.store.database import Store


class Baselines:
    """Turns the name of a baseline into one that cannot change, and reads it back."""

    def __init__(self, store: Store, history: History) -> None:
        self._store = store
        self._history = history

    async def find(self, name: RunName, suite_agent: str, suite: str, overrides: dict[str, Json]) -> Baseline:
        """Finds the baseline that a user named for a run of this suite. Raises `RubyLabError` if it cannot be one."""
        if is_exported_run(name):
            record = await self._history.open(name)
            _check_fit(record.run, record.name)
            self._store.check_writable()
            blob = await asyncio.to_thread(lambda: self._store.blobs.add(Path(str(name)).read_bytes()))
            return Baseline(name=record.name, blob=blob)
        if name == "last":
            runs = await self._history.own_runs(suite_agent, suite, hidden=True)
            run = _last_good_run([each.as_whole() for each in runs], suite_agent, overrides)
        else:
            run = await self._history.run(await self._history.find(str(name)))
            _check_fit(run.as_whole(), f"run {run.id}")
        return Baseline(name=f"run {run.id}", run_id=run.id)

    async def load(self, baseline: Baseline) -> FullRun:
        if baseline.run_id is not None:
            return await self._history.open_widest(baseline.run_id)
        assert baseline.blob is not None
        return replace(await self._history.open(self._store.blobs.path(baseline.blob)), name=baseline.name)


def _check_fit(run: Run, name: str) -> None:
    if unfit := why_no_standard(run, name):
        raise RubyLabError(f"this cannot be a baseline: {unfit}")


def _last_good_run(runs: Sequence[Run], agent: str, overrides: dict[str, Json]) -> Run:
    """Returns the suite's last whole run that did not miss its gate, so that a failed job fails when run again."""
    by_id = {run.id: run for run in runs}

    def held_its_gate(run: Run) -> bool:
        if run.options.gate:
            return run.gate_result is not None and run.gate_result.passed
        # A regrade has the outputs of its first run, so it cannot clear that run's name without a gate of its own.
        return run.answers_of not in by_id or held_its_gate(by_id[run.answers_of])

    def preference(run: Run) -> tuple[bool, int, int]:
        # A run of another variant, perhaps a much weaker one, is used only if there is nothing else.
        is_this_agent = run.agent == agent and run.options.overrides in ({}, overrides)
        # A regrade takes the place of the run whose outputs it grades.
        return is_this_agent, run.answers_of or run.id, run.id

    whole = [run for run in runs if not (run.partial or run.hidden or run.options.imported_from)]
    good = [run for run in whole if held_its_gate(run) and not (run.options.findings_from or why_no_standard(run, ""))]
    if not good:
        raise RubyLabError(
            "there is no `last` baseline: this suite has no whole, finished run that did not miss its gate",
            fix="Run the suite once without --baseline, or give a run's number.",
        )
    return max(good, key=preference)
