"""Reads the marks that a suite's code left on an answer. Nothing here runs that code: `running/code/` does."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.case_checks import CaseCheck, CheckKind, shown
from rubylab_tui.core.domain.checks import Check, Mark
from rubylab_tui.core.domain.code_marks import CodeMark
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.secrets import has_hidden
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json, canonical, digest
from rubylab_tui.core.grading.check_entries import checks_of, entry, failed_entry, missing_field_entry, value_for
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.sandbox.installed_programs import is_code

CODE_KINDS = (CheckKind.FUNCTION, CheckKind.COMMAND)


def code_checks(case: Case, grading: Grading) -> list[CaseCheck]:
    """Returns the `function` and `command` checks that apply to a case."""
    return [check for _, check in checks_of(case, grading, CODE_KINDS)]


def rule_functions(grading: Grading) -> list[str]:
    """Returns the FILE:FUNCTION of each `function` rule under `[match]`."""
    return [rule.function for rule in grading.match.values() if rule.function]


def file_and_name(function: str) -> tuple[str, str]:
    """Splits FILE:FUNCTION. The file is spelt as `Grading.code` has it."""
    file, _, name = function.rpartition(":")
    return os.path.normpath(file), name


def hidden_folder(check: CaseCheck, case: Case) -> str | None:
    """Returns a command's folder of hidden files for a case, spelt as `Grading.code` has it."""
    if check.hidden_files is None:
        return None
    return os.path.normpath(re.sub(r"\{\{\s*id\s*\}\}", lambda _: case.id, check.hidden_files)) + "/"


def script_position(words: list[str]) -> int | None:
    """Returns the position of the first word of a command that could be the relative path of a script."""
    for position, word in enumerate(words):
        looks_like_one = is_code(word) or (position == 0 and os.sep in word)
        if looks_like_one and not word.startswith((os.sep, "-")):
            return position
    return None


def check_fingerprint(check: CaseCheck, case: Case, grading: Grading) -> str:
    """Returns a hash of all that decides a check's result, apart from the trial itself.

    The check's `not`, `name` and `threshold` are left out, so they can change without the code being run again.
    """
    if check.kind is CheckKind.FUNCTION:
        original = case.unshifted
        expected = [] if original.expected_output is ABSENT else [original.expected_output]
        used = [grading.code.get(file_and_name(check.value)[0]), expected, original.metadata]
    else:
        position = script_position(check.value)
        script = None if position is None else grading.code.get(os.path.normpath(check.value[position]))
        used = [script, list(grading.code.get(hidden_folder(check, case) or "", {}).values())]
    return _hash([check.value, check.field, check.timeout, grading.python, used])


def rules_fingerprint(case: Case, grading: Grading) -> str | None:
    """Returns a hash of all that decides what the `function` rules are asked, or None if none applies to the case."""
    functions = rule_functions(grading)
    if not (functions and has_checks(case, grading)):
        return None
    code = [grading.code.get(file_and_name(function)[0]) for function in functions]
    expected = [case.unshifted.expected_output, list(case.ignore), case.mode or grading.mode]
    return _hash([to_jsonable(grading.match), grading.python, code, expected])


def _hash(value: Json) -> str:
    return digest(ascii(canonical(value)))[:16]


def wanted_marks(case: Case, answer: Answer, grading: Grading) -> Iterator[tuple[str, CaseCheck | None]]:
    """Yields the fingerprint of each mark that the answer needs, with its check. The `[match]` rules have None."""
    if fingerprint := rules_fingerprint(case, grading):
        yield fingerprint, None
    for check in code_checks(case, grading):
        if value_for(check, answer.output) is not ABSENT:
            yield check_fingerprint(check, case, grading), check


def lacks_marks(case: Case, answer: Answer, grading: Grading) -> bool:
    """Whether some of the suite's code has to run before the answer can be graded."""
    have = {mark.fingerprint for mark in answer.code_marks}
    return any(fingerprint not in have for fingerprint, _ in wanted_marks(case, answer, grading))


def functions_to_call(case: Case, answer: Answer, grading: Grading) -> list[CaseCheck]:
    """Returns the `function` checks that have no mark on the answer yet."""
    have = {mark.fingerprint for mark in answer.code_marks}
    wanted = wanted_marks(case, answer, grading)
    return [check for key, check in wanted if check and check.kind is CheckKind.FUNCTION and key not in have]


def without_repeatable_marks(answer: Answer) -> Answer:
    """Drops the marks of code that needs only the output and the trace, so that a regrade runs it again."""
    # The code saw the output before a secret was hidden in it, and cannot be shown that again.
    if not answer.code_marks or (answer.kept_marks and has_hidden((answer.output, answer.tool_calls))):
        return answer
    return replace(answer, code_marks=tuple(mark for mark in answer.code_marks if mark.used_trial))


def require_mark(answer: Answer, fingerprint: str) -> CodeMark:
    """Returns a mark. Raises `RubyLabError`, which makes the trial a `grader_error`, if its code gave no result."""
    mark = next((each for each in answer.code_marks if each.fingerprint == fingerprint), None)
    if mark is None:
        raise RubyLabError("the suite's code has not been run on this output")
    if mark.error:
        raise RubyLabError(mark.error, where=mark.error_place)
    return mark


def code_entry(check_id: str, check: CaseCheck, case: Case, answer: Answer, grading: Grading) -> tuple[Check, float]:
    """Returns the entry of a `function` or `command` check, and its score."""
    value = value_for(check, answer.output)
    if value is ABSENT:
        return missing_field_entry(check_id, check, answer.output), 0.0
    result = require_mark(answer, check_fingerprint(check, case, grading)).result
    if result.never_passes:
        return replace(failed_entry(check_id, check, ""), note=result.note), 0.0
    holds = result.holds_at(1.0 if check.threshold is None else check.threshold)
    made = entry(check_id, check, holds=holds, saw=shown(value), note=result.note or None)
    if result.score is None:
        return made, float(made.mark is Mark.PASS)
    return replace(made, evidence=f"score {result.score:g}"), 1 - result.score if check.negated else result.score
