"""Takes a person through a run's outputs, and saves each label in the suite as soon as it is given."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.values import ABSENT, Json, canonical
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.lab.editing.case_editor import CaseEditor
from rubylab_tui.core.lab.labelling.fields import Editor, Field, fields_of, new_item, starting_value, with_value
from rubylab_tui.core.lab.labelling.label_queue import LabelQueue
from rubylab_tui.core.lab.labelling.labels import LabelRules, fields_never_checked, own_left_out, without_fields
from rubylab_tui.core.lab.labelling.leaving_out import Changes, set_checked, take_back
from rubylab_tui.core.lab.labelling.options import OptionSearch
from rubylab_tui.core.lab.labelling.outputs import Offered, RunOutputs, answers, commonest
from rubylab_tui.core.validation.schema_check import SchemaCheck


@immutable
class Draft:
    """A case's output with the corrections made so far. Nothing is saved until it is accepted."""

    offered: Offered
    value: Json
    left_out: frozenset[str]

    @property
    def result(self) -> Result:
        return self.offered.result

    @property
    def checked(self) -> Json:
        """The value without the fields that are left out."""
        return without_fields(self.value, self.left_out)

    @property
    def is_corrected(self) -> bool:
        return canonical(self.checked) != canonical(without_fields(self.result.answer.output, self.left_out))


@dataclass(slots=True, eq=False)
class Step:
    """One thing that the person did, with the state to return to if it is undone. `what` completes "Undid ..."."""

    what: str
    draft: Draft | None
    left_out: frozenset[str]
    saved: Changes = field(default_factory=list)
    skips_toggled: frozenset[str] = frozenset()


class LabellingSession:
    """The labelling of one run's outputs. Get one from `Labelling.open`."""

    def __init__(self, outputs: RunOutputs, editor: CaseEditor, schema: Json, only: Collection[str] | None) -> None:
        self.queue = LabelQueue(outputs, editor, only)
        self.schema = schema
        self.draft: Draft | None = None
        """The output that is being labelled, or None if there is none left or the run has yet to give the next."""
        self.steps: list[Step] = []
        self._outputs = outputs
        self._editor = editor
        self._check = SchemaCheck(schema)
        self._left_out = fields_never_checked(editor.cases.values(), editor.grading, schema)
        # The corrections made to a case that was then skipped, by the case's id.
        self._set_aside: dict[str, Json] = {}
        # Counts the values that were chosen for a field, by the field's name and the value that they replaced.
        self._chosen: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    @property
    def run(self) -> Run:
        return self._outputs.run

    @property
    def rules(self) -> LabelRules:
        return LabelRules(self.schema, self._check, self._editor.grading, self.run.environment)

    @property
    def fields(self) -> list[Field]:
        return fields_of(self.draft.value, self.schema, self.draft.left_out) if self.draft else []

    @property
    def _draft(self) -> Draft:
        if self.draft is None:
            raise RubyLabError("there is no output to label here")
        return self.draft

    async def refresh(self, *, is_on_screen: bool = True) -> None:
        """Reads the run's new outputs and the suite's changes.

        An output that is on the screen stays there, so that a key cannot accept one that the person has not seen.
        """
        await self.queue.refresh()
        if self.draft is None or not (is_on_screen or self.queue.is_open(self.draft.result.case_id)):
            await self._advance()

    async def count_corrections(self) -> bool:
        """Counts some of the corrections that were made earlier or elsewhere. Returns whether more remain."""
        return await self.queue.count_corrections(self.rules, self._left_out)

    async def problem(self) -> str | None:
        """Says why the draft cannot be accepted as it is, or returns None if it can."""
        draft = self._draft
        try:
            await asyncio.to_thread(self.rules.labelled, draft.result.case.unshifted, draft.value, draft.left_out)
        except RubyLabError as error:
            return str(error)
        return None

    def search_for(self, field: Field) -> OptionSearch:
        """Returns the search through the values that a field may have."""
        chosen = self._chosen[field.name, canonical(field.value)]
        return OptionSearch(field.options, field.value, self._draft.result.case.input_text, chosen)

    def is_whole_label(self, field: Field) -> bool:
        """Whether the field is all that there is to check, so that choosing its value also accepts the label."""
        checked = [each.path for each in self.fields if each.is_checked]
        is_plain = field.editor in (Editor.PICK, Editor.TICK) or field.types.isdisjoint({"object", "array"})
        return checked == [field.path] and is_plain and field.editor is not Editor.FLIP

    async def correct(self, field: Field, value: Json) -> str | None:
        """Gives a field a value. If that is the whole label, it is accepted too, and this returns as `accept` does."""
        before, is_whole = self._draft, self.is_whole_label(field)
        if field.editor is Editor.PICK and canonical(value) != canonical(field.value):
            self._chosen[field.name, canonical(field.value)][canonical(value)] += 1
        self._change(field, value)
        if not is_whole or await self.problem():
            return None
        # The correction and the label are undone together.
        self.steps.pop()
        return await self._accept(before)

    def remove(self, field: Field) -> None:
        """Removes an item or an optional field. A field that has to be there becomes null, if it may."""
        if field.value is ABSENT:
            raise RubyLabError(f"'{field.title}' has no value to remove")
        if field.is_required and "null" not in field.types:
            raise RubyLabError(f"the schema requires '{field.title}'")
        self._change(field, None if field.is_required else ABSENT)

    def item_to_add(self, near: Field) -> Field:
        """Returns a new last item for the field if it is an array, or else for the nearest array around it."""
        around = [each for each in self.fields if each.path == near.path[: len(each.path)] and each.is_checked]
        for each in reversed(around):
            if isinstance(each.value, list) or each.types - {"null"} == {"array"}:
                return new_item(each, self.schema)
        raise RubyLabError(f"'{near.title}' is not a list, so nothing can be added to it")

    async def accept(self) -> str | None:
        """Saves the draft as its case's label, and moves on.

        If the case was labelled, removed or given another input meanwhile, nothing is saved, and this returns why.
        """
        return await self._accept(self._draft)

    async def skip(self) -> None:
        """Moves on without saving a label. After the last output, it starts again on the skipped ones."""
        if self.draft:
            case_id = self.draft.result.case_id
            self._set_aside[case_id] = self.draft.value
            step = Step(f"skipping {case_id}", self.draft, self._left_out, skips_toggled=frozenset([case_id]))
        elif self.queue.counts.skipped:
            step = Step("going back to the skipped", None, self._left_out, skips_toggled=frozenset(self.queue.skipped))
        else:
            raise RubyLabError("there is no output to skip")
        self.queue.skipped ^= step.skips_toggled
        self.steps.append(step)
        await self._advance()

    async def toggle_checking(self, field: Field) -> int:
        """Leaves a field out of all labels, or checks it again. Returns how many labelled cases that changed."""
        draft = self._draft
        toggled = replace(draft, left_out=draft.left_out ^ {field.name})
        remaining = fields_of(draft.value, self.schema, toggled.left_out)
        if not field.name or not any(each.is_checked and not each.is_heading for each in remaining):
            raise RubyLabError("a label needs at least one field to check")
        saved = await asyncio.to_thread(set_checked, self._editor, field.name, not field.is_checked)
        what = f"leaving out {field.name}" if field.is_checked else f"checking {field.name}"
        self.steps.append(Step(what, draft, self._left_out, saved))
        self._left_out = self._left_out | {field.name} if field.is_checked else self._left_out - {field.name}
        self.draft = toggled
        return len(saved)

    async def undo(self, back_to: Step | None = None) -> str:
        """Undoes the last step, or every step from `back_to` on. Returns a sentence that says what was undone."""
        if back_to is not None:
            while back_to in self.steps:
                await self.undo()
            return f"Undid {back_to.what}."
        if not self.steps:
            return "There is nothing to undo."
        step = self.steps[-1]
        kept = await asyncio.to_thread(take_back, self._editor, step.saved) if step.saved else []
        self.steps.pop()
        self.queue.skipped ^= step.skips_toggled
        self._left_out = step.left_out
        self.draft = step.draft
        await self.refresh(is_on_screen=False)
        if kept:
            return f"The case '{kept[0]}' was changed elsewhere meanwhile, so it stays as it is."
        return f"Undid {step.what}."

    def _change(self, field: Field, value: Json) -> None:
        draft = self._draft
        self.steps.append(Step(f"the change to {field.title}", draft, self._left_out))
        self.draft = replace(draft, value=with_value(draft.value, field.path, value))

    async def _accept(self, on_undo: Draft) -> str | None:
        draft = self._draft
        case_id = draft.result.case_id
        saved = await asyncio.to_thread(self._save, draft)
        if isinstance(saved, list):
            self.steps.append(Step(f"the label of {case_id}", on_undo, self._left_out, saved))
            self.queue.record(case_id, is_corrected=draft.is_corrected)
        await self._advance()
        return None if isinstance(saved, list) else f"The case '{case_id}' {saved} meanwhile, so it was left as it is."

    def _save(self, draft: Draft) -> Changes | str:
        """Labels the case as the suite has it now. Returns the change, or else what has happened to the case."""
        self._editor.refresh()
        case = self._editor.cases.get(draft.result.case_id)
        if case is None:
            return "was removed"
        if has_checks(case, self._editor.grading):
            return "was labelled elsewhere"
        if not answers(draft.result, case, self._editor.files):
            return "got another input"
        changes = [(case, self.rules.labelled(case, draft.value, draft.left_out))]
        self._editor.replace(changes)
        return changes

    async def _advance(self) -> None:
        # The old draft goes first, so that it cannot be accepted twice if reading the next one fails.
        self.draft = None
        if trials := await self.queue.next_trials():
            offered = commonest(trials, self._left_out)
            case = self._editor.cases.get(offered.result.case_id, offered.result.case)
            left_out = self._left_out | own_left_out(case, offered.result.answer.output, self._editor.files)
            start = starting_value(offered.result.answer.output, self.schema)
            self.draft = Draft(offered, self._set_aside.get(offered.result.case_id, start), left_out)
