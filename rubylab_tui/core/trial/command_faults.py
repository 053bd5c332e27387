"""Tells a `command` check that said no from one that never got to test anything."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.near_names import mistyped_from
from rubylab_tui.core.sandbox.installed_programs import is_code
from rubylab_tui.core.trial.missing_programs import unrunnable_program

# A shell exits with these when a program cannot be run or is not found.
_NOT_STARTED = (126, 127)
# A shell exits with 128 plus the number of the signal that killed its program.
_KILLED = range(129, 160)
# The program `timeout` exits with these when time runs out, and when it fails itself.
_TIMED_OUT = (124, 125)
# pytest exits with these when it is interrupted, crashes, is used wrongly or finds no test.
_PYTEST_RAN_NOTHING = (2, 3, 4, 5)
# No agent is asked to write a module with one of these names.
_TEST_TOOLS = ("pytest", "nose2", "coverage", "tox", "mypy", "pyright", "ruff", "pylint", "flake8", "black")
_SHELLS = ("sh", "bash", "dash", "zsh")
_INTERPRETER = re.compile(r"(python|pypy)[0-9.]*t?|(ba|da|z)?sh|node|ruby|perl|php|pytest")
# These are asked whether a file exists, so a missing one is their answer.
_FILE_TESTS = ("test", "[", "ls", "stat")
_NOT_FOUND = re.compile(r"no such file|not found|can(no|')t (open|find)|could not open|unable to access", re.IGNORECASE)
# pytest puts an E before each line of an error.
_SYNTAX_ERROR = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d+)\n(?:E? {4}.*\n){0,2}'
    r"(?:E +)?(?P<error>(?:Syntax|Indentation|Tab)Error.*)"
)
_IMPORT_ERROR = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d+), in .*\n(?: {4}.*\n)*'
    r"(?P<error>ModuleNotFoundError: No module named '(?P<module>\w+)[\w.]*'.*)\Z"
)
_NO_MAIN_MODULE = re.compile(r"^\S*python[\w.]*: No module named '?(?P<module>\w*)", re.MULTILINE)


@immutable(kw_only=True)
class FailedCommand:
    """A command that did not exit 0. Its methods read files, so call them in a thread."""

    words: Sequence[str]
    """The command, with the suite's script as a whole path."""
    status: int | None
    printed: str
    """What it printed, with its own files named by relative paths."""
    work: Path
    suite_folder: Path
    own_files: Mapping[str, Path]
    """The stored copy of each of the grader's files, by its relative path."""
    own_programs: Collection[str]
    """The names of the grader's files that are executable."""
    search_path: str
    """The command's PATH."""
    may_have_new_files: bool
    """Whether the agent, or code that ran after it, could have written to the trial's folder."""

    def tested_nothing(self) -> bool:
        """Whether the command must fail even with `not`. Raises `RubyLabError` if the fault is surely the suite's."""
        if script := self._missing_script():
            self._blame_script(script)
            return True
        syntax = _SYNTAX_ERROR.search(self.printed)
        if syntax and syntax["file"] in self.own_files:
            # The agent's code can print anything, so the traceback alone is not believed.
            if not _compiles(self.own_files[syntax["file"]]):
                raise RubyLabError(syntax["error"], where=at_line(syntax["file"], int(syntax["line"])))
            return True
        lacking = _IMPORT_ERROR.search(self.printed)
        if lacking and lacking["file"] in self.own_files:
            self._blame_import(lacking)
            return True
        if no_module := _NO_MAIN_MODULE.search(self.printed):
            self._blame_main_module(no_module["module"])
            return True
        script = self._own_shell_text()
        # With `||`, a script may expect a program to be missing and go on to test the answer in another way.
        is_unexpected = self.status in _NOT_STARTED or "||" not in script
        problem = unrunnable_program(script, self.printed, self.search_path, self.own_files, self.own_programs)
        if problem and is_unexpected:
            raise RubyLabError(problem)
        return self._was_cut_short(script)

    def _was_cut_short(self, script: str) -> bool:
        """Whether the exit status means that the command gave no verdict. The usual cause is the agent's code."""
        status = self.status
        if status is None or status < 0 or status in _KILLED or status in _NOT_STARTED:
            return True
        called = {Path(word).name for word in (*self.words, *script.split())}
        return ("timeout" in called and status in _TIMED_OUT) or ("pytest" in called and status in _PYTEST_RAN_NOTHING)

    def _own_shell_text(self) -> str:
        """Returns the suite's shell line, with the text of each of the grader's scripts that the command names."""
        texts = [word for word in self.words[1:] if not word.startswith("-")] if self._is_a_shell_line else []
        for word in (*self.words, *_words_of_lines(texts)):
            # The suite's script has a whole path, and a hidden file has a relative one.
            name = Path(word).name if word.startswith(os.sep) else os.path.normpath(word)
            if name in self.own_files:
                text = self.own_files[name].read_text("utf-8", "replace")
                first_line = text.partition("\n")[0]
                if name.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", first_line):
                    texts.append(text)
                elif first_line.startswith("#!"):
                    texts.append(first_line)
        return "\n".join(texts)

    @property
    def _is_a_shell_line(self) -> bool:
        return Path(self.words[0]).name in _SHELLS and any(re.fullmatch("-[a-z]*c", word) for word in self.words)

    def _missing_script(self) -> str | None:
        words = _words_of_lines(self.words[1:]) if self._is_a_shell_line else list(self.words)
        if not words or words[0] in _FILE_TESTS:
            return None
        complaints = [line for line in self.printed.splitlines() if _NOT_FOUND.search(line)]
        for before, word in zip(["", *words], words, strict=False):
            name = word.partition("::")[0]
            if not (is_code(name) and re.fullmatch(r"[\w.][\w./ -]*", name)) or os.path.lexists(self.work / name):
                continue
            # A word may only look like a script, as the pattern does in `grep setup.py`.
            is_run = _INTERPRETER.fullmatch(Path(before).name) and "cd" not in words
            if is_run or any(os.path.normpath(name) in line for line in complaints):
                return os.path.normpath(name)
        return None

    def _blame_script(self, script: str) -> None:
        problem = f"the command names {script}, which does not exist"
        if self._is_a_shell_line and (self.suite_folder / script).is_file():
            raise RubyLabError(f"{problem} in the trial's folder. Put it in hidden_files, or run it without a shell")
        folder = Path(script).parent
        beside = [str(folder / path.name) for path in (self.suite_folder / folder).glob("*.*")]
        if meant := mistyped_from(script, filter(is_code, [*self.own_files, *beside])):
            raise RubyLabError(f"{problem}. Did you mean '{meant}'?")
        # A shell line may write the script itself, from the output.
        if not (self.may_have_new_files or self._is_a_shell_line):
            raise RubyLabError(f"{problem}, and this agent cannot write files")

    def _blame_main_module(self, module: str) -> None:
        if not re.search(rf"-m\s+{module}\b", " ".join([*self.words, self._own_shell_text()])):
            return
        if module in _TEST_TOOLS:
            fix = 'Install it, or name an interpreter that has it with python = "..." in the suite\'s TOML file.'
            raise RubyLabError(f"the command's Python has no module {module}", fix=fix)
        if mistyped_from(f"{module}.py", self.own_files) or not (self.may_have_new_files or self._is_a_shell_line):
            raise RubyLabError(f"the command's Python has no module {module}")

    def _blame_import(self, lacking: re.Match[str]) -> None:
        file = f"{lacking['module']}.py"
        # A grader that names the module's file may write it from the output.
        is_written = self._is_a_shell_line or file.encode() in self.own_files[lacking["file"]].read_bytes()
        if mistyped_from(file, self.own_files) or not (self.may_have_new_files or is_written):
            raise RubyLabError(lacking["error"], where=at_line(lacking["file"], int(lacking["line"])))


def _words_of_lines(arguments: Sequence[str]) -> list[str]:
    lines = "\n".join(argument for argument in arguments if not argument.startswith("-"))
    reader = shlex.shlex(lines, posix=True, punctuation_chars=True)
    reader.whitespace_split = True
    try:
        return list(reader)
    except ValueError:
        return []


def _compiles(path: Path) -> bool:
    try:
        compile(path.read_bytes(), path.name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True
