"""The form that adds or edits one case."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.case_checks import AnyCheck
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.suite import Case, Mode
from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.lab.editing.cases import (
    check_attachments,
    check_expected,
    check_fields,
    check_only_changes,
    expected_as_text,
    expected_from_text,
    input_from_text,
    metadata_from_text,
    only_changes_from_text,
    other_keys,
    with_other_keys,
)
from rubylab_tui.core.lab.editing.files import keep_unsaved
from rubylab_tui.core.lab.editing.suite_checks import missing_model, with_model, with_needed_models
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.display.trace import pretty
from rubylab_tui.screens.suites.check_list import FormWithChecks
from rubylab_tui.widgets.fields import FieldRow, LineField, TextField, choice_field

_INPUT_HINT = """\
The message for the agent, an object such as {"question": "…"}, or a list: [{"role": "user", "content": "…"}]"""
_OTHER_KEYS_HINT = """\
{"user": {"turns": ["And then?"]},
 "expected_tools": ["get_order"],
 "forbidden_tools": [], "files": "folder",
 "answer_key": ["The lock is never released."]}"""


class CaseForm(FormWithChecks[Case]):
    """Edits a case, and closes with the saved case.

    If `keep` is given, it is called in place of the usual save. `IncidentForm` uses this to store the case's files too.
    """

    AUTO_FOCUS = "#input"
    ABOUT = (
        "A case with no expected output and no checks runs, and stays out of the pass rate. Editing a case keeps its"
        " id. Attachments are images and PDFs, with paths from the suite's folder. The agent never sees the metadata."
    )

    EXPLANATIONS: ClassVar[Mapping[str, str]] = {
        "id": "The id ties this case's results together across runs.",
        "mode": "In subset mode only the expected fields count. In exact mode others fail too.",
        "tags": "Tags group cases in searches and in the insights. Put commas between them.",
        "ignore": "These fields of the output may hold anything. Put commas between them.",
        "only_changes": 'only_changes: the keys of the rows that may change. "*" is any, {} is none.',
    }

    def __init__(
        self, files: SuiteFiles, schema: Json, case: Case, *, new: bool, keep: Callable[[Case], Case] | None = None
    ) -> None:
        super().__init__((files.agent, files.name, "new case" if new else case.id), "Checks")
        self._files = files
        self._schema = schema
        self._case = case
        self._new = new
        self._keep = keep
        self._expected = expected_as_text(case.expected_output, schema)
        # The judge or the embedding model that a new check asked for. They are saved in the suite with the case.
        self._models: dict[str, str] = {}

    def compose_fields(self) -> ComposeResult:
        case = self._case
        mode = choice_field("mode", ["the suite's mode", *map(str, Mode)], case.mode and str(case.mode))
        yield FieldRow({"Id": LineField(case.id, id="id", hint="optional"), "Mode": mode})
        tags = LineField(", ".join(case.tags), id="tags", hint="optional: a, b")
        yield FieldRow(
            {"Tags": tags, "Ignore": LineField(", ".join(case.ignore), id="ignore", hint="fields not to compare")}
        )
        paths = ", ".join(case.attachments)
        allowed = "" if case.only_changes is None else to_json(case.only_changes)
        yield FieldRow(
            {
                "Attachments": LineField(paths, id="attachments", hint="optional: a.png, b.pdf"),
                "May change": LineField(allowed, id="only_changes", hint='optional: {"orders": [7]}'),
            }
        )
        hint = "The text." if schemas.is_text(self._schema) else f"JSON with any of: {schemas.outline(self._schema)}."
        with Horizontal(classes="texts"):
            yield TextField(pretty(case.input), title="Input", id="input", hint=_INPUT_HINT)
            yield TextField(self._expected, title="Expected output", id="expected", hint=visible(hint), suffix=".json")
        yield self.check_list
        metadata, others = (pretty(value) if value else "" for value in (case.metadata, other_keys(case)))
        # These fields are taller when they have something in them.
        with Horizontal(id="extras", classes="texts filled" if metadata or others else "texts"):
            hint = 'Values for checks to read, such as {"limit": 20}'
            yield TextField(metadata, title="Metadata", id="metadata", hint=hint, suffix=".json")
            yield TextField(
                others, title="Other fields of the case, as JSON", id="further", hint=_OTHER_KEYS_HINT, suffix=".json"
            )

    def on_mount(self) -> None:
        self.check_list.show_checks(self._case.checks)

    @property
    def edited(self) -> bool:
        return super().edited or tuple(self.check_list.checks) != self._case.checks

    def keep_typed(self) -> str:
        texts = [field.content for field in self.query(TextField)]
        checks = [to_json(check.as_json()) for check in self.check_list.checks]
        return keep_unsaved(self.lab.workspace, [*texts, *checks, self.line("attachments"), self.line("only_changes")])

    def missing_model(self, kind: str) -> str | None:
        setting = missing_model(kind, self._settings() or "", self._files.settings.name)
        return None if setting in self._models else setting

    def put_check(self, index: int | None, check: AnyCheck, models: dict[str, str]) -> None:
        for setting, model in models.items():
            # This refuses a bad name while the check's form is still open.
            with_model("", setting, model)
        self._models |= models
        checks = list(self.check_list.checks)
        if index is None:
            checks.append(check)
        else:
            checks[index] = check
        self.check_list.show_checks(checks)

    def remove_check(self, index: int) -> None:
        self.check_list.show_checks([check for at, check in enumerate(self.check_list.checks) if at != index])

    def _settings(self) -> str | None:
        return self._files.workspace.read(self._files.settings)

    def _save_models(self, case: Case) -> None:
        """Gives the suite the models that were typed for checks that the case still has."""
        seen = self._settings()
        text = with_needed_models(seen or "", self._files.settings.name, case.checks, self._models)
        if text != (seen or ""):
            self._files.save_settings(text, seen=seen)

    def _names(self, field: str, before: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the names in a comma-separated field. `before` has the names that the form opened with."""
        # A name from the file may itself contain a comma, so an unedited field is not split.
        if self.line(field) == ", ".join(before):
            return before
        return tuple(name.strip() for name in self.line(field).split(",") if name.strip())

    async def save(self) -> Case:
        case = self._case
        typed_input = self.text("input").content
        expected = self.text("expected").content
        attachments = self._names("attachments", case.attachments)
        # Without attachments, a blank input is allowed only if the case was already like that.
        was_blank = not self._new and typed_input == case.input and not case.attachments
        if not (typed_input.strip() or attachments or was_blank):
            raise RubyLabError("a case needs an input or an attachment")
        if expected != self._expected:
            case = replace(case, expected_output=expected_from_text(expected, self._schema))
        case = replace(
            case,
            id=self.line("id") or case.id,
            input=input_from_text(typed_input, case.input) if typed_input.strip() else typed_input,
            attachments=attachments,
            checks=tuple(self.check_list.checks),
            only_changes=only_changes_from_text(self.line("only_changes")),
            metadata=metadata_from_text(self.text("metadata").content),
            mode=Mode(self.choice("mode")) if self.choice("mode") in list(Mode) else None,
            tags=self._names("tags", case.tags),
            ignore=self._names("ignore", case.ignore),
        )
        case = with_other_keys(case, self.text("further").content)
        case, undo = await asyncio.to_thread(self._check_and_save, case)
        if undo:
            self.shell.undos.append(undo)
        return case

    def _check_and_save(self, case: Case) -> tuple[Case, Undo | None]:
        check_fields(case, self._case, self._schema)
        check_expected(case, self._schema, self._files)
        check_attachments(case, self._case, self._files)
        check_only_changes(case, self._case, self._files)
        self._save_models(case)
        if self._keep:
            return self._keep(case), None
        return self._files.save_case(case, replacing=None if self._new else self._case)
