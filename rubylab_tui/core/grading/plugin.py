"""Runs a grader from another package, so that its mistakes cannot harm a run."""

import asyncio
import contextlib
import inspect
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.attempt import Reason, TrialError
from rubylab_tui.core.domain.checks import BUILT_IN_KINDS, Check, Mark
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.result import Flag
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.grading.grader import Grade, GradeInput, Grader, GraderSetup, PlannedRun
from rubylab_tui.core.grading.match import MISMATCH
from rubylab_tui.core.plugins import is_cancellation, with_absolute_paths
from rubylab_tui.core.validation.offload import Offloader

_MAX_SECONDS = 120
# A plugin's name becomes the kind of its checks and the reason of its failures, so it cannot be one of ours.
_RESERVED_NAMES = frozenset((*BUILT_IN_KINDS, *Reason, MISMATCH, Flag.SCHEMA))

_plugins_in_child: dict[str, Grader] = {}
"""The plugin that a child process has created, kept so that a slow `__init__` runs there only once."""


class PluginGrader(Grader):
    """Stands in for a plugin in the pipeline: reads its options, runs it and checks what it returns."""

    def __init__(self, plugin_class: Any, setup: GraderSetup) -> None:
        super().__init__(setup)
        if not (isinstance(plugin_class, type) and issubclass(plugin_class, Grader)):
            raise RubyLabError(f"the grader '{self.name}' is not a subclass of Grader", fix="Fix its package.")
        if self.name in _RESERVED_NAMES:
            raise RubyLabError(f"a grader cannot be named '{self.name}'", fix="Rename its entry point.")
        self._setup = setup
        self._plugin = _create(plugin_class, setup)
        self.uses_judge = self._plugin.uses_judge
        self._offloader = Offloader(wall_limit=_MAX_SECONDS)

    def applies_to(self, case: Case) -> bool:
        try:
            with _blamed_on(self.name):
                return bool(self._plugin.applies_to(case))
        except RubyLabError:
            # `grade` calls the plugin's `applies_to` again, and then the error is recorded in the trial.
            return True

    def reads_trace(self, case: Case) -> bool:
        with _blamed_on(self.name):
            return bool(self._plugin.reads_trace(case))

    def validate(self, run: PlannedRun) -> None:
        if self.uses_judge and any(map(self.applies_to, run.cases)):
            run.require_judge(f"the grader '{self.name}'")
        with _blamed_on(self.name):
            self._plugin.validate(run)

    async def grade(self, work: GradeInput) -> Grade:
        if self.uses_judge:
            # The connections to the judges belong to this process.
            return await _grade(self._plugin, work)
        # A plugin does not call `check_time`, so on the event loop nothing could stop it from delaying other trials.
        return await self._offloader.run_in_child(_grade_in_child, type(self._plugin), self._setup, work)

    async def close(self) -> None:
        await self._offloader.close()
        # Every result is stored by now, so a failure here must not fail the run.
        with contextlib.suppress(RubyLabError), _blamed_on(self.name):
            await self._plugin.close()


@contextlib.contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    """Turns a plugin's crash into a `RubyLabError` that names the plugin. A judge's failure passes through."""
    try:
        yield
    except (RubyLabError, TrialError):
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) or is_cancellation(error):
            raise
        problem = f"the grader '{name}' failed: {type(error).__name__}: {error}{_place_in_plugin(error)}"
        raise RubyLabError(problem) from None


def _place_in_plugin(error: BaseException) -> str:
    """Returns the last line of the plugin's own file that ran before the error, or "" if none did."""
    ours = (__file__, contextlib.__file__)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename not in ours]
    if not frames:
        return ""
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f" ({Path(last.filename).name}, line {last.lineno}, in {last.name})"


def _create(plugin_class: type[Grader], setup: GraderSetup) -> Grader:
    with _blamed_on(setup.name):
        options = _read_options(getattr(plugin_class, "Options", None), setup)
        return plugin_class(replace(setup, options=options))


def files_in_options(plugin_class: type[Grader], setup: GraderSetup) -> list[Path]:
    """Returns the files that a plugin's `Path` options name. Folders are left out, since one may be a cache."""
    with _blamed_on(setup.name):
        options = _read_options(getattr(plugin_class, "Options", None), setup)
    return [value for _, value in options or () if isinstance(value, Path) and value.is_file()]


def _read_options(model: Any, setup: GraderSetup) -> Any:
    """Checks the `[graders.NAME]` table against the plugin's pydantic model, and returns an instance of the model."""
    from pydantic import ValidationError

    table = f"graders.{setup.name}"
    # Pydantic ignores unknown fields by default, which would hide a misspelt setting.
    known = [field.alias or name for name, field in model.model_fields.items()] if model else []
    if unknown := [name for name in setup.options if name not in known]:
        raise RubyLabError(f"[{table}] has no setting '{unknown[0]}'", fix=suggest(unknown[0], known))
    try:
        return with_absolute_paths(model.model_validate(setup.options), setup.workspace) if model else None
    except ValidationError as invalid:
        error = invalid.errors()[0]
        setting = ".".join(map(str, (table, *error["loc"])))
        raise RubyLabError(f"'{setting}' is not valid: {error['msg']}") from None


def _grade_in_child(plugin_class: type[Grader], setup: GraderSetup, work: GradeInput) -> Grade:
    if setup.name not in _plugins_in_child:
        _plugins_in_child[setup.name] = _create(plugin_class, setup)
    return asyncio.run(_grade(_plugins_in_child[setup.name], work))


async def _grade(plugin: Grader, work: GradeInput) -> Grade:
    with _blamed_on(plugin.name):
        if not plugin.applies_to(work.case):
            return Grade(score=None, passed=True)
        grade = plugin.grade(work)
        return _checked(await grade if inspect.isawaitable(grade) else grade, plugin.name)


def _checked(grade: Any, name: str) -> Grade:
    """Returns a plugin's grade in a form that is safe to store. Raises `ValueError` if it makes no sense."""
    if not isinstance(grade, Grade):
        raise ValueError(f"it has to return a Grade, not {type(grade).__name__}")
    if grade.differences or grade.findings:
        # Accuracy by field and precision are computed from these, and a plugin's entries would distort both.
        raise ValueError("a plugin reports through checks, not through differences or findings")
    if grade.score is None and not grade.passed:
        raise ValueError("a grade that fails needs a score")
    if grade.score is not None and not 0 <= grade.score <= 1:
        raise ValueError(f"a score has to be from 0 to 1, not {grade.score}")
    checks = [_storable(check, name) for check in grade.checks]
    if not checks and grade.score is not None:
        # Screens and reports explain a verdict by its checks, so a bare score is given one.
        mark = Mark.PASS if grade.passed else Mark.FAIL
        checks = [Check(kind=name, id=name, text=f"Passes {name}", mark=mark, evidence=f"score {grade.score:.3g}")]
    score = None if grade.score is None else float(grade.score)
    return Grade(score=score, passed=bool(grade.passed), checks=tuple(checks))


def _storable(check: Check, kind: str) -> Check:
    """Converts each field to its declared type. A stored check with a number for its id could not be read back."""
    return Check(
        kind=kind,
        id=str(check.id),
        text=str(check.text),
        mark=Mark(check.mark),
        evidence=str(check.evidence),
        note=str(check.note),
        votes={str(judge): Mark(mark) for judge, mark in check.votes.items()},
    )
