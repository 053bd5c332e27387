"""Refuses a regrade that would read traces which were pruned."""

import contextlib
from collections.abc import Sequence

from rubylab_tui.core.domain.pruning import needs_pruned_traces
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.grading.code_marks import functions_to_call
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.root import Workspace


async def check_needs_no_trace(
    workspace: Workspace,
    run_id: int,
    waiting: Sequence[Result],
    snapshot: Snapshot,
    suite: Suite,
    grader: GradingPipeline,
) -> None:
    """Raises `RubyLabError` if a judge, a plugin or a function would read the trace of one of these pruned trials."""
    for each in waiting:
        if reader := grader.trace_reader(each.case, each.answer):
            raise needs_pruned_traces(f"run {run_id}", reader)
    with_functions = [each for each in waiting if functions_to_call(each.case, each.answer, snapshot.grading)]
    if not with_functions:
        return
    from rubylab_tui.core.running.code.marking import CodeMarker

    # Only loading a function shows whether it takes `trial`.
    async with contextlib.aclosing(CodeMarker(workspace, snapshot, suite.settings_file)) as code:
        await code.open([each.case for each in with_functions], keys.variables(workspace), calls_the_agent=False)
        for each in with_functions:
            if reader := code.trace_reader(each.case, each.answer):
                raise needs_pruned_traces(f"run {run_id}", reader)
