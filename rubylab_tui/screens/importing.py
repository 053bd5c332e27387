"""Imports a table into a suite."""

import asyncio
from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.source import Source
from rubylab_tui.core.lab.imports import import_table
from rubylab_tui.core.workspace.root import check_name, name_from
from rubylab_tui.core.workspace.suite_editing import SuiteFiles
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.file_picker import FilePicker


async def import_into(screen: LabScreen[Any], agent: str, suite: str | None) -> str | None:
    """The suite's name, or None if the user gave up."""
    ask = screen.app.push_screen_wait
    path = await ask(FilePicker("Import a table", screen.lab.workspace.root))
    if path and not suite:
        name = name_from(Path(path).stem)
        suite = await ask(Ask("A name for the suite", name, accept=lambda typed: check_name(typed, "a suite")))
    if not path or not suite:
        return None
    outcome = await asyncio.to_thread(
        import_table, SuiteFiles(screen.lab.workspace, agent, suite), Source(location=path)
    )
    screen.shell.tell(f"Added {len(outcome.added):,} cases to {suite}. Press r to run them.")
    return suite
