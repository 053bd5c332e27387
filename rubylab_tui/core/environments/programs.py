"""Which files a command is made of."""

import re
from collections.abc import Sequence
from pathlib import Path

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.templates import IN_WORKSPACE

_CODE = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar")


def code_files(command: Sequence[str], root: Path) -> list[str]:
    """Those in the workspace, from its folder. A data file that the command names may change as the agent works."""
    named = [word.removeprefix(IN_WORKSPACE) for word in command if word.startswith(IN_WORKSPACE)]
    return [
        file
        for file in named
        if (root / file).is_file() and (file.endswith(_CODE) or IN_WORKSPACE + file == command[0])
    ]


def lost_scripts(agent: Agent) -> list[str]:
    """Those that an interpreter is to run, and that only a case's files could hold."""
    commands = [part.command for part in agent.parts] + [
        each.command for part in agent.parts for each in part.tools.values()
    ]
    return [
        word
        for command in commands
        for word in command[1:2]
        if re.fullmatch(r"\w[\w./-]*", word) and word.endswith(_CODE)
    ]
