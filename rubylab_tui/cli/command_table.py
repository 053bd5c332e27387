"""Lists the commands, and imports each one's module only when that command is asked for."""

import importlib
from typing import Any, Self

import typer
from typer.core import TyperGroup
from typer.main import get_group

# Each module of this package that has commands, with their names. --help lists them in this order.
COMMANDS = {
    "init": ("init", "demo"),
    "importing": ("import", "sync"),
    "converting": ("convert",),
    "cases": ("cases",),
    "running": ("run",),
    "experiments": ("bench",),
    "optimising": ("optimize", "searches"),
    "control": ("retry", "cancel", "hide", "unhide"),
    "runs": ("runs", "show", "note", "usage"),
    "prompt_versions": ("prompt", "versions", "adopt"),
    "comparing": ("compare",),
    "insights": ("insights", "history"),
    "labelling": ("accept",),
    "regrading": ("regrade",),
    "exports": ("export",),
    "packs": ("pack", "unpack"),
    "golden": ("import-run", "golden"),
    "rubrics": ("rubric",),
    "judging": ("judge",),
    "environments": ("env",),
    "pruning": ("prune",),
    "doctor": ("doctor",),
    "trust": ("trust",),
    "auth": ("auth",),
}
_MODULE_OF = {name: module for module, names in COMMANDS.items() for name in names}


class LazyCommands(TyperGroup):
    """The top-level group of commands."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _MODULE_OF:
            # The error for a mistyped name suggests the nearest of the commands that are loaded.
            self.with_every_command()
        elif cmd_name not in self.commands:
            self._load(_MODULE_OF[cmd_name])
        return self.commands.get(cmd_name)

    def with_every_command(self) -> Self:
        for module in COMMANDS:
            self._load(module)
        return self

    def _load(self, module: str) -> None:
        parent = typer.Typer(rich_markup_mode=None)
        parent.add_typer(importlib.import_module(f"rubylab_tui.cli.{module}").commands)
        self.commands.update(get_group(parent).commands)
