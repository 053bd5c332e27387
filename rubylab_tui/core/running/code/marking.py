"""Runs a suite's functions and commands on an answer, and adds their marks to it for the graders to read."""

import asyncio
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rubylab_tui.core.domain.attempt import AgentRequest, Answer, Channel, Event, StopRunError
from rubylab_tui.core.domain.case_checks import CaseCheck, CheckKind
from rubylab_tui.core.domain.code_marks import CHECK_SECONDS, CodeMark, CodeResult, GraderCode
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.pruning import is_pruned, needs_pruned_traces
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.secrets import Secrets, has_hidden
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.text import clipped, whole_words
from rubylab_tui.core.domain.values import Json, as_text
from rubylab_tui.core.grading.check_entries import value_for
from rubylab_tui.core.grading.code_marks import (
    code_checks,
    file_and_name,
    functions_to_call,
    rule_functions,
    wanted_marks,
)
from rubylab_tui.core.grading.matcher import undecided_pairs
from rubylab_tui.core.planning.check_programs import commands_are_sandboxed
from rubylab_tui.core.planning.function_files import FunctionFile
from rubylab_tui.core.planning.grader_code import changed_code
from rubylab_tui.core.running.attempt import Act
from rubylab_tui.core.running.code.arguments import case_argument, trial_argument
from rubylab_tui.core.running.code.commands import CheckCommands
from rubylab_tui.core.running.code.functions import FunctionPool
from rubylab_tui.core.running.trial import TrialAttempt
from rubylab_tui.core.trial.check_commands import run_check_command
from rubylab_tui.core.trial.scope import TrialScope
from rubylab_tui.core.validation.offload import Offloader
from rubylab_tui.core.workspace.root import Workspace

_NOTE_LENGTH = 1000
_NEW_RUN = "Run the case again."


@dataclass(slots=True)
class _Work:
    """One trial, as one check sees it. `scope` is None once the trial's folder and database are gone."""

    case: Case
    answer: Answer
    trace: Sequence[Event]
    scope: TrialScope | None
    has_database: bool
    used_trial: bool = False
    data: GraderCode = field(default_factory=dict)

    async def provide(self, name: str) -> str | None:
        """Returns the trial's `folder` or `database_url`, and notes that the check has used it."""
        if name == "database_url" and not self.has_database:
            return None
        scope = self.use_trial()
        return str(await scope.folder()) if name == "folder" else scope.database_url

    def use_trial(self) -> TrialScope:
        self.used_trial = True
        if self.scope is None:
            problem = "a check that is new or has changed needs the trial's folder or database, and those are gone"
            raise RubyLabError(problem, fix=_NEW_RUN)
        return self.scope


class CodeMarker:
    """Runs the code of one run's suite. None of that is on the agent's clock, in its trace or on its bill."""

    def __init__(self, workspace: Workspace, snapshot: Snapshot, settings_file: str) -> None:
        self._workspace = workspace
        self._grading = snapshot.grading
        self._schema = snapshot.agent.schema
        self._has_database = bool(snapshot.environment and snapshot.environment.has_slice)
        self._settings_file = settings_file
        self._pools: dict[str, FunctionPool] = {}
        self._commands = CheckCommands(workspace, snapshot.grading, settings_file)
        self._offloader = Offloader()

    async def open(
        self, cases: Sequence[Case], variables: dict[str, str], *, calls_the_agent: bool, on_cluster: bool = False
    ) -> None:
        """Loads the functions and finds the programs. Raises `RubyLabError` if the run could not be graded."""
        grading, root = self._grading, self._workspace.root
        await asyncio.to_thread(self._check_unchanged)
        checks = [check for case in cases for check in code_checks(case, grading)]
        functions = {*rule_functions(grading), *(each.value for each in checks if each.kind is CheckKind.FUNCTION)}
        for path in {file_and_name(function)[0] for function in functions}:
            file = FunctionFile(root=root, settings_file=self._settings_file, file=path, python=grading.python)
            self._pools[path] = FunctionPool(file, variables, functools.partial(self._check_unchanged, path))
            await self._pools[path].open()
        if on_cluster and any(map(self._needs_live_trial, checks)):
            raise RubyLabError(
                "a cluster cannot run a command check or a function that takes `trial`, because graders stay here",
                where=self._settings_file,
                fix="Run this suite with --cluster local.",
            )
        programs = {check.value[0] for check in checks if check.kind is CheckKind.COMMAND}
        if programs and calls_the_agent:
            is_sandboxed = await commands_are_sandboxed(grading, self._settings_file)
            await asyncio.to_thread(self._commands.find, programs, variables.get("PATH", ""), is_sandboxed)

    async def aclose(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        await self._offloader.close()

    def with_checks(self, act: Act, case: Case, attempt: TrialAttempt) -> Act:
        """Returns `act`, extended to run the case's code before the trial is cleared away if that code needs it."""
        checks = code_checks(case, self._grading)
        if not any(map(self._needs_live_trial, checks)):
            return act

        async def after(answer: Answer, scope: TrialScope) -> Answer:
            answer = replace(answer, tool_calls=attempt.tool_calls_of(answer))
            with attempt.grading():
                return await self.mark(case, answer, attempt.raw_trace(), attempt.secrets, scope)

        async def act_and_check(request: AgentRequest, channel: Channel) -> Answer:
            request = replace(request, needs_folder=any(map(_is_command, checks)))
            # `open` has refused a cluster, so this is `LocalExecutor.answer`.
            return await act(request, channel, after=after)  # type: ignore[call-arg]

        return act_and_check

    async def mark(
        self, case: Case, answer: Answer, trace: Sequence[Event], secrets: Secrets, scope: TrialScope | None = None
    ) -> Answer:
        """Returns the answer with a mark for each of the case's functions and commands. It keeps those that hold."""
        if answer.problem:
            return answer
        have = {mark.fingerprint: mark for mark in answer.code_marks}
        wanted = dict(wanted_marks(case, answer, self._grading))
        marks = []
        # Commands go last, so that functions see the folder as the agent left it.
        for fingerprint, check in sorted(wanted.items(), key=lambda pair: _is_command(pair[1])):
            work = _Work(case, answer, trace, scope, self._has_database)
            marks.append(have.get(fingerprint) or await self._new_mark(fingerprint, check, work, secrets))
        return replace(answer, code_marks=tuple(marks))

    def trace_reader(self, case: Case, answer: Answer) -> str | None:
        """Names a function that `mark` would give the trial's messages, which come from its trace."""
        functions = [] if answer.problem else functions_to_call(case, answer, self._grading)
        return next((check.value for check in functions if self._needs_live_trial(check)), None)

    def _needs_live_trial(self, check: CaseCheck) -> bool:
        if check.kind is CheckKind.COMMAND:
            return True
        path, name = file_and_name(check.value)
        return self._pools[path].takes_trial(name)

    def _check_unchanged(self, path: str | None = None) -> None:
        """Stops the run if its graders, or the files of one function, are not the ones that it froze."""
        code = self._grading.code
        if file := changed_code(self._workspace, self._settings_file, {path: code.get(path, {})} if path else code):
            fix = "One run never mixes two graders: start a new run, or undo the change and resume."
            raise StopRunError("this grader changed after the run began", where=file, fix=fix)

    async def _new_mark(self, fingerprint: str, check: CaseCheck | None, work: _Work, secrets: Secrets) -> CodeMark:
        shortened = functools.partial(_shortened, secrets=secrets, is_command=_is_command(check))
        try:
            if check is None:
                compared = await self._compare(work)
                return CodeMark(
                    fingerprint=fingerprint,
                    compared={key: shortened(each) for key, each in compared.items()},
                    data=work.data,
                )
            result = await self._run_check(check, work)
            return CodeMark(
                fingerprint=fingerprint, result=shortened(result), used_trial=work.used_trial, data=work.data
            )
        except StopRunError:
            raise
        except RubyLabError as error:
            problem = clipped(
                secrets.hide(f"{error.problem}. {error.fix}" if error.fix else error.problem), _NOTE_LENGTH
            )
            return CodeMark(
                fingerprint=fingerprint,
                error=problem,
                error_place=error.where,
                used_trial=work.used_trial,
                data=work.data,
            )

    async def _run_check(self, check: CaseCheck, work: _Work) -> CodeResult:
        value = value_for(check, work.answer.output)
        if check.kind is CheckKind.COMMAND:
            scope = work.use_trial()
            command = await asyncio.to_thread(self._commands.prepare, check, work.case, as_text(value))
            return await run_check_command(scope, command)
        if work.answer.kept_marks and has_hidden(value):
            raise RubyLabError(f"a secret was hidden in this output, so {check.value} cannot grade it", fix=_NEW_RUN)
        arguments = {"values": [value], "case": case_argument(work.case)}
        if self._needs_live_trial(check):
            if is_pruned(work.trace):
                raise needs_pruned_traces("this output's run", check.value)
            arguments["trial"] = trial_argument(work.case, work.answer, work.trace)
        return await self._call(check.value, arguments, check.timeout, work)

    async def _compare(self, work: _Work) -> dict[str, CodeResult]:
        """Calls the `function` rules on each pair of values that the matcher needs."""
        compared: dict[str, CodeResult] = {}
        # The results decide which elements of an unordered array are paired, which can bring up further pairs.
        while pairs := await self._offloader.run(
            undecided_pairs, work.case, work.answer, self._grading, self._schema, compared
        ):
            for key, (rule, actual, expected) in pairs.items():
                if work.answer.kept_marks and has_hidden(actual):
                    # The field keeps the mark that it got before the secret was hidden, whatever is put here.
                    compared[key] = CodeResult(passed=False)
                else:
                    compared[key] = await self._call(
                        rule.function or "", {"values": [actual, expected]}, rule.timeout, work
                    )
        return compared

    async def _call(self, function: str, arguments: dict[str, Json], timeout: float | None, work: _Work) -> CodeResult:
        path, name = file_and_name(function)
        opened = work.data.pop(path, {})
        try:
            return await self._pools[path].call(name, arguments, timeout or CHECK_SECONDS, work.provide, opened)
        finally:
            code = self._grading.code.get(path, {})
            if data := {file: digest for file, digest in opened.items() if file not in code}:
                work.data[path] = data


def _is_command(check: CaseCheck | None) -> bool:
    return check is not None and check.kind is CheckKind.COMMAND


def _shortened(result: CodeResult, *, secrets: Secrets, is_command: bool) -> CodeResult:
    """Keeps the start of a function's reason, or the end of a command's output on one line."""
    if not result.note:
        return result
    # Secrets are hidden first, because half of one is harder to recognise.
    note = secrets.hide(result.note)
    if is_command:
        # Test runners draw long lines of dashes, which would crowd out the words.
        return replace(result, note=whole_words(re.sub(r"([-=_])\1{9,}", r"\1\1\1", note), -_NOTE_LENGTH))
    return replace(result, note=clipped(note, _NOTE_LENGTH))
