"""Makes many outputs of a run the expected ones at once, without showing them."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.schema import items, properties
from rubylab_tui.core.domain.secrets import HIDDEN
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.domain.values import ABSENT, Json, canonical, to_json
from rubylab_tui.core.grading.accept_output import accepted
from rubylab_tui.core.grading.matcher import has_checks, matches
from rubylab_tui.core.lab.editing.case_editor import CaseEditor
from rubylab_tui.core.lab.labelling.labels import LabelRules, fields_never_checked, own_left_out
from rubylab_tui.core.lab.labelling.leaving_out import Changes, take_back
from rubylab_tui.core.lab.labelling.outputs import answers
from rubylab_tui.core.validation.offload import Offloader
from rubylab_tui.core.validation.schema_check import SchemaCheck


@dataclass(slots=True)
class Accepted:
    """What came of accepting outputs."""

    changes: Changes = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    """The ids of the cases that already expected their output."""
    refused: dict[str, RubyLabError] = field(default_factory=dict)
    """Why its output could not be accepted, by the id of each such case."""


class Acceptor:
    """Collects the changes that accepting a run's outputs makes to its suite, and saves them in one step.

    `left_out` names fields to keep out of new labels, besides those that the suite's labels already leave out.
    """

    def __init__(self, editor: CaseEditor, run: Run, schema: Json, left_out: Collection[str] = ()) -> None:
        for name in left_out:
            _check_field_name(name, schema)
        self.accepted = Accepted()
        self._editor = editor
        self._run = run
        self._rules = LabelRules(schema, SchemaCheck(schema), editor.grading, run.environment)
        self._asked_to_leave_out = left_out
        self._first_labels: dict[int, Case | RubyLabError] = {}

    @cached_property
    def _left_out(self) -> frozenset[str]:
        # This may go through the whole suite, and only a case's first label needs it.
        usual = fields_never_checked(self._editor.every_case(), self._rules.grading, self._rules.schema)
        return usual.union(self._asked_to_leave_out)

    def usual_case_size(self) -> int:
        """Returns the mean size of the suite's lines in bytes, and at least 1."""
        index = self._editor.files.reader.index()
        return 1 + index.starts[-1] // max(1, len(index.lines))

    async def add(self, results: Sequence[Result]) -> None:
        """Accepts each case's output. Of several trials of one case, more than half have to agree."""
        await asyncio.to_thread(self._editor.follow, {trial.case_id for trial in results})
        self._first_labels = await asyncio.to_thread(self._label_all, results)
        # Matching can be slow, as with a bad regular expression, so it is kept off the event loop.
        offloader = Offloader()
        try:
            for case_id, trials in by_case(results).items():
                try:
                    before, after = await self._change(trials, offloader)
                except RubyLabError as error:
                    self.accepted.refused[case_id] = error
                    continue
                if after is before:
                    self.accepted.unchanged.append(case_id)
                else:
                    self.accepted.changes.append((before, after))
        finally:
            await offloader.close()

    async def save(self) -> Undo:
        """Writes the changes, and keeps the lines that they replace in the trash."""
        editor, changes = self._editor, list(self.accepted.changes)
        await asyncio.to_thread(editor.replace, changes, to_trash=True)

        async def undo() -> None:
            await asyncio.to_thread(editor.follow, [after.id for _, after in changes])
            kept = await asyncio.to_thread(take_back, editor, changes)
            # Nothing is left to undo, so if this is tried again it succeeds, and the next undo can be reached.
            changes.clear()
            if kept:
                raise RubyLabError(f"the case '{kept[0]}' was changed again meanwhile, so it stays as it is")

        if len(changes) == 1:
            return Undo(f"the expected output of {changes[0][0].id}", undo)
        return Undo(f"the expected outputs of {count(len(changes), 'case')}", undo)

    def _label_all(self, results: Sequence[Result]) -> dict[int, Case | RubyLabError]:
        """Labels each trial's case if it has no label yet. Returns the case or the error, by the trial's position."""
        labelled: dict[int, Case | RubyLabError] = {}
        for trial in results:
            case, output = self._editor.cases.get(trial.case_id), trial.answer.output
            if case and not has_checks(case, self._rules.grading):
                left_out = self._left_out | own_left_out(case, output, self._editor.files)
                try:
                    labelled[trial.position] = self._rules.labelled(case, output, left_out)
                except RubyLabError as error:
                    labelled[trial.position] = error
        return labelled

    async def _change(self, trials: list[Result], offloader: Offloader) -> tuple[Case, Case]:
        case = self._editor.cases.get(trials[0].case_id)
        if case is None or not answers(trials[0], case, self._editor.files):
            where = self._editor.files.workspace.label(self._editor.files.cases)
            raise RubyLabError(f"the case '{trials[0].case_id}' was removed or has another input now", where=where)
        versions: dict[str, list[Case]] = {}
        errors = []
        for trial in trials:
            try:
                version = await self._expecting(case, trial, offloader)
            except RubyLabError as error:
                errors.append(error)
            else:
                versions.setdefault(canonical(version.expected_output), []).append(version)
        if not versions:
            raise errors[0]
        agreeing = max(versions.values(), key=len)
        if 2 * len(agreeing) <= len(trials) - len(errors):
            raise RubyLabError("the case's repeats gave different outputs", fix="Accept one of them.")
        return case, agreeing[0]

    async def _expecting(self, case: Case, trial: Result, offloader: Offloader) -> Case:
        """Returns the case changed to expect the trial's output, or the same object if it already does."""
        answer, rules = trial.answer, self._rules
        if answer.output is ABSENT:
            raise RubyLabError(f"this trial has no output to accept: {trial.verdict.summary or trial.status}")
        if trial.verdict.schema_problem:
            raise RubyLabError(f"this output breaks the schema: {trial.verdict.schema_problem}")
        if first_label := self._first_labels.get(trial.position):
            if isinstance(first_label, RubyLabError):
                raise first_label
            return first_label
        if case.dates and self._run.environment:
            raise RubyLabError(
                "this output has the dates of its run, and the case has those of the environment", fix="Edit the case."
            )
        # Quick matching never waits, so without this a long list would freeze the screens.
        await asyncio.sleep(0)
        return await offloader.run(_case_expecting, case, answer, rules.grading, rules.schema) or case


def _check_field_name(name: str, schema: Json) -> None:
    """Refuses a dotted name that the schema does not have, where the schema lists its fields."""
    node = schema
    for step in name.split("."):
        named = properties(node, schema) or properties(items(node, schema), schema)
        if named and step not in named and name not in named:
            raise RubyLabError(f"the agent's schema has no field '{name}'", fix=suggest(step, named))
        node = named.get(step, {})


def _placeholders_in(case: Case) -> int:
    """Counts `[hidden]` in the expected output, where a `regex` rule may have put backslashes into it."""
    return to_json(case.expected_output).replace("\\", "").count(HIDDEN)


def _case_expecting(case: Case, answer: Answer, grading: Grading, schema: Json) -> Case | None:
    """Returns a labelled case changed to expect the answer, or None if it already does."""
    if matches(case, answer, grading, schema):
        return None
    changed = accepted(case, answer, grading, schema)
    if _placeholders_in(changed) > _placeholders_in(case):
        problem = f"a secret was replaced by {HIDDEN} in this output, so it cannot be the expected one"
        raise RubyLabError(problem, fix="Edit the case, and leave that field out or match only the text around it.")
    if not matches(changed, answer, grading, schema):
        raise RubyLabError("under the suite's [match] rules this output would not match itself", fix="Edit the case.")
    return changed
