"""Stops or starts checking one field in all of a suite's labelled cases, and takes back changes to labels."""

from collections.abc import Sequence

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import canonical
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.lab.editing.case_editor import CaseEditor
from rubylab_tui.core.lab.labelling.labels import without_fields

Changes = list[tuple[Case, Case]]
"""Cases as they were, each with the case that replaced it."""


def set_checked(editor: CaseEditor, field: str, is_checked: bool) -> Changes:
    """Adds a field to the `ignore` of every labelled case, or removes it where the case still has its value."""
    editor.refresh()
    changes = []
    for case in editor.cases.values():
        if not has_checks(case, editor.grading) or is_checked != (field in case.ignore):
            continue
        if not is_checked:
            changed = case.changed(ignore=(*case.ignore, field))
            # A case that checks only this field would lose its label, so it stays as it is.
            if has_checks(changed, editor.grading):
                changes.append((case, changed))
        elif without_fields(case.expected_output, [field]) != case.expected_output:
            changes.append((case, case.changed(ignore=tuple(name for name in case.ignore if name != field))))
    editor.replace(changes)
    return changes


def take_back(editor: CaseEditor, changes: Sequence[tuple[Case, Case]]) -> list[str]:
    """Gives cases their earlier labels again, and keeps any other edit that was made to them since.

    Returns the ids of the cases that stay as they are, because they were removed or given another label meanwhile.
    """
    editor.refresh()
    restoring, kept = [], []
    for before, after in changes:
        now = editor.cases.get(after.id)
        if now and (canonical(now.expected_output), now.ignore) == (canonical(after.expected_output), after.ignore):
            restoring.append((now, now.changed(expected_output=before.expected_output, ignore=before.ignore)))
        else:
            kept.append(after.id)
    editor.replace(restoring)
    return kept
