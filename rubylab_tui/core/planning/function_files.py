"""Starts the child process that loads a file of grading functions, and explains why it could not load."""

import asyncio
import os
import sys
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.harnesses.python_process import Child, ChildGoneError
from rubylab_tui.core.network.proxies import with_loopback_direct
from rubylab_tui.core.sandbox.processes import Launch, Process, StartError, stderr_tail

_SERVER = Path(__file__).parents[1] / "grading" / "child" / "serve_checks.py"
_LOAD_SECONDS = 120.0


def interpreter_of(python: str, suite_folder: Path) -> str:
    """Returns the program that a suite's `python` names. Links are kept, because a virtual environment's is one."""
    return os.path.normpath(suite_folder / Path(python).expanduser()) if os.sep in python else python


@immutable(kw_only=True)
class FunctionFile:
    """A file of grading functions, and the interpreter to load it with."""

    root: Path
    settings_file: str
    file: str
    """Its path from the suite's folder."""
    python: str | None

    @property
    def label(self) -> str:
        return os.path.normpath(Path(self.settings_file).parent / self.file)

    async def load(self, variables: dict[str, str]) -> tuple[Child, dict[str, Json]]:
        """Returns a new child and its description of the file. Raises `RubyLabError` if the file cannot be imported."""
        try:
            child = await Child.start(lambda descriptor: self._launch(descriptor, variables))
        except StartError as error:
            fix = "Check its python setting: a path from the suite's folder, or a program on the PATH."
            problem = f"{self.python or 'Python'} cannot be started: {error}"
            raise RubyLabError(problem, where=self.settings_file, fix=fix) from None
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                description = await child.receive()
        except (ChildGoneError, TimeoutError) as error:
            printed = stderr_tail(child.process.take_prints())
            description = {"error": f"did not finish: {str(error) or 'it took too long'}. {printed}".strip()}
        except BaseException:
            await child.close()
            raise
        if "error" not in description:
            return child, description
        await child.close()
        fix = ""
        if "ModuleNotFoundError" in description["error"]:
            fix = f'Name an interpreter that has it, with python = "..." in {self.settings_file}.'
        raise RubyLabError(f"importing the grader {description['error']}", where=self.place(description), fix=fix)

    def place(self, reply: dict[str, Json], usual_line: int | None = None) -> str:
        """Returns the file and the line that a child's reply blames, or else this file and `usual_line`."""
        if "file" in reply:
            return at_line(os.path.relpath(reply["file"], self.root.resolve()), reply["line"])
        return at_line(self.label, usual_line)

    async def _launch(self, descriptor: int, variables: dict[str, str]) -> Process:
        folder = (self.root / self.settings_file).parent
        python = interpreter_of(self.python, folder) if self.python else sys.executable
        # With -B no bytecode is cached. Python would trust it after an edit that keeps the file's size and second.
        argv = [python, "-u", "-B", str(_SERVER), str(descriptor), str(self.root), str(folder / self.file)]
        variables = with_loopback_direct(variables | {"PYTHONIOENCODING": "utf-8:backslashreplace"})
        return await Process.start(
            Launch(argv=argv, folder=self.root, variables=variables, prints_only=True, descriptors=(descriptor,))
        )
