"""Finds the cases that a regrade leaves out, and says why."""

from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.stored_results import trial_scores
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.workspace.attachment_files import read_attachments


def left_out_cases(record: FullRun, suite: Suite, root: Path) -> dict[str, str]:
    """Returns the reason for each case of the suite that has no stored output, by its id.

    Cases whose attachments cannot be read come first.
    The suite's attachments must have been read. `root` is the workspace's folder.
    """
    current = {case.id: case for case in suite.cases}
    unchanged = set()
    attachments_then = {}
    for result in record.results:
        if case := current.get(result.case.id):
            if result.case.agent_inputs == case.agent_inputs:
                unchanged.add(case.id)
            else:
                attachments_then[case.id] = result.case.attachment_contents
    unreadable, others = {}, {}
    for case in suite.cases:
        is_new = case.id not in attachments_then
        # A partial run left its other cases out on purpose, so those are not counted.
        if case.id in unchanged or (is_new and record.run.partial):
            continue
        if problem := _attachment_problem(case, (root / suite.file).parent):
            unreadable[case.id] = problem
        elif is_new:
            others[case.id] = "it is new, or its input has changed"
        elif attachments_then[case.id] != case.attachment_contents:
            others[case.id] = "its attachments have changed"
        else:
            others[case.id] = "its input has changed"
    return unreadable | others


def deleted_cases(record: FullRun, suite: Suite) -> dict[str, str]:
    """Returns the reason for each case that the run has and the suite no longer has, by its id."""
    current = {case.id for case in suite.cases}
    stored = (trial.case_id for trial in trial_scores(record.results))
    return {case_id: "it is no longer in the suite" for case_id in stored if case_id not in current}


def _attachment_problem(case: Case, folder: Path) -> str:
    try:
        read_attachments(case.attachments, folder)
    except RubyLabError as error:
        return error.problem
    return ""
